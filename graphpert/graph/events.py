"""Reading who talked to whom, about what and when."""

import logging
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.core import Indices
from graphpert.graph.ids import Numbering, as_ids
from graphpert.graph.io.edges import EdgeRows, counted, find_ends, open_edges
from graphpert.graph.io.header import is_date
from graphpert.graph.io.names import COLOR, WEIGHT
from graphpert.graph.io.numbers import NumberColumn
from graphpert.graph.io.table import Rows
from graphpert.graph.io.times import read_times
from graphpert.graph.options import EventOptions

log = logging.getLogger(__name__)

NO_COLOR = -1


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """The rows of a log or of a coloured graph, in the input's order, with direction, loops and repeats."""

    ids: pa.Array
    """Each node's id, ascending, as in `Graph.ids`."""
    source: Indices
    target: Indices
    color: Indices
    """Each row's position in `colors`, or NO_COLOR (-1) where it has none. All 0 without a colour column."""
    colors: tuple[int | str, ...]
    """The colours' names in sorted order: integers if all are plain integers. ("all",) without a column."""
    time: NDArray[np.datetime64] | None = None
    """Each row's time in UTC as datetime64[us], if a column of times was named."""

    def __repr__(self) -> str:
        return f"Events({len(self):,} rows, {self.n_nodes:,} nodes, {len(self.colors):,} colours)"

    def __len__(self) -> int:
        return len(self.source)

    @property
    def n_nodes(self) -> int:
        return len(self.ids)


def read_events(data: Any, /, **options: Any) -> Events:
    """Read an event log or a coloured graph from anything that `read_graph` takes.

    Rows of zero weight are dropped; other weights are not used. `Events` are returned as they are.

    Parameters
    ----------
    color
        The column of colours, or "none". By default one named color, or without a header the third.
    missing_color
        Values that mean no colour, as an empty cell does.
    time
        The column of times. Without it no times are read.
    time_format
        "day-first", "month-first", a unit since 1970 ("s", "ms", "us", "ns"), "excel" for a
        spreadsheet's day numbers, or a `strptime` pattern.
    timezone
        The zone of times that state none. The default is UTC.
    source, target, where, encoding, separator, decimal, header, comment, sheet, node_id
        As for `read_graph`.

    Raises:
        InputError: if the input is faulty or ambiguous. The message names the file, the row and the cause.
    """
    settings = EventOptions.of(options)
    if isinstance(data, Events):
        if settings != EventOptions():
            raise InputError("reading options do not apply to Events; pass them when they are first read")
        return data
    table = open_edges(data, settings)
    color_column = table.choose(settings.color, COLOR)
    time_column = None if settings.time is None else table.find(settings.time)
    weight_column = table.usual(WEIGHT)
    ends = find_ends(table, settings, [color_column, time_column, weight_column])
    if settings.color is None and not table.has_header:
        later = (c for c in table.filled if c > max(ends) and c != time_column)
        color_column = next((c for c in later if _could_be_colors(table.sample(c))), None)
    weights = None if weight_column in (None, color_column) else NumberColumn(weight_column or 0)

    edges = EdgeRows(table, ends, settings.where)
    palette = Numbering(1)
    colored, real, stamps = [np.empty(0, bool)], [np.empty(0, bool)], []
    for rows in edges.batches([color_column, time_column, weight_column]):
        real.append(weights.parse(rows) != 0 if weights else np.ones(len(rows), bool))
        rows = rows.filter(real[-1])
        if color_column is not None:
            colored.append(_has_color(rows, color_column, settings.missing_color))
            palette.add(0, rows.columns[color_column].filter(colored[-1]))
        if time_column is not None:
            written = rows.required(time_column, "the time")
            written = written.cast(pa.large_string()) if written.type == pa.string() else written  # past 2 GB
            stamps.append(Rows(table, {time_column: written}, rows.numbers))
    ids, source, target, _ = edges.finish()
    notes = edges.notes(colour=color_column, time=time_column)
    if not (keep := np.concatenate(real)).all():
        source, target = source[keep], target[keep]
        notes.append(f"{counted(len(keep) - len(source), 'row')} of zero weight dropped")

    color, colors = np.zeros(len(source), np.int32), ["all"]
    if color_column is not None:
        names, (numbers,) = palette.finish()
        if len(source) and not len(names):
            raise table.error(f"no row has a colour in {table.label(color_column)}")
        color[:], colors = NO_COLOR, names.to_pylist()
        color[np.concatenate(colored)] = numbers
        if len(numbers) < len(color):
            notes.append(f"{counted(len(color) - len(numbers), 'row')} without a colour")
    time = None if time_column is None else read_times(stamps, settings.time_format, settings.timezone)
    sizes = f"{counted(len(source), 'row')}, {counted(len(ids), 'node')}"
    sizes += "" if color_column is None else f", {counted(len(colors), 'colour')}"
    log.info("Read %s: %s.", table.name, "; ".join([sizes, *notes]))
    return Events(ids, source, target, color, tuple(colors), time)


def _could_be_colors(sample: list[str]) -> bool:
    """Dates, Unix times and fractional weights are not."""
    return not any(is_date(value) or re.fullmatch(r"\d{9,}|\d*[.,]\d*[1-9]\d*", value) for value in sample)


def _has_color(rows: Rows, column: int, missing: tuple[str, ...]) -> NDArray[np.bool_]:
    present = ~rows.missing(column)
    if missing and present.any():
        text = as_ids(rows.columns[column].filter(present)).cast(pa.string())
        present[present] = ~pc.is_in(text, pa.array(missing)).to_numpy(zero_copy_only=False)
    return present
