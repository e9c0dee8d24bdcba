"""Damping of the few directions that dominate the static embeddings of long texts.

The mean of many token vectors mostly reflects the genre and the style of a text. Scaling the largest singular
values of a corpus's embeddings down to the next one makes cosines depend mainly on the subject.
"""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from sematopic.schema.encoder_spec import DampedAxes
from sematopic.utils.array_types import FloatArray
from sematopic.utils.vectors import QUANTIZATION_SCALE, quantize_vectors

SAMPLE_SIZE = 2000
_AXIS_COUNT = 12
_MIN_EIGENVALUE = 5 * QUANTIZATION_SCALE**2  # that of five equal texts, so no axis describes a single one
_MIN_TEXT_COUNT = 200
_MIN_MEDIAN_LENGTH = 200  # characters; the largest axes of shorter texts are their subjects


def needs_damping(sample: Sequence[str]) -> bool:
    """Return whether a random `sample` of a corpus has enough texts, of enough length, to learn axes from."""
    return len(sample) >= _MIN_TEXT_COUNT and bool(np.median(list(map(len, sample))) >= _MIN_MEDIAN_LENGTH)


def learn_damped_axes(embeddings: FloatArray) -> DampedAxes:
    """Return the largest singular vectors of `embeddings`, (n_texts, n_dimensions), for `damp_embeddings`.

    An axis has the squared length 1 - (the 13th singular value / its own), in units of `QUANTIZATION_SCALE`.
    """
    vectors = quantize_vectors(embeddings).astype(np.float64)
    with threadpool_limits(1, "blas"):
        eigenvalues, eigenvectors = np.linalg.eigh(vectors.T @ vectors)
    singular_values = np.sqrt(np.maximum(eigenvalues, _MIN_EIGENVALUE))[-_AXIS_COUNT - 1 :]
    lengths = np.sqrt(1 - singular_values[0] / singular_values[1:]) * QUANTIZATION_SCALE
    axes = np.rint(eigenvectors.T[-len(lengths) :] * lengths[:, None]).astype(int)
    return tuple(map(tuple, axes.tolist()))


def damp_embeddings(embeddings: FloatArray, axes: DampedAxes) -> FloatArray:
    """Return each row v of `embeddings` as v - Σ (v · axis) axis, at an arbitrary scale.

    All products are of integers, so a row's result does not depend on its batch.
    """
    if not axes:
        return embeddings
    vectors, matrix = quantize_vectors(embeddings).astype(np.float64), np.array(axes, np.float64)
    return np.asarray(vectors - vectors @ matrix.T @ matrix / QUANTIZATION_SCALE**2, np.float32)
