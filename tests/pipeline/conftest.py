"""Fixtures that run the command line as a subprocess, and two workspaces that tests share and copy."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import psutil
import pytest

import sematopic.integrations  # noqa: F401  Disables MLflow's telemetry in the test process too.

CLI_MODULE = "sematopic.cli"
# Installed as sitecustomize.py: records each host that a Python process resolves or connects to.
NETWORK_AUDIT_HOOK = """
import os, sys
def record_host(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with open(os.environ["HOST_LOG_PATH"], "a") as file:
        print(host.decode() if isinstance(host, bytes) else host, file=file)
sys.addaudithook(record_host)
"""


@dataclass
class WorkspaceDriver:
    """Runs commands in the workspace at `root`, and reads its files and databases."""

    root: Path

    def build_environment(self, **variables):
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_", "PREFECT_"))
        }
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        git_identity = {
            f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
        }
        return inherited | git_identity | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"} | variables

    def run_command(self, *command, status=0, input="", **environment):
        """Run `command`, and assert that it exits with `status` and prints no traceback."""
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env=self.build_environment(**environment),
            input=input,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def run_cli(self, *arguments, **options):
        return self.run_command(sys.executable, "-m", CLI_MODULE, *arguments, **options)

    def run_dvc(self, *arguments, **options):
        return self.run_command(sys.executable, "-m", "dvc", *arguments, **options).stdout

    def commit_to_git(self):
        self.run_command("git", "init", "-q")
        self.run_cli("init")
        self.run_command("git", "add", ".")
        self.run_command("git", "commit", "-qm", "Track the workspace")

    @contextmanager
    def start_process(self, *arguments, module=CLI_MODULE, log="process", **environment):
        """Run `python -m module` in the background. `read_log(log)` returns its output."""
        with (self.root / f"{log}.log").open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                cwd=self.root,
                env=self.build_environment(**environment),
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        try:
            yield process
        finally:
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.terminate()
            process.wait(120)
            for child in psutil.wait_procs(children, timeout=20)[1] if module == CLI_MODULE else children:
                if child.is_running():
                    child.kill()

    def read_log(self, log="process"):
        return (self.root / f"{log}.log").read_text()

    def wait_until(self, condition, timeout=200):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, self.read_log()
            time.sleep(0.02)

    def list_processes(self):
        """Return the live processes that a command in this workspace started."""
        candidates = psutil.Process().children(recursive=True) + [
            process
            for process in psutil.process_iter(["cmdline"])
            if str(self.root) in " ".join(process.info["cmdline"] or [])
        ]
        return [
            process
            for process in candidates
            if process.as_dict(["cwd"], ad_value="")["cwd"] == str(self.root)
        ]

    def copy_to(self, directory):
        return WorkspaceDriver(Path(shutil.copytree(self.root, directory / "copy")))

    def write_corpus(self, frame, name="corpus.csv"):
        frame.to_csv(self.root / name, index=False)

    def read_table(self, name, directory="out"):
        return pd.read_parquet(self.root / directory / f"{name}.parquet")

    def read_history(self):
        return json.loads((self.root / "data" / "history.json").read_text())

    def query_prefect(self, query):
        with closing(sqlite3.connect(self.root / ".sematopic" / "prefect" / "prefect.db")) as database:
            return database.execute(query).fetchall()

    def get_last_task_states(self):
        """Return {task run name: state name} for the last flow run."""
        last_run = "SELECT id FROM flow_run ORDER BY created DESC LIMIT 1"
        query = f"SELECT name, state_name FROM task_run WHERE flow_run_id = ({last_run})"
        return dict(self.query_prefect(query))

    @property
    def tracking_uri(self):
        return f"sqlite:///{self.root.as_posix()}/mlruns/mlflow.db"

    def create_mlflow_client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.tracking_uri, self.tracking_uri)

    def search_runs(self, query=""):
        client = self.create_mlflow_client()
        return client.search_runs([client.get_experiment_by_name("sematopic").experiment_id], query)

    def get_logged_trials(self, revision):
        """Return the sorted (cluster, k, alpha, beta, c_v) tuples that MLflow holds for `revision`."""
        client, trials = self.create_mlflow_client(), []
        for run in self.search_runs(f"tags.kind = 'cluster' AND tags.revision = '{revision}'"):
            histories = [
                sorted(client.get_metric_history(run.info.run_id, f"trial_{key}"), key=lambda item: item.step)
                for key in ("k", "alpha", "beta", "c_v")
            ]
            trials += [
                (int(run.data.params["cluster"]), *(metric.value for metric in step))
                for step in zip(*histories, strict=True)
            ]
        return sorted(trials)

    def get_registry_champion(self):
        version = self.create_mlflow_client().get_model_version_by_alias("sematopic", "champion")
        return int(version.tags["revision"])

    def find_files_containing(self, text):
        """Return the relative paths of files that contain `text`, also inside Parquet or Zstandard data."""
        from compression import zstd

        paths = []
        for path in filter(Path.is_file, self.root.rglob("*")):
            content = path.read_bytes()
            if content.startswith(b"PAR1"):
                content = pd.read_parquet(path).to_csv().encode()
            elif content.startswith(b"\x28\xb5\x2f\xfd"):
                content = zstd.decompress(content)
            if text.encode() in content:
                paths.append(path.relative_to(self.root).as_posix())
        return paths


@pytest.fixture
def empty_workspace(tmp_path):
    (tmp_path / "empty").mkdir()
    return WorkspaceDriver(tmp_path / "empty")


@pytest.fixture(scope="session")
def first_workspace(tmp_path_factory, corpus, fitted):
    """A workspace with one revision of `corpus`. The `fitted` fixture has downloaded the models."""
    workspace = WorkspaceDriver(tmp_path_factory.mktemp("first"))
    audit_directory = tmp_path_factory.mktemp("audit")
    (audit_directory / "sitecustomize.py").write_text(NETWORK_AUDIT_HOOK)
    python_path = os.pathsep.join(filter(None, [str(audit_directory), os.environ.get("PYTHONPATH")]))
    host_log = audit_directory / "hosts"
    workspace.write_corpus(corpus)
    workspace.result = workspace.run_cli(
        "run", "corpus.csv", PYTHONPATH=python_path, HOST_LOG_PATH=str(host_log)
    )
    workspace.leaked_processes = workspace.list_processes()
    workspace.contacted_hosts = set(host_log.read_text().split())
    return workspace


@pytest.fixture(scope="session")
def updated_corpus(corpus, make_corpus):
    """`corpus` without its first document, and with a new subject."""
    return pd.concat([corpus[1:], make_corpus(["medicine"])], ignore_index=True)


@pytest.fixture(scope="session")
def second_workspace(tmp_path_factory, first_workspace, updated_corpus, serve_webhook):
    """A copy of `first_workspace`, with a second revision of `updated_corpus`."""
    workspace = first_workspace.copy_to(tmp_path_factory.mktemp("second"))
    workspace.write_corpus(updated_corpus)
    with serve_webhook() as (url, workspace.received_events):
        workspace.result = workspace.run_cli("run", SEMATOPIC_WEBHOOK=url)
    return workspace


@pytest.fixture(scope="session")
def serve_http():
    @contextmanager
    def serve_handler(handler):
        silent_handler = type("SilentHandler", (handler,), {"log_message": lambda *_: None})
        with HTTPServer(("127.0.0.1", 0), silent_handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    return serve_handler


@pytest.fixture(scope="session")
def serve_webhook(serve_http):
    @contextmanager
    def record_events():
        received_events = []

        class WebhookHandler(BaseHTTPRequestHandler):
            def do_POST(self):
                received_events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(204)
                self.end_headers()

        with serve_http(WebhookHandler) as address:
            yield f"http://{address}/hook", received_events

    return record_events


@pytest.fixture
def find_free_port():
    def find_port():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find_port


@pytest.fixture(scope="session")
def assert_same_tables():
    def compare_tables(workspace, model, directory="out"):
        options = {"double_precision": 15, "date_format": "iso"}
        for name in ("clusters", "topics", "documents", "trials"):
            expected = getattr(model, f"{name}_")
            actual = workspace.read_table(name, directory)[expected.columns]
            assert actual.to_json(**options) == expected.to_json(**options), name

    return compare_tables
