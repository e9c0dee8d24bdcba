import shutil

import pytest

from sematopic.embedding.hub import fetch_model
from sematopic.embedding.selection import ENGLISH_MODEL
from sematopic.errors import UnavailableError

WINDOW_FILES = ("modules.json", "sentence_bert_config.json")


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """The default model in a new cache without a file listing, as a file-by-file download leaves it."""
    files = fetch_model(ENGLISH_MODEL)
    repository = tmp_path / files.directory.parents[1].name
    directory = shutil.copytree(files.directory, repository / "snapshots" / files.revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(files.revision)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    return directory


@pytest.fixture
def replace_hub(start_server, monkeypatch):
    def replace(status, headers):
        url = start_server(lambda request: (status, {"error": "refused"}, headers))
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)

    return replace


@pytest.mark.parametrize("name", [*WINDOW_FILES, "1_Pooling/config.json"])
def test_incomplete_snapshot_is_refused_if_it_cannot_be_completed(snapshot, replace_hub, name):
    replace_hub(404, {})
    assert fetch_model(ENGLISH_MODEL, is_encoder=True).directory == snapshot
    (snapshot / name).unlink()
    with pytest.raises(UnavailableError, match="no complete copy"):
        fetch_model(ENGLISH_MODEL, is_encoder=True)


def test_incomplete_snapshot_is_completed_from_the_hub(snapshot):
    for name in WINDOW_FILES:
        (snapshot / name).unlink()
    files = fetch_model(ENGLISH_MODEL, is_encoder=True)
    assert files.read_json("sentence_bert_config.json")["max_seq_length"] == 256


@pytest.mark.parametrize(("status", "code"), [(403, "GatedRepo"), (401, "RepoNotFound"), (401, "")])
def test_gated_or_private_model_error_names_the_token(replace_hub, status, code):
    replace_hub(status, {"X-Error-Code": code})
    with pytest.raises(UnavailableError, match="HF_TOKEN"):
        fetch_model("example/restricted-encoder")
