"""Running, resuming and reducing a job in its folder."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from graphpert.engine import versions
from graphpert.engine.cells import describe
from graphpert.engine.executor import Executor, Venue
from graphpert.engine.folder import Folder
from graphpert.engine.job import JobSource, read_job
from graphpert.engine.manifest import Manifest, conflict, find_manifest, read_manifest
from graphpert.engine.plan import Plan, make_plan, now
from graphpert.engine.publish import FIGURES, REPORT, publish
from graphpert.engine.results import Run, open_run
from graphpert.engine.stages import Attempt
from graphpert.engine.steps import PREPARED
from graphpert.engine.tasks import Context, check_worker
from graphpert.errors import GraphpertError, InputError, RunError
from graphpert.limits import format_bytes
from graphpert.locations import redact

JOB_FILE = "job.toml"
_DISK_CHECK_BYTES = 10e9  # estimates are rough, so smaller jobs just try


class FailedCells(RunError):
    """Some cells have no result. `run` has the others' results, and `run.failures` the causes."""

    def __init__(self, run: Run) -> None:
        first = run.failures[0]
        where = f" where {describe(first.varying)}" if first.varying else ""
        count = f"{len(run.failures):,} of {len(run.manifest.cells):,} cells failed"
        super().__init__(
            f"{count}; the first{where}: {first.error}. The details are in {run.folder}/run.json"
        )
        self.run = run


def run(
    job: JobSource,
    *,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    wait: float = Venue.wait,
) -> Run:
    """Run a job, or resume or extend it, and return its results.

    `job` is a TOML file or the same content as a dictionary, and `overrides` changes its keys as `--set`
    does. The work runs on `client`, a `distributed.Client`; or at the address `scheduler` (by default
    DASK_SCHEDULER_ADDRESS), waiting up to `wait` seconds for a worker; or else on `workers` local cores.

    Raises:
        InputError: if the job or an input is wrong, or `out` holds a different job. Nothing is written.
        FailedCells: if some cells failed. The others are finished.
        RunError: if the cluster or the disk failed. Running again resumes.
    """
    plan = make_plan(read_job(job, overrides))
    return execute(plan, plan.folder(out), Venue(workers, scheduler, client, wait))


def execute(plan: Plan, folder: Folder, venue: Venue, *, save_job: bool = False) -> Run:
    manifest = continued_manifest(plan, folder, save_job=save_job)
    seconds, disk = remaining_cost(plan, Run(folder, manifest))
    if not plan.source.job.target_se:
        _require_disk(folder, disk)
    with venue.open(seconds, plan.memory) as executor, folder.claim() as owned:
        manifest = continued_manifest(plan, folder, save_job=save_job)  # another run may have come first
        context = Context(manifest.kind, owned, manifest.text_ids, versions.environment(manifest.kind))
        if venue.is_cluster:
            executor.check_workers(partial(check_worker, context, list(plan.inputs.values())))
        manifest.write(owned)
        if save_job:
            owned.write(JOB_FILE, tomli_w.dumps(read_manifest(owned).job).encode())
        _attempt(plan, manifest, context, executor)
    finished = open_run(folder.location)
    failures = finished.failures
    if failures and len({f.cell for f in failures if f.bad_input}) == len(plan.by_id):
        raise InputError(plan.source.label + failures[0].error)
    if failures:
        raise FailedCells(finished)
    return finished


def _attempt(plan: Plan, manifest: Manifest, context: Context, executor: Executor) -> None:
    try:
        Attempt(plan, manifest, context, executor).run()
        publish(executor, Run(context.folder, read_manifest(context.folder)))
    except BaseException as error:
        manifest.state, manifest.updated = "interrupted", now()
        manifest.error = redact(str(error)) or "stopped by the user"
        with contextlib.suppress(
            GraphpertError, OSError
        ):  # the disk may be full, or the folder another run's
            manifest.write(context.folder)
        raise
    manifest.state, manifest.updated = "failed" if manifest.failures else "complete", now()
    manifest.write(context.folder)


def continued_manifest(plan: Plan, folder: Folder, *, save_job: bool = False) -> Manifest:
    """The manifest for running `plan` in `folder`. Raises InputError if the folder is something else's."""
    manifest, advice = plan.manifest(), "It is left as it is; choose another folder with --out"
    stored = find_manifest(folder)
    if stored is None:
        ours = {
            *manifest.tables,
            *(f"{name}.parquet" for name in plan.study.results),
            PREPARED,
            FIGURES,
            REPORT,
        }
        if taken := (ours | ({JOB_FILE} if save_job else set())).intersection(folder.names()):
            raise InputError(f"{folder} is not a run's folder, and already has {min(taken)}. {advice}")
        return manifest
    if reason := conflict(stored, manifest):
        raise InputError(f"{folder} holds {reason}. {advice}")
    manifest.started, manifest.text_ids = stored.started, stored.text_ids
    manifest.inputs = stored.inputs | manifest.inputs
    manifest.ever_varying = list(dict.fromkeys(stored.ever_varying + manifest.ever_varying))
    return manifest


def remaining_cost(plan: Plan, stored: Run) -> tuple[float, float]:
    """The estimated core-seconds and bytes of the work that the folder lacks."""
    seconds, disk = plan.cost({cell: stored.inventory.done(cell, plan.units(cell)) for cell in plan.by_id})
    steps = plan.steps(set(stored.folder.names(PREPARED)))
    return seconds + sum(node.step.seconds for node in steps), disk


def _require_disk(folder: Folder, needed: float) -> None:
    if folder.is_local and needed > _DISK_CHECK_BYTES:
        path = Path(folder.location)
        free = shutil.disk_usage(next(each for each in (path, *path.parents) if each.exists())).free
        if needed > 2 * free:
            raise InputError(
                f"this job writes about {format_bytes(needed)}, and {folder} has {format_bytes(free)} free; "
                "use fewer replicates, or set target_se"
            )
