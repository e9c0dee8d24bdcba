import pandas as pd
import pytest

from sematopic.errors import InputError, SettingsError, UnavailableError
from sematopic.pipeline.edit_import import read_edits_file
from sematopic.results.writers import write_tables
from sematopic.workspace.workspace import Workspace


def read_document_topics(cli):
    return cli.read_table("documents").set_index("id").topic


def test_merges_and_repeated_splits_last_into_the_next_revision(cli, batch):
    first, second, third, fourth = cli.read_table("topics").topic

    cli.run("edit", "split", third)
    cli.run("edit", "split", third)
    assert len(cli.read_table("topics")) == 6
    (cli.root / "more.yaml").write_text(f"merge: [[{first}, {second}]]\nhide: [{fourth}]\n")
    assert "1 to merge, 1 to hide" in cli.run("edit", "import", "more.yaml")
    edited_topics = set(cli.read_table("topics").topic)
    cli.write_corpus(batch, "batch.csv")
    cli.run("run", "batch.csv", "--append")

    topics = cli.read_table("topics").set_index("topic")
    assert (second in edited_topics, len(edited_topics)) == (False, 5)
    assert set(topics.index) == edited_topics
    assert topics.hidden[fourth]
    cli.run("edit", "unhide", fourth)
    assert not cli.read_table("topics").hidden.any()


def test_an_edit_keeps_the_comments_in_edits_yaml(cli):
    edits_path, subtopic = cli.root / "edits.yaml", cli.read_table("subtopics").subtopic[0]
    edits_path.write_text("# Agreed with support.\nrename:\n  0: Mine  # Their word for it.\n")

    cli.run("edit", "rename", subtopic, "no", "--level", "subtopic")

    assert edits_path.read_text().startswith(
        "# Agreed with support.\nrename:\n  0: Mine  # Their word for it.\n"
    )
    assert cli.read_table("subtopics").set_index("subtopic").label[subtopic] == "no"
    assert " no " in cli.run("topics", "--level", "subtopic")


def test_an_edit_that_fails_is_not_saved(cli, monkeypatch):
    def fail(*_):
        raise UnavailableError("The encoder is unavailable.")

    content = (cli.root / "edits.yaml").read_bytes()
    monkeypatch.setattr("sematopic.pipeline.revision.fit_model", fail)

    with pytest.raises(SettingsError, match="no topic 99"):
        cli.run("edit", "rename", 99, "Mine")
    with pytest.raises(InputError, match="no document with the id nobody"):
        cli.run("edit", "move", "nobody", 0)
    with pytest.raises(UnavailableError):
        cli.run("edit", "rename", 0, "Mine")

    assert (cli.root / "edits.yaml").read_bytes() == content


def test_moved_documents_are_in_their_new_topic(cli):
    topics = read_document_topics(cli)

    cli.run("edit", "move", "space-0-0", "cooking-0-0", topics["finance-0-0"])

    assert set(read_document_topics(cli)[["space-0-0", "cooking-0-0"]]) == {topics["finance-0-0"]}


def test_a_reviewed_document_can_be_confirmed(cli):
    cli.run("review", "-n", 3, "--out", "review.csv")
    table = pd.read_csv(cli.root / "review.csv").assign(topic_confirmed=["yes", "No", ""])
    table.to_csv(cli.root / "review.csv", index=False)

    edits = read_edits_file(cli.root / "review.csv", Workspace(cli.root).load_history())

    assert edits.move == {table.id[0]: table.topic[0]}


def test_only_the_users_changes_are_read_from_an_export_of_an_earlier_revision(cli):
    cli.run("export", "export.xlsx")
    sheets = pd.read_excel(cli.root / "export.xlsx", None, engine="calamine")
    topics, labels = read_document_topics(cli), cli.read_table("topics").set_index("topic").label
    finance, documents = topics["finance-0-0"], sheets["documents"].astype({"topic": object})
    cli.run("edit", "merge", topics["cooking-0-0"], topics["football-0-0"])
    documents.loc[0, "topic"] = finance
    documents.loc[1, "topic"] = labels[finance].upper()
    documents.loc[2, "topic_label"] = labels[finance]
    documents.loc[3, "topic"] = None
    sheets["topics"].loc[sheets["topics"].topic == finance, "label"] = "Money"
    write_tables(sheets | {"documents": documents[::-1]}, cli.root / "changed.xlsx")
    write_tables({"documents": documents}, cli.root / "changed.csv")
    history = Workspace(cli.root).load_history()

    workbook_edits, csv_edits = (
        read_edits_file(cli.root / name, history) for name in ("changed.xlsx", "changed.csv")
    )

    assert workbook_edits.move == csv_edits.move == dict.fromkeys(documents.id[:3], finance)
    assert workbook_edits.rename == {finance: "Money"}
    with pytest.raises(InputError, match="holds no edit"):
        read_edits_file(cli.root / "export.xlsx", history)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,topic\nspace-0-0,Parking\n", "neither an id nor a label"),
        ("a.csv", "id,text\nspace-0-0,Parking\n", "lacks the column"),
        ("a.xlsx", "not a workbook", "Cannot read"),
        ("edits.yaml", "hide: [0]\n", "own edits"),
    ],
)
def test_a_file_that_cannot_be_imported_is_refused(cli, name, content, message):
    (cli.root / name).write_text(content)

    with pytest.raises(InputError, match=message):
        cli.run("edit", "import", name)
