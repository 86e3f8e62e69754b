"""GraphML, GML and Pajek files."""

import contextlib
import html
import math
import re
import tempfile
import warnings
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from graphpert.graph.ids import id_array
from graphpert.graph.io.files import File
from graphpert.graph.io.networks import attribute_columns, network_table, python_column
from graphpert.graph.io.table import Table
from graphpert.graph.options import TableOptions

# igraph sorts the ends of undirected edges, which would hide a listing of each edge both ways, so it is told
# that every graph is directed. The other rewrites keep what it would drop or refuse.
_GML_REWRITES = (
    ("directed", r"directed\s+[01]\b", ""),
    ("graph", r"graph\s*\[", "graph [ directed 1 "),
    (".E", r"\.E(?=[+-]\d)", "E"),
    ("NAN", r"weight\s+NAN\b", 'weight "NaN"'),
    ("pos", r"pos(\s+\S+)\s+pos(\s+\S+)(?!\S|\s+pos\s)", r"x\2 y\3"),
    ("graphics", r"graphics\s*\[\s*x(\s+\S+)\s+y(\s+\S+)", r"x\2 y\3 graphics ["),
)


def read_with_igraph(file: File, form: str, options: TableOptions) -> Table:
    """`form` is "GML" or "Pajek". NetworkX refuses or misreads many such files."""
    igraph = file.optional_library("igraph", form)
    with file.text(options.encoding) as stream:
        text = _tidy_gml(stream.read()) if form == "GML" else _tidy_pajek(file, stream.read())
    with tempfile.TemporaryFile() as copy, warnings.catch_warnings():  # igraph reads only real files
        warnings.simplefilter("ignore")  # about attributes that it skips
        copy.write(text.encode() + b"\n")
        copy.seek(0)
        with file.parsing(form):
            graph = getattr(igraph.Graph, f"Read_{form}")(copy)

    def columns(items: Any) -> dict[str, pa.Array]:
        return {key: python_column([_cleaned(value) for value in items[key]]) for key in items.attributes()}

    node_data = columns(graph.vs)
    if form == "Pajek" or "id" not in node_data:
        node_data["id"] = pa.array(np.arange(graph.vcount()) + (form == "Pajek"))
    ids = _node_ids(file, node_data, "name" if form == "Pajek" else "label", options.node_id)
    ends = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T.copy()
    return network_table(file.name, ids, list(ends), columns(graph.es), node_data)


def _tidy_gml(text: str) -> str:
    for sign, pattern, replacement in _GML_REWRITES:
        if sign in text:
            text = re.sub(rf'("[^"]*")|{pattern}', lambda m, new=replacement: m[1] or m.expand(new), text)  # type: ignore[misc]
    return text


def _tidy_pajek(file: File, text: str) -> str:
    if not re.search(r"(?im)^[ \t]*\*(arcs|edges|matrix)", text):
        raise file.error("there is no section of *Edges or *Arcs; is the file cut short?")
    return re.sub(r"(?im)^[ \t]*\*(?:arcs|edges)(list)?\b.*", r"*Arcs\1", text)


def _cleaned(value: Any) -> Any:
    """igraph fills gaps with NaN or empty text, and leaves most character entities."""
    if isinstance(value, str):
        return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), value) or None
    return None if math.isnan(value) else value


def _node_ids(file: File, data: dict[str, pa.Array], name: str, wanted: str | None) -> pa.Array:
    """The nodes' `name` attribute if each has its own, and otherwise their `id`."""
    if wanted is None:
        named = name in data and not data[name].null_count and len(data[name].unique()) == len(data[name])
        wanted = name if named else "id"
    if wanted not in data or data[wanted].null_count:
        raise file.error(f"not every node has the attribute {wanted!r}; there are {', '.join(data)}")
    return id_array(data[wanted].to_pylist())


def read_graphml(file: File, options: TableOptions) -> Table:
    """Nested graphs are flattened. igraph is not used: it refuses what NetworkX writes for mixed weights."""
    keys: dict[str, ElementTree.Element] = {}
    records: dict[str, list[dict[str, Any]]] = {"node": [], "edge": []}
    ends: list[str] = []
    # XML declares its own encoding, unless the user knows better.
    opened = file.binary() if options.encoding == TableOptions.encoding else file.text(options.encoding)
    with opened as stream, file.parsing("GraphML"):
        for tag, element in _elements(stream):
            if tag == "key":
                keys[element.attrib["id"]] = element
            elif tag == "hyperedge":
                raise file.error("hyperedges are not supported")
            else:
                record = _record(element, keys) if len(element) else {}
                if tag == "node":
                    record["id"] = element.attrib["id"]
                else:
                    ends += element.attrib["source"], element.attrib["target"]
                records[tag].append(record)
                element.clear()
    position = {record["id"]: number for number, record in enumerate(records["node"])}
    for node in ends:
        if node not in position:
            position[node] = len(records["node"])
            records["node"].append({"id": node})
    node_data, edge_data = (_typed_columns(records[tag], tag, keys) for tag in ("node", "edge"))
    numbers = np.array([position[node] for node in ends], np.int64)
    ids = _node_ids(file, node_data, "id", options.node_id) if position else id_array([])
    return network_table(file.name, ids, [numbers[0::2], numbers[1::2]], edge_data, node_data)


def _elements(stream: IO[Any]) -> Iterator[tuple[str, ElementTree.Element]]:
    names = ("key", "node", "edge", "hyperedge")
    spaces = (
        "",
        "{http://graphml.graphdrawing.org/xmlns}",
        "{http://graphml.graphdrawing.org/xmlns/graphml}",
    )
    tags = {space + name: name for space in spaces for name in names}
    for _, element in ElementTree.iterparse(stream):
        if element.tag in tags:
            yield tags[element.tag], element


def _record(element: ElementTree.Element, keys: dict[str, ElementTree.Element]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for data in element:
        if len(data) and (place := data.find("*/{*}Geometry")) is not None:  # as yEd draws a node
            record |= {"x": place.get("x"), "y": place.get("y"), "label": data.findtext("*/{*}NodeLabel")}
        elif (key := data.get("key")) and data.text and (text := data.text.strip()):
            record[keys[key].get("attr.name", key) if key in keys else key] = text
    return record


def _typed_columns(
    records: list[dict[str, Any]], tag: str, keys: dict[str, ElementTree.Element]
) -> dict[str, pa.Array]:
    """A column with a value that does not fit its declared type stays text, to be reported if it is used."""
    columns = attribute_columns(records)
    for key_id, key in keys.items():
        name = key.get("attr.name", key_id)
        if key.get("for", "all") not in (tag, "all") or (tag, name) == ("node", "id"):
            continue
        if default := key.findtext("{*}default", "").strip():
            values = columns.get(name, pa.nulls(len(records)))
            columns[name] = values.cast(pa.string()).fill_null(default)
        kind = {"int": "int64", "long": "int64", "float": "double", "double": "double", "boolean": "bool"}
        if name in columns and columns[name].type == pa.string() and key.get("attr.type") in kind:
            with contextlib.suppress(pa.ArrowInvalid):
                columns[name] = columns[name].cast(kind[key.attrib["attr.type"]])
    return columns
