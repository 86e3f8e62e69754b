"""Jobs of the toy kind, what a folder holds, and real processes on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import tomli_w


def toy(replicates=40, grid=None, top=None, **params):
    return {"kind": "toy", "replicates": replicates, "params": params, "grid": grid or {}} | (top or {})


def saved(job, path="job.toml"):
    Path(path).write_text(tomli_w.dumps(job))
    return path


def stored_rows(folder, table="draws"):
    """As an analyst would read them, with none of graphpert's code."""
    return (
        pq.read_table(Path(folder, table))
        .sort_by([("cell", "ascending"), ("replicate", "ascending")])
        .to_pylist()
    )


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def take_computed(log):
    """The (mean, replicate) pairs that the toy kind has computed since the last call."""
    lines = [line.split() for line in Path(log).read_text().splitlines()] if Path(log).exists() else []
    Path(log).write_text("")
    return sorted((float(mean), n) for mean, start, stop, _ in lines for n in range(int(start), int(stop)))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Processes:
    """Starts processes, and ends exactly those."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *words, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "text": True} | options
        self.started.append(subprocess.Popen([str(word) for word in words], **options))
        return self.started[-1]

    def graphpert(self, *words, **options):
        return self.start(sys.executable, "-m", "graphpert", *words, stderr=subprocess.PIPE, **options)

    def scheduler(self, *words, **options):
        file = self.folder / f"scheduler-{len(self.started)}.json"
        process = self.start(
            *(
                sys.executable,
                "-m",
                "dask",
                "scheduler",
                "--host",
                "127.0.0.1",
                "--port",
                "0",
                "--no-dashboard",
            ),
            *("--dashboard-address", "127.0.0.1:0", "--scheduler-file", file, *words),
            **options,
        )
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        return process, json.loads(file.read_text())["address"]

    def worker(self, address, *words, **options):
        return self.start(
            *(sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1", "--nthreads", "1"),
            *("--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", *words),
            **options,
        )

    def stop(self):
        for process in self.started:
            with process:
                process.kill()
