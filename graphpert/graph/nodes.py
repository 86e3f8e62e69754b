"""Finding nodes by id, and reading what belongs to them: positions, attributes, labels, signals and lists.

Every reader takes the same sources: a table with a node column (a file, or an Arrow, pandas or polars table),
a matrix whose row i is the node with id i, a dict by node, or a graph whose nodes have attributes.
Their options are those of `NodeOptions`. Rows for nodes that the graph lacks are passed over.
"""

import bisect
import contextlib
import dataclasses
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.ids import Numbering, as_ids, id_array
from graphpert.graph.io import names
from graphpert.graph.io.conditions import Selection
from graphpert.graph.io.networks import python_column
from graphpert.graph.io.numbers import NumberColumn, is_number
from graphpert.graph.io.sources import is_location, open_input
from graphpert.graph.io.table import Matrix, Rows, Table, arrow_table
from graphpert.graph.options import NodeOptions


class HasIds(Protocol):
    @property
    def ids(self) -> pa.Array: ...


def find_nodes(ids: pa.Array, wanted: Iterable[Any]) -> NDArray[np.int64]:
    """The node numbers of the `wanted` ids, which are typed text or Python values, in their order.

    A few ids cost O(log n) each. Raises InputError, naming the node, if one is not among `ids`.
    """
    wanted = id_array(wanted) if not isinstance(wanted, pa.Array) else as_ids(wanted)
    numbers = _locate(ids, wanted)
    if (unknown := numbers < 0).any():
        more = f" (nor are {unknown.sum() - 1:,} more)" if unknown.sum() > 1 else ""
        raise InputError(
            f"node {wanted[int(unknown.argmax())].as_py()!r} is not in the graph{more}; its ids look like "
            + ", ".join(map(repr, ids[:3].to_pylist()))
        )
    return numbers


def _locate(ids: pa.Array, wanted: pa.Array) -> NDArray[np.int64]:
    """Each wanted id's position among the ascending `ids`, or -1."""
    if ids.type == wanted.type == pa.int64():
        known, sought = ids.to_numpy(), wanted.to_numpy()
        found = np.searchsorted(known, sought).clip(max=len(known) - 1)
        return np.where(known[found] == sought, found, -1)
    if len(wanted) * 500 < len(ids):
        return np.array([_bisect(ids, str(value)) for value in wanted.to_pylist()], np.int64)
    found = pc.index_in(wanted.cast(pa.string()), ids.cast(pa.string()))
    return found.fill_null(-1).to_numpy().astype(np.int64)


def _bisect(ids: pa.Array, text: str) -> int:
    value = id_array([text])[0].as_py() if ids.type == pa.int64() else text
    if isinstance(value, str) and ids.type == pa.int64():
        return -1
    position = bisect.bisect_left(ids, value, key=lambda item: item.as_py())
    return position if position < len(ids) and ids[position].as_py() == value else -1


def read_node_matrix(
    data: Any, graph: HasIds, /, *, what: str = "attributes", **options: Any
) -> Floats | sp.csr_array:
    """Finite floats whose row i belongs to node number i: two-dimensional, and CSR if `data` is sparse.

    `what` names the values in messages. "positions" are always dense, and are the columns named x and y
    (and z), or longitude and latitude, where there are such. Otherwise all columns but the node's are read.
    With `data` None, the values are the graph's own `node_data`.

    Raises InputError if a node has no row or several, or if a value is not a finite number.
    """
    settings = NodeOptions.of(options)
    opened = _open(graph if data is None else data, settings, what)
    if isinstance(opened, Matrix):
        values = _matrix_rows(opened, graph.ids, what, settings)
        if values.dtype.kind not in "biuf":
            raise InputError(f"{opened.name}: {what} are numbers, not {values.dtype}")
        values = values.astype(np.float64)
        values = values.toarray() if sp.issparse(values) and what == "positions" else values
        if not np.isfinite(values.data if sp.issparse(values) else values).all():
            node = graph.ids[int(np.isfinite(values.sum(axis=1)).argmin())].as_py()
            raise InputError(f"{opened.name}: the {what} of node {node!r} are not all finite numbers")
    else:
        node = _node_column(opened, graph.ids, settings, least=2 if what == "positions" else 1)
        columns = [opened.find(name) for name in settings.columns] or _value_columns(opened, node, what)
        rows = _rows_by_node(opened, node, columns, graph.ids, what, settings)
        values = np.column_stack([_numbers(rows, column, graph.ids) for column in columns])
    if what == "positions" and values.shape[1] > 3:
        raise InputError(f"{opened.name}: positions have at most 3 coordinates, not {values.shape[1]}")
    return values if sp.issparse(values) else np.ascontiguousarray(values)


