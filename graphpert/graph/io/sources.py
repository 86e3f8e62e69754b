"""The one way in: any supported file or object as a table or a matrix."""

import io
import math
import os
import re
import sys
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from graphpert.errors import InputError
from graphpert.graph.core import Graph
from graphpert.graph.io.delimited import read_delimited
from graphpert.graph.io.edge_forms import read_attribute_lists, with_two_sides
from graphpert.graph.io.files import File
from graphpert.graph.io.graph_files import read_graphml, read_with_igraph
from graphpert.graph.io.networks import from_graph, from_networkx, python_column
from graphpert.graph.io.parquet import folder_parts, read_parquet
from graphpert.graph.io.table import Matrix, Table, arrow_table
from graphpert.graph.io.workbooks import read_workbook
from graphpert.graph.options import NodeOptions, TableOptions
from graphpert.limits import require_memory

# Names mislead (.xml, .net, .txt, a URL with none), so a format is known by how its files begin.
_NETWORKS = {
    "GML": r'\A(\s*(#.*\n|[A-Za-z]+\s+("[^"]*"|[\d.]+)\s))*\s*graph\s*\[',
    "Pajek": r"(?im)^\s*\*vertices\s+\d",
}
_UNREAD = {
    r"\A\s*<(\?xml|!DOCTYPE|html|gexf)": "a web page, or XML other than GraphML",
    r'\A\s*(\{\s*"|\[\s*[\[{])': "JSON",
    r"\A\s*(strict\s+)?(di)?graph\b[^\n,;]*\{": "Graphviz DOT",
    r"(?m)^p (edge|sp|col|max) \d+ \d+": "DIMACS",
}


def is_location(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def open_input(source: Any, options: TableOptions) -> Table | Matrix:
    if is_location(source):
        return _open_file(File(os.fspath(source)), options)
    if isinstance(source, Graph):
        return from_graph(source)
    if sp.issparse(source) or (isinstance(source, np.ndarray) and source.dtype.names is None):
        return Matrix("the matrix", source)
    # An object of a library's class means that the library is imported already.
    if (networkx := sys.modules.get("networkx")) and isinstance(source, networkx.Graph):
        return from_networkx(source)
    if networkx and isinstance(source, networkx.reportviews.OutEdgeView):
        source = list(source.data())
    if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(source), options)
    if hasattr(source, "__arrow_c_stream__"):
        return arrow_table("the table", pa.table(source))
    if isinstance(source, np.ndarray):
        source = {name: source[name] for name in source.dtype.names or ()}
    if isinstance(source, Mapping) and _equally_long(source.values()):
        return arrow_table("the table", pa.table({str(k): python_column(v) for k, v in source.items()}))
    if (
        isinstance(source, Iterable)
        and not isinstance(source, Mapping)
        and _equally_long(rows := list(source))
    ):
        if len(rows[0]) == 3 and all(isinstance(row[2], Mapping) for row in rows):
            from networkx import MultiDiGraph  # as its `edges(data=True)` gives them

            return from_networkx(MultiDiGraph(rows), "the list")
        columns = {str(c): python_column(values) for c, values in enumerate(zip(*rows, strict=True))}
        return arrow_table("the list", pa.table(columns), has_header=False)
    raise InputError(
        f"cannot read this {type(source).__name__}: give a path, a NetworkX graph, a matrix, an Arrow, pandas "
        "or polars table, or rows or columns of equal length"
    )


def _equally_long(items: Iterable[Any]) -> bool:
    lengths = {len(item) if isinstance(item, list | tuple | np.ndarray) else 0 for item in items}
    return len(lengths) == 1 and 0 not in lengths


def _from_pandas(frame: Any, options: TableOptions) -> Table:
    def column(values: Any) -> pa.Array:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):  # mixed types, tuples or huge integers
            return python_column([None if gone else v for v, gone in zip(values, values.isna(), strict=True)])

    names = [str(name) for name in frame.columns]
    columns = [column(values) for _, values in frame.items()]
    index = frame.index
    if len(names) > 1 and list(frame.columns) == list(index[: len(names) + 1]) != list(range(len(names))):
        names, columns = ["", *names], [column(index.to_flat_index()), *columns]  # an adjacency matrix
    elif all(index.names):
        levels = [name for name in index.names if name not in frame.columns]
        names += map(str, levels)
        columns += [column(index.get_level_values(name)) for name in levels]
    elif isinstance(options, NodeOptions):  # the index may hold the ids
        names, columns = [*names, "index"], [*columns, column(index.to_flat_index())]
    has_header = names != list(map(str, range(len(names))))
    return arrow_table("the table", pa.table(columns, names=names), has_header=has_header)


