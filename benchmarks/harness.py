"""Times graphpert beside its peers, on equal cores, and checks that their answers agree.

Each `benchmarks/bench_<area>.py` lists `CASES`. Run them with

    python -m benchmarks [WORD ...]      only the cases whose area, work or shape holds every word
    python -m benchmarks --cpu-time      on a busy machine: count CPU time, and pin no cores

A case's input is made once and pickled. Each contender then gets a fresh process, which sets up untimed,
runs once to warm up unless that takes long, and keeps the best of a few runs.
"""

import importlib
import os
import pickle
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Timed:
    """The call to time. What it returns must pickle, and goes to the case's `agree`."""

    call: Callable[[], Any]
    units: float = 1
    """The replicates, queries or solves in one call. Times are compared per unit, so a slow peer may do fewer."""


Contender = Callable[[Any], Timed]
"""Takes the case's input and does the untimed set-up: imports, conversions, and for large inputs a warm-up."""


@dataclass(frozen=True)
class Case:
    work: str
    """Such as "chatter replicates, command"."""
    shape: str
    """Such as "n = 1,000, 2 colours"."""
    make: Callable[[Path], Any]
    """Makes the input, given a scratch folder."""
    ours: Contender
    peers: Mapping[str, Contender]
    """The ratio is against the fastest. Leave empty where no peer exists."""
    agree: Callable[[Any, Any], bool] | None = None
    """Whether our answer and a peer's are the same."""
    target: float = 2
    """The least ratio of the peer's time to ours. 0.25 means in the time of four of the peer's units."""
    cores: int = 1


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """Per unit."""
    peak_bytes: int
    """The most that the process grew during the calls, or the peak of a command that it ran."""
    answer: Any


def command(*args: object, cold: bool = False) -> Path:
    """Run `graphpert ARGS --out FRESH_FOLDER` on the case's cores, and return the folder.

    With `cold`, no kernel is cached.
    """
    out = Path(os.environ["BENCH_SCRATCH"]) / f"run-{time.time_ns()}"
    cache = {"NUMBA_CACHE_DIR": f"{out}-kernels"} if cold else {}
    words = [*map(str, args), "--out", str(out), "--workers", os.environ["BENCH_CORES"]]
    done = subprocess.run(
        [sys.executable, "-m", "graphpert", *words], env=os.environ | cache, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return out


def measure(module: str, number: int, peer: str, scratch: Path, cores: int, cpu_time: bool) -> Measurement:
    """Time one contender (ours where `peer` is empty) in a process of its own."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BENCH_CORES"), str(cores))
    environment = os.environ | limits | {"BENCH_SCRATCH": str(scratch)}
    for slow_setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(slow_setting, None)
    words = [module, str(number), peer, "cpu" if cpu_time else "wall"]
    subprocess.run([sys.executable, "-m", "benchmarks.harness", *words], env=environment, check=True)
    return Measurement(*pickle.loads((scratch / "measurement.pickle").read_bytes()))


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _status_bytes(name: str) -> int:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[name].split()[0]) * 1024


def _measure_here(module: str, number: str, peer: str, clock_name: str) -> None:
    scratch = Path(os.environ["BENCH_SCRATCH"])
    if clock_name == "wall":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(os.environ["BENCH_CORES"])])
    clock = time.perf_counter if clock_name == "wall" else _cpu_seconds
    case = importlib.import_module(module).CASES[int(number)]
    timed = (case.peers[peer] if peer else case.ours)(pickle.loads((scratch / "input.pickle").read_bytes()))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_bytes("VmRSS")
    times: list[float] = []
    patience = 4 if peer else 25  # our first call may include compiling, on a fresh checkout
    while not times or (len(times) < 2 and times[0] < patience) or (sum(times[1:]) < 0.7 and times[-1] < 4):
        answer = None
        start = clock()
        answer = timed.call()
        times.append(clock() - start)
    peak = max(_status_bytes("VmHWM") - before, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    (scratch / "measurement.pickle").write_bytes(pickle.dumps((min(times) / timed.units, peak, answer)))


if __name__ == "__main__":
    _measure_here(*sys.argv[1:])
