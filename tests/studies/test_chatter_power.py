import math
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest

import graphpert as gp

JOBS = Path(__file__).parents[2] / "jobs"
MAIN = {"n": 100, "m": 10, "null": [60, 20, 20], "alternative": [40, 20, 40]}
EVERY = ["size", "triangles", "joint", "max_degree", "scan", "adaptive"]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch, request):
    if "figures" not in request.node.name:
        monkeypatch.setattr("graphpert.studies.chatter_power.study.figures", lambda run: iter(()))


def run(folder, replicates=2000, grid=None, **params):
    params = {key: value for key, value in (MAIN | params).items() if key not in (grid or {})}
    job = {"kind": "chatter-power", "seed": 1, "replicates": replicates, "params": params, "grid": grid or {}}
    return gp.run(job, out=folder, workers=1)


def by_test(table):
    return {(row["statistic"], row["weights"]): row for row in table.to_pylist()}


def parts(folder):
    return {path.name for path in (folder / "replicates").iterdir()}


def test_the_main_job_gives_the_reference_table(tmp_path):
    summary = gp.run(JOBS / "chatter_power.toml", out=tmp_path, workers=1).summary
    powers = {test: row["power"] for test, row in by_test(summary.filter(pc.field("m") == 10)).items()}
    reference = {
        ("size", "equal"): 0.60,
        ("size", "best"): 0.805,
        ("triangles", "equal"): 0.61,
        ("triangles", "best"): 0.80,
        ("max_degree", "equal"): 0.39,
        ("scan", "equal"): 0.445,
    }
    assert powers == pytest.approx(reference, abs=0.02)


def test_the_published_angle_against_ten_earlier_graphs(tmp_path):
    done = gp.run(JOBS / "chatter_history.toml", out=tmp_path, workers=1, overrides={"replicates": 10_000})
    best = by_test(done.summary)["size", "best"]
    assert best["angle"] == pytest.approx(0.24, abs=0.01)
    assert best["power"] == pytest.approx(0.68, abs=0.025)
    angles = done.result("angles").filter(pc.field("statistic") == "size").to_pydict()
    assert angles["angle"][np.argmax(angles["power"])] == pytest.approx(0.24, abs=0.1)
    assert angles["angle"][np.argmax(angles["approximate_power"])] == pytest.approx(0.24, abs=0.011)


@pytest.mark.parametrize(
    "model",
    [
        {"n": 30},
        {"n": 30, "history": 3},
        {"n": 12, "model": "kidney-egg", "null": [0.02, 0.01], "alternative": [0.5, 0.5]},
    ],
)
def test_every_test_has_its_level_where_nobody_chatters(tmp_path, model):
    done = run(tmp_path, 20_000, m=0, statistics=EVERY, alpha=0.1, **model)
    for row in done.summary.to_pylist():
        assert row["power"] == pytest.approx(0.1, abs=4 * row["power_se"])
    for row in done.result("roc").to_pylist():
        assert row["power"] == pytest.approx(row["level"], abs=5 * row["power_se"])


def test_the_summary_follows_from_the_raw_rows(tmp_path):
    given = {"size_weights": [1, -3], "joint_weights": [1, 2, 3, 4, 5, 6], "scan_weights": [0.25, 1]}
    done = run(tmp_path, 999, statistics=EVERY, history=2, **given)
    raw = done.table("replicates").to_pydict()
    assert raw["hypothesis"][:6] == ["before null"] * 2 + ["null"] + ["before alternative"] * 2 + [
        "alternative"
    ]
    scores = {
        "size": np.array(raw["size"]) @ [1 / 3, -1],
        "joint": np.hstack([raw["size"], raw["triangles"]]) @ np.arange(1, 7) / 6,
        "scan": np.array(raw["weighted_scan"]),
    }
    for statistic, values in scores.items():
        earlier, last = np.split(values.reshape(-1, 2, 3), [2], axis=2)
        z = (last[..., 0] - earlier.mean(axis=2)) / np.maximum(earlier.std(axis=2, ddof=1), 1)
        expected = np.mean(z[:, 1] > np.sort(z[:, 0])[-50])
        assert by_test(done.summary)[statistic, "given"]["power"] == pytest.approx(expected, abs=0.002)


def test_a_replicates_graph_has_its_rows_counts(tmp_path):
    done = run(tmp_path, 5, history=2, degree_weights=[0.5, 2])
    edges = done.replicate_graph(3)
    for hypothesis in ("null", "alternative"):
        chosen = pc.field("hypothesis") == hypothesis
        (row,) = done.table("replicates").filter(chosen & (pc.field("replicate") == 3)).to_pylist()
        graph = edges.filter(chosen)
        counts = gp.clique_counts(graph)
        assert row["triangles"] == [counts[3 - second, second] for second in range(4)]
        weight = np.where(graph["color"].to_numpy() == 1, 0.5, 2)
        degrees = sum(np.bincount(graph[end], weight, 100) for end in ("source", "target"))
        assert row["weighted_max_degree"] == degrees.max()


