"""The process of the `graphpert` command."""

import gc
import os


def start() -> None:
    # Imports make a million lasting objects. Searching them for garbage, then and at exit, costs 0.5 s.
    gc.set_threshold(100_000, 20, 100)
    # Tasks are the unit of parallel work, also while the client reads the input.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from graphpert.cli.main import main

    try:
        main(prog_name="graphpert")
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
