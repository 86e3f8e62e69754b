"""Solving a grounded Laplacian system whatever its weights.

The preconditioner is approximate Gaussian elimination (Kyng and Sachdeva 2016): each node's star is replaced
by a random tree on its neighbours. Two things make it indifferent to the range of the weights. It yields the
potential *difference* along each edge, never by subtracting potentials, and BiCGSTAB iterates on masses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphpert.errors import ConvergenceError
from graphpert.graph.core import Floats, Indices
from graphpert.jit import kernel
from graphpert.streams import next_uniform, open_stream


class Factor(NamedTuple):
    """The nodes in order of elimination, each with its star from the lightest edge to the heaviest."""

    order: Indices
    pivot: Floats
    star_start: NDArray[np.int64]
    links: Indices
    """For each edge of a star: its near half, its far node, and the node that the near half moved to."""
    weight: Floats


def solve_grounded(
    ends: Indices, weight: Floats, supply: Floats, allowed: float, each: float = 0.0
) -> Floats:
    """The potentials x with Lx = supply, to a residual of 1-norm `allowed`, or of at most `each` everywhere.

    Edge e joins ends[2e] and ends[2e + 1]. Node len(supply) is the ground, which every node must reach.
    """
    size = len(supply)
    potential, residual = np.zeros(size), supply / allowed

    def settled(residual: Floats) -> bool:
        magnitude = np.abs(residual)
        return bool(magnitude.sum() <= 1 or magnitude.max() * allowed <= each)

    for attempt in range(20):  # BiCGSTAB can break down; it then goes on with a fresh factor
        factor = Factor(*_eliminate(ends, weight, size, open_stream(0, attempt)))
        shadow = direction = residual
        for _ in range(100):
            if settled(residual):
                return potential * allowed
            alignment = shadow @ residual
            first, first_image = _precondition(factor, ends, weight, direction)
            if not (alignment and (slope := shadow @ first_image)):
                break
            step = alignment / slope
            potential, residual = potential + step * first, residual - step * first_image
            if settled(residual):
                return potential * allowed
            second, second_image = _precondition(factor, ends, weight, residual)
            if not (overlap := second_image @ residual):
                break
            damping = overlap / (second_image @ second_image)
            potential, residual = potential + damping * second, residual - damping * second_image
            momentum = (shadow @ residual) / alignment * step / damping
            direction = residual + momentum * (direction - damping * first_image)
    raise ConvergenceError(f"the diffusion did not converge on a support of {size:,} nodes")


@kernel
def _sort_star(links: Indices, weight: Floats, start: int, stop: int) -> None:
    """Shell sort, by weight."""
    gap = stop - start
    while gap > 1:
        gap = max(gap * 4 // 11, 1)
        for k in range(start + gap, stop):
            half, far, value, at = links[3 * k], links[3 * k + 1], weight[k], k
            while at - gap >= start and weight[at - gap] > value:
                links[3 * at], links[3 * at + 1] = links[3 * (at - gap)], links[3 * (at - gap) + 1]
                weight[at] = weight[at - gap]
                at -= gap
            links[3 * at], links[3 * at + 1], weight[at] = half, far, value


@kernel
def _eliminate(
    given_ends: Indices, given_weight: Floats, size: int, stream: NDArray[np.uint64]
) -> tuple[Indices, Floats, NDArray[np.int64], Indices, Floats]:
    ends, live = given_ends.copy(), given_weight.copy()
    first_half, next_half = np.full(size + 1, -1, np.int32), np.empty(len(ends), np.int32)
    degree, seen_at = np.zeros(size + 1, np.int64), np.full(size + 1, -1, np.int64)
    for half in range(len(ends)):
        next_half[half], first_half[ends[half]] = first_half[ends[half]], half
        degree[ends[half]] += 1
    order, pivot, star_start = np.empty(size, np.int32), np.empty(size), np.zeros(size + 1, np.int64)
    links, weight, running = np.empty(3 * len(ends), np.int32), np.empty(len(ends)), np.empty(len(live))
    for node in range(size):
        order[node] = node
    done = 0
    while done < size:  # each pass takes the nodes of low degree
        least, total = len(ends), 0
        for k in range(done, size):
            least, total = min(least, degree[order[k]]), total + degree[order[k]]
        limit = max(2, (least + total // (size - done)) // 2)
        for k in range(done, size):
            node = order[k]
            if degree[node] > limit:
                continue
            order[k], order[done] = order[done], node
            start = stop = star_start[done]
            if start + degree[node] > len(weight):
                links, weight = np.concatenate((links, links)), np.concatenate((weight, weight))
            half = first_half[node]
            while half >= 0:
                if live[half >> 1] > 0:
                    far = ends[half ^ 1]
                    if seen_at[far] < start:
                        seen_at[far] = stop
                    links[3 * stop], links[3 * stop + 1], weight[stop] = half, far, 0.0
                    weight[seen_at[far]] += live[half >> 1]  # parallel edges merge into the first
                    stop += 1
                half = next_half[half]
            _sort_star(links, weight, start, stop)
            star = 0.0
            for t in range(start, stop):
                star += weight[t]
                running[t - start] = star
            for t in range(start, stop):
                half, far = links[3 * t], links[3 * t + 1]
                if weight[t] == 0 or t == stop - 1:
                    live[half >> 1], links[3 * t + 2] = 0.0, far
                    degree[far] -= 1
                    continue
                heavier = star - running[t - start]
                draw, low, high = star - heavier * next_uniform(stream), t + 1, stop - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if running[middle - start] < draw else (low, middle)
                ends[half] = links[3 * t + 2] = partner = links[3 * low + 1]
                next_half[half], first_half[partner] = first_half[partner], half
                live[half >> 1] = weight[t] * (heavier / star)
                degree[partner] += 1
            pivot[done], star_start[done + 1] = star, stop
            done += 1
    return order, pivot, star_start, links, weight


@kernel
def _precondition(factor: Factor, ends: Indices, given: Floats, supply: Floats) -> tuple[Floats, Floats]:
    """The factor's potentials for `supply`, and the net flow that they send out of each node."""
    order, pivot, star_start, links, weight = factor
    size = len(order)
    carried = np.zeros(size + 1)
    for k in range(size):
        carried[order[k]] += supply[order[k]]
        share = carried[order[k]] / pivot[k]
        for t in range(star_start[k], star_start[k + 1]):
            carried[links[3 * t + 1]] += share * weight[t]
    potential, relative, rise = np.zeros(size + 1), np.empty(size + 1), np.zeros(len(given))
    for k in range(size - 1, -1, -1):
        # Work relative to the heaviest neighbour, which the others reach by edges about as heavy as theirs.
        node, start, stop = order[k], star_start[k], star_start[k + 1]
        anchor = links[3 * stop - 2]
        relative[anchor], own = 0.0, carried[node]
        for t in range(stop - 2, start - 1, -1):
            half, far = links[3 * t], links[3 * t + 1]
            relative[far] = (1 - 2 * (half & 1)) * rise[half >> 1] + relative[links[3 * t + 2]]
            own += weight[t] * relative[far]
        own /= pivot[k]
        potential[node] = potential[anchor] + own
        for t in range(start, stop):
            half = links[3 * t]
            rise[half >> 1] = (1 - 2 * (half & 1)) * (relative[links[3 * t + 1]] - own)
    outflow = np.zeros(size + 1)
    for e in range(len(given)):
        outflow[ends[2 * e]] -= given[e] * rise[e]
        outflow[ends[2 * e + 1]] += given[e] * rise[e]
    return potential[:size], outflow[:size]
