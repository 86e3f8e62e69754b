import json
import tomllib

import networkx as nx
import numpy as np
import pytest

import graphpert as gp
from graphpert.studies.edge_failures import EdgeFailures, summary

GRID = {"model": "grid", "rows": 4, "columns": 6}


@pytest.fixture
def links(tmp_path):
    """Three components: a weighted ring with a chord and a double line, a path and an edge."""
    ring = [f"r{i},r{(i + 1) % 9},{1 + i / 4},{i / 40}" for i in range(9)]
    rest = ["r0,r4,2,0.3", "r0,r1,1,0.5", "a,b,1,0.1", "b,c,2,0.2", "x,y,1,0.25"]
    path = tmp_path / "links.csv"
    path.write_text("\n".join(["source,target,weight,risk", *ring, *rest]))
    return str(path)


def run(tmp_path, replicates=200, grid=None, name="out", task_size=None, **params):
    job = {"kind": "edge-failures", "seed": 3, "replicates": replicates, "params": params, "grid": grid or {}}
    return gp.run(job | ({"task_size": task_size} if task_size else {}), out=tmp_path / name, workers=1)


def test_the_command_and_the_function_give_the_same_rows(cli, links):
    done = cli(
        "failures",
        links,
        "--probability",
        "risk",
        "--replicates",
        50,
        "--clusters",
        3,
        "--seed",
        4,
        "--out",
        "out",
    )
    assert done.exit_code == 0, done.stderr
    assert "the largest component falls apart in" in " ".join(done.stdout.split())
    rows = gp.open_run("out").table("replicates").drop_columns("cell")
    expected = gp.simulate_failures(links, "risk", replicates=50, clusters=3, seed=4)
    assert rows.to_pylist() == expected.to_pylist()


def test_the_summary_equals_direct_estimates(tmp_path, links):
    # 22,000 replicates of three components end a batch of rows inside a replicate.
    done = run(tmp_path, 22_000, graph=links, probability="risk")
    rows, predicted = done.table("replicates"), gp.predict_failures(links, "risk").to_pylist()
    assert done.summary["nodes"].to_pylist() == [9, 3, 2]
    for row, first in zip(done.summary.to_pylist(), predicted, strict=True):
        own = {name: rows[name].to_numpy()[row["component"] :: 3] for name in rows.column_names[1:11]}
        for name in ("lambda2", "lambda2_largest", "nodes_cut_off"):
            assert row[name] == pytest.approx(own[name].mean())
            assert row[f"{name}_se"] == pytest.approx(own[name].std(ddof=1) / 22_000**0.5)
            assert row[f"{name}_q25"] == np.quantile(own[name], 0.25, method="inverted_cdf")
        assert row["disconnected"] == pytest.approx(1 - own["connected"].mean())
        assert row["lambda2_sd"] == pytest.approx(own["lambda2"].std(ddof=1))
        assert row["lambda2_first_order"] == pytest.approx(first["mean"])
        assert row["lambda2_first_order_sd"] ** 2 == pytest.approx(first["variance"])
        assert own["lambda2_first_order"].std() == pytest.approx(row["lambda2_first_order_sd"], rel=0.03)
    assert row["disconnected"] == pytest.approx(0.25, abs=4 * row["disconnected_se"])
    # The edge's λ₂ is 2 or 0, so the error of its standard deviation is |1 − 2p| / √replicates.
    assert row["lambda2_sd_se"] == pytest.approx(0.5 / 22_000**0.5, rel=0.05)


def test_quantiles_of_many_rows_cover_the_largest_components(tmp_path, links, monkeypatch):
    monkeypatch.setattr(summary, "_QUANTILE_ROWS", 0)
    monkeypatch.setattr(summary, "_QUANTILE_COMPONENTS", 2)
    medians = run(tmp_path, graph=links, probability=0.1).summary["lambda2_median"]
    assert medians.is_null().to_pylist() == [False, False, True]


def test_a_repeated_eigenvalue_is_averaged_over_the_draws(tmp_path):
    done = run(tmp_path, graph={"model": "grid", "rows": 5}, probability=0.05, clusters=4)
    draws = np.array(done.table("replicates")["eigenvalues_first_order"].to_pylist())
    found = done.result("eigenvalues")
    assert found["index"].to_pylist() == [2, 3, 4]
    assert found["first_order"].to_numpy()[:2] == pytest.approx(draws.mean(axis=0)[:2])
    assert found["first_order"][2].as_py() == pytest.approx(0.95 * found["intact"][2].as_py())
    assert found["first_order_se"].is_null().to_pylist() == [False, False, True]


@pytest.mark.parametrize("graph", [GRID, {"model": "erdos-renyi", "n": 20, "p": 0.15}])
def test_rows_do_not_depend_on_the_tasks(tmp_path, graph):
    small, large = (
        run(tmp_path, 30, name=str(size), task_size=size, graph=graph, probability=0.2) for size in (7, 30)
    )
    assert small.table("replicates").equals(large.table("replicates"))
    assert small.summary["lambda2"].equals(large.summary["lambda2"])


