"""The lowest eigenpairs of a graph's Laplacian."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.limits import require_memory
from graphpert.perturbation.bridges import is_connected
from graphpert.perturbation.search import EigenSearch
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.lanczos import EQUAL


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Ascending eigenvalues, and orthonormal eigenvectors as columns whose row i is node number i."""

    values: Floats
    vectors: Floats


def spectrum(graph: Any, k: int = 8) -> Spectrum:
    """The `k` lowest eigenpairs of the Laplacian L = D − A of the whole graph, or all if it has fewer nodes.

    A repeated eigenvalue appears as often as it repeats. Each component gives one exact 0, whose vector is
    constant on that component. Row i of the vectors is the node with the i-th lowest id, and each vector's
    first entry that is not negligible is positive.

    >>> spectrum(networkx.path_graph(3)).values
    array([0., 1., 3.])

    Raises:
        InputError: `k` is not a positive whole number, or the vectors do not fit in memory.
        ConvergenceError: the solver did not reach its tolerance.
    """
    check_count("k", k, 1)
    graph = read_graph(graph)
    k = min(k, graph.n_nodes)
    require_memory(16 * graph.n_nodes * k, f"holding {k:,} eigenvectors")
    if k > 1 and is_connected(graph):
        return lowest_eigenpairs(graph, k, whole=False)
    sizes = np.bincount(graph.component)
    values, vectors = np.zeros(k), np.zeros((graph.n_nodes, k))
    nodes = np.flatnonzero(graph.component < k)
    vectors[nodes, graph.component[nodes]] = sizes[graph.component[nodes]] ** -0.5
    found = []
    for part in graph.components if k > len(sizes) else ():
        pairs = lowest_eigenpairs(part.graph, k - len(sizes) + 1, whole=False)
        found += [
            (value, part.nodes, u) for value, u in zip(pairs.values[1:], pairs.vectors.T[1:], strict=True)
        ]
    found.sort(key=lambda pair: pair[0])
    for column, (value, nodes, vector) in zip(range(len(sizes), k), found, strict=False):
        values[column], vectors[nodes, column] = value, vector
    return Spectrum(values, vectors)


def lowest_eigenpairs(
    graph: Graph,
    k: int,
    *,
    whole: bool = True,
    room: int | None = None,
    solver: LaplacianSolver | None = None,
    tolerance: float = 1e-8,
) -> Spectrum:
    """The `k` lowest eigenpairs of a connected graph, λ₁ = 0 included, or all if it has fewer.

    With `whole`, further pairs follow until the eigenspace of λ_k is complete, and InputError is raised if
    it is too large to hold. With `room`, at most so many follow instead.
    `solver` shares a factor that the caller needs anyway. `tolerance` is the relative residual.
    """
    k = min(k, graph.n_nodes)
    moderate, scale = rescaled(graph)
    search = EigenSearch(moderate, solver if moderate is graph else None, tolerance)
    search.find(k)
    if whole:
        if room is None:
            search.require_complete(k)
        else:
            search.complete(k, room)
        known = int(np.count_nonzero(search.values <= search.values[k - 1] * (1 + EQUAL)))
        k = known if room is None else min(known, k + room)
    vectors = np.ascontiguousarray(search.vectors[:, :k])
    negligible = 1e-4 * graph.n_nodes**-0.5
    leading = [u[0] if abs(u[0]) > negligible else u[np.argmax(abs(u) > negligible)] for u in vectors.T]
    vectors *= np.sign(leading)
    return Spectrum(search.values[:k] * scale, vectors)


def eigenspace_starts(values: Floats) -> NDArray[np.int64]:
    """Where each run of equal eigenvalues starts, and lastly len(values)."""
    return np.concatenate(([0], np.flatnonzero(np.diff(values) > EQUAL * values[1:]) + 1, [len(values)]))


def rescaled(graph: Graph) -> tuple[Graph, float]:
    """The graph with weights whose powers cannot overflow, and the power of 2 that they were divided by."""
    exponent = math.frexp(graph.circuit_weight.max(initial=0))[1]
    if abs(exponent) < 40:
        return graph, 1.0
    scale = 2.0 ** (exponent - 1)
    return replace(graph, circuit_weight=graph.circuit_weight / scale), scale
