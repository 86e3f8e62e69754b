"""Numbering distinct strings as they stream past.

Arrow's dictionary encoding needs all the strings at once, and waits for memory on each look-up. This hash table
probes a whole batch at a time, so its cache misses overlap. Equality is tested on the text, never the hash.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphpert.errors import InputError

_MIX = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_STRING = 4


class TextIndex:
    def __init__(self) -> None:
        self._count = 0
        self._offsets = np.zeros(1, np.int32)
        self._bytes = np.zeros(0, np.uint8)
        self._slots = np.zeros(0, np.int32)
        """The number of the string in each slot, or -1."""

    def strings(self) -> pa.Array:
        """The distinct strings so far, by number."""
        return pa.StringArray.from_buffers(
            self._count, pa.py_buffer(self._offsets), pa.py_buffer(self._bytes)
        )

    def numbers(self, text: pa.Array) -> NDArray[np.int32]:
        """Each string's number. New strings get the next ones."""
        if (
            0 < 4 * self._count < len(text)
        ):  # few distinct strings stay in the cache, and then Arrow is quicker
            encoded = text.dictionary_encode()
            return self._probe(encoded.dictionary).take(encoded.indices.to_numpy())
        return self._probe(text)

    def _probe(self, text: pa.Array) -> NDArray[np.int32]:
        self._make_room(self._count + len(text))
        numbers, rows, slot = np.empty(len(text), np.int32), np.arange(len(text)), self._first_slots(text)
        while len(rows):
            found = self._slots[slot]
            if len(free := np.flatnonzero(found < 0)):
                # Of the rows that want one free slot, one gets it, and the others are compared with that.
                self._slots[slot[free]] = free
                new = free[self._slots[slot[free]] == free]
                self._slots[slot[new]] = np.arange(self._count, self._count + len(new))
                self._append(text.take(new))
                found[free] = self._slots[slot[free]]
            numbers[rows] = found
            other = (
                pc.indices_nonzero(pc.not_equal(pc.take(self.strings(), found, boundscheck=False), text))
                .to_numpy()
                .view(np.int64)
            )
            rows, slot, text = rows[other], (slot[other] + 1) % len(self._slots), text.take(other)
        return numbers

    def _first_slots(self, text: pa.Array) -> NDArray[np.int64]:
        return (_hashes(text) >> (65 - len(self._slots).bit_length())).view(np.int64)

    def _make_room(self, count: int) -> None:
        if count * _SLOTS_PER_STRING <= len(self._slots):
            return
        self._slots = np.full(1 << (count * _SLOTS_PER_STRING).bit_length(), -1, np.int32)
        for first in range(0, self._count, step := 1 << 16):
            slot = self._first_slots(self.strings()[first : first + step])
            numbers = np.arange(first, first + len(slot))
            while len(numbers):
                free = self._slots[slot] < 0
                self._slots[slot[free]] = numbers[free]
                waiting = self._slots[slot] != numbers
                numbers, slot = numbers[waiting], (slot[waiting] + 1) % len(self._slots)

    def _append(self, text: pa.Array) -> None:
        offsets, content = _buffers(text)
        used = int(self._offsets[self._count])
        if used + len(content) >= 2**31:
            raise InputError("the distinct node ids take more than the limit of 2 GB of text")
        self._bytes = _extended(self._bytes, used, content)
        self._offsets = _extended(self._offsets, self._count + 1, offsets[1:] + used)
        self._count += len(text)


def _extended(array: np.ndarray, used: int, more: np.ndarray) -> np.ndarray:
    if used + len(more) > len(array):
        array, old = np.empty(2 * (used + len(more)), array.dtype), array
        array[:used] = old[:used]
    array[used : used + len(more)] = more
    return array


def _buffers(text: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each string starts, and their bytes."""
    _, offsets, content = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return starts - starts[0], np.frombuffer(content, np.uint8)[starts[0] : starts[-1]]


def _hashes(text: pa.Array) -> NDArray[np.uint64]:
    """A hash of each string, taken eight bytes at a time. Its high bits are the good ones."""
    offsets, content = _buffers(text)
    padded = np.concatenate((content, np.zeros(8, np.uint8)))
    word_at = np.ndarray(len(content) + 1, "<u8", padded, strides=(1,))
    position, left = offsets[:-1].astype(np.int64), np.diff(offsets).astype(np.int64)
    hashes = left.astype(np.uint64)
    rows: slice | NDArray[np.int64] = slice(None)
    while len(left):
        spare_bits = (8 * np.maximum(8 - left, 0)).view(np.uint64)
        mixed = (hashes[rows] ^ (word_at[position] << spare_bits >> spare_bits)) * _MIX
        hashes[rows] = (mixed ^ (mixed >> 32)) * _MIX
        position, left = position + 8, left - 8
        if not (longer := left > 0).all():
            rows = np.flatnonzero(longer) if isinstance(rows, slice) else rows[longer]
            position, left = position[longer], left[longer]
    return hashes
