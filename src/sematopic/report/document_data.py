"""The per-document data of the report, limited to a byte budget.

The `rows` block holds each document's topic, date, map position and column codes. The `texts` blocks hold
ids, texts and free-text cells for a prefix of those rows. Rows are in priority order, so that any prefix is
a stratified sample that includes the alerts' examples and each subtopic's typical documents.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from sematopic.config.report import ReportSettings
from sematopic.mentions.sentiment import get_polarities
from sematopic.report.column_data import EncodedColumn, encode_columns
from sematopic.report.data_blocks import encode_block
from sematopic.results.document_map import MapLayout, compute_map_coordinates
from sematopic.results.sampling import order_stratified, select_typical_rows
from sematopic.results.view import ResultView
from sematopic.schema.lazy_texts import select_texts
from sematopic.utils.array_types import BoolArray, IntArray

MAX_ROW_COUNT = 200_000
MAX_CELL_COUNT = 8_000_000  # rows times columns
MAX_ROWS_BUDGET_SHARE = 0.6
# Limits the memory and search time of a browser, however well the texts compress.
MAX_TOTAL_TEXT_LENGTH = 40_000_000
TEXT_BLOCK_LENGTH = 250_000
# Blocks are left uncompressed up to this many bytes.
MAX_PLAIN_ROWS_SIZE = 30_000
MAX_PLAIN_TEXTS_SIZE = 200_000
TYPICAL_DOCUMENT_COUNT = 3
MAX_ALERT_EXAMPLES = 200
COORDINATE_SCALE = 50
SECONDS_PER_DAY = 86_400


def encode_documents(
    view: ResultView,
    settings: ReportSettings,
    mentions: pd.DataFrame | None,
    byte_budget: int,
    map_layout: MapLayout | None = None,
) -> list[Markup]:
    """Return the `rows` block and as many `texts` blocks as fit in `byte_budget` bytes in total."""
    documents = _select_documents(view)
    documents, strata = _sort_by_priority(view, documents)
    row_indices = documents.index.to_numpy()
    columns = encode_columns(view, row_indices)

    row_count = min(len(documents), MAX_ROW_COUNT, MAX_CELL_COUNT // max(len(columns), 1))
    coordinates = _compute_coordinates(view, documents[:row_count], settings, map_layout)
    while True:
        rows = _serialize_rows(view, documents[:row_count], mentions) | {
            "totalCount": len(documents),
            "weights": _compute_weights(strata, row_count),
            "x": coordinates[:row_count, 0].tolist(),
            "y": coordinates[:row_count, 1].tolist(),
            "columns": [column.serialize_rows(np.arange(row_count)) for column in columns],
        }
        rows_block = encode_block("rows", rows, max_plain_size=MAX_PLAIN_ROWS_SIZE)
        excess = len(rows_block.encode()) / (MAX_ROWS_BUDGET_SHARE * byte_budget)
        if excess <= 1 or row_count <= 1:
            break
        row_count = max(int(0.95 * row_count / excess), 1)

    blocks, remaining_bytes = [rows_block], byte_budget - len(rows_block.encode())
    for block in _encode_texts(view, documents[:row_count], columns):
        remaining_bytes -= len(block.encode())
        if remaining_bytes < 0:
            break
        blocks.append(block)
    return blocks


def _select_documents(view: ResultView) -> pd.DataFrame:
    """Return the documents without blank texts and hidden topics. Those that an alert names are kept."""
    documents = view.all_documents
    is_alerted = documents["id"].isin(view.model.alerts_["document_ids"].explode())
    is_kept = is_alerted | ~documents["topic"].isin(view.excluded_topics)
    if view.texts is not None:
        is_kept &= (documents["topic"] >= 0) | np.array([bool(text.strip()) for text in view.texts])
    return documents[is_kept]


def _sort_by_priority(view: ResultView, documents: pd.DataFrame) -> tuple[pd.DataFrame, IntArray]:
    """Return `documents` in priority order, and each one's sampling stratum."""
    example_ids = [
        key for ids in view.model.alerts_["document_ids"] for key in list(ids)[:MAX_ALERT_EXAMPLES]
    ]
    typical_rows = select_typical_rows(view, "subtopic", TYPICAL_DOCUMENT_COUNT).values()
    is_preferred: BoolArray = documents["id"].isin(example_ids).to_numpy() | documents.index.isin(
        [row_index for row_indices in typical_rows for row_index in row_indices]
    )
    keys = [documents["topic"], documents["subtopic"], documents["outlier"], is_preferred]
    strata = documents.groupby(keys).ngroup().to_numpy()
    order = order_stratified(documents["id"], strata)
    order = order[np.argsort(~is_preferred[order], kind="stable")]
    if view.texts is not None:
        # The texts are a prefix of the rows, so one that exceeds the budget must not precede the others.
        lengths = np.fromiter(map(len, view.texts), np.int64)[documents.index[order]]
        order = order[np.argsort(lengths > 4 * TEXT_BLOCK_LENGTH, kind="stable")]
    return documents.iloc[order], strata[order]


