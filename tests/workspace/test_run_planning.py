import shutil
import tarfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

from sematopic.errors import InputError, SettingsError
from sematopic.pipeline.planning import plan_run, reuse_revision
from sematopic.pipeline.run_plan import RunRequest
from sematopic.workspace.workspace import Workspace

FORMAT_1_ARCHIVE = Path(__file__).parents[1] / "pipeline" / "fixtures" / "workspace-format-1.tar.xz"


def get_planned_ids(cli, corpus_path=None, **options):
    overrides = {"corpus.path": corpus_path} if corpus_path else {}
    with plan_run(RunRequest(workspace=cli.root, overrides=overrides, **options)) as plan:
        return set(plan.corpus.table["id"])


def get_saved_path(cli):
    return Workspace(cli.root).load_settings().corpus.path


def test_a_plain_run_after_init_keeps_the_users_corpus(cli):
    output = cli.run("run")

    assert "Rows: 0 added, 0 replaced, 0 removed. The corpus has 100 rows." in output
    assert "Nothing changed since revision 1" in output
    assert len(cli.read_table("documents")) == 100


def test_the_demo_never_replaces_the_users_outputs(cli, base_corpus):
    cli.run("init", "data/demo.txt")

    assert get_planned_ids(cli) == set(base_corpus.id)
    with plan_run(RunRequest(workspace=cli.root, overrides={"corpus.path": "data/demo.txt"})) as plan:
        assert (plan.history.demo, plan.output_directory) == (True, cli.root / "out" / "demo")


def test_appended_rows_stay_through_a_changed_base_corpus_and_an_edit(appended_cli, base_corpus, batch):
    cli = appended_cli
    assert "Nothing changed since revision 2" in cli.run("run")
    changed = base_corpus[2:].copy()
    changed.loc[2, "text"] += " And a comet."
    cli.write_corpus(changed)

    output = cli.run("run")
    cli.run("edit", "rename", cli.read_table("topics").topic[0], "Mine")

    assert "0 added, 1 replaced, 2 removed. The corpus has 110 rows, and keeps 12 from appended" in output
    assert "Nothing changed since revision 4" in cli.run("run")
    assert set(cli.read_table("documents").id) == {*changed.id, *batch.id}


def test_only_naming_a_whole_corpus_ends_the_appended_batches(appended_cli, base_corpus, batch):
    cli = appended_cli
    cli.write_corpus(base_corpus, "other.csv")

    assert get_planned_ids(cli, "corpus.csv", scheduled=True) == {*base_corpus.id, *batch.id}
    assert get_planned_ids(cli, "corpus.csv") == set(base_corpus.id)
    cli.run("init", "other.csv")
    assert get_planned_ids(cli) == set(base_corpus.id)


def test_a_batch_that_overwrites_the_corpus_file_loses_no_earlier_row(cli, base_corpus, batch):
    cli.write_corpus(batch)

    cli.run("run", "--append")

    assert get_planned_ids(cli) == {*base_corpus.id, *batch.id}


def test_a_rollback_restores_the_batches_of_its_revision(appended_cli, base_corpus, batch):
    cli = appended_cli

    assert "0 added, 0 replaced, 12 removed" in cli.run("promote", 1)
    assert get_planned_ids(cli) == set(base_corpus.id)
    cli.run("promote", 2)
    assert get_planned_ids(cli) == {*base_corpus.id, *batch.id}


def test_params_yaml_follows_the_champions_corpus(cli, base_corpus):
    cli.write_corpus(
        base_corpus.assign(text=base_corpus.text.where(base_corpus.index % 5 == 0, "")), "blank.csv"
    )

    assert "20 usable texts where revision 1 had 100" in cli.run("run", "blank.csv", status=3)
    assert get_saved_path(cli) == "corpus.csv"
    cli.run("promote", 2)
    assert get_saved_path(cli) == "blank.csv"
    cli.run("promote", 1)
    assert get_saved_path(cli) == "corpus.csv"


def test_a_named_column_is_saved_for_later_runs(cli):
    cli.run("run", "--text-column", "text")

    assert Workspace(cli.root).load_settings().corpus.text_columns == ("text",)


def test_an_append_names_the_rows_that_only_a_held_revision_has(cli, batch, capsys):
    cli.write_corpus(batch[:5], "today.csv")
    cli.run("run", "today.csv", "--append", "--set", "gate.min_coherence=1", status=3)
    cli.write_corpus(batch[3:], "today.csv")

    get_planned_ids(cli, "today.csv", append=True)

    assert "3 appended rows are only in revision 2" in capsys.readouterr().err
    assert "5 appended rows are only in revision 2" in cli.run("gc", "--yes")
    assert (cli.root / "data" / "revisions" / "2" / "corpus.parquet").exists()


