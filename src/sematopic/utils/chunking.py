"""Content-defined chunking: a change to some items moves only the chunk boundaries near them."""

from collections.abc import Callable

from sematopic.utils.array_types import IntArray


def split_by_content(hashes: IntArray, get_max_size: Callable[[int], int]) -> list[slice]:
    """Return consecutive slices that cover `hashes`, which has one entry per item.

    `get_max_size(start)` bounds the slice that begins at `start`. Each slice but the last ends at the lowest
    hash in the second half of that range.
    """
    slices, start = [], 0
    while start < len(hashes):
        end = min(start + get_max_size(start), len(hashes))
        if end < len(hashes):
            middle = (start + end) // 2
            end = middle + int(hashes[middle:end].argmin()) + 1
        slices.append(slice(start, end))
        start = end
    return slices
