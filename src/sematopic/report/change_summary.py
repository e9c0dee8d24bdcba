"""Describe the table of changes between two revisions in sentences."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from sematopic.corpus.context import format_count

# Events by descending importance.
EVENT_ORDER = ("new", "gone", "split", "merged", "drifted")
# A stable topic gets a sentence if its size change is significant and at least this share of its size.
MIN_RELATIVE_SIZE_CHANGE = 0.15


def describe_changes(changes: pd.DataFrame, hidden_topics: Collection[int] = ()) -> list[str]:
    """Return one sentence per event in `changes`, most important first, ignoring `hidden_topics`."""
    visible = changes[~changes["topic"].isin(list(hidden_topics))]
    return [sentence for _, sentence in describe_change_rows(visible)]


def describe_change_rows(changes: pd.DataFrame) -> list[tuple[Mapping[Any, Any], str]]:
    """Return (row of `changes`, sentence) pairs. The final count of stable topics has an empty row."""
    rows = sorted(changes.to_dict("records"), key=lambda row: -max(row["size"], row["size_before"]))
    row_by_topic = {row["topic"]: row for row in rows}
    row_by_sentence: dict[str, Mapping[Any, Any]] = {}
    for event in EVENT_ORDER:
        for row in rows:
            if row["event"] == event:
                related = [row_by_topic[topic] for topic in row["related"] if topic in row_by_topic]
                # Every topic of a split or merge has a row, and all those rows give the same sentence.
                row_by_sentence.setdefault(_describe_event(row, related, row_by_topic), row)
    stable = [row for row in rows if row["event"] == "stable"]
    resized = [row for row in stable if _has_notable_size_change(row)]
    for row in sorted(resized, key=lambda row: -abs(row["size_change"])):
        verb = "grew" if row["size"] > row["size_before"] else "shrank"
        sizes = f"from {row['size_before']:,} to {format_count(row['size'], 'document')}"
        row_by_sentence[f"{_join_labels([row])} {verb} {sizes}."] = row
    if unchanged_count := len(stable) - len(resized):
        other = f"The other {unchanged_count:,} topics are" if unchanged_count > 1 else "One other topic is"
        row_by_sentence[f"{other} stable." if row_by_sentence else "No topic changed."] = {}
    return [(row, sentence) for sentence, row in row_by_sentence.items()]


def _has_notable_size_change(row: Mapping[Any, Any]) -> bool:
    return bool(
        row["size_significant"] and abs(row["size_change"]) >= MIN_RELATIVE_SIZE_CHANGE * row["size_before"]
    )


def _describe_event(row: Mapping[Any, Any], related: Sequence[Any], row_by_topic: Mapping[int, Any]) -> str:
    label = _join_labels([row])
    if row["event"] == "new":
        return f"{label} is new, with {format_count(row['size'], 'document')}."
    if row["event"] == "gone":
        return f"{label} is gone. It had {format_count(row['size_before'], 'document')}."
    if row["event"] == "drifted":
        shifts = [
            f"{direction} {', '.join(row[key][:3])}"
            for direction, key in (("towards", "terms_gained"), ("away from", "terms_lost"))
            if len(row[key])
        ]
        return f"{label} drifted {' and '.join(shifts)}".rstrip() + "."
    involved_topics = {row["topic"], *(other["topic"] for other in related)}
    involved_topics |= {
        topic for other in related if other["event"] == row["event"] for topic in other["related"]
    }
    involved_rows = [other for topic, other in row_by_topic.items() if topic in involved_topics]
    before = [other for other in involved_rows if other["size_before"]]
    after = [other for other in involved_rows if other["size"]]
    if len(involved_rows) == 1 or not before or not after:
        return f"{label} took part in a {'split' if row['event'] == 'split' else 'merge'}."
    if row["event"] == "split":
        parts = [other for other in after if other not in before]
        if parts and all(other["size"] for other in before):
            return f"{_join_labels(parts)} split off from {_join_labels(before)}."
        return f"{_join_labels(before)} split into {_join_labels(after)}."
    absorbed = [other for other in before if other not in after] or before
    return f"{_join_labels(absorbed)} merged into {_join_labels(after)}."


def _join_labels(rows: Sequence[Mapping[Any, Any]]) -> str:
    *leading, last = (f"“{row['label']}”" for row in rows)
    return f"{', '.join(leading)} and {last}" if leading else last
