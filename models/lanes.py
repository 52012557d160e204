"""A short float32 vector type for numba, held in SIMD registers.

Factor models do billions of operations on vectors of 8 to 100 numbers. numba's loop vectoriser
spends longer on set-up than on work at that length, so these map straight to LLVM's vectors.
The width is the length of a tuple, which numba knows when it compiles.
"""

import inspect
import operator
import sys
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from ratecraft.features import jit as compiling

intrinsic: Any = extending.intrinsic  # callers pass values, not the types that it is declared with
_FLOAT = ir.FloatType()
_INDEX = ir.IntType(32)
_FLAGS = ("contract", "nsz")


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that uses lanes, under a cache name that changes with this file."""
    function.__qualname__ += f"_{zlib.crc32(inspect.getsource(sys.modules[__name__]).encode())}"
    return compiling.jit(function)


def aligned(rows: int, width: int) -> np.ndarray:
    """Zeros whose rows start on cache lines."""
    buffer = np.zeros(rows * width + 16, np.float32)
    first = -buffer.ctypes.data % 64 // 4
    return buffer[first : first + rows * width].reshape(rows, width)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    first = builder.gep(data, [builder.mul(row, row.type(width))])
    return builder.bitcast(first, ir.VectorType(_FLOAT, width).as_pointer())


def _is_table(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, row: Any, width: Any) -> Any:
    """Row ``row`` of a C-ordered float32 array whose rows have ``len(width)`` numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, len(width))
        return builder.load(address, align=4)

    return (Lanes(len(width))(array, row, width), generate) if _is_table(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes.width)
        builder.store(arguments[2], address, align=4)

    return (types.void(array, row, lanes), generate) if _is_table(array) else None


@intrinsic
def prefetch(_: Any, array: Any, row: Any, width: Any) -> Any:
    """Start to bring a row into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, len(width))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [builder.bitcast(address, cgutils.voidptr_t), *map(_INDEX, (1, 3, 1))])

    return types.void(array, row, width), generate


@intrinsic
def zeros(_: Any, width: Any) -> Any:
    vector = ir.VectorType(_FLOAT, len(width))
    return Lanes(len(width))(width), lambda *_: ir.Constant(vector, None)


@intrinsic
def all_but_first(_: Any, width: Any) -> Any:
    """A zero, and then ones."""
    mask = ir.Constant(ir.VectorType(_FLOAT, len(width)), [0.0] + [1.0] * (len(width) - 1))
    return Lanes(len(width))(width), lambda *_: mask


def _sum(builder: Any, lanes: Any) -> Any:
    kind = ir.FunctionType(_FLOAT, [_FLOAT, lanes.type])
    name = f"llvm.vector.reduce.fadd.v{lanes.type.count}f32"
    total = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(total, [_FLOAT(0), lanes], fastmath=("reassoc", "nsz"))


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), lambda _, builder, __, arguments: _sum(builder, *arguments)


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _sum(builder, builder.fmul(*arguments, flags=_FLAGS))

    return types.float32(left, right), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """``left OPERATION right``, where ``left`` is lanes or one number for every lane."""

    @extending.type_callable(operation)
    def typed(_: Any) -> Any:
        return lambda left, right: right if isinstance(right, Lanes) else None

    @extending.lower_builtin(operation, types.Any, Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left, right), (first, second) = signature.args, arguments
        if not isinstance(left, Lanes):
            number = context.cast(builder, first, left, types.float32)
            first = builder.insert_element(ir.Constant(second.type, None), number, _INDEX(0))
            everywhere = ir.Constant(ir.VectorType(_INDEX, right.width), None)
            first = builder.shuffle_vector(first, first, everywhere)
        return getattr(builder, instruction)(first, second, flags=_FLAGS)


for _operation, _instruction in (
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.isub, "fsub"),
    (operator.mul, "fmul"),
):
    _define(_operation, _instruction)
