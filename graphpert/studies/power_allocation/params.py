"""The parameters of `power-allocation`, and the network that they describe."""

from dataclasses import fields
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from graphpert.engine.cache import per_worker
from graphpert.engine.params import Params
from graphpert.graph.core import Graph
from graphpert.perturbation.allocation.api import check_sources, own_positions
from graphpert.perturbation.allocation.deployment import Deployment, Radio, links_within, split_into_parts
from graphpert.perturbation.allocation.methods import Criterion, Method, Request
from graphpert.studies.graphs import GraphSource, graph_of, is_random
from graphpert.studies.inputs import GraphFile, NodeFile


def _number_or_file(value: Any, info: ValidationInfo) -> Any:
    """Validate a file as one, so that its errors do not also complain that it is no number."""
    return NodeFile.model_validate(value, context=info.context) if isinstance(value, str | dict) else value


class AllocationParams(Params):
    graph: GraphSource | None = Field(
        None, description="A file, or a random model that each replicate draws anew. Omit it to use `radius`"
    )
    positions: NodeFile | None = Field(None, description="The nodes' positions; by default the graph's own")
    radius: float | None = Field(
        None, gt=0, description="Without a graph: link the positions at most this far apart"
    )
    length: str | None = Field(None, description="The edge column of lengths, instead of positions")
    budget: float | None = Field(None, description="The total power")
    relative_budget: float | None = Field(
        None, description="Or the total power as a multiple of Σ fading·noise·length²·(2^rate − 1)"
    )
    target_loss: float | None = Field(
        None, description="Or spend the least power that keeps the expected loss at most this share of λ₂"
    )
    criterion: Criterion = Field(
        "true", description="Whether `target_loss` is for the true or the predicted loss"
    )
    method: Method = Field(
        "safe",
        description="`safe` minimises the true expected loss, `first-order` the predicted one, "
        "and `equal` gives every link the same power",
    )
    channels: int = Field(1, description="The independent Rayleigh channels of each link, n")
    noise: float = Field(1.0, description="The noise power σ²")
    rate: float = Field(1.0, description="The data rate R, in bits per second and hertz")
    fading: float = Field(1.0, description="The rate parameter λ of a channel's gain, whose mean is 1/λ")
    max_power: float | str | None = Field(
        None, description="The most power on a link: a number, or an edge column"
    )
    max_outage: float | str | None = Field(
        None, description="The highest outage probability of a link: a number, or an edge column"
    )
    node_budget: Annotated[float | NodeFile | None, BeforeValidator(_number_or_file)] = Field(
        None,
        description="The most power on all of a node's links together: a number, or a file of values by node",
    )
    network: int | None = Field(
        None,
        ge=0,
        description="With a random model: keep to the network of this number, as if it were a file",
    )
    draws: int = Field(
        200,
        ge=1,
        le=1_000_000,
        description="Where each replicate draws a network: the draws of outages on it",
    )

    @model_validator(mode="after")
    def _check(self) -> "AllocationParams":
        self.request()
        radio, has_graph = self.radio(), self.graph is not None
        check_sources(graph=has_graph, positions=bool(self.positions), radius=bool(self.radius), radio=radio)
        if radio.columns() and not isinstance(self.graph, GraphFile):
            raise ValueError(f"a model has no column {min(radio.columns())!r}")
        if self.network is not None and not (self.graph and is_random(self.graph)):
            raise ValueError("network picks a draw of a random model, and this graph is not one")
        return self

    def radio(self) -> Radio:
        return Radio(**{field.name: getattr(self, field.name) for field in fields(Radio)})

    def request(self) -> Request:
        return Request(**{field.name: getattr(self, field.name) for field in fields(Request)})

    @property
    def redraws(self) -> bool:
        """Whether each replicate has a network of its own."""
        return self.graph is not None and is_random(self.graph) and self.network is None

    def network_number(self, replicate: int) -> int:
        return replicate if self.redraws else self.network or 0


def deploy(params: AllocationParams, seed: int, network: int) -> Deployment:
    """Cells on one graph share its components' eigenvectors and solvers."""
    radio = params.radio()
    source = params.graph or params.positions
    graph = _graph(source, tuple(radio.columns()), params.radius, seed, network)
    if params.positions is None or params.graph is None:
        positions = own_positions(graph, radio)
    else:
        positions = params.positions.load(graph, "positions", linked_only=True)
    node_budget: Any = params.node_budget
    if isinstance(node_budget, NodeFile):
        node_budget = node_budget.load(graph, "node budgets", linked_only=True)
    return Deployment(graph, positions, radio, node_budget, split=_parts)


_parts = per_worker()(split_into_parts)


@per_worker()
def _graph(source: Any, columns: tuple[str, ...], radius: float | None, seed: int, network: int) -> Graph:
    if radius is not None:
        ids, positions = source.load_table()
        return links_within(ids, positions, radius)
    return source.load({name: name for name in columns}) if columns else graph_of(source, seed, network)
