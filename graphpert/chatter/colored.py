"""A simple graph with one colour on each edge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.graph.core import Indices


@dataclass(frozen=True, eq=False, repr=False)
class ColoredGraph:
    """Undirected, without loops or repeats. Edges are in the order of (source, target)."""

    ids: pa.Array
    """Each node's id, as in `Graph.ids`."""
    colors: tuple[Any, ...]
    """Each colour's name, in sorted order."""
    source: Indices
    """Each edge's lower node number."""
    target: Indices
    """Each edge's higher node number."""
    color: Indices
    """Each edge's place in `colors`."""
    mixed_pairs: int = 0
    """The number of pairs that the input gave more than one colour."""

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

        A pair takes its most frequent colour, and a tie goes to the first.
        """
        n, n_colors, kept = max(len(ids), 1), max(len(colors), 1), source != target
        pair = (np.minimum(source, target).astype(np.int64) * n + np.maximum(source, target))[kept]
        pairs = None
        if n * n * n_colors >= 2**63:  # one word cannot hold both pair and colour
            pairs, pair = np.unique(pair, return_inverse=True)
        keys, rows = np.unique(pair * n_colors + color[kept], return_counts=True)
        pair, color = np.divmod(keys, n_colors)
        first = np.flatnonzero(np.diff(pair, prepend=-1))
        merit = np.maximum.reduceat(rows * n_colors + (n_colors - 1 - color), first)
        low, high = np.divmod(pair[first] if pairs is None else pairs, n)
        return cls(
            ids,
            tuple(colors),
            low.astype(np.int32),
            high.astype(np.int32),
            (n_colors - 1 - merit % n_colors).astype(np.int32),
            int(np.count_nonzero(np.diff(first, append=len(pair)) > 1)),
        )

    def __repr__(self) -> str:
        return f"ColoredGraph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {self.n_colors:,} colours)"

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        return len(self.source)

    @property
    def n_colors(self) -> int:
        return len(self.colors)
