"""The exact loss of λ₂ from deleting each edge of a connected graph, in stages that workers can share.

    samples = [problem.sample(part) for part in range(SAMPLES)]                 # independent of each other
    losses, queue = problem.bracket(samples)
    refined = [problem.refine(queue, part) for part in range(REFINEMENTS)]      # likewise
    losses = problem.finish(losses, queue, refined)

Where a factor fits, a sample is the secular tail of every edge at one shift, and a few of them bracket
nearly every root. Elsewhere a sample is a batch of random probes, and the edges that matter are refined.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation import probes
from graphpert.perturbation.refine import AIM, refine
from graphpert.perturbation.search import EigenSearch
from graphpert.perturbation.secular import Poles, chain_of_values
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.factor import factorise, factorise_near
from graphpert.perturbation.sparse.pattern import Pattern
from graphpert.perturbation.sparse.quads import LANES

Edges = NDArray[np.int64]

SAMPLES = 4
REFINEMENTS = 8

_FIRST_SHIFTS = (0.9637, 0.2113)  # of λ₂: most losses are small, and those of near-bridges almost total
_MOST_SHIFTS = 24
_NEAREST = 6
_BATCH = 128
_CHUNK = 1 << 17

# Costs are estimated nanoseconds, never measured ones, so that the same graph always gets the same answer.
_OPTIONAL_REFINEMENT = 5e9
_OPTIONAL_SOLVES = 3e10
_USUAL_STEPS = {True: 3, False: 30}  # for an edge, with a factor and without


def factors_are_affordable(solver: LaplacianSolver) -> bool:
    """Whether a few factors cost no more than probing and refining would, give or take some seconds."""
    return solver.try_factor(3e10 + 6e4 * solver.step_cost)


@dataclass(frozen=True, eq=False)
class Losses:
    """Losses, and bounds on their errors."""

    loss: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class LossProblem:
    """The losses of deleting each edge's strongest circuit, of which the `top` highest must meet the target."""

    solver: LaplacianSolver
    poles: Poles
    bridge: NDArray[np.bool_]
    top: int
    direct: bool
    """Whether to use factors, as `factors_are_affordable` decided once for all the stages."""

    @property
    def graph(self) -> Graph:
        return self.solver.graph

    @cached_property
    def _pattern(self) -> Pattern | None:
        return self.solver.pattern if self.direct and self.solver.try_factor(np.inf) else None

    @cached_property
    def _operator(self) -> Operator:
        self.solver.try_factor(np.inf if self.direct else 0)
        return self.solver.operator

    @cached_property
    def _refinement_cost(self) -> float:
        if self._pattern is None:
            return 25 * self.solver.step_cost
        return 2e5 + 4 * (self.solver.step_cost + 2 * self._pattern.panels.value_start[-1])

    def solve(self) -> Losses:
        """All the stages, one after the other."""
        losses, queue = self.bracket(self.sample(part) for part in range(SAMPLES))
        return self.finish(losses, queue, [self.refine(queue, part) for part in range(REFINEMENTS)])

    def sample(self, part: int) -> dict[str, Floats]:
        if self.bridge.all():
            return {}
        if self._pattern is None:
            random = np.random.default_rng(part)
            return {"sums": probes.probe_sums(self._operator, self.poles, probes.PROBES // SAMPLES, random)}
        if part >= len(_FIRST_SHIFTS):
            return {}
        return self._tails(
            self._pattern, _FIRST_SHIFTS[part] * self.poles.lambda2, np.flatnonzero(~self.bridge)
        )

    def bracket(self, samples: Iterable[Mapping[str, Floats]]) -> tuple[Losses, Edges]:
        """Every edge's loss as far as the samples tell; and the unsettled edges, the most suspect first."""
        edges = np.flatnonzero(~self.bridge)
        losses = Losses(np.full(len(self.bridge), self.poles.lambda2), np.zeros(len(self.bridge)))
        if not len(edges):
            return losses, edges
        if self._pattern is None:
            suspicion = self._bracket_by_probes(
                reduce(np.add, (sample["sums"] for sample in samples)), edges, losses
            )
        else:
            self._bracket_by_shifts(self._pattern, [sample for sample in samples if sample], edges, losses)
            suspicion = (losses.loss + losses.error)[edges]
        loose = self._loose(losses)[edges]
        return losses, edges[loose][np.argsort(-suspicion[loose], kind="stable")]

    def refine(self, queue: Edges, part: int) -> Losses:
        """One share of the head of the queue."""
        return self._refine(self._share(queue, part))

    def finish(self, losses: Losses, queue: Edges, refined: Sequence[Losses]) -> Losses:
        """Merge the refinements, and go on until the leaders are settled and no others seem likely to join them."""
        losses = Losses(losses.loss.copy(), losses.error.copy())
        tried, stuck = np.zeros((2, len(self.bridge)), bool)

        def merge(edges: Edges, found: Losses) -> bool:
            better, reached = found.error < losses.error[edges], np.isfinite(found.error)
            losses.loss[edges[better]], losses.error[edges[better]] = found.loss[better], found.error[better]
            tried[edges], stuck[edges] = True, reached & (found.error > AIM * self.poles.lambda2)
            return bool(reached.all())

        merged = [merge(self._share(queue, part), found) for part, found in enumerate(refined)]
        affordable, done = all(merged), self._head(queue)
        while affordable and len(queue):
            leaders = self._leaders(losses)
            edges = leaders[(self._loose(losses) & ~tried)[leaders]]
            if done < len(queue) and np.isin(queue[max(0, done - 2 * _BATCH) : done], leaders).any():
                batch, done = queue[done : done + _BATCH], done + _BATCH
                edges = np.union1d(edges, batch[~tried[batch]])
            elif not len(edges):
                break
            affordable = merge(edges, self._refine(edges))

        # Rounding hides the root where a link is vastly stronger than its way round. Delete it and look.
        edges = np.flatnonzero(stuck & self._loose(losses))
        edges = edges[np.argsort(-(losses.loss + losses.error)[edges], kind="stable")]
        if len(edges):
            edges = edges[: max(8, int(_OPTIONAL_SOLVES / (2e6 + 30 * self._refinement_cost)))]
            loss = np.array([self._loss_by_deletion(edge) for edge in edges])
            merge(edges, Losses(loss, np.full(len(edges), 1e-9 * self.poles.lambda2)))
        return losses

    def _head(self, queue: Edges) -> int:
        """How much of the queue is refined in any case."""
        return len(queue) and min(len(queue), self.top + int(_OPTIONAL_REFINEMENT / self._refinement_cost))

    def _share(self, queue: Edges, part: int) -> Edges:
        head = queue[: self._head(queue)]
        return head[np.arange(len(head)) // LANES % REFINEMENTS == part]

    def _refine(self, edges: Edges) -> Losses:
        if not len(edges):
            return Losses(np.empty(0), np.empty(0))
        # Leaders may take ten times the usual steps, and the others twice.
        steps = 2000 + _USUAL_STEPS[self.direct] * (
            2 * len(edges) + 8 * min(len(edges), self.top // REFINEMENTS)
        )
        return Losses(*refine(self._operator, self.poles, *self._links(edges), steps))

    def _links(self, edges: Edges) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
        return self.graph.source[edges], self.graph.target[edges], -self.graph.strongest[edges]

    def _loose(self, losses: Losses) -> NDArray[np.bool_]:
        return losses.error > AIM * self.poles.lambda2

    def _leaders(self, losses: Losses) -> Edges:
        """The edges, other than bridges, with the `top` highest losses."""
        edges = np.flatnonzero(~self.bridge)
        if self.top < len(edges):
            edges = edges[np.argpartition(-losses.loss[edges], self.top)[: self.top]]
        return edges

    def _tails(self, pattern: Pattern, shift: float, edges: Edges) -> dict[str, Floats]:
        """The edges' tails at about this shift, and their rounding errors."""
        factor = factorise_near(self.graph, pattern, shift, 0.1 * (self.poles.lambda2 - shift))
        source, target, weight = self._links(edges)
        resistances, x = factor.resistances(), self.poles.distance(factor.shift)
        whole = -weight * resistances[edges]
        known, slope = (
            -weight * self.poles.known_sum(source, target, factor.shift, power) for power in (1, 2)
        )
        slope *= self.poles.lambda2
        # Each term is several times the largest error that was seen beside dense solutions.
        noise = 1e-15 * (10 + factor.growth**2) * abs(whole)
        noise += 3e-15 * (10 + factor.growth) * (slope + abs(whole - known) / x)
        if factor.growth > 2e4:
            # Growth at a hub is mostly harmless. The same sums with other roundings show whether it is.
            scaled = replace(self.graph, circuit_weight=self.graph.circuit_weight * 0.7391)
            again = factorise(scaled, pattern, factor.shift * 0.7391).resistances() * 0.7391
            noise = np.minimum(noise, (1e-14 + 100 * abs(again / resistances - 1).max()) * abs(whole))
        peak = self.poles.lambda2 / (self.poles.lambda2 - factor.shift) / len(self.bridge)
        noise += 3e-14 * slope + 3 * self.poles.accuracy * np.sqrt(
            known * max(known.max(), peak)
        )  # from the eigenpairs
        return {"x": x, "tail": whole - known, "noise": noise}

    def _bracket_by_shifts(
        self, pattern: Pattern, samples: Sequence[Mapping[str, Floats]], edges: Edges, losses: Losses
    ) -> None:
        """Add shifts where the unsettled roots are, until those are few enough to refine one by one."""
        lambda2, base = self.poles.lambda2, self.poles.distance(self.poles.lambda2)
        x = np.array([sample["x"] for sample in samples])
        tail, noise = (np.column_stack([sample[name] for sample in samples]) for name in ("tail", "noise"))
        low, high = np.zeros(len(edges)), np.full(len(edges), lambda2)
        shift_cost = 3e5 + pattern.flops / 7 + 30 * pattern.panels.value_start[-1]
        aim = AIM if shift_cost > 3e7 else AIM / 10  # extra digits, where they are nearly free
        tried: list[float] = []
        while True:
            for start in range(0, len(edges), _CHUNK):
                part = slice(start, start + _CHUNK)
                middle = base + np.maximum((low[part] + high[part])[:, None] / (2 * lambda2), AIM)
                nearest = np.argsort(abs(np.log(x / middle)), axis=1)[:, :_NEAREST]
                value, margin = (
                    np.take_along_axis(column[part], nearest, axis=1) for column in (tail, noise)
                )
                chain = chain_of_values(x[nearest], value - margin, value + margin)
                bounds = self.poles.bracket(*self._links(edges[part]), chain)
                low[part], high[part] = np.maximum(low[part], bounds[0]), np.minimum(high[part], bounds[1])
            clash = low > high + 1e-10 * lambda2  # rounding was worse than allowed for, so trust neither
            low[clash], high[clash] = 0, lambda2
            losses.loss[edges], losses.error[edges] = (low + high) / 2, abs(high - low) / 2
            loose = losses.error[edges] > aim * lambda2
            edges, tail, noise, low, high = edges[loose], tail[loose], noise[loose], low[loose], high[loose]
            if len(edges) * self._refinement_cost <= shift_cost or len(x) == _MOST_SHIFTS:
                return
            # Next comes the root that is furthest from the shifts so far, but not needlessly near the pole λ₂.
            roots = base + np.clip(losses.loss[edges] / lambda2, np.clip(base / 30, AIM, 0.03), 1)
            room = abs(roots[:, None] - np.append(x, tried)).min(axis=1) / np.minimum(roots, 1)
            if room.max() < 1e-5:
                return
            tried.append(roots[room.argmax()])
            sample = self._tails(pattern, float(lambda2 * (1 + base - tried[-1])), edges)
            x = np.append(x, sample["x"])
            tail, noise = np.column_stack([tail, sample["tail"]]), np.column_stack([noise, sample["noise"]])

    def _bracket_by_probes(self, sums: Floats, edges: Edges, losses: Losses) -> Floats:
        """Fill in the losses, and return a pessimistic guess of each to rank them by."""
        links = self._links(edges)
        tails = probes.tail_bounds(self._operator, self.poles, sums)
        least, likely, most = (-links[2] * tail[edges] for tail in tails)
        x = np.full(len(edges), self.poles.distance(probes.probe_shift(self.poles)))
        low, high = self.poles.bracket(*links, np.column_stack([x, least, most])[:, None])
        guess = self.poles.bracket(*links, np.column_stack([x, likely, likely])[:, None])
        # Near the shift the tail is flatter than the bound allows; but only a bridge loses everything.
        losses.loss[edges] = loss = np.clip(
            np.where(guess[1] < self.poles.lambda2, guess[1], guess[0]), low, high
        )
        losses.error[edges] = np.maximum(high - loss, loss - low)
        likely += (most - likely) / 4
        guess = self.poles.bracket(*links, np.column_stack([x, likely, likely])[:, None])[1]
        return guess * np.maximum(likely, 1)

    def _loss_by_deletion(self, edge: int) -> float:
        graph = self.graph
        kept = np.delete(np.arange(len(graph.circuit_weight)), graph.circuit_start[edge])
        edges = graph.circuit_edge[kept]
        rest = Graph.from_circuits(
            graph.ids, graph.source[edges], graph.target[edges], graph.circuit_weight[kept]
        )
        search = EigenSearch(rest)
        search.find(2)
        return max(0.0, self.poles.lambda2 - search.values[1])
