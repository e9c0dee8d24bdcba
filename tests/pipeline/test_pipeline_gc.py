"""What `sematopic gc` erases from MLflow and Prefect, and that it runs on a full disk."""

import sqlite3
from contextlib import closing

from sematopic.errors import UnavailableError
from sematopic.integrations.mlflow.backend import TrackingBackend
from sematopic.integrations.mlflow.database import relocate_artifact_paths
from sematopic.operations.garbage_collection import collect_garbage
from sematopic.utils import atomic_write
from sematopic.workspace.workspace import Workspace


def get_disk_usage(root):
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def test_gc_erases_old_terms_from_mlflow_and_prefect_on_a_full_disk(second_workspace, tmp_path, monkeypatch):
    workspace = second_workspace.copy_to(tmp_path)
    backend = TrackingBackend(workspace.root)
    relocate_artifact_paths(backend.database_path, backend.artifact_directory)
    old_uid = workspace.read_history()["revisions"][0]["uid"]
    [old_run] = workspace.search_runs("tags.kind = 'revision' AND tags.revision = '1'")
    [old_cluster_run] = workspace.search_runs("tags.kind = 'cluster' AND tags.revision = '1'")[:1]
    client = workspace.create_mlflow_client()
    client.set_tag(old_cluster_run.info.run_id, "label", "zyzzyva")
    client.log_text(old_run.info.run_id, "zyzzyva", "terms.txt")
    with closing(sqlite3.connect(workspace.root / ".sematopic/prefect/prefect.db")) as database, database:
        database.execute("UPDATE artifact SET data = '\"zyzzyva\"' WHERE instr(description, ?)", (old_uid,))
    assert len(workspace.find_files_containing("zyzzyva")) == 3
    capacity, sync_file = get_disk_usage(workspace.root), atomic_write.os.fsync

    def sync_within_capacity(descriptor):
        if get_disk_usage(workspace.root) > capacity:
            raise UnavailableError("The disk is full.")
        sync_file(descriptor)

    monkeypatch.setattr(atomic_write.os, "fsync", sync_within_capacity)

    locations = collect_garbage(Workspace(workspace.root), 1, lambda revisions: None)

    assert workspace.find_files_containing("zyzzyva") == []
    artifact_names = {artifact.path for artifact in client.list_artifacts(old_run.info.run_id)}
    assert artifact_names - {"subtopic_trials.parquet"} == {"trials.parquet"}
    assert workspace.get_logged_trials(1) == second_workspace.get_logged_trials(1)
    assert len(workspace.query_prefect("SELECT id FROM artifact")) == 1
    assert len(workspace.query_prefect("SELECT id FROM flow_run")) == 2
    assert "changes table, report and model of revision 2" in locations[0]
