import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import eigsh

import graphpert as gp
from graphpert.graph.core import Graph
from graphpert.perturbation import losses, scores
from graphpert.perturbation.refine import exact_changes
from graphpert.perturbation.secular import secular_roots


def build(network, spread=0.0):
    network = nx.convert_node_labels_to_integers(network)
    ends = np.array(network.edges)
    return Graph.from_circuits(
        len(network), *ends.T, np.random.default_rng(0).lognormal(0, spread, len(ends))
    )


def score(graph, **options):
    table = gp.edge_scores(graph, **options)
    return {name: table[name].to_numpy() for name in table.column_names}


def lambda2(graph, a=0, b=1, weight=0.0):
    """By a fresh solve, after adding `weight` between a and b."""
    change = sp.csr_array(
        ([weight, weight, -weight, -weight], ([a, b, a, b], [a, b, b, a])), graph.laplacian.shape
    )
    laplacian = graph.laplacian + change
    if graph.n_nodes < 700:
        return np.linalg.eigvalsh(laplacian.toarray())[1]
    return eigsh(laplacian.tocsc(), 3, sigma=-1e-4, v0=np.cos(np.arange(graph.n_nodes)))[0][1]


def assert_honest(graph, found, edges):
    intact = lambda2(graph)
    assert found["lambda2"] == pytest.approx(intact, rel=1e-8)
    for edge in edges:
        true = intact - lambda2(graph, graph.source[edge], graph.target[edge], -graph.strongest[edge])
        assert abs(found["loss"][edge] - true) <= found["loss_error"][edge] + 1e-13 * graph.laplacian.max()


def telling_edges(found, count):
    """The worst edges other than bridges, the least certain, and some at random."""
    worst, loosest = np.argsort(-found["loss"] * ~found["bridge"]), np.argsort(-found["loss_error"])
    return {*worst[:count], *loosest[:count], *np.random.default_rng(0).choice(len(worst), count)}


def test_every_edge_of_a_cycle_scores_alike():
    two, three = score(nx.cycle_graph(20)), score(nx.cycle_graph(20), clusters=3)
    assert two["centrality"] == pytest.approx(0.00489435, abs=1e-8)
    assert three["centrality"] == pytest.approx(0.0097887, abs=1e-7)
    assert two["loss"] == pytest.approx(0.0732636, abs=1e-7)


def test_a_complete_graph_loses_two_at_first_order_too():
    network = nx.complete_graph(10)
    found = score(network)
    assert found["loss"] == pytest.approx(2)
    assert found["first_order_loss"] == pytest.approx(2)
    network.remove_edges_from([(0, 1), (2, 3)])
    assert gp.spectrum(network, 3).values == pytest.approx([0, 8, 8])


def test_a_double_line_is_no_bridge():
    rows = pa.table({"source": [0, 0, 1], "target": [1, 1, 2]})
    found = score(rows)
    assert gp.spectrum(rows, 3).values == pytest.approx([0, 3 - 3**0.5, 3 + 3**0.5])
    assert (found["circuits"].tolist(), found["bridge"].tolist()) == ([2, 1], [False, True])
    assert found["loss"] == pytest.approx([2 - 3**0.5, 3 - 3**0.5])


def test_one_edge():
    assert gp.spectrum(nx.path_graph(2)).values == pytest.approx([0, 2])
    (row,) = gp.edge_scores(nx.path_graph(2)).to_pylist()
    assert (row["bridge"], row["nodes_cut_off"], row["loss"]) == (True, 1, pytest.approx(2))


def test_a_loop_changes_nothing():
    plain, looped = nx.path_graph(4), nx.path_graph(4)
    looped.add_edge(1, 1, weight=5)
    assert gp.edge_scores(looped) == gp.edge_scores(plain)
    assert gp.spectrum(looped).values == pytest.approx(gp.spectrum(plain).values)


@pytest.mark.parametrize("weight", [-1.0, np.nan])
def test_a_bad_weight_names_its_edge(weight):
    with pytest.raises(gp.InputError, match=r"70\D+81"):
        gp.edge_scores(pa.table({"source": [70, 81], "target": [81, 92], "weight": [weight, 1]}))


def test_the_karate_club():
    rows = {
        (row["source"], row["target"]): row
        for row in gp.edge_scores(build(nx.karate_club_graph())).to_pylist()
    }
    for edge, bridge, loss, predicted in (
        ((0, 11), True, 0.4685252, 0.0097724),
        ((0, 5), False, 0.0794133, 0.0447702),
    ):
        assert rows[edge]["bridge"] == bridge
        assert (rows[edge]["loss"], rows[edge]["first_order_loss"]) == pytest.approx(
            (loss, predicted), abs=1e-7
        )