def _compute_weights(strata: IntArray, row_count: int) -> list[float] | None:
    """Return the inverse sampling rate of each of the first `row_count` rows; None if those are all."""
    if row_count == len(strata):
        return None
    sampled = strata[:row_count]
    weights: list[float] = (np.bincount(strata)[sampled] / np.bincount(sampled)[sampled]).round(7).tolist()
    return weights


def _compute_coordinates(
    view: ResultView, documents: pd.DataFrame, settings: ReportSettings, layout: MapLayout | None
) -> IntArray:
    """Return integer map coordinates of shape (n, 2). Outliers and rows without a topic get the origin."""
    coordinates = np.zeros((len(documents), 2))
    is_counted = documents.index.isin(view.row_indices)
    if is_counted.any():
        row_indices = documents.index.to_numpy()[is_counted]
        coordinates[is_counted] = compute_map_coordinates(
            view, row_indices, settings.projection, settings.map_size, layout
        )
    return np.rint(COORDINATE_SCALE * coordinates).astype(np.int64)


def _serialize_rows(
    view: ResultView, documents: pd.DataFrame, mentions: pd.DataFrame | None
) -> dict[str, Any]:
    ids = pd.Index(documents["id"])
    alert_rows = (ids.get_indexer(pd.Index(list(keys))) for keys in view.model.alerts_["document_ids"])
    return {
        "topic": _get_positions(view.topics["topic"], documents["topic"]),
        "subtopic": _get_positions(view.subtopics["subtopic"], documents["subtopic"]),
        "outlier": documents["outlier"].astype(int).tolist(),
        "typicality": (100 * documents["typicality"]).round().astype(int).tolist() if view.texts else None,
        "dates": _serialize_dates(view, documents.index),
        "alerts": [positions[positions >= 0].tolist() for positions in alert_rows],
        "mentions": None if mentions is None else _serialize_mentions(view, ids, mentions),
    }


def _serialize_dates(view: ResultView, row_indices: pd.Index) -> dict[str, Any] | None:
    """Return dates as multiples of `unit` seconds since 1970. Without text, the time of day is dropped."""
    if view.dates is None:
        return None
    dates = view.dates[row_indices].dt.tz_localize(None)
    is_dated = dates.notna().to_numpy()
    seconds = dates.to_numpy().astype("datetime64[s]").astype(np.int64)
    has_times = view.include_text and (seconds[is_dated] % SECONDS_PER_DAY).any()
    unit = 1 if has_times else SECONDS_PER_DAY
    values = (seconds // unit).astype(object)
    values[~is_dated] = None
    return {"unit": unit, "values": values.tolist()}


def _serialize_mentions(view: ResultView, ids: pd.Index, mentions: pd.DataFrame) -> dict[str, list[int]]:
    mentions = mentions[mentions["id"].isin(ids) & mentions["topic"].isin(view.labels)]
    fields = {
        "row": ids.get_indexer(pd.Index(mentions["id"])).tolist(),
        "topic": _get_positions(view.topics["topic"], mentions["topic"]),
        "polarity": get_polarities(mentions["sentiment"].to_numpy()).tolist(),
    }
    if view.texts is not None:
        fields |= {"start": mentions["start"].tolist(), "end": mentions["end"].tolist()}
    return fields


def _encode_texts(
    view: ResultView, documents: pd.DataFrame, columns: Sequence[EncodedColumn]
) -> Iterator[Markup]:
    """Yield `texts` blocks of about TEXT_BLOCK_LENGTH characters for consecutive rows."""
    if view.texts is None or documents.empty:
        return
    texts = select_texts(view.texts, documents.index.to_numpy())
    ids = documents["id"].astype("str").tolist()
    cells = [
        [column.values[code] for code in column.codes[: len(texts)]]
        for column in columns
        if column.kind == "text"
    ]
    ends = np.cumsum(sum(np.fromiter(map(len, strings), np.int64) for strings in (texts, ids, *cells)))
    max_plain_size = MAX_PLAIN_TEXTS_SIZE * bool(ends[-1] <= MAX_PLAIN_TEXTS_SIZE)
    starts = np.flatnonzero(np.diff(ends // TEXT_BLOCK_LENGTH, prepend=-1))
    for start, stop in zip(starts, [*starts[1:], len(texts)], strict=True):
        if ends[stop - 1] > MAX_TOTAL_TEXT_LENGTH:
            return
        block = {
            "ids": ids[start:stop],
            "texts": texts[start:stop],
            "cells": [strings[start:stop] for strings in cells],
        }
        yield encode_block("texts", block, max_plain_size=max_plain_size)


def _get_positions(ids: pd.Series, values: pd.Series) -> list[int]:
    """Return the position in `ids` of each of `values`, or -1."""
    positions: list[int] = pd.Index(ids).get_indexer(pd.Index(values)).tolist()
    return positions
