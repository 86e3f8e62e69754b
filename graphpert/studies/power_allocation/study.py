"""The stages of `power-allocation`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphpert.engine.schema import Columns
from graphpert.engine.study import Answer, Arrays, Cell, Prepared, Rows, Step, Study, Workload
from graphpert.estimates import Moments
from graphpert.perturbation.allocation.api import (
    allocation_key,
    compare,
    compared_with,
    describe,
    link_columns,
    simulation_key,
)
from graphpert.perturbation.allocation.deployment import BYTES_PER_LINK, Deployment
from graphpert.perturbation.allocation.methods import Allocations
from graphpert.perturbation.allocation.safe import Effort
from graphpert.perturbation.allocation.simulation import simulate, working_links
from graphpert.perturbation.lanes import LANES
from graphpert.studies.power_allocation.answer import answer
from graphpert.studies.power_allocation.params import AllocationParams, deploy
from graphpert.studies.power_allocation.tables import (
    COMPARISON,
    LINKS,
    MEANINGS,
    REPLICATES,
    SIMULATED,
    SUMMARY,
)

if TYPE_CHECKING:
    from graphpert.engine.results import Run
    from graphpert.report.plots import Plot

_NEARBY_BUDGETS = (0.25, 0.5, 2.0, 4.0)
_NEARBY_DRAWS = 256
_NEARBY_EFFORT = Effort(rounds=4, draws=64, trials=64)
_MOST_LINKS_FOR_NEARBY = 5000
_MOST_PARTS_FOR_NEARBY = 20


class PowerAllocation(Study[AllocationParams]):
    kind = "power-allocation"
    params = AllocationParams
    tables: ClassVar = {"links": LINKS, "replicates": REPLICATES}
    results: ClassVar = {"summary": SUMMARY, "comparison": COMPARISON}
    precision = "loss_se"
    example = """\
# How should transmit power be shared among a wireless network's links, and how much is needed?
kind = "power-allocation"
seed = 1
replicates = 1000     # draws of outages

[params]
graph = { model = "clustered-geometric", n = 60, mean_degree = 18 }
network = 0           # keep to one draw of the model
# Or your own network, instead of those two lines:
# graph = "links.csv"
# positions = "positions.csv"
method = "safe"       # "first-order" and "equal" are simulated beside it
channels = 1
# max_outage = 0.5    # further limits: max_power, node_budget

[grid]
relative_budget = [1, 2, 4, 8, 16]  # times Σ length²; or give `budget`, or `target_loss`
"""

    def workload(self, cell: Cell[AllocationParams]) -> Workload:
        params = cell.params
        deployment = deploy(params, cell.seed, params.network_number(0))
        params.request().budget_for(deployment)
        graph, links = deployment.graph, len(deployment.demand)
        parts = int(graph.component[graph.source].max()) + 1
        per_draw = 2 * (
            4e-8 * (links + 4 * graph.n_nodes) * max(1, graph.n_nodes / 5000) ** 0.4 + 2e-6 * parts
        )
        allocating = _allocation_seconds(params, links)
        return Workload(
            seconds_per_unit=allocating + params.draws * per_draw if params.redraws else per_draw,
            once_seconds=allocating,
            once_bytes=30 * links,
            bytes_per_unit=40 + 30 * links * params.redraws,
            memory=BYTES_PER_LINK * links + 20_000 * parts,
            text_ids=not pa.types.is_integer(graph.ids.type),
            default_replicates=20
            if params.redraws
            else int(np.clip(2e7 / links, 16, self.default_replicates)),
            min_block=1 if params.redraws else LANES * min(32, parts),
        )

    def prepare(self, cell: Cell[AllocationParams]) -> Mapping[str, Step]:
        """The first network's allocations; and in a job of one budget, a glance at others for the report."""
        params = cell.params
        first = Step("allocation", _allocate, (params, cell.seed, params.network_number(0)))
        if cell.varying or params.redraws or params.node_budget is not None:
            return {"allocation": first}
        return {"allocation": first, "nearby": Step("nearby-budgets", _nearby, (params, cell.seed, first))}

    def block(
        self, cell: Cell[AllocationParams], prepared: Prepared, start: int, stop: int
    ) -> Mapping[str, Columns]:
        params, links, rows = cell.params, [], []
        spans = [(one, one + 1) for one in range(start, stop)] if params.redraws else [(start, stop)]
        for first, last in spans:
            network = params.network_number(first)
            deployment = deploy(params, cell.seed, network)
            found = _found(cell, prepared, first)
            rows.append(
                _replicate_rows(params, deployment, found, simulation_key(cell.seed, network), first, last)
            )
            if params.redraws or first == 0:
                columns = link_columns(deployment, found["power"], found["outage"][0])
                links.append(pa.table({"replicate": np.full(len(found["power"]), first)} | columns))
        return {"links": pa.concat_tables(links) if links else [], "replicates": pa.concat_tables(rows)}

    def summarise(
        self, cell: Cell[AllocationParams], prepared: Prepared, rows: Rows
    ) -> Mapping[str, Columns]:
        params, names = cell.params, [*MEANINGS, "room"]
        methods = compared_with(params.method)
        moments, widest = dict.fromkeys(methods, Moments()), 0.0
        for batch in rows.batches("replicates"):
            values = {name: batch[name].to_numpy() for name in MEANINGS}
            matrix = np.column_stack([*values.values(), values["loss"] - values["lower_bound"]])
            widest = values["optimality_gap"].max(initial=widest)
            for method in methods:
                moments[method] += Moments.of(matrix[pc.equal(batch["allocation"], method).to_numpy()])

        def estimate(method: str, name: str, label: str = "") -> dict[str, Any]:
            found, place = moments[method], names.index(name)
            if params.redraws or name in (*SIMULATED, "room"):
                return {label or name: found.mean[place], f"{label or name}_se": found.standard_error[place]}
            return {label or name: prepared["allocation"][name][methods.index(method)]}

        def row(method: str, schema: pa.Schema) -> dict[str, Any]:
            found = [estimate(method, name) for name in names if f"{name}_se" in schema.names]
            return {name: value for columns in found for name, value in columns.items()}

        summary = row(params.method, SUMMARY) | {"method": params.method, "optimality_gap": widest}
        summary |= estimate("first-order", "predicted_loss", "first_order_optimum")
        summary |= estimate("first-order", "loss", "first_order_true_loss")
        summary |= estimate("equal", "loss", "equal_true_loss")
        comparison = [row(method, COMPARISON) | {"allocation": method} for method in methods]
        return {"summary": [summary], "comparison": comparison}

    def answer(self, run: "Run") -> Answer:
        return answer(run)

    def figures(self, run: "Run") -> Iterator["Plot"]:
        from graphpert.studies.power_allocation.figures import figures

        return figures(run)

    def replicate_graph(self, cell: Cell[AllocationParams], prepared: Prepared, replicate: int) -> pa.Table:
        """The links that work under the cell's method: in the first draw, where the replicate has several."""
        params = cell.params
        network = params.network_number(replicate)
        deployment, outage = (
            deploy(params, cell.seed, network),
            _found(cell, prepared, replicate)["outage"][0],
        )
        up = working_links(
            deployment, outage, simulation_key(cell.seed, network), 0 if params.redraws else replicate
        )
        graph = deployment.graph
        columns: dict[str, Any] = graph.endpoints(graph.circuit_edge[up])
        return pa.table(columns | {"weight": graph.circuit_weight[up]})


