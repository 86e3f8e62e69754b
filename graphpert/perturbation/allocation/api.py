"""Allocating power from Python."""

import inspect
import logging
from dataclasses import fields
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.arguments import check_count
from graphpert.errors import InputError, suggest
from graphpert.estimates import Moments
from graphpert.graph.core import Floats, Graph
from graphpert.graph.nodes import read_node_matrix, read_node_table
from graphpert.graph.read import read_graph
from graphpert.perturbation.allocation.deployment import Deployment, Radio, links_within
from graphpert.perturbation.allocation.methods import Allocations, Criterion, Method, Request
from graphpert.perturbation.allocation.simulation import simulate
from graphpert.perturbation.failures.draws import Flags
from graphpert.streams import derive_key

log = logging.getLogger(__name__)


def allocate_power(
    graph: Any,
    positions: Any = None,
    *,
    budget: float | None = None,
    channels: int = 1,
    method: Method = "safe",
    relative_budget: float | None = None,
    target_loss: float | None = None,
    criterion: Criterion = "true",
    noise: float = 1.0,
    rate: float = 1.0,
    fading: float = 1.0,
    length: str | None = None,
    radius: float | None = None,
    max_power: float | str | None = None,
    max_outage: float | str | None = None,
    node_budget: Any = None,
    seed: int = 0,
) -> pa.Table:
    """Share transmit power among fading links, so that their outages cost little of λ₂.

    A link of length r with power P has t = P / (noise·r²·(2^rate − 1)), and is out with probability
    `gammainc(channels, fading/t)`. The table has a row for each circuit, with its `power` and `outage`. Its
    schema's metadata holds the `budget`, and the `optimality_gap` of the convex programme if that was solved.

    Args:
        graph: None makes the links from `positions` and `radius`.
        positions: a table with a node column, or a matrix whose row i is node i. By default the graph's own.
        budget: the total power. Components share it by their numbers of links.
        method: "safe" minimises the true expected loss. On a tight budget it switches some links off: they
            get power 0 and outage 1, unless `max_outage` forbids it. "first-order" is the exact optimum of
            Ceci and Barbarossa's convex programme. "equal" gives every link the same.
        relative_budget: instead of `budget`, a multiple of Σ fading·noise·r²·(2^rate − 1).
        target_loss: instead of a budget, spend the least that keeps the loss, as a share of λ₂, at most this.
        criterion: whether the target is for the "true" (simulated) loss or first order's "predicted" one.
        length: the edge column of lengths, instead of positions.
        max_power, max_outage: each link's cap and outage ceiling: a number, or an edge column.
        node_budget: the most power on all of a node's links together: a number, or values by node.
        seed: for the draws of the safe method and of the search for a target.

    Raises:
        InputError: an argument is invalid, a linked node has no position, or the budget or a limit is
            infeasible, in which case the message gives the least feasible one.
        ConvergenceError: a solver did not reach its tolerance.
    """
    request = Request(method, budget, relative_budget, target_loss, criterion)
    radio = Radio(channels, noise, rate, fading, length, max_power, max_outage)
    key = allocation_key(check_count("seed", seed, 0))
    found = request.solve(_deploy(graph, positions, radio, radius, node_budget), key)
    if off := found.switched_off(method):
        log.info("Switched off %d of %d links.", off, len(found.power(method)))
    metadata = {"budget": repr(found.budget)}
    if method != "equal":
        metadata["optimality_gap"] = repr(found.optimality_gap())
    columns = link_columns(found.deployment, found.power(method), found.outage(method))
    return pa.table(columns, metadata=metadata)


