"""Run a job on SLURM workers that are replaced when they reach their wall-time limit.

    python run_on_slurm.py study.toml --out /shared/runs/study --interface ib0 --jobs 20 --cores 32 --memory 64GB

Start it where it can outlast the workers: on a login node under tmux, or as a long one-core job. If it is
stopped, start it again and it resumes. Set the partition and account under `jobqueue.slurm` in Dask's configuration.
"""

import argparse
import logging
import subprocess
import sys
import threading

from dask_jobqueue import SLURMCluster
from distributed import Client

import graphpert as gp


def keep_jobs(cluster: SLURMCluster, count: int, pause: float, done: threading.Event) -> None:
    """Replace the SLURM jobs that have ended. `cluster.adapt` does not, where a job has several workers."""
    cluster.scale(jobs=count)
    while not done.wait(pause):
        submitted = {name: job.job_id for name, job in list(cluster.workers.items()) if job.job_id}
        queue = subprocess.run(
            ["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True
        )
        if queue.returncode == 0:
            ended = [name for name, job_id in submitted.items() if job_id not in queue.stdout.split()]
            cluster.sync(cluster.scale_down, ended)
            cluster.scale(jobs=count)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job")
    parser.add_argument("--out", required=True, help="a folder that every node sees")
    parser.add_argument("--interface", required=True, help="the cluster's private network, to listen on")
    parser.add_argument("--jobs", type=int, default=4, help="SLURM jobs to keep running")
    parser.add_argument("--cores", type=int, default=8, help="in each SLURM job")
    parser.add_argument("--memory", default="16GB", help="for each SLURM job")
    parser.add_argument("--minutes", type=int, default=60, help="each SLURM job's wall-time limit")
    parser.add_argument("--wait", type=float, default=86400, help="the most seconds to wait in the queue")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("graphpert").setLevel(logging.INFO)

    with (
        SLURMCluster(
            cores=options.cores,
            processes=options.cores,
            memory=options.memory,
            walltime=f"{options.minutes}:00",
            interface=options.interface,
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--no-dashboard"],
            log_directory="slurm-logs",
        ) as cluster,
        Client(cluster) as client,
    ):
        done, pause = threading.Event(), min(60, 3 * options.minutes)
        keeper = threading.Thread(target=keep_jobs, args=(cluster, options.jobs, pause, done))
        keeper.start()
        try:
            print(gp.run(options.job, out=options.out, client=client, wait=options.wait).answer().headline)
        except (gp.InputError, gp.RunError) as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2 if isinstance(error, gp.InputError) else 1
        finally:
            done.set()
            keeper.join()
    return 0


if __name__ == "__main__":
    sys.exit(main())
