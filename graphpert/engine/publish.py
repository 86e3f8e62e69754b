"""The task that writes a run's figures and its page."""

import contextlib
from functools import partial

import tomli_w

from graphpert.engine.cells import describe
from graphpert.engine.executor import Executor, Task, results
from graphpert.engine.folder import Folder
from graphpert.engine.manifest import Manifest
from graphpert.engine.results import Run
from graphpert.engine.schema import description
from graphpert.report.page import Page, render

REPORT = "report.html"
FIGURES = "figures"


def publish(executor: Executor, run: Run) -> None:
    """On a worker, because figures may read raw rows."""
    results(executor, [Task("report", partial(_write_report, run.folder, run.manifest, run.verified_parts))])


def _write_report(folder: Folder, manifest: Manifest, verified_parts: frozenset[str] | None) -> None:
    run = Run(folder, manifest, verified_parts)
    images = {plot.name: (plot.caption, plot.png()) for plot in run.figures()}
    for name, (_, image) in images.items():
        folder.write(f"{FIGURES}/{name}.png", image)
    for name in folder.names(FIGURES):
        if name.endswith(".png") and name.removesuffix(".png") not in images:  # of the job as it was before
            with contextlib.suppress(FileNotFoundError):  # `reduce` may be doing the same
                folder.set_aside(f"{FIGURES}/{name}")
    answer = run.answer()
    page = Page(
        kind=manifest.kind,
        headline=answer.headline,
        notes=answer.notes,
        tables=answer.tables,
        images=list(images.values()),
        summary=run.summary,
        meanings={field.name: description(field) for field in run.summary.schema},
        failures=[
            f"{describe(failure.varying) or failure.cell}: {failure.error}" for failure in run.failures
        ],
        job=tomli_w.dumps(manifest.job),
        inputs={name: file.sha256 for name, file in manifest.inputs.items()},
        files=[*(f"{name}.parquet" for name in run.results), *(f"{name}/" for name in manifest.tables)],
        versions=manifest.versions,
        date=manifest.updated[:10],
    )
    folder.write(REPORT, render(page).encode())