def compare_allocations(
    graph: Any, positions: Any = None, *, replicates: int = 1000, seed: int = 0, **options: Any
) -> pa.Table:
    """Simulate an allocation, with the first-order optimum and equal power on the same budget.

    `options` are those of `allocate_power`. Each `allocation` has a row with its `total_power`, first order's
    `predicted_loss`, the true `loss` and `p_disconnected` with their standard errors, and the `lower_bound`
    that no allocation can beat. Losses are shares of λ₂. These draws took no part in choosing the allocation.

    Raises:
        InputError, ConvergenceError: as `allocate_power`.
    """
    check_count("replicates", replicates)
    known = inspect.signature(allocate_power).parameters
    if unknown := options.keys() - known:
        raise InputError(f"unknown option {min(unknown)!r}; {suggest(min(unknown), known)}")
    request = Request(
        **{field.name: options.pop(field.name) for field in fields(Request) if field.name in options}
    )
    radius, node_budget = options.pop("radius", None), options.pop("node_budget", None)
    deployment = _deploy(graph, positions, Radio(**options), radius, node_budget)
    found = request.solve(deployment, allocation_key(check_count("seed", seed, 0)))
    return pa.Table.from_pylist(compare(found, request.method, simulation_key(seed), replicates))


def compare(found: Allocations, chosen: str, key: int, draws: int) -> list[dict[str, Any]]:
    """A row of estimates for the `chosen` method and for each baseline."""
    bound, rows = found.lower_bound(chosen), []
    for method in compared_with(chosen):
        loss, split = simulate(found.deployment.parts, found.outage(method), key, 0, draws)
        estimates = Moments.of(loss).estimate("loss") | Moments.of(split).estimate("p_disconnected")
        rows.append({"allocation": method, **describe(found, method), **estimates, "lower_bound": bound})
    return rows


def allocation_key(seed: int, network: int = 0) -> int:
    return derive_key(seed, "power allocation", network)


def simulation_key(seed: int, network: int = 0) -> int:
    """The same for every budget and method, so that their differences have little noise."""
    return derive_key(seed, "outages", network)


def compared_with(method: str) -> list[str]:
    """`method`, and then the baselines."""
    return list(dict.fromkeys([method, "first-order", "equal"]))


def describe(found: Allocations, method: str) -> dict[str, float]:
    """What is known of an allocation without simulating it."""
    return {"total_power": float(found.power(method).sum()), "predicted_loss": found.predicted_loss(method)}


def link_columns(deployment: Deployment, power: Floats, outage: Floats) -> dict[str, Any]:
    graph = deployment.graph
    return graph.endpoints(graph.circuit_edge) | {
        "component": graph.component[deployment.source].astype(np.int64),
        "weight": graph.circuit_weight,
        "length": deployment.length,
        "power": power,
        "outage": outage,
    }


def check_sources(*, graph: bool, positions: bool, radius: bool, radio: Radio) -> None:
    """Refuse a combination of these inputs that does not define the links."""
    if graph and radius:
        raise InputError("give a graph, or a radius to make one from the positions, but not both")
    if not graph and not (positions and radius):
        raise InputError("give a graph, or positions and a radius")
    if not graph and radio.columns():
        raise InputError(f"links made from a radius have no column {min(radio.columns())!r}")


def own_positions(graph: Graph, radio: Radio) -> Floats | None:
    """The positions that came with the graph. It needs none if a column has the lengths."""
    if "position" not in graph.node_data:
        if radio.length is None:
            raise InputError("the links have no lengths: give the nodes' positions, or name a length column")
        return None
    return read_node_matrix(None, graph, what="positions", needed=_linked(graph) & (radio.length is None))


def _linked(graph: Graph) -> Flags:
    linked = np.zeros(graph.n_nodes, bool)
    linked[graph.source] = linked[graph.target] = True
    return linked


def _deploy(data: Any, positions: Any, radio: Radio, radius: float | None, node_budget: Any) -> Deployment:
    check_sources(
        graph=data is not None, positions=positions is not None, radius=radius is not None, radio=radio
    )
    if radius is not None:
        graph, positions = links_within(*read_node_table(positions), radius), None
    else:
        graph = read_graph(data, columns=radio.columns())
    if positions is None:
        positions = own_positions(graph, radio)
    else:
        positions = read_node_matrix(positions, graph, what="positions", needed=_linked(graph))
    if not isinstance(node_budget, Real | None):
        node_budget = read_node_matrix(node_budget, graph, what="node budgets", needed=_linked(graph))
    return Deployment(graph, positions, radio, node_budget)
