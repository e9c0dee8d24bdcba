"""Sequences of texts that are produced on access, so that a corpus is not held twice."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import eq
from typing import Any, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from sematopic.utils.array_types import IntArray

_BATCH_SIZE = 2048


class LazyTexts(Sequence[str]):
    """A read-only sequence of `size` texts. `fetch` maps an array of indices to the list of their texts."""

    def __init__(self, size: int, fetch: Callable[[IntArray], list[str]]) -> None:
        self._size, self.fetch = size, fetch

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return self.fetch(np.arange(*index.indices(self._size)))
        return self.fetch(np.array([range(self._size)[index]]))[0]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, self._size, _BATCH_SIZE):
            yield from self[start : start + _BATCH_SIZE]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Sequence) and len(self) == len(other) and all(map(eq, self, other, strict=True))
        )

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{self._size:,} texts>"


def select_texts(texts: Sequence[str], indices: IntArray) -> list[str]:
    """Return the texts at `indices`. For `LazyTexts`, this is much faster than one lookup per index."""
    if isinstance(texts, LazyTexts):
        return texts.fetch(indices)
    return [texts[index] for index in indices.tolist()]


def create_view(texts: Sequence[str], indices: IntArray) -> Sequence[str]:
    """Return the texts at `indices` without copying any."""
    if isinstance(texts, LazyTexts):
        return LazyTexts(len(indices), partial(_fetch_indirectly, texts, indices))
    return tuple(select_texts(texts, indices))


def get_arrow_chunks(column: Any) -> list[pa.Array] | None:
    """Return the chunks of a pandas or pyarrow column of Arrow strings, "" where null; else None."""
    if isinstance(column, pd.Series) and isinstance(column.array, pd.arrays.ArrowExtensionArray):
        column = pa.array(column.array)
    if not isinstance(column, pa.Array | pa.ChunkedArray) or column.type not in (
        pa.string(),
        pa.large_string(),
    ):
        return None
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return [chunk.fill_null("") if chunk.null_count else chunk for chunk in chunks]


def wrap_arrow_chunks(chunks: list[pa.Array]) -> LazyTexts:
    """Return the concatenated strings of `chunks`, without copying them."""
    offsets = np.cumsum([0, *map(len, chunks)])
    return LazyTexts(int(offsets[-1]), partial(_fetch_from_chunks, chunks, offsets))


def _fetch_indirectly(texts: LazyTexts, source_indices: IntArray, indices: IntArray) -> list[str]:
    return texts.fetch(source_indices[indices])


def _fetch_from_chunks(chunks: list[pa.Array], offsets: IntArray, indices: IntArray) -> list[str]:
    """Take from each chunk separately, because `ChunkedArray.take` concatenates all chunks first."""
    chunk_indices = offsets.searchsorted(indices, "right") - 1
    if len(indices) == 1:
        return [chunks[chunk_indices[0]][indices[0] - offsets[chunk_indices[0]]].as_py()]
    order = np.argsort(chunk_indices, kind="stable")
    bounds = np.flatnonzero(np.diff(chunk_indices[order], prepend=-1, append=-1))
    texts = np.empty(len(indices), object)
    for start, end in pairwise(bounds.tolist()):
        positions, chunk_index = order[start:end], chunk_indices[order[start]]
        selected = chunks[chunk_index].take(indices[positions] - offsets[chunk_index])
        texts[positions] = selected.to_numpy(zero_copy_only=False)
    return list(texts.tolist())
