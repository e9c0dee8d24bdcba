"""Reservation of one cluster per category, before the remaining documents are clustered."""

from dataclasses import replace

import numpy as np

from sematopic.categories.diffusion import NEIGHBOR_COUNT
from sematopic.clustering.cluster_plan import ClusteringState, ClusterPlan
from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.schema.cluster_model import SearchConstraints
from sematopic.schema.hierarchy import ClusterHierarchy
from sematopic.schema.supervision import CategoryModel
from sematopic.utils.array_types import BoolArray


def reserve_clusters(
    state: ClusteringState, model: CategoryModel, neighbors: Neighbors, min_size: int
) -> ClusteringState:
    """Return `state` with each category's sampled documents in a cluster of its own.

    Clusters that the user merged or split are left as they are.
    """
    plans, labels, unassigned = list(state.plans), state.labels.copy(), state.unassigned.copy()
    is_edited = np.array([plan.edited for plan in plans] + [False])[labels]
    is_released = np.zeros(len(labels), bool)
    for category, name in enumerate(model.names):
        members = model.sample_labels == category
        index = next((index for index, plan in enumerate(plans) if plan.seed_name == name), len(plans))
        if index < len(plans) and (plans[index].edited or np.array_equal(labels == index, members)):
            continue
        if index == len(plans) and 2 * (members & is_edited).sum() > members.sum():
            continue  # The user merged this category into another topic.
        members &= ~is_edited
        is_released |= labels == index
        labels[labels == index] = -1
        plans[index : index + 1] = [ClusterPlan(SearchConstraints(min_size, k=1), seed_name=name)]
        labels[members], unassigned[members] = index, False

    # Documents that left a category are clustered again if they are many; otherwise they are only assigned.
    is_released &= labels < 0
    is_isolated = is_released[neighbors.indices[:, :NEIGHBOR_COUNT]].mean(axis=1) < 0.5
    if (is_released & ~is_isolated).sum() >= min_size:
        unassigned |= is_released & ~is_isolated
    kept = [index for index in range(len(plans)) if (labels == index).any()]
    for index in kept:
        if index < len(state.plans) and plans[index] is state.plans[index]:
            plan = plans[index].remove_members(labels[state.labels == index] != index)
            plans[index] = replace(plan, seed_name=plan.seed_name if plan.seed_name in model.names else None)
    new_indices = np.full(len(plans) + 1, -1)
    new_indices[kept] = np.arange(len(kept))
    return ClusteringState(tuple(plans[index] for index in kept), new_indices[labels], unassigned)


def find_category_topics(model: CategoryModel, hierarchy: ClusterHierarchy) -> BoolArray:
    """Return a mask of shape (n_categories, n_topics): the topics that hold each category's documents."""
    seed_names = [hierarchy.clusters[cluster].seed_name for cluster in hierarchy.topic_clusters[:-1]]
    mask = np.array([[seed_name == name for seed_name in seed_names] for name in model.names])
    for category in np.flatnonzero(~mask.any(axis=1)):
        topics = hierarchy.sample_topics[(model.sample_labels == category) & (hierarchy.sample_topics >= 0)]
        if len(topics):
            mask[category, np.bincount(topics).argmax()] = True
    return mask
