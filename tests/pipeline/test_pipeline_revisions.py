import json
import shutil

import pandas as pd
import pytest


def test_a_second_run_equals_the_librarys_update(
    second_workspace, fitted, updated_corpus, assert_same_tables
):
    workspace, corpus = second_workspace, updated_corpus
    [new_label] = workspace.read_table("changes").query("event == 'new'").label
    [event] = [event for event in workspace.received_events if event["event"] == "new_topics"]

    assert_same_tables(workspace, fitted.update(corpus.text, ids=corpus.id, dates=corpus.date))
    assert "Rows: 60 added, 0 replaced, 1 removed" in workspace.result.stdout
    assert f"“{new_label}” is new" in workspace.result.stdout
    assert event["topics"][0]["label"] == new_label
    assert workspace.get_registry_champion() == 2


def test_mlflow_holds_coherence_by_revision(second_workspace):
    [run] = second_workspace.search_runs("tags.kind = 'revision' AND tags.revision = '2'")
    client, revisions = second_workspace.create_mlflow_client(), second_workspace.read_history()["revisions"]

    metrics = client.get_metric_history(run.info.run_id, "c_v_by_size_by_revision")

    expected = [(revision["number"], revision["metrics"]["c_v_by_size"]) for revision in revisions]
    assert sorted((metric.step, metric.value) for metric in metrics) == expected


def test_history_and_compare(second_workspace):
    records = json.loads(second_workspace.run_cli("history", "--json").stdout)
    comparison = second_workspace.run_cli("compare", 1, 2).stdout

    assert [(record["status"], record["rows"]) for record in records] == [("earlier", 240), ("champion", 299)]
    assert "60 added, 1 removed, 0 edited" in comparison
    assert "is new" in comparison


def test_a_mostly_blank_export_is_held_until_promoted(
    first_workspace, corpus, fitted, tmp_path, serve_webhook, assert_same_tables
):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.write_corpus(corpus.assign(text=corpus.text.where(corpus.index % 2 == 0, "")))

    with serve_webhook() as (url, received_events):
        result = workspace.run_cli("run", status=3, SEMATOPIC_WEBHOOK=url)
        workspace.run_cli("run", status=3, SEMATOPIC_WEBHOOK=url)

    assert "50% were lost" in result.stderr
    assert [event["event"] for event in received_events] == ["held"]
    assert (workspace.get_registry_champion(), len(workspace.read_history()["revisions"])) == (1, 2)
    assert_same_tables(workspace, fitted)
    assert (workspace.read_table("documents", "out/held").topic >= 0).sum() == 120

    workspace.run_cli("promote", 2)

    assert workspace.get_registry_champion() == 2
    assert (workspace.read_table("documents").topic >= 0).sum() == 120
    assert not (workspace.root / "out" / "held").exists()


def test_rollback_append_and_edit_last_through_later_runs(
    second_workspace, fitted, corpus, make_corpus, tmp_path, assert_same_tables
):
    workspace = second_workspace.copy_to(tmp_path)

    workspace.run_cli("promote", 1)

    assert workspace.get_registry_champion() == 1
    assert_same_tables(workspace, fitted)
    assert "rolled back" in workspace.run_cli("run", status=3).stderr

    edited_text = f"{corpus.text[0]} A comet and a meteor."
    workspace.write_corpus(corpus)
    workspace.write_corpus(
        pd.concat([corpus[:1].assign(text=edited_text), make_corpus(["music"])]), "batch.csv"
    )
    appended = workspace.run_cli("run", "batch.csv", "--append")

    new_topic = workspace.read_table("changes").query("event == 'new'").topic.min()
    assert "60 added, 1 replaced, 0 removed" in appended.stdout
    assert workspace.read_history()["revisions"][2]["parent"] == 1
    assert new_topic > second_workspace.read_table("topics").topic.max()

    name = "[bold]Mine\x1b[2J"
    renamed = workspace.run_cli("edit", "rename", new_topic, name)
    workspace.run_dvc("repro", "run")

    documents = workspace.read_table("documents").set_index("id")
    assert (len(documents), documents.text[corpus.id[0]]) == (300, edited_text)
    assert workspace.read_table("topics").set_index("topic").label[new_topic] == name
    assert "[bold]Mine" in renamed.stdout
    assert "\x1b" not in renamed.stdout
    assert (workspace.get_registry_champion(), len(workspace.read_history()["revisions"])) == (4, 4)


@pytest.mark.slow
def test_a_git_clone_restores_any_revision_through_a_remote(
    second_workspace, empty_workspace, fitted, corpus, tmp_path, assert_same_tables
):
    workspace, clone = second_workspace.copy_to(tmp_path), empty_workspace
    workspace.run_cli("init", "--remote", tmp_path / "remote")
    workspace.commit_to_git()
    workspace.run_dvc("push")
    clone.run_command("git", "clone", "-q", workspace.root, ".")
    shutil.rmtree(workspace.root)

    clone.run_cli("restore", 1, "--out", "old")

    assert_same_tables(clone, fitted, "old")
    assert clone.read_table("corpus", "old").text.tolist() == corpus.text.tolist()
    assert "Nothing changed since revision 2" in clone.run_cli("run").stdout
    assert clone.get_registry_champion() == 2


def test_gc_asks_for_confirmation_then_leaves_no_deleted_text(second_workspace, corpus, tmp_path):
    workspace = second_workspace.copy_to(tmp_path)
    workspace.run_cli("init", "--remote", tmp_path / "remote")
    workspace.run_dvc("repro", "run")
    deleted_text = corpus.text[0]

    assert "Nothing was deleted" in workspace.run_cli("gc", input="n\n", status=2).stderr
    assert "data/revisions/1/corpus.parquet" in workspace.find_files_containing(deleted_text)
    result = workspace.run_command(
        "env",
        "-C",
        tmp_path,
        "python",
        "-m",
        "sematopic.cli",
        "gc",
        "--workspace",
        workspace.root,
        input="y\n",
    )

    assert workspace.find_files_containing(deleted_text) == []
    assert str(tmp_path / "remote") in result.stdout
    assert "removed revision 1" in workspace.run_cli("promote", 1, status=2).stderr
    versions = workspace.create_mlflow_client().search_model_versions()
    assert [version.tags["revision"] for version in versions] == ["2"]
    shutil.rmtree(workspace.root / "data" / "revisions" / "2")
    workspace.run_cli("restore", 2, "--out", "restored")
    assert len(workspace.read_table("documents", "restored")) == 299
