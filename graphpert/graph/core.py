"""The one graph type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable undirected graph without loops.

    Nodes are numbered in the order of their ids and edges in the order of (source, target), so nothing
    depends on the order of the input's rows. An edge is one or more parallel circuits, whose weights add.
    """

    ids: pa.Array
    """Each node's id as the user wrote it, ascending: int64 if all are plain integers, else strings."""
    source: Indices
    """Each edge's lower node number."""
    target: Indices
    """Each edge's higher node number."""
    circuit_start: NDArray[np.int64]
    """Edge e has the circuits circuit_start[e] to circuit_start[e + 1], strongest first."""
    circuit_weight: Floats
    flipped: NDArray[np.bool_]
    """Whether the user first wrote the edge from its higher node to its lower."""
    weighted: bool = False
    """Whether the input gave weights. If not, every circuit weighs 1."""
    circuit_data: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further values of each circuit, such as a failure probability or a length."""
    node_data: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further values of each node, such as a model's `position` (n × 2) and `block`."""

    @classmethod
    def from_circuits(
        cls,
        nodes: int | pa.Array,
        source: NDArray[np.integer],
        target: NDArray[np.integer],
        weight: Floats | None = None,
        *,
        circuit_data: Mapping[str, NDArray[Any]] | None = None,
        node_data: Mapping[str, NDArray[Any]] | None = None,
    ) -> "Graph":
        """Build from trusted node numbers in any order, with no loops and positive weights.

        `nodes` is the ascending ids, or their count where the ids are 0, 1, 2 and so on.
        """
        ids = nodes if isinstance(nodes, pa.Array) else pa.array(np.arange(nodes))
        order, opens_edge = circuit_order(source, target, weight)
        start = np.flatnonzero(np.append(opens_edge, True))
        first = order if len(start) > len(order) else np.minimum.reduceat(order, start[:-1])
        low, high = source[first].astype(np.int32, copy=False), target[first].astype(np.int32, copy=False)
        flipped = low > high
        low, high = np.minimum(low, high), np.maximum(low, high, out=high)
        return cls(
            ids,
            low,
            high,
            start,
            np.ones(len(order)) if weight is None else weight[order].astype(np.float64, copy=False),
            flipped,
            weight is not None,
            {name: values[order] for name, values in (circuit_data or {}).items()},
            dict(node_data or {}),
        )

    def __repr__(self) -> str:
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges)"

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        return len(self.source)

    @cached_property
    def circuits(self) -> NDArray[np.int64]:
        """The number of parallel circuits in each edge."""
        return np.diff(self.circuit_start)

    @cached_property
    def circuit_edge(self) -> NDArray[np.int64]:
        """The edge that each circuit belongs to."""
        return np.repeat(np.arange(self.n_edges), self.circuits)

    @cached_property
    def weight(self) -> Floats:
        """Each edge's weight, summed over its circuits."""
        return np.add.reduceat(self.circuit_weight, self.circuit_start[:-1])

    @cached_property
    def strongest(self) -> Floats:
        """The weight of each edge's strongest circuit."""
        return self.circuit_weight[self.circuit_start[:-1]]

    @cached_property
    def adjacency(self) -> sp.csr_array:
        """The symmetric matrix of edge weights, with sorted indices."""
        upper = sp.csr_array((self.weight, (self.source, self.target)), shape=(self.n_nodes, self.n_nodes))
        return upper + upper.T

    @cached_property
    def laplacian(self) -> sp.csr_array:
        return sp.diags_array(self.adjacency.sum(axis=1), format="csr") - self.adjacency

    @cached_property
    def component(self) -> Indices:
        """Each node's connected component. Component 0 has the most nodes; ties go to the lowest id."""
        from scipy.sparse.csgraph import connected_components

        count, labels = connected_components(self.adjacency, directed=False)
        rank = np.empty(count, np.int32)
        rank[np.argsort(-np.bincount(labels), kind="stable")] = np.arange(count)
        return rank[labels]

    @cached_property
    def components(self) -> tuple["Component", ...]:
        """The components that have edges, in order, each as a graph of its own."""
        if self.n_edges and not self.component.any():
            return (Component(0, self, np.arange(self.n_nodes), np.arange(self.n_edges)),)
        edge_component = self.component[self.source]
        count = int(edge_component.max(initial=-1)) + 1
        groups = zip(_groups(self.component, count), _groups(edge_component, count), strict=True)
        return tuple(
            Component(number, self._part(nodes, edges), nodes, edges)
            for number, (nodes, edges) in enumerate(groups)
        )

    def _part(self, nodes: NDArray[np.int64], edges: NDArray[np.int64]) -> "Graph":
        counts = self.circuits[edges]
        start = np.concatenate(([0], np.cumsum(counts)))
        circuits = np.repeat(self.circuit_start[edges] - start[:-1], counts) + np.arange(start[-1])
        return Graph(
            self.ids.take(nodes),
            np.searchsorted(nodes, self.source[edges]).astype(np.int32),
            np.searchsorted(nodes, self.target[edges]).astype(np.int32),
            start,
            self.circuit_weight[circuits],
            self.flipped[edges],
            self.weighted,
            {name: values[circuits] for name, values in self.circuit_data.items()},
            {name: values[nodes] for name, values in self.node_data.items()},
        )

    def endpoints(self, edges: NDArray[np.integer] | slice = slice(None)) -> dict[str, pa.Array]:
        """The `source` and `target` columns of these edges: the user's ids, in the user's direction."""
        low, high, flipped = self.source[edges], self.target[edges], self.flipped[edges]
        return {
            "source": self.ids.take(np.where(flipped, high, low)),
            "target": self.ids.take(np.where(flipped, low, high)),
        }


@dataclass(frozen=True, eq=False)
class Component:
    """A connected component, with the numbers that its nodes and edges have in the whole graph."""

    number: int
    graph: Graph
    nodes: NDArray[np.int64]
    edges: NDArray[np.int64]


def _groups(labels: Indices, count: int) -> list[NDArray[np.int64]]:
    """The ascending positions of each label below `count`."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:count])[:count]


def circuit_order(
    source: NDArray[np.integer], target: NDArray[np.integer], weight: Floats | None
) -> tuple[NDArray[np.integer], NDArray[np.bool_]]:
    """The rows by lower node, higher node, falling weight and position; and which of them open an edge."""
    count = len(source)
    nodes = int(max(source.max(initial=0), target.max(initial=0))) + 1
    pair = np.minimum(source, target).astype(np.int64)
    pair *= nodes
    pair += np.maximum(source, target)
    order = np.argsort(pair, kind="stable")
    pair = pair[order]
    opens_edge = np.ones(count, bool)
    np.not_equal(pair[1:], pair[:-1], out=opens_edge[1:])
    if weight is not None and not opens_edge.all():
        parallel = np.flatnonzero(~(opens_edge & np.append(opens_edge[1:], True)))
        rows = order[parallel]
        order[parallel] = rows[np.lexsort((-weight[rows], pair[parallel]))]
    return order, opens_edge
