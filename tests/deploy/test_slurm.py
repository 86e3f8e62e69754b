import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphpert as gp
from tests.support import saved, stored_rows, toy

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("with_toy")]

HERE = Path(__file__).parent


@pytest.mark.skipif(not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs slurm-wlm, and root")
def test_a_study_outlasts_its_workers_wall_time():
    """SLURM enforces a limit of one minute within 90 s, and the study takes its two workers 100 s."""
    job = saved(toy(200, pause=1, top={"task_size": 2}))
    isolated = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    recipe = [sys.executable, HERE.parents[1] / "deploy" / "slurm" / "run_on_slurm.py", job, "--out", "out"]
    sizes = [
        "--interface",
        "lo",
        "--jobs",
        "1",
        "--cores",
        "2",
        "--memory",
        "4GB",
        "--minutes",
        "1",
        "--wait",
        "90",
    ]
    subprocess.run([*isolated, "bash", HERE / "with_slurm.sh", *recipe, *sizes], check=True, timeout=300)
    assert gp.open_run("out").manifest.state == "complete"
    assert [row["replicate"] for row in stored_rows("out")] == list(range(200))
    assert "JobState=TIMEOUT" in Path("slurm-jobs.log").read_text()
