import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import graphpert as gp
from graphpert.graph.core import Graph
from graphpert.perturbation.bridges import is_connected
from graphpert.perturbation.first_order import suggest_clusters
from graphpert.perturbation.search import EigenSearch
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.spectrum import lowest_eigenpairs


def build(network, spread=0.0):
    network = nx.convert_node_labels_to_integers(network)
    ends = np.array(network.edges)
    return Graph.from_circuits(
        len(network), *ends.T, np.random.default_rng(0).lognormal(0, spread, len(ends))
    )


def assert_lowest(graph, values, vectors):
    laplacian = graph.laplacian
    assert values == pytest.approx(
        np.linalg.eigvalsh(laplacian.toarray())[: len(values)], rel=1e-9, abs=1e-11
    )
    assert np.abs(vectors.T @ vectors - np.eye(len(values))).max() < 1e-10
    assert np.abs(laplacian @ vectors - vectors * values).max() < 1e-7 * values[-1] + 1e-11


def test_a_regular_graph_that_stalls_other_solvers():
    assert gp.spectrum(nx.random_regular_graph(5, 100, seed=2), 2).values[1] == pytest.approx(
        1.248001, abs=1e-6
    )


def test_the_seven_cube():
    assert gp.spectrum(build(nx.hypercube_graph(7)), k=8).values == pytest.approx([0] + [2] * 7)


def test_isolated_nodes_give_exact_zeros():
    network = nx.path_graph(50)
    network.add_nodes_from([50, 51, 52])
    values = gp.spectrum(network, k=5).values
    assert values[:4].tolist() == [0] * 4
    assert values[4] == pytest.approx(0.0039465, abs=1e-7)


def test_small_integer_weights_do_not_overflow():
    triangle = sp.csr_array(np.array(200 * (1 - np.eye(3)), np.uint8))
    assert gp.spectrum(triangle, k=3).values == pytest.approx([0, 600, 600])


@pytest.mark.parametrize("k", [0, -1, 2.5, True, "3"])
def test_a_bad_k_is_refused(k):
    with pytest.raises(gp.InputError, match="k must be"):
        gp.spectrum(nx.path_graph(4), k)


SHAPES = {
    "cycle": lambda: build(nx.cycle_graph(400)),
    "torus": lambda: build(nx.grid_graph([7, 7, 7], periodic=True)),
    "cube": lambda: build(nx.hypercube_graph(9)),
    "star": lambda: build(nx.star_graph(400)),
    "complete": lambda: build(nx.complete_graph(260)),
    "wheel": lambda: build(nx.wheel_graph(600)),
    "tree": lambda: build(nx.balanced_tree(3, 5)),
    "nearly-repeated": lambda: build(nx.complete_bipartite_graph(2, 400), 1e-6),
    "heavy-tailed": lambda: build(nx.barabasi_albert_graph(500, 3, seed=1), 1),
    "components": lambda: build(
        nx.disjoint_union_all([nx.cycle_graph(300), nx.path_graph(250), nx.empty_graph(1)])
    ),
}


@pytest.mark.parametrize("k", [2, 14])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_copy_of_an_eigenvalue_is_missed(shape, k):
    graph = SHAPES[shape]()
    found = gp.spectrum(graph, k)
    assert found.vectors.shape == (graph.n_nodes, k)
    assert_lowest(graph, found.values, found.vectors)


@pytest.mark.parametrize(
    "network",
    [
        nx.hypercube_graph(9),
        nx.random_regular_graph(4, 700, seed=1),
        nx.barabasi_albert_graph(700, 3, seed=1),
        nx.lollipop_graph(40, 500),
        nx.compose(nx.random_regular_graph(6, 600, seed=1), nx.cycle_graph(range(599, 700))),
        nx.cartesian_product(nx.star_graph(20), nx.complete_graph(22)),
    ],
)
def test_the_solvers_that_need_no_factor(network):
    graph = build(network)
    solver = LaplacianSolver(graph)
    solver.pattern = None
    search = EigenSearch(graph, solver)
    search.find(12)
    assert not solver.direct
    assert_lowest(graph, search.values[:12], search.vectors[:, :12])


