"""An event log in order of time, as a graph for each window."""

import datetime
import math
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.colored import merge_rows
from graphpert.chatter.nulls import check_color_count
from graphpert.chatter.windows import Calendar, Integers, Width, Windows, cut, format_time
from graphpert.errors import InputError, suggest
from graphpert.graph.core import Floats, Indices
from graphpert.graph.events import Events
from graphpert.limits import require_memory

DEFAULT_HISTORY = 20
DEFAULT_THRESHOLD = 5.0
MAX_HISTORY = 1000

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_ROWS_AT_ONCE = 1 << 16
_SHORTER_WIDTHS = ("14d", "7d", "3d", "2d", "1d", "12h", "6h", "1h", "15min", "5min", "1min", "10s", "1s")


def read_moment(name: str, value: Any, timezone: str = "UTC") -> int | None:
    """An ISO 8601 date or time, a date object or Unix seconds, as microseconds. `timezone` serves if none is stated."""
    if value is None:
        return None
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]")
    text = str(value).strip()
    try:
        if text.isdigit() and len(text) not in (4, 6, 8):  # those are years, months and days
            moment = _EPOCH + datetime.timedelta(seconds=int(text))
        else:
            moment = datetime.datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise InputError(
            f"{name} {text!r} is no date: write it like 2024-01-31 or 2024-01-31T06:00+01:00"
        ) from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=datetime.UTC if timezone == "UTC" else zoneinfo.ZoneInfo(timezone))
    return (moment - _EPOCH) // datetime.timedelta(microseconds=1)


@dataclass(frozen=True)
class ScanSettings:
    """How a log is cut and scored. Times are microseconds since 1970."""

    width: Width
    origin: int | None = None
    until: int | None = None
    history: int = DEFAULT_HISTORY
    threshold: float = DEFAULT_THRESHOLD
    directed: bool = False
    weights: Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.history, Integral) or not 2 <= self.history <= MAX_HISTORY:
            raise InputError(
                f"history must be a whole number from 2 to {MAX_HISTORY:,}, not {self.history!r}"
            )
        if not (isinstance(self.threshold, Real) and 0 < float(self.threshold) < math.inf):
            raise InputError(f"threshold must be a positive number, not {self.threshold!r}")
        if not isinstance(self.weights, Mapping | None):
            raise InputError(f"weights must map each colour to its weight, unlike {self.weights!r}")
        values = [1.0] if self.weights is None else list(self.weights.values())
        if not all(isinstance(value, Real) and 0 <= value < math.inf for value in values) or not any(values):
            raise InputError(f"weights must be finite, not negative and not all 0, unlike {self.weights}")


@dataclass(frozen=True, eq=False)
class Arcs:
    """The simple graphs of consecutive windows. An undirected edge runs from its lower vertex."""

    first: Integers
    """Window w has the arcs first[w] to first[w + 1]."""
    tail: Indices
    head: Indices
    color: Indices
    mixed_pairs: Integers
    """For each window, the pairs that had several colours."""

    def select(self, chosen: NDArray[np.intp]) -> "Arcs":
        """The arcs at these ascending places."""
        first = np.searchsorted(chosen, self.first)
        return Arcs(first, self.tail[chosen], self.head[chosen], self.color[chosen], self.mixed_pairs)


