"""Joining tables and matrices of values to a graph's nodes."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.ids import as_ids, id_array, locate
from graphpert.graph.io import names
from graphpert.graph.io.conditions import Selection
from graphpert.graph.io.networks import python_column
from graphpert.graph.io.numbers import NumberColumn, is_number
from graphpert.graph.io.sources import is_location, open_input
from graphpert.graph.io.table import Matrix, Rows, Table, arrow_table
from graphpert.graph.options import NodeOptions

Mask = NDArray[np.bool_]


def open_nodes(data: Any, ids: pa.Array | None, settings: NodeOptions, what: str) -> Table | Matrix:
    if isinstance(data, Graph):
        own = {"positions": "position", "labels": "block"}.get(what, "")
        chosen = (
            {own: data.node_data[own]} if own in data.node_data and not settings.columns else data.node_data
        )
        columns = {**{key: python_column(values) for key, values in chosen.items()}, "node": data.ids}
        return arrow_table("the graph", pa.table(columns), row_word=None)
    if isinstance(data, Mapping) and not any(names.simplify(str(key)) in names.NODE for key in data):
        values = python_column([v.tolist() if isinstance(v, np.ndarray) else v for v in data.values()])
        return arrow_table(f"the {what}", pa.table({"node": id_array(data), "value": values}), row_word=None)
    if isinstance(data, list | tuple):
        try:
            return Matrix(f"the {what}", np.array(data))
        except ValueError:
            raise InputError(f"the rows of the {what} differ in length") from None
    opened = open_input(data, settings)
    if isinstance(opened, Matrix):
        return opened
    if opened.nodes:
        return opened.nodes
    if ids is not None and is_location(data) and (settled := _settled(opened, ids, settings)) != settings:
        return open_nodes(data, ids, settled, what)
    return opened


def _settled(table: Table, ids: pa.Array, settings: NodeOptions) -> NodeOptions:
    """The graph's ids settle what a file's look leaves open."""

    def are_nodes(cells: Sequence[str]) -> bool:
        return bool(cells) and bool((locate(ids, id_array(cells)) >= 0).all())

    first = table.names if table.has_header else next(iter(table.head), [""])
    if settings.separator is None and table.separator == " " and are_nodes([" ".join(r) for r in table.head]):
        return dataclasses.replace(settings, separator="\t")  # a list of names with spaces in them
    if (
        settings.header is None
        and table.has_header
        and are_nodes(first[:1])
        and first[0] not in table.sample(0)
        and not settings.named_columns()
        and not (len(first) > 2 and are_nodes(first))
        and table.separator is not None
    ):
        return dataclasses.replace(settings, header=False)
    return settings


def _row_numbers(name: str, count: int, ids: pa.Array, what: str) -> NDArray[np.int64]:
    """The row of each node, where row i is the node with id i."""
    rule = f"{name}: without a node column, row i of the {what} is node i"
    if ids.type != pa.int64():
        raise InputError(f"{rule}, but there is a node {ids[-1].as_py()!r}; give a table with a node column")
    rows = ids.to_numpy()
    if rows[0] < 0 or rows[-1] >= count:
        outside = rows[0] if rows[0] < 0 else rows[rows >= count][0]
        raise InputError(f"{rule}, and node {outside} is outside its {count:,} rows, which count from 0")
    return rows


def matrix_rows(matrix: Matrix, ids: pa.Array, settings: NodeOptions, what: str) -> Any:
    """A copy of the nodes' rows, in the order of their numbers."""
    values = matrix.values if sp.issparse(matrix.values) else np.asarray(matrix.values)
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise InputError(f"{matrix.name}: {what} have one row for each node, but the shape is {values.shape}")
    if settings.columns or settings.where or settings.node not in (None, "none"):
        raise InputError(f"{matrix.name}: a matrix has no named columns to choose from")
    rows = _row_numbers(matrix.name, values.shape[0], ids, what)
    values = values.reshape(values.shape[0], -1)
    return (sp.csr_array(values) if sp.issparse(values) else values)[rows]


def matrix_numbers(matrix: Matrix, ids: pa.Array, settings: NodeOptions, what: str, needed: Mask) -> Any:
    values = matrix_rows(matrix, ids, settings, what)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{matrix.name}: {what} are numbers, not {values.dtype}")
    values = values.astype(np.float64, copy=False)
    entries = values.data if sp.issparse(values) else values.ravel()
    odd = np.flatnonzero(~np.isfinite(entries))
    nodes = (
        np.searchsorted(values.indptr, odd, "right") - 1 if sp.issparse(values) else odd // values.shape[1]
    )
    if len(faulty := nodes[needed[nodes] | np.isinf(entries[odd])]):
        raise InputError(f"{matrix.name}: the {what} of node {ids[faulty[0]].as_py()!r} are not all finite")
    return values


