"""The rule by which similar documents follow a moved document.

Documents are compared by smoothed vectors, which add the mean direction of a document's nearest neighbours
to its own. Smoothing contracts a dense group of paraphrases, so a move carries that group and stops at its
edge. With d the cosine distance of two smoothed vectors, a document follows with the weight
1 / (1 + (d / reach)⁴). Its reach grows with its distance from the centroid of its present topic.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sematopic.categories.classifier import classify_embeddings
from sematopic.categories.diffusion import NEIGHBOR_COUNT
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.schema.supervision import Supervision
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.vectors import QUANTIZATION_SCALE, compute_paired_cosines, quantize_vectors

_NEIGHBOR_WEIGHT = 2  # of the neighbours' mean direction in a smoothed vector; the document's own is 1
_MAX_FOLLOWER_COUNT = 200  # sampled documents per move
_NEAREST_MOVE_COUNT = 8
_REFERENCE_SIZE = 256
_DISCOVERED_REACH = 0.55
# A classifier's errors are scattered, and its probabilities are calibrated. Between its categories a move
# therefore reaches farther, but has too little weight to change a confident prediction.
_CLASSIFIED_REACH = 0.9
_CLASSIFIED_STRENGTHS = (0.2, 0.3)  # at a label reliability of 0 and of 1
_RELIABLE_ACCURACIES = (0.6, 0.85)  # the held-out accuracies at which the reliability is 0 and 1


@dataclass(frozen=True, eq=False)
class NearbyMoves:
    """The moved documents nearest to the documents `rows`. The other arrays have shape (n_rows, k)."""

    rows: IntArray
    indices: IntArray  # into `Supervision.moved`
    topics: IntArray
    cosines: FloatArray  # -1 where the document is outside the move's neighbourhood


class MovePropagator:
    """Applies the moves of `supervision` to the probabilities of the documents near them.

    Parameters
    ----------
    supervision : Supervision
    sample, moved : arrays of shape (n_samples, dimension) and (n_moves, dimension)
        Quantized vectors.
    sample_topics : array of shape (n_samples,)
    centroids : array of shape (n_topics, dimension)
    neighbor_count : int
        The number of neighbours that the caller has for each document.
    """

    def __init__(
        self,
        supervision: Supervision,
        sample: IntArray,
        moved: IntArray,
        *,
        sample_topics: IntArray,
        centroids: IntArray,
        neighbor_count: int,
    ) -> None:
        self._supervision, self._sample, self._moved = supervision, sample, moved
        self._sample_topics, self._centroids = sample_topics, centroids
        self._smoothing_count = min(neighbor_count, NEIGHBOR_COUNT, len(sample) // 40 + 2)
        self._topic_categories = find_classified_topics(supervision, len(centroids))
        self.follower_count = int(np.clip(len(sample) // 10, NEIGHBOR_COUNT, _MAX_FOLLOWER_COUNT))
        if len(moved):
            neighbors = find_nearest_neighbors(moved, sample, self.follower_count)
            self._radii = neighbors.cosines[:, -1]
            self._smoothed_moves = self.smooth_embeddings(moved, neighbors.indices)

    def find_nearby_moves(self, embeddings: IntArray) -> NearbyMoves:
        """Return the documents that a move can affect. The answer of any other document ignores all moves."""
        if not len(self._moved):
            no_indices = np.zeros((0, 1), np.int64)
            return NearbyMoves(no_indices[:, 0], no_indices, no_indices, np.zeros((0, 1)))
        nearest = find_nearest_neighbors(embeddings, self._moved, _NEAREST_MOVE_COUNT)
        is_inside = nearest.cosines >= self._radii[nearest.indices]
        rows = np.flatnonzero(is_inside.any(axis=1))
        indices, cosines = nearest.indices[rows], np.where(is_inside[rows], nearest.cosines[rows], -1.0)
        return NearbyMoves(rows, indices, self._supervision.moved.topics[indices], cosines)

    def follow_moves(
        self, moves: NearbyMoves, embeddings: IntArray, neighbor_indices: IntArray, probabilities: FloatArray
    ) -> FloatArray:
        """Return `probabilities`, shape (n_documents, n_topics), with the rows near `moves` corrected."""
        if not len(moves.rows):
            return probabilities
        embeddings, corrected = embeddings[moves.rows], probabilities[moves.rows]
        topics = corrected.argmax(axis=1)
        weights = self.compute_move_weights(
            moves, self.smooth_embeddings(embeddings, neighbor_indices[moves.rows]), topics
        )
        is_classified = self.is_classified(topics)[:, None] & self.is_classified(moves.topics)
        # The nearest moves decide the topic, and the strongest one how much of the probability it gets.
        votes = np.zeros_like(corrected)
        np.add.at(votes, (np.arange(len(votes))[:, None], moves.topics), weights**3)
        strength = np.interp(self._supervision.label_reliability, (0, 1), _CLASSIFIED_STRENGTHS)
        shares = (weights * np.where(is_classified, strength, 1)).max(axis=1, keepdims=True)
        shares *= corrected.any(axis=1, keepdims=True) | (shares > 0.5)  # A weak move leaves noise as it is.
        corrected = self._apply_corrected_classifier(embeddings, corrected)
        adjusted = probabilities.copy()
        adjusted[moves.rows] = _normalize_rows((1 - shares) * corrected + shares * _normalize_rows(votes))
        return adjusted

    def compute_move_weights(self, moves: NearbyMoves, smoothed: IntArray, topics: IntArray) -> FloatArray:
        """Return the (n_rows, k) weights of `moves`, given the smoothed vectors and topics of its rows."""
        is_classified = self.is_classified(topics)[:, None] & self.is_classified(moves.topics)
        cosines = compute_indexed_cosines(smoothed, self._smoothed_moves, moves.indices)
        scales = self.compute_distance_scales(smoothed, topics)[:, None]
        return compute_follow_weights(cosines, scales, is_classified) * (moves.cosines > -1)

    def smooth_embeddings(self, embeddings: IntArray, neighbor_indices: IntArray) -> IntArray:
        """Return the quantized smoothed vectors, given each document's nearest sampled documents."""
        indices = neighbor_indices[:, : self._smoothing_count]
        entries = (
            np.ones(indices.size, np.int32),
            indices.ravel(),
            np.arange(len(indices) + 1) * indices.shape[1],
        )
        sums = sparse.csr_array(entries, shape=(len(indices), len(self._sample))) @ self._sample
        return quantize_vectors(embeddings.astype(np.float32) + _NEIGHBOR_WEIGHT * quantize_vectors(sums))

    def compute_distance_scales(self, smoothed: IntArray, topics: IntArray) -> FloatArray:
        """Return the geometric mean of each document's distance to its topic, and the corpus's median one."""
        return np.asarray(np.sqrt(self._compute_distances(smoothed, topics) * self._median_distance))

    def is_classified(self, topics: IntArray) -> BoolArray:
        """Return which of `topics` belong to a category that the classifier predicts."""
        return np.asarray(self._topic_categories[topics] >= 0)

    @cached_property
    def _median_distance(self) -> float:
        rows = np.flatnonzero(self._sample_topics >= 0)[:_REFERENCE_SIZE]  # The sample is in hash order.
        neighbors = find_nearest_neighbors(self._sample[rows], self._sample, self._smoothing_count)
        smoothed = self.smooth_embeddings(self._sample[rows], neighbors.indices)
        return float(np.median(self._compute_distances(smoothed, self._sample_topics[rows])))

    def _compute_distances(self, smoothed: IntArray, topics: IntArray) -> FloatArray:
        return np.maximum(1 - compute_paired_cosines(smoothed, self._centroids[topics]), 1e-4)

    def _apply_corrected_classifier(self, embeddings: IntArray, probabilities: FloatArray) -> FloatArray:
        """Multiply each category's probability by the factor by which the moves changed the classifier's."""
        model, corrected = self._supervision.categories, self._supervision.corrected_classifier
        if model is None or model.classifier is None or corrected is None:
            return probabilities
        before, after = (
            classify_embeddings(classifier, embeddings) + 1e-12
            for classifier in (model.classifier, corrected)
        )
        factors = np.where(self._topic_categories >= 0, (after / before)[:, self._topic_categories], 1)
        return _normalize_rows(probabilities * factors**self._supervision.label_reliability)


