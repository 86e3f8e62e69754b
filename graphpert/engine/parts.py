"""Parquet parts: what one task wrote, under one name in each table's folder.

A part's footer records the ranges of units that it holds, and its name ends in a checksum of its bytes.
The parts are therefore the only record of what is done, and any damage shows.
"""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from graphpert.engine.folder import Folder

_FOOTER_KEY = b"graphpert.part"
_NAME = re.compile(r"[0-9a-f]{16}-\d{13}-(?P<checksum>[0-9a-f]{8})\.parquet")
_ROW_GROUP_BYTES = 16 << 20


class Segment(NamedTuple):
    """A range of one cell's units."""

    cell: str
    start: int
    stop: int

    @property
    def units(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Part:
    name: str
    segments: Sequence[Segment]
    rows: Mapping[str, Sequence[int]]
    """For each table, the number of rows of each segment."""


class Piece(NamedTuple):
    """Where a segment's rows are: a part, and the first row and the row count in each table."""

    start: int
    stop: int
    part: str
    spans: Mapping[str, tuple[int, int]]


def to_parquet(table: pa.Table, footer: Mapping[bytes, str] | None = None) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    # Dictionaries and statistics cost more than the rest of the writing, and pay only for text.
    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=text,
        write_statistics=text,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(table, row_group_size=max(1, len(table) * _ROW_GROUP_BYTES // (table.nbytes + 1)))
        if footer:
            writer.add_key_value_metadata(footer)
    return sink.getvalue()


def write_part(folder: Folder, segments: Sequence[Segment], tables: Mapping[str, Sequence[pa.Table]]) -> Part:
    """`tables` has, for each table's name, the rows of each segment."""
    rows = {name: [len(chunk) for chunk in chunks] for name, chunks in tables.items()}
    footer = {_FOOTER_KEY: json.dumps({"segments": segments, "rows": rows})}
    files = {name: to_parquet(pa.concat_tables(tables[name]), footer) for name in sorted(tables)}
    name = f"{segments[0].cell}-{segments[0].start:013d}-{_checksum(files.values())}.parquet"
    for table, content in files.items():
        folder.write(f"{table}/{name}", content)
    return Part(name, segments, rows)


def _checksum(contents: Iterable[bytes]) -> str:
    running = 0
    for content in contents:
        running = zlib.crc32(content, running)
    return f"{running:08x}"


def inspect_parts(folder: Folder, tables: Sequence[str], names: Iterable[str], verify: bool) -> list[Part]:
    """The sound parts among `names`. Without `verify`, only footers are read."""
    parts = []
    for name in names:
        if not (match := _NAME.fullmatch(name)):
            continue
        paths = [f"{table}/{name}" for table in sorted(tables)]
        try:
            if verify and _checksum(map(folder.read, paths)) != match["checksum"]:
                continue
            with folder.open(paths[-1]) as file:  # the last to be written
                footer = json.loads(pq.read_metadata(file).metadata[_FOOTER_KEY])
        except (OSError, ValueError, KeyError, TypeError) as error:  # all that a damaged footer can raise
            if verify and not isinstance(error, FileNotFoundError):
                raise  # the checksum finds damage, so this is the storage failing
            continue
        parts.append(Part(name, [Segment(*segment) for segment in footer["segments"]], footer["rows"]))
    return parts


def stored_names(folder: Folder, tables: Iterable[str]) -> list[str]:
    return sorted({name for table in tables for name in folder.names(table)})


def whole_names(folder: Folder, tables: Iterable[str]) -> set[str]:
    """The parts that have their file in every table."""
    return set.intersection(*(set(folder.names(table)) for table in tables))


class Inventory:
    """Which units of which cells are stored, each exactly once."""

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.names: set[str] = set()
        self._pieces: dict[str, list[Piece]] = defaultdict(list)
        self._reach: dict[str, int] = defaultdict(int)
        for part in parts:
            self.add(part)

    def add(self, part: Part) -> None:
        """Take the part in, unless it repeats a unit."""
        if any(self._overlaps(segment) for segment in part.segments):
            return
        self.names.add(part.name)
        offsets = dict.fromkeys(part.rows, 0)
        for number, (cell, start, stop) in enumerate(part.segments):
            spans = {table: (offsets[table], rows[number]) for table, rows in part.rows.items()}
            offsets = {table: sum(span) for table, span in spans.items()}
            self._pieces[cell].append(Piece(start, stop, part.name, spans))
            self._reach[cell] = max(self._reach[cell], stop)

    def _overlaps(self, segment: Segment) -> bool:
        cell, start, stop = segment
        return start < self._reach[cell] and any(
            p.start < stop and start < p.stop for p in self._pieces[cell]
        )

    def pieces(self, cell: str, units: int) -> list[Piece]:
        """The pieces that hold any of the cell's first `units` units, in order."""
        return sorted(piece for piece in self._pieces[cell] if piece.start < units)

    def gaps(self, cell: str, units: int) -> list[Segment]:
        pieces = self.pieces(cell, units)
        starts, stops = [0, *(piece.stop for piece in pieces)], [*(piece.start for piece in pieces), units]
        return [Segment(cell, start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]

    def done(self, cell: str, units: int) -> int:
        return units - sum(gap.units for gap in self.gaps(cell, units))
