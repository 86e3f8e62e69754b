"""How degrees vary in a Dirichlet population: the fit, and two signs of a busy group that no fit can absorb.

With μ = λ / s and s = Σλ, a pair has colour c with probability μ_c², and two pairs at one vertex both have it with
probability μ_c⁴ + δ·μ_c³(1 − μ_c), where δ = 1 / (s + 1) is the dispersion. A busy group raises the fitted δ until
its degrees look ordinary. So the statistics here judge every graph, drawn or observed, by its own spread.
"""

import math

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel

_COUNTING_NOISE = 0.25  # the variance of a Poisson count's square root


def fit_population(
    n: int, ends: NDArray[np.number], squares: NDArray[np.number]
) -> tuple[Floats, Floats, Floats]:
    """μ, δ and `spread`, from the sums of the degrees and of their squares, with colours on the last axis.

    μ matches each colour's density, and δ the number of one-colour paths of two edges. `spread` is the per cent
    by which the variance of each colour's degrees exceeds that of this fit.
    """
    mean = np.sqrt(ends / n / (n - 1))
    excess, slope = (squares - ends) / n / (n - 1) / (n - 2) - mean**4, mean**3 * (1 - mean)
    dispersion = np.clip(excess.sum(axis=-1) / np.maximum(slope.sum(axis=-1), 1e-300), 1e-6, 0.99)
    fitted = dispersion[..., None] * slope
    variance = mean**2 * (1 - mean**2) / (n - 2) + fitted
    return mean, dispersion, 100 * (excess - fitted) / np.maximum(variance, 1e-300)


def degree_shapes(n: int, degrees: Indices) -> tuple[Floats, Floats]:
    """`split` for all edges and then each colour, and `spread` for each colour, from degrees[graph, vertex, colour].

    Of the n vertices, those that have no edge may be left out.
    """
    graphs, _, n_colors = degrees.shape
    split, sums = np.empty((graphs, 1 + n_colors)), np.zeros((2, graphs, 1 + n_colors))
    _fill_shapes(n, degrees, split, sums)
    return split, fit_population(n, *sums[:, :, 1:])[2]


@kernel
def _fill_shapes(n: int, degrees: Indices, split: Floats, sums: Floats) -> None:
    graphs, listed, n_colors = degrees.shape
    counts = np.zeros((1 + n_colors, n), np.int32)
    for graph in range(graphs):
        highest = 0
        for vertex in range(listed):
            total = 0
            for c in range(n_colors):
                counts[1 + c, degrees[graph, vertex, c]] += 1
                total += degrees[graph, vertex, c]
            counts[0, total] += 1
            highest = max(highest, total)
        for layer in range(1 + n_colors):
            counts[layer, 0] += n - listed
            split[graph, layer] = _split(n, counts[layer], highest)
            for degree in range(highest + 1):
                sums[0, graph, layer] += counts[layer, degree] * degree
                sums[1, graph, layer] += counts[layer, degree] * float(degree) ** 2
                counts[layer, degree] = 0


@kernel
def _split(n: int, counts: Indices, highest: int) -> float:
    """The log-likelihood gained by giving the k ≤ n / 2 busiest vertices a mean of their own, at the best k.

    counts[d] vertices have degree d, whose root √(d + 3/8) is taken as normal. Naming the k costs their entropy.
    """
    total = squares = 0.0
    for degree in range(highest + 1):
        total += counts[degree] * math.sqrt(degree + 0.375)
        squares += counts[degree] * (degree + 0.375)
    mean, busy, above, best = total / n, 0, 0.0, -math.log(n) - 1
    for degree in range(highest, 0, -1):
        if counts[degree]:
            busy += counts[degree]
            if 2 * busy > n:
                break
            above += counts[degree] * (math.sqrt(degree + 0.375) - mean)
            between = above * above / busy / (n - busy)
            within = max(squares / n - mean * mean - between, _COUNTING_NOISE)
            entropy = busy * math.log(n / busy) + (n - busy) * math.log(n / (n - busy))
            best = max(best, n / 2 * math.log1p(between / within) - entropy)
    return best
