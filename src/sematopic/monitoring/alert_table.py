"""The table `alerts_`."""

import pandas as pd

from sematopic.corpus.context import format_count
from sematopic.schema.alerts import Alert
from sematopic.schema.fit_result import FitResult

_LABEL_TERM_COUNT = 3
_COLUMN_TYPES = {
    "alert_id": "str",
    "kind": "str",
    "label": "str",
    "topic": "int64",
    "subtopic": "int64",
    "terms": "object",
    "observed": "int64",
    "expected": "float64",
    "p_value": "float64",
    "document_ids": "object",
    "column": "object",
    "value": "object",
    "status": "str",
    "notify": "bool",
    "is_topic": "bool",
    "start": "datetime64[us]",
    "end": "datetime64[us]",
    "message": "str",
}


def build_alerts_table(result: FitResult) -> pd.DataFrame:
    """Return one row per alert, most significant first, without muted alerts and hidden groups.

    A subject that emerges inside a hidden topic is still shown, because it is not that topic's subject.
    """
    topic_labels, subtopic_labels = result.get_topic_labels(), result.get_subtopic_labels()
    rows = []
    for alert in result.monitoring.alerts:
        is_whole_group = alert.kind != "emerging" or alert.is_topic
        is_hidden = alert.topic in result.edits.hide or alert.subtopic in result.edits.subtopics.hide
        if alert.alert_id in result.settings.alerts.muted or (is_hidden and is_whole_group):
            continue
        topic_label = topic_labels.get(alert.topic, "No topic")
        label = topic_label if alert.is_topic else subtopic_labels.get(alert.subtopic, topic_label)
        if not is_whole_group and alert.terms:
            joined_terms = ", ".join(alert.terms[:_LABEL_TERM_COUNT])
            label = joined_terms[0].upper() + joined_terms[1:]
        rows.append(
            vars(alert)
            | {
                "label": label,
                "terms": list(alert.terms),
                "document_ids": list(alert.document_ids),
                "notify": alert.status != "ongoing",
                "message": _describe_alert(alert, label, topic_label),
            }
        )
    return pd.DataFrame(rows, columns=list(_COLUMN_TYPES), dtype=object).astype(_COLUMN_TYPES)


def _describe_alert(alert: Alert, label: str, topic_label: str) -> str:
    """Return a summary that holds numbers, labels and a column's name, but no cell."""
    subject = {"emerging": "Emerging subject", "surge": "Surge in", "drop": "Drop in"}[alert.kind]
    scope = f" for one value of {alert.column}" if alert.column else ""
    period = ""
    if alert.start:
        period = f" on {alert.end}" if alert.start == alert.end else f" from {alert.start} to {alert.end}"
    expected = f"{alert.expected:,.{0 if alert.expected >= 10 else 1}f}"
    observed = format_count(alert.observed, "document")
    message = f"{subject} “{label}”{scope}: {observed}{period}, against {expected} expected."
    if alert.is_topic:
        return f"{message} It has become topic {alert.topic}."
    if alert.kind == "emerging" and alert.topic >= 0:
        return f"{message} Its nearest topic is {alert.topic}, “{topic_label}”."
    return message
