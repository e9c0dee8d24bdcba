"""Serves the `create_revision` flow as a Prefect deployment."""

import json
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from sematopic.errors import InputError, SettingsError
from sematopic.integrations.prefect.parameters import PRIVATE_OVERRIDES_VARIABLE, split_overrides
from sematopic.integrations.prefect.server_manager import PrefectServerManager
from sematopic.operations.flow_runner import build_revision_parameters
from sematopic.pipeline.run_plan import RunRequest
from sematopic.utils.console import print_stderr
from sematopic.utils.process_state import override_environment
from sematopic.workspace.outputs import resolve_output_directory
from sematopic.workspace.workspace import Workspace

_POLL_INTERVAL_SECONDS = 5


def serve_schedule(request: RunRequest, cron: str | None) -> None:
    """Run `request` on the `cron` schedule, and whenever a run is started in Prefect, until interrupted."""
    workspace = Workspace.from_directory(request.workspace)
    settings = workspace.load_settings(request.overrides)
    resolve_output_directory(workspace, request.output_directory)
    schedules = [_parse_schedule(cron, settings.schedule.timezone)] if cron else []
    workspace.create_directories()
    try:
        lock = FileLock(workspace.state_directory / "schedule.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"A schedule is already serving {workspace.root}. Stop it first.") from None
    private_overrides = json.dumps(split_overrides(request.overrides)[1], default=str)
    with lock, PrefectServerManager(workspace, "schedule") as manager:
        from prefect import serve
        from prefect.types.entrypoint import EntrypointType

        from sematopic.flows.create_revision import create_revision

        with (
            manager.connect_client() as client,
            override_environment({PRIVATE_OVERRIDES_VARIABLE: private_overrides}),
        ):
            deployment: Any = create_revision.to_deployment(
                manager.label,
                schedules=schedules,
                parameters=build_revision_parameters(request),
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployment_id = deployment.apply()
            manager.mark_crashed(client, deployment_id)
            trigger = f'"{cron}" ({settings.schedule.timezone})' if cron else "runs on request"
            print_stderr(f"Serving {trigger} through Prefect at {manager.api_url}. Ctrl-C stops it.")
            try:
                serve(deployment, limit=1, print_starting_message=False, query_seconds=_POLL_INTERVAL_SECONDS)
            finally:
                manager.mark_crashed(client, deployment_id)


def _parse_schedule(cron: str, timezone: str) -> Any:
    from prefect.client.schemas.schedules import CronSchedule

    try:
        return CronSchedule(cron=cron, timezone=timezone)
    except ValidationError:
        raise SettingsError(
            f'Cannot use the schedule "{cron}" in the time zone {timezone}. '
            'Give five cron fields, as in "0 6 * * *", and a schedule.timezone such as Europe/London.'
        ) from None
