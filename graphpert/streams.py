"""Random streams that depend on a key and an index, and on nothing else.

Replicate i draws from `open_stream(key, i)` in a kernel or from `generator(key, i)` in Python, so results
do not depend on how replicates are grouped into tasks. The kernel stream is xoshiro256++ (Blackman and Vigna).
"""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.jit import kernel

Stream = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def derive_key(seed: int, *labels: object) -> int:
    """A 63-bit key from a seed and any JSON-like labels. Different labels give independent streams."""
    text = json.dumps(
        [check_count("seed", seed, 0), *labels], sort_keys=True, default=lambda value: value.tolist()
    )
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little") >> 1


def generator(key: int, index: int = 0) -> np.random.Generator:
    """A NumPy generator for one replicate. It costs some 10 µs, so small replicates use `open_stream`."""
    return np.random.default_rng([index, key])


@kernel(inline=True)
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: a bijection on 64-bit words in which every input bit reaches every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def open_stream(key: int, index: int) -> Stream:
    """The start of stream `index` under `key`. The map is one to one, so no two replicates share a stream."""
    stream = np.empty(4, np.uint64)
    left, right = np.uint64(key), np.uint64(index)
    for step in range(6):  # a Feistel network, whose last four words are kept
        left, right = right, left ^ scramble(right + _GOLDEN * np.uint64(step + 1))
        stream[step & 3] = right
    return stream


@kernel(inline=True)
def _rotate(word: np.uint64, by: int) -> np.uint64:
    return (word << np.uint64(by)) | (word >> np.uint64(64 - by))


@kernel(inline=True)
def next_bits(stream: Stream) -> np.uint64:
    """64 random bits."""
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    bits = _rotate(a + d, 23) + a
    c ^= a
    d ^= b
    stream[0] = a ^ d
    stream[1] = b ^ c
    stream[2] = c ^ (b << np.uint64(17))
    stream[3] = _rotate(d, 45)
    return bits


@kernel(inline=True)
def next_uniform(stream: Stream) -> float:
    """A uniform number strictly between 0 and 1, so that its logarithm is finite."""
    return (np.int64(next_bits(stream) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel(inline=True)
def next_below(stream: Stream, bound: int) -> int:
    """A uniform integer in [0, bound), biased by at most bound / 2⁵²."""
    return int(next_uniform(stream) * bound)


@kernel(inline=True)
def next_gap(stream: Stream, log_miss: float) -> int:
    """The number of misses before the next hit, where `log_miss` is log(1 − p) and 0 < p ≤ 1."""
    return int(min(np.log(next_uniform(stream)) / log_miss, 2.0**61))
