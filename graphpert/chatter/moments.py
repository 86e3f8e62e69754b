"""Exact means and covariances of the size and triangle counts.

For the count N of cliques with given colours and any fusion T, Cov(N, T) = E N·(E[T | one such clique] − E T).
Knowing a clique's colours changes only the cliques that overlap it, and it changes its vertices' Dirichlet
distributions into other Dirichlet distributions. So each covariance is a short sum over the ways to overlap.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphpert.chatter.cliques import triangle_class_of_colors
from graphpert.chatter.models import ChatterModel
from graphpert.graph.core import Floats
from graphpert.limits import require_memory

_FLOATS_AT_ONCE = 1 << 21
_MOST_COUNTS_FOR_MATRIX = 250


@dataclass(frozen=True)
class CountMoments:
    """Of the edges by colour, followed by the triangles by class in the order of `clique_classes`."""

    mean: Floats
    covariance: Floats


def count_moments(model: ChatterModel, *, triangles: bool = True) -> CountMoments:
    """The exact mean vector and covariance matrix of a model's counts.

    A fusion with weights w has mean w·mean and variance wᵀ·covariance·w. For the null hypothesis pass
    `model.without_chatter()`.

    Raises:
        InputError: if there are so many colours that the matrix does not fit in memory.
    """
    size = model.n_colors + triangles * math.comb(model.n_colors + 2, 3)
    require_memory(24 * size**2, f"the covariance matrix of {size:,} counts")
    theory = CountTheory(model, triangles)
    return CountMoments(theory.mean, theory.covariance)


def theory_bytes(n_colors: int, triangles: bool) -> int:
    """The most memory that a model and its null need while their moments are used."""
    return 1000 * n_colors ** (2 + triangles)


class CountTheory:
    """A model's moments. A product with the covariance matrix costs K⁴, while the matrix has K⁶ entries."""

    def __init__(self, model: ChatterModel, triangles: bool) -> None:
        if model.n_colors > 16:
            require_memory(
                theory_bytes(model.n_colors, triangles), f"the moments of {model.n_colors:,} colours"
            )
        self._n_colors = model.n_colors
        self._classes = triangle_class_of_colors(model.n_colors) if triangles else None
        self._cliques = [_Cliques(model, q, triangles) for q in range(2, 3 + triangles)]
        self.mean = self._by_class([cliques.expected.sum(axis=0)[None] for cliques in self._cliques])[0]

    @functools.cached_property
    def covariance(self) -> Floats:
        matrix = self._multiply(np.eye(len(self.mean)))
        return (matrix + matrix.T) / 2

    @property
    def is_small(self) -> bool:
        """Whether the whole matrix is cheap."""
        return len(self.mean) <= _MOST_COUNTS_FOR_MATRIX

    def covariance_with(self, weights: Floats) -> Floats:
        """Each count's covariance with the fusion by each row of `weights`."""
        return weights @ self.covariance if self.is_small else self._multiply(weights)

    def _multiply(self, weights: Floats) -> Floats:
        step = max(1, _FLOATS_AT_ONCE // self._cliques[-1].expected.size)
        rows = []
        for first in range(0, len(weights), step):
            size, rest = np.split(weights[first : first + step], [self._n_colors], axis=1)
            triangles = None if self._classes is None else rest[:, self._classes]
            rows.append(self._by_class([each.covariance_with(size, triangles) for each in self._cliques]))
        return np.concatenate(rows)

    def _by_class(self, by_colors: list[Floats]) -> Floats:
        """Join values of edges and of triangles, adding up the orderings of a triangle's colours."""
        rows = len(by_colors[0])
        size = by_colors[0].reshape(rows, -1)
        if self._classes is None:
            return size
        places = self._classes.ravel() + (self._classes[-1, -1, -1] + 1) * np.arange(rows)[:, None]
        return np.hstack([size, np.bincount(places.ravel(), by_colors[1].ravel()).reshape(rows, -1)])


class _Cliques:
    """The edges uv (q = 2) or the triangles uvw (q = 3) of a model.

    Axis i runs over the ways to put these vertices in the two groups, and x and y over the groups of other
    vertices. Axes a, b and c are the colours of uv, uw and vw; an edge's b and c have length 1.
    """

    def __init__(self, model: ChatterModel, q: int, with_triangles: bool) -> None:
        mean, factor, identity = model.mean_latents, model.pair_factors, np.eye(model.n_colors)
        spread = 1 / model.parameters.sum(axis=1) if model.kind == "dirichlet" else np.zeros(2)
        spread = np.minimum(spread, 1e30)[:, None, None]
        groups, ways, others = _placements(model.n - model.m, model.m, q)
        u, v, w = groups[:, 0], groups[:, 1], groups[:, -1]

        # The latents' means once one edge of the vertex is known, [x, a, k], or two, [x, a, b, k].
        after_one = (mean[:, None] + spread * identity) / (1 + spread)
        second_moment = mean[:, :, None] * after_one
        spread = spread / (1 + spread)
        known = after_one[:, :, None]
        if q == 3:
            known = (known + spread[..., None] * identity) / (1 + spread[..., None])
            spread = spread / (1 + spread)

        self.q, self.spread_u, self.known_u, self.known_v = q, spread[u], known[u], known[v]
        self.mean_u, self.second_u = mean[u], second_moment[u]
        self.edge_chance = factor[u, v] * mean[u] * mean[v]
        self.edges_at_u = np.einsum("ix,ixa,xa->ia", others, factor[u], mean)
        self.chance = self.edge_chance[:, :, None, None]
        if with_triangles:
            self.ends = np.einsum("ia,iab,iac->iabc", factor[u, v], second_moment[u], second_moment[v])
            apex = np.einsum("ixb,ixc,xbc->ixbc", factor[u], factor[v], second_moment)
            self.triangles_on_uv = np.einsum("ix,ixbc->ibc", others, apex)
            pairs = others[:, :, None] * (others[:, None] - np.eye(2)) / 2
            spoke = factor[u][..., None] * second_moment
            self.triangles_at_u = np.einsum("ixy,xyc,ixac,iybc->iabc", pairs, factor, spoke, spoke)
            if q == 3:
                self.chance = self.ends * apex[np.arange(len(w)), w][:, None]
        self.expected = self.chance * ways[:, None, None, None]

    def covariance_with(self, size: Floats, triangles: Floats | None) -> Floats:
        """[f, a, b, c]: the covariance of these cliques' count with each fusion f.

        A clique's vertices all act alike once the orderings are added up, and so do its edges: u and uv stand
        for them. The other cliques meet this one in a vertex, meet it in an edge, or are this triangle.
        """
        moved = self.known_u - self.mean_u[:, None, None]
        at_vertex = np.einsum("fk,iabk->fiab", size, moved * self.edges_at_u[:, None, None])
        at_edge = (size[:, None] - (size @ self.edge_chance.T)[..., None])[..., None, None]
        itself: Floats | float = 0.0
        if triangles is not None:
            form = np.einsum("fabc,iabc->fiab", triangles, self.triangles_at_u)
            squares = ((self.known_u @ form[:, :, None]) * self.known_u).sum(axis=-1)
            squares += self.spread_u * np.einsum("fikk,iabk->fiab", form, self.known_u)
            before = np.einsum("fiab,iab->fi", form, self.second_u)[..., None, None]
            at_vertex = at_vertex + squares / (1 + self.spread_u) - before
            form = triangles[:, None] * self.triangles_on_uv[:, None]
            before = np.einsum("fiabc,iabc->fi", form, self.ends)[..., None, None, None]
            at_edge = at_edge + self.known_u @ form @ self.known_v.swapaxes(-1, -2) - before
            if self.q == 3:
                before = np.einsum("fabc,iabc->fi", triangles, self.chance)[..., None, None, None]
                itself = triangles[:, None] - before
        change = self.q * at_vertex[..., None] + math.comb(self.q, 2) * at_edge + itself
        return (self.expected * change).sum(axis=1)


def _placements(ordinary: int, chatterers: int, q: int) -> tuple[NDArray[np.int64], Floats, Floats]:
    """The groups that q vertices can have, the number of cliques that each stands for, and who is left."""
    found = []
    for groups in itertools.product((0, 1), repeat=q):
        inside = sum(groups)
        if ways := math.perm(ordinary, q - inside) * math.perm(chatterers, inside):
            found.append((groups, ways / math.factorial(q), (ordinary - q + inside, chatterers - inside)))
    placed, counts, others = zip(*found or [((0,) * q, 0.0, (0, 0))], strict=True)
    return np.array(placed), np.array(counts), np.array(others, np.float64)
