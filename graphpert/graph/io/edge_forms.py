"""Files of edges that look like plain tables but are not."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.graph.ids import as_ids, id_array
from graphpert.graph.io.delimited import read_delimited
from graphpert.graph.io.files import File
from graphpert.graph.io.names import KNOWN, simplify
from graphpert.graph.io.numbers import NumberColumn, is_number
from graphpert.graph.io.table import Batch, Matrix, Rows, Table
from graphpert.graph.options import TableOptions


def read_attribute_lists(file: File, head: str, options: TableOptions) -> Table:
    """Lines such as `1 2 {'weight': 0.5}`, which is how NetworkX writes an edge list."""
    halves = read_delimited(file, dataclasses.replace(options, separator="{", header=False))
    if len(halves.names) != 2:
        raise file.error("expected two nodes and their {attributes} on each line")
    keys = list(dict.fromkeys(re.findall(r"(?:\{|, )'([\w ]+)': ", head)))
    if "weight" not in keys:
        with file.text(options.encoding) as stream:
            blocks = iter(lambda: stream.read(1 << 22) + stream.readline(), "")
            keys += ["weight"] * any("'" in block and "'weight': " in block for block in blocks)
    names = ["source node", "target node", *keys]

    def attribute(text: pa.Array, key: str) -> pa.Array:
        value = r"""(?:np\.\w+\()?(?:'(?P<text>[^']*)'|"(?P<quoted>[^"]*)"|(?P<bare>[^,})]*))"""
        found = pc.extract_regex(text, rf"(?:^|, )'{key}': {value}")
        values = pc.binary_join_element_wise(*found.flatten(), "")
        return values.fill_null("1") if key == "weight" else values

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        for rows in halves.batches([0, 1]):
            ends = pc.ascii_split_whitespace(
                pc.ascii_rtrim_whitespace(pc.replace_substring(rows.columns[0], ",", " "))
            )
            whole = pc.and_(pc.equal(pc.list_value_length(ends), 2), pc.ends_with(rows.columns[1], "}"))
            if whole.false_count:
                raise rows.error(pc.index(whole, False).as_py(), "expected two nodes and their {attributes}")
            yield (
                {
                    c: pc.list_element(ends, c) if c < 2 else attribute(rows.columns[1], names[c])
                    for c in columns
                },
                rows.numbers,
            )

    return Table(file.name, names, read, [])


def with_two_sides(table: Table) -> Table:
    """A bipartite KONECT list numbers each side from 1, so its two columns never name the same node."""

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        for values, numbers in table.read(columns):
            for column in {0, 1} & set(values):
                values[column] = pc.replace_substring_regex(
                    values[column], "^(.)", ("left", "right")[column] + r" \1"
                )
            yield values, numbers

    return dataclasses.replace(table, read=read)


def as_adjacency(table: Table) -> tuple[Matrix, pa.Array | None] | None:
    """The matrix and its nodes' ids, if the table is an adjacency matrix rather than a list of edges."""
    width = len(table.names)
    if width < 3 or table.nodes or not table.head:
        return None
    top = table.names if table.has_header else table.head[0]
    left = [row[0] for row in table.head[not table.has_header :]]
    labelled = not is_number(top[0]) and len(left) > 1 and list(top[1 : len(left) + 1]) == left
    if labelled and width < 5 and top[1] == "0" and table.head[0][1] not in ("0", "0.0", ""):
        return None  # a few edges, with the row and column numbers of a data frame
    if not labelled and not (
        (len(table.head) == width or (width > 30 and len(table.head) < width))
        and all(is_number(cell) for row in table.head[:10] for cell in row)
        and not any(len(word) > 1 and word in KNOWN for word in map(simplify, table.names))
    ):
        return None
    rows = Rows.join(list(table.batches(range(width))))
    if labelled and not table.has_header:
        rows = rows.filter(np.arange(len(rows)) > 0)
    if len(rows) != width - labelled:
        if labelled:
            raise table.error(
                f"an adjacency matrix is square, but this has {len(rows)} rows and {width - 1} columns"
            )
        return None
    values = np.column_stack([_entries(rows, column) for column in range(labelled, width)])
    if labelled:
        ids = as_ids(rows.required(0, "the node"))
        if not ids.equals(id_array(top[1:])):
            raise table.error("an adjacency matrix names its rows and its columns alike, in the same order")
        return Matrix(table.name, values), ids
    # A few edges with a few columns are square by chance.
    signs = [np.array_equal(values, values.T), not values.diagonal().any()]
    if not (all(signs) if width < 5 else any(signs) or width > 8):
        return None
    return Matrix(table.name, values), id_array(table.names) if table.has_header else None


def _entries(rows: Rows, column: int) -> np.ndarray:
    """An empty cell of a matrix is no edge."""
    entries, present = np.zeros(len(rows)), ~rows.missing(column)
    entries[present] = NumberColumn(column).finite(
        rows.filter(present), lambda _: f"the entry in {rows.table.label(column)}"
    )
    return entries
