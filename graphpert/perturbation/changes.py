"""How a set of deletions, additions and reweightings moves the lowest eigenpairs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.limits import require_memory
from graphpert.perturbation.edits import Edit, edit_graph, subgraph
from graphpert.perturbation.eigenspaces import TIE_ROOM, nearest_rotation, pivot_rotation, whole_spectrum
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.spectrum import Spectrum, eigenspace_starts

_DENSE_NODES = 300  # up to here every eigenpair is found, and no system is solved


@dataclass(frozen=True, eq=False)
class SpectralChanges:
    """The lowest eigenpairs and their changes. Vectors are columns, whose row i is the i-th of the graph's ids."""

    values: Floats
    vectors: Floats
    """Within a repeated eigenvalue, the basis that the change itself selects."""
    value_changes: Floats
    """Δλ, to first order."""
    vector_changes: Floats
    """Δu, to first order."""
    exact_values: Floats | None = None
    """The changed graph's lowest eigenvalues, if asked for."""
    exact_vectors: Floats | None = None
    """Its eigenvectors, with the signs and bases that lie closest to the first-order ones."""


def spectral_changes(
    graph: Any,
    *,
    deleted: Any = None,
    added: Any = None,
    reweighted: Any = None,
    k: int = 4,
    exact: bool = False,
) -> SpectralChanges:
    """The first-order change of the whole graph's `k` lowest eigenpairs, and with `exact` the true new ones.

    Δλᵢ = uᵢᵀ·δL·uᵢ and Δuᵢ = Σⱼ uⱼ·(uⱼᵀ·δL·uᵢ)/(λᵢ − λⱼ) over all other eigenpairs, not only the lowest. A
    repeated eigenvalue with eigenvectors U shifts by the eigenvalues of Uᵀ·δL·U, in ascending order.

    Each of the three lists holds (a, b) or (a, b, weight) rows, or is a table or a file. A row of `deleted`
    removes one circuit, the strongest left. A row of `added` is a new circuit, by default of the median weight.
    `reweighted` gives edges their new total weight.

    Raises:
        InputError: a node is unknown, a deleted or reweighted edge does not exist, or `k` is below 1.
    """
    graph = read_graph(graph)
    edit = edit_graph(graph, deleted=deleted, added=added, reweighted=reweighted)
    return changes_of(graph, edit, min(check_count("k", k), graph.n_nodes), exact)


def changes_of(graph: Graph, edit: Edit, k: int, exact: bool) -> SpectralChanges:
    # Beyond the first k, components that the edit leaves alone could only enlarge the eigenspace of 0.
    touched = np.zeros(graph.component.max() + 1, bool)
    touched[graph.component[edit.change.source]] = touched[graph.component[edit.change.target]] = True
    inside = (touched | (np.cumsum(~touched) <= k))[graph.component]
    network, edit = subgraph(graph, inside), edit.within(inside)
    n = network.n_nodes
    require_memory(64 * graph.n_nodes * k, f"the changes of {k:,} eigenvectors", advice="ask for fewer")

    def spread(columns: Floats) -> Floats:
        whole = np.zeros((graph.n_nodes, k))
        whole[inside] = columns
        return whole

    pairs = whole_spectrum(network, n if n <= _DENSE_NODES else k)
    vectors, shifts, moves = _first_order(network, pairs, edit.change.laplacian(n), k)
    if not exact:
        return SpectralChanges(pairs.values[:k], spread(vectors), shifts, spread(moves))
    after = whole_spectrum(edit.graph, k, room=TIE_ROOM)
    aligned = np.empty((n, k))
    for start, stop in pairwise(eigenspace_starts(after.values)):
        space = after.vectors[:, start:stop]
        aligned[:, start:stop] = space @ nearest_rotation(
            space, vectors[:, start:stop] + moves[:, start:stop]
        )
    return SpectralChanges(
        pairs.values[:k], spread(vectors), shifts, spread(moves), after.values[:k], spread(aligned)
    )


def _first_order(
    graph: Graph, pairs: Spectrum, change: sp.csr_array, k: int
) -> tuple[Floats, Floats, Floats]:
    """The first `k` vectors in the basis that `change` selects, with Δλ and Δu."""
    pushed = change @ pairs.vectors
    coupling, beyond = pairs.vectors.T @ pushed, _Remainder(graph, pairs)
    vectors, shifts, moves = np.empty((graph.n_nodes, k)), np.empty(k), np.empty((graph.n_nodes, k))
    for start, stop in pairwise(eigenspace_starts(pairs.values)):
        if start >= k:
            break
        own, count = slice(start, stop), min(stop, k) - start
        space = pairs.vectors[:, own]
        splits, basis = np.linalg.eigh(coupling[own, own])
        tolerance = 1e-9 * max(np.abs(pushed[:, own]).max(), np.abs(splits).max())
        level = np.cumsum(np.diff(splits, prepend=splits[0]) > tolerance)
        chosen = _settle(space, basis, level, count)
        gaps = pairs.values[start] - pairs.values
        gaps[own] = np.inf
        move = pairs.vectors @ (coupling[:, own] @ chosen / gaps[:, None])
        move -= beyond.solve(pushed[:, own] @ chosen, pairs.values[start])
        # Within the eigenspace, vectors turn by their second-order coupling over their first-order gaps.
        gaps = np.where(level[:count] == level[:, None], np.inf, splits[:count] - splits[:, None])
        move += space @ (basis @ (basis.T @ (pushed[:, own].T @ move) / gaps))
        vectors[:, own], shifts[own], moves[:, own] = space @ chosen, splits[:count], move
    return vectors, shifts, moves


def _settle(space: Floats, basis: Floats, level: NDArray[np.int64], count: int) -> Floats:
    """The first `count` columns of `basis`, with the signs and the turns that equal shifts leave open fixed."""
    if len(basis) == 1:
        return basis
    chosen = []
    for number in range(level[count - 1] + 1):
        tied = basis[:, level == number]
        chosen.append(tied @ pivot_rotation(space @ tied, int((level[:count] == number).sum())))
    return np.hstack(chosen)


class _Remainder:
    """(L − λ)⁻¹ on the eigenvectors that lie beyond the known ones, one component at a time."""

    def __init__(self, graph: Graph, known: Spectrum) -> None:
        self._parts = []
        for part in graph.components:
            vectors = known.vectors[part.nodes]
            vectors = np.ascontiguousarray(vectors[:, vectors.any(axis=0)])
            if vectors.shape[1] < len(vectors):
                self._parts.append(
                    (part.nodes, vectors, LaplacianSolver(part.graph, solves=20 * len(known.values)))
                )

    def solve(self, right: Floats, shift: float) -> Floats:
        result = np.zeros(right.shape)
        for nodes, vectors, solver in self._parts:
            if right[nodes].any():
                result[nodes] = solver.solve_shifted(right[nodes], shift, vectors, tolerance=1e-9)
        return result
