"""A job checked and sized, before any work starts."""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphpert.engine import versions
from graphpert.engine.cells import describe, expand, short_hash, varying_keys
from graphpert.engine.folder import Folder
from graphpert.engine.job import JobFile, flatten
from graphpert.engine.manifest import Input, Manifest, PlannedCell
from graphpert.engine.params import locate
from graphpert.engine.registry import find_study
from graphpert.engine.steps import Node, missing
from graphpert.engine.study import Cell, Study, Workload
from graphpert.errors import InputError
from graphpert.locations import redact

CELL_OVERHEAD_SECONDS = 0.001


@dataclass(frozen=True)
class Plan:
    source: JobFile
    study: Study[Any]
    cells: list[Cell[Any]]
    """Cells that differ only in how they are reduced share an id, and their rows."""
    workloads: Mapping[str, Workload]
    inputs: Mapping[str, Input]

    def units(self, cell: str) -> int:
        """The most units that the cell can need."""
        work = self.workloads[cell]
        replicates = self.source.job.replicates or work.default_replicates or self.study.default_replicates
        return replicates if work.units is None else work.units

    @cached_property
    def by_id(self) -> dict[str, Cell[Any]]:
        return {cell.id: cell for cell in self.cells}

    @property
    def memory(self) -> float:
        return max(workload.memory for workload in self.workloads.values())

    def steps(self, present: set[str]) -> dict[Node, list[Cell[Any]]]:
        """The steps that are not among the `present` files, each with the cells that wait for it."""
        waiting: dict[Node, list[Cell[Any]]] = {}
        for cell in self.cells:
            for node in missing(self.study.prepare(cell).values(), present):
                waiting.setdefault(node, []).append(cell)
        return waiting

    def cost(self, done: Mapping[str, int]) -> tuple[float, float]:
        """The core-seconds and bytes of the blocks that remain, given the units `done` in each cell."""
        seconds = disk = 0.0
        for cell, work in self.workloads.items():
            left, fresh = self.units(cell) - done[cell], not done[cell]
            seconds += (
                left * work.seconds_per_unit + fresh * work.once_seconds + bool(left) * CELL_OVERHEAD_SECONDS
            )
            disk += left * work.bytes_per_unit + fresh * work.once_bytes
        return seconds, disk

    def folder(self, out: str | os.PathLike[str] | None, *, by_cells: bool = False) -> Folder:
        """`out` with `{date}` filled in, or the default: named after the job, its seed and its input files.

        With `by_cells` the parameters count too, so that a command with other options starts a new run.
        """
        if out == "":  # as from a shell variable that is not set
            raise InputError("--out is empty; name a folder, or . for the current one")
        if out is not None:
            location = os.fspath(out).replace("{date}", str(datetime.date.today()))
            return Folder.named(location)
        files = sorted(file.sha256 for file in self.inputs.values())
        digest = short_hash(self.source.job.seed, files, list(self.by_id) if by_cells else [], digits=8)
        return Folder.named(f"runs/{self.source.name}-{digest}")

    def manifest(self) -> Manifest:
        job = self.source.job
        return Manifest(
            kind=job.kind,
            job=job.model_dump(mode="json", exclude_unset=True, exclude_none=True),
            inputs=dict(self.inputs),
            versions=versions.software(),
            sampler=versions.sampler(job.kind),
            text_ids=any(workload.text_ids for workload in self.workloads.values()),
            tables=list(self.study.tables),
            sampling=flatten(self.cells[0].params.sampling()),
            ever_varying=varying_keys(job),
            started=now(),
            updated=now(),
            cells=[PlannedCell(id=cell.id, units=self.units(cell.id)) for cell in self.cells],
        )


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


def make_plan(source: JobFile) -> Plan:
    """Validate every cell and read its input.

    Raises:
        InputError: naming the key, or the file and row.
    """
    inputs: dict[str, Input] = {}

    def locate_once(written: str) -> tuple[str, str]:
        if (name := redact(written)) not in inputs:
            path, sha256 = locate(written, source.base)
            inputs[name] = Input(path=path, sha256=sha256)
        return inputs[name].path, inputs[name].sha256

    try:
        study = find_study(source.job.kind)
        cells = expand(source.job, locate_once)
        workloads = {cell.id: _workload(study, cell) for cell in cells}
        replicated = any(workload.units is None for workload in workloads.values())
        if source.job.target_se and not (study.precision and replicated):
            raise InputError("target_se: this job has no replicates whose number could be chosen")
    except InputError as error:
        raise InputError(f"{source.label}{error}") from None
    return Plan(source, study, cells, workloads, inputs)


def _workload(study: Study[Any], cell: Cell[Any]) -> Workload:
    try:
        return study.workload(cell)
    except InputError as error:
        raise InputError(
            f"{error} (where {describe(cell.varying)})" if cell.varying else str(error)
        ) from None
