import networkx as nx
import numpy as np
import pytest

from graphpert.errors import InputError
from graphpert.perturbation.changes import spectral_changes

GRAPHS = {
    "simple": nx.karate_club_graph(),
    "repeated": nx.cycle_graph(12),
    "in pieces": nx.disjoint_union_all([nx.path_graph(5), nx.lollipop_graph(4, 4)]),
    "large": nx.connected_watts_strogatz_graph(700, 4, 0.1, seed=1),
    "large and repeated": nx.convert_node_labels_to_integers(nx.grid_2d_graph(20, 20)),
    "large, in pieces": nx.disjoint_union(nx.path_graph(7), nx.random_regular_graph(3, 400, seed=1)),
}


def laplacian(graph):
    return nx.laplacian_matrix(graph, range(len(graph))).toarray().astype(float)


def incidence(n, a, b):
    vector = np.zeros(n)
    vector[[a, b]] = 1, -1
    return np.outer(vector, vector)


@pytest.mark.parametrize("name", GRAPHS)
def test_first_order_is_the_derivative_and_exact_is_the_changed_graph(name):
    graph = GRAPHS[name]
    n, edges, k = len(graph), list(graph.edges(data="weight", default=1)), 5
    gone, scaled = edges[1], edges[-2]
    found = spectral_changes(
        graph, deleted=[gone[:2]], added=[(2, n - 4, 0.7)], reweighted=[(*scaled[:2], 2.5)], k=k, exact=True
    )
    change = 0.7 * incidence(n, 2, n - 4) - gone[2] * incidence(n, *gone[:2])
    change += (2.5 - scaled[2]) * incidence(n, *scaled[:2])

    def eigenpairs(step):
        values, vectors = np.linalg.eigh(laplacian(graph) + step * change)
        return values[:k], vectors[:, :k] * np.sign((vectors[:, :k] * found.vectors).sum(axis=0))

    step = 1e-5
    (values, vectors), (further_values, further) = eigenpairs(step), eigenpairs(2 * step)
    assert found.values == pytest.approx(2 * values - further_values, abs=1e-7)
    assert found.value_changes == pytest.approx((further_values - values) / step, abs=1e-4)
    assert found.vectors == pytest.approx(2 * vectors - further, abs=1e-5)
    assert found.vector_changes == pytest.approx((further - vectors) / step, rel=0.02, abs=5e-3)
    after = laplacian(graph) + change
    assert found.exact_values == pytest.approx(np.linalg.eigvalsh(after)[:k], abs=1e-9)
    assert after @ found.exact_vectors == pytest.approx(found.exact_vectors * found.exact_values, abs=1e-6)
    assert ((found.exact_vectors * (found.vectors + found.vector_changes)).sum(axis=0) >= 0).all()


def test_a_complete_graph_without_two_disjoint_edges():
    found = spectral_changes(nx.complete_graph(10), deleted=[(0, 1), (2, 3)], exact=True)
    assert found.value_changes == pytest.approx([0, -2, -2, 0], abs=1e-9)
    assert found.exact_vectors == pytest.approx(found.vectors + found.vector_changes, abs=1e-9)


def test_a_bridge_of_the_karate_club():
    found = spectral_changes(nx.Graph(nx.karate_club_graph().edges()), deleted=[(11, 0)], k=2, exact=True)
    assert found.value_changes[1] == pytest.approx(-0.0097724, abs=1e-7)
    assert found.exact_values[1] == 0


def test_a_row_deletes_one_circuit_and_a_weight_of_zero_deletes_all():
    rows = [(0, 1, 3), (0, 1, 1), (1, 2, 1)]
    assert spectral_changes(rows, deleted=[(1, 0)], exact=True).exact_values == pytest.approx([0, 1, 3])
    for change in ({"deleted": [(0, 1), (1, 0)]}, {"reweighted": [(0, 1, 0)]}):
        assert spectral_changes(rows, **change, exact=True).exact_values == pytest.approx([0, 0, 2])


def test_isolated_nodes_by_the_thousand_cost_nothing():
    graph = nx.empty_graph(50_000)
    graph.add_edges_from([(0, 1), (1, 2)])
    found = spectral_changes(graph, added=[(2, 49_999)], k=3, exact=True)
    assert found.vectors.T @ found.vectors == pytest.approx(np.eye(3))
    assert not found.value_changes.round(12).any() and not found.exact_values.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"deleted": [(0, 2)]}, "no edge 0–2"),
        ({"deleted": [(0, 1), (0, 1)]}, "0–1 is listed more often"),
        ({"added": [(0, 9)]}, "added: node 9"),
        ({"reweighted": [(0, 1)]}, "needs a weight"),
        ({"reweighted": [(0, 1, 2), (1, 0, 3)]}, "more than once"),
        ({"reweighted": [(0, 1, -2)]}, "negative"),
        ({"deleted": [(0, 1)], "reweighted": [(0, 1, 2)]}, "both"),
        ({"k": 0}, "k must"),
    ],
)
def test_faulty_changes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        spectral_changes(nx.path_graph(3), **change)
