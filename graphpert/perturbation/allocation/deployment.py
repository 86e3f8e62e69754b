"""A whole network's links, lengths and limits, checked, and split into one problem for each component."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphpert.arguments import check_count, check_number, check_positive
from graphpert.errors import InputError
from graphpert.graph.core import Floats, Graph
from graphpert.limits import require_memory
from graphpert.perturbation.allocation.outage import link_demand, power_for
from graphpert.perturbation.allocation.problem import Network, Problem, fill, node_sums

log = logging.getLogger(__name__)

MOST_CHANNELS = 1024
BYTES_PER_LINK = 700

_ROUNDING = 1 + 1e-12
_WIDEST = 1e100  # powers further than this from 1 would overflow in the solvers


@dataclass(frozen=True)
class Radio:
    """The links' physical model and limits. A string names a column in the graph's `circuit_data`."""

    channels: int = 1
    noise: float = 1.0
    rate: float = 1.0
    fading: float = 1.0
    length: str | None = None
    max_power: float | str | None = None
    max_outage: float | str | None = None

    def __post_init__(self) -> None:
        check_count("channels", self.channels, 1, MOST_CHANNELS)
        for name in ("noise", "rate", "fading"):
            check_positive(name, getattr(self, name))
        if not isinstance(self.length, str | None):
            raise InputError(f"length must be the name of an edge column, not {type(self.length).__name__}")
        for name in ("max_power", "max_outage"):
            if not isinstance(limit := getattr(self, name), Real | str | None):
                raise InputError(
                    f"{name} must be a number or the name of an edge column, not {type(limit).__name__}"
                )
            if isinstance(limit, Real):
                check_number(name, check_positive(name, limit), 0, 1 if name == "max_outage" else math.inf)

    def columns(self) -> dict[str, str]:
        """The edge columns to read."""
        return {
            name: name for name in (self.length, self.max_power, self.max_outage) if isinstance(name, str)
        }


@dataclass(frozen=True, eq=False)
class Part:
    """A component, with the numbers that its links and nodes have in the whole graph."""

    network: Network
    links: NDArray[np.int64]
    nodes: NDArray[np.int64]
    share: float
    """Its weight in the whole network's loss: its share of the nodes that have links."""


def split_into_parts(graph: Graph) -> list[Part]:
    order = np.argsort(graph.component[graph.source][graph.circuit_edge], kind="stable")
    linked, parts, start = sum(len(component.nodes) for component in graph.components), [], 0
    for component in graph.components:
        network = Network(component.graph)
        links, start = order[start : start + network.links], start + network.links
        parts.append(Part(network, links, component.nodes, len(component.nodes) / linked))
    return parts


