import pandas as pd
import pytest

from sematopic.errors import InputError


def test_assign_warns_when_few_documents_fit_a_topic(cli, make_corpus):
    cli.write_corpus(make_corpus(["music"], size=30), "music.csv")

    assert "fit no topic" in cli.run("assign", "music.csv", "--out", "assigned.jsonl")


def test_search_and_export_use_the_champion(appended_cli):
    output = appended_cli.run("search", "an astronaut flies a rocket to the moon", "-n", 1)
    appended_cli.run("export", "topics.xlsx")

    assert "space-" in output
    assert len(pd.read_excel(appended_cli.root / "topics.xlsx", "documents", engine="calamine")) == 112


def test_history_lists_the_revisions_and_unknown_numbers_are_refused(appended_cli):
    assert [line.split()[1] for line in appended_cli.run("history").splitlines()[2:]] == [
        "earlier",
        "champion",
    ]
    with pytest.raises(InputError, match="Choose from 1 to 2"):
        appended_cli.run("compare", 1, 7)
