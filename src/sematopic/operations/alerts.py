"""Muting of alerts, which is saved as `alerts.muted` in params.yaml."""

from collections.abc import Sequence

from sematopic.errors import InputError
from sematopic.pipeline.revision_files import load_table
from sematopic.workspace.workspace import Workspace


def mute_alerts(workspace: Workspace, alert_ids: Sequence[str]) -> None:
    """Add `alert_ids` to the muted alerts. Each must be an alert of a revision whose files are present."""
    history = workspace.load_history()
    champion = history.get_revision()
    unknown_ids = set(alert_ids) - set(workspace.load_settings().alerts.muted)
    # The webhook may have reported an alert that the champion no longer lists.
    for revision in (champion, *reversed(history.revisions)):
        if unknown_ids and (
            revision is champion
            or ("alerts.parquet" in revision.files and history.verify_checksums(revision))
        ):
            unknown_ids -= set(load_table(history, revision, "alerts", ["alert_id"])["alert_id"])
    if unknown_ids:
        raise InputError(f"There is no alert {min(unknown_ids)}. `sematopic alerts` lists them.")
    with workspace.acquire_lock():
        muted_ids = workspace.load_settings().alerts.muted
        workspace.save_settings({"alerts.muted": list(dict.fromkeys([*muted_ids, *alert_ids]))})


def unmute_alerts(workspace: Workspace, alert_ids: Sequence[str]) -> None:
    """Remove `alert_ids` from the muted alerts."""
    if unknown_ids := set(alert_ids) - set(workspace.load_settings().alerts.muted):
        raise InputError(
            f"The alert {min(unknown_ids)} is not muted. `sematopic alerts` lists those that are."
        )
    with workspace.acquire_lock():
        muted_ids = workspace.load_settings().alerts.muted
        workspace.save_settings(
            {"alerts.muted": [alert_id for alert_id in muted_ids if alert_id not in alert_ids]}
        )
