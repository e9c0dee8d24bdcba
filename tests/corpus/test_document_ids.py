import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sematopic.corpus.read import append_batch, read_corpus
from sematopic.errors import InputError

LONG_TEXT = "The nurse on the night shift took the time to explain every step to us"


def test_repeated_ids_raise_an_error(read_content):
    content = "id,text\n1,Kind staff\n1,Long wait\n"
    with pytest.raises(InputError, match=r'repeated ids: "1".*--id-column none'):
        read_content(content)
    assert read_content(content, id_column="none").table["source_id"].tolist() == [1, 1]


def test_a_guessed_id_that_seldom_repeats_is_numbered(read_content):
    corpus = read_content("Ticket ID,text\n" + "".join(f"{n % 19},Words {n}\n" for n in range(20)))
    assert sorted(corpus.table["id"][[0, 19]]) == ["0", "0#2"]
    assert "repeated ids" in corpus.notes[0]


def test_a_guessed_id_that_often_repeats_is_just_a_column(read_content):
    table = read_content("Respondent ID,text\n1,Kind staff\n1,Long wait\n").table
    assert table["id"].is_unique
    assert table["Respondent ID"].tolist() == [1, 1]


def test_a_blank_id_is_made_from_the_text(read_content):
    ids = read_content("id,text\n1,Kind staff\n,Long wait\n").table["id"]
    assert ids.tolist() == ["1", read_content("text\nLong wait\n").table["id"][0]]


def test_a_batch_replaces_by_id_and_adds_the_rest(read_content):
    table = read_content("id,text,Score\n1,Kind staff,5\n2,Long wait,1\n").table
    merged = append_batch(
        table, read_content("id,text,score,site\n3,Cold food,n/a,A\n1,Rude staff,2,B\n").table
    )
    assert merged[["id", "text", "Score"]].to_numpy().tolist() == [
        ["1", "Rude staff", "2"],
        ["2", "Long wait", "1"],
        ["3", "Cold food", "n/a"],
    ]
    assert merged["site"].isna().tolist() == [False, True, False]
    assert merged.to_parquet()


def test_the_same_short_answer_in_a_later_batch_is_a_new_row(read_content):
    first, second = (
        read_content("text\nThank you\nLong wait\n").table,
        read_content("text\nThank you\nCold food\nThank you\n").table,
    )
    merged = append_batch(first, second)
    assert merged["text"].tolist() == [*first["text"], *second["text"]]
    assert merged["id"].is_unique
    assert merged["id"][:2].equals(first["id"])
    for repeated_batch in (first, second, second[::-1]):
        assert_frame_equal(append_batch(merged, repeated_batch), merged)


def test_overlapping_exports_do_not_double_their_rows(read_content):
    first = read_content(
        f"text,date\n{LONG_TEXT},2024-01-01\nThanks,2024-01-02 10:31:07\nFine,2024-01-03\n"
    ).table
    second = read_content(
        f"text,date\n{LONG_TEXT},2024-01-01\nThanks,2024-01-02 10:31:07\n{LONG_TEXT},2024-02-01\n"
    ).table
    merged = append_batch(first, second)
    assert merged["text"].tolist() == [LONG_TEXT, "Thanks", "Fine", LONG_TEXT]
    assert merged["date"][3] == pd.Timestamp("2024-02-01")


def test_a_directory_that_gains_a_file_adds_only_that_file(read_content, tmp_path):
    merged = None
    for name, answers in (
        ("b", "Thank you\nLong wait"),
        ("a", "Thank you\nCold food"),
        ("c", "Long wait\nFine"),
    ):
        read_content(f"text\n{answers}\n", f"{name}.csv")
        batch = read_corpus(tmp_path / "*.csv").table
        merged = batch if merged is None else append_batch(merged, batch)

        assert sorted(merged["text"]) == sorted(batch["text"])