def node_column(table: Table, ids: pa.Array | None, settings: NodeOptions, what: str) -> int | None:
    """The column of ids, or None if row i is node i."""
    if settings.node is not None:
        return table.choose(settings.node, ())
    words = {column: names.simplify(table.names[column]) for column in table.filled}

    def share(column: int) -> float:
        sample = table.id_sample(column)
        return float(np.mean(locate(ids, sample) >= 0)) if len(sample) and ids is not None else 0.0

    if usual := [column for name in names.NODE for column, word in words.items() if word == name]:
        # Gephi and graph files keep a name beside the id, and the edges may use either.
        return max([*usual, *(c for c in words if words[c] == "label" and not share(usual[0]))], key=share)
    # Otherwise the ids are in a column that can be spared, most likely the first, or in a data frame's index.
    value_names = {*names.AXES[0], *names.AXES[1], *names.LABEL, *map(names.simplify, settings.columns)} - {
        "label"
    }
    indexes = [c for c in words if table.has_header and words[c] in names.ROW_NUMBER]
    others = [c for c in words if c not in indexes]
    spare = others if len(others) > 1 + (what == "positions") else []
    first = [c for c in spare[:1] if words[c] not in value_names]
    counters = [c for c in indexes if table.sample(c) == list(map(str, range(len(table.head))))]
    # Any column may be an attribute or a signal, so there it takes more to show that one holds ids.
    least = 0.5 if what in ("positions", "labels") else 1
    later = [c for c in spare[1:][-20:] if table.has_header and words[c] not in value_names]
    later = [c for c in later if len(set(table.sample(c))) == len(table.head) > 2 and share(c) >= least]
    preferred = [*(c for c in indexes if c not in counters), *first, *later, *counters]
    return max((c for c in preferred if _could_be_ids(table.sample(c), share(c))), key=share, default=None)


def _could_be_ids(sample: Sequence[str], share_in_graph: float) -> bool:
    """Values repeat or have fractions, and ids do neither."""
    whole = all(value.lstrip("-").isdigit() or not is_number(value) for value in sample)
    return len(set(sample)) > 0.7 * len(sample) and (whole or share_in_graph > 0.5)


def _other_columns(table: Table, node: int | None) -> list[int]:
    counters = names.ROW_NUMBER if table.has_header else ()
    return [c for c in table.filled if c != node and names.simplify(table.names[c]) not in counters]


def _position_columns(table: Table) -> list[int]:
    for x_names, y_names in zip(names.AXES[0], names.AXES[1], strict=True):
        if (x := table.usual([x_names])) is not None and (y := table.usual([y_names])) is not None:
            return [x, y] if (z := table.usual(names.AXES[2])) is None else [x, y, z]
    return [column for column in [table.usual(("pos", "position", "coordinates"))] if column is not None]


def value_columns(table: Table, node: int | None, settings: NodeOptions, what: str) -> list[int]:
    if settings.columns:
        return [table.find(name) for name in settings.columns]
    columns = _other_columns(table, node)
    if what == "positions":
        if named := _position_columns(table):
            return named
        if table.has_header and (len(columns) > 2 or table.row_word is None) and len(table.names) > 2:
            raise table.error(
                f"which of {table.listing(columns)} are the coordinates? "
                f"Call them x and y, or name them with {names.CHOOSE_COLUMNS}"
            )
        if len(columns) == 1 and table.sample(columns[0]):
            raise table.error(f"positions need two coordinates, but there is only {table.listing(columns)}")
    elif table.has_header:  # a node's name is no attribute
        columns = [c for c in columns if names.simplify(table.names[c]) not in names.NODE]
    if not columns:
        raise table.error(f"there are no {what}")
    return columns


def label_column(table: Table, node: int | None, settings: NodeOptions) -> int:
    columns = [table.find(name) for name in settings.columns] or _other_columns(table, node)
    if len(columns) > 1 and not settings.columns:
        usual = [c for name in names.LABEL for c in columns if names.simplify(table.names[c]) == name]
        # A label that each node has to itself is a name.
        columns = [c for c in usual if len(set(table.sample(c))) < len(table.head)][:1] or columns
    if not columns:
        raise table.error("there are no labels")
    if len(columns) > 1:
        raise table.error(
            f"which of {table.listing()} holds the labels? Name one with {names.CHOOSE_COLUMNS}"
        )
    return columns[0]