def links_within(ids: pa.Array, positions: Floats, radius: float) -> Graph:
    """The graph that joins every two positions at most `radius` apart."""
    from scipy.spatial import KDTree

    radius, tree = check_positive("radius", radius), KDTree(positions)
    sample = positions[:: max(1, len(positions) // 1000)]
    links = (tree.query_ball_point(sample, radius, return_length=True).mean() - 1) * len(positions) / 2
    require_memory(BYTES_PER_LINK * links, f"a network of {links:,.0f} links", advice="lower the radius")
    source, target = tree.query_pairs(radius, output_type="ndarray").T
    if not len(source):
        raise InputError(f"no two positions are within the radius of {radius:g}")
    graph = Graph.from_circuits(ids, source, target, node_data={"position": positions})
    sizes = np.bincount(graph.component)
    log.info(
        f"Linked the positions within {radius:g}. Nodes: {graph.n_nodes:,}; links: {graph.n_edges:,}; "
        f"components: {len(sizes):,}; nodes without a link: {np.count_nonzero(sizes == 1):,}."
    )
    return graph


class Deployment:
    """Everything about an allocation but its budget and method. Each circuit is a link of its own.

    A caller with many deployments on one graph passes a cached `split`, so that they share its solvers.

    Raises:
        InputError: a length or limit is invalid, or the limits contradict each other.
    """

    def __init__(
        self,
        graph: Graph,
        positions: Floats | None,
        radio: Radio,
        node_budget: float | Floats | None = None,
        *,
        split: Callable[[Graph], list[Part]] = split_into_parts,
    ) -> None:
        if not graph.n_edges:
            raise InputError("the graph has no edges")
        require_memory(BYTES_PER_LINK * len(graph.circuit_weight), "allocating power")
        self.graph, self.positions, self.channels = graph, positions, int(radio.channels)
        self._split = split
        self.source, self.target = graph.source[graph.circuit_edge], graph.target[graph.circuit_edge]
        if radio.length is None and positions is not None:
            offset = positions.take(self.source, axis=0) - positions.take(self.target, axis=0)
            self.length = np.sqrt(np.einsum("ij,ij->i", offset, offset))
        else:
            self.length = self._by_link(radio.length, math.nan)
        self._require(self.length >= 0, "has the length {:g}; a length is 0 or more", self.length)
        self.demand = link_demand(self.length, radio.noise, radio.rate, radio.fading)
        self._require(
            (self.length == 0) | ((self.demand < _WIDEST) & (self.demand > 1 / _WIDEST)),
            "has fading·noise·length²·(2^rate − 1) = {:g}, which is out of range; change the units",
            self.demand,
        )
        ceiling, self.most = self._by_link(radio.max_outage, 1), self._by_link(radio.max_power, math.inf)
        self._require((ceiling > 0) & (ceiling <= 1), "has the max_outage {:g}, outside (0, 1]", ceiling)
        self.least = power_for(ceiling, self.demand, self.channels) if radio.max_outage else 0 * self.demand
        self.floor = np.maximum(self.least, self.demand / (self.channels + 1))
        if len(short := np.flatnonzero(~(self.most * _ROUNDING >= self.floor))):
            link = short[self.floor[short].argmax()]
            needed = f"{self._name(link)} needs at least {rounded_up(self.floor[link])}"
            raise InputError(f"max_power {self.most[link]:g} is infeasible: {needed}")
        self.most = np.maximum(self.most, self.floor)
        self.node_budget = None if node_budget is None else self._checked_node_budget(node_budget)

    @cached_property
    def parts(self) -> list[Part]:
        return self._split(self.graph)

    @property
    def least_budget(self) -> float:
        return float(self.floor.sum())

    def affords(self, budget: float) -> bool:
        return budget * _ROUNDING >= self.least_budget

    def check_budget(self, budget: float) -> None:
        if not self.affords(check_number("budget", budget)):
            limit = ", or what max_outage needs if that is more" * bool(self.least.any())
            raise InputError(
                f"a budget of {budget:.10g} is infeasible: the least feasible budget is "
                f"{rounded_up(self.least_budget)}, which gives each link "
                f"fading·noise·length²·(2^rate − 1)/(channels + 1){limit}"
            )
        if budget > _WIDEST:
            raise InputError(f"a budget of {budget:g} is out of range; change the units")

    def problems(self, budget: float, *, equal: bool = False) -> list[Problem]:
        """A problem for each part. Each gets the budget that equal power would give it, so far as it needs.

        Unless the method is `equal`, a part gets at least what is feasible and at most what it can use.
        """
        least, most = (
            (self.least, self.most) if equal else (self.floor, np.where(self.demand > 0, self.most, 0))
        )
        shares = np.array([float(budget)])
        if len(self.parts) > 1:
            part = self.graph.component[self.source]
            least, most = (np.bincount(part, limit).astype(float) for limit in (least, most))
            if self.node_budget is not None:
                most = np.minimum(most, np.bincount(self.graph.component, self.node_budget)[: len(most)] / 2)
            shares = fill(np.bincount(part).astype(float), least, np.maximum(most, least), budget)
        return [
            Problem(
                part.network,
                self.demand[part.links],
                self.channels,
                float(share),
                self.least[part.links],
                self.most[part.links],
                None if self.node_budget is None else self.node_budget[part.nodes],
            )
            for part, share in zip(self.parts, shares, strict=True)
        ]

    def joined(self, values: list[Floats]) -> Floats:
        """The parts' values for their links, in the order of the whole graph."""
        whole = np.empty(len(self.demand))
        whole[np.concatenate([part.links for part in self.parts])] = np.concatenate(values)
        return whole

    def _by_link(self, given: float | str | None, default: float) -> Floats:
        if isinstance(given, str):
            return np.asarray(self.graph.circuit_data[given], np.float64)
        return np.full(len(self.source), default if given is None else given, np.float64)

    def _checked_node_budget(self, given: Any) -> Floats:
        n = self.graph.n_nodes
        if not isinstance(given, np.ndarray):
            given = np.full(n, check_positive("node_budget", given))
        elif given.size != n:
            raise InputError(f"node budgets are one number for each node, not {given.size // n}")
        budget = np.nan_to_num(given.ravel(), nan=math.inf, posinf=math.inf)
        needed = node_sums(n, self.source, self.target, self.floor)
        if len(short := np.flatnonzero(budget * _ROUNDING < needed)):
            node = int(short[needed[short].argmax()])
            raise InputError(
                f"a node budget of {budget[node]:g} is infeasible: the least feasible one for node "
                f"{self.graph.ids[node].as_py()!r} is {rounded_up(needed[node])}"
            )
        return budget

    def _require(self, holds: NDArray[np.bool_], problem: str, values: Floats) -> None:
        if not holds.all():
            link = int(holds.argmin())
            raise InputError(f"{self._name(link)} {problem.format(values[link])}")

    def _name(self, link: int) -> str:
        source, target = (
            end[0].as_py() for end in self.graph.endpoints(self.graph.circuit_edge[[link]]).values()
        )
        return f"the link from {source!r} to {target!r}"


def rounded_up(value: float) -> str:
    """Seven digits that, typed back in, are at least `value`."""
    text = f"{value:.7g}"
    if float(text) * _ROUNDING >= value:
        return text
    return f"{float(text) + 10.0 ** (math.floor(math.log10(value)) - 6):.7g}"
