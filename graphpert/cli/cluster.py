"""`graphpert cluster`."""

from typing import Any

import click

from graphpert.cli.reading import graph_options, node_file_option
from graphpert.cli.shorthand import RunOptions, run_options, run_shorthand

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@graph_options
@click.option("--node", "nodes", multiple=True, metavar="ID", help="A seed node. Repeat it for several.")
@node_file_option("nodes-from", "A file that lists the seed nodes.")
@click.option("--together", is_flag=True, help="Find one cluster around all the seed nodes.")
@node_file_option("attributes", "Counts or continuous values: a table with a node column, or a matrix.")
@click.option("--size", type=click.IntRange(1), metavar="N", help="A hint: the number of members.")
@click.option("--volume", type=_POSITIVE, metavar="V", help="Or the members' total number of neighbours.")
@click.option("--mass", type=_POSITIVE, metavar="M", help="Or run just one diffusion, of this mass.")
@click.option(
    "--sink",
    type=click.Choice(["degree", "unit"]),
    help="What a node can hold of --mass.  [default: degree]",
)
@click.option(
    "--rounding",
    type=click.Choice(["sweep", "support"]),
    help="Keep the best prefix of the diffusion's support, or all of it.  [default: sweep]",
)
@click.option(
    "--gamma",
    type=click.FloatRange(0),
    metavar="G",
    help="Weigh edges by exp(−G·distance²) of the raw attributes.",
)
@click.option(
    "--recipe",
    type=click.Choice(["auto", "paper"]),
    help="The paper's method needs a hint, and is less accurate.  [default: auto]",
)
@node_file_option("labels", "True classes, to score the clusters by. They never inform the method.")
@run_options
def cluster(
    graph: dict[str, Any], nodes: tuple[str, ...], together: bool, run: RunOptions, **params: Any
) -> None:
    """Which cluster is this node in?

    Diffuses mass from each seed node, more freely between nodes with similar attributes, and ranks the
    members. Nothing needs choosing, though a size or volume helps.

    \b
    Example:
      graphpert cluster coauthors.csv --node 17 --attributes keywords.npz
    """
    if bool(nodes) == bool(params["nodes_from"]):
        raise click.UsageError("give the seed nodes by either --node or --nodes-from")
    params |= {"nodes": nodes or None, "together": together or None}
    run_shorthand("local-clustering", graph["path"], {"graph": graph, **params}, run)
