"""Projection of embeddings onto the principal axes of their corpus.

Subjects differ along directions that many documents share. What is peculiar to one text, such as a city or
an amount, is spread over the other directions, and makes small groups split by chance.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from sematopic.utils.array_types import IntArray
from sematopic.utils.vectors import convert_to_float32, quantize_vectors

PRINCIPAL_AXIS_COUNT = 72
_MAX_FITTED_COUNT = 8000


def project_onto_principal_axes(embeddings: IntArray) -> IntArray:
    """Return the quantized (n_documents, 72) directions of the centered `embeddings` along the largest axes.

    The axes are those of the first 8,000 rows. An input with no more rows or columns than there are axes
    is returned unchanged.
    """
    if min(embeddings.shape) <= PRINCIPAL_AXIS_COUNT:
        return embeddings
    fitted = embeddings[:_MAX_FITTED_COUNT].astype(np.float64)
    mean = np.rint(fitted.mean(axis=0))
    fitted -= mean
    # All products are of integers, so only the eigenvectors depend on the order of summation.
    with threadpool_limits(1, "blas"):
        axes = quantize_vectors(np.linalg.eigh(fitted.T @ fitted).eigenvectors.T[-PRINCIPAL_AXIS_COUNT:])
    coordinates = convert_to_float32(embeddings) @ convert_to_float32(axes).T - axes @ mean
    return quantize_vectors(coordinates)
