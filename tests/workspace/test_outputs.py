import json
import stat
import sys

import pytest

from sematopic.errors import InputError
from sematopic.workspace.outputs import resolve_output_directory, sync_directory, validate_export_path
from sematopic.workspace.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.mark.parametrize("name", ["topics.parquet", "model/model.json", "model", "held/report.html"])
@pytest.mark.parametrize("is_default", [False, True])
def test_a_users_file_is_never_an_output(workspace, tmp_path, name, is_default):
    directory = workspace.output_directory if is_default else tmp_path / "shared"
    (directory / name).parent.mkdir(parents=True)
    (directory / name).write_text("mine")

    with pytest.raises(InputError, match="another --out"):
        resolve_output_directory(workspace, None if is_default else directory)


@pytest.mark.parametrize("source", ["inbox", "inbox/*.csv", "**/*.csv", "inbox/january.csv"])
def test_an_export_never_lands_in_a_corpus(workspace, source):
    validate_export_path(workspace, workspace.root / "topics.xlsx", source)

    with pytest.raises(InputError, match="belongs to the corpus"):
        validate_export_path(workspace, workspace.root / "inbox" / "january.csv", source)


def test_only_files_in_the_manifest_are_deleted_and_never_a_restored_corpus(tmp_path):
    directory, source = tmp_path / "out", tmp_path / "source"
    directory.mkdir()
    for path in (
        source,
        tmp_path / "outside",
        *(directory / name for name in ("corpus.parquet", "old", "mine")),
    ):
        path.write_text("content")
    (directory / ".sematopic-files.json").write_text(json.dumps(["corpus.parquet", "old", "../outside"]))

    sync_directory({"new": source}, directory)

    assert {path.name for path in directory.glob("[!.]*")} == {"corpus.parquet", "mine", "new"}
    assert (tmp_path / "outside").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("exists", [False, True])
def test_other_users_cannot_read_the_directories_that_hold_text(workspace, exists):
    if exists:
        (workspace.root / "mlruns").mkdir(parents=True)
        for path in (workspace.root, workspace.root / "mlruns"):
            path.chmod(0o755)

    with workspace.acquire_lock():
        pass

    for name in (
        "out",
        "mlruns",
        ".sematopic",
        ".dvc/cache",
        "data/revisions",
        "data/demo",
        "data/stability",
    ):
        assert not (workspace.root / name).stat().st_mode & stat.S_IRWXO, name
    assert bool(workspace.root.stat().st_mode & stat.S_IROTH) == exists
