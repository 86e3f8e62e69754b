"""The arguments and options with which commands read their files."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import click

from graphpert.graph.options import EventOptions, GraphOptions, TableOptions

Command = Callable[..., Any]


def graph_options(command: Command) -> Command:
    """Add the argument GRAPH and its options. The command gets `graph`, a job's table for that file."""
    return _file_options(command, "graph", GraphOptions)


def events_options(command: Command) -> Command:
    """Add the argument EVENTS and its options. The command gets `events`, a job's table for that file."""
    return _file_options(command, "events", EventOptions)


def node_file_option(name: str, help: str, *, required: bool = False) -> Callable[[Command], Command]:
    """Add --NAME FILE, with --NAME-node and --NAME-columns. The command gets a job's table for it, or None.

    Put it below `graph_options`, whose --encoding applies to this file too.
    """
    key = name.replace("-", "_")

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**values: Any) -> Any:
            path, node, columns, sheet = (
                values.pop(key + end) for end in ("", "_node", "_columns", "_sheet")
            )
            table = {
                "path": path,
                "node": node,
                "columns": columns and [column.strip() for column in columns.split(",")],
                "sheet": sheet,
                "encoding": values.get("graph", {}).get("encoding"),
            }
            return command(**values, **{key: path and {k: v for k, v in table.items() if v is not None}})

        for option in (
            click.option(f"--{name}-sheet", metavar="NAME", help=f"The sheet of --{name}, if a workbook."),
            click.option(f"--{name}-columns", metavar="COL,...", help=f"The columns to read from --{name}."),
            click.option(f"--{name}-node", metavar="COL", help=f"The column of node ids in --{name}."),
            click.option(f"--{name}", metavar="FILE", required=required, help=help),
        ):
            option(gathered)
        return gathered

    return decorate


def _file_options(command: Command, name: str, options: type[TableOptions]) -> Command:
    general = dataclasses.fields(TableOptions)
    declared = (*dataclasses.fields(options)[len(general) :], *general)

    @functools.wraps(command)
    def gathered(**values: Any) -> Any:
        table = {"path": values.pop(name)}
        for option in declared:
            if (value := values.pop(option.name)) != option.default:
                table[option.name] = list(value) if isinstance(value, tuple) else value
        return command(**values, **{name: table})

    for option in reversed(declared):
        _click_option(option)(gathered)
    return click.argument(name)(gathered)


def _click_option(option: dataclasses.Field[Any]) -> Callable[[Command], Command]:
    flag = option.name.replace("_", "-")
    settings = {"help": option.metadata["description"], "default": option.default}
    kinds = (option.type, *get_args(option.type))
    if bool in kinds:
        flags = f"--{flag}" if option.type is bool else f"--{flag}/--no-{flag}"
        return click.option(flags, is_flag=True, **settings)
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    return click.option(
        f"--{flag}",
        type=click.Choice(choices) if choices else str,
        metavar=option.metadata["metavar"],
        multiple=get_origin(option.type) is tuple,
        show_default=bool(option.default),
        **settings,
    )
