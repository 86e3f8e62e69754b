"""The safe method: the allocation with the least true expected loss of λ₂.

What a link is worth has two parts. Where it is the last link of a cut, all of λ₂ hangs on it; that is too rare
to simulate, but for a known cut its chance is a product of outages. Elsewhere it shifts λ₂ a little, which the
Fiedler vectors of simulated draws measure. Each round minimises the loss under these two, and then looks for the
cuts and measures the shifts that the new allocation brings. Other draws then choose between the result, equal
power and the first-order optimum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphpert.estimates import Moments
from graphpert.graph.core import Floats, for_kernel
from graphpert.perturbation.allocation.cuts import LEAST_OUTAGE, Cuts
from graphpert.perturbation.allocation.descent import Descent
from graphpert.perturbation.allocation.kernels import add_local_changes
from graphpert.perturbation.allocation.problem import Network, Problem
from graphpert.perturbation.lanes import LANES
from graphpert.streams import derive_key, generator

_NEGLIGIBLE = 1e-18  # an expected number of failures that no allocation could usefully lower
_LEAST_STAKE = 1e-12
_WIDEST_STEP = 30
_TIE = 0.005  # a relative difference in loss that is not worth more draws
_BORROWED_DRAWS = 2  # the weight, in draws, of the neighbouring links in each link's estimate


@dataclass(frozen=True)
class Effort:
    """How hard to search. It depends on sizes alone, never on the clock, so that results repeat."""

    rounds: int
    draws: int
    """In each round."""
    trials: int
    """The most draws in which to compare two candidates."""

    @classmethod
    def of(cls, links: int, all_links: int) -> "Effort":
        """For a component with this many of the whole network's links."""

        def draws(work: float, most: int) -> int:
            return LANES * int(np.clip(work / (all_links * LANES), 1, most // LANES))

        scale = min(1, 15 * links / all_links, 5e4 / links)
        return cls(max(3, round(16 * scale)), draws(8e5, 384), 2 * draws(4e6, 2048))


def safe_power(problem: Problem, first_order: Floats, effort: Effort, key: int) -> Floats:
    """The best allocation found, which is `first_order` or equal power unless another beats both."""
    equal = problem.spread((problem.demand > 0).astype(float))
    if (
        np.count_nonzero(problem.demand) < 2
        or not problem.budget
        or problem.outage(equal).sum() < _NEGLIGIBLE
    ):
        return equal
    found = list(_search(problem, equal, effort, key))
    trials = _stretched(effort.trials, problem.outage(found[-1]))
    # The last round knows most, so an earlier one must beat it clearly. A baseline need only be ahead.
    earlier = [
        (found[number], 2.0) for number in sorted({0, len(found) // 4, len(found) // 2} - {len(found) - 1})
    ]
    return _best(
        problem, found[-1], [*earlier, (equal, 0.0), (first_order, 0.0)], trials, derive_key(key, "trial")
    )


def _search(problem: Problem, start: Floats, effort: Effort, key: int) -> Iterator[Floats]:
    """The allocation after each round."""
    network = problem.network
    descent, cuts = Descent(problem, start), Cuts(network, generator(key))
    if network.bridge.all():  # a tree keeps λ₂ only if nothing fails, so there is nothing to learn
        descent.improve(np.ones(network.links), cuts, 40, switching=False)
        yield descent.power()
        return
    single = network.single_loss * ~network.bridge
    stake = 0.5 * single + 0.3 * _nearby(network, single) + 0.2 * single.mean()
    # Draws seldom show the failure of a reliable link, so its estimate must not sink far below what is known.
    least = np.where(network.bridge, 1, np.maximum(0.7 * single / network.scores.multiplicity, _LEAST_STAKE))
    for number in range(effort.rounds):
        smooth = np.clip(stake, least, 1)
        for switching in [True] * (2 if number else 4) + [False]:
            loss = min(1, smooth @ descent.outage + cuts.chances(descent.outage).sum())
            cuts.extend(descent.outage, max(1e-3 * loss / network.graph.n_nodes, 1e5 * LEAST_OUTAGE))
            descent.improve(smooth, cuts, 3 if switching else 8, switching=switching)
        yield (power := descent.power())
        if number + 1 < effort.rounds:
            outage = problem.outage(power)
            measured, trust = _measure(
                network, outage, derive_key(key, number), _stretched(effort.draws, outage)
            )
            # Noisy rounds are averaged. Where hardly anything fails, the measurement is all but exact.
            step = (measured - smooth) * trust * max(0.3, 1 / (number + 1), 0.6 * np.prod(1 - outage))
            stake = np.clip(smooth + step, smooth / _WIDEST_STEP, smooth * _WIDEST_STEP)


def _measure(network: Network, outage: Floats, key: int, draws: int) -> tuple[Floats, float]:
    """The share of E λ₂ that each link adds where it closes no cut, and how far to trust that, from 0 to 1."""
    lambda2, weight = network.scores.lambda2, for_kernel(network.graph.circuit_weight)
    sums, connected, damaged = np.zeros((2, network.links)), 0, 0
    for up in network.draws(outage, key, 0, draws):
        split, intact = network.is_split(up), up.all(axis=1)
        connected += int(np.count_nonzero(~split))
        sums[0] += intact.sum() * lambda2 * network.single_loss
        sums[1] += intact.sum() * lambda2
        if len(up := up[~split & ~intact]):
            damaged += len(up)
            found = network.solver.solve(up, vectors=True)
            vectors = np.ascontiguousarray(found.vectors[:, :, 0])
            add_local_changes(
                network.source, network.target, weight, up, lambda2, found.lambda2, vectors, sums
            )
    change, total = sums * ~network.bridge / lambda2
    if not total.any():
        return change, 0
    doubt = _BORROWED_DRAWS * damaged**2 / connected**3  # an intact draw has no noise
    borrowed = doubt * total.max() + 1e-300
    nearby = _nearby(network, np.divide(change, total, out=np.zeros(len(total)), where=total > 0))
    return (change + borrowed * nearby) / (total + borrowed), 1 / (1 + 2 * doubt)


def _stretched(draws: int, outage: Floats) -> int:
    """Draws in which nothing fails tell little and cost little, so more are made where they are common."""
    return draws * int(1 / max(1 - np.prod(1 - outage), 1 / 8))


def _nearby(network: Network, values: Floats) -> Floats:
    """For each link, the mean of `values` around its two ends."""
    mean = network.at_nodes(values) / network.at_nodes(np.ones(network.links))
    return (mean[network.source] + mean[network.target]) / 2


def _best(
    problem: Problem, leader: Floats, rivals: Sequence[tuple[Floats, float]], trials: int, key: int
) -> Floats:
    """`leader`, or a rival that is ahead by more than its margin, in standard errors of the paired difference.

    All face the same uniform numbers, in doubling numbers of draws until the difference is clear. Where hardly
    any draw tells two apart, the leader stays: it has reckoned with the events that are too rare to be seen.
    """

    def extended(power: Floats, known: Floats, draws: int) -> Floats:
        more = problem.network.simulate(problem.outage(power), key, len(known), draws)[0]
        return np.concatenate([known, more])

    leading = np.empty(0)
    for rival, margin in rivals:
        losses, draws = np.empty(0), min(trials, 64 if trials > 256 else LANES)
        while True:
            leading, losses = extended(leader, leading, draws), extended(rival, losses, draws)
            difference = leading[:draws] - losses
            gain, telling = Moments.of(difference), np.count_nonzero(abs(difference) > 1e-9)
            enough = telling >= min(20, trials // 2)
            decided = enough and 4 * gain.standard_error < max(abs(gain.mean), _TIE * losses.mean())
            if decided or draws >= (trials // 2 if margin else trials):
                break
            draws = min(2 * draws, trials)
        if gain.mean > (margin if enough else 2) * gain.standard_error + 1e-12:
            leader, leading = rival, losses
    return leader
