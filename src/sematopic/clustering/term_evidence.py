"""What a document's terms say about its group, beside its embedding.

Embeddings place texts about two products or frameworks close together although their names differ. Terms
correct this in two ways: as extra features before a group is partitioned, and as a likelihood afterwards.
"""

from collections.abc import Sequence

import numpy as np

from sematopic.clustering.knn_graph import compute_affinities, compute_neighbor_votes
from sematopic.schema.cluster_model import InferenceParameters
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.vectors import (
    QUANTIZATION_SCALE,
    compute_centroids,
    compute_variance,
    convert_to_float32,
    quantize_vectors,
)

_MAX_TERM_FEATURE_COUNT = 64
_MIN_TERM_FEATURE_FREQUENCY = 4
_EXCLUSIVITY_EXPONENT = 2
_TERM_FEATURE_WEIGHT = 0.3
_NAME_FEATURE_WEIGHT = 0.8
# A name has this exclusivity, and occurs in this many documents and this share of the group.
_MIN_NAME_EXCLUSIVITY, _MIN_NAME_FREQUENCY, _MIN_NAME_SHARE = 0.8, 8, 0.2
# At most this share of a name's documents contain another name, and the names cover this share of the group.
_MAX_NAME_OVERLAP, _MIN_NAME_COVERAGE = 0.05, 0.7
_REASSIGNMENT_ROUNDS = 2


def find_name_terms(counts: DocumentTermMatrix, corpus_totals: FloatArray, terms: Sequence[str]) -> IntArray:
    """Return the columns of the terms that divide a group as the names of rival products do, or none.

    Such terms are frequent in the group and rare outside it, almost never occur together, and between them
    cover most of its documents. `corpus_totals` gives the (n_terms,) total weights in the corpus.
    Of `terms`, a phrase that contains another candidate is a variant of it, and no name.
    """
    frequencies = counts.count_document_frequency()
    is_frequent = frequencies >= max(_MIN_NAME_FREQUENCY, _MIN_NAME_SHARE * len(counts))
    candidates: IntArray = np.flatnonzero(
        is_frequent & (counts.sum_columns() >= _MIN_NAME_EXCLUSIVITY * corpus_totals)
    )
    candidates = candidates[np.argsort(-frequencies[candidates], kind="stable")]
    padded = [f" {terms[column]} " for column in candidates.tolist()]
    candidates = candidates[np.array([sum(other in term for other in padded) == 1 for term in padded], bool)]
    if len(candidates) < 2:
        return np.zeros(0, np.int64)
    occurrences = counts.select_columns(candidates).matrix.toarray().T > 0
    for first in range(len(candidates) - 1):
        names, is_covered = [first], occurrences[first].copy()
        for other in range(first + 1, len(candidates)):
            if is_covered[occurrences[other]].mean() <= _MAX_NAME_OVERLAP:
                names.append(other)
                is_covered |= occurrences[other]
        if len(names) > 1 and is_covered.mean() >= _MIN_NAME_COVERAGE:
            return np.asarray(candidates[names])
    return np.zeros(0, np.int64)


def append_term_features(
    embeddings: IntArray, counts: DocumentTermMatrix, corpus_totals: FloatArray, name_columns: IntArray
) -> IntArray:
    """Return the quantized `embeddings` of a group with a column for each of its most specific terms.

    A term's exclusivity is the group's share of its `corpus_totals`. The 64 terms with the highest
    document frequency * exclusivity**2 become columns, with the value exclusivity**2 where they occur.
    The `name_columns` of `counts` get further columns of a higher weight.
    """
    frequencies = counts.count_document_frequency()
    exclusivity = (
        np.minimum(counts.sum_columns() / np.maximum(corpus_totals, 1e-9), 1) ** _EXCLUSIVITY_EXPONENT
    )
    scores = frequencies * exclusivity * (frequencies >= _MIN_TERM_FEATURE_FREQUENCY)
    columns = np.argsort(-scores, kind="stable")[: min(_MAX_TERM_FEATURE_COUNT, np.count_nonzero(scores))]
    features = (counts.select_columns(columns).matrix.toarray() > 0) * exclusivity[columns]
    features /= np.maximum(np.sqrt((features * features).sum(axis=1, keepdims=True)), 1)
    # Terms are scaled to the spread of the embeddings, which differs between encoders.
    scale = np.sqrt(compute_variance(embeddings)) * QUANTIZATION_SCALE
    has_name = counts.select_columns(name_columns).matrix.toarray() > 0
    blocks = [embeddings, scale * _TERM_FEATURE_WEIGHT * features, scale * _NAME_FEATURE_WEIGHT * has_name]
    return quantize_vectors(np.hstack(blocks))


