import datetime
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphpert as gp
from graphpert.engine import versions
from graphpert.engine.packing import Packer
from graphpert.engine.parts import Segment
from graphpert.engine.study import Workload
from tests.support import saved, snapshot, stored_rows, take_computed, toy

pytestmark = pytest.mark.usefixtures("with_toy")

GRID = {"mean": [0, 1]}


def test_the_summary_is_tidy_and_right():
    run = gp.run(toy(grid=GRID), out="out")
    for row in run.summary.to_pylist():
        values = [draw["value"] for draw in stored_rows("out") if draw["cell"] == row["cell"]]
        assert row["average"] == pytest.approx(np.mean(values))
        assert row["average_se"] == pytest.approx(np.std(values, ddof=1) / np.sqrt(40))
    assert run.summary.select(["mean", "cell_status", "cell_units"]).to_pydict() == {
        "mean": [0, 1],
        "cell_status": ["complete"] * 2,
        "cell_units": [40, 40],
    }


@pytest.mark.parametrize(("workers", "task_size"), [(1, 1), (2, 7), (3, 55)])
def test_results_do_not_depend_on_workers_or_task_size(workers, task_size):
    plain = gp.run(toy(grid=GRID), out="plain")
    other = gp.run(toy(grid=GRID, top={"task_size": task_size}), out="other", workers=workers)
    assert other.summary == plain.summary
    for table in ("draws", "positive"):
        assert stored_rows("other", table) == stored_rows("plain", table)
        assert other.table(table) == plain.table(table)


def test_only_what_is_new_is_computed_and_shrinking_deletes_nothing(log):
    small = gp.run(toy(20, log=log), out="out").summary
    assert len(take_computed(log)) == 20
    gp.run(toy(30, GRID, log=log), out="out")
    assert take_computed(log) == [(0, n) for n in range(20, 30)] + [(1, n) for n in range(30)]
    assert gp.run(toy(20, log=log), out="out").summary == small
    shrunk = gp.run(toy(13, {"shift": [0, 5]}, log=log), out="out")
    assert take_computed(log) == []
    assert len(stored_rows("out")) == 60
    assert shrunk.table("draws")["replicate"].to_pylist() == list(range(13))
    assert shrunk.summary == gp.run(toy(13, {"shift": [0, 5]}, log=log), out="fresh").summary


def test_a_grid_may_change_all_its_values():
    gp.run(toy(grid={"mean": [1]}), out="out")
    assert gp.run(toy(grid={"mean": [2]}), out="out").summary["mean"].to_pylist() == [2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "its seed is 0"),
        ({"spread": 2}, "spread is the default there and 2"),
        ({}, "has changed"),
    ],
)
def test_another_job_is_refused_and_the_folder_untouched(changes, message):
    Path("offset").write_text("1")
    gp.run(toy(offset="offset"), out="out")
    before = snapshot("out")
    Path("offset").write_text("1" if changes else "2")
    with pytest.raises(gp.InputError, match=message):
        gp.run(toy(offset="offset"), out="out", overrides=changes)
    assert snapshot("out") == before


def test_versions_that_sample_differently_are_never_mixed(monkeypatch):
    gp.run(toy(), out="out")
    monkeypatch.setattr(versions, "sampler", lambda kind: "2/other")
    with pytest.raises(gp.InputError, match="samples differently"):
        gp.run(toy(80), out="out")


def test_a_users_own_files_are_not_overwritten():
    Path("report.html").write_text("mine")
    with pytest.raises(gp.InputError, match=r"already has report\.html"):
        gp.run(toy(), out=".")
    assert Path("report.html").read_text() == "mine"


def test_the_default_folder_follows_the_input_and_a_date_can_be_named():
    Path("offset").write_text("1")
    job = saved(toy(offset="offset"), "study.toml")
    first, again = gp.run(job).path, gp.run(job).path
    Path("offset").write_text("2")
    assert first == again != gp.run(job).path
    assert Path(first).relative_to(Path.cwd()).match("runs/study-*")
    assert gp.run(job, out="at-{date}").path.endswith(f"at-{datetime.date.today()}")


def test_a_moved_folder_reduces_without_its_input(cli):
    Path("offset").write_text("1")
    summary = gp.run(toy(offset="offset"), out="out").summary
    for gone in ("offset", "out/summary.parquet", "out/report.html"):
        Path(gone).unlink()
    shutil.move("out", "moved")
    assert cli("reduce", "moved").exit_code == 0
    assert gp.open_run("moved").summary == summary
    assert Path("moved/report.html").exists()


