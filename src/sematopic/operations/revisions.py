"""Operations that read no corpus: initialize a workspace, promote a revision, restore a revision."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sematopic.config.pipeline import flatten_settings
from sematopic.errors import InputError
from sematopic.integrations import dvc
from sematopic.integrations.mlflow.sync import publish_revisions
from sematopic.pipeline.corpus_assembly import count_row_changes
from sematopic.pipeline.revision_files import export_champion, list_output_files, load_corpus
from sematopic.pipeline.run_plan import RunOutcome
from sematopic.pipeline.saved_settings import save_base_corpus
from sematopic.utils.console import print_stderr
from sematopic.utils.redaction import redact_urls
from sematopic.workspace.corpus_files import export_corpus_table, is_export_of
from sematopic.workspace.files import create_private_directory, get_checksum
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.layout import CORPUS_FILE
from sematopic.workspace.outputs import create_overwrite_error, resolve_output_directory, sync_directory
from sematopic.workspace.workspace import Workspace


def initialize_workspace(workspace: Workspace, overrides: Mapping[str, Any], remote: str | None) -> None:
    """Create the workspace's files, save `overrides` in params.yaml, and set DVC's default `remote`."""
    saved_values = flatten_settings(workspace.load_settings())
    new_values = flatten_settings(workspace.load_settings(overrides))
    for value in (remote, *(value for key, value in new_values.items() if value != saved_values[key])):
        if isinstance(value, str) and "://" in value and redact_urls(value) != value:
            raise InputError(
                f"{redact_urls(value)} holds credentials, and the workspace's files are meant for git. "
                "Pass them through the environment, or give the URL to each `sematopic run`."
            )
    with workspace.acquire_lock():
        workspace.save_settings(overrides)
        dvc.initialize_project(workspace.root)
        if remote and "://" in remote:
            dvc.add_remote(workspace.root, remote)
            if instruction := dvc.describe_missing_plugin(remote):
                print_stderr(instruction)
        elif remote:
            create_private_directory(Path(remote))
            dvc.add_remote(workspace.root, str(Path(remote).resolve()))


def promote_revision(workspace: Workspace, output_directory: Path | None, number: int) -> RunOutcome:
    """Make revision `number` the champion, regardless of the quality gate."""
    output_directory = resolve_output_directory(workspace, output_directory)
    workspace.load_history().get_revision(number)
    with workspace.acquire_lock():
        history, settings = workspace.load_history(), workspace.load_settings()
        revision, previous_champion = history.get_revision(number), history.champion
        table, row_changes = load_corpus(history, revision), None
        # A damaged champion must not prevent the rollback that replaces it.
        if previous_champion and history.verify_checksums(previous_champion):
            row_changes = count_row_changes(load_corpus(history, previous_champion), table)
        history.promote_revision(revision)
        # params.yaml follows the champion's corpus, unless the user has since named another in it.
        previous_base = previous_champion.base_corpus if previous_champion else None
        is_following = previous_base and settings.corpus.path in (previous_base.path, None)
        if revision.base_corpus and is_following:
            save_base_corpus(workspace, revision.base_corpus)
        export_champion(history, settings.report, output_directory)
        publish_revisions(history, settings)
    return RunOutcome(history.get_revision(), output_directory, True, number, row_changes)


def restore_revision(workspace: Workspace, output_directory: Path, number: int) -> RevisionMetadata:
    """Write the outputs and the corpus of revision `number` to `output_directory`."""
    output_directory = resolve_output_directory(workspace, output_directory)
    workspace.load_history().get_revision(number)
    with workspace.acquire_lock():
        history, corpus_path = workspace.load_history(), output_directory / CORPUS_FILE
        revision = history.get_revision(number)
        if os.path.lexists(corpus_path) and not _is_restored_corpus(history, corpus_path):
            raise create_overwrite_error(corpus_path)
        includes_texts = revision.report.texts and workspace.load_settings().report.texts
        report_settings = revision.report.model_copy(update={"texts": includes_texts})
        sync_directory(list_output_files(history, revision, report_settings), output_directory)
        export_corpus_table(history.get_revision_directory(revision) / CORPUS_FILE, corpus_path)
    return revision


def _is_restored_corpus(history: History, path: Path) -> bool:
    """Return whether a revision holds the table at `path`, so that replacing it loses nothing."""
    if get_checksum(path) in {revision.files.get(CORPUS_FILE, "") for revision in history.revisions}:
        return True
    directories = (history.get_revision_directory(revision) / CORPUS_FILE for revision in history.revisions)
    return any(is_export_of(path, directory) for directory in directories if directory.is_dir())
