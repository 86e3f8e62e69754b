"""Failures of a random model, whose every replicate has a graph of its own."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from graphpert.graph.core import Graph
from graphpert.perturbation.failures.draws import draw_survivors
from graphpert.perturbation.failures.network import survivor_columns
from graphpert.perturbation.failures.rows import Columns, empty_rows, flatten
from graphpert.perturbation.failures.simulation import Simulation, failure_key
from graphpert.perturbation.failures.solver import SMALL_NODES, FailureSolver

_BATCH = 128


def ensemble_rows(
    draw: Callable[[int], Graph],
    nodes: int,
    probability: float,
    clusters: int | None,
    seed: int,
    start: int,
    stop: int,
) -> Columns:
    """For each replicate, its rows of `simulate_failures(draw(replicate))`.

    The graphs have this many nodes, no weights and no parallel circuits.
    """
    parts: list[Columns] = []
    together = 1 < nodes <= SMALL_NODES and not clusters
    batch = _BATCH if together else 1
    for first in range(start, stop, batch):
        graphs = {replicate: draw(replicate) for replicate in range(first, min(first + batch, stop))}
        if together:
            parts.append(_side_by_side(list(graphs.values()), probability, seed, first))
            for replicate in parts[-1]["replicate"].tolist():
                del graphs[replicate]
        for replicate, graph in graphs.items():
            chance = np.full(graph.n_edges, probability)
            parts.append(Simulation(graph, clusters).rows(chance, seed, replicate, replicate + 1))
    order = np.argsort(np.concatenate([part["replicate"] for part in parts]), kind="stable")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _side_by_side(graphs: Sequence[Graph], probability: float, seed: int, start: int) -> Columns:
    """The rows of those graphs that have one component with edges, whose λ₂ is simple.

    Each graph is what is left of the complete graph after some failures, so all share one solver's lanes.
    """
    n, key = graphs[0].n_nodes, failure_key(seed)
    solver = _complete_graph(n)
    present, up = np.zeros((2, len(graphs), len(solver.source)), bool)
    for row, graph in enumerate(graphs):
        pairs = graph.source * (2 * n - 3 - graph.source) // 2 + graph.target - 1
        present[row, pairs] = True
        up[row, pairs] = draw_survivors(np.full(len(pairs), probability), key, start + row, start + row + 1)[
            0
        ]
    intact = solver.solve(present, count=2, vectors=True)
    lambda2, lambda3 = intact.values.T
    owner, pair = np.divmod(np.flatnonzero(present ^ up), present.shape[1])
    z = intact.vectors[owner, solver.source[pair], 0] - intact.vectors[owner, solver.target[pair], 0]
    columns = flatten(empty_rows(start, start + len(graphs), 1, None))
    columns |= survivor_columns(solver.solve(up), intact.size, n - intact.size)
    columns["failed"] = np.bincount(owner, minlength=len(graphs))
    columns["lambda2_first_order"] = np.maximum(lambda2 - np.bincount(owner, z * z, len(graphs)), 0)
    columns["lambda2_intact"] = lambda2
    ordinary = (intact.size + intact.parts == n + 1) & (lambda3 > 1.001 * lambda2)
    return {name: values[ordinary] for name, values in columns.items()}


@lru_cache(4)
def _complete_graph(n: int) -> FailureSolver:
    return FailureSolver(Graph.from_circuits(n, *np.triu_indices(n, 1)))
