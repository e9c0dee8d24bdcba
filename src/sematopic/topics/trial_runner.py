"""One trial: an LDA fit of one cluster or topic for one (K, α, β), and its objective value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sematopic.clustering.knn_graph import compute_affinities, compute_neighbor_votes
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.clustering.partition import Partition
from sematopic.clustering.term_evidence import (
    TermScorer,
    accept_moves,
    compute_name_scores,
    find_name_terms,
)
from sematopic.config.model import Settings
from sematopic.metrics.coherence import TOP_TERMS
from sematopic.metrics.reference_corpus import ReferenceCorpus
from sematopic.metrics.term_embeddings import TermEmbedder
from sematopic.schema.cluster_model import InferenceParameters, TermRanking
from sematopic.schema.document_term_matrix import DocumentTermMatrix, Vocabulary
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.topics.gensim_engine import GensimEngine
from sematopic.topics.lda import LdaFit, fit_lda, initialize_theta
from sematopic.topics.term_ranking import TermRanker, select_vocabulary
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_centroids, convert_to_float32

# A topic raises the objective if its conductance is below this value.
_MAX_CONDUCTANCE = 0.33
_GRAPH_WEIGHT = 10
# A further part pays off if it explains the variance of this many documents * corpus_size ** _SIZE_EXPONENT.
_MIN_EXPLAINED_VARIANCE, _SIZE_EXPONENT = {"topic": 0.03, "subtopic": 0.0115}, 0.75
# A smaller corpus has the thresholds of one of this size.
_MIN_CORPUS_SIZE = 1000
# Distinctness falls from 1 to 0 as the term similarity with a sibling rises through this range.
_DISTINCT_SIMILARITY, _DUPLICATE_SIMILARITY = 0.82, 0.92
_GUIDED_PASSES, _PLAIN_PASSES = 3, 30
_REASSIGNMENT_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class ClusterDocuments:
    """The sampled documents of one cluster or topic."""

    embeddings: IntArray  # (n_documents, dimension)
    projections: IntArray  # (n_documents, n_axes) along the principal axes of the corpus
    counts: DocumentTermMatrix
    texts: tuple[str, ...] = ()  # with encoder, only for the semantic_cv objective
    encoder: EncoderSpec | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    """One LDA fit and its scores."""

    lda: LdaFit
    alpha: float
    partition: Partition | None  # the initialization; None if it was random
    labels: IntArray  # (n_documents,) after the LDA has moved documents
    k: int
    c_v: float
    coherence: float
    separation: float
    incumbent_bonus: float = 0.0

    @property
    def objective(self) -> float:
        return self.coherence + self.separation + self.incumbent_bonus

    @property
    def moved_share(self) -> float:
        """The share of the documents whose label differs from the initialization."""
        return float((self.labels != self.partition.labels).mean()) if self.partition else 0.0


def build_inference_parameters(settings: Settings, has_custom_clusterer: bool = False) -> InferenceParameters:
    """Return the parameters of the assignment rule for a new fit."""
    if settings.search.plain_lda:
        return InferenceParameters(uses_nearest_neighbor=has_custom_clusterer)
    return InferenceParameters(
        outlier_trim_share=0.25,
        outlier_share_without_terms=0.55,
        term_weight=settings.clustering.term_weight,
        uses_nearest_neighbor=has_custom_clusterer,
        compares_topics=settings.clustering.method == "consensus" and not has_custom_clusterer,
    )


def compute_softmax(affinities: FloatArray, temperature: float) -> FloatArray:
    """Return the row-wise softmax of `affinities` / `temperature`."""
    odds = np.exp((affinities - affinities.max(axis=1, keepdims=True)) / temperature)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def compute_embedding_prior(affinities: FloatArray, lengths: FloatArray, temperature: float) -> FloatArray:
    """Return (n_documents, n_topics) pseudo-counts that sum to each document's length + 1."""
    return compute_softmax(affinities, temperature) * (lengths[:, None] + 1)


