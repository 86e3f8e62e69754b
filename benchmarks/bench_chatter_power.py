"""Chatter simulations, clique counts and exact moments, beside NumPy with BLAS and igraph."""

import itertools
import math
from functools import partial

import numpy as np
import pyarrow as pa
import tomli_w

import graphpert as gp
from benchmarks.harness import Case, Timed, command

FUSIONS = ["size", "triangles"]


def _classes(n_colors):
    """[a, b, c]: a triangle's class."""
    table = np.empty((n_colors,) * 3, int)
    for place, colors in enumerate(itertools.combinations_with_replacement(range(n_colors), 3)):
        for order in itertools.permutations(colors):
            table[order] = place
    return table


def _latents(rng, p, graphs):
    """[graph, colour, vertex], alternately null and chatter."""
    n, m = p["n"], p["m"]
    latents = rng.dirichlet(p["null"], (graphs, n))
    latents[1::2, n - m :] = rng.dirichlet(p["alternative"], (graphs // 2, m))
    return np.ascontiguousarray(latents[..., 1:].transpose(0, 2, 1), np.float32)


def _blas_counts(p, replicates):
    """Batches that fit the cache, float32, and one product of triangular matrices for each pair of colours."""
    rng, n = np.random.Generator(np.random.SFC64(1)), p["n"]
    n_colors, batch = len(p["null"]) - 1, max(2, 40_000 // n**2 * 2)
    classes, lower = _classes(n_colors), 2 * np.tri(n, dtype=np.float32)
    maxima = "scan" in p["statistics"]
    rows = []
    for _ in range(2 * replicates // batch):
        x = _latents(rng, p, batch)
        left = rng.random((batch, n, n), np.float32)
        left += lower  # so that only pairs u < v are joined
        planes, before = np.empty((batch, n_colors, n, n), np.float32), False
        for c in range(n_colors):
            left -= x[:, c, :, None] * x[:, c, None, :]
            joined = left < 0
            planes[:, c], before = joined ^ before, joined
        flat = planes.reshape(batch, n_colors, -1)
        triangles = np.zeros((batch, math.comb(n_colors + 2, 3)))
        for a, b in itertools.product(range(n_colors), repeat=2):
            paths = (planes[:, a] @ planes[:, b]).reshape(batch, -1, 1)
            triangles[:, classes[a, b]] += (flat @ paths)[..., 0]
        if maxima:
            upper = planes.sum(axis=1)
            closed = upper + upper.transpose(0, 2, 1) + np.eye(n, dtype=np.float32)
            closed.sum(axis=2).max(axis=1), np.einsum("gij,gij->gi", closed @ upper, closed).max(axis=1)
        rows.append(np.hstack([flat @ np.ones(n * n, np.float32), triangles]))
    return np.vstack(rows)[::2]


def _sparse_pairs(rng, n, p):
    """An Erdős–Rényi graph's pairs, by geometric skipping."""
    pairs = n * (n - 1) // 2
    places = np.cumsum(rng.geometric(p, int(pairs * p + 6 * math.sqrt(pairs * p)) + 9)) - 1
    places = places[: places.searchsorted(pairs)]
    high = ((1 + np.sqrt(1 + 8 * places)) / 2).astype(int)
    return places - high * (high - 1) // 2, high


def _sparse_edges(rng, p, x):
    """Candidates at the highest probability, thinned by NumPy."""
    bound = min(float((x * x).sum(axis=0).max()), 1)
    low, high = _sparse_pairs(rng, p["n"], bound)
    left, color = rng.random(len(low), np.float32) * np.float32(bound), np.zeros(len(low), np.int8)
    for row in x:
        left -= row[low] * row[high]
        color += left >= 0
    kept = np.flatnonzero(color < len(x))
    return low[kept], high[kept], color[kept]


def _igraph_triangles(n, low, high, color, classes):
    """Edges come in the order of (high, low)."""
    import igraph

    graph = igraph.Graph(n, zip(low.tolist(), high.tolist(), strict=True))
    corners = np.fromiter(itertools.chain.from_iterable(graph.list_triangles()), int).reshape(-1, 3)
    u, v, w = np.sort(corners).T
    keys = high * n + low
    sides = tuple(color[keys.searchsorted(b * n + a)] for a, b in ((u, v), (u, w), (v, w)))
    return np.bincount(classes[sides].ravel(), minlength=classes.max() + 1)


def _igraph_counts(p, replicates):
    rng, n = np.random.Generator(np.random.SFC64(1)), p["n"]
    n_colors = len(p["null"]) - 1
    classes, rows = _classes(n_colors), []
    for _ in range(replicates):
        for x in _latents(rng, p, 2):
            low, high, color = _sparse_edges(rng, p, x)
            size = np.bincount(color, minlength=n_colors)
            rows.append(np.hstack([size, _igraph_triangles(n, low, high, color, classes)]))
    return np.array(rows)[::2]


def _igraph_block_counts(p, replicates):
    """The kidney-egg model is a block model, which igraph samples itself."""
    import igraph

    rng, sizes = np.random.default_rng(1), [p["n"] - p["m"], p["m"]]
    null, rows = np.array(p["null"]), []
    classes = _classes(len(null))
    for egg in [null, np.array(p["alternative"])] * replicates:
        graph = igraph.Graph.SBM([[null.sum(), null.sum()], [null.sum(), egg.sum()]], sizes)
        draws = rng.random(graph.ecount())
        color = (np.cumsum(null) / null.sum()).searchsorted(draws)
        inside = graph.es.select(_within=range(sizes[0], p["n"])).indices
        color[inside] = (np.cumsum(egg) / egg.sum()).searchsorted(draws[inside])
        sides = [pair for corners in graph.list_triangles() for pair in itertools.combinations(corners, 2)]
        found = classes[tuple(color[graph.get_eids(sides)].reshape(-1, 3).T)]
        size = np.bincount(color, minlength=len(null))
        rows.append(np.hstack([size, np.bincount(found, minlength=classes.max() + 1)]))
    return np.array(rows)[::2]


def _peer(count, replicates, made):
    return Timed(lambda: count(made["params"], replicates), replicates)


def _write_job(job, scratch):
    path = scratch / "job.toml"
    path.write_text(tomli_w.dumps(job))
    return job | {"path": path}


def _by_command(made):
    cells = math.prod(map(len, made["grid"].values()))
    return Timed(lambda: command("run", made["path"]), made["replicates"] * cells)


def _by_function(made):
    folders = (made["path"].with_name(f"function-{number}") for number in itertools.count())
    return Timed(lambda: gp.run(made["path"], out=next(folders), workers=1).path, made["replicates"])


def _same_means(folder, theirs):
    """The null graphs' mean counts agree within five standard errors."""
    run = gp.open_run(folder)
    table = next(run.rows(run.cells[-1]).batches("replicates", FUSIONS)).slice(0, 4000)
    ours = np.hstack([np.array(table[name].to_pylist()) for name in FUSIONS])[::2]
    error = np.sqrt((ours.var(axis=0) + 1) * (1 / len(ours) + 1 / len(theirs)))
    return bool(np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 5 * error))


def _study(shape, replicates, peers, target, *, ours=_by_command, grid=None, **params):
    params = {"m": 10, "null": [60, 20, 20], "alternative": [40, 20, 40], "statistics": FUSIONS} | params
    params = {key: value for key, value in params.items() if key not in (grid or {})}
    job = {"kind": "chatter-power", "seed": 1, "replicates": replicates, "params": params, "grid": grid or {}}
    counters = {
        "NumPy with BLAS": _blas_counts,
        "igraph": _igraph_counts,
        "igraph block model": _igraph_block_counts,
    }
    return Case(
        f"chatter replicates, {'command' if ours is _by_command else 'function'}",
        shape,
        partial(_write_job, job),
        ours,
        {name: partial(_peer, counters[name], count) for name, count in peers.items()},
        _same_means,
        target,
    )


def _colored_edges(model, _scratch):
    graph = gp.chatter_graph(model, seed=1)
    return pa.table({"source": graph.source, "target": graph.target, "color": graph.color})


def _our_cliques(q, edges):
    return Timed(lambda: dict(gp.clique_counts(edges, q=q)))


def _igraph_cliques(q, edges):
    import igraph

    def count():
        low, high, color = (values.to_numpy().astype(int) for values in edges.columns)
        n, n_colors = high.max() + 1, color.max() + 1
        graph = igraph.Graph(n, zip(low.tolist(), high.tolist(), strict=True))
        found = graph.list_triangles() if q == 3 else graph.cliques(q, q)
        corners = np.sort(np.fromiter(itertools.chain.from_iterable(found), int).reshape(-1, q)).T
        keys = low * n + high
        sides = [color[keys.searchsorted(a * n + b)] for a, b in itertools.combinations(corners, 2)]
        shape = (n_colors,) * len(sides)
        codes, counts = np.unique(np.ravel_multi_index(np.sort(sides, axis=0), shape), return_counts=True)
        classes = np.eye(n_colors, dtype=int)[np.array(np.unravel_index(codes, shape))].sum(axis=0)
        return dict(zip(map(tuple, classes.tolist()), counts.tolist(), strict=True))

    return Timed(count)


def _cliques(q, shape, n, null):
    make = partial(_colored_edges, gp.ChatterModel(n, null))
    peers = {"igraph": partial(_igraph_cliques, q)}
    return Case(f"{q}-clique counts, function", shape, make, partial(_our_cliques, q), peers, dict.__eq__)


def _design(n_colors, _made):
    sizes = itertools.count(100)  # a new model each time, since moments are remembered
    null, alternative = (60, *[4] * n_colors), (40, 24, *[4] * (n_colors - 1))

    def call():
        return gp.approximate_power(gp.ChatterModel(next(sizes), null, alternative, 10), statistic="joint")

    return Timed(call)


BLAS, IGRAPH = "NumPy with BLAS", "igraph"
SPARSE = {"null": [94, 3, 3], "alternative": [80, 4, 16]}

CASES = [
    _study("n = 100, 500,000 replicates", 500_000, {BLAS: 2000, IGRAPH: 300}, 6, n=100),
    _study("n = 100, 40,000 replicates", 40_000, {BLAS: 2000}, 2, ours=_by_function, n=100),
    _study("n = 1,000, 8,000 replicates", 8000, {BLAS: 4, IGRAPH: 4}, 25, n=1000),
    _study("n = 3,000, mean degree 5, 15,000 replicates", 15_000, {IGRAPH: 50}, 20, n=3000, **SPARSE),
    *(
        _study(
            f"n = 4,000, kidney-egg, mean degree {degree}, 20,000 replicates",
            20_000,
            {"igraph block model": 40},
            20,
            n=4000,
            model="kidney-egg",
            null=[degree / 6000, degree / 12_000],
            alternative=[0.1, 0.3],
        )
        for degree in (12, 24)
    ),
    _study(
        "n = 3,000, mean degree 40, 8,000 replicates",
        8000,
        {IGRAPH: 10},
        20,
        n=3000,
        null=[84, 8, 8],
        alternative=[70, 8, 22],
    ),
    _study(
        "n = 3,000, heavy-tailed degrees, 5,000 replicates",
        5000,
        {IGRAPH: 20},
        20,
        n=3000,
        null=[14, 0.5, 0.5],
        alternative=[10, 0.5, 3],
    ),
    _study(
        "n = 1,000,000, mean degree 8",
        2,
        {IGRAPH: 1},
        2,
        n=10**6,
        null=[49_800, 100, 100],
        alternative=[49_600, 100, 300],
    ),
    _study(
        "n = 300, 8 colours",
        5000,
        {BLAS: 4, IGRAPH: 50},
        6,
        n=300,
        null=[10] * 9,
        alternative=[10] * 8 + [20],
    ),
    _study(
        "n = 100, with maximum degree and scan",
        200_000,
        {BLAS: 2000},
        6,
        n=100,
        statistics=[*FUSIONS, "max_degree", "scan"],
    ),
    _study(
        "n = 30, 1,000 cells of 200 replicates",
        200,
        {},
        2,
        n=30,
        grid={"alternative": [[40, 20, x] for x in range(21, 1021)]},
    ),
    _cliques(3, "n = 1,000, 100,000 edges", 1000, (12, 10, 10)),
    _cliques(3, "n = 100,000, 400,000 edges, 20 colours", 100_000, (480, *[1] * 20)),
    _cliques(4, "n = 400, 16,000 edges", 400, (12, 10, 10)),
    _cliques(4, "n = 20,000, heavy-tailed, 3 colours", 20_000, (4, 0.04, 0.04, 0.04)),
    Case("best weights and approximate power, function", "2 colours", str, partial(_design, 2), {}),
    Case("best weights and approximate power, function", "20 colours", str, partial(_design, 20), {}),
]
