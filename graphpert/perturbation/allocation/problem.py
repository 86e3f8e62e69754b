"""One connected network's allocation problem, in units of power."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphpert.graph.core import Floats, Graph, Indices
from graphpert.perturbation.allocation.outage import outage_of
from graphpert.perturbation.bridges import nodes_cut_off
from graphpert.perturbation.failures.draws import Flags, draw_survivors, largest_parts
from graphpert.perturbation.failures.solver import FailureSolver
from graphpert.perturbation.first_order import FirstOrder, first_order_scores
from graphpert.perturbation.lanes import LANES
from graphpert.perturbation.refine import exact_changes
from graphpert.perturbation.scores import exact_losses

_BATCH_BYTES = 1 << 23
_MOST_EXACT_LINKS = 20_000
_MOST_WEAKER_CIRCUITS = 500


class Network:
    """A connected graph, whose circuits are the links, with what is known of it at any budget."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.source: Indices = graph.source[graph.circuit_edge]
        self.target: Indices = graph.target[graph.circuit_edge]
        self.links = len(self.source)
        self._batch = LANES * max(1, _BATCH_BYTES // (LANES * (self.links + 10 * graph.n_nodes)))

    @cached_property
    def scores(self) -> FirstOrder:
        return first_order_scores(self.graph)

    @cached_property
    def cost(self) -> Floats:
        """Each link's first-order loss w·z₂², as a share of λ₂. The shares sum to 1.

        A repeated λ₂ gives the mean over its eigenspace. That does not depend on the basis, and unlike the sum
        it keeps Σ cost·outage below the true expected loss.
        """
        loss = self.graph.circuit_weight * self.scores.slope[self.graph.circuit_edge]
        return loss / loss.sum()

    @cached_property
    def solver(self) -> FailureSolver:
        return FailureSolver(self.graph, self.scores.lambda2)

    @cached_property
    def bridge(self) -> Flags:
        return (nodes_cut_off(self.graph) > 0)[self.graph.circuit_edge]

    @cached_property
    def single_loss(self) -> Floats:
        """Roughly the share of λ₂ that each link's failure alone costs. Large networks make do with first order."""
        graph, loss = self.graph, self.cost
        if self.links <= _MOST_EXACT_LINKS and not self.bridge.all():
            weight = graph.circuit_weight
            loss = weight * (exact_losses(graph).loss / graph.strongest)[graph.circuit_edge]
            weaker = np.flatnonzero(weight < graph.strongest[graph.circuit_edge])
            if 0 < len(weaker) <= _MOST_WEAKER_CIRCUITS:  # for more, the proportion above must do
                loss[weaker] = -exact_changes(
                    graph, self.source[weaker], self.target[weaker], -weight[weaker]
                )[0]
            loss /= self.scores.lambda2
        return np.where(self.bridge, 1, np.clip(loss, 0, 1))

    def draws(self, outage: Floats, key: int, start: int, stop: int) -> Iterator[Flags]:
        """Which links work in each of these draws, a batch at a time. A key gives all outages the same luck."""
        for first in range(start, stop, self._batch):
            yield draw_survivors(outage, key, first, min(first + self._batch, stop))

    def is_split(self, up: Flags) -> Flags:
        return largest_parts(self.graph.n_nodes, self.source, self.target, up)[2] > 1

    def losses(self, up: Flags) -> tuple[Floats, Flags]:
        """For each draw: the share of λ₂ that is lost, and whether the network is split."""
        split = self.is_split(up)
        loss = split.astype(float)
        if (damaged := ~split & ~up.all(axis=1)).any():
            loss[damaged] = 1 - self.solver.solve(up[damaged]).lambda2 / self.scores.lambda2
        return np.maximum(loss, 0), split

    def simulate(self, outage: Floats, key: int, start: int, stop: int) -> tuple[Floats, Flags]:
        """`losses` for a range of draws."""
        batches = [(np.empty(0), np.empty(0, bool)), *map(self.losses, self.draws(outage, key, start, stop))]
        loss, split = map(np.concatenate, zip(*batches, strict=True))
        return loss, split

    def at_nodes(self, values: Floats) -> Floats:
        """The sum of `values` over each node's links."""
        return node_sums(self.graph.n_nodes, self.source, self.target, values)


@dataclass(frozen=True, eq=False)
class Problem:
    """Spend at most `budget`, within the limits. Arrays have an entry for each link unless they say otherwise."""

    network: Network
    demand: Floats
    channels: int
    budget: float
    least: Floats
    """The power that the outage ceiling needs: 0 where there is none."""
    most: Floats
    """The cap: infinite where there is none."""
    node_budget: Floats | None = None
    """For each node, the most power on all its links together."""

    @cached_property
    def floor(self) -> Floats:
        """The least power of the convex programme, in which t ≥ λ/(n + 1)."""
        return np.maximum(self.least, self.demand / (self.channels + 1))

    @cached_property
    def useful(self) -> Floats:
        """The most power that a link can use."""
        return np.where(self.demand > 0, np.clip(self.budget, self.floor, self.most), 0)

    def outage(self, power: Floats) -> Floats:
        return outage_of(power, self.demand, self.channels)

    def within_limits(self, power: Floats, base: Floats) -> Floats:
        """`power`, with its excess over the feasible `base` shrunk wherever a cap or a budget demands it."""
        network, excess = self.network, np.clip(power, base, self.most) - base
        if self.node_budget is not None:
            room = np.maximum(self.node_budget - network.at_nodes(base), 0)
            kept = _share_that_fits(room, network.at_nodes(excess))
            excess *= np.minimum(kept[network.source], kept[network.target])
        room = np.maximum(self.budget - base.sum(keepdims=True), 0)
        return np.minimum(base + excess * _share_that_fits(room, excess.sum(keepdims=True)), self.most)

    def spread(self, shape: Floats) -> Floats:
        """Power in proportion to `shape`, but for the limits, spending as much as they allow."""
        power = self.within_limits(fill(shape, self.least, self.most, self.budget), self.least)
        if self.node_budget is None:
            return power
        for _ in range(8):  # pass on what the full nodes could not take
            full = self.network.at_nodes(power) >= self.node_budget * (1 - 1e-9)
            most = np.where(full[self.network.source] | full[self.network.target], power, self.most)
            power = self.within_limits(fill(shape, power, most, self.budget), power)
        return power


def node_sums(nodes: int, source: Indices, target: Indices, values: Floats) -> Floats:
    return np.add(np.bincount(source, values, nodes), np.bincount(target, values, nodes), dtype=np.float64)


def fill(shape: Floats, least: Floats, most: Floats, total: float) -> Floats:
    """clip(level·shape, least, most) at the level where it sums to `total`, or comes nearest to it."""
    live = shape > 0
    if not live.any():
        return least.copy()
    plain = shape * (total / shape.sum())
    if ((plain >= least) & (plain <= most)).all():
        return plain
    # The sum is piecewise linear in the level, and bends where an entry leaves `least` or reaches `most`.
    bends = np.concatenate([least[live], np.minimum(most[live], total)]) / np.tile(shape[live], 2)
    bends = np.unique(bends)
    after = bisect_left(bends, total, key=lambda level: np.clip(level * shape, least, most).sum())
    low, high = (
        np.clip(bends[i] * shape, least, most) for i in np.clip([after - 1, after], 0, len(bends) - 1)
    )
    step = high.sum() - low.sum()
    return np.minimum(low + (high - low) * ((total - low.sum()) / step), high) if step > 0 else low


def _share_that_fits(room: Floats, wanted: Floats) -> Floats:
    return np.divide(room, wanted, out=np.ones(len(room)), where=wanted > room)
