"""The parameters and stages of `edge-failures`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from graphpert.engine.cache import per_worker
from graphpert.engine.params import Params
from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Arrays, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.graph.read import PROBABILITY
from graphpert.perturbation.failures.ensemble import ensemble_rows
from graphpert.perturbation.failures.rows import row_bytes, to_table
from graphpert.perturbation.failures.simulation import (
    Simulation,
    read_probabilities,
    surviving_circuits,
    working_memory,
)
from graphpert.perturbation.failures.solver import SMALL_NODES
from graphpert.perturbation.lanes import LANES
from graphpert.studies.edge_failures.answer import answer
from graphpert.studies.edge_failures.summary import summarise
from graphpert.studies.edge_failures.tables import EIGENVALUES, REPLICATES, SUMMARY
from graphpert.studies.graphs import GraphSource, check_column, graph_of, is_random, size_of
from graphpert.studies.inputs import GraphFile

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot


class FailureParams(Params):
    graph: GraphSource = Field(description="A file, or a random model that each replicate draws anew")
    probability: float | str = Field(
        description="The probability that each circuit fails, or the name of the file's column that holds it"
    )
    clusters: int | None = Field(
        None,
        ge=2,
        description="K: also track λ₂ to λ_K, their eigenvectors' drift and the K spectral clusters",
    )
    tolerance: float = Field(
        0.05,
        gt=0,
        description="First order counts as accurate while its mean error is at most this share of λ₂",
    )

    reduce_only = frozenset({"tolerance"})

    @model_validator(mode="after")
    def _check_probability(self) -> "FailureParams":
        check_column(self.graph, "probability", self.probability)
        if self.number is not None and not 0 <= self.number <= 1:
            raise ValueError(f"probability: should be between 0 and 1; got {self.number:g}")
        return self

    @property
    def column(self) -> str | None:
        return self.probability if isinstance(self.probability, str) else None

    @property
    def number(self) -> float | None:
        return None if isinstance(self.probability, str) else self.probability


class EdgeFailures(Study[FailureParams]):
    kind = "edge-failures"
    params = FailureParams
    tables: ClassVar = {"replicates": REPLICATES}
    results: ClassVar = {"summary": SUMMARY, "eigenvalues": EIGENVALUES}
    precision = "disconnected_se"
    example = """\
# What do random link failures do to a network, and up to which rate does first order predict it?
kind = "edge-failures"
seed = 1
replicates = 1000

[params]
graph = { model = "grid", rows = 8, columns = 12 }  # or a file: graph = "links.csv"
# clusters = 3    # also track λ₃, the drift of the eigenvectors and the change in clustering

[grid]
probability = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3]  # a file's column can give each link its own
"""

    def workload(self, cell: Cell[FailureParams]) -> Workload:
        params = cell.params
        tracking = 1 + 3 * ((params.clusters or 1) - 1)
        if isinstance(params.graph, GraphFile):
            graph = _graph(params.graph, params.column)
            read_probabilities(graph, params.probability)
            nodes, edges = graph.n_nodes, graph.n_edges
            networks = int(graph.component[graph.source].max(initial=-1)) + 1
        else:
            (nodes, edges, _), networks = size_of(params.graph), 1
        if not edges and not is_random(params.graph):
            raise InputError("graph: there are no edges to fail")
        seconds = tracking * 4e-8 * (edges + 4 * nodes) * max(1, nodes / 5000) ** 0.4
        seconds += networks * (1e-4 if params.clusters else 1e-6)
        min_block = 1 if is_random(params.graph) and nodes > SMALL_NODES else LANES * min(16, networks)
        return Workload(
            seconds_per_unit=1e-3 + 20 * seconds if is_random(params.graph) else seconds,
            bytes_per_unit=networks * row_bytes(params.clusters) / 2,
            memory=working_memory(nodes, edges, params.clusters)
            + networks * (5000 + 2 * min_block * row_bytes(params.clusters)),
            min_block=min_block,
        )

    def prepare(self, cell: Cell[FailureParams]) -> Mapping[str, Step]:
        params = cell.params
        if is_random(params.graph):
            return {}
        arguments = (params.graph, params.probability, params.clusters)
        return {"intact": Step("first-order", _first_order, arguments, seconds=0.05)}

    def block(
        self, cell: Cell[FailureParams], prepared: Prepared, start: int, stop: int
    ) -> Mapping[str, Columns]:
        params = cell.params
        if is_random(params.graph):
            draw, nodes = partial(graph_of, params.graph, cell.seed), size_of(params.graph).nodes
            rows = ensemble_rows(
                draw, nodes, float(params.probability), params.clusters, cell.seed, start, stop
            )
        else:
            simulation, chance = _ready(params.graph, params.probability, params.clusters)
            rows = simulation.rows(chance, cell.seed, start, stop)
        return {"replicates": to_table(rows)}

    def summarise(self, cell: Cell[FailureParams], prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
        intact = None if is_random(cell.params.graph) else prepared["intact"]
        return summarise(rows, intact, cell.params.clusters, cell.params.tolerance)

    def answer(self, run: "Run") -> Answer:
        return answer(run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        from graphpert.studies.edge_failures.figures import figures

        return figures(run)

    def replicate_graph(self, cell: Cell[FailureParams], prepared: Prepared, replicate: int) -> pa.Table:
        """The circuits that survive."""
        params = cell.params
        graph = _graph(params.graph, params.column, cell.seed, replicate)
        up = surviving_circuits(*read_probabilities(graph, params.probability), cell.seed, replicate)
        columns: dict[str, Any] = graph.endpoints(graph.circuit_edge[up])
        return pa.table(columns | {"weight": graph.circuit_weight[up]})


def _graph(source: GraphSource, column: str | None, seed: int = 0, replicate: int = 0) -> Graph:
    if column is None or not isinstance(source, GraphFile):
        return graph_of(source, seed, replicate)
    return source.load(columns={PROBABILITY: column})


@per_worker()
def _simulation(graph: Graph, clusters: int | None) -> Simulation:
    return Simulation(graph, clusters)


def _ready(source: GraphSource, probability: float | str, clusters: int | None) -> tuple[Simulation, Floats]:
    """A fixed graph's simulation, which all probabilities share, and each circuit's probability."""
    column = probability if isinstance(probability, str) else None
    graph, chance = read_probabilities(_graph(source, column), probability)
    return _simulation(graph, clusters), chance


def _first_order(source: GraphSource, probability: float | str, clusters: int | None) -> Arrays:
    simulation, chance = _ready(source, probability, clusters)
    value, mean, sd = simulation.moments(chance)
    nodes = np.array([network.graph.n_nodes for network in simulation.networks])
    return {"nodes": nodes, "value": value, "mean": mean, "sd": sd}
