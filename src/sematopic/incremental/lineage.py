"""The events between two revisions: new, gone, split, merged, drifted or stable."""

from typing import Any

import numpy as np

from sematopic.incremental.novelty_detection import SIGNIFICANT_SHIFT, compute_centroid_shift
from sematopic.incremental.transitions import TransitionCounts
from sematopic.metrics.topic_similarity import TAU, TOP_TERMS, compute_jaccard
from sematopic.schema.edits import Level
from sematopic.schema.fit_result import CorpusAssignments
from sematopic.schema.lineage import TopicChange, TopicIdMap
from sematopic.topics.scoring import select_typical_indices
from sematopic.utils.array_types import FloatArray, IntArray

# Minimum share of a group's documents that came from (split) or went to (merged) one other group.
_MIN_RELATED_SHARE = 0.5
# A group with this share of its documents in both revisions is neither new nor gone.
_MIN_REGROUPED_SHARE = 0.95
_EXAMPLE_COUNT = 3
_SIZE_Z_SCORE = 3


class RevisionGroups:
    """The topics or the subtopics of one revision, looked up by permanent id."""

    def __init__(self, corpus: CorpusAssignments, id_map: TopicIdMap, level: Level) -> None:
        self.corpus = corpus
        self.ids: list[int] = id_map.get_ids(level).tolist()
        self.index_by_id = {group_id: index for index, group_id in enumerate(self.ids)}
        self._labels, self._sizes, self._rankings = (
            (corpus.assignments.topics, corpus.sizes, tuple(corpus.hierarchy.rankings))
            if level == "topic"
            else (corpus.assignments.subtopics, corpus.subtopic_sizes, corpus.hierarchy.subtopics.rankings)
        )
        self.total_size = max(int(self._sizes.sum()), 1)
        # With mentions enabled, some unique texts are passages, which have no id.
        is_document = np.isin(np.arange(len(corpus.digests)), corpus.inverse_indices)
        self._typical_indices = select_typical_indices(
            corpus.assignments, np.where(is_document, self._labels, -1), len(self.ids), _EXAMPLE_COUNT
        )
        self._sorted_inputs = np.argsort(corpus.inverse_indices, kind="stable")
        self._input_offsets = np.searchsorted(
            corpus.inverse_indices[self._sorted_inputs], np.arange(len(corpus.digests) + 1)
        )

    def get_size(self, group_id: int) -> int:
        """Return the group's size, or 0 if the revision has no such group."""
        return int(self._sizes[self.index_by_id[group_id]]) if group_id in self.index_by_id else 0

    def get_terms(self, group_id: int) -> tuple[str, ...]:
        """Return the group's ranked terms, or () if the revision has no such group."""
        return self._rankings[self.index_by_id[group_id]].terms if group_id in self.index_by_id else ()

    def get_members(self, group_id: int) -> IntArray:
        """Return the indices of the group's sampled unique texts."""
        sample_indices = self.corpus.hierarchy.sample_indices
        return np.extract(self._labels[sample_indices] == self.index_by_id[group_id], sample_indices)

    def count_sample(self, group_id: int) -> int:
        """Return the number of the group's sampled unique texts."""
        return len(self.get_members(group_id))

    def get_examples(self, group_id: int) -> tuple[Any, ...]:
        """Return the ids of the most typical documents; of exact duplicates, the smallest id."""
        duplicate_groups = (
            self._sorted_inputs[self._input_offsets[index] : self._input_offsets[index + 1]]
            for index in self._typical_indices[self.index_by_id[group_id]]
        )
        return tuple(min(self.corpus.ids[index] for index in inputs) for inputs in duplicate_groups)


def describe_initial_groups(groups: RevisionGroups) -> tuple[TopicChange, ...]:
    """Return a `new` event for every group of a first revision."""
    return tuple(
        TopicChange(
            topic=group_id,
            event="new",
            related=(),
            size_before=0,
            size=groups.get_size(group_id),
            size_significant=False,
            shift=None,
            terms_gained=(),
            terms_lost=(),
            examples=groups.get_examples(group_id),
        )
        for group_id in sorted(groups.ids)
    )


def detect_changes(
    before: RevisionGroups, after: RevisionGroups, transitions: TransitionCounts, comparable: bool
) -> tuple[TopicChange, ...]:
    """Return an event with its evidence for every group of either revision, in id order."""
    inflow_share, outflow_share = transitions.compute_shares()
    relations: dict[int, tuple[str, list[int]]] = {}

    def add_relation(event: str, first_id: int, second_id: int) -> None:
        for group_id, related_id in ((first_id, second_id), (second_id, first_id)):
            relations.setdefault(group_id, (event, []))[1].append(related_id)

    for group_id, index in after.index_by_id.items():
        if group_id not in before.index_by_id:
            shared_share = transitions.shared_origins[:-1, index].sum() / max(after.count_sample(group_id), 1)
            for source in _find_related_groups(inflow_share[:, index], shared_share):
                add_relation("split", group_id, before.ids[source])
    for group_id, index in before.index_by_id.items():
        if group_id not in after.index_by_id and group_id not in relations:
            shared_share = transitions.shared_destinations[index, :-1].sum() / max(
                before.count_sample(group_id), 1
            )
            for target in _find_related_groups(outflow_share[index], shared_share):
                add_relation("merged", group_id, after.ids[target])
    return tuple(
        _describe_change(group_id, before, after, relations.get(group_id), comparable)
        for group_id in sorted({*before.ids, *after.ids})
    )


