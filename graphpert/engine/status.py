"""How far a run has come, read from its parts."""

from pydantic import BaseModel

from graphpert.engine.manifest import Failure
from graphpert.engine.results import Run


class Status(BaseModel):
    kind: str
    folder: str
    state: str
    """The manifest's state; but `interrupted` if its process is gone, and `incomplete` if parts have been lost."""
    error: str | None
    started: str
    units: int
    units_done: int
    cells: int
    cells_done: int
    failures: list[Failure]


def status_of(run: Run) -> Status:
    manifest, planned = run.manifest, run.planned_units
    done = {cell: run.inventory.done(cell, units) for cell, units in planned.items()}
    state: str = manifest.state
    if state == "running" and not run.folder.is_in_use():
        state = "interrupted"
    if state == "complete" and done != planned:
        state = "incomplete"
    return Status(
        kind=manifest.kind,
        folder=str(run.folder),
        state=state,
        error=manifest.error,
        started=manifest.started,
        units=sum(planned.values()),
        units_done=sum(done.values()),
        cells=len(manifest.cells),
        cells_done=sum(done[cell.id] >= cell.units for cell in manifest.cells),
        failures=manifest.failures,
    )
