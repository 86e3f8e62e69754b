"""Short vectors for kernels: operators act on every lane at once.

They compile to LLVM's portable vector types, so they use the widest registers that a processor has and give
the same bits on all. Loads and stores address an array as if it were flat, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from graphpert.jit import kernel


class Lanes(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.count))


def _spread(context: Any, builder: Any, value: Any, given: types.Type, lanes: Lanes) -> Any:
    """`value` itself if it is a vector, and otherwise a copy of it in every lane."""
    if given == lanes:
        return value
    zeros = context.get_value_type(lanes)(None)
    first = builder.insert_element(
        zeros, context.cast(builder, value, given, lanes.dtype), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, zeros, ir.VectorType(cgutils.int32_t, lanes.count)(None))


def _define(operation: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    """Let `operation` join a vector with another, or with a number on its right."""

    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, right = signature.args
        instruction = getattr(builder, on_floats if isinstance(lanes.dtype, types.Float) else on_integers)
        return instruction(args[0], _spread(context, builder, args[1], right, lanes))


_define(operator.add, "add", "fadd")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: Lanes) -> Any:
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(start, [index]), context.get_value_type(lanes).as_pointer())


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    """Call one of LLVM's operations on integers or vectors of them."""
    given = args[0].type
    suffix = f"v{given.count}{given.element}" if isinstance(given, ir.VectorType) else given
    function = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function, f"{name}.{suffix}"), args)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` values from `index` on. `count` is a constant."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, lanes), align=1)

    return lanes(array, index, count), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=1)

    return types.void(array, index, lanes), generate


@intrinsic(prefer_literal=True)
def repeat(typing: Any, value: Any, count: Any) -> Any:
    """`value` in each of `count` lanes. `count` is a constant."""
    lanes = Lanes(value, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, lanes)

    return lanes(value, count), generate


@intrinsic
def popcount(typing: Any, words: Any) -> Any:
    """The number of set bits in a word, or in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.ctpop", args[0].type, args[0])

    return (words if isinstance(words, Lanes) else types.int64)(words), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of a 64-bit word's lowest set bit, or 64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.cttz", args[0].type, args[0], cgutils.false_bit)

    return types.int64(word), generate


@intrinsic
def total(typing: Any, words: Any) -> Any:
    """The sum of a vector of 64-bit words."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.vector.reduce.add", args[0].type.element, args[0])

    return types.int64(words), generate


@intrinsic
def any_bit(typing: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        nonzero = builder.icmp_unsigned("!=", args[0], args[0].type(None))
        return _call(builder, "llvm.vector.reduce.or", cgutils.bool_t, nonzero)

    return types.boolean(words), generate


@intrinsic
def below(typing: Any, left: Any, right: Any) -> Any:
    """For two vectors of 32 floats: a word whose bit i says whether left[i] < right[i]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered("<", *args), cgutils.int32_t)

    return types.uint32(left, right), generate


@intrinsic
def uniforms(typing: Any, words: Any) -> Any:
    """Two floats in [0, 2³¹) from each random 64-bit word. Small ones keep all 31 bits of resolution."""
    floats = Lanes(types.float32, 2 * words.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = builder.bitcast(args[0], ir.VectorType(cgutils.int32_t, floats.count))
        values = builder.sitofp(builder.and_(halves, halves.type(2**31 - 1)), context.get_value_type(floats))
        largest = values.type(2.0**31 - 128)  # rounding may reach 2³¹ itself
        return builder.select(builder.fcmp_ordered("<", values, largest), values, largest)

    return floats(words), generate


@kernel
def aligned_words(count: int) -> NDArray[np.uint64]:
    """Zeros that start on a cache line, so that no load of eight words straddles two lines."""
    words = np.zeros(count + 8, np.uint64)
    skip = -np.int64(words.ctypes.data) % 64 // 8
    return words[skip : skip + count]
