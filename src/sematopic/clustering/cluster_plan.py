"""The clusters of a revision before their topics are fitted: inherited, seeded or newly found."""

from dataclasses import dataclass, replace

import numpy as np

from sematopic.clustering.consensus_clusterer import (
    compute_min_cluster_size,
    compute_neighbor_count,
    find_clusters,
)
from sematopic.clustering.knn_graph import compact_labels, compute_contingency
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.clustering.sampling import Sample
from sematopic.config.method import ClusteringSettings
from sematopic.schema.cluster_model import ClusterModel, SearchConstraints
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.schema.protocols import Clusterer, Reducer
from sematopic.utils.array_types import BoolArray, IntArray


@dataclass(frozen=True, eq=False)
class ClusterPlan:
    """One cluster, before its topics are fitted."""

    constraints: SearchConstraints
    reproducibility: float = 1.0
    churn: float = 0.0
    edited: bool = False
    seed_name: str | None = None
    unchanged: bool = False  # It has the same documents and topic labels as in the parent revision.
    parent_topics: tuple[int, ...] = ()  # For each kept topic, its index in the parent revision, or -1.

    @property
    def needs_search(self) -> bool:
        """Whether this is an inherited cluster whose hyperparameters are searched again."""
        return self.constraints.initial_labels is not None and self.constraints.previous_model is None

    def remove_members(self, is_removed: BoolArray) -> ClusterPlan:
        """Return the plan without the masked members. If a topic loses over half, it needs a search."""
        labels = self.constraints.initial_labels
        if labels is None or not is_removed.any():
            return self
        if (np.bincount(labels, is_removed) > np.bincount(labels) / 2).any():
            constraints = SearchConstraints(
                self.constraints.min_topic_size, initial_labels=compact_labels(labels[~is_removed])
            )
            return ClusterPlan(constraints, self.reproducibility)
        constraints = replace(self.constraints, initial_labels=labels[~is_removed])
        return replace(self, constraints=constraints, unchanged=False)

    def get_previous_model(self) -> tuple[ClusterModel, IntArray]:
        """Return the parent revision's model of this cluster, and each member's topic in it."""
        assert self.constraints.previous_model and self.constraints.initial_labels is not None
        return self.constraints.previous_model, self.constraints.initial_labels


@dataclass(frozen=True, eq=False)
class ClusteringState:
    """The clusters planned so far, and the sampled documents that are not yet clustered."""

    plans: tuple[ClusterPlan, ...]
    labels: IntArray  # (n_samples,) indices into `plans`; -1 for none
    unassigned: BoolArray  # (n_samples,)

    @classmethod
    def create_empty(cls, sample_size: int) -> ClusteringState:
        """Return a state in which every sampled document is unassigned."""
        return cls((), np.full(sample_size, -1), np.ones(sample_size, bool))


def cluster_unassigned_documents(
    state: ClusteringState,
    embeddings: IntArray,
    counts: DocumentTermMatrix,
    sample: Sample,
    *,
    max_cluster_count: int | None,
    settings: ClusteringSettings,
    seed: int,
    reducer: Reducer | None = None,
    clusterer: Clusterer | None = None,
) -> ClusteringState:
    """Append at most `max_cluster_count` clusters of the unassigned documents to `state`.

    `embeddings` has a row per unique text, and `counts` a row per sampled document. A `reducer` or
    `clusterer` replaces the built-in stage.
    """
    sample_size = len(sample.indices)
    unassigned_embeddings = embeddings[sample.indices[state.unassigned]]
    neighbors, neighbor_count = sample.neighbors, compute_neighbor_count(sample_size, settings)
    if not state.unassigned.all() or neighbors.indices.shape[1] < min(neighbor_count, sample_size):
        neighbors = find_nearest_neighbors(unassigned_embeddings, unassigned_embeddings, neighbor_count)
    clustering = find_clusters(
        unassigned_embeddings,
        counts.select_rows(np.flatnonzero(state.unassigned)),
        neighbors,
        corpus_size=sample_size,
        max_cluster_count=max_cluster_count,
        settings=settings,
        seed=seed,
        reducer=reducer,
        clusterer=clusterer,
    )
    labels = state.labels.copy()
    labels[state.unassigned] = np.where(clustering.labels >= 0, clustering.labels + len(state.plans), -1)
    constraints = SearchConstraints(compute_min_cluster_size(sample_size, settings))
    plans = tuple(ClusterPlan(constraints, float(value)) for value in clustering.reproducibility)
    return ClusteringState(state.plans + plans, labels, np.zeros(sample_size, bool))


def split_grown_clusters(
    state: ClusteringState,
    embeddings: IntArray,
    counts: DocumentTermMatrix,
    sample: Sample,
    *,
    settings: ClusteringSettings,
    seed: int,
    reducer: Reducer | None = None,
    clusterer: Clusterer | None = None,
) -> ClusteringState:
    """Re-cluster the whole sample, and append each cluster that is no inherited cluster's best overlap."""
    refit = cluster_unassigned_documents(
        ClusteringState.create_empty(len(sample.indices)),
        embeddings,
        counts,
        sample,
        max_cluster_count=None,
        settings=settings,
        seed=seed,
        reducer=reducer,
        clusterer=clusterer,
    )
    overlap = compute_contingency(state.labels, refit.labels, (len(state.plans), len(refit.plans)))
    # Edited and seeded clusters keep their members. The last entry covers unassigned documents.
    is_divisible = np.array([not (plan.edited or plan.seed_name) for plan in state.plans] + [False])
    is_available = overlap[is_divisible[:-1]].sum(axis=0) > np.bincount(refit.labels) / 2
    added = np.setdiff1d(np.flatnonzero(is_available), overlap.argmax(axis=1))
    is_moved = np.isin(refit.labels, added) & is_divisible[state.labels]
    plans = [plan.remove_members(is_moved[state.labels == index]) for index, plan in enumerate(state.plans)]
    labels = np.where(is_moved, len(plans) + np.searchsorted(added, refit.labels), state.labels)
    return ClusteringState((*plans, *(refit.plans[index] for index in added)), labels, state.unassigned)


def allocate_topic_count(state: ClusteringState, topic_count: int) -> ClusteringState:
    """Apportion `topic_count` topics by size (Sainte-Laguë) among the clusters whose K is not fixed."""
    sizes = np.bincount(state.labels + 1, minlength=len(state.plans) + 1)[1:]
    allocations = np.array([len(plan.parent_topics) or 1 for plan in state.plans])
    is_adjustable = np.array([not plan.parent_topics and plan.constraints.k is None for plan in state.plans])
    while allocations.sum() < topic_count and (eligible := is_adjustable & (allocations < sizes)).any():
        allocations[np.where(eligible, sizes / (allocations + 0.5), 0).argmax()] += 1
    plans = tuple(
        replace(plan, constraints=replace(plan.constraints, k=int(k))) if adjustable else plan
        for plan, k, adjustable in zip(state.plans, allocations, is_adjustable, strict=True)
    )
    return replace(state, plans=plans)
