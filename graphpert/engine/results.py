"""A run's folder, opened for reading."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from graphpert.engine.cells import describe, expand, varying_keys
from graphpert.engine.folder import Folder
from graphpert.engine.job import Job
from graphpert.engine.manifest import Failure, Manifest, read_manifest
from graphpert.engine.parts import Inventory, inspect_parts, whole_names
from graphpert.engine.reducer import RESULTS_KEY
from graphpert.engine.rows import StoredRows
from graphpert.engine.schema import CELL
from graphpert.engine.study import Answer, Cell, Prepared
from graphpert.engine.tasks import Context
from graphpert.engine.versions import sampler
from graphpert.errors import InputError, suggest
from graphpert.locations import redact

if TYPE_CHECKING:
    from graphpert.report.plots import Plot

_WITH_ESTIMATES = ("complete", "partial")
_PARALLEL_REQUESTS = 32


def open_run(folder: str | os.PathLike[str]) -> "Run":
    """Open a run's folder or URL. Its input files need not be there.

    Raises:
        InputError: if the folder holds no run.
    """
    found = Folder.named(os.fspath(folder))
    return Run(found, read_manifest(found))


@dataclass(frozen=True, repr=False)
class Run:
    """A run's results, raw rows, answer and figures."""

    folder: Folder
    manifest: Manifest
    verified_parts: frozenset[str] | None = None
    """The only parts to read, where their checksums have been verified."""
    _without_gaps: bool = False

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, {self.manifest.kind}, {self.manifest.state})"

    @property
    def path(self) -> str:
        return self.folder.location

    @property
    def failures(self) -> list[Failure]:
        return self.manifest.failures

    @cached_property
    def job(self) -> Job:
        return Job.model_validate(self.manifest.job)

    @cached_property
    def summary(self) -> pa.Table:
        table = self._read_result("summary")
        # A changed job replaces run.json when it starts, and the summary only when it ends.
        if self.manifest.state in ("running", "interrupted") and (
            set(table["cell"].unique().to_pylist()) - self.planned_units.keys()
            or set(varying_keys(self.job)) - set(table.column_names)
        ):
            raise InputError(
                f"{self.folder} has the summary of an earlier job; `graphpert reduce` makes this job's"
            )
        return table.filter(self._has_estimate(table)) if self._without_gaps else table

    def result(self, name: str) -> pa.Table:
        """One of the reducer's tables, `DIR/<name>.parquet`. One that the job does not ask for is empty."""
        if name in self.results:
            return self.summary if name == "summary" else self._read_result(name)
        schemas = self.context.schemas(self.context.study.results)
        if name not in schemas:
            raise InputError(f"this run has no result {name!r}; {suggest(name, self.results)}")
        shared = [
            self.summary.field(key) for key in ("cell", *self.varying) if key not in schemas[name].names
        ]
        return pa.schema([*shared, *schemas[name]]).empty_table()

    @property
    def results(self) -> list[str]:
        """The names of the reducer's tables in this folder."""
        return json.loads(self.summary.schema.metadata[RESULTS_KEY])

    def _read_result(self, name: str) -> pa.Table:
        try:
            with self.folder.open(f"{name}.parquet") as file:
                # An Arrow thread that still holds a Python file aborts the interpreter at exit.
                return pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True).read(
                    use_threads=False
                )
        except (OSError, pa.ArrowInvalid):
            raise InputError(
                f"{self.folder} has no readable {name}.parquet; `graphpert reduce` makes it"
            ) from None

    @staticmethod
    def _has_estimate(summary: pa.Table) -> pa.Array:
        return pa.array(
            [status in _WITH_ESTIMATES for status in summary["cell_status"].to_pylist()], pa.bool_()
        )

    def table(self, name: str) -> pa.Table:
        """The job's raw rows of one table, in memory, in the order of the cells and their units."""
        if name not in self.manifest.tables:
            raise InputError(f"this run has no table {name!r}; {suggest(name, self.manifest.tables)}")
        tables = []
        for cell in self.planned_units:
            table = self.rows(cell).read(name)
            tables.append(table.add_column(0, CELL, pa.repeat(cell, len(table))))
        metadata = self.context.study.tables[name].metadata
        return pa.concat_tables(tables).replace_schema_metadata(metadata)

    @cached_property
    def cells(self) -> list[Cell[Any]]:
        inputs = self.manifest.inputs
        cells = expand(
            self.job, lambda written: (inputs[redact(written)].path, inputs[redact(written)].sha256)
        )
        # The recorded ids bind: they are what the rows carry.
        cells = [
            replace(cell, id=planned.id) for cell, planned in zip(cells, self.manifest.cells, strict=True)
        ]
        if not self._without_gaps:
            return cells
        reduced = set(self.summary["cell"].to_pylist())
        return [cell for cell in cells if cell.id in reduced]

    @cached_property
    def varying(self) -> list[str]:
        """The summary's columns that hold the parameters of `[grid]` and `[[cells]]`."""
        names = self.summary.column_names
        return [f"grid_{key}" if f"grid_{key}" in names else key for key in varying_keys(self.job)]

    @cached_property
    def context(self) -> Context:
        return Context(self.manifest.kind, self.folder, self.manifest.text_ids)

    @cached_property
    def inventory(self) -> Inventory:
        folder, tables = self.folder, self.manifest.tables
        names = whole_names(folder, tables) if self.verified_parts is None else self.verified_parts
        with ThreadPoolExecutor(1 if folder.is_local else _PARALLEL_REQUESTS) as pool:
            found = pool.map(lambda name: inspect_parts(folder, tables, [name], False), sorted(names))
            return Inventory(part for parts in found for part in parts)

    @cached_property
    def planned_units(self) -> dict[str, int]:
        units: dict[str, int] = {}
        for cell in self.manifest.cells:
            units[cell.id] = max(cell.units, units.get(cell.id, 0))
        return units

    def rows(self, cell: Cell[Any] | str) -> StoredRows:
        """One cell's raw rows, to read in batches."""
        name = cell if isinstance(cell, str) else cell.id
        return self.context.rows(
            self.inventory.pieces(name, self.planned_units[name]), self.planned_units[name]
        )

    def prepared(self, cell: Cell[Any]) -> Prepared:
        return self.context.prepared(cell)

    def find_cell(self, cell: str | None = None) -> Cell[Any]:
        """The cell with this id, or whose id starts so. A run of one cell needs none."""
        found = {each.id: each for each in self.cells if each.id.startswith(cell or "")}
        if len(found) == 1:
            return found.popitem()[1]
        listed = "; ".join(f"{each.id} ({describe(each.varying)})" for each in self.cells[:8])
        raise InputError(f"name one cell by its id, as in the summary's `cell` column: {listed}")

    def replicate_graph(self, replicate: int, *, cell: str | None = None) -> pa.Table:
        """Draw one replicate's graph again, as an edge table."""
        found, study = self.find_cell(cell), self.context.study
        if not 0 <= replicate < self.planned_units[found.id]:
            raise InputError(f"replicate {replicate}: this cell has 0 to {self.planned_units[found.id] - 1}")
        if self.manifest.sampler != sampler(self.manifest.kind):
            raise InputError(f"{self.folder} was made by a version that samples differently from this one")
        return study.replicate_graph(found, self.prepared(found), replicate)

    def replay(self, failure: Failure) -> None:
        """Repeat a failed piece of work in this process, so that its error reaches a debugger."""
        cell, study = self.find_cell(failure.cell), self.context.study
        if failure.stage == "prepare":
            dict(self.prepared(cell))
        elif failure.stage == "block":
            study.block(cell, self.prepared(cell), failure.start, failure.stop)
        else:
            study.summarise(cell, self.prepared(cell), self.rows(cell))

    @cached_property
    def _reduced(self) -> "Run":
        """The cells that have estimates, which are all that a study's answer and figures see."""
        return replace(self, _without_gaps=True)

    def answer(self) -> Answer:
        """The finding in a sentence or two, with short tables and notes."""
        statuses = set(self.summary["cell_status"].to_pylist())
        answer = self.context.study.answer(self._reduced) if self._reduced.summary else Answer("")
        warning = ""
        if self.failures:
            warning = (
                f"{len(self.failures):,} of {len(self.manifest.cells):,} cells failed and have no result."
            )
        elif statuses - {"complete"}:
            warning = "The run is not finished: this covers only the work stored so far."
        headline = f"{warning} {answer.headline}".strip()
        return replace(answer, headline=headline, notes=[*answer.notes, *self._target_notes()])

    def _target_notes(self) -> list[str]:
        target, column = self.job.target_se, self.context.study.precision
        worst = max(filter(None, self.summary[column].to_pylist()), default=0) if target else 0
        if not target or worst <= target:
            return []
        return [
            f"`{column}` is still up to {worst:.2g}, above the target of {target:g}; allow more replicates."
        ]

    def figures(self) -> list["Plot"]:
        """The report's figures. Each has a `name`, a `caption` and a Matplotlib `figure`."""
        from graphpert.report.plots import finish, house_style

        with house_style():
            plots = self.context.study.figures(self._reduced) if self._reduced.summary else []
            return [finish(plot) for plot in plots]
