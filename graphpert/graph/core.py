"""The one graph type."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable undirected graph without loops.

    Nodes are numbered in the order of their ids and edges in the order of (source, target), so nothing
    depends on the order of the input's rows. An edge is one or more parallel circuits, whose weights add.

    Its arrays are read-only, which numba counts as a type of its own: see `for_kernel`. The arrays inside
    `adjacency` and `laplacian` are writable, as SciPy needs, but they are shared and must not be changed.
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
        order, low, high = circuit_order(source, target, weight)
        flipped = (source > target)[order]
        del source, target  # reading a large file needs the most memory here, so nothing is kept long
        opens_edge = _opens_edge(low, high)
        if not opens_edge.all():
            low = low[opens_edge[:-1]]
            high = high[opens_edge[:-1]]
            if weight is not None:  # an edge's first row need not be its strongest
                start = np.flatnonzero(opens_edge)
                flipped = flipped[order == np.minimum.reduceat(order, start[:-1]).repeat(np.diff(start))]
            else:
                flipped = flipped[opens_edge[:-1]]
        circuit_data = {name: values[order] for name, values in (circuit_data or {}).items()}
        weight = None if weight is None else weight[order].astype(np.float64, copy=False)
        del order
        return cls(
            ids,
            low,
            high,
            np.flatnonzero(opens_edge),
            np.ones(len(opens_edge) - 1) if weight is None else weight,
            flipped,
            weight is not None,
            circuit_data,
            node_data or {},
        )

    def __post_init__(self) -> None:
        state = vars(self)
        for name in ("source", "target", "circuit_start", "circuit_weight", "flipped"):
            state[name] = _read_only(state[name])
        for name in ("circuit_data", "node_data"):
            state[name] = {key: _read_only(values) for key, values in state[name].items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, tuple(getattr(self, item.name) for item in fields(self))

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
        return _read_only(np.diff(self.circuit_start))

    @cached_property
    def circuit_edge(self) -> NDArray[np.int64]:
        """The edge that each circuit belongs to."""
        return _read_only(np.repeat(np.arange(self.n_edges), self.circuits))

    @cached_property
    def weight(self) -> Floats:
        """Each edge's weight, summed over its circuits."""
        if len(self.circuit_weight) == self.n_edges:
            return self.circuit_weight
        return _read_only(np.add.reduceat(self.circuit_weight, self.circuit_start[:-1]))

    @cached_property
    def strongest(self) -> Floats:
        """The weight of each edge's strongest circuit."""
        if len(self.circuit_weight) == self.n_edges:
            return self.circuit_weight
        return _read_only(self.circuit_weight[self.circuit_start[:-1]])

    @cached_property
    def adjacency(self) -> sp.csr_array:
        """The symmetric matrix of edge weights, with sorted indices."""
        upper = self._upper(self.weight)
        return upper + upper.T

    def _upper(self, values: Floats, stride: int = 1) -> sp.csr_array:
        """The upper triangular matrix of every `stride`-th edge, which is the order that edges have."""
        row_start = np.zeros(self.n_nodes + 1, sp.get_index_dtype(maxval=self.n_edges))
        np.cumsum(np.bincount(self.source[::stride], minlength=self.n_nodes), out=row_start[1:])
        columns = np.ascontiguousarray(self.target[::stride])
        return sp.csr_array((values, columns, row_start), shape=(self.n_nodes, self.n_nodes))

    @cached_property
    def laplacian(self) -> sp.csr_array:
        return sp.diags_array(self.adjacency.sum(axis=1), format="csr") - self.adjacency

    @cached_property
    def component(self) -> Indices:
        """Each node's connected component. Component 0 has the most nodes; ties go to the lowest id."""
        from scipy.sparse.csgraph import connected_components

        # In a large graph a sample of the edges joins most nodes, and few of the others join anything more.
        stride = max(1, self.n_edges // (self.n_nodes + 50_000))
        sample = self._upper(np.ones(len(self.source[::stride])), stride)
        count, labels = connected_components(sample, directed=False)
        del sample
        for first in range(0, self.n_edges if stride > 1 else 0, step := self.n_nodes // 2 + 500_000):
            low, high = labels[self.source[first : first + step]], labels[self.target[first : first + step]]
            if len(apart := np.flatnonzero(low != high)):
                links = sp.csr_array((np.ones(len(apart)), (low[apart], high[apart])), shape=(count, count))
                count, joined = connected_components(links, directed=False)
                labels = joined[labels]
        # SciPy numbers components in the order of their lowest nodes.
        rank = np.empty(count, np.int32)
        rank[np.argsort(-np.bincount(labels), kind="stable")] = np.arange(count)
        return _read_only(rank[labels])

    @cached_property
    def components(self) -> tuple["Component", ...]:
        """The components that have edges, in order, each as a graph of its own."""
        if self.n_edges and not self.component.any():
            return (Component(0, self, np.arange(self.n_nodes), np.arange(self.n_edges)),)
        edge_component = self.component[self.source]
        count = int(edge_component.max(initial=-1)) + 1
        groups = zip(_groups(self.component, count), _groups(edge_component, count), strict=True)
        return tuple(
            Component(number, self.part(nodes, edges), nodes, edges)
            for number, (nodes, edges) in enumerate(groups)
        )

    def largest_component(self) -> "Graph":
        if not self.n_edges:
            raise InputError("the graph has no edges")
        return self.components[0].graph

    def part(self, nodes: NDArray[np.int64], edges: NDArray[np.int64]) -> "Graph":
        """These nodes and edges as a graph of their own. Both ascend, and the edges join only these nodes."""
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


def for_kernel(array: NDArray[Any]) -> NDArray[Any]:
    """One of a graph's arrays without its read-only mark, for a kernel that also gets ordinary arrays.

    This saves a second compilation. Nothing is copied, so the kernel must not write to it.
    """
    view = array.view()
    try:
        view.flags.writeable = True
    except ValueError:  # the memory itself is read-only
        return array.copy()
    return view


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def circuit_order(
    source: NDArray[np.integer], target: NDArray[np.integer], weight: Floats | None
) -> tuple[NDArray[np.uint32], Indices, Indices]:
    """The rows by lower node, higher node, falling weight and position; then their lower and higher nodes."""
    node_bits = int(max(source.max(initial=0), target.max(initial=0))).bit_length()
    if 2 * node_bits + len(source).bit_length() <= 64:
        pair = np.minimum(source, target, dtype=np.uint64, casting="unsafe")
        pair <<= node_bits
        np.bitwise_or(pair, np.maximum(source, target), out=pair, dtype=np.uint64, casting="unsafe")
        order = _sort_keys(pair)
        high = _low_bits(pair, node_bits).view(np.int32)
        pair >>= node_bits
        low = pair.astype(np.int32)
    else:  # a radix sort in two passes
        order = _sort_keys(np.maximum(source, target, dtype=np.uint64, casting="unsafe"))
        pair = np.minimum(source, target)[order].astype(np.uint64)
        order = order[_sort_keys(pair)]
        low = pair.astype(np.int32)
        del pair
        high = np.maximum(source, target)[order].astype(np.int32, copy=False)
    if weight is not None and not (opens_edge := _opens_edge(low, high)).all():
        parallel = np.flatnonzero(~(opens_edge[:-1] & opens_edge[1:]))
        rows = order[parallel]
        order[parallel] = rows[np.lexsort((-weight[rows], np.cumsum(opens_edge[parallel])))]
    return order, low, high


def _sort_keys(keys: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """Sort in place and return the stable order, which is carried in bits that the keys must have spare.

    NumPy's plain sort is vectorised, and many times quicker than its stable argsort.
    """
    row_bits = len(keys).bit_length()
    keys <<= row_bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    order = _low_bits(keys, row_bits)
    keys >>= row_bits
    return order


def _low_bits(keys: NDArray[np.uint64], bits: int) -> NDArray[np.uint32]:
    return np.bitwise_and(keys, (1 << bits) - 1, out=np.empty(len(keys), np.uint32), casting="unsafe")


def _opens_edge(low: Indices, high: Indices) -> NDArray[np.bool_]:
    """Whether each of the sorted circuits is the first of its edge; and True for their end."""
    opens = np.ones(len(low) + 1, bool)
    opens[1:-1] = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
    return opens
