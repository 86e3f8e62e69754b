"""Reading one cell's rows back from the parts, in bounded memory."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from graphpert.engine.folder import Folder
from graphpert.engine.parts import Piece


@dataclass(frozen=True)
class StoredRows:
    """The study protocol's `Rows`."""

    folder: Folder
    schemas: Mapping[str, pa.Schema]
    pieces: Sequence[Piece]
    limit: int
    """The units that the job asks for. A folder may hold more replicates."""

    @property
    def units(self) -> int:
        return sum(min(piece.stop, self.limit) - piece.start for piece in self.pieces)

    def batches(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        # Batches have a fixed length, so that floating-point sums do not depend on the tasks' sizes.
        held: pa.Table | None = None
        for chunk in self._chunks(table, columns):
            if held is None:
                row_bytes = chunk.slice(0, 1).nbytes
                size = 1 << (16 if row_bytes < 512 else 12 if row_bytes < 8192 else 7)
            held = chunk if held is None else pa.concat_tables([held, chunk])
            while len(held) >= size:
                yield held.slice(0, size).combine_chunks()
                held = held.slice(size)
        if held:
            yield held.combine_chunks()

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        if chunks := list(self._chunks(table, columns)):
            return pa.concat_tables(chunks)
        schema = self.schemas[table]
        return schema.empty_table().select(schema.names if columns is None else columns)

    def _chunks(self, table: str, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        schema = self.schemas[table]
        names = tuple(schema.names if columns is None else columns)
        for piece in self.pieces:
            first, count = piece.spans[table]
            path = f"{table}/{piece.part}"
            if piece.stop > self.limit and "replicate" in schema.names:
                numbers = _slices(self.folder, path, ("replicate",), first, count)
                count = sum(int(np.searchsorted(chunk[0].to_numpy(), self.limit)) for chunk in numbers)
            yield from _slices(self.folder, path, names, first, count)


def _slices(folder: Folder, path: str, names: tuple[str, ...], first: int, count: int) -> Iterator[pa.Table]:
    if count == 0:
        return
    footer = _footer(folder, path)
    sizes = (footer.row_group(group).num_rows for group in range(footer.num_row_groups))
    for group, (begin, end) in enumerate(itertools.pairwise(itertools.accumulate(sizes, initial=0))):
        low, high = max(begin, first), min(end, first + count)
        if low < high:
            yield _row_group(folder, path, group, names).slice(low - begin, high - low)


# Many small cells share a row group. A part's name has its checksum, so these never go stale.
@functools.lru_cache(8)
def _footer(folder: Folder, path: str) -> pq.FileMetaData:
    with folder.open(path) as file:
        return pq.read_metadata(file)


@functools.lru_cache(6)
def _row_group(folder: Folder, path: str, group: int, names: tuple[str, ...]) -> pa.Table:
    with folder.open(path) as file:
        reader = pq.ParquetFile(
            file, metadata=_footer(folder, path), pre_buffer=False, page_checksum_verification=True
        )
        return reader.read_row_group(group, list(names), use_threads=False).replace_schema_metadata()
