"""Recovery from killed processes, full disks, damaged files and unavailable services."""

import random
import shutil
import signal
import socket
import sqlite3
import sys
import time
from contextlib import closing
from functools import partialmethod
from http.server import SimpleHTTPRequestHandler

import pytest
from filelock import FileLock

from sematopic import SemaTopic
from sematopic.workspace.history import History

UNFINISHED = "state_type IN ('PENDING', 'RUNNING')"
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def assert_same_table(workspace, expected_workspace, name="topics", directory="out"):
    actual, expected = workspace.read_table(name, directory), expected_workspace.read_table(name)
    assert actual.to_json(date_format="iso") == expected.to_json(date_format="iso")


def assert_next_run_recovers(workspace, second_workspace):
    workspace.run_cli("run")

    for name in ("clusters", "topics", "documents", "trials", "changes"):
        assert_same_table(workspace, second_workspace, name)
    assert (workspace.get_registry_champion(), len(workspace.read_history()["revisions"])) == (2, 2)
    assert workspace.get_logged_trials(2) == second_workspace.get_logged_trials(2)
    assert {run.info.status for run in workspace.search_runs()} == {"FINISHED"}
    assert workspace.query_prefect(f"SELECT name FROM flow_run WHERE {UNFINISHED}") == []
    assert workspace.query_prefect(f"SELECT name FROM task_run WHERE {UNFINISHED}") == []


def signal_run_when(workspace, condition, signal_number):
    """Start a run, signal it once `condition` holds, and return its exit status after its children exit."""
    with workspace.start_process("run") as process:
        workspace.wait_until(lambda: condition() or process.poll() is not None)
        process.send_signal(signal_number)
        status = process.wait(60)
    workspace.wait_until(lambda: not workspace.list_processes(), 60)
    assert "Traceback" not in workspace.read_log()
    return status


@pytest.fixture
def outdated_workspace(first_workspace, updated_corpus, tmp_path):
    """A workspace whose next run creates the revision that `second_workspace` has."""
    workspace = first_workspace.copy_to(tmp_path)
    workspace.write_corpus(updated_corpus)
    return workspace


@requires_posix
def test_runs_killed_while_fitting_and_logging_are_completed_by_the_next(
    outdated_workspace, first_workspace, second_workspace
):
    workspace = outdated_workspace

    def is_logging():
        # MLflow's client is too slow to poll: the logging would be over before it answers.
        with closing(sqlite3.connect(workspace.root / "mlruns" / "mlflow.db")) as database:
            return database.execute("SELECT 1 FROM tags WHERE key = 'revision' AND value = '2'").fetchall()

    signal_run_when(workspace, lambda: "Embedded" in workspace.read_log(), signal.SIGKILL)
    assert workspace.read_history() == first_workspace.read_history()
    assert workspace.query_prefect(f"SELECT name FROM flow_run WHERE {UNFINISHED}")

    assert signal_run_when(workspace, is_logging, signal.SIGKILL) == -signal.SIGKILL
    assert workspace.read_history()["revisions"][1]["metrics"]["embedded"] == 0
    assert workspace.search_runs("attributes.status = 'RUNNING'")

    assert_next_run_recovers(workspace, second_workspace)


@pytest.mark.slow
@requires_posix
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_changes_nothing_and_resumes(
    outdated_workspace, first_workspace, second_workspace, signal_number
):
    workspace = outdated_workspace

    assert signal_run_when(workspace, lambda: "Embedded" in workspace.read_log(), signal_number) == 130

    assert workspace.read_history() == first_workspace.read_history()
    assert workspace.query_prefect(f"SELECT name FROM flow_run WHERE {UNFINISHED}") == []
    assert_next_run_recovers(workspace, second_workspace)
    assert workspace.read_history()["revisions"][1]["metrics"]["embedded"] == 0


def kill_run_after(workspace, line, delay):
    """Kill a run `delay` seconds after it prints `line`, and return whether it was still running."""
    status = signal_run_when(
        workspace, lambda: line in workspace.read_log() and not time.sleep(delay), signal.SIGKILL
    )
    assert status in (0, -signal.SIGKILL), workspace.read_log()
    return status != 0


@pytest.mark.slow
@requires_posix
def test_runs_killed_at_twenty_random_points(first_workspace, second_workspace, updated_corpus, tmp_path):
    """Each workspace's run is killed up to five times, so that the recovery is interrupted too."""
    generator, kill_count, lines = random.Random(0), 0, second_workspace.result.stderr.splitlines()
    # Files are written in the last three stages, so those are drawn more often.
    weights = [1] * (len(lines) - 3) + [4] * 3
    while kill_count < 20:
        workspace = first_workspace.copy_to(tmp_path / str(kill_count))
        workspace.write_corpus(updated_corpus)
        for index in sorted(generator.choices(range(len(lines)), weights, k=5)):
            is_committed = len(workspace.read_history()["revisions"]) == 2
            line, max_delay = (lines[0], 3) if is_committed else (lines[index], 0.5)
            if not kill_run_after(workspace, line, generator.uniform(0, max_delay)):
                break
            kill_count += 1
            history = History.read(workspace.root, demo=False)
            assert all(map(history.verify_checksums, history.revisions))
            assert len(SemaTopic.load(workspace.root / "out" / "model").documents_) in (240, 299)
            assert len(workspace.read_table("documents")) in (240, 299)
            assert workspace.get_registry_champion() <= history.champion.number
        assert_next_run_recovers(workspace, second_workspace)


