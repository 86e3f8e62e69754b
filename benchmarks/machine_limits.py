"""How far each main kernel is from what one core can do: `python -m benchmarks.machine_limits`.

Bare loops measure the machine's rates, in CPU time. A kernel's limit is the time that the work named in its row
takes at those rates. Nothing else is counted, so a ratio of 1 is seldom within reach.
"""

import re
import tempfile
import time
import timeit
from pathlib import Path

import numba
import numpy as np
import pyarrow.csv
import scipy.sparse as sp
from scipy.sparse.linalg import cg
from threadpoolctl import threadpool_limits

import graphpert as gp
from benchmarks import graphs
from graphpert.chatter import counting, sampling, simulate, variates
from graphpert.diffusion import basin, conjugate, weights
from graphpert.graph import models, pairs
from graphpert.jit import kernel
from graphpert.lanes import aligned_words, load, popcount, repeat, store, total
from graphpert.perturbation.failures import draws, lanczos, layout, operators, solver
from graphpert.perturbation.sparse import conjugate as products
from graphpert.perturbation.sparse import elimination, factor, pattern
from graphpert.streams import next_uniform, open_stream

STEPS = 1 << 20
# Copies and zeroing use wide registers even in scalar code, so only arithmetic counts.
PACKED = r"\bv?(?:(?:fn?m(?:add|sub)\d+|add|sub|mul|div)p[sd]|popcnt[dq]|psadbw)\s.*%([xyz])mm"


@kernel
def random_bits(generators):
    """Each step makes 1,024 bits with the generator of `next_uniforms`."""
    a, b, c, d = variates.load_state(generators)
    kept = a
    for _ in range(STEPS):
        mixed, c, d = a + d, c ^ a, d ^ b
        kept ^= (mixed << 23 | mixed >> 41) + a
        a, b, c, d = a ^ d, b ^ c, c ^ b << 17, d << 45 | d >> 19
    return total(kept)


@kernel
def logarithms(stream):
    kept = 0.0
    for _ in range(STEPS):
        kept += np.log(next_uniform(stream))
    return kept


@kernel
def common_bits(words):
    """Each step takes the AND and popcount of 2,048 bits from the first-level cache."""
    kept = repeat(np.uint64(0), 32)
    for step in range(STEPS):
        at = (step & 31) * 32
        kept += popcount(load(words, at, 32) & load(words, at + 1024, 32))
    return total(kept)


@kernel(reorder=True)
def multiply_adds(values):
    """Each step is 64 multiply-adds, with one operand from the first-level cache."""
    kept, scale = repeat(0.0, 64), values[0]
    for step in range(STEPS):
        kept += load(values, (step & 15) * 64, 64) * scale
    store(values, 64, kept * 0.0)


@kernel
def read_through(words, passes):
    kept = repeat(np.uint64(0), 32)
    for _ in range(passes):
        for at in range(0, len(words) - 31, 32):
            kept += load(words, at, 32)
    return total(kept)


def seconds(function, *args):
    """The least CPU time of a call, over about half a second."""
    timer = timeit.Timer(lambda: function(*args), timer=time.process_time)
    once = min(timer.repeat(2, 1))
    number = 1 + int(0.003 / once)
    return min(timer.repeat(2 + int(0.4 / (once * number)), number)) / number


