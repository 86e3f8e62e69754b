"""The engine's own cost: a whole study against the bare kernel, memory at scale, and many cells."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tomli_w

import graphpert as gp
from benchmarks.harness import Case, Timed, command

CORES = os.cpu_count() or 1
CHATTER = {"null": [60, 20, 20], "alternative": [40, 20, 40], "statistics": ["size", "triangles"]}
MINUTE = {"n": 300, "m": 20}


def saved(scratch: Path, replicates: int, params: dict, **rest: object) -> Path:
    job = {"kind": "chatter-power", "replicates": replicates, "params": CHATTER | params, **rest}
    (scratch / "job.toml").write_text(tomli_w.dumps(job))
    return scratch / "job.toml"


def bare_kernel(replicates: int) -> None:
    from graphpert.chatter.simulate import simulate_counts

    for m in (0, MINUTE["m"]):
        model = gp.ChatterModel(n=MINUTE["n"], m=m, null=CHATTER["null"], alternative=CHATTER["alternative"])
        simulate_counts(model, 1, 0, replicates)


def one_minute_job(scratch: Path) -> tuple[Path, int]:
    import timeit

    bare_kernel(1)
    replicates = int(60 * CORES * 5000 / min(timeit.repeat(partial(bare_kernel, 5000), number=1, repeat=3)))
    return saved(scratch, replicates, MINUTE), replicates


def kernel_on_all_cores(given: tuple[Path, int]) -> Timed:
    """The kernel holds no lock and shares no data, so threads give its rate times the cores."""
    bare_kernel(1)
    share = given[1] // (6 * CORES)
    return Timed(lambda: list(ThreadPoolExecutor(CORES).map(bare_kernel, [share] * CORES)), share * CORES)


def whole_command(job: Path) -> Timed:
    return Timed(lambda: command("run", job))


def quiet(*words: object) -> Timed:
    call = [sys.executable, "-m", "graphpert", *map(str, words)]
    return Timed(lambda: subprocess.run(call, check=True, capture_output=True).returncode)


def many_cells(scratch: Path) -> Path:
    return saved(scratch, 100, {}, grid={"n": list(range(51, 251)), "m": list(range(1, 51))})


def empty_tasks(count: int) -> Timed:
    from graphpert.engine.cluster import local_cluster
    from graphpert.engine.executor import Task

    def call() -> None:
        with local_cluster(CORES) as cluster:
            list(cluster.map(Task("empty", int) for _ in range(count)))

    return Timed(call, count)


CASES = [
    Case(
        "a one-minute study, command",
        f"chatter replicates at n = 300, {CORES} cores",
        one_minute_job,
        lambda given: Timed(lambda: command("run", given[0]), given[1]),
        {"the bare kernel on each core": kernel_on_all_cores},
        target=0.9,
        cores=CORES,
    ),
    *(
        Case(
            "a study's memory, client and reducer in one process",
            f"{2 * replicates:,} rows",
            partial(saved, replicates=replicates, params={"n": 8, "m": 3, "statistics": ["size"]}),
            whole_command,
            {},
        )
        for replicates in (5_000_000, 50_000_000)
    ),
    Case("plan, command", "10,000 cells", many_cells, lambda job: quiet("plan", job), {}),
    Case("run, command", "10,000 cells of 100 replicates", many_cells, whole_command, {}, cores=CORES),
    Case("one empty task on a cluster", "10,000 tasks", lambda _: 10_000, empty_tasks, {}, cores=CORES),
    Case("start-up, command", "--help", lambda _: None, lambda _: quiet("--help"), {}),
]
