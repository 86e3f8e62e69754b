"""Each kind's example job through the command: with no kernel cached, and with all."""

from functools import partial
from pathlib import Path

from benchmarks.harness import Case, Timed, command
from graphpert.engine.registry import BUILT_IN, find_study


def example(kind: str, scratch: Path) -> Path:
    (job := scratch / "job.toml").write_text(find_study(kind).example, encoding="utf-8")
    return job


def run(job: Path, *, cold: bool) -> Timed:
    if not cold:
        command("run", job)
    return Timed(lambda: command("run", job, cold=cold))


CASES = [
    Case(
        f"example job, {'cold' if cold else 'warm'}",
        kind,
        partial(example, kind),
        partial(run, cold=cold),
        {},
    )
    for cold in (True, False)
    for kind in BUILT_IN
]
