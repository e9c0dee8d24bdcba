"""What MLflow holds about searches, subtopics and models, and what another tracker receives."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from sematopic import SemaTopic
from sematopic.integrations.mlflow.sync import publish_revisions
from sematopic.persistence.serialization import serialize_record
from sematopic.workspace.workspace import Workspace


def find_cluster_runs(workspace, revision):
    runs = workspace.search_runs(f"tags.kind = 'cluster' AND tags.revision = '{revision}'")
    return {int(run.data.params["cluster"]): run for run in runs}


def test_every_subtopic_trial_is_logged(first_workspace, fitted):
    client, columns, logged = (
        first_workspace.create_mlflow_client(),
        ["topic", "k", "alpha", "beta", "c_v"],
        [],
    )
    for run in find_cluster_runs(first_workspace, 1).values():
        histories = [client.get_metric_history(run.info.run_id, f"subtopic_trial_{name}") for name in columns]
        logged += zip(
            *(
                [metric.value for metric in sorted(history, key=lambda metric: metric.step)]
                for history in histories
            ),
            strict=True,
        )

    assert logged
    assert sorted(logged) == sorted(fitted.subtopic_trials_[columns].itertuples(index=False, name=None))


def test_cluster_run_says_why_its_trial_won_and_when_it_ran(second_workspace):
    runs, subtopics = find_cluster_runs(second_workspace, 2), second_workspace.read_table("subtopics")
    selected = second_workspace.read_table("trials").query("selected")

    assert set(selected.carried) == {True, False}
    for trial in selected.itertuples():
        description = runs[trial.cluster].data.tags["mlflow.note.content"]
        [row] = [line for line in description.splitlines() if line.startswith("| Topics ")]
        assert f"revision {1 if trial.carried else 2}, " in row
        assert trial.reason in row
        assert all(label in description for label in subtopics.label[subtopics.cluster == trial.cluster])
    trial_runs = second_workspace.search_runs("tags.kind = 'trial' AND tags.revision = '2'")
    assert {int(run.data.params["cluster"]) for run in trial_runs} == set(selected.cluster[~selected.carried])


def test_model_and_report_are_not_stored_again(second_workspace):
    paths = [
        path
        for pattern in ("*.npz", "report.html")
        for path in (second_workspace.root / "mlruns").rglob(pattern)
        if second_workspace.search_runs("tags.kind = 'revision' AND tags.revision = '2'")[0].info.run_id
        in path.parts
    ]

    assert len(paths) >= 2
    assert all(path.stat().st_nlink > 1 and path.stat().st_size < 1_000_000 for path in paths)


@pytest.fixture(scope="module")
def other_tracker(second_workspace, tmp_path_factory):
    """Log a copy of `second_workspace` to another database, and return the champion's artifact directory."""
    from mlflow import MlflowClient

    directory = tmp_path_factory.mktemp("tracker")
    workspace, uri = Workspace(second_workspace.copy_to(directory).root), f"sqlite:///{directory}/team.db"
    shutil.copy(workspace.root / "mlruns" / "mlflow.db", directory / "team.db")  # Saves creating the schema.
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        publish_revisions(workspace.load_history(), workspace.load_settings({"tracking.name": "team"}))
    return Path.from_uri(MlflowClient(uri, uri).get_model_version_by_alias("team", "champion").source).parent


def test_other_tracker_receives_no_document_id(other_tracker):
    result = SemaTopic.load(other_tracker / "model" / "artifacts" / "model").result_
    tables = {path.stem: pd.read_parquet(path).to_csv() for path in other_tracker.glob("*.parquet")}

    assert {"topics", "subtopics", "changes"} <= set(tables)
    assert "medicine-0-" not in f"{tables} {serialize_record(result, [])}"


def test_registered_model_returns_subtopics_and_labels(other_tracker, second_workspace, updated_corpus):
    import mlflow.pyfunc

    texts = updated_corpus.text[::40].tolist()

    predictions = mlflow.pyfunc.load_model(str(other_tracker / "model")).predict(texts)

    assert {"subtopic", "label"} <= set(predictions)
    pd.testing.assert_frame_equal(
        predictions, SemaTopic.load(second_workspace.root / "out" / "model").assign(texts)
    )
