"""The base classes of a study's parameters."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializationInfo,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from graphpert.errors import RunError
from graphpert.locations import content_digest, redact, resolve


class Params(BaseModel):
    """Validated, immutable and hashable parameters. Give each field a description."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    reduce_only: ClassVar[frozenset[str]] = frozenset()
    """The fields that leave the raw rows as they are, so that changing one only reduces again."""

    def sampling(self) -> dict[str, Any]:
        """What decides the raw rows, and so a cell's identity. A file stands as its content's hash.

        Defaults are left out, so that a new option keeps old rows usable. Changing a default that
        affects the rows therefore needs a new `sampler_version`.
        """
        return self.model_dump(
            mode="json", exclude=set(self.reduce_only), exclude_defaults=True, context="identity"
        )

    def files(self) -> Iterator["InputFile"]:
        """Every input file among these parameters."""
        for value in vars(self).values():
            for item in value if isinstance(value, tuple | list) else (value,):
                if isinstance(item, InputFile):
                    yield item
                if isinstance(item, Params):
                    yield from item.files()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @field_validator("*", mode="wrap")
    @classmethod
    def _keep_booleans_apart(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        result = validate(value)
        if isinstance(value, bool) and not isinstance(result, bool):
            raise ValueError("expected a number, not true or false")
        return result


def locate(written: str, base: str = "") -> tuple[str, str]:
    """A file's full path and hash. A job passes its own version of this as the validation context."""
    path = resolve(written, base)
    return path, content_digest(path)


class InputFile(Params):
    """A file that a job reads: a path or URL, or a table with `path` and a subclass's reading options."""

    path: str
    sha256: str

    def unchanged_path(self) -> str:
        """The path to read, once the file is known to be the one that the run was planned with."""
        if content_digest(self.path) != self.sha256:
            raise RunError(f"{redact(self.path)} has changed since the run was planned")
        return self.path

    @model_validator(mode="before")
    @classmethod
    def _locate(cls, value: Any, info: ValidationInfo) -> Any:
        fields = {"path": value} if isinstance(value, str) else value
        if not isinstance(fields, dict) or not isinstance(fields.get("path"), str):
            return fields
        path, sha256 = (info.context or locate)(fields["path"])
        return {**fields, "path": path, "sha256": sha256}

    @model_serializer(mode="wrap")
    def _identify_by_content(self, dump: Callable[[Any], dict[str, Any]], info: SerializationInfo) -> Any:
        fields = dump(self)
        if info.context == "identity":
            fields.pop("path", None)
        return fields