def bandwidth(footprint):
    """Bytes a second, when this many bytes are read over and over from whichever cache holds them."""
    words, passes = aligned_words(int(footprint) // 8), 1 + int(3e7 / footprint)
    words[:] = 1
    return passes * words.nbytes / seconds(read_through, words, passes)


def registers(compiled, *args):
    """The widest x86 registers that do arithmetic in a kernel. Cached code cannot be read, so this compiles it."""
    options = {key: value for key, value in compiled.targetoptions.items() if key != "nopython"}
    fresh = numba.njit(**options)(compiled.py_func)
    fresh.compile(tuple(map(numba.typeof, args)) or compiled.signatures[0])
    widest = max(re.findall(PACKED, fresh.inspect_asm(fresh.signatures[0])), default="")
    width = {"": "scalar", "x": "128 bits", "y": "256 bits", "z": "512 bits"}[widest]
    return f"`{compiled.__name__}`: {width}"


def show(name, shape, measured, work, limit, *found):
    taken, least = (f"{t * 1e6:.3g} µs" if t < 1e-3 else f"{t * 1e3:.3g} ms" for t in (measured, limit))
    cells = name, shape, taken, f"{least}: {work}", f"{measured / limit:.1f}×", ", ".join(found)
    print(f"| {' | '.join(cells)} |", flush=True)


def chatter(generators, bit_rate, popcount_rate):
    n, colors, shape = 1000, 2, "1,000 vertices, 2 colours, density 0.08"
    model = gp.ChatterModel(n, (60, 20, 20))
    counts, last = simulate._simulate(model, 0, 0, 1, False, (), (), False)
    planes, edges, start = last.planes.copy(), last.edges, last.start
    drawing, work = 32 * n * (n - 1) / 2 / bit_rate, "32 random bits a pair"
    taken = seconds(sampling.draw_planes, generators, n, last.factors, last.right, last.planes)
    show("dense chatter sampling", shape, taken, work, drawing, registers(sampling.draw_planes))

    last.planes[:] = planes
    bits = colors * (colors + 1) / 2 * (n - 1 - edges[1, : counts.size.sum()]).sum()
    taken = seconds(counting.plane_triangles, n, colors, last.planes, edges, start, np.zeros(4, np.int64))
    work = "AND and popcount of a bit for each edge, higher vertex and pair of colours"
    show("triangle counting", shape, taken, work, bits / popcount_rate, registers(counting.plane_triangles))

    taken = seconds(simulate.simulate_counts, model, 0, 0, 100) / 100
    limit, found = drawing + bits / popcount_rate, registers(sampling.list_planes, n, 2, planes, edges, start)
    show("whole chatter replicate", shape, taken, "the two above, but no list of edges", limit, found)


def sparse_pairs(log_rate):
    n = 100_000
    args = open_stream(0, 0), 10 / n, 0, n, 0, n, np.empty((6 * n, 2), np.int32), 0
    taken, limit = seconds(pairs.sample_pairs, *args), pairs.sample_pairs(*args)[1] / log_rate
    shape, work = "100,000 nodes, mean degree 10", "a scalar draw and logarithm an edge"
    show("sparse pair sampling", shape, taken, work, limit, registers(pairs.sample_pairs))


def resistances(fma_rate):
    graph = graphs.mesh(500_000)
    order = pattern.analyse(graph.n_nodes, graph.source, graph.target, 1e12, 1e9)
    shape, factored = "mesh, 500,000 edges, already ordered", factor.factorise(graph, order)
    taken, work = seconds(factor.factorise, graph, order), "h²/2 multiply-adds for a column of height h"
    show("sparse factor", shape, taken, work, order.flops / 2 / fma_rate, registers(elimination.eliminate))
    taken, work = seconds(factored.resistances), "h² multiply-adds a column"
    show("every edge's resistance", shape, taken, work, order.flops / fma_rate, registers(elimination.invert))


def laplacian_product(shape, graph):
    operator, (x, out) = products.Operator(graph), np.ones((2, graph.n_nodes, products.LANES))
    taken = seconds(operator.multiply, x, 0.0, out)
    size = sum(array.nbytes for array in (*operator.lists, x, out))
    work, found = f"one pass over its {size / 1e6:.0f} MB", registers(products._multiply)
    show("Laplacian times 4 vectors", shape, taken, work, size / bandwidth(size), found)


def failures():
    graph = graphs.mesh(10_000)
    shared, chance = solver.FailureSolver(graph), np.full(graph.n_edges, 0.05)
    taken = seconds(lambda: shared.solve(draws.draw_survivors(chance, 0, 0, 64))) / 64
    plan, up = layout.factor_layout(graph, 1e12), draws.draw_survivors(chance, 0, 0, lanczos.LANES)
    space = lanczos.workspace(plan, graph.circuit_weight, 1, 400, False)
    values, vectors = np.empty((len(up), 1)), np.empty((len(up), 0, 1))
    lanczos.solve_draws(plan, space, up, shared.solve(up).member, values, vectors)
    steps, size = np.count_nonzero(space.alpha.any(axis=1)), space.entries.nbytes
    work = f"its factor passes through the cache once, and twice in each of {steps} Lanczos steps"
    args = plan.start, plan.row, space.entries, space.pivots, space.basis[0]
    found = registers(operators.factorise, *args), registers(operators.solve, *args)
    limit = (1 + 2 * steps) * size / len(up) / bandwidth(size)
    show("failure replicate", "mesh, 5,000 nodes, 5% fail", taken, work, limit, *found)


def diffusion():
    graph, mass = models.block_model([5000] * 20, 5 / 5000, 19 / 95_000).draw(), np.array([7500.0])
    pool, source = basin.basin_of(graph, "unit"), np.zeros(1, np.int64)
    query, solved = {0: mass[0]}, pool.diffuse(weights.UNWEIGHTED, source, mass)
    taken = seconds(gp.flow_diffusion, graph, query)
    support = solved.region.node[solved.region.member[: solved.size]]
    inner, steps = graph.laplacian[support][:, support], []
    scale = sp.diags_array(1 / inner.diagonal())
    cg(inner, mass * (support == 0) - 1, rtol=1e-12, M=scale, callback=steps.append)
    size, arcs = 8 * inner.nnz + 32 * len(support), graph.adjacency[support].nnz
    work = f"the support's arcs, {len(steps)} conjugate gradient steps and the result pass through the cache"
    limit = (12 * arcs + len(steps) * size + gp.flow_diffusion(graph, query).nbytes) / bandwidth(size)
    found = registers(conjugate._relax, solved.region, mass, 0.0, 0.0, 0)
    show("flow diffusion", "100,000 nodes in 20 blocks, mass 7,500", taken, work, limit, found)


def reading():
    with tempfile.TemporaryDirectory() as folder:
        path = graphs.write_edges(graphs.heavy_tailed(2_000_000), Path(folder) / "edges.csv")
        limit = seconds(pyarrow.csv.read_csv, path, pyarrow.csv.ReadOptions(use_threads=False))
        taken, work = seconds(gp.read_graph, path), "Arrow's parser alone, which builds no graph"
    show("reading an edge list", "2,000,000 edges, integer ids", taken, work, limit, "no kernel")


def main():
    generators = aligned_words(variates.GENERATOR_WORDS)
    variates.seed_generators(generators, 0, 0)
    bit_rate = 1024 * STEPS / seconds(random_bits, generators)
    log_rate = STEPS / seconds(logarithms, open_stream(0, 0))
    popcount_rate = 2048 * STEPS / seconds(common_bits, aligned_words(2048))
    fma_rate = 64 * STEPS / seconds(multiply_adds, aligned_words(16 * 64).view(np.float64))
    print(
        f"In a nanosecond, one core makes {bit_rate / 1e9:.0f} random bits or {log_rate / 1e9:.2f} scalar draws "
        f"with a logarithm, takes the AND and popcount of {popcount_rate / 1e9:,.0f} bits, does "
        f"{fma_rate / 1e9:.0f} multiply-adds, or reads {bandwidth(5e8) / 1e9:.0f} bytes from memory.\n"
    )
    print("| kernel | input | time | limit, and the work counted | ratio | widest vector arithmetic |")
    print("|---|---|--:|---|--:|---|")
    chatter(generators, bit_rate, popcount_rate)
    sparse_pairs(log_rate)
    resistances(fma_rate)
    laplacian_product("mesh, 3,000,000 edges", graphs.mesh(3_000_000))
    laplacian_product("expander, 3,000,000 edges", graphs.expander(3_000_000))
    failures()
    diffusion()
    reading()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
