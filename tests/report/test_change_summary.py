import pandas as pd
import pytest

from sematopic.report.change_summary import describe_changes


@pytest.fixture
def changes():
    rows = [
        (0, "stable", [], "Steady", 100, 120),
        (1, "stable", [], "Rising", 100, 200),
        (2, "split", [3], "Sport", 90, 50),
        (3, "split", [2], "Tennis", 0, 40),
        (4, "merged", [5], "Money", 30, 50),
        (5, "merged", [4], "Banks", 20, 0),
        (6, "gone", [], "Fax", 1, 0),
        (7, "new", [], "Drones", 0, 1200),
        (8, "drifted", [], "Phones", 40, 40),
    ]
    table = pd.DataFrame(rows, columns=["topic", "event", "related", "label", "size_before", "size"])
    return table.assign(
        terms_gained=[["app"]] * 9,
        terms_lost=[["dial"]] * 9,
        size_change=table["size"] - table.size_before,
        size_significant=table.topic > 0,
    )


def test_each_event_gets_one_sentence(changes):
    assert describe_changes(changes) == [
        "“Drones” is new, with 1,200 documents.",
        "“Fax” is gone. It had 1 document.",
        "“Tennis” split off from “Sport”.",
        "“Banks” merged into “Money”.",
        "“Phones” drifted towards app and away from dial.",
        "“Rising” grew from 100 to 200 documents.",
        "One other topic is stable.",
    ]
    assert describe_changes(changes[:1]) == ["No topic changed."]
    assert describe_changes(changes[:0]) == []


def test_hidden_topics_are_not_counted_as_stable(changes):
    assert describe_changes(changes, hidden_topics=[0]) == describe_changes(changes)[:-1]
