"""Clustering that allows for failures: the consensus of the spectral clusterings of many draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.graph.core import Floats, Graph
from graphpert.limits import require_memory
from graphpert.perturbation.clustering import cluster_labels
from graphpert.perturbation.edits import subgraph
from graphpert.perturbation.kmeans import Labels
from graphpert.perturbation.signals.bands import Mask, Uncertain, in_band, mainland, read_uncertain
from graphpert.perturbation.signals.estimators import DRAWS

_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Consensus:
    """Its arrays cover the nodes `inside`: those of the components large enough to hold a cluster."""

    inside: Mask
    nominal: Labels
    robust: Labels
    stability: Floats
    stability_se: Floats
    cut_off: Floats

    def table(self, graph: Graph) -> pa.Table:
        rows = pa.array(np.cumsum(self.inside) - 1, mask=~self.inside)
        columns = {"cluster": self.robust, "nominal_cluster": self.nominal}
        errors = {"stability": self.stability, "stability_se": self.stability_se, "cut_off": self.cut_off}
        return pa.table(columns | errors).take(rows).add_column(0, "node", graph.ids)

    def errors(self, failed: Graph) -> tuple[float, float]:
        """The shares of the nodes that the nominal clusters and the consensus place otherwise than this draw."""
        labels = _draw_labels(failed, self.nominal)
        wrong = [(_matched(labels, ours) != ours) & (labels >= 0) for ours in (self.nominal, self.robust)]
        return float(wrong[0].mean()), float(wrong[1].mean())


def robust_clustering(
    graph: Any, probability: float | str, *, clusters: int = 2, draws: int = DRAWS, seed: int = 0
) -> pa.Table:
    """Each node's most frequent spectral cluster over `draws` failures, and how often it is there.

    Each circuit fails with `probability`, a number or the name of an edge column. Every draw's clusters are
    matched to the consensus, which starts as the intact graph's clustering and is renewed until it settles. A
    node leaves its intact cluster only for a lead of two standard errors. In a draw, a piece of less than half
    the smallest intact cluster is cut off, and belongs to no cluster.

    The columns are `node`, `cluster`, `nominal_cluster` (on the intact graph), `stability` (the share of draws
    with the node in its `cluster`), `stability_se` and `cut_off` (the share with it in none). They are null in
    components other than the largest that have fewer than n/(2·clusters) nodes.

    Raises:
        InputError: an argument is out of range, or the work would not fit in memory.
    """
    network = read_uncertain(graph, probability, seed)
    found = find_consensus(network, check_count("clusters", clusters, 2), check_count("draws", draws))
    return found.table(network.graph)


def clustered_nodes(graph: Graph, clusters: int) -> Mask:
    inside = in_band(graph, clusters)
    check_count("clusters", clusters, 1, int(inside.sum()))
    return inside


def find_consensus(network: Uncertain, clusters: int, draws: int) -> Consensus:
    inside = clustered_nodes(network.graph, clusters)
    n = int(inside.sum())
    require_memory(
        4.0 * n * (draws + 30 * clusters), f"keeping {draws:,} clusterings", advice="take fewer draws"
    )
    nominal = robust = cluster_labels(subgraph(network.graph, inside), clusters)[0]
    drawn = np.empty((draws, n), np.int32)
    for index in range(draws):
        drawn[index] = _draw_labels(network.draw("fit", index, inside), nominal)
    nodes = np.arange(n)
    for remaining in range(_ROUNDS, -1, -1):
        votes = np.zeros((n, clusters + 1), np.int64)  # the last column counts the draws that cut a node off
        for labels in drawn:
            votes[nodes, _matched(labels, robust)] += 1
        leading = votes[:, :-1].argmax(axis=1)
        lead, intact = votes[nodes, leading], votes[nodes, nominal]
        # A lead within the noise of the draws would move as many nodes wrongly as rightly.
        renewed = np.where(lead - intact > 2 * np.sqrt(lead + intact), leading, nominal)
        if not remaining or np.array_equal(renewed, robust):
            break
        robust = renewed
    stability = votes[nodes, robust] / draws
    error = np.sqrt(stability * (1 - stability) / max(draws - 1, 1))
    return Consensus(inside, nominal, robust, stability, error, votes[:, -1] / draws)


def _draw_labels(failed: Graph, nominal: Labels) -> Labels:
    sizes = np.bincount(nominal)
    inside, labels = mainland(failed, sizes.min() / 2), np.full(len(nominal), -1)
    labels[inside] = cluster_labels(subgraph(failed, inside), min(len(sizes), int(inside.sum())))[0]
    return labels


def _matched(labels: NDArray[np.integer], reference: Labels) -> Labels:
    """`labels`, renamed to agree with `reference` on as many nodes as they can. −1 stays."""
    from scipy.optimize import linear_sum_assignment

    count, placed = int(max(labels.max(), reference.max())) + 1, labels >= 0
    shared = np.bincount(labels[placed] * count + reference[placed], minlength=count**2).reshape(count, count)
    return np.append(linear_sum_assignment(shared, maximize=True)[1], -1)[labels]