@pytest.mark.parametrize("options", [{"clusters": 1}, {"clusters": 2.5}, {"top": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(gp.InputError, match=next(iter(options))):
        gp.edge_scores(nx.path_graph(3), **options)


def test_a_graph_without_edges_has_no_rows():
    assert gp.edge_scores(Graph.from_circuits(3, np.empty(0, int), np.empty(0, int))).num_rows == 0


SHAPES = {
    "cycle": lambda: build(nx.cycle_graph(300)),
    "cube": lambda: build(nx.hypercube_graph(8)),
    "complete": lambda: build(nx.complete_graph(210)),
    "bipartite": lambda: build(nx.complete_bipartite_graph(3, 250)),
    "star": lambda: build(nx.star_graph(250)),
    "wheel": lambda: build(nx.wheel_graph(300)),
    "windmill": lambda: build(nx.windmill_graph(80, 4)),
    "nearly-repeated": lambda: build(nx.windmill_graph(80, 4), 1e-5),
    "all-but-repeated": lambda: build(
        nx.full_join(nx.empty_graph(["hub"]), nx.gnm_random_graph(300, 150, seed=1)), 2e-11
    ),
    "barbell": lambda: build(nx.barbell_graph(100, 10)),
    "weighted-grid": lambda: build(nx.grid_2d_graph(16, 16), 2),
    "expander": lambda: build(nx.random_regular_graph(4, 260, seed=0)),
    "heavy-tailed": lambda: build(nx.barabasi_albert_graph(260, 4, seed=0)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_large_components_match_dense_algebra_on_every_edge(shape, monkeypatch):
    graph = SHAPES[shape]()
    found = score(graph, clusters=4)
    assert_honest(graph, found, telling_edges(found, 2))
    assert (found["loss_error"] <= 1e-6 * found["lambda2"]).all()
    assert found["centrality"].sum() == pytest.approx(np.linalg.eigvalsh(graph.laplacian.toarray())[:4].sum())
    monkeypatch.setattr(scores, "DENSE_NODES", 1000)
    dense = score(graph, clusters=4)
    assert (abs(found["loss"] - dense["loss"]) <= found["loss_error"] + dense["loss_error"]).all()
    for name in ("centrality", "first_order_loss"):
        assert found[name] == pytest.approx(dense[name], abs=1e-6 * dense[name].max())


def test_a_huge_eigenspace_needs_no_eigenvectors():
    n = 20_000
    found = score(Graph.from_circuits(n + 1, np.zeros(n, int), np.arange(1, n + 1)), clusters=3)
    assert np.abs(found["first_order_loss"] / (1 - 1 / n) - 1).max() < 1e-8
    assert np.abs(found["centrality"] * n / 2 - 1).max() < 1e-8


@pytest.mark.parametrize(
    "network", [nx.random_regular_graph(5, 600, seed=0), nx.powerlaw_cluster_graph(600, 3, 0.5, seed=0)]
)
def test_without_a_factor_all_bounds_hold_and_the_leaders_are_exact(network, monkeypatch):
    graph = build(network)
    truth = score(graph)
    monkeypatch.setattr(
        scores, "factors_are_affordable", lambda solver: bool(setattr(solver, "pattern", None))
    )

    monkeypatch.setattr(losses, "_OPTIONAL_REFINEMENT", 0)
    found = score(graph, top=40)
    assert (abs(found["loss"] - truth["loss"]) <= found["loss_error"] + truth["loss_error"]).all()
    loose = found["loss_error"] > 1e-6 * found["lambda2"]
    assert loose.any()
    assert not loose[np.argsort(-truth["loss"])[:40]].any()
    assert not loose[np.argsort(-found["loss"])[:40]].any()


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_a_root_that_lands_exactly_on_lambda2(scale):
    pairs = np.array(nx.complete_graph(7).edges)
    for missing in range(len(pairs)):
        graph = Graph.from_circuits(7, *np.delete(pairs, missing, axis=0).T, np.full(20, scale))
        found = score(graph)
        assert_honest(graph, found, range(20))
        assert found["loss_error"].max() < 1e-9 * scale


def test_a_link_far_stronger_than_its_way_round():
    weak = 1e-14
    found = score(Graph.from_circuits(3, np.array([0, 0, 1]), np.array([1, 2, 2]), np.array([1, weak, weak])))
    assert found["loss"][0] == pytest.approx(2 * weak, rel=1e-6, abs=0)


@given(st.integers(0, 10**6), st.integers(2, 40), st.floats(0.4, 3), st.integers(2, 6))
def test_small_multigraphs_match_brute_force_in_each_component(seed, n, density, clusters):
    random = np.random.default_rng(seed)
    source = random.integers(n, size=int(n * density) + 1)
    target = (source + random.integers(1, n, len(source))) % n
    graph = Graph.from_circuits(n, source, target, random.lognormal(0, 1, len(source)))
    found = score(graph, clusters=clusters)
    for part in graph.components:
        rows = {name: values[found["component"] == part.number] for name, values in found.items()}
        assert_honest(part.graph, rows, range(part.graph.n_edges))
        assert rows["centrality"].sum() == pytest.approx(
            np.linalg.eigvalsh(part.graph.laplacian.toarray())[:clusters].sum()
        )


@pytest.mark.parametrize("scale", [1e-250, 3.0, 1e250])
@pytest.mark.parametrize("side", [6, 17])
def test_nothing_depends_on_the_scale_or_the_node_order(side, scale):
    graph = build(nx.grid_2d_graph(side, side))
    label = np.random.default_rng(0).permutation(graph.n_nodes)
    other = score(
        Graph.from_circuits(len(label), label[graph.source], label[graph.target], graph.weight * scale)
    )
    order = np.lexsort((np.argsort(label)[other["target"]], np.argsort(label)[other["source"]]))
    found = score(graph)
    for name in ("centrality", "first_order_loss", "loss"):
        assert other[name][order] / scale == pytest.approx(found[name], abs=1e-7 * found["lambda2"][0])


def test_first_order_alone_gives_the_same_scores():
    graph = SHAPES["heavy-tailed"]()
    table = gp.edge_scores(graph, clusters=3, exact=False)
    assert table["loss"].null_count == table["loss_error"].null_count == graph.n_edges
    assert table["centrality"].to_numpy() == pytest.approx(score(graph, clusters=3)["centrality"], abs=1e-9)


@pytest.mark.parametrize("shape", ["cycle", "weighted-grid", "heavy-tailed", "star"])
def test_exact_changes_of_added_and_weakened_links(shape):
    graph, random = SHAPES[shape](), np.random.default_rng(0)
    source = np.append(graph.source[:3], random.choice(100, 6))
    target = np.append(graph.target[:3], 100 + random.choice(100, 6))
    weight = np.append(-graph.weight[:3] / 2, random.lognormal(size=6))
    change, error = exact_changes(graph, source, target, weight)
    true = [lambda2(graph, *link) - lambda2(graph) for link in zip(source, target, weight, strict=True)]
    assert (abs(change - true) <= error + 1e-12).all()
    assert (error <= 1e-6 * lambda2(graph)).all()


def test_the_us_power_grid_on_every_edge(data):
    expected = pyarrow.csv.read_csv(data / "networks" / "us_power_grid_expected.csv")
    both = gp.edge_scores(data / "networks" / "us_power_grid.csv").join(
        expected, ["source", "target"], right_suffix="_true"
    )
    assert both["bridge"] == both["bridge_true"]
    for name in ("loss", "first_order_loss"):
        assert np.abs(both[name].to_numpy() - both[f"{name}_true"].to_numpy()).max() < 1e-6 * 7.5921221e-4


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("french_grid.csv", 1.5553235e-3),
        ("minnesota_roads.csv", 8.4493859e-4),
        ("intel_lab_links.csv", None),
        ("dolphins.gml", 0.1729733),
        ("football.gml", 1.4590014),
        ("polblogs.gml", 0.16869151),
    ],
)
def test_real_networks_against_brute_force(data, name, expected):
    path = data / "networks" / name
    graph = gp.read_graph(path).components[0].graph
    found = score(graph)
    doubled = np.flatnonzero(graph.circuits > 1)
    assert_honest(graph, found, telling_edges(found, 2) | {*doubled[np.argsort(-found["loss"][doubled])[:3]]})
    assert (found["loss_error"] <= 1e-6 * found["lambda2"]).all()
    assert not found["bridge"][doubled].any()
    if expected:
        assert score(gp.read_graph(path, repeats="merge"))["lambda2"][0] == pytest.approx(expected, rel=1e-6)
    if name == "french_grid.csv":
        assert found["bridge"].sum() == 2563


def test_a_root_that_is_not_found_is_an_error():
    values, vectors = np.linalg.eigh(build(nx.cycle_graph(5)).laplacian.toarray())
    vectors[0, 1], ends = np.nan, np.array([[0], [1]], np.int32)
    with pytest.raises(gp.ConvergenceError, match="secular"):
        secular_roots(values[None], vectors, np.inf, *ends, -np.ones(1), np.empty((1, 0, 3)))
