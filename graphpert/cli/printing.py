"""A run's answer on standard output, for people or for scripts."""

import json
import logging
import math
import shutil
import sys
import textwrap
from typing import Any

import click
import pyarrow as pa
from rich.cells import cell_len

from graphpert.engine.results import Run
from graphpert.report.text import is_numeric, printable, text_columns

log = logging.getLogger(__name__)

_MOST_ROWS = 30


def print_answer(run: Run, as_json: bool) -> None:
    answer = run.answer()
    if as_json:
        print_json(
            kind=run.manifest.kind,
            folder=str(run.folder),
            headline=answer.headline,
            tables={title: table.to_pylist() for title, table in answer.tables.items()},
            notes=list(answer.notes),
            summary=run.summary.to_pylist(),
            failures=[failure.model_dump(exclude={"traceback"}) for failure in run.failures],
        )
    else:
        print_paragraph(answer.headline)
        for title, table in answer.tables.items():
            if len(table):
                print_table(title, table)
        for note in answer.notes:
            click.echo()
            print_paragraph(note)
    log.info("%sResults are in %s; open report.html there.", "" if as_json else "\n", run.folder)


def print_json(**content: Any) -> None:
    click.echo(json.dumps(_finite(content), indent=1, default=lambda value: value.isoformat()))


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_paragraph(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    click.echo(textwrap.fill(printable(text), width, break_long_words=False, break_on_hyphens=False))


def print_table(title: str, table: pa.Table) -> None:
    """Aligned columns that are never cut or wrapped, so that ids stay whole."""
    aligned = []
    for name, texts in text_columns(table, _MOST_ROWS).items():
        cells = [printable(name), *texts]
        width = max(map(cell_len, cells))
        pads = [" " * (width - cell_len(text)) for text in cells]
        right = is_numeric(table, name)
        aligned.append([pad + text if right else text + pad for pad, text in zip(pads, cells, strict=True)])
    click.secho(f"\n{printable(title)}", bold=True)
    for row in zip(*aligned, strict=True):
        click.echo(("  " + "  ".join(row)).rstrip())
    if len(table) > _MOST_ROWS:
        click.echo(f"  … and {len(table) - _MOST_ROWS:,} more rows")
