"""Warm start: carry the parent revision's clusters and topics over to a changed corpus."""

from dataclasses import dataclass, replace

import numpy as np

from sematopic.clustering.cluster_plan import ClusteringState, ClusterPlan
from sematopic.clustering.consensus_clusterer import compute_min_cluster_size
from sematopic.clustering.knn_graph import compact_labels, reassign_labels
from sematopic.clustering.sampling import Sample
from sematopic.config.model import Settings
from sematopic.incremental.novelty_detection import compute_centroid_shift, detect_novel_documents
from sematopic.incremental.structural_edits import apply_structural_edits
from sematopic.schema.cluster_model import SearchConstraints
from sematopic.schema.documents import Digests, find_sorted_indices
from sematopic.schema.edits import Edits
from sematopic.schema.fit_mode import FitMode
from sematopic.schema.fit_result import FitResult
from sematopic.topics.inference import TopicAssigner
from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.vectors import compute_paired_cosines

# A cluster is searched again once the documents added and removed reach this multiple of its size.
_MAX_CHURN = 1.0
# A shrunken topic is removed if size < _MIN_SIZE_RATIO * min_cluster_size, or if
# size < _COLLAPSE_RATIO * expected_size and either size < min_cluster_size or shift > _COLLAPSE_SHIFT.
_MIN_SIZE_RATIO = 0.25
_COLLAPSE_RATIO = 0.5
_COLLAPSE_SHIFT = 1.8
# A new or unlabeled document is also clustered anew if this share of its neighbors is novel.
_MIN_NOVEL_NEIGHBOR_SHARE = 0.4
# A document whose embedding has a lower cosine with its previous embedding counts as new.
_MIN_UNCHANGED_COSINE = 0.8
# Topics pass to another embedding space only if this share of the parent's sample is still present.
_MIN_SHARED_SHARE = 0.25


@dataclass
class _InheritedLabels:
    """The sample, labeled with the parent's topic indices. Parts of a split topic are appended."""

    embeddings: IntArray  # (n_samples, n_dimensions)
    topics: IntArray  # (n_samples,); -1 for none
    in_parent: BoolArray  # (n_samples,) also in the parent's sample
    unassigned: BoolArray  # (n_samples,) to be clustered anew
    topic_clusters: IntArray  # (n_topics + 1,)
    min_cluster_size: int


def warm_start_clusters(
    parent: FitResult,
    digests: Digests,
    embeddings: IntArray,
    sample: Sample,
    *,
    edits: Edits,
    mode: FitMode,
    settings: Settings,
    comparable: bool = True,
) -> tuple[ClusteringState, Edits]:
    """Return the clusters inherited from `parent`, and the merges and splits of topics that they reflect.

    Novel documents are left unassigned, for `cluster_unassigned_documents`.

    Parameters
    ----------
    digests, embeddings : one row per unique text of the new corpus, which `sample` indexes.
    mode : UPDATE keeps the topics that continue, REEXTRACT keeps all, and FULL_REFIT keeps only the
        clusters that a user edited.
    comparable : whether `embeddings` lie in the space of `parent`'s. If not, the documents that both
        revisions share carry the topics into the new space.
    """
    labels = _inherit_labels(parent, digests, embeddings, sample, comparable=comparable, settings=settings)
    hierarchy, new_indices = parent.corpus.hierarchy, np.flatnonzero(~labels.in_parent)
    if not comparable and labels.in_parent.sum() < _MIN_SHARED_SHARE * len(hierarchy.sample_indices):
        return ClusteringState.create_empty(len(sample.indices)), Edits()
    if comparable:
        parent_embeddings = parent.corpus.quantized_embeddings[hierarchy.sample_indices]
        parent_labels = hierarchy.sample_topics
        assigner = TopicAssigner(hierarchy, parent.corpus.quantized_embeddings, parent.settings)
        labels.topics[new_indices] = assigner.assign_by_embedding(labels.embeddings[new_indices])
    else:
        parent_embeddings, parent_labels = (
            labels.embeddings[labels.in_parent],
            labels.topics[labels.in_parent],
        )
        labels.topics = reassign_labels(
            labels.embeddings, sample.neighbors.indices, labels.topics, rounds=1, movable=~labels.in_parent
        )

    if mode is not FitMode.REEXTRACT:
        labels.unassigned[new_indices] = detect_novel_documents(
            labels.embeddings[new_indices],
            labels.topics[new_indices],
            parent_embeddings,
            parent_labels,
            labels.min_cluster_size,
        )
        if mode is FitMode.UPDATE and len(new_indices) and settings.topics.count is None:
            labels.unassigned |= _select_grown_incidents(
                parent, digests[sample.indices], labels, sample, settings
            )
        labels.topics[labels.unassigned] = -1
        _remove_collapsed_topics(labels, parent_embeddings, parent_labels)
        _reassign_unlabeled_documents(labels, sample.neighbors.indices)

    edited = apply_structural_edits(
        labels.topics, labels.embeddings, parent=parent, level="topic", edits=edits, seed=settings.seed
    )
    labels.topics = edited.labels
    labels.topic_clusters = np.insert(labels.topic_clusters, -1, labels.topic_clusters[edited.split_sources])
    is_edited = np.isin(parent.id_map.topics, edited.applied_edits.restructured_ids)
    edited_clusters = hierarchy.topic_clusters[:-1][is_edited]
    # A merged or split subtopic lasts only as long as its topic does.
    has_subtopic_edit = np.isin(parent.id_map.subtopics, edits.subtopics.restructured_ids)
    pinned_clusters = np.union1d(
        edited_clusters, hierarchy.topic_clusters[hierarchy.subtopics.parent_topics[has_subtopic_edit]]
    )
    if mode is FitMode.FULL_REFIT:
        labels.unassigned = ~np.isin(labels.topic_clusters[labels.topics], pinned_clusters)
        labels.topics[labels.unassigned] = -1

    clusters = labels.topic_clusters[labels.topics]
    plans = tuple(
        _plan_cluster(
            parent, index, labels, edited=index in edited_clusters, pinned=index in pinned_clusters, mode=mode
        )
        for index in np.unique(clusters[clusters >= 0]).tolist()
    )
    if not comparable:
        plans = tuple(replace(plan, unchanged=False) for plan in plans)
    applied_edits = Edits(merge=edited.applied_edits.merge, split=edited.applied_edits.split)
    return ClusteringState(plans, compact_labels(clusters), labels.unassigned), applied_edits


