"""The current through edges of a connected graph, summed over a unit current between every pair of nodes."""

import numpy as np
from numpy.typing import NDArray

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph
from graphpert.limits import require_memory
from graphpert.perturbation.solver import LaplacianSolver

_DENSE_NODES = 1200
_BLOCK = 1 << 17  # values worked on at once, to stay in the cache
_ROUNDING = 1e-16


def all_currents(graph: Graph, edges: NDArray[np.int64]) -> Floats:
    """Σ|F(s) − F(t)| over pairs of nodes, by sorting each edge's currents F (Brandes and Fleischer 2005)."""
    n = graph.n_nodes
    require_memory(
        9 * n**2, f"exact current-flow betweenness of {n:,} nodes", advice="give a number of samples"
    )
    if n <= _DENSE_NODES and graph.n_edges > n**2 / 200 and graph.weight.max() < 1e4 * graph.weight.min():
        laplacian = graph.laplacian.toarray()
        potentials = np.linalg.inv(laplacian + laplacian.diagonal().min() / n)
    else:
        solver, potentials = LaplacianSolver(graph, solves=n), np.empty((n, n))
        for first in range(0, n, 32):
            potentials[first : first + 32] = solver.solve(np.eye(n, min(32, n - first), -first)).T
    totals, pairs, step = np.empty(len(edges)), 2.0 * np.arange(n) - (n - 1), _BLOCK // n + 1
    for first in range(0, len(edges), step):
        chosen = edges[first : first + step]
        drops = potentials[graph.source[chosen]]
        drops -= potentials[graph.target[chosen]]
        drops.sort(axis=1)
        totals[first : first + step] = drops @ pairs
    level = np.array([np.abs(row).mean() for row in potentials])[graph.source[edges]]
    return _resolved(totals, _ROUNDING * level * n**2, graph.weight[edges], n)


def sampled_currents(
    graph: Graph, edges: NDArray[np.int64], samples: int, random: np.random.Generator
) -> tuple[Floats, float]:
    """A sketch of each edge's summed currents, and its relative error.

    Each solve sends a Cauchy-distributed current between each of n random pairs, in which every node takes part.
    An edge's current is then Cauchy too, with the sum over those pairs as its scale, and the geometric mean
    estimates that scale (Li, Hastie and Church 2007). Sampling single pairs would miss the few that load an
    edge at the fringe of the graph.
    """
    n, source, target = graph.n_nodes, graph.source[edges], graph.target[edges]
    solver, logs, step = LaplacianSolver(graph, solves=samples), np.zeros(len(edges)), _BLOCK // 16
    for done in range(0, samples, 16):
        currents = np.empty((min(16, samples - done), n))
        for row in currents:
            sent = np.tan(np.pi * random.random(n))
            row[:] = random.permutation(sent - np.roll(sent, 1))
        potentials = np.ascontiguousarray(solver.solve(currents.T, tolerance=1e-4 / n))
        if not done:
            rounding = _ROUNDING * np.exp(np.log(np.abs(potentials) + 1e-300).mean(axis=1))[source]
        for first in range(0, len(edges), step):
            part = slice(first, first + step)
            drops = np.abs(potentials.take(source[part], axis=0) - potentials.take(target[part], axis=0))
            # A drop that rounds to 0 has a logarithm that would swallow the others.
            logs[part] += np.log(drops + rounding[part, None]) @ np.ones(len(currents))
    mean, mean_square = (np.cos(power * np.pi / (2 * samples)) ** -samples for power in (1, 2))
    totals = _resolved(np.exp(logs / samples) / mean * (n - 1) / 2, rounding * n, graph.weight[edges], n)
    return totals, float(np.sqrt(1 - mean**2 / mean_square))


def _resolved(drops: Floats, rounding: Floats, weight: Floats, nodes: int) -> Floats:
    """The currents of these summed drops of potential, unless rounding has swamped one that matters."""
    if (rounding * weight > 1e-3 * np.maximum(drops * weight, nodes)).any():
        raise ConvergenceError(
            "the weights span too many orders of magnitude to resolve every edge's current"
        )
    return drops * weight
