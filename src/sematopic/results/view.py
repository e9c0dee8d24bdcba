"""A fitted model's tables without hidden topics, joined to the corpus's texts and columns."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sematopic.errors import InputError
from sematopic.metrics.topic_similarity import Comparison
from sematopic.monitoring.trends import compute_trends
from sematopic.results.anonymization import MIN_SHARED_COUNT
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.schema.lazy_texts import get_arrow_chunks, wrap_arrow_chunks
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.grouping import Grouping, group_by_period

RESAMPLE_COMPARISON = "One resample"


class ResultView:
    """The tables that the report, the figures and the exports read.

    Sizes count the documents that are not flagged `outlier`. Topics are sorted by descending size.

    Parameters
    ----------
    model : FittedAttributes
        The fitted tables.
    table : DataFrame, optional
        The corpus, row for row or with the model's ids in an `id` column.
    include_text : bool
        If false, `texts` is None.
    include_fragile : bool
        If false, fragile topics are excluded as hidden topics are.
    comparisons : mapping of str to Comparison
        Comparisons with other fits, by name.

    Attributes
    ----------
    all_documents : DataFrame
        `model.documents_`, indexed by input row.
    documents : DataFrame
        The rows of `all_documents` that count towards the size of a visible topic.
    row_indices : ndarray of shape (n_documents,)
        The input row of each of `documents`.
    """

    def __init__(
        self,
        model: FittedAttributes,
        table: pd.DataFrame | None = None,
        *,
        include_text: bool = True,
        include_fragile: bool = True,
        comparisons: Mapping[str, Comparison] = {},
    ) -> None:
        topics, documents = model.topics_, model.documents_.reset_index(drop=True)
        is_visible = ~topics["hidden"] & (include_fragile | ~topics["fragile"])
        self.model = model
        self.include_text = include_text
        self.excluded_topics: list[int] = topics.loc[~is_visible, "topic"].tolist()
        self.all_documents = documents
        self.documents = documents[
            documents["topic"].isin(topics["topic"][is_visible]) & ~documents["outlier"]
        ]
        self.row_indices: IntArray = self.documents.index.to_numpy()
        self.topics = self._count_sizes(topics[is_visible], "topic")
        self.topic_records: dict[int, Any] = {row["topic"]: row for row in self.topics.to_dict("records")}
        self.labels: dict[int, str] = {topic: row["label"] for topic, row in self.topic_records.items()}
        self.table = (
            pd.DataFrame(index=documents.index) if table is None else _align_table(table, documents["id"])
        )
        self._other_comparisons = comparisons

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The model's own resample, then the comparisons that were given."""
        return {RESAMPLE_COMPARISON: self.model.stability_, **self._other_comparisons}

    @cached_property
    def texts(self) -> Sequence[str] | None:
        """The text of each input row; None if there are no texts or `include_text` is false."""
        texts = self.table.get("text", self.model.texts_)
        if texts is None or not self.include_text:
            return None
        if (chunks := get_arrow_chunks(texts)) is not None:
            return wrap_arrow_chunks(chunks)
        return [text if isinstance(text, str) else "" for text in texts]

    @cached_property
    def clusters(self) -> dict[int, Any]:
        """Records of the clusters that have a visible topic, by descending size, each with its `topics`."""
        records: dict[int, Any] = {
            row["cluster"]: row | {"topics": [], "size": 0} for row in self.model.clusters_.to_dict("records")
        }
        for topic in self.topic_records.values():
            records[topic["cluster"]]["topics"].append(topic)
            records[topic["cluster"]]["size"] += topic["size"]
        ordered = sorted(records.values(), key=lambda cluster: -cluster["size"])
        for cluster in ordered:
            if len(cluster["topics"]) == 1:
                cluster |= {name: cluster["topics"][0][name] for name in ("label", "description")}
        return {cluster["cluster"]: cluster for cluster in ordered if cluster["topics"]}

    @cached_property
    def subtopics(self) -> pd.DataFrame:
        """The visible subtopics, by descending size. Without text, those of a few documents are omitted."""
        subtopics = self.model.subtopics_
        subtopics = self._count_sizes(
            subtopics[subtopics["topic"].isin(self.labels) & ~subtopics["hidden"]], "subtopic"
        )
        return subtopics if self.include_text else subtopics[subtopics["size"] >= MIN_SHARED_COUNT]

    @cached_property
    def extra_columns(self) -> pd.DataFrame:
        """The columns of `table` other than id, text and date."""
        return self.table.drop(columns=["id", "text", "date"], errors="ignore").rename(columns=str)

    @cached_property
    def monitoring_inputs(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `documents` and `table` arguments of the functions in `sematopic.monitoring`."""
        documents = self.documents if self.dates is None else self.documents.assign(date=self.dates)
        return documents, self.extra_columns.assign(id=self.all_documents["id"])

    @cached_property
    def trends(self) -> pd.DataFrame:
        """The result of `compute_trends` for the topics that have documents; no rows without dates."""
        if self.dates is None:
            return pd.DataFrame(columns=["topic"])
        return compute_trends(*self.monitoring_inputs)

    @cached_property
    def topic_indices(self) -> IntArray:
        """Shape (n_documents,): the position in `topics` of each document's topic."""
        return np.asarray(pd.Index(self.topics["topic"]).get_indexer(pd.Index(self.documents["topic"])))

    @cached_property
    def dates(self) -> pd.Series | None:
        """The date of each input row; None if no counted document has one."""
        dates = self.all_documents.get("date", self.table.get("date"))
        if dates is None or not pd.api.types.is_datetime64_any_dtype(dates):
            return None
        return dates if dates[self.row_indices].notna().any() else None

    @cached_property
    def periods(self) -> Grouping | None:
        """The calendar period of each of `documents`."""
        return None if self.dates is None else group_by_period(self.dates[self.row_indices])

    @cached_property
    def trials(self) -> dict[Any, pd.DataFrame]:
        """The trials that split a cluster into topics, by cluster id."""
        return dict(iter(self.model.trials_.groupby("cluster")))

    @cached_property
    def subtopic_trials(self) -> dict[Any, pd.DataFrame]:
        """The trials that split a topic into subtopics, by topic id."""
        return dict(iter(self.model.subtopic_trials_.groupby("topic")))

    @cached_property
    def history(self) -> pd.DataFrame:
        history = self.model.history_
        return history[~history["topic"].isin(self.excluded_topics)]

    @cached_property
    def changes(self) -> pd.DataFrame:
        changes = self.model.changes_
        return changes[~changes["topic"].isin(self.excluded_topics)]

    @cached_property
    def similarity(self) -> FloatArray:
        """Shape (n_topics, n_topics): cosine similarities of the topic centroids."""
        vectors: FloatArray = self.model.topic_vectors_[self.topics.index]
        return vectors @ vectors.T

    def count_documents(self, grouping: Grouping) -> IntArray:
        """Return document counts of shape (n_topics, n_groups) for a grouping of `documents`."""
        shape = len(self.topics), len(grouping.names)
        cells = self.topic_indices * shape[1] + grouping.codes
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def get_topic_index(self, topic: int) -> int:
        """Return the position of `topic` in `topics`. Raise InputError if it is unknown or excluded."""
        if topic not in self.topic_records:
            raise InputError(f"There is no topic {topic!r}. Pass an id from topics_ that is not hidden.")
        return list(self.topic_records).index(topic)

    def find_nearest_topics(self, topic: int, count: int) -> dict[int, float]:
        """Return the `count` other topics most similar to `topic`, as id -> cosine similarity."""
        ids, topic_index = list(self.topic_records), self.get_topic_index(topic)
        order = np.argsort(-self.similarity[topic_index], kind="stable")
        nearest = order[order != topic_index][:count]
        return {ids[index]: float(self.similarity[topic_index, index]) for index in nearest}

    def order_by_cluster(self, limit: int) -> list[int]:
        """Return the ids of the `limit` largest topics, grouped by cluster."""
        largest = set(list(self.topic_records)[:limit])
        ordered = (topic["topic"] for cluster in self.clusters.values() for topic in cluster["topics"])
        return [topic for topic in ordered if topic in largest]

    def describe_limit(self, limit: int) -> str:
        """Return a caption's sentence for a figure that draws at most `limit` topics, or ""."""
        if len(self.topics) <= limit:
            return ""
        return f" The {limit} largest of {len(self.topics):,} topics are shown."

    def _count_sizes(self, groups: pd.DataFrame, level: str) -> pd.DataFrame:
        sizes = self.documents[level].value_counts().reindex(groups[level], fill_value=0)
        return groups.assign(size=sizes.to_numpy()).sort_values(["size", level], ascending=[False, True])


def _align_table(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Return `table` in the order of `ids` if its `id` column holds them all, else in its own order."""
    if len(table) != len(ids):
        raise InputError(
            f"The table has {len(table)} rows, but the model has {len(ids)} documents. "
            "Pass the rows that it was fitted on, in the same order."
        )
    if "id" in table and not table["id"].equals(ids) and table["id"].is_unique:
        row_indices = pd.Index(table["id"]).get_indexer(pd.Index(ids))
        table = table.iloc[row_indices] if (row_indices >= 0).all() else table
    return table.reset_index(drop=True)
