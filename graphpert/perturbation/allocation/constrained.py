"""The convex programme with a budget at each node, which has no closed form.

The outage is not a CVXPY atom, so each step has CVXPY minimise its quadratic model. The step's multipliers,
put into the exact Lagrangian, certify the result whatever the accuracy of the models and of their solver.
"""

import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats
from graphpert.perturbation.allocation.convex import Optimum, closed_form, optimality_gap
from graphpert.perturbation.allocation.outage import log_return
from graphpert.perturbation.allocation.problem import Problem

GAP = 1e-6
"""The relative optimality gap at which the steps stop."""

_MOST_STEPS = 200


def first_order_optimum(problem: Problem) -> Optimum:
    """The optimum of the programme under all the problem's limits.

    Raises:
        ConvergenceError: the optimality gap did not fall to `GAP`.
    """
    optimum = closed_form(replace(problem, node_budget=None))
    if problem.node_budget is None or (problem.network.at_nodes(optimum.power) <= problem.node_budget).all():
        return optimum
    power = problem.within_limits(
        np.maximum(optimum.power, problem.budget / len(optimum.power)), problem.floor
    )
    power = np.minimum(power, problem.useful)
    for _ in range(_MOST_STEPS):
        optimum = _newton_step(problem, power)
        if (gap := optimality_gap(problem, optimum)) <= GAP:
            return optimum
        power = optimum.power
    raise ConvergenceError(f"the allocation under node budgets stopped at an optimality gap of {gap:.2g}")


def _newton_step(problem: Problem, power: Floats) -> Optimum:
    """The variables are relative changes, and the rows are scaled to 1, since the terms span many decades."""
    import cvxpy as cp

    network, channels = problem.network, problem.channels
    value = network.cost @ problem.outage(power)
    if value < np.finfo(float).tiny or problem.node_budget is None:
        return Optimum(power, -np.inf)
    live = np.flatnonzero(problem.demand > 0)
    now, strain = power[live], problem.demand[live] / power[live]
    slope = network.cost[live] * np.exp(log_return(strain, channels)) / (strain * value)
    curvature = slope * np.maximum(channels + 1 - strain, 0)

    ends = np.concatenate([network.source[live], network.target[live]]), np.tile(np.arange(len(live)), 2)
    node_budget = np.clip(problem.node_budget, np.finfo(float).tiny, 2 * problem.budget)
    use = sp.csr_array((np.tile(now, 2) / node_budget[ends[0]], ends), (len(node_budget), len(live)))
    change = cp.Variable(len(live))
    total = (now / problem.budget) @ change <= max(1 - now.sum() / problem.budget, 0)
    nodes = use @ change <= np.maximum(1 - use.sum(axis=1), 0)
    lowest = np.maximum(problem.floor[live] / now - 1, -0.75)
    highest = np.minimum(problem.useful[live] / now - 1, 3)
    model = cp.Minimize(len(live) * (curvature / 2 @ cp.square(change) - slope @ change))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the gap is the judge of that
            cp.Problem(model, [total, nodes, change >= lowest, change <= highest]).solve(cp.CLARABEL)
    except cp.SolverError as error:
        raise ConvergenceError(f"the allocation under node budgets failed: {error}") from None
    if change.value is None:
        raise ConvergenceError("the allocation under node budgets failed: the solver found no step")

    aim = power.copy()
    aim[live] *= 1 + np.asarray(change.value, np.float64)
    aim = problem.within_limits(aim, problem.floor)
    trials = [power + (aim - power) * 0.6**halving for halving in range(8)]
    best = min(trials, key=lambda trial: network.cost @ problem.outage(trial))
    unit = value / len(live)
    with np.errstate(divide="ignore"):
        log_price = float(np.log(max(total.dual_value, 0) * unit / problem.budget))
    node_price = np.maximum(nodes.dual_value, 0) * unit / node_budget
    return Optimum(best, log_price, np.where(node_budget == problem.node_budget, node_price, 0))
