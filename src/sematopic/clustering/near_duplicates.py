"""Detection of near-duplicate groups, which would otherwise be the densest regions of the corpus."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.schema.document_term_matrix import count_terms
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import IntArray

_MIN_COSINE = 0.9
_MIN_TERM_JACCARD = 0.7
_MIN_SHARED_TERMS = 5
_MIN_GROUP_SIZE = 20
_NEIGHBOR_COUNT = 5


def find_duplicate_representatives(tokens: Tokens, indices: IntArray, neighbors: Neighbors) -> IntArray:
    """Return, for each document in `indices`, the position of the first document of its duplicate group.

    Two neighbors are linked if their cosine is at least 0.9 and they share at least 5 terms with a
    Jaccard index of at least 0.7. A group is a connected component of at least 20 documents. A document
    in no group represents itself.
    """
    sources, ranks = np.nonzero(neighbors.cosines[:, :_NEIGHBOR_COUNT] >= _MIN_COSINE)
    targets = neighbors.indices[sources, ranks]
    sources, targets = sources[sources != targets], targets[sources != targets]
    candidates, inverse = np.unique(np.concatenate([sources, targets]), return_inverse=True)
    has_term = count_terms(tokens, indices[candidates], raw=True).matrix > 0
    source_terms, target_terms = has_term[inverse[: len(sources)]], has_term[inverse[len(sources) :]]
    intersections = (source_terms * target_terms).sum(axis=1)
    unions = (source_terms + target_terms).sum(axis=1)
    is_linked = intersections >= np.maximum(_MIN_TERM_JACCARD * unions, _MIN_SHARED_TERMS)
    edges = sparse.coo_array(
        (np.ones(is_linked.sum()), (sources[is_linked], targets[is_linked])), shape=(len(indices),) * 2
    )
    groups = connected_components(edges, directed=False)[1]
    representatives = np.unique(groups, return_index=True)[1][groups]
    return np.where(np.bincount(groups)[groups] >= _MIN_GROUP_SIZE, representatives, np.arange(len(indices)))
