"""Ragged int32 arrays, in which segment i is `values[offsets[i] : offsets[i + 1]]`."""

from collections.abc import Sequence

import numpy as np

from sematopic.utils.array_types import IntArray
from sematopic.utils.parallel import compile_kernel

BATCH_SIZE = 2**21  # values; bounds temporary int64 arrays


def select_segments(values: IntArray, offsets: IntArray, indices: IntArray) -> tuple[IntArray, IntArray]:
    """Return the values and the offsets of the segments `indices`."""
    starts = offsets[indices].astype(np.int64, copy=False)
    new_offsets = np.zeros(len(indices) + 1, np.int64)
    np.cumsum(offsets[1:][indices] - starts, out=new_offsets[1:])
    selected = np.empty(new_offsets[-1], np.int32)
    _copy_segments(values, starts, selected, new_offsets[:-1], np.diff(new_offsets))
    return selected, new_offsets


def merge_segments(parts: Sequence[tuple[IntArray, IntArray, IntArray]]) -> tuple[IntArray, IntArray]:
    """Return the values and the offsets of all `parts`, each a tuple (indices, values, offsets).

    `indices` gives the position in the result of each segment of the part. Each position occurs once.
    """
    merged_offsets = np.zeros(sum(len(indices) for indices, _, _ in parts) + 1, np.int64)
    for indices, _, offsets in parts:
        merged_offsets[indices + 1] = np.diff(offsets)
    merged_offsets = np.cumsum(merged_offsets)
    merged = np.empty(merged_offsets[-1], np.int32)
    for indices, values, offsets in parts:
        _copy_segments(values, offsets[:-1], merged, merged_offsets[indices], np.diff(offsets))
    return merged, merged_offsets


def count_values(values: IntArray, size: int) -> IntArray:
    """Return the (size,) number of occurrences of each value. `np.bincount` alone copies all to int64."""
    counts = np.zeros(size, np.int64)
    for start in range(0, len(values), BATCH_SIZE):
        counts += np.bincount(values[start : start + BATCH_SIZE], minlength=size)
    return counts


@compile_kernel
def _copy_segments(
    source: IntArray, source_starts: IntArray, target: IntArray, target_starts: IntArray, lengths: IntArray
) -> None:
    """Copy `lengths[i]` values from `source_starts[i]` in `source` to `target_starts[i]` in `target`."""
    for segment in range(lengths.size):
        for step in range(lengths[segment]):
            target[target_starts[segment] + step] = source[source_starts[segment] + step]
