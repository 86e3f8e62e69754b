import itertools

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space, subspace_angles
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import eigsh

from graphpert.errors import InputError
from graphpert.graph import models
from graphpert.graph.core import Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.failures import predict_failures, prediction, simulate_failures, solver
from graphpert.perturbation.failures.draws import draw_survivors
from graphpert.perturbation.failures.ensemble import ensemble_rows
from graphpert.perturbation.failures.simulation import read_probabilities, surviving_circuits


def plain(graph):
    return read_graph(nx.convert_node_labels_to_integers(graph), weight="none")


def after(graph, up):
    """The adjacency matrix of these circuits."""
    edges = graph.circuit_edge[up]
    ends = graph.source[edges], graph.target[edges]
    return Graph.from_circuits(graph.n_nodes, *ends, graph.circuit_weight[up]).adjacency


def largest(matrix):
    count, labels = connected_components(matrix)
    return count, np.flatnonzero(labels == np.bincount(labels).argmax())


def dense(matrix, nodes):
    return laplacian(matrix[nodes][:, nodes].toarray())


def draws(graph, probability, table, seed=0):
    """Each row, with the adjacency matrix of its component before and after the failures."""
    graph, chance = read_probabilities(graph, probability)
    for row in table.to_pylist():
        matrix = after(graph, surviving_circuits(graph, chance, seed, row["replicate"]))
        nodes = np.flatnonzero(graph.component == row["component"])
        yield row, graph.adjacency[nodes][:, nodes], matrix[nodes][:, nodes]


def first_order(before, now, count):
    values, vectors = np.linalg.eigh(before)
    spaces = [np.flatnonzero(np.isclose(values, value, rtol=1e-9)) for value in values[1 : count + 1]]
    return [
        np.linalg.eigvalsh(vectors[:, space].T @ now @ vectors[:, space])[index - space[0]]
        for index, space in enumerate(spaces, 1)
    ]


def check(graph, probability, replicates=12, clusters=None):
    table = simulate_failures(graph, probability, replicates=replicates, clusters=clusters)
    assert len(table) == replicates * len(read_probabilities(graph, probability)[0].components)
    count = (clusters or 2) - 1
    for row, intact, matrix in draws(graph, probability, table):
        parts, nodes = largest(matrix)
        n = matrix.shape[0]
        assert (row["parts"], row["connected"], row["nodes_cut_off"]) == (parts, parts == 1, n - len(nodes))
        before, now = dense(intact, slice(None)), dense(matrix, slice(None))
        expected = {
            "": np.linalg.eigvalsh(now)[1 : count + 1],
            "_intact": np.linalg.eigvalsh(before)[1 : count + 1],
            "_largest": np.linalg.eigvalsh(dense(matrix, nodes))[1 : count + 1],
            "_first_order": first_order(before, now, count),
        }
        for suffix, values in expected.items():
            tolerance = {"rel": 1e-8, "abs": 1e-8 if suffix == "_first_order" else 1e-11}
            assert row[f"lambda2{suffix}"] == pytest.approx([*values, 0][0], **tolerance)
            if clusters:
                found = row[f"eigenvalues{suffix}"]
                assert found[: len(values)] == pytest.approx(values, **tolerance)
                assert found[len(values) :] == [None] * (count - len(values))
    return table


SHAPES = {
    "edge": nx.path_graph(2),
    "path": nx.path_graph(30),
    "cycle": nx.cycle_graph(20),
    "star": nx.star_graph(40),
    "complete": nx.complete_graph(10),
    "bipartite": nx.complete_bipartite_graph(12, 12),
    "cube": nx.hypercube_graph(6),
    "square": nx.grid_2d_graph(12, 12),
    "barbell": nx.barbell_graph(12, 3),
    "regular": nx.random_regular_graph(5, 100, seed=2),
    "karate": nx.karate_club_graph(),
    "pieces": nx.disjoint_union_all([nx.path_graph(size) for size in (3, 1, 9, 2, 3)]),
}