class TrialRunner:
    """Runs trials on `documents`, whose parts are of the given `level`, and holds their shared state."""

    def __init__(
        self,
        documents: ClusterDocuments,
        reference: ReferenceCorpus,
        settings: Settings,
        level: Literal["topic", "subtopic"] = "topic",
    ) -> None:
        self._settings, self._parameters, self._level = settings, build_inference_parameters(settings), level
        self._embeddings = convert_to_float32(documents.embeddings)
        self._term_ids = select_vocabulary(documents.counts, reference)
        self.vocabulary = tuple(reference.vocabulary[term] for term in self._term_ids.tolist())
        self._counts = documents.counts.select_columns(self._term_ids)
        self._lengths, self._idf = self._counts.sum_rows(), reference.idf[self._term_ids]
        self._name_columns: IntArray = np.zeros(0, np.int64)
        # Within a topic, terms that exclude each other are more often synonyms than names.
        if self._parameters.term_weight > 0 and level == "topic":
            self._name_columns = find_name_terms(
                self._counts, reference.term_totals[self._term_ids], self.vocabulary
            )
        self.name_term_ids = self._term_ids[self._name_columns]
        self.name_terms = tuple(self.vocabulary[column] for column in self._name_columns)
        self._corpus_size = max(reference.document_count, _MIN_CORPUS_SIZE)
        self._ranker = TermRanker(reference, self._term_ids, self._counts, settings.search.plain_lda)
        self._term_embedder = documents.encoder and TermEmbedder(documents.encoder, documents.texts)
        self._gensim = GensimEngine(reference, settings) if settings.search.engine == "gensim" else None

    def run_trial(
        self, start: Partition | int, alpha: float, beta: float, *, is_fixed: bool = False
    ) -> Trial:
        """Fit an LDA from the partition `start`, or with `start` topics from a random initialization.

        Unless `is_fixed`, the fit alternates with moving each document to the part of the highest
        affinity + term score.
        """
        rows, partition = np.arange(len(self._embeddings)), start if isinstance(start, Partition) else None
        if isinstance(start, int):
            lda = self._fit_from_random(start, rows, (alpha, beta), self._settings.seed)
            labels: IntArray = lda.theta.argmax(axis=1)
        else:
            labels = start.labels
            lda, affinities = self._fit_from_labels(labels, rows, (alpha, beta))
            can_move = labels.any() and self._parameters.term_weight > 0 and not is_fixed
            for _ in range(_REASSIGNMENT_ROUNDS if can_move else 0):
                scorer = TermScorer(lda.expected_counts, beta, self._parameters)
                affinities += scorer.compute_scores(self._counts, lda.theta)
                moved = accept_moves(labels, affinities.argmax(axis=1))
                if np.array_equal(moved, labels):
                    break
                labels = moved
                lda, affinities = self._fit_from_labels(labels, rows, (alpha, beta))
        tops = [columns[:TOP_TERMS] for columns, _ in self._ranker.rank_terms(lda.expected_counts, labels)]
        c_v = self._compute_c_v(tops)
        coherence = c_v if self._settings.search.objective == "c_v" else self._compute_coherence(tops)
        return Trial(
            lda=lda,
            alpha=alpha,
            partition=partition,
            labels=labels,
            k=len(tops),
            c_v=float(c_v.mean()),
            coherence=float(np.average(coherence, weights=np.bincount(labels) if partition else None)),
            separation=self._compute_separation(partition) if partition and not is_fixed else 0.0,
        )

    def refit_on_subsample(self, trial: Trial, rows: IntArray) -> tuple[LdaFit, IntArray]:
        """Repeat `trial` on the documents `rows`, with another seed if its initialization was random.

        Return the fit, and (n_documents,) labels that are -1 outside `rows`.
        """
        labels, priors = np.full(len(self._embeddings), -1), (trial.alpha, trial.lda.beta)
        if trial.partition is None:
            lda = self._fit_from_random(trial.k, rows, priors, self._settings.seed + 1)
            labels[rows] = lda.theta.argmax(axis=1)
        else:
            lda, _ = self._fit_from_labels(trial.labels, rows, priors)
            labels[rows] = trial.labels[rows]
        return lda, labels

    def rank_topic_terms(
        self, lda: LdaFit, labels: IntArray, previous_terms: Sequence[Sequence[str]] = ()
    ) -> tuple[TermRanking, ...]:
        """Rank each part's terms, favoring its `previous_terms` from the parent revision."""
        return self._rank_terms(lda.expected_counts, labels, previous_terms)

    def rank_cluster_terms(self, previous_terms: Sequence[str]) -> TermRanking:
        """Rank the terms of all the documents together."""
        labels = np.zeros(len(self._embeddings), np.int64)
        return self._rank_terms(self._counts.sum_columns()[None], labels, [previous_terms])[0]

    def _rank_terms(
        self, expected_counts: FloatArray, labels: IntArray, previous_terms: Sequence[Sequence[str]]
    ) -> tuple[TermRanking, ...]:
        vocabulary = Vocabulary(self.vocabulary if any(previous_terms) else ())
        columns = [vocabulary.get_indices(terms[:TOP_TERMS]) for terms in previous_terms]
        ranked = self._ranker.rank_terms(expected_counts, labels, columns, extends_reach=True)
        return tuple(self._ranker.decode_terms(*ranking) for ranking in ranked)

    def _fit_from_random(self, k: int, rows: IntArray, priors: tuple[float, float], seed: int) -> LdaFit:
        counts = self._select_counts(rows)
        if self._gensim:
            return self._gensim.fit_lda(counts, k, priors, passes=_PLAIN_PASSES, seed=seed)
        alpha, beta = priors
        return fit_lda(counts, initialize_theta(len(rows), k, seed), np.array(alpha), beta, _PLAIN_PASSES)

    def _fit_from_labels(
        self, labels: IntArray, rows: IntArray, priors: tuple[float, float]
    ) -> tuple[LdaFit, FloatArray]:
        """Return the LDA of `rows` that `labels` initialize, and the (n_rows, k) embedding affinities."""
        (alpha, beta), counts, k = priors, self._select_counts(rows), int(labels.max()) + 1
        affinities: FloatArray = np.zeros((len(rows), 1))
        if k > 1:
            embeddings = self._embeddings if len(rows) == len(labels) else self._embeddings[rows]
            affinities = compute_affinities(
                embeddings,
                compute_centroids(embeddings, labels[rows], k),
                compute_neighbor_votes(self._neighbor_indices[rows], labels, k),
            )
            if len(self._name_columns):
                totals = counts.sum_by_label(labels[rows], k)
                affinities += compute_name_scores(counts, totals, self._name_columns, self._parameters)
        theta, passes = 0.98 * np.eye(k)[labels[rows]] + 0.02 / k, _GUIDED_PASSES if k > 1 else 1
        if self._gensim:
            seed = self._settings.seed
            return self._gensim.fit_lda(counts, k, priors, passes=passes, seed=seed, theta=theta), affinities
        prior = alpha + compute_embedding_prior(affinities, self._lengths[rows], self._parameters.temperature)
        return fit_lda(counts, theta, prior, beta, passes), affinities

    @cached_property
    def _neighbor_indices(self) -> IntArray:
        neighbor_count = self._settings.clustering.neighbours
        return find_nearest_neighbors(self._embeddings, self._embeddings, neighbor_count).indices

    def _select_counts(self, rows: IntArray) -> DocumentTermMatrix:
        return self._counts if len(rows) == len(self._counts) else self._counts.select_rows(rows)

    def _compute_c_v(self, tops: list[IntArray]) -> FloatArray:
        if self._gensim:
            return self._gensim.compute_coherence([self._term_ids[top] for top in tops], "c_v")
        return np.array([self._ranker.c_v_scorer.compute_c_v(self._term_ids[top]) for top in tops])

    def _compute_coherence(self, tops: list[IntArray]) -> FloatArray:
        """Return each part's `semantic_cv` if there is a term embedder, and otherwise its `npmi`."""
        if self._term_embedder:
            scores = []
            for top in tops:
                cosines = self._term_embedder.compute_cosines([self.vocabulary[column] for column in top])
                scores.append(self._ranker.c_v_scorer.compute_semantic_cv(self._term_ids[top], cosines))
            return np.array(scores)
        if self._gensim:
            return self._gensim.compute_coherence([self._term_ids[top] for top in tops], "c_npmi")
        return np.array([self._ranker.npmi_scorer.compute_npmi(self._term_ids[top]) for top in tops])

    def _compute_separation(self, partition: Partition) -> float:
        """Return the separation term of the objective, as defined in docs/method.md."""
        k, granularity = len(partition.support), self._settings.clustering.granularity
        distinctness: FloatArray = np.ones(1)
        if k > 1:
            similarity = self._counts.compute_group_similarity(partition.labels, self._idf).max(axis=1)
            distinctness = np.clip(
                (_DUPLICATE_SIMILARITY - similarity) / (_DUPLICATE_SIMILARITY - _DISTINCT_SIMILARITY), 0, 1
            )
        threshold = _MIN_EXPLAINED_VARIANCE[self._level] * self._corpus_size**_SIZE_EXPONENT / granularity
        variance_gain = partition.explained_variance * distinctness.mean() / threshold - (k - 1)
        if self._level == "subtopic":
            return float(variance_gain)
        max_conductance = _MAX_CONDUCTANCE * granularity**0.5
        graph_gain = (max_conductance * distinctness * partition.support - partition.conductance).sum()
        return float(_GRAPH_WEIGHT * graph_gain + variance_gain)
