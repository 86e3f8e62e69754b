"""Scoring windows against their history, for all arcs together and for each colour alone."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from graphpert.chatter.history import FIELDS, MAX_COUNT, PEAK, vertex_peaks
from graphpert.chatter.logs import Arcs, Log
from graphpert.chatter.windows import Integers, Windows
from graphpert.graph.core import Floats

ALL_COLORS = -1
SURGE_FACTOR = 4


@dataclass(frozen=True, eq=False)
class Scores:
    """Rows in order of time, each for one window and one colour or ALL_COLORS."""

    window: Integers
    color: Integers
    size: Integers
    """The number of arcs."""
    peaks: Floats
    """[row, order, field], with the fields of `history`."""
    surge: NDArray[np.bool_]
    """Whether the traffic outside the busiest neighbourhood has leapt, so that no group is to blame."""
    score: Floats
    """[row, order]."""


class Stretch:
    """Windows `start` to `stop`, and the earlier ones that their scores depend on."""

    def __init__(self, log: Log, windows: Windows, start: int, stop: int) -> None:
        self.log, self.start = log, start
        self.offset = max(0, start - 2 * log.settings.history)
        """The window that comes first in `arcs`."""
        self.arcs = log.arcs(windows, self.offset, stop)
        self._end = windows.end[self.offset : stop]

    def together(self) -> Scores:
        """A row for every window."""
        peaks, surge = self._peaks(self.arcs, self.log.weights[self.arcs.color])
        rows, color = np.arange(len(peaks)), np.full(len(peaks), ALL_COLORS)
        return self._scored(peaks[:, :, PEAK], rows, color, np.diff(self.arcs.first), peaks, surge)

    def by_color(self) -> Scores:
        """A row for each colour that a window has.

        Each is judged against the previous windows' highest peaks in any colour, so that the number of false
        alarms does not grow with the number of colours. A colour's surge is left out of these, unless surges
        hold most of the window's coloured arcs, as when a log begins to record colours.
        """
        nothing = np.empty(0, np.int64)
        parts = [(nothing, nothing, nothing, np.empty((0, 3, FIELDS)), np.empty(0, bool))]
        if self.log.is_colored:
            order = np.argsort(self.arcs.color.astype(np.int16), kind="stable")
            bounds = np.bincount(self.arcs.color + 1).cumsum()
            for color in np.flatnonzero(np.diff(bounds)):
                arcs = self.arcs.select(order[bounds[color] : bounds[color + 1]])
                peaks, surge = self._peaks(arcs, np.ones(len(arcs.tail)))
                rows = np.flatnonzero(size := np.diff(arcs.first))
                surge &= size > SURGE_FACTOR * peaks[:, 1, MAX_COUNT]  # a rare colour leaps for one group too
                parts.append((rows, np.full(len(rows), color), size[rows], peaks[rows], surge[rows]))
        rows, colors, size, peaks, surge = map(np.concatenate, zip(*parts, strict=True))
        counted = ~surge | (np.bincount(rows, np.where(surge, size, -size))[rows] > 0)
        highest = np.zeros((len(self._end), 3))
        np.fmax.at(highest, rows[counted], peaks[counted, :, PEAK])
        highest[: self.log.settings.history] = np.nan
        return self._scored(highest, rows, colors, size, peaks, surge)

    def _peaks(self, arcs: Arcs, weight: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        history, peaks = self.log.settings.history, vertex_peaks(self.log, arcs, weight, self._end)
        traffic, busy = np.zeros(len(peaks)), np.diff(arcs.first) > 0
        traffic[busy] = np.add.reduceat(weight, arcs.first[:-1][busy])
        elsewhere = traffic - peaks[:, 1, MAX_COUNT]
        exceeded = sum(elsewhere > SURGE_FACTOR * (before + 1) for before in _previous(traffic, history))
        return peaks, np.asarray(exceeded) >= 0.75 * history

    def _scored(
        self,
        baseline: Floats,
        rows: Integers,
        color: Integers,
        size: Integers,
        peaks: Floats,
        surge: NDArray[np.bool_],
    ) -> Scores:
        """The rows from `start` on, with their peaks standardised against the previous values of `baseline`."""
        history = self.log.settings.history
        previous = _previous(baseline, history)
        mean = np.asarray(sum(previous)) / history
        spread = np.maximum(np.sqrt(sum((before - mean) ** 2 for before in previous) / (history - 1)), 1)
        kept = np.flatnonzero(rows + self.offset >= self.start)
        kept = kept[np.argsort(rows[kept], kind="stable")]
        rows, peaks = rows[kept], peaks[kept]
        score = (peaks[:, :, PEAK] - mean[rows]) / spread[rows]
        return Scores(rows + self.offset, color[kept], size[kept], peaks, surge[kept], score)


def _previous(values: Floats, history: int) -> Floats:
    """`values` delayed by each of `history` to 1 rows, with NaN before their start: a view."""
    padded = np.concatenate((np.full((history, *values.shape[1:]), np.nan), values[:-1]))
    return np.moveaxis(sliding_window_view(padded, history, axis=0), -1, 0)
