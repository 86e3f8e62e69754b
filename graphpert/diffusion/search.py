"""The default method: diffusions of growing mass, steered towards the attributes of what they have found."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphpert.diffusion.basin import Basin, Nodes
from graphpert.diffusion.solver import Diffusion
from graphpert.diffusion.support import Order, Support
from graphpert.diffusion.weights import Weighting
from graphpert.graph.core import Floats

GAMMA, PULL = 1.0, 2.0
"""The weighting of prepared attributes, which are unit vectors."""

FIRST_VOLUME, LAST_VOLUME = 32.0, 400_000.0
"""The range of volumes that a search without a hint tries. Without prepared attributes it ends at a quarter."""

_GROWTH = 2.5
_MASS_PER_VOLUME = 2.25
_TOLERANCE = 1e-9
"""The potentials only choose and order candidates here."""

_REFINEMENTS = 3
_NEIGHBOURS = 0.375
"""What having all its neighbours in the cluster adds to a node's likeness, which is a cosine."""
_REPULSION = 0.3
"""How far the centre moves away from the candidates that were left out."""

_CONVINCING = 0.25
"""A quality that a cluster of most of the graph is unlikely to beat."""
_CLEAR_FALL = 0.2
"""A loss of quality that ends the search."""
_CLEAR_CONTRAST = 0.6
"""Where attributes differ less across a bottleneck, it may only cut off a corner of the cluster."""


@dataclass(frozen=True)
class Target:
    """How large a cluster should be."""

    amount: float
    in_nodes: bool = False
    """Whether `amount` is a size rather than a volume."""

    def measure(self, degree: NDArray[np.int64]) -> NDArray[np.int64]:
        """Of each prefix of nodes with these degrees."""
        return np.arange(1, len(degree) + 1) if self.in_nodes else np.cumsum(degree)

    def count(self, degree: NDArray[np.int64]) -> int:
        """The length of the prefix that comes nearest."""
        measure = self.measure(degree)
        return 1 + int(np.abs(measure - min(self.amount, measure[-1])).argmin())

    def prefix(self, support: Support, order: Order) -> Order:
        """The prefix that comes nearest, and has all the sources."""
        return order[: max(self.count(support.degree[order]), int(support.is_source.sum()))]


class Found(NamedTuple):
    support: Support
    members: Order
    score: Floats
    """What ranked the support."""
    weighting: Weighting
    mass: float

    @property
    def nodes(self) -> Nodes:
        return self.support.nodes[self.members]

    @property
    def volume(self) -> int:
        return int(self.support.degree[self.members].sum())


class Candidate(NamedTuple):
    final: bool
    """Whether there is no need to look at larger volumes."""
    quality: float
    found: Found


