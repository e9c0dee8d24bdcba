"""Ranking of a topic's terms by their rate, their lift over the rest of the corpus and their cohesion."""

from collections.abc import Sequence

import numpy as np

from sematopic.metrics.coherence import TOP_TERMS, CoherenceScorer
from sematopic.metrics.reference_corpus import ReferenceCorpus
from sematopic.schema.cluster_model import TermRanking
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray

RANKED_TERM_COUNT = 25
_CANDIDATE_COUNT = 40
# A ranked term occurs in this many of its topic's documents, unless fewer than _MIN_TERM_COUNT terms do.
_MIN_DOCUMENT_FREQUENCY, _MIN_TERM_COUNT = 3, 4
# A term of a single document is used only in a corpus that is this small, or that has no other terms.
_MAX_SMALL_CORPUS_SIZE = 10
# The extra weight of a topic's siblings in the background distribution.
_SIBLING_WEIGHT = 0.15
# Above this log lift a term is specific enough, and only its rate counts: a frequent term beats a rare one.
_MAX_LOG_LIFT = 2
# A score is multiplied by exp(_COHESION_WEIGHT * min(cohesion - mean cohesion, _MAX_COHESION_EXCESS)).
_COHESION_WEIGHT, _MAX_COHESION_EXCESS = 5, 0.02
_COHESION_ROUNDS = 2
# In an update, the scores of a topic's previous top terms are multiplied by this factor.
_PREVIOUS_TERM_FACTOR = 1.3
# Frequent terms are favored, by rising exponents, until this share of a topic's documents has a top term.
_MIN_REACH, _FREQUENCY_EXPONENTS = 0.85, (0, 0.25, 0.5, 0.75, 1)
_NO_TERMS = np.zeros(0, np.int64)


def select_vocabulary(counts: DocumentTermMatrix, reference: ReferenceCorpus) -> IntArray:
    """Return the ids of the terms that the LDA of a group with these `counts` models.

    These are the terms of at least two of its documents. If there are fewer than 25, they are its terms
    that occur in at least two documents of the corpus. A term of a single document, which could identify a
    person, is included only in a corpus of at most 10 documents or with fewer than 10 shared terms.
    """
    frequencies = counts.count_document_frequency()
    if np.count_nonzero(frequencies >= 2) >= RANKED_TERM_COUNT:
        return np.flatnonzero(frequencies >= 2)
    is_shared = reference.document_frequencies >= 2
    if reference.document_count <= _MAX_SMALL_CORPUS_SIZE or np.count_nonzero(is_shared) < TOP_TERMS:
        return np.flatnonzero(frequencies)
    term_ids = np.flatnonzero((frequencies > 0) & is_shared)
    # A group without any shared term gets the most frequent term of the corpus, since an LDA needs one.
    return term_ids if len(term_ids) else reference.document_frequencies.argmax(keepdims=True)


