"""The stages of a `chatter-test` run. A graph's units are null draws, and a log's are windows."""

import functools
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.chatter.colored import ColoredGraph, read_colored
from graphpert.chatter.logs import Log, scan_memory
from graphpert.chatter.nulls import Null, nulls_for
from graphpert.chatter.observed import DEFAULT_REPLICATES, color_name, judge
from graphpert.chatter.scans import are_new, ranked, scan_tables
from graphpert.chatter.windows import format_time
from graphpert.engine.cache import per_worker
from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Arrays, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.errors import InputError
from graphpert.graph.core import Floats
from graphpert.studies.chatter_test.answer import answer
from graphpert.studies.chatter_test.params import ChatterTestParams
from graphpert.studies.chatter_test.tables import RESULTS, TABLES
from graphpert.studies.graphs import graph_of
from graphpert.studies.inputs import EventsFile

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

TestCell = Cell[ChatterTestParams]

EXAMPLE = """\
# Does a small group talk among itself more than its members' degrees explain?
kind = "chatter-test"
seed = 1
replicates = 999            # draws of each null

[params]
# A graph in which vertices 0 to 9 are such a group. For your own graph, write
#   events = { path = "graph.csv", color = "topic" }
events = { model = "block", sizes = [10, 290], p = [0.7, 0.02], q = 0.02 }
# null = [60, 20, 20]       # a known Dirichlet null: no edge, then each colour

# For a log, compare each window with the previous ones instead:
#   events = { path = "mail.csv", time = "sent", color = "topic" }
#   window = "7d"
#   directed = true
"""