def read_node_table(data: Any, /, *, what: str = "positions", **options: Any) -> tuple[pa.Array, Any]:
    """As `read_node_matrix`, where there is no graph yet: the ascending ids that `data` has, and their values."""
    settings = NodeOptions.of(options)
    opened = _open(data, settings, what)
    if isinstance(opened, Matrix):
        ids = pa.array(np.arange(opened.values.shape[0]))
    else:
        node = _node_column(opened, id_array([""]), settings, least=2 if what == "positions" else 1)
        numbering, count = Numbering(1), 0
        for rows in Selection(opened, settings.where).batches([node or 0]):
            count += len(rows)
            numbering.add(
                0,
                pa.array(np.arange(count - len(rows), count))
                if node is None
                else rows.required(node, "the node"),
            )
        ids = numbering.finish()[0]
    return ids, read_node_matrix(data, types.SimpleNamespace(ids=ids), what=what, **options)


def read_labels(data: Any, graph: HasIds, /, **options: Any) -> NDArray[Any]:
    """Each node's label, by node number: int64 if all are plain integers, else fixed-width text.

    Raises InputError if a node has no label or several.
    """
    settings = NodeOptions.of(options)
    opened = _open(graph if data is None else data, settings, "labels")
    if isinstance(opened, Matrix):
        values = _matrix_rows(opened, graph.ids, "labels", settings)
        if values.shape[1] != 1 or sp.issparse(values):
            raise InputError(f"{opened.name}: labels are one value for each node, not {values.shape[1]}")
        rows = Rows(
            arrow_table(opened.name, pa.table({"label": []})),
            {0: python_column(values[:, 0])},
            np.arange(len(values)),
        )
        column = 0
    else:
        node = _node_column(opened, graph.ids, settings, least=1)
        free = [opened.find(name) for name in settings.columns] or _other_columns(opened, node)
        usual = [c for name in names.LABEL for c in free if names.simplify(opened.names[c]) == name]
        if opened.row_word is None and len(usual) > 1 and opened.names[usual[0]] == "label":
            usual.pop(0)  # in a graph file, a node's label is its name
        if len(free) != 1 and (settings.columns or not usual):
            raise opened.error(f"which of {opened.listing()} holds the labels? Name it with `columns`")
        column = (usual or free)[0]
        rows = _rows_by_node(opened, node, [column], graph.ids, "label", settings)
    if (missing := rows.missing(column)).any():
        raise rows.error(
            int(missing.argmax()), f"node {graph.ids[int(missing.argmax())].as_py()!r} has no label"
        )
    labels = as_ids(rows.columns[column])
    return labels.to_numpy().copy() if labels.type == pa.int64() else np.array(labels.to_pylist(), str)


def read_node_list(data: Any, graph: HasIds, /, **options: Any) -> NDArray[np.int64]:
    """The node numbers of listed ids, in order and without repeats. A file has a column of them, or one row.

    Raises InputError if there are none, or if one is not in the graph.
    """
    settings = NodeOptions.of(options)
    if is_location(data) or hasattr(data, "columns"):
        opened = open_input(data, settings)
        if isinstance(opened, Table):
            numbers = _listed_nodes(data, opened, graph.ids, settings)
        else:
            numbers = find_nodes(graph.ids, np.ravel(opened.values))
    else:
        numbers = find_nodes(graph.ids, data)
    if not len(numbers):
        raise InputError("the list of nodes is empty")
    return numbers[np.sort(np.unique(numbers, return_index=True)[1])]


