"""Finding the absent edges that would raise λ₂ most, without trying every pair.

Every pair among a set of end nodes is ranked by a model of the secular equation: the lowest eigenpairs as they
are, and all the others through their sum at μ = λ₂, which takes one solve for each node. Small graphs use all
their nodes. Larger ones start from nodes along u₂, and then look around the best of them.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.edits import Links, find_edges
from graphpert.perturbation.eigenspaces import pivot_rotation
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.spectrum import Spectrum, eigenspace_starts, lowest_eigenpairs

Nodes = NDArray[np.integer]

_SHORTLIST = 32
_ALL_PAIRS_NODES = 1000
_KNOWN_PAIRS = 12
_ROUNDS = 4


def promising_pairs(graph: Graph, weight: float) -> Links:
    """A few dozen absent pairs of a connected graph, among which is the best or one close to it."""
    n = graph.n_nodes
    count = n if n <= _ALL_PAIRS_NODES else int(np.clip(4e6 / graph.n_edges, 48, 256))
    solver = LaplacianSolver(graph, solves=8 * count)
    pairs = lowest_eigenpairs(graph, _KNOWN_PAIRS, whole=False, solver=solver)
    if len(eigenspace_starts(pairs.values)) == 3:  # λ₂ may repeat further
        pairs = lowest_eigenpairs(graph, 2, solver=solver)
    nodes: Nodes = np.arange(n) if count == n else _along_fiedler(graph, pairs, count)
    best, tried = _shortlist(graph, solver, pairs, nodes, weight), np.zeros(n, bool)
    for _ in range(_ROUNDS if count < n else 0):
        tried[nodes] = True
        ends = np.column_stack((best.source, best.target)).ravel()
        leaders = ends[np.sort(np.unique(ends, return_index=True)[1])][: count // 8]
        nodes = np.union1d(leaders, _around(graph, leaders, tried, count // 2))
        previous, best = best, _shortlist(graph, solver, pairs, nodes, weight)
        if np.array_equal(previous.source[:1], best.source[:1]) and np.array_equal(
            previous.target[:1], best.target[:1]
        ):
            break
    return best


def _along_fiedler(graph: Graph, pairs: Spectrum, count: int) -> Nodes:
    """From each end of u₂: its extreme nodes, and the best connected in each of a series of widening stretches."""
    space = pairs.vectors[:, 1 : eigenspace_starts(pairs.values)[2]]
    fiedler, strength = space @ pivot_rotation(space, 1)[:, 0], graph.laplacian.diagonal()
    order, chosen = np.argsort(fiedler.round(12), kind="stable"), []
    steps = np.linspace(0, 1, count // 2 + 1)
    bounds = np.arange(len(steps)) + ((len(order) // 2 - len(steps)) * steps**3).astype(np.int64)
    for side in (order, order[::-1]):
        chosen += [nodes[np.argmax(strength[nodes])] for nodes in np.split(side, bounds[1:])[:-1]]
    return np.unique(chosen)


def _around(graph: Graph, leaders: Nodes, tried: NDArray[np.bool_], count: int) -> Nodes:
    """The untried nodes where a short random walk from the leaders, the first above all, is most likely to be."""
    mass, strength = np.zeros(graph.n_nodes), graph.laplacian.diagonal()
    mass[leaders] = 1 / np.arange(1, len(leaders) + 1) ** 0.5
    for _ in range(12):
        mass += graph.adjacency @ (mass / strength)
    reached = np.flatnonzero((mass > 0) & ~tried)
    return reached[np.argsort(-mass[reached], kind="stable")[:count]]


def _shortlist(graph: Graph, solver: LaplacianSolver, pairs: Spectrum, nodes: Nodes, weight: float) -> Links:
    """The absent pairs of `nodes` whose modelled roots are highest, best first."""
    values, known = pairs.values[1:], pairs.vectors[nodes, 1:]
    rest = _remainder(solver, pairs, nodes)
    first, second = np.triu_indices(len(nodes), 1)
    absent = find_edges(graph, nodes[first], nodes[second]) < 0
    first, second = first[absent], second[absent]
    constant = 1 / weight + rest[first, first] + rest[second, second] - 2 * rest[first, second]

    # The secular function rises from λ₂ to the next distinct eigenvalue, and is negative below a pair's root.
    low, high = values[0], values[min(eigenspace_starts(values)[1], len(values) - 1)]
    high = high if high > low * (1 + 1e-6) else 2 * low
    for _ in range(30):
        if len(first) <= _SHORTLIST:
            break
        middle = (low + high) / 2
        resolvent = (known / (values - middle)) @ known.T
        secular = (
            constant + resolvent[first, first] + resolvent[second, second] - 2 * resolvent[first, second]
        )
        if (above := secular < 0).sum() < _SHORTLIST:
            high = middle
        else:
            low, first, second, constant = middle, first[above], second[above], constant[above]
    secular = constant + np.square(known[first] - known[second]) @ (1 / (values - (low + high) / 2))
    order = np.argsort(secular, kind="stable")[:_SHORTLIST]
    return Links(nodes[first[order]], nodes[second[order]], np.full(len(order), weight))


def _remainder(solver: LaplacianSolver, pairs: Spectrum, nodes: Nodes) -> Floats:
    """Σ uⱼ·uⱼᵀ/(λⱼ − λ₂) over the unknown eigenpairs, at these nodes."""
    n, rest = len(pairs.vectors), np.zeros((len(nodes), len(nodes)))
    for start in range(0, len(nodes) if len(pairs.values) < n else 0, 32):
        batch = nodes[start : start + 32]
        units = np.zeros((n, len(batch)))
        units[batch, np.arange(len(batch))] = 1
        rest[:, start : start + 32] = solver.solve_shifted(
            units, pairs.values[1], pairs.vectors, tolerance=1e-5
        )[nodes]
    return rest
