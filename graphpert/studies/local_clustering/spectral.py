"""The baseline that partitions the whole graph, and sees no attributes."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.diffusion.basin import basin_of
from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph
from graphpert.streams import generator

_DENSE_NODES = 200


def spectral_labels(graph: Graph, clusters: int) -> NDArray[np.int64]:
    """So many spectral clusters in the largest component. Each other component is one more."""
    from graphpert.perturbation.kmeans import kmeans

    labels = graph.component.astype(np.int64) + clusters
    nodes = np.flatnonzero(graph.component == 0)
    if 1 < clusters < len(nodes):
        adjacency = basin_of(graph, "degree").adjacency[nodes][:, nodes]
        labels[nodes] = kmeans(_directions(adjacency, clusters), clusters)
    elif clusters > 1:
        labels[nodes] = np.arange(len(nodes))
    return labels


def _directions(adjacency: sp.csr_array, count: int) -> Floats:
    """Unit rows of the leading eigenvectors of the adjacency, normalised by degree plus mean degree.

    The Laplacian's own lowest eigenvectors would sit on a sparse graph's leaves, and cut off only those.
    """
    from scipy.sparse.linalg import ArpackNoConvergence, eigsh

    strength = adjacency.sum(axis=1)
    scale = sp.diags_array((strength + strength.mean()) ** -0.5)
    normalised = scale @ adjacency @ scale
    if len(strength) <= max(_DENSE_NODES, 4 * count):
        vectors = np.linalg.eigh(normalised.toarray())[1][:, -count:]
    else:
        start = generator(0, 0).normal(size=len(strength))
        try:
            vectors = eigsh(normalised, count, which="LA", v0=start, tol=1e-5)[1]
        except ArpackNoConvergence as error:
            raise ConvergenceError("the spectral baseline's eigenvectors did not converge") from error
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.ascontiguousarray(vectors / np.where(lengths > 0, lengths, 1))
