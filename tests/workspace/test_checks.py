import pandas as pd
import pytest

from sematopic.config.pipeline import CheckSettings
from sematopic.integrations.great_expectations import check_cleaning, check_corpus, check_outputs
from sematopic.schema.preprocessing import CleaningSummary


def list_failed_rules(checks):
    return [check.rule for check in checks if not check.passed]


@pytest.mark.parametrize(
    ("texts", "limits", "expected_rule"),
    [
        (["one fine text", "another fine text", ""], {}, None),
        ([], {}, "at least 2 distinct"),
        (["the same text"] * 3, {}, "at least 2 distinct"),
        (["the same text"] * 40 + ["another text"], {}, "duplicates"),
        (["one fine text", "another fine text"], {"min_median_length": 30}, "median"),
        (["one fine text", "another fine text"], {"max_length": 15}, "longer"),
    ],
)
def test_each_rule_on_the_corpus(texts, limits, expected_rule):
    table = pd.DataFrame({"id": map(str, range(len(texts))), "text": texts}, dtype="str")

    failed_rules = list_failed_rules(check_corpus(table, CheckSettings(**limits)))

    assert [expected_rule in rule for rule in failed_rules] == ([True] if expected_rule else [])


@pytest.mark.parametrize(("distinct_after", "expected"), [(10, True), (9, False)])
def test_cleaning_must_leave_the_texts_distinct(distinct_after, expected):
    summary = CleaningSummary({}, 0.5, 0, distinct_before=100, distinct_after=distinct_after)

    assert [check.passed for check in check_cleaning(summary, CheckSettings())] == [expected]


def test_outputs_are_checked_against_the_input(fitted, corpus):
    assert list_failed_rules(check_outputs(fitted, corpus)) == []
    assert list_failed_rules(check_outputs(fitted, corpus[1:])) == ["Every input row has an output row"]


def test_check_reports_each_rule_and_creates_no_workspace(empty_cli, corpus):
    empty_cli.write_corpus(corpus.assign(text=corpus.text.where(corpus.index % 20 == 0, "n/a")))

    output = empty_cli.run("check", "corpus.csv", "--text-column", "text", status=2)

    assert output.count("FAILED") == 1
    assert "passed  Ids are unique" in output
    assert [path.name for path in empty_cli.root.iterdir()] == ["corpus.csv"]
