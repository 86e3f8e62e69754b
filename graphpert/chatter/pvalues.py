"""Monte Carlo p-values, for one statistic and for the smallest of several. Large values are extreme."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphpert.estimates import Moments, Scan, order_statistics
from graphpert.graph.core import Floats

_RELATIVE_TOLERANCE = 1e-12


def tie_tolerance(values: ArrayLike) -> float:
    """How far apart two of these values may be from rounding alone, as 0.1 + 0.2 and 0.3 are."""
    return _RELATIVE_TOLERANCE * float(np.abs(values).max(initial=0))


def tail_counts(values: ArrayLike, draws: ArrayLike) -> NDArray[np.int64]:
    """For each value, the number of draws that reach it, ties included."""
    ordered = np.sort(draws)
    return len(ordered) - np.searchsorted(ordered, np.asarray(values) - tie_tolerance(ordered))


def pvalue_error(pvalue: ArrayLike, draws: int) -> Floats:
    """The binomial standard error of a Monte Carlo p-value."""
    p = np.asarray(pvalue)
    return np.sqrt(p * (1 - p) / draws)


@dataclass(frozen=True)
class Combined:
    """An observed row of statistics, judged against draws of the same."""

    pvalue: float
    """Of all the statistics together."""
    leading: int
    """The statistic that decides it."""
    pvalues: Floats
    """Of each statistic alone."""
    null: Moments


def combine(observed: Floats, draws: Scan) -> Combined:
    """Calibrate the smallest of the p-values (1 + #{draws ≥ observed}) / (1 + B) on the same B draws.

    Every row, observed or drawn, gets its smallest p-value among all B + 1 rows, and the result is the share of
    rows that are at least as extreme as the observed one. Rows with equal p-values are ordered by their distance
    from the mean, or else S statistics could never give less than S / (B + 1). Nothing singles out the
    observed row, so the result is valid whenever it is exchangeable with the draws.
    """

    def pooled() -> Iterable[Floats]:
        return itertools.chain([observed[None]], draws())

    tolerance = _RELATIVE_TOLERANCE * np.abs(observed)
    null, reached = Moments(), np.ones(len(observed), np.int64)
    for batch in draws():
        null += Moments.of(batch)
        reached += np.count_nonzero(batch >= observed - tolerance, axis=0)
    every = null + Moments.of(observed[None])
    rows, fewest = int(every.count[0]), int(reached.min())
    # The floor keeps one chance triangle in a rare colour from outranking fifty in a common one.
    spread = np.maximum(np.sqrt(every.variance), 1)
    distance = np.where(reached == fewest, (observed - every.mean) / spread, -np.inf)
    leading = int(distance.argmax())
    if fewest == rows:
        return Combined(1.0, leading, reached / rows, null)

    # At most k rows reach a value exactly when it exceeds the (k + 1)-th largest.
    largest = order_statistics(pooled, [rows - fewest, rows - fewest - 1])
    rarer, as_rare = largest + _RELATIVE_TOLERANCE * np.abs(largest)
    as_far = every.mean + (distance[leading] - 1e-9) * spread
    extreme = sum(
        np.count_nonzero(((batch > rarer) | ((batch > as_rare) & (batch >= as_far))).any(axis=1))
        for batch in draws()
    )
    return Combined(float(1 + extreme) / rows, leading, reached / rows, null)
