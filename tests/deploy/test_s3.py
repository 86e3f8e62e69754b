"""Inputs and outputs on a real S3 server: SeaweedFS, on loopback."""

import json
import os
import signal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import graphpert as gp
from tests.support import Processes, accepts, free_port, saved, stored_rows, take_computed, toy, wait_until

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("with_toy")]

KEY, SECRET = "test-access-key", "test-secret-key"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    import s3fs

    started = Processes(folder := tmp_path_factory.mktemp("seaweed"))
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{name}.port{rpc}": free_port()
        for name in ("master", "volume", "filer", "s3")
        for rpc in ("", ".grpc")
    }
    started.start(
        *(
            "weed",
            "server",
            "-s3",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.ip.bind=127.0.0.1",
        ),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=64", "-s3.port.iceberg=0"),
        *(f"-s3.config={folder}/s3.json", *(f"-{name}={port}" for name, port in ports.items())),
        cwd=folder,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        try:
            wait_until(lambda: accepts(ports["s3.port"]))
            files = s3fs.S3FileSystem(use_listings_cache=False)
            files.mkdir("bucket")
            yield files
        finally:
            started.stop()


def download(s3, name):
    s3.get(f"bucket/{name}", name, recursive=True)
    return name


def test_a_job_its_input_and_its_results_on_s3(s3, cli, log):
    s3.pipe("bucket/in/offset", b"3")
    s3.put(saved(toy(offset="offset", log=log, top={"task_size": 10})), "bucket/in/job.toml")
    assert cli("run", "s3://bucket/in/job.toml", "--out", "s3://bucket/whole").exit_code == 0
    Path("offset").write_text("3")
    local = gp.run("job.toml", out="local")
    assert gp.open_run("s3://bucket/whole").summary == local.summary
    assert pq.read_table("bucket/whole/draws", filesystem=s3).to_pylist() == stored_rows("local")

    take_computed(log)
    s3.pipe(sorted(s3.ls("bucket/whole/draws"))[1], b"damaged")
    assert cli("run", "s3://bucket/in/job.toml", "--out", "s3://bucket/whole").exit_code == 0
    assert take_computed(log) == [(0, n) for n in range(10, 20)]
    assert "complete" in cli("status", "s3://bucket/whole").stdout
    assert cli("reduce", "s3://bucket/whole").exit_code == 0
    assert cli("run", "job.toml", "--seed", 1, "--out", "s3://bucket/whole").exit_code == 2


def test_a_real_kind_on_a_cluster_leaks_no_credentials(s3, processes):
    s3.pipe("bucket/ring.csv", "".join(f"{n},{(n + 1) % 20}\n" for n in range(20)).encode())
    _, address = processes.scheduler()
    processes.worker(address)
    signed = s3.url("bucket/ring.csv")
    words = ("edges", signed, "--out", "s3://bucket/ring", "--scheduler", address, "--wait", 100)
    client = processes.graphpert(*words)
    written = client.communicate()[1].encode()
    assert client.returncode == 0, written
    assert gp.open_run("s3://bucket/ring").table("edges")["loss"].to_pylist() == pytest.approx(
        [0.0732636] * 20, abs=1e-7
    )
    written += b"".join(s3.cat(s3.find("bucket/ring")).values())
    assert KEY in signed
    assert not any(secret.encode() in written for secret in (KEY, SECRET, "Signature"))


def test_a_second_run_takes_over_and_the_first_adds_nothing(s3, processes):
    job = saved(toy(60, pause=0.05, top={"task_size": 4}))
    first = processes.graphpert("run", job, "--out", "s3://bucket/shared", "--workers", 1)
    wait_until(lambda: len(s3.find("bucket/shared/positive")) >= 2)
    first.send_signal(signal.SIGSTOP)
    gp.run(job, out="s3://bucket/shared", overrides={"task_size": 7})
    first.send_signal(signal.SIGCONT)
    assert "no longer owns" in first.communicate()[1]
    assert [row["replicate"] for row in stored_rows(download(s3, "shared"))] == list(range(60))
    assert gp.open_run("s3://bucket/shared").manifest.state == "complete"


def test_wrong_credentials_give_one_clear_line(s3, processes):
    wrong = os.environ | {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    client = processes.graphpert("run", saved(toy()), "--out", "s3://bucket/denied", env=wrong)
    message = client.communicate()[1]
    assert (client.returncode, message.count("\n"), "s3://bucket/denied" in message) == (2, 1, True)
