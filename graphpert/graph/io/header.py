"""Where a table starts among the first rows of a text file or a sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from graphpert.graph.io.names import KNOWN, ROLES, WEIGHT, end_pairs, simplify
from graphpert.graph.io.numbers import is_number
from graphpert.graph.options import EdgeOptions, TableOptions

Cells = Sequence[str]

_MOST_TITLE_ROWS = 30
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T].*)?")


@dataclass(frozen=True)
class Start:
    row: int
    """The position of the header, or else of the first row of data."""
    has_header: bool
    doubtful: bool = False
    """Whether the first rows leave `has_header` open, so that the whole table must bear it out."""

    def first_data(self, rows: Sequence[Cells]) -> int:
        """The position of the first row of data, past any rule or units below the header."""
        first = self.row + self.has_header
        while self.has_header and first < len(rows) - 1 and _are_units(rows[first], rows[first + 1]):
            first += 1
        return first


def _are_units(row: Cells, below: Cells) -> bool:
    def marks(cells: Cells) -> list[bool]:
        return [bool(re.fullmatch(r"[-=]*|[(\[][^\d,]*[)\]]", cell)) for cell in cells]

    if below[0] and marks(below)[0]:  # ids may be written so
        return False
    return all(marks(row)) or (row.count("-") >= 2 and not any(map(_is_value, row)))


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def usual_width(rows: Sequence[Cells]) -> int:
    """The commonest number of cells. Later rows win a tie, since titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def named_header(rows: Sequence[Cells], options: TableOptions) -> int | None:
    """The first row that is a header by its words alone; for choice, one as wide as the rows below it."""
    wanted = {simplify(name) for name in options.named_columns() if not name.isdecimal()} - {"none"}
    misfit = None
    for position, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if len(row) > 1 and all(map(_is_value, row[:2])):
            break  # data
        words, below = [simplify(cell) for cell in row], rows[position + 1 :]
        if (wanted and wanted <= set(words) and sum(map(bool, row)) >= min(2, len(row))) or (
            _names_ends(row, below) if isinstance(options, EdgeOptions) else _names_values(row, below)
        ):
            if any(_recurs(earlier, rows) for earlier in rows[:position]):
                break
            if not below or abs(len(row) - usual_width(below)) <= 1:
                return position
            if misfit is None and 2 * sum(word in KNOWN for word in words) > len(row):
                misfit = position
    return misfit


def _names_ends(row: Cells, below: Sequence[Cells]) -> bool:
    for pair in end_pairs(row) if len(row) < 500 else ():
        if all(simplify(row[column]) in KNOWN for column in pair):
            return True
        # Nodes too may be called a and b, or node1 and node2; but a list of letters does not begin at u.
        words = [row[c] for c in pair]
        others = [cells[c] for cells in below if cells != row for c in pair if c < len(cells)]
        alike = {*words} & {*others} if words in (["u", "v"], ["i", "j"]) else _resembles(words, others)
        if others and not any(map(_is_value, row)) and not alike:
            return True
    return False


def _names_values(row: Cells, below: Sequence[Cells]) -> bool:
    return (
        len(KNOWN.intersection(map(simplify, row))) >= 2
        and not any(map(_is_value, row))
        and not _resembles(row[:1], [cells[0] for cells in below])
    )


def _recurs(row: Cells, rows: Sequence[Cells]) -> bool:
    """Whether `row` is an edge among the others: both its ends are found again."""
    ends = {cell for other in rows if other is not row for cell in other[:2] if cell}
    return len(row) > 1 and row[0] in ends and row[1] in ends


def _shape(cell: str) -> str:
    """What ids of one family share: n12 and n7 have one shape, as have a and b, or AMS and JFK."""
    if cell.isalpha() and (len(cell) == 1 or cell.isupper()):
        return ("A" if cell.isupper() else "a") * len(cell)
    return re.sub(r"\d+", "9", cell)


def _resembles(cells: Cells, others: Cells) -> bool:
    shapes = set(map(_shape, others))
    return any(_shape(cell) in shapes for cell in cells if cell)


def find_start(rows: Sequence[Cells], options: TableOptions) -> Start:
    """Pass over any title. `rows` are not blank, and their cells are trimmed."""
    named = None if options.header is False else named_header(rows, options)
    if named is not None:
        return Start(named, True)
    first = 0
    while first < min(_MOST_TITLE_ROWS, len(rows) - 1) and _is_title(rows[first], rows[first + 1 :]):
        first += 1
    if options.header is not None:
        return Start(first, options.header)
    row, below = rows[first], rows[first + 1 :]
    if not isinstance(options, EdgeOptions) and len(row[0]) > 1 and simplify(row[0]) in KNOWN:
        return Start(first, not _resembles(row[:1], [cells[0] for cells in below]))  # such as node,1,2,3
    verdict = _is_header(row, below)
    if first == 1 and not verdict and _could_be_data(rows[0], row):
        return Start(0, False)
    return Start(first, bool(verdict), verdict is not False)


def _could_be_data(title: Cells, row: Cells) -> bool:
    """Above names and no header, a few single words are likelier a faulty row than a title."""
    return (
        len(row) > 1
        and not _is_value(row[0])
        and abs(len(title) - len(row)) <= 1
        and not any(re.search(r"[\s:=]", cell) for cell in title)
    )


def _is_title(row: Cells, below: Sequence[Cells]) -> bool:
    """A faulty first row of data is no title: it must get its error."""
    cells = [cell for cell in row if cell]
    if all(map(is_number, cells)) or _resembles(cells[:2], [c for cells in below for c in cells[:3]]):
        return False
    filled = usual_width([[cell for cell in cells if cell] for cells in below])
    if len(cells) == 1 and filled > 1:
        return True
    if len(row) != usual_width(below):
        # One short of the rows below is a header that lacks a name, unless a header follows.
        return (
            len(row) != usual_width(below) - 1 or bool(_is_header(below[0], below[1:])) or not _has_name(row)
        )
    return len(below) > 1 and not any(map(_is_value, below[0])) and bool(_is_header(below[0], below[1:]))


def _has_name(row: Cells) -> bool:
    return any((len(word) > 1 and word in KNOWN) or word in WEIGHT for word in map(simplify, row))


def _is_header(row: Cells, below: Sequence[Cells]) -> bool | None:
    """None where nothing in these rows tells."""
    if len(row) > 2 and list(row) == ["", *map(str, range(len(row) - 1))]:  # as pandas numbers its columns
        return True
    columns = [[cells[c] for cells in below if c < len(cells) and cells[c]] for c in range(min(len(row), 50))]
    over_values = [
        cell
        for cell, column in zip(row, columns, strict=False)
        if cell and column and not _is_value(cell) and sum(map(_is_value, column)) > 0.9 * len(column)
    ]
    if not row[0] and len(row) > 2 and all(row[1:]) and len(columns[0]) == len(below) > 0:
        return True  # above row labels
    if any(map(_is_value, row)):
        return False
    if _resembles(row[:2], [cell for column in columns[:2] for cell in column]):
        return _has_name(over_values)
    if over_values or _has_name(row) or all(simplify(cell).removesuffix("id") in ROLES for cell in row[:2]):
        return True
    if len(below) >= 3 and any(len(set(map(_shape, c))) == 1 and "9" in _shape(c[0]) for c in columns[:2]):
        return True
    return None
