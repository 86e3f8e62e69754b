"""Current-flow and shortest-path betweenness of edges, and how well perturbation centrality agrees with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.bridges import nodes_cut_off
from graphpert.perturbation.currents import all_currents, sampled_currents
from graphpert.perturbation.first_order import first_order_scores
from graphpert.perturbation.paths import number_by_search, path_flows
from graphpert.perturbation.sparse.pattern import neighbour_lists
from graphpert.perturbation.spectrum import rescaled
from graphpert.streams import derive_key, generator

Numbers = NDArray[np.int64]
Samples = int | Literal["auto", "exact"]

DEFAULT_SAMPLES = 512
_EXACT_WORK = 1e9  # nodes × edges
_EXACT_FLOW_NODES = 8000  # exact currents hold a potential for every pair of nodes


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value for each edge, and its standard error, which is 0 where the value is exact."""

    value: Floats
    error: Floats

    def __getitem__(self, edges: NDArray[np.int64]) -> "Estimate":
        return Estimate(self.value[edges], self.error[edges])


def current_flow_betweenness(graph: Any, *, samples: Samples = "auto", seed: int = 0) -> pa.Table:
    """The current through each edge, summed over a unit current between every pair of connected nodes.

    Weights are conductances, and an edge carries the current of all its circuits. NetworkX's unnormalised
    values are half of these. The columns are `source`, `target`, `betweenness` and `betweenness_se`.

    "auto" is exact on components of up to 8,000 nodes with nodes × edges ≤ 10⁹, and takes 512 samples on the
    others. A sample is one Laplacian solve. Bridges are always exact, and every other edge has the same
    relative error, about 1.57/√samples.

    Raises:
        InputError: `samples` is not "auto", "exact" or at least 8, or the exact values do not fit in memory.
        ConvergenceError: the weights range so widely that rounding swamps a current.
    """
    graph = read_graph(graph)
    return _table(graph, current_flow(graph, samples, seed))


def shortest_path_betweenness(graph: Any, *, samples: Samples = "auto", seed: int = 0) -> pa.Table:
    """The share of shortest paths that use each edge, summed over every pair of connected nodes.

    Weights are strengths: an edge's length is 1/w of its strongest circuit. The columns are `source`, `target`,
    `betweenness` and `betweenness_se`.

    Bridges split the graph into pieces and are always exact. "auto" is exact on pieces with nodes × edges
    ≤ 10⁹, and takes 512 samples on the others. A sample is the shortest paths from one random node. The
    error allows for the nodes near an edge that a sample missed, and is on the safe side.

    Raises:
        InputError: `samples` is not "auto", "exact" or at least 8.
    """
    graph = read_graph(graph)
    return _table(graph, shortest_path(graph, samples, seed))


def betweenness_agreement(
    graph: Any, *, clusters: int = 2, samples: Samples = "auto", seed: int = 0
) -> pa.Table:
    """How well p_K agrees with each betweenness B on the largest component, against the number of top edges.

    ρ = ΣB·p / √(ΣB²·Σp²) over the `top` edges of highest p_K, for every count up to 50 and then about 25 counts
    a decade. `overlap` is the share of those edges that are also among the `top` of highest B. `rho_se` bounds
    the standard error that sampling B gives ρ. `measure` is "current-flow" or "shortest-path".

    Raises:
        InputError: the graph has no edges, `clusters` is below 2, or `samples` is wrong.
    """
    graph, clusters = read_graph(graph), check_count("clusters", clusters, 2)
    return agreement(graph, clusters, both_measures(graph, samples, seed))


def both_measures(graph: Graph, samples: Samples, seed: int) -> dict[str, Estimate]:
    return {
        "current-flow": current_flow(graph, samples, seed),
        "shortest-path": shortest_path(graph, samples, seed),
    }


