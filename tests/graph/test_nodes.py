import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

from graphpert.errors import InputError
from graphpert.graph.nodes import (
    find_nodes,
    read_labels,
    read_node_list,
    read_node_matrix,
    read_node_table,
    read_signals,
)
from graphpert.graph.read import read_graph

NUMBERED = read_graph([(1, 2), (2, 4)])
NAMED = read_graph([("007", "7"), ("7", "New York")])
PLACES = [[0.5, 1], [2, 3], [4, -5]]
MATRIX = np.array([[9, 9], [0.5, 1], [2, 3], [9, 9], [4, -5]])


@pytest.fixture
def source(tmp_path):
    def as_file(value):
        if not isinstance(value, str):
            return value
        (tmp_path / "nodes.csv").write_text(value)
        return tmp_path / "nodes.csv"

    return as_file


@pytest.mark.parametrize(
    ("graph", "value"),
    [
        (NUMBERED, "node,x,y\n4,4,-5\n1,0.5,1\n99,0,0\n2,2,3\n2,2,3\n"),
        (NUMBERED, "Sensors;;;\nName;Y;X;ID\na;1;0,5;1\nb;3;2;2\nc;-5;4;4\n"),
        (NUMBERED, "station,lat,lon\n1,1,0.5\n2,3,2\n4,-5,4\n"),
        (NUMBERED, "1 0.5 1\n2 2 3\n4 4 -5\n"),
        (NUMBERED, "1.0 0.5 1\n2.0 2 3\n4.0 4 -5\n"),
        (NUMBERED, ",0,1\n1,0.5,1\n2,2,3\n4,4,-5\n"),
        (NUMBERED, "x,y\n9,9\n0.5,1\n2,3\n9,9\n4,-5\n"),
        (NUMBERED, MATRIX),
        (NUMBERED, MATRIX.tolist()),
        (NUMBERED, sp.coo_array(MATRIX)),
        (NUMBERED, pd.DataFrame(MATRIX)),
        (NUMBERED, pd.DataFrame(PLACES, index=[1, 2, 4], columns=["x", "y"])),
        (NUMBERED, pl.DataFrame({"node": ["1", "2", "4"], "pos": [[0.5, 1.0], [2.0, 3.0], [4.0, -5.0]]})),
        (NUMBERED, {4: (4, -5), 1: np.array([0.5, 1]), 2: [2, 3]}),
        (NAMED, "node,x,y\n7,2,3\n007,0.5,1\nNew York,4,-5\n"),
        (NAMED, "New York,4,-5\n7,2,3\n007,0.5,1\n"),
        (NAMED, pd.DataFrame(PLACES, index=["007", 7, "New York"])),
    ],
)
def test_positions_join_by_id(source, graph, value):
    assert read_node_matrix(source(value), graph, what="positions").tolist() == PLACES


@pytest.mark.parametrize(
    ("graph", "value", "message"),
    [
        (NUMBERED, "node,x,y\n1,0,0\n2,0,0\n004,0,0\n", "no row for node 4"),
        (NUMBERED, "1,0,0\n2,0,0\n3,0,0\n5,0,0\n6,0,0\n", "no row for node 4"),
        (NUMBERED, "node,x,y\n1,0,0\n2,0,0\n4,0,0\n2,1,1\n", "row 5: node '2' is listed again"),
        (NUMBERED, "node,x,y\n1,0,0\n4,0,\n2,0,0\n", "row 3: 'y' of node 4 is missing"),
        (NUMBERED, "node,x\n1,0\n2,0\n4,0\n", "two coordinates"),
        (NUMBERED, "node,p,q,r\n1,0,0,0\n", "which of .* are the coordinates"),
        (NUMBERED, MATRIX[:4], "node 4 is outside its 4 rows"),
        (NUMBERED, MATRIX * [[1], [1], [np.nan], [1], [1]], "node 2 are not all finite"),
        (NUMBERED, {1: (0, 0), 2: (0,), 4: (0, 0)}, "node 2 has 1 values"),
        (NUMBERED, None, "no positions"),
        (NAMED, MATRIX, "table with a node column"),
    ],
)
def test_faulty_positions_name_the_node(source, graph, value, message):
    with pytest.raises(InputError, match=message):
        read_node_matrix(source(value), graph, what="positions")


def test_nodes_that_are_not_needed_may_be_absent(source):
    path, needed = source("node,x,y\n1,0.5,1\n2,2,3\n"), np.array([True, True, False])
    np.testing.assert_equal(read_node_matrix(path, NUMBERED, needed=needed), [*PLACES[:2], [np.nan] * 2])
    ids, values = read_node_table(source("bus,x,y\nb,2,3\na,0.5,1\n"))
    assert (ids.to_pylist(), values.tolist()) == (["a", "b"], PLACES[:2])


@pytest.mark.parametrize("write", [None, nx.write_gml, nx.write_graphml, nx.write_pajek])
def test_a_graphs_own_attributes_are_reachable(tmp_path, write):
    network = nx.Graph([("c", "a"), ("a", "b")])
    for node, (x, y), team in zip("abc", PLACES, ["red", "red", "blue"], strict=True):
        network.add_node(node, **({"x": float(x), "y": float(y)} if write else {"pos": (x, y)}), team=team)
    if write:
        write(network, network := tmp_path / "network")
    graph = read_graph(network)
    for data in (None, network):
        assert read_node_matrix(data, graph, what="positions").tolist() == PLACES
        if write is not nx.write_pajek:  # which has no attributes of other names
            assert read_labels(data, graph, columns="team").tolist() == ["red", "red", "blue"]


