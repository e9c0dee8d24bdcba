"""SIMD intrinsics for numba kernels: arithmetic on short float32 rows, eight columns at a time.

LLVM vectorizes only long loops, and reductions only under fastmath, which makes results depend on the
processor. These intrinsics fix the order of every operation. Their matrices come from `pad_columns`.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sematopic.utils.array_types import FloatArray

_LANE_COUNT = 8
_VECTOR_TYPE = ir.VectorType(ir.FloatType(), _LANE_COUNT)
_MATRIX_TYPE = types.float32[:, ::1]


def pad_columns(matrix: FloatArray) -> FloatArray:
    """Return a float32 copy of `matrix`, padded with zero columns to a multiple of eight."""
    row_count, column_count = matrix.shape
    padded = np.zeros((row_count, column_count + -column_count % _LANE_COUNT), np.float32)
    padded[:, :column_count] = matrix
    return padded


def _define_dot(_: Any, first: Any, first_row: Any, second: Any, second_row: Any) -> Any:
    """Define the intrinsic sum(first[first_row] * second[second_row])."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first_pointer, vector_count = _get_row_pointer(context, builder, *arguments[:2])
        second_pointer, _ = _get_row_pointer(context, builder, *arguments[2:])
        sums = cgutils.alloca_once_value(builder, _VECTOR_TYPE(None))
        with cgutils.for_range(builder, vector_count) as loop:
            product = builder.fmul(
                _load_vector(builder, first_pointer, loop.index),
                _load_vector(builder, second_pointer, loop.index),
            )
            builder.store(builder.fadd(builder.load(sums), product), sums)
        total = builder.load(sums)
        for step in (4, 2, 1):
            lanes = [lane ^ step for lane in range(_LANE_COUNT)]
            total = builder.fadd(total, _shuffle_lanes(builder, total, lanes))
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float32(_MATRIX_TYPE, types.intp, _MATRIX_TYPE, types.intp), generate_code


def _define_add_scaled(_: Any, target: Any, target_row: Any, factor: Any, source: Any, row: Any) -> Any:
    """Define the intrinsic target[target_row] += factor * source[row]."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target_pointer, vector_count = _get_row_pointer(context, builder, *arguments[:2])
        source_pointer, _ = _get_row_pointer(context, builder, *arguments[3:])
        first_lane = builder.insert_element(_VECTOR_TYPE(None), arguments[2], cgutils.int32_t(0))
        factors = _shuffle_lanes(builder, first_lane, [0] * _LANE_COUNT)
        with cgutils.for_range(builder, vector_count) as loop:
            product = builder.fmul(factors, _load_vector(builder, source_pointer, loop.index))
            total = builder.fadd(_load_vector(builder, target_pointer, loop.index), product)
            builder.store(total, builder.gep(target_pointer, [loop.index]), align=4)

    return types.void(_MATRIX_TYPE, types.intp, types.float32, _MATRIX_TYPE, types.intp), generate_code


dot = cast(Callable[[FloatArray, int, FloatArray, int], np.float32], intrinsic(_define_dot))
add_scaled = cast(
    Callable[[FloatArray, int, np.float32, FloatArray, int], None], intrinsic(_define_add_scaled)
)


def _get_row_pointer(context: Any, builder: Any, matrix: Any, row: Any) -> tuple[Any, Any]:
    """Return a vector pointer to `matrix[row]`, and the number of vectors in the row."""
    array = context.make_array(_MATRIX_TYPE)(context, builder, matrix)
    column_count = builder.extract_value(array.shape, 1)
    start = builder.gep(array.data, [builder.mul(row, column_count)])
    vector_count = builder.udiv(column_count, column_count.type(_LANE_COUNT))
    return builder.bitcast(start, _VECTOR_TYPE.as_pointer()), vector_count


def _load_vector(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(builder.gep(pointer, [index]), align=4)


def _shuffle_lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, _LANE_COUNT)(lanes))
