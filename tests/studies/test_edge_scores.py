import json

import networkx as nx
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import graphpert as gp
from graphpert.perturbation import losses, scores


@pytest.fixture(autouse=True)
def one_blas_thread():
    """As in a task. More threads add in another order, and the rows here are compared to the last bit."""
    with threadpool_limits(1):
        yield


def write(network, path):
    path.write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in network.edges))
    return str(path)


def run(out, params, **job):
    return gp.run({"kind": "edge-scores", "params": params, **job}, out=out, workers=1)


def mixed_components():
    parts = [
        nx.lollipop_graph(6, 3),
        nx.watts_strogatz_graph(300, 4, 0.1, seed=1),
        nx.cycle_graph(220),
        nx.path_graph(2),
    ]
    return nx.disjoint_union_all([*parts, nx.cycle_graph(9)])


@pytest.mark.parametrize(("exact", "task_size"), [(True, 10_000), (True, 170), (False, 170)])
def test_the_study_gives_the_functions_rows(tmp_path, exact, task_size):
    path = write(mixed_components(), tmp_path / "graph.csv")
    found = run(tmp_path / "run", {"graph": path, "clusters": 3, "exact": exact}, task_size=task_size)
    expected = gp.edge_scores(path, clusters=3, exact=exact)
    assert found.table("edges").select(expected.column_names).to_pydict() == expected.to_pydict()
    components = found.table("components").to_pydict()
    assert components["nodes"] == [300, 220, 9, 9, 2]
    assert components["bridges"] == [0, 0, 3, 0, 1]
    assert components["multiplicity"] == [1, 2, 1, 2, 1]
    assert found.summary["components"].to_pylist() == [5]


def test_probes_and_refinements_spread_over_steps_give_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "factors_are_affordable", lambda solver: False)
    monkeypatch.setattr(losses, "_OPTIONAL_REFINEMENT", 0)
    path = write(nx.random_regular_graph(4, 400, seed=0), tmp_path / "graph.csv")
    found = run(tmp_path / "run", {"graph": path, "top": 30})
    assert found.table("edges")["loss"].to_pylist() == gp.edge_scores(path, top=30)["loss"].to_pylist()
    assert any("raise `top`" in note for note in found.answer().notes)


def test_a_random_models_summary_is_the_mean_of_its_draws(tmp_path):
    found = run(tmp_path, {"graph": {"model": "erdos-renyi", "n": 30, "p": 0.07}}, replicates=12, seed=3)
    tables = [gp.edge_scores(found.replicate_graph(draw)) for draw in range(12)]
    (row,) = found.summary.to_pylist()
    for name, values in (
        ("lambda2", [table["lambda2"][0].as_py() for table in tables]),
        ("components", [table["component"][-1].as_py() + 1 for table in tables]),
    ):
        assert (row[name], row[f"{name}_se"]) == pytest.approx(
            (np.mean(values), np.std(values, ddof=1) / 12**0.5)
        )


def test_draws_without_edges(tmp_path):
    found = run(tmp_path, {"graph": {"model": "erdos-renyi", "n": 5, "p": 0}}, replicates=2)
    assert found.answer().headline == "No draw has any edges."


def test_a_grid_of_cells_is_plotted(tmp_path):
    found = run(tmp_path, {"graph": {"model": "grid", "rows": 3}}, grid={"graph.columns": [3, 5]})
    assert found.summary["lambda2"].to_pylist() == pytest.approx([1, 2 - 2 * np.cos(np.pi / 5)])
    assert {"lambda2", "centrality-map", "exact-against-first-order"} <= {
        plot.name for plot in found.figures()
    }


def test_the_command_lists_bridges_and_other_links_apart(cli, tmp_path):
    network = nx.disjoint_union(nx.path_graph(2), nx.lollipop_graph(5, 3))
    write(nx.relabel_nodes(network, "n{}".format), tmp_path / "graph.csv")
    (tmp_path / "places.csv").write_text("node,x,y\n" + "".join(f"n{i},{i},{i * i}\n" for i in network))
    result = cli("edges", "graph.csv", "--positions", "places.csv", "--out", "run", "--json")
    answer = json.loads(result.stdout)
    bridges = [(row["component"], row["nodes_cut_off"]) for row in answer["tables"]["Worst bridges"]]
    assert bridges == [(0, 3), (0, 2), (0, 1), (1, 1)]
    others = [(row["source"], row["target"]) for row in answer["tables"]["Worst other links"]]
    assert others[:4] == [(f"n{i}", "n6") for i in range(2, 6)]
    assert "n6–n7 cuts off 3 nodes" in answer["headline"]
    assert gp.open_run("run").figures()[0].figure.axes[0].dataLim.ymax == 81


def test_missing_positions_are_refused_before_any_work(cli, tmp_path):
    write(nx.path_graph(3), tmp_path / "graph.csv")
    (tmp_path / "places.csv").write_text("node,x,y\n0,0,0\n1,1,0\n")
    result = cli("edges", "graph.csv", "--positions", "places.csv", "--out", "run")
    assert result.exit_code == 2
    assert not (tmp_path / "run").exists()
