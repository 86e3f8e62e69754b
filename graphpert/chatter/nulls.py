"""The nulls that an observed graph is tested against: their statistics, their draws and the vertices they blame."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import NamedTuple, cast

import numpy as np

from graphpert.chatter.cliques import triangle_class_of_colors
from graphpert.chatter.closure import closure_statistics
from graphpert.chatter.colored import ColoredGraph
from graphpert.chatter.counting import tally
from graphpert.chatter.dispersion import degree_shapes, fit_population
from graphpert.chatter.groups import Vertices, busy_group, tight_group
from graphpert.chatter.models import MAX_VERTICES, ChatterModel
from graphpert.chatter.replicates import Counts
from graphpert.chatter.simulate import Cost, draw_graph, simulate_counts, simulation_cost
from graphpert.chatter.swaps import Words, add_pairs, pair_set, swap_edges
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Indices
from graphpert.streams import derive_key, open_stream

MAX_COLORS = 1000
MAX_MODEL_COLORS = 32

DETECTS = {
    "degrees": "a group that talks among itself more than its members' degrees explain",
    "fitted": "a few vertices, such as hubs, that are busier than the rest, overall or in one colour",
    "given": "more edges, triangles or busy vertices than the given model has, in any colour",
}

_SWAPS_PER_EDGE = 2  # each moves two edges, so about e⁻⁴ of them stay
_COUNTS_AT_ONCE = 1024
_DEGREES_AT_ONCE = 1 << 22
_CONVINCING_LOG_ODDS = 5


class Statistic(NamedTuple):
    name: str
    color: int | None
    """The one colour that it counts, or None for all edges alike."""


class Null(ABC):
    """Draw i depends on the graph, the seed and i alone."""

    def __init__(self, name: str, graph: ColoredGraph, names: Sequence[str], seed: int) -> None:
        self.name, self.graph = name, graph
        self.key = derive_key(seed, "chatter-test", name)
        self.layers = [None, *range(graph.n_colors if graph.n_colors > 1 else 0)]
        self.statistics = [Statistic(name, color) for color in self.layers for name in names]

    @abstractmethod
    def observed(self) -> Floats:
        """The graph's own statistics."""

    @abstractmethod
    def draws(self, start: int, stop: int) -> Floats:
        """A row of statistics for each of these draws."""

    @abstractmethod
    def draw(self, index: int) -> ColoredGraph:
        """The graph behind a row of `draws`."""

    @abstractmethod
    def group(self, statistic: Statistic) -> Vertices:
        """The vertices that make this statistic high."""

    @abstractmethod
    def cost(self) -> Cost: ...

    def edges(self, color: int | None) -> tuple[Indices, Indices]:
        chosen = slice(None) if color is None else self.graph.color == color
        return self.graph.source[chosen], self.graph.target[chosen]


