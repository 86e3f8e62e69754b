"""k-means for spectral embeddings, without a random start.

The result depends only on the distances between points and their norms: not on the order of the rows, nor on
the basis that an eigensolver happened to return.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats
from graphpert.jit import kernel

Labels = NDArray[np.int64]

_STARTS = 10
_ROUNDS = 300
_GOLDEN = 0.6180339887498949


def kmeans(points: Floats, clusters: int) -> Labels:
    """Each row's cluster, from 0 in descending order of size; ties go to the cluster of the lowest row.

    The best of ten runs of Lloyd's algorithm. One starts from the farthest points. The others start as in
    greedy k-means++, with a fixed sequence in place of random numbers and the rows in order of their norms.
    """
    norms = np.einsum("ij,ij->i", points, points)
    order = np.argsort(-np.round(norms / norms.max(), 9), kind="stable")
    labels = np.empty(len(points), np.int64)
    labels[order] = _best_of_starts(np.ascontiguousarray(points[order], np.float64), clusters)
    return by_size(labels)


def by_size(labels: NDArray[np.integer]) -> Labels:
    """The same groups, numbered from 0 in descending order of size and then by their first row."""
    _, first, group, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first, -sizes)))[group]


@kernel(inline=True, reorder=True)
def _square_distance(left: Floats, i: int, right: Floats, j: int) -> float:
    total = 0.0
    for axis in range(left.shape[1]):
        total += (left[i, axis] - right[j, axis]) ** 2
    return total


@kernel
def _best_of_starts(points: Floats, clusters: int) -> Labels:
    best, least = np.zeros(len(points), np.int64), np.inf
    for start in range(_STARTS):
        labels = _seed(points, clusters, start)
        inertia = lloyd(points, labels, clusters)
        if inertia < least * (1 - 1e-9):
            best, least = labels, inertia
    return best


@kernel
def _seed(points: Floats, clusters: int, start: int) -> Labels:
    """Each point's nearest among `clusters` well-spread points."""
    n = len(points)
    labels, nearest = np.zeros(n, np.int64), np.empty(n)
    chance = (start * clusters * 7 * _GOLDEN) % 1.0
    total = 0.0
    for i in range(n):
        nearest[i] = _square_distance(points, i, points, int(chance * n))
        total += nearest[i]
    for cluster in range(1, clusters):
        chosen, least = 0, np.inf
        for _ in range(3 if start else 1):
            chance = (chance + _GOLDEN) % 1.0
            trial, passed = 0, 0.0
            for i in range(n):
                if (passed <= chance * total) if start else (nearest[i] > nearest[trial] * (1 + 1e-9)):
                    trial = i
                passed += nearest[i]
            left = 0.0
            for i in range(n):
                left += min(nearest[i], _square_distance(points, i, points, trial))
            if left < least * (1 - 1e-9):
                chosen, least = trial, left
        total = least
        for i in range(n):
            distance = _square_distance(points, i, points, chosen)
            if distance < nearest[i]:
                nearest[i], labels[i] = distance, cluster
    return labels


@kernel
def lloyd(points: Floats, labels: Labels, clusters: int) -> float:
    """Improve `labels` in place until no point moves, and return the sum of squared distances to the centres.

    `points` is C-contiguous. A point is looked at again only once the centres have moved far enough to use up
    its margin over the second nearest centre (after Hamerly 2010). No cluster loses its last point.
    """
    n, dimensions = points.shape
    sums, centres, sizes = (
        np.zeros((clusters, dimensions)),
        np.zeros((clusters, dimensions)),
        np.zeros(clusters),
    )
    for i in range(n):
        sizes[labels[i]] += 1
        for axis in range(dimensions):
            sums[labels[i], axis] += points[i, axis]
    due, steps, travelled = np.zeros(n), np.zeros(clusters), np.zeros(clusters)
    moved = True
    for remaining in range(_ROUNDS, -1, -1):
        longest = 0.0
        for cluster in range(clusters):
            step = 0.0
            for axis in range(dimensions):
                mean = sums[cluster, axis] / max(sizes[cluster], 1.0)
                step += (mean - centres[cluster, axis]) ** 2
                centres[cluster, axis] = mean
            steps[cluster] = np.sqrt(step)
            longest = max(longest, steps[cluster])
        if not moved or not remaining:
            break
        for cluster in range(clusters):
            travelled[cluster] += steps[cluster] + longest
        moved = False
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
                moved, labels[i] = True, best
                sizes[own] -= 1
                sizes[best] += 1
                for axis in range(dimensions):
                    sums[own, axis] -= points[i, axis]
                    sums[best, axis] += points[i, axis]
    inertia = 0.0
    for i in range(n):
        inertia += _square_distance(points, i, centres, labels[i])
    return inertia
