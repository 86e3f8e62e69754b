import networkx as nx
import pyarrow as pa
import pytest

from graphpert.errors import InputError
from graphpert.graph.convert import annotate, to_networkx
from graphpert.graph.read import read_graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("nodes", [[5, 1, 30], ["5", "1", "30"], [(0, 1), (1, 0), "x"], [0.5, 2.0, 3]])
def test_results_go_back_on_every_edge_of_a_pair(kind, nodes):
    a, b, c = nodes
    network = kind()
    network.add_weighted_edges_from([(a, b, 1), (b, a, 1), (a, b, 1), (c, b, 10), (c, c, 7)])
    graph = read_graph(network)
    heavy = graph.weight == 10
    assert annotate(network, pa.table({**graph.endpoints(), "weight": [0, 0], "heavy": heavy})) is network
    for u, v, record in network.edges(data=True):
        assert record == (
            {"weight": 7} if u == v else {"weight": 10 if c in (u, v) else 1, "heavy": c in (u, v)}
        )
    annotate(network, {"node": graph.ids, "degree": graph.adjacency.sum(axis=1)})
    assert network.nodes[c] == {"degree": 10}


def test_results_for_another_graph_change_nothing():
    network = nx.path_graph(3)
    with pytest.raises(InputError, match="no edge 0–2"):
        annotate(network, {"source": [0, 0], "target": [1, 2], "loss": [1, 2]})
    assert network.edges[0, 1] == {}


def test_a_graph_survives_the_trip_through_networkx():
    network = nx.MultiGraph([("a", "b", {"weight": 2.0}), ("a", "b", {"weight": 3.0})])
    network.add_nodes_from(
        [("a", {"pos": [0, 1], "team": "red"}), ("b", {"pos": [2, 3]}), ("c", {"pos": [4, 5]})]
    )
    simple = to_networkx(network)
    assert dict(simple.nodes(data=True)) == dict(network.nodes(data=True))
    assert simple.edges["a", "b"] == {"weight": 5, "circuits": 2}
    assert read_graph(to_networkx(network, multigraph=True)).circuit_weight.tolist() == [3, 2]
