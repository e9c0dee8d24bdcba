from datetime import UTC, datetime
from pathlib import Path

import pytest

from sematopic.config.model import Settings
from sematopic.config.pipeline import CheckSettings, GateSettings
from sematopic.config.report import ReportSettings
from sematopic.schema.edits import Edits
from sematopic.workspace.history import CheckResult, History, RevisionInputs, RevisionMetadata
from sematopic.workspace.history_schema import HistoryFile, RowChanges
from sematopic.workspace.quality_gate import evaluate_quality_gate


class GateSimulation:
    """Submits corpora, given as ranges of row ids, to the gate, and keeps the resulting history."""

    def __init__(self, *corpora):
        self.history, self.champion_ids = History(Path(), False, HistoryFile()), set()
        for ids in corpora:
            assert self.submit(ids) == ""

    def submit(self, ids, *, coherence=0.7, stability=0.9, limits={}, edits=None, **fields):  # noqa: B006
        ids, champion, number = set(ids), self.history.state.champion, len(self.history.revisions) + 1
        values = {
            "number": number,
            "uid": str(number),
            "parent": champion,
            "inputs": RevisionInputs(corpus=str(sorted(ids)), settings=Settings(), edits=edits or Edits()),
            "fresh": False,
            "created": datetime.now(UTC),
            "source": "corpus.csv",
            "base_corpus": None,
            "row_count": len(ids),
            "usable_count": len(ids),
            "appended_count": 0,
            "row_changes": RowChanges(
                added=len(ids - self.champion_ids), removed=len(self.champion_ids - ids)
            ),
            "cleaning_digest": "rules",
            "metrics": {"c_v_by_size": coherence, "stability_continuing": stability},
            "seconds": {},
            "limits": CheckSettings(),
            "checks": (),
            "notes": (),
            "report": ReportSettings(),
        } | dict.fromkeys(("next_topic", "next_cluster", "next_subtopic"), 0)
        revision = RevisionMetadata(**values | fields)
        reasons = evaluate_quality_gate(revision, self.history, GateSettings(**limits))
        revisions = (*self.history.revisions, revision.model_copy(update={"rejection_reasons": reasons}))
        self.history.state = HistoryFile(champion=champion if reasons else number, revisions=revisions)
        self.champion_ids = self.champion_ids if reasons else ids
        return " ".join(reasons)


@pytest.mark.parametrize(
    ("row_count", "arguments", "expected"),
    [
        (70, {}, None),
        (69, {}, "gate.max_rows_lost"),
        (100, {"usable_count": 20}, "20 usable texts"),
        (100, {"coherence": 0.49}, "gate.max_coherence_drop"),
        (100, {"limits": {"min_coherence": 0.8}}, "gate.min_coherence"),
        (100, {"stability": 0.1}, "gate.min_stability"),
        (100, {"checks": [CheckResult(rule="There is a topic", passed=False, observed="0")]}, "a topic"),
        (100, {"coherence": 0.1, "edits": Edits(merge=((0, 1),))}, None),
    ],
)
def test_each_limit(row_count, arguments, expected):
    reasons = GateSimulation(range(100)).submit(range(row_count), **arguments)

    assert expected in reasons if expected else reasons == ""


def test_a_new_filter_on_the_same_table_is_not_a_loss():
    simulation = GateSimulation(range(100))
    inputs = simulation.history.champion.inputs.model_copy(
        update={"corpus_options": {"filter": "rating < 3"}}
    )

    assert simulation.submit(range(20), inputs=inputs) == ""


def test_new_cleaning_rules_pass_a_repair_but_not_an_unrelated_corpus():
    scores = {"coherence": 0.3, "stability": 0.1, "cleaning_digest": "with the footer"}

    assert GateSimulation(range(100)).submit(range(100), **scores) == ""
    reasons = GateSimulation(range(100)).submit(range(100, 200), **scores)
    assert "gate.min_stability" in reasons
    assert "coherence" not in reasons


@pytest.mark.parametrize(
    "corpora",
    [
        [range(100), range(100, 500), range(500, 600), range(600, 690)],
        [range(100), range(10, 400), range(20, 410), range(30, 420), range(350, 450)],
    ],
    ids=["one-window", "overlapping-windows"],
)
def test_a_rolling_window_passes_after_a_spike(corpora):
    assert GateSimulation(*corpora).history.state.champion == len(corpora)


@pytest.mark.parametrize(
    ("corpora", "ids", "fields"),
    [
        ([range(100), range(100, 500)], range(500, 550), {}),
        ([range(100), range(100, 500)], range(500, 900), {"usable_count": 90}),
        ([range(100), range(400)], range(100), {}),
        ([range(100), range(400)], range(301, 401), {}),
        ([range(100), range(400), range(410)], range(320, 420), {}),
    ],
    ids=[
        "below-the-normal-size",
        "blank",
        "truncated-after-growth",
        "newest-rows-only",
        "truncated-after-lasting-growth",
    ],
)
def test_a_spike_does_not_excuse_a_defective_export(corpora, ids, fields):
    assert "gate.max_rows_lost" in GateSimulation(*corpora).submit(ids, **fields)


def test_a_second_export_of_the_normal_size_ends_a_spike_without_new_rows():
    simulation = GateSimulation(range(100), range(400))

    assert simulation.submit(range(100, 200)) != ""
    assert simulation.submit(range(200, 300)) == ""
