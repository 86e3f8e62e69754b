import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.perturbation.clustering import spectral_clustering
from graphpert.perturbation.kmeans import kmeans


def groups(found):
    members = {}
    for row in found.nodes.to_pylist():
        members.setdefault(row["cluster"], set()).add(row["node"])
    return [members[cluster] for cluster in sorted(members)]


def ratio_cut(graph, parts):
    return sum(nx.cut_size(graph, part, weight="weight") / len(part) for part in parts)


def test_planted_blocks_are_found_largest_first():
    graph = nx.random_partition_graph([20, 40, 30], 0.6, 0.01, seed=1)
    found = spectral_clustering(graph, clusters=3)
    assert groups(found) == [set(range(20, 60)), set(range(60, 90)), set(range(20))]
    assert found.ratio_cut == pytest.approx(ratio_cut(graph, groups(found)))
    assert found.lower_bound == pytest.approx(nx.laplacian_spectrum(graph)[:3].sum())


@given(st.integers(0, 1000))
def test_no_partition_beats_the_bound(seed):
    graph = nx.gnp_random_graph(7, 0.6, seed=seed)
    sides = [set(side) for size in (1, 2, 3) for side in itertools.combinations(graph, size)]
    best = min(ratio_cut(graph, [side, set(graph) - side]) for side in sides)
    found = spectral_clustering(graph)
    assert found.lower_bound - 1e-9 <= best <= found.ratio_cut + 1e-9


@pytest.mark.parametrize("clusters", [2, 5, 9])
def test_node_order_and_weight_scale_do_not_matter(clusters):
    graph, order = nx.random_geometric_graph(150, 0.16, seed=3), np.random.default_rng(0).permutation(150)
    shuffled = nx.Graph((order[a], order[b], {"weight": 1e-7}) for a, b in graph.edges)
    expected = {
        frozenset(order[list(part)]) for part in groups(spectral_clustering(graph, clusters=clusters))
    }
    assert set(map(frozenset, groups(spectral_clustering(shuffled, clusters=clusters)))) == expected


def test_a_repeated_eigenvalue_gives_the_best_cut_of_a_square():
    square = nx.convert_node_labels_to_integers(nx.grid_2d_graph(8, 8))
    assert spectral_clustering(square).ratio_cut == pytest.approx(2 * 8 / 32)


def test_components_are_clusters_before_anything_is_cut():
    graph = nx.disjoint_union_all([nx.path_graph(3), nx.barbell_graph(5, 0), nx.path_graph(2)])
    assert groups(spectral_clustering(graph)) == [set(range(3, 13)), {0, 1, 2, 13, 14}]
    assert spectral_clustering(graph, clusters=3).ratio_cut == 0
    assert spectral_clustering(graph, clusters=4).ratio_cut == pytest.approx(2 / 5)


@pytest.mark.parametrize("graph", [nx.complete_graph(6), nx.star_graph(5), nx.cycle_graph(6)])
def test_every_count_gives_that_many_clusters(graph):
    for clusters in range(1, 7):
        assert len(groups(spectral_clustering(graph, clusters=clusters))) == clusters
    for wrong in (0, 7, 2.5):
        with pytest.raises(InputError, match="clusters"):
            spectral_clustering(graph, clusters=wrong)


@given(st.integers(0, 1000), st.integers(2, 8))
def test_kmeans_ends_with_every_point_at_its_nearest_centre(seed, clusters):
    points = np.random.default_rng(seed).normal(size=(200, 3))
    labels = kmeans(points, clusters)
    centres = np.array([points[labels == cluster].mean(axis=0) for cluster in range(clusters)])
    assert np.array_equal(labels, np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_a_cube_is_cut_along_its_axes_in_any_node_order(seed):
    edges = np.array(nx.convert_node_labels_to_integers(nx.hypercube_graph(5)).edges)
    rows = np.random.default_rng(seed).permutation(32)[edges].tolist()
    assert [spectral_clustering(rows, clusters=k).ratio_cut for k in (2, 3, 4)] == pytest.approx([2, 5, 8])
