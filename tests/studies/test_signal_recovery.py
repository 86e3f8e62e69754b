from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow.csv
import pytest

import graphpert as gp

GRAPH = nx.random_geometric_graph(25, 0.4, seed=1)
QUICK = {"bandwidth": 4, "draws": 10, "steps": 2}


def run(replicates=4, out="out", **params):
    job = {"kind": "signal-recovery", "seed": 3, "replicates": replicates, "params": QUICK | params}
    return gp.run(job, out=out, workers=1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"n{a},n{b},{0.3 * (a % 2)}\n" for a, b in GRAPH.edges)
    Path("links.csv").write_text(f"source,target,risk\n{rows}")
    rows = "".join(f"n{v},{x},{'' if v % 3 else y}\n" for v, (x, y) in GRAPH.nodes(data="pos"))
    Path("readings.csv").write_text(f"node,noon,$night_{{$\n{rows}")
    Path("deleted.csv").write_text("source,target\nn{},n{}\n".format(*next(iter(GRAPH.edges))))


def test_the_study_and_the_functions_give_the_same_rows():
    done = run(graph="links.csv", probability="risk", signals="readings.csv", deleted="deleted.csv")
    options = {"bandwidth": 4, "draws": 10, "seed": 3}
    compared = gp.compare_estimators("links.csv", "risk", steps=2, replicates=4, **options)
    assert done.table("replicates").drop_columns("cell").to_pylist() == compared.replicates.to_pylist()
    assert done.summary["gain"].to_pylist() == pytest.approx(compared.gains["gain"].to_pylist())
    nodes = gp.robust_clustering("links.csv", "risk", draws=10, seed=3)
    assert done.result("nodes").select(nodes.column_names).to_pylist() == nodes.to_pylist()

    signals = done.result("signals")
    for name, function in (("recovered", gp.recover_signals), ("tracked", gp.track_signals)):
        table = function("links.csv", "readings.csv", "risk", **options).table
        assert signals[name].to_pylist() == pytest.approx(table["robust"].to_pylist())
        assert signals[f"{name}_nominal"].to_pylist() == pytest.approx(table["nominal"].to_pylist())
    noon = pyarrow.csv.read_csv("readings.csv").select(["node", "noon"])
    filtered = gp.robust_filter("links.csv", "risk", **options).apply(noon)
    assert signals["filtered"][:25].to_pylist() == pytest.approx(filtered["robust"].to_pylist())
    exact = gp.fourier_change("links.csv", noon, deleted="deleted.csv").exact_coefficients[:, 0]
    assert done.result("spectrum")["exact_coefficient"][:25].to_numpy() == pytest.approx(exact, abs=1e-9)
    assert "filling in 16 missing samples" in done.answer().headline


def test_a_model_is_drawn_anew_and_a_longer_run_keeps_its_first_rows():
    params = {"graph": {"model": "erdos-renyi", "n": 20, "p": 0.15}, "probability": 0}
    first = run(2, **params).table("replicates")
    longer = run(3, "longer", **params)
    assert longer.table("replicates").slice(0, len(first)) == first
    assert longer.replicate_graph(0) != longer.replicate_graph(1)
    assert np.allclose(longer.summary["gain"], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"probability": 1.5}, "probability"),
        ({"clusters": 26}, "clusters"),
        ({"deleted": "readings.csv"}, "readings.csv|deleted"),
        ({"signals": "deleted.csv"}, "deleted.csv"),
        ({"graph": {"model": "grid", "rows": 3}, "probability": "risk"}, "no column"),
        ({"steps": 10**12}, "memory"),
    ],
)
def test_faulty_jobs_are_refused_before_any_work(params, message):
    with pytest.raises(gp.InputError, match=message):
        run(**{"graph": "links.csv", "probability": 0.1} | params)
    assert not Path("out/prepared").exists()


def test_a_huge_eigenspace_and_isolated_nodes_do_not_stop_a_run():
    Path("star.csv").write_text("".join(f"{node * (node > 1200)},{node}\n" for node in range(1, 1250)))
    done = run(1, graph="star.csv", probability=0.01, draws=1, steps=1)
    assert done.result("nodes")["cluster"].null_count == 49
    assert done.result("spectrum")["frequency"].to_pylist() == [0]
