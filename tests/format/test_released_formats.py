"""Run folders written by releases. Never remake or edit them: they stand for the folders that users have."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import graphpert as gp
from graphpert.engine.manifest import FORMAT_VERSION

FOLDERS = sorted(manifest.parent for manifest in Path(__file__).parent.glob("v*/*/run.json"))


def test_the_current_format_has_a_sample():
    assert f"v{FORMAT_VERSION}" in {folder.parent.name for folder in FOLDERS}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_released_folder_opens_whole_and_reduces_to_the_same(folder, cli):
    run = gp.open_run(shutil.copytree(folder, "run"))
    for name in run.manifest.tables:
        opened, stored = run.table(name).to_pylist(), pq.read_table(folder / name).to_pylist()
        assert sorted(opened, key=repr) == sorted(stored, key=repr)
    for name in run.results:
        assert run.result(name).to_pylist() == pq.read_table(folder / f"{name}.parquet").to_pylist()
    assert run.answer().headline
    assert run.figures()
    assert ": complete" in cli("status", "run").stdout

    assert cli("reduce", "run").exit_code == 0
    again = gp.open_run("run").summary
    for field in run.summary.schema:
        released = run.summary[field.name].to_pylist()
        expected = (
            pytest.approx(released, rel=1e-4) if field.type == "double" and None not in released else released
        )
        assert again[field.name].to_pylist() == expected


def test_a_later_format_is_refused_with_advice(cli):
    manifest = Path(shutil.copytree(FOLDERS[0], "run"), "run.json")
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(gp.InputError, match="from a later graphpert"):
        gp.open_run("run")
