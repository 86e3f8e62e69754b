"""Drawing graphs from a chatter model and counting them. Graph i depends on the model, the key and i alone."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from graphpert.chatter.colored import ColoredGraph
from graphpert.chatter.counting import TILE, TILE_WORDS, counting_times
from graphpert.chatter.models import ChatterModel
from graphpert.chatter.replicates import Counts, Sampler, run_replicates
from graphpert.chatter.sampling import empty_planes, slot_room
from graphpert.chatter.variates import WIDTH
from graphpert.lanes import aligned_words
from graphpert.limits import require_memory
from graphpert.streams import derive_key


class Cost(NamedTuple):
    seconds: float
    """Of one graph, roughly."""
    memory: float
    """Bytes, for any number of graphs."""


def is_dense(model: ChatterModel) -> bool:
    """Whether deciding every pair is quicker than skipping from edge to edge. The choice changes the draws."""
    pairs = model.n * (model.n + 2 * WIDTH) / 2
    return pairs * (model.n_colors + 2) < 160 * (model.expected_edges + 4 * model.n)


def simulation_cost(model: ChatterModel, *, triangles: bool = True, scan: bool = False) -> Cost:
    n, n_colors, edges = model.n, model.n_colors, model.expected_edges
    by_planes, by_lists = counting_times(n, n_colors, edges)
    nanoseconds = 500 + 3 * n * (n_colors + 1) * (model.kind == "dirichlet") + (triangles or scan) * by_lists
    memory = n * (140 + 16 * n_colors) + 37 * edges
    if not is_dense(model):
        return Cost((nanoseconds + 12 * n + edges * (3 + n_colors)) * 1e-9, memory)
    if by_planes < by_lists:
        nanoseconds += (triangles + 8 * scan / n_colors) * by_planes - (triangles or scan) * by_lists
    nanoseconds += n * n * (n_colors + 2) / 60 + 1.5 * edges
    memory += n * (n + 2 * TILE) * n_colors / 8 + 32 * edges * (by_lists <= by_planes)
    return Cost(nanoseconds * 1e-9, memory)


def simulate_counts(
    model: ChatterModel,
    key: int,
    start: int,
    stop: int,
    *,
    triangles: bool = True,
    degree_weights: ArrayLike = (),
    scan_weights: ArrayLike = (),
    degrees: bool = False,
) -> Counts:
    """The statistics of graphs `start` to `stop`. Each set of weights has a row of K numbers for each maximum.

    Raises:
        InputError: if one graph does not fit in memory.
    """
    return _simulate(model, key, start, stop, triangles, degree_weights, scan_weights, degrees)[0]


def draw_graph(model: ChatterModel, key: int, index: int) -> ColoredGraph:
    """The graph that `simulate_counts` counts as number `index`."""
    counts, sampler = _simulate(model, key, index, index + 1, False, (), (), False)
    source, target, color = sampler.edges[:3, : counts.size.sum()].astype(np.int32)
    colors = tuple(range(1, model.n_colors + 1))
    return ColoredGraph.from_rows(pa.array(np.arange(model.n)), colors, source, target, color)


def chatter_graph(model: ChatterModel, *, seed: int = 0) -> ColoredGraph:
    """One random graph from the model. Vertices are 0 to n − 1, the last m chatter, and colours are 1 to K.

    Raises:
        InputError: if the graph does not fit in memory.
    """
    return draw_graph(model, derive_key(seed, "chatter graph"), 0)


def _simulate(
    model: ChatterModel,
    key: int,
    start: int,
    stop: int,
    triangles: bool,
    degree_weights: ArrayLike,
    scan_weights: ArrayLike,
    degrees: bool,
) -> tuple[Counts, Sampler]:
    rows, n_colors = stop - start, model.n_colors
    for_degree = np.array(degree_weights, np.float64, order="C").reshape(-1, n_colors)
    for_scan = np.array(scan_weights, np.float64, order="C").reshape(-1, n_colors)
    counts = Counts(
        np.zeros((rows, n_colors), np.int64),
        np.zeros((rows, math.comb(n_colors + 2, 3) if triangles else 0), np.int64),
        np.empty((rows, len(for_degree))),
        np.empty((rows, len(for_scan))),
        np.empty((rows, model.n if degrees else 0, n_colors), np.int32),
    )
    room, filled = int(1.25 * model.expected_edges) + 4 * TILE, 0
    while True:
        sampler = _sampler(model, room, by_vertex=degrees or len(for_degree) + len(for_scan) > 0)
        filled = run_replicates(sampler, key, start, filled, for_degree, for_scan, counts)
        if filled == rows:
            return counts, sampler
        room *= 2


def _sampler(model: ChatterModel, room: int, *, by_vertex: bool) -> Sampler:
    """Arrays for graphs of up to `room` edges."""
    n, n_colors, dense = model.n, model.n_colors, is_dense(model)
    if room + n * n_colors > 1e6:
        needed = max(simulation_cost(model).memory, 16 * room)
        require_memory(needed, f"a graph of {n:,} vertices and about {model.expected_edges:,.0f} edges")
    padded = -(-n // WIDTH) * WIDTH
    factors, ones = aligned_words(n_colors * padded).view(np.float32).reshape(2, n_colors, padded)
    factors[:, : n - model.m] = np.reshape(model.null[-n_colors:], (-1, 1))
    factors[:, n - model.m : n] = np.reshape(model.alternative[-n_colors:], (-1, 1))
    ones[:, :n], is_dot_product = 1, model.kind != "kidney-egg"
    return Sampler(
        n=n,
        m=model.m,
        is_dot_product=is_dot_product,
        dirichlet=model.parameters[: 1 + (model.m > 0) if model.kind == "dirichlet" else 0],
        factors=factors,
        right=factors if is_dot_product else ones,
        planes=empty_planes(n if dense else 0, n_colors),
        rates=np.empty(0 if dense else n),
        first_slot=np.empty(0 if dense else n + 1, np.int32),
        owner=np.empty(0 if dense else slot_room(n), np.int32),
        edges=np.empty((4, room), np.uint32),
        start=np.empty(max(n, n_colors * -(-n // TILE)) + 1, np.int64),
        signatures=aligned_words(n * TILE_WORDS),
        by_vertex=np.empty((n if by_vertex else 0, n_colors), np.int64),
    )
