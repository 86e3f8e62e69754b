"""Runs the cases and prints a Markdown table."""

import argparse
import importlib
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Case, Measurement, measure
from graphpert.limits import format_bytes


def format_time(measurement: Measurement) -> str:
    seconds = measurement.seconds
    scale, unit = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")) if seconds >= pair[0])
    time = f"{seconds / scale:.3g} {unit}" if scale else f"{seconds * 1e9:.3g} ns"
    return f"{time}, {format_bytes(max(measurement.peak_bytes, 1e6))}"


def compare(module: str, number: int, case: Case, cpu_time: bool) -> tuple[list[str], bool]:
    """The case's cells of the table, and whether the answers agree."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "input.pickle").write_bytes(pickle.dumps(case.make(scratch)))
        ours = measure(module, number, "", scratch, case.cores, cpu_time)
        peers = {peer: measure(module, number, peer, scratch, case.cores, cpu_time) for peer in case.peers}
        agreed = not case.agree or all(case.agree(ours.answer, peer.answer) for peer in peers.values())
    if not peers:
        return [format_time(ours), "none", "", "", ""], True
    best = min(peers, key=lambda peer: peers[peer].seconds)
    ratio = peers[best].seconds / ours.seconds
    verdict = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
    verdict += "" if ratio >= case.target else " **short**"
    verdict += "" if agreed else " **answers differ**"
    return [format_time(ours), best, format_time(peers[best]), verdict, f"{case.target:g}×"], agreed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("words", nargs="*", help="run only the cases that mention all of these")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    print("| work | input | graphpert | fastest peer | its time, memory | ratio | target |")
    print("|---|---|--:|---|--:|--:|--:|")
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    areas = [file for file in files if file.stem.removeprefix("bench_") in options.words]
    all_agreed = True
    for file in areas or files:
        module = f"benchmarks.{file.stem}"
        for number, case in enumerate(importlib.import_module(module).CASES):
            if all(word in f"{file.stem} {case.work} {case.shape}" for word in options.words):
                try:
                    cells, agreed = compare(module, number, case, options.cpu_time)
                except subprocess.CalledProcessError:
                    cells, agreed = ["**failed**", "", "", "", ""], False
                print(f"| {' | '.join([case.work, case.shape, *cells])} |", flush=True)
                all_agreed &= agreed
    return 0 if all_agreed else 1


if __name__ == "__main__":
    sys.exit(main())
