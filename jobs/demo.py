"""`make demo`: the main job, and then a small study of each kind."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from graphpert.engine.registry import BUILT_IN, find_study


def graphpert(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-m", "graphpert", *map(str, words)], capture_output=True, text=True
    )


def main() -> int:
    print("Running the main job and an example of each kind. The first time, this also compiles the kernels.")
    failed = False
    # Compiling uses one core, so the jobs run side by side.
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {"chatter-power": Path(__file__).with_name("chatter_power.toml")}
        for kind in BUILT_IN:
            if kind not in jobs:
                jobs[kind] = Path(scratch, f"demo-{kind}.toml")
                jobs[kind].write_text(find_study(kind).example, encoding="utf-8")
        for kind, done in zip(jobs, pool.map(lambda job: graphpert("run", job), jobs.values()), strict=True):
            failed |= done.returncode != 0
            headline, where = done.stdout.partition("\n")[0], done.stderr.strip().rpartition("\n")[2]
            print(f"\n{kind}\n  {headline}\n  {where}" if done.returncode == 0 else done.stderr, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