@pytest.mark.parametrize("stage", ["prepare", "block", "reduce"])
def test_a_failing_cell_is_recorded_and_the_others_finish(cli, stage):
    Path("offset").write_text("1")
    result = cli("run", saved(toy(grid={"fault": [stage, "none"]}, offset="offset")), "--out", "out")
    assert (result.exit_code, "1 of 2 cells failed" in result.stderr) == (1, True)
    run = gp.open_run("out")
    assert run.summary["cell_status"].to_pylist() == ["failed", "complete"]
    assert run.summary["average"].is_null().to_pylist() == [True, False]
    (failure,) = run.failures
    assert (failure.stage, failure.varying, "toy_kind.py" in failure.traceback) == (
        stage,
        {"fault": stage},
        True,
    )
    with pytest.raises((ArithmeticError, KeyError), match=r"broken|cursed"):
        run.replay(failure)
    assert failure.error in cli("status", "out").stdout
    assert cli("reduce", "out").exit_code == 1
    assert gp.open_run("out").summary == run.summary


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 5] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_byte,
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(b""),
    ],
)
@pytest.mark.parametrize("table", ["draws", "positive"])
def test_a_damaged_part_alone_is_recomputed(cli, log, table, damage):
    job = toy(top={"task_size": 10}, log=log)
    summary = gp.run(job, out="out").summary
    rows = stored_rows("out"), stored_rows("out", "positive")
    take_computed(log)
    damage(sorted(Path("out", table).iterdir())[2])
    assert cli("reduce", "out").exit_code == 1
    assert gp.open_run("out").summary["cell_units"].to_pylist() == [30]
    assert gp.run(job, out="out").summary == summary
    assert take_computed(log) == [(0, n) for n in range(20, 30)]
    assert (stored_rows("out"), stored_rows("out", "positive")) == rows


def test_repeated_and_foreign_files_leave_the_tables_but_are_kept():
    gp.run(toy(top={"task_size": 10}), out="out")
    gp.run(toy(top={"task_size": 15}), out="other")
    for table in ("draws", "positive"):
        shutil.copy(sorted(Path("other", table).iterdir())[1], Path("out", table))
    Path("out/draws/notes.txt").write_text("mine")
    gp.run(toy(), out="out")
    assert stored_rows("out") == stored_rows("other")
    assert [path.read_text() for path in Path("out/discarded").glob("*notes*")] == ["mine"]


def test_a_damaged_step_is_made_again():
    Path("offset").write_text("1")
    gp.run(toy(offset="offset"), out="out")
    for path in Path("out/prepared").iterdir():
        flip_a_byte(path)
    assert (
        gp.run(toy(50, offset="offset"), out="out").summary
        == gp.run(toy(50, offset="offset"), out="new").summary
    )


def test_each_cell_stops_at_its_target_whatever_is_stored():
    job = toy(3000, {"spread": [0.1, 1, 10]}, top={"target_se": 0.03})
    run = gp.run(job, out="out")
    units, errors = run.summary["cell_units"].to_pylist(), run.summary["average_se"].to_pylist()
    assert (units[0], 1000 < units[1] < 1600, units[2]) == (256, True, 3000)
    assert max(errors[:2]) <= 0.03
    assert "above the target" in run.answer().notes[0]
    gp.run(toy(2000, job["grid"], top={"task_size": 333}), out="longer")
    assert gp.run(job, out="longer").summary == run.summary


def test_many_small_cells_share_files():
    run = gp.run(toy(2, {"mean": list(range(400))}), out="out", workers=1)
    assert len(list(Path("out/draws").iterdir())) < 10
    values = run.table("draws")["value"].to_numpy().reshape(400, 2)
    assert run.summary["average"].to_numpy() == pytest.approx(values.mean(axis=1))


@given(
    st.lists(st.tuples(st.integers(1, 500), st.floats(0, 0.1), st.integers(1, 50)), min_size=1, max_size=8),
    st.integers(1, 5),
    st.none() | st.integers(1, 99),
)
def test_packing_covers_every_unit_once(cells, workers, task_size):
    workloads = {str(n): Workload(cost, 8, 1, min_block=least) for n, (_, cost, least) in enumerate(cells)}
    gaps = [Segment(str(n), 3, 3 + units) for n, (units, _, _) in enumerate(cells)]
    packer, covered = Packer(workloads, workers, task_size), []
    packer.add(gaps)
    for segments in packer:
        covered += [(cell, unit) for cell, start, stop in segments for unit in range(start, stop)]
        packer.record(dict.fromkeys(segments, 0.01))
    assert covered == [(cell, unit) for cell, start, stop in gaps for unit in range(start, stop)]


def test_json_is_alone_on_standard_output(cli):
    answer = json.loads(cli("run", saved(toy()), "--out", "out", "--json").stdout)
    assert answer["summary"] == gp.open_run("out").summary.to_pylist()
    status = json.loads(cli("status", "out", "--json").stdout)
    assert (status["state"], status["units_done"]) == ("complete", 40)
    assert cli("status", "elsewhere").exit_code == 2


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(processes, terminal):
    pty = pytest.importorskip("pty")
    words = ("run", saved(toy(30, pause=0.1, top={"task_size": 3})), "--workers", 1)
    if terminal:
        shown, terminal_end = pty.openpty()
        processes.start(sys.executable, "-m", "graphpert", *words, stderr=terminal_end, env=None).wait()
        with open(shown, "rb", buffering=0) as screen:
            text = screen.read(1 << 16).decode(errors="replace")
        assert "━" in text
    else:
        text = processes.graphpert(*words).communicate()[1]
        assert "% done, about" in text
        assert "\x1b" not in text
    assert "left" in text
