"""The reduce stage: tasks summarise the cells, and the client joins their few rows into the results."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from graphpert.engine.executor import Executor, Task, WorkerDied, results
from graphpert.engine.folder import Folder
from graphpert.engine.manifest import Failure
from graphpert.engine.parts import Inventory, inspect_parts, stored_names, to_parquet
from graphpert.engine.progress import progress
from graphpert.engine.schema import CELL, column
from graphpert.engine.study import Cell
from graphpert.engine.tasks import Context, failure_of, reduce_cells

STATUS = column(
    "cell_status",
    pa.string(),
    "`complete`; `partial` while some units are missing; `pending` or `failed` where there is no estimate",
)
UNITS = column(
    "cell_units", pa.int64(), "The replicates, edges, seeds or windows behind the cell's estimates"
)

RESULTS_KEY = b"graphpert.results"

_MOST_CELLS_PER_TASK = 500
_PARTS_PER_TASK = 50


@dataclass(frozen=True)
class Reduced:
    """One cell's rows of each result, or why it has none."""

    tables: Mapping[str, pa.Table] | None = None
    failure: Failure | None = None


def survey(executor: Executor, folder: Folder, tables: Sequence[str]) -> Inventory:
    """Verify the stored parts, on the workers."""
    names = stored_names(folder, tables)
    batches = [names[start : start + _PARTS_PER_TASK] for start in range(0, len(names), _PARTS_PER_TASK)]
    tasks = [Task("verify", partial(inspect_parts, folder, tables, batch, verify=True)) for batch in batches]
    return Inventory(part for parts in results(executor, tasks) for part in parts)


def summarise(
    executor: Executor, context: Context, inventory: Inventory, wanted: Mapping[int, tuple[Cell[Any], int]]
) -> dict[int, Reduced]:
    """Reduce cells, each given by its place in the job, over their first so many units."""

    def tasks() -> Iterator[Task]:
        places = list(wanted)
        size = min(_MOST_CELLS_PER_TASK, max(1, math.ceil(len(places) / (4 * executor.workers))))
        for start in range(0, len(places), size):
            group = places[start : start + size]
            work = [
                (cell, inventory.pieces(cell.id, units), units)
                for cell, units in map(wanted.__getitem__, group)
            ]
            yield Task("reduce", partial(reduce_cells, context, work), group)

    reduced: dict[int, Reduced] = {}
    with progress("Reducing", len(wanted)) as advance:
        for task, outcome in executor.map(tasks()):
            advance(len(task.subject))
            if isinstance(outcome, WorkerDied):
                reduced |= {
                    p: Reduced(failure=failure_of(wanted[p][0], "reduce", outcome)) for p in task.subject
                }
                continue
            offsets = dict.fromkeys(outcome.tables, 0)
            for place, counts in zip(task.subject, outcome.counts, strict=True):
                if isinstance(counts, Failure):
                    reduced[place] = Reduced(failure=counts)
                    continue
                reduced[place] = Reduced({n: outcome.tables[n].slice(offsets[n], counts[n]) for n in counts})
                offsets = {name: offsets[name] + counts[name] for name in counts}
    return reduced


def write_results(
    context: Context, cells: Sequence[Cell[Any]], reduced: Sequence[Reduced], done: Sequence[tuple[int, int]]
) -> None:
    """Write each result with the cells' parameters beside it. `done` is each cell's units: present, and planned."""
    identity = {CELL: pa.array([cell.id for cell in cells], pa.string())}
    for key in cells[0].varying:
        values = _parameter_array([cell.varying[key] for cell in cells])
        identity[column(key, values.type, f"The job's parameter `{key}`")] = values
    schemas = context.schemas(context.study.results)
    given = {name for cell in reduced for name in cell.tables or ()} | {"summary"}
    for name in schemas.keys() - given:  # such as an analysis that the job does not ask for
        context.folder.remove(f"{name}.parquet")
    for name in given:
        schema = schemas[name]
        gap = pa.table([pa.nulls(int(name == "summary"), field.type) for field in schema], schema=schema)
        chunks = [(cell.tables or {}).get(name, gap) for cell in reduced]
        places = np.repeat(np.arange(len(cells)), [len(chunk) for chunk in chunks])
        table = pa.concat_tables(chunks).combine_chunks()
        for position, (field, values) in enumerate(identity.items()):
            table = _with_parameter(table, position, field, values.take(places))
        if name == "summary":
            table = table.replace_schema_metadata(schema.metadata | {RESULTS_KEY: json.dumps(sorted(given))})
            status = [_status(cell, *units) for cell, units in zip(reduced, done, strict=True)]
            table = table.append_column(STATUS, pa.array(status, STATUS.type).take(places))
            table = table.append_column(
                UNITS, pa.array([present for present, _ in done], UNITS.type).take(places)
            )
        context.folder.write(f"{name}.parquet", to_parquet(table))


def _status(cell: Reduced, present: int, planned: int) -> str:
    if cell.tables is None:
        return "failed" if cell.failure else "pending"
    return "complete" if present == planned else "partial"


def _parameter_array(values: list[Any]) -> pa.Array:
    try:
        array = pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # such as "auto" beside numbers
        return pa.array([value if isinstance(value, str | None) else json.dumps(value) for value in values])
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array


def _with_parameter(table: pa.Table, position: int, field: pa.Field, values: pa.Array) -> pa.Table:
    """Insert the column. It replaces a study's own of that name if they agree, and else is `grid_<name>`."""
    if field.name in table.column_names:
        pairs = zip(table[field.name].to_pylist(), values.to_pylist(), strict=True)
        if all(own is None or own == given for own, given in pairs):
            table = table.drop_columns([field.name])
        else:
            field = field.with_name(f"grid_{field.name}")
    return table.add_column(position, field, values)
