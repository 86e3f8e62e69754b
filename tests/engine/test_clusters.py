"""Separately started schedulers and workers, on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from distributed import Client

import graphpert as gp
from tests.support import Processes, free_port, saved, stored_rows, toy

pytestmark = pytest.mark.usefixtures("with_toy")


@pytest.fixture(scope="module")
def address(tmp_path_factory, toy_site):
    started = Processes(tmp_path_factory.mktemp("cluster"))
    # Each process has its own working folder, so /proc/self/cwd names a different place in each.
    options = {"cwd": started.folder, "env": os.environ | {"PYTHONPATH": str(toy_site)}}
    _, found = started.scheduler(**options)
    for _ in range(2):
        started.worker(found, **options)
    with Client(found, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    yield found
    started.stop()


def test_a_client_gives_the_local_result_and_stays_open(address):
    Path("offset").write_text("1")
    job = toy(grid={"mean": [0, 1]}, offset="offset")
    with Client(address, set_as_default=False) as client:
        assert gp.run(job, out="remote", client=client).summary == gp.run(job, out="local").summary
        assert client.submit(int).result() == 0
    assert stored_rows("remote") == stored_rows("local")


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs /proc")
@pytest.mark.parametrize(
    ("offset", "out", "message"),
    [
        ("/proc/self/cwd/offset", "out", "cannot see the input"),
        ("offset", "/proc/self/cwd/out", "cannot see the output"),
    ],
)
def test_workers_that_cannot_see_a_path(cli, address, offset, out, message):
    Path("offset").write_text("1")
    result = cli("run", saved(toy(offset=offset)), "--scheduler", address, "--out", out)
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_mismatched_versions(cli, address, monkeypatch):
    from graphpert.engine import versions

    ours = versions.software()
    monkeypatch.setattr(versions, "software", lambda: ours | {"numba": "0.1"})
    result = cli("run", saved(toy()), "--scheduler", address)
    assert (result.exit_code, "numba is 0.1 here" in result.stderr) == (1, True)


def test_an_unreachable_scheduler(cli):
    result = cli("run", saved(toy()), "--scheduler", f"tcp://127.0.0.1:{free_port()}", "--wait", 1)
    assert (result.exit_code, "cannot reach the scheduler" in result.stderr) == (1, True)
    assert not Path("runs").exists()


def test_a_cluster_with_no_workers(cli, processes):
    result = cli("run", saved(toy()), "--scheduler", processes.scheduler()[1], "--wait", 1)
    assert (result.exit_code, "no workers" in result.stderr) == (1, True)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls(processes, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost".split()  # noqa: SIM905
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    prefix = "DASK_DISTRIBUTED__COMM__"
    secure = os.environ | {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        secure |= {f"{prefix}TLS__{role}__KEY": key, f"{prefix}TLS__{role}__CERT": certificate}
    _, address = processes.scheduler("--protocol", "tls", env=secure)
    processes.worker(address, env=secure)
    words = ("run", saved(toy()), "--scheduler", address, "--out", "out", "--wait", 100)
    without_certificate = processes.graphpert(*words)
    assert "distributed.comm.tls" in without_certificate.communicate()[1]
    assert processes.graphpert(*words, env=secure).wait() == 0
    assert gp.open_run("out").summary == gp.run(toy(), out="local").summary
