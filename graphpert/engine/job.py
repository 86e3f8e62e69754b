"""A job as the user wrote it: reading the file and applying `--set`."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, ValidationError

from graphpert.engine.params import Params
from graphpert.engine.validation import explain
from graphpert.errors import InputError
from graphpert.locations import file_system, redact, resolve

JobSource = str | os.PathLike[str] | Mapping[str, Any]


class Job(Params):
    kind: str = Field(description="The kind of study")
    seed: int = Field(0, ge=0, description="Decides every random draw")
    replicates: int | None = Field(
        None, ge=1, le=10**12, description="Replicates in each cell; with `target_se`, the most"
    )
    target_se: float | None = Field(
        None, gt=0, description="Stop each cell once its main standard error is this small"
    )
    task_size: int | None = Field(None, ge=1, description="Units in a task; by default, a few seconds' worth")
    params: dict[str, Any] = Field({}, description="Parameters that are the same in every cell")
    grid: dict[str, Any] = Field({}, description="Lists of values; every combination is a cell")
    cells: list[dict[str, Any]] = Field([], description="Cells whose parameters vary together")


@dataclass(frozen=True)
class JobFile:
    job: Job
    name: str
    """The stem of the default folder's name."""
    base: str = ""
    """The folder that the job's relative paths start from."""
    label: str = ""
    """What messages about the job begin with."""


def read_job(source: JobSource, overrides: Mapping[str, Any] | None = None) -> JobFile:
    """Read a TOML file, or take the same content as a dictionary."""
    if isinstance(source, Mapping):
        content, name, base, label = dict(source), str(source.get("kind")), "", ""
    else:
        location = resolve(os.fspath(source))
        label = f"{redact(os.fspath(source))}: "
        content = _read_toml(location, label)
        base, file_name = os.path.split(redact(location))
        name = os.path.splitext(file_name)[0]
    job = _validate(content, label)
    for key, value in (overrides or {}).items():
        content = job.model_dump(exclude_unset=True)
        _override(content, key, _as_toml(value, key))
        job = _validate(content, label)
    return JobFile(job, name, base, label)


def _read_toml(location: str, label: str) -> dict[str, Any]:
    files, path = file_system(location)
    try:
        return tomllib.loads(files.cat_file(path).decode("utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{label}no such file") from None
    except OSError as error:
        raise InputError(redact(f"{label}cannot be read: {error.strerror or error}")) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{label}not a TOML file in UTF-8: {error}") from None


def _validate(content: dict[str, Any], label: str) -> Job:
    try:
        job = Job.model_validate(_as_toml(content))
    except ValidationError as error:
        raise InputError(label + explain(error, Job)) from None
    fixed = flatten(job.params)
    for cell in content.get("cells") or ():
        for key, value in flatten(cell).items():
            if value is None and key in fixed:
                raise InputError(f"{label}cells.{key}: None cannot undo [params]; give it only in the cells")
    return job


def _as_toml(value: Any, key: str = "") -> Any:
    """A copy with only what a job file can hold, which is what a run stores. None leaves a key out."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {
            name: _as_toml(item, f"{key}.{name}".lstrip("."))
            for name, item in value.items()
            if item is not None
        }
    if isinstance(value, list | tuple | range):
        if any(item is None for item in value):
            raise InputError(f"{key}: a list cannot hold None; list the cells, and leave the key out of one")
        return [_as_toml(item, key) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def parse_setting(setting: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML, or else plain text."""
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {setting}: expected KEY=VALUE, such as --set replicates=5000")
    try:
        return key.strip(), tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), text.strip()


def _override(content: dict[str, Any], key: str, value: Any) -> None:
    """Set a top-level key, `params.KEY` or `grid.KEY`. A bare parameter stays in the table that has it."""
    if key in Job.model_fields:
        content[key] = value
        return
    params, grid = content.setdefault("params", {}), flatten(content.get("grid", {}))
    section, _, name = key.partition(".")
    if section not in ("params", "grid"):
        section, name = ("grid" if key in grid else "params"), key
        if section == "grid" and _depth(value) < _depth(grid[key]):
            value = [value]
    if section == "grid":
        grid[name] = value
        holder, last = descend(params, name)
        holder.pop(last, None)
    else:
        grid.pop(name, None)
        for table in (params, *content.get("cells", ())):
            holder, last = descend(table, name)
            holder[last] = value
    content["grid"] = grid


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list | tuple) else 0


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def descend(table: dict[str, Any], dotted: str) -> tuple[dict[str, Any], str]:
    """The table that holds a dotted key, and the key's last part. Tables on the way are replaced by copies."""
    *outer, last = dotted.split(".")
    for name in outer:
        inner = table.get(name, {})
        if not isinstance(inner, str | dict):
            raise InputError(f"{dotted}: {name} is not a table")
        table[name] = {"path": inner} if isinstance(inner, str) else dict(inner)
        table = table[name]
    return table, last
