"""`graphpert chatter`."""

from typing import Any

import click

from graphpert.cli.reading import events_options
from graphpert.cli.shorthand import RunOptions, run_options, run_shorthand


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.strip("[]").split(",")]
    except ValueError:
        raise click.BadParameter("give numbers between commas, such as 60,20,20") from None


def _weights(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, float] | None:
    try:
        return {color: float(weight) for color, weight in (text.rsplit("=", 1) for text in given)} or None
    except ValueError:
        raise click.BadParameter("give a colour and its weight, such as legal=2") from None


@click.command()
@click.option("--window", metavar="LENGTH", help="Scan a log in windows this long, such as 12h, 7d or 1mo.")
@click.option(
    "--origin",
    metavar="DATE",
    help="When the first window starts; earlier rows are dropped.  [default: Mondays, midnight UTC]",
)
@click.option("--history", type=int, metavar="N", help="The previous windows to compare with.  [default: 20]")
@click.option(
    "--threshold", type=float, metavar="SCORE", help="The score that raises an alarm.  [default: 5]"
)
@click.option("--since", metavar="DATE", help="Show only new alarms: give the date of the previous run.")
@click.option("--until", metavar="DATE", help="The log is whole up to this date; later rows are dropped.")
@click.option("--directed", is_flag=True, help="Read a log's rows as arcs from source to target.")
@click.option(
    "--color-weight",
    "weights",
    metavar="COLOR=W",
    multiple=True,
    callback=_weights,
    help="A colour's weight in a log's scan; colours not named then weigh 0.  [default: all alike]",
)
@click.option(
    "--null",
    metavar="L0,L1,...",
    callback=_numbers,
    help="Test one graph against this Dirichlet null: no edge, then each colour.  [default: keep degrees]",
)
@click.option("--n", type=int, metavar="N", help="One graph's number of vertices, if some have no row.")
@click.option("--alpha", type=float, metavar="LEVEL", help="The level of one graph's test.  [default: 0.05]")
@click.option("--replicates", type=int, metavar="R", help="One graph's null draws.  [default: 999]")
@events_options
@run_options
def chatter(events: dict[str, Any], run: RunOptions, replicates: int | None, **params: Any) -> None:
    """Is a small group behaving differently?

    Without --time, EVENTS is one graph, and the answer is a p-value with the vertices responsible. With
    --time and --window it is a log, and the answer is a ranked list of alarms.

    \b
    Examples:
      graphpert chatter graph.csv --color topic
      graphpert chatter mail.csv --time sent --window 7d --directed --since 2024-06-01
    """
    run_shorthand("chatter-test", events["path"], {"events": events, **params}, run, replicates)