class Log:
    """Events that are long enough to scan.

    Raises:
        InputError: if they are not, or do not fit in memory.
    """

    def __init__(self, events: Events, settings: ScanSettings) -> None:
        assert events.time is not None
        check_color_count(len(events.colors))
        require_memory(scan_memory(len(events), events.n_nodes), f"scanning {len(events):,} events")
        self.ids, self.colors, self.settings = events.ids, events.colors, settings
        self.is_colored = events.colors != ("all",)
        self.weights = _color_weights(events.colors, settings.weights)
        times = events.time.view(np.int64)
        order = slice(None) if (times[1:] >= times[:-1]).all() else np.argsort(times)
        self.times, self.color = times[order], events.color[order]
        self.source, self.target = events.source[order], events.target[order]
        self.windows = self.cut(self._calendar(settings.width))
        self._require_history()

    def cut(self, calendar: Calendar) -> Windows:
        return cut(
            self.times, calendar, from_origin=self.settings.origin is not None, until=self.settings.until
        )

    @cached_property
    def debut(self) -> Integers:
        """When each vertex is first seen."""
        debut = np.full(len(self.ids), np.iinfo(np.int64).max)
        for ends in (self.source, self.target):
            np.minimum.at(debut, ends, self.times)
        return debut

    def finish_times(self) -> Integers:
        """When each window becomes complete: at the first later row, or with `until` in its own last instant.

        A run on the rows before some date has not yet raised the alarms of windows that finish from then on.
        """
        windows = self.windows
        if self.settings.until is not None:
            return windows.end - 1
        return np.append(self.times[windows.first[1:-1]], windows.end[-1] - 1)

    def arcs(self, windows: Windows, start: int, stop: int) -> Arcs:
        """These windows without loops and repeats. A pair takes its most frequent colour in the window."""
        n, rows = len(self.ids), windows.first[start : stop + 1]
        tail, head, color = np.empty((3, rows[-1] - rows[0]), np.int32)
        first, mixed = np.zeros(len(rows), np.int64), np.zeros(len(rows) - 1, np.int64)
        low = 0
        while low < len(rows) - 1:  # a few windows at a time, which keeps the sorting inside the cache
            high = int(np.searchsorted(rows, rows[low] + _ROWS_AT_ONCE, "right")) - 1
            high = max(low + 1, min(high, low + 2**62 // n**2))
            part = slice(rows[low], rows[high])
            source, target = self.source[part], self.target[part]
            if not self.settings.directed:
                source, target = np.minimum(source, target), np.maximum(source, target)
            window = np.repeat(np.arange(high - low), np.diff(rows[low : high + 1]))
            real = source != target
            pairs, colors, several = merge_rows(
                ((window * n + source) * n + target)[real], self.color[part][real], len(self.colors)
            )
            bounds = np.searchsorted(pairs, np.arange(high - low + 1) * n**2)
            first[low : high + 1] = first[low] + bounds
            mixed[low:high] = np.diff(np.searchsorted(np.flatnonzero(several), bounds))
            filled, leading = slice(first[low], first[high]), pairs // n
            tail[filled], head[filled], color[filled] = (
                leading - leading // n * n,
                pairs - leading * n,
                colors,
            )
            low = high
        return Arcs(first, tail[: first[-1]], head[: first[-1]], color[: first[-1]], mixed)

    def notices(self) -> list[str]:
        """What was left out, and why."""
        windows, origin, until = self.windows, self.settings.origin, self.settings.until
        early = 0 if origin is None else int(np.searchsorted(self.times, origin))
        late = 0 if until is None else len(self.times) - int(np.searchsorted(self.times, until))
        span = (
            f"{format_time(self.times[windows.first[0]])} to {format_time(self.times[windows.first[-1] - 1])}"
        )
        counted = {
            "Rows before the origin, dropped": early,
            "Rows from `until` on, dropped": late,
            f"Rows dated far from the rest of the log ({span}), dropped as strays": windows.strays,
            "Empty windows in long gaps, left out of the history": windows.skipped,
        }
        return [f"{what}: {count:,}." for what, count in counted.items() if count]

    def _calendar(self, width: Width) -> Calendar:
        origin = self.settings.origin
        return Calendar.anchored(width) if origin is None else Calendar(width, origin)

    def _require_history(self) -> None:
        history, windows = self.settings.history, self.windows
        needed, found = 2 * history + 1, int(windows.complete.sum())
        if found >= needed:
            return
        remedies = [f"a history of at most {(found - 1) // 2} (--history {(found - 1) // 2})"] * (found >= 5)
        for width in map(Width.parse, _SHORTER_WIDTHS):
            if (
                width.typical < self.settings.width.typical
                and self.cut(self._calendar(width)).complete.sum() >= needed
            ):
                remedies.append(f"a shorter window (--window {width})")
                break
        ready = windows.calendar.start(
            windows.calendar.number(windows.start[-1:]) + needed - len(windows) + 1
        )
        remedies.append(f"a log that reaches {format_time(ready[0])}")
        raise InputError(
            f"the log is too short: from {format_time(windows.start[0])} it has {found:,} complete "
            f"window{'s' * (found != 1)} of {self.settings.width}, and with a history of {history} the first score "
            f"needs {needed}. Use {', or '.join(remedies)}. Without --time and --window it is tested as one graph"
        )


def scan_memory(events: int, vertices: int) -> float:
    """The most bytes that a scan takes, with the events themselves."""
    return 140 * events + 100 * vertices


def _color_weights(colors: tuple[Any, ...], given: Mapping[Any, float] | None) -> Floats:
    """Each colour's weight, and last, where NO_COLOR points, that of arcs without one."""
    if given is None:
        return np.ones(len(colors) + 1)
    places, weights = {str(name): place for place, name in enumerate(colors)}, np.zeros(len(colors) + 1)
    for name, weight in given.items():
        if str(name) not in places:
            raise InputError(f"weights: the log has no colour {str(name)!r}; {suggest(str(name), places)}")
        weights[places[str(name)]] = weight
    # Counts are floored at a deviation of one arc, so only the weights' ratios may matter.
    return weights / weights.max()
