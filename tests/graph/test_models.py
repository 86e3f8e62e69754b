import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

from graphpert.errors import InputError
from graphpert.graph import models


def edges(graph):
    pairs = list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))
    assert pairs == sorted(set(pairs))
    assert all(0 <= a < b < graph.n_nodes for a, b in pairs)
    return pairs


def crossing(graph):
    block = graph.node_data["block"]
    return block[graph.source] != block[graph.target]


def test_certain_and_impossible_edges():
    assert edges(models.erdos_renyi(5, 1).draw()) == list(itertools.combinations(range(5), 2))
    assert edges(models.block_model([2, 1, 2], 0, 1).draw()) == sorted(
        nx.complete_multipartite_graph(2, 1, 2).edges
    )
    for n, p in ((5, 0), (1, 1), (1000, 1e-300)):
        assert edges(models.erdos_renyi(n, p).draw()) == []


def test_blocks_with_more_pairs_than_32_bits_count():
    model = models.block_model([46_342, 46_342], 6 / 92_684)
    graphs = [model.draw(replicate=replicate) for replicate in range(40)]
    counts = [graph.n_edges for graph in graphs]
    assert round(model.n_edges) == 139_023
    assert np.mean(counts) == pytest.approx(139_023, abs=4 * 373 / 40**0.5)
    assert np.std(counts) == pytest.approx(373, rel=0.35)
    assert not crossing(graphs[0]).any()
    assert len(edges(graphs[0])) == counts[0]


@pytest.mark.parametrize(
    ("p", "q", "matrix"),
    [
        (0.6, 0.1, 0.1 + 0.5 * np.eye(3)),
        ([0.2, 0.5, 0.9], 0.3, 0.3 + np.diag([-0.1, 0.2, 0.6])),
        ([[0.5, 0.05, 0.9], [0.05, 0.2, 0.3], [0.9, 0.3, 0.1]], 0, None),
    ],
)
def test_every_pair_has_its_probability(p, q, matrix):
    model, draws = models.block_model([3, 1, 4], p, q), 3000
    seen = np.zeros((8, 8))
    for replicate in range(draws):
        graph = model.draw(replicate=replicate, seed=3)
        seen[graph.source, graph.target] += 1
    a, b = np.triu_indices(8, 1)
    block = graph.node_data["block"]
    chance = np.asarray(p if matrix is None else matrix)[block[a], block[b]]
    assert model.n_edges == pytest.approx(chance.sum())
    assert np.abs((seen[a, b] - draws * chance) / np.sqrt(draws * chance * (1 - chance))).max() < 4


@given(st.integers(1, 120), st.floats(1e-3, 2), st.integers(0, 99))
def test_geometric_edges_are_the_close_pairs(n, radius, seed):
    graph = models.random_geometric(n, radius=radius).draw(seed=seed)
    close = pdist(graph.node_data["position"]) <= radius
    assert edges(graph) == list(itertools.compress(itertools.combinations(range(n), 2), close))


@given(st.integers(2, 60), st.floats(0, 1), st.integers(0, 99))
def test_a_set_number_of_edges_joins_the_closest_pairs(n, share, seed):
    count = round(share * n * (n - 1) / 2)
    graph = models.random_geometric(n, edges=count).draw(seed=seed)
    pairs = list(itertools.combinations(range(n), 2))
    assert edges(graph) == sorted(pairs[i] for i in pdist(graph.node_data["position"]).argsort()[:count])


def test_points_are_uniform_and_independent():
    model = models.random_geometric(3, radius=0.1)
    x, y = np.concatenate([model.draw(replicate=r).node_data["position"] for r in range(1000)]).T
    assert min(stats.kstest(values, "uniform").pvalue for values in (x, y)) > 1e-3
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.07


@pytest.mark.parametrize("radius", [0.2, 0.9, 1.1, 5])
def test_expected_number_of_geometric_edges(radius):
    model = models.random_geometric(40, radius=radius)
    counts = [model.draw(replicate=replicate).n_edges for replicate in range(300)]
    assert abs(np.mean(counts) - model.n_edges) < 4 * stats.sem(counts) + 1e-9


def test_the_posters_network():
    graph = models.clustered_geometric(200, edges=1612).draw(seed=1)
    assert len(edges(graph)) == 1612
    assert crossing(graph).sum() == 4
    assert not graph.component.any()
    x = graph.node_data["position"][:, 0]
    assert x[:100].max() < 1 < 1.25 < x[100:].min()


@given(st.integers(2, 7), st.integers(0, 9), st.integers(0, 99))
def test_bridging_links_chain_the_clusters(clusters, bridges, seed):
    graph = models.clustered_geometric(71, clusters=clusters, bridges=bridges, mean_degree=6).draw(seed=seed)
    assert len(edges(graph)) == 213
    block, across = graph.node_data["block"], crossing(graph)
    assert across.sum() == bridges
    assert (block[graph.target[across]] == block[graph.source[across]] + 1).all()
    assert len(set(block[graph.source[across]])) == min(bridges, clusters - 1)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 4), (4, 1), (3, 5)])
def test_grid(rows, columns):
    model = models.grid(rows, columns)
    graph, expected = model.draw(), nx.convert_node_labels_to_integers(nx.grid_2d_graph(rows, columns))
    assert edges(graph) == sorted(expected.edges)
    assert model.n_edges == graph.n_edges
    position = graph.node_data["position"]
    assert (np.abs(position[graph.source] - position[graph.target]).sum(axis=1) == 1).all()


def test_a_draw_depends_on_its_seed_and_replicate():
    model = models.erdos_renyi(30, 0.3)
    drawn = [tuple(edges(model.draw(seed=seed, replicate=r))) for seed in (0, 1, 0) for r in (0, 1)]
    assert len(set(drawn)) == 4
    assert drawn[:2] == drawn[4:]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: models.erdos_renyi(5, 1.5), "p must be between 0 and 1, not 1.5"),
        (lambda: models.erdos_renyi(5, np.nan), "p must be between 0 and 1"),
        (lambda: models.erdos_renyi(2.5, 0.5), "n must be a whole number"),
        (lambda: models.erdos_renyi(10**7, 0.5), r"needs about .* PB of memory"),
        (lambda: models.random_geometric(10**8, radius=0.5), "of memory"),
        (lambda: models.grid(10**6), "of memory"),
        (lambda: models.block_model([3, 0], 0.5), "each of sizes"),
        (lambda: models.block_model([3, 3], [0.5] * 3), "2 numbers or a 2 × 2 matrix"),
        (lambda: models.block_model([3, 3], [[0.5, 0.1], [0.2, 0.5]]), "symmetric"),
        (lambda: models.block_model([3, 3], [[0.5, 0.1], [0.2]]), "square matrix"),
        (lambda: models.random_geometric(10), "exactly one of radius, mean_degree and edges"),
        (lambda: models.random_geometric(10, edges=46), "edges must be a whole number from 0 to 45"),
        (lambda: models.random_geometric(10, mean_degree=10), "mean_degree must be between 0 and 9"),
        (lambda: models.clustered_geometric(10, bridges=6, radius=1), "bridges must be .* to 5"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