def test_a_replicates_graph_has_its_lambda2(tmp_path):
    done = run(tmp_path, 5, graph={"model": "erdos-renyi", "n": 20, "p": 0.5}, probability=0.2)
    rows = done.table("replicates")
    assert len(set(rows["lambda2_intact"].to_pylist())) == 5
    edges = done.replicate_graph(4)
    graph = nx.Graph(zip(edges["source"].to_pylist(), edges["target"].to_pylist(), strict=True))
    assert nx.laplacian_spectrum(graph)[1] == pytest.approx(rows["lambda2"][4].as_py())


def test_where_first_order_stops_being_accurate(cli, tmp_path):
    # On a path of three nodes first order gives 1 − p and the truth is (1 − p)², so the error is p(1 − p).
    (tmp_path / "path.csv").write_text("0,1\n1,2\n")
    done = cli(
        "failures",
        "path.csv",
        "--probability",
        "0.01,0.04,0.07",
        "--probability",
        0.3,
        "--replicates",
        20_000,
        "--out",
        "out",
        "--json",
    )
    assert "up to a failure rate of about 0.05" in json.loads(done.stdout)["headline"]
    found = gp.open_run("out")
    assert found.summary["first_order_accurate"].to_pylist() == [True, True, False, False]
    (limit,) = found.answer().tables["The failure rate at which first order stops being accurate"].to_pylist()
    assert limit["crossing"] == pytest.approx((1 - 0.8**0.5) / 2, abs=4 * limit["crossing_se"])


@pytest.mark.parametrize(
    ("params", "grid", "words"),
    [
        ({"graph": GRID, "probability": 0}, {}, "stays connected"),
        ({"graph": GRID, "probability": 1, "clusters": 30}, {}, "falls apart in 100%"),
        ({"graph": GRID}, {"probability": [0.001, 0.002]}, "at every failure rate tried"),
        ({"graph": GRID, "clusters": 2}, {"probability": [0.5, 0.9]}, "even at the lowest"),
        ({"graph": GRID}, {"probability": [0.5, 0.9], "tolerance": [0.01, 0.9]}, "accurate in 2 of"),
        ({"graph": {"model": "erdos-renyi", "n": 4, "p": 0}, "probability": 0.1}, {}, "nothing to fail"),
        (
            {"graph": {"model": "erdos-renyi", "n": 9}, "probability": 0.1},
            {"graph.p": [0, 0.5]},
            "2 settings",
        ),
    ],
)
def test_answers(tmp_path, params, grid, words):
    done = run(tmp_path, 20, grid, **params)
    assert not done.failures
    assert words in done.answer().headline


def test_the_example_has_labelled_figures(tmp_path):
    done = gp.run(tomllib.loads(EdgeFailures.example), out=tmp_path / "out", workers=1)
    plots = done.figures()
    assert {"lambda2-distribution", "lambda2-mean", "first-order-error"} <= {plot.name for plot in plots}
    assert all(plot.figure.axes[0].get_xlabel() and plot.figure.axes[0].get_ylabel() for plot in plots)


@pytest.mark.parametrize(
    ("probability", "message"),
    [
        ("1.5", "probability: should be between 0 and 1"),
        ("rsik", "risk"),
        ("weight", "row 3: the probability of edge r1–r2 is 1.25"),
    ],
)
def test_bad_probabilities_are_refused_before_any_work(cli, links, tmp_path, probability, message):
    done = cli("failures", links, "--probability", probability, "--out", "out")
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_model_has_no_columns(tmp_path):
    with pytest.raises(gp.InputError, match="a model has no column 'risk'"):
        run(tmp_path, graph=GRID, probability="risk")


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_summary_scales_with_the_weights(tmp_path, scale):
    found = []
    for factor in (1, scale):
        path = tmp_path / f"{factor}.csv"
        path.write_text("".join(f"{a},{b},{(1 + a) * factor}\n" for a, b in ((0, 1), (1, 2), (2, 0), (2, 3))))
        (row,) = run(tmp_path, name=path.stem, graph=str(path), probability=0.2).summary.to_pylist()
        names = ("lambda2", "lambda2_se", "lambda2_sd", "lambda2_sd_se", "lambda2_largest_se")
        found.append([row[name] / factor for name in names])
    assert found[1] == pytest.approx(found[0])


def test_a_graph_gives_the_column_of_that_name(links):
    graph = gp.read_graph(links, columns={"probability": "risk", "risk": "risk", "weight": "weight"})
    assert gp.simulate_failures(graph, "risk", replicates=9) == gp.simulate_failures(
        links, "risk", replicates=9
    )
    with pytest.raises(gp.InputError, match="has weight"):
        gp.simulate_failures(graph, "weight")


@pytest.mark.parametrize("written", ["0,05", "5%"])
def test_the_command_explains_how_to_write_a_probability(cli, links, written):
    done = cli("failures", links, "--probability", written)
    assert done.exit_code == 2
    assert f"such as 0.05, not {written}" in done.stderr
