"""One attempt at a job: verify what is stored, prepare, compute the missing blocks, reduce."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from graphpert.engine import reducer, stopping
from graphpert.engine.executor import Executor, Task, WorkerDied
from graphpert.engine.manifest import Failure, Manifest
from graphpert.engine.packing import Packer
from graphpert.engine.parts import stored_names
from graphpert.engine.plan import Plan, now
from graphpert.engine.progress import progress
from graphpert.engine.steps import PREPARED, Node
from graphpert.engine.study import Cell
from graphpert.engine.tasks import Context, failure_of, run_blocks, run_steps

log = logging.getLogger(__name__)

_STEP_TASK_SECONDS = 1.0
_TRACEBACKS_KEPT = 20


class Attempt:
    """Holds the folder's inventory and the failures while the stages run, and keeps `run.json` current."""

    def __init__(self, plan: Plan, manifest: Manifest, context: Context, executor: Executor) -> None:
        self.plan, self.manifest, self.context, self.executor = plan, manifest, context, executor
        self.folder = context.folder
        self.packer = Packer(plan.workloads, executor.workers, plan.source.job.task_size)
        self.failed: dict[str, Failure] = {}
        self.inventory = reducer.survey(executor, self.folder, manifest.tables)

    def run(self) -> None:
        self._set_aside_strays()
        self._prepare()
        cells, planned, target = self.plan.cells, self.manifest.cells, self.plan.source.job.target_se
        reduced: dict[int, reducer.Reduced] = {}
        if target:
            for cell in planned:
                if self.plan.workloads[cell.id].units is None:
                    cell.units = min(cell.units, stopping.FIRST_ROUND)
        unsettled = list(range(len(cells)))
        while unsettled:
            self._compute({cell.id: cell.units for cell in sorted(planned, key=lambda cell: cell.units)})
            wanted = {p: (cells[p], planned[p].units) for p in unsettled if cells[p].id not in self.failed}
            reduced |= reducer.summarise(self.executor, self.context, self.inventory, wanted)
            unsettled = [place for place in wanted if target and self._extend(place, reduced[place], target)]
        self._set_aside_strays()
        outcomes = [
            reducer.Reduced(failure=self.failed[cell.id]) if cell.id in self.failed else reduced[place]
            for place, cell in enumerate(cells)
        ]
        done = [(self.inventory.done(cell.id, cell.units), cell.units) for cell in planned]
        reducer.write_results(self.context, cells, outcomes, done)
        self._save([cell.failure for cell in reduced.values() if cell.failure])

    def _extend(self, place: int, reduced: reducer.Reduced, target: float) -> bool:
        cell, before = self.manifest.cells[place], self.manifest.cells[place].units
        if reduced.tables:
            precision, most = str(self.plan.study.precision), self.plan.units(cell.id)
            cell.units = stopping.next_count(reduced.tables["summary"], precision, target, before, most)
        return cell.units > before

    def _save(self, in_reduce: list[Failure] | None = None) -> None:
        self.manifest.failures = [*self.failed.values(), *(in_reduce or [])]
        for failure in self.manifest.failures[_TRACEBACKS_KEPT:]:
            failure.traceback = ""
        self.manifest.updated = now()
        self.manifest.write(self.folder)

    def _fail(self, failures: list[Failure]) -> None:
        fresh = {failure.cell: failure for failure in failures if failure.cell not in self.failed}
        self.failed |= fresh
        for cell in fresh:
            self.packer.drop(cell)
        if fresh:
            self._save()

    def _set_aside_strays(self) -> None:
        """Leave only sound parts in the tables, with each unit once."""
        strays = set(stored_names(self.folder, self.manifest.tables)) - self.inventory.names
        if not strays:
            return
        log.info("Moving %d damaged, unfinished or repeated parts to %s/discarded.", len(strays), self.folder)
        for table in self.manifest.tables:
            for name in strays.intersection(self.folder.names(table)):
                self.folder.set_aside(f"{table}/{name}")

    def _prepare(self) -> None:
        waiting = self.plan.steps(set(self.folder.names(PREPARED)))
        nodes = sorted(waiting, key=lambda node: (node.depth, -node.step.seconds, node.file))
        with progress("Preparing", sum(node.step.seconds for node in nodes)) as advance:
            for _, level in itertools.groupby(nodes, lambda node: node.depth):
                needed = [node for node in level if any(cell.id not in self.failed for cell in waiting[node])]
                for task, outcome in self.executor.map(self._step_tasks(needed, waiting)):
                    advance(sum(node.step.seconds for node in task.subject))
                    if isinstance(outcome, WorkerDied):
                        outcome = {
                            n: failure_of(cell, "prepare", outcome) for n, cell in task.subject.items()
                        }
                    self._fail(
                        [
                            failure.model_copy(update={"cell": cell.id, "varying": dict(cell.varying)})
                            for node, failure in outcome.items()
                            for cell in waiting[node]
                        ]
                    )

    def _step_tasks(self, nodes: list[Node], waiting: Mapping[Node, list[Cell[Any]]]) -> Iterator[Task]:
        share = sum(node.step.seconds for node in nodes) / (2 * self.executor.workers)
        group: dict[Node, Cell[Any]] = {}
        for node in nodes:
            group[node] = waiting[node][0]
            if node is nodes[-1] or sum(n.step.seconds for n in group) >= min(share, _STEP_TASK_SECONDS):
                yield Task("prepare", partial(run_steps, self.context, group), group)
                group = {}

    def _compute(self, units: Mapping[str, int]) -> None:
        self._save()
        gaps = [
            gap
            for cell in self.plan.by_id
            if cell not in self.failed
            for gap in self.inventory.gaps(cell, units[cell])
        ]
        self.packer.add(gaps)
        with progress("Computing", self.packer.weight(gaps)) as advance:
            while self.packer:
                for task, outcome in self.executor.map(self._block_tasks()):
                    if isinstance(outcome, WorkerDied):
                        self._blame(task.subject, outcome)
                        continue
                    advance(self.packer.weight(task.subject))
                    self.packer.record(outcome.seconds)
                    self._fail(outcome.failures)
                    if outcome.part:
                        self.inventory.add(outcome.part)

    def _block_tasks(self) -> Iterator[Task]:
        for segments in self.packer:
            cells = {segment.cell: self.plan.by_id[segment.cell] for segment in segments}
            yield Task("block", partial(run_blocks, self.context, segments, cells), segments)

    def _blame(self, segments: Any, died: WorkerDied) -> None:
        if len(segments) > 1:
            self.packer.retry_in_halves(segments)
        else:
            cell, start, stop = segments[0]
            self._fail([failure_of(self.plan.by_id[cell], "block", died, start, stop)])
