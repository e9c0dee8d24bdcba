"""A workspace of format 1, as the first release wrote it: two revisions of generated texts.

To keep the archive small, it has only the files of a clone after `dvc pull`, and its reports are one line.
"""

import json
import tarfile
from pathlib import Path

import pandas as pd

from sematopic import SemaTopic

ARCHIVE = Path(__file__).parent / "fixtures" / "workspace-format-1.tar.xz"


def is_subset(expected, actual):
    """Return whether every value in the JSON tree `expected` is also in `actual`."""
    if isinstance(expected, dict):
        return all(key in actual and is_subset(value, actual[key]) for key, value in expected.items())
    return expected == actual


def test_a_workspace_of_format_1_is_migrated_and_takes_a_next_revision(empty_workspace, make_corpus):
    workspace = empty_workspace
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(workspace.root, filter="data")
    old_history = workspace.read_history()

    records = json.loads(workspace.run_cli("history", "--json").stdout)
    assert workspace.read_history() == old_history
    result = workspace.run_cli("run")

    history = workspace.read_history()
    assert [(record["status"], record["rows"]) for record in records] == [("earlier", 240), ("champion", 299)]
    assert "Nothing changed since revision 2" in result.stdout
    assert (history["format"], history["champion"], workspace.get_registry_champion()) == (2, 2, 2)
    for old_record, record in zip(old_history["revisions"], history["revisions"], strict=True):
        directory = f"data/revisions/{record['number']}"
        model = SemaTopic.load(workspace.root / directory / "model")
        documents = workspace.read_table("documents", directory)
        assert is_subset(old_record, record)
        pd.testing.assert_series_equal(model.topics_.label, workspace.read_table("topics", directory).label)
        assert model.predict(documents.text).tolist() == documents.topic.tolist()
        assert len(workspace.get_logged_trials(record["number"])) == len(model.trials_)
    assert set(workspace.read_table("subtopics").topic) == set(model.topics_.topic)

    (workspace.root / "edits.yaml").write_text("rename:\n  0: Mine\n")
    workspace.write_corpus(make_corpus(size=2, seed=1), "batch.csv")
    result = workspace.run_cli("run", "batch.csv", "--append")

    updated = workspace.read_table("documents").set_index("id").topic
    assert "8 added, 0 replaced, 0 removed" in result.stdout
    assert updated[documents.id].tolist() == documents.topic.tolist()
    assert workspace.read_table("topics").set_index("topic").label[0] == "Mine"
    versions = workspace.create_mlflow_client().search_model_versions()
    assert sorted(version.tags["revision"] for version in versions) == ["1", "2", "3"]
