"""The last step of assignment: categories, corrections and calibration adjust the topic probabilities."""

from dataclasses import replace

import numpy as np

from sematopic.categories.classifier import apply_exponent, predict_categories
from sematopic.categories.corrections import MovePropagator, NearbyMoves, compute_indexed_cosines
from sematopic.categories.diffusion import NEIGHBOR_COUNT
from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.clustering.sampling import Sample
from sematopic.config.model import Settings
from sematopic.schema.hierarchy import ClusterHierarchy, TopicAssignments
from sematopic.schema.preprocessing import Tokens
from sematopic.schema.supervision import Supervision
from sematopic.topics.inference import Batch, TopicAssigner
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.vectors import compute_centroids, compute_cosines, compute_paired_cosines

_MIN_COSINE_SPREAD = 0.1
_MIN_CALIBRATION_SIZE = 8
_MAX_OUTLIER_WEIGHT = 0.25


class ProbabilityAdjuster:
    """Adjusts the topic probabilities of a batch. Each row depends only on its own document.

    `embeddings` are the quantized vectors of the fitted unique texts, and `neighbor_count` is the number of
    nearest sampled documents that the caller has for each document.
    """

    def __init__(
        self, supervision: Supervision, hierarchy: ClusterHierarchy, embeddings: IntArray, neighbor_count: int
    ) -> None:
        self._supervision, self._sample = supervision, embeddings[hierarchy.sample_indices]
        topic_count = len(hierarchy.topic_clusters) - 1
        self.centroids = compute_centroids(self._sample, hierarchy.sample_topics, topic_count)
        self._low_cosines, self._spreads = _estimate_held_out_cosines(
            self._sample, hierarchy.sample_topics, self.centroids
        )
        self._pinned_topics = {
            embeddings[index].tobytes(): int(topic)
            for pinned in (supervision.labelled, supervision.moved)
            for index, topic in zip(pinned.indices, pinned.topics, strict=True)
        }
        self._excluded = {embeddings[index].tobytes() for index in supervision.excluded_indices}
        self.propagator = MovePropagator(
            supervision,
            self._sample,
            embeddings[supervision.moved.indices],
            sample_topics=hierarchy.sample_topics,
            centroids=self.centroids,
            neighbor_count=neighbor_count,
        )

    def apply_supervision(
        self, embeddings: IntArray, neighbor_indices: IntArray, probabilities: FloatArray, moves: NearbyMoves
    ) -> FloatArray:
        """Return the (n_documents, n_topics) probabilities under the categories and the nearby `moves`."""
        if self._supervision.categories is not None:
            probabilities = self._apply_categories(embeddings, neighbor_indices, probabilities)
        return self.propagator.follow_moves(moves, embeddings, neighbor_indices, probabilities)

    def discount_distant_documents(
        self, embeddings: IntArray, probabilities: FloatArray, moves: NearbyMoves, is_outlier: BoolArray
    ) -> FloatArray:
        """Mix a row with the uniform distribution as far as its document lies outside its best topic."""
        topics = probabilities.argmax(axis=1)
        move_cosines = _get_move_cosines(moves, topics)
        cosines = np.maximum(compute_paired_cosines(embeddings, self.centroids[topics]), move_cosines)
        margins = (cosines - self._low_cosines[topics]) / self._spreads[topics]
        # The weight is 0.88 at the members' 5th percentile, and 0.12 one spread below it.
        limits = np.where(is_outlier & ~self.is_close_to_move(moves, topics), _MAX_OUTLIER_WEIGHT, 1)
        weights = np.clip(1 / (1 + np.exp(-4.0 * margins - 2)), 0.01, limits)[:, None]
        uniform = probabilities.sum(axis=1, keepdims=True) / probabilities.shape[1]
        return np.asarray(weights * probabilities + (1 - weights) * uniform)

    def pin_documents(self, embeddings: IntArray, probabilities: FloatArray) -> FloatArray:
        """Give a labelled or moved document the probability 1, and an excluded one none, in place."""
        if self._excluded:
            probabilities[[row.tobytes() in self._excluded for row in embeddings]] = 0
        pinned_topics = self.get_pinned_topics(embeddings)
        is_pinned = pinned_topics >= 0
        probabilities[is_pinned] = pinned_topics[is_pinned, None] == np.arange(probabilities.shape[1])
        return probabilities

    def get_pinned_topics(self, embeddings: IntArray) -> IntArray:
        """Return the topic that the user fixed for each document, or -1."""
        if not self._pinned_topics:
            return np.full(len(embeddings), -1)
        return np.array([self._pinned_topics.get(row.tobytes(), -1) for row in embeddings], np.int64)

    def is_close_to_move(self, moves: NearbyMoves, topics: IntArray) -> BoolArray:
        """Return which documents are as close to a move into their topic as members are to its centroid."""
        return _get_move_cosines(moves, topics) > np.maximum(self._low_cosines[topics], -1)

    def _apply_categories(
        self, embeddings: IntArray, neighbor_indices: IntArray, probabilities: FloatArray
    ) -> FloatArray:
        """Distribute each category's probability over its topics, and the remainder over the other topics."""
        model, category_topics = self._supervision.categories, self._supervision.category_topics
        assert model is not None and category_topics is not None
        indices = neighbor_indices[:, :NEIGHBOR_COUNT]
        votes = predict_categories(
            embeddings,
            Neighbors(indices, compute_indexed_cosines(embeddings, self._sample, indices)),
            model.sample_labels,
            model.classifier,
            len(model.names),
        )
        votes = apply_exponent(votes, model.exponent)
        # The cosine orders the topics to which the LDA gave no probability.
        preferences = probabilities + 1e-6 * np.exp(20.0 * (compute_cosines(embeddings, self.centroids) - 1))
        adjusted = np.zeros_like(probabilities)
        for topics, share in zip([*category_topics, ~category_topics.any(axis=0)], votes.T, strict=True):
            if topics.any():
                within = preferences[:, topics]
                adjusted[:, topics] += share[:, None] * within / within.sum(axis=1, keepdims=True)
        totals = adjusted.sum(axis=1, keepdims=True)
        return np.where(totals > 0, adjusted / np.maximum(totals, 1e-300), probabilities)


