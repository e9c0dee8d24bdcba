"""A cluster's fitted LDA, its trials, its search constraints and the parameters of inference."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from sematopic.utils.array_types import FloatArray, IntArray

# The revision of trials that have just run. `ClusterHierarchy.set_trial_revision` replaces it.
PENDING_REVISION = 0


@dataclass(frozen=True, eq=False)
class TermRanking:
    """The top terms of a group of documents."""

    terms: tuple[str, ...]  # by descending weight
    weights: FloatArray  # (n_terms,), with a sum of at most 1


@dataclass(frozen=True, eq=False)
class Trials:
    """All LDA fits of one hyperparameter search, in execution order. Arrays have shape (n_trials,)."""

    k: IntArray
    alpha: FloatArray
    beta: FloatArray
    c_v: FloatArray
    objective: FloatArray
    selected: int  # the index of the trial with the highest objective
    # objective = coherence + separation + incumbent_bonus. Models of format 1 lack the fields from here on.
    coherence: FloatArray | None = None
    separation: FloatArray | None = None
    incumbent_bonus: FloatArray | None = None
    moved_share: FloatArray | None = None  # the share of the documents that the LDA moved between parts
    revision: int | None = None  # the revision that ran the trials

    def build_columns(self) -> dict[str, Any]:
        """Return the columns of the trials table. Only the selected trial has a `reason`."""
        names = ("k", "alpha", "beta", "c_v", "objective")
        is_selected = np.arange(len(self.k)) == self.selected
        columns = {name: getattr(self, name) for name in names} | {"selected": is_selected}
        for name in ("coherence", "separation", "incumbent_bonus", "moved_share"):
            columns[name] = np.nan if getattr(self, name) is None else getattr(self, name)
        reasons = np.where(is_selected, self.describe_selection(), "").tolist()
        return columns | {"revision": self.revision, "reason": reasons}

    def describe_selection(self) -> str:
        """Return a sentence that compares the selected trial with the best trial of another K."""
        best, k = self.selected, self.k[self.selected]
        rivals = np.flatnonzero(self.k != k)
        if len(self.k) == 1:
            return f"K={k} was the only candidate."
        if not len(rivals):
            return (
                f"K={k} was the only candidate; α={self.alpha[best]:g}, β={self.beta[best]:g} scored highest."
            )
        rival = rivals[self.objective[rivals].argmax()]
        sentence = (
            f"K={k} has the highest objective, {self.objective[best]:.2f} against "
            f"{self.objective[rival]:.2f} for K={self.k[rival]}"
        )
        components = {
            "coherence": self.coherence,
            "separation": self.separation,
            "bonus for the current partition": self.incumbent_bonus,
        }
        differences = [
            f"{name} {values[best] - values[rival]:+.2f}"
            for name, values in components.items()
            if values is not None and values[best] != values[rival]
        ]
        return f"{sentence} ({', '.join(differences)})." if differences else f"{sentence}."


@dataclass(frozen=True, eq=False)
class ClusterModel:
    """The selected LDA of a cluster, whose parts are topics, or of a topic, whose parts are subtopics."""

    vocabulary: tuple[str, ...]
    phi: FloatArray  # (n_topics, n_terms) term probabilities
    alpha: float
    beta: float
    rankings: tuple[TermRanking, ...]  # one per topic
    reproducibility: FloatArray  # (n_topics,)
    trials: Trials
    name_terms: tuple[str, ...] = ()  # the terms that divide the documents as rival names do
    # Only the model of a cluster has the fields from here on.
    cluster_terms: TermRanking = field(default_factory=lambda: TermRanking((), np.zeros(0)))
    resampled_rankings: tuple[TermRanking, ...] = ()  # of a refit on a subsample
    resampled_phi: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))  # of the same refit


@dataclass(frozen=True, eq=False)
class SearchConstraints:
    """What is fixed before a cluster's hyperparameter search."""

    min_topic_size: int  # in documents
    k: int | None = None  # the required topic count
    initial_labels: IntArray | None = None  # (n_documents,) the current topic of each document
    previous_model: ClusterModel | None = None  # supplies the priors and trials of kept topics
    reproducibility: FloatArray | None = None  # (n_topics,); if set, initial_labels are kept without a search
    previous_terms: tuple[tuple[str, ...], ...] = ()  # of the kept topics; the ranker favors them
    level: Literal["topic", "subtopic"] = "topic"  # what the parts are
    corpus_variance: float | None = None  # of all sampled projections; None uses the group's own


@dataclass(frozen=True)
class InferenceParameters:
    """The constants of the assignment rule, stored with a model so that its predictions never change.

    The defaults are the values of model format 1.
    """

    vote_weight: float = 0.15  # the affinity that a unanimous neighbor vote adds to the centroid cosine
    temperature: float = 0.03  # the affinity difference that multiplies a probability by e
    min_cluster_weight: float = 0.02  # clusters below this share of the best cluster's weight are skipped
    long_document_length: int = 400  # from this many terms on, words also weight the clusters
    duplicate_cosine: float = 0.85  # a document this close to a duplicate representative gets its result
    fold_in_passes: int = 10  # EM iterations that infer a document's topic proportions
    max_term_weight: float = 4.0  # the cap on 1 + log(count)
    max_document_weight: float = 100.0  # the cap on the sum of a document's term weights
    outlier_median_share: float = 0.5  # an outlier's typicality is below this share of the topic's median,
    outlier_iqr_factor: float = 3.0  # or this many interquartile ranges below the first quartile
    outlier_trim_share: float = 0.0  # the least typical share of a topic that its core centroid omits
    # A document without a term of its topic is an outlier below this point from baseline to median; 0 is off.
    outlier_share_without_terms: float = 0.0
    term_weight: float = 0.0  # the factor of the term log-likelihood ratio in an affinity
    term_lift_scale: float = 2.0  # a term scores log(1 + term_lift_scale * its lift in the group)
    name_weight: float = 0.3  # the affinity that one of a model's name_terms adds to its part
    uses_nearest_neighbor: bool = False  # the nearest sampled document alone determines the cluster
    compares_topics: bool = False  # a cluster's affinity is that of its best topic, not of its own centroid
