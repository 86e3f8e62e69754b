"""Times, as people write them."""

import datetime
import re
import zoneinfo
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.io.numbers import NumberColumn, is_number
from graphpert.graph.io.table import Rows

Micros = NDArray[np.int64]
"""Microseconds since 1970."""

_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "excel": 86_400e6}
_LATEST = 253_402_300_800e6  # the end of 9999, a common placeholder that a scan drops as a stray date
_EXCEL_DAYS_TO_1970 = 25_569
_ORDERS = ("day-first", "month-first")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# The zones that mail headers may name, and Europe's. Other abbreviations mean different zones to different people.
_ZONE_HOURS = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "est": -5,
    "edt": -4,
    "cst": -6,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_PART = r"(?:\d{1,4}|[a-z]{3,9})"
_BETWEEN = r"(?:st|nd|rd|th)?[-/., ]+"
_SPELLING = (
    rf"^{_WEEKDAY}(?P<a>{_PART}){_BETWEEN}(?P<b>{_PART}){_BETWEEN}(?P<c>\d{{1,4}})\.?"
    r"(?:(?:t|,? +(?:at +)?|[_:])(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d))?"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? *(?P<half>[ap]\.?m\.?)?)?"
    r" *(?P<zone>[a-z]{1,4})? *(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?(?: *\([a-z ]+\))?$"
)
_REWRITES = {
    r"^(\d{4})(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",  # 20240131T093000
    r"^(\d{4})(\d\d)(\d\d)($| )": r"\1-\2-\3\4",
    r"^(\d{4}-\d\d)$": r"\1-01",
    r"^([a-z]{3} +[a-z]{3} +\d+) ([\d:]+(?: [a-z+\-\d]+)?) (\d{4})$": r"\1 \3 \2",  # as `date` prints it
    "[\xa0\u202f]": " ",
}


def read_times(parts: Sequence[Rows], time_format: str | None, timezone: str) -> NDArray[np.datetime64]:
    """One column of times, given in batches, in UTC. Its values are read alike, so all can settle a doubt."""
    if time_format not in (None, *_UNITS, *_ORDERS) and "%" not in (time_format or ""):
        raise InputError(
            f"--time-format is {', '.join((*_ORDERS, *_UNITS))} or a pattern such as %d.%m.%Y, not {time_format!r}"
        )
    if timezone != "UTC":
        try:
            zoneinfo.ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"--timezone {timezone}: there is no such zone; write it like Europe/Paris"
            ) from None
    if not sum(map(len, parts)):
        return np.empty(0, "datetime64[us]")
    rows = Rows.join(parts)
    ((column, values),) = rows.columns.items()
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        zone = getattr(values.type, "tz", None)
        micros = _micros(values.cast(pa.timestamp("us", zone), safe=False))
        micros = micros if zone else _from_zone(micros, timezone)
    elif time_format in _UNITS or (time_format is None and _are_counts(values)):
        micros = _from_counts(rows, column, time_format)
        micros = _from_zone(micros, timezone) if time_format == "excel" else micros
    else:
        micros = _from_text(rows, values.cast(pa.large_string()), time_format, timezone)
    return micros.view("datetime64[us]")


def _micros(stamps: pa.Array) -> Micros:
    return stamps.cast(pa.int64()).to_numpy().copy()


def _from_zone(local: Micros, timezone: str) -> Micros:
    if timezone == "UTC":
        return local
    stamps = pa.array(local, pa.timestamp("us"))
    return _micros(pc.assume_timezone(stamps, timezone, ambiguous="earliest", nonexistent="latest"))


def _are_counts(values: pa.Array) -> bool:
    """Whether these are numbers, other than dates such as 20240131."""
    text = values[:1000].cast(pa.string())
    compact = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?$"
    first = text[0].as_py()
    return (
        is_number(first) and first.count(".") < 2 and pc.match_substring_regex(text, compact).false_count > 0
    )


