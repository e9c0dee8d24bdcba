"""Deletes old revisions and caches, and with them the text and terms of documents that were deleted."""

import shutil
from collections.abc import Callable, Sequence

from sematopic.config.pipeline import PipelineSettings
from sematopic.integrations import dvc
from sematopic.integrations.mlflow import database as mlflow_database
from sematopic.integrations.mlflow.backend import TrackingBackend
from sematopic.integrations.mlflow.sync import publish_revisions
from sematopic.integrations.prefect import database as prefect_database
from sematopic.integrations.prefect.server import DATABASE_FILE
from sematopic.integrations.prefect.server_manager import get_prefect_home
from sematopic.pipeline.held_batches import count_held_rows, describe_held_rows
from sematopic.pipeline.revision_files import export_champion
from sematopic.utils.console import print_stderr
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.layout import REPORT_FILE
from sematopic.workspace.outputs import sync_directory
from sematopic.workspace.workspace import Workspace


def collect_garbage(
    workspace: Workspace,
    keep_count: int,
    confirm: Callable[[list[RevisionMetadata]], None],
    keep_held_batches: bool = False,
) -> list[str]:
    """Keep `keep_count` revisions (the champion, then the latest), and delete the rest and the caches.

    `confirm` receives the revisions to delete, and raises to cancel. Returns descriptions of the locations
    that may still hold deleted documents' text or terms.
    """
    settings = workspace.load_settings()
    workspace.load_history().get_revision(1)
    with workspace.acquire_lock(create_files=False):
        history = workspace.load_history()
        stored = [revision for revision in history.revisions if revision.files]
        stored.sort(key=lambda revision: (revision.number == history.state.champion, revision.number))
        expired = stored[:-keep_count]
        expired_numbers = {revision.number for revision in expired}
        for number, count in count_held_rows(history).items():
            if number in expired_numbers:
                action = (
                    "It is kept; without --yes, gc deletes it." if keep_held_batches else "gc deletes it."
                )
                print_stderr(f"{describe_held_rows(history, number, count)} {action}")
                if keep_held_batches:
                    expired = [revision for revision in expired if revision.number != number]
        confirm(expired)
        # Files are deleted before anything is written, so that this works on a full disk.
        _delete_caches(workspace)
        _delete_revisions(history, expired)
        _erase_tracking_records(workspace)
        shared_cache = dvc.collect_cache_garbage(workspace.root)
        # The exported analysis may be an expired revision's. Those of retained revisions stay in data/.
        sync_directory({}, workspace.output_directory / "stability")
        if (workspace.output_directory / REPORT_FILE).exists():
            export_champion(history, settings.report, workspace.output_directory)
        dvc.add_revisions(history)
        publish_revisions(history, settings)
        locations = (
            [f"DVC's cache {shared_cache}, which holds other data too (`dvc gc`)"] if shared_cache else []
        )
        return [
            *_describe_retained_terms(history),
            *locations,
            *_list_external_locations(workspace, settings),
        ]


def _delete_caches(workspace: Workspace) -> None:
    """Cached stage results hold cleaned texts, and do not record which documents those came from."""
    prefect_home = get_prefect_home(workspace)
    for directory in (
        workspace.store_directory,
        workspace.staging_directory,
        prefect_home / "storage",
        prefect_home / "ui",
    ):
        shutil.rmtree(directory, ignore_errors=True)
    for path in workspace.output_directory.rglob(".*.partial"):
        path.unlink()


def _delete_revisions(history: History, expired: Sequence[RevisionMetadata]) -> None:
    removed = [*expired, *(revision for revision in history.revisions if not revision.files)]
    directories = [
        directory
        for revision in removed
        for directory in (history.get_revision_directory(revision), history.get_analysis_directory(revision))
    ]
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)
    if expired:  # Until this commit, DVC can restore them through their pointer files.
        history.commit(
            history.state.champion, *(revision.model_copy(update={"files": {}}) for revision in expired)
        )
    for directory in directories:
        directory.with_suffix(".dvc").unlink(missing_ok=True)


def _erase_tracking_records(workspace: Workspace) -> None:
    retained_uids = {
        revision.uid
        for demo in (False, True)
        for revision in workspace.load_history(demo=demo).revisions
        if revision.files
    }
    backend = TrackingBackend(workspace.root)
    mlflow_database.erase_old_records(backend.database_path, backend.artifact_directory, retained_uids)
    prefect_database.erase_old_records(get_prefect_home(workspace) / DATABASE_FILE, retained_uids)


def _describe_retained_terms(history: History) -> list[str]:
    numbers = [str(revision.number) for revision in history.revisions if revision.files and revision.parent]
    if not numbers:
        return []
    return [
        f"the changes table, report and model of revision {', '.join(numbers)}, also in MLflow: "
        "no text, but the terms that topics lost and the labels of earlier topics"
    ]


def _list_external_locations(workspace: Workspace, settings: PipelineSettings) -> list[str]:
    backend = TrackingBackend(workspace.root)
    locations = [
        f"the DVC remote {url} (`dvc gc --workspace --cloud`)" for url in dvc.list_remotes(workspace.root)
    ]
    if backend.is_remote:
        locations.append(f"artifacts and labels on the MLflow tracker {backend.uri}")
    if settings.execution.store:
        locations.append(f"the store {settings.execution.store}")
    return [
        *locations,
        "labels and terms that were sent to a shared Prefect server or a webhook",
        "directories that were named with --out, exports, clones and backups of this workspace",
    ]
