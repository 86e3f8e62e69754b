"""The stages of `signal-recovery`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

from graphpert.arguments import check_count, check_number
from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.graph.core import Floats
from graphpert.perturbation.edits import edit_graph
from graphpert.perturbation.signals.consensus import Consensus, clustered_nodes, find_consensus
from graphpert.perturbation.signals.model import fit_model, mode_count, model_memory
from graphpert.perturbation.signals.trials import gains, trial, trial_memory, trial_rows
from graphpert.studies.graphs import is_random, size_of
from graphpert.studies.signal_recovery import steps
from graphpert.studies.signal_recovery.answer import answer
from graphpert.studies.signal_recovery.params import SignalParams, network_of
from graphpert.studies.signal_recovery.tables import REPLICATES, RESULTS
from graphpert.studies.stored import listed_edges, unpack_tables

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot


class SignalRecovery(Study[SignalParams]):
    kind = "signal-recovery"
    params = SignalParams
    tables: ClassVar = {"replicates": REPLICATES}
    results: ClassVar = RESULTS
    default_replicates = 100
    precision = "gain_se"
    example = """\
# What does allowing for link failures gain in filtering, recovering, tracking and clustering?
kind = "signal-recovery"
seed = 1
replicates = 20

[params]
graph = { model = "grid", rows = 6, columns = 10 }  # or a file: graph = "links.csv"
probability = 0.1  # that each link fails; a file's column can give each its own
bandwidth = 6      # a smooth signal lies in this many of the lowest frequencies
draws = 100        # of failures, to fit the robust estimators to
# signals = "readings.csv"  # your own: a node column and a column for each signal or time
"""

    def workload(self, cell: Cell[SignalParams]) -> Workload:
        params, columns = cell.params, 0
        nodes, edges, text_ids = size_of(params.graph)
        check_count("clusters", params.clusters, 2, nodes)
        if not isinstance(params.probability, str):
            check_number("probability", params.probability, 0, 1)
        if not is_random(params.graph) or any(params.files()):
            graph = network_of(params.graph, params.probability, cell.seed).graph
            clustered_nodes(graph, params.clusters)
            if params.deleted:
                edit_graph(graph, deleted=listed_edges(params.deleted))
            if params.positions:
                params.positions.load(graph, "positions")
            columns = len(params.signals.load_signals(graph)[0]) if params.signals else 0
        solves = params.steps + 1 + 2 * params.draws * is_random(params.graph)
        memory = model_memory(nodes, edges, params.bandwidth) + trial_memory(nodes, params.steps)
        return Workload(
            seconds_per_unit=solves * _solve_seconds(params),
            bytes_per_unit=80,
            memory=memory + nodes * (4 * params.draws + 120 * params.clusters + 400 * columns),
            text_ids=text_ids,
        )

    def prepare(self, cell: Cell[SignalParams]) -> Mapping[str, Step]:
        params = cell.params
        origin = (params.graph, params.probability, cell.seed)
        band = Step("band", steps.fit_band, (origin, params.bandwidth, params.draws))
        clusters = Step("consensus", steps.fit_clusters, (origin, params.clusters, params.draws))
        return {
            "band": band,
            "clusters": clusters,
            "applied": Step(
                "applied", steps.apply_fits, (origin, band, clusters, params.signals, params.deleted)
            ),
            "drawing": Step("drawing", steps.drawing, ((params.graph, 0.0, cell.seed), params.positions)),
        }

    def block(
        self, cell: Cell[SignalParams], prepared: Prepared, start: int, stop: int
    ) -> Mapping[str, Columns]:
        params, first = cell.params, network_of(cell.params.graph, cell.params.probability, cell.seed)
        model, consensus = steps.band_model(prepared["band"]), Consensus(**prepared["clusters"])

        def errors(replicate: int) -> Floats:
            if replicate == 0 or not is_random(params.graph):
                return trial(first, model, consensus, params.setting, replicate)
            network = network_of(params.graph, params.probability, cell.seed, replicate)
            fits = (
                fit_model(network, params.bandwidth, params.draws),
                find_consensus(network, params.clusters, params.draws),
            )
            return trial(network, *fits, params.setting, replicate)

        return {"replicates": trial_rows(start, [errors(replicate) for replicate in range(start, stop)])}

    def summarise(self, cell: Cell[SignalParams], prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
        applied = {
            name: table for name, table in unpack_tables(prepared["applied"]).items() if name in RESULTS
        }
        return {"summary": gains(rows.batches("replicates")), **applied}

    def answer(self, run: "Run") -> Answer:
        return answer(run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        from graphpert.studies.signal_recovery.figures import figures

        return figures(run)

    def replicate_graph(self, cell: Cell[SignalParams], prepared: Prepared, replicate: int) -> pa.Table:
        """The circuits that work at each `step` of the replicate."""
        params, tables = cell.params, []
        network = network_of(params.graph, params.probability, cell.seed, replicate * is_random(params.graph))
        for step in range(params.steps):
            up, graph = network.survivors("trial", replicate * params.steps + step), network.graph
            columns = {**graph.endpoints(graph.circuit_edge[up]), "weight": graph.circuit_weight[up]}
            tables.append(pa.table({**columns, "step": pa.repeat(step, int(up.sum()))}))
        return pa.concat_tables(tables)


def _solve_seconds(params: SignalParams) -> float:
    """Of one draw's low frequencies, and of one step of the estimators."""
    nodes, edges, _ = size_of(params.graph)
    modes = mode_count(nodes, params.bandwidth)
    return 1e-3 + 3e-7 * (nodes + edges) * min(params.bandwidth, nodes) + 1e-10 * nodes * modes**2
