"""Naming the vertices behind a p-value or an alarm. A group lists its most involved vertices first."""

import math

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.closure import closure
from graphpert.graph.core import Floats, Indices

Vertices = NDArray[np.intp]

_MOST_EDGES = 2000
_STARTS = 3
_ROUNDS = 40


def tight_group(n: int, source: Indices, target: Indices) -> tuple[Vertices, float]:
    """The likeliest group around the few vertices of highest closure, and its log-odds against chance."""
    evidence = closure(n, source, target) if len(source) else np.zeros(0)
    best: tuple[Vertices, float] = (np.empty(0, np.intp), -np.inf)
    if not evidence.any():
        return best
    # A group so large that it raises its members' degrees hides their closure, so the busiest vertex is tried too.
    leaders = np.argsort(-evidence, kind="stable")[: min(_STARTS, np.count_nonzero(evidence))]
    busiest = _at_ends(n, source, target, None).argmax()
    for centre in dict.fromkeys((*leaders, busiest)):
        if centre == busiest or centre not in best[0]:
            near = np.zeros(n, bool)
            near[target[source == centre]] = near[source[target == centre]] = True
            rim = near[source] & near[target]
            seed = np.unique(np.concatenate(([centre], source[rim], target[rim])))
            found = _fit_group(n, source, target, seed[np.argsort(-evidence[seed], kind="stable")])
            best = found if found[1] > best[1] or not len(best[0]) else best
    return best


def _fit_group(n: int, source: Indices, target: Indices, seed: Vertices) -> tuple[Vertices, float]:
    """Fit a group whose pairs are joined with probability q, on top of a background that follows degrees.

    Memberships, q and the background's degrees are estimated in turn (mean-field EM).
    """
    degree = _at_ends(n, source, target, None)

    def background(planted: Floats) -> tuple[Floats, float]:
        """Each edge's probability without the group, and the number of such edges."""
        own = np.maximum(degree - _at_ends(n, source, target, planted), np.minimum(degree, 1))
        return np.minimum(own[source] * own[target] / own.sum(), 0.95), own.sum() / 2

    member, q = np.zeros(n), 0.5
    member[seed] = 1
    plain = chance = background(np.zeros(len(source)))[0]
    for _ in range(_ROUNDS):
        size = member.sum()
        planted = member[source] * member[target] * q / (q + chance * (1 - q))
        q = np.clip(2 * planted.sum() / max(size**2 - member @ member, 1), 1e-9, 0.95)
        chance, background_edges = background(planted)
        edge_odds = np.log1p(q / (chance * (1 - q)))
        odds = (size - member) * math.log1p(-q) - math.log(max(n / size - 1, 1))
        odds += np.bincount(source, edge_odds * member[target], n) + np.bincount(
            target, edge_odds * member[source], n
        )
        change = (1 + np.tanh(odds / 2)) / 2 - member
        member += change / 2
        if size < 1 or np.abs(change).max() < 0.01:
            break
    inside = member > 0.5
    if not 3 <= (size := np.count_nonzero(inside)) <= 0.6 * np.count_nonzero(degree):
        return seed, -np.inf
    fit = edge_odds[inside[source] & inside[target]].sum() + math.comb(size, 2) * math.log1p(-q)
    fit += np.log(chance / plain).sum() + len(source) - background_edges
    group = np.flatnonzero(inside)
    return group[np.argsort(-odds[group], kind="stable")], fit - size * math.log(math.e * n / size)


def busy_group(degree: NDArray[np.integer], n: int, mean: float, variance: float) -> Vertices:
    """The vertices of highest degree, down to the degree whose tail is most overfull (Berk and Jones),
    and any others that resemble them.

    `mean` and `variance` are those of a degree under the null, which has n vertices.
    """
    levels, counts = np.unique(degree[degree > 0], return_counts=True)
    best, lowest, found = -np.inf, np.inf, 0
    mean = max(mean, 1e-12)
    for level, count in zip(levels[::-1].tolist(), counts[::-1].tolist(), strict=True):
        found += count
        if lowest < np.inf and (level <= mean or found > n / 2):
            break
        edge = level - 0.5
        deviance = 2 * max(edge * math.log(edge / mean) - edge + mean, 0) * mean / max(variance, 1e-12)
        # The logarithm of a normal tail at z = √deviance, within a few per cent and without underflow.
        log_tail = -deviance / 2 - math.log(
            math.sqrt(math.pi / 2) * (math.sqrt(deviance + 8 / math.pi) + math.sqrt(deviance))
        )
        share = min(found / n, 0.5)
        divergence = share * (math.log(share) - log_tail) + (1 - share) * math.log(
            (1 - share) / (1 - math.exp(log_tail))
        )
        if (merit := math.copysign(divergence, math.log(share) - log_tail)) > best:
            best, lowest = merit, level
    group = np.flatnonzero(_widened(degree, n, degree >= lowest))
    return group[np.argsort(-degree[group], kind="stable")]


def _widened(degree: NDArray[np.integer], n: int, inside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Add the vertices whose degree is likelier in the group than in the rest, as an overdispersed Poisson count.

    The most overfull tail of a very busy group holds only its busiest members.
    """
    while 0 < (size := np.count_nonzero(inside)) < n / 2 and (rest := degree[~inside].astype(float)).any():
        high, low = degree[inside].mean(), rest.sum() / (n - size)
        dispersion = max(rest @ rest / rest.sum() - low, 1)
        likelier = degree * math.log(high / low) - (high - low) > dispersion * math.log(n / size - 1)
        if not size < np.count_nonzero(likelier) <= n / 2:
            break
        inside = likelier
    return inside


def densest_group(source: Indices, target: Indices, weight: Floats) -> Vertices:
    """The vertices with the most weight of edges between them for their number, by peeling off the weakest."""
    vertices, ends = np.unique(np.concatenate((source, target)), return_inverse=True)
    source, target = np.split(ends.astype(np.int32), 2)
    alive, best, group = np.arange(len(vertices)), 0.0, np.empty(0, np.intp)
    rank = np.empty(len(vertices), np.intp)
    while len(source):
        alive = alive[np.argsort(-_at_ends(len(vertices), source, target, weight)[alive], kind="stable")]
        rank[alive] = np.arange(len(alive))
        last = np.maximum(rank[source], rank[target])
        density = np.bincount(last, weight, len(alive)).cumsum() / np.arange(1, len(alive) + 1)
        if density.max() > best:  # of every number of the strongest, since a round may peel many
            best, group = density.max(), alive[: density.argmax() + 1]
        alive = np.sort(alive[: len(alive) - 1 - len(alive) // 30])
        kept = last < len(alive)
        source, target, weight = source[kept], target[kept], weight[kept]
    return vertices[group].astype(np.intp)


def edges_around(
    source: Indices, target: Indices, group: Vertices
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The places of up to 2,000 edges that touch a group, those inside it first, and whether each is inside."""
    ends_inside = np.isin(source, group).astype(np.int8) + np.isin(target, group)
    places = np.concatenate([np.flatnonzero(ends_inside == ends) for ends in (2, 1)])[:_MOST_EDGES]
    return places, ends_inside[places] == 2


def _at_ends(n: int, source: Indices, target: Indices, weight: Floats | None) -> NDArray[np.number]:
    return np.bincount(source, weight, n) + np.bincount(target, weight, n)