def _open_file(file: File, options: TableOptions) -> Table | Matrix:
    if file.is_folder:
        return read_parquet(file, folder_parts(file))
    with file.binary() as stream:
        start = stream.read(1 << 14)
    if start.startswith(b"PAR1\x15"):
        return read_parquet(file, {file: {}})
    if start.startswith(b"\x93NUMPY"):
        with file.binary() as stream, file.parsing("a NumPy array"):
            return Matrix(file.name, _load_array(file, stream))
    if start.startswith(b"PK\x03\x04"):
        return _read_archive(file, options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(file, options)
    if re.match(rb"(?s)\W*<(.*<)?graphml\b", start.replace(b"\0", b"")):
        return read_graphml(file, options)
    if re.match(rb"\x80[\x02-\x05]", start):
        raise file.error("pickles can run code, so they are never read; save it as CSV, Parquet or .npz")
    with file.text(options.encoding) as text:
        head = text.read(1 << 14)
    if not head:
        raise file.error("the file is empty")
    if re.match(r"(?i)\s*%+\s*MatrixMarket", head) or re.search(r"(?i)\.mtx(\.gz)?$", file.name):
        return _read_matrix_market(file, options)
    for form, pattern in _NETWORKS.items():
        if re.search(pattern, head) or re.search(rf"(?i)\.{form}(\.gz)?$", file.name):
            return read_with_igraph(file, form, options)
    for pattern, form in _UNREAD.items():
        if re.search(pattern, head):
            raise file.error(f"this is {form}, which is not a supported format; save it as CSV or GraphML")
    if re.match(r"(\s*#.*\n)*\s*[^{\n]+[ \t,]\{('.*)?\}\s*(\n|$)", head) and options.separator is None:
        return read_attribute_lists(file, head, options)
    table = read_delimited(file, options)
    return with_two_sides(table) if re.match(r"% bip\b", head) else table


def _load_array(file: File, stream: Any) -> np.ndarray:
    version = np.lib.format.read_magic(stream)
    read_header = (
        np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise file.error("the array holds pickled objects, which can run code and so are never read")
    require_memory(math.prod(shape) * dtype.itemsize, f"{file.name}: an array of shape {shape}")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _read_archive(file: File, options: TableOptions) -> Table | Matrix:
    with file.binary() as stream, zipfile.ZipFile(stream) as archive:
        members = archive.namelist()
        if all(member.endswith(".npy") for member in members):
            with file.parsing("a .npz file"):
                if "format.npy" in members:
                    require_memory(sum(item.file_size for item in archive.infolist()), file.name)
                    stream.seek(0)
                    matrix = sp.load_npz(stream)  # which never unpickles
                    if hasattr(matrix, "check_format"):
                        matrix.check_format()
                    return Matrix(file.name, matrix)
                if len(members) == 1:
                    return Matrix(file.name, _load_array(file, archive.open(members[0])))
            raise file.error(
                f"expected one array, or a matrix from scipy.sparse.save_npz, but found {', '.join(members[:8])}"
            )
    if "[Content_Types].xml" in members or "mimetype" in members:
        return read_workbook(file, options)
    raise file.error("this is a zip archive; unpack it first")


def _read_matrix_market(file: File, options: TableOptions) -> Matrix:
    from scipy.io import mminfo, mmread

    with file.text(options.encoding) as stream:
        banner = re.sub(r"(?i)^%+\s*MatrixMarket", "%%MatrixMarket", stream.read(1 << 14).lstrip())
        content = (banner + stream.read() + "\n").encode()
    with file.parsing("Matrix Market"):
        entries = mminfo(io.BytesIO(content))[2]
        require_memory(16 * entries, f"{file.name}: a matrix of {entries:,} entries")
        return Matrix(file.name, mmread(io.BytesIO(content), spmatrix=False))
