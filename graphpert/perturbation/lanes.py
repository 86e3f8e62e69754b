"""Several numbers that a kernel treats as one, so that they share each instruction and each index.

Sparse loops do not vectorise along a vector, but draws of one network, or right-hand sides of one system,
differ only in their values. A `Lanes` is an LLVM vector, which compiles to the widest registers that the
processor has. It supports + − * / with another `Lanes` or a number. No operation mixes lanes, so one
lane's result does not depend on its neighbours.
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
"""The width of `load`, `store`, `spread` and `lane_array`. For another, see `accessors`."""

Lanes = Any
"""In annotations. The type exists only inside kernels."""


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(ir.DoubleType(), self.width)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


def _lanewise(lanes: _LanesType, emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code that hands `emit` its arguments as vectors, with a number repeated in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = []
        for value, kind in zip(values, signature.args, strict=True):
            if kind != lanes:
                number = context.cast(builder, value, kind, types.float64)
                first = builder.insert_element(lanes.vector(ir.Undefined), number, ir.IntType(32)(0))
                value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.width)(None))
            vectors.append(value)
        return emit(builder, *vectors)

    return generate


def accessors(width: int) -> tuple[Any, Any, Any]:
    """load(array, row), store(array, row, value) and spread(number), for this many lanes.

    The array is C-contiguous, of floats, with `width` columns. Rows are neither checked nor wrapped.
    """
    lanes = _LanesType(width)

    def is_rows(array: Any) -> bool:
        return (array.dtype, array.ndim, array.layout) == (types.float64, 2, "C")

    def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        return builder.gep(builder.bitcast(data, lanes.vector.as_pointer()), [values[1]])

    @intrinsic
    def load(typing: Any, array: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, *call: Any) -> Any:
            return builder.load(address(context, builder, *call), align=8)

        return (lanes(array, types.intp), generate) if is_rows(array) else None

    @intrinsic
    def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            builder.store(values[2], address(context, builder, signature, values), align=8)

        return (types.void(array, types.intp, lanes), generate) if is_rows(array) else None

    @intrinsic
    def spread(typing: Any, number: Any) -> Any:
        return lanes(types.float64), _lanewise(lanes, lambda builder, vector: vector)

    return load, store, spread


load, store, spread = accessors(LANES)


def _positive(builder: Any, vector: Any) -> Any:
    return builder.fcmp_ordered(">", vector, vector.type(None))


@intrinsic
def if_positive(typing: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` where `test` is above 0, and `otherwise` where it is not or is NaN."""

    def emit(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(_positive(builder, test), then, otherwise)

    return test(test, then, otherwise), _lanewise(test, emit)


@intrinsic
def any_positive(typing: Any, test: Any) -> Any:
    def emit(builder: Any, test: Any) -> Any:
        bits = builder.bitcast(_positive(builder, test), ir.IntType(test.type.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(test), _lanewise(test, emit)


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        prototype, name = ir.FunctionType(value.type, [value.type]), f"llvm.sqrt.v{value.type.count}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), [value])

    return value(value), _lanewise(value, emit)


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, _LanesType) else right
        return lanes(left, right), _lanewise(lanes, emit)

    def apply(left: Any, right: Any) -> Any:
        return operation(left, right)

    def implement(left: Any, right: Any) -> Any:
        return apply if isinstance(left, _LanesType) or isinstance(right, _LanesType) else None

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
    """An empty array of shape (rows, LANES). Each row starts a cache line, which halves the cost of loading it."""
    size = LANES * rows
    buffer = np.empty(size + LANES)
    return buffer[-buffer.ctypes.data // 8 % LANES :][:size].reshape(rows, LANES)
