"""The engine with the built-in kinds, whose tables, figures and files the toy kind lacks."""

from pathlib import Path

import numpy as np
import pytest

import graphpert as gp
from graphpert.engine import reducer
from graphpert.engine.cells import describe
from graphpert.engine.executor import Venue
from graphpert.engine.job import read_job
from graphpert.engine.plan import make_plan
from graphpert.engine.rereduce import reduce_again
from graphpert.engine.stages import Attempt
from graphpert.engine.status import status_of
from graphpert.report.plots import Plot

MODEL = {"model": "erdos-renyi", "n": 20, "p": 0.4}
SCORES = {"kind": "edge-scores", "replicates": 4, "task_size": 2, "params": {"graph": MODEL}}
FAILURES = {"kind": "edge-failures", "replicates": 20, "params": {"graph": MODEL, "probability": 0.1}}


@pytest.fixture(autouse=True)
def _in_an_empty_folder_without_rendering(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Plot, "png", lambda self: b"")


def test_a_part_lost_from_any_table_is_missing_work():
    tables = gp.run(SCORES, out="out", workers=1).manifest.tables
    assert len(tables) > 1
    for table in tables:
        part = min(Path("out", table).iterdir())
        part.rename("held")
        status = status_of(gp.open_run("out"))
        assert (status.state, status.units_done) == ("incomplete", 2)
        Path("held").rename(part)


def test_reducing_passes_by_a_part_whose_pages_are_damaged():
    job = FAILURES | {"task_size": 10}
    whole = gp.run(job, out="out", workers=1).summary
    part = max(Path("out/replicates").iterdir())
    content = part.read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    part.write_bytes(content[:4].ljust(footer, b"\xff") + content[footer:])
    run = reduce_again("out", Venue(1))
    assert set(run.summary["cell_status"].to_pylist()) == {"partial"}
    assert set(run.table("replicates")["replicate"].to_pylist()) == set(range(10))
    assert gp.run(job, out="out", workers=1).summary == whole


def test_reducing_does_not_replace_the_results_of_a_run_that_ends_meanwhile(monkeypatch):
    job = FAILURES | {"task_size": 10}
    run = gp.run(job, out="out", workers=1)
    whole, write_results = run.summary, reducer.write_results
    max(Path("out/replicates").iterdir()).unlink()
    run.manifest.state = "running"
    run.manifest.write(run.folder)

    def write_after_the_run(*partial):
        monkeypatch.setattr(reducer, "write_results", write_results)
        gp.run(job, out="out", workers=1)
        write_results(*partial)

    monkeypatch.setattr(reducer, "write_results", write_after_the_run)
    reduce_again("out", Venue(1))
    assert gp.open_run("out").summary == whole


def test_a_gain_that_no_cell_changes_is_not_a_range():
    params = {"graph": MODEL, "probability": 0, "bandwidth": 3, "draws": 10}
    job = {"kind": "signal-recovery", "replicates": 2, "params": params, "grid": {"steps": [2, 3]}}
    headline = gp.run(job, out="out", workers=1).answer().headline
    assert "clustering by 0%" in headline
    assert "0% to 0%" not in headline


@pytest.mark.parametrize("probabilities", [[0.2, 0.3], [0.1, 0.2]])
def test_an_earlier_jobs_summary_is_not_taken_for_an_interrupted_ones(monkeypatch, probabilities):
    def stop(self):
        raise KeyboardInterrupt

    gp.run(FAILURES, out="out", workers=1)
    monkeypatch.setattr(Attempt, "run", stop)
    with pytest.raises(KeyboardInterrupt):
        gp.run(FAILURES | {"params": {"graph": MODEL}, "grid": {"probability": probabilities}}, out="out")
    with pytest.raises(gp.InputError, match="summary of an earlier job"):
        gp.open_run("out").answer()
    assert reduce_again("out", Venue(1)).answer().headline.startswith("The run is not finished")


def test_figures_of_the_earlier_job_are_moved_out():
    swept = FAILURES | {"params": {"graph": MODEL}, "grid": {"probability": [0.1, 0.2, 0.3]}}
    before = {plot.name for plot in gp.run(swept, out="out", workers=1).figures()}
    after = {plot.name for plot in gp.run(FAILURES, out="out", workers=1).figures()}
    assert {file.stem for file in Path("out/figures").iterdir()} == after
    assert len(list(Path("out/discarded").iterdir())) == len(before - after)


def test_a_dictionary_may_hold_python_and_numpy_values():
    job = {
        "kind": "edge-failures",
        "replicates": np.int64(5),
        "params": {"graph": {"model": "erdos-renyi", "p": np.float32(0.5)}, "clusters": None},
        "grid": {"probability": np.array([0.1]), "graph.n": range(10, 12)},
    }
    assert gp.run(job, out="out", workers=1).manifest.job == {
        "kind": "edge-failures",
        "replicates": 5,
        "params": {"graph": {"model": "erdos-renyi", "p": 0.5}},
        "grid": {"probability": [0.1], "graph.n": [10, 11]},
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": {"clusters": [None, 3]}}, "grid.clusters: a list cannot hold None"),
        ({"cells": [{"probability": None}]}, "cells.probability: None cannot undo"),
    ],
)
def test_none_is_refused_where_a_job_file_could_not_say_it(changes, message):
    with pytest.raises(gp.InputError, match=message):
        gp.run(FAILURES | changes, out="out")
    assert not Path("out").exists()


@pytest.mark.parametrize("first", [{"grid": 3}, {"params": 3}, {"cells": [1]}])
def test_a_bad_setting_is_named_before_the_next_is_applied(first):
    with pytest.raises(gp.InputError, match=next(iter(first))):
        read_job(FAILURES, first | {"graph.n": 5})


def test_cells_may_mix_paths_tables_and_models():
    Path("a.csv").write_text("0,1\n1,2\n")
    Path("b.csv").write_text("0,1\n1,2\n2,0\n")
    cells = [{"graph": Path("a.csv")}, {"graph": {"path": "b.csv"}}, {"graph": MODEL}]
    plan = make_plan(read_job(FAILURES | {"params": {"probability": 0.1}, "cells": cells}))
    assert [cell.varying["graph.path"] for cell in plan.cells] == ["a.csv", "b.csv", None]
    assert describe(plan.cells[0].varying) == "graph = a.csv, graph.path = a.csv"


def test_an_empty_out_is_not_the_current_folder():
    with pytest.raises(gp.InputError, match="--out is empty"):
        gp.run(FAILURES, out="")
    assert not Path("run.json").exists()
