"""Rows of floats as vectors, for kernels that work on several draws or right-hand sides at once.

Sparse loops do not vectorise along a vector, but these differ only in their values, so they can share each
instruction and each index. No operation mixes lanes: one lane's result does not depend on its neighbours.
"""

from typing import Any

import numpy as np

from graphpert import lanes
from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.lanes import Lanes, aligned_words, where

LANES = 8
"""The width of `load`, `store`, `spread` and `lane_array`. For another, see `accessors`."""


def accessors(width: int) -> tuple[Any, Any, Any]:
    """load(array, row), store(array, row, value) and spread(number), for this many lanes.

    The array is C-contiguous, of floats, with `width` columns. Rows are neither checked nor wrapped.
    """

    @kernel(inline=True)
    def load(array: Floats, row: int) -> Lanes:
        return lanes.load(array, np.int64(row) * width, width)

    @kernel(inline=True)
    def store(array: Floats, row: int, value: Lanes) -> None:
        lanes.store(array, np.int64(row) * width, value)

    @kernel(inline=True)
    def spread(number: float) -> Lanes:
        return lanes.repeat(np.float64(number), width)

    return load, store, spread


load, store, spread = accessors(LANES)


@kernel(inline=True)
def larger(left: Lanes, right: Lanes) -> Lanes:
    return where(left > right, left, right)


@kernel(inline=True)
def reciprocal(value: Lanes) -> Lanes:
    """1 / value, and 0 for 0."""
    return where(value > 0, 1.0 / value, 0.0)


def lane_array(rows: int) -> Floats:
    """Zeros of shape (rows, LANES). Each row starts a cache line, which halves the cost of loading it."""
    return aligned_words(rows * LANES).view(np.float64).reshape(rows, LANES)
