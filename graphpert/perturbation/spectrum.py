"""The lowest eigenpairs of a graph's Laplacian."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, eigsh

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.solver import LaplacianSolver


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Ascending eigenvalues, and orthonormal eigenvectors as columns whose row i is node number i."""

    values: Floats
    vectors: Floats


def spectrum(graph: Any, k: int = 8) -> Spectrum:
    """The `k` lowest eigenpairs of the whole graph's Laplacian."""
    from graphpert.graph.read import read_graph

    graph = read_graph(graph)
    sizes = np.bincount(graph.component)
    k = min(k, graph.n_nodes)
    values, vectors = np.zeros(k), np.zeros((graph.n_nodes, k))
    for number in range(min(k, len(sizes))):
        vectors[graph.component == number, number] = sizes[number] ** -0.5
    found = []
    for part in graph.components if k > len(sizes) else ():
        pairs = lowest_eigenpairs(part.graph, k - len(sizes) + 1, whole=False)
        found += [
            (value, part.nodes, u) for value, u in zip(pairs.values[1:], pairs.vectors.T[1:], strict=True)
        ]
    for column, (value, nodes, vector) in zip(
        range(len(sizes), k), sorted(found, key=lambda x: x[0]), strict=False
    ):
        values[column], vectors[nodes, column] = value, vector
    return Spectrum(values, vectors)


def lowest_eigenpairs(
    graph: Graph, k: int, *, whole: bool = True, solver: LaplacianSolver | None = None
) -> Spectrum:
    """The `k` lowest eigenpairs of a connected graph, λ₁ = 0 included, or all if it has fewer.

    With `whole`, further pairs follow until the eigenspace of λ_k is complete.
    """
    n = graph.n_nodes
    k = min(k, n)
    if n <= max(600, 3 * k + 30):
        values, vectors = np.linalg.eigh(graph.laplacian.toarray())
    else:
        inverse = LinearOperator((n, n), (solver or LaplacianSolver(graph)).solve, dtype=float)
        values, vectors = eigsh(inverse, k + 4, v0=np.random.default_rng(0).normal(size=n))
        values, vectors = np.append(0, 1 / values[::-1]), np.column_stack([np.ones(n), vectors[:, ::-1]])
    values[0], vectors[:, 0] = 0, n**-0.5
    if whole:
        starts = eigenspace_starts(values)
        k = starts[np.searchsorted(starts, k)]
    return Spectrum(values[:k], np.ascontiguousarray(vectors[:, :k]))


def eigenspace_starts(values: Floats) -> NDArray[np.int64]:
    """Where each run of equal eigenvalues starts, and lastly len(values)."""
    return np.concatenate(([0], np.flatnonzero(np.diff(values) > 1e-8 * values[1:]) + 1, [len(values)]))
