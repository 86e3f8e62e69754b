"""The true loss of an allocation on a whole network: its components' losses, weighted by their nodes."""

import math
from collections.abc import Sequence

import numpy as np

from graphpert.estimates import Moments
from graphpert.graph.core import Floats
from graphpert.perturbation.allocation.deployment import Deployment, Part
from graphpert.perturbation.allocation.outage import outage_of
from graphpert.perturbation.failures.draws import Flags
from graphpert.streams import derive_key

_PRECISION = 0.01
_MOST_LINK_DRAWS = 3e7


def simulate(parts: Sequence[Part], outage: Floats, key: int, start: int, stop: int) -> tuple[Floats, Flags]:
    """For each of these draws: the share of λ₂ that is lost, and whether any component is split."""
    loss, split = np.zeros(stop - start), np.zeros(stop - start, bool)
    for number, part in enumerate(parts):
        part_loss, part_split = part.network.simulate(
            outage[part.links], derive_key(key, number), start, stop
        )
        loss += part.share * part_loss
        split |= part_split
    return np.minimum(loss, 1), split


def working_links(deployment: Deployment, outage: Floats, key: int, draw: int) -> Flags:
    """Which links work in one of `simulate`'s draws."""
    up = np.empty(len(outage), bool)
    for number, part in enumerate(deployment.parts):
        up[part.links] = next(
            part.network.draws(outage[part.links], derive_key(key, number), draw, draw + 1)
        )[0]
    return up


def estimate_loss(deployment: Deployment, power: Floats, key: int, scale: float) -> tuple[float, float]:
    """The true loss and its standard error, which is about 1% of it, or of `scale`, where that is affordable.

    A small loss comes from rare draws, mostly with one failure that matters. So the sum of the failed links'
    single losses, whose mean is known, serves as a control variate.
    """
    outage = outage_of(power, deployment.demand, deployment.channels)
    most = int(np.clip(_MOST_LINK_DRAWS / (len(outage) + 30), 16, 1 << 18))
    expected = sum(part.share * (part.network.single_loss @ outage[part.links]) for part in deployment.parts)
    loss, control, draws = np.empty(0), np.empty(0), min(most, max(256, math.ceil(10 / scale)))
    while True:
        start, more = len(loss), np.zeros((2, draws - len(loss)))
        for number, part in enumerate(deployment.parts):
            network = part.network
            batches = network.draws(outage[part.links], derive_key(key, number), start, draws)
            more += part.share * np.hstack(
                [(network.losses(up)[0], ~up @ network.single_loss) for up in batches]
            )
        loss, control = np.concatenate([loss, more[0]]), np.concatenate([control, more[1]])
        slope = (
            np.cov(loss, control, bias=True)[0, 1] / control.var() if control.std() > 1e-9 * scale else 1.0
        )
        adjusted = Moments.of(loss - np.clip(slope, 0, 1) * (control - expected))
        mean, error = float(adjusted.mean), float(adjusted.standard_error)
        if draws == most or error <= max(_PRECISION * scale, abs(mean - scale) / 20):
            return mean, error
        draws = min(most, 2 * draws)
