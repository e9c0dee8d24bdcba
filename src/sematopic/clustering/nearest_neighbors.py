"""Exact nearest-neighbor search whose result is independent of processor, batch and core count."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel, map_parallel
from sematopic.utils.vectors import QUANTIZATION_SCALE, convert_to_float32

_BLOCK_SIZE = 768
_EMPTY_KEY = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The k nearest neighbors of each query, nearest first. Ties go to the lower index."""

    indices: IntArray  # (n_queries, k)
    cosines: FloatArray  # (n_queries, k)

    def truncate(self, k: int) -> Neighbors:
        """Return the first `k` neighbors of each query."""
        return Neighbors(np.ascontiguousarray(self.indices[:, :k]), self.cosines[:, :k])


@dataclass(frozen=True, eq=False)
class KnownNeighbors:
    """The result of an earlier search within a set of vectors that overlaps the current one."""

    rows: IntArray  # (n_earlier,) the current row of each earlier vector, or -1
    indices: IntArray  # (n_earlier, k) the nearest earlier vectors


def find_nearest_neighbors(
    queries: IntArray | FloatArray, embeddings: IntArray | FloatArray, k: int
) -> Neighbors:
    """Find the min(k, len(embeddings)) rows of `embeddings` with the highest cosine to each query.

    Both arrays hold quantized vectors. A query that is a row of `embeddings` is its own neighbor.
    If they are the same object, each pair of rows is multiplied only once.
    """
    is_symmetric, targets = queries is embeddings, convert_to_float32(embeddings)
    heaps = np.full((len(queries), min(k, len(targets))), _EMPTY_KEY)
    locks = [Lock() for _ in range(0, len(queries), _BLOCK_SIZE)]

    def push_block(products: FloatArray, row_start: int, column_start: int, is_transposed: bool) -> None:
        with locks[row_start // _BLOCK_SIZE]:
            _push_products(products, heaps[row_start : row_start + _BLOCK_SIZE], column_start, is_transposed)

    def search_block(start: int) -> None:
        block = convert_to_float32(queries[start : start + _BLOCK_SIZE])
        for target_start in range(start if is_symmetric else 0, len(targets), _BLOCK_SIZE):
            products = block @ targets[target_start : target_start + _BLOCK_SIZE].T
            push_block(products, start, target_start, False)
            if is_symmetric and target_start > start:
                push_block(products, target_start, start, True)

    if len(queries) > _BLOCK_SIZE:
        with threadpool_limits(1, "blas"):
            map_parallel(search_block, range(0, len(queries), _BLOCK_SIZE))
    elif len(queries):
        search_block(0)
    return _decode_keys(heaps, k)


def update_nearest_neighbors(embeddings: IntArray, k: int, known: KnownNeighbors | None) -> Neighbors:
    """Return `find_nearest_neighbors(embeddings, embeddings, k)`, without repeating what is `known`."""
    if known is None or known.indices.shape[1] < k:
        return find_nearest_neighbors(embeddings, embeddings, k)
    earlier_neighbors, all_rows = known.rows[known.indices[:, :k]], np.arange(len(embeddings))
    is_reusable = (known.rows >= 0) & (earlier_neighbors >= 0).all(axis=1)
    reusable_rows = known.rows[is_reusable]
    added_rows, recomputed_rows = np.setdiff1d(all_rows, known.rows), np.setdiff1d(all_rows, reusable_rows)
    if len(added_rows) + len(recomputed_rows) > len(embeddings) / 2:
        return find_nearest_neighbors(embeddings, embeddings, k)
    added_neighbors = find_nearest_neighbors(embeddings[reusable_rows], embeddings[added_rows], k).indices
    candidates = np.hstack([earlier_neighbors[is_reusable], added_rows[added_neighbors]])
    merged = _decode_keys(_compute_keys(embeddings, reusable_rows, candidates), k)
    recomputed = find_nearest_neighbors(embeddings[recomputed_rows], embeddings, k)
    order = np.argsort(np.append(reusable_rows, recomputed_rows))
    return Neighbors(
        np.vstack([merged.indices, recomputed.indices])[order],
        np.vstack([merged.cosines, recomputed.cosines])[order],
    )


def _decode_keys(keys: IntArray, k: int) -> Neighbors:
    """Return the `k` largest of each row of `keys`, which is sorted in place."""
    keys.sort(axis=1)
    keys = keys[:, ::-1][:, :k]
    cosines = (keys >> 32).astype(np.float32) / np.float32(QUANTIZATION_SCALE**2)
    return Neighbors((~keys).astype(np.int32, order="C"), cosines)


@compile_kernel
def _encode_key(product: np.int64, index: int) -> np.int64:
    """Return `product` in the high 32 bits and the complement of `index` in the low ones."""
    return product << 32 | 0xFFFFFFFF - index


@compile_kernel
def _compute_keys(embeddings: IntArray, rows: IntArray, candidates: IntArray) -> IntArray:
    """Return the key of each of the (n_rows, n_candidates) `candidates` as a neighbor of its row."""
    keys = np.empty(candidates.shape, np.int64)
    for position in range(rows.size):
        query = embeddings[rows[position]]
        for rank in range(candidates.shape[1]):
            target, product = embeddings[candidates[position, rank]], np.int32(0)
            for column in range(query.size):
                product = np.int32(product + np.int32(query[column]) * np.int32(target[column]))
            keys[position, rank] = _encode_key(np.int64(product), candidates[position, rank])
    return keys


@compile_kernel
def _push_products(products: FloatArray, heaps: IntArray, first_index: int, is_transposed: bool) -> None:
    """Offer row i of `products`, or column i if `is_transposed`, to the min-heap `heaps[i]`.

    Keys are distinct, so the order of the calls has no effect.
    """
    minimums = (heaps[:, 0] >> 32).astype(np.float32)
    for row in range(products.shape[0]):
        values = products[row]
        for column in range(values.size):
            query, neighbor = (column, row) if is_transposed else (row, column)
            if values[column] >= minimums[query]:
                key = _encode_key(np.int64(values[column]), first_index + neighbor)
                if key > heaps[query, 0]:
                    _replace_minimum(heaps, query, key)
                    minimums[query] = heaps[query, 0] >> 32


@compile_kernel
def _replace_minimum(heaps: IntArray, row: int, key: np.int64) -> None:
    """Replace the root of the binary min-heap `heaps[row]` with `key`."""
    node, size = 0, heaps.shape[1]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += heaps[row, min(child + 1, size - 1)] < heaps[row, child]
        if heaps[row, child] >= key:
            break
        heaps[row, node], node = heaps[row, child], child
    heaps[row, node] = key
