"""A run's folder, on disk or in an object store: atomic files, and one owner at a time."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphpert.errors import RunError
from graphpert.locations import file_system, is_url, redact, resolve

WORK = ".work"
_OWNER = f"{WORK}/owner"
_LOCK = f"{WORK}/lock"


@dataclass(frozen=True)
class Folder:
    location: str
    """An absolute path or a URL."""
    token: str | None = None
    """Set while a run owns the folder. A write with a token that is no longer the owner's fails, so tasks
    that outlive a killed run cannot add rows to the next one."""

    @classmethod
    def named(cls, written: str) -> "Folder":
        """The folder that a user means by this path or URL."""
        return cls(resolve(written.removeprefix("file://")).rstrip("/") or "/")

    def __str__(self) -> str:
        if is_url(self.location):
            return redact(self.location)
        inside = Path(self.location).is_relative_to(Path.cwd())
        return os.path.relpath(self.location) if inside else self.location

    @property
    def is_local(self) -> bool:
        return not is_url(self.location)

    def _at(self, name: str) -> tuple[Any, str]:
        files, root = file_system(self.location)
        files.invalidate_cache()  # other processes write here
        return files, f"{root.rstrip('/')}/{name}"

    def names(self, subfolder: str = "") -> list[str]:
        files, path = self._at(subfolder)
        try:
            found = {name.rstrip("/") for name in files.ls(path.rstrip("/") or "/", detail=False)}
        except FileNotFoundError:
            return []
        return sorted(name.rsplit("/", 1)[-1] for name in found - {path.rstrip("/")})

    def read(self, name: str) -> bytes:
        files, path = self._at(name)
        return files.cat_file(path)

    def open(self, name: str) -> Any:
        files, path = self._at(name)
        return open(path, "rb") if self.is_local else files.open(path, "rb")

    def write(self, name: str, content: Any) -> None:
        """Store bytes under `name`. Readers see the whole file or none of it."""
        files, path = self._at(name)
        try:
            if self.is_local:
                self._write_and_rename(Path(path), content)
            else:
                self.check_owner()
                files.pipe_file(path, bytes(content))
        except OSError as error:
            raise self.write_error(error) from None

    def _write_and_rename(self, path: Path, content: Any) -> None:
        self.check_owner()
        staged = Path(self.location, WORK, f"{uuid.uuid4().hex}.tmp")
        for folder in (staged.parent, path.parent):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            self.check_owner()
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)

    def write_error(self, error: OSError) -> RunError:
        cause = redact(error.strerror or str(error))
        return RunError(f"cannot write to {self}: {cause}. Finished work is kept; run again to resume")

    def remove(self, name: str) -> None:
        files, path = self._at(name)
        with contextlib.suppress(FileNotFoundError):
            files.rm_file(path)

    def set_aside(self, name: str) -> None:
        """Move a file out of a table, where readers would trip on it, without destroying it."""
        self.check_owner()
        aside = f"discarded/{name.replace('/', '-')}.{uuid.uuid4().hex[:8]}"
        if self.is_local:
            Path(self.location, "discarded").mkdir(exist_ok=True)
            Path(self.location, name).replace(Path(self.location, aside))
        else:
            self.write(aside, self.read(name))
            self.remove(name)

    def owner(self) -> str | None:
        try:
            return self.read(_OWNER).decode()
        except FileNotFoundError:
            return None

    def check_owner(self) -> None:
        if self.token is not None and self.owner() != self.token:
            raise RunError(f"this run no longer owns {self}: another has taken it over, or it was removed")

    @contextlib.contextmanager
    def claim(self) -> Iterator["Folder"]:
        """Own the folder. On disk a second run is refused; in an object store it takes over from the first."""
        with self._lock(patience=1.0):
            for name in self.names(WORK):
                if name.endswith(".tmp"):
                    self.remove(f"{WORK}/{name}")
            owned = replace(self, token=uuid.uuid4().hex)
            self.write(_OWNER, str(owned.token).encode())
            try:
                yield owned
            finally:
                if self.owner() == owned.token:
                    self.remove(_OWNER)

    def is_in_use(self) -> bool:
        """Whether a run is alive here. An object store cannot tell a killed run from a live one."""
        if self.owner() is None:
            return False
        try:
            with self._lock(patience=0):
                return not self.is_local
        except RunError:
            return True

    @contextlib.contextmanager
    def _lock(self, patience: float) -> Iterator[None]:
        """The operating system releases this lock when its process dies."""
        import filelock

        with contextlib.ExitStack() as held:
            try:
                if self.is_local:
                    held.enter_context(filelock.FileLock(Path(self.location, _LOCK), timeout=patience))
            except filelock.Timeout:
                raise RunError(f"another run is using {self}; wait for it, or choose another --out") from None
            except OSError as error:
                raise self.write_error(error) from None
            yield
