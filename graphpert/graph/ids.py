"""Node ids: int64 if all are plain integers, else the text that the user wrote."""

import bisect
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.graph.io.text_index import TextIndex

MAX_NODES = 2**31 - 1
_PIECE = 1 << 16


def id_text(value: Any) -> str:
    """How a Python value is written as an id. Equal numbers, such as 7 and 7.0, are written alike."""
    value = _plain(value)
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | pa.Scalar):
        value = value.item() if isinstance(value, np.generic) else value.as_py()
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def id_array(values: Iterable[Any]) -> pa.Array:
    """Python values as ids."""
    values = list(values)
    if set(map(type, values)) == {int} and max(map(abs, values)) < 2**63:
        return pa.array(values, pa.int64())
    return as_ids(pa.array([v if type(v) is str else id_text(v) for v in values], pa.string()))


def as_ids(values: pa.Array) -> pa.Array:
    """A column without nulls as int64 if it holds only plain integers, and otherwise as text."""
    if pa.types.is_string(values.type):
        return _plain_integers(values) or _composed(values)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        try:
            return values.cast(pa.int64())
        except pa.ArrowInvalid:  # fractions, or too large
            pass
    return id_array(values.to_pylist())


def _composed(text: pa.Array) -> pa.Array:
    """Some systems store é as e and an accent. It is the same name."""
    accented = pc.invert(pc.string_is_ascii(text))
    if not accented.true_count:
        return text
    composed = [unicodedata.normalize("NFC", value) for value in text.filter(accented).to_pylist()]
    return pc.replace_with_mask(text, accented, pa.array(composed))


def _plain_integers(text: pa.Array) -> pa.Array | None:
    """The integers, if writing them out gives `text` again: 007, +7, -0 and 0x7 are names."""
    try:
        text[:1].cast(pa.int64())  # failing is slow, so fail early
        integers = text.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    signed_or_padded = text.filter(pc.less(text, "1"))
    return integers if signed_or_padded.cast(pa.int64()).cast(pa.string()).equals(signed_or_padded) else None


def locate(ids: pa.Array, wanted: pa.Array) -> NDArray[np.int64]:
    """Each wanted id's position among the ascending `ids`, or -1."""
    if ids.type == wanted.type == pa.int64():
        known, sought = ids.to_numpy(), wanted.to_numpy()
        found = np.searchsorted(known, sought).clip(max=len(known) - 1)
        return np.where(known[found] == sought, found, -1)
    if len(wanted) * 500 < len(ids):
        return np.array([_bisect(ids, str(value)) for value in wanted.to_pylist()], np.int64)
    found = pc.index_in(wanted.cast(pa.string()), ids.cast(pa.string()))
    return found.fill_null(-1).to_numpy().astype(np.int64)


def _bisect(ids: pa.Array, text: str) -> int:
    value = id_array([text])[0].as_py() if ids.type == pa.int64() else text
    if isinstance(value, str) and ids.type == pa.int64():
        return -1
    position = bisect.bisect_left(ids, value, key=lambda item: item.as_py())
    return position if position < len(ids) and ids[position].as_py() == value else -1


class Numbering:
    """Numbers the ids of several columns in ascending order, holding four bytes for each value."""

    def __init__(self, columns: int) -> None:
        self._parts: list[list[pa.Array]] = [[] for _ in range(columns)]
        """Each column's ids while all are small integers; after that, their numbers in `_index`."""
        self._index: TextIndex | None = None
        self._span = 0

    def add(self, column: int, values: pa.Array) -> None:
        if not len(values):
            return
        if self._index is None or not pa.types.is_string(values.type):
            values = as_ids(values)
        if self._index is None and values.type == pa.int64():
            integers = values.to_numpy()
            if integers.min() >= 0 and (largest := int(integers.max())) < MAX_NODES:
                self._parts[column].append(values.cast(pa.int32(), safe=False))
                self._span = max(self._span, largest + 1)
                return
        self._parts[column] += _indexed(self._text_index(), values)

    def finish(self) -> tuple[pa.Array, list[NDArray[np.int32]]]:
        """The ascending ids, and each column as node numbers."""
        if self._index is None and self._span <= 100_000 + sum(
            len(p) for parts in self._parts for p in parts
        ):
            present = np.zeros(self._span, bool)
            for parts in self._parts:
                for part in parts:
                    present[part.to_numpy()] = True
            return pa.array(np.flatnonzero(present)), self._renumber(present.cumsum(dtype=np.int32) - 1)
        known, self._index = as_ids(self._text_index().strings()), None
        number = (pc.rank(known, tiebreaker="dense").to_numpy() - 1).astype(np.int32)
        position = np.empty(int(number.max()) + 1, np.int64)
        position[number] = np.arange(len(number))
        return known.take(position), self._renumber(number)

    def _text_index(self) -> TextIndex:
        if self._index is None:
            self._index = TextIndex()
            for parts in self._parts:
                parts[:] = [numbers for part in parts for numbers in _indexed(self._index, part)]
        return self._index

    def _renumber(self, number: NDArray[np.int32]) -> list[NDArray[np.int32]]:
        columns = []
        for parts in self._parts:
            stop = sum(map(len, parts))
            columns.append(np.empty(stop, np.int32))
            while parts:
                size = len(parts[-1])
                number.take(parts.pop().to_numpy(), out=columns[-1][stop - size : stop], mode="clip")
                stop -= size
            pa.default_memory_pool().release_unused()
        return columns


def _indexed(index: TextIndex, values: pa.Array) -> list[pa.Array]:
    """In pieces that fit the processor's cache, and copied to Arrow's memory, which can be handed back."""
    pieces = (values[start : start + _PIECE].cast(pa.string()) for start in range(0, len(values), _PIECE))
    return [pa.concat_arrays([pa.array(index.numbers(piece))]) for piece in pieces]
