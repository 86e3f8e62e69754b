"""Estimates and their Monte Carlo standard errors, from rows that arrive in batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Scan = Callable[[], Iterable[NDArray[Any]]]
"""Starts a pass over the same values: 1-D batches, or 2-D ones with a column for each variable. No NaN."""

_HELD_VALUES = 1 << 21


@dataclass(frozen=True)
class Moments:
    """The count, mean and spread of values, or of each column of a matrix. Batches merge with `+`.

    NaN stands for a missing value and is skipped. `Moments()` is empty.
    """

    count: Any = 0
    center: Any = 0.0
    squares: Any = 0.0

    @classmethod
    def of(cls, values: ArrayLike) -> "Moments":
        values = np.asarray(values, np.float64)
        present = ~np.isnan(values)
        count = present.sum(axis=0)
        center = values.sum(axis=0, where=present) / np.maximum(count, 1)
        lowest, highest = (f.reduce(values, axis=0, initial=np.nan) for f in (np.fmin, np.fmax))
        center = np.where(lowest == highest, lowest, center)  # so that a constant has no error from rounding
        return cls(count, center, np.square(values - center).sum(axis=0, where=present))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share, shift = other.count / np.maximum(count, 1), other.center - self.center
        squares = self.squares + other.squares + shift**2 * self.count * share
        return Moments(count, self.center + shift * share, squares)

    @property
    def mean(self) -> Any:
        """NaN where there is no value."""
        return np.where(self.count > 0, self.center, np.nan)[()]

    @property
    def variance(self) -> Any:
        """The sample variance: NaN where there are fewer than two values."""
        return self.squares / np.where(self.count > 1, self.count - 1, np.nan)

    @property
    def standard_error(self) -> Any:
        return np.sqrt(self.variance / np.maximum(self.count, 1))

    def estimate(self, name: str) -> dict[str, Any]:
        """The mean and its standard error, named as `estimate_columns` names them."""
        return {name: self.mean, f"{name}_se": self.standard_error}


def quantiles(scan: Scan, probabilities: Sequence[float]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Sample quantiles (the inverse of the empirical distribution) and their standard errors.

    The error is a quarter of the distance between the order statistics two binomial standard
    deviations either side, which assumes nothing of the distribution.
    """
    p = np.asarray(probabilities, np.float64)

    def ranks(count: int) -> NDArray[np.float64]:
        middle, spread = np.ceil(np.round(count * p, 6)) - 1, np.ceil(2 * np.sqrt(count * p * (1 - p)))
        return np.concatenate([middle, middle - spread, middle + spread])

    middle, low, high = np.split(order_statistics(scan, ranks), 3)
    return middle, (high - low) / 4


def order_statistics(
    scan: Scan, ranks: ArrayLike | Callable[[int], ArrayLike], *, held: int = _HELD_VALUES
) -> NDArray[np.float64]:
    """The exact values at these 0-based ranks, in bounded memory: a row for each rank, and the scan's columns.

    `ranks` may be a function of the number of rows, and is clipped to the valid range. No rows give NaN.
    One pass is enough for `held` values. Beyond that, each further pass narrows a bracket around each rank:
    two passes serve about 10⁷ independent rows, and three any number that can be stored.
    """
    count, batches = 0, []
    for batch in scan():
        if count * np.prod(batch.shape[1:]) < held:
            batches.append(batch)
        count += len(batch)
    wanted = np.clip(ranks(count) if callable(ranks) else np.asarray(ranks), 0, max(count - 1, 0)).astype(int)
    sample = np.concatenate(batches or [np.empty(0)], dtype=np.float64)
    shape = (len(wanted), *sample.shape[1:])
    if count == 0:
        return np.full(shape, np.nan)
    del batches
    sample.sort(axis=0)
    if len(sample) == count:
        return sample[wanted]
    columns = sample.reshape(len(sample), -1).T
    room = max(held // (len(wanted) * len(columns)), 16)
    searches = [_Search(c, rank, room) for rank in wanted for c in range(len(columns))]
    for search in searches:
        search.aim(columns[search.column], search.rank / count)
    while open_searches := [search for search in searches if search.value is None]:
        for batch in scan():
            columns = np.ascontiguousarray(batch.reshape(len(batch), len(columns)).T, np.float64)
            for search in open_searches:
                search.observe(columns[search.column])
        for search in open_searches:
            search.conclude()
    return np.reshape([search.value for search in searches], shape)


class _Search:
    """Finds the value of one rank. It lies in `known`, and each pass counts the values around `guess`."""

    def __init__(self, column: int, rank: int, room: int) -> None:
        self.column, self.rank, self.room = column, rank, room
        self.known = (-np.inf, np.inf)
        self.value: Any = None

    def aim(self, ordered_sample: NDArray[np.float64], fraction: float) -> None:
        size = len(ordered_sample)
        margin = min(4 * np.sqrt(size * fraction * (1 - fraction)) + 1, size / 4)
        low, high = int(size * fraction - margin), int(size * fraction + margin)
        self._begin(
            ordered_sample[low] if low >= 0 else self.known[0],
            ordered_sample[high] if high < size else self.known[1],
        )

    def _begin(self, low: float, high: float) -> None:
        self.guess = (low, high)
        self.counts = np.zeros(4, np.int64)  # < low, ≤ low, < high, ≤ high
        self.inside: list[NDArray[np.float64]] = []

    def observe(self, values: NDArray[np.float64]) -> None:
        low, high = self.guess
        masks = (values < low, values <= low, values < high, values <= high)
        if self.counts[2] - self.counts[1] < self.room:
            self.inside.append(values[masks[2] & ~masks[1]])
        self.counts += [np.count_nonzero(mask) for mask in masks]

    def conclude(self) -> None:
        low, high = self.guess
        below_low, through_low, below_high, through_high = self.counts
        if self.rank < below_low or self.rank >= through_high:
            self.known = (self.known[0], low) if self.rank < below_low else (high, self.known[1])
            self._begin(*self.known)
        elif self.rank < through_low or self.rank >= below_high:
            self.value = low if self.rank < through_low else high
        elif len(inside := np.sort(np.concatenate(self.inside))) == below_high - through_low:
            self.value = inside[self.rank - through_low]
        else:
            self.known = self.guess
            self.aim(inside, (self.rank - through_low) / (below_high - through_low))