class TermScorer:
    """The affinity that a document's terms add to each of several groups.

    It is term_weight * Σ_w count[w] * log(1 + term_lift_scale * φ[k, w] / p[w]) / sqrt(Σ_w count[w]), where
    φ[k] is row k of `group_counts` + `beta`, normalized, and p is the distribution of all groups together.
    """

    def __init__(self, group_counts: FloatArray, beta: float, parameters: InferenceParameters) -> None:
        self._term_weight = parameters.term_weight
        smoothed = np.ascontiguousarray(group_counts.T, np.float64) + beta
        totals, term_totals = smoothed.sum(axis=0), smoothed.sum(axis=1)
        factors = parameters.term_lift_scale * totals.sum() / np.maximum(totals, 1e-12)
        weights = smoothed * factors / np.maximum(term_totals, 1e-12)[:, None]
        np.log1p(weights, out=weights, where=weights > 0)
        self._weights, self._model = weights, (smoothed, term_totals, factors, weights)

    def compute_scores(self, counts: DocumentTermMatrix, own_shares: FloatArray | None = None) -> FloatArray:
        """Return the (n_documents, n_groups) affinities.

        If the documents are part of `group_counts`, `own_shares` gives the (n_documents, n_groups) share of
        each document in each group, which is subtracted so that a document is no evidence for itself.
        """
        scores = np.asarray(counts.matrix @ self._weights)
        if own_shares is not None:
            _remove_own_counts((counts.indptr, counts.indices, counts.data), self._model, own_shares, scores)
        return self._term_weight * scores / np.sqrt(np.maximum(counts.sum_rows(), 1))[:, None]


def compute_name_scores(
    counts: DocumentTermMatrix,
    group_counts: FloatArray,
    name_columns: IntArray,
    parameters: InferenceParameters,
) -> FloatArray:
    """Return the (n_documents, n_groups) affinity that the terms `name_columns` add.

    Each name in a document adds name_weight * max(2 * share - 1, 0), where share is the group's share
    of that name's `group_counts`. A name that is spread over the groups therefore adds little.
    """
    if not len(name_columns):
        return np.zeros((len(counts), len(group_counts)))
    name_counts = group_counts[:, name_columns].T.astype(np.float64)
    shares = name_counts / np.maximum(name_counts.sum(axis=1, keepdims=True), 1e-12)
    has_name = counts.select_columns(name_columns).matrix > 0
    return np.asarray(has_name @ (parameters.name_weight * np.maximum(2 * shares - 1, 0)))


def reassign_by_terms(
    embeddings: IntArray | FloatArray,
    counts: DocumentTermMatrix,
    neighbor_indices: IntArray,
    labels: IntArray,
    parameters: InferenceParameters,
    *,
    rounds: int = _REASSIGNMENT_ROUNDS,
) -> IntArray:
    """Move each document to the group of highest affinity + term score, unless that depletes a group.

    An entry of -1 in `neighbor_indices` casts no vote.
    """
    label_count, embeddings = int(labels.max()) + 1, convert_to_float32(embeddings)
    # A term of one document is no evidence, and most terms of a corpus of long texts are such terms.
    counts = counts.select_columns(np.flatnonzero(counts.count_document_frequency() > 1))
    for _ in range(rounds):
        affinities = compute_affinities(
            embeddings,
            compute_centroids(embeddings, labels, label_count),
            compute_neighbor_votes(neighbor_indices, np.append(labels, -1), label_count),
        )
        scorer = TermScorer(counts.sum_by_label(labels), 0, parameters)
        affinities += scorer.compute_scores(counts, np.eye(label_count)[labels])
        labels = accept_moves(labels, affinities.argmax(axis=1))
    return labels


def accept_moves(labels: IntArray, proposed: IntArray) -> IntArray:
    """Return `proposed`, except that a group keeps its documents if it would shrink by more than half."""
    sizes = np.bincount(labels)
    is_depleted = 2 * np.bincount(proposed, minlength=len(sizes)) < sizes
    accepted = np.where(is_depleted[labels], labels, proposed)
    return accepted if np.bincount(accepted, minlength=len(sizes)).all() else labels


@compile_kernel
def _remove_own_counts(
    counts: tuple[IntArray, IntArray, FloatArray],
    model: tuple[FloatArray, FloatArray, FloatArray, FloatArray],
    own_shares: FloatArray,
    scores: FloatArray,
) -> None:
    """Correct `scores`, in place, to what they are without each document's own share of the counts."""
    indptr, indices, data = counts
    smoothed, term_totals, factors, weights = model
    for document in range(scores.shape[0]):
        for group in range(scores.shape[1]):
            if own_shares[document, group] > 0.02:
                for entry in range(indptr[document], indptr[document + 1]):
                    term, count = indices[entry], data[entry]
                    remaining = max(smoothed[term, group] - own_shares[document, group] * count, 0.0)
                    weight = np.log1p(remaining * factors[group] / term_totals[term])
                    scores[document, group] += count * (weight - weights[term, group])
