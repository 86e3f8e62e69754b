"""The exact loss of λ₂ from deleting each edge of a connected graph, in stages that workers can share.

    samples  = [problem.sample(part) for part in range(SAMPLES)]      # independent of each other
    losses   = problem.bracket(samples)
    refined  = [problem.refine(edges) for edges in ...]               # any split of problem.queue(losses)
    losses   = problem.finish(losses, refined)

Where a factor fits, a sample is the secular tail of every edge at one shift, and a few of them bracket
nearly every root. Elsewhere a sample is a batch of random probes, and the edges that matter are refined.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Graph
from graphpert.perturbation import probes
from graphpert.perturbation.refine import AIM, refine
from graphpert.perturbation.search import EigenSearch
from graphpert.perturbation.secular import Poles, chain_of_values
from graphpert.perturbation.solver import LaplacianSolver
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.factor import factorise_near
from graphpert.perturbation.sparse.lanczos import TOLERANCE
from graphpert.perturbation.sparse.pattern import Pattern
from graphpert.perturbation.sparse.quads import LANES

Edges = NDArray[np.int64]

SAMPLES = 4

_FIRST_SHIFTS = (0.9637, 0.2113)  # of λ₂: most losses are small, and those of near-bridges almost total
_MOST_SHIFTS = 24
_NEAREST = 6
_CHUNK = 1 << 17

# Costs are estimated nanoseconds, never measured ones, so that the same graph always gets the same answer.
_OPTIONAL_REFINEMENT = 1e10
_OPTIONAL_SOLVES = 3e10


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
            return 15 * self.solver.step_cost
        return 2e5 + 4 * (self.solver.step_cost + 2 * self._pattern.panels.value_start[-1])

    def solve(self) -> Losses:
        """All the stages, one after the other."""
        losses = self.bracket(self.sample(part) for part in range(SAMPLES))
        queue = self.queue(losses)
        return self.finish(losses, [(queue, self.refine(queue))])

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

    def bracket(self, samples: Iterable[Mapping[str, Floats]]) -> Losses:
        """Every edge's loss and error, as far as the samples tell."""
        edges = np.flatnonzero(~self.bridge)
        losses = Losses(np.full(len(self.bridge), self.poles.lambda2), np.zeros(len(self.bridge)))
        if len(edges) and self._pattern is None:
            self._bracket_by_probes(sum(sample["sums"] for sample in samples), edges, losses)
        elif len(edges) and self._pattern is not None:
            self._bracket_by_shifts(self._pattern, [sample for sample in samples if sample], edges, losses)
        return losses

    def queue(self, losses: Losses) -> Edges:
        """The edges to refine: the likely leaders, and as many of those that could be as is affordable."""
        loose = self._loose(losses)
        ranked = self._leaders(losses, self.top + self.top // 8)
        leaders = ranked[loose[ranked]]
        loose[leaders] = False
        others = np.flatnonzero(loose)
        others = others[np.argsort(-(losses.loss + losses.error)[others], kind="stable")]
        return np.concatenate([leaders, others[: int(_OPTIONAL_REFINEMENT / self._refinement_cost)]])

    @staticmethod
    def share(queue: Edges, part: int, parts: int) -> Edges:
        """One of equal shares of the queue. It keeps together the edges that are solved together."""
        return queue[np.arange(len(queue)) // LANES % parts == part]

    def refine(self, edges: Edges) -> Losses:
        if not len(edges):
            return Losses(np.empty(0), np.empty(0))
        return Losses(*refine(self._operator, self.poles, *self._links(edges)))

    def finish(self, losses: Losses, refined: Iterable[tuple[Edges, Losses]]) -> Losses:
        """Merge the refinements, and settle the edges that have moved up among the leaders."""
        losses, tried = Losses(losses.loss.copy(), losses.error.copy()), np.zeros(len(self.bridge), bool)

        def merge(edges: Edges, found: Losses) -> None:
            better = found.error < losses.error[edges]
            losses.loss[edges[better]], losses.error[edges[better]] = found.loss[better], found.error[better]
            tried[edges] = True

        for edges, found in refined:
            merge(edges, found)
        solves = max(16, int(_OPTIONAL_SOLVES / (2e6 + 20 * self._refinement_cost)))
        while (loose := self._loose(losses)).any():
            leaders = self._leaders(losses, self.top)
            if len(edges := leaders[(loose & ~tried)[leaders]]):
                merge(edges, self.refine(edges))
                continue
            # Rounding hides the root where a link is vastly stronger than its way round. Delete it and look.
            edges = np.flatnonzero(loose & tried)
            edges = edges[np.argsort(-(losses.loss + losses.error)[edges], kind="stable")][:solves]
            if not len(edges):
                break
            solves -= len(edges)
            loss = np.array([self._loss_by_deletion(edge) for edge in edges])
            merge(edges, Losses(loss, np.full(len(edges), 1e-9 * self.poles.lambda2)))
        return losses

    def _links(self, edges: Edges) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
        return self.graph.source[edges], self.graph.target[edges], -self.graph.strongest[edges]

    def _loose(self, losses: Losses) -> NDArray[np.bool_]:
        return losses.error > AIM * self.poles.lambda2

    def _leaders(self, losses: Losses, count: int) -> Edges:
        """The edges, other than bridges, with the `count` highest losses: highest first."""
        edges = np.flatnonzero(~self.bridge)
        if count < len(edges):
            edges = edges[np.argpartition(-losses.loss[edges], count)[:count]]
        return edges[np.argsort(-losses.loss[edges], kind="stable")]

    def _tails(self, pattern: Pattern, shift: float, edges: Edges) -> dict[str, Floats]:
        """The edges' tails at about this shift, and their rounding errors."""
        factor = factorise_near(self.graph, pattern, shift, 0.1 * (self.poles.lambda2 - shift))
        source, target, weight = self._links(edges)
        whole, x = -weight * factor.resistances()[edges], self.poles.distance(factor.shift)
        known, steepness = (
            -weight * self.poles.known_sum(source, target, factor.shift, power) for power in (1, 2)
        )
        steepness = steepness * self.poles.lambda2 + abs(whole - known) / x
        # Errors of the elimination, of the poles' positions and of the eigenvectors, each several times the
        # most that was seen beside dense solutions.
        noise = 1e-15 * (10 + factor.growth**2) * abs(whole) + 3e-15 * (10 + factor.growth) * steepness
        peak = self.poles.lambda2 / (self.poles.lambda2 - factor.shift)
        noise += 3 * TOLERANCE * np.sqrt(known * max(known.max(), peak / len(self.bridge)))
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
                middle = base + (low[part] + high[part])[:, None] / (2 * lambda2)
                nearest = np.argsort(abs(np.log(x / middle)), axis=1)[:, :_NEAREST]
                value, margin = (
                    np.take_along_axis(column[part], nearest, axis=1) for column in (tail, noise)
                )
                chain = chain_of_values(x[nearest], value - margin, value + margin)
                bounds = self.poles.bracket(*self._links(edges[part]), chain)
                low[part], high[part] = np.maximum(low[part], bounds[0]), np.minimum(high[part], bounds[1])
            losses.loss[edges], losses.error[edges] = (low + high) / 2, abs(high - low) / 2
            loose = losses.error[edges] > aim * lambda2
            edges, tail, noise, low, high = (array[loose] for array in (edges, tail, noise, low, high))
            if len(edges) * self._refinement_cost <= shift_cost or len(x) == _MOST_SHIFTS:
                return
            # Next comes the root that is furthest from the shifts so far, but not needlessly near the pole λ₂.
            roots = base + np.clip(losses.loss[edges] / lambda2, np.clip(base / 30, 1e-6, 0.03), 1)
            room = abs(roots[:, None] - np.append(x, tried)).min(axis=1) / np.minimum(roots, 1)
            if room.max() < 0.01:
                return
            tried.append(roots[room.argmax()])
            sample = self._tails(pattern, lambda2 * (1 + base - tried[-1]), edges)
            x = np.append(x, sample["x"])
            tail, noise = np.column_stack([tail, sample["tail"]]), np.column_stack([noise, sample["noise"]])

    def _bracket_by_probes(self, sums: Floats, edges: Edges, losses: Losses) -> None:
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
