"""Short vectors for kernels: operators act on every lane at once.

They compile to LLVM's portable vector types, so they use the widest registers that a processor has. They give
the same bits on every processor, except in a kernel with `reorder`, which may fuse a product with a sum.
All have + − * == < >, floats /, and integers & | ^ << >>. Integers compare and shift as unsigned.
A number beside a vector takes the vector's type.
Loads and stores address a C-contiguous array as if it were flat, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from graphpert.jit import kernel

intrinsic: Any = extending.intrinsic  # callers do not pass the `typing` argument that its type demands

Lanes = Any
"""In annotations. The type exists only inside kernels."""


class _Vector(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Vector) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.count))


def _spread(context: Any, builder: Any, value: Any, given: types.Type, lanes: _Vector) -> Any:
    """`value` itself if it is a vector, and otherwise a copy of it in every lane."""
    if given == lanes:
        return value
    zeros = context.get_value_type(lanes)(None)
    first = builder.insert_element(
        zeros, context.cast(builder, value, given, lanes.dtype), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, zeros, ir.VectorType(cgutils.int32_t, lanes.count)(None))


def _first_vector(*given: types.Type) -> Any:
    return next((each for each in given if isinstance(each, _Vector)), None)


def _define(
    operation: Callable[..., Any], on_integers: str, on_floats: str = "", comparison: str = ""
) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        def typer(left: Any, right: Any) -> _Vector | None:
            lanes = _first_vector(left, right)
            return _Vector(types.boolean, lanes.count) if lanes and comparison else lanes

        return typer

    @lower_builtin(operation, _Vector, _Vector)
    @lower_builtin(operation, _Vector, types.Number)
    @lower_builtin(operation, types.Number, _Vector)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _first_vector(*signature.args)
        both = [_spread(context, builder, *each, lanes) for each in zip(args, signature.args, strict=True)]
        instruction = getattr(builder, on_floats if isinstance(lanes.dtype, types.Float) else on_integers)
        return instruction(comparison, *both) if comparison else instruction(*both)


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_",),
    "or": ("or_",),
    "xor": ("xor",),
    "lshift": ("shl",),
    "rshift": ("lshr",),
}.items():
    _define(getattr(operator, f"__{_name}__"), *_instructions)
    _define(getattr(operator, f"__i{_name}__"), *_instructions)
_define(operator.lt, "icmp_unsigned", "fcmp_ordered", "<")
_define(operator.eq, "icmp_unsigned", "fcmp_ordered", "==")
_define(operator.gt, "icmp_unsigned", "fcmp_ordered", ">")


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: _Vector | None = None) -> Any:
    """Of the element that the first two arguments name, or of a vector that starts there."""
    if signature.args[0].layout != "C":
        raise TypeError("lanes need a C-contiguous array")
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    address = builder.gep(start, [index])
    return builder.bitcast(address, context.get_value_type(lanes).as_pointer()) if lanes else address


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    """Call one of LLVM's operations, in its version for the first argument's type."""
    given = args[0].type
    is_vector = isinstance(given, ir.VectorType)
    suffix = f"v{given.count}{given.element.intrinsic_name}" if is_vector else given.intrinsic_name
    function = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function, f"{name}.{suffix}"), args)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` values from `index` on. `count` is a constant."""
    lanes = _Vector(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, lanes), align=1)

    return lanes(array, index, count), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    if lanes.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=1)

    return types.void(array, index, lanes), generate


@intrinsic(prefer_literal=True)
def repeat(typing: Any, value: Any, count: Any) -> Any:
    """`value` in each of `count` lanes. `count` is a constant."""
    lanes = _Vector(types.unliteral(value), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, lanes)

    return lanes(value, count), generate


@intrinsic
def popcount(typing: Any, words: Any) -> Any:
    """The number of set bits in a word, or in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.ctpop", args[0].type, args[0])

    return (words if isinstance(words, _Vector) else types.int64)(words), generate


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
def pack(typing: Any, flags: Any) -> Any:
    """A number whose bit i is lane i of a comparison."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(flags.count)), ir.IntType(64))

    return types.int64(flags), generate


@intrinsic
def where(typing: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where a comparison holds, and elsewhere `otherwise`. One may be a number."""
    lanes = _first_vector(chosen, otherwise)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = zip(args[1:], signature.args[1:], strict=True)
        return builder.select(args[0], *(_spread(context, builder, *each, lanes) for each in choices))

    return lanes(flags, chosen, otherwise), generate


@intrinsic
def square_root(typing: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.sqrt", args[0].type, args[0])

    return values(values), generate


@intrinsic
def convert(typing: Any, values: Any, dtype: Any) -> Any:
    """Signed integers to floats, floats to signed integers (towards 0), or doubles to singles."""
    result = _Vector(dtype.instance_type, values.count)
    from_float, to_float = (isinstance(each.dtype, types.Float) for each in (values, result))
    instruction = ("fptrunc" if to_float else "fptosi") if from_float else "sitofp"

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(result))

    return result(values, dtype), generate


@intrinsic
def view(typing: Any, values: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type."""
    result = _Vector(
        dtype.instance_type, values.count * values.dtype.bitwidth // dtype.instance_type.bitwidth
    )

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(values, dtype), generate


@intrinsic
def gather(typing: Any, array: Any, index: Any, offsets: Any) -> Any:
    """The values at `index` plus each lane of `offsets`, which are not negative."""
    lanes = _Vector(array.dtype, offsets.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, values = _address(context, builder, signature, args), context.get_value_type(lanes)(None)
        for lane in map(cgutils.int32_t, range(lanes.count)):
            offset = builder.zext(builder.extract_element(args[2], lane), cgutils.intp_t)
            values = builder.insert_element(values, builder.load(builder.gep(first, [offset])), lane)
        return values

    return lanes(array, index, offsets), generate


@kernel
def aligned_words(count: int) -> NDArray[np.uint64]:
    """Zeros that start on a cache line, so that no load of eight words straddles two lines."""
    words = np.zeros(count + 8, np.uint64)
    skip = -np.int64(words.ctypes.data) % 64 // 8
    return words[skip : skip + count]
