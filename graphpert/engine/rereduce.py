"""Rebuilding a folder's results and report from its parts, without its input and without owning it."""

import os
from dataclasses import replace

from graphpert.engine import reducer
from graphpert.engine.executor import Executor, Venue
from graphpert.engine.publish import publish
from graphpert.engine.results import Run, open_run


def reduce_again(location: str | os.PathLike[str], venue: Venue) -> Run:
    run = open_run(location)
    with venue.open(seconds=0, task_memory=0) as executor:
        # A run that ends meanwhile writes fuller results, which these must not replace.
        while True:
            run = _verified(executor, run)
            outcomes, done = _reduce_stored(executor, run)
            if open_run(location).manifest.state == run.manifest.state:
                reducer.write_results(run.context, run.cells, outcomes, done)
                run.manifest.failures = list(
                    {cell.failure.cell: cell.failure for cell in outcomes if cell.failure}.values()
                )
                publish(executor, run)
                if open_run(location).manifest.state == run.manifest.state:
                    return run
            run = open_run(location)


def _verified(executor: Executor, run: Run) -> Run:
    """Damaged parts stay in the folder until a run owns it, so the summary and the figures must pass them by."""
    sound = reducer.survey(executor, run.folder, run.manifest.tables)
    return replace(run, verified_parts=frozenset(sound.names))


def _reduce_stored(executor: Executor, run: Run) -> tuple[list[reducer.Reduced], list[tuple[int, int]]]:
    inventory = run.inventory
    failed = {failure.cell: failure for failure in run.failures if failure.stage != "reduce"}
    done = [(inventory.done(cell.id, cell.units), cell.units) for cell in run.manifest.cells]
    wanted = {
        place: (cell, planned)
        for place, (cell, (present, planned)) in enumerate(zip(run.cells, done, strict=True))
        if (present or not planned) and cell.id not in failed
    }
    outcomes = [reducer.Reduced(failure=failed.get(cell.id)) for cell in run.cells]
    for place, reduced in reducer.summarise(executor, run.context, inventory, wanted).items():
        present, planned = done[place]
        if reduced.tables or present == planned:  # a study need not be able to summarise part of a cell
            outcomes[place] = reduced
    return outcomes, done
