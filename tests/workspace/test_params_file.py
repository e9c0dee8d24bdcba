import tarfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies

from sematopic.config.pipeline import PipelineSettings, flatten_settings
from sematopic.errors import InputError
from sematopic.operations.revisions import initialize_workspace
from sematopic.workspace.dvc_pipeline import render_dvc_yaml
from sematopic.workspace.params_file import update_params
from sematopic.workspace.workspace import Workspace

FORMAT_1_ARCHIVE = Path(__file__).parents[1] / "pipeline" / "fixtures" / "workspace-format-1.tar.xz"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def format_1_workspace(workspace):
    with tarfile.open(FORMAT_1_ARCHIVE) as archive:
        archive.extractall(workspace.root, filter="data")
    return workspace


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_init_changes_only_the_lines_of_the_given_settings(workspace):
    initialize_workspace(workspace, {}, None)
    replace_in_file(workspace.params_path, "seed: 0\n", "# Chosen in March.\nseed: 7  # Do not change.\n")
    before = workspace.params_path.read_text().splitlines()

    initialize_workspace(workspace, {"search.k_max": "20", "text.language": "no"}, None)

    after = workspace.params_path.read_text().splitlines()
    assert [new for old, new in zip(before, after, strict=True) if old != new] == [
        "  language: 'no'",
        "  k_max: 20",
    ]


def test_a_partial_file_keeps_its_comments_and_gains_the_keys_that_dvc_reads(workspace):
    workspace.root.mkdir()
    workspace.params_path.write_text("# Ours.\nstability:\n  tau: 0.5  # Lenient.\n")

    initialize_workspace(workspace, {"corpus.path": "tickets.csv"}, None)

    text = workspace.params_path.read_text()
    assert text.startswith("# Ours.\nstability:\n  tau: 0.5  # Lenient.\n")
    assert yaml.safe_load(text)["stability"]["kinds"] == ["removal", "addition", "both"]
    assert workspace.load_settings().corpus.path == "tickets.csv"


@settings(max_examples=15, deadline=None, derandomize=True)
@given(strategies.text("aé#:'\"\n -[{,no1*", min_size=1))
def test_saved_values_read_back_unchanged(tmp_path_factory, text):
    workspace = Workspace(tmp_path_factory.mktemp("params"))
    changes = {"corpus.query": text, "text.stop_words": [text], "topics.seeds": {"é": ["null", text]}}
    update_params(workspace.params_path, {})

    update_params(workspace.params_path, changes)

    expected = Workspace(workspace.root / "empty").load_settings(changes | {"corpus.path": "data/demo.txt"})
    assert flatten_settings(workspace.load_settings()) == flatten_settings(expected)
    assert (
        PipelineSettings.parse(yaml.safe_load(expected.render_yaml())).model_dump() == expected.model_dump()
    )


def test_the_paper_preset_keeps_an_explicit_value_that_equals_the_default(workspace):
    initialize_workspace(workspace, {"preset": "paper", "search.strategy": "guided"}, None)

    search = workspace.load_settings({"search.k_min": "1"}).resolve_method_settings().search

    assert (search.strategy, search.k_min, search.window) == ("guided", 1, 20)
    initialize_workspace(workspace, {"search.strategy": "preset"}, None)
    assert workspace.load_settings().resolve_method_settings().search.strategy == "grid"


def test_a_format_1_file_with_the_paper_preset_keeps_its_meaning(format_1_workspace):
    workspace = format_1_workspace
    replace_in_file(workspace.params_path, "preset: default", "preset: paper  # As published.")
    replace_in_file(workspace.params_path, "k_min: 1", "k_min: 3")
    before = workspace.load_settings().resolve_method_settings()

    initialize_workspace(workspace, {}, None)

    assert (before.search.strategy, before.search.k_min, before.clustering.method) == ("grid", 3, "hdbscan")
    assert workspace.load_settings().resolve_method_settings().model_dump() == before.model_dump()
    assert "# As published." in workspace.params_path.read_text()
    initialize_workspace(workspace, {"search.strategy": "guided"}, None)
    assert workspace.load_settings().resolve_method_settings().search.strategy == "guided"


def test_migration_drops_a_masked_url(format_1_workspace):
    replace_in_file(
        format_1_workspace.params_path, "path: corpus.csv", "path: 'http://host/a.csv?author=***'"
    )

    initialize_workspace(format_1_workspace, {}, None)

    assert format_1_workspace.load_settings().corpus.path is None


def test_migration_updates_dvc_yaml_and_keeps_the_users_entries(format_1_workspace):
    path = format_1_workspace.root / "dvc.yaml"
    replace_in_file(path, "    - edits.yaml\n", "    - edits.yaml\n    - glossary.txt\n")
    path.write_text(f"{path.read_text()}  # Sends the report.\n  mail:\n    cmd: ./mail.sh\n")

    initialize_workspace(format_1_workspace, {}, None)

    expected = yaml.safe_load(render_dvc_yaml())
    expected["stages"]["run"]["deps"].append("glossary.txt")
    expected["stages"]["mail"] = {"cmd": "./mail.sh"}
    assert yaml.safe_load(path.read_text()) == expected
    assert "# Sends the report." in path.read_text()


def test_dvc_yaml_follows_the_corpus_from_a_glob_to_a_file(workspace):
    def read_run_stage():
        return yaml.safe_load((workspace.root / "dvc.yaml").read_text())["stages"]["run"]

    initialize_workspace(workspace, {"corpus.path": "inbox/*.csv"}, None)
    assert read_run_stage()["always_changed"]

    (workspace.root / "tickets.csv").touch()
    initialize_workspace(workspace, {"corpus.path": "tickets.csv"}, None)
    assert read_run_stage() == yaml.safe_load(render_dvc_yaml())["stages"]["run"]


def test_init_refuses_credentials_and_accepts_urls_without_them(workspace):
    with pytest.raises(InputError, match="holds credentials") as raised:
        initialize_workspace(workspace, {"corpus.path": "postgresql://me:hunter2@127.0.0.1/db"}, None)
    assert "hunter2" not in str(raised.value)
    assert not workspace.root.exists()

    url = "http://127.0.0.1/posts.csv?author=ann"
    initialize_workspace(workspace, {"corpus.path": url}, "ssh://git@127.0.0.1/storage")

    assert workspace.load_settings().corpus.path == url
    assert "ssh://git@127.0.0.1/storage" in (workspace.root / ".dvc" / "config").read_text()


def test_the_repositorys_files_are_those_of_a_new_workspace(workspace):
    """To update them, copy the files that `sematopic init` writes in an empty directory."""
    initialize_workspace(workspace, {}, None)

    for name in ("params.yaml", "dvc.yaml", "edits.yaml", "data/demo.txt", "data/history.json"):
        assert (Path(__file__).parents[2] / name).read_bytes() == (workspace.root / name).read_bytes(), name
