"""Exponential, normal, gamma and Dirichlet draws for kernels, by Marsaglia and Tsang's methods (2000)."""

import math
from collections.abc import Callable

import numpy as np

from graphpert.graph.core import Floats
from graphpert.jit import kernel
from graphpert.streams import Stream, next_bits, next_uniform

_LAYERS = 256
_EXPONENTIAL_TAIL = 7.69711747013105
_NORMAL_TAIL = 3.654152885361009


def _ziggurat(
    density: Callable[[float], float], inverse: Callable[[float], float], tail: float, tail_area: float
) -> tuple[Floats, Floats]:
    """The widths and lower heights of layers of equal area under a falling density, from the base up."""
    area = tail * density(tail) + tail_area
    widths = [area / density(tail), tail]
    while len(widths) < _LAYERS:
        widths.append(inverse(density(widths[-1]) + area / widths[-1]))
    widths.append(0.0)
    return np.array(widths), np.array([density(width) for width in widths])


_EXPONENTIAL_WIDTH, _EXPONENTIAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x), lambda y: -math.log(y), _EXPONENTIAL_TAIL, math.exp(-_EXPONENTIAL_TAIL)
)
_NORMAL_WIDTH, _NORMAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
    _NORMAL_TAIL,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_TAIL / math.sqrt(2)),
)


@kernel(inline=True)
def next_exponential(stream: Stream) -> float:
    while True:
        bits = next_bits(stream)
        layer = np.int64(bits) & (_LAYERS - 1)
        x = np.int64(bits >> np.uint64(11)) * 2.0**-53 * _EXPONENTIAL_WIDTH[layer]
        if x < _EXPONENTIAL_WIDTH[layer + 1]:
            return x
        uniform = next_uniform(stream)
        if layer == 0:
            return _EXPONENTIAL_TAIL - math.log(uniform)
        low, high = _EXPONENTIAL_HEIGHT[layer], _EXPONENTIAL_HEIGHT[layer + 1]
        if low + uniform * (high - low) < math.exp(-x):
            return x


@kernel(inline=True)
def next_normal(stream: Stream) -> float:
    while True:
        bits = np.int64(next_bits(stream))
        layer = bits & (_LAYERS - 1)
        x = (bits >> 11) * 2.0**-52 * _NORMAL_WIDTH[layer]
        if abs(x) < _NORMAL_WIDTH[layer + 1]:
            return x
        while layer == 0:
            beyond = -math.log(next_uniform(stream)) / _NORMAL_TAIL
            if beyond * beyond < -2 * math.log(next_uniform(stream)):
                return math.copysign(_NORMAL_TAIL + beyond, x)
        low, high = _NORMAL_HEIGHT[layer], _NORMAL_HEIGHT[layer + 1]
        if low + next_uniform(stream) * (high - low) < math.exp(-x * x / 2):
            return x


@kernel
def fill_gamma(stream: Stream, shape: float, out: Floats) -> None:
    """Gamma draws, for a shape of at least 1."""
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    filled = 0
    while filled < len(out):
        t = c * next_normal(stream)
        uniform = next_uniform(stream)
        # The first test is a lower bound on the second that needs no logarithm.
        if uniform * (1 + min(t, 0.0)) < 1 + min(t, 0.0) - 0.75 * d * (t * t) * (t * t) or (
            t > -1 and math.log(uniform) < 3 * d * (math.log1p(t) - t + t * t / 2 - t * t * t / 3)
        ):
            out[filled] = d * (1 + t) * (1 + t) * (1 + t)
            filled += 1


@kernel
def draw_dirichlet(stream: Stream, parameters: Floats, count: int) -> Floats:
    """`count` draws, as columns. They are finite and sum to 1 however small the parameters; a zero gives 0."""
    size = len(parameters)
    out, total = np.zeros((size, count)), np.zeros(count)
    small = False
    for part in range(size):
        shape = parameters[part]
        small |= 0 < shape < 1
        if shape > 0:
            fill_gamma(stream, shape if shape >= 1 else shape + 1, out[part])
    if small:
        # Gamma(a) is Gamma(a + 1)·exp(−E/a), which underflows unless the least exponent is taken out first.
        exponent = np.zeros(size)
        for draw in range(count):
            least = np.inf
            for part in range(size):
                if 0 < parameters[part] < 1:
                    exponent[part] = next_exponential(stream) / max(parameters[part], 1e-300)
                if parameters[part] > 0:
                    least = min(least, exponent[part])
            for part in range(size):
                if exponent[part] > least:
                    out[part, draw] *= math.exp(least - exponent[part])
    for part in range(size):
        for draw in range(count):
            total[draw] += out[part, draw]
    for part in range(size):
        for draw in range(count):
            out[part, draw] /= total[draw]
    return out
