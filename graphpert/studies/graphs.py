"""The `graph` parameter of a job: a file, or a random model that each replicate draws anew."""

import os
from abc import abstractmethod
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import pyarrow as pa
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from graphpert.engine.cache import per_worker
from graphpert.engine.params import Params
from graphpert.errors import suggest
from graphpert.graph import models
from graphpert.graph.core import Graph
from graphpert.streams import derive_key, open_stream
from graphpert.studies.inputs import GraphFile

Nodes = Annotated[int, Field(ge=1, description="The number of nodes")]
Probability = Annotated[float, Field(ge=0, le=1)]


class GraphModel(Params):
    """A model's parameters, which bear the names of its function's arguments in `graphpert.graph.models`."""

    @abstractmethod
    def build(self) -> models.Model: ...

    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self if name != "model"}

    @model_validator(mode="after")
    def _check(self) -> "GraphModel":
        self.build()
        return self


class ErdosRenyi(GraphModel):
    """Each pair of nodes is an edge with the same probability."""

    model: Literal["erdos-renyi"] = Field(description="The model's name")
    n: Nodes
    p: Probability = Field(description="The probability of each edge")

    def build(self) -> models.Model:
        return models.erdos_renyi(**self.arguments())


class BlockModel(GraphModel):
    """Blocks of nodes, with one edge probability inside blocks and another across."""

    model: Literal["block"] = Field(description="The model's name")
    sizes: tuple[int, ...] = Field(min_length=1, description="The number of nodes in each block")
    p: float | tuple[float, ...] | tuple[tuple[float, ...], ...] = Field(
        description="The probability of an edge inside a block: one number, one for each block, "
        "or a symmetric matrix for all pairs of blocks"
    )
    q: Probability = Field(0.0, description="The probability of an edge between two blocks")

    def build(self) -> models.Model:
        return models.block_model(**self.arguments())


class _PointModel(GraphModel):
    n: Nodes
    radius: float | None = Field(None, gt=0, description="Join the points at most this far apart")
    mean_degree: float | None = Field(
        None, ge=0, description="Or join the closest pairs, up to this mean degree"
    )
    edges: int | None = Field(
        None, ge=0, description="Or join the closest pairs, up to this many edges in all"
    )


class RandomGeometric(_PointModel):
    """Uniform points of the unit square, joined where they are close."""

    model: Literal["geometric"] = Field(description="The model's name")

    def build(self) -> models.Model:
        return models.random_geometric(**self.arguments())


class ClusteredGeometric(_PointModel):
    """Random geometric clusters in unit squares, with a set number of links between them."""

    model: Literal["clustered-geometric"] = Field(description="The model's name")
    clusters: int = Field(2, ge=1, description="The number of clusters, which share the nodes equally")
    bridges: int = Field(4, ge=0, description="The total number of links between clusters")
    gap: float = Field(0.25, ge=0, description="The distance between neighbouring squares")

    def build(self) -> models.Model:
        return models.clustered_geometric(**self.arguments())


class Grid(GraphModel):
    """A rectangular lattice, the same in every replicate."""

    model: Literal["grid"] = Field(description="The model's name")
    rows: int = Field(ge=1, description="The number of rows of nodes")
    columns: int | None = Field(None, ge=1, description="The number of columns; by default that of the rows")

    def build(self) -> models.Model:
        return models.grid(**self.arguments())


MODELS: dict[str, type[GraphModel]] = {
    "erdos-renyi": ErdosRenyi,
    "block": BlockModel,
    "geometric": RandomGeometric,
    "clustered-geometric": ClusteredGeometric,
    "grid": Grid,
}


def _choose(value: Any, info: ValidationInfo) -> Any:
    """Validate as the one member of the union that is meant, so that errors name only keys the user wrote."""
    if isinstance(value, GraphFile | GraphModel):
        return value
    if isinstance(value, str | os.PathLike):
        return GraphFile.model_validate(os.fspath(value), context=info.context)
    if not isinstance(value, dict) or not value.keys() & {"model", "path"}:
        for key in value if isinstance(value, dict) else ():
            if meant := get_close_matches(str(key), ("model", "path"), 1, 0.7):
                raise ValueError(f"unknown key {key!r}; {suggest(key, meant)}")
        raise ValueError(f"give a file's path, or a model: one of {', '.join(MODELS)}")
    chosen = MODELS.get(str(value["model"])) if "model" in value else GraphFile
    if chosen is None:
        raise ValueError(f"unknown model {value['model']!r}; {suggest(str(value['model']), MODELS)}")
    for key in value:
        if key not in chosen.model_fields:
            raise ValueError(f"unknown key {key!r}; {suggest(key, set(chosen.model_fields) - {'sha256'})}")
    return chosen.model_validate(value, context=info.context)


GraphSource = Annotated[
    GraphFile | ErdosRenyi | BlockModel | RandomGeometric | ClusteredGeometric | Grid,
    BeforeValidator(_choose),
]


class GraphSize(NamedTuple):
    nodes: int
    edges: int
    """For a random model, the expected number."""
    text_ids: bool


def is_random(source: GraphSource) -> bool:
    """Whether replicates have different graphs."""
    return not isinstance(source, GraphFile | Grid)


def check_column(source: GraphSource, key: str, value: float | str) -> None:
    """For a parameter that is a number or the name of an edge column, which only a file can have."""
    if isinstance(value, str) and not isinstance(source, GraphFile):
        raise ValueError(f"{key}: a model has no column {value!r}; give a number")


def graph_of(source: GraphSource, seed: int = 0, replicate: int = 0) -> Graph:
    """The file's graph, or the model's draw, which depends on its parameters, the seed and the replicate."""
    if isinstance(source, GraphFile):
        return source.load()
    if isinstance(source, Grid):
        return _fixed_graph(source)
    model, key = _keyed_model(source, seed)
    return model.sample(open_stream(key, replicate))


def size_of(source: GraphSource) -> GraphSize:
    """The graph's size. A file is read; a model is not drawn."""
    if isinstance(source, GraphFile):
        graph = source.load()
        return GraphSize(graph.n_nodes, graph.n_edges, not pa.types.is_integer(graph.ids.type))
    model = source.build()
    return GraphSize(model.n_nodes, round(model.n_edges), False)


@lru_cache(64)
def _keyed_model(source: GraphModel, seed: int) -> tuple[models.Model, int]:
    return source.build(), derive_key(seed, "graph", source.sampling())


@per_worker()
def _fixed_graph(source: Grid) -> Graph:
    return source.build().draw()
