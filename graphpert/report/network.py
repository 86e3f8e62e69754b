"""Drawing a network with coloured edges or nodes, in bounded time and file size.

plot, axes = new_plot("map", "Each link's loss.", "", "")
draw_network(axes, graph.n_nodes, graph.source, graph.target, edge_values=loss, label="Loss of λ₂")
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.path import Path
from numpy.typing import NDArray

from graphpert.report.layout import layout

Floats = NDArray[np.float64]
Selection = NDArray[np.integer] | NDArray[np.bool_]

_GREY = "#b4b9c0"
_ACCENTS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
_MARKERS = "os^Dv"
_EDGE_COLOURS = LinearSegmentedColormap.from_list("edges", ["#aebfce", "#e69f00", "#c4380f", "#4a0a4f"])
_SHADES = 32
_VECTOR_LIMIT = 1500  # more marks than this are stored as an image
_GRID = 400  # marks that coincide on a grid of this many cells a side are drawn once
_INK = 2500  # the total length of lines, in widths of the drawing
_PATH_SEGMENTS = 5000  # the renderer refuses paths that cover too many pixels


def draw_network(
    axes: Axes,
    n_nodes: int,
    source: NDArray[np.integer],
    target: NDArray[np.integer],
    *,
    positions: Floats | None = None,
    edge_values: Floats | None = None,
    node_values: Floats | None = None,
    node_groups: NDArray[np.integer] | None = None,
    marked_edges: Mapping[str, Selection] | None = None,
    marked_nodes: Mapping[str, Selection] | None = None,
    label: str = "",
    log: bool = False,
) -> Floats:
    """Draw the edges `source`–`target` between nodes numbered from 0, and return the n × 2 positions used.

    `edge_values` or `node_values` colour their marks, with the highest on top and a colour bar named `label`.
    With `log` the scale is logarithmic, over at most six decades. NaN is grey. `node_groups` gives nodes one
    colour for each number from 0, and grey for −1. `marked_edges` and `marked_nodes` map a legend entry to
    the numbers, or a mask, of what it highlights. Unless all nodes have `positions`, hops decide them.
    """
    if positions is None or not np.isfinite(positions).all():
        positions = layout(n_nodes, source, target)
        axes.set_axis_off()
    else:
        positions = np.asarray(positions, float)[:, :2]
        axes.set(xlabel=axes.get_xlabel() or "x", ylabel=axes.get_ylabel() or "y")
        axes.grid(False)
    low, extent = positions.min(axis=0), np.ptp(positions, axis=0).max() or 1.0
    cells = ((positions - low) * ((_GRID - 1) / extent)).astype(np.int64) @ (_GRID, 1)
    width = float(np.clip(40 / np.sqrt(len(source) + 1), 0.3, 1.4))
    area = float(np.clip(5000 / n_nodes, 1.5, 45))

    scale = _scale(edge_values, log, _EDGE_COLOURS)
    shade = np.full(len(source), -1) if scale is None else _shades(scale, edge_values)
    shown = _visible_edges(cells[source], cells[target], shade)
    raster = len(shown) > _VECTOR_LIMIT
    for level in np.unique(shade[shown]):
        edges, height = shown[shade[shown] == level], (level + 0.5) / _SHADES
        colour = _GREY if level < 0 else _EDGE_COLOURS(height)
        thickness = width + (2.6 - width) * max(height, 0) ** 4
        _lines(axes, positions[source[edges]], positions[target[edges]], colour, thickness, raster)

    x, y = positions.T
    dots: dict[str, Any] = {"s": area, "linewidths": 0, "zorder": 3, "rasterized": n_nodes > _VECTOR_LIMIT}
    if node_values is not None and (scale := _scale(node_values, log, colormaps["viridis"])):
        shade = _shades(scale, node_values)
        nodes = _topmost(cells, shade)
        colours = scale.get_cmap().with_extremes(under=_GREY)((shade[nodes] + 0.5) / _SHADES)
        axes.scatter(x[nodes], y[nodes], c=colours, **dots)
    elif node_groups is not None:
        nodes = _topmost(cells, node_groups)
        styles = np.where(node_groups[nodes] < 0, -1, node_groups[nodes] % (len(_ACCENTS) * len(_MARKERS)))
        for style in np.unique(styles):
            colour = _GREY if style < 0 else _ACCENTS[style % len(_ACCENTS)]
            marker = _MARKERS[max(style, 0) // len(_ACCENTS)]
            group = nodes[styles == style]
            axes.scatter(x[group], y[group], color=colour, marker=marker, **dots)
    elif n_nodes <= _VECTOR_LIMIT:
        axes.scatter(x, y, color="#555b63", **{**dots, "s": area / 3})

    accents = iter(_ACCENTS * 2)
    for name, chosen in (marked_edges or {}).items():
        first, second, colour = source[chosen], target[chosen], next(accents)
        edges = _visible_edges(cells[first], cells[second], np.zeros(len(first), np.int64))
        thickness = float(np.clip(20 / np.sqrt(len(edges) + 1), width, 2.2))
        _lines(axes, positions[first[edges]], positions[second[edges]], colour, thickness, raster)
        axes.plot([], [], color=colour, linewidth=2.2, label=name)
    for name, chosen in (marked_nodes or {}).items():
        points = positions[chosen][np.unique(cells[chosen], return_index=True)[1]]
        size, many = float(np.clip(1500 / (len(points) + 1), area, 80)), len(points) > _VECTOR_LIMIT
        ring: dict[str, Any] = {"facecolors": "none", "edgecolors": next(accents), "linewidths": 1.5}
        axes.scatter(points[:, 0], points[:, 1], s=size, zorder=4, label=name, rasterized=many, **ring)

    axes.update_datalim([low, positions.max(axis=0)])
    axes.set_aspect("equal", adjustable="datalim")
    axes.autoscale_view()
    if marked_edges or marked_nodes:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    if scale is not None:
        axes.figure.colorbar(scale, ax=axes, label=label, shrink=0.8)
    return positions


def _scale(values: Floats | None, log: bool, colours: Any) -> ScalarMappable | None:
    if values is None or not (known := values[np.isfinite(values)]).size:
        return None
    low, high = known.min(), known.max()
    if high - low <= 1e-9 * abs(high):  # rounding noise must not look like structure
        return ScalarMappable(Normalize(min(2 * high, 0), max(2 * high, 0) if high else 1), colours)
    if log and high > 0:
        return ScalarMappable(LogNorm(max(low, high * 1e-6), high), colours)
    return ScalarMappable(Normalize(low, high), colours)


def _shades(scale: ScalarMappable, values: Any) -> NDArray[np.int64]:
    """Each value's step on the colour scale, or −1 where it is missing."""
    height = np.ma.filled(scale.norm(np.clip(values, *scale.get_clim())), np.nan)
    return np.where(np.isnan(height), -1, np.minimum(height * _SHADES, _SHADES - 1)).astype(np.int64)


