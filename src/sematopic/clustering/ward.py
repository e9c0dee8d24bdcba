"""Partitions of one group of documents into K = 1, 2, 3... parts by Ward linkage on smoothed features.

Each feature vector is replaced by the mean direction of its nearest neighbors, twice. This contracts
elongated groups of paraphrases, and makes the linkage depend little on the sample and the seed. If a part
may be smaller than the neighborhood, mutual neighbors get extra weight, so that it is not averaged away.
"""

from dataclasses import dataclass

import numpy as np

from sematopic.clustering.consensus import HOLDOUT_SHARE, compute_reproducibility
from sematopic.clustering.knn_graph import KnnGraph, compact_labels
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.clustering.partition import Partition, compute_graph_degree, compute_support
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.vectors import (
    QUANTIZATION_SCALE,
    compute_centroids,
    compute_variance,
    convert_to_float32,
    sum_by_label,
)

_SMOOTHING_NEIGHBOR_COUNT, _SMOOTHING_ROUNDS = 10, 2
_MUTUAL_NEIGHBOR_WEIGHT = 10
_MIN_MICROCLUSTER_COUNT, _MAX_MICROCLUSTER_COUNT = 40, 200
_RESAMPLE_COUNT = 4
_KMEANS_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class _Dendrogram:
    """Ward linkage of the microclusters of one resample."""

    groups: IntArray  # (n_documents,) the microcluster of each document; -1 if it is held out
    pairs: IntArray  # (n_merges, 2); each row merges its second microcluster into its first
    max_part_count: int  # the largest part count at which every part has the minimum size

    def cut_tree(self, k: int) -> IntArray:
        """Return the (n_documents,) labels of min(k, max_part_count) parts; -1 for held-out documents."""
        return _cut_tree(self.pairs, min(k, self.max_part_count))[self.groups]


