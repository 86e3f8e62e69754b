"""Spectral clustering, its RatioCut, and the eigenvalue bound that no partition can beat.

`cluster_labels(graph, k)` is the quick call for loops. To cluster vectors already at hand, see `kmeans`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.graph.core import Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.eigenspaces import TIE_ROOM, band_shares, pivot_rotation, whole_spectrum
from graphpert.perturbation.kmeans import Labels, by_size, kmeans
from graphpert.perturbation.spectrum import Spectrum, eigenspace_starts


@dataclass(frozen=True, eq=False)
class Clustering:
    """A partition of the nodes."""

    nodes: pa.Table
    """`node` and its `cluster`, in order of the ids. Cluster 0 is the largest."""
    ratio_cut: float
    lower_bound: float
    """λ₁ + … + λ_K. No partition into K clusters has a smaller RatioCut."""

    @property
    def labels(self) -> Labels:
        return self.nodes["cluster"].to_numpy()


def spectral_clustering(graph: Any, *, clusters: int = 2) -> Clustering:
    """Partition the whole graph by k-means on the first K eigenvectors of L = D − A.

    RatioCut = Σ cut(A, Ā)/|A| over the clusters A, and it is at least λ₁ + … + λ_K. A repeated λ_K brings in
    its whole eigenspace, unless a few of its vectors give a lower RatioCut. k-means has no random start.
    With K or more components, the K − 1 largest are a
    cluster each and the others form the last.

    Raises:
        InputError: `clusters` is not between 1 and the number of nodes.
    """
    graph = read_graph(graph)
    labels, bound = cluster_labels(graph, check_count("clusters", clusters, 1, graph.n_nodes))
    return Clustering(pa.table({"node": graph.ids, "cluster": labels}), ratio_cut(graph, labels), bound)


def cluster_labels(graph: Graph, clusters: int) -> tuple[Labels, float]:
    """Each node's spectral cluster, and the sum of the `clusters` lowest eigenvalues."""
    if graph.component.max() + 1 >= clusters:
        return by_size(np.minimum(graph.component, clusters - 1)), 0.0
    pairs = whole_spectrum(graph, clusters, room=TIE_ROOM)
    points = pairs.vectors * np.sqrt(band_shares(pairs.values, clusters))
    constant = int(not graph.component.any())  # a connected graph's first vector separates no nodes
    labels = kmeans(points[:, constant:], clusters)
    if len(pairs.values) > clusters:
        choices = [labels, *_within_eigenspace(graph, pairs, clusters)]
        cuts = np.array([ratio_cut(graph, choice) for choice in choices])
        labels = choices[np.argmax(cuts <= cuts.min() * (1 + 1e-9))]
    return labels, float(pairs.values[:clusters].sum())


def _within_eigenspace(graph: Graph, pairs: Spectrum, clusters: int) -> Iterator[Labels]:
    """Clusterings on the few vectors of λ_K's eigenspace that are steepest on an edge.

    In a whole eigenspace k-means has many equally good answers, such as the cuts of a cube along and across its
    diagonals, whose RatioCuts differ.
    """
    start = eigenspace_starts(pairs.values)[-2]
    lower, space = pairs.vectors[:, :start], pairs.vectors[:, start:]
    steep = space @ pivot_rotation(space[graph.source] - space[graph.target], min(clusters - start, 4))
    for count in range(1, steep.shape[1] + 1):
        labels = kmeans(np.hstack((lower, steep[:, :count])), clusters)
        if labels.max() + 1 == clusters:
            yield labels


def ratio_cut(graph: Graph, labels: NDArray[np.integer]) -> float:
    """Σ cut(A, Ā)/|A| over the clusters A, which are numbered from 0."""
    sizes, first, second = np.bincount(labels), labels[graph.source], labels[graph.target]
    crossing = first != second
    return float(graph.weight[crossing] @ (1 / sizes[first[crossing]] + 1 / sizes[second[crossing]]))
