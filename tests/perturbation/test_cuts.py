import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.perturbation.cuts import conductance_bounds, minimum_cut


def weighted_graph(seed, spread, scale=1.0):
    graph, random = nx.gnp_random_graph(9, 0.45, seed=seed), np.random.default_rng(seed)
    nx.set_edge_attributes(
        graph, {edge: scale * random.lognormal(0, spread) for edge in graph.edges}, "weight"
    )
    return graph


def subsets(graph, sizes):
    return [set(side) for size in sizes for side in itertools.combinations(graph, size)]


@given(st.integers(0, 1000), st.sampled_from([0, 1, 20]), st.sampled_from([1e-100, 0.1, 1e100]))
def test_flow_and_cut_match_brute_force_at_any_scale(seed, spread, scale):
    graph = weighted_graph(seed, spread, scale)
    sides = [side for side in subsets(graph, range(1, 9)) if 0 in side and 8 not in side]
    least = min(nx.cut_size(graph, side, weight="weight") for side in sides)
    found = minimum_cut(graph, 0, 8)
    assert found.value == pytest.approx(least, rel=1e-12, abs=0)
    assert nx.cut_size(graph, found.nodes.to_pylist(), weight="weight") == pytest.approx(
        least, rel=1e-12, abs=0
    )
    sent = np.zeros(9)
    for row in found.flows.to_pylist():
        assert abs(row["flow"]) <= graph.edges[row["source"], row["target"]]["weight"] * (1 + 1e-12)
        sent[[row["source"], row["target"]]] += row["flow"], -row["flow"]
    assert sent == pytest.approx([least, *[0] * 7, -least], abs=1e-11 * least)


def test_parallel_circuits_add_and_flows_follow_the_written_direction():
    found = minimum_cut([("b", "a"), ("b", "a"), ("b", "c"), ("b", "c"), ("b", "c")], "a", "c")
    assert found.edges.to_pylist() == [{"source": "b", "target": "a", "weight": 2}]
    assert found.flows["flow"].to_pylist() == [-2, 2]


def test_a_cut_needs_two_known_nodes():
    with pytest.raises(InputError, match="two different"):
        minimum_cut(nx.path_graph(3), 1, "1")
    with pytest.raises(InputError, match="7"):
        minimum_cut(nx.path_graph(3), 1, 7)


@given(st.integers(0, 1000), st.sampled_from([0, 1]))
def test_conductance_lies_between_its_bounds(seed, spread):
    graph = weighted_graph(seed, spread)
    least = min(nx.cut_size(graph, side, weight="weight") / len(side) for side in subsets(graph, range(1, 5)))
    found = conductance_bounds(graph)
    side = found.nodes.to_pylist()
    assert found.lower == pytest.approx(nx.laplacian_spectrum(graph)[1] / 2, abs=1e-9)
    assert found.lower - 1e-9 <= least <= found.upper + 1e-9
    assert 1 <= len(side) <= 4
    assert found.upper == pytest.approx(nx.cut_size(graph, side, weight="weight") / len(side))


@pytest.mark.parametrize(
    ("graph", "conductance"),
    [(nx.cycle_graph(20), 2 / 10), (nx.grid_2d_graph(10, 10), 10 / 50), (nx.hypercube_graph(5), 1)],
)
def test_the_sweep_is_tight_where_lambda2_repeats(graph, conductance):
    assert conductance_bounds(nx.convert_node_labels_to_integers(graph)).upper == pytest.approx(conductance)
