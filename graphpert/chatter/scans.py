"""Scanning an event log for groups that depart from their own past."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.chatter.alarms import Alarm, find_alarms
from graphpert.chatter.history import COUNT, FIELDS, MAX_COUNT, NODE, PEAK, USUAL
from graphpert.chatter.logs import DEFAULT_HISTORY, DEFAULT_THRESHOLD, Log, ScanSettings, read_moment
from graphpert.chatter.scores import Scores, Stretch
from graphpert.chatter.windows import Integers, Width
from graphpert.errors import InputError
from graphpert.graph.events import Events, read_events

_notices = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class EventScan:
    """Arrow tables, with the columns of a `chatter-test` run. Times are UTC."""

    alarms: pa.Table
    """One row for each group and window, the highest score first."""
    windows: pa.Table = field(repr=False)
    """One row for each window and order."""
    color_windows: pa.Table = field(repr=False)
    """The same for each colour alone, in the windows where it occurs."""
    alarm_links: pa.Table = field(repr=False)
    """The arcs in and around each alarm's group."""


def scan_events(
    events: Any,
    *,
    window: str,
    origin: Any = None,
    history: int = DEFAULT_HISTORY,
    threshold: float = DEFAULT_THRESHOLD,
    directed: bool = False,
    weights: Mapping[Any, float] | None = None,
    since: Any = None,
    until: Any = None,
    **options: Any,
) -> EventScan:
    """Find the windows of a log in which some neighbourhood is far busier than in its own past.

    The count of order k at a vertex is the number of arcs inside its closed k-step out-neighbourhood; order 0 is
    its out-degree. Each count is standardised against the same vertex's previous `history` windows, and the
    window's score is the largest of these, standardised in turn against its previous `history` values. Both
    standard deviations are floored at 1 (Priebe, Conroy, Marchette and Park 2005). A score is no p-value.

    Parameters
    ----------
    events
        A file or table with a row for each event, or `Events` that have times.
    window
        The length of a window, such as "12h", "7d" or "1mo".
    origin
        When the first window starts; earlier rows are dropped. By default windows follow the calendar.
    threshold
        The score above which a complete window raises an alarm.
    weights
        {colour: weight} for the scan of all arcs together, in which other colours then count for nothing.
        By default all count alike. Each colour is also scanned alone.
    since
        Keep only the alarms that are new from this date on: those of windows that were unfinished before it.
    until
        The log is whole up to this date, so a window that ends by then is complete. Later rows are dropped.
    options
        How to read `events`, as for `read_events`: `time` (by default "time"), `color`, `timezone` and so on.

    Raises:
        InputError: if the log cannot be read, has fewer than 2·history + 1 complete windows, or cannot fit in
            memory.
    """
    width = Width.parse(window)
    read = read_events(events, **(options if isinstance(events, Events) else {"time": "time", **options}))
    if read.time is None:
        raise InputError("these events have no times; read them with time=COLUMN")
    zone = options.get("timezone") or "UTC"
    origin, until, since = (
        read_moment(*item, zone) for item in {"origin": origin, "until": until, "since": since}.items()
    )
    log = Log(read, ScanSettings(width, origin, until, history, threshold, directed, weights))
    for notice in log.notices():
        _notices.info("%s", notice)
    tables = scan_tables(log, 0, len(log.windows))
    new = log.windows.start[are_new(log.finish_times(), since)]
    return EventScan(ranked(tables.pop("flagged"), new), **tables)


def scan_tables(log: Log, start: int, stop: int) -> dict[str, pa.Table]:
    """The rows of these windows, in order of time. They do not depend on the range."""
    stretch = Stretch(log, log.windows, start, stop)
    together, by_color = stretch.together(), stretch.by_color()
    alarms = find_alarms(stretch, together, by_color)
    mixed = stretch.arcs.mixed_pairs[start - stretch.offset :]
    return {
        "windows": _window_rows(log, together, mixed_pairs=mixed.repeat(3)),
        "color_windows": _window_rows(log, by_color, color=_color_names(log, by_color.color.repeat(3))),
        "flagged": _alarm_rows(log, alarms),
        "alarm_links": _link_rows(log, alarms),
    }


