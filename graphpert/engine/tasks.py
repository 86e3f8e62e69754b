"""What workers run. A cell's own error comes back as a `Failure`; an error that is raised ends the run."""

import contextlib
import socket
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from graphpert.engine import steps, versions
from graphpert.engine.folder import Folder
from graphpert.engine.manifest import Failure, Input
from graphpert.engine.parts import Part, Piece, Segment, write_part
from graphpert.engine.registry import find_study
from graphpert.engine.rows import StoredRows
from graphpert.engine.schema import CELL, conform, with_text_ids
from graphpert.engine.study import Cell, Prepared, Study
from graphpert.errors import GraphpertError, InputError, RunError
from graphpert.locations import content_digest, redact


@dataclass(frozen=True)
class Context:
    """What every task of a run needs to know."""

    kind: str
    folder: Folder
    text_ids: bool
    environment: Mapping[str, str] | None = None
    """The client's versions, which a worker that joins late must match too."""

    @property
    def study(self) -> Study[Any]:
        return find_study(self.kind)

    def schemas(self, declared: Mapping[str, pa.Schema]) -> dict[str, pa.Schema]:
        return {name: with_text_ids(schema) if self.text_ids else schema for name, schema in declared.items()}

    def prepared(self, cell: Cell[Any]) -> Prepared:
        return steps.PreparedSteps(self.folder, self.study.prepare(cell))

    def rows(self, pieces: Sequence[Piece], units: int) -> StoredRows:
        return StoredRows(self.folder, self.schemas(self.study.tables), pieces, units)

    def check_versions(self) -> None:
        here = versions.environment(self.kind)
        for name, wanted in (self.environment or {}).items():
            if here[name] != wanted:
                raise RunError(
                    f"mismatched versions: {name} is {wanted} here and {here[name]} on a worker at "
                    f"{socket.gethostname()}. Install the same versions everywhere"
                )


def check_worker(context: Context, inputs: Sequence[Input]) -> str | None:
    """What stops this worker from taking part, if anything."""
    worker, advice = f"a worker at {socket.gethostname()}", "Use a shared file system or an s3:// URL"
    try:
        context.check_versions()
    except GraphpertError as error:
        return str(error) if isinstance(error, RunError) else f"{worker} cannot run this job: {error}"
    try:
        if context.folder.token and context.folder.owner() != context.folder.token:
            return f"{worker} cannot see the output folder {redact(context.folder.location)}. {advice}"
        for file in inputs:
            if content_digest(file.path) != file.sha256:
                return f"{worker} sees a different file at the input path {redact(file.path)}. {advice}"
    except InputError as error:
        return f"{worker} cannot see the input {error}. {advice}"
    except Exception as error:  # each object store has errors of its own for missing credentials
        return redact(f"{worker} cannot reach the input or the output folder: {error}")
    return None


def failure_of(cell: Cell[Any], stage: Any, error: BaseException, start: int = 0, stop: int = 0) -> Failure:
    known = isinstance(error, GraphpertError)
    return Failure(
        cell=cell.id,
        varying=dict(cell.varying),
        stage=stage,
        start=start,
        stop=stop,
        error=redact(str(error) if known else f"{type(error).__name__}: {error}"),
        traceback=redact("".join(traceback.format_exception(error))),
        bad_input=isinstance(error, InputError),
    )


@contextlib.contextmanager
def _recording(failures: list[Failure], cell: Cell[Any], stage: str, *span: int) -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except Exception as error:
        failures.append(failure_of(cell, stage, error, *span))


def run_steps(context: Context, nodes: Mapping[steps.Node, Cell[Any]]) -> dict[steps.Node, Failure]:
    """Each step comes with one of the cells that wait for it."""
    context.check_versions()
    failed = {}
    for node, cell in nodes.items():
        failures: list[Failure] = []
        with _recording(failures, cell, "prepare"):
            steps.compute(context.folder, node)
        if failures:
            failed[node] = failures[0]
    return failed


@dataclass(frozen=True)
class BlockOutcome:
    part: Part | None
    seconds: dict[Segment, float]
    failures: list[Failure]


def run_blocks(context: Context, segments: Sequence[Segment], cells: Mapping[str, Cell[Any]]) -> BlockOutcome:
    context.check_versions()
    context.folder.check_owner()
    study, schemas = context.study, context.schemas(context.study.tables)
    tables: dict[str, list[pa.Table]] = defaultdict(list)
    seconds, failures = {}, list[Failure]()
    for segment in segments:
        cell, began = cells[segment.cell], time.perf_counter()
        with _recording(failures, cell, "block", segment.start, segment.stop):
            rows = study.block(cell, context.prepared(cell), segment.start, segment.stop)
            for name, table in _conform_all(rows, schemas).items():
                tables[name].append(table.add_column(0, CELL, pa.repeat(cell.id, len(table))))
            seconds[segment] = time.perf_counter() - began
    return BlockOutcome(
        write_part(context.folder, list(seconds), tables) if seconds else None, seconds, failures
    )


def _conform_all(given: Mapping[str, Any], schemas: Mapping[str, pa.Schema]) -> dict[str, pa.Table]:
    if unknown := given.keys() - schemas.keys():
        raise TypeError(f"tables that the study does not declare: {sorted(unknown)}")
    return {name: conform(given.get(name, ()), schema) for name, schema in schemas.items()}


@dataclass(frozen=True)
class Reduction:
    """The results of several cells, one after another."""

    tables: dict[str, pa.Table]
    counts: list[dict[str, int] | Failure]
    """For each cell, its number of rows in each result that it gave."""


def reduce_cells(context: Context, cells: Sequence[tuple[Cell[Any], Sequence[Piece], int]]) -> Reduction:
    study, schemas = context.study, context.schemas(context.study.results)
    tables = {name: [schema.empty_table()] for name, schema in schemas.items()}
    counts: list[Any] = []
    for cell, pieces, units in cells:
        with _recording(counts, cell, "reduce", 0, units):
            rows = study.summarise(cell, context.prepared(cell), context.rows(pieces, units))
            results = _conform_all(rows, {n: schemas[n] for n in schemas if n in rows or n == "summary"})
            for name, table in results.items():
                tables[name].append(table)
            counts.append({name: len(table) for name, table in results.items()})
    return Reduction(
        {name: pa.concat_tables(chunks).combine_chunks() for name, chunks in tables.items()}, counts
    )