def _inherit_labels(
    parent: FitResult,
    digests: Digests,
    embeddings: IntArray,
    sample: Sample,
    *,
    comparable: bool,
    settings: Settings,
) -> _InheritedLabels:
    """Give each document of `parent`'s sample its previous topic, and the others -1."""
    hierarchy, sample_embeddings = parent.corpus.hierarchy, embeddings[sample.indices]
    parent_indices = find_sorted_indices(
        digests[sample.indices], parent.corpus.digests[hierarchy.sample_indices]
    )
    if comparable:
        # New cleaning rules can change a document so much that its previous topic says nothing about it.
        shared = np.flatnonzero(parent_indices >= 0)
        previous = parent.corpus.quantized_embeddings[hierarchy.sample_indices[parent_indices[shared]]]
        is_changed = compute_paired_cosines(sample_embeddings[shared], previous) < _MIN_UNCHANGED_COSINE
        parent_indices[shared[is_changed]] = -1
    return _InheritedLabels(
        embeddings=sample_embeddings,
        topics=np.append(hierarchy.sample_topics, -1)[parent_indices],
        in_parent=parent_indices >= 0,
        unassigned=np.zeros(len(sample.indices), bool),
        topic_clusters=hierarchy.topic_clusters,
        min_cluster_size=compute_min_cluster_size(len(sample.indices), settings.clustering),
    )


def _select_grown_incidents(
    parent: FitResult, sample_digests: Digests, labels: _InheritedLabels, sample: Sample, settings: Settings
) -> BoolArray:
    """Return a mask of the emerging subjects that now have enough documents to become topics.

    A subject that arrives a few documents at a time is never novel within one batch.
    """
    is_selected = np.zeros(len(sample_digests), bool)
    for incident in parent.monitoring.incidents:
        if (
            incident.kind == "emerging"
            and not incident.is_topic
            and incident.alert_id not in settings.alerts.muted
        ):
            is_member = find_sorted_indices(sample_digests, incident.digests) >= 0
            neighbor_shares = is_member[sample.neighbors.indices[:, 1:]].mean(axis=1)
            is_member |= ~labels.in_parent & (neighbor_shares >= _MIN_NOVEL_NEIGHBOR_SHARE)
            if is_member.sum() >= labels.min_cluster_size:
                is_selected |= is_member
    return is_selected