@pytest.mark.slow
@requires_posix
# The larger limit admits the revision's files, and stops the report in out/.
@pytest.mark.parametrize(("max_file_size", "revision_count"), [(100_000, 1), (1_000_000, 2)])
def test_full_disk_leaves_the_last_revision(
    outdated_workspace, first_workspace, second_workspace, max_file_size, revision_count
):
    # To a process, a limit on the size of its files acts as a full disk.
    script = (
        "from resource import RLIM_INFINITY, RLIMIT_FSIZE, setrlimit\n"
        f"setrlimit(RLIMIT_FSIZE, ({max_file_size}, RLIM_INFINITY))\n"
        "from sematopic.cli import main; main()"
    )

    result = outdated_workspace.run_command(sys.executable, "-c", script, "run", status=1)

    assert "Free some space" in result.stderr
    revisions = outdated_workspace.read_history()["revisions"]
    assert (revisions[:1], len(revisions)) == (first_workspace.read_history()["revisions"], revision_count)
    assert_same_table(outdated_workspace, first_workspace)
    assert_next_run_recovers(outdated_workspace, second_workspace)


@pytest.mark.slow
def test_failed_model_download_leaves_the_last_revision(
    outdated_workspace, first_workspace, second_workspace
):
    result = outdated_workspace.run_cli(
        "run", "--set", "embedding.model=nobody/nothing", status=1, HF_HUB_OFFLINE="1"
    )

    assert "nobody/nothing" in result.stderr
    assert outdated_workspace.read_history() == first_workspace.read_history()
    assert_next_run_recovers(outdated_workspace, second_workspace)


def test_second_command_waits_for_the_lock(first_workspace, tmp_path):
    workspace = first_workspace.copy_to(tmp_path)
    shutil.rmtree(workspace.root / "out")
    lock = FileLock(workspace.root / ".sematopic" / "lock")
    lock.acquire()

    with workspace.start_process("run") as process:
        workspace.wait_until(lambda: "Waiting" in workspace.read_log())
        assert not (workspace.root / "out").exists()
        lock.release()
        assert process.wait(120) == 0

    assert (workspace.root / "out" / "topics.parquet").exists()


def test_moved_workspace_keeps_its_artifacts_and_restores_damaged_files(second_workspace, tmp_path):
    workspace = second_workspace.copy_to(tmp_path)
    (workspace.root / "data" / "revisions" / "2" / "topics.parquet").write_bytes(b"")

    workspace.run_cli("run")

    client = workspace.create_mlflow_client()
    assert_same_table(workspace, second_workspace)
    for run in workspace.search_runs("tags.kind = 'revision'"):
        assert run.info.artifact_uri.startswith(workspace.root.as_uri())
        assert "report.html" in [artifact.path for artifact in client.list_artifacts(run.info.run_id)]
    assert client.get_model_version_download_uri("sematopic", "1").startswith(workspace.root.as_uri())


@pytest.mark.slow
def test_deleted_tracking_database_is_rebuilt(second_workspace, tmp_path):
    workspace = second_workspace.copy_to(tmp_path)
    shutil.rmtree(workspace.root / "mlruns")

    workspace.run_cli("run")

    assert workspace.get_registry_champion() == 2
    for number in (1, 2):
        assert workspace.get_logged_trials(number) == second_workspace.get_logged_trials(number)


@pytest.mark.slow
def test_credentials_reach_no_file_and_an_unavailable_tracker_loses_nothing(
    empty_workspace, corpus, fitted, serve_http, tmp_path, assert_same_tables
):
    corpus.to_csv(tmp_path / "corpus.csv", index=False)

    class FileHandler(SimpleHTTPRequestHandler):
        __init__ = partialmethod(SimpleHTTPRequestHandler.__init__, directory=tmp_path)

    # The socket reserves a port on which nothing listens.
    with serve_http(FileHandler) as address, socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        tracking_uri = f"http://me:hunter2@127.0.0.1:{closed_socket.getsockname()[1]}"
        url = f"http://me:hunter2@{address}/corpus.csv?token=hunter2"
        failed = empty_workspace.run_cli(
            "run", url, status=1, MLFLOW_TRACKING_URI=tracking_uri, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"
        )
        assert_same_tables(empty_workspace, fitted)
        succeeded = empty_workspace.run_cli("run", url)

    assert "Cannot log to MLflow" in failed.stderr
    assert empty_workspace.get_registry_champion() == 1
    assert "hunter2" not in failed.stderr + failed.stdout + succeeded.stderr + succeeded.stdout
    assert empty_workspace.find_files_containing("hunter2") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 99}', "Upgrade sematopic"), ('{"form', "damaged"), (None, "missing")],
)
def test_unreadable_history_stops_the_run(first_workspace, tmp_path, content, message):
    workspace = first_workspace.copy_to(tmp_path)
    path = workspace.root / "data" / "history.json"
    path.write_text(content) if content else path.unlink()

    assert message in workspace.run_cli("run", status=2).stderr
    assert_same_table(workspace, first_workspace, directory="data/revisions/1")


def test_output_directory_keeps_foreign_files(second_workspace, tmp_path):
    workspace = second_workspace.copy_to(tmp_path)
    shared = workspace.root / "shared"
    shared.mkdir()
    for name in ("notes.txt", "topics.parquet"):
        (shared / name).write_text("mine")

    assert "not written by sematopic" in workspace.run_cli("run", "--out", shared, status=2).stderr
    assert (shared / "topics.parquet").read_text() == "mine"
    (shared / "topics.parquet").unlink()
    workspace.run_cli("restore", 2, "--out", shared)
    (shared / "model" / "notes.txt").write_text("mine")
    workspace.run_cli("restore", 1, "--out", shared)

    assert not (shared / "changes.parquet").exists()
    assert [(shared / name).read_text() for name in ("notes.txt", "model/notes.txt")] == ["mine", "mine"]
