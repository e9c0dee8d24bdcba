"""Calls to a user's reducer and clusterer, with validation of what they return."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sematopic.clustering.knn_graph import compact_labels
from sematopic.errors import InputError
from sematopic.schema.protocols import Clusterer, Reducer
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import QUANTIZATION_SCALE, convert_to_float32


def run_reducer(reducer: Reducer, embeddings: IntArray) -> FloatArray:
    """Return the finite (n_documents, n_components) coordinates that `reducer` gives the `embeddings`."""
    name, count = f"reducer {type(reducer).__name__}.fit_transform", len(embeddings)
    unit_vectors = convert_to_float32(embeddings) / np.float32(QUANTIZATION_SCALE)
    coordinates = _call_stage(name, reducer.fit_transform, unit_vectors)
    if coordinates.ndim != 2 or len(coordinates) != count or not coordinates.size:
        raise _build_error(
            f"The {name} returned shape {coordinates.shape} for {count} documents. "
            f"It must return shape ({count}, n_components)."
        )
    if invalid_count := np.count_nonzero(~np.isfinite(coordinates).all(axis=1)):
        raise _build_error(
            f"The {name} returned NaN or infinity for {invalid_count} of {count} documents. "
            "It must return finite coordinates."
        )
    return coordinates


def run_clusterer(clusterer: Clusterer, coordinates: FloatArray) -> IntArray:
    """Return the labels that `clusterer` gives the `coordinates`, numbered from 0, with -1 for noise."""
    name, count = f"clusterer {type(clusterer).__name__}.fit_predict", len(coordinates)
    labels = _call_stage(name, clusterer.fit_predict, coordinates)
    if labels.shape != (count,):
        raise _build_error(
            f"The {name} returned shape {labels.shape} for {count} documents. "
            f"It must return shape ({count},)."
        )
    if not np.isfinite(labels).all() or (labels != np.rint(labels)).any():
        raise _build_error(f"The {name} returned labels that are not integers. Use -1 for noise.")
    if labels.max() < 0:
        raise _build_error(
            f"The {name} labeled all {count} documents as noise. Lower its minimum cluster size, or omit "
            "clusterer=."
        )
    return compact_labels(labels.astype(np.int64))


def _call_stage(name: str, method: Callable[[FloatArray], ArrayLike], features: FloatArray) -> FloatArray:
    """Return the output of `method` as a float64 array."""
    try:
        output = method(features)
    except Exception as error:
        summary = f"The {name} raised {type(error).__name__} on an array of shape {features.shape}"
        raise InputError(f"{summary}: {error}", public_message=f"{summary}.") from error
    try:
        return np.asarray(output, np.float64)
    except TypeError, ValueError:
        raise _build_error(
            f"The {name} returned a {type(output).__name__} that is not a dense numeric array."
        ) from None


def _build_error(message: str) -> InputError:
    return InputError(message, public_message=message)
