"""The files of a revision whose corpus is too large to be copied for each revision."""

import shutil

import pandas as pd
import pytest

from sematopic.corpus.read import read_corpus
from sematopic.workspace import corpus_files


@pytest.fixture(autouse=True)
def lower_row_limits(monkeypatch):
    monkeypatch.setattr(corpus_files, "MAX_FILE_ROWS", 50)
    monkeypatch.setattr(corpus_files, "_MAX_PART_ROWS", 20)


def test_parts_read_back_as_the_table_and_survive_a_moving_window(tmp_path):
    table = pd.DataFrame({"id": [f"row-{number}" for number in range(400)]})
    table = table.assign(rating=pd.array([None] * 399 + [5], "Int64"), vector=[None] * 399 + [[1.0]])
    table.attrs["sematopic"] = {"day_first": True}
    moved = table[3:].reset_index(drop=True)

    corpus_files.write_corpus_table(table, tmp_path / "first", None)
    corpus_files.write_corpus_table(moved, tmp_path / "second", tmp_path / "first")

    stored = pd.read_parquet(tmp_path / "second")
    pd.testing.assert_frame_equal(stored, moved)
    assert stored.attrs == table.attrs
    link_counts = [path.stat().st_nlink for path in tmp_path.glob("second/*")]
    assert link_counts.count(2) > 0.75 * len(link_counts)


def test_an_append_shares_the_corpus_and_outputs_are_derived_again(cli, batch, base_corpus):
    for name, rows in (("first.csv", batch[:6]), ("second.csv", batch[6:])):
        cli.write_corpus(rows, name)
        cli.run("run", name, "--append")
    directory, expected = cli.root / "data" / "revisions" / "3", cli.read_table("documents")

    assert sum(path.stat().st_nlink == 1 for path in directory.glob("corpus.parquet/*")) <= 2
    assert not (directory / "documents.parquet").exists()
    assert not (cli.root / "out" / "corpus.parquet").exists()
    assert expected.text.tolist() == [*base_corpus.text, *batch.text]

    shutil.rmtree(cli.root / ".sematopic" / "store")
    shutil.rmtree(directory)
    cli.run("restore", 3, "--out", "restored")

    pd.testing.assert_frame_equal(cli.read_table("documents", "restored"), expected)
    assert (cli.root / "restored" / "corpus.parquet").is_file()
    assert cli.read_table("corpus", "restored").text.tolist() == expected.text.tolist()
    cli.run("restore", 2, "--out", "restored")
    assert len(cli.read_table("corpus", "restored")) == len(base_corpus) + 6


def test_a_directory_of_parts_is_read_as_one_table_with_its_own_file_column(tmp_path):
    table = pd.DataFrame({"id": [f"row-{number}" for number in range(120)], "file": "mine.csv"})
    table["text"] = [f"The parcel number {number} arrived late and damaged." for number in range(120)]
    corpus_files.write_corpus_table(table, tmp_path / "corpus.parquet", None)

    read = read_corpus(tmp_path / "corpus.parquet").table

    assert read["id"].tolist() == table["id"].tolist()
    assert set(read["file"]) == {"mine.csv"}


def test_only_an_exact_copy_counts_as_an_export(tmp_path):
    table, parts, path = (
        pd.DataFrame({"id": list(map(str, range(120)))}),
        tmp_path / "parts",
        tmp_path / "copy",
    )
    corpus_files.write_corpus_table(table, parts, None)

    corpus_files.export_corpus_table(parts, path)
    assert corpus_files.is_export_of(path, parts)
    table.replace({"7": "edited"}).to_parquet(path)
    assert not corpus_files.is_export_of(path, parts)
    path.write_text("my notes")
    assert not corpus_files.is_export_of(path, parts)
