"""Judging each robust estimator beside its nominal version, on failures that neither was fitted to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.arguments import check_count, check_number
from graphpert.estimates import Moments
from graphpert.graph.core import Floats
from graphpert.limits import require_memory
from graphpert.perturbation.signals.bands import Uncertain, read_uncertain
from graphpert.perturbation.signals.consensus import Consensus, find_consensus
from graphpert.perturbation.signals.estimators import BANDWIDTH, DRAWS
from graphpert.perturbation.signals.kalman import kalman
from graphpert.perturbation.signals.model import BandModel, fit_model
from graphpert.streams import derive_key, generator

ESTIMATORS = ("filter", "recovery", "tracking", "clustering")


@dataclass(frozen=True)
class Setting:
    """How the trials' signals are made and sampled."""

    noise: float = 0.01
    sampled: float = 0.5
    persistence: float = 0.95
    steps: int = 10


@dataclass(frozen=True, eq=False)
class Comparison:
    replicates: pa.Table
    """`replicate`, `estimator`, and the errors of its `nominal` and `robust` versions."""
    gains: pa.Table
    """For each `estimator`, the mean `nominal` and `robust` errors and `gain` = 1 − robust/nominal, with `_se`."""


def compare_estimators(
    graph: Any,
    probability: float | str,
    *,
    bandwidth: int = BANDWIDTH,
    clusters: int = 2,
    noise: float = Setting.noise,
    sampled: float = Setting.sampled,
    persistence: float = Setting.persistence,
    steps: int = Setting.steps,
    draws: int = DRAWS,
    replicates: int = 100,
    seed: int = 0,
) -> Comparison:
    """Measure what allowing for failures gains on this graph, for each of the four robust estimators.

    They are fitted on `draws` failures and judged on others. A replicate has `steps` times, each with failures
    of its own and a smooth signal of variance about 1 on what they leave. Each node is observed with probability
    `sampled`, with Gaussian noise of variance `noise`. The errors are

    - filter: ‖H̃ − H‖²/bandwidth in the Frobenius norm, between the wanted filter and the applied one;
    - recovery and tracking: the mean square error at a node;
    - clustering: the share of nodes outside the cluster that the first time's graph gives them.

    Raises:
        InputError: an argument is out of range, or the work would not fit in memory.
    """
    network, draws = read_uncertain(graph, probability, seed), check_count("draws", draws)
    setting = Setting(
        check_number("noise", noise, 0),
        check_number("sampled", sampled, 0, 1),
        check_number("persistence", persistence, 0, 1),
        check_count("steps", steps),
    )
    replicates, bandwidth = check_count("replicates", replicates), check_count("bandwidth", bandwidth)
    require_memory(trial_memory(network.graph.n_nodes, steps) + 400 * replicates, "comparing the estimators")
    consensus = find_consensus(network, check_count("clusters", clusters, 2), draws)
    model = fit_model(network, bandwidth, draws)
    rows = trial_rows(0, [trial(network, model, consensus, setting, index) for index in range(replicates)])
    return Comparison(rows, pa.Table.from_pylist(gains([rows])))


def trial_memory(nodes: int, steps: int) -> float:
    return 80.0 * nodes * steps


def trial(
    network: Uncertain, model: BandModel, consensus: Consensus, setting: Setting, replicate: int
) -> Floats:
    """The nominal and the robust error of each of `ESTIMATORS`, in one replicate."""
    random, errors = generator(derive_key(network.key, "signals"), replicate), np.zeros((len(ESTIMATORS), 2))
    coefficients: Floats = random.standard_normal(int(model.basis.shape[1]))
    truth = np.empty((len(model.modes), setting.steps))
    first = replicate * setting.steps
    for step in range(setting.steps):
        band = network.band("trial", first + step, model.inside, model.bandwidth)
        truth[:, step] = model.signal(band, coefficients, random)
        renewal = np.sqrt(1 - setting.persistence**2) * random.standard_normal(len(coefficients))
        coefficients = setting.persistence * coefficients + renewal
        wanted, passed = band.shares @ band.shares + len(band.island_sizes), band.passed(model.modes)
        errors[0] += [wanted + mask @ (mask - 2 * passed) for mask in model.masks.values()]
    errors[0] = errors[0].round(10).clip(0) / (model.bandwidth * setting.steps)

    samples = truth + np.sqrt(setting.noise) * random.standard_normal(truth.shape)
    samples[random.random(truth.shape) >= setting.sampled] = np.nan
    for version, prior in enumerate(model.priors.values()):
        estimates = kalman(prior, samples, setting.noise, (0, setting.persistence)).estimates
        errors[1:3, version] = np.square(estimates - truth).mean(axis=(1, 2))
    errors[3] = consensus.errors(network.draw("trial", first, consensus.inside))
    tied = np.isclose(errors[:, 0], errors[:, 1], rtol=1e-9, atol=0)  # rounding is no gain
    errors[tied, 1] = errors[tied, 0]
    return errors


def trial_rows(first: int, trials: list[Floats]) -> pa.Table:
    nominal, robust = np.concatenate(trials).T
    replicate, estimator = np.divmod(np.arange(len(nominal)), len(ESTIMATORS))
    names = np.array(ESTIMATORS)[estimator]
    return pa.table(
        {"replicate": first + replicate, "estimator": names, "nominal": nominal, "robust": robust}
    )


def gains(batches: Iterable[pa.Table]) -> list[Mapping[str, Any]]:
    """Each estimator's mean errors and relative gain. The gain's error allows for the pairing of the versions."""
    totals = dict.fromkeys(ESTIMATORS, Moments())
    for batch in batches:
        nominal, robust = batch["nominal"].to_numpy(), batch["robust"].to_numpy()
        errors, names = np.column_stack((nominal, robust, nominal - robust)), batch["estimator"].to_numpy()
        for name in ESTIMATORS:
            totals[name] += Moments.of(errors[names == name])
    rows: list[Mapping[str, Any]] = []
    for name, total in totals.items():
        (nominal, robust, _), (a, b, difference) = total.mean, total.standard_error**2
        ratio = robust / nominal if nominal else (np.nan if robust else 1.0)
        variance = np.maximum(ratio * difference + (1 - ratio) * (b - ratio * a), 0)
        means = {"nominal": nominal, "nominal_se": a**0.5, "robust": robust, "robust_se": b**0.5}
        found = means | {"gain": 1 - ratio, "gain_se": np.sqrt(variance) / (nominal or 1)}
        rows.append(
            {"estimator": name} | {key: None if np.isnan(x) else float(x) for key, x in found.items()}
        )
    return rows
