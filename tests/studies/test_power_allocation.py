import json
import tomllib
from pathlib import Path

import networkx as nx
import pytest

import graphpert as gp

MODEL = {"model": "clustered-geometric", "n": 30, "mean_degree": 10}


def run(tmp_path, params, **job):
    return gp.run({"kind": "power-allocation", "params": params, **job}, out=tmp_path / "run", workers=1)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "links.csv").write_text(
        "source,target,km\n<b>x</b>,$a_{$,1\n$a_{$,c,0\nc,<b>x</b>,2\nc,d,1\ne,f,1\n"
    )
    (tmp_path / "nodes.csv").write_text("node,x,y\n<b>x</b>,0,0\n$a_{$,1,0\nc,1,1\nd,2,1\ne,5,5\nf,5,6\n")
    (tmp_path / "budgets.csv").write_text("node,budget\n<b>x</b>,5\n$a_{$,5\nc,6\nd,9\ne,2\nf,4\n")


def test_the_command_gives_the_functions_rows(cli, files):
    result = cli(
        "allocate", "links.csv", "--positions", "nodes.csv", "--budget", 30, "--seed", 4, "--out", "run"
    )
    assert result.exit_code == 0
    stored, given = (
        gp.open_run("run"),
        {"graph": "links.csv", "positions": "nodes.csv", "budget": 30, "seed": 4},
    )
    links, comparison = gp.allocate_power(**given), gp.compare_allocations(**given)
    assert stored.table("links").select(links.column_names).to_pylist() == links.to_pylist()
    rows = stored.result("comparison").select(comparison.column_names).to_pylist()
    assert rows == [pytest.approx(row) for row in comparison.to_pylist()]
    assert [plot.name for plot in stored.figures()] == ["loss-against-power", "power-map"]


def test_a_replicates_graph_has_the_stored_loss(tmp_path):
    done = run(tmp_path, {"graph": MODEL, "network": 2, "relative_budget": 2}, replicates=5)

    def lambda2(table):
        graph = nx.empty_graph(30)
        graph.add_edges_from(zip(table["source"].to_pylist(), table["target"].to_pylist(), strict=True))
        return nx.laplacian_spectrum(graph)[1]

    stored = [row["loss"] for row in done.table("replicates").to_pylist() if row["allocation"] == "safe"]
    intact = lambda2(done.table("links"))
    assert stored == pytest.approx(
        [1 - lambda2(done.replicate_graph(r)) / intact for r in range(5)], abs=1e-6
    )


def test_a_model_is_drawn_anew_for_each_replicate(tmp_path):
    done = run(tmp_path, {"graph": MODEL, "budget": 60, "method": "first-order", "draws": 20}, replicates=3)
    networks = done.table("links").group_by("replicate").aggregate([("power", "sum"), ("length", "sum")])
    assert networks["power_sum"].to_pylist() == pytest.approx([60] * 3)
    assert len(set(networks["length_sum"].to_pylist())) == 3
    assert done.summary["predicted_loss_se"][0].as_py() > 0


def test_limits_from_files_report_their_gap(cli, files):
    result = cli(
        "allocate",
        "links.csv",
        "--length",
        "km",
        "--budget",
        30,
        "--node-budget",
        "budgets.csv",
        "--out",
        "run",
    )
    assert "optimality gap" in result.stdout
    (row,) = gp.open_run("run").summary.to_pylist()
    assert row["optimality_gap"] <= 1e-6
    assert row["total_power"] <= 15.5  # half the nodes' budgets


def test_a_radius_and_a_target_need_no_graph_and_no_budget(cli, files):
    result = cli(
        "allocate",
        "--positions",
        "nodes.csv",
        "--radius",
        1.5,
        "--target-loss",
        0.2,
        "--out",
        "run",
        "--json",
    )
    assert json.loads(result.stdout)["headline"].startswith("A loss of at most 20% needs")
    (row,) = gp.open_run("run").summary.to_pylist()
    assert row["loss"] == pytest.approx(0.2, abs=4 * row["loss_se"])


def test_a_radius_that_leaves_the_network_in_pieces_says_so(cli):
    Path("line.csv").write_text("node,x,y\na,0,0\nb,1,0\nc,3,0\nd,5,0\n")
    result = cli("allocate", "--positions", "line.csv", "--radius", 1, "--budget", 50, "--out", "run")
    assert "components: 3; nodes without a link: 2" in result.stderr
    assert "in pieces" in result.stdout


def test_the_answer_shows_the_strongest_links_and_those_switched_off(tmp_path):
    done = run(tmp_path, {"graph": MODEL, "network": 0, "relative_budget": 0.6}, replicates=8)
    answer, power = done.answer(), done.table("links")["power"].to_pylist()
    assert answer.tables["The links that get the most power"]["power"].to_pylist() == sorted(power)[:-6:-1]
    assert f"{100 * power.count(0) / len(power):.3g}% of the links are switched off" in answer.notes[1]
    assert "in pieces" not in "".join(answer.notes)


def test_a_target_for_the_predicted_loss_is_not_passed_off_as_the_true_one(tmp_path):
    params = {"graph": MODEL, "target_loss": 0.1, "criterion": "predicted", "method": "first-order"}
    assert run(tmp_path, params, replicates=2).answer().headline.startswith("A predicted loss of at most 10%")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["links.csv", "--length", "km", "--budget", 1], "least feasible budget is 3.5"),
        (["links.csv", "--budget", 10], "no lengths"),
        (["links.csv", "--length", "km"], "exactly one"),
        (["--budget", 10], "give GRAPH"),
        (["--positions", "nodes.csv", "--radius", 2, "--budget", 99, "--weight", "w"], "--weight is for"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, files, words, message):
    result = cli("allocate", *words, "--out", "run")
    assert (result.exit_code, Path("run").exists()) == (2, False)
    assert message in result.stderr


def test_the_intel_lab_network_from_the_command_line(cli, data):
    links, positions = (data / "networks" / f"intel_lab_{name}.csv" for name in ("links", "positions"))
    assert (
        cli("allocate", links, "--positions", positions, "--relative-budget", 3, "--out", "run").exit_code
        == 0
    )
    (row,) = gp.open_run("run").summary.to_pylist()
    assert row["lower_bound"] < row["loss"] < 0.85 * row["equal_true_loss"] < row["first_order_true_loss"]


def test_the_posters_job_shows_the_gain_of_optimising_and_of_channels(tmp_path):
    job = tomllib.loads(
        (Path(__file__).parents[2] / "jobs/power_allocation.toml").read_text(encoding="utf-8")
    )
    done = run(
        tmp_path,
        job["params"] | {"method": "first-order"},
        cells=job["cells"],
        seed=job["seed"],
        replicates=8,
    )
    assert len(done.table("links")) == 1612 * len(job["cells"])
    one, four = next(iter(done.answer().tables.values())).to_pylist()
    assert 2 < four["from"] <= four["to"] < one["from"] <= 10 <= one["to"]  # the poster says about 10
