"""How often do size fusion, triangle fusion and their rivals detect chatter?"""

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pyarrow as pa

from graphpert.chatter.models import ChatterModel
from graphpert.chatter.moments import theory_bytes
from graphpert.chatter.simulate import draw_graph, simulation_cost
from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.errors import InputError
from graphpert.streams import derive_key
from graphpert.studies.chatter_power.detectors import (
    ROC_LEVELS,
    angle_detectors,
    detectors,
    draw_pilot,
    judge,
)
from graphpert.studies.chatter_power.findings import answer, figures
from graphpert.studies.chatter_power.params import PowerParams
from graphpert.studies.chatter_power.tables import (
    HYPOTHESES,
    REPLICATES,
    RESULTS,
    read_batches,
    simulate,
    to_rows,
)

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

MOST_COLORS = 1000
MOST_TRIANGLE_COLORS = 64

_EXAMPLE = """\
# How often is a small group that talks differently detected, and by which statistic?
kind = "chatter-power"
seed = 1
replicates = 5000           # of each hypothesis, in each cell

[params]
n = 100                     # vertices
null = [60, 20, 20]         # Dirichlet parameters: no edge, then each colour
alternative = [40, 20, 40]  # the same for the m chatterers
alpha = 0.05
# statistics = ["size", "triangles", "joint", "max_degree", "scan", "adaptive"]
# size_weights = [0.2, 1]   # your own, beside the equal and the best ones
# target_power = 0.8        # find the smallest m that reaches it

[grid]                      # every combination is a cell
m = [4, 6, 8, 10, 12]
"""


class ChatterPower(Study[PowerParams]):
    kind = "chatter-power"
    params = PowerParams
    tables: ClassVar = {"replicates": REPLICATES}
    results = RESULTS
    default_replicates = 10_000
    precision = "power_se"
    example = _EXAMPLE

    def workload(self, cell: Cell[PowerParams]) -> Workload:
        params, n_colors = cell.params, cell.params.chatter.n_colors
        triangles = "triangles" in params.columns
        if n_colors > (most := MOST_TRIANGLE_COLORS if triangles else MOST_COLORS):
            raise InputError(
                f"null: {n_colors:,} colours are more than the limit of {most:,}"
                + (' for triangles; statistics = ["size", "max_degree", "scan"] allows more' * triangles)
            )
        scan = "scan" in params.columns
        null, chatter = (
            simulation_cost(model, triangles=triangles, scan=scan) for model, _ in _hypotheses(cell)
        )
        graphs, numbers = 2 * params.history + 2, sum(params.columns.values())
        return Workload(
            seconds_per_unit=(graphs - 1) * null.seconds + chatter.seconds + graphs * (numbers + 3) * 3e-8,
            bytes_per_unit=graphs * (2 + 2 * numbers),
            memory=max(null.memory, chatter.memory)
            + 40 * numbers * max(graphs, 128)
            + theory_bytes(n_colors, triangles),
        )

    def prepare(self, cell: Cell[PowerParams]) -> Mapping[str, Step]:
        params = cell.params
        if "adaptive" not in params.statistics:
            return {}
        shared = params.model_dump(include={"n", "null", "model", "history"})
        null = PowerParams(**shared, m=0, alternative=params.null, statistics=("adaptive",))
        size = 10_000 if null.chatter.expected_edges + null.n < 10_000 else 1_000
        seconds = size * (params.history + 1) * simulation_cost(null.chatter).seconds
        return {
            "pilot": Step("pilot", draw_pilot, (null, derive_key(cell.seed, "pilot", shared), size), seconds)
        }

    def block(
        self, cell: Cell[PowerParams], prepared: Prepared, start: int, stop: int
    ) -> Mapping[str, Columns]:
        params, (null, chatter) = cell.params, _hypotheses(cell)
        each = 2 * params.history + 1
        quiet = simulate(params, *null, start * each, stop * each)
        noisy = simulate(params, *chatter, start, stop)
        return {"replicates": to_rows(quiet, noisy, start, stop, params.history)}

    def summarise(self, cell: Cell[PowerParams], prepared: Prepared, rows: Rows) -> Mapping[str, Columns]:
        params = cell.params
        tests = list(detectors(params, prepared))
        turned = list(angle_detectors(params, np.linspace(0, np.pi / 2, params.angles)))
        found, curves = judge(tests + turned, read_batches(params, rows), params.alpha, curves=len(tests))
        roc = {
            name: [test.facts[name] for test in tests for _ in ROC_LEVELS]
            for name in ("statistic", "weights")
        }
        points = {"level": np.tile(ROC_LEVELS, len(tests)), "power": curves[:, 0].ravel()}
        return {
            "summary": found[: len(tests)],
            "roc": roc | points | {"power_se": curves[:, 1].ravel()},
        } | ({"angles": found[len(tests) :]} if turned else {})

    def answer(self, run: "Run") -> Answer:
        return answer(run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        return figures(run)

    def replicate_graph(self, cell: Cell[PowerParams], prepared: Prepared, replicate: int) -> pa.Table:
        history, parts = cell.params.history, []
        indices = (replicate * (2 * history + 1) + history, replicate)
        for name, (model, key), index in zip(HYPOTHESES, _hypotheses(cell), indices, strict=True):
            graph = draw_graph(model, key, index)
            edges = {"source": graph.source, "target": graph.target, "color": graph.color + 1}
            columns = {label: values.astype(np.int64) for label, values in edges.items()}
            parts.append(pa.table({"hypothesis": pa.repeat(name, graph.n_edges), **columns}))
        return pa.concat_tables(parts)


def _hypotheses(cell: Cell[PowerParams]) -> list[tuple[ChatterModel, int]]:
    """Each hypothesis's model and key. The keys ignore the statistics, so every choice sees the same graphs."""
    model = cell.params.chatter
    labels = (cell.seed, ChatterPower.kind, astuple(model), cell.params.history)
    models = (model.without_chatter(), model)
    return [(each, derive_key(*labels, name)) for each, name in zip(models, HYPOTHESES, strict=True)]