def agreement(graph: Graph, clusters: int, measures: Mapping[str, Estimate]) -> pa.Table:
    """The rows of `betweenness_agreement`, from the betweenness of all the graph's edges."""
    centrality = first_order_scores(graph.largest_component(), clusters).centrality
    edges = len(centrality)
    spaced = np.round(50 * 10 ** np.arange(0, np.log10(edges / 50), 0.04)).astype(np.int64)
    top = np.unique(np.concatenate((np.arange(1, 51), spaced, [edges])).clip(max=edges))
    tables = []
    for name, everywhere in measures.items():
        measure = everywhere[graph.components[0].edges]
        p, b = centrality / centrality.max(), measure.value / measure.value.max()
        order = np.lexsort((-b.round(9), -p.round(9)))
        p, b, error = p[order], b[order], measure.error[order] / measure.value.max()
        product, p_squares, b_squares, noise = (np.cumsum(x)[top - 1] for x in (p * b, p**2, b**2, error**2))
        scale = np.sqrt(p_squares * b_squares)
        rho = np.divide(product, scale, out=np.zeros(len(top)), where=scale > 0).clip(max=1)
        in_both_from = np.maximum(np.arange(edges), np.argsort(-b.round(9), kind="stable"))
        columns = {
            "measure": np.full(len(top), name),
            "top": top,
            "rho": rho,
            "rho_se": np.sqrt((1 - rho**2) * noise / b_squares.clip(1e-300)),
            "overlap": np.cumsum(np.bincount(in_both_from))[top - 1] / top,
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def current_flow(graph: Graph, samples: Samples, seed: int) -> Estimate:
    cut, size = _bridges(graph)
    value, error = cut * (size - cut), np.zeros(graph.n_edges)
    count, random = _sample_count(samples), generator(derive_key(seed, "current flow"))
    for part in graph.components:
        network, cyclic = rescaled(part.graph)[0], np.flatnonzero(cut[part.edges] == 0)
        if not len(cyclic):
            continue
        nodes, edges = network.n_nodes, part.edges[cyclic]
        small = nodes <= _EXACT_FLOW_NODES and nodes * network.n_edges <= _EXACT_WORK
        if samples == "exact" or nodes <= count or (samples == "auto" and small):
            value[edges] = all_currents(network, cyclic)
        else:
            value[edges], relative_error = sampled_currents(network, cyclic, count, random)
            error[edges] = value[edges] * relative_error
    return Estimate(value, error)


def shortest_path(graph: Graph, samples: Samples, seed: int) -> Estimate:
    cut, size = _bridges(graph)
    value, error, count = cut * (size - cut), np.zeros(graph.n_edges), _sample_count(samples)
    cyclic = np.flatnonzero(cut == 0)
    if not len(cyclic):
        return Estimate(value, error)

    # Without its bridges the graph falls into pieces, whose nodes stand in for all that hangs beyond them.
    n, source, target = graph.n_nodes, graph.source[cyclic], graph.target[cyclic]
    start, neighbour = neighbour_lists(n, source, target)
    place, piece = number_by_search(start, neighbour, np.argsort(start[1:] - start[:-1], kind="stable"))
    nodes, mass = np.bincount(piece), _masses(graph, piece, cut, size)
    work = nodes * np.bincount(piece[source], minlength=len(nodes))
    exact = (samples == "exact") | (nodes <= count) | ((samples == "auto") & (work <= _EXACT_WORK))
    strength = graph.strongest[cyclic]
    flows = _Paths(place, place[source], place[target], strength.max() / strength, mass).flows

    value[cyclic] = flows(np.flatnonzero((exact & (nodes > 1))[piece]), False)[0]
    if not exact.all():
        random = generator(derive_key(seed, "shortest paths"))
        members = [np.flatnonzero(piece == number) for number in np.flatnonzero(~exact)]
        roots = [random.choice(group, count, p=mass[group] / mass[group].sum()) for group in members]
        total, squares, mirror = flows(np.concatenate(roots), True)
        scale = size[cyclic] / count * ~exact[piece[source]]
        # A sample's own spread cannot show the roots that it missed. The mirror rests on those near the edge,
        # about as many as the flow of a root that uses it, so a sample expects `near` of them. One more path
        # keeps the error of an edge that no root used above 0.
        near = squares / total.clip(1e-300) * count / size[cyclic]
        variance = (count * squares - total**2).clip(0) / (count - 1) + mirror**2 / (4 * near).clip(1) + 1
        value[cyclic] += scale * total
        error[cyclic] = scale * np.sqrt(variance)
    return Estimate(value, error)


class _Paths:
    """The edges in both directions, with the nodes renumbered to `place`, as the kernel takes them."""

    def __init__(
        self, place: Numbers, source: Numbers, target: Numbers, length: Floats, mass: Floats
    ) -> None:
        tail, head = np.concatenate((source, target)), np.concatenate((target, source))
        order = np.argsort(tail * len(place) + head)
        self._place, self._edge, self._mass = (
            place.astype(np.uint32),
            order % len(source),
            np.empty(len(mass)),
        )
        self._mass[place] = mass
        self._tail, self._head = tail[order].astype(np.uint32), head[order].astype(np.uint32)
        self._start = np.searchsorted(self._tail, np.arange(len(place) + 1, dtype=np.uint32)).astype(
            np.uint32
        )
        self._length = length[self._edge] if length.max() > 1 else np.empty(0)

    def flows(self, roots: Numbers, sampled: bool) -> list[NDArray[Any]]:
        """For each edge, the sums over `roots` of the flow, its square and its mirror."""
        arcs = self._start, self._tail, self._head, self._length
        sums = path_flows(*arcs, self._mass, np.sort(self._place[roots]), sampled)
        return [np.bincount(self._edge, by_arc) for by_arc in sums]


def _masses(graph: Graph, piece: Numbers, cut: Floats, size: Floats) -> NDArray[Any]:
    """For each node, itself and the nodes beyond its bridges."""
    if not len(bridges := np.flatnonzero(cut)):
        return np.ones(graph.n_nodes)
    near, both = (
        np.concatenate((graph.source[bridges], graph.target[bridges])),
        np.concatenate((bridges, bridges)),
    )
    smaller, whole = cut[both], size[both]
    # A piece is on a bridge's smaller side when that side holds just the piece and its other bridges' small sides.
    around = np.bincount(piece) + np.bincount(piece[near], smaller, piece.max() + 1)
    beyond = np.where(2 * smaller == around[piece[near]], whole - smaller, smaller)
    return 1.0 + np.bincount(near, beyond, graph.n_nodes)


def _bridges(graph: Graph) -> tuple[Floats, Floats]:
    """For each edge, the nodes that it cuts off as a whole and the nodes of its component."""
    size = np.bincount(graph.component)[graph.component[graph.source]]
    return nodes_cut_off(graph, whole_edges=True).astype(float), size.astype(float)


def _sample_count(samples: Samples) -> int:
    if isinstance(samples, str) and samples not in ("auto", "exact"):
        raise InputError(f'samples must be "auto", "exact" or a number, not {samples!r}')
    return DEFAULT_SAMPLES if isinstance(samples, str) else check_count("samples", samples, 8)


def _table(graph: Graph, measure: Estimate) -> pa.Table:
    return pa.table({**graph.endpoints(), "betweenness": measure.value, "betweenness_se": measure.error})
