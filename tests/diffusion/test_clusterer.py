import logging
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import graphpert as gp
from graphpert.diffusion import recipes
from graphpert.diffusion.attributes import paper_attributes
from graphpert.diffusion.basin import basin_of
from graphpert.diffusion.contextual import draw_attributes, eta, false_positive_bound, plant
from graphpert.diffusion.weights import UNWEIGHTED
from graphpert.graph import models

TRIANGLES = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)]


def mean_f1(clusterer, labels, seeds, hint=False):
    scores = []
    for seed in seeds:
        truth = labels == labels[seed]
        nodes = clusterer.cluster(seed, size=truth.sum() if hint else None).nodes
        scores.append(2 * truth[nodes].sum() / (len(nodes) + truth.sum()))
    return np.mean(scores)


@pytest.fixture(scope="module")
def faint():
    """Blocks that the edges alone barely show."""
    return models.block_model([150, 200, 250, 300, 100, 200], 0.03, 0.005).draw()


def informative(kind, labels, random):
    if kind == "counts":
        topics = 0.4 * random.dirichlet(np.full(600, 0.05), 6) + 0.6 / 600
        return sp.csr_array(random.poisson(topics[labels] * random.integers(15, 90, (len(labels), 1))))
    values = draw_attributes(labels, 12, 5.0, "gaussian", random)
    if kind == "awkward":
        values = np.column_stack((values * 10.0 ** np.arange(-6, 6) + 1e3, np.ones(len(labels))))
        values[5, :6] = 1e12
    return labels[:, None] if kind == "one column" else values


