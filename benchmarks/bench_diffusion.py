"""Flow diffusion and local clustering, beside NetworKit's PageRankNibble and CVXPY."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import graphpert as gp
from benchmarks.harness import Case, Timed, command
from graphpert.diffusion.contextual import draw_attributes
from graphpert.graph import models

Input = dict[str, Any]


def blocks(size: int, count: int, inner: float, outer: float, dimensions: int, separation: float) -> Input:
    """A block model with these expected degrees inside and outside, and Gaussian attributes."""
    graph = models.block_model([size] * count, inner / size, outer / (size * (count - 1))).draw()
    random, classes = np.random.default_rng(0), graph.node_data["block"]
    values = draw_attributes(classes % dimensions, dimensions, separation, "gaussian", random)
    return {"graph": graph, "attributes": values, "size": size}


def reweighted(given: Input) -> gp.Graph:
    """The graph under the paper's kernel."""
    graph, columns = given["graph"], given["attributes"].T.copy()
    distance = sum(np.square(column[graph.source] - column[graph.target]) for column in columns)
    weight = np.exp(-distance / (4 * np.log(graph.n_nodes) ** 1.5))
    return gp.Graph.from_circuits(graph.n_nodes, graph.source, graph.target, weight)


def first_setting(size: int, _scratch: Path) -> Input:
    """The paper's first synthetic setting has blocks of 500. Larger ones keep its degrees."""
    return {"graph": reweighted(blocks(size, 20, 5, 19, 100, 3 * np.log(20 * size))), "size": size}


def for_seeds(count: int, query: Callable[[int], Any]) -> Timed:
    """Time so many queries. The answer is that for node 0."""
    return Timed(lambda: [query(seed) for seed in reversed(range(count))].pop(), count)


def diffusions(given: Input) -> Timed:
    return for_seeds(20, lambda seed: gp.flow_diffusion(given["graph"], {seed: 1.5 * given["size"]}))


def nibbles(given: Input) -> Timed:
    """On the weights of the graph or, where there are attributes, of the paper's kernel."""
    import networkit as nk

    graph = reweighted(given) if "attributes" in given else given["graph"]
    ends = (graph.source.astype(np.int64), graph.target.astype(np.int64))
    network = nk.GraphFromCoo((graph.weight.copy(), ends), n=graph.n_nodes, weighted=True)
    finder = nk.scd.PageRankNibble(network, 0.01, 1 / (1.5 * graph.adjacency[: given["size"]].sum()))
    return for_seeds(3 if given["size"] < 1000 else 1, finder.expandOneCommunity)


def overlap(ours: Any, theirs: Any) -> bool:
    first, second = set(ours), set(theirs)
    return len(first & second) > 0.8 * len(first | second)


def same_support(table: Any, theirs: Any) -> bool:
    return overlap(table["node"].to_numpy()[table["potential"].to_numpy() > 0].tolist(), theirs)


def uneven_grid(decades: float, _scratch: Path) -> Input:
    lattice = models.grid(100).draw()
    weight = 10 ** np.random.default_rng(0).uniform(-decades, 0, lattice.n_edges)
    graph = gp.Graph.from_circuits(lattice.n_nodes, lattice.source, lattice.target, weight)
    return {"graph": graph, "seed": 5050, "mass": 2000.5}


def one_diffusion(given: Input) -> Timed:
    return Timed(lambda: gp.flow_diffusion(given["graph"], {given["seed"]: given["mass"]}))


def quadratic_program(given: Input) -> Timed:
    import cvxpy as cp

    graph = given["graph"]
    room = 1 - given["mass"] * (np.arange(graph.n_nodes) == given["seed"])

    def call() -> Any:
        x = cp.Variable(graph.n_nodes, nonneg=True)
        cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(graph.laplacian)) / 2 + room @ x)).solve(
            cp.CLARABEL
        )
        return x.value

    return Timed(call)


def same_potentials(table: Any, theirs: Any) -> bool:
    return np.allclose(table["potential"], theirs[table["node"]], rtol=1e-3, atol=1e-4 * theirs.max())


def clusters(given: Input, hint: bool) -> Timed:
    clusterer = gp.LocalClusterer(given["graph"], given.get("attributes"))
    size = given["size"] if hint else None
    return for_seeds(10, lambda seed: clusterer.cluster(seed, size=size).nodes)


