"""Application of merges and splits to the labels of one level."""

from dataclasses import dataclass

import numpy as np

from sematopic.clustering.ward import WardPartitioner
from sematopic.schema.edits import Level, LevelEdits
from sematopic.schema.fit_result import FitResult
from sematopic.utils.array_types import IntArray


@dataclass(frozen=True, eq=False)
class EditedLabels:
    """Labels after edits. The parts of a split group are numbered after the parent revision's groups."""

    labels: IntArray  # (n_samples,)
    split_sources: IntArray  # (n_new_groups,) index of the group that each new part was split from
    applied_edits: LevelEdits  # the merges and splits that the labels reflect


def apply_structural_edits(
    labels: IntArray, embeddings: IntArray, *, parent: FitResult, level: Level, edits: LevelEdits, seed: int
) -> EditedLabels:
    """Apply the merges and splits in `edits` that `parent` does not reflect yet.

    `labels` holds group indices of `parent` at `level`, one per row of `embeddings`. An edit is skipped
    if one of its groups has no members, or fewer than two for each part of a split.
    """
    labels, previous = labels.copy(), parent.applied_edits.get_level(level)
    index_by_id = {group_id: index for index, group_id in enumerate(parent.id_map.get_ids(level).tolist())}

    def get_members(group_id: int) -> IntArray:
        return np.flatnonzero(labels == index_by_id.get(group_id, -2))

    merges = []
    for group in edits.merge:
        if group in previous.merge:
            merges.append(group)
        elif all(len(get_members(group_id)) for group_id in group):
            labels[np.concatenate([get_members(group_id) for group_id in group])] = index_by_id[group[0]]
            merges.append(group)

    splits: dict[int, int] = {}
    split_sources: list[int] = []
    for group_id, total_count in edits.split.items():
        part_count, members = total_count - previous.split.get(group_id, 1) + 1, get_members(group_id)
        if part_count < 2:
            splits[group_id] = total_count
        elif len(members) >= 2 * part_count:
            partitioner = WardPartitioner(embeddings[members], len(members), seed, part_count)
            parts = partitioner.find_partition(part_count).labels
            for part in np.argsort(-np.bincount(parts), kind="stable")[1:]:
                labels[members[parts == part]] = len(index_by_id) + len(split_sources)
                split_sources.append(index_by_id[group_id])
            splits[group_id] = total_count
        elif group_id in previous.split:
            splits[group_id] = previous.split[group_id]
    return EditedLabels(
        labels, np.array(split_sources, np.int64), LevelEdits(merge=tuple(merges), split=splits)
    )
