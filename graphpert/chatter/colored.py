"""A simple graph with one colour on each edge."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.graph.core import Indices

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ColoredGraph:
    """Undirected, without loops or repeats. Edges are in the order of (source, target)."""

    ids: pa.Array = field(repr=False)
    """Each node's id, as in `Graph.ids`."""
    colors: tuple[Any, ...] = field(repr=False)
    """Each colour's name, in sorted order."""
    source: Indices = field(repr=False)
    """Each edge's lower node number."""
    target: Indices = field(repr=False)
    """Each edge's higher node number."""
    color: Indices = field(repr=False)
    """Each edge's place in `colors`."""
    mixed_pairs: int = 0
    """The number of pairs that the input gave more than one colour."""
    n_nodes: int = field(init=False)
    n_edges: int = field(init=False)
    n_colors: int = field(init=False)

    @classmethod
    def from_rows(
        cls,
        ids: pa.Array,
        colors: tuple[Any, ...],
        source: NDArray[np.integer],
        target: NDArray[np.integer],
        color: NDArray[np.integer],
    ) -> "ColoredGraph":
        """Build from rows of node and colour numbers, in any order and direction, dropping loops.

        Pairs get their colours as in `merge_rows`. Those without one share a last colour, named None.
        """
        bits, kept = len(ids).bit_length(), source != target
        pair = np.minimum(source, target).astype(np.int64) << bits | np.maximum(source, target)
        pair, color, mixed = merge_rows(pair[kept], color[kept], len(colors))
        if (uncolored := color < 0).any():
            color[uncolored], colors = len(colors), (*colors, None)
        low, high = pair >> bits, pair & (1 << bits) - 1
        return cls(ids, tuple(colors), low.astype(np.int32), high.astype(np.int32), color, int(mixed.sum()))

    def __post_init__(self) -> None:
        vars(self).update(n_nodes=len(self.ids), n_edges=len(self.source), n_colors=len(self.colors))


def merge_rows(
    pair: NDArray[np.int64], color: NDArray[np.integer], n_colors: int
) -> tuple[NDArray[np.int64], Indices, NDArray[np.bool_]]:
    """The distinct pairs in ascending order, each one's colour, and whether it had several.

    `pair` holds any numbers that are not negative. The most frequent colour wins, and a tie goes to the first.
    The colour −1 means none, and wins only where a pair has no other.
    """
    bits, distinct = int(n_colors).bit_length(), None
    if int(pair.max(initial=0)).bit_length() + bits > 63:  # one word cannot hold both pair and colour
        distinct, pair = np.unique(pair, return_inverse=True)
    keys, mask = np.sort(pair << bits | (n_colors - 1 - color)), (1 << bits) - 1
    pair, mixed = keys >> bits, np.zeros(len(keys), bool)
    if (pair[1:] == pair[:-1]).any():
        runs = np.flatnonzero(np.diff(keys, prepend=-1))
        pair, earliness = pair[runs], keys[runs] & mask
        rows = np.diff(runs, append=len(keys)) * (earliness != n_colors)
        first = np.flatnonzero(np.diff(pair, prepend=-1))
        pair, keys = pair[first], np.maximum.reduceat(rows << bits | earliness, first)
        mixed = np.add.reduceat(rows > 0, first, dtype=np.int64) > 1
    return pair if distinct is None else distinct, (n_colors - 1 - (keys & mask)).astype(np.int32), mixed


def read_colored(source: Any, **options: Any) -> ColoredGraph:
    """A coloured graph from a file, table or NetworkX graph. `options` are those of `read_events`."""
    if isinstance(source, ColoredGraph):
        return source
    from graphpert.graph.events import read_events  # simulations need no readers

    events = read_events(source, **options)
    graph = ColoredGraph.from_rows(events.ids, events.colors, events.source, events.target, events.color)
    if graph.mixed_pairs:
        log.info("Pairs with several colours, which took their most frequent: %s.", f"{graph.mixed_pairs:,}")
    return graph
