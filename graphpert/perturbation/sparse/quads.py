"""Four floats in one vector register, for kernels that work on four right-hand sides at once.

Sparse kernels wait for memory, so four columns cost about as much as one. LLVM does not vectorise loops
that short by itself. In a kernel, `load` reads a row of a C-contiguous n × 4 array as a quad, `store` writes
one, `spread` repeats a number, and `+`, `-` and `*` work lane by lane. Rows are not checked or wrapped.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LANE = ir.IntType(32)


class _QuadType(types.Type):
    def __init__(self) -> None:
        super().__init__("graphpert.quad")


@register_model(_QuadType)
class _QuadModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_quad = _QuadType()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [args[1]], source_etype=_VECTOR)


def _is_rows(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float64, 2, "C")


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return (_quad(array, types.intp), emit) if _is_rows(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return (types.void(array, types.intp, _quad), emit) if _is_rows(array) else None


@intrinsic
def spread(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, args[0], _LANE(lane))
        return vector

    return _quad(types.float64), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])

        return _quad(_quad, _quad), emit

    @overload(operation)
    def _(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return lanewise(left, right)

        return apply if left == right == _quad else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
