"""What a graph means, and the public files."""

import logging

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from graphpert.errors import InputError
from graphpert.graph.read import read_edge_rows, read_graph


def circuits(rows, **options):
    graph = read_graph(rows, **options)
    ends = [column.to_pylist() for column in graph.endpoints(graph.circuit_edge).values()]
    return list(zip(*ends, graph.circuit_weight.tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("networks/us_power_grid.csv", 4941, 6594),
        ("networks/french_grid.csv", 6515, 8104),
        ("networks/minnesota_roads.csv", 2642, 3303),
        ("networks/intel_lab_links.csv", 54, 221),
        ("networks/dolphins.gml", 62, 159),
        ("networks/football.gml", 115, 613),
        ("networks/polblogs.gml", 1490, 16715),
        ("communications/aucs_edges.csv", 61, 353),
        ("attributed/coauthor_cs/edges.csv", 18333, 81894),
        ("attributed/coauthor_physics/edges.csv", 34493, 247962),
        ("attributed/cora/edges.csv", 2708, 5278),
        ("formats/wiki-Vote.txt", 7115, 100762),
        ("formats/comments.edgelist", 10, 10),
        ("formats/foodweb-baydry.konect", 128, 2106),
        ("formats/chesapeake.mtx", 39, 170),
        ("formats/karate.gml", 34, 78),
        ("formats/test.graphml", 6, 7),
        ("formats/pajek_edgeslist.net", 3, 3),
    ],
)
def test_public_files_have_their_published_counts(data, name, nodes, edges):
    graph = read_graph(data / name)
    assert (graph.n_nodes, graph.n_edges) == (nodes, edges)


@pytest.mark.parametrize(
    ("name", "lambda2"),
    [("dolphins.gml", 0.1729733), ("football.gml", 1.4590014), ("polblogs.gml", 0.16869151)],
)
def test_merged_public_graphs_have_their_published_connectivity(data, name, lambda2):
    largest = read_graph(data / "networks" / name, repeats="merge").components[0].graph
    assert np.linalg.eigvalsh(largest.laplacian.toarray())[1] == pytest.approx(lambda2, rel=1e-6)


def test_a_public_matrix_with_negative_weights_names_an_edge(data):
    with pytest.raises(InputError, match=r"LFAT5.mtx: edge 0–3 has a negative weight, -94.25"):
        read_graph(data / "formats/LFAT5.mtx")


def test_a_real_grid_needs_a_condition_before_its_reactances_are_weights(data):
    path = data / "networks/french_grid.csv"
    with pytest.raises(InputError, match=r'row \d+: edge \d+–\d+ has .*--where "x_pu > 0"'):
        read_graph(path, weight="x_pu", reciprocal=True)
    graph = read_graph(path, weight="x_pu", reciprocal=True, where="status == 1 and x_pu > 0")
    reactance = np.loadtxt(path, delimiter=",", skiprows=1)[:, 3]
    assert np.array_equal(np.sort(graph.circuit_weight), np.sort(1 / reactance[reactance > 0]))
    assert len(graph.circuit_weight) == 9037 - 80


def test_repeated_rows_are_parallel_circuits():
    graph = read_graph([(0, 1), (0, 1), (1, 2)])
    assert graph.circuits.tolist() == [2, 1]
    assert np.linalg.eigvalsh(graph.laplacian.toarray()) == pytest.approx([0, 3 - 3**0.5, 3 + 3**0.5])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(2, 1, 3), (2, 5, 1), (1, 2, 3), (5, 2, 1)], [(2, 1, 3), (2, 5, 1)]),
        ([(1, 2, 3), (1, 2, 4), (2, 1, 3), (2, 1, 4), (1, 1, 9)], [(1, 2, 4), (1, 2, 3)]),
        ([(1, 2, 0.3), (2, 1, 0.1 + 0.2)], [(1, 2, 0.3)]),
        ([(1, 2, 3), (2, 1, 4)], [(1, 2, 4), (1, 2, 3)]),
        ([(1, 2, 1), (2, 1, 1), (2, 3, 1)], [(1, 2, 1), (1, 2, 1), (2, 3, 1)]),
        ([(1, 2, 1), (2, 3, 1), (3, 4, 1), (4, 1, 1)], [(1, 2, 1), (4, 1, 1), (2, 3, 1), (3, 4, 1)]),
    ],
)
def test_only_a_complete_listing_of_both_ways_is_read_once(rows, expected):
    assert circuits(rows) == expected


def test_merging_adds_given_weights_but_not_repeats():
    assert circuits([(1, 2), (1, 2), (2, 3)], repeats="merge") == [(1, 2, 1), (2, 3, 1)]
    assert circuits([(1, 2, 2), (1, 2, 4)], repeats="merge", reciprocal=True) == [(1, 2, 0.75)]


def test_loops_and_zero_weights_leave_their_nodes_but_conditions_do_not():
    rows = [(1, 2, 1.0), (3, 3, -5.0), (2, 4, 0.0)]
    assert read_graph(rows).ids.to_pylist() == [1, 2, 3, 4]
    assert circuits(rows) == [(1, 2, 1)]
    assert read_graph(rows, where="3 > 0").ids.to_pylist() == [1, 2]
    _, source, target, weight = read_edge_rows(rows[::2])
    assert (source.tolist(), target.tolist(), weight.tolist()) == ([0, 1], [1, 2], [1, 0])


