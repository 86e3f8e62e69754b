import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.graph.read import read_graph
from graphpert.perturbation.additions import best_additions, edge_gains
from graphpert.perturbation.deletions import worst_deletions
from graphpert.perturbation.flow_cuts import flow_cuts

KARATE = nx.Graph(nx.karate_club_graph().edges())


def lambda2(graph, added=(), deleted=()):
    changed = nx.MultiGraph(graph)
    changed.add_weighted_edges_from(added)
    changed.remove_edges_from(deleted)
    return np.linalg.eigvalsh(nx.laplacian_matrix(changed).toarray())[1]


def pairs(table):
    return list(zip(table["source"].to_pylist(), table["target"].to_pylist(), strict=True))


def test_gains_match_brute_force():
    candidates = [(16, 26, 1), (0, 1, 2), (5, 33, 0.01), (11, 29, 300), (14, 15, 1)]
    table, before = edge_gains(KARATE, candidates), lambda2(KARATE)
    expected = sorted((lambda2(KARATE, [row]) - before for row in candidates), reverse=True)
    assert table["gain"].to_pylist() == pytest.approx(expected, abs=1e-9)
    assert (table["first_order_gain"].to_numpy() >= table["gain"].to_numpy() - 1e-9).all()


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([1e-9, 1, 1e9]))
def test_each_addition_is_the_best_absent_pair(seed, scale):
    graph = nx.connected_watts_strogatz_graph(16, 4, 0.4, seed=seed)
    plan = best_additions([(a, b, scale) for a, b in graph.edges], 2)
    for pair, level in zip(pairs(plan), plan["lambda2"].to_pylist(), strict=True):
        assert level / scale == pytest.approx(max(lambda2(graph, [(*e, 1)]) for e in nx.non_edges(graph)))
        graph.add_edge(*pair)
        assert level / scale == pytest.approx(lambda2(graph))


def test_the_search_of_a_large_graph_comes_close_to_the_best_pair():
    graph = nx.connected_watts_strogatz_graph(1200, 4, 0.02, seed=1)
    values, vectors = np.linalg.eigh(nx.laplacian_matrix(graph).toarray())
    gain = edge_gains(graph)["gain"][0].as_py()

    def some_pair_gains(amount):
        resolvent = (vectors[:, 1:] / (values[1:] - values[1] - amount)) @ vectors[:, 1:].T
        secular = 1 + resolvent.diagonal() + resolvent.diagonal()[:, None] - 2 * resolvent
        return values[1] + amount < values[2] and secular.min() < 0

    assert some_pair_gains(0.9999 * gain) and not some_pair_gains(1.01 * gain)


def test_a_repeated_lambda2_is_lifted_by_the_second_edge():
    plan = best_additions(nx.cycle_graph(20), 2)
    assert plan["gain"].to_pylist() == pytest.approx(
        [0, lambda2(nx.cycle_graph(20), [(0, 10, 1), (5, 15, 1)]) - lambda2(nx.cycle_graph(20))], abs=1e-9
    )
    assert edge_gains(nx.cycle_graph(20))["gain"].to_numpy() == pytest.approx(0, abs=1e-7)


def test_candidates_between_components_join_them_first():
    graph, candidates = (
        nx.disjoint_union(nx.path_graph(5), nx.path_graph(3)),
        [(0, 4), (0, 5), (2, 6), (5, 7)],
    )
    table = edge_gains(graph, candidates)
    gains = dict(zip(pairs(table), table["gain"].to_pylist(), strict=True))
    assert gains[5, 7] == pytest.approx(2)
    assert gains[2, 6] == pytest.approx(lambda2(graph, [(2, 6, 1)]))
    plan = best_additions(graph, 9, candidates=candidates)
    assert pairs(plan)[0] == (2, 6) and sorted(pairs(plan)) == candidates
    assert plan["lambda2"][-1].as_py() == pytest.approx(lambda2(graph, [(*pair, 1) for pair in candidates]))


def test_nothing_to_add_or_to_delete():
    assert len(edge_gains(nx.complete_graph(4))) == len(best_additions(nx.complete_graph(4), 2)) == 0
    assert len(worst_deletions(nx.path_graph(5), 2, keep_connected=True)) == 0
    assert worst_deletions(nx.path_graph(2), 3)["nodes_cut_off"].to_pylist() == [1]


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_connected_deletions_match_brute_force(seed):
    graph = nx.connected_watts_strogatz_graph(10, 4, 0.4, seed=seed)
    nx.set_edge_attributes(
        graph, dict(zip(graph.edges, np.random.default_rng(seed).uniform(1, 3, 20), strict=True)), "weight"
    )
    levels = [lambda2(graph, deleted=edges) for edges in itertools.combinations(graph.edges, 2)]
    plan = worst_deletions(graph, 2, keep_connected=True)
    assert plan["lambda2"][-1].as_py() == pytest.approx(min(level for level in levels if level > 1e-9))
    assert plan["lambda2"][-1].as_py() == pytest.approx(lambda2(graph, deleted=pairs(plan)))


