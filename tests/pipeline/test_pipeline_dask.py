"""The pipeline on Dask, and with a store at a URL."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain

import pytest
import requests

from sematopic import SemaTopic

pytestmark = pytest.mark.slow
SERVER_HOST = "10.77.1.1"


def build_set_options(**settings):
    return [part for key, value in settings.items() for part in ("--set", f"execution.{key}={value}")]


def test_local_cluster_gives_the_same_tables(empty_workspace, corpus, fitted, tmp_path, assert_same_tables):
    empty_workspace.write_corpus(corpus)
    store = tmp_path / "store"

    empty_workspace.run_cli(
        "run", "corpus.csv", *build_set_options(dask="local", shard_size=100, store=store.as_uri())
    )

    assert_same_tables(empty_workspace, fitted)
    assert empty_workspace.get_last_task_states()["embed: shard 3 of 3"] == "Completed"
    assert len(list(store.rglob("*.vectors"))) == 3
    assert empty_workspace.list_processes() == []


def test_cluster_that_loses_a_worker_gives_the_same_tables(
    empty_workspace, corpus, fitted, find_free_port, assert_same_tables
):
    from distributed import Client

    workspace, port = empty_workspace, find_free_port()
    workspace.write_corpus(corpus)
    address = f"tcp://127.0.0.1:{port}"
    command = ["run", "corpus.csv", *build_set_options(dask=address, shard_size=20)]
    unreachable = workspace.run_cli(*command, status=1, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1s")

    with ExitStack() as stack:

        def start_dask(name, *arguments):
            options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            return stack.enter_context(workspace.start_process(*arguments, *options, module="dask", log=name))

        start_dask("scheduler", "scheduler", "--port", port)
        options = ["--no-nanny", "--nthreads", 1, "--memory-limit", 0]
        workers = {
            name: start_dask(name, "worker", address, "--name", name, *options) for name in ("one", "two")
        }
        client = stack.enter_context(Client(address, timeout=120))
        client.wait_for_workers(2, timeout=120)
        addresses = {worker["name"]: key for key, worker in client.scheduler_info()["workers"].items()}
        process = stack.enter_context(workspace.start_process(*command))
        workspace.wait_until(
            lambda: "Embedded" in workspace.read_log() and client.processing()[addresses["one"]], 600
        )
        workers["one"].kill()
        assert process.wait(600) == 0, workspace.read_log()

    assert "Cannot reach a Dask scheduler" in unreachable.stderr
    assert_same_tables(workspace, fitted)
    assert set(workspace.get_last_task_states().values()) <= {"Completed", "Cached"}


def test_store_can_be_an_fsspec_url(first_workspace, updated_corpus, second_workspace, tmp_path):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.write_corpus(updated_corpus)
    cached_paths = sorted(workspace.root.glob(".sematopic/store/*/*"))

    workspace.run_cli("run", *build_set_options(store="memory://team/store"))

    assert workspace.read_table("topics").to_json() == second_workspace.read_table("topics").to_json()
    assert sorted(workspace.root.glob(".sematopic/store/*/*")) == cached_paths


@contextmanager
def enter_namespace(descriptor=None):
    """Move this thread, and the processes that it starts, into a network namespace. None creates one."""
    original = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        os.unshare(os.CLONE_NEWNET) if descriptor is None else os.setns(descriptor, os.CLONE_NEWNET)
        try:
            yield
        finally:
            os.setns(original, os.CLONE_NEWNET)
    finally:
        os.close(original)


def run_ip_commands(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@pytest.fixture
def namespaces():
    """Yield three network namespaces, cut off from the host's: one at `SERVER_HOST`, and two linked to it."""
    if sys.platform != "linux" or not shutil.which("ip"):
        pytest.skip("needs Linux and iproute2")
    with ExitStack() as stack:
        descriptors = []
        for _ in range(3):
            try:
                with enter_namespace():
                    descriptors.append(os.open("/proc/thread-self/ns/net", os.O_RDONLY))
            except PermissionError:
                pytest.skip("needs the privilege to create network namespaces")
            stack.callback(os.close, descriptors[-1])
        for number, descriptor in enumerate(descriptors[1:], 1):
            path = f"/proc/{os.getpid()}/fd/{descriptor}"
            with enter_namespace(descriptors[0]):
                run_ip_commands(
                    f"link add worker{number} type veth peer name eth0 netns {path}",
                    f"address add 10.77.{number}.1/24 dev worker{number}",
                    f"link set worker{number} up",
                    "link set lo up",
                )
            with enter_namespace(descriptor):
                run_ip_commands(
                    f"address add 10.77.{number}.2/24 dev eth0",
                    "link set eth0 up",
                    "link set lo up",
                    f"route add default via 10.77.{number}.1",
                )
        yield descriptors


