from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import graphpert as gp


@pytest.fixture
def files(cli):
    rows = [f"n{a},n{b}" for a, b in nx.karate_club_graph().edges] + ["n0,n1", "x,y"]
    Path("links.csv").write_text("\n".join(["source,target", *rows]))
    Path("offers.csv").write_text("source,target,weight\nn16,n26,2\nn5,n33,1\nn11,x,1\n")
    Path("lost.csv").write_text("source,target\nn1,n0\n")


def test_the_command_gives_the_functions_rows(cli, files):
    options = "--add 2 --candidates offers.csv --remove 2 --samples 16 --cut n0 n33 --partition --if-deleted lost.csv"
    result = cli("edges", "links.csv", *options.split(), "--seed", 5, "--out", "out", "--workers", 1)
    assert result.exit_code == 0, result.stderr
    run, graph = gp.open_run("out"), gp.read_graph("links.csv")
    plans = [gp.worst_deletions(graph, 2, keep_connected=keep).to_pylist() for keep in (False, True)]
    expected = {
        "gains": gp.edge_gains(graph, "offers.csv").to_pylist(),
        "additions": gp.best_additions(graph, 2, candidates="offers.csv").to_pylist(),
        "deletions": plans[0] + plans[1],
        "cut": gp.minimum_cut(graph, "n0", "n33").edges.to_pylist(),
        "agreement": gp.betweenness_agreement(graph, samples=16, seed=5).to_pylist(),
        "nodes": gp.spectral_clustering(graph.components[0].graph).nodes.to_pylist(),
    }
    for name, rows in expected.items():
        assert run.result(name).select(list(rows[0])).to_pylist() == rows, name
    currents = gp.current_flow_betweenness(graph, samples=16, seed=5)
    assert run.result("betweenness")["current_flow"] == currents["betweenness"]
    changes = gp.spectral_changes(graph.components[0].graph, deleted="lost.csv", exact=True)
    assert run.result("changes")["exact"].to_pylist() == list(changes.exact_values)
    assert "The maximum flow from n0 to n33 is 10" in run.answer().headline
    assert f"The changes take λ₂ from {changes.values[1]:.3f}"[:-1] in run.answer().headline


def test_a_random_model_averages_the_agreement_and_cells_that_share_rows_stay_apart(tmp_path):
    params = {"graph": {"model": "erdos-renyi", "n": 14, "p": 0.3}, "betweenness": True, "analysed": 3}
    job = {"kind": "edge-scores", "replicates": 4, "params": params, "grid": {"add": [2, 1]}}
    run = gp.run(job, out=tmp_path / "out", workers=1)
    draws = [
        gp.betweenness_agreement(run.replicate_graph(replicate))["rho"][4].as_py() for replicate in range(3)
    ]
    row = run.result("agreement").to_pylist()[4]
    assert (row["rho"], row["rho_se"]) == pytest.approx((np.mean(draws), np.std(draws, ddof=1) / 3**0.5))
    assert len(run.result("additions")) == 3 * (2 + 1)
    assert "Building 2 edges" in run.answer().headline


def test_analyses_with_nothing_to_find_say_so(cli):
    Path("links.csv").write_text("0,1\n2,3\n")
    result = cli(
        "edges", "links.csv", "--add", 1, "--remove", 2, "--cut", 0, 3, "--betweenness", "--partition"
    )
    assert result.exit_code == 0, result.stderr
    assert "No path joins 0 and 3" in result.stdout and "none to add" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cut n0 n99", "n99"),
        ("--cut n0 n0", "two different"),
        ("--if-deleted offers.csv", "no edge n16–n26"),
        ("--candidates absent.csv", "no such file"),
        ("--samples many", "neither a number nor 'exact'"),
        ("--partition --clusters 40", "clusters"),
    ],
)
def test_faulty_options_are_refused_before_any_work(cli, files, options, message):
    result = cli("edges", "links.csv", *options.split(), "--out", "out")
    assert result.exit_code == 2 and message in result.stderr
    assert not Path("out/edges").exists()
