"""The parameters of `local-clustering`."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt, StrictStr, ValidationInfo, field_validator, model_validator

from graphpert.diffusion.clusterer import Recipe, Request, Rounding, Sink, check_weighting
from graphpert.diffusion.contextual import Noise
from graphpert.engine.params import Params
from graphpert.errors import suggest
from graphpert.studies.graphs import BlockModel, GraphSource, is_random
from graphpert.studies.inputs import NodeFile

Baseline = Literal["no-attributes", "pagerank", "spectral", "classifier"]
Probability = Annotated[float, Field(ge=0, le=1)]

CLASS = "class"


class AttributeModel(Params):
    """Each class has a mean, equally far from every other's, and each node adds noise of variance 1."""

    model: Noise = Field(description="The noise: gaussian, uniform, or sign for ±1")
    dimensions: int = Field(100, ge=1, description="The number of attributes: at least that of the classes")
    separation: float | None = Field(None, ge=0, description="μ̂, the distance between two classes' means")
    strength: float | None = Field(None, ge=0, description="Or a, where μ̂ = a·√(ln n)")

    @model_validator(mode="after")
    def _check(self) -> "AttributeModel":
        if (self.separation is None) == (self.strength is None):
            raise ValueError("give either `separation` or `strength`")
        return self

    def distance(self, nodes: int) -> float:
        return self.separation or (self.strength or 0.0) * math.sqrt(math.log(nodes))


class Planted(Params):
    """A target cluster put into any graph. It has the label 1, and the other nodes 0."""

    size: int | None = Field(None, ge=1, description="This many random nodes get their edges drawn anew")
    p: Probability | None = Field(None, description="The probability of an edge inside the target")
    q: Probability | None = Field(None, description="The probability of an edge between it and the rest")
    box: tuple[float, float, float, float] | None = Field(
        None, description="Or the nodes with positions in [left, bottom, right, top], which keep their edges"
    )

    @model_validator(mode="after")
    def _check(self) -> "Planted":
        if any((value is None) == (self.box is None) for value in (self.size, self.p, self.q)):
            raise ValueError("give either `size`, `p` and `q`, or `box`")
        return self


class ClusteringParams(Params):
    graph: GraphSource = Field(description="A file, or a random model that each replicate draws anew")
    attributes: NodeFile | AttributeModel | None = Field(
        None, description="A file of counts or continuous values, or a model drawn for each replicate"
    )
    labels: NodeFile | None = Field(
        None, description="A file of true classes, to score the clusters by. A block model has its own"
    )
    planted: Planted | None = Field(None, description="A target cluster to plant in the graph and recover")
    nodes: tuple[StrictInt | StrictStr, ...] = Field(
        (), description="The seed nodes. Without any, each replicate of a model takes a random one"
    )
    nodes_from: NodeFile | None = Field(None, description="Or a file that lists the seed nodes")
    seeds_per_class: int | None = Field(
        None, ge=1, description="Or this many random seed nodes of each class"
    )
    together: bool = Field(False, description="Find one cluster around all the seed nodes")
    size: Annotated[int, Field(ge=1)] | Literal["class"] | None = Field(
        None, description='A hint: the number of members, or "class" for that of the seed\'s class'
    )
    volume: Annotated[float, Field(gt=0)] | Literal["class"] | None = Field(
        None, description='Or their total number of neighbours, or "class" for that of the seed\'s class'
    )
    mass: float | None = Field(None, gt=0, description="Or run just one diffusion, of this mass")
    alpha: float | None = Field(
        None, gt=0, description="Or of α times the mass that the seed's class can hold"
    )
    sink: Sink = Field("degree", description="What a node can hold, where `mass` or `alpha` is given")
    rounding: Rounding | None = Field(
        None,
        description="Keep the best prefix of the ranked support, or all of it. "
        "By default sweep, but support in the paper's recipe",
    )
    gamma: float | None = Field(
        None, ge=0, description="Skip the preparation, and weigh edges by exp(−γ‖Xᵢ − Xⱼ‖²) with this γ"
    )
    recipe: Recipe = Field("auto", description="The default method, or the paper's for real data")
    baselines: tuple[Baseline, ...] = Field(
        (), description="Other methods to run on the same seeds; spectral and classifier need labels"
    )

    @field_validator("attributes", mode="before")
    @classmethod
    def _file_or_model(cls, value: Any, info: ValidationInfo) -> Any:
        """Validate as the one that is meant, so that errors name only keys the user wrote."""
        if value is None or isinstance(value, Params):
            return value
        keys = value if isinstance(value, dict) else {"path": value}
        chosen = NodeFile if "path" in keys else AttributeModel
        for key in keys.keys() - chosen.model_fields.keys():
            raise ValueError(
                f"unknown key {key!r}; {suggest(key, {*chosen.model_fields, 'path'} - {'sha256'})}"
            )
        return chosen.model_validate(value, context=info.context)

    @field_validator("nodes", "baselines", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @model_validator(mode="after")
    def _check(self) -> "ClusteringParams":
        check_weighting(self.attributes is not None, self.gamma, self.recipe)
        if self.alpha and (self.size or self.volume or self.mass):
            raise ValueError("give one of size, volume, mass and alpha")
        self.request(1, 1).check(self.recipe)
        ways = bool(self.nodes) + bool(self.nodes_from) + bool(self.seeds_per_class)
        if ways > 1 or not (ways or self.simulated):
            raise ValueError("give the seed nodes by one of nodes, nodes_from and seeds_per_class")
        if self.together and not (self.nodes or self.nodes_from):
            raise ValueError("together needs nodes or nodes_from")
        if self.planted and self.labels:
            raise ValueError("a planted target makes its own labels; leave out `labels`")
        if self.attributes is None and {"no-attributes", "classifier"} & set(self.baselines):
            raise ValueError("the baselines no-attributes and classifier need attributes")
        needs_classes = {
            "seeds_per_class": self.seeds_per_class,
            '"class" as a hint': CLASS in (self.size, self.volume),
            "alpha": self.alpha,
            "a model of attributes": isinstance(self.attributes, AttributeModel),
            "the spectral baseline": "spectral" in self.baselines,
            "the classifier baseline": "classifier" in self.baselines,
        }
        for what, used in needs_classes.items():
            if used and not self.has_classes:
                raise ValueError(f"{what} needs classes: give labels, a planted target or a block model")
        return self

    @property
    def simulated(self) -> bool:
        """Whether the units of work are replicates rather than seed nodes."""
        return is_random(self.graph) or bool(self.planted) or isinstance(self.attributes, AttributeModel)

    @property
    def has_classes(self) -> bool:
        has_blocks = isinstance(self.graph, BlockModel) or getattr(self.graph, "clusters", None)
        return bool(self.labels or self.planted or has_blocks)

    def request(self, class_size: int, class_volume: float) -> Request:
        """The options for a seed whose class is so large."""
        class_volume = max(class_volume, 1)
        capacity = class_size if self.sink == "unit" else class_volume
        return Request(
            class_size if isinstance(self.size, str) else self.size,
            class_volume if isinstance(self.volume, str) else self.volume,
            self.alpha * capacity if self.alpha else self.mass,
            self.sink,
            self.rounding,
        )