class DegreeNull(Null):
    """Every graph in which each vertex has its observed degree in each colour is equally likely.

    The swaps run from the observed graph to a fork, and from the fork to each draw (Besag and Clifford). The
    chain is reversible, so under the null the observed graph is one more such draw, however slowly it mixes.
    """

    def __init__(self, graph: ColoredGraph, seed: int) -> None:
        super().__init__("degrees", graph, ("peak_closure", "total_closure"), seed)
        self._color_start = np.append(0, np.bincount(graph.color, minlength=graph.n_colors).cumsum())
        spans = [(0, graph.n_edges) if c is None else self._color_start[c : c + 2] for c in self.layers]
        self._spans = np.array(spans, np.int64)

    def observed(self) -> Floats:
        return self._measure(self._ends(), np.zeros(self.graph.n_nodes, np.int32))

    def draws(self, start: int, stop: int) -> Floats:
        local = np.zeros(self.graph.n_nodes, np.int32)
        return np.array([self._measure(self._drawn_ends(index), local) for index in range(start, stop)])

    def draw(self, index: int) -> ColoredGraph:
        graph = self.graph
        source, target = self._drawn_ends(index)
        return ColoredGraph.from_rows(graph.ids, graph.colors, source, target, np.sort(graph.color))

    def group(self, statistic: Statistic) -> Vertices:
        return tight_group(self.graph.n_nodes, *self.edges(statistic.color))[0]

    def cost(self) -> Cost:
        edges = self.graph.n_edges
        seconds = 5e-6 * len(self.layers) + edges * self._rounds * (3e-8 if edges < 100_000 else 2e-7)
        return Cost(seconds, 350 * edges + 200 * self.graph.n_nodes)

    def _ends(self) -> Indices:
        order = np.argsort(self.graph.color, kind="stable")
        return np.stack((self.graph.source[order], self.graph.target[order]))

    def _swap(self, stream: int, ends: Indices, pairs: Words, shift: int) -> None:
        random = open_stream(self.key, stream)
        swap_edges(random, ends, self._color_start, self.graph.n_nodes, pairs, shift, self._rounds)

    @cached_property
    def _rounds(self) -> int:
        """Proposals for each edge, allowing for those that hit a pair in use. Only degrees may decide this."""
        ends = np.concatenate((self.graph.source, self.graph.target))
        if not len(ends):
            return 0
        typical = np.sort(np.bincount(ends)[ends])[len(ends) * np.arange(1, 128, 2) // 128]
        in_use = np.minimum(np.outer(typical, typical) / len(ends), 1).mean()
        return round(_SWAPS_PER_EDGE / (1 - min(in_use, 0.7)) ** 2)

    @cached_property
    def _fork(self) -> tuple[Indices, Words, int]:
        ends, (pairs, shift) = self._ends(), pair_set(self.graph.n_nodes, self.graph.n_edges)
        add_pairs(ends, self.graph.n_nodes, pairs, shift)
        self._swap(0, ends, pairs, shift)
        return ends, pairs, shift

    def _drawn_ends(self, index: int) -> Indices:
        fork, pairs, shift = self._fork
        self._swap(1 + index, ends := fork.copy(), pairs.copy(), shift)
        return ends

    def _measure(self, ends: Indices, local: Indices) -> Floats:
        closure_statistics(ends, self._spans, local, row := np.empty(len(self.statistics)))
        return row


class DirichletNull(Null):
    """Every vertex draws its latent position from one Dirichlet distribution."""

    def __init__(self, name: str, graph: ColoredGraph, model: ChatterModel, seed: int) -> None:
        # A fit absorbs any excess of edges, and closely knit groups are for the null that keeps degrees.
        self._is_fitted = name == "fitted"
        names = ("split", "max_degree") if self._is_fitted else ("size", "triangles", "max_degree", "scan")
        super().__init__(name, graph, names, seed)
        self.statistics += [Statistic("spread", color) for color in self.layers[1:] if self._is_fitted]
        self.model = model
        every = np.arange(graph.n_colors)
        self._weights = np.array([(every == c) | (c is None) for c in self.layers], np.float64)

    def observed(self) -> Floats:
        graph, weights = self.graph, self._weights.T
        triangles, degrees, around = tally(
            graph.n_nodes, graph.n_colors, graph.source, graph.target, graph.color
        )
        busiest, scan = ((counts @ weights).max(axis=0, initial=0) for counts in (degrees, around))
        row = (degrees.sum(axis=0) // 2, triangles, busiest, scan, degrees.astype(np.int32))
        return self._rows(Counts(*(values[None] for values in row)))[0]

    def draws(self, start: int, stop: int) -> Floats:
        step = int(np.clip(_DEGREES_AT_ONCE // (self.model.n * self.model.n_colors), 1, _COUNTS_AT_ONCE))
        parts = []
        for first in range(start, stop, step):
            counts = simulate_counts(
                self.model,
                self.key,
                first,
                min(first + step, stop),
                triangles=not self._is_fitted,
                degree_weights=self._weights,
                scan_weights=() if self._is_fitted else self._weights,
                degrees=self._is_fitted,
            )
            parts.append(self._rows(counts))
        return np.concatenate(parts)

    def draw(self, index: int) -> ColoredGraph:
        return replace(draw_graph(self.model, self.key, index), colors=self.graph.colors)

    def group(self, statistic: Statistic) -> Vertices:
        source, target = self.edges(statistic.color)
        if statistic.name in ("size", "triangles", "scan"):
            group, log_odds = tight_group(self.graph.n_nodes, source, target)
            if log_odds > _CONVINCING_LOG_ODDS:
                return group
        latent, others = self.model.mean_latents[0], self.model.n - 1
        pull = self._weights[self.layers.index(statistic.color)] * latent
        chance = pull @ latent
        spread = (pull**2 @ latent - chance**2) / (sum(self.model.null) + 1)
        degree = np.bincount(np.concatenate((source, target)), minlength=self.graph.n_nodes)
        variance = others * chance * (1 - chance) + others * (others - 1) * spread
        return busy_group(degree, self.model.n, others * chance, variance)

    def cost(self) -> Cost:
        seconds, memory = simulation_cost(self.model, triangles=not self._is_fitted, scan=not self._is_fitted)
        return Cost(seconds, memory + 24 * self.model.n * self._weights.shape[0])

    def _rows(self, counts: Counts) -> Floats:
        values = {"max_degree": counts.max_degree, "scan": counts.scan}  # [graph, all edges or 1 + colour]
        if self._is_fitted:
            values["split"], spread = degree_shapes(self.model.n, counts.degrees)
            values["spread"] = np.pad(spread, ((0, 0), (1, 0)))
        else:
            one_color = np.einsum("ccc->c", triangle_class_of_colors(self.graph.n_colors))
            values["size"] = counts.size @ self._weights.T
            values["triangles"] = np.column_stack(
                (counts.triangles.sum(axis=1), counts.triangles[:, one_color])
            )
        columns = [values[name][:, 0 if color is None else 1 + color] for name, color in self.statistics]
        return np.stack(columns, axis=1, dtype=np.float64)


def nulls_for(graph: ColoredGraph, given: Sequence[float] | None, n: int | None, seed: int) -> list[Null]:
    """The given null; or the one that keeps degrees, and then a fitted one if the graph has edges to fit.

    `n` is the number of vertices, counting those that have no edge and so no row.
    """
    check_color_count(graph.n_colors)
    if n is not None and not (isinstance(n, Integral) and graph.n_nodes <= n <= MAX_VERTICES):
        raise InputError(
            f"n must be a whole number of vertices, up to {MAX_VERTICES:,}: "
            f"it is {n!r}, and the graph has {graph.n_nodes:,} vertices"
        )
    n = n or graph.n_nodes
    if given is not None:
        model = ChatterModel(max(n, 2), cast(tuple[float, ...], given))
        return [DirichletNull("given", _with_colors_of(model, graph), model, seed)]
    nulls: list[Null] = [DegreeNull(graph, seed)]
    plain = replace(graph, colors=("all",), color=np.zeros_like(graph.color))
    for version in (graph, plain):
        if fitted := fit_dirichlet(version, n):
            return [*nulls, DirichletNull("fitted", version, fitted, seed)]
    return nulls


def check_color_count(n_colors: int) -> None:
    if n_colors > MAX_COLORS:
        raise InputError(
            f"there are {n_colors:,} colours, and at most {MAX_COLORS:,} can be tested; group them"
        )


def fit_dirichlet(graph: ColoredGraph, n: int) -> ChatterModel | None:
    """The Dirichlet null with the graph's density in each colour and its number of one-colour paths of two edges.

    There is no fit where the square roots of the densities sum to 1 or more.
    """
    if n < 3 or not graph.n_edges or graph.n_colors > MAX_MODEL_COLORS:
        return None
    ends = np.concatenate((graph.source, graph.target)).astype(np.int64)
    places, degree = np.unique(ends * graph.n_colors + np.tile(graph.color, 2), return_counts=True)
    sums = (np.bincount(places % graph.n_colors, degree**power, graph.n_colors) for power in (1, 2))
    mean, dispersion, _ = fit_population(n, *sums)
    if mean.sum() >= 1:
        return None
    return ChatterModel(n, tuple((1 / dispersion - 1) * np.append(1 - mean.sum(), mean)))


def _with_colors_of(model: ChatterModel, graph: ColoredGraph) -> ColoredGraph:
    """The graph with the model's number of colours. Numbered colours say by themselves which are absent."""
    count = model.n_colors
    if count > MAX_MODEL_COLORS:
        raise InputError(f"null has {count} colours, and a given null may have at most {MAX_MODEL_COLORS}")
    if graph.n_colors == count:
        return graph
    for first in (1, 0):
        names = tuple(range(first, first + count))
        if not graph.n_edges or set(graph.colors) <= set(names):
            place = np.array([names.index(c) if c in names else 0 for c in graph.colors], np.int32)
            return replace(graph, colors=names, color=place[graph.color])
    if graph.colors == ("all",):
        raise InputError(f"null has {count} colours, but the graph has none: name their column with --color")
    listed = ", ".join("none" if name is None else str(name) for name in graph.colors[:10])
    raise InputError(
        f"null has {count + 1} numbers, but this graph needs {graph.n_colors + 1}: "
        f"one for no edge, then one for each of its colours ({listed}{', …' * (graph.n_colors > 10)})"
    )
