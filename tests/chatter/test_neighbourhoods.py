import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from graphpert.chatter.neighbourhoods import neighbourhood_counts


def counts_of(n, arcs, directed, weight=None):
    tail, head = np.array(arcs, np.int32).reshape(-1, 2).T.copy()
    return neighbourhood_counts(n, tail, head, np.ones(len(tail)) if weight is None else weight, directed)


@given(st.integers(1, 90), st.floats(0, 0.3), st.booleans(), st.integers(0, 1000))
def test_counts_are_the_sizes_of_ego_graphs(n, p, directed, seed):
    graph = nx.gnp_random_graph(n, p * p, seed=seed, directed=directed)
    counts = counts_of(n, list(graph.edges), directed)
    for v in graph:
        assert counts[v].tolist() == [len(graph[v]), *(nx.ego_graph(graph, v, k).size() for k in (1, 2))]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("hubs", [1, 3, 20])
def test_weighted_counts_around_overlapping_hubs(directed, hubs):
    random, n = np.random.default_rng(hubs), 900
    joined = random.random((n, n)) < 0.002
    joined[:hubs] |= random.random((hubs, n)) < 0.6 / np.sqrt(np.arange(1, hubs + 1))[:, None]
    joined[:, :hubs] |= random.random((n, hubs)) < 0.4 / hubs**0.5
    np.fill_diagonal(joined, False)
    arcs = np.argwhere(joined if directed else np.triu(joined))
    weight = random.random(len(arcs))
    matrix = sp.csr_array((weight, arcs.T), shape=(n, n))
    out = matrix if directed else matrix + matrix.T
    step = ((out + sp.eye_array(n)) > 0).astype(float)
    expected = [out.sum(axis=1)]
    for reach in (step.toarray(), (step @ step).toarray() > 0):
        expected.append(((reach @ matrix) * reach).sum(axis=1))
    np.testing.assert_allclose(counts_of(n, arcs, directed, weight), np.transpose(expected), atol=1e-8)


def test_two_hubs_of_half_a_million_do_not_cost_the_square():
    leaves = np.arange(2, 500_002)
    arcs = np.concatenate([np.column_stack((np.full(len(leaves), hub), leaves)) for hub in (0, 1)])
    counts = counts_of(500_002, arcs, False)
    assert (counts[2:] == (2, 2, 1_000_000)).all()
    assert (counts[:2] == (500_000, 500_000, 1_000_000)).all()
