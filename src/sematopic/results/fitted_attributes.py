"""The attributes of a fitted estimator. Each is built from the fit result on first access."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from sematopic.categories.adjustment import SupervisedAssigner
from sematopic.config.model import Settings
from sematopic.errors import SemaTopicError
from sematopic.metrics.topic_similarity import Comparison, TopicSet, compare_topics
from sematopic.monitoring.alert_table import build_alerts_table
from sematopic.results import category_tables, tables
from sematopic.schema.cluster_model import TermRanking
from sematopic.schema.fit_result import FitResult
from sematopic.schema.lazy_texts import LazyTexts
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import QUANTIZATION_SCALE


class UnfittedError(SemaTopicError, NotFittedError):  # type: ignore[misc]
    """Also scikit-learn's `NotFittedError`, and therefore an `AttributeError`."""


class FittedAttributes:
    """Tables and arrays derived from `result_`."""

    result_: FitResult
    texts_: Sequence[str] | None  # The fitted texts, one per input. They are never saved.
    _input_index: pd.Index | None = None  # The index of the Series that was fitted.

    @cached_property
    def clusters_(self) -> pd.DataFrame:
        """One row per cluster."""
        return tables.build_clusters_table(self._result)

    @cached_property
    def topics_(self) -> pd.DataFrame:
        """One row per topic."""
        return tables.build_topics_table(self._result)

    @cached_property
    def subtopics_(self) -> pd.DataFrame:
        """One row per subtopic."""
        return tables.build_subtopics_table(self._result)

    @cached_property
    def documents_(self) -> pd.DataFrame:
        """One row per input, in input order. It has the index of the texts if they were a Series."""
        table = tables.build_documents_table(self._result)
        return table if self._input_index is None else table.set_axis(self._input_index)

    @cached_property
    def categories_(self) -> pd.DataFrame:
        """One row per seed or given category, including the empty ones."""
        return category_tables.build_categories_table(self._result)

    @cached_property
    def suspect_categories_(self) -> pd.DataFrame:
        """The documents whose given category looks wrong, with a suggested one."""
        return category_tables.build_suspect_categories_table(self._result)

    @cached_property
    def trials_(self) -> pd.DataFrame:
        """One row per LDA trial that divides a cluster into topics."""
        return tables.build_trials_table(self._result)

    @cached_property
    def subtopic_trials_(self) -> pd.DataFrame:
        """One row per LDA trial that divides a topic into subtopics."""
        return tables.build_subtopic_trials_table(self._result)

    @cached_property
    def alerts_(self) -> pd.DataFrame:
        """The emerging subjects, surges and drops that this revision found, most significant first."""
        return build_alerts_table(self._result)

    @cached_property
    def changes_(self) -> pd.DataFrame:
        """The change of each topic since the parent revision. Empty for a first revision."""
        return tables.build_latest_changes_table(self._result)

    @cached_property
    def subtopic_changes_(self) -> pd.DataFrame:
        """The change of each subtopic since the parent revision. Empty for a first revision."""
        return tables.build_subtopic_changes_table(self._result)

    @cached_property
    def history_(self) -> pd.DataFrame:
        """The label, size and event of every topic in every revision."""
        return tables.build_history_table(self._result)

    @cached_property
    def flows_(self) -> pd.DataFrame:
        """The number of documents that each topic has from each topic of the parent revision."""
        return tables.build_flows_table(self._result)

    @cached_property
    def metrics_(self) -> dict[str, float]:
        """Counts and mean scores."""
        return tables.compute_metrics(self._result)

    @property
    def settings_(self) -> Settings:
        """The settings of the fit, with the preset applied."""
        return self._result.settings

    @property
    def notes_(self) -> tuple[str, ...]:
        """Sentences for the user, such as one for each edit that no longer applies."""
        return self._result.notes

    @property
    def vocabulary_(self) -> list[str]:
        """The terms of the columns of `components_`."""
        return self._assigner.vocabulary

    @cached_property
    def components_(self) -> FloatArray:
        """Topic-term probabilities φ, shape (n_topics, n_terms), in the order of `topics_`."""
        return np.asarray(self.topic_set_.probabilities.toarray())

    @cached_property
    def embeddings_(self) -> FloatArray:
        """Unit vectors, shape (n_inputs, n_dimensions); zeros for an input without usable text."""
        corpus = self._result.corpus
        is_usable = corpus.inverse_indices[:, None] >= 0
        return (
            corpus.quantized_embeddings[corpus.inverse_indices] * is_usable / np.float32(QUANTIZATION_SCALE)
        )

    @cached_property
    def topic_vectors_(self) -> FloatArray:
        """Unit centroids, shape (n_topics, n_dimensions), in the order of `topics_`."""
        return self._assigner.centroids[self._topic_order] / np.float32(QUANTIZATION_SCALE)

    @cached_property
    def topic_set_(self) -> TopicSet:
        """The topics as input for the similarity measures."""
        models = [cluster.model for cluster in self._result.corpus.hierarchy.clusters]
        return self._build_topic_set([model.rankings for model in models], [model.phi for model in models])

    @cached_property
    def stability_(self) -> Comparison:
        """The topics compared with those of a resample of each cluster's documents."""
        models = [cluster.model for cluster in self._result.corpus.hierarchy.clusters]
        resampled = self._build_topic_set(
            [model.resampled_rankings for model in models], [model.resampled_phi for model in models]
        )
        return compare_topics(self.topic_set_, resampled)

    def _build_topic_set(self, rankings: Sequence[Sequence[TermRanking]], phis: list[FloatArray]) -> TopicSet:
        terms = [ranking.terms for cluster_rankings in rankings for ranking in cluster_rankings]
        return TopicSet(
            self.topics_["topic"].to_numpy(),
            self.topics_["cluster"].to_numpy(),
            [terms[index] for index in self._topic_order],
            self.vocabulary_,
            self._assigner.stack_term_matrices(phis)[self._topic_order],
        )

    @property
    def _result(self) -> FitResult:
        if "result_" not in vars(self):
            raise UnfittedError("This SemaTopic is not fitted. Call fit first, or SemaTopic.load.")
        return self.result_

    @cached_property
    def _assigner(self) -> SupervisedAssigner:
        corpus = self._result.corpus
        return SupervisedAssigner(
            corpus.hierarchy, corpus.quantized_embeddings, self.settings_, self._result.supervision
        )

    @property
    def _topic_order(self) -> IntArray:
        """Topic indices, sorted by id."""
        return np.argsort(self._result.id_map.topics)

    def _set_result(
        self, result: FitResult, texts: Sequence[str] | None, input_index: pd.Index | None = None
    ) -> Self:
        """Store `result`, and discard the attributes that were cached for the previous one."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(self)[name]
        self.result_ = result
        self.texts_ = texts if texts is None or isinstance(texts, LazyTexts) else tuple(texts)
        self._input_index = input_index
        return self
