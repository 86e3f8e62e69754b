"""Random graph models.

Each function checks its parameters and returns a `Model`, which knows its size and draws graphs:
`erdos_renyi(100, 0.1).draw(seed=1)`. A draw takes time in proportion to its nodes and edges.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from graphpert.arguments import check_count
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph, Indices
from graphpert.graph.ids import MAX_NODES
from graphpert.graph.pairs import close_pairs, group_by_first, sample_rectangles, scatter_points
from graphpert.limits import require_memory
from graphpert.streams import Stream, derive_key, open_stream

_check_count = functools.partial(check_count, most=MAX_NODES)


@dataclass(frozen=True)
class Model:
    """A distribution over unweighted graphs on the nodes 0, 1, 2 and so on."""

    n_nodes: int
    n_edges: float
    """The expected number."""
    sample: Callable[[Stream], Graph]

    def draw(self, *, replicate: int = 0, seed: int = 0) -> Graph:
        """One graph. Each seed and replicate gives an independent draw."""
        return self.sample(open_stream(_key(seed), replicate))


def erdos_renyi(n: int, p: float) -> Model:
    """Each pair of the n nodes is an edge with probability p, independently.

    Raises:
        InputError: a parameter is out of range, or the graph would not fit in memory.
    """
    _check_count("n", n)
    return block_model([n], p)


def block_model(sizes: Sequence[int], p: float | ArrayLike, q: float = 0.0) -> Model:
    """Blocks of consecutive nodes, whose pairs are edges with probability p inside a block and q across.

    `p` may instead be one number for each block, or a symmetric matrix with an entry for each pair of
    blocks. The graph's `node_data["block"]` numbers the blocks.

    Raises:
        InputError: a parameter is out of range, or the graph would not fit in memory.
    """
    bounds = _block_bounds(sizes)
    inside, across = _probabilities("p", p), _probabilities("q", q)
    blocks = len(bounds) - 1
    if inside.shape not in ((), (blocks,), (blocks, blocks)):
        raise InputError(f"p must be a number, {blocks} numbers or a {blocks} × {blocks} matrix")
    start, stop = bounds[:-1], bounds[1:]
    if inside.ndim == 2:
        if q or (inside != inside.T).any():
            raise InputError("a matrix p must be symmetric, and leaves no use for q")
        row, column = np.triu_indices(blocks)
        ranges = np.column_stack((start[row], stop[row], start[column], stop[column]))
        chance = inside[row, column]
    else:
        everything_after = (start, stop, stop, np.full(blocks, bounds[-1]))
        ranges = np.column_stack((start, stop, start, stop, *everything_after)).reshape(-1, 4)
        chance = np.column_stack((np.full(blocks, inside), np.full(blocks, across))).ravel()
    rows, columns = ranges[:, 1] - ranges[:, 0], ranges[:, 3] - ranges[:, 2]
    edges = float(chance @ np.where(ranges[:, 0] == ranges[:, 2], rows * (rows - 1) // 2, rows * columns))
    return _model(int(bounds[-1]), edges, partial(_sample_blocks, bounds, ranges, chance, _room(edges)))


def random_geometric(
    n: int, *, radius: float | None = None, mean_degree: float | None = None, edges: int | None = None
) -> Model:
    """n uniform points of the unit square, joined where they are close.

    Give one of `radius`, the longest edge; `edges`, to join exactly that many of the closest pairs; and
    `mean_degree`, which means n·mean_degree/2 edges. The points are in `node_data["position"]`.

    Raises:
        InputError: a parameter is out of range, or the graph would not fit in memory.
    """
    return clustered_geometric(n, clusters=1, bridges=0, radius=radius, mean_degree=mean_degree, edges=edges)


def clustered_geometric(
    n: int,
    *,
    clusters: int = 2,
    bridges: int = 4,
    gap: float = 0.25,
    radius: float | None = None,
    mean_degree: float | None = None,
    edges: int | None = None,
) -> Model:
    """Random geometric clusters, with exactly `bridges` links between them (Ceci and Barbarossa).

    The n nodes are shared equally among unit squares, which lie `gap` apart along a winding chain. The
    bridging links are shared equally among the chain's neighbours, and join the nodes nearest to the facing
    sides, one link to a node. `radius`, `mean_degree` and `edges` are as in `random_geometric`; the last two
    count the bridging links too. The graph has `position` and `block` in its `node_data`.

    Raises:
        InputError: a parameter is out of range, or the graph would not fit in memory.
    """
    _check_count("clusters", clusters)
    _check_count("n", n, least=clusters)
    _check_count("bridges", bridges, least=0, most=(clusters - 1) * (n // clusters))
    if not 0 <= gap < math.inf:
        raise InputError(f"gap must be 0 or more, not {gap}")
    if sum(value is not None for value in (radius, mean_degree, edges)) != 1:
        raise InputError("give exactly one of radius, mean_degree and edges")
    small, larger = divmod(int(n), int(clusters))
    pairs = clusters * math.comb(small, 2) + larger * small
    if radius is not None:
        if not 0 < radius < math.inf:
            raise InputError(f"radius must be above 0, not {radius}")
        inner, expected = None, pairs * _share_within(radius)
    else:
        if mean_degree is not None:
            least, most = 2 * bridges / n, 2 * (pairs + bridges) / n
            if not least <= mean_degree <= most:
                raise InputError(f"mean_degree must be between {least:g} and {most:g}, not {mean_degree}")
            edges = round(n * mean_degree / 2)
        assert edges is not None
        _check_count("edges", edges, least=bridges, most=pairs + bridges)
        expected = inner = edges - bridges
        radius = _radius_holding(_room(inner) / max(pairs, 1))
    sample = partial(_sample_clusters, n, clusters, bridges, gap, float(radius), inner, _room(expected))
    return _model(n, expected + bridges, sample)


def grid(rows: int, columns: int | None = None) -> Model:
    """The lattice of rows × columns nodes, square by default, at whole-number `position`s. It is not random.

    Raises:
        InputError: a parameter is out of range, or the graph would not fit in memory.
    """
    width = rows if columns is None else columns
    _check_count("rows", rows)
    _check_count("columns", width)
    n = int(rows) * int(width)
    return _model(n, 2 * n - rows - width, partial(_lattice, rows, width))


@lru_cache(8)
def _key(seed: int) -> int:
    return derive_key(seed, "graph")


def _model(nodes: int, edges: float, sample: Callable[[Stream], Graph]) -> Model:
    require_memory(70 * nodes + 50 * edges, f"a graph of {nodes:,} nodes and about {edges:,.0f} edges")
    _check_count("the number of nodes", nodes)
    return Model(int(nodes), edges, sample)


def _block_bounds(sizes: Sequence[int]) -> NDArray[np.int64]:
    for size in sizes:
        _check_count("each of sizes", size)
    _check_count("the sum of sizes", sum(map(int, sizes)))
    return np.cumsum([0, *sizes], dtype=np.int64)


def _probabilities(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, a list of numbers or a square matrix") from None
    if (wrong := values[~((values >= 0) & (values <= 1))]).size:
        raise InputError(f"{name} must be between 0 and 1, not {wrong[0]:g}")
    return values


def _room(expected: float) -> int:
    """A count that a Poisson-like number seldom exceeds."""
    return int(expected + 4 * math.sqrt(expected)) + 64


def _share_within(radius: float) -> float:
    """The probability that two uniform points of the unit square are at most `radius` apart."""
    r = min(radius, math.sqrt(2))
    if r <= 1:
        return r**2 * (math.pi - 8 * r / 3 + r**2 / 2)
    corners = 4 / 3 * (2 * r**2 + 1) * math.sqrt(r**2 - 1) - 4 * r**2 * math.acos(1 / r)
    return 1 / 3 + (math.pi - 2) * r**2 - r**4 / 2 + corners


def _radius_holding(share: float) -> float:
    """A radius, not much too large, that holds at least this share of all pairs on average."""
    radius = math.sqrt(share / math.pi)
    while radius < math.sqrt(2) and _share_within(radius) < share:
        radius *= 1.02
    return radius


def _graph(nodes: int, source: Indices, target: Indices, **node_data: NDArray[Any]) -> Graph:
    """The graph of distinct pairs that are already in order."""
    ids = pa.Array.from_buffers(pa.int64(), nodes, [None, pa.py_buffer(np.arange(nodes))])
    edges = len(source)
    return Graph(
        ids, source, target, np.arange(edges + 1), np.ones(edges), np.zeros(edges, bool), node_data=node_data
    )


def _blocks(bounds: NDArray[np.int64]) -> Indices:
    if len(bounds) == 2:
        return np.zeros(bounds[1], np.int32)
    return np.arange(len(bounds) - 1, dtype=np.int32).repeat(bounds[1:] - bounds[:-1])


def _sample_blocks(
    bounds: NDArray[np.int64], ranges: NDArray[np.int64], chance: Floats, room: int, stream: Stream
) -> Graph:
    n = int(bounds[-1])
    return _graph(
        n, *group_by_first(sample_rectangles(stream, ranges, chance, room), n), block=_blocks(bounds)
    )


def _sample_clusters(
    n: int,
    clusters: int,
    bridges: int,
    gap: float,
    radius: float,
    inner: int | None,
    room: int,
    stream: Stream,
) -> Graph:
    bounds = np.arange(clusters + 1) * n // clusters
    position = np.empty((n, 2))
    squares = np.split(position, bounds[1:-1])
    for square in squares:
        scatter_points(stream, square)
    while True:
        pairs, count = np.empty((room, 2), np.int32), 0
        for square, offset in zip(squares, bounds, strict=False):
            pairs, count = close_pairs(square, offset, radius, pairs, count)
        if inner is None or count >= inner:
            break
        radius *= 1.1
    pairs = pairs[:count] if inner is None else _shortest(position, pairs[:count], inner)
    corners = _winding_chain(clusters)
    links = [pairs]
    for joint in range(min(clusters - 1, bridges)):
        share = len(range(joint, bridges, clusters - 1))
        towards = corners[joint + 1] - corners[joint]
        near = bounds[joint] + _facing(squares[joint], towards, share)
        far = bounds[joint + 1] + _facing(squares[joint + 1], -towards, share)
        links.append(np.column_stack((near, far)).astype(np.int32))
    for square, corner in zip(squares[1:], corners[1:], strict=True):
        square += corner * (1 + gap)
    source, target = group_by_first(np.concatenate(links) if bridges else pairs, n)
    return _graph(n, source, target, position=position, block=_blocks(bounds))


def _shortest(position: Floats, pairs: Indices, count: int) -> Indices:
    """The `count` shortest pairs, in their present order."""
    keep = np.ones(len(pairs), bool)
    if count < len(pairs):
        points = position.view(np.complex128).ravel()
        step = points.take(pairs[:, 0]) - points.take(pairs[:, 1])
        keep[np.argpartition(step.real**2 + step.imag**2, count)[count:]] = False
    return pairs.compress(keep, axis=0)


def _winding_chain(count: int) -> NDArray[np.int64]:
    """Lattice points that fill a square row by row, each next to the one before."""
    width = math.ceil(math.sqrt(count))
    row, column = np.divmod(np.arange(count), width)
    return np.column_stack((np.where(row % 2, width - 1 - column, column), row))


def _facing(points: Floats, direction: NDArray[np.int64], count: int) -> NDArray[np.intp]:
    """The `count` points furthest in a direction, in their order along that side."""
    nearest = np.argpartition(points @ -direction, count - 1)[:count]
    return nearest[np.argsort(points[nearest] @ np.abs(direction[::-1]))]


def _lattice(rows: int, columns: int, stream: Stream) -> Graph:
    node = np.arange(rows * columns, dtype=np.int32)
    row, column = np.divmod(node, columns)
    inside = np.column_stack((column < columns - 1, row < rows - 1)).ravel()
    target = np.column_stack((node + 1, node + columns)).ravel()[inside].astype(np.int32, copy=False)
    return _graph(len(node), node.repeat(2)[inside], target, position=np.column_stack((column, row)) * 1.0)
