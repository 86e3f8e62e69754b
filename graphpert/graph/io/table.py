"""Rows and columns from any source, read in batches that know where their rows came from."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.errors import InputError, suggest
from graphpert.graph.ids import id_array
from graphpert.graph.io.names import simplify

_FLOAT = r"-?(?:(?:0|[1-9]\d{0,14})\.0+|\d(?:\.\d+)?[eE]\+(?:0\d|1[0-4]))"

Batch = tuple[dict[int, pa.Array], NDArray[np.int64]]
"""Columns by position, and the number that the user would give each row."""


@dataclass(frozen=True)
class Matrix:
    name: str
    values: Any
    """A NumPy array or a SciPy sparse array."""


@dataclass(frozen=True)
class Table:
    name: str
    """What messages call it: a path without credentials, or a phrase."""
    names: Sequence[str]
    """The columns' names, which are empty without a header."""
    read: Callable[[Sequence[int]], Iterator[Batch]]
    head: Sequence[Sequence[str]]
    """The first rows, as text."""
    has_header: bool = True
    doubtful_header: bool = False
    """Whether `has_header` is a guess, which the ids in the whole table may contradict."""
    decimal: str | None = None
    separator: str | None = None
    row_word: str | None = "row"
    """What messages call a row, or None if its number would mean nothing to the user."""
    nodes: "Table | None" = None
    """A graph's own nodes: their ids, then their attributes. Columns 0 and 1 are then the edges' ends."""

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def label(self, column: int) -> str:
        return repr(self.names[column]) if self.names[column] else f"column {column + 1}"

    def listing(self, columns: Iterable[int] | None = None) -> str:
        labels = [self.label(column) for column in (range(len(self.names)) if columns is None else columns)]
        return ", ".join(labels[:12]) + (", ..." if len(labels) > 12 else "")

    def sample(self, column: int) -> list[str]:
        return [row[column] for row in self.head if column < len(row) and row[column]]

    def writes_floats(self, column: int) -> bool:
        """Whether a column of ids was saved as floats, as pandas and numpy.savetxt do: 7.0 for 7."""
        cells = (row[column] for row in self.head if column < len(row))
        verdicts = (re.fullmatch(_FLOAT, cell) and float(cell).is_integer() for cell in cells if cell)
        return bool(next(verdicts, False)) and all(verdicts)

    def id_sample(self, column: int) -> pa.Array:
        return id_array(
            map(float, self.sample(column)) if self.writes_floats(column) else self.sample(column)
        )

    @cached_property
    def filled(self) -> list[int]:
        """The columns other than blank margins."""
        return [column for column, name in enumerate(self.names) if name or self.sample(column)]

    def find(self, wanted: str) -> int:
        """The column that the user means by a name, in any letter case, or by a number from 1."""
        for spell in (str, str.casefold, simplify):
            found = [c for c, name in enumerate(self.names) if name and spell(name) == spell(wanted)]
            if len(found) > 1:
                numbers = " or ".join(str(column + 1) for column in found)
                raise self.error(f"several columns are named {wanted!r}; give its number instead: {numbers}")
            if found:
                return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        if not self.has_header:
            raise self.error(
                f"there is no column {wanted!r}: no header was found, so give a number from 1 to "
                f"{len(self.names)}, or use --header"
            )
        raise self.error(f"there is no column {wanted!r}; {suggest(wanted, filter(None, self.names[:50]))}")

    def usual(self, names: Sequence[str]) -> int | None:
        """The column with the first of these simplified names that there is."""
        present = {simplify(name): name for name in reversed(self.names)} | {
            name: name for name in self.names
        }
        return next((self.find(present[name]) for name in names if name in present), None)

    def choose(self, wanted: str | None, names: Sequence[str]) -> int | None:
        """The column that an option names, none for 'none', and by default one with a usual name."""
        if wanted is None:
            return self.usual(names)
        return None if wanted.casefold() == "none" and wanted not in self.names else self.find(wanted)

    def batches(self, columns: Iterable[int]) -> Iterator["Rows"]:
        for values, numbers in self.read(sorted(set(columns))):
            yield Rows(self, values, numbers)


