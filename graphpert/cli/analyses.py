"""The options of `graphpert edges` that ask for further analyses."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

_COUNT = click.IntRange(1)
_FILES = ("candidates", "if_deleted", "if_added", "if_reweighted")
_OPTIONS: dict[str, dict[str, Any]] = {
    "add": {"type": _COUNT, "metavar": "K", "help": "Choose the K edges to build that raise λ₂ most."},
    "candidates": {"metavar": "FILE", "help": "The edges that could be built.  [default: any absent pair]"},
    "add_weight": {
        "type": click.FloatRange(0, min_open=True),
        "metavar": "W",
        "help": "The weight of a candidate that has none.  [default: the median circuit's]",
    },
    "remove": {"type": _COUNT, "metavar": "K", "help": "Find the K deletions that together do most harm."},
    "betweenness": {
        "is_flag": True,
        "help": "Compare centrality with current-flow and shortest-path betweenness.",
    },
    "samples": {"metavar": "N|exact", "help": "Of betweenness.  [default: exact, and 512 on large graphs]"},
    "partition": {"is_flag": True, "help": "Find the spectral clusters, and bound RatioCut and conductance."},
    "cut": {"nargs": 2, "metavar": "A B", "help": "The maximum flow and minimum cut between two nodes."},
    "if_deleted": {"metavar": "FILE", "help": "Show how deleting these edges moves the lowest eigenpairs."},
    "if_added": {"metavar": "FILE", "help": "Likewise for adding these edges."},
    "if_reweighted": {"metavar": "FILE", "help": "Likewise for giving these edges new weights."},
}


def analysis_options(command: Command) -> Command:
    """Add the options, and hand those given to the command as `analyses`, ready to be job parameters."""

    @functools.wraps(command)
    def with_options(**values: Any) -> Any:
        given = {name: value for name in _OPTIONS if (value := values.pop(name))}
        files = {name: {"path": given[name]} for name in _FILES if name in given}
        if "samples" in given:
            samples = given["samples"]
            if not (samples.isdecimal() or samples in ("exact", "auto")):
                raise click.BadParameter(
                    f"{samples!r} is neither a number nor 'exact'", param_hint="--samples"
                )
            given |= {"betweenness": True, "samples": int(samples) if samples.isdecimal() else samples}
        return command(analyses=given | files, **values)

    for name, settings in reversed(_OPTIONS.items()):
        with_options = click.option("--" + name.replace("_", "-"), **settings)(with_options)
    return with_options
