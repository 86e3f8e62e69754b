"""k-means for spectral embeddings, without a random start.

The result depends only on the distances between points and their norms: not on the basis that an eigensolver
happened to return, and on the order of the rows only where their norms tie.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats
from graphpert.jit import kernel

Labels = NDArray[np.int64]

_STARTS = 10
_ROUNDS = 300
_SETTLED = 1000  # Lloyd's algorithm stops once fewer than one point in this many moves
_GOLDEN = 0.6180339887498949


def kmeans(points: Floats, clusters: int) -> Labels:
    """Each row's cluster, from 0 in descending order of size; ties go to the cluster of the lowest row.

    The best of ten runs of Lloyd's algorithm. One starts from the farthest points. The others start as in greedy
    k-means++, with a fixed sequence in place of random numbers and the rows in order of their norms. Of many points,
    the runs see a weighted sample that favours the outlying ones, and only the best goes on to all of them.
    """
    points = np.ascontiguousarray(points, np.float64)
    norms = np.einsum("ij,ij->i", points, points)
    n, size = len(points), 200 + 24 * clusters
    # Rows whose norms agree to rounding keep their order. Packed keys sort several times faster than argsort.
    order = np.sort(np.rint((1 - norms / norms.max()) * 2**30).astype(np.int64) * n + np.arange(n)) % n
    if n <= 2 * size:
        labels = np.empty(n, np.int64)
        labels[order] = _best_of_starts(points[order], np.ones(n), clusters)[0]
        return by_size(labels)
    importance = norms[order] + norms.mean()
    reach = np.cumsum(importance)
    chosen, times = np.unique(
        np.searchsorted(reach, (np.arange(size) + _GOLDEN) * reach[-1] / size), return_counts=True
    )
    centres = _best_of_starts(points[order[chosen]], times / importance[chosen], clusters)[1]
    labels = np.argmax(points @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
    _lloyd(points, np.ones(n), labels, centres)
    return by_size(labels)


def by_size(labels: NDArray[np.integer]) -> Labels:
    """The same groups, numbered from 0 in descending order of size and then by their first row."""
    sizes = np.bincount(labels)
    first = np.full(len(sizes), len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return np.argsort(np.lexsort((first, -sizes)))[labels]


@kernel(inline=True, reorder=True)
def _square_distance(left: Floats, i: int, right: Floats, j: int) -> float:
    total = 0.0
    for axis in range(left.shape[1]):
        total += (left[i, axis] - right[j, axis]) ** 2
    return total


@kernel(inline=True, reorder=True)
def _square_distances(by_axis: Floats, points: Floats, i: int, distances: Floats) -> None:
    """From point i to each column of `by_axis`, whose layout lets the loop vectorise."""
    for j in range(len(distances)):
        distances[j] = 0.0
    for axis in range(len(by_axis)):
        value = points[i, axis]
        for j in range(len(distances)):
            distances[j] += (by_axis[axis, j] - value) ** 2


@kernel
def _best_of_starts(points: Floats, weight: Floats, clusters: int) -> tuple[Labels, Floats]:
    best, least = (np.zeros(0, np.int64), np.zeros((0, 0))), np.inf
    by_axis = np.empty((points.shape[1], len(points)))
    for i in range(len(points)):
        for axis in range(points.shape[1]):
            by_axis[axis, i] = points[i, axis]
    for start in range(_STARTS):
        labels, centres = (
            _seed(points, by_axis, weight, clusters, start),
            np.zeros((clusters, points.shape[1])),
        )
        inertia = _lloyd(points, weight, labels, centres)
        if inertia < least * (1 - 1e-9):
            best, least = (labels, centres), inertia
    return best


@kernel(reorder=True)
def _seed(points: Floats, by_axis: Floats, weight: Floats, clusters: int, start: int) -> Labels:
    """Each point's nearest among `clusters` well-spread points."""
    n = len(points)
    labels, nearest, trying, kept = np.zeros(n, np.int64), np.full(n, np.inf), np.empty(n), np.empty(n)
    chance, total = (start * clusters * 7 * _GOLDEN) % 1.0, 0.0
    for cluster in range(clusters):
        least = np.inf
        for _ in range(3 if start and cluster else 1):
            trial, passed = 0 if cluster else int(chance * n), 0.0
            chance = (chance + _GOLDEN) % 1.0
            for i in range(n if cluster else 0):
                if start == 0:
                    trial = i if nearest[i] > nearest[trial] * (1 + 1e-9) else trial
                elif (passed := passed + weight[i] * nearest[i]) > chance * total:
                    trial = i
                    break
            _square_distances(by_axis, points, trial, trying)
            left = 0.0
            for i in range(n):
                left += weight[i] * min(nearest[i], trying[i])
            if left < least * (1 - 1e-9):
                trying, kept, least = kept, trying, left
        total = least
        for i in range(n):
            labels[i] = cluster if kept[i] < nearest[i] else labels[i]
            nearest[i] = min(nearest[i], kept[i])
    return labels


@kernel
def _lloyd(points: Floats, weight: Floats, labels: Labels, centres: Floats) -> float:
    """Improve `labels` in place, set `centres`, and return the weighted sum of squared distances to them.

    A point is looked at again only once the centres have moved far enough to use up its margin over the second
    nearest (after Hamerly 2010). No cluster loses its last point.
    """
    (n, dimensions), clusters = points.shape, len(centres)
    sums, masses, sizes = np.zeros((clusters, dimensions)), np.zeros(clusters), np.zeros(clusters)
    for i in range(n):
        sizes[labels[i]] += 1
        masses[labels[i]] += weight[i]
        for axis in range(dimensions):
            sums[labels[i], axis] += weight[i] * points[i, axis]
    due, steps, travelled, moved = np.zeros(n), np.zeros(clusters), np.zeros(clusters), n
    for remaining in range(_ROUNDS, -1, -1):
        longest = 0.0
        for cluster in range(clusters):
            step = 0.0
            for axis in range(dimensions):
                mean = sums[cluster, axis] / max(masses[cluster], 1e-300)
                step += (mean - centres[cluster, axis]) ** 2
                centres[cluster, axis] = mean
            steps[cluster] = np.sqrt(step)
            longest = max(longest, steps[cluster])
        if moved * _SETTLED < n or not remaining:
            break
        for cluster in range(clusters):
            travelled[cluster] += steps[cluster] + longest
        moved = 0
        for i in range(n):
            own = labels[i]
            if due[i] > travelled[own] or sizes[own] == 1:
                continue
            best, first, second = own, _square_distance(points, i, centres, own), np.inf
            for cluster in range(clusters):
                distance = _square_distance(points, i, centres, cluster) if cluster != own else np.inf
                best = cluster if distance < first else best
                first, second = min(first, distance), min(second, max(first, distance))
            due[i] = travelled[best] + np.sqrt(second) - np.sqrt(first)
            if best != own:
                moved, labels[i] = moved + 1, best
                sizes[own], masses[own] = sizes[own] - 1, masses[own] - weight[i]
                sizes[best], masses[best] = sizes[best] + 1, masses[best] + weight[i]
                for axis in range(dimensions):
                    sums[own, axis] -= weight[i] * points[i, axis]
                    sums[best, axis] += weight[i] * points[i, axis]
    inertia = 0.0
    for i in range(n):
        inertia += weight[i] * _square_distance(points, i, centres, labels[i])
    return inertia
