"""The three levels of a fitted model, and the assignment of documents to them.

Groups are referred to by index, not by permanent id: clusters in the order of
`ClusterHierarchy.clusters`, topics cluster by cluster, and subtopics topic by topic.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from sematopic.schema.cluster_model import PENDING_REVISION, ClusterModel, InferenceParameters, TermRanking
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class FittedCluster:
    """A cluster with its selected LDA."""

    model: ClusterModel
    reproducibility: float
    carried: bool  # The trials were run by an earlier revision.
    churn: float  # Share of documents added or removed since the trials were run.
    edited: bool  # A user merged or split its topics.
    seed_name: str | None


@dataclass(frozen=True, eq=False)
class Subtopics:
    """The finest level. Every topic has at least one subtopic."""

    parent_topics: IntArray  # (n_subtopics,) topic indices, non-decreasing
    sample_labels: IntArray  # (n_samples,) subtopic indices; -1 is noise
    rankings: tuple[TermRanking, ...]
    reproducibility: FloatArray  # (n_subtopics,) within the parent topic; 1 for an undivided topic
    models: tuple[ClusterModel, ...] = ()  # one per topic; empty if no topic was searched for subtopics

    @classmethod
    def from_topics(cls, sample_topics: IntArray, rankings: list[TermRanking]) -> Subtopics:
        """Return one subtopic per topic."""
        return cls(np.arange(len(rankings)), sample_topics, tuple(rankings), np.ones(len(rankings)))


@dataclass(frozen=True, eq=False)
class ClusterHierarchy:
    """The clusters, topics and subtopics, and the sample of documents that they were fitted on."""

    clusters: tuple[FittedCluster, ...]
    sample_indices: IntArray  # (n_samples,) indices of unique texts
    sample_topics: IntArray  # (n_samples,) topic indices; -1 is noise
    duplicate_representatives: IntArray  # indices into the sample, one per group of near-duplicates
    subtopics: Subtopics
    inference: InferenceParameters = field(default_factory=InferenceParameters)
    sample_neighbors: IntArray | None = None  # (n_samples, k) indices into the sample, for the next update

    @property
    def topic_clusters(self) -> IntArray:
        """Cluster index of each topic, shape (n_topics + 1,). The last entry maps -1 to -1."""
        topic_counts = [len(cluster.model.rankings) for cluster in self.clusters]
        return np.append(np.repeat(np.arange(len(topic_counts)), topic_counts), -1)

    @property
    def rankings(self) -> list[TermRanking]:
        """Term ranking of each topic."""
        return [ranking for cluster in self.clusters for ranking in cluster.model.rankings]

    def set_trial_revision(self, revision: int) -> ClusterHierarchy:
        """Return a copy in which the trials that have just run are marked with `revision`."""

        def mark_trials(model: ClusterModel) -> ClusterModel:
            if model.trials.revision != PENDING_REVISION:
                return model
            return replace(model, trials=replace(model.trials, revision=revision))

        return replace(
            self,
            clusters=tuple(replace(cluster, model=mark_trials(cluster.model)) for cluster in self.clusters),
            subtopics=replace(self.subtopics, models=tuple(map(mark_trials, self.subtopics.models))),
        )


@dataclass(frozen=True, eq=False)
class TopicAssignments:
    """The topic and subtopic of each document. All arrays have shape (n_documents,)."""

    topics: IntArray  # topic indices; -1 is noise
    probabilities: FloatArray
    typicality: FloatArray  # cosine similarity to the topic's centroid
    outliers: BoolArray
    subtopics: IntArray  # subtopic indices; -1 is noise


@dataclass(frozen=True, eq=False)
class CoherenceScores:
    """Coherence of the top terms against all unique texts."""

    c_v: FloatArray  # (n_topics,)
    npmi: FloatArray  # (n_topics,)
    semantic_cv: FloatArray  # (n_topics,); NaN without an encoder
    cluster_c_v: FloatArray  # (n_clusters,)
    # For each topic, the cosines between the embeddings of its top terms, in alphabetical order of the terms.
    term_cosines: tuple[FloatArray, ...] = ()
