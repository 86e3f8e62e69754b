"""A kind that costs nothing to compile, misbehaves on request, and logs each block that it computes."""

import os
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphpert.engine.params import InputFile, Params
from graphpert.engine.schema import column, estimate_columns, node_column, table_schema
from graphpert.engine.study import Step, Study, Workload
from graphpert.estimates import Moments
from graphpert.streams import generator


class ToyParams(Params):
    reduce_only = frozenset({"shift"})

    mean: float = 0
    spread: float = 1
    shift: float = 0
    offset: InputFile | None = None
    fault: str = "none"
    pause: float = 0
    log: str = ""


def read_offset(file):
    import fsspec

    with fsspec.open(file.unchanged_path(), "rt") as text:
        return {"offset": float(text.read())}


def add_up(fault, parts):
    if fault == "prepare":
        raise ArithmeticError("broken step")
    return {"offset": sum(part["offset"] for part in parts)}


class Toy(Study):
    kind = "toy"
    params = ToyParams
    precision = "average_se"
    default_replicates = 40
    tables = {  # noqa: RUF012
        "draws": table_schema(
            "A draw", column("replicate", pa.int64(), "Its number"), column("value", pa.float64(), "It")
        ),
        "positive": table_schema(
            "A positive draw", column("replicate", pa.int64(), "Its number"), node_column("node", "An id")
        ),
    }
    results = {"summary": table_schema("A cell", *estimate_columns("average", "The mean"))}  # noqa: RUF012

    def workload(self, cell):
        memory = 1e15 if cell.params.fault == "huge" else 1e6
        return Workload(seconds_per_unit=2e-5 + cell.params.pause, bytes_per_unit=16, memory=memory)

    def prepare(self, cell):
        if not cell.params.offset:
            return {}
        parts = (Step("offset", read_offset, (cell.params.offset,)),)
        return {"total": Step("total", add_up, (cell.params.fault, parts))}

    def block(self, cell, prepared, start, stop):
        params = cell.params
        if params.fault == "block" and start <= 7 < stop:
            raise ZeroDivisionError("replicate 7 is cursed")
        if params.fault == "crash":
            os._exit(3)
        time.sleep(params.pause * (stop - start))
        if params.log:
            with Path(params.log).open("a") as log:
                log.write(f"{params.mean} {start} {stop} {os.getpid()}\n")
        numbers = np.arange(start, stop)
        values = np.array(
            [generator(cell.key, number).normal(params.mean, params.spread) for number in numbers]
        )
        values += prepared["total"]["offset"] if params.offset else 0
        positive = numbers[values > 0]
        return {
            "draws": {"replicate": numbers, "value": values},
            "positive": {"replicate": positive, "node": positive},
        }

    def summarise(self, cell, prepared, rows):
        if cell.params.fault == "reduce":
            raise KeyError("broken reducer")
        batches = (
            batch["value"].to_numpy() + cell.params.shift for batch in rows.batches("draws", ["value"])
        )
        return {"summary": [sum(map(Moments.of, batches), Moments()).estimate("average")]}
