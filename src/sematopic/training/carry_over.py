"""An update of a large corpus that keeps the parent's hierarchy, so that only its new texts are assigned."""

from dataclasses import fields, replace

import numpy as np

from sematopic.clustering.cluster_plan import ClusteringState
from sematopic.clustering.sampling import Sample
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.hierarchy import TopicAssignments
from sematopic.schema.preprocessing import Lexicon
from sematopic.schema.supervision import Supervision
from sematopic.training.assignment import reassign_rows
from sematopic.training.features import Features, FitRequest
from sematopic.utils.array_types import IntArray

_MIN_CORPUS_TO_SAMPLE_RATIO = 2  # In a smaller corpus, assignment is a small part of an update.
# The hierarchy is refitted once this share of a new sample is not in the sample that it was fitted on.
_MAX_NEW_SAMPLE_SHARE = 0.05


def reuse_parent_assignments(
    request: FitRequest, features: Features, sample: Sample, state: ClusteringState
) -> CorpusAssignments | None:
    """Return the corpus assigned by the parent's hierarchy, or None if that hierarchy must be refitted.

    `state` is the warm start of an update on `sample`. It shows whether a topic has appeared or collapsed.
    """
    parent = request.parent
    if not (parent and _can_reuse_assignments(request, features, parent) and _has_same_topics(state, parent)):
        return None
    previous, digests = parent.corpus, features.unique.digests
    rows = features.find_unchanged_rows(previous, np.arange(len(previous.digests)))
    sample_indices = rows[previous.hierarchy.sample_indices]
    new_sample_share = 1 - np.isin(sample.indices, sample_indices).mean()
    if (sample_indices < 0).any() or new_sample_share >= _MAX_NEW_SAMPLE_SHARE:
        return None

    parent_rows = np.full(len(digests), -1)
    parent_rows[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    clusters = tuple(replace(cluster, carried=True) for cluster in previous.hierarchy.clusters)
    columns = (getattr(previous.assignments, field.name)[parent_rows] for field in fields(TopicAssignments))
    corpus = CorpusAssignments(
        request.documents.ids,
        features.unique.inverse_indices,
        digests,
        features.embeddings,
        replace(previous.hierarchy, clusters=clusters, sample_indices=sample_indices),
        TopicAssignments(*columns),
    )
    # A text without a topic may have been excluded for its number of copies, which can change.
    is_stale = (parent_rows < 0) | (corpus.assignments.topics < 0)
    is_stale[_find_texts_with_new_terms(features, parent.lexicon)] = True
    return reassign_rows(
        request.executor,
        corpus,
        np.flatnonzero(is_stale),
        Supervision(),
        features.tokens,
        settings=request.settings,
    )


def _can_reuse_assignments(request: FitRequest, features: Features, parent: FitResult) -> bool:
    """Return whether the corpus is large, and the parent's texts are assigned from the same inputs."""
    lexicon, previous, supervision = features.lexicon, parent.lexicon, parent.supervision or Supervision()
    return (
        len(features.embeddings) >= _MIN_CORPUS_TO_SAMPLE_RATIO * request.settings.clustering.sample_size
        and features.has_parent_space
        and features.has_parent_terms
        and (lexicon.phrases, lexicon.personal_name_hashes)
        == (previous.phrases, previous.personal_name_hashes)
        and request.edits == parent.edits
        and not request.edits.move
        and not (supervision.categories or len(supervision.moved.indices))
    )


def _has_same_topics(state: ClusteringState, parent: FitResult) -> bool:
    topics = [topic for plan in state.plans for topic in plan.parent_topics]
    return not state.unassigned.any() and topics == list(range(len(parent.id_map.topics)))


def _find_texts_with_new_terms(features: Features, previous: Lexicon) -> IntArray:
    """Return the texts with a term that `previous` has no form for. Its inflections are now one term."""
    forms, tokens = features.lexicon.surface_forms, features.tokens
    new_terms = {forms[key] for key in forms.keys() - previous.surface_forms.keys()}
    is_new = np.array([term in new_terms for term in tokens.vocabulary])
    return tokens.offsets.searchsorted(np.flatnonzero(is_new[tokens.ids]), "right") - 1