class TermRanker:
    """Ranks the terms of the parts of one cluster or topic.

    Parameters
    ----------
    reference : ReferenceCorpus
        Corpus-wide statistics.
    term_ids : array of shape (n_terms,)
        The group's terms, as indices into `reference.vocabulary`.
    counts : DocumentTermMatrix of shape (n_documents, n_terms)
        The group's documents.
    plain : bool
        Rank by rate alone, as the paper does.
    """

    def __init__(
        self, reference: ReferenceCorpus, term_ids: IntArray, counts: DocumentTermMatrix, plain: bool
    ) -> None:
        self.c_v_scorer = CoherenceScorer(reference.c_v_windows)
        self.npmi_scorer = CoherenceScorer(reference.npmi_windows)
        self._vocabulary, self._term_ids, self._plain = reference.vocabulary, term_ids, plain
        self._counts, totals = counts, counts.sum_columns()
        self._outside_counts = np.maximum(reference.term_totals[term_ids] - totals, 0)
        self._outside_total = max(float(reference.term_totals.sum() - totals.sum()), 0)

    def rank_terms(
        self,
        expected_counts: FloatArray,
        labels: IntArray,
        previous_terms: Sequence[IntArray] = (),
        *,
        extends_reach: bool = False,
    ) -> list[tuple[IntArray, FloatArray]]:
        """Return, for each row of `expected_counts`, the columns of its top terms and their weights.

        `labels` gives the part of each document, or -1. With `extends_reach`, frequent terms rise until
        most of a part's documents contain one of its top terms.
        """
        expected_counts = expected_counts.astype(np.float64) + 1e-9
        rates = expected_counts / expected_counts.sum(axis=1, keepdims=True)
        if self._plain:
            return [(top := _select_largest(row, RANKED_TERM_COUNT), row[top]) for row in rates]
        scores = rates * self._compute_log_lift(expected_counts, rates)
        frequencies = self._counts.count_group_frequencies(labels, len(scores))
        previous_terms = previous_terms or [_NO_TERMS] * len(scores)
        rankings: list[tuple[IntArray, FloatArray]] = []
        for part in range(len(scores)):
            candidates, weights = self._weight_candidates(
                scores[part], frequencies[part], previous_terms[part]
            )
            if extends_reach and frequencies[part].any():
                occurrences = self._counts.select_columns(candidates).matrix.toarray()[labels == part] > 0
                weights = _favor_frequent_terms(weights, scores[part, candidates], occurrences)
            best = np.argsort(-weights, kind="stable")[:RANKED_TERM_COUNT]
            rankings.append((candidates[best], weights[best] / weights.sum()))
        return rankings

    def decode_terms(self, columns: IntArray, weights: FloatArray) -> TermRanking:
        """Convert one result of `rank_terms` to strings."""
        return TermRanking(tuple(self._vocabulary[term] for term in self._term_ids[columns]), weights)

    def _compute_log_lift(self, expected_counts: FloatArray, rates: FloatArray) -> FloatArray:
        """Return log(p / q) clipped to [0.001, 2], where q is a term's rate outside the topic."""
        sibling_counts = expected_counts.sum(axis=0) - expected_counts
        sibling_totals = sibling_counts.sum(axis=1, keepdims=True)
        total = self._outside_total + sibling_totals
        background = (self._outside_counts + sibling_counts + 1) / (total + len(self._term_ids))
        if len(expected_counts) > 1:
            background += _SIBLING_WEIGHT * (sibling_counts / sibling_totals - background)
        return np.asarray(np.clip(np.log(rates / background), 1e-3, _MAX_LOG_LIFT))

    def _weight_candidates(
        self, scores: FloatArray, frequencies: IntArray, previous_terms: IntArray
    ) -> tuple[IntArray, FloatArray]:
        """Return the best typical terms of one part, and their scores rescaled by mutual NPMI."""
        eligible = _select_typical_terms(scores, frequencies)
        candidates = eligible[_select_largest(scores[eligible], _CANDIDATE_COUNT)]
        ids, base_scores = self._term_ids[candidates], scores[candidates]
        npmi = (self.c_v_scorer.compute_pairwise_npmi(ids) + self.npmi_scorer.compute_pairwise_npmi(ids)) / 2
        np.fill_diagonal(npmi, 0)
        weights = base_scores
        for _ in range(_COHESION_ROUNDS):
            influence = np.sqrt(weights)
            cohesion = (npmi * influence).sum(axis=1) / np.maximum(influence.sum() - influence, 1e-12)
            excess = cohesion - (cohesion * base_scores).sum() / base_scores.sum()
            weights = base_scores * np.exp(_COHESION_WEIGHT * np.minimum(excess, _MAX_COHESION_EXCESS))
        if len(previous_terms):
            weights[np.isin(candidates, previous_terms)] *= _PREVIOUS_TERM_FACTOR
        return candidates, weights


def _favor_frequent_terms(weights: FloatArray, scores: FloatArray, occurrences: BoolArray) -> FloatArray:
    """Interpolate geometrically from `weights` to `scores` * document frequency, until `_MIN_REACH` is met.

    `occurrences` is the (n_documents, n_candidates) mask of the terms that each document contains.
    """
    for exponent in _FREQUENCY_EXPONENTS:
        adjusted = weights ** (1 - exponent) * (scores * occurrences.sum(axis=0)) ** exponent
        if occurrences[:, _select_largest(adjusted, TOP_TERMS)].any(axis=1).mean() >= _MIN_REACH:
            break
    return np.asarray(adjusted)


def _select_typical_terms(scores: FloatArray, frequencies: IntArray) -> IntArray:
    """Return the columns with a document frequency of at least 3, or else the 4 most frequent."""
    eligible = np.flatnonzero(frequencies >= _MIN_DOCUMENT_FREQUENCY)
    if len(eligible) >= _MIN_TERM_COUNT:
        return eligible
    count = _MIN_TERM_COUNT if len(eligible) else RANKED_TERM_COUNT
    return np.sort(np.lexsort((-scores, -frequencies))[: max(min(count, np.count_nonzero(frequencies)), 1)])


def _select_largest(values: FloatArray, count: int) -> IntArray:
    """Return the indices of the `count` largest values in descending order. Ties go to the lower index."""
    count = min(count, len(values))
    indices = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return indices[np.argsort(-values[indices], kind="stable")[:count]]
