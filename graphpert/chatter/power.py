"""A test's power at an exact level, from simulated statistics that arrive in batches.

A chatter value is rejected as a Monte Carlo test against the B null values would reject it, with ties broken
at random: with probability (α(B + 1) − #{null above it}) / (1 + #{null tied with it}), clipped to [0, 1].
The level is then α for any B, however discrete the statistic.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.pvalues import tie_tolerance
from graphpert.errors import RunError
from graphpert.graph.core import Floats
from graphpert.jit import kernel

_FIRST_HELD = 1 << 15
_MARGIN = 10  # standard errors; the critical value leaves such a window less than once in 10¹⁴ times


@dataclass
class _Sample:
    """The values inside a window, as distinct ones with their counts, and the number above it."""

    size: int = 0
    above: int = 0
    values: Floats = field(default_factory=lambda: np.empty(0))
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    fresh: list[Floats] = field(default_factory=list)

    def add(self, values: Floats, low: float, high: float) -> None:
        higher = values > high
        self.size += len(values)
        self.above += int(np.count_nonzero(higher))
        self.fresh.append(values[(values >= low) ^ higher])

    def merge(self) -> None:
        if self.fresh:
            fresh, self.fresh = np.concatenate(self.fresh), []
            fresh.sort()
            self.values, self.counts = _merge(self.values, self.counts, fresh)

    def narrow(self, low: float, high: float) -> None:
        first, stop = self.values.searchsorted(low), self.values.searchsorted(high, "right")
        self.above += int(self.counts[stop:].sum())
        self.values, self.counts = self.values[first:stop].copy(), self.counts[first:stop].copy()


class PowerEstimator:
    """One pass over independent draws, in memory that grows with the square root of their number.

    As in Munro and Paterson's selection (1980), only the values in a shrinking window around the critical
    value are kept. The estimate is exactly the one from all the values.
    """

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha
        self._null, self._chatter = _Sample(), _Sample()
        self._window, self._tolerance = (-math.inf, math.inf), 0.0
        self._narrow_at = _FIRST_HELD

    @property
    def is_full(self) -> bool:
        """Whether the next batch narrows the window."""
        return self._null.size >= self._narrow_at

    def add(self, null: Floats, chatter: Floats) -> None:
        if self.is_full:
            self._narrow()
        self._null.add(null, *self._window)
        self._chatter.add(chatter, *self._window)

    def _merge(self) -> None:
        self._null.merge()
        self._chatter.merge()
        if self._narrow_at == _FIRST_HELD:
            self._tolerance = float(tie_tolerance(max(-self._null.values[0], self._null.values[-1])))

    def _narrow(self) -> None:
        self._merge()
        null, (low, high) = self._null, self._window
        rank = self.alpha * null.size
        margin = _MARGIN * (math.sqrt(rank * (1 - self.alpha)) + 3)
        at_least = null.above + np.cumsum(null.counts[::-1])
        upper, lower = len(at_least) - 1 - at_least.searchsorted([rank - margin, rank + margin])
        if rank - margin > null.above:
            high = min(high, null.values[upper] + 2 * self._tolerance)
        if lower >= 0:
            low = max(low, null.values[lower] - 2 * self._tolerance)
        self._window, self._narrow_at = (low, high), int(1.5 * null.size)
        null.narrow(low, high)
        self._chatter.narrow(low, high)

    def estimate(self, levels: Floats) -> tuple[Floats, Floats]:
        """The power at each level, and its standard error. Once the window narrows, only `alpha` is known.

        The error joins the chatter values' sampling noise with the null values', which moves the critical
        value. The latter is scaled by the slope of power over two standard errors of the level either side.
        """
        self._merge()
        null, chatter = self._null, self._chatter
        below = null.size - null.above - null.counts.sum()
        if (null.above > self.alpha * null.size) or (below > (1 - self.alpha) * null.size):
            raise RunError("the stored replicates are not independent draws from one distribution")
        return _estimate(
            (null.values, null.counts, null.above, null.size),
            (chatter.values, chatter.counts, chatter.above, chatter.size),
            self._tolerance,
            levels,
        )


_Summary = tuple[Floats, NDArray[np.int64], int, int]


@kernel
def _merge(values: Floats, counts: NDArray[np.int64], fresh: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Count sorted `fresh` values in with the distinct sorted `values`."""
    merged, totals = np.empty(len(values) + len(fresh)), np.zeros(len(values) + len(fresh), np.int64)
    old, new, last = 0, 0, -1
    while old < len(values) or new < len(fresh):
        if new == len(fresh) or (old < len(values) and values[old] <= fresh[new]):
            value, count, old = values[old], counts[old], old + 1
        else:
            value, count, new = fresh[new], 1, new + 1
        last += last < 0 or value != merged[last]
        merged[last] = value
        totals[last] += count
    return merged[: last + 1], totals[: last + 1]


@kernel
def _rejections(null: _Summary, sample: _Summary, tolerance: float, levels: Floats) -> tuple[Floats, Floats]:
    """At each level: the mean chance of rejecting the sample's values, and that mean's variance."""
    null_values, null_counts, greater, draws = null
    values, counts, above, size = sample
    mean, variance = np.zeros(len(levels)), np.zeros(len(levels))
    at_least, next_greater, next_at_least = greater, len(null_values) - 1, len(null_values) - 1
    for index in range(len(values) - 1, -1, -1):
        while next_greater >= 0 and null_values[next_greater] > values[index] + tolerance:
            greater += null_counts[next_greater]
            next_greater -= 1
        while next_at_least >= 0 and null_values[next_at_least] >= values[index] - tolerance:
            at_least += null_counts[next_at_least]
            next_at_least -= 1
        per_rank, count = 1 / (1 + at_least - greater), counts[index]
        for level in range(len(levels)):
            chance = min(max((levels[level] * (draws + 1) - greater) * per_rank, 0.0), 1.0)
            mean[level] += count * chance
            variance[level] += count * chance * chance
    for level in range(len(levels)):
        mean[level] = (above + mean[level]) / size
        variance[level] = max((above + variance[level]) / size - mean[level] * mean[level], 0.0) / size
    return mean, variance


@kernel
def _estimate(null: _Summary, chatter: _Summary, tolerance: float, levels: Floats) -> tuple[Floats, Floats]:
    count = len(levels)
    _, noise = _rejections(null, null, tolerance, levels)
    around = np.empty(3 * count)
    for level in range(count):
        # Few draws may show no noise at all, so each variance is at least that of one draw in all of them.
        step = 2 * math.sqrt(noise[level] + (1 / (null[3] + 2)) ** 2)
        around[level] = levels[level]
        around[count + level] = max(levels[level] - step, 0.0)
        around[2 * count + level] = min(levels[level] + step, 1.0)
    power, variance = _rejections(null, chatter, tolerance, around)
    error = np.empty(count)
    for level in range(count):
        low, high = count + level, 2 * count + level
        slope = (power[high] - power[low]) / (around[high] - around[low])
        error[level] = math.sqrt(max(variance[level] + slope**2 * noise[level], (1 / (chatter[3] + 2)) ** 2))
    return power[:count], error
