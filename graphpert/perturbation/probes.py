"""Bounds on every edge's secular tail from random probes, for graphs whose factor does not fit.

Let A be L − σI off the known pairs. A guess x on the edge's own two nodes gives the tail the lower bound
q = 2bᵀx − xᵀAx, and what is missing is rᵀA⁻¹r, with r = b − (L − σI)x. For a standard normal g,

    u = rᵀ·A⁻¹·D^½·g   and   v = rᵀ·D^−½·g

are jointly normal with that covariance, and one solve gives u for all edges. The slope of u on v has a
Student interval, and the variance of v is bounded from the degrees.
"""

import numpy as np

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Graph, Indices
from graphpert.jit import kernel
from graphpert.perturbation.secular import Poles
from graphpert.perturbation.solver import MAX_STEPS
from graphpert.perturbation.sparse.blocks import project_out, to_block
from graphpert.perturbation.sparse.conjugate import Operator
from graphpert.perturbation.sparse.quads import LANES

PROBES = 256

# Student's t with 255 degrees of freedom exceeds this with probability below 1e-9.
_STANDARD_ERRORS = 6.25
_CHUNK = 1 << 18


def probe_shift(poles: Poles) -> float:
    """λ₂, where most roots are, unless the unknown eigenvalues come too close to it."""
    return min(poles.lambda2, poles.floor - 1e-3 * poles.lambda2)


def probe_sums(operator: Operator, poles: Poles, count: int, random: np.random.Generator) -> Floats:
    """Σuv, Σu² and Σv² over `count` probes, as a row for each edge."""
    graph, shift, known = operator.graph, probe_shift(poles), to_block(poles.vectors[:, 1:])
    root, guess = np.sqrt(operator.degree)[:, None], _local_guess(graph, operator.degree, shift)
    sums, images = np.zeros((graph.n_edges, 3)), np.empty((2, graph.n_nodes, LANES))
    for _ in range(count // LANES):
        normal = random.standard_normal((graph.n_nodes, LANES))
        solved, residual, plain = np.zeros_like(normal), normal * root, normal / root
        # Each single eigenvector's share of the probe must be resolved, not just the bulk.
        if not operator.descend(solved, residual, shift, known, 0.03 * root.min(), MAX_STEPS)[0]:
            raise ConvergenceError("conjugate gradients did not converge on a probe of the losses")
        project_out(known, solved[None])
        operator.multiply(solved, shift, images[0])
        operator.multiply(plain, shift, images[1])
        _accumulate(graph.source, graph.target, guess, np.hstack([solved, plain, *images]), sums)
    return sums


def tail_bounds(operator: Operator, poles: Poles, sums: Floats) -> tuple[Floats, Floats, Floats]:
    """A lower bound, an estimate and an upper bound of each edge's bᵀA⁻¹b, from all the probes' sums."""
    graph, degree, shift = operator.graph, operator.degree, probe_shift(poles)
    a, b, w = graph.source, graph.target, graph.weight
    xa, xb = _local_guess(graph, degree, shift).T
    ra, rb = 1 - (degree[a] - shift) * xa + w * xb, -1 - (degree[b] - shift) * xb + w * xa
    lower = xa * (1 + ra) + xb * (rb - 1)
    for start in range(0, graph.n_edges, _CHUNK):
        part = slice(start, start + _CHUNK)
        ua, ub = poles.vectors[a[part]], poles.vectors[b[part]]
        along = ua * xa[part, None] + ub * xb[part, None]
        lower[part] -= np.einsum("ij,ij->i", along, 2 * (ua - ub) - along * (poles.values - shift))

    # The two ends push their common neighbours in opposite directions, so leaving those out is a bound.
    around = graph.adjacency.power(2) @ (1 / degree)
    variance = ra**2 / degree[a] + rb**2 / degree[b]
    variance += xa**2 * np.maximum(around[a] - w**2 / degree[b], 0)
    variance += xb**2 * np.maximum(around[b] - w**2 / degree[a], 0)
    uv, uu, vv = sums.T
    slope, scatter = (np.divide(total, vv, out=np.zeros_like(vv), where=vv > 0) for total in (uv, uu))
    slope += _STANDARD_ERRORS * np.sqrt(np.maximum(scatter - slope**2, 0) / (PROBES - 1))
    noise = 1e-13 * (abs(xa) + abs(xb))
    upper = np.maximum(lower + 1.02 * np.maximum(slope, 0) * variance, 0) + noise  # 2% for the inexact solves
    estimate, lower = lower + uv / PROBES, np.maximum(lower - noise, 0)
    return lower, np.clip(estimate, lower, upper), upper


def _local_guess(graph: Graph, degree: Floats, shift: float) -> Floats:
    """The potentials of each edge's ends under a unit current, if all their other neighbours were grounded."""
    rest = np.maximum(degree[np.column_stack([graph.source, graph.target])] - graph.weight[:, None], 0)
    rest = np.maximum(rest - shift, 0.2 * rest) + 1e-15 * graph.weight[:, None]
    share = rest[:, ::-1] / rest.sum(axis=1, keepdims=True)
    return share * [1, -1] / (graph.weight + rest[:, 0] * share[:, 0])[:, None]


@kernel(reorder=True)
def _accumulate(source: Indices, target: Indices, guess: Floats, rows: Floats, sums: Floats) -> None:
    """Each node's row holds its four solved probes, its four plain ones, and the products of L − σI with both."""
    for edge in range(len(source)):
        a, b, xa, xb = source[edge], target[edge], guess[edge, 0], guess[edge, 1]
        uv = uu = vv = 0.0
        for i in range(LANES):
            u = rows[a, i] - rows[b, i] - xa * rows[a, i + 2 * LANES] - xb * rows[b, i + 2 * LANES]
            j = i + LANES
            v = rows[a, j] - rows[b, j] - xa * rows[a, j + 2 * LANES] - xb * rows[b, j + 2 * LANES]
            uv, uu, vv = uv + u * v, uu + u * u, vv + v * v
        sums[edge, 0] += uv
        sums[edge, 1] += uu
        sums[edge, 2] += vv
