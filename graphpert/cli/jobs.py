"""The commands that take a job file: init, plan and run."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphpert.cli.shorthand import (
    RunOptions,
    json_option,
    out_option,
    run_and_print,
    run_options,
    workers_option,
)
from graphpert.engine.registry import BUILT_IN, find_study, kinds
from graphpert.errors import InputError

if TYPE_CHECKING:
    from graphpert.engine.job import JobFile

set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a key of the job, such as replicates=5000, n=200 or 'grid.m=[6, 8]'. Repeatable.",
)


def _read(job: str, settings: tuple[str, ...], seed: int | None = None) -> "JobFile":
    from graphpert.engine.job import parse_setting, read_job

    return read_job(job, dict(map(parse_setting, settings)) | ({} if seed is None else {"seed": seed}))


def _list_kinds(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo("\n".join(kinds()))
        context.exit()


@click.command(epilog="\b\nKinds:\n" + "\n".join(f"  {kind}" for kind in BUILT_IN))
@click.argument("kind")
@click.argument("file", required=False)
@click.option(
    "--list",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_kinds,
    help="List the installed kinds.",
)
def init(kind: str, file: str | None) -> None:
    """Write a commented job to start from.

    FILE is KIND.toml unless given; - prints the job instead.

    \b
    Example:
      graphpert init chatter-power
    """
    example, file = find_study(kind).example.lstrip("\n"), file or f"{kind}.toml"
    if file == "-":
        click.echo(example, nl=False)
        return
    try:
        with Path(file).open("x", encoding="utf-8") as written:
            written.write(example)
    except FileExistsError:
        raise InputError(f"{file} exists already; give another name after the kind") from None
    click.echo(f"Wrote {file}. Edit it, then: graphpert run {file}", err=True)


@click.command()
@click.argument("job", metavar="JOB.toml")
@set_option
@out_option
@workers_option
@json_option
def plan(job: str, settings: tuple[str, ...], out: str | None, workers: int | None, as_json: bool) -> None:
    """Check a job, and estimate its time, memory and disk.

    Nothing is written. Work that the folder already holds is left out of the estimate.

    \b
    Example:
      graphpert plan study.toml --set replicates=1000000 --workers 64
    """
    from graphpert.cli.printing import print_json, print_paragraph
    from graphpert.engine.executor import Venue
    from graphpert.engine.plan import make_plan
    from graphpert.engine.results import Run
    from graphpert.engine.runner import continued_manifest, remaining_cost
    from graphpert.limits import format_bytes
    from graphpert.report.text import format_duration

    planned = make_plan(_read(job, settings))
    folder, kind = planned.folder(out), planned.source.job.kind
    seconds, disk = remaining_cost(planned, Run(folder, continued_manifest(planned, folder)))
    workers, units = Venue(workers).local_workers(planned.memory), sum(map(planned.units, planned.by_id))
    if as_json:
        sizes = {"core_seconds": seconds, "memory_bytes": round(planned.memory), "disk_bytes": round(disk)}
        print_json(
            kind=kind, folder=str(folder), cells=len(planned.cells), units=units, workers=workers, **sizes
        )
        return
    about = "at most about" if planned.source.job.target_se else "about"
    time = f"{format_duration(seconds)} of one core, or {format_duration(seconds / workers)} on {workers:,}"
    for line in (
        f"The job is valid: {kind}; cells: {len(planned.cells):,}; units of work: {units:,}.",
        f"Time:   {about} {time}",
        f"Memory: about {format_bytes(planned.memory)} for each task",
        f"Disk:   {about} {format_bytes(disk)}",
        f"Folder: {folder}",
    ):
        print_paragraph(line)


@click.command()
@click.argument("job", metavar="JOB.toml")
@set_option
@run_options
def run(job: str, settings: tuple[str, ...], run: RunOptions) -> None:
    """Run a study, or resume or extend it.

    \b
    Example:
      graphpert run study.toml --set replicates=100000 --out runs/study
    """
    run_and_print(_read(job, settings, run.seed), run)