def test_workers_in_other_network_namespaces_share_prefect_and_an_object_store(
    namespaces, empty_workspace, corpus, tmp_path, assert_same_tables
):
    settings = {"text.sample_size": 60, "clustering.sample_size": 120}
    expected = SemaTopic(settings=settings).fit(corpus.text, ids=corpus.id, dates=corpus.date)
    workspace, (server_namespace, *worker_namespaces) = empty_workspace, namespaces
    workspace.write_corpus(corpus)
    scheduler, api_url, s3_url = (
        f"tcp://{SERVER_HOST}:8786",
        f"http://{SERVER_HOST}:4200/api",
        f"http://{SERVER_HOST}:9000",
    )
    variables = {
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test"),
        **{"AWS_ENDPOINT_URL": s3_url, "AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "*"},
        **{
            "PREFECT_API_URL": api_url,
            "PREFECT_HOME": str(tmp_path),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        },
        "HF_HUB_OFFLINE": "1",
    }
    session = requests.Session()
    session.trust_env = False

    def is_responding(url):
        with suppress(requests.ConnectionError):
            return session.get(url, timeout=60).ok

    with enter_namespace(server_namespace), ExitStack() as stack:

        def start_service(module, log, *arguments):
            stack.enter_context(workspace.start_process(*arguments, module=module, log=log, **variables))

        dask_options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start_service("prefect", "process", "server", "start", "--host", SERVER_HOST, "--no-ui")
        start_service("moto.server", "s3", "--host", SERVER_HOST, "--port", 9000)
        start_service("dask", "scheduler", "scheduler", "--host", SERVER_HOST, *dask_options)
        for number, namespace in enumerate(worker_namespaces, 1):
            with enter_namespace(namespace):
                options = ["--host", f"10.77.{number}.2", "--no-nanny", "--nthreads", 1, "--memory-limit", 0]
                start_service("dask", f"worker{number}", "worker", scheduler, *options, *dask_options)
        workspace.wait_until(lambda: is_responding(f"{api_url}/health") and is_responding(s3_url), 400)
        workspace.wait_until(lambda: all("Registered to" in workspace.read_log(f"worker{n}") for n in (1, 2)))
        session.put(f"{s3_url}/team", timeout=60).raise_for_status()

        options = build_set_options(
            dask=scheduler, store="s3://team/store", shard_size=60, corpus_shard_size=60
        )
        options += [f"--set={key}={value}" for key, value in settings.items()]
        workspace.run_cli("run", "corpus.csv", *options, **variables)

        flow_runs = session.post(f"{api_url}/flow_runs/filter", json={}, timeout=60).json()
        keys = session.get(f"{s3_url}/team", timeout=60).text

    assert_same_tables(workspace, expected)
    assert [run["state_name"] for run in flow_runs] == ["Completed"]
    assert keys.count(".vectors</Key>") == 4
    pattern = r"Task run '([a-z ]+): shard \d+ of \d+' - Finished in state Completed"
    shards_by_worker = [re.findall(pattern, workspace.read_log(f"worker{number}")) for number in (1, 2)]
    assert all(shards_by_worker)
    shard_counts = Counter(chain.from_iterable(shards_by_worker))
    assert shard_counts["clean text"] == shard_counts["find terms"] >= 3
    assert (shard_counts["embed"], shard_counts["assign documents"]) == (4, 3)
    assert not (workspace.root / ".sematopic" / "store" / "records").exists()
