"""`graphpert failures`."""

import re
from typing import Any

import click

from graphpert.cli.reading import graph_options
from graphpert.cli.shorthand import RunOptions, run_options, run_shorthand


@click.command()
@graph_options
@click.option(
    "--probability",
    "probabilities",
    required=True,
    multiple=True,
    metavar="P",
    help="The probability that each circuit fails, or the edge column that holds it. "
    "Give several, as in 0.01,0.05,0.2, to find where first order stops being accurate.",
)
@click.option(
    "--replicates", type=click.IntRange(1), metavar="R", help="The number of draws.  [default: 1000]"
)
@click.option(
    "--clusters",
    type=click.IntRange(2),
    metavar="K",
    help="Also track λ₂ to λ_K, the drift of their eigenvectors and the change in K spectral clusters.",
)
@run_options
def failures(
    graph: dict[str, Any],
    probabilities: tuple[str, ...],
    replicates: int | None,
    clusters: int | None,
    run: RunOptions,
) -> None:
    """What do random failures do?

    Fails each circuit independently, many times over. Reports how often the network falls apart, the nodes
    cut off, and the exact λ₂ beside first order's prediction.

    \b
    Example:
      graphpert failures grid.csv --probability 0.02 --replicates 5000
    """
    values = [value for text in probabilities for value in _numbers_or_column(text)]
    one, grid = (values[0], None) if len(values) == 1 else (None, {"probability": values})
    params = {"graph": graph, "probability": one, "clusters": clusters}
    run_shorthand("edge-failures", graph["path"], params, run, replicates, grid)


def _numbers_or_column(text: str) -> list[float | str]:
    if re.fullmatch(r"0,\d\d+|0,[2-9]|[\d.,]+ ?%", text):
        raise click.BadParameter(
            f"write a number from 0 to 1 such as 0.05, not {text}", param_hint="--probability"
        )
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        return [text]
