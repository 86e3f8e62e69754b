"""The self-contained HTML page of a run."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from graphpert.report.text import is_numeric, text_columns

_MOST_ROWS = 200
_MOST_ANSWER_ROWS = 40
_MOST_JOB_CHARACTERS = 200_000


@dataclass(frozen=True)
class Page:
    kind: str
    headline: str
    notes: Sequence[str]
    tables: Mapping[str, pa.Table]
    images: Sequence[tuple[str, bytes]]
    """Captions and PNG files."""
    summary: pa.Table
    meanings: Mapping[str, str]
    failures: Sequence[str]
    job: str
    inputs: Mapping[str, str]
    files: Sequence[str]
    versions: Mapping[str, str]
    date: str


def _view(table: pa.Table, most_rows: int) -> dict[str, Any]:
    columns = text_columns(table, most_rows)
    return {
        "names": list(columns),
        "numeric": [is_numeric(table, name) for name in columns],
        "rows": list(zip(*columns.values(), strict=True)),
        "total": len(table),
    }


def render(page: Page) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("graphpert.report", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template("page.html").render(
        page=page,
        tables={title: _view(table, _MOST_ANSWER_ROWS) for title, table in page.tables.items() if len(table)},
        summary=_view(page.summary, _MOST_ROWS),
        images=[(caption, base64.b64encode(image).decode()) for caption, image in page.images],
        job=page.job if len(page.job) <= _MOST_JOB_CHARACTERS else None,
    )
