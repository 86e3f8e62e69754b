"""What all commands that run something share: their options, and the way from a job to a printed answer."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from graphpert.engine.executor import Venue
    from graphpert.engine.job import JobFile

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON, for scripts.")
out_option = click.option(
    "--out",
    metavar="DIR",
    help="The run's folder or URL; {date} becomes today's date.  [default: under runs/]",
)
workers_option = click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="Cores to use on this machine.  [default: all]"
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster.  [default: DASK_SCHEDULER_ADDRESS, if set]",
)


@dataclass(frozen=True)
class RunOptions:
    out: str | None
    workers: int | None
    scheduler: str | None
    wait: float | None
    seed: int | None
    as_json: bool

    def venue(self) -> "Venue":
        from graphpert.engine.executor import Venue

        return Venue(self.workers, self.scheduler, wait=Venue.wait if self.wait is None else self.wait)


def run_options(command: Command) -> Command:
    """Add the options of running, and hand them to the command as `run`."""

    @out_option
    @workers_option
    @scheduler_option
    @click.option(
        "--wait",
        type=click.FloatRange(0),
        metavar="SECONDS",
        help="How long to wait for the scheduler, and for a worker.  [default: 15]",
    )
    @click.option(
        "--seed", type=click.IntRange(0), metavar="N", help="Decides every random draw.  [default: 0]"
    )
    @json_option
    @functools.wraps(command)
    def with_options(**values: Any) -> Any:
        options = RunOptions(**{name: values.pop(name) for name in RunOptions.__dataclass_fields__})
        return command(run=options, **values)

    return with_options


def run_and_print(source: "JobFile", options: RunOptions, *, shorthand: bool = False) -> None:
    from graphpert.cli.printing import print_answer
    from graphpert.engine.plan import make_plan
    from graphpert.engine.runner import FailedCells, execute

    plan = make_plan(source)
    try:
        finished = execute(
            plan, plan.folder(options.out, by_cells=shorthand), options.venue(), save_job=shorthand
        )
    except FailedCells as error:
        print_answer(error.run, options.as_json)
        raise
    print_answer(finished, options.as_json)


def run_shorthand(
    kind: str,
    input_path: str,
    params: Mapping[str, Any],
    run: RunOptions,
    replicates: int | None = None,
    grid: Mapping[str, Any] | None = None,
) -> None:
    """Run the job that a command stands for. Parameters that are None keep their defaults.

    Give each file as {"path": ...}, so that the saved job finds it from the run's folder.
    """
    from graphpert.engine.job import read_job
    from graphpert.locations import redact

    job = {
        "kind": kind,
        "seed": run.seed or 0,
        "replicates": replicates,
        "params": params,
        "grid": grid or None,
    }
    stem = os.path.basename(redact(input_path).rstrip("/")).split(".")[0]
    run_and_print(replace(read_job(_as_saved(job)), name=f"{kind}-{stem}"), run, shorthand=True)


def _as_saved(value: Any, key: str = "") -> Any:
    from graphpert.locations import resolve

    if isinstance(value, Mapping):
        return {name: _as_saved(item, name) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_saved(item) for item in value]
    return resolve(os.fspath(value)) if key == "path" else value
