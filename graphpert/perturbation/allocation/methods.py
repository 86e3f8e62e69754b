"""The three allocations of one budget, and the least budget that meets a target."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, get_args

import numpy as np
from scipy.optimize import brentq

from graphpert.arguments import check_number
from graphpert.errors import InputError, suggest
from graphpert.graph.core import Floats
from graphpert.perturbation.allocation.constrained import first_order_optimum
from graphpert.perturbation.allocation.convex import Optimum, lower_bound, optimality_gap
from graphpert.perturbation.allocation.deployment import Deployment, Part, rounded_up
from graphpert.perturbation.allocation.outage import outage_of
from graphpert.perturbation.allocation.safe import Effort, safe_power
from graphpert.perturbation.allocation.simulation import estimate_loss
from graphpert.streams import derive_key

Method = Literal["safe", "first-order", "equal"]
Criterion = Literal["true", "predicted"]

LEAST_TARGET = 1e-5
"""Simulation cannot confirm a smaller true loss."""

_WIDEST_SEARCH = 1e15  # times the least feasible budget


@dataclass(frozen=True)
class Request:
    """What is asked: how to spend a budget, or how little will do."""

    method: Method = "safe"
    budget: float | None = None
    relative_budget: float | None = None
    target_loss: float | None = None
    criterion: Criterion = "true"

    def __post_init__(self) -> None:
        for name, value, known in (("method", self.method, Method), ("criterion", self.criterion, Criterion)):
            if value not in get_args(known):
                raise InputError(f"unknown {name} {value!r}; {suggest(str(value), get_args(known))}")
        given = {name: getattr(self, name) for name in ("budget", "relative_budget", "target_loss")}
        given = {name: check_number(name, value) for name, value in given.items() if value is not None}
        if len(given) != 1:
            raise InputError("give exactly one of budget, relative_budget and target_loss")
        if self.target_loss is None and self.criterion != "true":
            raise InputError(
                "criterion applies to target_loss; the first-order method minimises the predicted loss"
            )
        if self.target_loss is not None and not 0 < self.target_loss < 1:
            raise InputError(f"target_loss is a share of λ₂, above 0 and below 1, not {self.target_loss:g}")
        if self.target_loss is not None and self.criterion == "true" and self.target_loss < LEAST_TARGET:
            raise InputError(f"simulation cannot confirm a target_loss below {LEAST_TARGET:g}")

    def budget_for(self, deployment: Deployment) -> float | None:
        """The budget, checked; or None if it has to be searched for."""
        budget, unit = self.budget, float(deployment.demand.sum())
        if self.relative_budget is not None:
            budget = self.relative_budget * unit
            if not deployment.affords(budget):
                raise InputError(
                    f"a relative_budget of {self.relative_budget:g} is infeasible: "
                    f"the least feasible one is {rounded_up(deployment.least_budget / unit)}"
                )
        if budget is not None:
            deployment.check_budget(budget)
        return budget

    def solve(self, deployment: Deployment, key: int) -> "Allocations":
        budget = self.budget_for(deployment)
        return (
            _least_budget(deployment, self, key) if budget is None else Allocations(deployment, budget, key)
        )


class Allocations:
    """Each method's use of one budget, worked out when it is first asked for."""

    def __init__(self, deployment: Deployment, budget: float, key: int, effort: Effort | None = None) -> None:
        self.deployment, self.budget, self._key = deployment, float(budget), key
        self._effort = effort
        self._problems = deployment.problems(budget)

    def power(self, method: str) -> Floats:
        return getattr(self, f"_{method.replace('-', '_')}")

    def outage(self, method: str) -> Floats:
        return outage_of(self.power(method), self.deployment.demand, self.deployment.channels)

    def predicted_loss(self, method: str) -> float:
        """First order's Σ outage·w·z₂², as a share of λ₂."""
        outage = self.outage(method)
        return sum(
            part.share * float(part.network.cost @ outage[part.links]) for part in self.deployment.parts
        )

    def optimality_gap(self) -> float:
        """Of the convex programme, in the component where it is widest."""
        return max(map(optimality_gap, self._problems, self._optima))

    def lower_bound(self, method: str) -> float:
        """The least true loss that any allocation of the components' budgets can have."""
        outage, parts, bound = self.outage(method), self.deployment.parts, 0.0
        # Equal power may give a component more than the other methods do, and the bound has to cover that too.
        equal = self.deployment.problems(self.budget, equal=True)
        for part, problem, other, optimum in zip(parts, self._problems, equal, self._optima, strict=True):
            richer = replace(problem, budget=max(problem.budget, other.budget))
            steps = max(1, self._effort_for(part).rounds // 4)
            bound += part.share * lower_bound(richer, optimum, outage[part.links], steps)
        return bound

    def switched_off(self, method: str) -> int:
        """How many links never work, for want of any power."""
        return int(np.count_nonzero((self.power(method) == 0) & (self.deployment.demand > 0)))

    def _effort_for(self, part: Part) -> Effort:
        return self._effort or Effort.of(len(part.links), len(self.deployment.demand))

    @cached_property
    def _optima(self) -> list[Optimum]:
        return [first_order_optimum(problem) for problem in self._problems]

    @cached_property
    def _first_order(self) -> Floats:
        return self.deployment.joined([optimum.power for optimum in self._optima])

    @cached_property
    def _equal(self) -> Floats:
        problems = self.deployment.problems(self.budget, equal=True)
        return self.deployment.joined([problem.spread(np.ones(len(problem.demand))) for problem in problems])

    @cached_property
    def _safe(self) -> Floats:
        deployment, powers, outspent = self.deployment, [], False
        for number, (part, problem) in enumerate(zip(deployment.parts, self._problems, strict=True)):
            effort = self._effort_for(part)
            powers.append(
                safe_power(problem, self._first_order[part.links], effort, derive_key(self._key, number))
            )
            outspent |= bool(self._equal[part.links] @ (problem.demand > 0) > problem.budget * (1 + 1e-9))
        safe = deployment.joined(powers)
        if not outspent:
            return safe
        # Equal power shares the budget among the components otherwise, so it has not yet been a candidate.
        key = derive_key(self._key, "whole")
        return min(safe, self._equal, key=lambda power: estimate_loss(deployment, power, key, 0.01)[0])


def _least_budget(deployment: Deployment, request: Request, key: int) -> Allocations:
    """Search on the logarithms. Every budget faces the same draws, so the estimated loss falls smoothly."""
    target, method, true = request.target_loss or 0.0, request.method, request.criterion == "true"
    best: Allocations | None = None
    least_loss, saturated = math.inf, False

    @cache
    def excess(log_ratio: float) -> float:
        nonlocal best, least_loss, saturated
        tried = Allocations(deployment, deployment.least_budget * math.exp(log_ratio), key)
        if true:
            mean, error = estimate_loss(deployment, tried.power(method), derive_key(key, "target"), target)
            loss = mean + 2 * error
        else:
            loss = tried.predicted_loss(method)
        least_loss, saturated = min(least_loss, loss), tried.power(method).sum() < tried.budget / 4
        if loss <= target and (best is None or tried.budget < best.budget):
            best = tried
        return math.log(max(loss, target * 1e-6) / target)

    low, high = 0.0, math.log(4)
    while (missed := excess(high)) > 0:
        if saturated or high > math.log(_WIDEST_SEARCH):
            raise InputError(
                f"no budget meets a target_loss of {target:g} with the {method} method within these limits: "
                f"the least loss found is {least_loss:.3g}"
            )
        low, high = high, high + max(missed / deployment.channels, 0.5) + high / 4
    if excess(low) > 0:
        brentq(excess, low, high, xtol=(5e-3 if true else 1e-10) / deployment.channels)
    assert best is not None
    return best
