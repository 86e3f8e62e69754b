"""Positions for a network that has none, in time that grows linearly with its size.

Each component starts from pivot multidimensional scaling (Brandes and Pich 2006) and is refined by sparse
stress majorisation (Ortmann, Klimenta and Brandes 2016). Points are complex numbers throughout.
"""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, connected_components

Points = NDArray[np.complex128]

_SHAPED_COMPONENTS = 30  # smaller ones are specks on the page, and are drawn as rings
_SEARCH_BUDGET = 12e6  # edges visited by all breadth-first searches
_STRESS_BUDGET = 12e6  # distances compared by all rounds of majorisation


def layout(n_nodes: int, source: NDArray[np.integer], target: NDArray[np.integer]) -> NDArray[np.float64]:
    """An n × 2 array of positions whose distances follow the hops. Components lie side by side."""
    arcs = np.concatenate((source, target)), np.concatenate((target, source))
    adjacency = sp.csr_array((np.ones(len(arcs[0])), arcs), shape=(n_nodes, n_nodes))
    _, component = connected_components(adjacency, directed=False)
    order = np.lexsort((component, -np.bincount(component)[component]))
    starts = np.flatnonzero(np.diff(component[order], prepend=-1))
    sizes = np.diff(starts, append=n_nodes)

    size_at = np.repeat(sizes, sizes)
    points = np.exp(2j * np.pi * (np.arange(n_nodes) - np.repeat(starts, sizes)) / size_at) * (size_at > 1)
    for start, size in zip(starts[:_SHAPED_COMPONENTS], sizes, strict=False):
        if size > 2:
            nodes = order[start : start + size]
            points[start : start + size] = _shape(adjacency[nodes][:, nodes], size / n_nodes)

    sides = np.sqrt(sizes) * np.where(np.arange(len(sizes)) == 0, 1, np.sqrt(sizes[0] / n_nodes).clip(0.6))
    placed = np.empty(n_nodes, complex)
    placed[order] = np.repeat(_pack(sides), sizes) + 0.45 * np.repeat(sides, sizes) * points
    return np.column_stack((placed.real, placed.imag))


def _pack(sides: NDArray[np.float64]) -> Points:
    """The centres of squares with descending `sides`, stacked in columns from left to right."""
    height = max(sides[0], np.sqrt((sides**2).sum() / 1.5))
    ends = np.concatenate(([0], np.cumsum(sides)))
    centres = np.empty(len(sides), complex)
    first, left = 0, 0.0
    while first < len(sides):
        stop = max(first + 1, int(np.searchsorted(ends, ends[first] + height, side="right")) - 1)
        depth = ends[first:stop] - ends[first] + sides[first:stop] / 2
        centres[first:stop] = left + sides[first] / 2 - 1j * depth
        first, left = stop, left + sides[first]
    return centres


def _shape(adjacency: sp.csr_array, share: float) -> Points:
    """A connected graph's points within the square from −1 − i to 1 + i, for this share of the budgets."""
    n = adjacency.shape[0]
    wanted = np.clip(share * _SEARCH_BUDGET / (adjacency.nnz + 8 * n), 6, max(40, 40_000 / n))
    pivots, hops = _pivots(adjacency, min(n, int(wanted)))
    squares = hops**2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    directions = np.linalg.eigh(squares @ squares.T)[1][:, :-3:-1]
    plane = directions.T @ squares
    plane /= np.sqrt(np.linalg.norm(plane, axis=1, keepdims=True) + 1e-9)
    points = plane[0] + 1j * plane[1]
    points *= hops.mean() / np.abs(points - points[pivots[:8], None]).mean()
    # Nodes with the same neighbours coincide until something tells them apart.
    points += 0.2 * np.exp(2j * np.pi * np.random.default_rng(0).random(n))

    rounds = min(80, int(share * _STRESS_BUDGET / (hops.size + adjacency.nnz)))
    if rounds > 1:
        points = _relax(points, adjacency, pivots, hops, rounds)
    points -= complex(points.real.max() + points.real.min(), points.imag.max() + points.imag.min()) / 2
    return points / max(points.real.max(), points.imag.max())


def _pivots(adjacency: sp.csr_array, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Nodes spread over the graph, and the number of hops from each to every node."""
    pivots, hops = np.empty(count, np.int64), np.empty((count, adjacency.shape[0]))
    nearest, degree = np.full(adjacency.shape[0], np.inf), np.diff(adjacency.indptr)
    for row in range(count):
        # Farthest nodes alone are the tips of a social graph's whiskers, so every other pivot is a hub.
        pivots[row] = np.argmax(nearest * degree if row % 2 == 0 else nearest)
        hops[row] = _hops(adjacency, pivots[row])
        np.minimum(nearest, hops[row], out=nearest)
    return pivots, hops


def _hops(adjacency: sp.csr_array, root: int) -> NDArray[np.int32]:
    order, above = breadth_first_order(adjacency, root)
    above[root] = root
    depth = (above != np.arange(len(above))).astype(np.int32)
    while above[order[-1]] != root:  # pointer doubling
        depth += depth[above]
        above = above[above]
    return depth


def _relax(
    points: Points, adjacency: sp.csr_array, pivots: NDArray[np.int64], hops: NDArray[np.float64], rounds: int
) -> Points:
    """Move each node towards one unit from its neighbours and the right distance from each pivot."""
    degree = np.diff(adjacency.indptr)
    represented = np.bincount(hops.argmin(axis=0), minlength=len(pivots))[:, None]
    pull = np.where(hops > 1, np.minimum(represented, hops**2) / hops.clip(1) ** 2, 0)
    total, push = pull.sum(axis=0) + degree, pull * hops
    for _ in range(rounds):
        apart = points - points[pivots, None]
        far = (apart * (push / (np.abs(apart) + 1e-9) - pull)).sum(axis=0)
        apart = np.repeat(points, degree) - points[adjacency.indices]
        near = np.add.reduceat(apart * (1 / (np.abs(apart) + 1e-9) - 1), adjacency.indptr[:-1])
        points = points + 0.9 * (far + near) / total
    return points
