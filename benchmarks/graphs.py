"""Graphs of many shapes for the benchmarks. Each is the same on every call."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse as sp
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from graphpert.graph import models
from graphpert.graph.core import Graph


def road_like(edges: int, seed: int = 0) -> Graph:
    """A spanning tree of random points, plus short Delaunay edges: connected, with 1.25 edges to a node."""
    random = np.random.default_rng(seed)
    n = round(edges / 1.25)
    points = random.random((n, 2))
    start, neighbour = Delaunay(points).vertex_neighbor_vertices
    node = np.repeat(np.arange(n), np.diff(start))
    source, target = node[node < neighbour], neighbour[node < neighbour]
    length = np.hypot(*(points[source] - points[target]).T)
    tree = minimum_spanning_tree(sp.csr_array((length, (source, target)), shape=(n, n)))
    in_tree = tree[source, target] > 0
    short = np.flatnonzero(~in_tree & (length < np.median(length[~in_tree])))
    chosen = np.concatenate((np.flatnonzero(in_tree), random.choice(short, edges - n + 1, replace=False)))
    return Graph.from_circuits(n, source[chosen], target[chosen], node_data={"position": points})


def heavy_tailed(edges: int, mean_degree: float = 10, seed: int = 0) -> Graph:
    """A connected graph of about this many edges, whose degrees follow a power law of exponent 2.5."""
    random = np.random.default_rng(seed)
    n = round(2 * edges / mean_degree)
    later = np.arange(1, n)
    extra = (n * random.random((2, edges - len(later))) ** 3).astype(np.int64)
    earlier = (later * random.random(n - 1) ** 3).astype(np.int64)
    label = random.permutation(n)
    return _simple(n, label[np.concatenate((later, extra[0]))], label[np.concatenate((earlier, extra[1]))])


def mesh(edges: int) -> Graph:
    """A lattice of about this many edges, half as wide again as it is high."""
    rows = round((edges / 3) ** 0.5)
    return models.grid(rows, round(1.5 * rows)).draw()


def expander(edges: int, degree: int = 6, seed: int = 0) -> Graph:
    """A union of random cycles through all nodes: connected, nearly regular, and with no sparse factor."""
    random = np.random.default_rng(seed)
    n = 2 * edges // degree
    cycles = np.array([random.permutation(n) for _ in range(degree // 2)])
    return _simple(n, cycles.ravel(), np.roll(cycles, 1, axis=1).ravel())


def many_components(count: int, mean_size: int = 20, seed: int = 0) -> Graph:
    """Components of geometrically distributed sizes, each a random tree with some more edges."""
    random = np.random.default_rng(seed)
    sizes = 1 + random.geometric(1 / (mean_size - 1), count)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    node = np.arange(len(first))
    source = np.concatenate((node, node[random.random(len(node)) < 0.5]))
    return _simple(len(node), source, random.integers(first[source], np.maximum(source, first[source] + 1)))


def with_weights(graph: Graph, spread: float = 1.0, seed: int = 0) -> Graph:
    """The same edges with log-normal weights, whose logarithm has this standard deviation."""
    weight = np.random.default_rng(seed).lognormal(0, spread, graph.n_edges)
    return Graph.from_circuits(graph.ids, graph.source, graph.target, weight, node_data=graph.node_data)


def write_edges(graph: Graph, path: Path) -> Path:
    """Save as a CSV edge list, for benchmarks of the commands."""
    weight = {"weight": graph.weight} if graph.weighted else {}
    pyarrow.csv.write_csv(pa.table(graph.endpoints() | weight), path)
    return path


def _simple(n: int, source: np.ndarray, target: np.ndarray) -> Graph:
    """The graph of these pairs without their loops and repeats."""
    pairs = np.sort((np.minimum(source, target) * n + np.maximum(source, target))[source != target])
    return Graph.from_circuits(n, *np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], n))
