"""Permanent ids, and the changes between revisions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sematopic.schema.edits import Level
from sematopic.utils.array_types import IntArray


@dataclass(frozen=True, eq=False)
class TopicIdMap:
    """The permanent id of each group by index, and the next unused id of each level."""

    topics: IntArray
    clusters: IntArray
    next_topic: int
    next_cluster: int
    subtopics: IntArray
    next_subtopic: int

    def get_ids(self, level: Level) -> IntArray:
        """Return the ids of the topics or of the subtopics."""
        return self.topics if level == "topic" else self.subtopics


@dataclass(frozen=True)
class TopicChange:
    """The change of one topic or subtopic between a revision and its parent."""

    topic: int
    event: str
    related: tuple[int, ...]
    size_before: int
    size: int
    size_significant: bool  # Its share of the corpus changed by more than sampling error.
    shift: float | None  # Centroid displacement, in units of the displacement expected from resampling.
    terms_gained: tuple[str, ...]
    terms_lost: tuple[str, ...]
    examples: tuple[Any, ...]  # document ids


@dataclass(frozen=True, eq=False)
class RevisionChanges:
    """One revision in a model's history."""

    changes: tuple[TopicChange, ...]
    labels: tuple[str, ...]  # one per entry of `changes`
    flows: IntArray  # (n_links, 3): parent's topic id, topic id, document count
    subtopic_changes: tuple[TopicChange, ...] = ()
    subtopic_labels: tuple[str, ...] = ()  # one per entry of `subtopic_changes`
    subtopic_flows: IntArray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
