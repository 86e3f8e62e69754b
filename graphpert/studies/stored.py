"""Tables on their way into and out of a step, which stores plain arrays only."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphpert.engine.study import Arrays
from graphpert.graph.read import read_edge_rows
from graphpert.studies.inputs import GraphFile


def pack_tables(tables: Mapping[str, pa.Table]) -> Arrays:
    """Each table as the bytes of an Arrow stream."""
    packed = {}
    for name, table in tables.items():
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        packed[name] = np.frombuffer(sink.getvalue(), np.uint8)
    return packed


def unpack_tables(arrays: Arrays) -> dict[str, pa.Table]:
    return {name: pa.ipc.open_stream(pa.py_buffer(data)).read_all() for name, data in arrays.items()}


def listed_edges(file: GraphFile | None) -> pa.Table | None:
    """A file's rows as they are written, for a list of edges that is not a graph of its own."""
    if file is None:
        return None
    ids, source, target, weight = read_edge_rows(file.unchanged_path(), **file.options())
    columns = {"source": ids.take(source), "target": ids.take(target)}
    return pa.table(columns if weight is None else columns | {"weight": weight})
