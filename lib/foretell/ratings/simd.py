"""A row of a float32 matrix as one value that numba keeps in vector registers.

The half-step's inner loop holds two rows while it streams over the ratings. numba's arrays live in
memory, so a loop over them stores and reloads both for every rating, which is several times slower.
An LLVM vector has no address, and LLVM splits it into whatever registers the processor has.

A kernel learns the width at compile time from its `lanes` argument, a tuple whose length is part of its
type: each width gets its own compiled and cached code. Matrices must be C-contiguous.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

LANE = 16  # floats in a cache line
_LINE_BYTES = 4 * LANE
_FAST = ("fast",)
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)

Lanes = tuple[int, ...]
Matrix = NDArray[np.float32]


def lanes_of(matrix: Matrix) -> Lanes:
    return (0,) * (int(matrix.shape[1]) // LANE)


def aligned_zeros(rows: int, columns: int) -> Matrix:
    """A matrix padded to whole cache lines, in which every row starts on one."""
    width = -(-columns // LANE) * LANE
    flat = np.zeros(rows * width + LANE, np.float32)
    start = -flat.ctypes.data % _LINE_BYTES // 4
    return flat[start : start + rows * width].reshape(rows, width)


class _Row(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Row{width}")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(_FLOAT, row.width))


def _address(context: Any, builder: Any, matrix: Any, values: Any, width: int) -> Any:
    data = context.make_array(matrix)(context, builder, values[0]).data
    first = builder.gep(data, [builder.mul(values[1], values[1].type(width))])
    return builder.bitcast(first, ir.VectorType(_FLOAT, width).as_pointer())


def _call(builder: Any, name: str, returns: Any, arguments: list[Any], **options: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


@intrinsic
def load(_: Any, matrix: Any, index: Any, lanes: Any) -> Any:
    """matrix[index]"""
    row = _Row(LANE * len(lanes))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, values, row.width), align=4)

    return row(matrix, types.int64, lanes), generate


@intrinsic
def store(_: Any, matrix: Any, index: Any, row: Any) -> Any:
    """matrix[index] = row"""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, matrix, values, row.width), align=4)

    return types.void(matrix, types.int64, row), generate


@intrinsic
def prefetch(_: Any, matrix: Any, index: Any, lanes: Any) -> Any:
    """Start moving matrix[index] into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, matrix, values, LANE * len(lanes))
        first = builder.bitcast(address, ir.IntType(8).as_pointer())
        for_reading, keep, as_data = _INT(0), _INT(3), _INT(1)
        for lane in range(len(lanes)):
            line = builder.gep(first, [_INT(lane * _LINE_BYTES)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, for_reading, keep, as_data])

    return types.void(matrix, types.int64, lanes), generate


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{left.width}f32"
        return _call(builder, name, _FLOAT, [_FLOAT(-0.0), builder.fmul(*values, flags=_FAST)], fastmath=_FAST)

    return types.float32(left, right), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Give rows an elementwise operator, whose left operand may also be a number."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(_context: Any, builder: Any, _: Any, values: Any) -> Any:
            first, second = values
            if left != right:
                single = builder.insert_element(second.type(None), first, _INT(0))
                first = builder.shuffle_vector(single, single, ir.VectorType(_INT, right.width)(None))
            return getattr(builder, instruction)(first, second, flags=_FAST)

        return right(right if left == right else types.float32, right), generate

    @overload(operation, strict=False)
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(right, _Row) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