def are_new(finish_times: Integers, since: int | None) -> NDArray[np.bool_]:
    return np.full(len(finish_times), True) if since is None else finish_times >= since


def ranked(flagged: pa.Table, starts: Integers) -> pa.Table:
    """The alarms of the windows that have these starts, the highest first."""
    return flagged.filter(pc.is_in(flagged["start"], _times(starts))).sort_by([("score", "descending")])


def _times(micros: Any) -> pa.Array:
    return pa.array(np.asarray(micros, np.int64).view("M8[us]"))


def _color_names(log: Log, colors: Any) -> pa.Array:
    """Null for all colours together and for no colour, which are both negative."""
    names = pa.array(list(map(str, log.colors)), pa.string())
    return names.take(pa.array(colors, mask=(colors < 0) | (not log.is_colored)))


def _window_rows(log: Log, scores: Scores, **more: Any) -> pa.Table:
    numbers, peaks = scores.window.repeat(3), scores.peaks.reshape(-1, FIELDS)
    unscored = np.isnan(peaks[:, PEAK])
    return pa.table(
        {
            "start": _times(log.windows.start[numbers]),
            "end": _times(log.windows.end[numbers]),
            "complete": log.windows.complete[numbers],
            "order": np.tile(np.arange(3), len(scores.window)),
            "score": pa.array(scores.score.ravel(), from_pandas=True),
            "node": log.ids.take(pa.array(np.nan_to_num(peaks[:, NODE]).astype(np.int64), mask=unscored)),
            "count": pa.array(peaks[:, COUNT], mask=unscored),
            "usual": pa.array(peaks[:, USUAL], mask=unscored),
            "max_standardised": pa.array(peaks[:, PEAK], mask=unscored),
            "max_count": peaks[:, MAX_COUNT],
            "arcs": scores.size.repeat(3),
            "surge": scores.surge.repeat(3),
            **more,
        }
    )


def _alarm_rows(log: Log, alarms: Sequence[Alarm]) -> pa.Table:
    def each(name: str, dtype: pa.DataType) -> pa.Array:
        return pa.array([getattr(alarm, name) for alarm in alarms], dtype)

    numbers, groups = each("window", pa.int64()).to_numpy(), each("group", pa.list_(pa.int64()))
    names = [[str(log.colors[c]) for c in alarm.colors] if log.is_colored else None for alarm in alarms]
    return pa.table(
        {
            "start": _times(log.windows.start[numbers]),
            "end": _times(log.windows.end[numbers]),
            "score": each("score", pa.float64()),
            "order": each("order", pa.int64()),
            "color": _color_names(log, each("color", pa.int64()).to_numpy()),
            "node": log.ids.take(each("node", pa.int64())),
            "count": each("count", pa.float64()),
            "usual": each("usual", pa.float64()),
            "nodes": pa.ListArray.from_arrays(groups.offsets, log.ids.take(groups.values)),
            "colors": pa.array(names, pa.list_(pa.string())),
            "orders": pa.array(
                [sorted({order for _, order in a.scans}) for a in alarms], pa.list_(pa.int64())
            ),
            "survives_shift": each("survives", pa.bool_()),
        }
    )


def _link_rows(log: Log, alarms: Sequence[Alarm]) -> pa.Table:
    def joined(name: str, dtype: type) -> Any:
        return np.concatenate([np.empty(0, dtype), *(getattr(alarm.links, name) for alarm in alarms)])

    sizes = [len(alarm.links.tail) for alarm in alarms]
    window, node = (
        np.array([(a.window, a.node) for a in alarms], np.int64).reshape(-1, 2).repeat(sizes, axis=0).T
    )
    return pa.table(
        {
            "start": _times(log.windows.start[window]),
            "node": log.ids.take(node),
            "source": log.ids.take(joined("tail", np.int32)),
            "target": log.ids.take(joined("head", np.int32)),
            "color": _color_names(log, joined("color", np.int32)),
            "inside": joined("inside", bool),
        }
    )
