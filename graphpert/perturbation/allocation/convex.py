"""Ceci and Barbarossa's convex programme in closed form, and the bounds that its multipliers give.

Minimise Σ cost·F(P) subject to ΣP ≤ budget and floor ≤ P ≤ cap. At a price ν for power each link's best P is
explicit, so one scalar root-find on ν solves the programme.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from graphpert.graph.core import Floats
from graphpert.perturbation.allocation.outage import log_return, strain_at
from graphpert.perturbation.allocation.problem import Problem
from graphpert.perturbation.first_order import first_order_scores

# A link that λ₂ does not see still takes the power that no other link can.
_LEAST_COST = 1e-40
_MOST_LINKS_FOR_STEPS = 200_000


@dataclass(frozen=True, eq=False)
class Optimum:
    """A solution of the programme, with the multipliers that certify it."""

    power: Floats
    log_price: float
    """Of the total budget."""
    node_price: Floats | None = None
    """Of each node's budget."""


def closed_form(problem: Problem) -> Optimum:
    """The optimum, if no node has a budget."""
    if problem.useful.sum() <= problem.budget:
        return Optimum(problem.useful, -np.inf)
    market = _Market(problem, problem.network.cost)
    log_price, power = market.clear(market.convex_power, 1e-12)
    return Optimum(problem.within_limits(power, problem.floor), log_price)


def optimality_gap(problem: Problem, optimum: Optimum) -> float:
    """The most by which the programme's objective can still fall, as a share of it, by Lagrangian duality."""
    value = problem.network.cost @ problem.outage(optimum.power)
    if value < np.finfo(float).tiny:
        return 0.0
    market = _Market(problem, problem.network.cost, optimum.node_price)
    dual = market.dual_value(optimum.log_price, market.convex_power(optimum.log_price))
    return max(0.0, float(1 - dual / value))


def lower_bound(problem: Problem, optimum: Optimum, outage: Floats, steps: int) -> float:
    """No allocation within the limits has a lower true expected loss, as a share of λ₂.

    For any unit vector x that sums to 0, a draw's λ₂ is at most Σ w·(x_a − x_b)² over its working links. With
    the Fiedler vector this is first order. The best x belongs to the allocation whose mean network has the
    highest λ₂, which these Frank–Wolfe `steps` approach from `outage`. Every x on the way gives a valid bound.
    """
    network, graph = problem.network, problem.network.graph
    bound = _least_linear_loss(problem, optimum, network.cost)[0]
    if network.bridge.any():
        # A draw keeps nothing unless all bridges work, and that has a chance of at most exp(−Σ outage).
        exponent = _least_linear_loss(problem, optimum, np.where(network.bridge, 1, network.cost))[0]
        bound = max(bound, -np.expm1(-exponent))
    if graph.n_nodes > 2 and network.links <= _MOST_LINKS_FOR_STEPS:
        for step in range(steps):
            weight = graph.circuit_weight
            mean = first_order_scores(replace(graph, circuit_weight=weight * np.maximum(1 - outage, 0.02)))
            cost = weight * mean.slope[graph.circuit_edge] / (mean.multiplicity * network.scores.lambda2)
            least, power = _least_linear_loss(problem, optimum, cost)
            bound = max(bound, least + 1 - cost.sum() - 1e-9)  # the margin covers the error of λ₂
            outage = outage + (problem.outage(power) - outage) / (step + 3)
    return max(0.0, float(bound))


def _least_linear_loss(problem: Problem, optimum: Optimum, cost: Floats) -> tuple[float, Floats]:
    """A dual bound on Σ cost·F, and the power that attains it. It has no floor, as `equal` and `safe` have none."""
    found = []
    for node_price in [None] if optimum.node_price is None else [None, optimum.node_price]:
        market = _Market(problem, cost, node_price)
        plenty = problem.useful.sum() <= problem.budget
        for price in {-np.inf if plenty else market.clear(market.any_power, 1e-3)[0], optimum.log_price}:
            power = market.any_power(price)
            found.append((market.dual_value(price, power), power))
    return max(found, key=lambda pair: pair[0])


class _Market:
    """What each link would buy at a price for power, given by its logarithm, beside fixed prices at the nodes."""

    def __init__(self, problem: Problem, cost: Floats, node_price: Floats | None = None) -> None:
        self.problem, self.cost, self.node_price = problem, cost, node_price
        network = problem.network
        self.surcharge = (
            0.0 if node_price is None else node_price[network.source] + node_price[network.target]
        )
        with np.errstate(divide="ignore"):
            self._log_surcharge = np.log(self.surcharge)
        self._log_ratio = np.log(np.where(problem.demand > 0, problem.demand, 1))
        self._log_ratio -= np.log(np.maximum(cost, _LEAST_COST))

    def convex_power(self, log_price: float) -> Floats:
        problem = self.problem
        paid = log_price if self.node_price is None else np.logaddexp(log_price, self._log_surcharge)
        strain = strain_at(np.maximum(paid, -1e4 * problem.channels) + self._log_ratio, problem.channels)
        with np.errstate(over="ignore"):
            return np.clip(problem.demand / np.maximum(strain, 1e-300), problem.floor, problem.useful)

    def any_power(self, log_price: float) -> Floats:
        """Without the floor. F is concave below it, so the only other choice is the least power allowed."""
        problem, power = self.problem, self.convex_power(log_price)
        saved = (np.exp(log_price) + self.surcharge) * (power - problem.least)
        lost = self.cost * (problem.outage(problem.least) - problem.outage(power))
        return np.where(saved > lost, problem.least, power)

    def dual_value(self, log_price: float, power: Floats) -> float:
        problem = self.problem
        value = self.cost @ problem.outage(power) + np.exp(log_price) * (power.sum() - problem.budget)
        if self.node_price is not None and problem.node_budget is not None:
            priced = self.node_price > 0
            value += self.node_price[priced] @ (problem.network.at_nodes(power) - problem.node_budget)[priced]
        return float(value)

    def clear(self, buy: Callable[[float], Floats], tolerance: float) -> tuple[float, Floats]:
        """The price at which the links buy the whole budget, or the nearest to it, and what they buy."""
        problem, live = self.problem, self.problem.demand > 0
        demand, ratio, channels = problem.demand[live], self._log_ratio[live], problem.channels
        cheap = np.min(log_return(demand / problem.useful[live], channels) - ratio) - 1
        dear = log_return(np.array(channels + 1.0), channels) - ratio.min() + 1

        @cache
        def overspent(log_price: float) -> float:
            return float(np.log(max(buy(log_price).sum() / problem.budget, 1e-9)))

        if overspent(cheap) <= 0:
            log_price = cheap
        elif overspent(dear) >= 0:
            log_price = dear
        else:
            log_price = brentq(overspent, cheap, dear, xtol=tolerance, maxiter=500)
        return float(log_price), buy(log_price)
