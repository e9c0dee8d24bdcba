"""The result of a fit. It is what a saved model stores, and holds no document's text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sematopic.config.model import Settings
from sematopic.schema.alerts import MonitoringState
from sematopic.schema.documents import Digests
from sematopic.schema.edits import Edits
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.schema.hierarchy import ClusterHierarchy, CoherenceScores, TopicAssignments
from sematopic.schema.lineage import RevisionChanges, TopicIdMap
from sematopic.schema.preprocessing import CleaningRules, CleaningSummary, Lexicon
from sematopic.schema.supervision import Supervision
from sematopic.utils.array_types import BoolArray, IntArray


@dataclass(frozen=True, eq=False)
class CorpusAssignments:
    """A corpus and its topics, before they are matched to the parent revision's."""

    ids: Sequence[Any]  # (n_inputs,)
    inverse_indices: IntArray  # (n_inputs,) index of each input's unique text; -1 without usable text
    digests: Digests  # (n_unique,)
    quantized_embeddings: IntArray  # (n_unique, n_dimensions)
    hierarchy: ClusterHierarchy
    assignments: TopicAssignments  # of the unique texts

    @property
    def input_topics(self) -> IntArray:
        """Topic index of each input, shape (n_inputs,); -1 for none."""
        return np.append(self.assignments.topics, -1)[self.inverse_indices]

    @property
    def input_subtopics(self) -> IntArray:
        """Subtopic index of each input, shape (n_inputs,); -1 for none."""
        return np.append(self.assignments.subtopics, -1)[self.inverse_indices]

    @property
    def input_outliers(self) -> BoolArray:
        """Outlier flag of each input, shape (n_inputs,)."""
        return np.append(self.assignments.outliers, False)[self.inverse_indices]

    @property
    def sizes(self) -> IntArray:
        """Number of inputs in each topic without outliers, shape (n_topics,)."""
        return count_labels(self.input_topics[~self.input_outliers], len(self.hierarchy.topic_clusters) - 1)

    @property
    def subtopic_sizes(self) -> IntArray:
        """Number of inputs in each subtopic without outliers, shape (n_subtopics,)."""
        subtopic_count = len(self.hierarchy.subtopics.rankings)
        return count_labels(self.input_subtopics[~self.input_outliers], subtopic_count)


def count_labels(labels: IntArray, label_count: int) -> IntArray:
    """Count the occurrences of each label from 0 to `label_count` - 1, ignoring -1."""
    return np.bincount(labels + 1, minlength=label_count + 1)[1:]


@dataclass(frozen=True, eq=False)
class FitResult:
    """One revision of a model."""

    settings: Settings
    encoder: EncoderSpec | None  # None if the user gave embeddings and named no encoder.
    cleaning_rules: CleaningRules
    lexicon: Lexicon
    dates: NDArray[np.datetime64] | None  # (n_inputs,)
    corpus: CorpusAssignments
    scores: CoherenceScores
    id_map: TopicIdMap
    topic_labels: tuple[str, ...]  # Generated labels, before any edit.
    cluster_labels: tuple[str, ...]
    subtopic_labels: tuple[str, ...]
    edits: Edits
    applied_edits: Edits  # The merges and splits that the hierarchy reflects.
    history: tuple[RevisionChanges, ...]
    descriptions: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by level, then by index
    messages: tuple[str, ...] = ()  # Sentences for the user from the stages of this fit.
    cleaning_summary: CleaningSummary | None = None
    monitoring: MonitoringState = field(default_factory=MonitoringState)
    supervision: Supervision | None = None  # None in a model of format 1.

    @property
    def revision(self) -> int:
        """The revision number, from 1."""
        return len(self.history)

    @property
    def notes(self) -> tuple[str, ...]:
        """The stages' messages, and a sentence for each edit that no longer applies."""
        topic_ids, subtopic_ids = set(self.id_map.topics.tolist()), set(self.id_map.subtopics.tolist())
        return (
            *self.messages,
            *self.edits.describe_inactive_edits(self.applied_edits, topic_ids, subtopic_ids),
        )

    @property
    def embedding_dimension(self) -> int:
        """The length of an embedding."""
        return int(self.corpus.quantized_embeddings.shape[1])

    def has_doubled(self, document_count: int) -> bool:
        """Return whether `document_count` is at least twice the size of some revision so far."""
        sizes = (sum(change.size for change in revision.changes) for revision in self.history)
        return any(document_count >= 2 * size for size in sizes)

    def get_topic_labels(self) -> dict[int, str]:
        """Return the label of each topic by id. A user's name replaces the generated label."""
        generated = zip(self.id_map.topics.tolist(), self.topic_labels, strict=True)
        return {topic: self.edits.rename.get(topic, label) for topic, label in generated}

    def get_subtopic_labels(self) -> dict[int, str]:
        """Return the label of each subtopic by id. An only subtopic defaults to its topic's label."""
        parent_topics = self.corpus.hierarchy.subtopics.parent_topics
        is_undivided = np.bincount(parent_topics)[parent_topics] == 1
        topic_labels = list(self.get_topic_labels().values())
        names = self.edits.subtopics.rename
        return {
            subtopic: names.get(
                subtopic, topic_labels[parent_topics[index]] if is_undivided[index] else label
            )
            for index, (subtopic, label) in enumerate(
                zip(self.id_map.subtopics.tolist(), self.subtopic_labels, strict=True)
            )
        }
