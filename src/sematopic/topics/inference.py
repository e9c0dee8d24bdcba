"""The assignment rule, which is the same at fit time, after loading and in any batch.

A document's affinity to a topic is its cosine to the centroid plus a vote of its nearest sampled documents.
Each cluster is weighted by the affinity of its best topic.
Each cluster's LDA then infers θ from the document's terms, with its topic affinities as the prior.
The subtopic has the highest affinity within the topic. At each level, a term score adds to the affinity.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from sematopic.clustering.knn_graph import compute_affinities, compute_neighbor_votes
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.clustering.sampling import Sample
from sematopic.clustering.term_evidence import TermScorer, compute_name_scores
from sematopic.config.model import Settings
from sematopic.metrics.coherence import TOP_TERMS
from sematopic.schema.cluster_model import ClusterModel
from sematopic.schema.document_term_matrix import DocumentTermMatrix, Vocabulary, count_terms
from sematopic.schema.hierarchy import ClusterHierarchy, TopicAssignments
from sematopic.schema.preprocessing import Tokens
from sematopic.topics.lda import infer_theta
from sematopic.topics.outliers import OutlierDetector
from sematopic.topics.trial_runner import compute_embedding_prior, compute_softmax
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.vectors import (
    compute_centroids,
    compute_cosines,
    compute_paired_cosines,
    convert_to_float32,
)

_BATCH_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch of documents, after the substitution of near-duplicates."""

    rows: IntArray
    embeddings: IntArray
    counts: DocumentTermMatrix  # over TopicAssigner.vocabulary
    neighbor_indices: IntArray  # (n_documents, k) into the sample
    is_long: BoolArray