def all_rows(table: Table, columns: Sequence[int | None], settings: NodeOptions, what: str) -> Rows:
    parts = list(Selection(table, settings.where).batches(c for c in columns if c is not None))
    if not parts:
        raise table.error(f"there are no {what}")
    return Rows.join(parts)


def rows_by_node(
    table: Table,
    node: int | None,
    columns: Sequence[int],
    ids: pa.Array,
    settings: NodeOptions,
    what: str,
    needed: Mask,
) -> Rows:
    """One row for each node, in the order of their numbers. It is null for a node that the table lacks."""
    rows = all_rows(table, [node, *columns], settings, what)
    if node is None:
        order = _row_numbers(table.name, len(rows), ids, what)
        if table.doubtful_header and not table.has_header and len(rows) == order[-1] + 2:
            raise table.error(
                f"the first row is ambiguous: {table.head[0][0]!r} could be the name of a column or belong to "
                "node 0. Add a node column, or settle it with the file's header option"
            )
    else:
        numbers = locate(ids, as_ids(rows.ids(node)))
        listed = np.flatnonzero(numbers >= 0)
        order = np.full(len(ids), -1)
        order[numbers[listed[::-1]]] = listed[::-1]
        if (absent := needed & (order < 0)).any():
            more = f", nor for {absent.sum() - 1:,} more" if absent.sum() > 1 else ""
            first = ids[int(absent.argmax())].as_py()
            guessed = settings.node is None and names.simplify(table.names[node]) not in names.NODE
            advice = "; if it holds no ids, set the file's node option to their column, or to none" * guessed
            raise table.error(f"{table.label(node)} has no row for node {first!r}{more}{advice}")
        for row in listed[order[numbers[listed]] != listed]:
            if any(rows.value(c, row) != rows.value(c, order[numbers[row]]) for c in columns):
                raise rows.error(row, f"node {rows.value(node, row)!r} is listed again, with other values")
    present = pa.array(order, mask=order < 0)
    return Rows(table, {c: rows.columns[c].take(present) for c in columns}, rows.numbers[order])


def numbers_by_node(rows: Rows, column: int, ids: pa.Array, needed: Mask) -> Floats:
    """A column of numbers, or of equally long lists of them, as a matrix. Gaps that are allowed are NaN."""
    values, label = rows.columns[column], rows.table.label(column)
    owner, width = np.arange(len(ids)), 1
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        width = max(int(lengths.max()), 1)
        if (short := (lengths < width) & (needed | (lengths > 0))).any():
            row = int(short.argmax())
            raise rows.error(
                row, f"{label} of node {ids[row].as_py()!r} has {lengths[row]} values, not {width}"
            )
        owner = owner.repeat(lengths)
        rows = Rows(rows.table, {column: values.flatten()}, rows.numbers[owner])
    matrix = np.full((len(ids), width), np.nan)
    matrix[owner[::width]] = (
        NumberColumn(column)
        .finite(rows, lambda row: f"{label} of node {ids[owner[row]].as_py()!r}", optional=~needed[owner])
        .reshape(-1, width)
    )
    return matrix


def declared_attributes(nodes: Table, numbers: NDArray[np.int32]) -> dict[str, NDArray[Any]]:
    """The attributes in a graph's own table of nodes, whose rows have these node numbers.

    Attributes that make up coordinates also give `position`, which is NaN for a node without them.
    """
    if len(nodes.names) == 1:
        return {}
    rows = Rows.join(list(nodes.batches(range(len(nodes.names)))))
    order = np.argsort(numbers)
    rows = Rows(nodes, {column: values.take(order) for column, values in rows.columns.items()}, order)

    def as_numbers(column: int) -> Floats:
        return numbers_by_node(rows, column, rows.columns[0], np.zeros(len(rows), bool))

    data = {}
    for column, values in list(rows.columns.items())[1:]:
        with contextlib.suppress(InputError):  # of nested values, only vectors are of use
            nested = pa.types.is_nested(values.type)
            data[nodes.names[column]] = (
                as_numbers(column) if nested else values.to_numpy(zero_copy_only=False)
            )
    data.pop("position", None)
    with contextlib.suppress(InputError):  # so named, but no coordinates
        axes = [as_numbers(column) for column in _position_columns(nodes)]
        if sum(axis.shape[1] for axis in axes) > 1:
            data["position"] = np.column_stack(axes)
    return data
