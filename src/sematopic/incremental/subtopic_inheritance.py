"""Warm start of subtopics: which topics keep their partition, and where their new documents go."""

from dataclasses import dataclass

import numpy as np

from sematopic.clustering.knn_graph import compute_contingency
from sematopic.clustering.sampling import Sample
from sematopic.config.model import Settings
from sematopic.incremental.structural_edits import apply_structural_edits
from sematopic.schema.documents import Digests, find_sorted_indices
from sematopic.schema.edits import Edits, LevelEdits
from sematopic.schema.fit_mode import FitMode
from sematopic.schema.fit_result import FitResult
from sematopic.utils.array_types import IntArray
from sematopic.utils.vectors import compute_centroids, compute_cosines

# A topic's subtopics are searched again if less than this share of its members inherits one.
_MIN_INHERITED_SHARE = 0.5
# A subtopic that shrinks below this number of sampled documents is removed.
_MIN_SUBTOPIC_SIZE = 3


@dataclass(frozen=True, eq=False)
class InheritedSubtopics:
    """The subtopics that a revision takes over from its parent.

    In each topic either every member has the label -1, and its subtopics are to be searched, or none
    has. A label below the parent's subtopic count is the parent's index; higher labels come from splits.
    """

    labels: IntArray  # (n_samples,)
    applied_edits: LevelEdits


def inherit_subtopics(
    parent: FitResult,
    digests: Digests,
    embeddings: IntArray,
    sample: Sample,
    sample_topics: IntArray,
    *,
    parent_topics: IntArray,
    edits: Edits,
    mode: FitMode,
    settings: Settings,
) -> InheritedSubtopics:
    """Label the sample with `parent`'s subtopics, and apply the merges and splits of subtopics.

    Parameters
    ----------
    digests, embeddings : one row per unique text of the new corpus, which `sample` indexes.
    sample_topics : (n_samples,) topic indices of the new revision.
    parent_topics : (n_topics,) index of the parent's topic that each topic continues, or -1.
    """
    hierarchy, sample_embeddings = parent.corpus.hierarchy, embeddings[sample.indices]
    parent_indices = find_sorted_indices(
        digests[sample.indices], parent.corpus.digests[hierarchy.sample_indices]
    )
    labels = np.append(hierarchy.subtopics.sample_labels, -1)[parent_indices]
    shape = (len(parent.id_map.subtopics), len(parent_topics))

    # A subtopic stays in the topic that holds most of it; its other members are labeled again.
    overlap = compute_contingency(labels, sample_topics, shape)
    subtopic_topics, sizes = overlap.argmax(axis=1), overlap.max(axis=1)
    previous_sizes = np.bincount(hierarchy.subtopics.sample_labels + 1, minlength=shape[0] + 1)[1:]
    subtopic_topics[sizes < np.clip(previous_sizes, 1, _MIN_SUBTOPIC_SIZE)] = -1
    labels[subtopic_topics[labels] != sample_topics] = -1
    labels[sample_topics < 0] = -1

    merged_ids = [subtopic for group in edits.subtopics.merge for subtopic in group]
    edited_topics = subtopic_topics[np.isin(parent.id_map.subtopics, [*merged_ids, *edits.subtopics.split])]
    centroids = compute_centroids(sample_embeddings, labels, shape[0])
    for topic in range(len(parent_topics)):
        members, subtopics = np.flatnonzero(sample_topics == topic), np.flatnonzero(subtopic_topics == topic)
        unlabeled = members[labels[members] < 0]
        # An undivided topic is searched in every update, so that it gains subtopics as it grows.
        is_current = len(subtopics) > 1 and len(unlabeled) <= (1 - _MIN_INHERITED_SHARE) * len(members)
        is_kept = mode is FitMode.REEXTRACT or (
            mode is FitMode.UPDATE and is_current and parent_topics[topic] >= 0
        )
        if len(subtopics) and (is_kept or topic in edited_topics):
            cosines = compute_cosines(sample_embeddings[unlabeled], centroids[subtopics])
            labels[unlabeled] = subtopics[cosines.argmax(axis=1)]
        else:
            labels[members] = -1

    topic_by_id = dict(zip(parent.id_map.subtopics.tolist(), subtopic_topics.tolist(), strict=True))
    nested_merges = tuple(
        group
        for group in edits.subtopics.merge
        if group in parent.applied_edits.subtopics.merge
        or len({topic_by_id.get(subtopic) for subtopic in group}) == 1
    )
    edited = apply_structural_edits(
        labels,
        sample_embeddings,
        parent=parent,
        level="subtopic",
        edits=edits.subtopics.model_copy(update={"merge": nested_merges}),
        seed=settings.seed,
    )
    return InheritedSubtopics(edited.labels, edited.applied_edits)
