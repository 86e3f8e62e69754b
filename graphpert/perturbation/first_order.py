"""Perturbation centrality and the first-order loss of λ₂, whatever the basis of repeated eigenvalues."""

from dataclasses import dataclass

import numpy as np

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.spectrum import eigenspace_starts, lowest_eigenpairs


@dataclass(frozen=True, eq=False)
class FirstOrder:
    """The first-order scores of a connected graph's edges."""

    lambda2: float
    multiplicity: int
    """Of λ₂."""
    centrality: Floats
    """p_K, with each edge's whole weight."""
    slope: Floats
    """z₂², summed over the eigenspace of λ₂: a circuit of weight w has the first-order loss w·slope."""


def first_order_scores(graph: Graph, clusters: int = 2) -> FirstOrder:
    """The first-order scores of a connected graph with at least one edge."""
    pairs = lowest_eigenpairs(graph, clusters)
    starts = eigenspace_starts(pairs.values)
    sizes = np.diff(starts)
    share = np.repeat(np.clip(clusters - starts[:-1], 0, sizes) / sizes, sizes)
    squares = (pairs.vectors[graph.source] - pairs.vectors[graph.target]) ** 2
    return FirstOrder(
        float(pairs.values[1]),
        int(sizes[1]),
        graph.weight * (squares @ share),
        squares[:, 1 : starts[2]].sum(axis=1),
    )
