"""Which links to build: the exact gain in λ₂ of new edges, singly and in turn."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count, check_positive
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import read_graph
from graphpert.perturbation.candidates import promising_pairs
from graphpert.perturbation.edits import Links, read_links, subgraph, typical_weight, with_weights
from graphpert.perturbation.refine import exact_changes
from graphpert.perturbation.spectrum import lowest_eigenpairs


def edge_gains(graph: Any, candidates: Any = None, *, weight: float | None = None) -> pa.Table:
    """The exact rise of λ₂ from building each candidate edge alone, best first.

    The new λ₂ is the root μ in [λ₂, λ₃] of 1 + w·Σ zⱼ²/(λⱼ − μ) = 0, so no single edge lifts a repeated λ₂.
    It is the λ₂ of the component that holds the edge. An edge that joins two components gains their λ₂ together.

    `candidates` holds (a, b) or (a, b, weight) rows, or is a table or a file. One that is already an edge adds
    a circuit to it. Without any, the most promising absent pairs of the largest component are found. `weight`
    is that of candidates which have none, by default the median circuit's.

    The columns are `source`, `target`, `weight`, `gain`, `gain_error` (its bound) and `first_order_gain`
    (w·z₂², which is null for an edge between components and 0 where λ₂ repeats).

    Raises:
        InputError: a candidate has an unknown node, or `weight` is not positive.
    """
    graph = read_graph(graph)
    weight = typical_weight(graph) if weight is None else check_positive("weight", weight)
    if candidates is None:
        graph = graph.largest_component()
        links = promising_pairs(graph, weight)
    else:
        links = read_candidates(graph, candidates, weight)
    gain, error, first_order = np.zeros(len(links)), np.zeros(len(links)), np.full(len(links), np.nan)
    ends = np.sort(np.column_stack((graph.component[links.source], graph.component[links.target])), axis=1)
    inner = ends[:, 0] == ends[:, 1]
    for number in np.unique(ends[inner, 0]):
        part, chosen = graph.components[number], inner & (ends[:, 0] == number)
        local = _renumbered(links[chosen], part.nodes)
        gain[chosen], error[chosen], rise, repeated = _gains(part.graph, local)
        first_order[chosen] = 0 if repeated else rise
    for row in np.flatnonzero(~inner):
        gain[row] = _joined_lambda2(graph, links[[row]])
    order = _ranking(gain, np.nan_to_num(first_order))
    columns = {"gain": gain, "gain_error": error, "first_order_gain": pa.array(first_order, mask=~inner)}
    return pa.table(_link_columns(graph, links) | columns).take(order)


def best_additions(graph: Any, k: int, *, candidates: Any = None, weight: float | None = None) -> pa.Table:
    """`k` edges to build, each the one that raises λ₂ most once those before it are built.

    The network is the largest component, or with `candidates` the largest that they could form. While it is in
    pieces, the candidate that joins the most nodes comes first. Among equal gains, as where λ₂ repeats, the
    highest w·Σz² over λ₂'s eigenspace wins. There are fewer than `k` rows if the candidates run out.
    `candidates` and `weight` are as in `edge_gains`.

    The columns are `step`, `source`, `target`, `weight`, `lambda2` (after the step) and `gain`.

    Raises:
        InputError: `k` is below 1, a candidate has an unknown node, or `weight` is not positive.
    """
    graph, k = read_graph(graph), check_count("k", k)
    weight = typical_weight(graph) if weight is None else check_positive("weight", weight)
    if candidates is None:
        network, offered = graph.largest_component(), None
    else:
        network, offered = _reach(graph, read_candidates(graph, candidates, weight))
    built, levels = [], [_lambda2(network)]
    for _ in range(k):
        links = promising_pairs(network, weight) if offered is None else offered
        if not len(links):
            break
        if network.component.any():
            best = _best_join(network, links)
        else:
            gain, _, rise, _ = _gains(network, links)
            best = _ranking(gain + levels[-1], rise)[0]
        built.append(links[[best]])
        offered = offered and offered[np.arange(len(offered)) != best]
        network = with_weights(network, network.circuit_weight, built[-1]).graph
        levels.append(max(_lambda2(network), levels[-1]))
    columns = {"step": np.arange(1, len(built) + 1), **_link_columns(network, Links.join(links[:0], *built))}
    return pa.table(columns | {"lambda2": np.array(levels[1:]), "gain": np.diff(levels)})


def read_candidates(graph: Graph, candidates: Any, weight: float) -> Links:
    links = read_links(graph, candidates, "candidates", weight=weight)
    if not links.weight.any():
        raise InputError("candidates: no row joins two different nodes with a positive weight")
    return links[links.weight > 0]


def _gains(network: Graph, links: Links) -> tuple[Floats, Floats, Floats, bool]:
    """In a connected graph: each link's gain, its error, w·Σz² over λ₂'s eigenspace, and whether λ₂ repeats."""
    gain, error = exact_changes(network, links.source, links.target, links.weight)
    space = lowest_eigenpairs(network, 2).vectors[:, 1:]
    rise = links.weight * np.square(space[links.source] - space[links.target]).sum(axis=1)
    return gain, error, rise, space.shape[1] > 1


def _ranking(score: Floats, tiebreak: Floats) -> NDArray[np.int64]:
    """Descending order, in which differences at the level of rounding do not count."""
    keys = [-np.round(key / (key.max(initial=0) or 1), 8) for key in (tiebreak, score)]
    return np.lexsort(keys)


def _reach(graph: Graph, links: Links) -> tuple[Graph, Links]:
    """The largest network that holds a candidate once all are built, as it is now, and its candidates."""
    component = with_weights(graph, graph.circuit_weight, links).graph.component
    inside = component == component[links.source].min()
    return subgraph(graph, inside), _renumbered(links[inside[links.source]], np.flatnonzero(inside))


def _best_join(network: Graph, links: Links) -> int:
    first, second = network.component[links.source], network.component[links.target]
    sizes = np.bincount(network.component)
    joined = np.where(first != second, sizes[first] + sizes[second], 0)
    rows = np.flatnonzero(joined == joined.max())
    gain = np.array([_joined_lambda2(network, links[[row]]) for row in rows])
    return rows[_ranking(gain, gain)[0]]


def _joined_lambda2(graph: Graph, link: Links) -> float:
    """λ₂ of the two components that one link joins."""
    inside = np.isin(graph.component, graph.component[[link.source[0], link.target[0]]])
    both = subgraph(graph, inside)
    return _lambda2(with_weights(both, both.circuit_weight, _renumbered(link, np.flatnonzero(inside))).graph)


def _lambda2(graph: Graph) -> float:
    return 0.0 if graph.component.any() else float(lowest_eigenpairs(graph, 2, whole=False).values[1])


def _renumbered(links: Links, nodes: NDArray[np.int64]) -> Links:
    return Links(np.searchsorted(nodes, links.source), np.searchsorted(nodes, links.target), links.weight)


def _link_columns(graph: Graph, links: Links) -> dict[str, Any]:
    return {
        "source": graph.ids.take(links.source),
        "target": graph.ids.take(links.target),
        "weight": links.weight,
    }
