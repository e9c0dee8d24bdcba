import sys

import pandas as pd
import pytest


def test_help_imports_no_heavy_library(empty_workspace):
    result = empty_workspace.run_command(sys.executable, "-X", "importtime", "-m", "sematopic.cli", "--help")

    imported = {line.rpartition("| ")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "prefect", "mlflow"}
    assert empty_workspace.run_cli("--version").stdout.startswith("sematopic 0.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "search.kmax=3"], "Did you mean search.k_max?"),
        (["run", "--set", "seed"], "section.key=value"),
        (["run", "missing.csv"], "missing.csv"),
        (["run", "."], "would be read as documents"),
        (["search", "rockets"], "There is no revision"),
        (["stability"], "There is no revision"),
        (["perturb", "shuffle", "0.1", "1"], "'removal', 'addition' or 'both'"),
        (["promote", "1"], "There is no revision"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(empty_workspace, arguments, message):
    assert message in empty_workspace.run_cli(*arguments, status=2).stderr
    assert list(empty_workspace.root.iterdir()) == []


def test_a_corpus_that_fails_its_checks_leaves_the_results(first_workspace, corpus, tmp_path, serve_webhook):
    workspace = first_workspace.copy_to(tmp_path)
    workspace.write_corpus(corpus.assign(text=corpus.text.where(corpus.index % 20 == 0, "n/a")))

    with serve_webhook() as (url, received_events):
        result = workspace.run_cli("run", "--text-column", "text", status=2, SEMATOPIC_WEBHOOK=url)

    assert "228 rows (95.0%), such as rows 2, 3, 4, 5, 6" in result.stderr
    assert [event["event"] for event in received_events] == ["failed"]
    assert "checks.max_blank_share" in received_events[0]["text"]
    assert workspace.read_history() == first_workspace.read_history()
    assert list(workspace.get_last_task_states().values()) == ["Failed"]


def test_assign_labels_a_file(first_workspace, fitted, make_corpus, tmp_path):
    documents = make_corpus(size=10, seed=5)
    documents.rename(columns={"text": "body"}).to_csv(tmp_path / "new.csv", index=False)

    result = first_workspace.run_cli("assign", tmp_path / "new.csv", "--out", tmp_path / "new.parquet")

    assigned, expected = pd.read_parquet(tmp_path / "new.parquet"), fitted.assign(documents.text)
    assert assigned[["id", "label"]].to_dict("list") == documents[["id", "label"]].to_dict("list")
    assert assigned[["topic", "subtopic"]].to_dict("list") == expected[["topic", "subtopic"]].to_dict("list")
    assert assigned.topic_label.tolist() == expected.label.tolist()
    assert "fit no topic" not in result.stderr
