"""Expanding a job into validated cells."""

import hashlib
import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from graphpert.engine.job import Job, descend, flatten
from graphpert.engine.params import InputFile, Params
from graphpert.engine.registry import find_study
from graphpert.engine.study import Cell
from graphpert.engine.validation import explain
from graphpert.errors import InputError
from graphpert.limits import format_bytes
from graphpert.locations import redact
from graphpert.report.text import format_value
from graphpert.streams import derive_key

MAX_CELLS = 250_000
_BYTES_PER_CELL = 8_000


def short_hash(*content: object, digits: int = 16) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:digits]


def varying_keys(job: Job) -> list[str]:
    listed = [key for cell in job.cells for key in flatten(cell)]
    return list(dict.fromkeys([*listed, *flatten(job.grid)]))


def describe(varying: Mapping[str, Any]) -> str:
    """A cell as messages name it: by the keys that it sets, if it sets any."""
    given = {key: value for key, value in varying.items() if value is not None} or varying
    return ", ".join(f"{key} = {format_value(value)}" for key, value in given.items())


def expand(job: Job, locate: Callable[[str], tuple[str, str]]) -> list[Cell[Any]]:
    """The job's distinct cells, in its order. `locate` gives a written path's full path and hash."""
    model, keys = find_study(job.kind).params, varying_keys(job)
    cells: dict[Params, Cell[Any]] = {}
    for combination in _combinations(job):
        values = dict(job.params)
        for key, value in combination.items():
            holder, last = descend(values, key)
            holder[last] = value
        try:
            params = model.model_validate(values, context=locate)
        except ValidationError as error:
            problem = explain(error, model, outer_keys=tuple(Job.model_fields))
            where = combination and not problem.startswith("unknown key")
            raise InputError(problem + (f" (where {describe(combination)})" if where else "")) from None
        sampling = _canonical(params.sampling())
        cell = Cell(
            id=short_hash(job.kind, job.seed, sampling),
            params=params,
            seed=job.seed,
            key=derive_key(job.seed, job.kind, _without_files(sampling)),
            varying={key: _resolved(params, values, key) for key in keys},
        )
        cells.setdefault(params, cell)
    return list(cells.values())


def _combinations(job: Job) -> Iterator[dict[str, Any]]:
    grid, listed = flatten(job.grid), [flatten(cell) for cell in job.cells] or [{}]
    given = {*flatten(job.params), *(key for cell in listed for key in cell)}
    for key, values in grid.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"grid.{key}: should be a list of one or more values; got {values!r}")
        if key in given:
            raise InputError(f"grid.{key}: also given in [params] or [[cells]]; keep it in one place")
    count = len(listed) * math.prod(map(len, grid.values()))
    if count > MAX_CELLS:
        raise InputError(
            f"grid: {count:,} cells would take about {format_bytes(count * _BYTES_PER_CELL)} of memory to plan. "
            f"The limit is {MAX_CELLS:,} cells; use fewer values, or several jobs"
        )
    for cell, *values in itertools.product(listed, *grid.values()):
        yield cell | dict(zip(grid, values, strict=True))


def _canonical(value: Any) -> Any:
    """Makes 10.0 and 10 the same, also in a field that accepts both."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_files(value: Any) -> Any:
    """The same graph saved another way must give the same draws."""
    if not isinstance(value, dict):
        return value
    return "file" if "sha256" in value else {key: _without_files(item) for key, item in value.items()}


def _resolved(params: Params, written: Any, dotted: str) -> Any:
    """A parameter's validated value, as plain data. A file stands as the path that the job gives."""
    value: Any = params
    for name in dotted.split("."):
        value = getattr(value, name, None)
        written = {"path": written} if isinstance(written, str) else written
        written = written.get(name) if isinstance(written, dict) else None
    if value is not None and (isinstance(value, InputFile) or dotted.endswith(".path")):
        return redact(written if isinstance(written, str) else json.dumps(written))
    return _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Params):
        return ", ".join(f"{key}={item}" for key, item in value.sampling().items())
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
