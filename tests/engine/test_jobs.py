import json
from pathlib import Path

import pytest

import graphpert as gp
from graphpert.engine.job import parse_setting, read_job
from graphpert.engine.plan import make_plan
from tests.support import saved, toy

pytestmark = pytest.mark.usefixtures("with_toy")


def cells_of(job, *settings):
    return make_plan(read_job(job, dict(map(parse_setting, settings)))).cells


def test_identity_is_the_resolved_sampling_parameters():
    spellings = [
        toy(mean=10),
        toy(mean=10.0, spread=1, shift=5, replicates=7),
        toy(grid={"mean": [10, 10.0]}),
        toy(top={"cells": [{"mean": 10}]}, mean=3),
    ]
    assert len({(cell.id, cell.key) for job in spellings for cell in cells_of(job)}) == 1
    others = [toy(mean=10), toy(mean=11), toy(mean=10, top={"seed": 1})]
    assert len({cells_of(job)[0].key for job in others}) == 3


def test_a_file_saved_another_way_is_another_cell_with_the_same_draws():
    Path("a").write_text("1")
    Path("b").write_text("1.0\r\n")
    first, second = cells_of(toy(grid={"offset": ["a", "b"]}))
    assert (first.key, first.varying) == (second.key, {"offset": "a"})
    assert first.id != second.id


def test_listed_cells_cross_with_the_grid():
    job = toy(grid={"shift": [0, 1]}, top={"cells": [{"mean": 1, "spread": 2}, {"mean": 3}]})
    assert [tuple(cell.varying.values()) for cell in cells_of(job)] == [
        (1, 2, 0),
        (1, 2, 1),
        (3, 1, 0),
        (3, 1, 1),
    ]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("mean=5", [(5, 2)]),
        ("mean=[5, 6]", [(5, 2), (6, 2)]),
        ("params.mean=5", [(5, 2)]),
        ("spread=3", [(0, 3), (1, 3)]),
        ("grid.spread=[3]", [(0, 3), (1, 3)]),
    ],
)
def test_set(setting, expected):
    cells = cells_of(toy(grid={"mean": [0, 1]}, spread=2), setting)
    assert [(cell.params.mean, cell.params.spread) for cell in cells] == expected


def test_paths_start_from_the_job_file():
    Path("a [1]").mkdir()
    Path("a [1]/offset*.txt").write_text("100")
    run = gp.run(saved(toy(offset="offset*.txt"), "a [1]/job.toml"), out="out [*]")
    assert run.summary["average"][0].as_py() == pytest.approx(100, abs=1)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (toy(spred=1), "unknown key 'spred'; did you mean 'spread'?"),
        (toy(top={"replicate": 5}), "did you mean 'replicates'?"),
        (toy(seed=1), "seed: this key belongs at the top"),
        (toy(offset={"path": "job.toml", "paht": 1}), "'offset.paht'; did you mean 'path'?"),
        ({"kind": "edge-score"}, "did you mean 'edge-scores'?"),
        ({"seed": 1}, "kind: this key is required"),
        (toy(replicates=0), "replicates: should be greater than or equal to 1; got 0"),
        (toy(mean=True), "mean: expected a number"),
        (toy(mean=float("nan")), "mean: should be a finite number"),
        (toy(grid={"mean": [1, "x"]}), "(where mean = x)"),
        (toy(grid={"mean": 3}), "grid.mean: should be a list"),
        (toy(grid={"mean": [1]}, mean=2), "grid.mean: also given in [params]"),
        (toy(grid=dict.fromkeys(["mean", "spread", "shift"], tuple(range(1000)))), "1,000,000,000 cells"),
        (toy(offset="absent.txt"), "absent.txt: no such file"),
        (toy(fault="huge"), "1 PB of memory"),
        (toy(replicates=10**12), "writes about 16 TB"),
    ],
)
def test_a_bad_job_is_refused_before_any_work(cli, job, message):
    result = cli("run", saved(job))
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not Path("runs").exists()


def test_broken_toml_names_the_line(cli):
    Path("job.toml").write_text('\ufeffkind = "toy"\r\nseed = = 1\r\n')
    result = cli("plan", "job.toml")
    assert (result.exit_code, "job.toml" in result.stderr, "line 2" in result.stderr) == (2, True, True)


def test_plan_counts_only_what_is_missing(cli):
    job = saved(toy(replicates=100, grid={"mean": [0, 1]}))
    assert json.loads(cli("plan", job, "--json").stdout)["disk_bytes"] == 3200
    assert not Path("runs").exists()
    cli("run", job, "--set", "replicates=75")
    assert json.loads(cli("plan", job, "--json").stdout)["disk_bytes"] == 800
