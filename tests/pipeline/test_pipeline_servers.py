"""The pipeline with long-running servers: its schedule, the user interfaces, MLflow and PostgreSQL."""

import json
import logging
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
import requests

from sematopic.errors import InputError
from sematopic.operations.run import run_pipeline
from sematopic.pipeline.run_plan import RunRequest
from sematopic.report.data_blocks import decode_blocks


def is_responding(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=60).ok
    return False


def test_schedule_retries_a_failure_and_serves_a_run_with_other_parameters(
    first_workspace, updated_corpus, tmp_path, serve_webhook
):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.write_corpus(updated_corpus, "next.csv")
    # Reading this corpus fails with an error that quotes the cell.
    workspace.write_corpus(updated_corpus.assign(id="ann@example.org"), "invalid.csv")
    options = ["--id-column", "id", "--set", "schedule.retries=1", "--set", "schedule.retry_delay=0"]

    with (
        serve_webhook() as (url, events),
        workspace.start_process(
            "schedule", "invalid.csv", "--cron", "* * * * * */2", *options, "--set", f"notify.webhook={url}"
        ) as process,
    ):
        workspace.wait_until(lambda: "A run begins" in workspace.read_log())
        [api_url] = re.findall(r"http://\S+/api", workspace.read_log())
        [deployment] = requests.post(f"{api_url}/deployments/filter", json={}, timeout=60).json()
        deployment_url = f"{api_url}/deployments/{deployment['id']}"
        requests.post(f"{deployment_url}/pause_deployment", timeout=60).raise_for_status()
        for (run_id,) in workspace.query_prefect("SELECT id FROM flow_run WHERE state_type = 'SCHEDULED'"):
            requests.delete(f"{api_url}/flow_runs/{run_id}", timeout=60)
        assert "already serving" in workspace.run_cli("schedule", status=2).stderr
        # Prefect's UI sends this request for a custom run.
        body = {"parameters": {"corpus": "next.csv"}}
        requests.post(f"{deployment_url}/create_flow_run", json=body, timeout=60).raise_for_status()
        completed = "SELECT id FROM flow_run WHERE name = 'revision 2' AND state_name = 'Completed'"
        workspace.wait_until(lambda: workspace.query_prefect(completed))
        process.send_signal(signal.SIGTERM)
        process.wait(120)
        workspace.wait_until(lambda: not workspace.list_processes(), 30)

    runs = workspace.query_prefect(
        "SELECT state_name, run_count, auto_scheduled, start_time, end_time FROM flow_run "
        "WHERE deployment_id IS NOT NULL AND start_time IS NOT NULL ORDER BY start_time"
    )
    assert runs[0][:3] == ("Failed", 2, 1)
    assert all(earlier[4] <= later[3] for earlier, later in pairwise(runs))
    assert events[0]["event"] == "failed"
    assert "new_topics" in [event["event"] for event in events]
    assert "ann@example.org" not in str(events)
    assert sorted(workspace.find_files_containing("ann@example.org")) == ["invalid.csv", "process.log"]
    assert workspace.find_files_containing(url) == []
    assert (workspace.get_registry_champion(), len(workspace.read_history()["revisions"])) == (2, 2)


def test_invalid_cron_expression_is_refused(empty_workspace):
    assert "five cron fields" in empty_workspace.run_cli("schedule", "--cron", "daily", status=2).stderr


def test_failed_flow_run_restores_process_state_and_raises_the_original_error(first_workspace, tmp_path):
    from prefect import get_client  # noqa: F401  Prefect configures logging when it is imported.
    from prefect.settings import get_current_settings

    def get_process_state():
        variables = {
            name: value for name, value in os.environ.items() if name.startswith(("PREFECT", "MLFLOW", "no_"))
        }
        return variables, get_current_settings(), [handler.level for handler in logging.getLogger().handlers]

    workspace, state = first_workspace.copy_to(tmp_path), get_process_state()
    request = RunRequest(workspace=workspace.root, overrides={"checks.min_documents": 1000}, fresh=True)

    with pytest.raises(InputError, match=r"at least 1,?000 distinct"):
        run_pipeline(request)

    assert get_process_state() == state
    assert workspace.get_last_task_states() == {"check corpus": "Failed"}
    [(parameters,)] = workspace.query_prefect("SELECT parameters FROM flow_run WHERE state_name = 'Failed'")
    assert json.loads(parameters)["overrides"] == request.overrides


@pytest.mark.slow
def test_ui_serves_both_interfaces_under_localhost(first_workspace, tmp_path, find_free_port):
    workspace, mlflow_port, prefect_port = (
        first_workspace.copy_to(tmp_path),
        find_free_port(),
        find_free_port(),
    )
    mlflow_url, prefect_url = f"http://localhost:{mlflow_port}", f"http://localhost:{prefect_port}"

    with workspace.start_process(
        "ui", "--mlflow-port", mlflow_port, "--prefect-port", prefect_port
    ) as process:
        workspace.wait_until(lambda: "Ctrl-C" in workspace.read_log())
        models = requests.get(f"{mlflow_url}/api/2.0/mlflow/registered-models/search", timeout=120).json()
        api_path = requests.get(f"{prefect_url}/ui-settings", timeout=60).json()["api_url"]
        runs = requests.post(f"{prefect_url}{api_path}/flow_runs/filter", json={}, timeout=60).json()
        page = requests.get(prefect_url, headers={"Accept": "text/html"}, timeout=60)
        foreign_host = requests.get(
            f"{prefect_url}/api/health", headers={"Host": "other.example"}, timeout=60
        )
        process.terminate()
        assert process.wait(60) == 0

    assert [model["name"] for model in models["registered_models"]] == ["sematopic"]
    assert [run["state_name"] for run in runs] == ["Completed"]
    assert "<html" in page.text
    assert foreign_host.status_code == 400
    assert workspace.list_processes() == []


