"""Every reading option, declared once for functions, jobs and commands. This module imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args, get_origin

from graphpert.errors import InputError, suggest


def _option(description: str, metavar: str | None = None, default: Any = None) -> Any:
    return field(default=default, metadata={"description": description, "metavar": metavar})


@dataclass(frozen=True)
class TableOptions:
    """How a file becomes rows and columns. A column is given by its name, or by its number from 1."""

    where: tuple[str, ...] = _option(
        "Keep only the rows that meet a condition, such as 'status == 1 and x_pu > 0'.", "CONDITION", ()
    )
    encoding: str = _option("The text encoding, such as cp1252 or utf-16.", "NAME", "utf-8")
    separator: str | None = _option(
        "What separates columns: one character, 'tab' or 'space'. Default: found from the file.", "CHAR"
    )
    decimal: Literal[".", ","] | None = _option("The decimal mark. Default: found from the file.")
    header: bool | None = _option("Whether the first row names the columns. Default: found from the file.")
    comment: str | None = _option(
        "The characters that start a comment line, or 'none'. Default: # and %, unless ids start so.", "CHARS"
    )
    sheet: str | None = _option("The sheet of a workbook, by name or number.", "NAME")
    node_id: str | None = _option(
        "The node attribute that holds the ids in a GML, GraphML or Pajek file.", "NAME"
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check a function's keyword arguments. None stands for the default."""
        known = {option.name: option for option in fields(cls)}
        values = {}
        for name, value in options.items():
            if name not in known:
                raise InputError(f"there is no reading option {name!r}; {suggest(name, known)}")
            if value is None:
                continue
            kind = known[name].type
            choices = [c for t in (kind, *get_args(kind)) if get_origin(t) is Literal for c in get_args(t)]
            if choices and value not in choices:
                raise InputError(f"{name} is {' or '.join(map(repr, choices))}, not {value!r}")
            if get_origin(kind) is tuple:
                value = tuple(map(str, [value] if isinstance(value, str | int) else value))
            elif str in (kind, *get_args(kind)):
                value = str(value)
            values[name] = value
        return cls(**values)

    def named_columns(self) -> list[str]:
        """The columns that these options name, which helps to find the header."""
        named = [vars(self)[option.name] for option in fields(self) if option.metadata["metavar"] == "COL"]
        return [name for item in named if item for name in ([item] if isinstance(item, str) else item)]


@dataclass(frozen=True)
class EdgeOptions(TableOptions):
    source: str | None = _option("The column of each row's first node.", "COL")
    target: str | None = _option("The column of each row's second node.", "COL")


@dataclass(frozen=True)
class GraphOptions(EdgeOptions):
    weight: str | None = _option(
        "The column of weights, or 'none'. Default: one named weight, or the third if there is no header.",
        "COL",
    )
    reciprocal: bool = _option("Use 1 / weight, for lengths and reactances.", default=False)
    repeats: Literal["parallel", "merge"] = _option(
        "Whether rows that join the same pair are parallel circuits or are merged into one.",
        default="parallel",
    )


@dataclass(frozen=True)
class EventOptions(EdgeOptions):
    color: str | None = _option(
        "The column of colours (topics, layers), or 'none'. Default: one named color.", "COL"
    )
    missing_color: tuple[str, ...] = _option(
        "A value that means no colour, as an empty cell does.", "VALUE", ()
    )
    time: str | None = _option("The column of times.", "COL")
    time_format: str | None = _option(
        "How times are written: day-first, month-first, s, ms, us or ns (since 1970), excel, or a pattern like "
        "%d.%m.%y. Default: found from the column.",
        "FORMAT",
    )
    timezone: str = _option("The zone of times that state none, such as Europe/Paris.", "ZONE", "UTC")


@dataclass(frozen=True)
class NodeOptions(TableOptions):
    node: str | None = _option("The column of node ids, or 'none' where row i is node i.", "COL")
    columns: tuple[str, ...] = _option("The columns of values. Default: found from their names.", "COL", ())
