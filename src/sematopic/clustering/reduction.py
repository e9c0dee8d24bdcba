"""Dimensionality reduction with UMAP on precomputed nearest neighbors."""

import threading
import warnings

import numpy as np
from scipy import sparse

from sematopic.clustering.nearest_neighbors import Neighbors, find_nearest_neighbors
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_cosines, quantize_vectors

# UMAP's parallel numba kernels are not reentrant.
_UMAP_LOCK = threading.Lock()
_SMOOTHING_ROUNDS = 20


def reduce_dimensions(
    embeddings: IntArray,
    neighbors: Neighbors,
    dimensions: int,
    *,
    min_dist: float,
    seed: int,
    epochs: int | None,
) -> FloatArray:
    """Return (n_documents, dimensions) UMAP coordinates.

    `neighbors` includes each document itself. `epochs=None` selects UMAP's default.
    """
    from umap.umap_ import UMAP

    reducer = UMAP(
        n_neighbors=neighbors.indices.shape[1],
        n_components=dimensions,
        min_dist=min_dist,
        n_epochs=epochs,
        init=_initialize_coordinates(embeddings, neighbors, dimensions, seed),
        precomputed_knn=(neighbors.indices.copy(), np.maximum(1 - neighbors.cosines, 0)),
        random_state=seed,
        n_jobs=1,
        # The output of the newer layout algorithm depends on the thread count.
        compatibility_layout=True,
    )
    with _UMAP_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "precomputed_knn")
        return np.asarray(reducer.fit_transform(np.zeros((len(embeddings), 1), np.float32)))


def project_to_2d(vectors: FloatArray, seed: int) -> FloatArray:
    """Return (n_vectors, 2) coordinates for plotting."""
    embeddings = quantize_vectors(vectors)
    neighbors = find_nearest_neighbors(embeddings, embeddings, min(15, max(len(embeddings) - 1, 1)))
    if len(embeddings) < 5:
        return _initialize_coordinates(embeddings, neighbors, 2, seed)
    return reduce_dimensions(embeddings, neighbors, 2, min_dist=0.1, seed=seed, epochs=120)


def _initialize_coordinates(
    embeddings: IntArray, neighbors: Neighbors, dimensions: int, seed: int
) -> FloatArray:
    """Return a random projection that is averaged over each document's neighbors and standardized.

    It replaces UMAP's spectral initialization, whose eigenvectors depend on the BLAS and its thread count.
    """
    rng = np.random.default_rng(seed)
    directions = quantize_vectors(rng.standard_normal((dimensions, embeddings.shape[1])))
    coordinates = compute_cosines(embeddings, directions)
    count, k = neighbors.indices.shape
    adjacency = sparse.csr_array(
        (np.ones(count * k), neighbors.indices.ravel(), np.arange(count + 1) * k), shape=(count, count)
    )
    for _ in range(_SMOOTHING_ROUNDS if count > 100 else 0):
        coordinates = adjacency @ coordinates / k
    coordinates = (coordinates - coordinates.mean(axis=0)) / (coordinates.std(axis=0) + 1e-9)
    return np.asarray(coordinates + rng.normal(0, 0.01, coordinates.shape), np.float32)
