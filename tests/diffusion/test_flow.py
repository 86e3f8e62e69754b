import gc
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import graphpert as gp
from graphpert.diffusion import elimination
from graphpert.diffusion.flow import FlowDiffuser
from graphpert.diffusion.weights import WEIGHT_FLOOR
from graphpert.graph import models


def graph_of(network, weight=None):
    source, target = np.array(network.edges).T
    return gp.Graph.from_circuits(len(network), source, target, weight)


def path(n, weight=None):
    return gp.Graph.from_circuits(n, np.arange(n - 1), np.arange(1, n), weight)


def by_node(table, name):
    return dict(zip(table["node"].to_pylist(), table[name].to_pylist(), strict=True))


def vectors(table, n):
    potential, mass = np.zeros((2, n))
    potential[table["node"]], mass[table["node"]] = table["potential"], table["mass"]
    return potential, mass


def assert_optimal(graph, source, sink, table, tolerance=1e-9):
    potential, mass = vectors(table, graph.n_nodes)
    supply = np.bincount(list(source), list(source.values()), graph.n_nodes)
    assert mass == pytest.approx(supply - graph.laplacian @ potential, abs=tolerance)
    assert potential.min() >= 0
    assert (mass <= sink + tolerance).all()
    assert mass[potential > 0] == pytest.approx(np.broadcast_to(sink, mass.shape)[potential > 0])


def rational_optimum(graph, seed, total):
    """Potentials and masses for unit sinks, by active sets in exact arithmetic."""
    n = graph.n_nodes
    weight = [[Fraction(w) for w in row] for row in graph.adjacency.toarray()]
    supply, active, x = [Fraction(total) * (i == seed) for i in range(n)], [], [Fraction(0)] * n
    while True:
        mass = [
            supply[i] + sum(weight[i][j] * (x[j] - x[i]) for j in range(n) if weight[i][j]) for i in range(n)
        ]
        if not (overfull := [i for i in range(n) if mass[i] > 1]):
            return np.array(x, float), np.array(mass, float)
        active += overfull
        rows = [
            [sum(weight[i]) if i == j else -weight[i][j] for j in active] + [supply[i] - 1] for i in active
        ]
        for k in range(len(rows)):
            pivot = rows[k] = [value / rows[k][k] for value in rows[k]]
            rows = [r if r is pivot else [a - r[k] * b for a, b in zip(r, pivot, strict=True)] for r in rows]
        for i, row in zip(active, rows, strict=True):
            x[i] = row[-1]


def test_mass_beyond_the_component_is_refused():
    with pytest.raises(gp.InputError, match=r"component of node 0 holds 6$"):
        gp.flow_diffusion(nx.complete_graph(3), {0: 7}, sink="degree")
    with pytest.raises(gp.InputError, match=r"component of node 0 holds 2$"):
        gp.flow_diffusion(nx.Graph([(0, 1), (2, 3), (3, 4)]), {0: 1.5, 1: 1.0, 2: 1.0})


def test_ids_are_the_users():
    table = gp.flow_diffusion({"source": [40, 7], "target": [7, 1000]}, {40: 2.5})
    assert table.column_names == ["node", "potential", "mass"]
    assert by_node(table, "potential") == pytest.approx({40: 2, 7: 0.5, 1000: 0})
    assert by_node(gp.flow_diffusion(nx.path_graph("xyz"), {"x": 1.5}), "mass") == {"x": 1, "y": 0.5}


def test_an_isolated_node_shifts_nothing():
    network = nx.Graph([(0, 2), (2, 3)])
    network.add_node(1)
    assert by_node(gp.flow_diffusion(network, {0: 2.5}), "potential") == pytest.approx({0: 2, 2: 0.5, 3: 0})
    assert gp.flow_diffusion(network, {1: 0.5}).to_pylist() == [{"node": 1, "potential": 0, "mass": 0.5}]


def test_two_sources():
    potential, mass = vectors(gp.flow_diffusion(nx.path_graph(5), {0: 1.5, 4: 1.5}), 5)
    assert potential == pytest.approx([0.5, 0, 0, 0, 0.5])
    assert mass == pytest.approx([1, 0.5, 0, 0.5, 1])


@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_a_weight_that_underflows(layout):
    table = gp.flow_diffusion(nx.path_graph(3), {0: 2.5}, attributes=layout([[0], [100], [100]]), gamma=1)
    assert table["mass"].to_pylist() == pytest.approx([1, 1, 0.5])
    assert table["potential"].to_pylist() == pytest.approx([1.5 / WEIGHT_FLOOR, 0.5, 0])


