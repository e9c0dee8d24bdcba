"""Synchronizes MLflow with a workspace's history. It is idempotent, and completes an interrupted attempt."""

import filecmp
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sematopic.config.pipeline import PipelineSettings
from sematopic.config.report import ReportSettings
from sematopic.errors import UnavailableError
from sematopic.integrations.dvc import fetch_revision
from sematopic.integrations.mlflow.backend import TrackingBackend
from sematopic.integrations.mlflow.database import relocate_artifact_paths
from sematopic.integrations.sqlite import truncate_journal
from sematopic.persistence.serialization import compute_digest
from sematopic.utils.process_state import override_environment, override_log_level
from sematopic.utils.redaction import redact_urls, remove_secrets
from sematopic.workspace.files import write_text
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.layout import REPORT_FILE
from sematopic.workspace.reports import read_report
from sematopic.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sematopic.evolution.robustness import Stability
    from sematopic.integrations.mlflow.experiment import Experiment

# These apply while logging, unless the user has set them.
_DEFAULT_VARIABLES = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def publish_revisions(history: History, settings: PipelineSettings) -> None:
    """Log each revision that the tracker lacks, and update statuses, model versions and the alias."""
    backend = TrackingBackend(history.root)
    relocate_artifact_paths(backend.database_path, backend.artifact_directory)
    experiment_name = backend.get_experiment_name(history, settings.tracking)
    marker_path = _get_sync_marker_path(history)
    digest = compute_digest(
        [history.state.model_dump_json(), backend.uri, backend.registry_uri, experiment_name]
    )
    is_current = marker_path.exists() and marker_path.read_bytes() == digest.encode()
    if not history.revisions or (is_current and (backend.is_remote or backend.database_path.exists())):
        return
    with _open_experiment(history, settings) as experiment:
        from sematopic.integrations.mlflow.registry import ModelRegistry

        registry = ModelRegistry(experiment.client, experiment_name)
        runs = experiment.find_revision_runs()
        for revision in history.revisions:
            run, status = runs.get(revision.uid), history.get_status(revision)
            if run is None:
                if status == "removed" or (status != "champion" and not history.verify_checksums(revision)):
                    continue  # A clone has only the revisions that it has pulled.
                run = _log_stored_revision(experiment, history, revision, settings)
            if run.data.tags.get("status") == status:
                continue
            if status == "removed":
                registry.delete_versions(run)
            elif status == "champion":
                registry.set_champion_alias(registry.register_version(revision, run))
            else:
                registry.register_version(revision, run)
            experiment.client.set_tag(run.info.run_id, "status", status)
    write_text(marker_path, digest)


def publish_experiment(
    history: History, result: RevisionMetadata, directory: Path, settings: PipelineSettings
) -> None:
    """Log the result of `dvc exp run` from `directory`. It is not a revision, and is not registered."""
    ancestry = history.get_ancestry(history.champion) if history.champion else []
    with _open_experiment(history, settings) as experiment:
        from sematopic.integrations.mlflow.revision_logging import log_revision

        may_send_report = _get_report_settings(experiment, settings) == result.report
        report = (directory / REPORT_FILE).read_bytes().decode() if may_send_report else None
        log_revision(experiment, settings.tracking, [*ancestry, result], directory, report, "experiment")


def publish_stability(
    history: History,
    revision: RevisionMetadata,
    settings: PipelineSettings,
    stability: Stability,
    render_report: Callable[[ReportSettings], str],
) -> None:
    """Log an analysis of `revision`. `render_report` is called if the stored report may not be sent."""
    _get_sync_marker_path(history).unlink(missing_ok=True)  # Someone may have deleted the revision's run.
    publish_revisions(history, settings)
    directory = history.get_analysis_directory(revision)
    with _open_experiment(history, settings) as experiment:
        from sematopic.integrations.mlflow.stability_logging import log_stability

        report_settings = _get_report_settings(experiment, settings)
        if report_settings == settings.report:
            report = (directory / REPORT_FILE).read_bytes().decode()
        else:
            report = render_report(report_settings)
        log_stability(experiment, revision, directory, settings.stability, stability, report)


def _log_stored_revision(
    experiment: Experiment, history: History, revision: RevisionMetadata, settings: PipelineSettings
) -> Any:
    from sematopic.integrations.mlflow.revision_logging import log_revision

    directory = fetch_revision(history, revision)
    report = read_report(history, revision, _get_report_settings(experiment, settings))
    run = log_revision(experiment, settings.tracking, history.get_ancestry(revision), directory, report)
    if not TrackingBackend(history.root).is_remote:
        artifact_directory = Path.from_uri(run.info.artifact_uri)
        _link_duplicates(artifact_directory / "model" / "artifacts" / "model", directory / "model")
        _link_duplicates(artifact_directory, directory)
    return run


def _link_duplicates(artifact_directory: Path, source_directory: Path) -> None:
    """Replace each artifact that equals the file of its name in `source_directory` by a hard link to it."""
    for path in list(artifact_directory.glob("*.*")):
        source_path, link_path = source_directory / path.name, path.with_name(f".{path.name}.partial")
        if source_path.is_file() and filecmp.cmp(path, source_path, shallow=False):
            with suppress(OSError):  # Not every file system has hard links.
                link_path.hardlink_to(source_path)
                link_path.replace(path)


def _get_sync_marker_path(history: History) -> Path:
    """Return the file that records what MLflow holds, so that an unchanged run need not import MLflow."""
    return Workspace(history.root).state_directory / ("published-demo" if history.demo else "published")


def _get_report_settings(experiment: Experiment, settings: PipelineSettings) -> ReportSettings:
    return settings.report if experiment.include_text else settings.report.model_copy(update={"texts": False})


@contextmanager
def _open_experiment(history: History, settings: PipelineSettings) -> Iterator[Experiment]:
    """Yield the history's experiment without unfinished runs, and translate the tracker's errors."""
    from mlflow.exceptions import MlflowException
    from requests import RequestException
    from sqlalchemy.exc import SQLAlchemyError

    from sematopic.integrations.mlflow.experiment import Experiment

    backend = TrackingBackend(history.root)
    name = backend.get_experiment_name(history, settings.tracking)
    # Given a database URL, MLflow would put artifacts under the current directory.
    artifact_location = None if backend.is_server else (backend.artifact_directory / name).as_uri()
    include_text = not backend.is_remote or settings.tracking.send_texts
    variables = {name: value for name, value in _DEFAULT_VARIABLES.items() if name not in os.environ}
    _get_sync_marker_path(history).unlink(
        missing_ok=True
    )  # If this is interrupted, the next run completes it.
    try:
        with override_environment(variables), override_log_level("mlflow", logging.ERROR):
            experiment = Experiment.get_or_create(
                backend.create_client(), name, artifact_location, include_text
            )
            experiment.delete_unfinished_runs()
            yield experiment
        if not backend.is_remote:
            truncate_journal(backend.database_path)
    except (ImportError, MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        if isinstance(error, ImportError):
            remedy = "Install the missing package (for PostgreSQL, the `postgres` extra)"
        elif backend.is_remote:
            remedy = "Start the tracker, or unset MLFLOW_TRACKING_URI"
        else:
            remedy = "Free some space if the disk is full, or move the database aside if it is damaged"
        advice = f"The results are safe. {remedy}; the next run logs what is missing."
        raise UnavailableError(
            f"Cannot log to MLflow at {redact_urls(backend.uri)}: "
            f"{remove_secrets(str(error), backend.uri)[:300]}\n{advice}",
            public_message=f"Cannot log to MLflow ({type(error).__name__}). {advice}",
        ) from None