def _find_related_groups(flow_shares: FloatArray, shared_share: float) -> list[int]:
    """Return the indices of the groups that an unmatched group was split from or merged into.

    `flow_shares` is the distribution of its documents over the other revision's groups, and
    `shared_share` the share of its documents that the other revision contains. A group of shared
    documents is a regrouping, never a new or a vanished subject, however thinly they are spread.
    """
    if flow_shares.max() >= _MIN_RELATED_SHARE:
        return [int(flow_shares.argmax())]
    if shared_share >= _MIN_REGROUPED_SHARE:
        return [int(index) for index in np.flatnonzero(flow_shares >= flow_shares.max() / 2)]
    return []


def _describe_change(
    group_id: int,
    before: RevisionGroups,
    after: RevisionGroups,
    relation: tuple[str, list[int]] | None,
    comparable: bool,
) -> TopicChange:
    """Build one group's change. `relation` is its split or merge event with the related ids, if any."""
    old_terms, new_terms = before.get_terms(group_id), after.get_terms(group_id)
    existed, exists = group_id in before.index_by_id, group_id in after.index_by_id
    shift = _compute_shift(group_id, before, after) if existed and exists and comparable else None
    has_drifted = (shift is None or shift > SIGNIFICANT_SHIFT) and compute_jaccard(old_terms, new_terms) < TAU
    default_event = "new" if not existed else "gone" if not exists else "drifted" if has_drifted else "stable"
    event, related_ids = relation or (default_event, [])
    return TopicChange(
        topic=group_id,
        event=event,
        related=tuple(sorted(set(related_ids))),
        size_before=before.get_size(group_id),
        size=after.get_size(group_id),
        size_significant=_has_share_changed(group_id, before, after),
        shift=shift,
        terms_gained=tuple(term for term in new_terms[:TOP_TERMS] if term not in old_terms[:TOP_TERMS]),
        terms_lost=tuple(term for term in old_terms[:TOP_TERMS] if term not in new_terms[:TOP_TERMS]),
        examples=(after if exists else before).get_examples(group_id),
    )


def _compute_shift(group_id: int, before: RevisionGroups, after: RevisionGroups) -> float | None:
    """Return the group's centroid shift, or None if it has no sampled member in one revision."""
    old_members, new_members = before.get_members(group_id), after.get_members(group_id)
    if not (len(old_members) and len(new_members)):
        return None
    shared = np.intersect1d(before.corpus.digests[old_members], after.corpus.digests[new_members])
    return compute_centroid_shift(
        before.corpus.quantized_embeddings[old_members],
        after.corpus.quantized_embeddings[new_members],
        len(shared),
    )


def _has_share_changed(group_id: int, before: RevisionGroups, after: RevisionGroups) -> bool:
    """Apply a two-proportion z-test to the group's share of the corpus."""
    old_size, new_size = before.get_size(group_id), after.get_size(group_id)
    pooled_share = (old_size + new_size) / (before.total_size + after.total_size)
    variance = pooled_share * (1 - pooled_share) * (1 / before.total_size + 1 / after.total_size)
    difference = new_size / after.total_size - old_size / before.total_size
    return bool(abs(difference) > _SIZE_Z_SCORE * np.sqrt(variance))


def compute_flows(before: RevisionGroups, after: RevisionGroups, transitions: TransitionCounts) -> IntArray:
    """Return (n_links, 3) rows of earlier id, later id and document count; -1 is no group.

    The sample's counts are scaled to the groups' sizes.
    """
    sizes = np.array([after.get_size(group_id) for group_id in after.ids])
    scale = sizes / np.maximum(transitions.origins.sum(axis=0)[:-1], 1)
    counts = np.rint(transitions.origins[:, :-1] * scale).astype(np.int64)
    source_ids = [*before.ids, -1]
    links = [(source_ids[row], after.ids[column], counts[row, column]) for row, column in np.argwhere(counts)]
    lost_shares = transitions.destinations[:-1, -1] / np.maximum(transitions.destinations[:-1].sum(axis=1), 1)
    links += [
        (group_id, -1, round(share * before.get_size(group_id)))
        for group_id, share in zip(before.ids, lost_shares, strict=True)
    ]
    return np.array([link for link in links if link[2]], np.int64).reshape(-1, 3)
