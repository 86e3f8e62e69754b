"""Numbers, as people write them."""

import contextlib
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.graph.io.table import Rows

_NUMBER = re.compile(r"[+\-−]?(\d+([.,'’\xa0\u202f]\d+)*\.?|[.,]\d+)([eE][+-]?\d+)?%?")
_GAPS = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_SPACERS = "[ '’\xa0\u202f]"


def is_number(text: str) -> bool:
    """Whether `text` looks like a number in some country."""
    return _NUMBER.fullmatch(text) is not None


def _written_with(mark: str) -> str:
    """A pattern for numbers with this decimal mark, and perhaps with their thousands set apart."""
    group = f"(?:[{'.' if mark == ',' else ','}]|{_SPACERS})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"^[+\-−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"


class NumberColumn:
    """Reads one column as floats, batch by batch, with one decimal mark throughout."""

    def __init__(self, column: int) -> None:
        self.column = column
        self._mark: str | None = None

    def parse(self, rows: Rows) -> NDArray[np.float64]:
        """The values, with NaN for whatever is not a number."""
        values = rows.columns[self.column]
        if values.type in (pa.string(), pa.large_string()):
            values = self._parse_text(rows, values)
        elif pa.types.is_temporal(values.type) or pa.types.is_nested(values.type):
            raise rows.table.error(f"{rows.table.label(self.column)} holds {values.type}, not numbers")
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    def finite(
        self, rows: Rows, subject: Callable[[int], str], optional: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """The values, which must be numbers, or in `optional` rows may be gaps. `subject(row)` names one."""
        values = self.parse(rows)
        good = np.isfinite(values)
        if optional is not None and not good.all():
            text = pc.ascii_lower(rows.columns[self.column].cast(pa.string()).fill_null(""))
            good |= optional & pc.is_in(text, pa.array(_GAPS)).to_numpy(zero_copy_only=False)
        if not good.all():
            row = int(good.argmin())
            written = rows.value(self.column, row)
            problem = "missing" if written in (None, "") else f"{written!r}, which is not a finite number"
            raise rows.error(row, f"{subject(row)} is {problem}")
        return values

    def _parse_text(self, rows: Rows, text: pa.Array) -> pa.Array:
        mark = rows.table.decimal or self._mark
        plain: pa.Array | None = text
        if mark == "," or (mark is None and rows.table.separator == ";"):
            marked = pc.match_substring(text, ".").true_count
            plain = None if marked else pc.replace_substring(text, ",", ".") if mark else text
        if plain is not None:
            with contextlib.suppress(pa.ArrowInvalid):
                plain[:100].cast(pa.float64())  # failing is slow, so fail early
                return plain.cast(pa.float64())
        self._mark = mark = mark or self._find_mark(rows, text)
        mark = mark or "."
        text = pc.if_else(pc.match_substring_regex(text, _written_with(mark)), text, None)
        text = pc.replace_substring_regex(text, rf"[^\d{mark}eE+\-−]", "")
        return pc.replace_substring(pc.replace_substring(text, "−", "-"), ",", ".").cast(pa.float64())

    def _find_mark(self, rows: Rows, text: pa.Array) -> str | None:
        point, comma = (pc.match_substring_regex(text, _written_with(mark)) for mark in ".,")
        votes = {".": pc.and_not(point, comma).true_count, ",": pc.and_not(comma, point).true_count}
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        either = pc.and_(point, pc.match_substring_regex(text, "[.,]"))
        if not either.true_count:
            return None
        row = pc.index(either, True).as_py()
        written = text[row].as_py()
        # Other columns may settle it, and semicolons are what programs write beside decimal commas.
        cells = [cell for cells in rows.table.head for cell in cells if is_number(cell)]
        fits = [m for m in ".," if all(re.match(_written_with(m), cell) for cell in cells)]
        if len(fits) == 1:
            return fits[0]
        if "," in written and rows.table.separator == ";":
            return ","
        if "." in written and rows.table.separator != ";":
            return "."
        raise rows.error(
            row,
            f"{written!r} in {rows.table.label(self.column)} is ambiguous: its mark could set off "
            "decimals or thousands. Give the decimal mark with --decimal . or --decimal ,",
        )
