"""Quantized unit vectors and exact cosine similarity.

Embeddings are stored as int16 vectors of norm `QUANTIZATION_SCALE`. Every partial sum of their dot
product is below 2**24, where float32 is exact, so BLAS returns the same bits in any summation order.
"""

import numpy as np

from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel

QUANTIZATION_SCALE = 4000
_BATCH_SIZE = 2048


def quantize_vectors(vectors: FloatArray) -> IntArray:
    """Return (n, dimension) vectors as int16 vectors of norm `QUANTIZATION_SCALE`. Zero rows stay zero."""
    quantized = np.empty(vectors.shape, np.int16)
    for start in range(0, len(vectors), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        unit_vectors = normalize_vectors(np.asarray(vectors[rows], np.float64))
        quantized[rows] = np.rint(unit_vectors * QUANTIZATION_SCALE)
    return quantized


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale the last axis to unit L2 norm. Zero vectors stay zero."""
    norms = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return vectors / np.where(norms > 0, norms, 1)


def convert_to_float32(embeddings: IntArray | FloatArray) -> FloatArray:
    """Return quantized vectors as float32 for BLAS, without a copy if they already are."""
    return embeddings.astype(np.float32, copy=False)


def compute_cosines(first: IntArray | FloatArray, second: IntArray | FloatArray) -> FloatArray:
    """Return the (len(first), len(second)) cosine similarities of two sets of quantized vectors."""
    products = convert_to_float32(first) @ convert_to_float32(second).T
    return np.asarray(np.divide(products, QUANTIZATION_SCALE**2, dtype=np.float64))


def compute_paired_cosines(first: IntArray, second: IntArray) -> FloatArray:
    """Return the (n,) cosine similarities of `first[i]` and `second[i]`, both quantized."""
    products = np.einsum("ij,ij->i", first, second, dtype=np.float32, casting="unsafe")
    return np.asarray(products, np.float64) / QUANTIZATION_SCALE**2


def compute_variance(embeddings: IntArray | FloatArray) -> float:
    """Return the mean squared distance of quantized unit vectors from their mean, and at least 0.001."""
    mean = embeddings.sum(axis=0, dtype=np.float64) / (len(embeddings) * QUANTIZATION_SCALE)
    return max(1 - float((mean * mean).sum()), 1e-3)


def compute_centroids(embeddings: IntArray | FloatArray, labels: IntArray, label_count: int) -> IntArray:
    """Return the (label_count, dimension) quantized mean direction of each label, ignoring label -1."""
    return quantize_vectors(sum_by_label(embeddings, labels, label_count))


def sum_by_label(embeddings: IntArray | FloatArray, labels: IntArray, label_count: int) -> FloatArray:
    """Return the (label_count, dimension) float64 sums of the rows with each label, ignoring label -1."""
    sums = np.zeros((label_count, embeddings.shape[1]))
    for start in range(0, len(labels), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        _add_by_label(convert_to_float32(embeddings[rows]), labels[rows].astype(np.int64), sums)
    return sums


@compile_kernel
def _add_by_label(embeddings: FloatArray, labels: IntArray, sums: FloatArray) -> None:
    """Add each row with a non-negative label to that row of `sums`, (n_labels, dimension)."""
    for row in range(labels.size):
        if labels[row] >= 0:
            total, embedding = sums[labels[row]], embeddings[row]
            for column in range(embedding.size):
                total[column] += embedding[column]
