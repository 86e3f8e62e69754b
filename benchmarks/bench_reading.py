"""Reading graphs and event logs. Each answer is the counts of nodes and of edges, or of rows."""

import functools
import operator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.harness import Case, Timed


def random_edges(rows, *, names=False, hubs=False):
    """Ten distinct edges for each node, in no order."""
    random, nodes = np.random.default_rng(1), rows // 10
    source = (nodes * random.random(rows) ** (3 if hubs else 1)).astype(int)
    target = random.integers(0, nodes, rows)
    pair = np.sort((np.minimum(source, target) * nodes + np.maximum(source, target))[source != target])
    pair = random.permutation(pair[np.diff(pair, prepend=-1) > 0])
    ids = pa.array(random.permutation(nodes))
    ids = pc.binary_join_element_wise("user", ids.cast(pa.string()), "") if names else ids
    return pa.table({"source": ids.take(pair // nodes), "target": ids.take(pair % nodes)})


def save(table, path, *, header=False):
    options = pyarrow.csv.WriteOptions(
        include_header=header, delimiter="," if header else " ", quoting_style="none"
    )
    pyarrow.csv.write_csv(table, path, options)
    return str(path)


def edge_list(rows, *, weights=False, **shape):
    def make(folder):
        table = random_edges(rows, **shape)
        if weights:
            table = table.append_column("weight", [np.random.default_rng(2).random(len(table)) + 0.1])
        return save(table, folder / "edges.txt")

    return make


def network(folder):
    import networkx as nx

    edges = random_edges(50_000).to_pydict()
    graph = nx.Graph()
    graph.add_edges_from(zip(*edges.values(), strict=True), weight=1.5)
    return graph


def written_by_networkx(form):
    def make(folder):
        import networkx as nx

        getattr(nx, f"write_{form}")(network(folder), path := str(folder / f"graph.{form}"))
        return path

    return make


def event_log(folder):
    table, random = random_edges(500_000, names=True, hubs=True), np.random.default_rng(3)
    times = pa.array(random.integers(16 * 10**8, 17 * 10**8, len(table)), pa.timestamp("s"))
    topics = pa.array(["sales", "legal", "travel"]).take(random.integers(0, 3, len(table)))
    return save(
        table.append_column("time", times).append_column("color", topics), folder / "log.csv", header=True
    )


def ours(source):
    from graphpert import read_graph

    read_graph([(0, 1)])

    def call():
        graph = read_graph(source)
        return graph.n_nodes, graph.n_edges

    return Timed(call)


def networkx_reads(form, **options):
    def contender(path):
        import networkx as nx

        kept = []  # freeing a large graph takes seconds, and is no part of reading it

        def call():
            kept.append(graph := getattr(nx, f"read_{form}")(path, **options))
            return len(graph), sum(map(len, graph._adj.values())) // 2

        return Timed(call)

    return contender


def igraph_reads(path, form, **options):
    import igraph

    def call():
        graph = getattr(igraph.Graph, f"Read_{form}")(path, **options)
        return graph.vcount(), graph.ecount()

    return Timed(call)


def networkit_reads(path):
    import networkit

    def call():
        graph = networkit.graphio.EdgeListReader(" ", 0).read(path)
        return graph.numberOfNodes(), graph.numberOfEdges()

    return Timed(call)


def networkx_converts(graph):
    import networkx as nx

    return Timed(lambda: (len(graph), nx.to_scipy_sparse_array(graph).nnz // 2))


def our_events(path):
    from graphpert import read_events

    def call():
        events = read_events(path, time="time")
        return events.n_nodes, len(events.colors), int(events.time.astype("datetime64[s]").astype(int).sum())

    return Timed(call)


def pandas_events(path):
    import pandas as pd

    def call():
        log = pd.read_csv(path, engine="pyarrow")
        _, ids = pd.factorize(pd.concat([log.source, log.target]), sort=True)
        _, colors = pd.factorize(log.color, sort=True)
        return len(ids), len(colors), int(log.time.astype("datetime64[s]").astype(int).sum())

    return Timed(call)


def reading(shape, make, peers, target=2, work="reading an edge list"):
    return Case(work, shape, make, ours, peers, operator.eq, target)


INTEGERS = {"NetworkX": networkx_reads("edgelist", nodetype=int, data=False)}
NAMES = {"NetworkX": networkx_reads("edgelist", data=False)}

CASES = [
    reading("5,000 rows", edge_list(5000), INTEGERS),
    reading("1,000,000 rows, integer ids", edge_list(10**6), INTEGERS, 10),
    # NetworkX takes a minute at this size, so it reads only the text ids, where graphpert leads by less.
    reading("10,000,000 rows, integer ids, compiled peer", edge_list(10**7), {"NetworKit": networkit_reads}),
    reading("10,000,000 rows, text ids", edge_list(10**7, names=True), NAMES, 10),
    reading(
        "1,000,000 rows, text ids, hubs, weights",
        edge_list(10**6, names=True, hubs=True, weights=True),
        {"NetworkX": networkx_reads("weighted_edgelist")},
        10,
    ),
    reading(
        "1,000,000 rows, integer ids, compiled peers",
        edge_list(10**6),
        {
            "igraph": functools.partial(igraph_reads, form="Edgelist", directed=False),
            "NetworKit": networkit_reads,
        },
    ),
    reading(
        "1,000,000 rows, text ids, compiled peer",
        edge_list(10**6, names=True),
        {"igraph": functools.partial(igraph_reads, form="Ncol", directed=False)},
    ),
    *(
        reading(
            "50,000 edges",
            written_by_networkx(form.lower()),
            {"NetworkX": networkx_reads(form.lower())},
            work=f"reading {form}",
        )
        for form in ("GraphML", "GML")
    ),
    reading("50,000 edges", network, {"NetworkX": networkx_converts}, work="converting a NetworkX graph"),
    Case(
        "reading an event log",
        "500,000 rows",
        event_log,
        our_events,
        {"pandas": pandas_events},
        operator.eq,
        1,
    ),
]
