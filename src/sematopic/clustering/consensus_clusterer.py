"""Top-level clustering: UMAP, HDBSCAN's leaf clusters, and a consensus over resamples on how to merge."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal

import numpy as np

from sematopic.clustering.consensus import HOLDOUT_SHARE, build_consensus_tree, compute_reproducibility
from sematopic.clustering.custom_stages import run_clusterer, run_reducer
from sematopic.clustering.knn_graph import KnnGraph, compact_labels, drop_small_groups, reassign_labels
from sematopic.clustering.modularity import find_communities, find_microclusters
from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.clustering.reduction import reduce_dimensions
from sematopic.clustering.term_evidence import reassign_by_terms
from sematopic.config.method import ClusteringSettings
from sematopic.errors import InputError
from sematopic.schema.cluster_model import InferenceParameters
from sematopic.schema.document_term_matrix import DUPLICATE_TERM_SIMILARITY, DocumentTermMatrix
from sematopic.schema.protocols import Clusterer, Reducer
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import map_parallel
from sematopic.utils.vectors import convert_to_float32, normalize_vectors

# Density cannot be estimated from fewer documents.
_MIN_DOCUMENT_COUNT = 20
# Smaller corpora are split only if the median document has this many distinct terms, at this cosine distance.
_MIN_ARTICLE_TERM_COUNT, _ARTICLE_DISTANCE = 200, 0.6
_RESOLUTIONS_PER_RESAMPLE = 3
# Leaves merge at this co-association. It is below 0.5 because a split that only some runs make is unstable.
_MIN_AGREEMENT = 0.3
# Two clusters merge if the edge weight between them reaches this share of its expectation under chance.
_MAX_MIXING = 0.4
_UMAP_EPOCHS = 60
_MAX_VORONOI_CELL_COUNT = 300


@dataclass(frozen=True, eq=False)
class Clustering:
    """Cluster labels, and how well resamples reproduce each cluster."""

    labels: IntArray  # (n_documents,) from 0; -1 is noise
    reproducibility: FloatArray  # (n_clusters,)


def compute_min_cluster_size(document_count: int, settings: ClusteringSettings) -> int:
    """Return `settings.min_cluster_size`, or max(4, 0.35 * sqrt(document_count) / granularity)."""
    return settings.min_cluster_size or max(4, round(0.35 * document_count**0.5 / settings.granularity))


def compute_graph_degree(document_count: int) -> int:
    """Return k of the clustering graph, max(5, 0.6 * sqrt(document_count)). A large k is more stable."""
    return max(5, round(0.6 * document_count**0.5))


def compute_neighbor_count(document_count: int, settings: ClusteringSettings) -> int:
    """Return the number of neighbors that `find_clusters` needs, with a margin for resampling."""
    return max(settings.neighbours, round(compute_graph_degree(document_count) * 1.2) + 2)


def import_libraries(settings: ClusteringSettings) -> None:
    """Import UMAP and HDBSCAN if `settings` use them. A caller can overlap this with other work."""
    if "hdbscan" in (settings.method, settings.microclusters):
        import_module("umap.umap_")
        import_module("hdbscan")


def find_clusters(
    embeddings: IntArray,
    counts: DocumentTermMatrix,
    neighbors: Neighbors,
    *,
    corpus_size: int,
    max_cluster_count: int | None,
    settings: ClusteringSettings,
    seed: int,
    reducer: Reducer | None = None,
    clusterer: Clusterer | None = None,
) -> Clustering:
    """Cluster `embeddings`, which are all or some of the `corpus_size` sampled documents.

    `counts` and `neighbors` are row-aligned with `embeddings`, and `neighbors` has at least
    `compute_neighbor_count(corpus_size, settings)` columns. A `reducer` replaces UMAP. A `clusterer`
    replaces HDBSCAN and the consensus, so that its groups are the clusters. Both are configured for a whole
    corpus, so the built-in stages cluster a subset of under half of it, such as the novel documents of an
    update.
    """
    if 2 * len(embeddings) < corpus_size:
        reducer = clusterer = None
    if clusterer is None and settings.method == "hdbscan":
        return _cluster_with_eom(embeddings, neighbors, settings, seed, reducer)
    if clusterer is None and len(embeddings) < _MIN_DOCUMENT_COUNT:
        return _cluster_small_corpus(embeddings, counts, max_cluster_count)

    min_size, degree = compute_min_cluster_size(corpus_size, settings), compute_graph_degree(corpus_size)
    graph, vectors = KnnGraph.from_neighbors(neighbors, degree), convert_to_float32(embeddings)
    voter_indices = neighbors.truncate(min(settings.neighbours, degree + 1)).indices
    if clusterer is not None:
        coordinates = _reduce_embeddings(embeddings, neighbors, settings, seed=seed, reducer=reducer)
        labels = run_clusterer(clusterer, coordinates)
        if settings.method == "consensus":
            labels = reassign_labels(vectors, voter_indices, labels, rounds=1, movable=labels < 0)
            labels = _merge_similar_clusters(graph, counts, labels, max_cluster_count, threshold=np.inf)
        return Clustering(labels, np.ones(labels.max() + 1))

    leaves = np.full(len(embeddings), -1)
    if settings.microclusters == "hdbscan" or reducer is not None:
        coordinates = _reduce_embeddings(
            embeddings, neighbors, settings, seed=seed, reducer=reducer, epochs=_UMAP_EPOCHS
        )
        leaves = _run_hdbscan(coordinates, max(3, min_size // 2), settings, "leaf")
    if leaves.max() < 1:
        max_count = min(len(embeddings) // min_size + 1, _MAX_VORONOI_CELL_COUNT)
        leaves = find_microclusters(vectors, graph, max_count, np.random.default_rng(seed))
    leaves = compact_labels(reassign_labels(vectors, voter_indices, leaves, rounds=2))
    # A subset gets the resolution that it would have within the corpus. A corpus under 2,000 documents
    # supports fewer clusters.
    scale = settings.granularity * len(embeddings) / corpus_size * min(1, (corpus_size / 2000) ** 0.25)
    all_resolutions = np.geomspace(1.0, 2.0, _RESOLUTIONS_PER_RESAMPLE * settings.resamples)

    def cluster_resample(index: int) -> list[IntArray]:
        rng = np.random.default_rng([seed, index])
        subgraph = KnnGraph.from_neighbors(neighbors, degree, rng.random(len(embeddings)) >= HOLDOUT_SHARE)
        resolutions = all_resolutions[index :: settings.resamples]
        return [find_communities(subgraph, leaves, scale * resolution, rng) for resolution in resolutions]

    resamples = map_parallel(cluster_resample, range(settings.resamples))
    tree = build_consensus_tree(leaves, [run for runs in resamples for run in runs])
    labels = drop_small_groups(tree.cut_tree(int((tree.agreement >= _MIN_AGREEMENT).sum())), min_size)
    labels = compact_labels(reassign_labels(vectors, voter_indices, labels, rounds=2))
    labels = _merge_similar_clusters(graph, counts, labels, max_cluster_count)
    labels = drop_small_groups(reassign_labels(vectors, voter_indices, labels, rounds=2), min_size)
    labels = compact_labels(reassign_labels(vectors, voter_indices, labels, rounds=1))
    if not labels.any():
        return Clustering(labels, np.ones(1))
    reproducibility = compute_reproducibility(labels, resamples)
    if settings.term_weight > 0:
        parameters = InferenceParameters(term_weight=settings.term_weight)
        labels = reassign_by_terms(vectors, counts, voter_indices, labels, parameters)
    return Clustering(labels, reproducibility)


def _cluster_small_corpus(
    embeddings: IntArray, counts: DocumentTermMatrix, max_cluster_count: int | None
) -> Clustering:
    """Put short texts into one cluster, and group full-length articles by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    labels: IntArray = np.zeros(len(embeddings), np.int64)
    if len(embeddings) > 1 and np.median(np.diff(counts.indptr)) >= _MIN_ARTICLE_TERM_COUNT:
        tree = linkage(embeddings.astype(float), "average", "cosine")
        by_distance = fcluster(tree, _ARTICLE_DISTANCE, "distance")
        by_count = fcluster(tree, max_cluster_count or len(embeddings), "maxclust")
        labels = compact_labels(min(by_distance, by_count, key=np.max))
    return Clustering(labels, np.ones(labels.max() + 1))


