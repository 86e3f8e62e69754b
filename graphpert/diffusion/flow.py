"""Weighted flow diffusion (Yang and Fountoulakis 2023), solved exactly."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.diffusion.basin import amount, basin_of
from graphpert.diffusion.region import settled_masses
from graphpert.diffusion.weights import UNWEIGHTED, Weighting
from graphpert.errors import InputError
from graphpert.graph.core import Graph
from graphpert.graph.nodes import read_node_matrix
from graphpert.graph.read import read_graph


def flow_diffusion(
    graph: Any,
    source: Mapping[Any, float],
    *,
    sink: Any = "unit",
    attributes: Any = None,
    gamma: float | None = None,
) -> pa.Table:
    """Spread mass from the `source` nodes until no node holds more than its sink.

    The potentials minimise ½xᵀLx + xᵀ(T − Δ) over x ≥ 0, for sources Δ and sinks T, and the nodes then hold
    m = Δ − Lx. The result is the optimum, up to a misplaced 10⁻¹² of the mass, whatever the weights.

    A `Graph` is laid out on its first query, and later ones cost only what they reach. Attributes and given
    sinks are read on each call: for many queries with those, make a `FlowDiffuser`.

    Parameters
    ----------
    source
        The mass that starts at each node, as {node: mass}.
    sink
        What each node can hold: "unit", "degree" (its number of neighbours), one number for all, or a value
        for each node.
    attributes, gamma
        Multiply each edge's weight by exp(−γ‖Xᵢ − Xⱼ‖²). No edge ends up lighter than 10⁻²⁵⁰.

    Returns
    -------
    A row for each node that holds or passes mass, with `node`, `potential` and `mass`. The support comes
    first, by falling potential. The other rows are its partly filled neighbours, with potential 0.

    Raises
    ------
    InputError
        If a node is unknown, or a component's sinks cannot hold its mass.

    Examples
    --------
    >>> path = {"source": [40, 7], "target": [7, 1000]}
    >>> flow_diffusion(path, {40: 2.5})["mass"].to_pylist()
    [1.0, 1.0, 0.5]
    """
    return FlowDiffuser(graph, sink=sink, attributes=attributes, gamma=gamma).diffuse(source)


class FlowDiffuser:
    """`flow_diffusion` with its sinks and attributes read once. Queries are local, and safe from any thread."""

    def __init__(
        self, graph: Any, *, sink: Any = "unit", attributes: Any = None, gamma: float | None = None
    ) -> None:
        if (attributes is None) != (gamma is None):
            raise InputError(
                "give `attributes` and `gamma` together; LocalClusterer chooses the weights itself"
            )
        graph = graph if isinstance(graph, Graph) else read_graph(graph)
        self._basin = basin_of(graph, sink)
        self._weighting = UNWEIGHTED
        if attributes is not None:
            self._weighting = Weighting.gaussian(read_node_matrix(attributes, graph), amount("gamma", gamma))

    def diffuse(self, source: Mapping[Any, float]) -> pa.Table:
        """The table of `flow_diffusion` for these sources."""
        if not isinstance(source, Mapping) or not source:
            raise InputError("source must give at least one node its mass, as in {7: 150.0}")
        basin = self._basin
        nodes = basin.find(source)
        masses = np.array([amount(f"the mass of node {node!r}", mass) for node, mass in source.items()])
        if len(nodes) > 1:  # 7 and "7" are one node, and the order of the sources must not matter
            nodes, places = np.unique(nodes, return_inverse=True)
            masses = np.bincount(places, masses)
        diffusion = basin.diffuse(self._weighting, nodes, masses)
        order = np.argsort(-diffusion.region.potential[: diffusion.size], kind="stable")
        held = settled_masses(diffusion.region, basin.network.sink, order, masses)
        numbers, potential, mass = map(_column, held)
        return pa.Table.from_arrays(
            [basin.ids.take(numbers), potential, mass], names=["node", "potential", "mass"]
        )


def _column(values: NDArray[Any]) -> pa.Array:
    """Unlike pa.array, this never imports pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])
