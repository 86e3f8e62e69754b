"""Tests of an observed graph, and scans of event logs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import scipy.sparse as sp

import graphpert as gp
from benchmarks.graphs import heavy_tailed, write_edges
from benchmarks.harness import Case, Timed, command

DAY = 86_400
Counter = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


def make_log(events: int, people: int, days: int, skew: float = 0, topics: int = 0) -> pa.Table:
    """Random mail in order of time. Person i is chosen in proportion to (i + 1)^−skew."""
    random = np.random.default_rng(0)
    share = np.cumsum(np.arange(1.0, people + 1) ** -skew)
    source, target = (
        np.searchsorted(share, random.random(events) * share[-1]).astype(np.int32) for _ in range(2)
    )
    time = 19_000 * DAY + np.sort(random.integers(0, days * DAY, events))
    topic = {"color": random.integers(0, topics, events, np.int8)} if topics else {}
    return pa.table({"time": time, "source": source, "target": target} | topic)


def log_file(scratch: Path, *shape: float) -> Path:
    pyarrow.csv.write_csv(make_log(*shape), scratch / "log.csv")
    return scratch / "log.csv"


def scan_function(log: pa.Table) -> Timed:
    gp.scan_events(make_log(1000, 10, 50), window="1d")
    return Timed(lambda: gp.scan_events(log, window="1d").windows["max_count"].to_numpy(), days_in(log))


def scan_command(path: Path) -> Timed:
    def call() -> np.ndarray:
        out = command("chatter", path, "--time", "time", "--window", "1d")
        return pq.read_table(out / "windows").sort_by("start")["max_count"].to_numpy()

    return Timed(call, days_in(pyarrow.csv.read_csv(path)))


def days_in(log: pa.Table) -> int:
    return int(np.ptp(log["time"].to_numpy() // DAY)) + 1


def count_with_scipy(n: int, low: np.ndarray, high: np.ndarray, dense: bool = False) -> np.ndarray:
    upper = sp.csr_array((np.ones(len(low), np.float32), (low, high)), shape=(n, n))
    step = upper + upper.T + sp.eye_array(n, dtype=np.float32, format="csr")
    if dense:
        upper, step = upper.toarray(), step.toarray()
    counts = [step.sum(axis=1) - 1]
    for reach in (step, (step @ step).astype(bool).astype(np.float32)):
        counts.append(((reach @ upper) * reach).sum(axis=1))
    return np.column_stack(counts)


def count_with_igraph(n: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    import igraph

    graph = igraph.Graph(n, np.column_stack((low, high)))
    degree = np.array(graph.degree())
    triangles = np.rint(
        np.array(graph.transitivity_local_undirected(mode="zero")) * degree * (degree - 1) / 2
    )
    two_steps = [graph.induced_subgraph(near).ecount() for near in graph.neighborhood(order=2)]
    return np.column_stack((degree, degree + triangles, two_steps))


def peer_scan(count: Counter, days: int, log: pa.Table | Path) -> Timed:
    """The first days' counts against running sums, for all arcs and each colour: no reading, expiry or alarms."""
    log = pyarrow.csv.read_csv(log) if isinstance(log, Path) else log
    time, source, target = (log[name].to_numpy() for name in ("time", "source", "target"))
    bounds = np.searchsorted(time, (time[0] // DAY + np.arange(days + 1)) * DAY)
    color = log["color"].to_numpy() if "color" in log.column_names else None

    sums, squares = np.ones((2, max(source.max(), target.max()) + 1, 3))

    def largest(rows: np.ndarray) -> np.ndarray:
        rows = rows[source[rows] != target[rows]]
        people, ends = np.unique(np.stack((source[rows], target[rows])), return_inverse=True)
        pairs = np.sort(ends.min(axis=0) * len(people) + ends.max(axis=0))
        counts = count(len(people), *np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(people)))
        total, squared = sums[people], squares[people]
        ((counts - total / 20) / np.sqrt(np.maximum((squared - total**2 / 20) / 19, 1))).argmax(axis=0)
        sums[people], squares[people] = total + counts, squared + counts**2
        return counts.max(axis=0)

    def call() -> np.ndarray:
        maxima = []
        for day in range(days):
            rows = np.arange(bounds[day], bounds[day + 1])
            maxima.append(largest(rows))
            for topic in () if color is None else np.unique(color[rows]):
                largest(rows[color[rows] == topic])
        return np.concatenate(maxima)

    return Timed(call, days)


def scan_case(shape: str, numbers: tuple[float, ...], days: int, *, whole: bool = False) -> Case:
    """`numbers` are the arguments of `make_log`, and `days` the windows that a peer counts."""
    peers = {"SciPy": partial(peer_scan, count_with_scipy, days)}
    if numbers[1] <= 2000:
        peers["NumPy with BLAS"] = partial(peer_scan, partial(count_with_scipy, dense=True), days)
    if numbers[1] <= 2000 or not numbers[3]:  # igraph takes minutes for one large window with hubs
        peers["igraph"] = partial(peer_scan, count_with_igraph, 1 + days // 10)
    return Case(
        f"scan of a log, {'command' if whole else 'function'}",
        shape,
        (lambda scratch: log_file(scratch, *numbers)) if whole else (lambda _: make_log(*numbers)),
        scan_command if whole else scan_function,
        peers,
        agree=lambda ours, theirs: np.array_equal(ours[: len(theirs)], theirs),
    )


def draws_function(replicates: int, graph: gp.Graph) -> Timed:
    gp.chatter_test(heavy_tailed(300), replicates=1)

    def call() -> float:
        return gp.chatter_test(graph, replicates=replicates).statistics["observed"][0].as_py()

    return Timed(call, replicates)


def draws_command(path: Path) -> Timed:
    return Timed(
        lambda: pq.read_table(command("chatter", path) / "statistics.parquet")["observed"][0].as_py(), 999
    )


def peer_draws(replicates: int, graph: gp.Graph | Path) -> Timed:
    """Two proposed swaps for each edge and the peak closure, with no fitted null and no group."""
    import igraph

    graph = gp.read_graph(graph)
    start = igraph.Graph(graph.n_nodes, np.column_stack((graph.source, graph.target)))
    degree = np.array(start.degree(), float)

    def peak_closure(drawn: igraph.Graph) -> float:
        ends = np.array(drawn.get_edgelist()).T
        spare, squares = (np.bincount(ends.ravel(), (degree[ends[::-1].ravel()] - 1) ** k) for k in (1, 2))
        expected = (spare**2 - squares) / degree.sum() / 2
        found = np.rint(
            np.array(drawn.transitivity_local_undirected(mode="zero")) * degree * (degree - 1) / 2
        )
        found, expected = found[found > expected], expected[found > expected]
        return ((found * np.log(found / expected) - found + expected) / (1 + 0.02 * expected)).max(initial=0)

    def call() -> float:
        for _ in range(replicates):
            drawn = start.copy()
            drawn.rewire(2 * start.ecount())
            peak_closure(drawn)
        return peak_closure(start)

    return Timed(call, replicates + 0.5)


def draws_case(edges: int, mean_degree: int, replicates: int) -> Case:
    return Case(
        "test of one graph, function",
        f"heavy-tailed, {edges:,} edges, mean degree {mean_degree}",
        lambda _: heavy_tailed(edges, mean_degree),
        partial(draws_function, replicates),
        {"igraph": partial(peer_draws, 1 + replicates // 10)},
        agree=np.isclose,
    )


CASES = [
    scan_case("100,000 events, 200 people, 200 windows", (100_000, 200, 200, 0.5), 50),
    scan_case("1,000,000 events, 1,000 people, dense windows", (1_000_000, 1000, 60, 0), 3),
    scan_case("1,000,000 events, hubs, 100 windows", (1_000_000, 50_000, 100, 0.8), 3),
    scan_case("1,000,000 events, 30 colours", (1_000_000, 10_000, 100, 0.3, 30), 3),
    scan_case("1,000,000 events, 20,000 tiny windows", (1_000_000, 100_000, 20_000, 0), 300),
    scan_case("10,000,000 events, 1,000,000 people", (10_000_000, 1_000_000, 100, 0), 5),
    scan_case("3,000,000 events, hubs, 100 windows", (3_000_000, 100_000, 100, 0.7), 1, whole=True),
    draws_case(500, 10, 999),
    draws_case(20_000, 100, 99),
    draws_case(300_000, 10, 29),
    Case(
        "test of one graph, command",
        "heavy-tailed, 20,000 edges",
        lambda scratch: write_edges(heavy_tailed(20_000), scratch / "graph.csv"),
        draws_command,
        {"igraph": partial(peer_draws, 20)},
        agree=np.isclose,
    ),
]
