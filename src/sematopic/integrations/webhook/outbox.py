"""The events that the webhook has not accepted yet, as files in the workspace. Every run sends them."""

import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock
from pydantic import ValidationError

from sematopic.config.services import NotifySettings
from sematopic.errors import UnavailableError
from sematopic.integrations.redacted_errors import get_public_message
from sematopic.integrations.webhook.events import (
    Event,
    build_alerts_event,
    build_revision_event,
    read_new_alerts,
)
from sematopic.persistence.serialization import compute_digest
from sematopic.utils.console import print_stderr
from sematopic.workspace.files import write_text
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.workspace import Workspace


def expect_revision(workspace: Workspace, settings: NotifySettings, history: History) -> None:
    """Record, before its commit, that the next revision's events are due, so that a crash loses none."""
    if _get_url(settings):
        name = f"{'demo' if history.demo else 'user'}-{len(history.revisions) + 1}.expected"
        write_text(_get_outbox_directory(workspace) / name, "")


def send_pending_events(workspace: Workspace, settings: NotifySettings) -> None:
    """Send the events of new revisions and those that earlier runs could not. The caller holds the lock.

    A webhook that is unavailable is reported, and raises no error.
    """
    directory = _get_outbox_directory(workspace)
    for marker_path in sorted(directory.glob("*.expected"), key=_get_modification_time):
        history_name, _, number = marker_path.stem.partition("-")
        history = workspace.load_history(demo=history_name == "demo")
        if int(number) <= len(history.revisions):
            _store_revision_events(directory, history, history.get_revision(int(number)), settings)
        marker_path.unlink()
    _flush_outbox(workspace, settings)


def notify_failure(workspace: Workspace, settings: NotifySettings, error: BaseException) -> None:
    """Send a `failed` event with the public message of `error`. No lock is required."""
    if not (url := _get_url(settings)):
        return
    event = Event(id=uuid4().hex, kind="failed", text=f"The run failed. {get_public_message(error)}")
    # A failure that repeats while the webhook is down replaces its earlier event.
    path = _get_outbox_directory(workspace) / f"failed-{compute_digest(event.text)[:16]}.json"
    if workspace.root.is_dir():  # Bad input to a first run creates no workspace.
        with suppress(OSError, UnavailableError):  # A full disk may be what failed.
            workspace.create_directories()
            write_text(path, event.model_dump_json())
            _flush_outbox(workspace, settings)
            return
    _send_event(url, workspace, event)


def _store_revision_events(
    outbox_directory: Path, history: History, revision: RevisionMetadata, settings: NotifySettings
) -> None:
    directory = history.get_revision_directory(revision)
    # A held revision's successor finds the same alerts again, so the reported ones are recorded.
    keys_path = outbox_directory / "reported-alerts.txt"
    reported_keys = set(keys_path.read_text(encoding="utf-8").splitlines() if keys_path.exists() else ())
    alerts = {key: alert for key, alert in read_new_alerts(directory).items() if key not in reported_keys}
    events = [build_revision_event(revision, directory)]
    if alerts:
        events.append(build_alerts_event(revision, directory, list(alerts.values()), settings.send_texts))
    for event in filter(None, events):
        write_text(outbox_directory / f"{event.id}.json", event.model_dump_json())
    if alerts:
        write_text(keys_path, "\n".join(sorted(reported_keys | alerts.keys())))


def _flush_outbox(workspace: Workspace, settings: NotifySettings) -> None:
    """Send the stored events, oldest first, and stop at the first that has to be tried again."""
    directory, url = _get_outbox_directory(workspace), _get_url(settings)
    if not (url and any(directory.glob("*.json"))):
        return
    with FileLock(directory / "lock"):
        for path in sorted(directory.glob("*.json"), key=_get_modification_time):
            with suppress(ValidationError):
                if not _send_event(url, workspace, Event.model_validate_json(path.read_bytes())):
                    return
            path.unlink()


def _send_event(url: str, workspace: Workspace, event: Event) -> bool:
    """Post `event`, and return False if it has to be tried again."""
    from sematopic.integrations.webhook.delivery import DeliveryError, post_event

    try:
        post_event(url, workspace.root.name, event)
    except DeliveryError as error:
        consequence = "It is dropped" if error.is_permanent else "The next run sends it again"
        print_stderr(f"The webhook did not accept the `{event.kind}` event ({error}). {consequence}.")
        return error.is_permanent
    return True


def _get_url(settings: NotifySettings) -> str | None:
    return os.environ.get("SEMATOPIC_WEBHOOK") or settings.webhook


def _get_outbox_directory(workspace: Workspace) -> Path:
    return workspace.state_directory / "outbox"


def _get_modification_time(path: Path) -> int:
    return path.stat().st_mtime_ns
