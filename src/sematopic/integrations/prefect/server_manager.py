"""Connects to the Prefect server of a workspace's flows: the configured one, or else the workspace's own."""

import hashlib
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Self

from sematopic.errors import UnavailableError
from sematopic.integrations.prefect import server
from sematopic.utils.process_state import override_environment, override_log_level
from sematopic.utils.redaction import redact_urls
from sematopic.workspace.workspace import Workspace

_FLUSH_TIMEOUT_SECONDS = 20
_UNFINISHED_STATES = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_FINISHED_STATES = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}


def get_prefect_home(workspace: Workspace) -> Path:
    return workspace.state_directory / "prefect"


class PrefectServerManager:
    """A context manager that runs the workspace's own server, unless another is configured.

    Entering returns at once: the server starts in the background while the caller imports Prefect.
    """

    def __init__(
        self,
        workspace: Workspace,
        role: Literal["run", "schedule", "ui"],
        port: int = 0,
        host: str = server.LOOPBACK_HOST,
    ) -> None:
        self._workspace = workspace
        self._home = get_prefect_home(workspace)
        self._log_path = self._home / "server.log"
        self._server_arguments = [str(self._home), role, host, str(port)]
        self._process: subprocess.Popen[str] | None = None
        self.api_url = ""
        # Distinguishes this workspace's runs from others' on a shared server.
        digest = hashlib.sha256(f"{socket.gethostname()}{workspace.root}".encode()).hexdigest()
        self.label = f"workspace-{digest[:8]}"

    def __enter__(self) -> Self:
        self._home.mkdir(parents=True, exist_ok=True)
        # Reading a Prefect profile takes a slow import, so `connect_client` checks for one later.
        if not os.environ.get("PREFECT_API_URL"):
            with self._log_path.open("w") as log_file:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", server.__name__, *self._server_arguments],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log_file,
                    text=True,
                    start_new_session=True,  # The server must outlive a Ctrl-C long enough to record it.
                )
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.communicate()

    @contextmanager
    def connect_client(self) -> Iterator[Any]:
        """Wait for the server, point Prefect's settings at it within the block, and yield a client."""
        from prefect import get_client
        from prefect.exceptions import PrefectHTTPStatusError
        from prefect.settings import temporary_settings

        self.api_url = self._resolve_api_url()
        settings: dict[Any, Any] = {
            "api.url": self.api_url,
            "home": self._home,
            "results.local_storage_path": self._home / "storage",
        }
        with ExitStack() as stack:
            stack.enter_context(temporary_settings(settings))
            stack.enter_context(override_environment(self._build_environment()))
            if console_handler := logging.getHandlerByName("console"):
                level = os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"].upper()
                stack.enter_context(override_log_level(console_handler, level))
            client = stack.enter_context(get_client(sync_client=True))
            if error := client.api_healthcheck():
                remedy = "Start it, or unset PREFECT_API_URL."
                raise UnavailableError(
                    redact_urls(f"Cannot reach Prefect at {self.api_url} ({error}). {remedy}"),
                    public_message=f"Cannot reach the Prefect API. {remedy}",
                )
            try:
                yield client
            except PrefectHTTPStatusError as error:
                cause = (
                    f"The Prefect API returned HTTP {error.response.status_code}. "
                    "Committed revisions are unaffected."
                )
                remedy = (
                    f"Free some space if the disk is full, or else see {self._log_path}."
                    if self._process
                    else "Check the server's log, then run again."
                )
                raise UnavailableError(f"{cause} {remedy}", public_message=cause) from error
            finally:
                _flush_events()

    @contextmanager
    def supervise_flow_run(self) -> Iterator[None]:
        """Connect for one flow run, and leave no run unfinished. The caller holds the workspace's lock."""
        from sematopic.integrations.prefect.monitor import monitor_tasks

        # The marker survives a killed process, and tells the next one to close its runs.
        marker_path = _get_marker_path(self._workspace)
        with self.connect_client() as client, monitor_tasks() as monitor:
            if marker_path.exists():
                self.mark_crashed(client)
            marker_path.touch()
            try:
                yield
            except BaseException:
                with suppress(Exception):  # The server may be what failed.
                    self._wait_for_task_runs(client, monitor.flow_run_id, monitor.count_finished_tasks())
                    self.mark_crashed(client)
                raise
            marker_path.unlink()

    def mark_crashed(self, client: Any, deployment_id: object = None) -> None:
        """Set the unfinished runs of a deployment, or else of this workspace's commands, to `Crashed`.

        The caller holds the lock that excludes other such runs.
        """
        from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
        from prefect.states import Crashed

        criteria: Mapping[str, Any]
        if deployment_id:
            criteria = {"deployment_id": {"any_": [deployment_id]}}
        else:
            # The workspace's own server has no foreign runs, and the label changes if the workspace moves.
            name_filter = {} if self._process else {"name": {"like_": self.label}}
            criteria = {"deployment_id": {"is_null_": True}, **name_filter}
        crashed: Any = Crashed(message="The process was stopped before the run finished.")
        while task_runs := client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate(criteria),
            task_run_filter=TaskRunFilter.model_validate({"state": _UNFINISHED_STATES}),
        ):
            for run in task_runs:
                client.set_task_run_state(run.id, crashed.fresh_copy(), force=True)
        flow_run_filter = FlowRunFilter.model_validate({**criteria, "state": _UNFINISHED_STATES})
        for run in client.read_flow_runs(flow_run_filter=flow_run_filter):
            client.set_flow_run_state(run.id, crashed.fresh_copy(), force=True)

    def _resolve_api_url(self) -> str:
        from prefect.settings import get_current_settings

        configured_url = os.environ.get("PREFECT_API_URL") or get_current_settings().api.url
        if self._process and configured_url:
            self._process.kill()
            self._process.communicate()
            self._process = None
        if not (self._process and self._process.stdout):
            return str(configured_url)
        if own_url := self._process.stdout.readline().strip():
            return own_url
        raise UnavailableError(
            f"Prefect's server did not start; see {self._log_path}. Free some space if the disk is full. "
            f"If its database is damaged, delete {self._home}: only the list of runs is lost.",
            public_message="Prefect's server did not start. Free some space if the disk is full.",
        )

    def _build_environment(self) -> dict[str, str]:
        """Return variables for this process and those that it starts: Dask workers and deployment runs."""
        console_level = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"
        variables = {console_level: os.environ.get(console_level, "CRITICAL")}
        if self._process:
            proxy_exceptions = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
            variables["no_proxy"] = ",".join(filter(None, [proxy_exceptions, server.LOOPBACK_HOST]))
        return variables

    def _wait_for_task_runs(self, client: Any, flow_run_id: str | None, task_count: int) -> None:
        """Wait until the server has recorded `task_count` finished task runs. It does so in batches."""
        _flush_events()
        query = {"task_runs": {"flow_run_id": {"any_": [flow_run_id]}, "state": _FINISHED_STATES}}
        deadline = time.monotonic() + _FLUSH_TIMEOUT_SECONDS
        while self._process and flow_run_id and time.monotonic() < deadline:
            if client.request("POST", "/task_runs/count", json=query).json() >= task_count:
                return
            time.sleep(0.03)


def close_abandoned_runs(workspace: Workspace) -> None:
    """Mark the runs that a killed command left unfinished as crashed. The caller holds the lock."""
    if _get_marker_path(workspace).exists():
        with PrefectServerManager(workspace, "run") as manager, manager.connect_client() as client:
            manager.mark_crashed(client)
        _get_marker_path(workspace).unlink()


def _get_marker_path(workspace: Workspace) -> Path:
    return workspace.state_directory / "unfinished"


def _flush_events() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=_FLUSH_TIMEOUT_SECONDS)
    APILogWorker.drain_all(timeout=_FLUSH_TIMEOUT_SECONDS)
