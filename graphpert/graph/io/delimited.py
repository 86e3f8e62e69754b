"""Delimited text. The first lines settle the layout; then pyarrow reads strictly, all as text."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphpert.errors import InputError
from graphpert.graph.io.files import File
from graphpert.graph.io.header import Cells, find_start, named_header, usual_width
from graphpert.graph.io.names import SHEET_ERRORS
from graphpert.graph.io.numbers import is_number
from graphpert.graph.io.table import Batch, Table
from graphpert.graph.options import TableOptions

SPACES = " "
"""Any run of spaces and tabs."""
GAPS = "  "
"""Two or more spaces, between values that may hold single ones."""

_BLOCK = 1 << 20
_HEAD_ROWS = 200
_OPEN_QUOTE = "a quotation mark is never closed; is the file cut short?"
_COMMENT = f"(?!{'|'.join(map(re.escape, SHEET_ERRORS))})[#%]"
_BARE_COMMENT = r"[#%](?!\w)"
_QUOTED_CELL = r"""(?:(?<=[\n,;|\t])|(?<=[,;|] ))"(?:[^"]++|"")*+"(?= *(?:[\n,;|\t]|\Z))"""
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": SPACES}


@dataclass(frozen=True)
class Dialect:
    separator: str
    comment: str
    """A pattern for the start of a comment line."""

    @property
    def delimiter(self) -> str:
        return "\t" if self.separator == GAPS else self.separator

    def tidy(self, text: str) -> str:
        """`text` with comments blanked and one delimiter between cells. Every line keeps its place."""
        text = _blank_comments(text.replace("\ufeff", ""), self.comment)  # joined files keep their marks
        if self.separator != SPACES and self.comment and " # " in text:  # but a name may be "Pier # 9"
            text = re.sub(r'(?m)^(\d+[,;|\t ]+[\d.,;|\t ]*\d) +# [^"\n]*$', r"\1", text)
        if self.separator == GAPS:
            return re.sub(r"[ \t]{2,}", "\t", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text))
        if self.separator == SPACES:
            return _single_spaces(text)
        if '"' in text and ' "' in text:  # a quote counts only at the very start of a cell
            return re.sub(rf'(?m)(^|{re.escape(self.separator)}) +(?="[^"\n]*")', r"\1", text)
        return text

    def rows(self, text: str) -> list[tuple[int, Cells]]:
        """The first rows that are not blank, each with the number of lines before it."""
        reader = csv.reader(io.StringIO(self.tidy(text)), delimiter=self.delimiter)
        rows: list[tuple[int, Cells]] = []
        line = 0
        with contextlib.suppress(csv.Error):  # an endless cell, which the strict reading will report
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    rows.append((line, cells))
                line = reader.line_num
                if len(rows) == _HEAD_ROWS:
                    break
        return rows


def _blank_comments(text: str, comment: str) -> str:
    if not comment or (comment in (_COMMENT, _BARE_COMMENT) and "#" not in text and "%" not in text):
        return text
    text, line = "\n" + text, rf"[ \t]*(?:{comment}).*"
    if '"' in text and re.search(rf"\n{line}", text):  # a quoted message may have such lines of its own
        return re.sub(rf"({_QUOTED_CELL})|(?<=\n){line}", r"\1", text)[1:]
    return re.sub(rf"\n{line}", "\n", text)[1:]


def _doubtful_comment(block: str, dialect: Dialect, width: int) -> str | None:
    """Among named nodes, a line such as `#news,anna` that has just the cells of a row."""
    if dialect.separator in (SPACES, GAPS) or ("#" not in block and "%" not in block):
        return None
    lines = re.findall(rf"\n({_COMMENT}[^\W\d].*)", re.sub(_QUOTED_CELL, '""', "\n" + block))
    return next((line for line in lines if line.count(dialect.separator) == width - 1 > 0), None)


