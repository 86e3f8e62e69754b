"""`graphpert allocate`."""

from typing import Any

import click

from graphpert.cli.reading import graph_options, node_file_option
from graphpert.cli.shorthand import RunOptions, run_options, run_shorthand


def _numbers(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[float]:
    return [click.FLOAT(part, _option) for text in texts for part in text.split(",")]


def _number_or_text(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text


@click.command()
@graph_options
@node_file_option("positions", "A table of the nodes' positions, which give the links' lengths.")
@click.option("--length", metavar="COL", help="The edge column of lengths, instead of --positions.")
@click.option(
    "--radius", type=float, metavar="R", help="Without GRAPH: link the positions at most this far apart."
)
@click.option(
    "--budget",
    multiple=True,
    callback=_numbers,
    metavar="P",
    help="The total power. Several, as in 500,1000, give a curve.",
)
@click.option(
    "--relative-budget",
    multiple=True,
    callback=_numbers,
    metavar="C",
    help="Or the total power as a multiple of Σ fading·noise·length²·(2^rate − 1).",
)
@click.option(
    "--target-loss",
    multiple=True,
    callback=_numbers,
    metavar="SHARE",
    help="Or find the least total power that keeps the expected loss at most this share of λ₂.",
)
@click.option(
    "--criterion",
    type=click.Choice(["true", "predicted"]),
    help="The loss that --target-loss is for: simulated, or first order's.  [default: true]",
)
@click.option(
    "--method",
    type=click.Choice(["safe", "first-order", "equal"]),
    help="Minimise the true loss, minimise the predicted loss, or share equally.  [default: safe]",
)
@click.option(
    "--channels", type=int, metavar="N", help="Independent Rayleigh channels on each link.  [default: 1]"
)
@click.option("--noise", type=float, metavar="X", help="The noise power σ².  [default: 1]")
@click.option(
    "--rate", type=float, metavar="X", help="The data rate R, in bits per second and hertz.  [default: 1]"
)
@click.option("--fading", type=float, metavar="X", help="One over a channel's mean gain.  [default: 1]")
@click.option("--max-power", callback=_number_or_text, metavar="P|COL", help="The most power on a link.")
@click.option(
    "--max-outage",
    callback=_number_or_text,
    metavar="F|COL",
    help="The highest outage probability of a link.",
)
@click.option(
    "--node-budget",
    callback=_number_or_text,
    metavar="P|FILE",
    help="The most power on all of a node's links together: a number, or a table by node.",
)
@click.option(
    "--replicates",
    type=click.IntRange(1),
    metavar="R",
    help="Draws of outages to simulate.  [default: 1000, and fewer beyond 20,000 links]",
)
@run_options
def allocate(graph: dict[str, Any], replicates: int | None, run: RunOptions, **params: Any) -> None:
    """How should transmit power be shared among the links?

    Gives each fading link the power that keeps the network best connected, and simulates the result beside
    equal power and the first-order optimum. On a tight budget the safe method switches some links off,
    unless --max-outage is given.

    \b
    Examples:
      graphpert allocate links.csv --positions nodes.csv --budget 30000
      graphpert allocate --positions nodes.csv --radius 10 --target-loss 0.1
    """
    if graph["path"] is None and (params["positions"] is None or params["radius"] is None):
        raise click.UsageError("give GRAPH, or --positions and --radius")
    if graph["path"] is None and (unused := graph.keys() - {"path", "encoding"}):
        raise click.UsageError(f"--{min(unused).replace('_', '-')} is for reading GRAPH, and none is given")
    grid = {}
    asked = [name for name in ("budget", "relative_budget", "target_loss") if params[name]]
    if len(asked) != 1:
        raise click.UsageError("give exactly one of --budget, --relative-budget and --target-loss")
    params = {name: value for name, value in params.items() if value != []}
    values = params.pop(asked[0])
    if len(values) == 1:
        params[asked[0]] = values[0]
    else:
        grid[asked[0]] = values
    if isinstance(params["node_budget"], str):
        params["node_budget"] = {"path": params["node_budget"]}
    if graph["path"] is not None:
        params["graph"] = graph
    run_shorthand(
        "power-allocation",
        (params.get("graph") or params["positions"])["path"],
        params,
        run,
        replicates,
        grid,
    )


# With --radius there is no graph to name.
next(param for param in allocate.params if param.name == "graph").required = False