def test_credentials_in_an_endpoint_are_refused(empty_cli, batch):
    empty_cli.write_corpus(batch)

    with pytest.raises(SettingsError, match="holds credentials"):
        empty_cli.run("run", "corpus.csv", "--set", "labels.endpoint=http://me:hunter2@127.0.0.1/v1")

    assert [path.name for path in empty_cli.root.iterdir()] == ["corpus.csv"]


def test_a_url_with_credentials_is_not_saved_in_any_form(cli, base_corpus):
    handler = partial(SimpleHTTPRequestHandler, directory=cli.root)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            cli.run("run", f"http://127.0.0.1:{server.server_port}/corpus.csv?token=hunter2")
        finally:
            server.shutdown()

    assert get_saved_path(cli) is None
    assert "hunter2" not in (cli.root / "data" / "history.json").read_text()
    assert get_planned_ids(cli) == set(base_corpus.id)


def test_fresh_refits_an_unchanged_corpus_unless_scheduled(cli, monkeypatch):
    monkeypatch.setattr("sematopic.pipeline.planning.publish_revisions", lambda *_: None)
    with plan_run(RunRequest(workspace=cli.root, fresh=True)) as plan:
        assert reuse_revision(plan) is None
    with plan_run(RunRequest(workspace=cli.root, fresh=True, scheduled=True)) as plan:
        assert reuse_revision(plan).revision.number == 1


def test_a_wider_filter_brings_appended_rows_back(cli, base_corpus, batch):
    cli.write_corpus(batch, "batch.csv")

    cli.run("run", "batch.csv", "--append", "--set", "corpus.filter=label != space")

    assert "space" not in set(cli.read_table("documents").label)
    assert get_planned_ids(cli) == {*base_corpus.id, *batch.id}


def test_a_report_without_texts_stays_without_them(cli):
    def read_report(directory):
        return (cli.root / directory / "report.html").read_text()

    report_with_texts = read_report("out")
    cli.run("run", "--set", "report.texts=false")
    report_without_texts = read_report("out")

    cli.run("run")
    cli.run("restore", 1, "--out", "restored")

    assert len(report_without_texts) < len(report_with_texts)
    assert {read_report("out"), read_report("restored")} == {report_without_texts}


def test_restore_replaces_only_a_corpus_that_a_revision_holds(appended_cli, base_corpus):
    cli = appended_cli
    cli.run("restore", 2, "--out", "restored")
    cli.run("restore", 1, "--out", "restored")
    cli.run("run", "--out", "restored")
    assert len(cli.read_table("corpus", "restored")) == 100
    base_corpus[:3].to_parquet(cli.root / "restored" / "corpus.parquet")

    with pytest.raises(InputError, match="not written by sematopic"):
        cli.run("restore", 1, "--out", "restored")
    with pytest.raises(InputError, match="belongs to the corpus"):
        cli.run("export", "batch.csv")

    assert len(cli.read_table("corpus", "restored")) == 3


def test_a_superseded_revision_is_stored_once_and_without_plotly(appended_cli, batch):
    cli = appended_cli
    cli.write_corpus(batch.assign(id=batch.id + "b"), "batch.csv")

    cli.run("run", "batch.csv", "--append")

    [archive] = cli.root.glob("data/revisions/2/model/result-*.npz")
    assert archive.stat().st_nlink == 2
    assert max(path.stat().st_size for path in cli.root.glob(".dvc/cache/files/md5/*/*")) < 1_000_000
    assert (cli.root / "out" / "report.html").stat().st_size > 1_000_000
    shutil.rmtree(cli.root / "data" / "revisions" / "2")
    cli.run("restore", 2, "--out", "restored")
    assert len(cli.read_table("documents", "restored")) == 112


def test_rows_that_format_1_appended_stay(empty_cli):
    with tarfile.open(FORMAT_1_ARCHIVE) as archive:
        archive.extractall(empty_cli.root, filter="data")
    # Revision 2 becomes the result of appending batch.csv to the rows that remain in corpus.csv.
    history_path = empty_cli.root / "data" / "history.json"
    history_path.write_text(
        '"source": "batch.csv"'.join(history_path.read_text().rsplit('"source": "corpus.csv"', 1))
    )
    table = pd.read_csv(empty_cli.root / "corpus.csv")
    empty_cli.write_corpus(table[:239])

    assert get_planned_ids(empty_cli) == set(table.id)