def _single_spaces(text: str) -> str:
    if "#" in text:
        text = re.sub(r'(?m)[ \t]# [^"\n]*$', "", text)
    blank = np.frombuffer(f"\n{text}".encode(), np.uint8) <= ord(" ")
    if "\t" not in text and not (blank[1:] & blank[:-1]).any() and not text.endswith(" "):
        return text
    if '"' in text:
        text = re.sub(r'("[^"\n]*")|[ \t]+', lambda match: match[1] or " ", text)
    else:
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def _find_comment(text: str, options: TableOptions) -> str:
    if options.comment is not None:
        return "" if options.comment in ("", "none") else "|".join(map(re.escape, options.comment))
    if not re.search(r"#\w", text):
        return _COMMENT
    # Hashtags are ids. They show themselves by standing in a second column too, or by starting most lines.
    lines = [line.strip() for line in text.split("\n") if re.match(r"\s*([^#%\s]|#\w)", line)]
    tagged = [line.startswith("#") for line in lines]
    second = any(re.match(r'(#?[^#,;|\t]+[,;|\t] *"?|\S+ +)#\w', line) for line in lines)
    throughout = bool(tagged) and sum(tagged[len(tagged) // 2 :]) > len(tagged) / 4
    return _BARE_COMMENT if second or throughout else _COMMENT


def _find_separator(text: str, comment: str, options: TableOptions) -> str:
    if options.separator is not None:
        separator = _NAMED_SEPARATORS.get(options.separator, options.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise InputError(f"--separator is one character, 'tab' or 'space', not {options.separator!r}")
        return separator
    text = _blank_comments(text, comment)
    if '"' in text:  # what is quoted tells nothing
        text = re.sub(r'"[^"\n]*"', lambda quoted: re.sub("[,;|\t ]", ".", quoted[0]), text)
    split = {
        separator: [cells for _, cells in Dialect(separator, "").rows(text)]
        for separator in ("\t", ";", "|", ",", SPACES, GAPS)
        if separator in text or separator == SPACES
    }
    usable = {s: rows for s, rows in split.items() if rows and 2 * sum(len(r) > 1 for r in rows) >= len(rows)}
    if not usable:
        return ","
    words = [word for row in split[SPACES][1:] or split[SPACES] for word in row]
    if any(s in usable and any(s in word and not is_number(word) for word in words) for s in ",;|"):
        spaced = [s for s in (SPACES, GAPS) if s in usable and named_header(usable[s], options) is not None]
        for separator in {SPACES, GAPS} - {
            s for s in spaced if not re.search("[,;|]", "".join(usable[s][0]))
        }:
            usable.pop(separator, None)

    def merit(separator: str) -> tuple[int, ...]:
        rows = usable[separator]
        header = named_header(rows, options)
        width = usual_width(rows[header or 0 :])
        if header is not None:
            return True, True, sum(len(row) == len(rows[header]) for row in rows[header:])
        fits = [len(row) == width > 1 for row in rows]
        return (
            False,
            not _splits_badly(separator, usable),
            sum(fits[1:] or fits),
            separator == GAPS and fits[0],
        )

    return max(usable, key=merit)


def _splits_badly(separator: str, splits: dict[str, list[Cells]]) -> bool:
    """Whether another separator explains this one's cells: decimal commas, or spaces among tabs."""
    body = {other: rows[len(rows) // 2 :] for other, rows in splits.items()}
    if separator == ",":
        return any(
            usual_width(rows) > 2 and all(is_number(c) for row in rows for c in row if "," in c)
            for other, rows in body.items()
            if other != ","
        )
    cells = [cell.split() for row in body[separator] for cell in row if " " in cell or "\t" in cell]
    return (
        separator in ("\t", GAPS)
        and len(cells) >= len(body[separator])
        and all(is_number(word) for words in cells for word in words)
    )


def _commented_header(text: str, dialect: Dialect, body: list[Cells], options: TableOptions) -> Cells | None:
    """The names in a comment just above the data, as SNAP and numpy.savetxt write them."""
    last = text.rstrip().rpartition("\n")[2].strip()
    for separator in (dialect.separator, SPACES, ","):
        rows = [cells for _, cells in Dialect(separator, "").rows(last.lstrip("#% \t"))]
        if rows and len(rows[0]) == usual_width(body) and named_header([rows[0], *body], options) == 0:
            return rows[0]
    return None


def _head(file: File, options: TableOptions) -> tuple[str, str]:
    """The lines up to the first few hundred that are no comments, and the pattern of a comment."""
    with file.text(options.encoding) as stream:
        text = stream.read(1 << 16) + stream.readline()
        comment = _find_comment(text, options)
        while _blank_comments(text, comment).strip().count("\n") < 5 and (more := stream.read(len(text))):
            text += more + stream.readline()
    if "\0" in text:
        raise file.error("this is not text in a known format; if it is UTF-16, use --encoding utf-16")
    enough = re.match(rf"(?:(?:[#%].*|[^\w\n]*)\n)*+(?:.*\n){{{2 * _HEAD_ROWS}}}", text)
    return enough[0] if enough else text, comment


def read_delimited(file: File, options: TableOptions) -> Table:
    text, comment = _head(file, options)
    dialect = Dialect(_find_separator(text, comment, options), comment)
    numbered = dialect.rows(text)
    if not numbered:
        raise file.error("the file is empty" if not text.strip() else "the file has no rows of data")
    rows = [cells for _, cells in numbered]
    start = find_start(rows, options)
    body = rows[(first := start.first_data(rows)) :]
    skip = numbered[first][0] if body else 0
    width = len(rows[start.row]) if start.has_header else usual_width(body)
    header = rows[start.row] if start.has_header else None
    if header is None and options.header is None:
        header = _commented_header("\n".join(text.split("\n", skip)[:skip]), dialect, body, options)
    if header is not None and body:
        # A separator may end the header's line or the others' alone.
        usual = usual_width(body)
        if not any(cell for row in (header, *body) for cell in row[min(usual, width) :]):
            header, width = [*header, *[""] * usual][:usual], usual
        elif usual == width + 1 and [row[0] for row in body[:2]] == ["1", "2"] and '"1"' in text:
            header, width = ["", *header], usual  # R numbers its rows, and gives that column no name
    names = list(header or [""] * width)
    named_nodes = (
        options.comment is None and comment == _COMMENT and not all(is_number(row[0]) for row in body)
    )

    def check_comments(block: str) -> None:
        if named_nodes and (line := _doubtful_comment(block, dialect, width)):
            raise file.error(
                f"the line {line[:80]!r} is ambiguous: it could be a comment or data. "
                f"Settle it with --comment '{line[0]}' or --comment none"
            )

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        with file.text(options.encoding) as stream:
            check_comments("".join([stream.readline() for _ in range(skip)][numbered[start.row][0] :]))
            row = skip + 1
            for block in _blocks(stream, max(_BLOCK, _BLOCK * width // 64)) if body else ():
                check_comments(block)
                batch, row = _parse(
                    dialect.tidy(block), row, dialect.delimiter, names, columns, file.error_at
                )
                yield batch

    return Table(
        file.name,
        names,
        read,
        body,
        header is not None,
        start.doubtful and start.has_header == (header is not None),
        options.decimal,
        dialect.separator,
    )


def _blocks(stream: IO[str], size: int) -> Iterator[str]:
    """Whole rows. A quoted cell may hold line breaks, so a block ends where the quotes are balanced."""
    while block := stream.read(size):
        lines = [block, stream.readline()]
        unbalanced = '"' in block + lines[1] and (block.count('"') + lines[1].count('"')) % 2
        while unbalanced and len(lines) < 10_000 and (line := stream.readline()):
            lines.append(line)
            unbalanced = not line.count('"') % 2
        yield "".join(lines)


def _parse(
    text: str,
    first_row: int,
    delimiter: str,
    names: Sequence[str],
    columns: Sequence[int],
    error_at: Callable[[int, str], InputError],
) -> tuple[Batch, int]:
    """The block's rows of data, and the number of the row after it."""
    skipped, ragged = [], []

    def on_odd_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(delimiter, "").strip():
            ragged.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    def parse(wanted: Sequence[int]) -> list[pa.Array]:
        skipped.clear()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(len(names))))
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=on_odd_width
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types={str(column): pa.string() for column in wanted},
                include_columns=list(map(str, wanted)),
            ),
        )
        arrays = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
        return list(map(pc.utf8_trim_whitespace, arrays)) if padded else arrays

    # The added empty row shows whether a quote was left open: it would be swallowed.
    content = (text + ("\n" if text.endswith("\n") else "\n\n")).encode()
    # Even a serial read passes through one of Arrow's threads, which must not be left with Python's memory:
    # freeing that while the interpreter exits aborts the process.
    data = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(data).write(content)
    quoted = '"' in text
    padded = quoted or not text.isascii() or any(space in text for space in " \t" if space != delimiter)
    try:
        arrays = parse(columns)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        problem = f"expected {row.expected_columns} columns but found {row.actual_columns}: {row.text[:80]!r}"
        raise error_at(
            first_row + row.number - 1, _OPEN_QUOTE if row.text.endswith("\n") else problem
        ) from None
    count = len(arrays[0]) + len(skipped)
    numbers = np.delete(np.arange(first_row, first_row + count), skipped)
    drop = _all_equal(arrays, [""] * len(arrays))
    if len(columns) < len(names) and (quoted or drop[:-1].any()):
        drop = _all_equal(parse(range(len(names))), [""] * len(names))
    if not drop[-1]:
        raise error_at(numbers[-1], _OPEN_QUOTE)
    if any(names) and len(columns) > 1:  # files that were joined repeat their header
        drop |= _all_equal(arrays, [names[column] for column in columns])
    if drop[:-1].any():
        arrays, numbers = [array.filter(~drop) for array in arrays], numbers[~drop]
    else:
        arrays, numbers = [array[:-1] for array in arrays], numbers[:-1]
    return (dict(zip(columns, arrays, strict=True)), numbers), first_row + count - 1


def _all_equal(arrays: Sequence[pa.Array], values: Sequence[str]) -> np.ndarray:
    equal = pc.equal(arrays[0], values[0]).to_numpy(zero_copy_only=False)
    for array, value in zip(arrays[1:], values[1:], strict=True):
        if len(rows := np.flatnonzero(equal)):
            equal[rows] = pc.equal(array.take(rows), value).to_numpy(zero_copy_only=False)
    return equal
