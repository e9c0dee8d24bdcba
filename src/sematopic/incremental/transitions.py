"""Counts of the documents that pass from each group of one revision to each group of another."""

from dataclasses import dataclass

import numpy as np

from sematopic.clustering.consensus_clusterer import compute_min_cluster_size
from sematopic.clustering.knn_graph import compute_contingency
from sematopic.config.model import Settings
from sematopic.incremental.novelty_detection import detect_novel_documents
from sematopic.schema.documents import find_sorted_indices
from sematopic.schema.edits import Level
from sematopic.schema.fit_result import CorpusAssignments
from sematopic.topics.inference import TopicAssigner
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_centroids, compute_cosines


@dataclass(frozen=True, eq=False)
class TransitionCounts:
    """Contingency tables of shape (n_groups_before + 1, n_groups_after + 1).

    The last row and column count the documents that have no group in that revision.
    """

    origins: IntArray  # counted on the later revision's sample
    destinations: IntArray  # counted on the earlier revision's sample
    shared_origins: IntArray  # as `origins`, of the documents that are in both revisions
    shared_destinations: IntArray  # as `destinations`, likewise

    def sum_by_parent(self, parents_before: IntArray, parents_after: IntArray) -> TransitionCounts:
        """Sum the counts to the next coarser level, given the parent index of each group."""
        rows, columns = (
            np.eye(int(parents.max()) + 2, dtype=np.int64)[np.append(parents, -1)]
            for parents in (parents_before, parents_after)
        )
        return TransitionCounts(*(rows.T @ table @ columns for table in vars(self).values()))

    def compute_shares(self) -> tuple[FloatArray, FloatArray]:
        """Return the inflow and outflow shares, both of shape (n_groups_before, n_groups_after).

        Inflow [i, j] is the share of later group j that was in earlier group i. Outflow [i, j] is the
        share of earlier group i that is in later group j.
        """
        inflow_share = self.origins / np.maximum(self.origins.sum(axis=0), 1)
        outflow_share = self.destinations / np.maximum(self.destinations.sum(axis=1, keepdims=True), 1)
        return inflow_share[:-1, :-1], outflow_share[:-1, :-1]


def count_transitions(
    before: CorpusAssignments, after: CorpusAssignments, comparable: bool, settings: Settings
) -> dict[Level, TransitionCounts]:
    """Count the transitions between subtopics, and their sums between topics.

    A document that is in only one revision is assigned in the other by its embedding if the
    embeddings are `comparable`, and is otherwise left out.
    """
    origins, shared_origins = _count_sample(after, before, comparable, settings)
    destinations, shared_destinations = _count_sample(before, after, comparable, settings)
    counts = TransitionCounts(origins.T, destinations, shared_origins.T, shared_destinations)
    parents = before.hierarchy.subtopics.parent_topics, after.hierarchy.subtopics.parent_topics
    return {"subtopic": counts, "topic": counts.sum_by_parent(*parents)}


def _count_sample(
    source: CorpusAssignments, target: CorpusAssignments, comparable: bool, settings: Settings
) -> tuple[IntArray, IntArray]:
    """Cross-tabulate `source`'s sample by subtopic in `source` and `target`: all, and the shared ones."""
    sample_indices = source.hierarchy.sample_indices
    target_indices = find_sorted_indices(source.digests[sample_indices], target.digests)
    is_shared = target_indices >= 0
    source_labels = source.assignments.subtopics[sample_indices]
    target_labels = np.append(target.assignments.subtopics, -1)[target_indices]
    if comparable and not is_shared.all():
        embeddings = source.quantized_embeddings[sample_indices[~is_shared]]
        min_cluster_size = compute_min_cluster_size(len(sample_indices), settings.clustering)
        target_labels[~is_shared] = _assign_absent_documents(embeddings, target, min_cluster_size, settings)
    shape = (len(source.hierarchy.subtopics.rankings) + 1, len(target.hierarchy.subtopics.rankings) + 1)
    rows, columns = source_labels % shape[0], target_labels % shape[1]
    shared_counts = compute_contingency(rows[is_shared], columns[is_shared], shape)
    return compute_contingency(rows, columns, shape) if comparable else shared_counts, shared_counts


def _assign_absent_documents(
    embeddings: IntArray, target: CorpusAssignments, min_cluster_size: int, settings: Settings
) -> IntArray:
    """Return the subtopic of `target` that is nearest to each embedding, or -1 for a novel document."""
    hierarchy, subtopics = target.hierarchy, target.hierarchy.subtopics
    sample_embeddings = target.quantized_embeddings[hierarchy.sample_indices]
    topics = TopicAssigner(hierarchy, target.quantized_embeddings, settings).assign_by_embedding(embeddings)
    is_novel = detect_novel_documents(
        embeddings, topics, sample_embeddings, hierarchy.sample_topics, min_cluster_size
    )
    centroids = compute_centroids(sample_embeddings, subtopics.sample_labels, len(subtopics.rankings))
    cosines = np.where(subtopics.parent_topics == topics[:, None], compute_cosines(embeddings, centroids), -2)
    return np.where(is_novel | (topics < 0), -1, cosines.argmax(axis=1))
