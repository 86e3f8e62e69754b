"""Progress on standard error: a bar on a terminal, and occasional plain lines in a log."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

from graphpert.report.text import format_duration

log = logging.getLogger(__name__)

_LINE_GAP_SECONDS = (2.0, 300.0)


@contextlib.contextmanager
def progress(stage: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount of `total` that is finished."""
    if sys.stderr.isatty() and total:
        from rich import progress as bars
        from rich.console import Console

        columns = (stage, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn(), "left")
        with bars.Progress(
            *columns, console=Console(stderr=True), transient=True, speed_estimate_period=600
        ) as bar:
            task = bar.add_task(stage, total=total)
            yield lambda amount: bar.advance(task, amount)
        return
    began = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        elapsed = time.monotonic() - began
        gap = min(max(elapsed / 4, _LINE_GAP_SECONDS[0]), _LINE_GAP_SECONDS[1])
        if time.monotonic() - last_line >= gap and 0 < done < 0.999 * total:
            last_line = time.monotonic()
            left = format_duration(elapsed * (total - done) / done)
            log.info("%s: %.0f%% done, about %s left", stage, 100 * done / total, left)

    yield advance
