"""Flat tables of a fitted model, with labels beside ids, for spreadsheets."""

import numpy as np
import pandas as pd

from sematopic.mentions.sentiment import get_polarities
from sematopic.monitoring.segment_effects import compute_segment_effects, compute_segment_series
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.results.sampling import select_typical_rows
from sematopic.results.view import ResultView
from sematopic.utils.grouping import is_category

MAX_LIST_LENGTH = 10
QUOTES_PER_GROUP = 3
# The table of topic by value by period covers the first columns only, since it has a row per cell.
MAX_SERIES_COLUMNS = 10


def build_export_tables(
    model: FittedAttributes,
    table: pd.DataFrame | None = None,
    fragile: bool = True,
    *,
    mentions: pd.DataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """Return the exported tables by name. A table without rows is omitted, except `topics`.

    `table` is the corpus, row for row, and `mentions` the result of `find_mentions`. Hidden topics are
    omitted, and fragile ones unless `fragile`; their documents keep their rows in `documents`.
    """
    view = ResultView(model, table, include_fragile=fragile)
    if mentions is not None:
        mentions = mentions[mentions["topic"].isin(view.labels)]
    summaries = {
        "topics": _build_topics_table(view, mentions),
        "clusters": pd.DataFrame(
            view.clusters.values(), columns=["cluster", "label", "size", "terms", "k", "c_v", "description"]
        ),
        "subtopics": _insert_labels(view, view.subtopics.drop(columns=["weights", "hidden"]), "topic_label"),
        "changes": view.changes,
        "periods": _build_periods_table(view),
        "alerts": view.model.alerts_,
        "trends": _insert_labels(view, view.trends),
        **_build_segment_tables(view),
        "categories": model.categories_[~model.categories_["topic"].isin(view.excluded_topics)],
        "suspect_categories": model.suspect_categories_,
    }
    tables = {name: _flatten_table(summary) for name, summary in summaries.items()} | {
        "documents": _build_documents_table(view),
        "quotes": _build_quotes_table(view, mentions),
        "mentions": pd.DataFrame() if mentions is None else _add_passages(view, mentions),
    }
    names = dict.fromkeys(["topics", "clusters", "documents", *tables])
    return {name: tables[name] for name in names if name in ("topics", "clusters") or len(tables[name])}


def _build_topics_table(view: ResultView, mentions: pd.DataFrame | None) -> pd.DataFrame:
    topics = view.topics.drop(columns=["weights", "hidden"])
    cluster_labels = {cluster: record["label"] for cluster, record in view.clusters.items()}
    topics.insert(2, "cluster_label", topics["cluster"].map(cluster_labels))
    topics.insert(list(topics).index("size") + 1, "share", topics["size"] / max(len(view.row_indices), 1))
    if mentions is not None:
        polarities = get_polarities(mentions["sentiment"].to_numpy())
        subsets = {
            "mentions": mentions,
            "praise": mentions[polarities > 0],
            "complaints": mentions[polarities < 0],
        }
        for name, subset in subsets.items():
            counts = subset.groupby("topic")["id"].nunique()
            topics[name] = counts.reindex(topics["topic"], fill_value=0).to_numpy()
    return topics


def _build_documents_table(view: ResultView) -> pd.DataFrame:
    documents = view.all_documents.copy()
    subtopic_labels = view.subtopics.set_index("subtopic")["label"].to_dict()
    for level, labels in (("topic", view.labels), ("subtopic", subtopic_labels)):
        documents.insert(list(documents).index(level) + 1, f"{level}_label", documents[level].map(labels))
    if view.texts is not None:
        documents.insert(1, "text", list(view.texts))
    others = view.table.drop(columns=documents.columns.intersection(["id", "text", "date"]), errors="ignore")
    if "date" in others and others["date"].isna().all():
        others = others.drop(columns="date")
    return documents.join(others.rename(columns={name: f"{name} (corpus)" for name in documents}))


def _build_periods_table(view: ResultView) -> pd.DataFrame:
    if view.periods is None:
        return pd.DataFrame()
    counts = pd.DataFrame(view.count_documents(view.periods), view.topics.index, view.periods.names)
    return view.topics[["topic", "label"]].join(counts)


def _build_segment_tables(view: ResultView) -> dict[str, pd.DataFrame]:
    """Return `segments` and, with dates, `segment_periods`, for the columns that can segment documents."""
    if view.documents.empty:
        return {}
    documents, table = view.monitoring_inputs
    columns = [
        str(name) for name, cells in view.extra_columns.items() if is_category(cells.iloc[view.row_indices])
    ]
    frames = {"segments": {name: compute_segment_effects(documents, table, name) for name in columns}}
    if view.dates is not None:
        frames["segment_periods"] = {
            name: compute_segment_series(documents, table, name) for name in columns[:MAX_SERIES_COLUMNS]
        }
    return {
        name: _insert_labels(view, pd.concat(by_column, names=["column"]).reset_index(level=0))
        for name, by_column in frames.items()
        if by_column
    }


def _build_quotes_table(view: ResultView, mentions: pd.DataFrame | None) -> pd.DataFrame:
    """Return each subtopic's typical documents and, with mentions, each topic's strongest passages."""
    if view.texts is None:
        return pd.DataFrame()
    typical_rows = select_typical_rows(view, "subtopic", QUOTES_PER_GROUP)
    row_indices = [row for subtopic in view.subtopics["subtopic"] for row in typical_rows.get(subtopic, [])]
    frames = [
        _insert_labels(view, view.all_documents.iloc[row_indices]).assign(
            kind="typical", quote=[view.texts[row] for row in row_indices]
        )
    ]
    if mentions is not None:
        polarities = get_polarities(mentions["sentiment"].to_numpy())
        for kind, polarity in (("praise", 1), ("complaint", -1)):
            passages = mentions[polarities == polarity]
            strength = (passages["probability"] * passages["sentiment"].abs()).to_numpy()
            strongest = (
                passages.iloc[np.argsort(-strength, kind="stable")].groupby("topic").head(QUOTES_PER_GROUP)
            )
            frames.append(_add_passages(view, strongest).assign(kind=kind))
    quotes = pd.concat(frame[["topic", "label", "subtopic", "kind", "quote", "id"]] for frame in frames)
    quotes = quotes.iloc[
        np.argsort(pd.Index(view.topics["topic"]).get_indexer(pd.Index(quotes["topic"])), kind="stable")
    ]
    quotes.insert(3, "subtopic_label", quotes["subtopic"].map(view.subtopics.set_index("subtopic")["label"]))
    return quotes.reset_index(drop=True)


def _add_passages(view: ResultView, mentions: pd.DataFrame) -> pd.DataFrame:
    """Return `mentions` with the text of each passage in a column `quote`, if texts are available."""
    if view.texts is None:
        return mentions
    row_indices = pd.Index(view.all_documents["id"]).get_indexer(pd.Index(mentions["id"]))
    spans = zip(row_indices, mentions["start"], mentions["end"], strict=True)
    return mentions.assign(quote=[view.texts[row][start:end] for row, start, end in spans])


def _insert_labels(view: ResultView, table: pd.DataFrame, name: str = "label") -> pd.DataFrame:
    """Return `table` with a column `name` of topic labels after `topic`."""
    table = table.copy()
    table.insert(list(table).index("topic") + 1, name, table["topic"].map(view.labels))
    return table


def _flatten_table(table: pd.DataFrame) -> pd.DataFrame:
    """Join the first MAX_LIST_LENGTH items of list cells, and round floats other than p-values."""

    def join_list(value: object) -> object:
        if isinstance(value, list | tuple | np.ndarray):
            return ", ".join(map(str, value[:MAX_LIST_LENGTH]))
        return value

    table = table.reset_index(drop=True)
    for name in table.columns[table.dtypes == np.dtype(object)]:
        table[name] = table[name].map(join_list)
    return table.round(dict.fromkeys(table.select_dtypes(float).columns.drop("p_value", errors="ignore"), 4))
