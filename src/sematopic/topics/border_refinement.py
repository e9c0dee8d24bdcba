"""Exchange of documents between the topics of different clusters, after each cluster's search.

A cluster's border is drawn before its topics are known, around one centroid for several subjects. The
topics' own centroids and terms place the documents near that border better.
"""

import numpy as np

from sematopic.clustering.sampling import Sample
from sematopic.clustering.term_evidence import reassign_by_terms
from sematopic.schema.cluster_model import InferenceParameters
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.utils.array_types import BoolArray, IntArray

_ROUNDS = 3


def refine_borders(
    embeddings: IntArray,
    counts: DocumentTermMatrix,
    sample: Sample,
    topics: IntArray,
    *,
    topic_clusters: IntArray,
    is_open: BoolArray,
    has_names: BoolArray,
    voter_count: int,
    parameters: InferenceParameters,
) -> IntArray:
    """Return the (n_samples,) `topics` after documents have moved between the topics of open clusters.

    Parameters
    ----------
    embeddings : array of shape (n_samples, n_dimensions)
    topic_clusters : array of shape (n_topics,)
        The cluster index of each topic.
    is_open, has_names : arrays of shape (n_clusters,)
        Whether a cluster may gain and lose documents, and whether rival names divide it. Such a division is
        kept.
    voter_count : int
        The number of neighbors that vote.
    """
    open_topics = np.flatnonzero(is_open[topic_clusters])
    rows = np.flatnonzero(np.isin(topics, open_topics))
    positions = np.full(len(topics), -1)
    positions[rows] = np.arange(len(rows))
    labels = reassign_by_terms(
        embeddings[rows],
        counts.select_rows(rows),
        positions[sample.neighbors.indices[rows, :voter_count]],
        np.searchsorted(open_topics, topics[rows]),
        parameters,
        rounds=_ROUNDS,
    )
    clusters, moved = topic_clusters[topics[rows]], topics.copy()
    is_kept = has_names[clusters] & (topic_clusters[open_topics[labels]] == clusters)
    moved[rows] = np.where(is_kept, topics[rows], open_topics[labels])
    return moved if np.isin(open_topics, moved).all() else topics