class ChatterTest(Study[ChatterTestParams]):
    """Test an observed graph for chatter, or scan a log of events for it."""

    kind = "chatter-test"
    params = ChatterTestParams
    tables = TABLES
    results = RESULTS
    default_replicates = DEFAULT_REPLICATES
    precision = "pvalue_se"
    example = EXAMPLE

    def workload(self, cell: TestCell) -> Workload:
        params = cell.params
        if params.window is None:
            graph = _observed_graph(params.events, cell.seed)
            nulls = nulls_for(graph, params.null, params.n, cell.seed)
            seconds, memory = np.sum([null.cost() for null in nulls], axis=0)
            size = 8 * sum(len(null.statistics) for null in nulls)
            return Workload(seconds, size, memory, text_ids=graph.ids.type != pa.int64(), min_block=8)
        log = _log(_unreduced(params))
        windows, layers = len(log.windows), 1 + log.is_colored * len(log.colors)
        return Workload(
            seconds_per_unit=2e-5 * layers + 5e-7 * len(log.times) / windows,
            bytes_per_unit=100 * layers,
            memory=scan_memory(len(log.times), len(log.ids)),
            units=windows,
            text_ids=log.ids.type != pa.int64(),
            min_block=10 * params.history,  # each block scans twice the history again
        )

    def prepare(self, cell: TestCell) -> Mapping[str, Step]:
        if cell.params.window is None:
            return {"graph": Step("observed-graph", _pack_graph, (cell.params.events, cell.seed), 0.1)}
        return {"log": Step("log-outline", _outline_log, (_unreduced(cell.params),), 0.1)}

    def block(self, cell: TestCell, prepared: Prepared, start: int, stop: int) -> Mapping[str, Columns]:
        if cell.params.window is not None:
            return scan_tables(_log(_unreduced(cell.params)), start, stop)
        values = np.hstack([null.draws(start, stop) for null in prepared_nulls(cell, prepared)])
        lists = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return {"draws": {"replicate": np.arange(start, stop), "values": lists}}

    def summarise(self, cell: TestCell, prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
        summarise = _summarise_graph if cell.params.window is None else _summarise_log
        return summarise(cell, prepared, rows)

    def answer(self, run: "Run") -> Answer:
        return answer(run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        from graphpert.studies.chatter_test.figures import figures

        return figures(run)

    def replicate_graph(self, cell: TestCell, prepared: Prepared, replicate: int) -> pa.Table:
        if cell.params.window is not None:
            raise InputError("the scan of a log draws no graphs")
        graph = prepared_nulls(cell, prepared)[0].draw(replicate)
        names = pa.array([color_name(graph.colors, color) for color in range(graph.n_colors)])
        source, target = graph.ids.take(graph.source), graph.ids.take(graph.target)
        return pa.table({"source": source, "target": target, "color": names.take(graph.color)})


@per_worker()
def _observed_graph(source: Any, seed: int) -> ColoredGraph:
    if isinstance(source, EventsFile):
        return read_colored(source.load())
    graph = graph_of(source, seed)
    return ColoredGraph(graph.ids, ("all",), graph.source, graph.target, np.zeros_like(graph.source))


def _pack_graph(source: Any, seed: int) -> Arrays:
    """The graph goes into the run's folder, because naming the vertices responsible needs both it and the draws."""
    graph = _observed_graph(source, seed)
    batch, sink = pa.record_batch({"id": graph.ids}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return {
        "ids": np.frombuffer(sink.getvalue(), np.uint8),
        "colors": np.array(json.dumps(graph.colors)),
        "edges": np.stack((graph.source, graph.target, graph.color)),
        "mixed_pairs": np.array(graph.mixed_pairs),
    }


def prepared_nulls(cell: TestCell, prepared: Prepared) -> list[Null]:
    arrays = prepared["graph"]
    ids = pa.ipc.open_stream(arrays["ids"].tobytes()).read_next_batch()["id"]
    source, target, color = arrays["edges"]
    colors = tuple(json.loads(arrays["colors"].item()))
    graph = ColoredGraph(ids, colors, source, target, color, int(arrays["mixed_pairs"]))
    return nulls_for(graph, cell.params.null, cell.params.n, cell.seed)


def draw_batches(rows: Rows, columns: slice) -> Iterator[Floats]:
    for batch in rows.batches("draws", ["values"]):
        yield pc.list_flatten(batch["values"]).to_numpy().reshape(len(batch), -1)[:, columns]


def _summarise_graph(cell: TestCell, prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
    nulls, verdicts, statistics, first = prepared_nulls(cell, prepared), [], [], 0
    for null in nulls:
        columns = slice(first, first := first + len(null.statistics))
        result = judge(null, functools.partial(draw_batches, rows, columns))
        verdict = {name: getattr(result, name) for name in RESULTS["nulls"].names}
        verdicts.append(verdict | {"color": None if result.color is None else str(result.color)})
        statistics.append(result.statistics.append_column("null", pa.repeat(null.name, len(null.statistics))))
    summary = {name: value for name, value in verdicts[0].items() if name in RESULTS["summary"].names}
    notes = ["One graph is tested as undirected; --directed concerns logs with times."] * cell.params.directed
    if len(nulls) > 1:
        summary |= {f"fitted_{name}": verdicts[1][name] for name in ("pvalue", "pvalue_se")}
        if nulls[1].graph.n_colors < nulls[0].graph.n_colors:
            notes.append(
                "The fitted null ignores colours: they are too many or too dense for a Dirichlet model."
            )
    summary |= {"draws": rows.units, "mixed_pairs": nulls[0].graph.mixed_pairs, "notes": notes}
    return {"summary": [summary], "nulls": verdicts, "statistics": pa.concat_tables(statistics)}


def _unreduced(params: ChatterTestParams) -> ChatterTestParams:
    return params.model_copy(update={"since": None})


@per_worker(1)
def _log(params: ChatterTestParams) -> Log:
    assert isinstance(params.events, EventsFile)
    return Log(params.events.load(), params.settings())


def _outline_log(params: ChatterTestParams) -> Arrays:
    log = _log(params)
    return {"notices": np.array(log.notices(), str), "finish_times": log.finish_times()}


def _summarise_log(cell: TestCell, prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
    since, threshold = cell.params.moment("since"), cell.params.threshold
    table = rows.read("windows", ["start", "end", "complete", "score", "surge", "mixed_pairs"])
    start, end, complete, score, surge, mixed = (column.to_numpy().reshape(-1, 3) for column in table.columns)
    start, end, score = start[:, 0].view(np.int64), end[:, 0].view(np.int64), score.max(axis=1)
    complete, scored = complete[:, 0], ~np.isnan(score)
    reported = scored & are_new(prepared["log"]["finish_times"], since)
    alarms = ranked(rows.read("flagged"), start[reported])

    notes = prepared["log"]["notices"].tolist()
    if scored.any() and (since is None or since < start[scored][0]):
        notes.append(f"The windows before {format_time(start[scored][0])} serve only as history.")
    if since is not None and since >= end[-1]:
        notes.append(f"The log's last window ends on {format_time(end[-1])}, so it has nothing that recent.")
    if not complete[-1]:
        high = f" Its score is already {score[-1]:.1f}." if score[-1] > threshold else ""
        notes.append(
            f"The last window, from {format_time(start[-1])}, is unfinished and raises no alarm yet.{high}"
        )
    if len(surges := start[reported & complete & surge[:, 0] & (score > threshold)]):
        listed = ", ".join(map(format_time, surges[:5])) + ", …" * (len(surges) > 5)
        notes.append(
            f"High scores that raise no alarm, because traffic leapt throughout the network: {listed}."
        )
    top = alarms.select(["start", "score", "color", "nodes"])[:1].to_pylist()
    summary = {
        "windows": np.count_nonzero(reported & complete),
        "alarms": len(alarms),
        "mixed_pairs": mixed[:, 0].sum(),
        "notes": notes,
    }
    return {"summary": [summary | (top[0] if top else {})], "alarms": alarms}
