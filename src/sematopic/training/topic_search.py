"""The stages that divide each cluster into topics."""

from dataclasses import replace

import numpy as np

from sematopic.clustering.cluster_plan import ClusteringState
from sematopic.schema.cluster_model import ClusterModel, SearchConstraints
from sematopic.schema.hierarchy import ClusterHierarchy, FittedCluster, Subtopics
from sematopic.schema.lazy_texts import select_texts
from sematopic.topics.border_refinement import refine_borders
from sematopic.topics.hyperparameter_search import fit_cluster_model
from sematopic.topics.trial_runner import ClusterDocuments, build_inference_parameters
from sematopic.training.executor import StageFuture
from sematopic.training.features import Features, FitRequest, SampleFeatures
from sematopic.utils.array_types import IntArray


def find_topics(
    request: FitRequest, state: ClusteringState, features: Features, sampled: SampleFeatures
) -> tuple[ClusterHierarchy, IntArray]:
    """Return the hierarchy, and the index of the parent's topic that each topic continues, or -1."""
    settings, sample = request.settings, sampled.sample
    search = _TopicSearch(request, features, sampled, len(state.plans))
    memberships = [np.flatnonzero(state.labels == index) for index in range(len(state.plans))]
    futures = {
        index: search.submit_fit(
            "refit" if plan.parent_topics else "search", index, memberships[index], plan.constraints
        )
        for index, plan in enumerate(state.plans)
        if not (plan.unchanged and features.has_parent_terms)
    }

    clusters, sample_topics = [], np.full(len(sample.indices), -1)
    parent_topics: list[int] = []
    for index, (plan, members) in enumerate(zip(state.plans, memberships, strict=True)):
        model, labels = futures[index].result() if index in futures else plan.get_previous_model()
        topic_count, previous_model = len(model.phi), plan.constraints.previous_model
        carried = previous_model is not None and len(previous_model.phi) == topic_count
        clusters.append(
            FittedCluster(model, plan.reproducibility, carried, plan.churn, plan.edited, plan.seed_name)
        )
        sample_topics[members] = labels + len(parent_topics)
        keeps_topics = len(plan.parent_topics) == topic_count and not settings.search.plain_lda
        parent_topics += plan.parent_topics if keeps_topics else [-1] * topic_count

    parameters = build_inference_parameters(settings, request.stages.clusterer is not None)
    # Inherited clusters, categories and a user's clusterer keep their documents.
    is_open = np.array(
        [plan.constraints.initial_labels is None and not plan.seed_name for plan in state.plans]
    )
    if parameters.compares_topics and is_open.sum() > 1:
        topic_clusters = np.repeat(np.arange(len(clusters)), [len(cluster.model.phi) for cluster in clusters])
        refined = request.executor.submit(
            "refine borders",
            refine_borders,
            features.embeddings[sample.indices],
            sampled.counts,
            sample,
            sample_topics,
            topic_clusters=topic_clusters,
            is_open=is_open,
            has_names=np.array([bool(cluster.model.name_terms) for cluster in clusters]),
            voter_count=settings.clustering.neighbours,
            parameters=parameters,
        ).result()
        clusters = search.refit_changed_clusters(clusters, topic_clusters, sample_topics, refined)
        sample_topics = refined

    rankings = [ranking for cluster in clusters for ranking in cluster.model.rankings]
    hierarchy = ClusterHierarchy(
        tuple(clusters),
        sample.indices,
        sample_topics,
        sample.duplicate_representatives,
        Subtopics.from_topics(sample_topics, rankings),
        parameters,
        sample.neighbors.truncate(settings.clustering.neighbours).indices,
    )
    return hierarchy, np.array(parent_topics)


class _TopicSearch:
    """Submits the LDA fits of a revision's clusters."""

    def __init__(
        self, request: FitRequest, features: Features, sampled: SampleFeatures, cluster_count: int
    ) -> None:
        self._request, self._features, self._sampled = request, features, sampled
        self._cluster_count = cluster_count

    def submit_fit(
        self, stage: str, index: int, members: IntArray, constraints: SearchConstraints
    ) -> StageFuture[tuple[ClusterModel, IntArray]]:
        """Start the fit of cluster `index`, whose documents are the rows `members` of the sample."""
        features, sampled, settings = self._features, self._sampled, self._request.settings
        rows = sampled.sample.indices[members]
        documents = ClusterDocuments(
            features.embeddings[rows],
            sampled.sample.projections[members],
            sampled.counts.select_rows(members),
        )
        if settings.search.objective == "semantic_cv":
            texts = tuple(select_texts(features.cleaned.texts, rows))
            documents = replace(documents, texts=texts, encoder=features.require_encoder("semantic_cv"))
        name = f"{stage}: cluster {index + 1} of {self._cluster_count}"
        return self._request.executor.submit(
            name, fit_cluster_model, documents, sampled.reference, constraints, settings
        )

    def refit_changed_clusters(
        self, clusters: list[FittedCluster], topic_clusters: IntArray, before: IntArray, after: IntArray
    ) -> list[FittedCluster]:
        """Refit the selected LDA of each cluster whose sampled documents' topics changed to `after`."""
        is_moved, futures = before != after, {}
        for index in np.unique(topic_clusters[np.append(before[is_moved], after[is_moved])]).tolist():
            topics, model = np.flatnonzero(topic_clusters == index), clusters[index].model
            members = np.flatnonzero(np.isin(after, topics))
            constraints = SearchConstraints(
                min_topic_size=1,
                initial_labels=after[members] - topics[0],
                previous_model=model,
                reproducibility=model.reproducibility,
            )
            futures[index] = self.submit_fit("refit", index, members, constraints)
        return [
            replace(cluster, model=futures[index].result()[0]) if index in futures else cluster
            for index, cluster in enumerate(clusters)
        ]