def test_the_worst_single_deletions_of_the_karate_club():
    assert worst_deletions(KARATE, 1).select(["lambda2", "nodes_cut_off"]).to_pylist() == [
        {"lambda2": 0, "nodes_cut_off": 1}
    ]
    assert worst_deletions(KARATE, 1, keep_connected=True)["lambda2"][0].as_py() == pytest.approx(
        0.4685252 - 0.0794133, abs=1e-6
    )


def test_a_cut_of_several_edges_beats_as_many_bridges():
    graph = nx.disjoint_union(nx.complete_graph(12), nx.complete_graph(10))
    links = [(0, 12), (1, 13), (2, 14)]
    graph.add_edges_from([*links, (3, 30), (4, 31), (5, 32)])
    plan = worst_deletions(graph, 4)
    assert plan["nodes_cut_off"].to_pylist() == [0, 0, 10, 11]
    assert pairs(plan)[:3] == links
    assert plan["lambda2_largest"][-1].as_py() == pytest.approx(lambda2(graph.subgraph({*range(12), 31, 32})))


def test_parallel_circuits_go_one_at_a_time_strongest_first():
    rows = [(0, 1, 2), (0, 1, 5), *((a, b, 1) for a, b in [(1, 2), (1, 2), (1, 2)])]
    assert worst_deletions(rows, 2).select(["weight", "nodes_cut_off"]).to_pydict() == {
        "weight": [5, 2],
        "nodes_cut_off": [0, 1],
    }


def test_faulty_arguments_are_refused():
    with pytest.raises(InputError, match="candidates: node 99"):
        edge_gains(KARATE, [(0, 99)])
    with pytest.raises(InputError, match="candidates: no row"):
        best_additions(KARATE, 1, candidates=[(3, 3)])
    with pytest.raises(InputError, match="weight"):
        edge_gains(KARATE, weight=0)
    with pytest.raises(InputError, match="k must"):
        worst_deletions(KARATE, 0)


def most_cut_off(rows, k):
    nodes = {node for row in rows for node in row}
    left = (nx.Graph(kept) for kept in itertools.combinations(rows, len(rows) - k))
    return len(nodes) - min(max(map(len, nx.connected_components(graph))) for graph in left)


@pytest.mark.parametrize("seed", range(4))
def test_severing_deletions_match_brute_force(seed):
    rows = list(nx.connected_watts_strogatz_graph(14, 2, 0.3, seed=seed).edges)
    rows += [(0, 7), (3, 10), rows[0]]
    assert worst_deletions(rows, 3)["nodes_cut_off"][-1].as_py() == most_cut_off(rows, 3)


def test_a_cut_of_strong_circuits_is_found_although_no_low_eigenvector_shows_it():
    graph = nx.disjoint_union(nx.circulant_graph(200, [1, 2, 3]), nx.complete_graph(7))
    graph.add_edges_from([(0, 200), (1, 201), (2, 202)], weight=50)
    assert worst_deletions(graph, 3)["nodes_cut_off"].to_pylist() == [0, 0, 7]


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_flows_find_a_cut_exactly_when_one_is_small_enough(seed):
    graph = nx.disjoint_union(nx.random_regular_graph(6, 12, seed), nx.random_regular_graph(6, 16, seed))
    graph.add_edges_from(np.random.default_rng(seed).integers([0, 12], [12, 28], (1 + seed % 7, 2)).tolist())
    least, network = nx.edge_connectivity(graph), read_graph(graph)
    assert not flow_cuts(network, least - 1, 0).any()
    assert nx.cut_size(graph, np.flatnonzero(flow_cuts(network, least, 0)[least]).tolist()) == least


def test_a_small_graph_gets_the_best_of_all_plans():
    graph = nx.barabasi_albert_graph(15, 2, seed=18)
    levels = np.array([lambda2(graph, deleted=edges) for edges in itertools.combinations(graph.edges, 3)])
    found = worst_deletions(graph, 3, keep_connected=True)["lambda2"][-1].as_py()
    assert found == pytest.approx(levels[levels > 1e-9].min())


def test_rings_and_paths_fall_into_equal_pieces(monkeypatch):
    monkeypatch.setattr("graphpert.perturbation.deletions._ALL_WORK", 0)
    assert worst_deletions(nx.cycle_graph(30), 3)["nodes_cut_off"][-1].as_py() == 20
    assert worst_deletions(nx.path_graph(40), 3)["nodes_cut_off"][-1].as_py() == 30


def test_a_node_is_left_hanging_by_its_weak_link():
    graph = nx.circulant_graph(40, [1, 2])
    graph.add_weighted_edges_from([(40, 0, 30), (40, 1, 30), (40, 2, 30), (40, 3, 1e-3)])
    assert pairs(worst_deletions(graph, 3, keep_connected=True)) == [(0, 40), (1, 40), (2, 40)]
