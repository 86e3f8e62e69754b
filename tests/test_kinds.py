"""The contract that every kind keeps, checked on its own example."""

import json
import re
import tomllib
from pathlib import Path

import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphpert as gp
from graphpert.engine.job import read_job
from graphpert.engine.plan import make_plan
from graphpert.engine.registry import BUILT_IN, find_study
from graphpert.engine.schema import description

JOBS = sorted((Path(__file__).parents[1] / "jobs").glob("*.toml"))


@pytest.fixture(scope="module", params=BUILT_IN)
def run(request, tmp_path_factory):
    return gp.run(
        tomllib.loads(find_study(request.param).example), out=tmp_path_factory.mktemp("run"), workers=1
    )


def stored_tables(run):
    folder = Path(run.path)
    return [*(folder / name for name in run.manifest.tables), *folder.glob("*.parquet")]


def assert_same(table, other):
    assert table.schema == other.schema
    for name in table.column_names:
        if pa.types.is_floating(table[name].type):
            assert table[name].to_numpy() == pytest.approx(
                other[name].to_numpy(), rel=1e-6, abs=1e-9, nan_ok=True
            ), name
        else:
            assert table[name].to_pylist() == other[name].to_pylist(), name


def test_rows_do_not_depend_on_workers_or_task_size(run, tmp_path):
    size = max(1, max(run.planned_units.values()) * 2 // 5)
    other = gp.run(run.manifest.job, out=tmp_path, workers=2, overrides={"task_size": size})
    assert_same(run.summary, other.summary)
    for name in run.manifest.tables:
        assert_same(run.table(name), other.table(name))


def test_every_column_says_what_it_means(run):
    for path in stored_tables(run):
        assert [field.name for field in pq.read_table(path).schema if not description(field)] == []
    assert [
        name for name, field in find_study(run.job.kind).params.model_fields.items() if not field.description
    ] == []


def test_every_table_is_the_same_in_every_reader(run):
    for path in stored_tables(run):
        expected = pq.read_table(path)
        assert not any(pa.types.is_uint64(dtype) for dtype in expected.schema.types)
        frames = [pd.read_parquet(path), dd.read_parquet(path).compute()]
        tables = [
            pl.read_parquet(path).to_arrow(),
            duckdb.read_parquet(str(path / "*.parquet" if path.is_dir() else path)).to_arrow_table(),
            *(
                pa.Table.from_pandas(frame, expected.schema, preserve_index=False)
                for frame in frames
                if len(frame)
            ),
        ]
        for table in tables:
            assert table.cast(expected.schema).equals(expected), path.name


def test_the_report_opens_with_the_answer_and_needs_no_network(run):
    page = Path(run.path, "report.html").read_text(encoding="utf-8")
    plots = run.figures()
    assert page.index('class="answer"') < page.index("<img")
    assert re.findall(r'(?:src|href)="(?!data:)', page) == []
    assert page.count("<img") == len(plots) == len(list(Path(run.path, "figures").iterdir())) > 0
    for axes in (plot.figure.axes[0] for plot in plots):
        assert axes.get_xlabel() or not axes.axison or not axes.get_xticks().size


def test_reducing_again_gives_the_same_answer(run, cli):
    result = cli("reduce", run.path, "--json")
    assert (result.exit_code, json.loads(result.stdout)["headline"]) == (0, run.answer().headline)
    assert gp.open_run(run.path).summary == run.summary


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_the_ready_jobs_are_valid(job):
    assert make_plan(read_job(job)).cells
