"""Perturbation centrality and the first-order loss of λ₂, whatever the basis of repeated eigenvalues."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.search import EigenSearch
from graphpert.perturbation.secular import weighted_squares
from graphpert.perturbation.sparse.factor import factorise
from graphpert.perturbation.sparse.lanczos import EQUAL
from graphpert.perturbation.spectrum import lowest_eigenpairs, rescaled

MOST_SUGGESTED = 10
"""The highest number of clusters that the eigengap can suggest."""

# A larger eigenspace is measured through the resolvent, if the factor is at most this dear.
_MOST_VECTORS = 16
_RESOLVENT_FLOPS = 2e11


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
    moderate, scale = rescaled(graph)
    scores = scores_from(EigenSearch(moderate), clusters)
    return FirstOrder(scores.lambda2 * scale, scores.multiplicity, scores.centrality * scale, scores.slope)


def suggest_clusters(graph: Any) -> int:
    """The number of clusters in the largest component, by the eigengap.

    It is the K from 2 to 10 with the greatest ratio λ_{K+1}/λ_K, and the lowest of equals.

    Raises:
        InputError: the graph is invalid or has no edges.
    """
    values = lowest_eigenpairs(read_graph(graph).largest_component(), MOST_SUGGESTED + 1, whole=False).values
    return int(widest_gaps(values[None])[0])


def widest_gaps(values: Floats) -> NDArray[np.int64]:
    """The suggested K for each row of a connected graph's ascending eigenvalues."""
    values = values[:, 1 : MOST_SUGGESTED + 1]
    ratios = np.column_stack([values[:, 1:] / values[:, :-1], np.zeros(len(values))])
    return 2 + np.argmax(ratios >= ratios.max(axis=1, keepdims=True) * (1 - 1e-6), axis=1)


def centrality_shares(values: Floats, clusters: NDArray[np.int64]) -> Floats:
    """How much of each eigenvector counts towards p_K, for rows of eigenvalues and each row's K."""
    clusters = np.minimum(clusters, values.shape[1])[:, None]
    below, equal = _compare(values, np.take_along_axis(values, clusters - 1, axis=1))
    return below + equal * (clusters - below.sum(axis=1, keepdims=True)) / equal.sum(axis=1, keepdims=True)


def lambda2_shares(values: Floats) -> Floats:
    """1 for the eigenvectors of λ₂ and 0 for the others, for rows of eigenvalues."""
    return _compare(values, values[:, 1:2])[1]


def _compare(values: Floats, value: Floats | float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Which are below `value`, and which equal it."""
    return values < value * (1 - EQUAL), abs(values - value) <= EQUAL * value


def scores_from(search: EigenSearch, clusters: int) -> FirstOrder:
    """The first-order scores, advancing `search` as far as they need."""
    graph = search.graph
    clusters = min(clusters, graph.n_nodes)
    boundary, dimension = _eigenspace_squares(search, clusters)
    below = _compare(search.values, search.values[clusters - 1])[0]
    total = boundary * ((clusters - below.sum()) / dimension)
    if below[1]:
        total += weighted_squares(below[None], search.vectors, graph.source, graph.target)
        boundary, dimension = _eigenspace_squares(search, 2)
    return FirstOrder(float(search.values[1]), dimension, graph.weight * total, boundary)


def _eigenspace_squares(search: EigenSearch, k: int) -> tuple[Floats, int]:
    """Each edge's z², summed over the eigenspace of λ_k; and that space's dimension."""
    graph = search.graph
    if not search.complete(k, _MOST_VECTORS):
        if measured := _squares_by_resolvent(search, search.values[k - 1]):
            return measured
        search.require_complete(k)
    equal = _compare(search.values, search.values[k - 1])[1]
    return weighted_squares(equal[None], search.vectors, graph.source, graph.target), int(equal.sum())


def _squares_by_resolvent(search: EigenSearch, value: float) -> tuple[Floats, int] | None:
    """The same without eigenvectors, as the residue at λ of bᵀ(L − σI)⁻¹b, from shifts on either side of it.

    Other eigenvalues leak in by the square of the shifts' distance, so that shrinks until the sum over the
    edges is the λ·dimension that it must be. Returns None if there is no factor, or rounding comes first.
    """
    graph, solver = search.graph, search.solver
    solver.try_factor(_RESOLVENT_FLOPS)
    if solver.pattern is None:
        return None
    previous = None
    for distance in value * 0.00731 / 3.0 ** np.arange(9):
        under, over = (factorise(graph, solver.pattern, value + side * distance) for side in (-1, 1))
        squares = (under.resistances() - over.resistances()) * (distance / 2)
        if previous is not None:
            limit, dimension = (9 * squares - previous) / 8, over.below - under.below  # Richardson's step
            alone = under.below == np.count_nonzero(search.values < value * (1 - EQUAL))
            if alone and abs(graph.weight @ limit - value * dimension) <= 1e-9 * value * dimension:
                return np.maximum(limit, 0), dimension
        previous = squares
    return None