class Search:
    """One query. `steered` says that the weighting's attributes are prepared unit vectors."""

    def __init__(self, basin: Basin, weighting: Weighting, steered: bool, seeds: Nodes) -> None:
        self._basin, self._weighting, self._seeds = basin, weighting, seeds
        self._points = weighting.values.reshape(-1, weighting.width) if steered else None
        self._diffusion: Diffusion | None = None
        degree = basin.network.sink[seeds]
        components, part = np.unique(basin.component[seeds], return_inverse=True)
        self._seed_volume = max(float(degree.sum()), 1.0)
        self._share = degree / self._seed_volume
        self._most = (
            basin.capacity[components][part] * degree / np.maximum(np.bincount(part, degree)[part], 1)
        )
        """The masses that fill the seeds' components."""

    def to_target(self, target: Target) -> Found:
        """The cluster of this size or volume, or the seeds' whole components if they are smaller."""
        if self._points is not None:
            self._reach(Target(target.amount / _GROWTH, target.in_nodes))  # only to learn the centre
        return self._reach(target)

    def without_hint(self) -> Found:
        """The best prefix of the rankings at a series of volumes, up to the first that settles the matter."""
        volume = max(FIRST_VOLUME, self._seed_volume)
        last = min(LAST_VOLUME / (4 if self._points is None else 1), self._most.sum())
        most_of_the_graph = len(self._basin.network.neighbour) / 3
        best = self._best_at(volume, 0, -np.inf)
        while not best.final and volume < last and (volume < most_of_the_graph or best.quality < _CONVINCING):
            volume *= _GROWTH
            latest = self._best_at(volume, volume / 3, best.quality)
            if latest.final or latest.quality > best.quality:
                best = latest
            elif volume > 4 * best.found.volume and -np.inf < latest.quality < best.quality - _CLEAR_FALL:
                break
        return best.found

    def _best_at(self, volume: float, least: float, to_beat: float) -> Candidate:
        """The best prefix, of at least the `least` volume, after a diffusion that suits this `volume`."""
        (support, mass, _), weighting = self._fill(volume), self._weighting
        scores = [self._refine(support, Target(volume))]
        if self._points is None:
            scores.append(support.potential)
        candidates = []
        for score in scores:
            order = support.ranked(score)
            quality, complete, headroom = self._judge(support, order)
            quality[: len(self._seeds) - 1] = quality[np.cumsum(support.degree[order]) < least] = -np.inf
            complete &= quality > to_beat - 0.1
            end = int(complete.argmax() if complete.any() else quality.argmax())
            final = complete[end] or (quality[end] > to_beat and headroom[end] < 0.05)
            found = Found(support, order[: end + 1], score, weighting, mass)
            candidates.append(Candidate(bool(final), float(quality[end]), found))
        return max(candidates, key=lambda candidate: candidate[:2])

    def _judge(self, support: Support, order: Order) -> tuple[Floats, NDArray[np.bool_], Floats]:
        """For each prefix: its quality, whether it is clearly complete, and what structure could still add."""
        likeness = None if self._points is None else self._points[support.reached] @ self._weighting.centre
        weight, cut, beyond = support.sweep(order, values=likeness)
        leak = np.divide(cut, weight, out=np.zeros(len(cut)), where=weight > 0)
        share = weight / (self._basin.total_weight or 1)
        volume = np.cumsum(support.degree[order]) + 1
        complete = _dips(leak / np.maximum(1 - share, 1e-12)) & (share <= 0.5)
        # Tiny sets have low conductance by accident. Attributes let a larger one make its case.
        headroom = leak + (3 / volume if likeness is None else 3 / np.sqrt(volume))
        quality = 1 - share - headroom
        if likeness is not None:
            inside = np.cumsum(likeness[order]) / np.arange(1, len(order) + 1)
            contrast = inside - np.divide(beyond, cut, out=np.zeros(len(cut)), where=leak > 1e-9)
            quality += 0.3 * contrast + 0.15 * likeness[: len(order)][support.is_source].mean()
            complete &= contrast > _CLEAR_CONTRAST
        return quality, complete, headroom

    def _reach(self, target: Target) -> Found:
        network = self._basin.network
        typical = min(self._seed_volume / len(self._seeds), len(network.neighbour) / len(network.sink))
        volume = max(target.amount * (typical if target.in_nodes else 1), self._seed_volume)
        while True:
            support, mass, full = self._fill(volume)
            found = max(int(target.measure(support.degree)[-1]), 1)
            spare = 1 + 0.6 * (1 - mass / max(self._most.sum(), 1))  # candidates to choose among
            if full or found >= spare * target.amount:
                break
            volume *= min(max(1.15 * spare * target.amount / found, 1.25), _GROWTH)
        weighting = self._weighting
        score = self._refine(support, target)
        return Found(support, target.prefix(support, support.ranked(score)), score, weighting, mass)

    def _fill(self, volume: float) -> tuple[Support, float, bool]:
        """The support of a diffusion that suits a cluster of this volume, its mass, and whether all is full."""
        wanted = volume * self._share
        masses = np.minimum(np.minimum(_MASS_PER_VOLUME * wanted, (wanted + self._most) / 2), self._most)
        if self._diffusion is None:
            self._diffusion = self._basin.start(self._weighting, self._seeds, masses.sum())
        self._diffusion.solve(masses, _TOLERANCE)
        full = bool((masses == self._most).all())
        return Support.of(self._diffusion, with_neighbours=full), float(masses.sum()), full

    def _refine(self, support: Support, target: Target) -> Floats:
        """Scores that say, better than the potentials, which nodes belong to a cluster of this size.

        A node scores by the share of its edges that stay in the cluster, and by its likeness to the cluster's
        centre, which moves as the cluster does. Without prepared attributes its rank by potential stands in.
        """
        order, centre = support.ranked(support.potential), self._weighting.centre
        strength = np.maximum(support.edges.sum(axis=1), np.finfo(float).tiny)
        points = None if self._points is None else self._points[support.nodes]
        own = np.empty(len(order))
        own[order] = 0.1 * (1 - np.cumsum(support.degree[order]) / max(support.degree.sum(), 1))
        for refinement in range(_REFINEMENTS):
            member = np.zeros(len(support.reached))
            member[target.prefix(support, order)] = 1
            if points is not None:
                inside = member[: len(points)]
                if refinement:
                    others = (1 - inside) @ points / max((1 - inside).sum(), 1)
                    centre = unit(inside @ points / inside.sum() - _REPULSION * others)
                own = points @ centre
            score = own + _NEIGHBOURS * (support.edges @ member) / strength
            order = support.ranked(score)
        if points is not None:
            self._weighting, self._diffusion = self._weighting._replace(centre=centre), None
        return score


def unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1.0)


def _dips(conductance: Floats) -> NDArray[np.bool_]:
    """Where a new low is followed by twice its value before any lower one."""
    lowest = np.minimum.accumulate(conductance)
    record = np.maximum.accumulate(np.where(conductance <= lowest, np.arange(len(lowest)), 0))
    dips = np.zeros(len(lowest), bool)
    dips[record[conductance > 2 * lowest]] = True
    return dips
