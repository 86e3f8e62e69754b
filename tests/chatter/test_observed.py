import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.chatter.closure import closure
from graphpert.chatter.colored import read_colored
from graphpert.chatter.models import ChatterModel
from graphpert.chatter.nulls import DegreeNull, fit_dirichlet
from graphpert.chatter.observed import chatter_test
from graphpert.chatter.simulate import draw_graph
from graphpert.chatter.swaps import add_pairs, pair_set, swap_edges
from graphpert.errors import InputError
from graphpert.streams import open_stream

GROUP = [103, 114, 115, 135, 165, 179, 189, 192]
NULL = (60, 20, 20)


def with_hubs(seed, colors="ab"):
    random = np.random.default_rng(seed)
    graph = nx.expected_degree_graph(60 * np.arange(1, 201) ** -0.6, seed=seed, selfloops=False)
    nx.set_edge_attributes(
        graph, dict(zip(graph.edges, random.choice(list(colors), graph.size()), strict=True)), "color"
    )
    return graph


def degrees(graph):
    return Counter(zip([*graph.source, *graph.target], [*graph.color] * 2, strict=True))


@given(st.integers(0, 1000), st.floats(0.05, 1))
def test_draws_are_simple_and_keep_each_degree_in_each_colour(seed, p):
    graph = nx.gnp_random_graph(15, p, seed=seed)
    nx.set_edge_attributes(graph, {(u, v): (u * v + seed) % 3 for u, v in graph.edges}, "color")
    colored = read_colored(graph)
    assert degrees(DegreeNull(colored, seed).draw(3)) == degrees(colored)


def test_swaps_reach_all_70_two_regular_graphs_on_six_vertices_equally_often():
    ends = np.array([range(6), [1, 2, 3, 4, 5, 0]], np.int32)
    (pairs, shift), stream, seen = pair_set(6, 6), open_stream(1, 0), Counter()
    add_pairs(ends, 6, pairs, shift)
    for _ in range(7000):
        swap_edges(stream, ends, np.array([0, 6]), 6, pairs, shift, 20)
        seen[pairs.tobytes()] += 1
    assert len(seen) == 70
    assert sum((count - 100) ** 2 / 100 for count in seen.values()) < 112  # χ² with 69 degrees, at 0.1%


def test_both_pair_sets_give_the_same_draws():
    results = []
    for n in (30, 100_000):
        ends = np.array(nx.gnm_random_graph(30, 150, seed=1).edges, np.int32).T.copy()
        pairs, shift = pair_set(n, 150)
        assert (shift > 0) == (n > 30)
        add_pairs(ends, n, pairs, shift)
        swap_edges(open_stream(1, 0), ends, np.array([0, 50, 150]), n, pairs, shift, 50)
        results.append(ends.tolist())
    assert results[0] == results[1]


def test_closure_follows_its_formula():
    graph = nx.karate_club_graph()
    values = closure(34, *np.array(graph.edges, np.int32).T.copy())
    for v, t in nx.triangles(graph).items():
        mu = (
            sum((graph.degree[a] - 1) * (graph.degree[b] - 1) for a, b in itertools.combinations(graph[v], 2))
            / 156
        )
        assert values[v] == pytest.approx((t * np.log(t / mu) - t + mu) / (1 + 0.02 * mu) if t > mu else 0)


def test_hubs_raise_no_false_alarms_by_default_but_do_under_the_fitted_null():
    results = [chatter_test(with_hubs(seed), replicates=19, seed=seed) for seed in range(100)]
    assert sum(result.pvalue <= 0.05 for result in results) <= 10
    assert 0.4 < np.mean([result.pvalue for result in results]) < 0.65
    assert sum(result.fitted.pvalue <= 0.05 for result in results) > 30


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_group_is_found_and_named(seed):
    graph = with_hubs(seed)
    graph.add_edges_from(itertools.combinations(GROUP, 2), color="b")
    result = chatter_test(graph, replicates=199, seed=1)
    assert (result.pvalue, sorted(result.nodes), result.null) == (0.005, GROUP, "degrees")
    assert result.fitted.null == "fitted"


def test_a_group_that_differs_only_in_colour_is_found():
    graph = nx.gnp_random_graph(150, 0.5, seed=1)
    rare = np.random.default_rng(0).random((150, 150)) < 0.1
    rare[:20, :20] = True
    nx.set_edge_attributes(graph, {edge: "rare" if rare[edge] else "usual" for edge in graph.edges}, "color")
    result = chatter_test(graph, replicates=199)
    assert (result.pvalue, result.color) == (0.005, "rare")
    assert len(set(result.nodes) ^ set(range(20))) <= 2


def test_a_given_null_holds_its_level_and_finds_the_papers_chatter():
    def rejected(model):
        results = [
            chatter_test(draw_graph(model, 5, i), null=NULL, replicates=99, seed=i) for i in range(150)
        ]
        assert results[0].fitted is None
        return [result for result in results if result.pvalue <= 0.05]

    assert len(rejected(ChatterModel(100, NULL))) <= 15
    found = rejected(ChatterModel(100, NULL, (40, 20, 40), 10))
    assert len(found) > 80
    assert np.mean([result.color == 2 for result in found]) > 0.7
    assert np.mean([result.nodes[0] >= 90 for result in found]) > 0.6


