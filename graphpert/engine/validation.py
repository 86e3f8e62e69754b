"""One clear message, naming the key, from pydantic's list of errors."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from graphpert.errors import suggest


def explain(error: ValidationError, model: type[BaseModel], outer_keys: tuple[str, ...] = ()) -> str:
    """`outer_keys` belong at the top of the job, and get that advice instead of a near spelling."""
    # A misspelt key also shows as a missing one, so it comes first.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key, siblings = _follow(model, problem["loc"], problem["type"] == "extra_forbidden")
    if problem["type"] == "extra_forbidden":
        if key in outer_keys:
            return f"{key}: this key belongs at the top of the job, above the first [table]"
        return f"unknown key {key!r}; {suggest(str(problem['loc'][-1]), siblings)}"
    if problem["type"] == "missing":
        return f"{key}: this key is required"
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    else:
        message = problem["msg"].replace("Input should", "should").replace("valid tuple", "list")
        message = message.replace("Tuple", "the list").replace(" after validation", "")
        cause = message + ("" if isinstance(problem["input"], dict) else f"; got {problem['input']!r:.80}")
    return f"{key}: {cause}" if key else cause


def _follow(model: type[BaseModel], steps: tuple[int | str, ...], ends_unknown: bool) -> tuple[str, set[str]]:
    """The dotted key that pydantic's location stands for, and the keys that are valid beside its last part."""
    key, models, siblings = "", [model], set()
    for number, step in enumerate(steps, 1):
        siblings = {name for each in models for name in each.model_fields} - {"sha256"}
        if isinstance(step, int):
            key += f"[{step}]"
        elif step in siblings or (ends_unknown and number == len(steps)):
            key += f".{step}"
            fields = [each.model_fields[step] for each in models if step in each.model_fields]
            models = [inner for field in fields for inner in models_in(field.annotation)]
        else:  # the tag of a union's branch
            models = [each for each in models if _has_tag(each, step)] or models
    return key.lstrip("."), siblings


def _has_tag(model: type[BaseModel], tag: str) -> bool:
    return any(tag in get_args(field.annotation) for field in model.model_fields.values())


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