def test_the_level_and_the_fusions_weights_only_reduce_again(tmp_path):
    first = run(tmp_path, statistics=["size", "triangles"]).summary
    before = parts(tmp_path)
    given = {"size_weights": [0, 1], "triangle_weights": [0, 1, 2, 3], "angles": 3, "target_power": 0.9}
    second = run(tmp_path, statistics=["joint", "triangles", "size"], alpha=0.01, **given).summary
    assert parts(tmp_path) == before
    assert by_test(second)["size", "equal"]["power"] < by_test(first)["size", "equal"]["power"] - 0.1
    assert by_test(second)["size", "best"]["smallest_m"] > 10


def test_more_replicates_keep_the_rows_and_the_best_weights(tmp_path):
    few = run(tmp_path, 20)
    rows, weights = few.table("replicates"), few.summary["weight_values"]
    many = run(tmp_path, 200)
    assert many.table("replicates").slice(0, 40) == rows
    assert many.summary["weight_values"] == weights


def test_the_statistics_do_not_change_the_graphs(tmp_path):
    only, every = (run(tmp_path / names[-1], 50, statistics=names) for names in (["size"], EVERY))
    assert only.table("replicates")["size"] == every.table("replicates")["size"]
    assert only.table("replicates")["triangles"].null_count == 100


def test_given_weights_that_tie_by_rounding(tmp_path):
    model = {"n": 4, "m": 3, "model": "kidney-egg", "null": [0.1] * 3, "alternative": [0.3] * 3}
    done = run(tmp_path, statistics=["size"], grid={"size_weights": [[0.1, 0.2, 0.3], [1, 2, 3]]}, **model)
    tenths, whole = done.summary.filter(pc.field("weights") == "given")["power"].to_pylist()
    assert tenths == pytest.approx(whole, abs=1e-12)


def test_the_adaptive_test_finds_chatter_of_any_direction(tmp_path):
    alternatives = [[40, 20, 40], [40, 40, 20], [78, 20, 2], [60, 2, 38]]
    done = run(tmp_path, statistics=["size", "adaptive"], grid={"alternative": alternatives})
    equal, best, adaptive = np.reshape(done.summary["power"], (-1, 3)).T
    assert min(equal) < 0.06
    assert np.all((adaptive > 0.6 * best) & (adaptive < best + 0.02))


def test_cells_with_different_colours_share_one_table(tmp_path):
    cells = [{"null": [3] * size, "alternative": [3] * (size - 1) + [9]} for size in (2, 3, 14)]
    job = {"kind": "chatter-power", "replicates": 50, "params": {"n": 30, "m": 5}, "cells": cells}
    table = gp.run(job, out=tmp_path, workers=1).table("replicates")
    assert pc.unique(pc.list_value_length(table["triangles"])).to_pylist() == [1, 4, math.comb(15, 3)]


def test_the_answer_and_figures_follow_the_grid(tmp_path):
    done = run(
        tmp_path,
        statistics=["size"],
        target_power=0.7,
        angles=5,
        grid={"m": [4, 12, 20], "alpha": [0.01, 0.05]},
    )
    answer = done.answer()
    assert "size fusion with best weights" in answer.headline
    assert "reaches power 0.7 is 12" in answer.headline
    assert [plot.name for plot in done.figures()] == ["power", "power-alpha", "roc", "weights"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"m": 101}, "m must be"),
        ({"alternative": [1, 2]}, "alternative has 2"),
        ({"model": "kidney-egg", "null": [1.5], "alternative": [1]}, "null needs a probability"),
        ({"size_weights": [1, 2, 3]}, "size_weights: 2 colours need 2"),
        ({"size_weights": [0, 0]}, "size_weights: the largest"),
        ({"joint_weights": [1] * 6}, "add 'joint' to statistics"),
        ({"statistics": ["cliques"]}, "statistics"),
        ({"history": 1}, "history"),
        ({"angles": 1}, "angles"),
        ({"n": 10**6}, r"needs about [\d.]+ [GT]B"),
        ({"null": [1] * 100, "alternative": [1] * 100}, "99 colours"),
    ],
)
def test_bad_jobs_are_refused_before_any_work(tmp_path, params, message):
    with pytest.raises(gp.InputError, match=message):
        run(tmp_path / "run", **params)
    assert not (tmp_path / "run").exists()
