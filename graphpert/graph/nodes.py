"""Finding nodes by id, and reading what belongs to them: positions, attributes, labels, signals and lists.

Every reader takes the same sources: a table with a node column (a file, or an Arrow, pandas or polars table),
a matrix whose row i is the node with id i, a dict by node, or a graph whose nodes have attributes; None
stands for the graph's own. Their options are those of `NodeOptions`. Rows for other nodes are passed over.
"""

import dataclasses
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Floats
from graphpert.graph.ids import Numbering, as_ids, id_array, locate
from graphpert.graph.io import names
from graphpert.graph.io.conditions import Selection
from graphpert.graph.io.networks import python_column
from graphpert.graph.io.node_tables import (
    label_column,
    matrix_numbers,
    matrix_rows,
    node_column,
    numbers_by_node,
    open_nodes,
    rows_by_node,
    value_columns,
)
from graphpert.graph.io.signals import table_signals
from graphpert.graph.io.sources import is_location
from graphpert.graph.io.table import Matrix, Table
from graphpert.graph.options import NodeOptions


class HasIds(Protocol):
    @property
    def ids(self) -> pa.Array: ...


def find_nodes(ids: pa.Array, wanted: Iterable[Any]) -> NDArray[np.int64]:
    """The node numbers of the `wanted` ids, which are typed text or Python values, in their order.

    A few ids cost O(log n) each. Raises InputError, naming the node, if one is not among `ids`.
    """
    sought = as_ids(wanted) if isinstance(wanted, pa.Array) else id_array(wanted)
    numbers = locate(ids, sought)
    if (unknown := numbers < 0).any():
        raise InputError(_unknown(ids, sought.filter(unknown)))
    return numbers


def _unknown(ids: pa.Array, unknown: pa.Array) -> str:
    more = f" (unknown nodes in all: {len(unknown):,})" if len(unknown) > 1 else ""
    examples = ", ".join(map(repr, ids[:3].to_pylist()))
    return f"node {unknown[0].as_py()!r} is not in the graph{more}; its ids look like {examples}"


def read_node_matrix(
    data: Any,
    graph: HasIds,
    /,
    *,
    what: str = "attributes",
    needed: NDArray[np.bool_] | None = None,
    **options: Any,
) -> Floats | sp.csr_array:
    """Finite floats whose row i belongs to node number i: two-dimensional, and CSR if `data` is sparse.

    `what` names the values in messages. "positions" are always dense, and are the columns named x and y
    (and z), or longitude and latitude, where there are such. Otherwise all columns but the node's are read.
    Nodes that are not `needed` (by default all are) may lack values, and then get NaN.

    Raises InputError if a node has no row or rows that disagree, or if a value is not a finite number.
    """
    settings = NodeOptions.of(options)
    opened = open_nodes(graph if data is None else data, graph.ids, settings, what)
    return _values(
        opened, graph.ids, settings, what, np.ones(len(graph.ids), bool) if needed is None else needed
    )


def read_node_table(data: Any, /, *, what: str = "positions", **options: Any) -> tuple[pa.Array, Any]:
    """As `read_node_matrix`, where there is no graph yet: the ascending ids that `data` has, and their values."""
    settings = NodeOptions.of(options)
    opened = open_nodes(data, None, settings, what)
    if isinstance(opened, Matrix):
        ids = pa.array(np.arange(opened.values.shape[0] if opened.values.ndim else 0))
    else:
        node = node_column(opened, None, settings, what)
        settings = dataclasses.replace(
            settings, node="none" if node is None else opened.names[node] or str(node + 1)
        )
        numbering, count = Numbering(1), 0
        for rows in Selection(opened, settings.where).batches([node or 0]):
            count += len(rows)
            if node is not None:
                numbering.add(0, rows.ids(node))
        ids = pa.array(np.arange(count)) if node is None else numbering.finish()[0]
    return ids, _values(opened, ids, settings, what, np.ones(len(ids), bool))


def _values(
    opened: Table | Matrix, ids: pa.Array, settings: NodeOptions, what: str, needed: NDArray[np.bool_]
) -> Any:
    if not len(ids):
        raise InputError(f"{opened.name}: there are no {what}")
    if isinstance(opened, Matrix):
        values = matrix_numbers(opened, ids, settings, what, needed)
    else:
        node = node_column(opened, ids, settings, what)
        columns = value_columns(opened, node, settings, what)
        rows = rows_by_node(opened, node, columns, ids, settings, what, needed)
        values = np.column_stack([numbers_by_node(rows, column, ids, needed) for column in columns])
    if what == "positions" and values.shape[1] > 3:
        raise InputError(f"{opened.name}: positions have at most 3 coordinates, not {values.shape[1]}")
    if sp.issparse(values):
        return values.toarray() if what == "positions" else values
    return np.ascontiguousarray(values)


