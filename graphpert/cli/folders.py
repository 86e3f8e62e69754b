"""The commands that take a run's folder: status, reduce and export."""

import sys
from pathlib import Path

import click

from graphpert.cli.shorthand import json_option, scheduler_option, workers_option
from graphpert.errors import InputError

folder_argument = click.argument("folder", metavar="DIR")


@click.command()
@folder_argument
@json_option
def status(folder: str, as_json: bool) -> None:
    """Show progress and failures, during or after a run.

    \b
    Example:
      graphpert status runs/study
    """
    from graphpert.cli.printing import print_json, print_paragraph
    from graphpert.engine.cells import describe
    from graphpert.engine.results import open_run
    from graphpert.engine.status import status_of

    found = status_of(open_run(folder))
    if as_json:
        print_json(**found.model_dump())
        return
    share = found.units_done / found.units if found.units else 1
    print_paragraph(
        f"{found.kind} in {found.folder}: {found.state}" + (f" ({found.error})" if found.error else "")
    )
    print_paragraph(f"Units:  {found.units_done:,} of {found.units:,} ({int(100 * share)}%)")
    print_paragraph(f"Cells:  {found.cells_done:,} of {found.cells:,} done")
    for failure in found.failures[:20]:
        where = f" ({describe(failure.varying)})" if failure.varying else ""
        print_paragraph(f"Failed: cell {failure.cell}{where}, in {failure.stage}: {failure.error}")
    if len(found.failures) > 20:
        print_paragraph(f"… and {len(found.failures) - 20:,} more failures; --json lists them all.")
    if found.state in ("interrupted", "incomplete", "failed"):
        print_paragraph("Run the job again to compute what is missing.")


@click.command()
@folder_argument
@workers_option
@scheduler_option
@json_option
def reduce(folder: str, workers: int | None, scheduler: str | None, as_json: bool) -> None:
    """Rebuild the summary and report from what is stored.

    It needs no input files, and is safe while the run is going on.

    \b
    Example:
      graphpert reduce runs/study
    """
    from graphpert.cli.printing import print_answer
    from graphpert.engine.executor import Venue
    from graphpert.engine.rereduce import reduce_again

    run = reduce_again(folder, Venue(workers, scheduler))
    print_answer(run, as_json)
    lost_rows = run.manifest.state == "complete" and set(run.summary["cell_status"].to_pylist()) - {
        "complete"
    }
    if run.failures or lost_rows:
        sys.exit(1)


@click.command()
@folder_argument
@click.argument("file", default="-")
@click.option(
    "--replicate", type=click.IntRange(0), default=0, metavar="N", help="The replicate.  [default: 0]"
)
@click.option("--cell", metavar="ID", help="The cell's id, or its start, where the run has several.")
def export(folder: str, file: str, replicate: int, cell: str | None) -> None:
    """Draw one replicate's graph again, as an edge list.

    FILE is Parquet if its name ends in .parquet, and else CSV. Without it, the CSV is printed.

    \b
    Example:
      graphpert export runs/study graph.csv --replicate 17 --cell 3f2a
    """
    import pyarrow.csv
    import pyarrow.parquet

    from graphpert.engine.results import open_run

    edges = open_run(folder).replicate_graph(replicate, cell=cell)
    if file != "-" and Path(file).exists():
        raise InputError(f"{file} exists already; give another name")
    with click.open_file(file, "wb") as written:
        (pyarrow.parquet.write_table if file.endswith(".parquet") else pyarrow.csv.write_csv)(edges, written)
