"""The steps that spread the scoring of a fixed graph's largest component over the workers.

    eigenpairs → samples (side by side) → brackets → refinements (side by side) → losses

Each returns nothing where the component is small enough to be scored whole within a block.
"""

from collections.abc import Mapping

import numpy as np

from graphpert.engine.cache import per_worker
from graphpert.engine.study import Arrays, Step
from graphpert.graph.core import Floats, Graph
from graphpert.perturbation.losses import REFINEMENTS, SAMPLES, Losses, LossProblem
from graphpert.perturbation.scores import Layout, Network, Options
from graphpert.perturbation.search import DENSE_NODES
from graphpert.perturbation.secular import Poles
from graphpert.studies.graphs import GraphSource, graph_of
from graphpert.studies.inputs import NodeFile

_SECONDS = 0.05  # the sizes are unknown here, so the workload carries the estimate


def scoring_steps(source: GraphSource, options: Options) -> dict[str, Step]:
    first = Step("first-order", _first_order, (source, options.clusters, options.exact), _SECONDS)
    if not options.exact:
        return {"first_order": first}
    shared = (source, options.top, first)
    samples = tuple(Step("loss-sample", _sample, (*shared, part), _SECONDS) for part in range(SAMPLES))
    brackets = Step("loss-brackets", _bracket, (*shared, samples), _SECONDS)
    refined = tuple(
        Step("loss-refined", _refine, (*shared, brackets, part), _SECONDS) for part in range(REFINEMENTS)
    )
    return {"first_order": first, "losses": Step("losses", _finish, (*shared, brackets, refined), _SECONDS)}


def drawing_step(source: GraphSource, seed: int, positions: NodeFile | None) -> Step:
    return Step("drawing", _drawing, (source, seed, positions), seconds=0)


@per_worker()
def layout_of(graph: Graph) -> Layout:
    return Layout(graph)


@per_worker(1)
def _largest(graph: Graph) -> Network:
    return layout_of(graph).network(0)


def _first_order(source: GraphSource, clusters: int, exact: bool) -> Arrays:
    layout = layout_of(graph_of(source))
    if not layout.count or layout.nodes[0] <= DENSE_NODES:
        return {}
    # A search that another cell has advanced would round differently.
    network = layout.network(0)
    found, poles = network.first_order(Options(clusters, exact))
    if poles is None:
        return found
    return found | vars(poles) | {"direct": np.array(network.is_direct())}


def _problem(source: GraphSource, top: int, first: Arrays) -> LossProblem:
    poles = Poles(first["values"], first["vectors"], float(first["floor"]), float(first["accuracy"]))
    return _largest(graph_of(source)).problem(poles, Options(top=top), bool(first["direct"]))


def _sample(source: GraphSource, top: int, first: Arrays, part: int) -> Arrays:
    return _problem(source, top, first).sample(part) if first else {}


def _bracket(source: GraphSource, top: int, first: Arrays, samples: tuple[Arrays, ...]) -> Arrays:
    if not first:
        return {}
    losses, queue = _problem(source, top, first).bracket(samples)
    return vars(losses) | {"queue": queue}


def _refine(source: GraphSource, top: int, first: Arrays, brackets: Arrays, part: int) -> Arrays:
    return vars(_problem(source, top, first).refine(brackets["queue"], part)) if first else {}


def _finish(
    source: GraphSource, top: int, first: Arrays, brackets: Arrays, refined: tuple[Arrays, ...]
) -> Arrays:
    if not first:
        return {}
    problem = _problem(source, top, first)
    losses = problem.finish(_losses(brackets), brackets["queue"], [_losses(part) for part in refined])
    return _largest(graph_of(source)).loss_columns(losses, problem.poles)


def _losses(arrays: Mapping[str, Floats]) -> Losses:
    return Losses(arrays["loss"], arrays["error"])


def _drawing(source: GraphSource, seed: int, positions: NodeFile | None) -> Arrays:
    """The largest component's edges, in the order of the rows, and its nodes' positions if there are any."""
    graph = graph_of(source, seed)
    inside = graph.component == 0
    number, edges = np.cumsum(inside, dtype=np.int32) - 1, inside[graph.source]
    found = {"source": number[graph.source[edges]], "target": number[graph.target[edges]]}
    places = read_positions(graph, positions) if positions else graph.node_data.get("position")
    return found if places is None else found | {"positions": places[inside]}


def read_positions(graph: Graph, positions: NodeFile) -> Floats:
    return positions.load(graph, "positions", linked_only=True)