@dataclass(frozen=True)
class Rows:
    """Some rows of some of a table's columns."""

    table: Table
    columns: dict[int, pa.Array]
    numbers: NDArray[np.int64]

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        columns = {c: pa.concat_arrays([part.columns[c] for part in parts]) for c in parts[0].columns}
        return cls(parts[0].table, columns, np.concatenate([part.numbers for part in parts]))

    def __len__(self) -> int:
        return len(self.numbers)

    def filter(self, keep: NDArray[np.bool_]) -> "Rows":
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(
            self, columns={c: v.filter(mask) for c, v in self.columns.items()}, numbers=self.numbers[keep]
        )

    def error(self, row: int, problem: str) -> InputError:
        place = f", {self.table.row_word} {self.numbers[row]}" if self.table.row_word else ""
        return InputError(f"{self.table.name}{place}: {problem}")

    def value(self, column: int, row: int) -> Any:
        return self.columns[column][int(row)].as_py()

    def missing(self, column: int) -> NDArray[np.bool_]:
        values = self.columns[column]
        empty = values.is_null(nan_is_null=True)
        if pa.types.is_string(values.type):
            empty = pc.or_kleene(empty, pc.equal(pc.binary_length(values), 0))
        return empty.to_numpy(zero_copy_only=False)

    def required(self, column: int, what: str) -> pa.Array:
        """A column in which every row has a value."""
        if (missing := self.missing(column)).any():
            raise self.error(int(missing.argmax()), f"{what} is missing from {self.table.label(column)}")
        return self.columns[column]

    def ids(self, column: int) -> pa.Array:
        """A column of nodes."""
        values = self.required(column, "a node")
        if pa.types.is_string(values.type) and self.table.writes_floats(column):
            floats = pc.if_else(pc.match_substring_regex(values, f"^{_FLOAT}$"), values, None).cast(
                pa.float64()
            )
            whole = pc.if_else(pc.equal(pc.floor(floats), floats), floats, None)
            return pc.coalesce(whole.cast(pa.int64()).cast(pa.string()), values)
        return values


def arrow_table(name: str, data: pa.Table, *, first_row: int = 1, **details: Any) -> Table:
    """A table that is already in memory."""
    return batched_table(
        name,
        data.schema,
        lambda columns: data.select(columns).to_batches(1 << 20),
        first_row=first_row,
        **details,
    )


def batched_table(
    name: str,
    schema: pa.Schema,
    batches: Callable[[Sequence[int]], Iterable[pa.RecordBatch]],
    *,
    first_row: int = 1,
    **details: Any,
) -> Table:
    """A table whose chosen columns `batches` yields."""

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        row = first_row
        for batch in batches(columns):
            values = dict(zip(columns, map(_plain_type, batch.columns), strict=True))
            yield values, np.arange(row, row + len(batch))
            row += len(batch)

    simple = [c for c, field in enumerate(schema) if not pa.types.is_nested(field.type)][:300]
    head = []
    if (first := next(iter(batches(simple)), None)) is not None:
        text = dict(zip(simple, (_as_text(values[:200]) for values in first.columns), strict=True))
        width = range(max(simple, default=-1) + 1)
        head = [[text[c][row] if c in text else "" for c in width] for row in range(min(len(first), 200))]
    names = schema.names if details.get("has_header", True) else [""] * len(schema)
    return Table(name, names, read, head, **details)


def _as_text(values: pa.Array) -> list[str]:
    try:
        return values.cast(pa.string()).fill_null("").to_pylist()
    except pa.ArrowException:  # such as raw bytes
        return [str(value) for value in values]


def _plain_type(values: pa.Array) -> pa.Array:
    """One type for all text, so that nothing later need know of categories and views."""
    if pa.types.is_dictionary(values.type):
        return _plain_type(values.dictionary).take(values.indices)
    if values.type in (pa.large_string(), pa.string_view(), pa.null()):
        return values.cast(pa.string())
    return values
