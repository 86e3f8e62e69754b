"""Graphs that declare their nodes: NetworkX objects, and GML, GraphML and Pajek files."""

import html
import math
import re
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Graph
from graphpert.graph.ids import id_array, id_text
from graphpert.graph.io.files import File
from graphpert.graph.io.table import Table, arrow_table
from graphpert.graph.options import TableOptions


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


def _attributes(records: Sequence[Mapping[Any, Any]]) -> dict[str, pa.Array]:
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
    return network_table(name, id_array(graph), ends, _attributes(records), _attributes(node_records))


def from_graph(graph: Graph) -> Table:
    """A row for each circuit."""
    edge = graph.circuit_edge
    low, high, flipped = graph.source[edge], graph.target[edge], graph.flipped[edge]
    edge_data = {**({"weight": graph.circuit_weight} if graph.weighted else {}), **graph.circuit_data}
    columns = [{key: python_column(v) for key, v in data.items()} for data in (edge_data, graph.node_data)]
    return network_table(
        "the graph", graph.ids, [np.where(flipped, high, low), np.where(flipped, low, high)], *columns
    )


def _as_directed(text: str, form: str) -> str:
    """igraph sorts the ends of undirected edges, which would hide a listing of each edge both ways."""
    if form == "GML":
        text = re.sub(r'("[^"]*")|\bdirected\s+0\b', lambda m: m[1] or "directed 1", text)
        if not re.search(r"\bdirected\s+1\b", re.sub(r'"[^"]*"', "", text)):
            text = re.sub(r'("[^"]*")|\bgraph\s*\[', lambda m: m[1] or "graph [ directed 1 ", text)
        return text
    if form == "GraphML":
        text = re.sub(r"^\s*<\?xml.*?\?>", "", text)  # the text is UTF-8 by now, whatever it declares
        return re.sub(r"""edgedefault\s*=\s*["']undirected["']""", 'edgedefault="directed"', text)
    return re.sub(r"(?im)^\s*\*edges", "*Arcs", text)


def read_network(file: File, form: str, options: TableOptions) -> Table:
    igraph = file.optional_library("igraph", form)
    with file.text(options.encoding) as stream:
        text = _as_directed(stream.read(), form)
    reader = {"GML": "Read_GML", "GraphML": "Read_GraphML", "Pajek": "Read_Pajek"}[form]
    with tempfile.TemporaryFile() as copy, warnings.catch_warnings():  # igraph reads only real files
        warnings.simplefilter("ignore")  # about attributes that it skips
        copy.write(text.encode() + b"\n")
        copy.seek(0)
        with file.parsing(form):
            graph = getattr(igraph.Graph, reader)(copy)

    def values(sequence: Any) -> dict[str, list[Any]]:
        return {key: [_cleaned(value, form) for value in sequence[key]] for key in sequence.attributes()}

    node_data, edge_data = values(graph.vs), values(graph.es)
    ids = _node_ids(file, form, node_data, graph.vcount(), options.node_id)
    ends = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T.copy()
    columns = [{key: python_column(v) for key, v in data.items()} for data in (edge_data, node_data)]
    return network_table(file.name, ids, list(ends), *columns)


def _cleaned(value: Any, form: str) -> Any:
    """igraph fills gaps with NaN or empty text, and leaves most of GML's character entities."""
    if value == "" or (isinstance(value, float) and math.isnan(value)):
        return None
    if form == "GML" and isinstance(value, str) and "&" in value:
        return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), value)
    return value


def _node_ids(file: File, form: str, data: dict[str, list[Any]], count: int, wanted: str | None) -> pa.Array:
    """The names that the file gives its nodes if each has its own, and otherwise their numbers."""
    if form == "Pajek":
        data["id"] = list(range(1, count + 1))
    if wanted is not None:
        if wanted not in data or None in data[wanted]:
            raise file.error(f"not every node has the attribute {wanted!r}; there are {', '.join(data)}")
        return id_array(data[wanted])
    for key in {"GML": ("label", "id"), "GraphML": ("id",), "Pajek": ("name", "id")}[form]:
        if key in data and None not in data[key] and len(set(data[key])) == count:
            return id_array(data[key])
    return pa.array(np.arange(count))
