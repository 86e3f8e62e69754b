"""Writes the reference pages from the code's own descriptions: `make docs`. A test keeps them current."""

import inspect
import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import graphpert as gp
from graphpert.engine.job import Job
from graphpert.engine.reducer import STATUS, UNITS
from graphpert.engine.registry import BUILT_IN, find_study
from graphpert.engine.schema import CELL, description
from graphpert.engine.validation import models_in

NOTICE = "<!-- Made by `make docs` from the descriptions in the code. -->"
AREAS = {
    "graph": "Graphs and files",
    "perturbation": "Links, failures, power and signals",
    "chatter": "Chatter",
    "diffusion": "Local clustering",
    "engine": "Jobs and runs",
    "errors": "Errors",
}


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [
        header,
        ["---"] * len(header),
        *([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, (), [], {}):
        return ""
    text = (
        str(value).lower()
        if isinstance(value, bool)
        else repr(list(value) if isinstance(value, tuple) else value)
    )
    return f"`{text}`".replace("'", '"')


def keys_of(model: type[BaseModel]) -> str:
    rows = []
    for name, field in model.model_fields.items():
        meaning = (field.description or "").rstrip(".")
        if name in getattr(model, "reduce_only", ()):
            meaning += " †"
        if inner := dict.fromkeys(each.__name__ for each in models_in(field.annotation)):
            meaning += f" ({', '.join(f'[{each}](#{each.lower()})' for each in inner)})"
        if name != "sha256":
            rows.append((f"`{name}`", default_of(field), meaning))
    return table(["key", "default", "meaning"], rows)


def parameters() -> str:
    sections = [
        "# Job parameters",
        NOTICE,
        "† Changing this key only reduces again.",
        "## Every job",
        keys_of(Job),
    ]
    models = [find_study(kind).params for kind in BUILT_IN]
    for kind, model in zip(BUILT_IN, models, strict=True):
        study = find_study(kind)
        target = f" `target_se` applies to `{study.precision}`." if study.precision else ""
        sections += [
            f"## {kind}",
            f"`replicates` defaults to {study.default_replicates:,}.{target}",
            keys_of(model),
        ]
    sections += [
        "## Tables inside a job",
        "A file is its path, or a table with `path` and the reading options.",
    ]
    for model in models:  # grows as nested models are found
        for inner in (each for field in model.model_fields.values() for each in models_in(field.annotation)):
            if inner not in models:
                models.append(inner)
                sections += [f"### {inner.__name__}", keys_of(inner)]
    return "\n\n".join(sections)


def columns_of(fields: Iterable[pa.Field]) -> str:
    def type_of(field: pa.Field) -> str:
        name = re.sub(r"list<\w+: (.*)>", r"list of \1", str(field.type)).replace("double", "float64")
        return name.replace("int64", "id") if (field.metadata or {}).get(b"role") == b"node" else name

    return table(["column", "type", "meaning"], ((f"`{f.name}`", type_of(f), description(f)) for f in fields))


def tables() -> str:
    sections = [
        "# Table schemas",
        NOTICE,
        "Every table starts with `cell`. The `.parquet` files then have a column for each varying parameter, and "
        "`summary.parquet` ends with `cell_status` and `cell_units`. An *id* is int64 if all the run's node ids are "
        "plain integers, and else a string. A value that does not apply is null.",
        columns_of([CELL, STATUS, UNITS]),
    ]
    for kind in BUILT_IN:
        study = find_study(kind)
        sections.append(f"## {kind}")
        for suffix, schemas in (("/", study.tables), (".parquet", study.results)):
            for name, schema in schemas.items():
                sections += [
                    f"### {kind}: `{name}{suffix}`",
                    description(schema).rstrip(".") + ".",
                    columns_of(schema),
                ]
    return "\n\n".join(sections)


def api() -> str:
    sections = [
        "# Python API",
        NOTICE,
        "`import graphpert as gp`. `help(gp.NAME)` gives each name's options, formula and errors. A graph argument is "
        "also a path, a NetworkX graph, a matrix or an edge table ([inputs](inputs.md)). Notices go to the `graphpert` "
        "logger at level INFO. Names that are not listed here or used in these pages may change in any release.",
    ]
    public = {name: getattr(gp, name) for name in sorted(gp.__all__, key=str.lower)}
    for area, title in AREAS.items():
        members = {name: item for name, item in public.items() if item.__module__.split(".")[1] == area}
        rows = [
            (f"`{name}{arguments(item)}`", inspect.getdoc(item).split("\n\n")[0])
            for name, item in members.items()
        ]
        sections += [f"## {title}", table(["name", "what it is"], rows)]
    return "\n\n".join(sections)


def arguments(item: object) -> str:
    if not inspect.isfunction(item):
        return ""
    given = inspect.signature(item).parameters.values()
    needed = [
        p.name + "=" * (p.kind is p.KEYWORD_ONLY)
        for p in given
        if p.default is p.empty and p.kind is not p.VAR_KEYWORD
    ]
    return f"({', '.join(needed + ['…'] * (len(needed) < len(given)))})"


PAGES = {"parameters.md": parameters, "tables.md": tables, "api.md": api}

if __name__ == "__main__":
    for file_name, make in PAGES.items():
        Path(__file__).with_name(file_name).write_text(make() + "\n", encoding="utf-8")