@pytest.mark.parametrize(
    "model",
    [
        ChatterModel(100, NULL, (10, 10, 80), 10),
        ChatterModel(100, NULL, (20, 20, 60), 20),
        ChatterModel(100, (80, 20), (25, 75), 10),
    ],
)
def test_the_fit_does_not_absorb_a_busy_group(model):
    results = [chatter_test(draw_graph(model, 5, i), replicates=39, seed=i).fitted for i in range(20)]
    assert sum(result.pvalue <= 0.05 for result in results) >= 17
    assert np.mean([np.mean(np.array(result.nodes) >= model.n - model.m) for result in results]) > 0.8


def test_the_fit_does_not_absorb_a_giant_hub():
    graph = nx.expected_degree_graph(700 * np.arange(1, 501) ** -0.9, seed=1, selfloops=False)
    fitted = chatter_test(graph, replicates=39).fitted
    assert (fitted.pvalue, fitted.nodes[0]) == (0.025, 0)


@pytest.mark.parametrize("null", [NULL, (6, 1, 3)])
def test_the_fitted_null_holds_its_level(null):
    model = ChatterModel(100, null)
    results = [chatter_test(draw_graph(model, 5, i), replicates=19, seed=i).fitted for i in range(150)]
    assert sum(result.pvalue <= 0.05 for result in results) <= 15


def test_observed_statistics_match_networkx():
    graph = with_hubs(0)
    rows = chatter_test(graph, null=NULL, replicates=1).statistics.to_pylist()
    assert len(rows) == 12
    for row in rows:
        layer = graph.edge_subgraph(e for e in graph.edges if row["color"] in (None, graph.edges[e]["color"]))
        expected = {
            "size": layer.size,
            "triangles": lambda: sum(nx.triangles(layer).values()) / 3,  # noqa: B023
            "max_degree": lambda: max(degree for _, degree in layer.degree),  # noqa: B023
            "scan": lambda: max(layer.subgraph([v, *graph[v]]).size() for v in graph),  # noqa: B023
        }
        assert row["observed"] == expected[row["statistic"]]()


def test_the_fit_recovers_a_model():
    fitted = fit_dirichlet(draw_graph(ChatterModel(2000, (6, 1, 3)), 1, 0), 2000)
    assert fitted.null == pytest.approx((6, 1, 3), rel=0.1)


def test_more_replicates_extend_the_same_draws():
    few, many = (chatter_test(with_hubs(0), replicates=count, seed=3) for count in (20, 200))
    assert np.array_equal(few.draws, many.draws[:20])
    assert np.array_equal(few.fitted.draws, many.fitted.draws[:20])
    assert not np.array_equal(few.draws, chatter_test(with_hubs(0), replicates=20, seed=4).draws)


@pytest.mark.parametrize(
    "graph", [nx.empty_graph(5), nx.path_graph(2), nx.star_graph(30), nx.complete_graph(6)]
)
def test_a_graph_that_its_degrees_fix_gives_p_1(graph):
    assert chatter_test(graph, replicates=19).pvalue == 1


def test_absent_colours_and_vertices_count_under_a_given_null():
    edges = pa.table({"source": [0, 1], "target": [1, 2], "color": [2, 2]})
    result = chatter_test(edges, null=NULL, n=100, replicates=19)
    sizes = [row for row in result.statistics.to_pylist() if row["statistic"] == "size"]
    assert [(row["color"], row["observed"]) for row in sizes] == [(None, 2), ("1", 0), ("2", 2)]
    assert sizes[0]["null_mean"] == pytest.approx(4950 * 0.08, rel=0.1)


def test_a_null_with_colours_needs_a_graph_with_colours():
    with pytest.raises(InputError, match="the graph has none: name their column"):
        chatter_test(nx.path_graph(5), null=NULL)


def test_layers_on_one_pair(data):
    path = data / "communications" / "aucs_edges.csv"
    graph = read_colored(path, color="layer")
    assert (graph.n_edges, graph.mixed_pairs) == (353, 174)
    result = chatter_test(path, color="layer", replicates=99)
    assert result.pvalue == 0.01
    assert 4 <= len(result.nodes) <= 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"null": [60, 20]}, r"needs 3: one for no edge, then one for each of its colours \(a, b\)"),
        ({"null": [60, -1, 20]}, "not negative"),
        ({"null": "60,20,20"}, "list of numbers"),
        ({"null": 60}, "list of numbers"),
        ({"n": 5}, "has 200 vertices"),
        ({"n": 200.5}, "whole number"),
        ({"replicates": 0}, "at least 1"),
        ({"replicates": 10**12}, "of memory"),
        ({"time": "sent"}, "scan_events"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        chatter_test(with_hubs(0), **options)
