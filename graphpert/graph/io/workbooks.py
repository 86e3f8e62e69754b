"""Excel and OpenDocument workbooks."""

import dataclasses
import datetime
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.errors import suggest
from graphpert.graph.ids import id_text
from graphpert.graph.io.files import File
from graphpert.graph.io.header import find_start, named_header
from graphpert.graph.io.table import Batch, Table
from graphpert.graph.options import TableOptions

_Sheet = list[tuple[int, list[str]]]
"""The rows that are neither blank nor comments, with their numbers."""


def read_workbook(file: File, options: TableOptions) -> Table:
    calamine = file.optional_library("python_calamine", "a workbook")
    with file.binary() as stream, file.parsing("a workbook"):
        book = calamine.CalamineWorkbook.from_filelike(stream)
        names = (
            book.sheet_names
            if options.sheet is None
            else [_find_sheet(file, book.sheet_names, options.sheet)]
        )
        sheets = {
            name: _rows(
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False),
                options,
            )
            for name in names
        }
    sheets = {name: rows for name, rows in sheets.items() if rows}
    if not sheets:
        raise file.error("the workbook is empty" if options.sheet is None else "the sheet is empty")
    fitting = [
        name for name, rows in sheets.items() if named_header([r for _, r in rows[:200]], options) is not None
    ]
    if len(sheets) > 1 and len(fitting) != 1:
        raise file.error(f"choose one of the sheets with --sheet: {', '.join(map(repr, sheets))}")
    name = (fitting or list(sheets))[0]
    table = _table(file.name, sheets[name], options)
    return dataclasses.replace(table, name=f"{file.name}, sheet {name!r}") if len(names) > 1 else table


def _find_sheet(file: File, names: Sequence[str], wanted: str) -> str:
    for number, name in enumerate(names, 1):
        if wanted.casefold() == name.casefold() or (wanted == str(number) and wanted not in names):
            return name
    raise file.error(f"there is no sheet {wanted!r}; {suggest(wanted, names)}")


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, float):  # a number has no mark of its own, so it takes that of the text cells
        return id_text(cell).replace(".", decimal or ".")
    return cell.isoformat() if isinstance(cell, datetime.date) else id_text(cell).strip()


def _is_comment(row: list[str], marks: str | None) -> bool:
    if marks is not None:
        return marks != "none" and row[0].startswith(tuple(marks))
    return row[0].startswith(("# ", "% ") if any(row[1:]) or len(row) == 1 else ("#", "%"))


def _rows(cells: list[list[Any]], options: TableOptions) -> _Sheet:
    rows = [(number, [_text(cell, options.decimal) for cell in row]) for number, row in enumerate(cells, 1)]
    rows = [(number, row) for number, row in rows if any(row) and not _is_comment(row, options.comment)]
    margin = min((next(c for c, cell in enumerate(row) if cell) for _, row in rows), default=0)
    return [(number, row[margin:]) for number, row in rows]


def _table(name: str, sheet: _Sheet, options: TableOptions) -> Table:
    rows = [row for _, row in sheet[:200]]
    start = find_start(rows, options)
    first = sheet[start.row][1]
    body = sheet[start.first_data(rows) :]

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        values = {column: pa.array([row[column] for _, row in body], pa.string()) for column in columns}
        yield values, np.array([number for number, _ in body], np.int64)

    names = first if start.has_header else [""] * len(first)
    head = [row for _, row in body[:200]]
    return Table(name, names, read, head, start.has_header, start.doubtful, options.decimal)
