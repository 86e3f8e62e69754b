import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import graphpert as gp
from graphpert.chatter.colored import merge_rows, read_colored
from graphpert.chatter.counting import planes_are_quicker, tally
from graphpert.chatter.simulate import draw_graph, is_dense, simulate_counts


def paint(graph, n_colors, seed=0):
    rng = np.random.default_rng(seed)
    for edge in graph.edges:
        graph.edges[edge]["color"] = int(rng.integers(n_colors))
    return graph


def by_networkx(graph, q):
    colors = sorted({color for *_, color in graph.edges(data="color")})
    found = Counter()
    for clique in itertools.takewhile(lambda clique: len(clique) <= q, nx.enumerate_all_cliques(graph)):
        if len(clique) == q:
            seen = Counter(graph.edges[pair]["color"] for pair in itertools.combinations(clique, 2))
            found[tuple(seen[color] for color in colors)] += 1
    return found


def matrix_counts(n, n_colors, source, target, color):
    """Triangles by class, degrees and neighbourhood counts, from SciPy's sparse products."""
    low, high = np.minimum(source, target), np.maximum(source, target)
    planes = [
        sp.csr_array((np.ones((color == c).sum(), int), (low[color == c], high[color == c])), shape=(n, n))
        for c in range(n_colors)
    ]
    triangles = dict.fromkeys(itertools.combinations_with_replacement(range(n_colors), 3), 0)
    for a, b in itertools.product(range(n_colors), repeat=2):
        closed = np.bincount(color, (planes[a] @ planes[b])[low, high], n_colors)
        for c in range(n_colors):
            triangles[tuple(sorted((a, b, c)))] += closed[c]
    upper = sum(planes)
    around = upper + upper.T + sp.eye_array(n, dtype=int)
    degrees = [plane.sum(axis=0) + plane.sum(axis=1) for plane in planes]
    inside = [((around @ plane) * around).sum(axis=1) for plane in planes]
    return list(triangles.values()), np.transpose(degrees), np.transpose(inside)


@given(st.integers(5, 22), st.floats(0.3, 1), st.sampled_from([1, 2, 3, 12, 90]), st.integers(0, 99))
def test_counts_match_networkx(n, p, n_colors, seed):
    graph = nx.gnp_random_graph(n, p, seed)
    graph.add_edge(0, 1)
    paint(graph, n_colors, seed)
    for q in (2, 3, 4):
        assert gp.clique_counts(graph, q=q) == by_networkx(graph, q)


@pytest.mark.parametrize("q", [3, 4])
def test_a_sparse_graph_with_hubs(q):
    graph = paint(nx.powerlaw_cluster_graph(600, 4, 0.7, seed=1), 3)
    assert gp.clique_counts(graph, q=q) == by_networkx(graph, q)


def test_more_classes_than_the_first_table_holds():
    graph = paint(nx.complete_graph(20), 40)
    counts = gp.clique_counts(graph, q=4)
    assert len(counts) > 4096
    assert counts == by_networkx(graph, 4)


def test_colours_are_in_sorted_order_and_absent_classes_count_zero():
    edges = pa.table({"source": ["a", "b", "c"], "target": ["b", "c", "a"], "color": ["red", "red", "blue"]})
    counts = gp.clique_counts(edges)
    assert counts == {(1, 2): 1}
    assert counts[3, 0] == 0
    assert gp.clique_counts(edges, q=4) == {}


def test_a_graph_without_colours_has_one():
    assert gp.clique_counts(nx.complete_graph(30), q=4) == {(6,): math.comb(30, 4)}


def test_other_clique_sizes_are_refused():
    with pytest.raises(gp.InputError, match="2, 3 or 4"):
        gp.clique_counts(nx.complete_graph(5), q=5)


def test_a_pair_takes_its_most_frequent_colour_then_the_first():
    rows = [(0, 1, "b"), (1, 0, "b"), (0, 1, "a"), (1, 2, "c"), (2, 1, "b"), (2, 2, "a"), (2, 3, None)]
    rows += [(3, 4, None), (3, 4, None), (3, 4, "c")]
    graph = read_colored(pa.table(list(map(list, zip(*rows, strict=True))), ["source", "target", "color"]))
    assert [graph.colors[color] for color in graph.color] == ["b", "b", None, "c"]
    assert graph.mixed_pairs == 2


def test_pairs_too_large_to_share_a_word_with_their_colour():
    pairs, colors, mixed = merge_rows(np.array([2**62, 5, 2**62, 2**62]), np.array([3, 1, 3, 0]), 4)
    assert (pairs.tolist(), colors.tolist(), mixed.tolist()) == ([5, 2**62], [1, 3], [False, True])


def test_the_order_of_classes():
    assert gp.clique_classes(2, 3).tolist() == [[3, 0], [2, 1], [1, 2], [0, 3]]
    assert gp.clique_classes(3, 2).tolist() == np.eye(3).tolist()


@pytest.mark.parametrize(
    ("n", "p", "n_colors", "by_planes"),
    [
        (65, 0.5, 3, True),
        (530, 0.1, 2, True),
        (1100, 0.02, 4, False),
        (300, 0.01, 5, False),
        (2600, 0.007, 3, False),
        (1024, 0.03, 6, False),
        (3500, 0.005, 3, False),
        (600, 0.15, 10, False),
        (90, 0.5, 30, False),
    ],
)
def test_both_methods_match_matrix_products(n, p, n_colors, by_planes):
    rng = np.random.default_rng(n)
    source, target = rng.permutation(n)[np.array(np.nonzero(np.triu(rng.random((n, n)) < p, 1)))].astype(
        np.int32
    )
    color = rng.integers(n_colors, size=len(source), dtype=np.int32)
    assert planes_are_quicker(n, n_colors, len(source)) == by_planes
    expected = matrix_counts(n, n_colors, source, target, color)
    for found, wanted in zip(tally(n, n_colors, source, target, color), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("model", "dense"),
    [
        (gp.ChatterModel(100, (60, 20, 20), (40, 20, 40), 10), True),
        (gp.ChatterModel(1030, (0.1, 0.15), (0.5, 0.4), 33, "fixed"), True),
        (gp.ChatterModel(120, (0.2,) * 11), True),
        (gp.ChatterModel(2000, (80, 10, 10), (40, 20, 40), 30), False),
        (gp.ChatterModel(2500, (14, 0.5, 0.3), (1, 1, 1), 20), False),
        (gp.ChatterModel(3000, (0.003, 0.004), (0.5, 0.5), 40, "kidney-egg"), False),
    ],
)
def test_a_replicate_counts_the_graph_that_it_drew(model, dense):
    assert is_dense(model) == dense
    weights = np.array([np.ones(model.n_colors), np.arange(model.n_colors) - 0.5])
    counts = simulate_counts(model, 7, 0, 3, degree_weights=weights, scan_weights=weights, degrees=True)
    graph = draw_graph(model, 7, 2)
    triangles, degrees, inside = matrix_counts(
        model.n, model.n_colors, graph.source, graph.target, graph.color
    )
    assert counts.size[2].tolist() == (degrees.sum(axis=0) / 2).tolist()
    assert counts.degrees[2].tolist() == degrees.tolist()
    assert counts.triangles[2].tolist() == triangles
    assert counts.max_degree[2].tolist() == (degrees @ weights.T).max(axis=0).tolist()
    assert counts.scan[2].tolist() == (inside @ weights.T).max(axis=0).tolist()
