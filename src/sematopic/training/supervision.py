"""The inputs and outputs of the stages that apply seeds and given categories."""

from collections import Counter
from dataclasses import replace

import numpy as np

from sematopic.categories.reservation import find_category_topics
from sematopic.config.model import Settings
from sematopic.errors import InputError
from sematopic.schema.documents import Documents, UniqueTexts
from sematopic.schema.fit_result import CorpusAssignments, FitResult, count_labels
from sematopic.schema.hierarchy import ClusterHierarchy
from sematopic.schema.supervision import CategoryModel, PinnedDocuments, Supervision
from sematopic.utils.array_types import IntArray

_MAX_CATEGORY_COUNT = 1000
_MIN_EXCLUDED_COPIES = 5


def encode_categories(
    documents: Documents, parent: FitResult | None, settings: Settings
) -> tuple[tuple[str, ...], IntArray]:
    """Return the category names, and each input's category index or -1.

    Without `documents.categories`, documents keep the categories that they were given in `parent`.
    Spellings that differ only in case or spacing are one category, named as the seed or most often.
    """
    values = documents.categories
    if values is None:
        previous: dict[object, str] = {}
        if parent and parent.supervision and (model := parent.supervision.categories):
            labelled = np.flatnonzero(model.given_labels >= 0)
            previous = {
                parent.corpus.ids[index]: model.names[model.given_labels[index]]
                for index in labelled.tolist()
            }
        values = tuple(map(previous.get, documents.ids))
    counts = Counter(filter(None, values))
    keys = {
        value: _normalize_name(value) for value in sorted(counts, key=lambda value: (-counts[value], value))
    }
    names = list(settings.topics.seeds)
    indices = {_normalize_name(name): index for index, name in enumerate(names)}
    for value, key in keys.items():
        if key not in indices:
            indices[key] = len(names)
            names.append(" ".join(value.split()))
    if len(names) > _MAX_CATEGORY_COUNT:
        message = (
            f"The categories have {len(names):,} distinct values; the limit is {_MAX_CATEGORY_COUNT:,}. "
            "Check that the column holds categories, not ids or free text."
        )
        raise InputError(message, public_message=message)
    return tuple(names), np.array([indices[keys[value]] if value else -1 for value in values], np.int64)


def _normalize_name(name: str) -> str:
    return " ".join(name.casefold().split())


def select_unique_labels(given_labels: IntArray, inverse_indices: IntArray, unique_count: int) -> IntArray:
    """Return the category of each unique text: the one most often given to its copies, or -1."""
    is_labelled = (given_labels >= 0) & (inverse_indices >= 0)
    pairs, counts = np.unique(
        np.stack([inverse_indices, given_labels])[:, is_labelled], axis=1, return_counts=True
    )
    labels = np.full(unique_count, -1)
    for index, label in pairs[:, np.argsort(counts, kind="stable")].T.tolist():
        labels[index] = label
    return labels


def build_supervision(
    model: CategoryModel | None, hierarchy: ClusterHierarchy, unique: UniqueTexts
) -> Supervision:
    """Map the categories to the fitted topics, and pin each labelled document to its category's topic."""
    if model is None:
        return Supervision()
    category_topics, labels = (
        find_category_topics(model, hierarchy),
        select_unique_labels(model.given_labels, unique.inverse_indices, len(unique.digests)),
    )
    # The documents of a category that the user split are free to fall into any of its parts.
    indices = np.flatnonzero(np.append(category_topics.sum(axis=1) == 1, False)[labels])
    return Supervision(
        model, category_topics, PinnedDocuments(indices, category_topics.argmax(axis=1)[labels[indices]])
    )


def find_repeated_outliers(corpus: CorpusAssignments) -> IntArray:
    """Return the unique texts that fit no topic, and have enough copies to distort the nearest one."""
    assignments = corpus.assignments
    copy_counts = count_labels(corpus.inverse_indices, len(corpus.digests))
    return np.flatnonzero(
        assignments.outliers & (assignments.topics >= 0) & (copy_counts >= _MIN_EXCLUDED_COPIES)
    )


def exclude_texts(corpus: CorpusAssignments, indices: IntArray) -> CorpusAssignments:
    """Return `corpus` with no topic for the unique texts `indices`, as the assignment rule gives them."""
    assignments, is_excluded = corpus.assignments, np.isin(np.arange(len(corpus.digests)), indices)
    assignments = replace(
        assignments,
        topics=np.where(is_excluded, -1, assignments.topics),
        subtopics=np.where(is_excluded, -1, assignments.subtopics),
        probabilities=assignments.probabilities * ~is_excluded,
        typicality=assignments.typicality * ~is_excluded,
    )
    return replace(corpus, assignments=assignments)


def describe_empty_categories(supervision: Supervision) -> tuple[str, ...]:
    """Return a message for each seed or category that has no topic."""
    if supervision.categories is None or supervision.category_topics is None:
        return ()
    return tuple(
        f"The category “{name}” is empty: no document belongs to it. It can fill in a later revision."
        for name, topics in zip(supervision.categories.names, supervision.category_topics, strict=True)
        if not topics.any()
    )
