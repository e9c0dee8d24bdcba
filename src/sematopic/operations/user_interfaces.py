"""Serves MLflow's and Prefect's user interfaces on a workspace."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from sematopic.errors import InputError, UnavailableError
from sematopic.integrations.mlflow.backend import TrackingBackend
from sematopic.integrations.mlflow.sync import publish_revisions
from sematopic.integrations.prefect.server import LOOPBACK_HOST
from sematopic.integrations.prefect.server_manager import PrefectServerManager, close_abandoned_runs
from sematopic.utils.console import print_stderr
from sematopic.workspace.workspace import Workspace


def serve_user_interfaces(workspace: Workspace, host: str, mlflow_port: int, prefect_port: int) -> None:
    """Serve both interfaces on `host` until interrupted."""
    workspace.load_history().get_revision(1)
    for port, option in ((mlflow_port, "--mlflow-port"), (prefect_port, "--prefect-port")):
        if _is_listening(port):
            raise InputError(f"Port {port} is in use. Choose another with {option}.")
    if not workspace.is_locked():
        with workspace.acquire_lock():
            close_abandoned_runs(workspace)
            publish_revisions(workspace.load_history(), workspace.load_settings())
    with (
        PrefectServerManager(workspace, "ui", prefect_port, host) as manager,
        _serve_mlflow(workspace, host, mlflow_port) as mlflow_url,
        manager.connect_client(),
    ):
        prefect_url = manager.api_url.removesuffix("/api")
        print_stderr(f"MLflow:  {mlflow_url}\nPrefect: {prefect_url}\nCtrl-C stops them.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)


@contextmanager
def _serve_mlflow(workspace: Workspace, host: str, port: int) -> Iterator[str]:
    """Yield the URL of the workspace's runs in MLflow. A server is started unless the tracker is one."""
    backend = TrackingBackend(workspace.root)
    if backend.is_server:
        yield backend.uri
        return
    experiment_name = backend.get_experiment_name(
        workspace.load_history(), workspace.load_settings().tracking
    )
    experiment = backend.create_client().get_experiment_by_name(experiment_name)
    log_path = workspace.state_directory / "mlflow.log"
    # The URI can hold a password, and other users can read a process's arguments.
    variables = {"MLFLOW_BACKEND_STORE_URI": backend.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", host, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", backend.artifact_directory.as_uri()]
    with log_path.open("w") as log_file:
        server = psutil.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *options],
            env=os.environ | variables,
            stdout=log_file,
            stderr=subprocess.STDOUT,
        )
    try:
        while not _is_listening(port):
            if server.poll() is not None:
                raise UnavailableError(f"MLflow's server did not start. See {log_path}.")
            time.sleep(0.1)
        # MLflow's home page is about language models, and is several clicks from the runs.
        url = f"http://{LOOPBACK_HOST}:{port}"
        if experiment:
            url += f"/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
        yield url
    finally:
        with suppress(psutil.NoSuchProcess):
            processes = [*server.children(recursive=True), server]
            for process in processes:
                process.kill()
            psutil.wait_procs(processes, timeout=5)


def _is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((LOOPBACK_HOST, port)) == 0
