"""A graph laid out for diffusions, once, so that each query can be local."""

import weakref
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.diffusion.region import Network
from graphpert.diffusion.solver import Diffusion
from graphpert.diffusion.weights import Weighting
from graphpert.errors import InputError, suggest
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import find_nodes, read_node_matrix

Nodes = NDArray[np.int64]

_LAYOUTS: "weakref.WeakKeyDictionary[Graph, dict[str, Basin]]" = weakref.WeakKeyDictionary()


class Basin:
    """A graph with a capacity at each node. It holds no reference to the graph, so that one can be freed."""

    def __init__(self, graph: Graph, sink: Floats) -> None:
        adjacency = graph.adjacency
        if adjacency.nnz and not graph.weighted and adjacency.data.max() > 1:
            adjacency = adjacency.sign()  # a repeated pair counts once
        self.adjacency, self.total_weight = adjacency, float(adjacency.data.sum())
        self.ids, self.component = graph.ids, graph.component
        self.network = Network(
            adjacency.indptr.astype(np.int64),
            adjacency.indices.astype(np.int32, copy=False).view(np.uint32),
            adjacency.data,
            sink,
        )
        self.capacity = np.bincount(self.component, sink)
        """Of each component."""
        numbered = graph.ids[0].as_py() == 0 and graph.ids[-1].as_py() == graph.n_nodes - 1
        self._own_numbers = graph.n_nodes if numbered else 0
        self._arcs_per_mass = 1.1 * adjacency.nnz / (float(self.capacity.sum()) or 1.0)

    def find(self, wanted: Collection[Any]) -> Nodes:
        """`find_nodes`, which would be a fifth of a small query's time, with a short cut for plain numbers."""
        if all(isinstance(node, int | np.integer) and 0 <= node < self._own_numbers for node in wanted):
            return np.fromiter(wanted, np.int64)
        return find_nodes(self.ids, wanted)

    def name(self, node: int) -> str:
        return repr(self.ids[int(node)].as_py())

    def start(self, weighting: Weighting, sources: Nodes, mass: float) -> Diffusion:
        """A diffusion from distinct nodes, with space for about this much mass."""
        connected = len(sources) == 1 or not np.ptp(self.component[sources])
        return Diffusion(self.network, weighting, sources, mass * self._arcs_per_mass, connected)

    def diffuse(self, weighting: Weighting, sources: Nodes, masses: Floats) -> Diffusion:
        """The solved diffusion. Raises InputError if a component cannot hold its mass."""
        self.require_room(sources, masses)
        diffusion = self.start(weighting, sources, masses.sum())
        diffusion.solve(masses)
        return diffusion

    def require_room(self, sources: Nodes, masses: Floats) -> None:
        held: dict[int, float] = {}
        for component, mass in zip(self.component[sources].tolist(), masses.tolist(), strict=True):
            held[component] = held.get(component, 0.0) + mass
        for component, mass in held.items():
            if mass and not 1e-30 <= mass <= 1e30:
                raise InputError(f"a mass of {mass:g} is outside 1e-30 to 1e30; use other units")
            if mass > self.capacity[component] * (1 + 1e-13):
                node = self.name(sources[self.component[sources] == component][0])
                raise InputError(
                    f"a mass of {mass:.14g} does not fit: "
                    f"the component of node {node} holds {self.capacity[component]:.14g}"
                )


def basin_of(graph: Graph, sink: Any) -> Basin:
    """`sink` is "unit", "degree", one number, or a value for each node. The first two are remembered."""
    if not (isinstance(sink, str) and sink.isalpha()):
        return Basin(graph, _given_capacities(graph, sink))
    known = _LAYOUTS.setdefault(graph, {})
    if sink not in known:
        if sink not in ("unit", "degree"):
            raise InputError(f"unknown sink {sink!r}; {suggest(sink, ('unit', 'degree'))}")
        degree = np.diff(graph.adjacency.indptr).astype(np.float64)
        known[sink] = Basin(graph, degree if sink == "degree" else np.ones(graph.n_nodes))
    return known[sink]


def _given_capacities(graph: Graph, sink: Any) -> Floats:
    if sink is None:  # the reader would take the nodes' own data, whatever that is
        raise InputError("sink must be 'unit', 'degree', one number, or a value for each node; got None")
    if isinstance(sink, Real):
        return np.full(graph.n_nodes, amount("sink", sink))
    values = read_node_matrix(dict(sink) if isinstance(sink, Mapping) else sink, graph, what="sinks")
    if values.shape[1] != 1:
        raise InputError(f"sinks are one number for each node, not {values.shape[1]}")
    capacity = np.array(values.toarray() if isinstance(values, sp.csr_array) else values).ravel()
    if (negative := capacity < 0).any():
        raise InputError(f"the sink of node {graph.ids[int(negative.argmax())].as_py()!r} is negative")
    return capacity


def amount(name: str, value: Any, *, positive: bool = False) -> float:
    """`value` as a finite number that is not negative."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(
            f"{name} must be a finite number, {'above 0' if positive else '0 or more'}; got {value!r}"
        )
    if positive and not value:
        raise InputError(f"{name} must be above 0")
    return float(value)
