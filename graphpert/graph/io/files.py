"""Opening a path or URL as bytes or text, with errors that name it."""

import codecs
import contextlib
import importlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import IO

from graphpert.errors import InputError
from graphpert.locations import file_system, is_url, redact

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ\0": "lzma"}


class File:
    """A file that can be read several times. A remote one is fetched once."""

    def __init__(self, location: str) -> None:
        self.location = location if is_url(location) else os.path.expanduser(location)
        self.name = redact(location)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def error_at(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {problem}")

    @property
    def is_folder(self) -> bool:
        if self.location.startswith(("http://", "https://")):
            return False
        with self.reporting():
            files, path = file_system(self.location)
            return files.isdir(path)

    @cached_property
    def _fetched(self) -> bytes | None:
        if not is_url(self.location):
            if os.path.isfile(self.location):
                return None
            with open(self.location, "rb") as pipe:
                return pipe.read()
        files, path = file_system(self.location)
        try:
            return files.cat_file(path)
        except FileNotFoundError:
            raise
        except Exception as error:  # each protocol's client has errors of its own
            raise self.error(redact(f"cannot be fetched: {error}")) from None

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise self.error("no such file") from None
        except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise self.error(f"the file is cut short or damaged ({error})") from None
        except OSError as error:
            raise self.error(redact(f"cannot be read: {error.strerror or error}")) from None

    @contextlib.contextmanager
    def parsing(self, form: str) -> Iterator[None]:
        """Around a library's reader, whose errors are of every class."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise self.error(
                redact(f"cannot be read as {form}; is it cut short or damaged? ({error})")
            ) from None

    @contextlib.contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        with self.reporting(), contextlib.ExitStack() as stack:
            fetched = self._fetched
            stream: IO[bytes] = (
                stack.enter_context(open(self.location, "rb")) if fetched is None else io.BytesIO(fetched)
            )
            signature = stream.read(8)
            stream.seek(0)
            for magic, module in _COMPRESSIONS.items():
                if signature.startswith(magic):
                    stream = stack.enter_context(importlib.import_module(module).open(stream))
            yield stream

    @contextlib.contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        with self.binary() as stream:
            try:
                is_utf8 = codecs.lookup(encoding).name == "utf-8"
                decoded = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding)
            except LookupError:
                raise InputError(f"--encoding {encoding}: there is no such text encoding") from None
            try:
                yield decoded
            except UnicodeError:
                raise self.error(
                    f"the text is not {encoding}; name its encoding, as in --encoding cp1252 (usual on "
                    "Windows) or --encoding utf-16"
                ) from None

    def optional_library(self, module: str, form: str) -> ModuleType:
        try:
            return importlib.import_module(module)
        except ImportError:
            raise self.error(
                f"reading {form} needs the 'formats' extra: run pip install \".[formats]\" in graphpert's "
                f"folder, or pip install {module.replace('_', '-')}"
            ) from None
