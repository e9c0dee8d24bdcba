"""The groups of each level as input for labelling, with the parent revision's labels that still apply."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sematopic.config.labels import LabelSettings
from sematopic.metrics.topic_similarity import TOP_TERMS, compute_jaccard
from sematopic.schema.cluster_model import TermRanking
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.hierarchy import ClusterHierarchy
from sematopic.schema.lineage import TopicIdMap
from sematopic.utils.array_types import IntArray
from sematopic.utils.vectors import compute_centroids

LEVELS = ("cluster", "topic", "subtopic")
_SAMPLE_SIZES = {"cluster": 150, "topic": 100, "subtopic": 50}
_MIN_SAMPLE_SIZE = 20
_MAX_EXAMPLE_LENGTH = 600
_CHARACTERS_PER_EXAMPLE = 300  # A sample of longer texts has fewer of them.
_MIN_JACCARD_FOR_REUSE = 0.4

type GroupKey = tuple[str, int]  # level and index


@dataclass(frozen=True, eq=False)
class Group:
    """A cluster, topic or subtopic to label."""

    terms: tuple[str, ...]  # best first
    examples: tuple[str, ...]  # A random sample of its cleaned texts; empty if it needs no new label.
    embeddings: IntArray  # (n_examples, n_dimensions), quantized
    parent: int = -1  # index in the level above
    size: int = 1
    label: str | None = None  # A seed's name, or the parent revision's label.
    description: str | None = None  # The parent revision's description.


@dataclass(frozen=True, eq=False)
class Level:
    """The groups of one level."""

    groups: tuple[Group, ...]
    centroids: IntArray  # (n_groups, n_dimensions), quantized


def build_levels(
    corpus: CorpusAssignments,
    texts: Sequence[str],
    id_map: TopicIdMap,
    parent: FitResult | None,
    settings: LabelSettings,
) -> dict[str, Level]:
    """Return the groups of each level. `texts` are the cleaned unique texts."""
    hierarchy, assignments = corpus.hierarchy, corpus.assignments
    topic_clusters = hierarchy.topic_clusters
    document_labels = (topic_clusters[assignments.topics], assignments.topics, assignments.subtopics)
    parents = (np.full(len(hierarchy.clusters), -1), topic_clusters[:-1], hierarchy.subtopics.parent_topics)
    levels = {}
    for level, labels, parent_indices in zip(LEVELS, document_labels, parents, strict=True):
        labels = np.where(assignments.outliers, -1, labels)
        # Unique texts are in hash order, so the first members of a group are a random sample.
        order = np.argsort(labels, kind="stable")
        bounds = np.searchsorted(labels[order], np.arange(len(parent_indices) + 1))
        previous = (
            _get_previous_labels(parent, level) if parent and parent.settings.labels == settings else {}
        )
        groups = []
        for index, (group_id, ranking) in enumerate(
            zip(_get_ids(id_map, level), _get_rankings(hierarchy, level), strict=True)
        ):
            label, description = _reuse_label(previous.get(group_id), ranking)
            if level == "topic":
                label = hierarchy.clusters[parent_indices[index]].seed_name or label
            members = order[bounds[index] : bounds[index + 1]]
            sample = _limit_sample(
                members[: 0 if description else _SAMPLE_SIZES[level]], texts, _SAMPLE_SIZES[level]
            )
            examples = tuple(texts[member][:_MAX_EXAMPLE_LENGTH] for member in sample)
            embeddings = corpus.quantized_embeddings[sample]
            groups.append(
                Group(
                    ranking.terms,
                    examples,
                    embeddings,
                    int(parent_indices[index]),
                    len(members),
                    label,
                    description,
                )
            )
        levels[level] = Level(
            tuple(groups), compute_centroids(corpus.quantized_embeddings, labels, len(groups))
        )
    return levels


def _limit_sample(members: IntArray, texts: Sequence[str], sample_size: int) -> IntArray:
    """Return the first members that fit the character budget.

    A text that another member contains, as a document does its passages, is dropped. It would make
    a phrase of one document look shared.
    """
    excerpts = [texts[member][:_MAX_EXAMPLE_LENGTH] for member in members.tolist()]
    joined = "\0".join(excerpts)
    is_distinct = np.array([joined.count(excerpt.rstrip(".")) <= 1 for excerpt in excerpts], bool)
    lengths = np.cumsum(np.array(list(map(len, excerpts)))[is_distinct])
    count = max(int(np.searchsorted(lengths, sample_size * _CHARACTERS_PER_EXAMPLE)), _MIN_SAMPLE_SIZE)
    return np.asarray(members[is_distinct][:count])


def _get_ids(id_map: TopicIdMap, level: str) -> list[int]:
    ids = {"cluster": id_map.clusters, "topic": id_map.topics, "subtopic": id_map.subtopics}[level]
    return list(map(int, ids))


def _get_rankings(hierarchy: ClusterHierarchy, level: str) -> Sequence[TermRanking]:
    if level == "cluster":
        return [cluster.model.cluster_terms for cluster in hierarchy.clusters]
    return hierarchy.rankings if level == "topic" else hierarchy.subtopics.rankings


type _PreviousLabel = tuple[str, str | None, TermRanking]


def _get_previous_labels(parent: FitResult, level: str) -> dict[int, _PreviousLabel]:
    """Return the label, description and terms by id, of the groups that had a label of their own."""
    hierarchy = parent.corpus.hierarchy
    labels = {
        "cluster": parent.cluster_labels,
        "topic": parent.topic_labels,
        "subtopic": parent.subtopic_labels,
    }[level]
    descriptions: Sequence[str | None] = parent.descriptions.get(level) or [None] * len(labels)
    has_own_label = np.ones(len(labels), bool)
    if level == "cluster":
        has_own_label = np.bincount(hierarchy.topic_clusters[:-1]) > 1
    elif level == "subtopic":
        has_own_label = np.bincount(hierarchy.subtopics.parent_topics)[hierarchy.subtopics.parent_topics] > 1
    rankings = _get_rankings(hierarchy, level)
    return {
        group_id: (labels[index], descriptions[index], rankings[index])
        for index, group_id in enumerate(_get_ids(parent.id_map, level))
        if has_own_label[index]
    }


def _reuse_label(previous: _PreviousLabel | None, ranking: TermRanking) -> tuple[str | None, str | None]:
    """Return the previous label and description, unless the terms changed much or lost one that it names."""
    if previous is None:
        return None, None
    label, description, previous_ranking = previous
    named_terms = {term for term in previous_ranking.terms[:TOP_TERMS] if term in label.lower()}
    is_similar = compute_jaccard(previous_ranking.terms, ranking.terms) >= _MIN_JACCARD_FOR_REUSE
    return (label, description) if is_similar and named_terms <= set(ranking.terms) else (None, None)