def read_signals(data: Any, graph: HasIds, /, **options: Any) -> tuple[list[str], Floats]:
    """The signals' names, and a dense matrix with a row for each node number and a column for each signal.

    A table has a row for each node; or a column for each node and a row for each time; or the three columns
    node, time and value. An empty or NA cell, or a node without a row, gives NaN.

    Raises InputError if a value is text or infinite, or if no node of the graph has a value.
    """
    settings = NodeOptions.of(options)
    opened = open_nodes(graph if data is None else data, graph.ids, settings, "signals")
    if isinstance(opened, Table):
        labels, values = table_signals(opened, graph.ids, settings)
    else:
        values = matrix_numbers(opened, graph.ids, settings, "signals", np.zeros(len(graph.ids), bool))
        values = values.toarray() if sp.issparse(values) else values
        labels = list(map(str, range(values.shape[1])))
    if np.isnan(values).all():
        raise InputError(f"{opened.name}: no node of the graph has a value")
    return labels, np.ascontiguousarray(values)


def read_labels(data: Any, graph: HasIds, /, **options: Any) -> NDArray[Any]:
    """Each node's label, by node number: int64 if all are plain integers, else fixed-width text.

    Raises InputError if a node has no label or several.
    """
    settings, ids = NodeOptions.of(options), graph.ids
    opened = open_nodes(graph if data is None else data, ids, settings, "labels")
    if isinstance(opened, Matrix):
        values = matrix_rows(opened, ids, settings, "labels")
        if values.shape[1] != 1 or sp.issparse(values):
            raise InputError(f"{opened.name}: labels are one value for each node, not {values.shape[1]}")
        labels = python_column(values[:, 0])
        missing = labels.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    else:
        node = node_column(opened, ids, settings, "labels")
        column = label_column(opened, node, settings)
        rows = rows_by_node(opened, node, [column], ids, settings, "labels", np.ones(len(ids), bool))
        labels, missing = rows.columns[column], rows.missing(column)
    if missing.any():
        raise InputError(f"{opened.name}: node {ids[int(missing.argmax())].as_py()!r} has no label")
    labels = as_ids(labels)
    return labels.to_numpy().copy() if labels.type == pa.int64() else np.array(labels.to_pylist(), str)


def read_node_list(data: Any, graph: HasIds, /, **options: Any) -> pa.Array:
    """The listed ids, in order and without repeats. A file has a column of them, or one row.

    Ids that the graph lacks are kept, so that the caller can go on with the others.
    Raises InputError if the graph has none of them.
    """
    settings, name = NodeOptions.of(options), "the list of nodes"
    if is_location(data) or hasattr(data, "columns"):
        opened = open_nodes(data, graph.ids, settings, "nodes")
        name = opened.name
        data = (
            _listed_nodes(opened, graph.ids, settings)
            if isinstance(opened, Table)
            else np.ravel(opened.values)
        )
    listed = id_array(data).unique()
    if not len(listed):
        raise InputError(f"{name}: no nodes are listed")
    if (locate(graph.ids, listed) < 0).all():
        raise InputError(f"{name}: {_unknown(graph.ids, listed)}")
    return listed


def _listed_nodes(table: Table, ids: pa.Array, settings: NodeOptions) -> list[Any]:
    node = table.choose(settings.node or next(iter(settings.columns), None), names.NODE)
    columns = (
        [c for c in table.filled if names.simplify(table.names[c]) != "index"] if node is None else [node]
    )
    if table.has_header or len(table.head) > 1:
        known = {c: np.count_nonzero(locate(ids, table.id_sample(c)) >= 0) for c in columns[:20]}
        columns = [column for column, count in known.items() if count == max(known.values())]
        if len(columns) > 1:
            raise table.error(f"which of {table.listing(columns)} lists the nodes? {names.CHOOSE_NODE}")
    batches = Selection(table, settings.where).batches(columns) if columns else ()
    return [value for rows in batches for column in columns for value in rows.ids(column).to_pylist()]
