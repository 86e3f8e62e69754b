"""Handing graphs and results to NetworkX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from graphpert.errors import InputError, suggest
from graphpert.graph.ids import id_text
from graphpert.graph.read import read_graph

if TYPE_CHECKING:
    import networkx as nx


def to_networkx(graph: Any, *, multigraph: bool = False) -> "nx.Graph":
    """The graph with the user's ids and its nodes' attributes; a position is also NetworkX's `pos`.

    Each edge has its `weight`, summed over its `circuits`. With `multigraph`, each circuit is an edge.
    """
    import networkx as nx

    graph = read_graph(graph)
    result = nx.MultiGraph() if multigraph else nx.Graph()
    node_data = {"pos" if key == "position" else key: values for key, values in graph.node_data.items()}
    result.add_nodes_from(zip(graph.ids.to_pylist(), _records(node_data, graph.n_nodes), strict=True))
    if multigraph:
        edges, data = graph.circuit_edge, {"weight": graph.circuit_weight, **graph.circuit_data}
    else:
        edges, data = np.arange(graph.n_edges), {"weight": graph.weight, "circuits": graph.circuits}
    ends = (column.to_pylist() for column in graph.endpoints(edges).values())
    result.add_edges_from(zip(*ends, _records(data, len(edges)), strict=True))
    return result


def _records(columns: dict[str, np.ndarray], count: int) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = [{} for _ in range(count)]
    for key, values in columns.items():
        for record, value in zip(records, values.tolist(), strict=True):
            if value is not None:
                record[key] = value
    return records


def annotate(network: "nx.Graph", results: Any, *, columns: Sequence[str] | None = None) -> "nx.Graph":
    """Set a table of results as attributes of `network`, in place, and return it.

    A table with `source` and `target`, such as that of `edge_scores`, annotates every edge that joins
    the pair, in either direction. A table with `node` annotates nodes. By default all other columns are
    set, except `weight`: the network keeps its own. Null values are not set.

    Raises InputError, and changes nothing, if the table names a node or edge that `network` lacks.
    """
    table = pa.table(results)
    keys = ["source", "target"] if {"source", "target"} <= set(table.column_names) else ["node"]
    if columns is None:
        columns = [name for name in table.column_names if name not in (*keys, "weight", "cell")]
    for name in (*keys, *columns):
        if name not in table.column_names:
            raise InputError(f"the table has no column {name!r}; {suggest(name, table.column_names)}")
    nodes = {id_text(node): node for node in network}
    updates = []
    for row in table.select([*keys, *columns]).to_pylist():
        named = [id_text(row[key]) for key in keys]
        found = [nodes[name] for name in named if name in nodes]
        records = [] if len(found) < len(keys) else _attribute_dicts(network, *found)
        if not records:
            raise InputError(f"the network has no {'edge' if len(keys) == 2 else 'node'} {'–'.join(named)}")
        updates.append((records, {name: row[name] for name in columns if row[name] is not None}))
    for records, values in updates:
        for record in records:
            record.update(values)
    return network


def _attribute_dicts(network: "nx.Graph", *nodes: Any) -> list[dict[str, Any]]:
    if len(nodes) == 1:
        return [network.nodes[nodes[0]]]
    ways = (nodes, nodes[::-1]) if network.is_directed() else (nodes,)
    found = [data for way in ways if (data := network.get_edge_data(*way)) is not None]
    return [record for data in found for record in data.values()] if network.is_multigraph() else found
