"""Deleting, adding and reweighting edges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import find_nodes
from graphpert.graph.read import read_edge_rows

Numbers = NDArray[np.integer]


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of node numbers, each with a weight."""

    source: Numbers
    target: Numbers
    weight: Floats

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Any) -> "Links":
        return Links(self.source[chosen], self.target[chosen], self.weight[chosen])

    @staticmethod
    def join(*parts: "Links") -> "Links":
        return Links(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def laplacian(self, n_nodes: int) -> sp.csr_array:
        """Σ w·bbᵀ."""
        rows, ends = np.tile(np.arange(len(self)), 2), np.concatenate((self.source, self.target))
        incidence = sp.csr_array(
            (np.repeat([1.0, -1.0], len(self)), (rows, ends)), shape=(len(self), n_nodes)
        )
        return sp.csr_array(incidence.T @ sp.diags_array(self.weight) @ incidence)


@dataclass(frozen=True, eq=False)
class Edit:
    """A changed graph, and the signed weights that turn the old Laplacian into its own."""

    graph: Graph
    change: Links

    def within(self, inside: NDArray[np.bool_]) -> "Edit":
        """The same among these nodes, renumbered in order."""
        number, kept = (
            np.cumsum(inside) - 1,
            self.change[inside[self.change.source] & inside[self.change.target]],
        )
        return Edit(
            subgraph(self.graph, inside), Links(number[kept.source], number[kept.target], kept.weight)
        )


def typical_weight(graph: Graph) -> float:
    """The weight of a new link that is given none: the median circuit's, so that the scale does not matter."""
    return float(np.median(graph.circuit_weight)) if graph.n_edges else 1.0


def read_links(graph: Graph, links: Any, what: str, *, weight: float | None) -> Links:
    """The rows of an edge list, without loops, as pairs of `graph`'s nodes. A list without weights gets `weight`."""
    if links is None or (isinstance(links, list | tuple) and not links):
        return Links(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    try:
        ids, source, target, weights = read_edge_rows(links)
        number = find_nodes(graph.ids, ids).astype(np.int32)
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    if weights is None and weight is None:
        raise InputError(f"{what}: each row needs a weight")
    rows = Links(
        number[source], number[target], np.full(len(source), weight, float) if weights is None else weights
    )
    return rows[source != target]


def edit_graph(graph: Graph, *, deleted: Any = None, added: Any = None, reweighted: Any = None) -> Edit:
    """Apply three edge lists. See `spectral_changes` for their meaning."""
    weight = graph.circuit_weight.copy()
    gone = _existing(graph, read_links(graph, deleted, "deleted", weight=1), "deleted")
    circuits = circuits_of(graph, gone)
    if (excess := gone[circuits >= graph.circuit_start[gone + 1]]).size:
        raise InputError(f"deleted: {_edge_name(graph, excess[0])} is listed more often than it has circuits")
    weight[circuits] = 0

    wanted = read_links(graph, reweighted, "reweighted", weight=None)
    scaled = _existing(graph, wanted, "reweighted")
    if (both := np.intersect1d(scaled, gone)).size:
        raise InputError(f"{_edge_name(graph, both[0])} is both deleted and reweighted")
    if (twice := np.flatnonzero(np.bincount(scaled) > 1)).size:
        raise InputError(f"reweighted: {_edge_name(graph, twice[0])} is listed more than once")
    factor = np.ones(graph.n_edges)
    factor[scaled] = wanted.weight / graph.weight[scaled]
    weight *= factor[graph.circuit_edge]
    return with_weights(graph, weight, read_links(graph, added, "added", weight=typical_weight(graph)))


def with_weights(graph: Graph, circuit_weight: Floats, added: Links | None = None) -> Edit:
    """`graph` with these weights for its circuits, where 0 deletes one, and with further circuits."""
    now = Links(graph.source[graph.circuit_edge], graph.target[graph.circuit_edge], circuit_weight)
    added = now[:0] if added is None else added
    kept = Links.join(now[circuit_weight > 0], added[added.weight > 0])
    change = Links(now.source, now.target, circuit_weight - graph.circuit_weight)
    changed = Graph.from_circuits(graph.ids, kept.source, kept.target, kept.weight)
    return Edit(changed, Links.join(change[change.weight != 0], added))


def with_circuits(graph: Graph, up: NDArray[np.bool_]) -> Graph:
    """The same nodes with only these circuits."""
    start = np.concatenate(([0], np.cumsum(up)))[graph.circuit_start]
    kept = start[1:] > start[:-1]
    ends, start = (graph.source[kept], graph.target[kept]), start[np.append(kept, True)]
    return Graph(graph.ids, *ends, start, graph.circuit_weight[up], graph.flipped[kept], graph.weighted)


def subgraph(graph: Graph, inside: NDArray[np.bool_]) -> Graph:
    """These nodes, renumbered in order, and the edges among them."""
    if inside.all():
        return graph
    part = with_circuits(graph, (inside[graph.source] & inside[graph.target])[graph.circuit_edge])
    number = np.cumsum(inside, dtype=np.int32) - 1
    return replace(part, ids=graph.ids.filter(inside), source=number[part.source], target=number[part.target])


def find_edges(graph: Graph, source: Numbers, target: Numbers) -> NDArray[np.int64]:
    """The number of the edge between each pair of nodes, or −1."""
    n = np.int64(graph.n_nodes)
    keys, wanted = (
        graph.source * n + graph.target,
        np.minimum(source, target) * n + np.maximum(source, target),
    )
    found = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[found] == wanted, found, -1)


def circuits_of(graph: Graph, edges: NDArray[np.int64]) -> NDArray[np.int64]:
    """An edge's strongest circuit at its first mention in `edges`, the next strongest at its second, and so on."""
    order, earlier = np.argsort(edges, kind="stable"), np.empty(len(edges), np.int64)
    earlier[order] = np.arange(len(edges)) - np.searchsorted(edges[order], edges[order])
    return graph.circuit_start[edges] + earlier


def _existing(graph: Graph, links: Links, what: str) -> NDArray[np.int64]:
    edges = find_edges(graph, links.source, links.target)
    if len(absent := links[edges < 0]):
        raise InputError(
            f"{what}: there is no edge {graph.ids[absent.source[0]]}–{graph.ids[absent.target[0]]}"
        )
    return edges


def _edge_name(graph: Graph, edge: int) -> str:
    return f"the edge {graph.ids[graph.source[edge]]}–{graph.ids[graph.target[edge]]}"
