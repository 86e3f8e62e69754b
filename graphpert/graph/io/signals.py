"""The three ways to lay out signals in a table: by node, by time, or one row for each reading."""

import numpy as np
import pyarrow as pa

from graphpert.graph.core import Floats
from graphpert.graph.ids import as_ids, id_array, locate
from graphpert.graph.io import names
from graphpert.graph.io.node_tables import all_rows, node_column, numbers_by_node, rows_by_node, value_columns
from graphpert.graph.io.numbers import NumberColumn
from graphpert.graph.io.table import Rows, Table
from graphpert.graph.options import NodeOptions
from graphpert.limits import require_memory


def table_signals(table: Table, ids: pa.Array, settings: NodeOptions) -> tuple[list[str], Floats]:
    time = table.usual((*names.TIME, "t", "epoch", "step"))
    if time is not None and table.names[time] in settings.columns:
        time = None
    if time is not None and settings.node is None and table.usual(names.NODE) is None:
        owners = locate(ids, id_array(table.names))
        if 2 * np.count_nonzero(owners >= 0) >= len(owners):
            return _by_time(table, time, owners, ids, settings)
    node = node_column(table, ids, settings, "signals")
    columns = value_columns(table, node, settings, "signals")
    if time is not None and node is not None and len(readings := [c for c in columns if c != time]) > 0:
        if len(readings) > 1:
            raise table.error(
                f"which of {table.listing(readings)} is the signal? Name one with {names.CHOOSE_COLUMNS}"
            )
        return _by_reading(table, node, time, readings[0], ids, settings)
    needed = np.zeros(len(ids), bool)
    rows = rows_by_node(table, node, columns, ids, settings, "signals", needed)
    values = np.column_stack([numbers_by_node(rows, column, ids, needed) for column in columns])
    labels = [table.names[column] for column in columns]
    return labels if all(labels) and len(labels) == values.shape[1] else list(
        map(str, range(values.shape[1]))
    ), values


def _readings(rows: Rows, column: int) -> Floats:
    return NumberColumn(column).finite(
        rows, lambda _: rows.table.label(column), optional=np.ones(len(rows), bool)
    )


def _empty(table: Table, nodes: int, times: int) -> Floats:
    require_memory(8 * nodes * times, f"{table.name}: a signal on {nodes:,} nodes at {times:,} times")
    return np.full((nodes, times), np.nan)


def _by_time(
    table: Table, time: int, owners: np.ndarray, ids: pa.Array, settings: NodeOptions
) -> tuple[list[str], Floats]:
    columns = np.flatnonzero(owners >= 0).tolist()
    rows = all_rows(table, [time, *columns], settings, "signals")
    values = _empty(table, len(ids), len(rows))
    for column in columns:
        values[owners[column]] = _readings(rows, column)
    return list(map(str, rows.required(time, "the time").to_pylist())), values


def _by_reading(
    table: Table, node: int, time: int, value: int, ids: pa.Array, settings: NodeOptions
) -> tuple[list[str], Floats]:
    """Times that are numbers or ISO dates are sorted. Others stay in the order in which they first appear."""
    rows = all_rows(table, [node, time, value], settings, "signals")
    owner = locate(ids, as_ids(rows.ids(node)))
    rows, owner = rows.filter(owner >= 0), owner[owner >= 0]
    encoded = rows.required(time, "the time").dictionary_encode()
    labels, step = list(map(str, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()
    cell = owner * len(labels) + step
    if len(first := np.unique(cell, return_index=True)[1]) < len(cell):
        row = int(np.setdiff1d(np.arange(len(cell)), first)[0])
        raise rows.error(row, f"node {rows.value(node, row)!r} has a second value at {rows.value(time, row)}")
    values = _empty(table, len(ids), len(labels))
    values[owner, step] = _readings(rows, value)
    for dtype in (pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        try:
            order = np.argsort(pa.array(labels, pa.string()).cast(dtype).to_numpy(), kind="stable")
        except pa.ArrowInvalid:
            continue
        return [labels[position] for position in order], values[:, order]
    return labels, values
