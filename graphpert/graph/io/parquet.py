"""Parquet files and folders.

They are read on the calling thread. Arrow's dataset scanner is not used: its threads outlive a read, and abort
the process if they still hold a Python file when the interpreter exits.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

import pyarrow as pa

from graphpert.graph.io.files import File
from graphpert.graph.io.table import Table, batched_table
from graphpert.locations import file_system

Parts = Mapping[File, Mapping[str, str | None]]
"""Each file, with the columns that the names of its folders give it."""


def folder_parts(folder: File) -> Parts:
    """The files named .parquet or, if there are none, all that are not hidden."""
    files, root = file_system(folder.location)
    with folder.parsing("a folder"):
        paths = sorted("/" + path.removeprefix(root).lstrip("/") for path in files.find(root))
    paths = [path for path in paths if not re.search(r"/[._][^/=]*(/|$)", path)]
    if not paths:
        raise folder.error("the folder holds no Parquet files")
    return {
        File(folder.location.rstrip("/") + path): {
            # Folders such as source=007 keep their text: a guessed type would change the id.
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, value in re.findall(r"/([^/=]+)=([^/]*)(?=/)", path)
        }
        for path in [path for path in paths if path.endswith(".parquet")] or paths
    }


def read_parquet(whole: File, parts: Parts) -> Table:
    import pyarrow.parquet as pq

    schemas = []
    for file, keys in parts.items():
        with file.binary() as stream, file.parsing("Parquet"):
            stored = pq.read_schema(stream)
        schemas.append(pa.schema([*stored, *((key, pa.string()) for key in keys if key not in stored.names)]))
    with whole.parsing("Parquet"):
        schema = pa.unify_schemas(schemas, promote_options="permissive")

    def batches(columns: Sequence[int]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema([schema.field(column) for column in columns])
        for file, keys in parts.items():
            with file.binary() as stream, file.parsing("Parquet"):
                reader = pq.ParquetFile(stream, pre_buffer=False)
                for batch in reader.iter_batches(1 << 18, columns=wanted.names, use_threads=False):
                    for name in set(wanted.names) - set(batch.schema.names):
                        batch = batch.append_column(name, pa.repeat(keys.get(name), len(batch)))
                    yield batch.select(wanted.names).cast(wanted)

    return batched_table(whole.name, schema, batches)
