"""The clusters, topics, subtopics, alerts, changes and notes of the report, as JSON values."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sematopic.mentions.sentiment import get_polarities
from sematopic.report.change_summary import describe_change_rows
from sematopic.report.figures.style import get_topic_color, round_values
from sematopic.results.view import ResultView

TOPIC_TERM_COUNT = 25
SUBTOPIC_TERM_COUNT = 10
NEAREST_TOPIC_COUNT = 5
MAX_HISTORY_LENGTH = 8

Record = Mapping[Any, Any]


def serialize_topics(view: ResultView, mentions: pd.DataFrame | None) -> dict[str, Any]:
    """Return the `topics` block. Each level is sorted by descending size, as in `view`."""
    changes = {row["topic"]: row for row in view.changes.to_dict("records")}
    histories = _select_histories(view)
    trends = {row["topic"]: _serialize_trend(view, row) for row in view.trends.to_dict("records")}
    return {
        "clusters": [
            _serialize_group(view, row, "cluster", SUBTOPIC_TERM_COUNT) for row in view.clusters.values()
        ],
        "topics": [
            _serialize_topic(view, row, changes.get(topic))
            | {"history": histories.get(topic, []), "trend": trends.get(topic)}
            for topic, row in view.topic_records.items()
        ],
        "subtopics": [
            _serialize_group(view, row, "subtopic", SUBTOPIC_TERM_COUNT)
            | {"parent": row["topic"], "scores": {"Stability": format_score(row["stability"])}}
            for row in view.subtopics.to_dict("records")
        ],
        "complaintLabels": {} if mentions is None else _select_complaint_labels(view, mentions),
        "formerGroups": _list_former_groups(view),
        "notes": list(view.model.notes_),
        "alerts": [_serialize_alert(view, row) for row in view.model.alerts_.to_dict("records")],
        "changes": [
            {"event": row.get("event"), "topic": row.get("topic"), "sentence": sentence}
            for row, sentence in describe_change_rows(view.changes)
        ],
    }


def _serialize_group(view: ResultView, row: Record, level: str, term_count: int) -> dict[str, Any]:
    # A description can quote a document if the group is small, or if a language model was sent examples.
    may_quote = level == "subtopic" or view.model.settings_.labels.send_examples
    return {
        "id": row[level],
        "label": row["label"],
        "description": "" if may_quote and not view.include_text else row["description"],
        "terms": list(row["terms"][:term_count]),
        "weights": round_values(row["weights"][:term_count]),
    }


def _serialize_topic(view: ResultView, row: Record, change: Record | None) -> dict[str, Any]:
    score_names = {
        "c_v": "Coherence (c_v)",
        "npmi": "NPMI",
        "semantic_cv": "Semantic Cv",
        "stability": "Stability",
    }
    nearest = view.find_nearest_topics(row["topic"], NEAREST_TOPIC_COUNT)
    fields = _serialize_group(view, row, "topic", TOPIC_TERM_COUNT) | {
        "parent": row["cluster"],
        "color": get_topic_color(row["topic"]),
        "isFragile": row["fragile"],
        "isModelWritten": row["label_source"] == "model",
        "scores": {name: format_score(row[column]) for column, name in score_names.items()},
        "nearest": list(nearest),
    }
    if change is not None:
        fields |= {
            "event": change["event"],
            "termsGained": [] if change["event"] == "new" else list(change["terms_gained"][:10]),
            "termsLost": list(change["terms_lost"][:10]),
        }
    return fields


def _serialize_alert(view: ResultView, row: Record) -> dict[str, Any]:
    segment = None
    if pd.notna(row["column"]):
        segment = f"{row['column']}: {row['value']}" if view.include_text else f"one value of {row['column']}"
    return {
        "id": str(row["alert_id"]),
        "kind": row["kind"],
        "label": row["label"],
        "topic": None if pd.isna(row["topic"]) else int(row["topic"]),
        "terms": list(row["terms"]),
        "observed": int(row["observed"]),
        "expected": float(row["expected"]),
        "status": row["status"],
        "period": None
        if pd.isna(row["start"])
        else [row[name].date().isoformat() for name in ("start", "end")],
        "segment": segment,
    }


def _serialize_trend(view: ResultView, row: Record) -> dict[str, Any] | None:
    if pd.isna(row["recent_from"]):
        return None
    explanation = row["explanation"]
    if explanation and not view.include_text:
        # The full explanation quotes a cell.
        explanation = f"The mix of {row['adjusted_for']} changed."
    return {
        "direction": row["direction"],
        "shareBefore": row["share_before"],
        "shareAfter": row["share_after"],
        "recentFrom": row["recent_from"].date().isoformat(),
        "explanation": explanation,
    }


def _select_complaint_labels(view: ResultView, mentions: pd.DataFrame) -> dict[Any, Any]:
    """Return, by topic id, the label of its complaints if it differs: "Staff" for "Friendly staff"."""
    complaints = mentions[get_polarities(mentions["sentiment"].to_numpy()) < 0]
    labels: dict[Any, Any] = complaints.groupby("topic")["label"].first().to_dict()
    return {topic: label for topic, label in labels.items() if label != view.labels.get(topic, label)}


def _list_former_groups(view: ResultView) -> dict[str, dict[int, Record]]:
    """Return, by level and id, why a group that an old link may name is not in the report."""
    model = view.model
    subtopic_changes = model.subtopic_changes_[
        ~model.subtopic_changes_["subtopic"].isin(model.subtopics_["subtopic"])
    ]
    final_rows = {
        "topic": view.history[~view.history["topic"].isin(view.labels)].groupby("topic").tail(1),
        "subtopic": subtopic_changes.assign(revision=model.result_.revision),
    }
    former_groups: dict[str, dict[int, Record]] = {
        level: {
            row[level]: {name: row[name] for name in ("label", "event", "revision")}
            | {"successors": [int(other) for other in row["related"]]}
            for row in rows.to_dict("records")
        }
        for level, rows in final_rows.items()
    }
    former_groups["topic"] |= {topic: {"event": "hidden"} for topic in view.excluded_topics}
    return former_groups


def _select_histories(view: ResultView) -> dict[int, list[Record]]:
    """Return, per topic, its latest rows of `history_` that are recent or have an event."""
    history = view.history.sort_values("revision")
    is_notable = (history["event"] != "stable") | (history["revision"] >= history["revision"].max() - 3)
    histories: dict[int, list[Record]] = {}
    for row in history[is_notable].groupby("topic").tail(MAX_HISTORY_LENGTH).to_dict("records"):
        histories.setdefault(row["topic"], []).append(
            {name: row[name] for name in ("revision", "event", "size", "label")}
        )
    return histories


def format_score(score: float) -> str:
    return "–" if pd.isna(score) else f"{score:.2f}"