def _listed_nodes(data: Any, table: Table, ids: pa.Array, settings: NodeOptions) -> NDArray[np.int64]:
    table = _settle_header(data, table, ids, settings)
    node = table.choose(settings.node, names.NODE)
    columns = table.filled if len(table.head) == 1 and not table.has_header else table.filled[:1]
    found = []
    for rows in Selection(table, settings.where).batches(columns := columns if node is None else [node]):
        for column in columns:
            wanted = as_ids(rows.required(column, "the node"))
            found.append(_locate(ids, wanted))
            if (unknown := found[-1] < 0).any():
                row = int(unknown.argmax())
                raise rows.error(row, f"node {wanted[row].as_py()!r} is not in the graph")
    if not found:
        raise table.error("no nodes are listed")
    return np.concatenate(found)


def _settle_header(data: Any, table: Table, ids: pa.Array, settings: NodeOptions) -> Table:
    """Beside a graph there is no doubt: a first row that starts with one of its nodes is data."""
    if settings.header is not None or not is_location(data) or not table.names:
        return table
    first = table.names[0] if table.has_header else table.head[0][0]
    is_node = _locate(ids, id_array([first]))[0] >= 0
    if table.has_header and is_node and names.simplify(first) not in names.NODE:
        settled = open_input(data, dataclasses.replace(settings, header=False))
        return settled if isinstance(settled, Table) and first not in table.sample(0) else table
    return table


def _open(data: Any, settings: NodeOptions, what: str) -> Table | Matrix:
    if isinstance(data, Graph):
        own = {"positions": "position", "labels": "block"}.get(what)
        if own in data.node_data and not settings.columns:
            data = {"node": data.ids, own: data.node_data[own]}
        else:
            data = {**data.node_data, "node": data.ids}
        columns = {key: python_column(list(v) if getattr(v, "ndim", 1) > 1 else v) for key, v in data.items()}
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
    return opened.nodes or opened if isinstance(opened, Table) else opened


def _row_numbers(name: str, count: int, ids: pa.Array, what: str) -> NDArray[np.int64]:
    """The row of each node, where row i is the node with id i."""
    rule = f"without a node column, row i of the {what} is node i"
    if ids.type != pa.int64():
        raise InputError(
            f"{name}: {rule}, but the graph has the node {ids[-1].as_py()!r}; give a table with a node column"
        )
    rows = ids.to_numpy()
    if rows[0] < 0 or rows[-1] >= count:
        outside = rows[0] if rows[0] < 0 else rows[rows >= count][0]
        raise InputError(
            f"{name}: {rule}, and node {outside} is outside its {count:,} rows, which count from 0"
        )
    return rows


def _matrix_rows(matrix: Matrix, ids: pa.Array, what: str, settings: NodeOptions) -> Any:
    values = matrix.values if sp.issparse(matrix.values) else np.asarray(matrix.values)
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise InputError(f"{matrix.name}: {what} have one row for each node, but the shape is {values.shape}")
    if settings.columns or settings.where or settings.node not in (None, "none"):
        raise InputError(f"{matrix.name}: a matrix has no named columns to choose from")
    rows = _row_numbers(matrix.name, values.shape[0], ids, what)
    values = values.reshape(values.shape[0], -1)
    return (sp.csr_array(values) if sp.issparse(values) else values)[rows]


def _node_column(table: Table, ids: pa.Array, settings: NodeOptions, least: int) -> int | None:
    """The column of ids, or None if row i is node i. At least `least` columns hold values."""
    if settings.node is not None:
        return table.choose(settings.node, ())
    usual = [c for name in names.NODE for c in table.filled if names.simplify(table.names[c]) == name]
    unnamed = [c for c in table.filled if names.simplify(table.names[c]) in names.ROW_NUMBER]
    values = {*names.AXES[0], *names.AXES[1], *map(names.simplify, settings.columns)}
    first = [c for c in table.filled[:1] if names.simplify(table.names[c]) not in values]
    candidates = usual or [
        *(first if len(table.filled) > least else ()),
        *(unnamed if table.has_header else ()),
    ]
    shares = {}
    for column in candidates:
        sample = table.sample(column)
        if usual or len(set(sample)) > 0.9 * len(sample):
            shares[column] = np.mean(_locate(ids, id_array(sample)) >= 0) if sample else 0.0
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None or usual or shares[best] > 0.5:
        return best
    # Fractions are values. Distinct names or integers may be ids of which the graph has few.
    return None if any(is_number(v) and not v.isdigit() for v in table.sample(best)) else best