def _from_counts(rows: Rows, column: int, unit: str | None) -> Micros:
    values = rows.columns[column]
    if pa.types.is_signed_integer(values.type):
        counts = values.to_numpy().astype(np.int64, copy=False)
    else:
        counts = NumberColumn(column).finite(rows, lambda _: "the time")
    if unit is None:
        # From 1973 to 5138 the units' ranges do not overlap. Small numbers may be days, years or steps.
        typical = abs(float(np.median(counts[:: 1 + len(counts) // 1000])))
        unit = next((u for u in ("s", "ms", "us", "ns") if 1e14 <= typical * _UNITS[u] < 1e17), None)
        if unit is None:
            raise rows.error(
                0,
                f"the time {rows.value(column, 0)} is ambiguous: it is neither a date nor a recent Unix time. "
                "Give its unit with --time-format s (or ms, us, ns, excel), or a pattern such as --time-format %Y",
            )
    for extreme in (counts.max(), counts.min()):
        if abs(float(extreme)) * _UNITS[unit] > _LATEST:
            row = int((counts == extreme).argmax())
            raise rows.error(row, f"the time {rows.value(column, row)} is out of range for the unit {unit}")
    if unit == "excel":  # days, which are exact to about a millisecond
        return np.round((counts - _EXCEL_DAYS_TO_1970) * 86_400_000).astype(np.int64) * 1000
    if unit == "ns":
        return (counts // 1000).astype(np.int64, copy=False)
    micros = counts * int(_UNITS[unit])
    return micros if micros.dtype == np.int64 else np.round(micros).astype(np.int64)


def _from_text(rows: Rows, text: pa.Array, time_format: str | None, timezone: str) -> Micros:
    pattern = time_format if time_format and "%" in time_format else None
    for zone in () if pattern else (None, "UTC"):  # ISO 8601 throughout is by far the quickest
        try:
            text[:100].cast(pa.timestamp("us", zone))
            micros = _micros(text.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
        return micros if zone else _from_zone(micros, timezone)
    encoded = text.dictionary_encode()
    distinct, index = encoded.dictionary, encoded.indices.to_numpy()

    def error(position: int, problem: str) -> InputError:
        return rows.error(
            int((index == position).argmax()), f"the time {distinct[position].as_py()!r} {problem}"
        )

    micros, zoned = (
        _by_pattern(distinct, pattern, error) if pattern else _by_parts(distinct, time_format, error)
    )
    return np.where(zoned, micros, _from_zone(micros, timezone))[index]


_Error = Callable[[int, str], InputError]


def _by_pattern(text: pa.Array, pattern: str, error: _Error) -> tuple[Micros, NDArray[np.bool_]]:
    # Not Arrow's strptime, which turns 31 February into 2 March.
    stamps = []
    for position, value in enumerate(text.to_pylist()):
        try:
            stamp = datetime.datetime.strptime(value, pattern)
        except (ValueError, re.error):
            raise error(position, f"does not fit --time-format {pattern}") from None
        stamps.append(stamp)
    return _micros(pa.array(stamps, pa.timestamp("us"))), np.array([s.tzinfo is not None for s in stamps])


def _by_parts(text: pa.Array, order: str | None, error: _Error) -> tuple[Micros, NDArray[np.bool_]]:
    """Each time, and whether it states its zone. One that does is in UTC already."""
    text = pc.ascii_lower(text)
    found = pc.extract_regex(text, _SPELLING)
    if found.null_count:
        for spelling, usual in _REWRITES.items():
            text = pc.replace_substring_regex(text, spelling, usual)
        found = pc.extract_regex(text, _SPELLING)

    def check(good: np.ndarray, problem: str) -> None:
        if not good.all():
            raise error(int(good.argmin()), problem)

    def part(name: str, meaning: Callable[[str], int] = lambda digits: int(digits or 0)) -> NDArray[np.int64]:
        encoded = found.field(name).dictionary_encode()
        return np.array(list(map(meaning, encoded.dictionary.to_pylist())))[encoded.indices.to_numpy()]

    unknown = "is not a known spelling of a date; give its pattern, as in --time-format '%d.%m.%Y %H:%M'"
    check(found.is_valid().to_numpy(zero_copy_only=False), unknown)
    a, b, c = (part(name, _number_or_month) for name in "abc")
    a_named, b_named = (part(name, str.isalpha) for name in "ab")
    year_first = (part("a", len) == 4) & ~a_named
    open_order = ~(year_first | a_named | b_named)
    day_first = b_named | (open_order & _is_day_first(a, b, open_order, order, error))
    if order is None and (short := open_order & day_first).any():
        # Were the year last, it would change more often than the day.
        year_may_lead = c[short].max() <= 31 and len(np.unique(c[short])) > len(np.unique(a[short]))
        check(
            ~(short & year_may_lead),
            "is ambiguous: the year could be first or last. "
            "Settle it with --time-format day-first, or a pattern such as --time-format %y-%m-%d",
        )
    year = np.where(year_first, a, np.where(part("c", len) > 2, c, c + np.where(c < 69, 2000, 1900)))
    month = np.where(year_first | day_first, b, a)
    day = np.where(year_first, c, np.where(day_first, a, b))

    hour, minute, second = part("hour"), part("minute"), part("second")
    half = part("half", lambda word: {"a": 0, "p": 12}.get(word[:1], -1))
    first_day = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = first_day.astype("datetime64[D]") + (day - 1)
    real_date = (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == first_day)
    real_hour = np.where(half < 0, (hour < 24) | (hour + minute + second == 24), hour <= 12)
    check(real_date & real_hour & (minute < 60) & (second <= 60), "is not a real date and time")
    hour = np.where(half < 0, hour, hour % 12 + half)

    check(
        part("zone", lambda word: not word or word in _ZONE_HOURS),
        "names a zone that is not known; write it as an offset such as +05:30",
    )
    sign = part("sign", lambda mark: {"+": 1, "-": -1}.get(mark, 0))
    named_offset = 60 * part("zone", lambda word: _ZONE_HOURS.get(word, 0))
    offset = np.where(sign == 0, named_offset, sign * (60 * part("zone_hour") + part("zone_minute")))
    fraction = pc.utf8_slice_codeunits(pc.ascii_rpad(found.field("fraction"), 6, "0"), 0, 6).cast(pa.int64())
    seconds = ((date.astype(np.int64) * 24 + hour) * 60 + minute - offset) * 60 + second
    return seconds * 1_000_000 + fraction.to_numpy(), (sign != 0) | (part("zone", len) > 0)


def _number_or_month(word: str) -> int:
    if word.isdigit():
        return int(word)
    return next((number for number, month in enumerate(_MONTHS, 1) if month.startswith(word)), 0)


def _is_day_first(
    a: NDArray[np.int64],
    b: NDArray[np.int64],
    open_order: NDArray[np.bool_],
    order: str | None,
    error: _Error,
) -> bool:
    if order is not None:
        return order == "day-first"
    day_first, month_first, differ = (open_order & sign for sign in (a > 12, b > 12, a != b))
    if day_first.any() and month_first.any():
        row = max(int(day_first.argmax()), int(month_first.argmax()))
        raise error(row, "has its day and month in another order than an earlier row, or is no real date")
    if differ.any() and not (day_first.any() or month_first.any()):
        raise error(
            int(differ.argmax()),
            "is ambiguous: day and month could be either way round. "
            "Settle it with --time-format day-first or --time-format month-first",
        )
    return bool(day_first.any())
