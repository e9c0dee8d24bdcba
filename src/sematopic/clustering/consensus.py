"""Consensus of several clusterings of resampled documents, and the reproducibility of each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sematopic.clustering.knn_graph import compact_labels, compute_contingency
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel

# The share of the documents that each resample omits.
HOLDOUT_SHARE = 0.08


@dataclass(frozen=True, eq=False)
class ConsensusTree:
    """An average-linkage dendrogram over microclusters."""

    groups: IntArray  # (n_documents,) the microcluster of each document
    pairs: IntArray  # (n_groups - 1, 2); each row merges its second group into its first
    agreement: FloatArray  # (n_groups - 1,) descending co-association of the two merged groups

    def cut_tree(self, merge_count: int) -> IntArray:
        """Return the (n_documents,) labels after the first `merge_count` merges."""
        labels = np.arange(len(self.pairs) + 1)
        for target, source in self.pairs[:merge_count]:
            labels[labels == source] = target
        return compact_labels(labels[self.groups])


def build_consensus_tree(groups: IntArray, runs: Sequence[IntArray]) -> ConsensusTree:
    """Link `groups` by the cosine of their label counts over `runs`.

    Each run is a (n_documents,) labeling of a resample, with -1 for omitted documents.
    """
    group_count = int(groups.max()) + 1
    profiles = np.hstack(
        [compute_contingency(groups, run, (group_count, max(int(run.max()) + 1, 1))) for run in runs]
    )
    products = profiles.astype(np.float64) @ profiles.T  # integers, so exact in any summation order
    norms = np.sqrt(np.maximum(products.diagonal(), 1))
    sizes = np.bincount(groups).astype(np.float64)
    return ConsensusTree(groups, *_compute_average_linkage(products / np.outer(norms, norms), sizes))


def compute_reproducibility(labels: IntArray, resamples: Sequence[Sequence[IntArray]]) -> FloatArray:
    """Return each label's highest Jaccard index with a group of a resample, averaged over `resamples`.

    A resample holds one or more (n_documents,) labelings, for example at several resolutions.
    """
    label_count = int(labels.max()) + 1

    def compute_best_jaccard(run: IntArray) -> FloatArray:
        intersections = compute_contingency(labels, run, (label_count, max(int(run.max()) + 1, 1)))
        unions = intersections.sum(axis=1, keepdims=True) + intersections.sum(axis=0) - intersections
        return np.asarray((intersections / np.maximum(unions, 1)).max(axis=1))

    best = [np.max([compute_best_jaccard(run) for run in runs], axis=0) for runs in resamples]
    return np.asarray(np.mean(best, axis=0))


@compile_kernel
def _compute_average_linkage(similarities: FloatArray, sizes: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the merged pairs and their similarities. Overwrites both arguments.

    SciPy's average linkage does not accept item weights (`sizes`).
    """
    count = sizes.size
    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    np.fill_diagonal(similarities, -np.inf)
    for step in range(count - 1):
        target, source = divmod(int(np.argmax(similarities)), count)
        pairs[step, 0], pairs[step, 1], heights[step] = target, source, similarities[target, source]
        for other in range(count):
            total = sizes[target] * similarities[target, other] + sizes[source] * similarities[source, other]
            similarities[target, other] = total / (sizes[target] + sizes[source])
            similarities[other, target] = similarities[target, other]
            similarities[source, other] = similarities[other, source] = -np.inf
        sizes[target] += sizes[source]
    return pairs, heights
