"""Growth of a category from a few documents, by diffusion on the nearest-neighbour graph."""

import numpy as np
from scipy import sparse

from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_cosines, quantize_vectors

NEIGHBOR_COUNT = 15
_RESTART_PROBABILITY = 0.05
_STEP_COUNT = 30
# Scores are relative to the document of this rank, so that the anchors' own peaks do not set the scale.
_MAX_REFERENCE_RANK = 30


class NeighborGraph:
    """The symmetric k-nearest-neighbour graph of the sample, as a random walk."""

    def __init__(self, embeddings: IntArray, neighbors: Neighbors) -> None:
        self.embeddings, self.neighbor_cosines = embeddings, neighbors.cosines
        size = len(embeddings)
        indices = neighbors.indices[:, : max(min(NEIGHBOR_COUNT, size // 6), 2)]
        edges = (np.ones(indices.size, np.float32), indices.ravel(), np.arange(size + 1) * indices.shape[1])
        adjacency = sparse.csr_array(edges, shape=(size, size))
        adjacency = adjacency + adjacency.T
        self._transitions = sparse.diags_array(1 / adjacency.sum(axis=1)) @ adjacency
        self._reference_rank = int(np.clip(size // 60, min(3, size), _MAX_REFERENCE_RANK))

    def average_neighbors(self, values: FloatArray) -> FloatArray:
        """Return the mean of `values`, shape (n_samples, n_columns), over each document's neighbours."""
        return np.asarray(self._transitions @ values)

    def compute_pagerank(self, mass: FloatArray) -> FloatArray:
        """Return the personalized PageRank of each column of `mass`, smoothed by two further steps."""
        state = mass = mass.astype(np.float32)
        for _ in range(_STEP_COUNT):
            state = _RESTART_PROBABILITY * mass + (1 - _RESTART_PROBABILITY) * self.average_neighbors(state)
        return self.average_neighbors(self.average_neighbors(state))

    def score_membership(self, anchor_weights: FloatArray) -> FloatArray:
        """Return membership scores of shape (n_samples, n_categories), near 1 in a category's core.

        A score is the mean of two parts: the square root of the diffused `anchor_weights`, and the cosine
        to the anchors' centroid above the corpus's median. Both are relative to the core.
        """
        diffused = self.compute_pagerank(anchor_weights)
        diffusion_scores = np.sqrt(np.minimum(diffused / np.maximum(self._get_reference(diffused), 1e-12), 1))
        centroids = quantize_vectors(sparse.csr_array(anchor_weights.T) @ self.embeddings.astype(np.float64))
        cosines = compute_cosines(self.embeddings, centroids)
        cosines = (cosines + self.average_neighbors(cosines)) / 2
        contrasts = cosines - np.quantile(cosines, 0.3, axis=0)
        return np.asarray(
            (diffusion_scores + contrasts / np.maximum(self._get_reference(contrasts), 1e-6)) / 2
        )

    def _get_reference(self, scores: FloatArray) -> FloatArray:
        return np.asarray(np.partition(scores, -self._reference_rank, axis=0)[-self._reference_rank])