def _get_move_cosines(moves: NearbyMoves, topics: IntArray) -> FloatArray:
    """Return each document's highest cosine to a nearby document that was moved into its topic, or -1."""
    cosines = np.full(len(topics), -1.0)
    cosines[moves.rows] = np.where(moves.topics == topics[moves.rows, None], moves.cosines, -1).max(axis=1)
    return cosines


def _estimate_held_out_cosines(
    sample: IntArray, topics: IntArray, centroids: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return, per topic, the 5th percentile of members' cosines, and its distance below their median.

    Each member is compared with the centroid of the others. With R the length of the members' sum and t the
    cosine to that sum, this cosine is (R t - 1) / sqrt(R² - 2 R t + 1).
    """
    members = topics >= 0
    topics = topics[members]
    cosines = compute_paired_cosines(sample[members], centroids[topics]).astype(np.float64)
    lengths = np.bincount(topics, cosines, len(centroids))[topics]
    held_out = (lengths * cosines - 1) / np.sqrt(np.maximum(lengths**2 - 2 * lengths * cosines + 1, 1e-3))
    quantiles = np.zeros((len(centroids), 2))
    for topic in range(len(centroids)):
        own = held_out[topics == topic]
        quantiles[topic] = np.quantile(own if len(own) >= _MIN_CALIBRATION_SIZE else held_out, [0.05, 0.5])
    low, median = quantiles.T
    return low, np.clip(median - low, _MIN_COSINE_SPREAD, 2 * _MIN_COSINE_SPREAD)


class SupervisedAssigner(TopicAssigner):
    """The whole assignment rule. A model of format 1 has no `supervision`, and keeps its probabilities."""

    def __init__(
        self,
        hierarchy: ClusterHierarchy,
        embeddings: IntArray,
        settings: Settings,
        supervision: Supervision | None,
    ) -> None:
        super().__init__(hierarchy, embeddings, settings)
        self._adjuster = (
            ProbabilityAdjuster(supervision, hierarchy, embeddings, settings.clustering.neighbours)
            if supervision
            else None
        )

    def assign_documents(
        self, embeddings: IntArray, tokens: Tokens, sample: Sample | None = None
    ) -> TopicAssignments:
        """Assign each document. One whose topic the user fixed, or that is close to a move, is no outlier."""
        assignments, adjuster = super().assign_documents(embeddings, tokens, sample), self._adjuster
        if adjuster is None:
            return assignments
        rows, outliers = np.flatnonzero(assignments.outliers), assignments.outliers.copy()
        moves = adjuster.propagator.find_nearby_moves(embeddings[rows])
        is_pinned = adjuster.get_pinned_topics(embeddings[rows]) >= 0
        outliers[rows[is_pinned | adjuster.is_close_to_move(moves, assignments.topics[rows])]] = False
        return replace(assignments, outliers=outliers)

    def find_rows_near_moves(self, embeddings: IntArray) -> IntArray:
        """Return the rows of `embeddings` whose assignment can depend on a move."""
        if self._adjuster is None:
            return np.zeros(0, np.int64)
        return self._adjuster.propagator.find_nearby_moves(embeddings).rows

    def _adjust_shares(self, batch: Batch, embeddings: IntArray, shares: FloatArray) -> FloatArray:
        if (adjuster := self._adjuster) is None:
            return shares
        moves = adjuster.propagator.find_nearby_moves(embeddings)
        shares = adjuster.apply_supervision(embeddings, batch.neighbor_indices, shares, moves)
        is_outlier = self._detect_outliers(batch, shares.argmax(axis=1))
        shares = adjuster.discount_distant_documents(embeddings, shares, moves, is_outlier)
        return adjuster.pin_documents(embeddings, shares)