@pytest.mark.parametrize("k", [2, 5, 20])
@pytest.mark.parametrize("link", [1e-4, 0.1])
def test_weak_leaves_do_not_hide_a_weaker_cut_among_strong_nodes(link, k):
    network = nx.disjoint_union_all(nx.barabasi_albert_graph(250, 8, seed=seed) for seed in (1, 2))
    network.add_edge(0, 250, weight=link)
    network.add_weighted_edges_from((node, 500 + node, 1e-3 * (1 + node / 9)) for node in range(30))
    graph = gp.read_graph(network)
    solver = LaplacianSolver(graph)
    solver.pattern = None
    search = EigenSearch(graph, solver)
    search.find(k)
    assert not solver.direct
    assert_lowest(graph, search.values[:k], search.vectors[:, :k])


@given(st.integers(0, 10**6), st.integers(2, 60), st.floats(0.9, 3))
def test_connectedness(seed, n, density):
    network = nx.gnm_random_graph(n, int(density * n), seed)
    assert is_connected(build(network)) == nx.is_connected(network)


def test_a_block_that_starts_inside_a_huge_eigenspace_does_not_stop_there():
    graph = build(nx.complete_bipartite_graph(2, 240))
    solver = LaplacianSolver(graph)
    solver.pattern = None
    search = EigenSearch(graph, solver)
    search.find(11)
    assert not search.complete(2, 16)


@pytest.mark.parametrize(("shape", "k", "count"), [("cycle", 2, 3), ("torus", 8, 19), ("star", 3, 400)])
def test_the_last_eigenspace_comes_whole(shape, k, count):
    assert len(lowest_eigenpairs(SHAPES[shape](), k).values) == count


def test_an_eigenspace_too_large_to_hold_is_refused():
    with pytest.raises(gp.InputError, match="repeats more than"):
        lowest_eigenpairs(build(nx.star_graph(6500)), 2)


def test_a_very_weak_link_between_expanders():
    half, n = build(nx.random_regular_graph(6, 2000, seed=0)), 2000
    source, target = (
        np.concatenate([ends, ends + n, [last]]) for ends, last in ((half.source, 0), (half.target, n))
    )
    graph = Graph.from_circuits(2 * n, source, target, np.append(np.ones(2 * half.n_edges), 1e-10))
    search = EigenSearch(graph)
    search.find(3)
    assert not search.solver.direct
    assert search.values[1] == pytest.approx(2e-10 / n, rel=1e-8, abs=0)


def test_a_long_path_keeps_its_relative_accuracy():
    n = 50_000
    values = gp.spectrum(Graph.from_circuits(n, np.arange(n - 1), np.arange(1, n)), 4).values
    assert values == pytest.approx(4 * np.sin(np.arange(4) * np.pi / (2 * n)) ** 2, rel=1e-10, abs=0)


@pytest.mark.parametrize("size", [5, 300])
def test_a_very_weak_link_keeps_its_relative_accuracy(size):
    nodes, weight = np.arange(2 * size), np.ones(2 * size - 1)
    weight[size - 1] = 1e-17
    values = gp.spectrum(Graph.from_circuits(2 * size, nodes[:-1], nodes[1:], weight), 4).values
    half = 4 * np.sin(np.pi / (2 * size)) ** 2
    assert values == pytest.approx([0, 2e-17 / size, half, half], rel=1e-8, abs=0)


@given(
    st.integers(0, 10**6),
    st.integers(2, 400),
    st.floats(0.4, 4),
    st.integers(1, 30),
    st.sampled_from([-200, 0, 200]),
)
def test_random_graphs_at_any_scale(seed, n, density, k, exponent):
    graph = build(nx.gnm_random_graph(n, int(density * n) + 1, seed), 1)
    scaled = Graph.from_circuits(n, graph.source, graph.target, graph.weight * 10.0**exponent)
    found = gp.spectrum(scaled, k)
    assert_lowest(graph, found.values / 10.0**exponent, found.vectors)


@pytest.mark.parametrize("clusters", [2, 3, 7])
def test_the_eigengap_finds_planted_clusters(clusters):
    assert suggest_clusters(nx.planted_partition_graph(clusters, 50, 0.4, 0.004, seed=1)) == clusters
