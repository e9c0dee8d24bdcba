"""The stage of a fit that assigns every unique text, a shard at a time."""

from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from sematopic.categories.adjustment import SupervisedAssigner
from sematopic.clustering.sampling import Sample
from sematopic.config.model import Settings
from sematopic.schema.document_term_matrix import select_tokens
from sematopic.schema.fit_result import CorpusAssignments
from sematopic.schema.hierarchy import ClusterHierarchy, TopicAssignments
from sematopic.schema.preprocessing import Tokens
from sematopic.schema.supervision import Supervision
from sematopic.training.executor import StageExecutor, map_shards
from sematopic.utils.array_types import IntArray


@dataclass(frozen=True, eq=False)
class AssignmentModel:
    """What the assignment rule reads. Its size does not grow with the unlabelled part of the corpus."""

    hierarchy: ClusterHierarchy
    supervision: Supervision
    embeddings: IntArray  # only the rows that `hierarchy` and `supervision` index
    settings: Settings

    @classmethod
    def from_corpus(
        cls, hierarchy: ClusterHierarchy, supervision: Supervision, embeddings: IntArray, settings: Settings
    ) -> AssignmentModel:
        """Keep the `embeddings` of the sampled, pinned and excluded texts, and renumber their indices."""
        labelled, moved, excluded = supervision.labelled, supervision.moved, supervision.excluded_indices
        rows = np.unique(
            np.concatenate([hierarchy.sample_indices, labelled.indices, moved.indices, excluded])
        )
        supervision = replace(
            supervision,
            labelled=replace(labelled, indices=rows.searchsorted(labelled.indices)),
            moved=replace(moved, indices=rows.searchsorted(moved.indices)),
            excluded_indices=rows.searchsorted(excluded),
        )
        hierarchy = replace(hierarchy, sample_indices=rows.searchsorted(hierarchy.sample_indices))
        return cls(hierarchy, supervision, embeddings[rows], settings)


def assign_corpus(
    executor: StageExecutor,
    model: AssignmentModel,
    embeddings: IntArray,
    tokens: Tokens,
    sample: Sample | None,
) -> TopicAssignments:
    """Assign the unique texts. The first shard covers `sample`, whose neighbors are already known."""
    count, shard_size = len(embeddings), executor.sharding.max_size
    first_end = max(shard_size, int(sample.indices[-1]) + 1) if sample else shard_size
    bounds = [0, *range(first_end, count, shard_size), count]

    def get_arguments(shard: tuple[int, int]) -> tuple[object, ...]:
        start, end = shard
        return model, embeddings[start:end], _slice_tokens(tokens, start, end), None if start else sample

    parts = list(
        map_shards(executor, "assign documents", assign_shard, list(pairwise(bounds)), get_arguments)
    )
    names = [field.name for field in fields(TopicAssignments)]
    return TopicAssignments(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def assign_shard(
    model: AssignmentModel, embeddings: IntArray, tokens: Tokens, sample: Sample | None
) -> TopicAssignments:
    """Assign the texts that have these `embeddings` and `tokens`."""
    assigner = SupervisedAssigner(model.hierarchy, model.embeddings, model.settings, model.supervision)
    return assigner.assign_documents(embeddings, tokens, sample)


def reassign_rows(
    executor: StageExecutor,
    corpus: CorpusAssignments,
    rows: IntArray,
    supervision: Supervision,
    tokens: Tokens,
    *,
    settings: Settings,
) -> CorpusAssignments:
    """Return `corpus` with its unique texts `rows` assigned again under `supervision`."""
    if not len(rows):
        return corpus
    embeddings = corpus.quantized_embeddings
    model = AssignmentModel.from_corpus(corpus.hierarchy, supervision, embeddings, settings)
    updated = assign_corpus(executor, model, embeddings[rows], select_tokens(tokens, rows), None)
    return replace_assignments(corpus, rows, updated, np.arange(len(rows)))


def replace_assignments(
    corpus: CorpusAssignments, rows: IntArray, source: TopicAssignments, source_rows: IntArray
) -> CorpusAssignments:
    """Return `corpus` with the assignments of its `rows` taken from the `source_rows` of `source`."""
    columns = {field.name: getattr(corpus.assignments, field.name).copy() for field in fields(source)}
    for name, column in columns.items():
        column[rows] = getattr(source, name)[source_rows]
    return replace(corpus, assignments=TopicAssignments(**columns))


def _slice_tokens(tokens: Tokens, start: int, end: int) -> Tokens:
    """Return the texts `start` to `end`, with only the terms that they contain as the vocabulary."""
    offsets = tokens.offsets[start : end + 1]
    ids = tokens.ids[offsets[0] : offsets[-1]]
    is_used = np.zeros(len(tokens.vocabulary), bool)
    is_used[ids] = True
    vocabulary = tuple(tokens.vocabulary[index] for index in np.flatnonzero(is_used).tolist())
    return Tokens(vocabulary, (np.cumsum(is_used, dtype=np.int32) - 1)[ids], offsets - offsets[0])
