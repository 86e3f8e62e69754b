"""From high scores to alarms: who is involved, in which colours, and whether the windows' placement matters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.groups import Vertices, densest_group, edges_around
from graphpert.chatter.history import COUNT, NODE, USUAL
from graphpert.chatter.logs import Log
from graphpert.chatter.scores import ALL_COLORS, Scores, Stretch
from graphpert.chatter.windows import Integers, Windows
from graphpert.graph.core import Floats, Indices
from graphpert.graph.events import NO_COLOR

SHIFT = 1 / 7
"""Of a window, each way: a day for weekly windows."""

_MAIN_COLOR_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Links:
    """Some of the arcs that touch a group in its window, those inside it first."""

    tail: Indices
    head: Indices
    color: Indices
    inside: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Alarm:
    """One group in one window, described by the scan that scores it highest."""

    window: int
    score: float
    order: int
    color: int
    node: int
    count: float
    usual: float
    group: Vertices
    colors: list[int]
    """The main colours of the group's new arcs."""
    links: Links
    scans: list[tuple[int, int]] = field(default_factory=list)
    """The colour and order of every scan that found this group."""
    survives: bool | None = None


def find_alarms(stretch: Stretch, together: Scores, by_color: Scores) -> list[Alarm]:
    """The alarms of complete windows without a surge, in order of time."""
    log, found = stretch.log, []
    for scores in (together, by_color):
        eligible = (
            log.windows.complete[scores.window]
            & ~scores.surge
            & ~together.surge[scores.window - stretch.start]
        )
        high = (scores.score > log.settings.threshold) & eligible[:, None]
        found += [_describe(stretch, scores, row, order) for row, order in np.argwhere(high).tolist()]
    return _with_survival(log, _merged(found))


def _describe(stretch: Stretch, scores: Scores, row: int, order: int) -> Alarm:
    arcs, peak = stretch.arcs, scores.peaks[row, order]
    window, color, node = int(scores.window[row]), int(scores.color[row]), int(peak[NODE])
    places, novelty = _unusual_arcs(stretch, window, color, order, node)
    tail, head, colors = arcs.tail[places], arcs.head[places], arcs.color[places]
    group = densest_group(tail, head, novelty)
    group = np.append(node, group[group != node])
    counted = np.isin(tail, group) & np.isin(head, group) & (colors != NO_COLOR)
    amounts = np.bincount(colors[counted], novelty[counted])
    ranked = np.argsort(-amounts, kind="stable")
    main = ranked[amounts[ranked] >= min(_MAIN_COLOR_SHARE * amounts.sum(), amounts.max(initial=0))]

    now = np.arange(*arcs.first[window - stretch.offset :][:2])
    near, inside = edges_around(arcs.tail[now], arcs.head[now], group)
    links = Links(arcs.tail[now[near]], arcs.head[now[near]], arcs.color[now[near]], inside)
    score = scores.score[row, order]
    return Alarm(window, score, order, color, node, peak[COUNT], peak[USUAL], group, main.tolist(), links)


def _unusual_arcs(
    stretch: Stretch, window: int, color: int, order: int, node: int
) -> tuple[Integers, Floats]:
    """The arcs that make up the node's count, and each one's weight times the share of the history that lacks it."""
    log, arcs, row = stretch.log, stretch.arcs, window - stretch.offset
    n, history, directed = len(log.ids), log.settings.history, log.settings.directed
    now, before = np.arange(*arcs.first[row : row + 2]), slice(arcs.first[row - history], arcs.first[row])
    if color != ALL_COLORS:
        now = now[arcs.color[now] == color]
    tail, head = arcs.tail[now], arcs.head[now]
    held = np.zeros(n, bool)
    held[node] = True
    for _ in range(max(order, 1)):
        held[np.concatenate((head[held[tail]], tail[held[head] & (not directed)]))] = True
    now = now[held[tail] & held[head] if order else (tail == node) | ((head == node) & (not directed))]

    earlier = before.start + np.flatnonzero(held[arcs.tail[before]] & held[arcs.head[before]])
    if color != ALL_COLORS:
        earlier = earlier[arcs.color[earlier] == color]
    pairs, old = (arcs.tail[at].astype(np.int64) * n + arcs.head[at] for at in (now, earlier))
    old.sort()
    novelty = 1 - (np.searchsorted(old, pairs, "right") - np.searchsorted(old, pairs)) / history
    return now, novelty * (log.weights[arcs.color[now]] if color == ALL_COLORS else 1)


def _merged(alarms: Sequence[Alarm]) -> list[Alarm]:
    """In order of time, with each alarm absorbing the lower ones of its window that concern the same people."""
    merged: dict[int, list[Alarm]] = {}
    for alarm in sorted(alarms, key=lambda alarm: (alarm.window, -alarm.score)):
        peers = merged.setdefault(alarm.window, [])
        host = next((peer for peer in peers if _overlap(peer, alarm)), None)
        if host is None:
            peers.append(host := replace(alarm, scans=[]))
        host.scans.append((alarm.color, alarm.order))
    return [alarm for peers in merged.values() for alarm in peers]


def _overlap(first: Alarm, second: Alarm) -> bool:
    shared = len(np.intersect1d(first.group, second.group, assume_unique=True))
    return first.node == second.node or 2 * shared >= min(len(first.group), len(second.group))


def _with_survival(log: Log, alarms: Sequence[Alarm]) -> list[Alarm]:
    """Say of each alarm whether it recurs, in its colours and at any order, under both shifts of the origin."""
    verdicts: dict[Alarm, bool | None] = dict.fromkeys(alarms, True)
    for share in (SHIFT, -SHIFT):
        standing = [alarm for alarm in alarms if verdicts[alarm] is not False]
        if standing:
            shifted = log.cut(log.windows.calendar.shifted(share))
            for alarm, recurs in _recurrences(log, shifted, standing):
                verdicts[alarm] = verdicts[alarm] if recurs else recurs
    return [replace(alarm, survives=verdicts[alarm]) for alarm in alarms]


def _recurrences(log: Log, shifted: Windows, alarms: Sequence[Alarm]) -> Iterator[tuple[Alarm, bool | None]]:
    """Whether a shifted window that overlaps the alarm's passes the threshold; None if one cannot be judged."""
    numbers = np.array([alarm.window for alarm in alarms])
    start, end = log.windows.start[numbers], log.windows.end[numbers]
    low, high = np.searchsorted(shifted.end, start, "right"), np.searchsorted(shifted.start, end)
    warm_up = 2 * log.settings.history
    # Alarms whose histories overlap share one scan.
    for run in np.split(np.arange(len(alarms)), np.flatnonzero(low[1:] - high[:-1] > warm_up) + 1):
        stretch = Stretch(log, shifted, low[run[0]], high[run[-1]])
        colors = {color for i in run for color, _ in alarms[i].scans}
        scans = [stretch.together()] if ALL_COLORS in colors else []
        scans += [stretch.by_color()] if colors != {ALL_COLORS} else []
        passed = set()
        for scores in scans:
            over = (scores.score > log.settings.threshold).any(axis=1)
            passed |= set(zip(scores.window[over].tolist(), scores.color[over].tolist(), strict=True))
        for i in run:
            recurs = any(
                (window, color) in passed for window in range(low[i], high[i]) for color, _ in alarms[i].scans
            )
            judged = low[i] >= warm_up and shifted.complete[high[i] - 1] and shifted.end[-1] >= end[i]
            yield alarms[i], recurs or (False if judged else None)