def preparation(given: Input) -> Timed:
    return Timed(lambda: gp.LocalClusterer(given["graph"], given["attributes"]).uses_attributes)


def as_files(given: Input, seeds: int, scratch: Path) -> Input:
    graph = given["graph"]
    np.savetxt(scratch / "edges.txt", np.column_stack((graph.source, graph.target)), "%d")
    np.save(scratch / "attributes.npy", given["attributes"])
    np.savetxt(scratch / "seeds.txt", np.arange(seeds), "%d")
    return {"folder": scratch, "size": given["size"], "seeds": seeds}


def through_the_command(given: Input, cold: bool = False) -> Timed:
    folder = given["folder"]
    files = ("--attributes", folder / "attributes.npy", "--nodes-from", folder / "seeds.txt")

    def call() -> Any:
        members = gp.open_run(
            command("cluster", folder / "edges.txt", *files, "--size", given["size"], cold=cold)
        )
        return members.table("members")["node"][: given["size"]].to_pylist()

    return Timed(call)


NIBBLE_SCRIPT = """
import sys, numpy as np, networkit as nk
folder, size, seeds = sys.argv[1], *map(int, sys.argv[2:])
(u, v), x = np.loadtxt(f"{folder}/edges.txt", np.int64).T.copy(), np.load(f"{folder}/attributes.npy")
w = np.exp(-np.square(x[u] - x[v]).sum(axis=1) / (4 * np.log(len(x)) ** 1.5))
graph = nk.GraphFromCoo((w, (u, v)), n=len(x), weighted=True)
finder = nk.scd.PageRankNibble(graph, 0.01, 1 / (1.5 * (w[u < size].sum() + w[v < size].sum())))
print(*[finder.expandOneCommunity(seed) for seed in range(seeds)][0])
"""


def nibble_script(given: Input) -> Timed:
    words = [sys.executable, "-c", NIBBLE_SCRIPT, *(str(given[name]) for name in ("folder", "size", "seeds"))]
    return Timed(lambda: [int(word) for word in subprocess.check_output(words).split()])


def paper_blocks(_scratch: Path) -> Input:
    return blocks(500, 20, 5, 19, 100, 3 * np.log(10_000))


NIBBLE = {"NetworKit PageRankNibble, told the volume": nibbles}

CASES = [
    *(
        Case(
            "one flow diffusion",
            shape,
            partial(first_setting, size),
            diffusions,
            NIBBLE,
            same_support,
            target,
        )
        for shape, size, target in (
            ("the paper's first setting: n = 10,000, mass 750", 500, 50),
            ("ten times that: n = 100,000, mass 7,500", 5000, 2),
        )
    ),
    *(
        Case(
            "one flow diffusion",
            f"100 × 100 grid, weights over {decades} decades, mass 2,000",
            partial(uneven_grid, decades),
            one_diffusion,
            {"CVXPY with Clarabel": quadratic_program},
            same_potentials,
        )
        for decades in (2, 6)
    ),
    *(
        Case(
            f"local cluster, {'size' if hint else 'nothing'} given",
            shape,
            make,
            partial(clusters, hint=hint),
            NIBBLE,
            overlap,
        )
        for shape, make in (
            ("n = 10,000, blocks of 500, 100 attributes", paper_blocks),
            (
                "n = 200,000, blocks of 100, no attributes",
                lambda _: {"graph": blocks(100, 2000, 16, 2, 1, 0)["graph"], "size": 100},
            ),
        )
        for hint in (True, False)
    ),
    Case(
        "preparing attributes",
        "n = 100,000, 100 attributes",
        lambda _: blocks(5000, 20, 5, 19, 100, 30),
        preparation,
        {},
    ),
    Case(
        "local clusters, command",
        "n = 10,000, 100 attributes, 300 seeds",
        lambda scratch: as_files(paper_blocks(scratch), 300, scratch),
        through_the_command,
        {"a NetworKit script": nibble_script},
        overlap,
    ),
    *(
        Case(
            "local cluster, command" + ", cold start" * cold,
            "n = 200, 4 attributes, one seed",
            lambda scratch: as_files(blocks(50, 4, 10, 3, 4, 6), 1, scratch),
            partial(through_the_command, cold=cold),
            {},
        )
        for cold in (False, True)
    ),
]
