"""Edge swaps that keep every vertex's degree in every colour.

A swap turns the edges ab and cd of one colour into ad and cb, unless that makes a loop or joins a pair twice.
Proposals are symmetric, so the chain is reversible and the uniform distribution is stationary.

The pairs in use are kept as one bit each where that is small, and else in a hash table. The draws are the same.
"""

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Indices
from graphpert.jit import kernel
from graphpert.streams import Stream, next_bits

Words = NDArray[np.uint64]

_ONE = np.uint64(1)


def pair_set(n: int, edges: int) -> tuple[Words, int]:
    """An empty set of pairs, and the shift that turns a hash into a slot: 0 where the set is a bit for each pair."""
    bits = max(4, (3 * edges).bit_length())
    if n * n // 64 <= 8 << bits:
        return np.zeros(n * n // 64 + 1, np.uint64), 0
    return np.zeros(1 << bits, np.uint64), 64 - bits


@kernel(inline=True)
def _key(u: int, v: int, n: int) -> np.uint64:
    return np.uint64(np.int64(min(u, v)) * n + max(u, v))


@kernel(inline=True)
def _home(key: np.uint64, shift: int) -> np.uint64:
    return (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(shift)


@kernel(inline=True)
def _slot(pairs: Words, key: np.uint64, shift: int) -> np.uint64:
    """Where the key is, or the free slot where it would go."""
    slot = _home(key, shift)
    while pairs[slot] != 0 and pairs[slot] != key:
        slot = (slot + _ONE) & np.uint64(len(pairs) - 1)
    return slot


@kernel(inline=True)
def _holds(pairs: Words, key: np.uint64, shift: int) -> bool:
    if shift == 0:
        return (pairs[key >> np.uint64(6)] >> (key & np.uint64(63))) & _ONE != 0
    return pairs[_slot(pairs, key, shift)] != 0


@kernel(inline=True)
def _toggle(pairs: Words, key: np.uint64, shift: int) -> None:
    if shift == 0:
        pairs[key >> np.uint64(6)] ^= _ONE << (key & np.uint64(63))
        return
    hole = _slot(pairs, key, shift)
    if pairs[hole] == 0:
        pairs[hole] = key
        return
    mask = np.uint64(len(pairs) - 1)
    slot = (hole + _ONE) & mask
    while pairs[slot] != 0:  # move back the keys whose search would now stop at the hole
        if (slot - _home(pairs[slot], shift)) & mask >= (slot - hole) & mask:
            pairs[hole], hole = pairs[slot], slot
        slot = (slot + _ONE) & mask
    pairs[hole] = 0


@kernel
def add_pairs(ends: Indices, n: int, pairs: Words, shift: int) -> None:
    for edge in range(ends.shape[1]):
        _toggle(pairs, _key(ends[0, edge], ends[1, edge], n), shift)


@kernel
def swap_edges(
    stream: Stream,
    ends: Indices,
    color_start: NDArray[np.int64],
    n: int,
    pairs: Words,
    shift: int,
    rounds: int,
) -> None:
    """Propose `rounds` swaps for each edge, in place. Colour c has the columns color_start[c] to color_start[c + 1].

    The colours take turns forwards and then backwards, so that the whole run is reversible too.
    """
    colors = len(color_start) - 1
    for turn in range(2 * colors):
        color = min(turn, 2 * colors - 1 - turn)
        first, size = np.uint64(color_start[color]), np.uint64(color_start[color + 1] - color_start[color])
        for _ in range((rounds * np.int64(size) + 1) // 2):
            bits = next_bits(stream)
            i = first + (((bits >> np.uint64(32)) * size) >> np.uint64(32))
            j = first + (((bits & np.uint64(2**32 - 2)) * size) >> np.uint64(32))
            side = bits & _ONE
            a, b, c, d = ends[0, i], ends[1, i], ends[side, j], ends[side ^ _ONE, j]
            ad, cb = _key(a, d, n), _key(c, b, n)
            if a == d or c == b or i == j or _holds(pairs, ad, shift) or _holds(pairs, cb, shift):
                continue
            _toggle(pairs, _key(a, b, n), shift)
            _toggle(pairs, _key(c, d, n), shift)
            _toggle(pairs, ad, shift)
            _toggle(pairs, cb, shift)
            ends[1, i], ends[side ^ _ONE, j] = d, b
