import json
import shutil
from pathlib import Path

import pytest

from sematopic.corpus.read import demo_corpus

ROOT = Path(__file__).parents[2]


def test_dvc_reproduces_the_tables_and_a_failure_leaves_them(
    empty_workspace, corpus, fitted, assert_same_tables
):
    workspace = empty_workspace
    workspace.write_corpus(corpus)
    workspace.run_cli("init", "corpus.csv", "--set", "stability.seeds=[1]", "--set", "stability.kinds=[both]")

    workspace.run_dvc("repro")

    assert_same_tables(workspace, fitted)
    assert (workspace.root / "data" / "revisions" / "1.dvc").exists()
    assert len(list(workspace.root.glob("out/variants/*.parquet"))) == 1
    assert "up to date" in workspace.run_dvc("repro")
    assert max(path.stat().st_size for path in workspace.root.glob(".dvc/cache/files/md5/*/*")) < 1_000_000
    output_paths = set((workspace.root / "out").rglob("*"))

    (workspace.root / "corpus.csv").write_text("")
    workspace.run_dvc("repro", status=255)

    assert set((workspace.root / "out").rglob("*")) == output_paths
    assert_same_tables(workspace, fitted)


@pytest.mark.slow
def test_an_experiment_leaves_the_champion(first_workspace, tmp_path):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.run_dvc("repro")
    workspace.commit_to_git()

    workspace.run_dvc("exp", "run", "-S", "topics.count=2", "-S", "search.k_min=1")

    assert len(workspace.read_table("topics")) == 2
    assert (workspace.read_history(), workspace.get_registry_champion()) == (
        first_workspace.read_history(),
        1,
    )
    assert len(workspace.search_runs("tags.kind = 'experiment'")) == 1
    assert (
        json.loads(workspace.run_dvc("params", "diff", "--json"))["params.yaml"]["topics.count"]["new"] == 2
    )
    assert (
        json.loads(workspace.run_dvc("metrics", "diff", "--json"))["out/metrics.json"]["topics"]["new"] == 2
    )
    assert workspace.run_command("git", "rev-list", "--count", "HEAD").stdout == "1\n"
    assert "report.html" not in workspace.run_command("git", "rev-list", "--all", "--objects").stdout


@pytest.mark.slow
def test_dvc_follows_an_edited_corpus_and_runs_temporary_experiments(
    first_workspace, updated_corpus, tmp_path
):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.run_dvc("repro")
    workspace.write_corpus(updated_corpus)

    workspace.run_dvc("repro")

    assert "new" in set(workspace.read_table("changes").event)
    assert "up to date" in workspace.run_dvc("status")
    workspace.commit_to_git()
    workspace.run_dvc("exp", "run", "--temp", "-S", "seed=1")
    assert (workspace.get_registry_champion(), len(workspace.read_history()["revisions"])) == (2, 2)


@pytest.mark.slow
def test_the_repository_runs_the_demo_which_is_not_a_parent(
    empty_workspace, corpus, fitted, assert_same_tables
):
    workspace = empty_workspace
    names = ["params.yaml", "dvc.yaml", "edits.yaml", ".gitignore", ".dvcignore", ".dvc", "data", "mlruns"]
    for name in workspace.run_command("git", "-C", ROOT, "ls-files", *names).stdout.split():
        (workspace.root / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, workspace.root / name)
    workspace.commit_to_git()

    workspace.run_dvc("repro")

    assert len(workspace.read_table("documents")) == len(demo_corpus().table)
    assert "up to date" in workspace.run_dvc("repro")
    assert workspace.run_command("git", "status", "--short").stdout.split() == [
        "??",
        "dvc.lock",
        "??",
        "out/",
    ]

    workspace.write_corpus(corpus)
    workspace.run_cli("run", "corpus.csv")

    assert [revision["parent"] for revision in workspace.read_history()["revisions"]] == [None]
    assert "Nothing changed since revision 1" in workspace.run_cli("run").stdout
    assert_same_tables(workspace, fitted)
