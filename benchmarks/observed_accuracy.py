"""The false-alarm rates and powers that docs/chatter.md states: `python -m benchmarks.observed_accuracy [logs]`."""

import itertools
import sys
from collections.abc import Callable

import networkx as nx
import numpy as np
import pyarrow as pa

import graphpert as gp
from benchmarks.bench_observed import make_log
from graphpert.chatter.models import ChatterModel
from graphpert.chatter.simulate import draw_graph

GRAPHS, DRAWS, LEVEL, N = 500, 99, 0.05, 500
NULL = (60, 20, 20)

Sample = Callable[[np.random.Generator], tuple[object, set[int]]]


def with_hubs(random: np.random.Generator, exponent: float = 2.5, exact: bool = True) -> np.ndarray:
    """Power-law degrees. Odds in proportion to w_u·w_v make graphs of equal degrees exactly equally likely."""
    weight = np.arange(1.0, N + 1) ** (-1 / (exponent - 1))
    product = np.outer(weight, weight) * 8 * N / weight.sum() ** 2
    return np.argwhere(np.triu(random.random((N, N)) < (product / (1 + product) if exact else product), 1))


def table(random: np.random.Generator, edges: np.ndarray, colors: int = 1) -> pa.Table:
    return pa.table(
        {"source": edges[:, 0], "target": edges[:, 1], "color": random.integers(0, colors, len(edges))}
    )


def planted(size: int, density: float) -> Sample:
    def sample(random: np.random.Generator) -> tuple[object, set[int]]:
        group = random.choice(N, size, replace=False)
        pairs = np.array(list(itertools.combinations(group, 2)))
        return table(random, np.vstack((with_hubs(random), pairs[random.random(len(pairs)) < density]))), set(
            group
        )

    return sample


def from_model(m: int, alternative: tuple[int, ...]) -> Sample:
    model = ChatterModel(100, NULL, alternative, m)
    return lambda random: (draw_graph(model, 1, int(random.integers(2**62))), set(range(100 - m, 100)))


def report_graphs(name: str, sample: Sample, graphs: int = GRAPHS, **options: object) -> None:
    random, rejected, fitted, shares = np.random.default_rng(0), 0, 0, []
    for seed in range(graphs):
        graph, group = sample(random)
        result = gp.chatter_test(graph, replicates=DRAWS, seed=seed, **options)
        rejected += result.pvalue <= LEVEL
        fitted += result.fitted is not None and result.fitted.pvalue <= LEVEL
        if group and result.pvalue <= LEVEL:
            right = len(group.intersection(result.nodes))
            shares.append((right / len(result.nodes), right / len(group)))
    named = "{:.2f} | {:.2f}".format(*np.mean(shares, axis=0)) if shares else "|"
    print(f"| {name} | {graphs} | {rejected / graphs:.3f} | {fitted / graphs:.3f} | {named} |", flush=True)


def graphs() -> None:
    print("| graphs | tried | rejected | by the fitted null | precision | recall |")
    report_graphs("random given power-law degrees", lambda r: (table(r, with_hubs(r)), set()))
    report_graphs("the same, 3 colours", lambda r: (table(r, with_hubs(r), 3), set()))
    report_graphs("Chung–Lu, exponent 2.5", lambda r: (table(r, with_hubs(r, 2.5, False)), set()))
    report_graphs("Chung–Lu, exponent 2.1", lambda r: (table(r, with_hubs(r, 2.1, False)), set()))
    report_graphs(
        "Barabási–Albert", lambda r: (nx.barabasi_albert_graph(N, 4, int(r.integers(2**31))), set())
    )
    for size, density in ((6, 1), (10, 0.6), (20, 0.3)):
        report_graphs(f"{size} vertices joined with probability {density}", planted(size, density), 200)
    chatter = ((0, NULL), (10, (40, 20, 40)), (10, (20, 20, 60)))
    for (m, alternative), options in itertools.product(chatter, ({}, {"null": NULL})):
        report_graphs(
            f"{m} vertices from {alternative}, {options}", from_model(m, alternative), 1000, **options
        )


def report_logs(name: str, *shape: float) -> None:
    log = make_log(*shape)
    for directed in (True, False):
        scan = gp.scan_events(log, window="1d", directed=directed)
        scored = len(scan.windows.filter(scan.windows["complete"])["score"].drop_null()) // 3
        surviving = scan.alarms["survives_shift"].to_pylist().count(True)
        print(
            f"| {name} | {directed} | {100 * len(scan.alarms) / scored:.1f} | {100 * surviving / scored:.1f} |"
        )


def logs() -> None:
    print("| steady random log | directed | alarms in 100 windows | surviving |")
    for name, people, skew, topics in (
        ("200 people, alike", 200, 0, 0),
        ("200 people, with hubs", 200, 0.7, 0),
        ("the same, 3 colours", 200, 0.7, 3),
        ("the same, 30 colours", 200, 0.7, 30),
        ("5,000 people, with hubs", 5000, 0.7, 0),
    ):
        report_logs(name, 1041 * 2 * people // (1 if people < 1000 else 5), people, 1041, skew, topics)


if __name__ == "__main__":
    logs() if sys.argv[1:] == ["logs"] else graphs()
