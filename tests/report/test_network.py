import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from graphpert.graph import models
from graphpert.report.layout import layout
from graphpert.report.network import draw_network
from graphpert.report.plots import finish, new_plot


def arrays(graph):
    return len(graph), *np.array(graph.edges, int).reshape(-1, 2).T


def drawn_segments(axes):
    lines = [item for item in axes.collections if not len(item.get_sizes())]
    return np.concatenate([path.vertices for item in lines for path in item.get_paths()]).reshape(-1, 2, 2)


def test_the_layout_of_a_mesh_follows_its_true_positions():
    mesh = models.grid(12, 30).draw()
    placed = layout(mesh.n_nodes, mesh.source, mesh.target)
    assert np.corrcoef(pdist(placed), pdist(mesh.node_data["position"]))[0, 1] > 0.99


def test_components_and_twins_do_not_coincide():
    graph = nx.disjoint_union_all([nx.star_graph(8), *[nx.path_graph(3)] * 40, nx.empty_graph(5)])
    placed = layout(*arrays(graph))
    assert pdist(placed).min() > 0.005 * np.ptp(placed)


@pytest.mark.parametrize("values", [[0, 0, 0], [np.nan] * 3, [1e-30, np.nan, 5], [-1, 0, np.inf]])
@pytest.mark.parametrize("log", [False, True])
def test_every_edge_is_drawn_whatever_its_value(values, log):
    plot, axes = new_plot("map", "")
    draw_network(axes, *arrays(nx.path_graph(4)), edge_values=np.array(values, float), log=log)
    assert len(drawn_segments(axes)) == 3
    assert finish(plot).png()


def test_a_hairball_is_thinned_but_keeps_its_highest_edge_on_top():
    random = np.random.default_rng(0)
    positions, (source, target) = random.random((20_000, 2)), random.integers(0, 20_000, (2, 100_000))
    values = np.where(np.arange(100_000) == 777, 10, random.random(100_000))
    _, axes = new_plot("map", "")
    draw_network(axes, 20_000, source, target, positions=positions, edge_values=values)
    segments = drawn_segments(axes)
    assert 1000 < len(segments) < 10_000
    assert np.array_equal(segments[-1], positions[[source[777], target[777]]])


def test_marks_have_a_legend_and_missing_positions_are_laid_out():
    _, axes = new_plot("map", "")
    positions = np.array([[0, 0], [1, 0], [np.nan, np.nan], [3, 1.0]])
    marks = {"marked_edges": {"deleted": np.array([1])}, "marked_nodes": {"seed": np.array([0])}}
    used = draw_network(
        axes, *arrays(nx.path_graph(4)), positions=positions, node_groups=np.arange(4) - 1, **marks
    )
    assert np.isfinite(used).all()
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["deleted", "seed"]
