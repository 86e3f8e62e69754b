"""`graphpert edges`."""

from typing import Any

import click

from graphpert.cli.analyses import analysis_options
from graphpert.cli.reading import graph_options, node_file_option
from graphpert.cli.shorthand import RunOptions, run_options, run_shorthand


@click.command()
@graph_options
@click.option(
    "--clusters", type=click.IntRange(2), metavar="K", help="The K of the centrality p_K.  [default: 2]"
)
@click.option("--first-order", is_flag=True, help="Leave out the exact losses: far quicker on a huge graph.")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Where not all losses can be exact, at least the N highest are.  [default: 1000]",
)
@node_file_option("positions", "The nodes' coordinates, for drawing the network.")
@analysis_options
@run_options
def edges(
    graph: dict[str, Any],
    clusters: int | None,
    first_order: bool,
    top: int | None,
    positions: dict[str, Any] | None,
    analyses: dict[str, Any],
    run: RunOptions,
) -> None:
    """Which links matter most?

    Scores every edge by the exact fall in the algebraic connectivity λ₂ that its loss would cause, and by its
    perturbation centrality. Lists the worst bridges, with the nodes they cut off, and the worst other links.

    \b
    Example:
      graphpert edges grid.csv --positions buses.csv
    """
    exact = False if first_order else None
    params = {"graph": graph, "clusters": clusters, "exact": exact, "top": top, "positions": positions}
    run_shorthand("edge-scores", graph["path"], params | analyses, run)
