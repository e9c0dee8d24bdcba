"""Matching of a revision to its parent at every level: permanent ids, events and document flows."""

from dataclasses import dataclass

import numpy as np

from sematopic.clustering.knn_graph import compute_contingency
from sematopic.config.model import Settings
from sematopic.incremental.lineage import (
    RevisionGroups,
    compute_flows,
    describe_initial_groups,
    detect_changes,
)
from sematopic.incremental.permanent_ids import create_initial_ids, match_ids
from sematopic.incremental.transitions import TransitionCounts, count_transitions
from sematopic.schema.documents import Digests, find_sorted_indices
from sematopic.schema.edits import LEVELS, Edits, Level
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.lineage import TopicChange, TopicIdMap
from sematopic.utils.array_types import IntArray
from sematopic.utils.vectors import compute_paired_cosines

# Two sets of vectors share a space if the median cosine of shared documents exceeds this.
_MIN_SHARED_COSINE = 0.9
_MAX_COMPARED_DOCUMENTS = 1000
# A renamed group that keeps less than this share of its remaining documents is a fragment.
_MIN_KEPT_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class TopicMatching:
    """A revision's permanent ids, and its changes and document flows relative to the parent."""

    id_map: TopicIdMap
    changes: tuple[TopicChange, ...]
    flows: IntArray  # (n_links, 3)
    subtopic_changes: tuple[TopicChange, ...]
    subtopic_flows: IntArray  # (n_links, 3)
    messages: tuple[str, ...] = ()  # for the user


def is_same_embedding_space(earlier: CorpusAssignments, digests: Digests, embeddings: IntArray) -> bool:
    """Return whether `embeddings` have the width of `earlier`'s, and agree on the shared documents."""
    if embeddings.shape[1] != earlier.quantized_embeddings.shape[1]:
        return False
    earlier_indices = find_sorted_indices(digests, earlier.digests)
    shared = np.flatnonzero(earlier_indices >= 0)[:_MAX_COMPARED_DOCUMENTS]
    if not len(shared):
        return True
    cosines = compute_paired_cosines(
        embeddings[shared], earlier.quantized_embeddings[earlier_indices[shared]]
    )
    return bool(np.median(cosines) > _MIN_SHARED_COSINE)


def match_topics(
    parent: FitResult | None,
    corpus: CorpusAssignments,
    parent_topics: IntArray,
    comparable: bool,
    settings: Settings,
    *,
    edits: Edits | None = None,
    inherited_subtopics: IntArray | None = None,
    id_map: TopicIdMap | None = None,
) -> TopicMatching:
    """Match the clusters, topics and subtopics of `corpus` to those of `parent`.

    Parameters
    ----------
    parent_topics : (n_topics,) index of the parent's topic that each topic is known to continue, or -1.
    comparable : whether the embeddings of both revisions lie in one space.
    edits : the edits of the new revision; by default, the parent's.
    inherited_subtopics : (n_samples,) the labels from `inherit_subtopics`.
    id_map : ids that are already decided, so that only the changes and flows are computed.
    """
    changes: dict[Level, tuple[TopicChange, ...]] = {}
    flows: dict[Level, IntArray] = dict.fromkeys(LEVELS, np.zeros((0, 3), np.int64))
    messages: list[str] = []
    if parent is None:
        id_map = id_map or create_initial_ids(corpus)
        changes = {level: describe_initial_groups(RevisionGroups(corpus, id_map, level)) for level in LEVELS}
    else:
        transitions = count_transitions(parent.corpus, corpus, comparable, settings)
        parent_subtopics = _find_parent_subtopics(parent, corpus, inherited_subtopics)
        id_map = id_map or match_ids(
            parent, corpus, transitions, {"topic": parent_topics, "subtopic": parent_subtopics}
        )
        for level in LEVELS:
            before = RevisionGroups(parent.corpus, parent.id_map, level)
            after = RevisionGroups(corpus, id_map, level)
            changes[level] = detect_changes(before, after, transitions[level], comparable)
            flows[level] = compute_flows(before, after, transitions[level])
            names = (edits or parent.edits).get_level(level).rename
            messages += _describe_renamed_fragments(names, before, after, transitions[level], level)
    return TopicMatching(
        id_map,
        changes["topic"],
        flows["topic"],
        subtopic_changes=changes["subtopic"],
        subtopic_flows=flows["subtopic"],
        messages=tuple(messages),
    )


def _find_parent_subtopics(
    parent: FitResult, corpus: CorpusAssignments, inherited_labels: IntArray | None
) -> IntArray:
    """Return the index of the parent's subtopic that each subtopic was inherited from, or -1."""
    subtopics, parent_count = corpus.hierarchy.subtopics, len(parent.id_map.subtopics)
    if inherited_labels is None:
        return np.full(len(subtopics.rankings), -1)
    overlap = compute_contingency(
        subtopics.sample_labels,
        np.where(inherited_labels < parent_count, inherited_labels, -1),
        (len(subtopics.rankings), parent_count),
    )
    return np.where(overlap.any(axis=1), overlap.argmax(axis=1), -1)


def _describe_renamed_fragments(
    names: dict[int, str],
    before: RevisionGroups,
    after: RevisionGroups,
    transitions: TransitionCounts,
    level: Level,
) -> list[str]:
    """Return a message for each user's name whose group has lost many of its documents to other groups."""
    messages = []
    for group_id, name in names.items():
        if group_id in before.index_by_id and group_id in after.index_by_id:
            counts = transitions.shared_destinations[before.index_by_id[group_id], :-1]
            kept_count = counts[after.index_by_id[group_id]]
            if kept_count < _MIN_KEPT_SHARE * counts.sum():
                messages.append(
                    f"The name {name!r} stays on {level} {group_id}, which was split and keeps "
                    f"{kept_count / counts.sum():.0%} of its documents. Check that the name still fits."
                )
    return messages
