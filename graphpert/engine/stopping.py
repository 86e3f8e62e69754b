"""Choosing each cell's number of replicates from its standard error.

The counts come from a fixed ladder and depend only on the rows below the previous rung, so a run stops at
the same count whatever its workers, its task sizes and its interruptions.
"""

import math

import pyarrow as pa

FIRST_ROUND = 256
_RUNGS_PER_DOUBLING = 4
_MOST_GROWTH = 16


def next_count(summary: pa.Table, precision: str, target: float, count: int, most: int) -> int:
    """The replicates of the next round: `count` again once the target is met or `most` is reached."""
    errors = [error for error in summary[precision].to_pylist() if error is not None]
    if errors and max(errors) <= target:
        return count
    growth = min((max(errors) / target) ** 2, _MOST_GROWTH) if errors else _MOST_GROWTH
    rung = round(_RUNGS_PER_DOUBLING * math.log2(count / FIRST_ROUND))
    rung += max(1, math.ceil(_RUNGS_PER_DOUBLING * math.log2(growth)))
    return min(most, round(FIRST_ROUND * 2 ** (rung / _RUNGS_PER_DOUBLING)))
