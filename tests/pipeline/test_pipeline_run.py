import json
import shutil
import sys

import pandas as pd
import pytest

from sematopic import SemaTopic


def list_trials(table):
    return sorted(table[["cluster", "k", "alpha", "beta", "c_v"]].itertuples(index=False, name=None))


def test_the_command_line_gives_the_librarys_tables(first_workspace, fitted, corpus, assert_same_tables):
    assert_same_tables(first_workspace, fitted)
    assert_same_tables(first_workspace, SemaTopic.load(first_workspace.root / "out" / "model"))
    assert first_workspace.read_table("documents")["label"].tolist() == corpus.label.tolist()
    assert json.loads((first_workspace.root / "out" / "metrics.json").read_text())["topics"] == len(
        fitted.topics_
    )
    assert not (first_workspace.root / "out" / "changes.parquet").exists()


def test_the_output_ends_with_the_topics_and_the_report_path(first_workspace, fitted):
    assert all(label in first_workspace.result.stdout for label in fitted.topics_.label)
    assert first_workspace.result.stdout.endswith(f"{first_workspace.root / 'out' / 'report.html'}\n")
    assert not any(word in first_workspace.result.stderr for word in ("INFO", "WARNING", "Warning", "it/s"))


def test_a_run_stays_on_loopback_and_leaves_no_process(first_workspace):
    assert first_workspace.contacted_hosts - {"::1", "localhost"} == {"127.0.0.1"}
    assert first_workspace.leaked_processes == []


def test_prefect_keeps_the_run_with_named_tasks_and_a_summary(first_workspace, fitted):
    tasks = first_workspace.get_last_task_states()

    assert first_workspace.query_prefect("SELECT state_name FROM flow_run") == [("Completed",)]
    assert {"check corpus", "embed: shard 1 of 1", "version with DVC", "log to MLflow"} <= set(tasks)
    assert set(tasks.values()) == {"Completed"}
    assert fitted.topics_.terms[0][0] in first_workspace.query_prefect("SELECT data FROM artifact")[0][0]


def test_mlflow_holds_the_revision_and_every_trial(first_workspace, fitted):
    [run] = first_workspace.search_runs("tags.kind = 'revision'")
    selected = first_workspace.search_runs("tags.kind = 'trial' AND tags.selected = 'True'")

    assert first_workspace.get_logged_trials(1) == list_trials(first_workspace.read_table("trials"))
    assert sorted(trial.data.metrics["c_v"] for trial in selected) == sorted(
        fitted.trials_.query("selected").c_v
    )
    assert run.data.params["search.k_max"] == "100"
    assert (
        run.data.params["corpus_digest"] == first_workspace.read_history()["revisions"][0]["recipe"]["corpus"]
    )
    assert run.data.metrics["c_v_by_size"] == fitted.metrics_["c_v_by_size"]
    assert run.data.metrics["seconds_embed"] > 0
    assert "report.html" in [
        artifact.path for artifact in first_workspace.create_mlflow_client().list_artifacts(run.info.run_id)
    ]
    assert {run.info.status for run in first_workspace.search_runs()} == {"FINISHED"}


def test_the_registered_model_predicts_as_the_library_does(first_workspace, fitted, corpus, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", first_workspace.tracking_uri)
    model = mlflow.pyfunc.load_model("models:/sematopic@champion")
    texts = ["The rocket went into orbit around the moon.", "Simmer the garlic in butter.", ""]

    assert model.predict(texts).topic.tolist() == fitted.predict(texts).tolist()
    assert (
        model.predict(pd.DataFrame({"n": 1, "text": texts})).topic.tolist() == fitted.predict(texts).tolist()
    )
    assert not [name for name in first_workspace.find_files_containing(corpus.text[0]) if "/model/" in name]
    assert not list(first_workspace.root.rglob("*.pkl"))


def test_an_unchanged_run_starts_nothing_and_repairs_the_outputs(
    first_workspace, fitted, tmp_path, assert_same_tables
):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.run_cli("run")  # Relocates the copy's MLflow artifact paths.
    shutil.rmtree(workspace.root / "out" / "model")
    (workspace.root / "out" / "topics.parquet").write_bytes(b"truncated")

    result = workspace.run_command(
        sys.executable, "-X", "importtime", "-m", "sematopic.cli", "run", "corpus.csv"
    )

    imported = {line.rpartition("| ")[2].strip() for line in result.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"prefect", "mlflow", "dvc", "great_expectations", "numba", "onnxruntime"}
    assert "Nothing changed" in result.stdout
    assert workspace.read_history() == first_workspace.read_history()
    assert len(workspace.search_runs("tags.kind = 'revision'")) == 1
    assert_same_tables(workspace, fitted)
    assert_same_tables(workspace, SemaTopic.load(workspace.root / "out" / "model"))


def test_only_new_documents_are_embedded(second_workspace):
    assert [revision["metrics"]["embedded"] for revision in second_workspace.read_history()["revisions"]] == [
        240,
        60,
    ]


@pytest.mark.slow
def test_other_search_settings_reuse_the_embeddings(first_workspace, tmp_path):
    workspace = first_workspace.copy_to(tmp_path)

    workspace.run_cli("run", "--fresh", "--set", "search.k_max=1", "--set", "tracking.trial_runs=all")

    tasks = workspace.get_last_task_states()
    assert not [name for name in tasks if name.startswith("embed")]
    assert "Cached" in tasks.values()
    assert set(workspace.read_table("trials").k) == {1}
    assert len(workspace.search_runs("tags.kind = 'trial' AND tags.revision = '2'")) == len(
        workspace.read_table("trials")
    )


@pytest.mark.slow
def test_cached_stages_are_logged_too_and_damaged_ones_are_recomputed(
    first_workspace, empty_workspace, corpus, fitted, assert_same_tables
):
    store = shutil.copytree(
        first_workspace.root / ".sematopic" / "store", empty_workspace.root / ".sematopic" / "store"
    )
    records, keys = sorted((store / "records").iterdir()), sorted((store / "keys").iterdir())
    records[0].unlink()
    for path in (records[1], keys[0], *store.rglob("*.vectors")):
        path.write_bytes(path.read_bytes()[:100])
    empty_workspace.write_corpus(corpus)

    empty_workspace.run_cli("run", "corpus.csv")

    assert any(
        name.startswith("search") and state == "Cached"
        for name, state in empty_workspace.get_last_task_states().items()
    )
    assert_same_tables(empty_workspace, fitted)
    assert empty_workspace.get_logged_trials(1) == list_trials(fitted.trials_)
