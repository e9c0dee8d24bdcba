"""Selection of the documents whose correction would fix the most errors."""

import numpy as np

from sematopic.categories.adjustment import ProbabilityAdjuster
from sematopic.categories.corrections import compute_follow_weights, compute_indexed_cosines
from sematopic.categories.diffusion import NEIGHBOR_COUNT
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.schema.fit_result import CorpusAssignments, count_labels
from sematopic.schema.supervision import Supervision
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_cosines

_MAX_CANDIDATE_COUNT = 4000
_MAX_NEIGHBOR_COUNT = 100
_OUTLIER_WEIGHT = 0.5  # An outlier is uncertain because no topic fits it, which a move seldom changes.


def select_review_documents(
    corpus: CorpusAssignments, supervision: Supervision, count: int
) -> tuple[IntArray, FloatArray]:
    """Return up to `count` indices of sampled unique texts, best first, and the errors that each would fix.

    With u the uncertainty of a document from 0 to 1, it is taken to be wrong with the probability u / 2. A
    correction then fixes its copies, and each neighbour with the probability u * follow weight, or u² *
    follow weight under a classifier, whose errors are more scattered. So the centre of a doubtful group comes
    before an isolated doubtful document. The choice is greedy, and counts no neighbour twice.
    """
    indices = corpus.hierarchy.sample_indices
    sample, topics = corpus.quantized_embeddings[indices], corpus.assignments.topics[indices]
    adjuster = ProbabilityAdjuster(supervision, corpus.hierarchy, corpus.quantized_embeddings, NEIGHBOR_COUNT)
    propagator = adjuster.propagator
    neighbors = find_nearest_neighbors(sample, sample, min(propagator.follower_count, _MAX_NEIGHBOR_COUNT))
    smoothed = propagator.smooth_embeddings(sample, neighbors.indices)
    uncertainties = _estimate_uncertainties(adjuster, sample, smoothed, neighbors.indices, topics)
    uncertainties *= np.where(corpus.assignments.outliers[indices], _OUTLIER_WEIGHT, 1)
    copy_counts = count_labels(corpus.inverse_indices, len(corpus.digests))[indices]  # 0 for a passage

    is_classified = propagator.is_classified(topics)[:, None]
    weights = compute_follow_weights(
        compute_indexed_cosines(smoothed, smoothed, neighbors.indices),
        propagator.compute_distance_scales(smoothed, topics)[neighbors.indices],
        is_classified,
    )
    weights *= is_classified | (topics[neighbors.indices] == topics[:, None])
    weights *= neighbors.indices != np.arange(len(sample))[:, None]
    errors = uncertainties ** np.where(is_classified[:, 0], 2, 1) * copy_counts
    rows, gains = _select_greedily(
        uncertainties, copy_counts, errors, neighbors.indices, weights, count=count
    )
    return indices[rows], gains


def _estimate_uncertainties(
    adjuster: ProbabilityAdjuster,
    sample: IntArray,
    smoothed: IntArray,
    neighbor_indices: IntArray,
    topics: IntArray,
) -> FloatArray:
    """Return the (n_samples,) uncertainty of each document's topic; 0 if the user fixed it.

    Under a classifier it is 1 minus the margin between the two most probable topics. Otherwise it is the
    ratio of the distances to the document's own centroid and to the nearest other one: a group that lies
    between two topics can be in the wrong one, however unanimously it was assigned.
    """
    propagator = adjuster.propagator
    is_own = topics[:, None] == np.arange(len(adjuster.centroids))
    distances = np.maximum(1 - compute_cosines(smoothed, adjuster.centroids), 1e-4)
    ratios = (distances * is_own).sum(axis=1) / np.where(is_own, 2, distances).min(axis=1)
    uncertainties, moves = np.minimum(ratios, 1), propagator.find_nearby_moves(sample)
    if len(moves.rows):
        weights = propagator.compute_move_weights(moves, smoothed[moves.rows], topics[moves.rows])
        uncertainties[moves.rows] *= 1 - weights.max(axis=1)
    if (is_classified := propagator.is_classified(topics)).any() and is_own.shape[1] > 1:
        probabilities = adjuster.apply_supervision(sample, neighbor_indices, is_own.astype(np.float64), moves)
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        uncertainties = np.where(is_classified, 1 - first + second, uncertainties)
    return np.asarray(uncertainties * (topics >= 0) * (adjuster.get_pinned_topics(sample) < 0))


def _select_greedily(
    uncertainties: FloatArray,
    copy_counts: IntArray,
    errors: FloatArray,
    neighbor_indices: IntArray,
    weights: FloatArray,
    *,
    count: int,
) -> tuple[IntArray, FloatArray]:
    """Return the selected rows and their gains. `neighbor_indices` and `weights` are (n_samples, k)."""
    errors = errors.copy()

    def compute_gains(rows: IntArray) -> FloatArray:
        followers = (errors[neighbor_indices[rows]] * weights[rows]).sum(axis=1)
        return np.asarray(uncertainties[rows] / 2 * (copy_counts[rows] + followers))

    eligible = np.flatnonzero(uncertainties * copy_counts > 0)
    candidates = eligible[
        np.argsort(-compute_gains(eligible), kind="stable")[: max(_MAX_CANDIDATE_COUNT, count)]
    ]
    # A gain can only fall, so only the candidate with the highest stored gain needs to be evaluated again.
    bounds, gains = compute_gains(candidates), []
    selected: list[int] = []
    while len(selected) < min(count, len(candidates)):
        best = int(bounds.argmax())
        if (gain := compute_gains(candidates[best : best + 1])[0]) < bounds[best] - 1e-9:
            bounds[best] = gain
            continue
        row, bounds[best] = candidates[best], -1
        selected.append(row)
        gains.append(gain)
        errors[neighbor_indices[row]] *= 1 - weights[row]
        errors[row] = 0
    return np.array(selected, np.int64), np.minimum.accumulate(np.array(gains))
