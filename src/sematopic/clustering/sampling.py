"""Selection of the sample: the documents that are clustered, and that vote on all other documents."""

from dataclasses import dataclass, replace

import numpy as np

from sematopic.clustering.consensus_clusterer import compute_neighbor_count
from sematopic.clustering.near_duplicates import find_duplicate_representatives
from sematopic.clustering.nearest_neighbors import KnownNeighbors, Neighbors, update_nearest_neighbors
from sematopic.clustering.projection import project_onto_principal_axes
from sematopic.config.method import ClusteringSettings
from sematopic.errors import InputError
from sematopic.schema.documents import find_sorted_indices
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import IntArray


@dataclass(frozen=True, eq=False)
class Sample:
    """The documents that are clustered, and their nearest neighbors."""

    indices: IntArray  # (n_sample,) ascending indices into the unique documents
    neighbors: Neighbors  # within the sample; each document is its own neighbor
    duplicate_representatives: IntArray  # indices into the sample; each represents a near-duplicate group
    projections: IntArray  # (n_sample, n_axes) the embeddings along their principal axes, quantized


def select_sample(
    embeddings: IntArray,
    tokens: Tokens,
    settings: ClusteringSettings,
    for_clustering: bool,
    known: KnownNeighbors | None = None,
) -> Sample:
    """Select the first `settings.sample_size` documents that have terms, one per near-duplicate group.

    Unique documents are in digest order, so the sample is uniform and changes little between revisions.
    `for_clustering` requests enough neighbors for the clustering graph instead of `settings.neighbours`.
    `known`, whose rows index `embeddings`, saves time and does not change the result.
    """
    indices = np.flatnonzero(np.diff(tokens.offsets))[: settings.sample_size]
    if not len(indices):
        raise InputError(
            "No document has any terms left after stop words and numbers are removed. Check that the right "
            "column is read as text, and the settings text.language and text.stop_words."
        )
    k = compute_neighbor_count(len(indices), settings) if for_clustering else settings.neighbours

    def find_neighbors(rows: IntArray) -> Neighbors:
        known_neighbors = known and replace(known, rows=find_sorted_indices(known.rows, rows))
        return update_nearest_neighbors(embeddings[rows], k, known_neighbors)

    neighbors = find_neighbors(indices)
    representatives = find_duplicate_representatives(tokens, indices, neighbors)
    kept, group_sizes = np.unique(representatives, return_counts=True)
    if len(kept) < len(indices):
        indices = indices[kept]
        neighbors = find_neighbors(indices)
    projections = project_onto_principal_axes(embeddings[indices])
    return Sample(indices, neighbors, np.flatnonzero(group_sizes > 1), projections)