def _allocation_seconds(params: AllocationParams, links: int) -> float:
    once = 0.01 + 1e-5 * links
    once += (params.method == "safe") * (0.05 + 1e-4 * links) + (params.node_budget is not None) * (
        0.1 + 2e-4 * links
    )
    return once if params.target_loss is None else 8 * (once + 0.1)


def _found(cell: Cell[AllocationParams], prepared: Prepared, replicate: int) -> Arrays:
    if cell.params.redraws and replicate:
        return _allocate(cell.params, cell.seed, replicate)
    return prepared["allocation"]


def _allocate(params: AllocationParams, seed: int, network: int) -> Arrays:
    """The cell's own `power`, what describes its network, and an entry for each compared method in all the rest."""
    deployment = deploy(params, seed, network)
    found = params.request().solve(deployment, allocation_key(seed, network))
    shared = {
        "budget": found.budget,
        "lower_bound": found.lower_bound(params.method),
        "optimality_gap": found.optimality_gap(),
    }
    rows = [
        shared
        | describe(found, method)
        | {
            "outage": found.outage(method),
            "links_off": found.switched_off(method) / len(deployment.demand),
        }
        for method in compared_with(params.method)
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | {
        "power": found.power(params.method),
        "components": deployment.graph.component.max(keepdims=True) + 1,
        "ends": np.stack([deployment.source, deployment.target]),
        "positions": np.empty((deployment.graph.n_nodes, 0))
        if deployment.positions is None
        else deployment.positions,
    }


def _replicate_rows(
    params: AllocationParams, deployment: Deployment, found: Arrays, key: int, first: int, last: int
) -> pa.Table:
    methods, count = compared_with(params.method), last - first
    draws = (0, params.draws) if params.redraws else (first, last)
    simulated = np.array([simulate(deployment.parts, outage, key, *draws) for outage in found["outage"]])
    means = simulated.reshape(len(methods), len(SIMULATED), count, -1).mean(axis=3)
    return pa.table(
        {
            "replicate": np.repeat(np.arange(first, last), len(methods)),
            "allocation": np.tile(methods, count),
            **{name: np.tile(found[name], count) for name in MEANINGS if name not in SIMULATED},
            **{name: means[:, place].T.ravel() for place, name in enumerate(SIMULATED)},
        }
    )


def _nearby(params: AllocationParams, seed: int, first: Arrays) -> Arrays:
    """Rough losses at other feasible budgets, where they are cheap."""
    network = params.network_number(0)
    deployment, rows = deploy(params, seed, network), []
    cheap = (
        len(deployment.demand) <= _MOST_LINKS_FOR_NEARBY and len(deployment.parts) <= _MOST_PARTS_FOR_NEARBY
    )
    for budget in first["budget"][0] * np.array(_NEARBY_BUDGETS if cheap else ()):
        if budget > deployment.least_budget:
            found = Allocations(deployment, budget, allocation_key(seed, network), _NEARBY_EFFORT)
            rows += compare(found, params.method, simulation_key(seed, network), _NEARBY_DRAWS)
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
