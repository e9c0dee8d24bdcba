"""The order of the stages, for a first fit and for every later revision."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sematopic.categories.diffusion import NEIGHBOR_COUNT
from sematopic.categories.learning import CategoryInput, learn_categories
from sematopic.categories.reservation import reserve_clusters
from sematopic.clustering.cluster_plan import (
    ClusteringState,
    allocate_topic_count,
    cluster_unassigned_documents,
    split_grown_clusters,
)
from sematopic.clustering.consensus_clusterer import compute_min_cluster_size
from sematopic.config.model import Settings
from sematopic.incremental.subtopic_inheritance import InheritedSubtopics, inherit_subtopics
from sematopic.incremental.topic_matching import TopicMatching, match_topics
from sematopic.incremental.warm_start import warm_start_clusters
from sematopic.monitoring.alerts import detect_alerts
from sematopic.schema.documents import Documents
from sematopic.schema.edits import Edits
from sematopic.schema.fit_mode import FitMode
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.hierarchy import ClusterHierarchy
from sematopic.schema.lineage import TopicIdMap
from sematopic.schema.protocols import CustomStages
from sematopic.schema.supervision import CategoryModel, Supervision
from sematopic.topics.diagnostics import describe_unsupported_topics
from sematopic.topics.subtopics import find_subtopics
from sematopic.training.assignment import AssignmentModel, assign_corpus
from sematopic.training.carry_over import reuse_parent_assignments
from sematopic.training.description import describe_topics
from sematopic.training.executor import StageExecutor
from sematopic.training.features import (
    Features,
    FitRequest,
    SampleFeatures,
    extract_features,
    sample_documents,
)
from sematopic.training.moves import add_moves, reassign_near_moves
from sematopic.training.supervision import (
    build_supervision,
    describe_empty_categories,
    encode_categories,
    exclude_texts,
    find_repeated_outliers,
    select_unique_labels,
)
from sematopic.training.topic_search import find_topics
from sematopic.utils.array_types import IntArray

NO_EDITS = Edits()
DEFAULT_STAGES = CustomStages()


def fit_revision(
    documents: Documents,
    settings: Settings,
    executor: StageExecutor,
    parent: FitResult | None = None,
    *,
    edits: Edits = NO_EDITS,
    mode: FitMode = FitMode.UPDATE,
    stages: CustomStages = DEFAULT_STAGES,
) -> FitResult:
    """Fit `documents` as the revision that follows `parent`.

    Parameters
    ----------
    documents : Documents
        The whole corpus.
    settings : Settings
    executor : StageExecutor
        Runs the stages.
    parent : FitResult, optional
        The previous revision. Without one, `mode` has no effect.
    edits : Edits
        All edits so far.
    mode : FitMode
        How much of `parent` to reuse.
    stages : CustomStages
        The user's encoder, reducer and clusterer.
    """
    return _RevisionFit(
        documents, settings.resolve_method_settings(), executor, parent, edits, mode, stages
    ).run()


@dataclass(frozen=True, eq=False)
class _AssignedCorpus:
    """The corpus with its hierarchy, before its groups have permanent ids."""

    corpus: CorpusAssignments
    supervision: Supervision
    applied_edits: Edits
    parent_topics: IntArray  # (n_topics,) the index of the parent's topic that each continues, or -1
    inherited_subtopics: IntArray | None  # (n_samples,) the labels from `inherit_subtopics`


@dataclass(frozen=True, eq=False)
class _RevisionFit(FitRequest):
    """One fit. `run` submits the stages in order."""

    def run(self) -> FitResult:
        features, mode = extract_features(self), self._resolve_mode()
        sampled = sample_documents(self, features, mode)
        assigned = self._fit_hierarchy(features, sampled, mode)
        supervision = replace(assigned.supervision, excluded_indices=find_repeated_outliers(assigned.corpus))
        corpus = exclude_texts(assigned.corpus, supervision.excluded_indices)
        matching = self._match_topics(corpus, features, assigned)
        if self.edits.move:
            # A move names its topic by id, which is known only after matching.
            supervision = add_moves(supervision, self.edits, corpus, matching.id_map)
            corpus = reassign_near_moves(self.executor, corpus, supervision, features.tokens, self.settings)
            matching = self._match_topics(corpus, features, assigned, matching.id_map)

        result = describe_topics(self, corpus, features, matching, assigned.applied_edits)
        messages = (
            *result.messages,
            *describe_unsupported_topics(corpus.hierarchy, self.settings),
            *describe_empty_categories(supervision),
        )
        result = replace(result, supervision=supervision, messages=messages)
        return result if mode is FitMode.REEXTRACT else self._add_alerts(result, features, sampled)

    def _fit_hierarchy(self, features: Features, sampled: SampleFeatures, mode: FitMode) -> _AssignedCorpus:
        """Find or inherit the clusters, topics and subtopics, and assign every text to them."""
        state, applied_edits = self._inherit_clusters(features, sampled, mode)
        if categories := self._learn_categories(features, sampled):
            min_size = compute_min_cluster_size(len(state.labels), self.settings.clustering)
            state = reserve_clusters(state, categories, sampled.sample.neighbors, min_size)
        elif (
            self.parent
            and mode is FitMode.UPDATE
            and (corpus := reuse_parent_assignments(self, features, sampled.sample, state))
        ):
            topics, subtopics = np.arange(len(corpus.hierarchy.rankings)), corpus.hierarchy.subtopics
            return _AssignedCorpus(
                corpus, Supervision(), self.parent.applied_edits, topics, subtopics.sample_labels
            )

        state = self._find_clusters(state, features, sampled)
        hierarchy, parent_topics = find_topics(self, state, features, sampled)
        inherited = self._inherit_subtopics(
            hierarchy, features, sampled, parent_topics=parent_topics, mode=mode
        )
        inherited_labels = inherited.labels if inherited else None
        if inherited:
            applied_edits = applied_edits.model_copy(update={"subtopics": inherited.applied_edits})
        hierarchy = self._find_subtopics(hierarchy, features, sampled, inherited_labels)
        supervision = build_supervision(categories, hierarchy, features.unique)
        corpus = self._assign_documents(hierarchy, supervision, features, sampled)
        return _AssignedCorpus(corpus, supervision, applied_edits, parent_topics, inherited_labels)

    def _add_alerts(self, result: FitResult, features: Features, sampled: SampleFeatures) -> FitResult:
        # Called directly: the stage is quick, and an executor would serialize two whole results for it.
        monitoring = detect_alerts(
            result,
            self.parent,
            tokens=features.tokens,
            sample=sampled.sample,
            segments=self.documents.segments,
            comparable=features.has_parent_space,
        )
        return replace(result, monitoring=monitoring, messages=(*result.messages, *monitoring.messages))

    def _resolve_mode(self) -> FitMode:
        """Return the requested mode, or a full refit if the parent cannot be updated."""
        can_update = self.parent and self.settings.allows_warm_start(self.parent.settings)
        return FitMode.FULL_REFIT if self.mode is FitMode.UPDATE and not can_update else self.mode

    def _inherit_clusters(
        self, features: Features, sampled: SampleFeatures, mode: FitMode
    ) -> tuple[ClusteringState, Edits]:
        """Return the clusters that continue the parent's, and the merges and splits that they reflect."""
        parent, edits, settings, sample = self.parent, self.edits, self.settings, sampled.sample
        if parent is None or (mode is FitMode.FULL_REFIT and not edits.changes_structure):
            return ClusteringState.create_empty(len(sample.indices)), NO_EDITS
        state, applied_edits = self.executor.submit(
            "inherit topics",
            warm_start_clusters,
            parent,
            features.unique.digests,
            features.embeddings,
            sample,
            edits=edits,
            mode=mode,
            settings=settings,
            comparable=features.has_parent_space,
        ).result()
        if parent.has_doubled(len(self.documents.ids)) and any(plan.needs_search for plan in state.plans):
            state = self.executor.submit(
                "divide clusters",
                split_grown_clusters,
                state,
                features.embeddings,
                sampled.counts,
                sample,
                settings=settings.clustering,
                seed=settings.seed,
                **self._get_clustering_stages(),
            ).result()
        return state, applied_edits

    def _learn_categories(self, features: Features, sampled: SampleFeatures) -> CategoryModel | None:
        names, given_labels = encode_categories(self.documents, self.parent, self.settings)
        if not names:
            return None
        seeds, indices = self.settings.topics.seeds, sampled.sample.indices
        data = CategoryInput(
            names=names,
            seeds=seeds,
            labels=select_unique_labels(
                given_labels, features.unique.inverse_indices, len(features.embeddings)
            )[indices],
            embeddings=features.embeddings[indices],
            neighbors=sampled.sample.neighbors.truncate(NEIGHBOR_COUNT),
            texts=tuple(features.cleaned.texts[index] for index in indices) if seeds else (),
            stop_words=features.stop_words,
            encoder=features.require_encoder("topics.seeds") if seeds else None,
            is_document=np.isin(indices, features.unique.inverse_indices),
        )
        return self.executor.submit(
            "learn categories", learn_categories, data, given_labels, indices
        ).result()

    def _find_clusters(
        self, state: ClusteringState, features: Features, sampled: SampleFeatures
    ) -> ClusteringState:
        settings, submit = self.settings, self.executor.submit
        topic_count = settings.topics.count
        if state.unassigned.any():
            # Only the clustering settings are passed, so that other changes keep the cached result valid.
            state = submit(
                "find clusters",
                cluster_unassigned_documents,
                state,
                features.embeddings,
                sampled.counts,
                sampled.sample,
                max_cluster_count=topic_count and max(topic_count - len(state.plans), 1),
                settings=settings.clustering,
                seed=settings.seed,
                **self._get_clustering_stages(),
            ).result()
        return allocate_topic_count(state, topic_count) if topic_count else state

    def _get_clustering_stages(self) -> dict[str, Any]:
        """Return the user's reducer and clusterer as keyword arguments."""
        return {"reducer": self.stages.reducer, "clusterer": self.stages.clusterer}

    def _inherit_subtopics(
        self,
        hierarchy: ClusterHierarchy,
        features: Features,
        sampled: SampleFeatures,
        *,
        parent_topics: IntArray,
        mode: FitMode,
    ) -> InheritedSubtopics | None:
        if self.parent is None:
            return None
        return self.executor.submit(
            "inherit subtopics",
            inherit_subtopics,
            self.parent,
            features.unique.digests,
            features.embeddings,
            sampled.sample,
            hierarchy.sample_topics,
            parent_topics=parent_topics,
            edits=self.edits,
            mode=mode,
            settings=self.settings,
        ).result()

    def _find_subtopics(
        self,
        hierarchy: ClusterHierarchy,
        features: Features,
        sampled: SampleFeatures,
        initial_labels: IntArray | None,
    ) -> ClusterHierarchy:
        parent = self.parent
        subtopics = self.executor.submit(
            "find subtopics",
            find_subtopics,
            hierarchy,
            features.embeddings,
            sampled.counts,
            sampled.sample,
            sampled.reference,
            settings=self.settings,
            initial_labels=initial_labels,
            previous=parent.corpus.hierarchy.subtopics if parent else None,
        ).result()
        return replace(hierarchy, subtopics=subtopics).set_trial_revision(
            parent.revision + 1 if parent else 1
        )

    def _match_topics(
        self,
        corpus: CorpusAssignments,
        features: Features,
        assigned: _AssignedCorpus,
        id_map: TopicIdMap | None = None,
    ) -> TopicMatching:
        return self.executor.submit(
            "match topics",
            match_topics,
            self.parent,
            corpus,
            assigned.parent_topics,
            features.has_parent_space,
            self.settings,
            edits=self.edits,
            inherited_subtopics=assigned.inherited_subtopics,
            id_map=id_map,
        ).result()

    def _assign_documents(
        self,
        hierarchy: ClusterHierarchy,
        supervision: Supervision,
        features: Features,
        sampled: SampleFeatures,
    ) -> CorpusAssignments:
        embeddings, unique = features.embeddings, features.unique
        model = AssignmentModel.from_corpus(hierarchy, supervision, embeddings, self.settings)
        assignments = assign_corpus(self.executor, model, embeddings, features.tokens, sampled.sample)
        return CorpusAssignments(
            self.documents.ids, unique.inverse_indices, unique.digests, embeddings, hierarchy, assignments
        )
