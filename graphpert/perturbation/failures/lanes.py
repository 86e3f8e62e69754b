"""Eight numbers that a kernel treats as one, so that eight draws share each instruction and each index.

Sparse loops do not vectorise along a draw, but draws of one network differ only in their values. A `Lanes`
is an LLVM vector, which compiles to the widest registers that the processor has. It supports + − * / with
another `Lanes` or a number. No operation mixes lanes, so a draw's result does not depend on its neighbours.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from graphpert.graph.core import Floats
from graphpert.jit import kernel

LANES = 8

Lanes = Any
"""In annotations. The type exists only inside kernels."""

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a number is repeated in every lane."""
    vectors = []
    for value, kind in zip(values, signature.args, strict=True):
        if kind != _LANES:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: emit(builder, *_vectors(context, builder, *call))


def _row_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """A row of a `lane_array`."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_row_address(context, builder, *call), align=8)

    return _LANES(array, row), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Set a row of a `lane_array`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_address(context, builder, signature, values), align=8)

    return types.void(array, row, _LANES), generate


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _LANES(number), _lanewise(lambda builder, vector: vector)


@intrinsic
def if_positive(typing: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` where `test` is above 0, and `otherwise` where it is not or is NaN."""

    def emit(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", test, _VECTOR(None)), then, otherwise)

    return _LANES(test, then, otherwise), _lanewise(emit)


@intrinsic
def any_positive(typing: Any, test: Any) -> Any:
    def emit(builder: Any, test: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", test, _VECTOR(None)), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(test), _lanewise(emit)


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        prototype = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.sqrt.v{LANES}f64")
        return builder.call(function, [value])

    return _LANES(value), _lanewise(emit)


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        def emit(builder: Any, left: Any, right: Any) -> Any:
            return getattr(builder, instruction)(left, right, flags=("contract",))

        return _LANES(left, right), _lanewise(emit)

    def apply(left: Any, right: Any) -> Any:
        return operation(left, right)

    def implement(left: Any, right: Any) -> Any:
        return apply if _LANES in (left, right) else None

    for function in operators:
        overload(function)(implement)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)


@kernel(inline=True)
def larger(left: Lanes, right: Lanes) -> Lanes:
    return if_positive(left - right, left, right)


@kernel(inline=True)
def reciprocal(value: Lanes) -> Lanes:
    """1 / value, and 0 for 0."""
    return if_positive(value, 1.0 / value, 0.0)


def lane_array(rows: int) -> Floats:
    """Zeros of shape (rows, LANES). Each row starts a cache line, which halves the cost of loading it."""
    size = LANES * rows
    buffer = np.zeros(size + LANES)
    return buffer[-buffer.ctypes.data // 8 % LANES :][:size].reshape(rows, LANES)
