"""Uniform, exponential, gamma and Dirichlet draws for kernels, 32 at a time in single precision.

Only operations that IEEE 754 rounds exactly are used, and no system library, so every machine draws the same.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.lanes import Lanes, convert, load, pack, repeat, square_root, store, view, where
from graphpert.streams import next_bits, open_stream

Generators = NDArray[np.uint64]
"""The states of 16 xoshiro256++ generators, as four vectors."""
Singles = NDArray[np.float32]

WIDTH = 32
ALL = 2**WIDTH - 1
GENERATOR_WORDS = 2 * WIDTH

_HALF = WIDTH // 2
_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


@kernel
def seed_generators(generators: Generators, key: int, index: int) -> None:
    stream = open_stream(key, index)
    for word in range(GENERATOR_WORDS):
        generators[word] = next_bits(stream)


@kernel(inline=True)
def load_state(generators: Generators) -> Any:
    """The state as a value, which a loop can keep in registers until it calls `store_state`."""
    return (
        load(generators, 0, _HALF),
        load(generators, _HALF, _HALF),
        load(generators, 2 * _HALF, _HALF),
        load(generators, 3 * _HALF, _HALF),
    )


@kernel(inline=True)
def store_state(generators: Generators, state: Any) -> None:
    for part in range(4):
        store(generators, part * _HALF, state[part])


@kernel(inline=True)
def next_uniforms(state: Any) -> Any:
    """Numbers strictly between 0 and 1, and the next state. Small ones keep 30 bits of resolution."""
    a, b, c, d = state
    mixed, c, d = a + d, c ^ a, d ^ b
    values = convert(view((mixed << 23 | mixed >> 41) + a, np.int32) >> 1 | 1, np.float32) * 2.0**-31
    return where(values < 1 - 2.0**-24, values, 1 - 2.0**-24), (a ^ d, b ^ c, c ^ b << 17, d << 45 | d >> 19)


@kernel(inline=True)
def _log(x: Lanes) -> Lanes:
    """With x = 2ᵏ·y and y within a factor √2 of 1, by the series of log y in s = (y − 1)/(y + 1)."""
    shifted = view(x, np.int32) + ((127 << 23) - _ROOT_HALF_BITS)
    y = view((shifted & (2**23 - 1)) + _ROOT_HALF_BITS, np.float32)
    s = (y - 1) / (y + 1)
    z = s * s
    return convert((shifted >> 23) - 127, np.float32) * _LOG_2 + s * (
        2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9))))
    )


@kernel(inline=True)
def _decay(x: Lanes) -> Lanes:
    """exp(−x) for x ≥ 0, and 0 where that is below 10⁻²⁶."""
    halvings = convert(where(x < 60, x, 60) * (1 / _LOG_2) + 0.5, np.int32)
    r = convert(halvings, np.float32) * _LOG_2 - x
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return where(x < 60, series * view((127 - halvings) << 23, np.float32), 0)


@kernel(inline=True)
def exponential_to_uniform(x: Lanes) -> Lanes:
    """1 − exp(−x), kept below 1."""
    uniform = x * (1 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x * (1 / 120)))))
    if pack(x < 1 / 8) != ALL:
        uniform = where(x < 1 / 8, uniform, 1 - _decay(where(x < 16.7, x, 16.7)))
    return uniform


@kernel
def fill_exponential(generators: Generators, out: Singles) -> None:
    """The length of `out` is a multiple of WIDTH."""
    state = load_state(generators)
    for first in range(0, len(out), WIDTH):
        uniform, state = next_uniforms(state)
        store(out, first, 0 - _log(uniform))
    store_state(generators, state)


@kernel
def fill_gamma(generators: Generators, shape: float, scale: float, out: Singles) -> None:
    """Marsaglia and Tsang's method (2000), for a shape of at least 1. `out` is as for `fill_exponential`."""
    d = shape - 1 / 3
    step, steepness, state = 1 / math.sqrt(9 * d), 1 / (27 * d), load_state(generators)
    for first in range(0, len(out), WIDTH):
        values = repeat(np.float32(-1), WIDTH)
        while pack(values < 0):
            radius, state = next_uniforms(state)
            angle, state = next_uniforms(state)
            trial, state = next_uniforms(state)
            angle = (angle - 0.5) * math.pi
            z = angle * angle
            sine = 1 / 120 - z * (1 / 5040 - z * (1 / 362880 - z * (1 / 39916800)))
            normal = square_root(_log(radius) * -2) * angle * (1 - z * (1 / 6 - z * sine))
            t, fourth = normal * step, (normal * normal) * (normal * normal) * steepness
            # The chance of acceptance is exp(−loss). For small t the series avoids cancellation.
            loss = fourth * (1 / 4 - t * (1 / 5 - t * (1 / 6 - t * (1 / 7 - t * (1 / 8 - t * (1 / 9))))))
            if pack(t * t < 1 / 36) != ALL:
                direct = (t * (1 - t * (1 / 2 - t * (1 / 3))) - _log(1 + t)) * (3 * d)
                loss = where(t * t < 1 / 36, loss, direct)
            accepted = (values < 0) & (t > -1) & (trial < _decay(loss))
            values = where(accepted, (1 + t) * (1 + t) * (1 + t) * (d * scale), values)
        store(out, first, values)
    store_state(generators, state)


@kernel
def fill_dirichlet(generators: Generators, parameters: Floats, out: Singles) -> None:
    """A draw in each column of `out`, whose width is a multiple of WIDTH.

    The draws are finite and sum to 1 however small the parameters are, and a parameter of 0 gives exactly 0.
    """
    parts, count = out.shape
    largest, any_small = 1.0, False
    for shape in parameters:
        largest, any_small = max(largest, shape), any_small or 0 < shape < 1
    for part in range(parts):
        shape = parameters[part]
        fill_gamma(generators, shape + (shape < 1), (shape > 0) / largest, out[part])
    state = load_state(generators)
    exponents, slowest = np.empty(parts * WIDTH, np.float32), 1e-300
    for shape in parameters:
        slowest = max(slowest, min(shape, 1.0))
    for first in range(0, count, WIDTH):
        if any_small:
            # Gamma(a) is Gamma(a + 1)·U^(1/a), which underflows unless the largest power is divided out.
            least = repeat(np.float32(np.inf), WIDTH)
            for part in range(parts):
                shape = parameters[part]
                exponent = repeat(np.float32(np.inf if shape == 0 else 0), WIDTH)
                if 0 < shape < 1:
                    uniform, state = next_uniforms(state)
                    exponent = _log(uniform) * (-slowest / shape)
                store(exponents, part * WIDTH, exponent)
                least = where(exponent < least, exponent, least)
            for part in range(parts):
                power = _decay((load(exponents, part * WIDTH, WIDTH) - least) * min(1 / slowest, 1e30))
                store(out, part * count + first, load(out, part * count + first, WIDTH) * power)
        total = repeat(np.float32(0), WIDTH)
        for part in range(parts):
            total = total + load(out, part * count + first, WIDTH)
        for part in range(parts):
            share = load(out, part * count + first, WIDTH) / total
            store(out, part * count + first, where(share > 1e-18, share, 0))  # subnormal products are slow
    store_state(generators, state)
