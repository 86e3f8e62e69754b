import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import graphpert as gp
from graphpert.cli.main import main
from graphpert.locations import redact

HEAVY = {"numpy", "numba", "pyarrow", "scipy", "dask", "pydantic", "matplotlib"}


@pytest.mark.parametrize("command", main.list_commands(None))
def test_each_command_has_an_example(cli, command):
    assert f"  graphpert {command} " in cli(command, "--help").stdout


def test_importing_and_asking_for_help_load_nothing_heavy_and_change_nothing(tmp_path):
    script = f"""
import logging, os, sys, threading
before = dict(os.environ)
import graphpert
from graphpert.cli.main import main
main(["--help"], standalone_mode=False)
assert not {HEAVY} & set(sys.modules)
[getattr(graphpert, name) for name in graphpert.__all__]
assert (os.environ, logging.root.handlers, threading.active_count(), os.listdir()) == (before, [], 1, [])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_init_never_overwrites(cli):
    assert cli("init", "chatter-power").exit_code == 0
    assert tomllib.loads(Path("chatter-power.toml").read_text())["kind"] == "chatter-power"
    Path("chatter-power.toml").write_text("mine")
    assert cli("init", "chatter-power").exit_code == 2
    assert Path("chatter-power.toml").read_text() == "mine"


def test_a_short_command_saves_a_job_that_resumes_it(cli):
    Path("ring.csv").write_text("".join(f"{n},{(n + 1) % 9}\n" for n in range(9)))
    for probability in (0.1, 0.2):
        assert cli("failures", "ring.csv", "--probability", probability, "--replicates", 20).exit_code == 0
    folder, _ = sorted(Path("runs").glob("edge-failures-ring-*"))
    parts = set((folder / "replicates").iterdir())
    assert gp.run(folder / "job.toml", out=folder).manifest.state == "complete"
    assert set((folder / "replicates").iterdir()) == parts


def test_an_exported_replicate_is_the_graph_that_was_drawn(cli):
    params = {"graph": {"model": "erdos-renyi", "n": 30, "p": 0.5}, "probability": 0.2}
    rows = gp.run({"kind": "edge-failures", "replicates": 9, "params": params}, out="out").table("replicates")
    for name in ("five.csv", "five.parquet"):
        assert cli("export", "out", name, "--replicate", 5).exit_code == 0
        assert gp.spectrum(name, k=2).values[1] == pytest.approx(rows["lambda2"][5].as_py())
    assert cli("export", "out", "--replicate", 9).exit_code == 2


def test_secrets_in_urls_are_never_shown():
    assert redact("at https://me:p@ss@host/a.csv?Signature=x&y=1 now") == "at https://host/a.csv now"
    assert redact("what? me@home") == "what? me@home"
