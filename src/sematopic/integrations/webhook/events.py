"""The events that a revision causes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from sematopic.workspace.history import RevisionMetadata
from sematopic.workspace.layout import CHANGES_FILE, CORPUS_FILE

_ALERTS_FILE = "alerts.parquet"
# These columns hold only numbers, column names and terms that several documents share.
_PUBLIC_ALERT_COLUMNS = (
    *("alert_id", "kind", "status", "label", "topic", "subtopic", "terms"),
    *("observed", "expected", "p_value", "column", "message"),
)
_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_LENGTH = 300


class Event(BaseModel):
    """One notification. `id` is stable across retries, and `details` are further fields of the JSON body."""

    id: str
    kind: str
    text: str
    details: dict[str, Any] = {}


def build_revision_event(revision: RevisionMetadata, directory: Path) -> Event | None:
    """Return the `held` or `new_topics` event of `revision`, whose tables are in `directory`."""
    if reasons := revision.rejection_reasons:
        text = " ".join([f"Revision {revision.number} is held back.", *reasons])
        return _build_event(revision, "held", text, reasons=reasons)
    if not (directory / CHANGES_FILE).exists():
        return None
    changes = pd.read_parquet(directory / CHANGES_FILE, columns=["topic", "label", "size", "event"])
    new_topics = changes[changes["event"] == "new"].drop(columns="event")
    if new_topics.empty:
        return None
    text = f"Revision {revision.number} has new topics: {'; '.join(new_topics['label'])}."
    return _build_event(revision, "new_topics", text, topics=new_topics.to_dict("records"))


def read_new_alerts(directory: Path) -> dict[str, dict[str, Any]]:
    """Return the alerts in `directory` that are new or have grown, by a key that identifies the finding."""
    if not (directory / _ALERTS_FILE).exists():
        return {}
    alerts = pd.read_parquet(directory / _ALERTS_FILE)
    rows = json.loads(
        alerts[alerts["notify"]].to_json(orient="records", date_format="iso", double_precision=15)
    )
    return {
        row["alert_id"] if row["status"] == "new" else f"{row['alert_id']}:{row['observed']}": row
        for row in rows
    }


def build_alerts_event(
    revision: RevisionMetadata, directory: Path, alerts: list[dict[str, Any]], include_text: bool
) -> Event:
    """Return the `alerts` event for rows of `read_new_alerts`. `include_text` adds cells and excerpts."""
    items = [{column: alert[column] for column in _PUBLIC_ALERT_COLUMNS} for alert in alerts]
    if include_text:
        corpus = pd.read_parquet(directory / CORPUS_FILE, columns=["id", "text"])
        texts = dict(zip(corpus["id"].astype(str), corpus["text"], strict=True))
        for item, alert in zip(items, alerts, strict=True):
            examples = [texts[key] for key in map(str, alert["document_ids"]) if key in texts][
                :_EXAMPLE_COUNT
            ]
            item["value"] = alert["value"]
            item["examples"] = [" ".join(text.split())[:_MAX_EXAMPLE_LENGTH] for text in examples]
    heading = f"Revision {revision.number} has {len(items)} alert{'s' if len(items) > 1 else ''}."
    return _build_event(revision, "alerts", "\n".join([heading, *map(_describe_alert, items)]), alerts=items)


def _describe_alert(item: Mapping[str, Any]) -> str:
    segment = f" ({item['column']}: {item['value']})" if item.get("value") is not None else ""
    return "\n".join(
        [f"• {item['message']}{segment}", *(f'    "{text}"' for text in item.get("examples", ()))]
    )


def _build_event(revision: RevisionMetadata, kind: str, text: str, **details: object) -> Event:
    return Event(
        id=f"{revision.uid}-{kind}", kind=kind, text=text, details={"revision": revision.number, **details}
    )
