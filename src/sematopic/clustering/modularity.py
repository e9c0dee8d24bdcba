"""Community detection: merging microclusters so as to maximize modularity.

Greedy merging reaches a different local optimum on every sample, which makes clusters vary between fits.
Iterated local search on the small graph of microclusters approaches the global optimum cheaply.
"""

import numpy as np

from sematopic.clustering.knn_graph import KnnGraph, compact_labels
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.vectors import compute_cosines

_RESTART_COUNT = 16
_PERTURBATION_PROBABILITY = 0.3
_MAX_SWEEPS = 5
_MIN_FRAGMENT_SIZE = 8

type _Csr = tuple[IntArray, IntArray, FloatArray]  # indptr, indices, weights


def find_microclusters(
    embeddings: IntArray | FloatArray, graph: KnnGraph, max_count: int, rng: np.random.Generator
) -> IntArray:
    """Return labels of at most `max_count` groups: Voronoi cells of random documents, refined on `graph`."""
    centers = rng.permutation(len(embeddings))[:max_count]
    labels = compute_cosines(embeddings, embeddings[centers]).argmax(axis=1)
    return _refine_communities(graph, labels, max_count / 2)


def find_communities(
    graph: KnnGraph, groups: IntArray, resolution: float, rng: np.random.Generator
) -> IntArray:
    """Merge the microclusters `groups` into communities, and return each node's community.

    A higher `resolution` gives more communities. Nodes without edges get -1.
    """
    fragments, initial = groups, np.arange(groups.max() + 1)
    for _ in range(2):
        weights = graph.sum_edge_weights(fragments)
        degrees = weights.sum(axis=1)
        np.fill_diagonal(weights, 0)
        rows, columns = np.nonzero(weights)
        indptr = np.searchsorted(rows, np.arange(len(weights) + 1))
        csr = indptr, columns.astype(np.int32), weights[rows, columns].astype(np.float32)
        penalty = resolution / max(float(degrees.sum()), 1e-9)
        merged = _search_merges(csr, degrees, initial, penalty, rng.random((_RESTART_COUNT, 2, len(weights))))
        labels = _refine_communities(graph, merged[fragments], resolution)
        # A microcluster that node moves have divided enters the next round as separate fragments.
        fragments = compact_labels(groups * (labels.max() + 1) + labels)
        is_large = np.bincount(fragments)[fragments] >= _MIN_FRAGMENT_SIZE
        fragments = compact_labels(np.where(is_large, fragments, len(fragments) + labels))
        initial = np.zeros(fragments.max() + 1, np.int64)
        initial[fragments] = labels
    return compact_labels(np.where(graph.degrees > 0, labels, -1))


def _refine_communities(graph: KnnGraph, labels: IntArray, resolution: float) -> IntArray:
    """Return compact labels after the local-moving phase of the Louvain algorithm."""
    labels = labels.astype(np.int64)
    penalty = resolution / max(float(graph.degrees.sum()), 1e-9)
    _move_nodes(
        (graph.indptr, graph.indices, graph.weights), graph.degrees, labels, penalty, np.arange(len(labels))
    )
    return compact_labels(labels)


@compile_kernel
def _move_nodes(csr: _Csr, degrees: FloatArray, labels: IntArray, penalty: float, order: IntArray) -> None:
    """Move the nodes in `order`, in place, to the adjacent community with the highest modularity gain."""
    indptr, indices, weights = csr
    volumes, edge_sums = np.zeros(labels.size), np.zeros(labels.size)
    adjacent = np.empty(labels.size, np.int64)
    for node in range(labels.size):
        volumes[labels[node]] += degrees[node]
    for _ in range(_MAX_SWEEPS):
        move_count = 0
        for node in order:
            adjacent_count = 0
            for edge in range(indptr[node], indptr[node + 1]):
                label = labels[indices[edge]]
                if edge_sums[label] == 0:
                    adjacent[adjacent_count] = label
                    adjacent_count += 1
                edge_sums[label] += weights[edge]
            best, cost = labels[node], penalty * degrees[node]
            volumes[best] -= degrees[node]
            best_gain = edge_sums[best] - cost * volumes[best] + 1e-9
            for label in adjacent[:adjacent_count]:
                if edge_sums[label] - cost * volumes[label] > best_gain:
                    best, best_gain = label, edge_sums[label] - cost * volumes[label]
                edge_sums[label] = 0
            volumes[best] += degrees[node]
            move_count += best != labels[node]
            labels[node] = best
        if move_count <= labels.size // 200:
            break


@compile_kernel
def _search_merges(
    csr: _Csr, degrees: FloatArray, initial: IntArray, penalty: float, random_values: FloatArray
) -> IntArray:
    """Iterated local search from `initial`: dissolve random communities, optimize, and keep the best.

    `csr` has no self-loops. `random_values` has shape (n_restarts, 2, n_groups).
    """
    best = initial.copy()
    best_quality = _optimize_locally(csr, degrees, best, penalty, np.arange(best.size))
    for values in random_values:
        labels = np.empty_like(best)
        first_members = np.full(best.size, -1)
        for group in range(best.size):
            if first_members[best[group]] < 0 or values[0, best[group]] < _PERTURBATION_PROBABILITY:
                first_members[best[group]] = group
            labels[group] = first_members[best[group]]
        quality = _optimize_locally(csr, degrees, labels, penalty, np.argsort(values[1]))
        if quality > best_quality + 1e-9:
            best, best_quality = labels, quality
    return best


@compile_kernel
def _optimize_locally(
    csr: _Csr, degrees: FloatArray, labels: IntArray, penalty: float, order: IntArray
) -> float:
    """Move groups and merge communities in place until modularity stops rising. Return the total gain."""
    while True:
        _move_nodes(csr, degrees, labels, penalty, order)
        gains = _compute_community_gains(csr, degrees, labels, penalty)
        quality = np.trace(gains)
        np.fill_diagonal(gains, 0)
        if gains.max() <= 1e-9:
            return float(quality)
        # Disjoint pairs merge in one round, because their gains do not affect each other.
        partners = np.empty(len(gains), np.int64)
        for label in range(len(gains)):
            partners[label] = np.argmax(gains[label])
        for group in range(labels.size):
            label, partner = labels[group], partners[labels[group]]
            if partners[partner] == label and gains[label, partner] > 0:
                labels[group] = min(label, partner)


@compile_kernel
def _compute_community_gains(csr: _Csr, degrees: FloatArray, labels: IntArray, penalty: float) -> FloatArray:
    """Compact `labels` in place, and return the communities' symmetric modularity matrix."""
    indptr, indices, weights = csr
    compact, volumes, count = np.full(labels.size, -1), np.zeros(labels.size), 0
    for group in range(labels.size):
        if compact[labels[group]] < 0:
            compact[labels[group]] = count
            count += 1
        labels[group] = compact[labels[group]]
        volumes[labels[group]] += degrees[group]
    gains = np.zeros((count, count))
    for group in range(labels.size):
        for edge in range(indptr[group], indptr[group + 1]):
            gains[labels[group], labels[indices[edge]]] += weights[edge]
    for first in range(count):
        for second in range(first + 1):
            gain = gains[first, second] - penalty * volumes[first] * volumes[second]
            gains[first, second] = gains[second, first] = gain
    return gains