def _remove_collapsed_topics(
    labels: _InheritedLabels, parent_embeddings: IntArray, parent_topics: IntArray
) -> None:
    """Set the label of every member of a collapsed topic to -1, in place."""
    sizes_before, sizes = (
        np.bincount(topics + 1, minlength=len(labels.topic_clusters))[1:]
        for topics in (parent_topics, labels.topics)
    )
    # Scale by the corpus size, so that uniform shrinkage removes no topic.
    expected_sizes = sizes_before * min(1.0, (~labels.unassigned).sum() / len(parent_embeddings))
    for topic in np.flatnonzero((sizes > 0) & (sizes < sizes_before)):
        members = labels.topics == topic
        shift = compute_centroid_shift(
            parent_embeddings[parent_topics == topic],
            labels.embeddings[members],
            labels.in_parent[members].sum(),
        )
        has_collapsed = sizes[topic] < _COLLAPSE_RATIO * expected_sizes[topic] and (
            sizes[topic] < labels.min_cluster_size or shift > _COLLAPSE_SHIFT
        )
        if has_collapsed or sizes[topic] < max(2, _MIN_SIZE_RATIO * labels.min_cluster_size):
            labels.topics[members] = -1


def _reassign_unlabeled_documents(labels: _InheritedLabels, neighbor_indices: IntArray) -> None:
    """Add the neighbors of novel documents to the unassigned ones, and label the rest, in place."""
    is_unlabeled = (labels.topics < 0) & ~labels.unassigned
    has_novel_neighbors = labels.unassigned[neighbor_indices].mean(axis=1) >= _MIN_NOVEL_NEIGHBOR_SHARE
    labels.unassigned |= has_novel_neighbors & (is_unlabeled | ~labels.in_parent)
    labels.topics[labels.unassigned] = -1
    is_unlabeled &= ~labels.unassigned
    if (labels.topics < 0).all():
        labels.unassigned[:] = True
    elif is_unlabeled.any():
        labels.topics[:] = reassign_labels(
            labels.embeddings, neighbor_indices, labels.topics, rounds=1, movable=is_unlabeled
        )


def _plan_cluster(
    parent: FitResult,
    cluster_index: int,
    labels: _InheritedLabels,
    *,
    edited: bool,
    pinned: bool,
    mode: FitMode,
) -> ClusterPlan:
    """Decide whether an inherited cluster keeps its topics and priors, or is searched again."""
    hierarchy = parent.corpus.hierarchy
    cluster = hierarchy.clusters[cluster_index]
    previous_topics = np.flatnonzero(hierarchy.topic_clusters == cluster_index).tolist()
    members = labels.topic_clusters[labels.topics] == cluster_index
    previous_members = np.isin(hierarchy.sample_topics, previous_topics)
    topics, local_labels = np.unique(labels.topics[members], return_inverse=True)
    retained_count = int(labels.in_parent[members].sum())
    added_count, removed_count = members.sum() - retained_count, abs(previous_members.sum() - retained_count)
    turnover = (added_count + removed_count) / previous_members.sum()
    churn = float(cluster.churn + turnover)
    is_fixed = pinned or cluster.seed_name is not None or parent.settings.topics.count is not None
    if mode is FitMode.UPDATE and not is_fixed and (churn >= _MAX_CHURN or cluster.edited):
        initial_labels = None if cluster.edited else local_labels
        return ClusterPlan(
            SearchConstraints(labels.min_cluster_size, initial_labels=initial_labels), cluster.reproducibility
        )

    reproducibility = dict(zip(previous_topics, cluster.model.reproducibility, strict=True))
    terms = dict(zip(previous_topics, (ranking.terms for ranking in cluster.model.rankings), strict=True))
    constraints = SearchConstraints(
        labels.min_cluster_size,
        initial_labels=local_labels,
        previous_model=cluster.model,
        reproducibility=np.array(
            [reproducibility.get(topic, min(reproducibility.values())) for topic in topics.tolist()]
        ),
        # Re-extraction measures the stability of the terms, so it must not favor the previous ones.
        previous_terms=tuple(terms.get(topic, ()) for topic in topics.tolist())
        if mode is FitMode.UPDATE
        else (),
    )
    has_same_labels = turnover == 0 and np.array_equal(
        labels.topics[members], hierarchy.sample_topics[previous_members]
    )
    return ClusterPlan(
        constraints,
        reproducibility=cluster.reproducibility,
        churn=churn,
        edited=edited,
        seed_name=cluster.seed_name,
        unchanged=bool(has_same_labels) and len(topics) == len(previous_topics),
        parent_topics=tuple(np.where(topics < len(hierarchy.topic_clusters) - 1, topics, -1).tolist()),
    )