def test_an_isolated_seed_is_its_own_cluster():
    network = nx.karate_club_graph()
    network.add_node(34)
    for clusterer in (gp.LocalClusterer(network), gp.LocalClusterer(network, np.arange(35) // 17)):
        for options in ({}, {"size": 5}, {"volume": 9}, {"mass": 3}, {"rounding": "support"}):
            cluster = clusterer.cluster(34, **options)
            assert (cluster.nodes, cluster.conductance) == ([34], 0)
    assert gp.LocalClusterer(network, recipe="paper").cluster(34, size=3).nodes == [34]


@pytest.mark.parametrize("options", [{}, {"size": 3}, {"volume": 7}, {"mass": 10}])
def test_a_loop_does_not_change_the_conductance(options):
    cluster = gp.LocalClusterer(nx.Graph([*TRIANGLES, (0, 0)])).cluster(0, **options)
    assert (sorted(cluster.nodes), cluster.conductance) == ([0, 1, 2], pytest.approx(1 / 7))


@given(st.integers(0, 10**6), st.integers(2, 60), st.integers(1, 3), st.booleans(), st.integers(0, 70))
def test_any_cluster_is_well_formed(seed, n, count, with_attributes, size):
    random = np.random.default_rng(seed)
    network = nx.random_geometric_graph(n, 0.2, seed=seed)
    network.add_edge(0, 1)
    nx.set_edge_attributes(network, {edge: random.lognormal(0, 3) for edge in network.edges}, "weight")
    attributes = np.array([network.nodes[v]["pos"] for v in network]) if with_attributes else None
    seeds = random.permutation(n)[:count].tolist()
    cluster = gp.LocalClusterer(network, attributes).cluster(seeds, size=size or None)
    within_reach = set().union(*(nx.node_connected_component(network, v) for v in seeds))
    assert set(cluster.nodes[: len(seeds)]) == set(seeds)
    assert len(set(cluster.nodes) & within_reach) == cluster.size == len(cluster.scores)
    assert not size or cluster.size == np.clip(size, len(seeds), len(within_reach))
    assert (np.diff(cluster.scores[len(seeds) :]) <= 1e-9).all()
    assert cluster.volume == nx.volume(network, cluster.nodes)
    if nx.cut_size(network, cluster.nodes):
        assert cluster.conductance == pytest.approx(nx.conductance(network, cluster.nodes, weight="weight"))


def test_rounding_by_support_and_by_sweep():
    network = nx.karate_club_graph()
    table = gp.flow_diffusion(network, {0: 120}, sink="degree").to_pylist()
    support = [row["node"] for row in table if row["potential"] > 0]
    clusterer = gp.LocalClusterer(network)
    assert clusterer.cluster(0, mass=120, rounding="support").nodes == support
    best = min(
        range(1, len(support) + 1), key=lambda k: nx.conductance(network, support[:k], weight="weight")
    )
    assert clusterer.cluster(0, mass=120).nodes == support[:best]


@pytest.mark.parametrize(("mass", "sink"), [(200, "unit"), (150, "unit"), (2000, "degree")])
def test_a_sweep_cuts_away_what_too_much_mass_filled(mass, sink):
    network = nx.planted_partition_graph(4, 50, 0.2, 0.03, seed=5)
    values = 4 * np.eye(4).repeat(50, axis=0) + np.random.default_rng(0).normal(size=(200, 4))
    cluster = gp.LocalClusterer(network, attributes=values).cluster(7, mass=mass, sink=sink)
    assert len(set(cluster.nodes) ^ set(range(50))) <= 2


def test_the_papers_synthetic_setting():
    graph = models.block_model([500] * 20, 0.01, 0.002).draw()
    values = draw_attributes(
        graph.node_data["block"], 100, 3 * np.log(1e4), "gaussian", np.random.default_rng(0)
    )
    options = {"mass": 750, "sink": "unit", "rounding": "support"}
    found = gp.LocalClusterer(graph, values, gamma=1 / (4 * np.log(1e4) ** 1.5)).cluster(0, **options).nodes
    assert 485 < np.sum(np.array(found) < 500) > len(found) - 10
    assert np.sum(np.array(gp.LocalClusterer(graph).cluster(0, **options).nodes) < 500) < 80


@pytest.mark.parametrize("kind", ["continuous", "counts", "awkward", "one column"])
@pytest.mark.parametrize("hint", [False, True])
def test_attributes_reveal_faint_blocks(faint, kind, hint):
    labels, seeds = faint.node_data["block"], range(10, 1200, 100)
    clusterer = gp.LocalClusterer(faint, informative(kind, labels, np.random.default_rng(0)))
    gain = mean_f1(clusterer, labels, seeds, hint) - mean_f1(gp.LocalClusterer(faint), labels, seeds, hint)
    assert gain > (0.15 if kind == "one column" else 0.3)


@pytest.mark.parametrize(
    "noise",
    [
        lambda random: random.normal(size=1200),
        lambda random: random.standard_cauchy((1200, 200)),
        lambda random: sp.csr_array(random.poisson(0.01, (1200, 2000))),
        lambda random: np.eye(4)[random.integers(4, size=1200)],
        lambda random: np.full((1200, 3), 0.1),
        lambda random: sp.csr_array((1200, 900)),
        lambda random: np.tile(np.arange(40) % 5 == 0, (1200, 1)),
    ],
)
def test_noise_changes_nothing(faint, noise, caplog):
    with caplog.at_level(logging.INFO):
        clusterer = gp.LocalClusterer(faint, noise(np.random.default_rng(0)))
    assert "only the edges" in caplog.text
    assert clusterer.cluster(3).nodes == gp.LocalClusterer(faint).cluster(3).nodes


def test_dense_and_sparse_attributes_agree(faint):
    counts = informative("counts", faint.node_data["block"], np.random.default_rng(0))
    assert (
        gp.LocalClusterer(faint, counts).cluster(3).nodes
        == gp.LocalClusterer(faint, counts.toarray()).cluster(3).nodes
    )


@pytest.mark.parametrize("hint", [False, True])
def test_planted_blocks_without_attributes(hint):
    graph = models.block_model([200] * 10, 0.08, 0.002).draw()
    assert mean_f1(gp.LocalClusterer(graph), graph.node_data["block"], range(0, 2000, 200), hint) > 0.97


def test_a_clique_in_a_ring_of_cliques():
    assert sorted(gp.LocalClusterer(nx.ring_of_cliques(100, 6)).cluster(14).nodes) == list(range(12, 18))


def test_a_cluster_may_be_most_of_the_graph():
    network = nx.disjoint_union(nx.complete_graph(30), nx.complete_graph(10))
    network.add_edge(0, 30)
    clusterer = gp.LocalClusterer(network)
    assert sorted(clusterer.cluster(5).nodes) == list(range(30))
    assert clusterer.cluster(5, volume=1e300).size == 40


def test_football_conferences(data):
    football = gp.read_graph(data / "networks" / "football.gml")
    graph = gp.Graph.from_circuits(115, football.source, football.target)
    assert mean_f1(gp.LocalClusterer(graph), football.node_data["value"], range(0, 115, 3)) > 0.7


def test_attributes_help_on_cora(data):
    folder = data / "attributed" / "cora"
    graph = gp.read_graph(folder / "edges.csv")
    labels, seeds = gp.read_labels(folder / "labels.csv", graph), range(0, 2708, 30)
    with_words = mean_f1(gp.LocalClusterer(graph, folder / "features.npz"), labels, seeds, hint=True)
    assert with_words > 0.05 + mean_f1(gp.LocalClusterer(graph), labels, seeds, hint=True) > 0.45


def test_a_query_without_a_hint_stays_local():
    results = []
    for side in (300, 300, 900):
        clusterer = gp.LocalClusterer(models.grid(side).draw())
        tracemalloc.start()
        size = clusterer.cluster(side * (side + 1) // 2).size
        results.append((size, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    assert results[2] == pytest.approx(results[1], rel=0.3)
    assert results[2][0] < 10_000


def test_threads_get_the_same_clusters(faint):
    clusterer = gp.LocalClusterer(
        faint, informative("continuous", faint.node_data["block"], np.random.default_rng(0))
    )
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda node: clusterer.cluster(node).nodes, range(0, 1200, 100)))
    assert together == [clusterer.cluster(node).nodes for node in range(0, 1200, 100)]


def test_text_and_tuple_ids():
    assert gp.LocalClusterer(nx.Graph([(f"n{u}", f"n{v}") for u, v in TRIANGLES])).cluster("n5").nodes == [
        "n5",
        "n4",
        "n3",
    ]
    assert gp.LocalClusterer(nx.grid_2d_graph(4, 4)).cluster((0, 0), size=1).nodes == ["(0, 0)"]
    assert gp.LocalClusterer(nx.Graph(TRIANGLES)).cluster((0, 1), size=3).nodes == [0, 1, 2]


def test_the_papers_attributes_keep_the_distances_of_neighbourhood_means():
    network, values = nx.karate_club_graph(), np.random.default_rng(0).poisson(2.0, (34, 9)) * 1.0
    means = np.array([values[[v, *network[v]]].mean(axis=0) for v in network])
    points = paper_attributes(gp.read_graph(network).adjacency, sp.csr_array(values))
    assert np.linalg.norm(points - points[0], axis=1) == pytest.approx(
        np.linalg.norm(means - means[0], axis=1)
    )


def test_the_papers_recipe_keeps_the_support_of_least_conductance():
    network = nx.ring_of_cliques(8, 5)  # small enough for 50 sweeps to find the exact supports
    plain = gp.LocalClusterer(network)
    supports = [plain.cluster(2, mass=8.5 * alpha, rounding="support") for alpha in np.arange(1.5, 5.1, 0.25)]
    found = gp.LocalClusterer(network, recipe="paper").cluster(2, volume=8.5)
    assert sorted(found.nodes) == sorted(min(supports, key=lambda cluster: cluster.conductance).nodes)


def test_pagerank_against_networkx():
    network = nx.karate_club_graph()
    found = recipes.pagerank(basin_of(gp.read_graph(network), "degree"), UNWEIGHTED, np.array([0]), 1e9)
    exact = nx.pagerank(network, 0.99, {0: 1}, max_iter=10_000, tol=1e-13)
    expected = [exact[v] / network.degree(v, "weight") for v in found.nodes.tolist()]
    assert found.score[found.members] / 1.5e9 == pytest.approx(expected, rel=1e-5)


def test_a_planted_target_has_its_edge_probabilities():
    rest = models.grid(50).draw()
    graph, inside = plant(rest, 200, 0.2, 0.01, 1, 0)
    ends_inside = inside[graph.source] * 1 + inside[graph.target]
    assert np.sum(ends_inside == 0) == np.sum(~inside[rest.source] & ~inside[rest.target])
    assert np.bincount(ends_inside)[1:] == pytest.approx([200 * 2300 * 0.01, 19_900 * 0.2], rel=0.05)


@pytest.mark.parametrize("noise", ["gaussian", "uniform", "sign"])
def test_drawn_attributes_have_their_separation_and_variance(noise):
    values = draw_attributes(np.arange(8000) % 2, 3, 4.0, noise, np.random.default_rng(0))
    assert np.linalg.norm(values[::2].mean(axis=0) - values[1::2].mean(axis=0)) == pytest.approx(4, abs=0.1)
    assert values[::2].var(axis=0) == pytest.approx(1, abs=0.1)


def test_eta_and_its_bound():
    assert eta(5, 20, 1, np.sqrt(np.log(4))) == pytest.approx(0.5)
    assert false_positive_bound(0.5, 100) == 300


@pytest.mark.parametrize(
    ("setup", "query", "message"),
    [
        ({}, {"nodes": 9}, "node 9 is not in the graph"),
        ({}, {"nodes": [0, "x"]}, "node 'x' is not in the graph"),
        ({}, {"nodes": []}, "at least one node"),
        ({"attributes": np.ones((5, 2))}, {}, "node 5"),
        ({"attributes": [0, 1, 2, np.nan, 4, 5]}, {}, "node 3"),
        ({"attributes": {"node": [0, 1, 2, 3, 5], "x": [1.0] * 5}}, {}, "node 4"),
        ({"gamma": 1}, {}, "gamma needs attributes"),
        ({"recipe": "papr"}, {}, "did you mean 'paper'"),
        ({"recipe": "paper"}, {}, "needs the cluster's volume"),
        ({}, {"size": 0}, "size must be"),
        ({}, {"volume": np.inf}, "volume must be"),
        ({}, {"size": 2, "mass": 3}, "not size and mass"),
        ({}, {"sink": "unit"}, "need a mass"),
        ({}, {"rounding": "up"}, "unknown rounding"),
        ({}, {"mass": 15}, "holds 14"),
    ],
)
def test_bad_input(setup, query, message):
    with pytest.raises(gp.InputError, match=message):
        gp.LocalClusterer(nx.Graph(TRIANGLES), **setup).cluster(**{"nodes": 0} | query)