def _merge_similar_clusters(
    graph: KnnGraph,
    counts: DocumentTermMatrix,
    labels: IntArray,
    max_cluster_count: int | None,
    threshold: float = 1,
) -> IntArray:
    """Merge clusters that mix in `graph` or have the same terms, then down to `max_cluster_count`.

    Modularity partitions even a homogeneous graph, and embeddings also separate phrasings of one subject.
    A pair's score is the larger of its mixing and its term similarity, each divided by its limit.
    """
    idf = counts.compute_idf()
    while labels.any():
        weights = graph.sum_edge_weights(labels)
        volumes = weights.diagonal()[:, None] + weights + 1e-9
        mixing = weights * (volumes + volumes.T) / (volumes * volumes.T)
        term_similarity = counts.compute_group_similarity(labels, idf)
        scores = np.triu(np.maximum(mixing / _MAX_MIXING, term_similarity / DUPLICATE_TERM_SIMILARITY), 1)
        if scores.max() < threshold and (max_cluster_count is None or len(weights) <= max_cluster_count):
            break
        target, source = divmod(int(scores.argmax()), len(weights)) if scores.any() else (0, 1)
        labels = compact_labels(np.where(labels == source, target, labels))
    return labels


def _cluster_with_eom(
    embeddings: IntArray,
    neighbors: Neighbors,
    settings: ClusteringSettings,
    seed: int,
    reducer: Reducer | None,
) -> Clustering:
    """Cluster with HDBSCAN's excess-of-mass selection, as the paper does. Noise keeps label -1."""
    min_size = compute_min_cluster_size(len(embeddings), settings)
    labels = np.full(len(embeddings), -1)
    if len(embeddings) >= _MIN_DOCUMENT_COUNT:
        coordinates = _reduce_embeddings(embeddings, neighbors, settings, seed=seed, reducer=reducer)
        labels = _run_hdbscan(coordinates, min_size, settings, "eom")
    if labels.max() < 0:
        raise InputError(
            f"HDBSCAN found no cluster of {min_size} among {len(embeddings)} documents. Add documents, lower "
            "clustering.min_cluster_size, or use the default preset and clustering.method."
        )
    return Clustering(labels, np.ones(labels.max() + 1))


