"""Values as people read them, in pages, legends and the terminal."""

import datetime
import math
import re
from typing import Any

import pyarrow as pa

# Control characters and bidirectional overrides, which a terminal would obey rather than show.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def format_value(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        more = f", and {len(value) - 12:,} more" if len(value) > 12 else ""
        return ", ".join(map(format_value, value[:12])) + more
    if isinstance(value, datetime.datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
    return printable(str(value))


def format_estimate(value: Any, error: float | None) -> str:
    """`value ± error`, both to the error's second significant digit."""
    if value is None or not error or not math.isfinite(error):
        return format_value(value)
    decimals = max(0, 1 - math.floor(math.log10(error)))
    if decimals > 7 or error > 1e9:
        return f"{format_value(value)} ± {error:.2g}"
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def format_duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} s"


def text_columns(table: pa.Table, most_rows: int) -> dict[str, list[str]]:
    """The first rows as text, without empty columns, and with each `<name>_se` joined to its estimate by ±."""
    columns = table.slice(0, most_rows).to_pydict()
    shown = {}
    for name, values in columns.items():
        is_error = name.endswith("_se") and name.removesuffix("_se") in columns
        if is_error or (values and all(value is None for value in values)):
            continue
        errors = columns.get(f"{name}_se", [None] * len(values))
        shown[name] = [format_estimate(*pair) for pair in zip(values, errors, strict=True)]
    return shown


def is_numeric(table: pa.Table, name: str) -> bool:
    dtype = table.schema.field(name).type
    return pa.types.is_integer(dtype) or pa.types.is_floating(dtype)
