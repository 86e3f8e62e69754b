"""Eigenpairs of any graph, taken by whole eigenspaces so that results do not depend on a basis."""

import numpy as np

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.spectrum import Spectrum, eigenspace_starts, lowest_eigenpairs, spectrum

TIE_ROOM = 32
"""Where a tie may be broken at will, an eigenspace is followed for at most this many further pairs."""


def whole_spectrum(graph: Graph, k: int, *, room: int | None = None) -> Spectrum:
    """The `k` lowest eigenpairs, and further ones, up to `room` of them, until λ_k's eigenspace is whole."""
    if graph.n_edges and not graph.component.any():
        return lowest_eigenpairs(graph, k, room=room)
    k = min(k, graph.n_nodes)
    most = graph.n_nodes if room is None else min(k + room, graph.n_nodes)
    count = min(max(k, int(graph.component.max()) + 1) + 1, most)
    while True:
        pairs = spectrum(graph, count)
        starts = eigenspace_starts(pairs.values)
        end = starts[np.searchsorted(starts, k)]
        if end < count or count == most:
            return Spectrum(pairs.values[:end], pairs.vectors[:, :end])
        count = min(k + 4 * (count - k), most)


def band_shares(values: Floats, k: int) -> Floats:
    """How much of each eigenvalue's eigenspace lies among the `k` lowest indices."""
    starts = eigenspace_starts(values)
    sizes = np.diff(starts)
    return np.repeat(np.clip(k - starts[:-1], 0, sizes) / sizes, sizes)


def pivot_rotation(vectors: Floats, count: int) -> Floats:
    """R such that the `count` columns of `vectors`·R are, in turn, the most concentrated on a single node.

    That product is the same for every orthonormal basis of the space. Ties go to the lowest node.
    """
    norms, rotation = np.einsum("ij,ij->i", vectors, vectors), np.zeros((vectors.shape[1], count))
    for column in range(count):
        row = vectors[np.argmax(norms >= norms.max() * (1 - 1e-6))]
        direction = row - rotation @ (row @ rotation)
        rotation[:, column] = direction / np.linalg.norm(direction)
        norms -= (vectors @ rotation[:, column]) ** 2
    return rotation


def nearest_rotation(vectors: Floats, wanted: Floats) -> Floats:
    """The R with orthonormal columns, or rows if those are fewer, that brings `vectors`·R closest to `wanted`."""
    left, _, right = np.linalg.svd(vectors.T @ wanted, full_matrices=False)
    return left @ right
