"""`run.json`: what a folder holds, and whether a job may continue in it."""

import json
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from graphpert.engine.folder import Folder
from graphpert.errors import InputError
from graphpert.locations import redact

MANIFEST = "run.json"
FORMAT_VERSION = 1


class Input(BaseModel):
    path: str
    sha256: str


class PlannedCell(BaseModel):
    id: str
    units: int


class Failure(BaseModel):
    """Why a cell has no result, with all that is needed to replay it."""

    cell: str
    varying: dict[str, Any]
    stage: Literal["prepare", "block", "reduce"]
    start: int = 0
    stop: int = 0
    error: str
    traceback: str = ""
    bad_input: bool = False


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    state: Literal["running", "complete", "failed", "interrupted"] = "running"
    kind: str
    job: dict[str, Any]
    inputs: dict[str, Input]
    """By the path as the job writes it."""
    versions: dict[str, str]
    sampler: str
    text_ids: bool
    tables: list[str]
    sampling: dict[str, Any]
    """The first cell's sampling parameters, with dotted keys."""
    ever_varying: list[str]
    """The grid's keys in every job that has run here."""
    started: str
    updated: str
    error: str | None = None
    failures: list[Failure] = []
    cells: list[PlannedCell]

    def write(self, folder: Folder) -> None:
        content = _redacted(self.model_dump(mode="json"))
        folder.write(MANIFEST, json.dumps(content, indent=1, ensure_ascii=False).encode())


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {redact(key): _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def find_manifest(folder: Folder) -> Manifest | None:
    try:
        content = json.loads(folder.read(MANIFEST))
        if (found := content["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {found}, from a later graphpert; upgrade to open it"
            )
        return Manifest.model_validate(content)
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise InputError(f"{folder} is not a folder") from None
    except OSError as error:
        raise InputError(redact(f"{folder} cannot be read: {error.strerror or error}")) from None
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError):
        raise InputError(
            f"{folder}/{MANIFEST} is damaged, or is not graphpert's. Restore it, or run the job in another "
            "folder; the Parquet files open without it"
        ) from None


def read_manifest(folder: Folder) -> Manifest:
    if manifest := find_manifest(folder):
        return manifest
    raise InputError(f"{folder} is not a run's folder: it has no {MANIFEST}")


def conflict(stored: Manifest, new: Manifest) -> str | None:
    """Why `new` may not continue in the folder of `stored`, if it may not."""
    if stored.kind != new.kind:
        return f"a different job: its kind is {stored.kind}"
    if (seed := stored.job.get("seed", 0)) != new.job.get("seed", 0):
        return f"a different job: its seed is {seed}"
    for written, file in new.inputs.items():
        if (old := stored.inputs.get(written)) and old.sha256 != file.sha256:
            return f"results of another version of {written}: the file has changed"
    if stored.sampler != new.sampler:
        return (
            f"rows from a version that samples differently (sampler {stored.sampler}, with graphpert "
            f"{stored.versions['graphpert']} and NumPy {stored.versions['numpy']}; this is {new.sampler})"
        )
    if new.text_ids and not stored.text_ids:
        return "integer node ids, and this job adds a graph whose ids are text"
    if {cell.id for cell in stored.cells} & {cell.id for cell in new.cells}:
        return None
    varying = tuple(f"{key}." for key in stored.ever_varying + new.ever_varying)
    for key in sorted(stored.sampling | new.sampling):
        was, now = (job.sampling.get(key, "the default") for job in (stored, new))
        if was != now and not f"{key}.".startswith(varying):
            if key.endswith(".sha256"):
                return f"results of a different input file for {key.removesuffix('.sha256')}"
            return f"a different job: {key} is {was} there and {now} here"
    return None
