"""Real processes, killed while they work."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client

import graphpert as gp
from tests.support import saved, stored_rows, take_computed, toy, wait_until

pytestmark = pytest.mark.usefixtures("with_toy")

TOTAL = 2 * 60


@pytest.fixture
def job(log):
    return saved(toy(60, {"mean": [0, 1]}, top={"task_size": 4}, pause=0.04, log=log))


def parts():
    return len(list(Path("out/positive").glob("*")))


def assert_resumes(job, log):
    """Running again computes exactly the missing units, and ends with an undisturbed run's rows."""
    kept = sum(gp.open_run("out").rows(cell).units for cell in gp.open_run("out").cells)
    take_computed(log)
    resumed = gp.run(job, out="out", workers=1)
    assert kept > 0
    assert len(take_computed(log)) == TOTAL - kept
    assert_undisturbed(resumed, job)


def assert_undisturbed(run, job):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("toy_kind.time", type("NoSleep", (), {"sleep": staticmethod(lambda _: None)}))
        assert run.summary == gp.run(job, out="undisturbed", workers=1).summary
    for table in ("draws", "positive"):
        assert stored_rows("out", table) == stored_rows("undisturbed", table)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_client(cli, processes, job, log, how):
    # A test run started in the background would pass on an ignored SIGINT.
    client = processes.graphpert(
        "run",
        job,
        "--out",
        "out",
        "--workers",
        2,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: parts() >= 12)
    client.send_signal(how)
    message = client.communicate()[1]
    if how != signal.SIGKILL:
        assert (client.returncode, "run again to resume" in message, "Traceback" in message) == (
            1,
            True,
            False,
        )
    assert "interrupted" in cli("status", "out").stdout
    assert_resumes(job, log)


def test_during_a_run_status_and_reduce_work_and_a_second_run_is_refused(cli, processes, job):
    client = processes.graphpert("run", job, "--out", "out", "--workers", 1)
    wait_until(lambda: parts() >= 2)
    client.send_signal(signal.SIGSTOP)
    status = json.loads(cli("status", "out", "--json").stdout)
    assert (status["state"], 0 < status["units_done"] < TOTAL) == ("running", True)
    assert "not finished" in cli("reduce", "out").stdout
    assert gp.open_run("out").summary["cell_status"].to_pylist() != ["complete"] * 2
    second = cli("run", job, "--out", "out")
    assert (second.exit_code, "another run is using" in second.stderr) == (1, True)
    client.send_signal(signal.SIGCONT)
    assert client.wait() == 0
    assert_undisturbed(gp.open_run("out"), job)


def test_a_killed_worker_does_not_stop_the_run(processes, job, log):
    _, address = processes.scheduler()
    workers = [processes.worker(address) for _ in range(2)]
    client = processes.graphpert(
        "run", job, "--out", "out", env=os.environ | {"DASK_SCHEDULER_ADDRESS": address}
    )
    wait_until(lambda: Path(log).exists() and f" {workers[0].pid}\n" in Path(log).read_text())
    workers[0].kill()
    assert client.wait() == 0
    assert len(take_computed(log)) <= TOTAL + 2 * 4
    assert_undisturbed(gp.open_run("out"), job)


def test_a_killed_scheduler(processes, job, log):
    scheduler, address = processes.scheduler()
    worker = processes.worker(address)
    client = processes.graphpert("run", job, "--out", "out", "--scheduler", address, "--wait", 100)
    wait_until(lambda: parts() >= 10)
    scheduler.kill()
    message = client.communicate(timeout=100)[1]
    assert (client.returncode, "lost the scheduler" in message, "Traceback" in message) == (1, True, False), (
        message
    )
    worker.kill()
    assert_resumes(job, log)


def test_tasks_that_outlive_their_client_add_no_rows(processes, log):
    _, address = processes.scheduler()
    worker = processes.worker(address)
    job = saved(toy(20, pause=0.1, log=log, top={"task_size": 10}))
    client = processes.graphpert("run", job, "--out", "out", "--scheduler", address, "--wait", 100)
    wait_until(parts)
    worker.send_signal(signal.SIGSTOP)  # in the middle of the second task
    client.kill()
    client.wait()
    gp.run(job, out="out", overrides={"task_size": 7})
    worker.send_signal(signal.SIGCONT)
    with Client(address) as probe:
        probe.submit(int).result()  # runs once the old task is over
    assert [row["replicate"] for row in stored_rows("out")] == list(range(20))


def test_a_cell_that_kills_its_worker_fails_alone(monkeypatch):
    monkeypatch.setattr("graphpert.engine.executor._PROCESS_WORTHY_SECONDS", 0)
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        pytest.raises(gp.FailedCells) as caught,
    ):
        gp.run(toy(3, {"fault": ["none", "crash", "harmless"]}), out="out", workers=2)
    assert caught.value.run.summary["cell_status"].to_pylist() == ["complete", "failed", "complete"]
    assert "worker died" in str(caught.value)


def test_a_full_disk(processes, job, log):
    """A limit on file size makes writes fail as a full disk does, without the right to mount one."""
    client = processes.graphpert("run", job, "--out", "out", "--workers", 1)
    wait_until(lambda: parts() >= 10)
    psutil.Process(client.pid).rlimit(psutil.RLIMIT_FSIZE, (900, 900))
    message = client.communicate()[1]
    assert (client.returncode, "cannot write to out" in message, "Traceback" in message) == (1, True, False)
    assert_resumes(job, log)


def test_local_workers_listen_on_loopback_and_need_no_main_guard(processes, log):
    job = toy(100, pause=0.09, log=log)
    Path("script.py").write_text(
        "import os, graphpert as gp\nbefore = dict(os.environ)\nprint('started')\n"
        f"gp.run({job!r}, out='out', workers=2)\nassert os.environ == before"
    )
    script = processes.start(sys.executable, "script.py", stdout=subprocess.PIPE)
    wait_until(parts)
    family = [parent := psutil.Process(script.pid), *parent.children(recursive=True)]
    listening = {c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert (script.communicate()[0], script.returncode) == ("started\n", 0)
    workers = {line.split()[-1] for line in Path(log).read_text().splitlines()}
    assert len(workers - {str(script.pid)}) == 2