def _topmost(places: NDArray[np.int64], level: NDArray[np.integer]) -> NDArray[np.int64]:
    """The highest mark at each place, in ascending order of level."""
    descending = np.argsort(-level, kind="stable")
    return descending[np.sort(np.unique(places[descending], return_index=True)[1])[::-1]]


def _visible_edges(
    first: NDArray[np.int64], second: NDArray[np.int64], shade: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The edges worth drawing between these cells: the highest, and a sample of the rest if ink runs out."""
    edges = _topmost(np.minimum(first, second) * _GRID**2 + np.maximum(first, second), shade)[::-1]
    length = np.hypot(*np.subtract(np.divmod(first[edges], _GRID), np.divmod(second[edges], _GRID))) + 4
    if length.sum() <= _INK * _GRID:
        return edges
    chance = np.random.default_rng(0).random(len(edges))
    order = np.lexsort((chance, -shade[edges]))
    highest = np.zeros(len(edges), bool)
    highest[order[np.cumsum(length[order]) < _INK * _GRID / 4]] = True
    return edges[highest | (chance < 0.75 * _INK * _GRID / length.sum())]


def _lines(axes: Axes, starts: Floats, ends: Floats, colour: Any, width: float, raster: bool) -> None:
    vertices = np.stack((starts, ends), axis=1).reshape(-1, 2)
    codes = np.tile([Path.MOVETO, Path.LINETO], len(starts))
    step = 2 * _PATH_SEGMENTS
    paths = [Path(vertices[at : at + step], codes[at : at + step]) for at in range(0, len(codes), step)]
    lines = PathCollection(
        paths, facecolors="none", edgecolors=[colour], linewidths=width, capstyle="round", rasterized=raster
    )
    lines.set_snap(False)
    axes.add_collection(lines, autolim=False)