def test_with_a_header_only_a_column_named_weight_is_one():
    table = {"source": [1], "target": [2], "length": [4.0]}
    assert not read_graph(table).weighted
    assert circuits(table, weight="Length", reciprocal=True) == [(1, 2, 0.25)]
    assert circuits({**table, "Weight (kg)": [3]}) == [(1, 2, 3)]
    assert circuits({**table, "weight": [3]}, weight="none") == [(1, 2, 1)]
    with pytest.raises(InputError, match="--reciprocal needs weights"):
        read_graph(table, reciprocal=True)
    with pytest.raises(InputError, match="did you mean 'length'"):
        read_graph(table, weight="lenght")


def test_further_columns_follow_their_circuits():
    table = {"from": [2, 1, 1], "to": [3, 2, 2], "weight": [1, 1, 5], "p": [0.1, 0.2, 0.3]}
    assert read_graph(table, columns={"probability": "p"}).circuit_data["probability"].tolist() == [
        0.3,
        0.2,
        0.1,
    ]


@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf])
def test_a_bad_weight_names_its_edge_in_every_kind_of_object(weight):
    network = nx.Graph([(0, 1, {"weight": 1.0}), (1, 2, {"weight": weight})])
    matrix = np.array([[0, 1, 0], [1, 0, weight], [0, weight, 0]])
    for source in (network, matrix, sp.csr_array(matrix), nx.to_pandas_edgelist(network)):
        with pytest.raises(InputError, match="edge 1–2"):
            read_graph(source)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("status == 1", [1, 3]),
        ("status=1 AND x>0", [1]),
        (["status != 0", "x <= 0"], [3]),
        ("kind == 'AC and DC'", [2]),
        ("kind in (line, 'AC and DC')", [1, 2]),
        ("kind not in (line)", [2, 3]),
        ("code == 7", [2]),
        ("code == 007", [1]),
        ("in service == true", [1, 2]),
        ("in service == 1", [1, 2]),
    ],
)
def test_conditions(where, kept):
    table = {
        "source": [1, 2, 3],
        "target": [9, 9, 9],
        "status": ["1.0", "0", "1"],
        "x": [0.5, None, -2.0],
        "kind": ["line", "AC and DC", None],
        "code": ["007", "7", "8"],
        "in service": ["True", "TRUE", "false"],
    }
    assert [row[0] for row in circuits(table, where=where)] == kept


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "weight > 0 or weight < 5"}, "cannot understand"),
        ({"where": "weight == 2 or 3"}, "cannot understand"),
        ({"where": "weight"}, "cannot understand"),
        ({"where": "weight > heavy"}, "only numbers"),
        ({"where": "weight > 5"}, "no row meets"),
        ({"repeats": "sum"}, "'parallel' or 'merge'"),
        ({"wieght": "x"}, "did you mean 'weight'"),
        ({"source": "source", "target": "1"}, "are both"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        read_graph({"source": [1], "target": [2], "weight": [2]}, **options)


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="too large to add up"):
        read_graph([(1, 2, 1e308), (1, 2, 1e308)])


def test_a_graph_passes_through_but_takes_no_options():
    graph = read_graph([(1, 2)])
    assert read_graph(graph) is graph
    with pytest.raises(InputError, match="do not apply"):
        read_graph(graph, reciprocal=True)


def test_one_line_says_what_was_read(caplog):
    table = {"src": [1, 1, 3, 4, 5, 7], "dst": [2, 2, 3, 1, 6, 8], "weight": [1, 2, 1, 0, 1, 9]}
    with caplog.at_level(logging.INFO, "graphpert"):
        read_graph(table, where="weight < 9")
    assert caplog.messages == [
        "Read the table: 6 nodes, 2 edges, 4 components; ends 'src' and 'dst', weight 'weight'; "
        "1 row dropped by the condition; 1 loop dropped; 1 row of zero weight dropped; "
        "1 repeated row kept as parallel circuits."
    ]


def risks(rows, **options):
    table = dict(zip(("from", "to", "weight", "risk"), zip(*rows, strict=True), strict=True))
    return read_graph(table, columns={"probability": "risk"}, **options).circuit_data["probability"].tolist()


def test_further_values_do_not_depend_on_the_order_of_rows():
    rows = [(1, 2, 2, 0.5), (1, 2, 2, 0.2), (1, 2, 1, 0.1)]
    assert risks(rows, repeats="merge") == risks(rows[::-1], repeats="merge") == [0.2]
    assert sorted(risks([*rows[:2], (2, 1, 2, 0.2), (2, 1, 2, 0.5)])) == [0.2, 0.5]
    with pytest.raises(InputError, match="1–2 is listed both ways, but its probability differs"):
        risks([(1, 2, 1, 0.5), (2, 1, 1, 0.2)])


def test_every_edge_needs_a_probability_but_other_rows_do_not():
    assert risks([(1, 2, 1, 0.5), (2, 3, 0, None)]) == [0.5]
    with pytest.raises(InputError, match=r"row 2: the probability of edge 2–3 is 1\.5"):
        risks([(1, 2, 1, 0.5), (2, 3, 1, 1.5)])
