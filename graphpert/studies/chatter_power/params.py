"""The parameters of a chatter power study."""

import math
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from graphpert.chatter.models import ChatterModel, ModelKind
from graphpert.engine.params import Params

Statistic = Literal["size", "triangles", "joint", "max_degree", "scan", "adaptive"]

_WEIGHT_KEYS = {
    "size": "size_weights",
    "triangles": "triangle_weights",
    "joint": "joint_weights",
    "max_degree": "degree_weights",
    "scan": "scan_weights",
}


class PowerParams(Params):
    n: int = Field(ge=2, description="The number of vertices")
    m: int = Field(ge=0, description="The number of chatterers")
    null: tuple[float, ...] = Field(
        description="Ordinary vertices' parameters. Dirichlet: one for no edge, then one for each colour. "
        "Fixed: the latent position. Kidney-egg: each colour's probability"
    )
    alternative: tuple[float, ...] = Field(
        min_length=1, description="The chatterers' parameters, like `null`"
    )
    model: ModelKind = Field("dirichlet", description="How the parameters give a graph")
    alpha: float = Field(0.05, gt=0, lt=1, description="The level of every test")
    statistics: tuple[Statistic, ...] = Field(
        ("size", "triangles", "max_degree", "scan"),
        min_length=1,
        description="The statistics to judge. `joint` fuses size and triangles; `adaptive` is not told the alternative",
    )
    size_weights: tuple[float, ...] | None = Field(
        None, description="Weights of your own, one for each colour"
    )
    triangle_weights: tuple[float, ...] | None = Field(
        None,
        description="Weights of your own, one for each class of triangle: for two colours 111, 112, 122, 222",
    )
    joint_weights: tuple[float, ...] | None = Field(
        None, description="Weights of your own: those of the colours, then those of the triangles"
    )
    degree_weights: tuple[float, ...] | None = Field(
        None, description="Colour weights for the maximum degree. Changing them simulates again"
    )
    scan_weights: tuple[float, ...] | None = Field(
        None, description="Colour weights for the scan. Changing them simulates again"
    )
    history: int = Field(
        0, ge=0, le=1000, description="Standardise each statistic against this many earlier null graphs"
    )
    angles: int = Field(
        0,
        ge=0,
        le=1000,
        description="Also judge the weights (cos θ, sin θ) at this many angles from 0 to π/2, in `angles.parquet`",
    )
    target_power: float | None = Field(
        None, gt=0, lt=1, description="Also find the smallest m that reaches this power"
    )

    @cached_property
    def chatter(self) -> ChatterModel:
        return ChatterModel(self.n, self.null, self.alternative, self.m, self.model)

    def given_weights(self, statistic: str) -> tuple[float, ...] | None:
        return getattr(self, _WEIGHT_KEYS[statistic])

    @cached_property
    def columns(self) -> dict[str, int]:
        """The raw table's columns that these statistics need, and how many numbers a row has in each."""
        wanted, n_colors = set(self.statistics), self.chatter.n_colors
        widths = {
            "size": n_colors,
            "triangles": math.comb(n_colors + 2, 3) * bool(wanted & {"triangles", "joint", "adaptive"}),
            "max_degree": int(bool(wanted & {"max_degree", "adaptive"})),
            "weighted_max_degree": int(self.degree_weights is not None),
            "scan": int("scan" in wanted),
            "weighted_scan": int(self.scan_weights is not None),
        }
        return {name: width for name, width in widths.items() if width}

    @property
    def test_count(self) -> int:
        """The cell's rows in the summary."""
        fusions = {"size", "triangles", "joint"} & {*self.statistics}
        given = [statistic for statistic in _WEIGHT_KEYS if self.given_weights(statistic)]
        return len({*self.statistics}) + len(fusions) + len(given)

    @property
    def angle_count(self) -> int:
        """The cell's rows in the table of angles."""
        return self.angles * len({"size", "triangles"} & {*self.statistics})

    def sampling(self) -> dict[str, Any]:
        # The statistics matter only through the columns that they need.
        drawn = {"n", "m", "null", "alternative", "model", "history", "degree_weights", "scan_weights"}
        return self.model_dump(mode="json", include=drawn, exclude_defaults=True) | {
            "columns": [*self.columns]
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_colors = self.chatter.n_colors
        classes = math.comb(n_colors + 2, 3)
        if self.history == 1:
            raise ValueError("history: a standard deviation needs at least 2 earlier graphs")
        if self.angles and (self.angles < 2 or n_colors < 2 or not self.angle_count):
            raise ValueError(
                "angles: needs at least 2 angles, 2 colours, and `size` or `triangles` in statistics"
            )
        for statistic, key in _WEIGHT_KEYS.items():
            if (weights := self.given_weights(statistic)) is None:
                continue
            needed = {"triangles": classes, "joint": n_colors + classes}.get(statistic, n_colors)
            if statistic not in self.statistics:
                raise ValueError(f"{key}: add {statistic!r} to statistics, or remove these weights")
            if len(weights) != needed:
                raise ValueError(f"{key}: {n_colors} colours need {needed} weights, not {len(weights)}")
            if not 1e-100 < max(map(abs, weights)) < 1e100:
                raise ValueError(f"{key}: the largest weight must be between 1e-100 and 1e100 in size")
        return self
