import json
from pathlib import Path

import numpy as np
import pytest

import graphpert as gp
from graphpert.diffusion.contextual import draw_attributes
from graphpert.graph import models
from graphpert.studies.local_clustering.spectral import spectral_labels

BLOCKS = {"model": "block", "sizes": [40, 60, 50], "p": 0.2, "q": 0.03}
GAUSSIAN = {"model": "gaussian", "dimensions": 5, "separation": 8}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Three blocks, and apart from them the edge 150–151."""
    monkeypatch.chdir(tmp_path)
    graph = models.block_model(BLOCKS["sizes"], 0.2, 0.03).draw()
    labels = np.append(graph.node_data["block"], [0, 0])
    edges = np.vstack((np.column_stack((graph.source, graph.target)), [150, 151]))
    np.savetxt("g.csv", edges, "%d", ",", header="source,target", comments="")
    np.save("x.npy", draw_attributes(labels, 5, 5.0, "gaussian", np.random.default_rng(0)))
    Path("y.csv").write_text("node,label\n" + "".join(f"{v},{'abc'[c]}\n" for v, c in enumerate(labels)))
    return labels


def run(tmp_path, top=None, **params):
    job = {"kind": "local-clustering", "params": params} | (top or {})
    return gp.run(job, out=tmp_path / "run", workers=1)


def members(found, seed, method="diffusion"):
    rows = found.table("members").to_pylist()
    return [row["node"] for row in rows if (row["seed_node"], row["method"]) == (seed, method)]


@pytest.mark.parametrize("options", [{}, {"size": 30}, {"mass": 60, "sink": "unit", "rounding": "support"}])
def test_the_command_gives_the_functions_clusters(files, cli, options):
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    result = cli("cluster", "g.csv", "--node", 3, "--node", 70, "--attributes", "x.npy", "--out", "r", *words)
    assert result.exit_code == 0
    found, clusterer = gp.open_run("r"), gp.LocalClusterer("g.csv", "x.npy")
    for row in found.table("clusters").to_pylist():
        expected = clusterer.cluster(row["seed_node"], **options)
        assert members(found, row["seed_node"]) == expected.nodes
        assert (row["size"], row["conductance"], row["status"]) == (expected.size, expected.conductance, "ok")
    assert len(list(Path("r/prepared").iterdir())) == 1


def test_seeds_together(files, cli):
    result = cli("cluster", "g.csv", "--node", 9, "--node", 3, "--together", "--out", "r", "--json")
    assert "node 9 and the other seeds" in json.loads(result.stdout)["headline"]
    assert members(gp.open_run("r"), 9) == gp.LocalClusterer("g.csv").cluster([3, 9]).nodes


def test_one_bad_seed_does_not_fail_the_others(files, cli):
    Path("seeds.txt").write_text("3\n999\nnobody\n150\n70\n")
    result = cli("cluster", "g.csv", "--nodes-from", "seeds.txt", "--mass", 300, "--out", "r")
    assert (result.exit_code, "Seeds without a cluster: 3" in result.stdout) == (0, True)
    assert gp.open_run("r").table("clusters").select(["seed_node", "status"]).to_pydict() == {
        "seed_node": [3, 999, None, 150, 70],
        "status": [
            "ok",
            "node 999 is not in the graph",
            "node nobody is not in the graph",
            "a mass of 300 does not fit: the component of node 150 holds 2",
            "ok",
        ],
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--node", 999], "node 999 is not in the graph"),
        (["--node", 3, "--node", 999, "--together"], "node 999 is not in the graph"),
        (["--node", 150, "--mass", 3], "holds 2"),
        (["--node", 3, "--attributes", "short.npy"], "node 100"),
        (["--node", 3, "--size", 4, "--volume", 9], "one of size, volume and mass"),
        ([], "--node or --nodes-from"),
    ],
)
def test_bad_input_is_refused_before_any_work(files, cli, words, message):
    np.save("short.npy", np.ones((100, 2)))
    result = cli("cluster", "g.csv", *words, "--out", "r")
    assert (result.exit_code, message in result.stderr, Path("r").exists()) == (2, True, False)


def test_text_ids_and_an_isolated_seed(cli):
    Path("g.csv").write_text("source,target\n007,$a_{$\n$a_{$,7\n7,007\n7,d\nd,e\ne,f\nf,d\nalone,alone\n")
    assert (
        cli("cluster", "g.csv", "--node", "alone", "--node", "$a_{$", "--node", "x", "--out", "r").exit_code
        == 0
    )
    found = gp.open_run("r")
    assert (members(found, "alone"), members(found, "$a_{$")) == (["alone"], ["$a_{$", "007", "7"])
    assert found.table("clusters")["seed_node"].to_pylist() == ["alone", "$a_{$", "x"]


def test_the_summary_scores_each_class_and_method(files, tmp_path):
    baselines = ["no-attributes", "pagerank", "spectral", "classifier"]
    inputs = {"graph": "g.csv", "attributes": "x.npy", "labels": "y.csv"}
    found = run(tmp_path, {"task_size": 5}, **inputs, seeds_per_class=4, size="class", baselines=baselines)
    summary = {(row["method"], row["label"]): row for row in found.summary.to_pylist()}
    assert list(summary) == [(m, label) for m in ["diffusion", *baselines] for label in (None, "a", "b", "c")]
    seeds = [
        seed for seed in dict.fromkeys(found.table("clusters")["seed_node"].to_pylist()) if files[seed] == 1
    ]
    for method in ("diffusion", *baselines):
        clusters = [members(found, seed, method) for seed in seeds]
        hits, sizes = np.array([[np.sum(files[nodes] == 1), len(nodes)] for nodes in clusters]).T
        f1, row = 2 * hits / (sizes + 60), summary[method, "b"]
        expected = [np.mean(hits / sizes), hits.mean() / 60, f1.mean(), f1.std(ddof=1) / 2]
        assert [row["precision"], row["recall"], row["f1"], row["f1_se"]] == pytest.approx(expected)
        assert row["f1"] > 0.6
    assert {"classes", "cluster", "recovery"} <= {plot.name for plot in found.figures()}


def test_labels_never_inform_the_method(files, tmp_path):
    found = run(tmp_path, graph="g.csv", attributes="x.npy", labels="y.csv", nodes=3)
    assert members(found, 3) == gp.LocalClusterer("g.csv", "x.npy").cluster(3).nodes


@pytest.mark.parametrize(
    "model",
    [
        {"graph": BLOCKS | {"sizes": [50, 50, 50]}},
        {"graph": {"model": "grid", "rows": 10, "columns": 15}, "planted": {"size": 50, "p": 0.2, "q": 0.03}},
    ],
)
def test_the_contextual_model_shows_eta_and_its_bound(tmp_path, model):
    options = {
        "gamma": 0.03,
        "alpha": 1.3,
        "sink": "unit",
        "rounding": "support",
        "baselines": "no-attributes",
    }
    found = run(tmp_path, {"replicates": 6}, **model, attributes=GAUSSIAN, **options)
    weighted, plain = (row for row in found.summary.to_pylist() if row["label"] is None)
    assert (weighted["eta"], plain["eta"]) == pytest.approx((10 / (10 + 3 * np.exp(-0.03 * 64)), 10 / 13))
    assert weighted["false_positive_bound"] == pytest.approx(50 / weighted["eta"] ** 2 - 50)
    assert weighted["f1"] > plain["f1"] + 0.1
    assert weighted["false_positives"] < weighted["false_positive_bound"]
    assert found.replicate_graph(0) == found.replicate_graph(0) != found.replicate_graph(1)


def test_the_grid_job_fills_the_target_only_with_weights(tmp_path):
    found = gp.run(Path(__file__).parents[2] / "jobs" / "cluster_grid.toml", out=tmp_path, workers=1)
    weighted, plain = found.table("clusters")["f1"].to_pylist()
    assert weighted == 1 > 0.6 > plain
    assert [plot.name for plot in found.figures()] == ["cluster", "cluster_without_attributes"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"attributes": GAUSSIAN | {"dimensions": 2}}, "3 classes need"),
        ({"attributes": GAUSSIAN | {"strenght": 2}}, "did you mean 'strength'"),
        ({"attributes": {"model": "gaussian"}}, "`separation` or `strength`"),
        ({"planted": {"size": 150, "p": 0.1, "q": 0.1}}, "only 150 nodes"),
        ({"planted": {"size": 15}}, "`size`, `p` and `q`"),
        ({"planted": {"box": [0, 0, 1, 1]}}, "no positions"),
        ({"graph": {"model": "grid", "rows": 3}}, "give the seed nodes"),
        ({"graph": {"model": "grid", "rows": 3}, "nodes": 0, "size": "class"}, "needs classes"),
        ({"baselines": ["classifier"]}, "need attributes"),
        ({"alpha": 2, "size": 3}, "one of size, volume, mass and alpha"),
    ],
)
def test_bad_jobs(tmp_path, params, message):
    with pytest.raises(gp.InputError, match=message):
        run(tmp_path, **{"graph": BLOCKS} | params)


@pytest.mark.parametrize(("size", "p", "q"), [(300, 0.02, 0.002), (45, 0.14, 0.01)])
def test_the_spectral_baseline_finds_sparse_blocks_rather_than_leaves(size, p, q):
    graph = models.block_model([size] * 4, p, q).draw()
    labels = spectral_labels(graph, 4)
    shared = np.array([np.bincount(block, minlength=4)[:4] for block in labels.reshape(4, size)])
    assert sorted(shared.argmax(axis=1)) == [0, 1, 2, 3]
    assert shared.max(axis=1).min() > 0.8 * size


def test_the_spectral_baseline_with_one_class_or_more_classes_than_nodes():
    graph = gp.read_graph({"source": [0, 1, 3], "target": [1, 2, 4]})
    assert spectral_labels(graph, 1).tolist() == [1, 1, 1, 2, 2]
    assert spectral_labels(graph, 4).tolist() == [0, 1, 2, 5, 5]