def _other_columns(table: Table, node: int | None) -> list[int]:
    counters = names.ROW_NUMBER if table.has_header else ()
    return [c for c in table.filled if c != node and names.simplify(table.names[c]) not in counters]


def _position_columns(table: Table) -> list[int]:
    x, y, z = (table.usual(axis) for axis in names.AXES)
    if x is not None and y is not None:
        return [x, y] if z is None else [x, y, z]
    return [column for column in [table.usual(("pos", "position", "coordinates"))] if column is not None]


def _value_columns(table: Table, node: int | None, what: str) -> list[int]:
    columns = _other_columns(table, node)
    if what == "positions":
        if named := _position_columns(table):
            return named
        if table.has_header and len(columns) > 2:
            raise table.error(
                f"which of {table.listing(columns)} are the coordinates? Name them x and y, or with `columns`"
            )
    elif table.has_header:  # a node's name is no attribute
        columns = [c for c in columns if names.simplify(table.names[c]) not in names.NODE]
    if not columns:
        raise table.error(f"there are no {what}")
    return columns


def _rows_by_node(
    table: Table, node: int | None, columns: Sequence[int], ids: pa.Array, what: str, settings: NodeOptions
) -> Rows:
    """One row for each node, in the order of their numbers."""
    parts = list(Selection(table, settings.where).batches([*columns, *([] if node is None else [node])]))
    if not parts:
        raise table.error(f"there are no {what}")
    rows = Rows.join(parts)
    if node is None:
        order = _row_numbers(table.name, len(rows), ids, what)
    else:
        numbers = _locate(ids, as_ids(rows.required(node, "the node")))
        listed = np.flatnonzero(numbers >= 0)
        order = np.full(len(ids), -1)
        order[numbers[listed[::-1]]] = listed[::-1]
        if (absent := order < 0).any():
            more = f", nor for {absent.sum() - 1:,} more" if absent.sum() > 1 else ""
            raise table.error(
                f"there is no row for node {ids[int(absent.argmax())].as_py()!r} in {table.label(node)}{more}"
            )
        for row in listed[order[numbers[listed]] != listed]:
            if any(rows.value(c, row) != rows.value(c, order[numbers[row]]) for c in columns):
                raise rows.error(row, f"node {rows.value(node, row)!r} is listed again, with other values")
    return Rows(table, {c: rows.columns[c].take(order) for c in columns}, rows.numbers[order])


def _numbers(rows: Rows, column: int, ids: pa.Array) -> Floats:
    """A column of numbers, or of equally long lists of them."""
    values, label, width = rows.columns[column], rows.table.label(column), 1
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        width = int(lengths.max())
        if (short := lengths < max(width, 1)).any():
            row = int(short.argmax())
            raise rows.error(
                row, f"{label} of node {ids[row].as_py()!r} has {lengths[row]} values, not {width}"
            )
        rows = Rows(rows.table, {column: values.flatten()}, rows.numbers.repeat(width))
    return (
        NumberColumn(column)
        .finite(rows, lambda row: f"{label} of node {ids[row // width].as_py()!r}")
        .reshape(-1, width)
    )


def declared_attributes(nodes: Table, numbers: NDArray[np.int32]) -> dict[str, NDArray[Any]]:
    """The attributes in a graph's own table of nodes, whose rows have these node numbers.

    Attributes that make up a position for every node also give `position`.
    """
    if len(nodes.names) == 1:
        return {}
    rows = Rows.join(list(nodes.batches(range(len(nodes.names)))))
    order = np.argsort(numbers)
    rows = Rows(nodes, {column: values.take(order) for column, values in rows.columns.items()}, order)
    data = {}
    for column, values in list(rows.columns.items())[1:]:
        if not pa.types.is_nested(values.type):
            data[nodes.names[column]] = values.to_numpy(zero_copy_only=False)
        else:
            with contextlib.suppress(InputError):  # only vectors are of use
                data[nodes.names[column]] = _numbers(rows, column, rows.columns[0])
    data.pop("position", None)
    with contextlib.suppress(InputError):  # some nodes have no place
        if axes := [_numbers(rows, column, rows.columns[0]) for column in _position_columns(nodes)]:
            data["position"] = np.column_stack(axes)
    return data
