"""Permanent ids: a group inherits the id of the parent revision's group that it continues."""

from collections.abc import Mapping

import numpy as np

from sematopic.incremental.transitions import TransitionCounts
from sematopic.schema.edits import LEVELS, Level
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.lineage import TopicIdMap
from sematopic.utils.array_types import IntArray

# Minimum product of inflow and outflow share for one group to continue another.
_MIN_MATCH_SCORE = 0.15


def create_initial_ids(corpus: CorpusAssignments) -> TopicIdMap:
    """Number the groups of a first revision from 0."""
    no_ids, hierarchy = np.zeros(0, np.int64), corpus.hierarchy
    return _assign_ids(
        corpus,
        TopicIdMap(no_ids, no_ids, next_topic=0, next_cluster=0, subtopics=no_ids, next_subtopic=0),
        np.full(len(hierarchy.clusters), -1),
        np.full(len(hierarchy.rankings), -1),
        np.full(len(hierarchy.subtopics.rankings), -1),
    )


def match_ids(
    parent: FitResult,
    corpus: CorpusAssignments,
    transitions: Mapping[Level, TransitionCounts],
    known_matches: Mapping[Level, IntArray],
) -> TopicIdMap:
    """Give each group of `corpus` the id of the group of `parent` that it continues, or a new id.

    `known_matches` has, for each group of a level, the index of the parent's group that the warm start
    derived it from, or -1. These pairs take precedence.
    """
    cluster_transitions = transitions["topic"].sum_by_parent(
        parent.corpus.hierarchy.topic_clusters[:-1], corpus.hierarchy.topic_clusters[:-1]
    )
    return _assign_ids(
        corpus,
        parent.id_map,
        _match_groups(cluster_transitions),
        *(_match_groups(transitions[level], known_matches[level]) for level in LEVELS),
    )


def _match_groups(transitions: TransitionCounts, known_matches: IntArray | None = None) -> IntArray:
    """Return each later group's earlier group in the best one-to-one assignment, or -1."""
    inflow_share, outflow_share = transitions.compute_shares()
    scores = inflow_share * outflow_share
    if known_matches is not None:
        known = np.flatnonzero(known_matches >= 0)
        scores[known_matches[known], known] = len(known_matches) + 1
    from scipy.optimize import linear_sum_assignment  # slow to import, and a first fit does not need it

    rows, columns = linear_sum_assignment(np.where(scores >= _MIN_MATCH_SCORE, scores, 0), maximize=True)
    matches = np.full(scores.shape[1], -1)
    matches[columns] = np.where(scores[rows, columns] >= _MIN_MATCH_SCORE, rows, -1)
    return matches


def _assign_ids(
    corpus: CorpusAssignments,
    previous: TopicIdMap,
    cluster_matches: IntArray,
    topic_matches: IntArray,
    subtopic_matches: IntArray,
) -> TopicIdMap:
    """Number unmatched groups by the id of the group that contains them, then by decreasing size."""
    topic_clusters, sizes = corpus.hierarchy.topic_clusters[:-1], corpus.sizes
    order = np.argsort(-np.bincount(topic_clusters, sizes), kind="stable")
    clusters, next_cluster = _assign_level_ids(
        previous.clusters, previous.next_cluster, cluster_matches, order
    )
    order = np.lexsort((-sizes, clusters[topic_clusters]))
    topics, next_topic = _assign_level_ids(previous.topics, previous.next_topic, topic_matches, order)
    order = np.lexsort((-corpus.subtopic_sizes, topics[corpus.hierarchy.subtopics.parent_topics]))
    subtopics, next_subtopic = _assign_level_ids(
        previous.subtopics, previous.next_subtopic, subtopic_matches, order
    )
    return TopicIdMap(
        topics, clusters, next_topic, next_cluster, subtopics=subtopics, next_subtopic=next_subtopic
    )


def _assign_level_ids(
    previous_ids: IntArray, next_id: int, matches: IntArray, order: IntArray
) -> tuple[IntArray, int]:
    """Return one level's ids and its next unused id. Unmatched groups are numbered in `order`."""
    ids, unmatched = np.append(previous_ids, -1)[matches], order[matches[order] < 0]
    ids[unmatched] = next_id + np.arange(len(unmatched))
    return ids, next_id + len(unmatched)