class WardPartitioner:
    """Ward partitions of `features`, for every feasible part count.

    Parameters
    ----------
    features : array of shape (n_documents, n_features)
        Quantized vectors.
    min_size : int
        The minimum number of documents in a part of the linkage.
    seed : int
        The seed of the resampling.
    target_count : int
        If above 1, `min_size` is lowered as far as needed for this many parts.
    variance : float, optional
        The unit of `Partition.explained_variance`. The default is the variance of
        `evaluation_features`.
    evaluation_features : array of shape (n_documents, n_evaluation_features), optional
        The quantized vectors that define neighbors and `Partition.explained_variance`. The default is
        `features`.
    """

    def __init__(
        self,
        features: IntArray,
        min_size: int,
        seed: int,
        target_count: int = 1,
        *,
        variance: float | None = None,
        evaluation_features: IntArray | None = None,
    ) -> None:
        count, features32 = len(features), convert_to_float32(features)
        evaluated = features32 if evaluation_features is None else convert_to_float32(evaluation_features)
        degree = compute_graph_degree(count, min_size)
        neighbors = find_nearest_neighbors(evaluated, evaluated, max(degree + 1, 15))
        self._graph = KnnGraph.from_neighbors(neighbors, degree)
        if target_count > 1:
            min_size = max(1, min(min_size, count // (3 * target_count)))
        self._min_size = min_size
        k = max(1, min(_SMOOTHING_NEIGHBOR_COUNT, count // 6))
        mutual_weight = _MUTUAL_NEIGHBOR_WEIGHT if min_size <= _SMOOTHING_NEIGHBOR_COUNT else 1

        def smooth_features(vectors: FloatArray, mask: BoolArray) -> FloatArray:
            weighted_neighbors = _weight_neighbors(neighbors.indices, k, mask, mutual_weight)
            for _ in range(_SMOOTHING_ROUNDS):
                vectors = _average_neighbors(vectors, *weighted_neighbors)
            return vectors

        self._features = self._evaluated = smooth_features(features32, np.ones(count, bool))
        if evaluation_features is not None:
            self._evaluated = smooth_features(evaluated, np.ones(count, bool))
        self._variance = variance or compute_variance(evaluated)
        group_count = np.clip(3 * count // min_size, _MIN_MICROCLUSTER_COUNT, _MAX_MICROCLUSTER_COUNT)
        group_count = max(min(int(group_count), count // 2), min(3 * target_count, count))
        rng = np.random.default_rng(seed)
        self._dendrograms: list[_Dendrogram] = []
        for _ in range(_RESAMPLE_COUNT if count >= 2 * min_size else 0):
            mask = np.ones(count, bool)
            mask[rng.permutation(count)[: int(HOLDOUT_SHARE * count)]] = False
            smoothed = smooth_features(features32, mask)[mask]
            groups = np.full(count, -1)
            centers = smoothed[rng.permutation(len(smoothed))[:group_count]]
            groups[mask] = _run_kmeans(smoothed, centers, _KMEANS_ROUNDS)
            if groups.max() + 1 < target_count:  # Too few distinct vectors: the required parts are arbitrary.
                groups[mask] = np.arange(len(smoothed)) % group_count
            sums = sum_by_label(smoothed, groups[mask], int(groups.max()) + 1)
            # The sums are integers, so their products are exact in any summation order.
            linkage = _compute_ward_linkage(sums @ sums.T, np.bincount(groups[mask]), min_size)
            self._dendrograms.append(_Dendrogram(groups, *linkage))

    def __len__(self) -> int:
        """Return the largest feasible part count."""
        return max((dendrogram.max_part_count for dendrogram in self._dendrograms), default=1)

    def find_partition(self, k: int) -> Partition:
        """Refine each resample's cut into `k` parts by k-means, and return the one of least variance."""
        if k == 1:
            return self.evaluate_partition(np.zeros(len(self._features), np.int64))
        candidates = []
        for dendrogram in self._dendrograms:
            if dendrogram.max_part_count >= k:
                cut = dendrogram.cut_tree(k)
                labels = _run_kmeans(
                    self._features, compute_centroids(self._features, cut, k), _KMEANS_ROUNDS
                )
                candidates.append(labels if labels.max() == k - 1 else np.maximum(cut, 0))
        return self.evaluate_partition(max(candidates, key=self._compute_explained_variance))

    def evaluate_partition(self, labels: IntArray) -> Partition:
        """Return any compact `labels` with the evidence for them."""
        k = int(labels.max()) + 1
        reproducibility: FloatArray = np.ones(k)
        if k > 1 and self._dendrograms:
            resamples = [
                [dendrogram.cut_tree(count) for count in (k - 1, k, k + 1)]
                for dendrogram in self._dendrograms
            ]
            reproducibility = compute_reproducibility(labels, resamples)
        return Partition(
            labels,
            self._graph.compute_conductance(labels),
            compute_support(labels, self._min_size),
            reproducibility,
            self._compute_explained_variance(labels),
        )

    def _compute_explained_variance(self, labels: IntArray) -> float:
        """Return the between-part sum of squares of the smoothed features over the variance of a document."""
        sums = sum_by_label(self._evaluated, labels, int(labels.max()) + 1)
        between = ((sums * sums).sum(axis=1) / np.bincount(labels)).sum()
        between -= (sums.sum(axis=0) ** 2).sum() / len(labels)
        return float(between / QUANTIZATION_SCALE**2 / self._variance)


def _run_kmeans(features: FloatArray, centers: IntArray | FloatArray, rounds: int) -> IntArray:
    """Return compact labels after `rounds` assignment steps of spherical k-means from `centers`."""
    labels = compact_labels((features @ convert_to_float32(centers).T).argmax(axis=1))
    for _ in range(rounds - 1):
        centers = compute_centroids(features, labels, int(labels.max()) + 1)
        labels = compact_labels((features @ convert_to_float32(centers).T).argmax(axis=1))
    return labels


@compile_kernel
def _weight_neighbors(
    neighbor_indices: IntArray, k: int, mask: BoolArray, mutual_weight: int
) -> tuple[IntArray, FloatArray]:
    """Return each row's first `k` neighbors in `mask`, itself included, and their integer weights.

    Both arrays have shape (n_documents, k). An unused entry has weight 0.
    """
    count = mask.size
    indices, weights = np.full((count, k), -1), np.zeros((count, k), np.float32)
    for row in range(count):
        rank = 0
        for neighbor in neighbor_indices[row]:
            if rank < k and mask[neighbor]:
                indices[row, rank], weights[row, rank] = neighbor, 1
                rank += 1
    for row in range(count):
        for rank in range(k):
            for other_rank in range(k if indices[row, rank] >= 0 else 0):
                if indices[indices[row, rank], other_rank] == row:
                    weights[row, rank] = mutual_weight
    return indices, weights


@compile_kernel
def _average_neighbors(features: FloatArray, indices: IntArray, weights: FloatArray) -> FloatArray:
    """Return the quantized direction of the weighted sum of each row's neighbors."""
    averages = np.zeros_like(features)
    for row in range(features.shape[0]):
        total = averages[row]
        for rank in range(indices.shape[1]):
            source, weight = features[indices[row, rank]], weights[row, rank]
            for column in range(total.size):
                total[column] += weight * source[column]
        squared_norm = np.int64(0)  # An integer sum is vectorized without changing its result.
        for column in range(total.size):
            squared_norm += np.int64(np.int32(total[column])) ** 2
        scale = np.float32(QUANTIZATION_SCALE / np.sqrt(np.maximum(squared_norm, 1)))
        for column in range(total.size):
            total[column] = np.rint(total[column] * scale)
    return averages


@compile_kernel
def _compute_ward_linkage(products: FloatArray, sizes: IntArray, min_size: int) -> tuple[IntArray, int]:
    """Return the merged pairs, and the largest part count at which no part is smaller than `min_size`.

    `products` holds the dot products of the microclusters' sums. Both arrays are overwritten. Parts below
    `min_size` are merged first. SciPy's Ward linkage accepts neither item weights nor a minimum size.
    """
    count = sizes.size
    pairs, max_part_count = np.empty((count - 1, 2), np.int64), 1
    costs = np.empty((count, count))
    for part in range(count):
        _update_merge_costs(costs, products, sizes, part)
    for step in range(count - 1):
        smallest = -1
        for part in range(count):
            if 0 < sizes[part] < min_size and (smallest < 0 or sizes[part] < sizes[smallest]):
                smallest = part
        if smallest >= 0:
            target, source = int(np.argmin(costs[smallest])), smallest
        else:
            max_part_count = max(max_part_count, count - step)
            target, source = divmod(int(np.argmin(costs)), count)
        pairs[step, 0], pairs[step, 1] = target, source
        for part in range(count):
            products[target, part] += products[source, part]
        for part in range(count):
            products[part, target] += products[part, source]
        sizes[target] += sizes[source]
        sizes[source] = 0
        _update_merge_costs(costs, products, sizes, source)
        _update_merge_costs(costs, products, sizes, target)
    return pairs, max_part_count


@compile_kernel
def _update_merge_costs(costs: FloatArray, products: FloatArray, sizes: IntArray, part: int) -> None:
    """Set the row and column `part` of `costs` to the rise in the sum of squares that each merge causes."""
    for other in range(sizes.size):
        cost = np.inf
        if other != part and sizes[part] > 0 and sizes[other] > 0:
            merged = products[part, part] + products[other, other] + 2 * products[part, other]
            separate = products[part, part] / sizes[part] + products[other, other] / sizes[other]
            cost = separate - merged / (sizes[part] + sizes[other])
        costs[part, other] = costs[other, part] = cost


@compile_kernel
def _cut_tree(pairs: IntArray, k: int) -> IntArray:
    """Return the part, from 0 to k - 1, of each microcluster. An extra last entry maps -1 to -1."""
    count = pairs.shape[0] + 1
    labels = np.full(count + 1, -1)
    is_root = np.ones(count, np.bool_)
    for step in range(count - k):
        is_root[pairs[step, 1]] = False
    part_count = 0
    for group in range(count):
        if is_root[group]:
            labels[group] = part_count
            part_count += 1
    for step in range(count - k - 1, -1, -1):
        labels[pairs[step, 1]] = labels[pairs[step, 0]]
    return labels
