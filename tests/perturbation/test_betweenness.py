import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.errors import ConvergenceError, InputError
from graphpert.graph import models
from graphpert.perturbation.betweenness import (
    betweenness_agreement,
    current_flow_betweenness,
    shortest_path_betweenness,
)

MEASURES = [current_flow_betweenness, shortest_path_betweenness]


def by_edge(table):
    return {frozenset((row["source"], row["target"])): row["betweenness"] for row in table.to_pylist()}


def sparse_graph(seed, weights):
    """Several components, with bridges and cycles."""
    graph, random = nx.gnm_random_graph(24, 28, seed=seed), np.random.default_rng(seed)
    for _, _, data in graph.edges(data=True):
        length = {"equal": 1, "ties": random.integers(1, 4), "spread": random.lognormal(0, 2)}[weights]
        data.update(length=length, weight=0.7 / length)
    return graph


def test_a_path_has_the_known_currents():
    assert current_flow_betweenness(nx.path_graph(4))["betweenness"].to_pylist() == [3, 4, 3]


@given(st.integers(0, 1000), st.sampled_from(["equal", "ties", "spread"]))
def test_both_match_networkx(seed, weights):
    graph, currents = sparse_graph(seed, weights), {}
    paths = nx.edge_betweenness_centrality(graph, normalized=False, weight="length")
    assert by_edge(shortest_path_betweenness(graph)) == pytest.approx(
        {frozenset(e): x for e, x in paths.items()}
    )
    for nodes in nx.connected_components(graph):
        if len(nodes) > 1:
            part = nx.Graph(graph.subgraph(nodes))
            halves = nx.edge_current_flow_betweenness_centrality(part, normalized=False, weight="weight")
            currents |= {frozenset(edge): 2 * half for edge, half in halves.items()}
    assert by_edge(current_flow_betweenness(graph)) == pytest.approx(currents)


def test_parallel_circuits_conduct_together_but_are_no_shorter():
    rows = [(0, 1), (0, 1), (0, 1), (1, 2), (2, 3), (3, 0)]
    summed = [(0, 1, 3), (1, 2, 1), (2, 3, 1), (3, 0, 1)]
    assert by_edge(current_flow_betweenness(rows)) == pytest.approx(by_edge(current_flow_betweenness(summed)))
    assert set(by_edge(shortest_path_betweenness(rows)).values()) == {2}


@pytest.mark.parametrize("samples", ["exact", 200])
def test_more_paths_than_a_float_can_count(samples):
    diamonds = 1100  # a chain with 2¹¹⁰⁰ shortest paths from end to end
    rows = [(3 * i + end, 3 * i + side) for i in range(diamonds) for side in (1, 2) for end in (0, 3)]
    found = by_edge(shortest_path_betweenness(rows, samples=samples))[frozenset((1650, 1651))]
    left, right = 1651, 3 * diamonds + 1 - 1653
    expected = left * right / 2 + left + 0.5
    assert found == pytest.approx(expected, rel=1e-9 if samples == "exact" else 0.15)


@pytest.mark.parametrize("measure", MEASURES)
def test_samples_are_unbiased_and_their_errors_honest(measure):
    graph = models.random_geometric(500, mean_degree=7).draw(seed=1)
    exact = measure(graph)["betweenness"].to_numpy()
    tables = [measure(graph, samples=64, seed=seed) for seed in range(20)]
    values, errors = (
        np.array([table[name] for table in tables]) for name in ("betweenness", "betweenness_se")
    )
    assert values.sum(axis=1).mean() == pytest.approx(exact.sum(), rel=0.08)
    assert np.mean(np.abs(values - exact) <= 2 * errors + 1e-9) > 0.93
    least = 0.25 if measure is shortest_path_betweenness else 0.5  # its errors are on the safe side
    assert least < np.square(values - exact).sum() / np.square(errors).sum() < 2
    assert measure(graph, samples=64, seed=0) == tables[0] != tables[1]


def test_agreement_follows_its_formula():
    graph = nx.random_geometric_graph(40, 0.3, seed=2)
    fiedler = np.linalg.eigh(nx.laplacian_matrix(graph).toarray())[1][:, 1]
    paths = nx.edge_betweenness_centrality(graph, normalized=False)
    p, b = np.array(
        sorted((((fiedler[u] - fiedler[v]) ** 2, x) for (u, v), x in paths.items()), reverse=True)
    ).T
    rows = [row for row in betweenness_agreement(graph).to_pylist() if row["measure"] == "shortest-path"]
    assert [row["top"] for row in rows[:50]] == list(range(1, 51))
    assert rows[-1]["top"] == len(p) and rows[-1]["overlap"] == 1
    for row in rows:
        top = slice(row["top"])
        assert row["rho"] == pytest.approx(p[top] @ b[top] / np.linalg.norm(p[top]) / np.linalg.norm(b[top]))
        assert row["rho_se"] == 0
    assert rows[9]["overlap"] == np.mean(b[:10] >= np.sort(b)[-10])


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("samples", ["all", 0, 2.5])
def test_wrong_samples_are_refused(measure, samples):
    with pytest.raises(InputError, match="samples"):
        measure(nx.cycle_graph(4), samples=samples)


@pytest.mark.parametrize("samples", ["exact", 16])
def test_currents_survive_negligible_links_and_any_scale_but_never_come_out_swamped(samples):
    def ring(scale, extra):
        return [*((node, (node + 1) % 20, scale) for node in range(20)), *extra]

    plain = by_edge(current_flow_betweenness(ring(1, []), samples=samples))
    found = by_edge(current_flow_betweenness(ring(1e200, [(0, 10, 1e170)]), samples=samples))
    assert found == pytest.approx(plain | {frozenset((0, 10)): 0}, abs=1e-9)
    with pytest.raises(ConvergenceError, match="orders of magnitude"):
        current_flow_betweenness(ring(1, [(0, 10, 1e17)]), samples=samples)


def test_lengths_below_rounding_do_not_lose_paths():
    rows = [(0, 1, 1e20), (1, 2, 1e20), (0, 2, 1e20), (2, 3, 1), (3, 4, 1), (4, 0, 0.3)]
    assert by_edge(shortest_path_betweenness(rows))[frozenset((2, 3))] == pytest.approx(6)


@pytest.mark.parametrize(
    "graph",
    [nx.barabasi_albert_graph(2000, 2, seed=1), nx.connected_watts_strogatz_graph(2000, 4, 0.02, seed=1)],
)
def test_path_errors_allow_for_the_roots_that_a_sample_missed(graph):
    exact = shortest_path_betweenness(graph)["betweenness"].to_numpy()
    tables = [shortest_path_betweenness(graph, samples=128, seed=seed).to_pydict() for seed in range(4)]
    covered = np.array(
        [np.abs(t["betweenness"] - exact) <= 2 * np.array(t["betweenness_se"]) for t in tables]
    )
    assert covered.mean() > 0.93 and covered[:, np.argsort(exact)[-100:]].mean() > 0.93