def estimate_label_reliability(held_out_labels: IntArray, labels: IntArray) -> float:
    """Return the weight, from 0 to 1, of what a classifier learns from moves.

    Where similar texts often have different categories, a misclassified document is an exception, and a
    classifier that is refitted to it gets its neighbours wrong.
    """
    accuracy = (held_out_labels == labels).mean() if len(labels) else 0
    return float(np.interp(accuracy, _RELIABLE_ACCURACIES, (0, 1)))


def find_classified_topics(supervision: Supervision, topic_count: int) -> IntArray:
    """Return the (topic_count,) category of each topic, or -1 if the classifier does not predict it."""
    model, category_topics = supervision.categories, supervision.category_topics
    if model is None or model.classifier is None or category_topics is None:
        return np.full(topic_count, -1)
    mask = category_topics & np.isin(np.arange(len(model.names)), model.given_labels)[:, None]
    return np.where(mask.any(axis=0), mask.argmax(axis=0), -1)


def compute_follow_weights(cosines: FloatArray, scales: FloatArray, is_classified: BoolArray) -> FloatArray:
    """Return the weights, from 0 to 1, of moves at these `cosines` between smoothed vectors."""
    reaches = scales * np.where(is_classified, _CLASSIFIED_REACH, _DISCOVERED_REACH)
    return np.asarray(1 / (1 + np.square(np.square(np.maximum(1 - cosines, 0) / reaches))))


def compute_indexed_cosines(queries: IntArray, targets: IntArray, indices: IntArray) -> FloatArray:
    """Return the (n_queries, k) cosines of `queries[i]` and `targets[indices[i, j]]`, both quantized."""
    products = _multiply_indexed_rows(
        np.ascontiguousarray(queries, np.int16),
        np.ascontiguousarray(targets, np.int16),
        np.ascontiguousarray(indices, np.int32),
    )
    return products / QUANTIZATION_SCALE**2


@compile_kernel
def _multiply_indexed_rows(queries: IntArray, targets: IntArray, indices: IntArray) -> FloatArray:
    """Return the (n_queries, k) dot products of each row of `queries` with its `indices` of `targets`."""
    products = np.empty(indices.shape)
    for row in range(indices.shape[0]):
        for rank in range(indices.shape[1]):
            query, target, total = queries[row], targets[indices[row, rank]], np.int32(0)
            for column in range(query.size):
                total += np.int32(query[column]) * np.int32(target[column])
            products[row, rank] = total
    return products


def _normalize_rows(values: FloatArray) -> FloatArray:
    return np.asarray(values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300))
