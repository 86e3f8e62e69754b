import networkx as nx
import numpy as np
import pytest

from graphpert.chatter.groups import busy_group, densest_group, tight_group


def ends(graph):
    return np.array(graph.edges, np.int32).T.copy()


@pytest.mark.parametrize("size", [7, 59, 60, 61, 200])
def test_a_clique_is_named_whole(size):
    graph = nx.gnm_random_graph(1000, 1500, seed=size)
    graph.add_edges_from(nx.complete_graph(size).edges)
    assert sorted(densest_group(*ends(graph), np.ones(graph.size()))) == list(range(size))
    group, log_odds = tight_group(1000, *ends(graph))
    assert sorted(group) == list(range(size))
    assert log_odds > 20


def test_a_star_is_named_whole_with_its_hub_first():
    assert densest_group(*ends(nx.star_graph(80)), np.ones(80)).tolist() == list(range(81))


def test_edges_of_no_weight_name_nobody():
    assert not len(densest_group(*ends(nx.complete_graph(5)), np.zeros(10)))


def test_busy_vertices_are_those_beyond_the_nulls_tail():
    degree = np.random.default_rng(0).poisson(10, 300)
    degree[[7, 8, 9]] = 31, 5000, 30
    assert busy_group(degree, 300, 10, 10).tolist() == [8]
    degree[8] = 33
    assert busy_group(degree, 300, 10, 10).tolist() == [8, 7, 9]


def test_a_very_busy_group_is_named_whole():
    degree = np.random.default_rng(0).poisson(4, 100)
    degree[:10] = 35, 33, 30, 29, 27, 26, 25, 22, 19, 17
    assert busy_group(degree, 100, 4, 4.4).tolist() == list(range(10))


def test_a_degree_within_rounding_of_the_mean_is_no_error():
    degree = np.array([9, 8, 5, 4, 4, 3, 3, 2, 2, 1])
    for mean in 7.5 * (1 + np.arange(-40, 41) * 2.0**-52):
        assert busy_group(degree, 10, mean, 5.0)[0] == 0
