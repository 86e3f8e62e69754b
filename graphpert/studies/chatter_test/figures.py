"""The figures of a `chatter-test` run. Of several cells, the most striking graph and log are drawn."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib import dates

from graphpert.chatter.groups import edges_around
from graphpert.chatter.scans import are_new
from graphpert.engine.cells import describe
from graphpert.report.network import draw_network
from graphpert.report.plots import BLACK, BLUE, GREEN, GREY, SKY, VERMILION, Plot, new_plot, sweep
from graphpert.report.text import format_value
from graphpert.studies.chatter_test.study import TestCell, draw_batches, prepared_nulls

if TYPE_CHECKING:
    from graphpert.engine.results import Run

_MOST_POINTS = 1500
_MOST_LABELS = 20
_NULL_NAMES = {
    "degrees": "that keep every degree",
    "fitted": "of the fitted null",
    "given": "of the given null",
}


def figures(run: "Run") -> Iterator[Plot]:
    cells = list(zip(run.summary.to_pylist(), run.cells, strict=True))
    graphs = [(row["pvalue"], cell) for row, cell in cells if cell.params.window is None]
    logs = [(-(row["score"] or 0), cell) for row, cell in cells if cell.params.window is not None]
    if len(graphs) > 1:
        plot, axes = new_plot("pvalues", "Each test's p-value, with two standard errors.", "", "p-value")
        sweep(axes, run.summary, "pvalue", run.varying)
        yield plot
    for ranked, draw in ((graphs, _of_graph), (logs, _of_log)):
        if ranked:
            cell = min(ranked, key=lambda item: item[0])[1]
            yield from draw(run, cell, f" For {describe(cell.varying)}." if len(cells) > 1 else "")


def _result(run: "Run", name: str, cell: TestCell) -> pa.Table:
    table = run.result(name)
    return table.filter(pc.equal(table["cell"], cell.id))


def _of_graph(run: "Run", cell: TestCell, which: str) -> Iterator[Plot]:
    statistics = _result(run, "statistics", cell).to_pylist()
    verdicts = {verdict["null"]: verdict for verdict in _result(run, "nulls", cell).to_pylist()}
    for null, verdict in verdicts.items():
        keys = ("null", "statistic", "color")
        place = next(i for i, row in enumerate(statistics) if all(row[key] == verdict[key] for key in keys))
        values = next(draw_batches(run.rows(cell), slice(place, place + 1))).ravel()
        name = verdict["statistic"].replace("_", " ").capitalize()
        name += "" if verdict["color"] is None else f" in colour {format_value(verdict['color'])[:30]}"
        caption = (
            f"The deciding statistic in {len(values):,} draws {_NULL_NAMES[null]}, and in the observed graph. "
            f"All statistics together give p = {verdict['pvalue']:.3g}.{which}"
        )
        plot, axes = new_plot(f"null-{null}", caption, name, "Draws")
        axes.hist(values, _bins(values), color=BLUE, label="Null draws")
        axes.axvline(statistics[place]["observed"], color=VERMILION, linewidth=2, label="Observed")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        yield plot

    verdict = next(iter(verdicts.values()))
    if verdict["pvalue"] <= cell.params.alpha and verdict["nodes"]:
        graph = prepared_nulls(cell, run.prepared(cell))[0].graph
        names = graph.ids.cast(pa.string())
        group = pc.index_in(pa.array(list(map(str, verdict["nodes"]))), names).to_numpy()
        near = edges_around(graph.source, graph.target, group)[0]
        source, target = (names.take(ends[near]).to_pylist() for ends in (graph.source, graph.target))
        caption = f"The vertices most responsible, with the edges among them and to their neighbours.{which}"
        yield _group(caption, source, target, verdict["nodes"])


def _bins(values: Any) -> Any:
    if (values != np.round(values)).any():
        return 40
    step = np.ptp(values) // 40 + 1  # whole numbers get equally many to a bin
    return np.arange(values.min() - 0.5, values.max() + step, step)


def _of_log(run: "Run", cell: TestCell, which: str) -> Iterator[Plot]:
    rows, alarms = run.rows(cell), _result(run, "alarms", cell)
    windows = rows.read("windows", ["start", "end", "complete", "score", "arcs"])
    start, end, complete, score, arcs = (column.to_numpy().reshape(-1, 3) for column in windows.columns)
    caption = (
        "Each window's score at each order, above the log's traffic. Filled dots survive a shifted origin."
    )
    if len(rows.read("color_windows", ["order"])):
        caption += " An alarm off the curves comes from one colour alone."
    plot, axes = new_plot("timeline", caption + which, "", "Score")
    grid = plot.figure.add_gridspec(2, 1, height_ratios=(3, 1))
    axes.set_subplotspec(grid[0])
    traffic = plot.figure.add_subplot(grid[1], sharex=axes, xlabel="Start of the window (UTC)")
    traffic.set_ylabel("Arcs" if cell.params.directed else "Edges")

    # Of very many windows, the highest of each run is drawn. Lines break at gaps in the log.
    first = np.arange(0, len(start), -(-len(start) // _MOST_POINTS))
    breaks = np.flatnonzero(start[first[1:], 0] > end[first[1:] - 1, 0]) + 1
    when = np.insert(start[first, 0], breaks, start[first[breaks], 0])

    def highest(values: Any) -> Any:
        return np.insert(np.fmax.reduceat(values.astype(float), first), breaks, np.nan)

    for order, color in enumerate((SKY, BLUE, GREEN)):
        axes.plot(when, highest(score[:, order]), color=color, linewidth=1, label=f"Order {order}")
    axes.axhline(cell.params.threshold, color=BLACK, linestyle=":", linewidth=1, label="Threshold")
    old = end[~are_new(run.prepared(cell)["log"]["finish_times"], cell.params.moment("since")), 0]
    if len(old):
        span = dates.date2num([start[0, 0], old[-1]])
        axes.axvspan(*span, color=GREY, alpha=0.2, linewidth=0, label="Not reported")
    shown = alarms[:_MOST_POINTS]
    survives = pc.fill_null(shown["survives_shift"], False).to_numpy()
    for chosen, fill, label in (
        (survives, VERMILION, "Alarm that survives"),
        (~survives, "none", "Other alarm"),
    ):
        if chosen.any():
            x, y = (shown[name].to_numpy()[chosen] for name in ("start", "score"))
            axes.scatter(x, y, s=36, facecolors=fill, edgecolors=VERMILION, zorder=3, label=label)
    if not complete[-1, 0]:
        axes.scatter(
            start[-1:, 0], score[-1:].max(axis=1), marker="x", color=GREY, zorder=3, label="Unfinished"
        )
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, columnspacing=1)
    axes.tick_params(labelbottom=False)
    traffic.fill_between(when, highest(arcs[:, 0]), step="post", color=GREY, linewidth=0)
    traffic.set_ylim(bottom=0)
    traffic.xaxis.set_major_formatter(dates.ConciseDateFormatter(traffic.xaxis.get_major_locator()))
    yield plot

    for alarm in alarms[:1].to_pylist():
        links = rows.read("alarm_links")
        links = links.filter(pc.and_(*(pc.equal(links[key], alarms[key][0]) for key in ("start", "node"))))
        caption = (
            f"The group behind the highest alarm, in the window from {format_value(alarm['start'])}, "
            f"with the links among its members and to their neighbours.{which}"
        )
        source, target = (links[end].cast(pa.string()).to_pylist() for end in ("source", "target"))
        yield _group(caption, source, target, alarm["nodes"])


def _group(caption: str, first: list[str], second: list[str], group: list[Any]) -> Plot:
    """Draw edges between text ids: the group on a ring, and each neighbour outside, near its members."""
    members = [str(node) for node in group[:_MOST_POINTS]]
    number = {name: place for place, name in enumerate(dict.fromkeys([*members, *first, *second]))}
    source, target = (np.array([number[name] for name in ends], np.int64) for ends in (first, second))
    size, n = len(members), len(number)
    inside = (source < size) & (target < size)
    # The first member takes the middle if it is the group's hub.
    degree = np.bincount(np.concatenate((source[inside], target[inside])), minlength=n)
    hub = int(degree[0] >= 2 * np.median(degree[:size]))
    place = np.zeros(n, complex)
    place[hub:size] = np.exp(2j * np.pi * np.arange(size - hub) / max(size - hub, 1))
    pull = np.zeros(n, complex)
    np.add.at(pull, np.maximum(source, target)[~inside], place[np.minimum(source, target)[~inside]])
    turns = np.argsort(np.argsort(np.angle(pull[size:]), kind="stable"))
    place[size:] = 1.8 * np.exp(1j * np.pi * (2 * (turns + 0.5) / max(n - size, 1) - 1))

    plot, axes = new_plot("group", caption)
    positions = np.column_stack((place.real, place.imag))
    draw_network(
        axes,
        n,
        source,
        target,
        positions=positions,
        marked_edges={"Links in the group": inside},
        marked_nodes={"The group": np.arange(size)},
    )
    axes.set_axis_off()
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    for member in range(size if size <= _MOST_LABELS else 1):
        x, y = 1.22 * positions[member] + (0, 0.17 * (member < hub))
        axes.text(
            x, y, format_value(members[member])[:16], fontsize=8, ha="center", va="center", bbox=box, zorder=5
        )
    return plot
