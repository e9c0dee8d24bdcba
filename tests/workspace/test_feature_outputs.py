"""Alerts, mentions, categories and given embeddings, from the command line to the output files."""

import numpy as np
import pandas as pd
import pytest
import yaml

from sematopic.errors import InputError


def test_alerts_lead_the_summary_until_they_are_muted(cli, make_corpus):
    assert "has no alerts" in cli.run("alerts")
    cli.write_corpus(make_corpus(["medicine"], size=20).assign(date=pd.Timestamp("2025-01-02")), "batch.csv")

    output = cli.run("run", "batch.csv", "--append")

    alert_id = cli.read_table("alerts").query("kind == 'emerging'").alert_id.iloc[0]
    assert output.index(f"Alert {alert_id} (new)") < output.index("c_v")
    assert "    medicine-0-" in cli.run("alerts")
    with pytest.raises(InputError, match="no alert typo"):
        cli.run("mute", "typo")
    cli.run("mute", alert_id)
    assert f"Alert {alert_id}" not in cli.run("alerts") + cli.run("run")
    cli.run("unmute", alert_id)
    assert yaml.safe_load((cli.root / "params.yaml").read_text())["alerts"]["muted"] == []


def test_mentions_are_an_output_of_the_run_and_of_dvc(cli, base_corpus):
    assert not (cli.root / "out" / "mentions.parquet").exists()
    cli.run("init", "--set", "mentions.enabled=true")

    cli.run("run")

    assert set(cli.read_table("mentions").id) > set(base_corpus.id[:10])
    assert "out/mentions.parquet" in (cli.root / "dvc.yaml").read_text()


def test_a_category_column_is_learned_and_a_wrong_value_is_reported(cli, base_corpus):
    labelled = base_corpus.copy()
    labelled.loc[0, "label"] = "finance"
    cli.write_corpus(labelled)

    output = cli.run("run", "--set", "corpus.category_column=label")

    assert set(cli.read_table("categories").category) == set(base_corpus.label)
    assert cli.read_table("suspect_categories").id.tolist() == ["space-0-0"]
    assert "category looks wrong: 1" in output


def test_an_embedding_column_serves_run_edit_and_assign(empty_cli, base_corpus):
    cli, random = empty_cli, np.random.default_rng(0)
    centroids = np.eye(16)[pd.factorize(base_corpus.label)[0]]
    table = base_corpus.assign(vector=list(centroids + random.normal(0, 0.05, centroids.shape)))
    table.to_parquet(cli.root / "corpus.parquet")
    table[::10].to_parquet(cli.root / "new.parquet")

    cli.run("run", "corpus.parquet", "--set", "corpus.embedding_column=vector")
    cli.run("edit", "rename", 0, "Mine")
    cli.run("assign", "new.parquet", "--out", "assigned.csv")

    documents = cli.read_table("documents")
    assert "Nothing changed since revision 2" in cli.run("run")
    assert "vector" not in documents
    assert documents.groupby("label").cluster.nunique().tolist() == [1] * 4
    assert pd.read_csv(cli.root / "assigned.csv").topic.tolist() == documents.topic[::10].tolist()


def test_a_reviewed_file_is_imported_as_moves(cli):
    cli.run("review", "-n", 3, "--out", "review.csv")
    reviewed = pd.read_csv(cli.root / "review.csv")
    reviewed.loc[0, "topic"] = (reviewed.topic[0] + 1) % 4
    reviewed.to_csv(cli.root / "review.csv", index=False)

    assert "1 to move" in cli.run("edit", "import", "review.csv")
    assert cli.read_table("documents").set_index("id").topic[reviewed.id[0]] == reviewed.topic[0]