@pytest.mark.slow
def test_mlflow_serves_the_same_assignments(first_workspace, fitted, corpus, tmp_path, find_free_port):
    workspace, port, texts = first_workspace.copy_to(tmp_path), find_free_port(), corpus.text[::30].tolist()
    command = [
        "models",
        "serve",
        "-m",
        "models:/sematopic@champion",
        "--env-manager",
        "local",
        "--port",
        port,
    ]
    columns = ["topic", "subtopic", "label"]

    with workspace.start_process(*command, module="mlflow", MLFLOW_TRACKING_URI=workspace.tracking_uri):
        workspace.wait_until(lambda: is_responding(f"http://127.0.0.1:{port}/ping"))
        for body in ({"inputs": texts}, {"dataframe_records": [{"text": text} for text in texts]}):
            response = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120).json()
            predictions = pd.DataFrame(response["predictions"])
            assert predictions[columns].to_dict() == fitted.assign(texts)[columns].to_dict()


def test_shared_servers_get_no_text_unless_asked(
    first_workspace, empty_workspace, corpus, updated_corpus, tmp_path, find_free_port
):
    workspace, servers = first_workspace.copy_to(tmp_path), empty_workspace
    mlflow_port, prefect_port = find_free_port(), find_free_port()
    tracking_uri, api_url = f"http://127.0.0.1:{mlflow_port}", f"http://127.0.0.1:{prefect_port}/api"
    variables = {"MLFLOW_TRACKING_URI": tracking_uri, "PREFECT_API_URL": api_url}
    mlflow_command = [
        "server",
        "--port",
        mlflow_port,
        "--workers",
        1,
        "--backend-store-uri",
        "sqlite:///team.db",
    ]
    prefect_command = ["server", "start", "--port", prefect_port, "--no-ui"]
    prefect_variables = {"PREFECT_HOME": str(servers.root), "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}

    def find_quoting_files():
        excerpts = [text[:50] for text in corpus.text[::40]]
        names = {Path(name).name for excerpt in excerpts for name in servers.find_files_containing(excerpt)}
        for path in servers.root.rglob("report.html"):  # A report's data is compressed.
            data = str(decode_blocks(path.read_text(encoding="utf-8")))
            if any(excerpt in data for excerpt in excerpts):
                names.add(path.name)
        return names

    with (
        servers.start_process(*mlflow_command, module="mlflow", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"),
        servers.start_process(*prefect_command, module="prefect", log="prefect", **prefect_variables),
    ):
        servers.wait_until(
            lambda: is_responding(f"{tracking_uri}/health") and is_responding(f"{api_url}/health"), 400
        )
        workspace.write_corpus(updated_corpus)
        workspace.run_cli("run", **variables)
        [changes_path] = servers.root.rglob("changes.parquet")
        assert "new" in set(pd.read_parquet(changes_path).event)
        assert len(list(servers.root.rglob("report.html"))) == 2
        assert find_quoting_files() == set()
        assert servers.find_files_containing("medicine-0-") == []
        runs = requests.post(f"{api_url}/flow_runs/filter", json={}, timeout=60).json()
        workspace.run_cli(
            "run", "--set", "tracking.send_texts=true", "--set", "tracking.name=open", **variables
        )
        assert find_quoting_files() == {"report.html"}

    assert [run["state_name"] for run in runs] == ["Completed"]
    assert len(workspace.query_prefect("SELECT id FROM flow_run")) == 1


@pytest.fixture
def postgres_address(find_free_port):
    """Start a PostgreSQL server, and yield `user:password@host:port/database`."""
    programs = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not programs:
        pytest.skip("needs PostgreSQL's server")
    program_directory, port = Path(programs[0]).parent, find_free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            subprocess.run(
                [program_directory / name, "-D", directory, *arguments], user=user, cwd="/", check=True
            )

        run_program("initdb", "-U", "team", "-A", "trust", "-E", "UTF8", "--no-sync")
        run_program("pg_ctl", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-l", f"{directory}/log", "start")
        yield f"team:hunter2@127.0.0.1:{port}/postgres"
        run_program("pg_ctl", "stop", "-m", "immediate")


def test_postgres_url_receives_every_revision(second_workspace, postgres_address, tmp_path):
    from mlflow import MlflowClient

    workspace = second_workspace.copy_to(tmp_path)

    workspace.run_cli(
        "run", "--set", "tracking.name=team", MLFLOW_TRACKING_URI=f"postgres://{postgres_address}"
    )

    client = MlflowClient(f"postgresql://{postgres_address}", f"postgresql://{postgres_address}")
    experiment_id = client.get_experiment_by_name("team").experiment_id
    cluster_runs = client.search_runs([experiment_id], "tags.kind = 'cluster' AND tags.revision = '2'")
    trial_count = sum(len(client.get_metric_history(run.info.run_id, "trial_c_v")) for run in cluster_runs)
    assert trial_count == len(second_workspace.read_table("trials"))
    assert client.get_model_version_by_alias("team", "champion").tags["revision"] == "2"
    assert workspace.find_files_containing("hunter2") == []


@pytest.mark.slow
def test_run_needs_no_hub_after_download(empty_workspace, corpus):
    empty_workspace.write_corpus(corpus)

    assert "all-MiniLM-L6-v2" in empty_workspace.run_cli("download").stdout
    empty_workspace.run_cli("run", "corpus.csv", HF_HUB_OFFLINE="1")

    assert len(empty_workspace.read_table("documents")) == len(corpus)
