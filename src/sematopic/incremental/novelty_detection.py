"""Tests of whether two corpora differ by more than sampling error."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sematopic.clustering.knn_graph import compute_neighbor_votes
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.vectors import QUANTIZATION_SCALE, convert_to_float32

_NEIGHBOR_COUNT = 12
_PROBES_PER_TOPIC = 30
_SMOOTHING_ROUNDS = 4
# A value of `compute_centroid_shift` above this is not explained by sampling error.
SIGNIFICANT_SHIFT = 3.0


def detect_novel_documents(
    new_embeddings: IntArray,
    nearest_topics: IntArray,
    existing_embeddings: IntArray,
    existing_topics: IntArray,
    min_cluster_size: int,
) -> BoolArray:
    """Return a mask of the new documents that form subjects absent from the existing documents.

    A new document is novel if the share of existing documents among its 12 nearest neighbors is below
    a threshold, and it lies in a connected component of at least `min_cluster_size` such documents.
    The threshold derives from the same share for the existing documents of its nearest topic, so a
    topic that only grows, by any factor, has no novel documents.

    Parameters
    ----------
    new_embeddings : (n_new, n_dimensions) quantized vectors.
    nearest_topics : (n_new,) index of the existing topic nearest to each new document.
    existing_embeddings : (n_existing, n_dimensions) quantized vectors.
    existing_topics : (n_existing,) topic indices; -1 is noise.
    min_cluster_size : minimum number of documents in a novel subject.
    """
    new_count = len(new_embeddings)
    is_novel = np.zeros(new_count, bool)
    if new_count < min_cluster_size:
        return is_novel
    all_embeddings = convert_to_float32(np.vstack([new_embeddings, existing_embeddings]))
    is_existing = (np.arange(len(all_embeddings)) >= new_count).astype(np.int64)

    def find_neighbors(queries: IntArray) -> IntArray:
        return find_nearest_neighbors(queries, all_embeddings, _NEIGHBOR_COUNT + 1).indices[:, 1:].copy()

    neighbor_indices = find_neighbors(new_embeddings)
    existing_share = compute_neighbor_votes(neighbor_indices, is_existing, 2)[:, 1]

    rows, ranks = np.nonzero(neighbor_indices < new_count)
    adjacency = sparse.csr_array(
        (np.ones(len(rows)), (rows, neighbor_indices[rows, ranks])), shape=(new_count, new_count)
    )
    degrees = adjacency.sum(axis=1)

    def find_candidates(expected_share: FloatArray) -> IntArray:
        # A low expected share has a high relative variance, so its threshold is relatively lower.
        margins = existing_share - expected_share * (0.3 + 0.4 * expected_share)
        for _ in range(_SMOOTHING_ROUNDS):
            margins = (margins + adjacency @ margins) / (1 + degrees)
        return np.flatnonzero(margins < 0)

    # A share of 1 gives the most candidates. If these are too few, the search for the probes is not needed.
    if len(find_candidates(np.ones(new_count))) < min_cluster_size:
        return is_novel
    topic_count = int(max(existing_topics.max(), nearest_topics.max())) + 1
    probes = np.concatenate(
        [np.flatnonzero(existing_topics == topic)[:_PROBES_PER_TOPIC] for topic in range(topic_count)]
    )
    probe_share = compute_neighbor_votes(find_neighbors(existing_embeddings[probes]), is_existing, 2)[:, 1]
    expected_share = (np.bincount(existing_topics[probes], probe_share, topic_count) + is_existing.mean()) / (
        np.bincount(existing_topics[probes], None, topic_count) + 1
    )
    candidates = find_candidates(expected_share[nearest_topics])
    components = connected_components(adjacency[candidates][:, candidates], directed=False)[1]
    is_novel[candidates] = np.bincount(components)[components] >= min_cluster_size
    return is_novel


def compute_centroid_shift(before: IntArray, after: IntArray, shared_count: int) -> float:
    """Return the squared distance between two groups' means, relative to its expected value.

    For samples of sizes m and n from one population, with `shared_count` documents in both, the
    expected squared distance is variance * (1/m + 1/n - 2 * shared_count / (m * n)).
    """
    mean_before = before.mean(axis=0) / QUANTIZATION_SCALE
    mean_after = after.mean(axis=0) / QUANTIZATION_SCALE
    variance = max(1 - ((mean_before**2).sum() + (mean_after**2).sum()) / 2, 1e-6)
    sampling_factor = 1 / len(before) + 1 / len(after) - 2 * shared_count / (len(before) * len(after))
    # The lower bound keeps a few atypical documents from counting as a large shift.
    expected = variance * max(sampling_factor, 0.25 / len(before))
    return float(((mean_before - mean_after) ** 2).sum() / expected)