def _reduce_embeddings(
    embeddings: IntArray,
    neighbors: Neighbors,
    settings: ClusteringSettings,
    *,
    seed: int,
    reducer: Reducer | None,
    epochs: int | None = None,
) -> FloatArray:
    """Return the coordinates from `reducer`, or from UMAP. Under 20 documents are not reduced by UMAP."""
    if reducer is not None:
        return run_reducer(reducer, embeddings)
    if len(embeddings) < _MIN_DOCUMENT_COUNT:
        return normalize_vectors(convert_to_float32(embeddings))
    neighbors = neighbors.truncate(min(settings.neighbours, len(embeddings) // 3))
    dimensions = min(settings.dimensions, len(embeddings) - 2)
    return reduce_dimensions(
        embeddings, neighbors, dimensions, min_dist=settings.min_dist, seed=seed, epochs=epochs
    )


def _run_hdbscan(
    coordinates: FloatArray, min_size: int, settings: ClusteringSettings, selection: Literal["leaf", "eom"]
) -> IntArray:
    from hdbscan import HDBSCAN

    clusterer = HDBSCAN(
        min_cluster_size=min_size,
        min_samples=min(settings.min_samples, min_size),
        cluster_selection_method=selection,
        core_dist_n_jobs=1,
    )
    return np.asarray(clusterer.fit_predict(coordinates), np.int64)
