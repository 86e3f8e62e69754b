"""The contextual local random graph model of Yang and Fountoulakis, and their guarantee."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Graph
from graphpert.graph.models import block_model
from graphpert.streams import generator, open_stream

Noise = Literal["gaussian", "uniform", "sign"]


def plant(
    graph: Graph, size: int, p: float, q: float, key: int, index: int
) -> tuple[Graph, NDArray[np.bool_]]:
    """Make a target of `size` random nodes: their edges are drawn anew, and the rest stay as they are.

    Pairs inside the target are joined with probability p, and pairs across with q. Returns the graph, in
    which new edges have the median weight, and a mask of the target.
    """
    nodes = generator(key, index).permutation(graph.n_nodes)
    inside = np.zeros(graph.n_nodes, bool)
    inside[nodes[:size]] = True
    drawn = block_model([size, graph.n_nodes - size], [[p, q], [q, 0]]).sample(open_stream(key, index))
    kept = ~(inside[graph.source] | inside[graph.target])
    source = np.concatenate((graph.source[kept], nodes[drawn.source]), dtype=np.int64)
    target = np.concatenate((graph.target[kept], nodes[drawn.target]), dtype=np.int64)
    weight = None
    if graph.weighted and graph.n_edges:
        weight = np.concatenate((graph.weight[kept], np.full(drawn.n_edges, np.median(graph.weight))))
    return Graph.from_circuits(graph.ids, source, target, weight, node_data=graph.node_data), inside


def draw_attributes(
    classes: NDArray[np.integer],
    dimensions: int,
    separation: float,
    noise: Noise,
    random: np.random.Generator,
) -> Floats:
    """Each class's mean, `separation` from every other's, plus sub-Gaussian noise of variance 1.

    Classes are numbered from 0, and there are at most `dimensions` of them.
    """
    shape = (len(classes), dimensions)
    if noise == "gaussian":
        values = random.standard_normal(shape)
    elif noise == "uniform":
        values = random.uniform(-math.sqrt(3), math.sqrt(3), shape)
    else:
        values = 2.0 * random.integers(2, size=shape) - 1
    values[np.arange(len(classes)), classes] += separation / math.sqrt(2)
    return values


def eta(inner_degree: float, outer_degree: float, gamma: float, separation: float) -> float:
    """The share of a target node's expected weight that stays inside: p|K| / (p|K| + q|V∖K|·exp(−γμ̂²))."""
    return inner_degree and inner_degree / (inner_degree + outer_degree * math.exp(-gamma * separation**2))


def false_positive_bound(eta: float, size: float) -> float:
    """(1/η² − 1)·|K|: the paper's bound, with its hidden constant taken as 1. NaN where it says nothing."""
    return (1 / eta**2 - 1) * size if eta > 0 else math.nan