@pytest.mark.parametrize("probability", [0, 0.03, 0.4, 0.9, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_replicate_equals_brute_force(shape, probability):
    check(plain(SHAPES[shape]), probability, 10)
    check(plain(SHAPES[shape]), probability, 4, clusters=5)


@given(
    st.integers(2, 40), st.integers(1, 120), st.floats(0, 1), st.integers(0, 999), st.sampled_from([None, 4])
)
def test_weighted_multigraphs_with_their_own_probabilities(n, circuits, scale, seed, clusters):
    random = np.random.default_rng(seed)
    source = random.integers(n, size=circuits)
    columns = {"source": source, "target": (source + random.integers(1, n, circuits)) % n}
    columns |= {"weight": random.lognormal(size=circuits), "risk": scale * random.random(circuits)}
    check(pa.table(columns), "risk", 5, clusters)


def test_a_new_weak_cut_is_found():
    # The intact Fiedler vector runs along the grid, and by symmetry has no share in the cut that opens across it.
    graph = models.grid(10, 30).draw()
    seam = (graph.source // 30 == 4) & (graph.target // 30 == 5)
    weight = np.where(seam & np.isin(graph.source % 30, (0, 29)), 1e-3, 1.0)
    columns = {
        "source": graph.source,
        "target": graph.target,
        "weight": weight,
        "p": 1.0 * seam * (weight == 1),
    }
    row = check(pa.table(columns), "p", 1).to_pylist()[0]
    assert row["connected"]
    assert row["lambda2"] < row["lambda2_first_order"] / 100


@pytest.mark.parametrize("route", ["no factor", "no lanes", "too few steps"])
@pytest.mark.parametrize("probability", [0.05, 0.6, 1])
def test_other_routes_agree(monkeypatch, route, probability):
    if route == "too few steps":
        monkeypatch.setattr(solver, "_STEPS_WITH_FACTOR", 9)
    else:
        monkeypatch.setattr(solver, "factor_layout", lambda *_: None)
        monkeypatch.setattr(solver, "_MOST_STEPS", 4000 if route == "no factor" else 0)
    for graph in (nx.barabasi_albert_graph(150, 2, seed=1), nx.hypercube_graph(8)):
        check(plain(graph), probability, 3, clusters=3)


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 3.0, 1e200])
def test_the_scale_of_the_weights_does_not_matter(scale):
    graph = models.grid(12, 15).draw()
    scaled = Graph.from_circuits(180, graph.source, graph.target, graph.weight * scale)
    expected, found = (simulate_failures(each, 0.2, replicates=9, clusters=3) for each in (graph, scaled))
    for name in ("lambda2", "lambda2_largest", "lambda2_first_order"):
        assert found[name].to_numpy() / scale == pytest.approx(expected[name].to_numpy(), rel=1e-7)
    for name in ("drift", "clustering_change"):
        assert found[name].to_numpy() == pytest.approx(expected[name].to_numpy(), abs=1e-6)


def test_a_very_weak_link_keeps_its_digits():
    ends = np.array(nx.barbell_graph(10, 0).edges).T
    graph = Graph.from_circuits(20, *ends, np.where((ends[0] == 9) & (ends[1] == 10), 1e-14, 1))
    found = solver.FailureSolver(graph).solve(np.ones((1, graph.n_edges), bool))
    assert found.lambda2[0] == pytest.approx(2e-15, rel=1e-9, abs=0)


def test_circuits_fail_one_by_one():
    table = simulate_failures(pa.table({"source": [0, 0, 1], "target": [1, 1, 2]}), 0.3, replicates=20_000)
    assert table["connected"].to_numpy().mean() == pytest.approx((1 - 0.3**2) * 0.7, abs=0.012)
    assert set(table["lambda2"].to_numpy().round(9)) == {0, 1, round(3 - 3**0.5, 9)}
    assert table["failed"].to_numpy().var() == pytest.approx(3 * 0.3 * 0.7, abs=0.025)


def test_equal_components_fail_independently():
    table = simulate_failures(pa.table({"source": [0, 2], "target": [1, 3]}), 0.5, replicates=4000)
    assert abs(np.corrcoef(table["failed"].to_numpy().reshape(-1, 2).T)[0, 1]) < 0.06


def test_rows_do_not_depend_on_the_number_of_replicates():
    graph = plain(nx.karate_club_graph())
    few, many = (simulate_failures(graph, 0.2, replicates=count, clusters=3, seed=5) for count in (11, 40))
    assert few.equals(many.slice(0, 11))
    assert not few.equals(simulate_failures(graph, 0.2, replicates=11, clusters=3, seed=6))


def test_a_draw_does_not_depend_on_its_neighbours():
    graph = models.grid(9, 14).draw()
    up, solve = draw_survivors(np.full(graph.n_edges, 0.3), 1, 0, 19), solver.FailureSolver(graph).solve
    together = solve(up, count=2, vectors=True)
    for draw in range(19):
        alone = solve(up[draw : draw + 1], count=2, vectors=True)
        assert np.array_equal(alone.values[0], together.values[draw])
        assert np.array_equal(alone.vectors[0], together.vectors[draw])


def test_predicted_moments_equal_those_over_all_outcomes():
    columns = {"source": [0, 0, 1, 2, 0], "target": [1, 1, 2, 3, 2], "weight": [1, 2, 3, 0.5, 1.5]}
    edges = pa.table(columns | {"p": [0.1, 0.2, 0.3, 0.4, 0.5]})
    graph, chance = read_probabilities(edges, "p")
    outcomes = np.array(list(itertools.product([False, True], repeat=5)))
    weights, before = np.where(outcomes, 1 - chance, chance).prod(axis=1), graph.laplacian.toarray()
    values = np.array([first_order(before, dense(after(graph, up), slice(None)), 3) for up in outcomes])
    table = predict_failures(edges, "p", clusters=9)
    assert table["index"].to_pylist() == [2, 3, 4]
    assert table["mean"].to_numpy() == pytest.approx(weights @ values)
    assert table["variance"].to_numpy() == pytest.approx(weights @ (values - weights @ values) ** 2)


def test_repeated_eigenvalues_are_predicted_draw_by_draw():
    assert predict_failures(nx.cycle_graph(20), 0.1)["mean"].to_pylist() == [None]
    graph = nx.complete_graph(10)
    nx.set_edge_attributes(graph, {edge: float(edge in ((0, 1), (2, 3))) for edge in graph.edges}, "p")
    row = simulate_failures(graph, "p", replicates=1).to_pylist()[0]
    assert (row["lambda2_intact"], row["lambda2"], row["lambda2_first_order"]) == pytest.approx((10, 8, 8))


def test_an_eigenspace_too_large_to_hold_has_no_prediction(monkeypatch):
    monkeypatch.setattr(prediction, "_MOST_VECTOR_ENTRIES", 0)
    table = simulate_failures(nx.star_graph(60), 0.1, replicates=5, clusters=2)
    assert table["lambda2_largest"].to_numpy() == pytest.approx(1)
    assert table["lambda2_first_order"].null_count == table["drift"].null_count == 5


def test_drift_is_the_angle_between_spans():
    graph = plain(nx.karate_club_graph())
    for row, intact, matrix in draws(graph, 0.3, simulate_failures(graph, 0.3, replicates=12, clusters=3)):
        _, nodes = largest(matrix)
        basis = null_space(np.ones((1, len(nodes))))
        before = np.linalg.eigh(dense(intact, slice(None)))[1][nodes, 1:3]
        now = np.linalg.eigh(dense(matrix, nodes))[1][:, 1:3]
        angles = subspace_angles(basis.T @ before, basis.T @ now)
        assert row["drift"] == pytest.approx(np.sqrt(np.mean(np.sin(angles) ** 2)), abs=1e-6)


def test_clustering_change_counts_the_nodes_that_move():
    graph = nx.barbell_graph(8, 0)
    graph.add_edges_from([(16, node) for node in (0, 1, 2, 3)], p=1.0)
    graph.add_edges_from([(16, 0), (16, 12), (16, 13), (16, 14)], p=0.0)
    graph.add_edges_from([(16, 4), (16, 5)], p=1.0)
    nx.set_edge_attributes(graph, dict.fromkeys(nx.barbell_graph(8, 0).edges, 0.0), "p")
    assert simulate_failures(graph, "p", replicates=1, clusters=2)["clustering_change"][
        0
    ].as_py() == pytest.approx(1 / 17)
    still = simulate_failures(graph, 0, replicates=1, clusters=2).to_pylist()[0]
    assert (still["clustering_change"], still["drift"]) == pytest.approx((0, 0), abs=1e-7)
    assert simulate_failures(nx.cycle_graph(9), 0, replicates=1, clusters=2)["clustering_change"].null_count


@pytest.mark.parametrize(("n", "p"), [(2, 0.5), (5, 0.5), (25, 0.12), (260, 0.015)])
def test_a_models_replicate_is_that_of_its_graph(n, p):
    def draw(replicate):
        return models.erdos_renyi(n, p).draw(replicate=replicate)

    rows = ensemble_rows(draw, n, 0.2, None, 7, 3, 23)
    tables = [simulate_failures(draw(r), 0.2, replicates=r + 1, seed=7) for r in range(3, 23)]
    expected = pa.concat_tables(t.filter(t["replicate"].to_numpy() == r) for r, t in enumerate(tables, 3))
    assert list(rows) == expected.column_names
    for name, values in rows.items():
        assert 1.0 * values == pytest.approx(1.0 * expected[name].to_numpy(), abs=1e-7)


@pytest.mark.parametrize(
    ("name", "probability"),
    [
        ("networks/us_power_grid.csv", 0.01),
        ("networks/french_grid.csv", 0.2),
        ("networks/minnesota_roads.csv", 0.05),
        ("networks/polblogs.gml", 0.3),
    ],
)
def test_real_networks_against_scipy(data, name, probability):
    graph = read_graph(data / name)
    table = simulate_failures(graph, probability, replicates=3)
    for row, _, matrix in draws(graph, probability, table.filter(table["component"].to_numpy() == 0)):
        _, nodes = largest(matrix)
        values, _ = eigsh(laplacian(matrix[nodes][:, nodes]).tocsc(), 3, sigma=-1e-5, rng=0)
        assert row["lambda2_largest"] == pytest.approx(np.sort(values)[1], rel=1e-8)
        assert row["nodes_cut_off"] == matrix.shape[0] - len(nodes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probability": 1.5}, "between 0 and 1"),
        ({"probability": float("nan")}, "between 0 and 1"),
        ({"probability": [0.1, 0.2]}, "name an edge column"),
        ({"probability": "risk"}, "row 2: the probability of edge b–c is 2"),
        ({"probability": "rsik"}, "risk"),
        ({"probability": 0.1, "replicates": 0}, "replicates must be"),
        ({"probability": 0.1, "replicates": 10**13}, "of memory"),
        ({"probability": 0.1, "clusters": 1}, "clusters must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        simulate_failures(pa.table({"source": ["a", "b"], "target": ["b", "c"], "risk": [0.5, 2]}), **options)
