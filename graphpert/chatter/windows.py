"""Cutting a log's times into windows. Times are microseconds since 1970, UTC."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from graphpert.errors import InputError

Integers = NDArray[np.int64]

DAY = 86_400_000_000
LONGEST_LULL = 10
"""A longer run of empty windows is a gap in the record, and is left out."""

_MONDAY = 4 * DAY  # 5 January 1970
_MONTH = 30 * DAY
_STEADY_RUN = 5
_FAINTER = 10
_LENGTHS = {"w": 7 * DAY, "d": DAY, "h": DAY // 24, "min": 60_000_000, "s": 1_000_000}
_MONTHS = {"y": 12, "mo": 1}
_SPELLINGS = {
    "year": "y",
    "month": "mo",
    "week": "w",
    "day": "d",
    "hour": "h",
    "hr": "h",
    "minute": "min",
    "m": "min",
    "second": "s",
    "sec": "s",
}


@dataclass(frozen=True)
class Width:
    """The length of a window: a number of microseconds, or of calendar months."""

    length: int
    monthly: bool = False

    @classmethod
    def parse(cls, text: str) -> "Width":
        """Read a width such as "7d", "1.5h", "2 weeks" or "1mo"."""
        found = re.fullmatch(r"\s*(\d{1,12}(?:\.\d{1,9})?)?\s*([A-Za-z]+?)s?\s*", str(text))
        if (
            found and found[2] != "M" and not str(text).strip().endswith("ms")
        ):  # months or minutes? milliseconds?
            unit = _SPELLINGS.get(found[2].lower(), found[2].lower())
            length = Fraction(found[1] or 1) * (_LENGTHS | _MONTHS).get(unit, 0)
            width = cls(int(length), unit in _MONTHS)
            if length.denominator == 1 and 0 < width.typical <= 100 * 366 * DAY:
                return width
        raise InputError(
            f"{text!r} is no window length: give a positive number and a unit, such as 30min, 12h, 7d, 2w or 1mo"
        )

    @property
    def typical(self) -> int:
        return self.length * _MONTH if self.monthly else self.length

    def __str__(self) -> str:
        if self.monthly:
            return f"{self.length}mo"
        unit = next((unit for unit in ("d", "h", "min") if self.length % _LENGTHS[unit] == 0), "s")
        return f"{self.length / _LENGTHS[unit]:.12g}{unit}"


@dataclass(frozen=True)
class Calendar:
    """Numbered windows without end. Window 0 starts at `origin` + `shift`."""

    width: Width
    origin: int
    shift: int = 0

    @classmethod
    def anchored(cls, width: Width) -> "Calendar":
        """Weeks start on Mondays, days at midnight UTC and months on the 1st, whatever the log holds."""
        return cls(width, 0 if width.monthly else _MONDAY)

    def shifted(self, share: float) -> "Calendar":
        return replace(self, shift=round(share * self.width.typical))

    def number(self, times: Integers) -> Integers:
        if not self.width.monthly:
            return (times - (self.origin + self.shift)) // self.width.length
        month, offset = self._month_and_offset()
        return ((times - offset).view("M8[us]").astype("M8[M]") - month).view(np.int64) // self.width.length

    def start(self, numbers: Integers) -> Integers:
        if not self.width.monthly:
            return self.origin + self.shift + numbers * self.width.length
        month, offset = self._month_and_offset()
        return (month + numbers * self.width.length).astype("M8[us]").view(np.int64) + offset

    def _month_and_offset(self) -> tuple[np.datetime64, int]:
        month = np.datetime64(self.origin, "us").astype("M8[M]")
        return month, self.origin + self.shift - int(month.astype("M8[us]").view(np.int64))


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows that are scanned, in order."""

    calendar: Calendar
    start: Integers
    end: Integers
    first: Integers
    """Window w holds the rows first[w] to first[w + 1] of the sorted times."""
    complete: NDArray[np.bool_]
    strays: int
    """The number of rows dropped because they lie far from the rest."""
    skipped: int
    """The number of empty windows left out in gaps."""

    def __len__(self) -> int:
        return len(self.start)