def test_a_query_does_not_grow_with_the_graph():
    peaks = []
    for n in (10_000, 10_000, 1_000_000):
        graph = path(n)
        gp.flow_diffusion(graph, {0: 1.0})
        tracemalloc.start()
        assert len(gp.flow_diffusion(graph, {n // 2: 2.5})) == 3
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < min(1.1 * peaks[1], 30_000)


def test_only_reached_edges_are_weighed():
    diffuser = FlowDiffuser(path(50), attributes=np.zeros((50, 1)), gamma=1)
    diffuser._weighting.values[10:] = np.nan
    assert diffuser.diffuse({0: 2.5})["potential"].to_pylist() == pytest.approx([2, 0.5, 0])


@pytest.mark.parametrize("sink", ["unit", "degree", "given"])
def test_against_cvxpy(sink):
    import cvxpy as cp

    random = np.random.default_rng(1)
    graph = graph_of(nx.connected_watts_strogatz_graph(60, 4, 0.2, seed=1), random.lognormal(size=120))
    capacities = {"unit": np.ones(60), "degree": np.diff(graph.adjacency.indptr), "given": random.random(60)}
    supply = np.bincount([3, 40], [0.4, 0.2], 60) * capacities[sink].sum()
    x = cp.Variable(60, nonneg=True)
    energy = graph.weight @ cp.square(x[graph.source] - x[graph.target]) / 2
    cp.Problem(cp.Minimize(energy + x @ (capacities[sink] - supply))).solve(cp.CLARABEL, tol_gap_rel=1e-11)
    given_sink = capacities[sink] if sink == "given" else sink
    table = gp.flow_diffusion(graph, {3: supply[3], 40: supply[40]}, sink=given_sink)
    assert vectors(table, 60)[0] == pytest.approx(x.value, abs=1e-4)


@given(st.integers(0, 10**6), st.integers(2, 80), st.floats(0.05, 1), st.integers(1, 5))
def test_optimality_on_any_graph(seed, n, fullness, sources):
    random = np.random.default_rng(seed)
    network = nx.gnm_random_graph(n, int(random.integers(1, 3 * n)), seed=seed)
    graph = graph_of(network, random.lognormal(size=network.number_of_edges()))
    sink = random.random(n) * (random.random(n) < 0.8)
    room = np.bincount(graph.component, sink)
    source = {int(v): fullness * room[graph.component[v]] / sources for v in random.permutation(n)[:sources]}
    assert_optimal(graph, source, sink, gp.flow_diffusion(graph, source, sink=sink), 1e-8)


@pytest.mark.parametrize("decades", [6, 14, 20, 60, 240])
def test_weights_of_any_range_against_exact_arithmetic(decades):
    for seed in range(4):
        random = np.random.default_rng(seed)
        network = nx.connected_watts_strogatz_graph(12, 4, 0.3, seed=seed)
        graph = graph_of(network, 2.0 ** (random.integers(-3, 2, 24) * decades + random.integers(3, size=24)))
        potential, mass = vectors(gp.flow_diffusion(graph, {0: 9.3}), 12)
        true_potential, true_mass = rational_optimum(graph, 0, 9.3)
        assert mass == pytest.approx(true_mass, abs=1e-10)
        assert potential == pytest.approx(true_potential, rel=1e-8, abs=0)


@pytest.mark.parametrize("weak", [1e-9, 1e-17, 1e-200])
def test_a_nearly_sealed_cluster_leaks_in_proportion_to_its_weak_edges(weak):
    network = nx.random_regular_graph(6, 400, seed=1)
    nx.set_edge_attributes(network, 1.0, "weight")
    network.add_weighted_edges_from([(0, 400, weak), (7, 401, 3 * weak), (400, 402, 1.0), (401, 402, 1.0)])
    table = gp.flow_diffusion(network, {5: 403 - 1.2})
    potential, mass = vectors(table, 403)
    assert mass[400:] == pytest.approx([0.45, 1, 0.35], abs=1e-6)
    assert potential[:400] == pytest.approx(0.45 / weak, rel=1e-6)


def test_a_long_path_is_not_cut_short():
    n = 30_000
    weight = 10 ** np.random.default_rng(0).uniform(-8, 8, n + 9)
    potential, mass = vectors(gp.flow_diffusion(path(n + 10, weight), {0: n + 0.25}), n + 10)
    flow = n - 0.75 - np.arange(n)
    assert potential[:n] == pytest.approx(np.cumsum((flow / weight[:n])[::-1])[::-1], rel=1e-7)
    assert mass[n : n + 2] == pytest.approx([0.25, 0])


@pytest.mark.parametrize("decades", [0, 3])
def test_a_wide_support_on_a_grid(decades):
    lattice = models.grid(90).draw()
    weight = 10 ** np.random.default_rng(0).uniform(-decades, 0, lattice.n_edges)
    graph, source = gp.Graph.from_circuits(8100, lattice.source, lattice.target, weight), {4095: 4000.5}
    assert_optimal(graph, source, 1, gp.flow_diffusion(graph, source), 1e-8)


@pytest.mark.parametrize("weak", [1.0, 1e-100])
def test_a_node_that_is_exactly_full_is_not_in_the_support(weak):
    potential, mass = vectors(gp.flow_diffusion(path(5, np.array([1, 1, weak, 1])), {0: 3}), 5)
    assert potential.tolist() == pytest.approx([3, 1, 0, 0, 0], rel=1e-12, abs=0)
    assert mass == pytest.approx([1, 1, 1, 0, 0])


def test_a_component_filled_to_the_brim():
    graph = graph_of(nx.karate_club_graph())
    potential, mass = vectors(gp.flow_diffusion(graph, {0: 156}, sink="degree"), 34)
    assert mass == pytest.approx(np.diff(graph.adjacency.indptr))
    assert potential.min() == 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_weights_scale_only_the_potentials(scale):
    network = nx.karate_club_graph()
    potential, mass = vectors(gp.flow_diffusion(graph_of(network), {0: 20.5}), 34)
    scaled = vectors(gp.flow_diffusion(graph_of(network, np.full(78, scale)), {0: 20.5}), 34)
    assert scaled[0] * scale == pytest.approx(potential)
    assert scaled[1] == pytest.approx(mass)


@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_attributes_multiply_the_weights(layout):
    random = np.random.default_rng(2)
    graph = graph_of(nx.karate_club_graph(), random.random(78) + 0.1)
    values = random.poisson(0.5, (34, 7))
    factor = np.exp(-0.3 * np.square(values[graph.source] - values[graph.target]).sum(axis=1))
    weighted = gp.Graph.from_circuits(34, graph.source, graph.target, graph.weight * factor)
    assert_optimal(
        weighted, {0: 20.0}, 1, gp.flow_diffusion(graph, {0: 20}, attributes=layout(values), gamma=0.3)
    )


def test_an_unweighted_pair_counts_once():
    repeated = gp.flow_diffusion({"source": [0, 0, 1], "target": [1, 1, 2]}, {0: 2.5}, sink="degree")
    assert repeated == gp.flow_diffusion(nx.path_graph(3), {0: 2.5}, sink="degree")


def test_sinks_by_node_and_as_one_number():
    assert by_node(gp.flow_diffusion(nx.path_graph("ab"), {"a": 4}, sink={"a": 3, "b": 2}), "mass") == {
        "a": 3,
        "b": 1,
    }
    assert gp.flow_diffusion(nx.path_graph(2), {0: 4}, sink=2.5)["mass"].to_pylist() == [2.5, 1.5]


def test_no_sink_is_not_read_as_the_nodes_own_data():
    network = nx.path_graph(3)
    nx.set_node_attributes(network, 5.0, "age")
    with pytest.raises(gp.InputError, match="sink must be"):
        gp.flow_diffusion(network, {0: 2.5}, sink=None)


def test_threads_get_the_same_answers():
    graph = models.block_model([300] * 4, 0.03, 0.002).draw()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda node: gp.flow_diffusion(graph, {node: 400.0}), range(60)))
    assert together == [gp.flow_diffusion(graph, {node: 400.0}) for node in range(60)]


def test_a_graph_is_freed_with_its_layout():
    graph = path(10)
    gp.flow_diffusion(graph, {0: 2})
    alive = weakref.ref(graph)
    del graph
    gc.collect()
    assert alive() is None


def test_no_number_comes_from_a_solve_that_fails(monkeypatch):
    monkeypatch.setattr(
        elimination, "_precondition", lambda factor, ends, weight, supply: (supply, 0 * supply)
    )
    with pytest.raises(gp.ConvergenceError):
        gp.flow_diffusion(path(4, np.array([1, 1e-30, 1])), {0: 2.5})


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({9: 1}, {}, "node 9 is not in the graph"),
        ({-1: 1}, {}, "node -1 is not in the graph"),
        ({0: -1}, {}, "mass of node 0"),
        ({0: np.nan}, {}, "mass of node 0"),
        ({}, {}, "at least one node"),
        (0, {}, "at least one node"),
        ({0: 1}, {"sink": "degre"}, "did you mean 'degree'"),
        ({0: 1}, {"sink": [1, -1, 1]}, "sink of node 1 is negative"),
        ({0: 1}, {"sink": [1, 1]}, "node 2"),
        ({0: 1}, {"gamma": 1}, "together"),
        ({0: 1}, {"attributes": [0, np.nan, 0], "gamma": 1}, "node 1"),
        ({0: 1}, {"attributes": [0, 1, 0], "gamma": -1}, "gamma"),
        ({0: 1e200}, {"sink": 1e200}, "units"),
    ],
)
def test_bad_input(source, options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.flow_diffusion(nx.path_graph(3), source, **options)
