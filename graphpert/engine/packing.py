"""Cutting the missing units into tasks that last seconds, by the times measured so far."""

import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from graphpert.engine.parts import Segment
from graphpert.engine.plan import CELL_OVERHEAD_SECONDS
from graphpert.engine.study import Workload

_SHORTEST_SECONDS = 0.25
_FIRST_SECONDS = 0.5  # before any time is measured, in case the estimate is far too low
_LONGEST_SECONDS = (3.0, 120.0)  # what a killed worker loses: for a short run, and for a very long one
_TASKS_PER_WORKER = 200
_MOST_BYTES = 16e6


class Packer:
    """Yields each task's segments. Small cells share a task, and so a file; large ones are split."""

    def __init__(self, workloads: Mapping[str, Workload], workers: int, task_size: int | None) -> None:
        self._workloads, self._workers, self._task_size = workloads, workers, task_size
        self._gaps: deque[Segment] = deque()
        self._retries: list[list[Segment]] = []
        self._dropped: set[str] = set()
        self._measured: dict[str, float] = {}
        self._ratios: deque[float] = deque(maxlen=5)
        self._total = self._left = 0.0

    def weight(self, segments: Iterable[Segment]) -> float:
        """The seconds that the study estimates for these segments."""
        return sum(segment.units * self._estimate(segment.cell) for segment in segments)

    def _estimate(self, cell: str) -> float:
        return max(self._workloads[cell].seconds_per_unit, 1e-9)

    def add(self, gaps: list[Segment]) -> None:
        self._gaps += gaps
        self._left += self.weight(gaps)
        self._total += self.weight(gaps)

    def retry_in_halves(self, segments: list[Segment]) -> None:
        self._retries += [segments[: len(segments) // 2], segments[len(segments) // 2 :]]

    def drop(self, cell: str) -> None:
        self._dropped.add(cell)

    def record(self, timings: Mapping[Segment, float]) -> None:
        for segment, seconds in timings.items():
            # The least time seen, because a first call also loads kernels and inputs.
            rate = max(seconds / segment.units, 1e-9)
            self._measured[segment.cell] = min(rate, self._measured.get(segment.cell, rate))
        if timings:
            self._ratios.append(max(sum(timings.values()), 1e-6) / self.weight(timings))

    def __bool__(self) -> bool:
        return bool(self._gaps or self._retries)

    def __iter__(self) -> Iterator[list[Segment]]:
        while self:
            if segments := self._retries.pop() if self._retries else self._next():
                yield segments

    def _seconds_wanted(self, correction: float) -> float:
        share = self._total * correction / self._workers
        longest = min(max(share / _TASKS_PER_WORKER, _LONGEST_SECONDS[0]), _LONGEST_SECONDS[1])
        longest = longest if self._ratios else _FIRST_SECONDS
        if self._workers == 1:
            return longest
        # Tasks shrink towards the end, so that the workers finish together.
        shrunk = self._left * correction / (2 * self._workers)
        return max(min(longest, shrunk), min(_SHORTEST_SECONDS, max(share, 0.01)))

    def _next(self) -> list[Segment]:
        correction = statistics.median_low(self._ratios or [1.0])
        seconds, space, size = self._seconds_wanted(correction), _MOST_BYTES, self._task_size
        segments: list[Segment] = []
        while self._gaps and (size is None or size > 0):
            cell, start, stop = gap = self._gaps[0]
            work, rate = self._workloads[cell], self._measured.get(cell, self._estimate(cell) * correction)
            fit = size or int(min(seconds / rate, space / max(work.bytes_per_unit, 1)))
            if cell in self._dropped:
                fit = gap.units
            elif size is None:
                if segments and fit < min(work.min_block, gap.units):
                    break
                fit = max(fit, work.min_block)
                fit = gap.units if gap.units - fit < max(work.min_block, fit // 8) else fit  # leave no crumb
            taken = Segment(cell, start, min(stop, start + fit))
            self._left -= self.weight([taken])
            self._gaps.popleft()
            if cell in self._dropped:
                continue
            segments.append(taken)
            if taken.stop < stop:
                self._gaps.appendleft(Segment(cell, taken.stop, stop))
                break
            seconds -= taken.units * rate + CELL_OVERHEAD_SECONDS
            space -= taken.units * work.bytes_per_unit
            size = size and size - taken.units
        return segments
