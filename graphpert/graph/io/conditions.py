"""Keeping the rows that meet conditions such as `status == 1 and x_pu > 0`. Nothing is evaluated as code."""

import operator
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.errors import InputError
from graphpert.graph.io.numbers import NumberColumn
from graphpert.graph.io.table import Rows, Table

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^"'<>=!,()&|]+?)"""
_CONDITION = re.compile(
    rf"""\s*(?P<column>{_VALUE}|[^<>=!]+?)\s*
    (?: (?P<sign>[<>]=?|[=!]=|=|<>) \s* (?P<value>{_VALUE})
      | \s(?P<member>in|not\s+in) \s*[(\[] (?P<values>.*?) [)\]] )
    \s*(?:$|\sand\s|&&?)""",
    re.VERBOSE | re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14}|(?=\.\d))(\.\d*)?([eE][+-]?\d+)?")
_TRUTH = {"true": 1.0, "false": 0.0}


class Selection:
    """The rows of a table that meet every condition."""

    def __init__(self, table: Table, where: Sequence[str]) -> None:
        self._table, self._where = table, where
        self._conditions = [_Condition(table, match) for text in where for match in _split(text)]
        self.dropped = 0

    def batches(self, columns: Iterable[int]) -> Iterator[Rows]:
        """Batches that are not empty. Raises InputError at the end if the conditions left nothing."""
        kept = 0
        for rows in self._table.batches([*columns, *(condition.column for condition in self._conditions)]):
            self.dropped += len(rows)
            for condition in self._conditions:
                rows = rows.filter(condition.holds(rows))
            self.dropped -= len(rows)
            kept += len(rows)
            if len(rows):
                yield rows
        if self.dropped and not kept:
            raise self._table.error(f"no row meets the condition {' and '.join(self._where)}")


def _split(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text) or not position:
        match = _CONDITION.match(text, position)
        if match is None or re.search(r"""^[^"']*\sor\s""", match[0], re.IGNORECASE):
            raise InputError(
                f"cannot understand the condition {text!r}: write COLUMN == VALUE (or != < <= > >=) or "
                "COLUMN in (A, B), and join several with 'and'"
            )
        yield match
        position = match.end()


def _unquote(text: str) -> str:
    return text[1:-1] if text[:1] in "\"'`" and text[:1] == text[-1:] else text


class _Condition:
    def __init__(self, table: Table, match: re.Match[str]) -> None:
        self.column = table.find(_unquote(match["column"].strip()))
        self._numbers = NumberColumn(self.column)
        self._sign = match["sign"] or ("==" if match["member"].lower() == "in" else "!=")
        listed = (
            [match["value"]] if match["sign"] else re.findall(rf"\s*({_VALUE})\s*(?:,|$)", match["values"])
        )
        self._values = [value.strip() for value in listed]

    def holds(self, rows: Rows) -> NDArray[np.bool_]:
        if self._sign in _ORDERS:
            return self._in_order(rows, self._values[0])
        equal = np.zeros(len(rows), bool)
        for value in self._values:
            equal |= self._equal(rows, value)
        return ~equal if self._sign in ("!=", "<>") else equal

    def _text(self, rows: Rows) -> pa.Array:
        return rows.columns[self.column].cast(pa.string()).fill_null("")

    def _equal(self, rows: Rows, value: str) -> NDArray[np.bool_]:
        text = self._text(rows)
        equal = pc.equal(text, _unquote(value)).to_numpy(zero_copy_only=False)
        number = float(value) if _PLAIN_NUMBER.fullmatch(value) else _TRUTH.get(value.lower())
        if number is not None:
            # 1.0 is 1, but 007 is a name.
            padded = pc.match_substring_regex(text, r"^0\d").to_numpy(zero_copy_only=False)
            equal |= (self._numbers.parse(rows) == number) & ~padded
        for word in (word for word, meaning in _TRUTH.items() if meaning == number):
            equal |= pc.equal(pc.ascii_lower(text), word).to_numpy(zero_copy_only=False)
        return equal

    def _in_order(self, rows: Rows, value: str) -> NDArray[np.bool_]:
        """A row without a value meets no inequality."""
        present = ~rows.missing(self.column)
        rows, label, value = rows.filter(present), rows.table.label(self.column), _unquote(value)
        try:
            bound = float(value)
        except ValueError:
            raise InputError(f"{label} {self._sign} {value}: only numbers can be compared by size") from None
        present[present] = _ORDERS[self._sign](self._numbers.finite(rows, lambda _: label), bound)
        return present
