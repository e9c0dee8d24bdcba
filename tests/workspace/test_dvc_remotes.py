import shutil
import sys

import pytest
from dvc.repo import Repo
from moto.server import ThreadedMotoServer

from sematopic.errors import InputError, UnavailableError


@pytest.fixture
def s3_endpoint(monkeypatch):
    """The URL of an S3-compatible server on loopback, which has the bucket `revisions`."""
    import boto3

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    variables = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": url,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    boto3.client("s3", endpoint_url=url).create_bucket(Bucket="revisions")
    yield url
    server.stop()


def set_endpoint(cli, url):
    with Repo(str(cli.root)) as project, project.config.edit() as config:
        config["remote"]["storage"]["endpointurl"] = url


def delete_local_copies(cli):
    for name in (".dvc/cache", "data/revisions/1"):
        shutil.rmtree(cli.root / name)


def test_a_revision_is_restored_from_an_s3_remote(cli, s3_endpoint, base_corpus):
    cli.run("init", "--remote", "s3://revisions/tickets")
    set_endpoint(cli, s3_endpoint)
    with Repo(str(cli.root)) as project:
        project.push([str(cli.root / "data" / "revisions" / "1.dvc")])
    delete_local_copies(cli)

    cli.run("restore", 1, "--out", "restored")

    assert cli.read_table("corpus", "restored").text.tolist() == base_corpus.text.tolist()


def test_the_error_of_a_failed_pull_is_shown(cli, s3_endpoint):
    cli.run("init", "--remote", "s3://no-such-bucket/tickets")
    set_endpoint(cli, s3_endpoint)
    delete_local_copies(cli)

    with pytest.raises(
        UnavailableError, match=r"(?i)`dvc pull` failed\.\n.*(bucket|cache files do not exist)"
    ):
        cli.run("restore", 1, "--out", "restored")


def test_a_missing_plugin_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "dvc_webdav", None)
    delete_local_copies(cli)
    with pytest.raises(InputError, match="no remote"):
        cli.run("restore", 1, "--out", "restored")

    assert "pip install dvc-webdav" in cli.run("init", "--remote", "webdav://127.0.0.1/tickets")
    with pytest.raises(UnavailableError, match="pip install dvc-webdav"):
        cli.run("restore", 1, "--out", "restored")