def test_public_side_files(data):
    cora = read_graph(data / "attributed/cora/edges.csv")
    features = read_node_matrix(data / "attributed/cora/features.npz", cora)
    assert (features != sp.load_npz(data / "attributed/cora/features.npz")).nnz == 0
    assert len(set(read_labels(data / "attributed/cora/labels.csv", cora))) == 7
    for name, groups in (("football.gml", 12), ("dolphins.gml", 2)):
        path = data / "networks" / name
        assert (
            len(set(read_labels(path, graph := read_graph(path))))
            == len(set(read_labels(None, graph)))
            == groups
        )
    for links, places in (("intel_lab_links", "intel_lab"), ("minnesota_roads", "minnesota")):
        graph, path = read_graph(data / f"networks/{links}.csv"), data / f"networks/{places}_positions.csv"
        assert np.allclose(read_node_matrix(path, graph, what="positions"), pd.read_csv(path)[["x", "y"]])


def test_attributes_are_all_columns_but_the_nodes(source):
    path = source("age,node,name,income\n30,2,Bo,5\n20,1,Al,7\n40,4,Cy,6\n")
    assert read_node_matrix(path, NUMBERED).tolist() == [[20, 7], [30, 5], [40, 6]]
    assert read_node_matrix(path, NUMBERED, columns=["income"]).tolist() == [[7], [5], [6]]
    assert read_node_matrix(source("1,0,1\n0,1,1\n1,1,0\n0,0,0\n1,0,0\n"), NUMBERED).shape == (3, 3)
    frame = pd.DataFrame({"age": [40, 20, 10, 30, 50], "income": [0, 1, 2, 3, 4]})
    assert read_node_matrix(frame, NUMBERED).tolist() == [[20, 1], [10, 2], [50, 4]]


@pytest.mark.parametrize(
    "value",
    [
        "node,label\n4,b\n1,a\n2,a\n",
        "person,team\n4,b\n1,a\n2,a\n",
        "4 b\n1 a\n2 a\n",
        "class\nz\na\na\nz\nb\n",
        {1: "a", 2: "a", 4: "b"},
        pd.Series({1: "a", 2: "a", 4: "b"}),
        ["z", "a", "a", "z", "b"],
    ],
)
def test_labels(source, value):
    assert read_labels(source(value), NUMBERED).tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("graph", "value", "expected"),
    [
        (NUMBERED, "4\n1\n4\n", [2, 0]),
        (NUMBERED, "4", [2]),
        (NUMBERED, "4, 1\n", [2, 0]),
        (NUMBERED, "customer\n4\n1\n", [2, 0]),
        (NUMBERED, "note,node\nx,4\n", [2]),
        (NUMBERED, ["4", 1], [2, 0]),
        (NAMED, "New York\n", [2]),
        (NAMED, "node\nNew York\n007\n", [2, 0]),
        (NAMED, "# seeds\nNew York\n7\n", [2, 1]),
    ],
)
def test_node_lists(source, graph, value, expected):
    assert find_nodes(graph.ids, read_node_list(source(value), graph)).tolist() == expected


def test_a_list_keeps_unknown_nodes_unless_all_are(source):
    assert read_node_list(source("4\n3\n"), NUMBERED).to_pylist() == [4, 3]
    with pytest.raises(InputError, match=r"nodes.csv: node 3 is not in the graph"):
        read_node_list(source("3\n5\n"), NUMBERED)


@pytest.mark.parametrize(
    "text",
    [
        "node,9,10\n2,NA,3\n1,1,2\n",
        "time,2,1\n9,,1\n10,3,2\n",
        "node,time,value\n2,10,3\n1,10,2\n1,9,1\n7,9,0\n",
    ],
)
def test_signals_may_have_gaps_in_each_layout(source, text):
    names, values = read_signals(source(text), NUMBERED)
    assert names == ["9", "10"]
    np.testing.assert_equal(values, [[1, 2], [np.nan, 3], [np.nan, np.nan]])


@pytest.mark.parametrize(
    "value", ["node,s\n1,inf\n", "node,s\n1,warm\n", "node,s\n9,1\n", [0, np.inf, 0, 0, 0]]
)
def test_signals_are_numbers_on_the_graph(source, value):
    with pytest.raises(InputError, match=r"finite|no node of the graph"):
        read_signals(source(value), NUMBERED)


def test_an_unusual_node_column_need_not_come_first(source):
    graph = read_graph([(0, 1), (1, 2)])
    for text in ("x,y,mote\n3,0,2\n1,0,0\n2,0,1\n", "room,mote,x,y\na,2,3,0\na,0,1,0\nb,1,2,0\n"):
        assert read_node_matrix(source(text), graph, what="positions")[:, 0].tolist() == [1, 2, 3]
    assert read_node_matrix(source("f,who\n.3,2\n.1,0\n.2,1\n"), graph).tolist() == [[0.1], [0.2], [0.3]]


def test_a_doubtful_first_row_does_not_shift_the_labels(source):
    with pytest.raises(InputError, match="ambiguous: 'team'"):
        read_labels(source("team\nred\nblue\nblue\n"), read_graph([(0, 1), (1, 2)]))
