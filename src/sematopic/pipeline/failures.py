"""Reports a failed run to the webhook."""

from contextlib import suppress

from sematopic.config.services import NotifySettings
from sematopic.errors import SemaTopicError
from sematopic.integrations.webhook import notify_failure
from sematopic.pipeline.run_plan import RunRequest
from sematopic.workspace.workspace import Workspace


def report_failure(request: RunRequest, error: BaseException) -> None:
    """Send a `failed` event for `request`, even if its settings are what failed."""
    workspace, settings = Workspace(request.workspace.resolve()), NotifySettings()
    with suppress(SemaTopicError, OSError):
        settings = workspace.load_settings(request.overrides).notify
    notify_failure(workspace, settings, error)
