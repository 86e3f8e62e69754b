"""Random graphs with coloured edges, in which a few vertices may behave differently."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, get_args

import numpy as np

from graphpert.errors import InputError, suggest
from graphpert.graph.core import Floats

ModelKind = Literal["dirichlet", "fixed", "kidney-egg"]

MAX_VERTICES = 200_000_000


@dataclass(frozen=True)
class ChatterModel:
    """n vertices, of which the last m have the parameters `alternative` and the others `null`.

    - "dirichlet": vertex v draws Xᵛ from Dirichlet(λ₀, …, λ_K), and the pair uv has colour c = 1..K with
      probability Xᵘ_c·Xᵛ_c.
    - "fixed": the same, but the parameters are the latent position (X₁, …, X_K) itself.
    - "kidney-egg": the parameters are the K colours' probabilities. `alternative` holds only for pairs
      inside the m vertices.

    Raises:
        InputError: if the parameters describe no such model.
    """

    n: int
    null: tuple[float, ...]
    alternative: tuple[float, ...] = ()
    m: int = 0
    kind: ModelKind = "dirichlet"

    def __post_init__(self) -> None:
        if self.kind not in get_args(ModelKind):
            raise InputError(f"unknown model {self.kind!r}; {suggest(self.kind, get_args(ModelKind))}")
        if not 2 <= self.n <= MAX_VERTICES or self.n != int(self.n):
            raise InputError(f"n must be a whole number from 2 to {MAX_VERTICES:,}, not {self.n}")
        if not 0 <= self.m <= self.n or self.m != int(self.m):
            raise InputError(f"m must be a whole number from 0 to n = {self.n}, not {self.m}")
        null = self._checked("null", self.null)
        given = self.m > 0 or len(self.alternative) > 0
        alternative = self._checked("alternative", self.alternative) if given else null
        if len(alternative) != len(null):
            raise InputError(f"null has {len(null)} numbers, but alternative has {len(alternative)}")
        vars(self).update(n=int(self.n), m=int(self.m), null=null, alternative=alternative)

    def _checked(self, name: str, given: tuple[float, ...]) -> tuple[float, ...]:
        if not np.iterable(given) or not all(isinstance(value, Real) for value in given):
            raise InputError(f"{name} must be a list of numbers, such as [60, 20, 20], not {given!r}")
        values = tuple(map(float, given))
        if not all(0 <= value < 1e300 for value in values):
            raise InputError(f"{name} must hold finite numbers that are not negative, not {list(values)}")
        if self.kind == "dirichlet":
            if len(values) < 2 or not any(values):
                raise InputError(
                    f"{name} needs a Dirichlet parameter for no edge and then one for each colour, "
                    f"not all 0; it is {list(values)}"
                )
        elif not values or math.fsum(values) > 1 + 1e-12:
            raise InputError(
                f"{name} needs a probability for each colour of the {self.kind} model, "
                f"with a sum of at most 1; it is {list(values)}"
            )
        return values

    @property
    def n_colors(self) -> int:
        return len(self.null) - (self.kind == "dirichlet")

    def without_chatter(self) -> "ChatterModel":
        return replace(self, m=0, alternative=())

    @property
    def parameters(self) -> Floats:
        """`null` and `alternative`, as two rows."""
        return np.array([self.null, self.alternative])

    @property
    def mean_latents(self) -> Floats:
        """E[X_c] for ordinary vertices and for chatterers. The kidney-egg model's are 1."""
        parameters = self.parameters
        if self.kind == "dirichlet":
            return parameters[:, 1:] / parameters.sum(axis=1, keepdims=True)
        return parameters if self.kind == "fixed" else np.ones_like(parameters)

    @property
    def pair_factors(self) -> Floats:
        """[s, t, c]: what multiplies the latents' product for colour c, between vertices of groups s and t."""
        if self.kind != "kidney-egg":
            return np.ones((2, 2, self.n_colors))
        return np.array([[self.null, self.null], [self.null, self.alternative]])

    @property
    def expected_edges(self) -> float:
        means = self.mean_latents
        chance = (means[:, None] * means * self.pair_factors).sum(axis=2).tolist()
        ordinary, m = self.n - self.m, self.m
        return (
            math.comb(ordinary, 2) * chance[0][0]
            + ordinary * m * chance[0][1]
            + math.comb(m, 2) * chance[1][1]
        )
