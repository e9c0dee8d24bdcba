"""The k-nearest-neighbor graph, and label propagation over it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.vectors import compute_centroids, compute_cosines, convert_to_float32

# The affinity, in units of cosine, that a unanimous neighbor vote adds. Centroids vary little between
# samples; neighbor votes follow groups that are not spherical.
VOTE_WEIGHT = 0.15


@dataclass(frozen=True, eq=False)
class KnnGraph:
    """A symmetric weighted graph in CSR form. Mutual neighbors are joined by two parallel edges."""

    indptr: IntArray  # (n_nodes + 1,)
    indices: IntArray  # (n_edges,)
    weights: FloatArray  # (n_edges,)
    degrees: FloatArray  # (n_nodes,) weighted degrees

    @classmethod
    def from_neighbors(cls, neighbors: Neighbors, k: int, mask: BoolArray | None = None) -> Self:
        """Join each node in `mask` (default: all) to its `k` nearest neighbors in `mask`."""
        mask = np.ones(len(neighbors.indices), bool) if mask is None else mask
        return cls(*_build_symmetric_csr(neighbors.indices, k, mask))

    def sum_edge_weights(self, labels: IntArray) -> FloatArray:
        """Return the (n_labels, n_labels) total edge weight between each pair of labels."""
        return _sum_edge_weights(self.indptr, self.indices, self.weights, labels, int(labels.max()) + 1)

    def compute_conductance(self, labels: IntArray) -> FloatArray:
        """Return the (n_labels,) share of each label's edge weight that leads to other labels."""
        weights = self.sum_edge_weights(labels)
        volumes = weights.sum(axis=1)
        return np.asarray((volumes - weights.diagonal()) / np.maximum(volumes, 1e-9))


def compact_labels(labels: IntArray) -> IntArray:
    """Renumber labels from 0 without gaps, preserving their order. Negative labels become -1."""
    ranks = np.cumsum(np.bincount(labels[labels >= 0]) > 0) - 1
    return np.append(ranks, -1)[np.maximum(labels, -1)]


def drop_small_groups(labels: IntArray, min_size: int) -> IntArray:
    """Relabel groups smaller than `min_size` as -1, and compact the rest. The largest group is kept."""
    sizes = np.bincount(labels[labels >= 0], minlength=1)
    is_kept = (labels >= 0) & (sizes[labels] >= min(min_size, int(sizes.max())))
    return compact_labels(np.where(is_kept, labels, -1))


def compute_neighbor_votes(neighbor_indices: IntArray, labels: IntArray, label_count: int) -> FloatArray:
    """Return each label's (n_queries, label_count) share of the neighbors, rank r weighted by 1/sqrt(r)."""
    return _count_votes(neighbor_indices, labels.astype(np.int64), label_count)


def compute_affinities(
    embeddings: IntArray | FloatArray,
    centroids: IntArray,
    votes: FloatArray,
    vote_weight: float = VOTE_WEIGHT,
) -> FloatArray:
    """Return (n_documents, n_groups) affinities: cosine to the centroid + `vote_weight` * `votes`."""
    return compute_cosines(embeddings, centroids) + vote_weight * votes


def reassign_labels(
    embeddings: IntArray | FloatArray,
    neighbor_indices: IntArray,
    labels: IntArray,
    rounds: int,
    movable: BoolArray | None = None,
) -> IntArray:
    """Move each document, including those labeled -1, to the group of highest affinity, `rounds` times.

    Only documents in the `movable` mask (default: all) change. Groups are not renumbered.
    """
    label_count, embeddings = int(labels.max()) + 1, convert_to_float32(embeddings)
    for _ in range(rounds):
        affinities = compute_affinities(
            embeddings,
            compute_centroids(embeddings, labels, label_count),
            compute_neighbor_votes(neighbor_indices, labels, label_count),
        )
        affinities[:, np.bincount(labels[labels >= 0], minlength=label_count) == 0] = -np.inf
        best = affinities.argmax(axis=1)
        labels = best if movable is None else np.where(movable, best, labels)
    return labels


def compute_contingency(first: IntArray, second: IntArray, shape: tuple[int, int] | None = None) -> IntArray:
    """Entry [i, j] counts the documents with label i in `first` and j in `second`, ignoring label -1."""
    row_count, column_count = shape or (int(first.max()) + 1, int(second.max()) + 1)
    is_labeled = (first >= 0) & (second >= 0)
    cells = first[is_labeled].astype(np.int64) * column_count + second[is_labeled]
    return np.bincount(cells, minlength=row_count * column_count).reshape(row_count, column_count)


@compile_kernel
def _build_symmetric_csr(
    neighbor_indices: IntArray, k: int, mask: BoolArray
) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """Return the fields of `KnnGraph`. A neighbor of rank r has weight 1/sqrt(r), in both directions."""
    node_count = mask.size
    selected = np.full((node_count, k), -1, np.int32)
    indptr = np.zeros(node_count + 1, np.int64)
    for node in np.flatnonzero(mask):
        rank = 0
        for neighbor in neighbor_indices[node]:
            if rank < k and neighbor != node and mask[neighbor]:
                selected[node, rank] = neighbor
                indptr[node + 1] += 1
                indptr[neighbor + 1] += 1
                rank += 1
    indptr = np.cumsum(indptr)
    indices, weights = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    degrees, cursors = np.zeros(node_count), indptr.copy()
    for node in np.arange(node_count):
        for rank in range(k):
            neighbor = np.int64(selected[node, rank])
            if neighbor >= 0:
                for source, target in ((node, neighbor), (neighbor, node)):
                    indices[cursors[source]], weights[cursors[source]] = target, 1 / np.sqrt(rank + 1)
                    degrees[source] += weights[cursors[source]]
                    cursors[source] += 1
    return indptr, indices, weights, degrees


@compile_kernel
def _sum_edge_weights(
    indptr: IntArray, indices: IntArray, weights: FloatArray, labels: IntArray, label_count: int
) -> FloatArray:
    """Sum the edge weights of a CSR graph by the labels of the two endpoints."""
    totals = np.zeros((label_count, label_count))
    for node in range(labels.size):
        row = totals[labels[node]]
        for edge in range(indptr[node], indptr[node + 1]):
            row[labels[indices[edge]]] += weights[edge]
    return totals


@compile_kernel
def _count_votes(neighbor_indices: IntArray, labels: IntArray, label_count: int) -> FloatArray:
    """Sum the normalized rank weights of each row's neighbors by label, skipping label -1."""
    votes = np.zeros((neighbor_indices.shape[0], label_count))
    weights = 1 / np.sqrt(np.arange(1, neighbor_indices.shape[1] + 1))
    weights /= weights.sum()
    for row in range(neighbor_indices.shape[0]):
        for rank in range(neighbor_indices.shape[1]):
            if labels[neighbor_indices[row, rank]] >= 0:
                votes[row, labels[neighbor_indices[row, rank]]] += weights[rank]
    return votes
