"""Graphs that declare their nodes: their tables, and those of NetworkX objects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Graph
from graphpert.graph.ids import id_array, id_text
from graphpert.graph.io.table import Table, arrow_table


def python_column(values: Sequence[Any] | NDArray[Any]) -> pa.Array:
    """Python values as one column: as text if they are of mixed or unknown types."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(python_column(values.ravel()), values.shape[1])
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return pa.array([None if value is None else id_text(value) for value in values], pa.string())


def network_table(
    name: str,
    ids: pa.Array,
    ends: Sequence[Any],
    edge_data: Mapping[str, pa.Array],
    node_data: Mapping[str, pa.Array],
) -> Table:
    """The edges between the nodes at positions `ends[0]` and `ends[1]` of `ids`."""
    if len(ids.unique()) < len(ids):
        twice = next(count["values"] for count in ids.value_counts().to_pylist() if count["counts"] > 1)
        raise InputError(f"{name}: two nodes have the id {twice!r}")
    end_names = [name if name not in edge_data else f"{name} node" for name in ("source", "target")]
    nodes = pa.table([ids, *node_data.values()], names=["" if "node" in node_data else "node", *node_data])
    edges = pa.table([*map(ids.take, ends), *edge_data.values()], names=[*end_names, *edge_data])
    return arrow_table(name, edges, row_word=None, nodes=arrow_table(name, nodes, row_word=None))


def attribute_columns(records: Sequence[Mapping[Any, Any]]) -> dict[str, pa.Array]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {str(key): python_column([record.get(key) for record in records]) for key in keys}


def from_networkx(graph: Any, name: str = "the NetworkX graph") -> Table:
    position = {node: number for number, node in enumerate(graph)}
    sources, targets, records = [], [], []
    for source, target, record in graph.edges(data=True):
        sources.append(position[source])
        targets.append(position[target])
        records.append(record)
    ends = [np.array(sources, np.int64), np.array(targets, np.int64)]
    node_records = [record for _, record in graph.nodes(data=True)]
    return network_table(
        name, id_array(graph), ends, attribute_columns(records), attribute_columns(node_records)
    )


def from_graph(graph: Graph) -> Table:
    """A row for each circuit."""
    edge = graph.circuit_edge
    low, high, flipped = graph.source[edge], graph.target[edge], graph.flipped[edge]
    edge_data = {**({"weight": graph.circuit_weight} if graph.weighted else {}), **graph.circuit_data}
    columns = [{key: python_column(v) for key, v in data.items()} for data in (edge_data, graph.node_data)]
    return network_table(
        "the graph", graph.ids, [np.where(flipped, high, low), np.where(flipped, low, high)], *columns
    )