class TopicAssigner:
    """Assigns documents to the topics and subtopics of `hierarchy`.

    Parameters
    ----------
    hierarchy : ClusterHierarchy
    embeddings : array of shape (n_unique, dimension)
        The quantized vectors of the fitted corpus, which `hierarchy.sample_indices` indexes.
    settings : Settings
    """

    def __init__(
        self,
        hierarchy: ClusterHierarchy,
        embeddings: IntArray,
        settings: Settings,
    ) -> None:
        self._hierarchy, self._settings, self._parameters = hierarchy, settings, hierarchy.inference
        sample, topics = embeddings[hierarchy.sample_indices], hierarchy.sample_topics
        self._topic_clusters = hierarchy.topic_clusters
        self._sample = convert_to_float32(sample)
        self._representatives = sample[hierarchy.duplicate_representatives]
        self.centroids = compute_centroids(sample, topics, len(self._topic_clusters) - 1)
        self._cluster_centroids = compute_centroids(
            sample, self._topic_clusters[topics], len(hierarchy.clusters)
        )
        subtopics = hierarchy.subtopics
        self.subtopic_centroids = compute_centroids(sample, subtopics.sample_labels, len(subtopics.rankings))
        self._topic_sizes = np.bincount(topics + 1, minlength=len(self._topic_clusters))[1:]
        self._subtopic_sizes = np.bincount(
            subtopics.sample_labels + 1, minlength=len(subtopics.rankings) + 1
        )[1:]
        self._is_edited = np.array([cluster.edited for cluster in hierarchy.clusters])
        self._outlier_detector = OutlierDetector(sample, topics, self.centroids, self._parameters)
        self.vocabulary = sorted(
            set(chain.from_iterable(cluster.model.vocabulary for cluster in hierarchy.clusters))
        )
        self._vocabulary = Vocabulary(self.vocabulary)
        self._columns = [
            self._vocabulary.get_indices(cluster.model.vocabulary) for cluster in hierarchy.clusters
        ]

    def assign_documents(
        self, embeddings: IntArray, tokens: Tokens, sample: Sample | None = None
    ) -> TopicAssignments:
        """Assign each document. For the fitted corpus, `sample` supplies neighbors that are already known."""
        topics, subtopics = np.zeros((2, len(embeddings)), np.int64)
        probabilities, typicality = np.zeros((2, len(embeddings)))
        outliers = np.zeros(len(embeddings), bool)
        for batch, shares in self._iterate_batches(embeddings, tokens, sample):
            rows = batch.rows
            probabilities[rows] = shares.max(axis=1)
            topics[rows] = np.where(probabilities[rows] > 0, shares.argmax(axis=1), -1)
            subtopics[rows] = self._assign_subtopics(batch, topics[rows])
            cosines = compute_paired_cosines(batch.embeddings, self.centroids[topics[rows]])
            typicality[rows] = cosines * (topics[rows] >= 0)
            outliers[rows] = self._detect_outliers(batch, topics[rows])
        return TopicAssignments(topics, probabilities, typicality, outliers, subtopics)

    def compute_probabilities(self, embeddings: IntArray, tokens: Tokens) -> FloatArray:
        """Return (n_documents, n_topics) probabilities, whose argmax is the topic of `assign_documents`."""
        batches = [shares for _, shares in self._iterate_batches(embeddings, tokens, None)]
        return np.vstack([np.zeros((0, len(self.centroids))), *batches])

    def assign_by_embedding(self, embeddings: IntArray) -> IntArray:
        """Return the (n_documents,) topic of each document without using its terms."""
        weights, affinities = self._compute_evidence(embeddings, self._find_neighbors(embeddings), None)
        in_cluster = self._topic_clusters[:-1] == weights.argmax(axis=1)[:, None]
        return np.where(weights.any(axis=1), np.where(in_cluster, affinities, -np.inf).argmax(axis=1), -1)

    def stack_term_matrices(self, phis: list[FloatArray]) -> sparse.csr_array:
        """Stack the clusters' φ matrices into one (n_topics, len(self.vocabulary)) matrix."""
        blocks = []
        for phi, columns in zip(phis, self._columns, strict=True):
            entries = (phi.ravel(), np.tile(columns, len(phi)), np.arange(len(phi) + 1) * len(columns))
            blocks.append(sparse.csr_array(entries, shape=(len(phi), len(self.vocabulary))))
        return sparse.vstack(blocks, format="csr")

    def _iterate_batches(
        self, embeddings: IntArray, tokens: Tokens, sample: Sample | None
    ) -> Iterator[tuple[Batch, FloatArray]]:
        """Yield each batch with its (n_documents, n_topics) probabilities."""
        for start in range(0, len(embeddings), _BATCH_SIZE):
            rows = np.arange(start, min(start + _BATCH_SIZE, len(embeddings)))
            vectors = embeddings[rows]
            counts = count_terms(tokens, rows, self._settings.search.plain_lda, self._parameters)
            counts = counts.remap_columns(
                self._vocabulary.get_indices(tokens.vocabulary), len(self.vocabulary)
            )
            is_long = np.diff(tokens.offsets)[rows] >= self._parameters.long_document_length
            if len(self._representatives):
                # A near-duplicate is assigned by the embedding of its group's representative, without terms.
                cosines = compute_cosines(vectors, self._representatives)
                is_duplicate = cosines.max(axis=1) >= self._parameters.duplicate_cosine
                vectors[is_duplicate] = self._representatives[cosines[is_duplicate].argmax(axis=1)]
                counts, is_long, sample = counts.clear_rows(is_duplicate), is_long & ~is_duplicate, None
            batch = Batch(rows, vectors, counts, self._find_neighbors(vectors, rows, sample), is_long)
            yield batch, self._adjust_shares(batch, embeddings[rows], self._compute_shares(batch))

    def _adjust_shares(self, batch: Batch, embeddings: IntArray, shares: FloatArray) -> FloatArray:
        """Return the final probabilities; a subclass may change them. `embeddings` are not substituted."""
        return shares

    def _detect_outliers(self, batch: Batch, topics: IntArray) -> BoolArray:
        has_topic_term = self._detect_topic_terms(batch.counts, topics)
        return self._outlier_detector.detect_outliers(batch.embeddings, topics, has_topic_term)

    def _find_neighbors(
        self, embeddings: IntArray, rows: IntArray | None = None, sample: Sample | None = None
    ) -> IntArray:
        """Return the (n_documents, k) nearest sampled documents, reusing `sample.neighbors` for `rows`."""
        k = min(self._settings.clustering.neighbours, len(self._sample))
        if sample is None or rows is None:
            return find_nearest_neighbors(embeddings, self._sample, k).indices
        is_sampled, indices = np.isin(rows, sample.indices), np.empty((len(rows), k), np.int32)
        indices[is_sampled] = sample.neighbors.indices[np.searchsorted(sample.indices, rows[is_sampled]), :k]
        indices[~is_sampled] = find_nearest_neighbors(embeddings[~is_sampled], self._sample, k).indices
        return indices

    def _compute_evidence(
        self, embeddings: IntArray, neighbor_indices: IntArray, counts: DocumentTermMatrix | None
    ) -> tuple[FloatArray, FloatArray]:
        """Return (n_documents, n_clusters) cluster weights and (n_documents, n_topics) topic affinities."""
        topics, cluster_count = self._hierarchy.sample_topics, len(self._is_edited)
        clusters, vote_weight = self._topic_clusters[topics], self._parameters.vote_weight
        topic_votes = compute_neighbor_votes(neighbor_indices, topics, len(self.centroids))
        affinities = compute_affinities(embeddings, self.centroids, topic_votes, vote_weight)
        # The centroid of a user-merged topic can be meaningless, so a majority vote overrides it.
        affinities += self._is_edited[self._topic_clusters[:-1]] * np.maximum(2 * topic_votes - 1, 0)
        if self._settings.clustering.method == "hdbscan" or self._parameters.uses_nearest_neighbor:
            return compute_neighbor_votes(neighbor_indices[:, :1].copy(), clusters, cluster_count), affinities
        term_scores: FloatArray | float = 0.0
        if counts is not None and self._parameters.term_weight:
            term_scores = self._corpus_term_scorer.compute_scores(counts)
        if self._parameters.compares_topics:
            first_topics = np.searchsorted(self._topic_clusters[:-1], np.arange(cluster_count))
            cluster_affinities = np.maximum.reduceat(affinities + term_scores, first_topics, axis=1)
        else:
            cluster_votes = compute_neighbor_votes(neighbor_indices, clusters, cluster_count)
            cluster_affinities = compute_affinities(
                embeddings, self._cluster_centroids, cluster_votes, vote_weight
            )
            cluster_affinities += self._is_edited * np.maximum(2 * cluster_votes - 1, 0) + term_scores
        return compute_softmax(cluster_affinities, self._parameters.temperature), affinities

    def _compute_shares(self, batch: Batch) -> FloatArray:
        """Return (n_documents, n_topics) probabilities. The row of a noise document is zero."""
        counts, is_long = batch.counts, batch.is_long
        weights, affinities = self._compute_evidence(batch.embeddings, batch.neighbor_indices, counts)
        plain, parameters = self._settings.search.plain_lda, self._parameters
        if is_long.any() and not plain:
            # A long document can cover several subjects, which its mean embedding hides.
            term_weights = self._infer_cluster_proportions(counts.select_rows(np.flatnonzero(is_long)))
            weights[is_long] = (weights[is_long] + term_weights) / 2
        weights[weights < parameters.min_cluster_weight * weights.max(axis=1, keepdims=True)] = 0
        shares = np.zeros_like(affinities)
        for cluster in np.flatnonzero(weights.any(axis=0)):
            model = self._hierarchy.clusters[cluster].model
            rows, topics = (
                np.flatnonzero(weights[:, cluster]),
                np.flatnonzero(self._topic_clusters == cluster),
            )
            theta: FloatArray = np.ones((len(rows), 1))
            if len(topics) > 1:
                cluster_counts = counts.select_rows(rows).select_columns(self._columns[cluster])
                prior = np.asarray(model.alpha)
                if not plain:
                    topic_affinities = affinities[np.ix_(rows, topics)]
                    if parameters.term_weight:
                        topic_affinities += self._score_terms(
                            cluster_counts, model, self._topic_sizes[topics]
                        )
                    prior = prior + compute_embedding_prior(
                        topic_affinities, cluster_counts.sum_rows(), parameters.temperature
                    )
                theta = infer_theta(cluster_counts, model.phi, prior, parameters.fold_in_passes)
            # Division by the maximum keeps a cluster with many topics from losing documents to others.
            shares[np.ix_(rows, topics)] = (
                weights[rows, cluster, None] * theta / theta.max(axis=1, keepdims=True)
            )
        return np.asarray(shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300))

    def _assign_subtopics(self, batch: Batch, topics: IntArray) -> IntArray:
        """Return the subtopic of highest affinity within each document's topic, or -1 for noise."""
        subtopics = self._hierarchy.subtopics
        labels = np.append(np.searchsorted(subtopics.parent_topics, np.arange(len(self.centroids))), -1)[
            topics
        ]
        for topic in np.intersect1d(np.flatnonzero(np.bincount(subtopics.parent_topics) > 1), topics):
            rows, children = np.flatnonzero(topics == topic), np.flatnonzero(subtopics.parent_topics == topic)
            child_labels = np.where(
                self._hierarchy.sample_topics == topic, subtopics.sample_labels - children[0], -1
            )
            affinities = compute_affinities(
                batch.embeddings[rows],
                self.subtopic_centroids[children],
                compute_neighbor_votes(batch.neighbor_indices[rows], child_labels, len(children)),
                self._parameters.vote_weight,
            )
            model = subtopics.models[topic]
            columns = self._vocabulary.get_indices(model.vocabulary)
            mapping = np.full(len(self.vocabulary) + 1, -1)  # The last entry absorbs unknown terms.
            mapping[columns] = np.arange(len(columns))
            counts = batch.counts.select_rows(rows).remap_columns(mapping[:-1], len(columns))
            affinities += self._score_terms(counts, model, self._subtopic_sizes[children])
            labels[rows] = children[affinities.argmax(axis=1)]
        return labels

    def _detect_topic_terms(self, counts: DocumentTermMatrix, topics: IntArray) -> BoolArray:
        """Return whether each document contains a ranked term of its topic, or of one of its subtopics."""
        rows = np.repeat(np.arange(len(counts)), np.diff(counts.indptr))
        return np.bincount(rows[self._is_ranked[topics[rows], counts.indices]], minlength=len(counts)) > 0

    @cached_property
    def _is_ranked(self) -> BoolArray:
        """The (n_topics, len(self.vocabulary)) mask of the ranked terms of each topic and its subtopics."""
        subtopics = self._hierarchy.subtopics
        mask = np.zeros((len(self.centroids), len(self.vocabulary) + 1), bool)
        for topic, ranking in enumerate(self._hierarchy.rankings):
            mask[topic, self._vocabulary.get_indices(ranking.terms)] = True
        for topic, ranking in zip(subtopics.parent_topics, subtopics.rankings, strict=True):
            mask[topic, self._vocabulary.get_indices(ranking.terms[:TOP_TERMS])] = True
        return mask[:, :-1]

    def _score_terms(self, counts: DocumentTermMatrix, model: ClusterModel, sizes: IntArray) -> FloatArray:
        """Return the term and name scores of `counts` over `model.vocabulary`, for parts of these `sizes`."""
        term_counts = model.phi * sizes[:, None]
        name_columns = np.array([model.vocabulary.index(term) for term in model.name_terms], np.int64)
        name_scores = compute_name_scores(counts, term_counts, name_columns, self._parameters)
        return TermScorer(term_counts, 0, self._parameters).compute_scores(counts) + name_scores

    @cached_property
    def _corpus_term_scorer(self) -> TermScorer:
        """The scorer of all topics against each other, or of all clusters unless `compares_topics`."""
        term_counts = self.stack_term_matrices([cluster.model.phi for cluster in self._hierarchy.clusters])
        topics = np.arange(len(self._topic_sizes))
        groups = topics if self._parameters.compares_topics else self._topic_clusters[:-1]
        sizes = sparse.csr_array((self._topic_sizes.astype(np.float64), (groups, topics)))
        return TermScorer((sizes @ term_counts).toarray(), 0, self._parameters)

    def _infer_cluster_proportions(self, counts: DocumentTermMatrix) -> FloatArray:
        """Return the (n_documents, n_clusters) θ of an LDA whose topics are the clusters."""
        phi = np.full((len(self._columns), len(self.vocabulary)), 0.05 / len(self.vocabulary), np.float32)
        for row, columns, cluster in zip(phi, self._columns, self._hierarchy.clusters, strict=True):
            row[columns] += cluster.model.phi.mean(axis=0)
        return infer_theta(counts, phi, np.array(0.01), passes=30)