def cut(
    times: Integers, calendar: Calendar, *, from_origin: bool = False, until: int | None = None
) -> Windows:
    """The windows of ascending `times`, without stray rows at either end and without long gaps.

    With `from_origin`, earlier rows are dropped. `until` says that the record is whole up to that time, and
    drops later rows; without it, the last window may still be filling. What is decided about a window
    depends on no later row, so that a log can grow.
    """
    low = int(np.searchsorted(times, calendar.origin)) if from_origin else 0
    high = len(times) if until is None else int(np.searchsorted(times, until))
    if low >= high:
        span = (
            f": its rows run from {format_time(times[0])} to {format_time(times[-1])}" if len(times) else ""
        )
        limits = " and ".join(["from the origin on"] * from_origin + ["before `until`"] * (until is not None))
        raise InputError(f"the log has no events {limits}".rstrip() + span)
    numbers = calendar.number(times[low:high])
    bounds = np.concatenate(([0], np.flatnonzero(numbers[1:] != numbers[:-1]) + 1, [len(numbers)]))
    busy = numbers[bounds[:-1]]
    begin, stop = _without_strays(busy, np.diff(bounds), calendar.width)
    kept, rows = busy[begin:stop], np.diff(bounds)[begin:stop]
    begin += 0 if from_origin else _trickle(kept, rows, calendar.width)
    stop -= _trickle(-kept[::-1], rows[::-1], calendar.width)
    busy, kept_low, kept_high = busy[begin:stop], low + bounds[begin], low + bounds[stop]

    lull = np.diff(busy, prepend=min(-1, busy[0] - 1) if from_origin else busy[0] - 1) - 1
    skipped = int(lull[1:][lull[1:] > LONGEST_LULL].sum())
    lull[lull > LONGEST_LULL] = 0
    place = np.cumsum(lull + 1) - 1
    kept = np.repeat(busy - place, lull + 1) + np.arange(place[-1] + 1)
    start, end = calendar.start(kept), calendar.start(kept + 1)
    first = np.append(np.repeat(low + bounds[begin:stop], lull + 1), kept_high)
    complete = end <= (times[kept_high - 1] if until is None else until)
    return Windows(calendar, start, end, first, complete, int(high - low - (kept_high - kept_low)), skipped)


def _without_strays(numbers: Integers, rows: Integers, width: Width) -> tuple[int, int]:
    """The range of these non-empty windows that is left once isolated stretches at either end are dropped."""
    far = max(LONGEST_LULL, _MONTH // width.typical)
    stretch = np.cumsum(np.diff(numbers, prepend=numbers[0]) > far + 1)
    bounds = np.searchsorted(stretch, np.arange(stretch[-1] + 2))
    run = _STEADY_RUN - 1
    steady = np.unique(stretch[run:][numbers[run:] - numbers[:-run] == run])
    if not len(steady):  # windows so short that many are empty
        steady = np.flatnonzero(np.bincount(stretch, rows) >= rows.sum() / max(20, len(bounds)))
    parts = [slice(bounds[number], bounds[number + 1]) for number in steady]

    def is_echo(faint: slice, main: slice) -> bool:
        """Whether `faint` looks like a few of the other's rows under a wrong year."""
        apart = abs(int(numbers[faint.start] - numbers[main.start])) * width.typical
        return apart > 11 * _MONTH and bool(
            _FAINTER * np.median(rows[faint]) <= np.median(rows[main][:_STEADY_RUN])
        )

    while len(parts) > 1 and is_echo(parts[0], parts[1]):
        del parts[0]
    while len(parts) > 1 and is_echo(parts[-1], parts[-2]):
        del parts[-1]
    begin, stop = parts[0].start, parts[-1].stop
    # A log that resumes within its own length counts as soon as two windows carry ordinary traffic.
    ordinary = (rows >= np.median(rows[parts[-1]]) / 2) & (numbers <= 2 * numbers[stop - 1] - numbers[begin])
    resumed = np.flatnonzero(np.bincount(stretch[ordinary]) >= 2)
    return int(begin), int(bounds[resumed + 1].max(initial=stop))


def _trickle(numbers: Integers, rows: Integers, width: Width) -> int:
    """How many of these non-empty windows are stray rows, scattered over a month or more before steady traffic."""
    run = _STEADY_RUN - 1
    steady = np.flatnonzero(numbers[run:] - numbers[:-run] == run)
    if not len(steady):
        return 0
    loud = _FAINTER * rows > np.median(rows[steady[0] :][:_STEADY_RUN])
    count = int(min(steady[0], loud.argmax()))
    return count if (numbers[count] - numbers[0]) * width.typical > _MONTH else 0


def format_time(time: int | np.integer) -> str:
    """A date, with the time of day unless it is midnight."""
    text = str(np.datetime64(int(time), "us").astype("M8[s]")).replace("T", " ")
    return text.removesuffix(":00").removesuffix(" 00:00")
