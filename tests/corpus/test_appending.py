"""Appending a batch, and merging the files of a glob, never overwrite or duplicate documents silently."""

import io

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.read import append_batch, read_corpus
from sematopic.errors import InputError

OLD_TEXTS = ["The lift is broken", "Parking costs too much", "Kind nurses at night", "Soup was served cold"]
NEW_TEXTS = ["Wifi drops hourly", "Nobody answers phones", "Lovely garden views", "My invoice looks wrong"]


def format_csv(ids, texts, dates=None, id_name="id", date_name="date"):
    columns = {id_name: ids, "text": texts} | ({date_name: dates} if dates else {})
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.fixture
def table(read_content):
    return read_content(format_csv([1, 2, 3, 4], OLD_TEXTS, [f"2024-01-0{day}" for day in "1234"])).table


@pytest.mark.parametrize(
    ("row_count", "date"), [(1, "2024-02-01"), (2, None), (4, "2024-02-01"), (4, "2024-01-01")]
)
def test_restarted_ids_are_refused(read_content, table, row_count, date):
    batch = read_content(format_csv(range(1, row_count + 1), NEW_TEXTS[:row_count], date)).table
    with pytest.raises(InputError, match=r'"1".*on_id_conflict=add') as error_info:
        append_batch(table, batch)
    assert '"1"' not in error_info.value.public_message


def test_restarted_ids_can_be_added_idempotently_or_replace(read_content, table):
    batch = read_content(format_csv([1, 2, 3, 4], NEW_TEXTS)).table
    merged = append_batch(table, batch, "add")
    assert merged["text"].tolist() == OLD_TEXTS + NEW_TEXTS
    assert merged["id"][4:].tolist() == ["1#2", "2#2", "3#2", "4#2"]
    assert_frame_equal(append_batch(merged, batch, "add"), merged)
    assert append_batch(table, batch, "replace")["text"].tolist() == NEW_TEXTS


def test_edited_texts_replace_their_originals(read_content, table):
    edits = [f"{text}. Update: still true" for text in OLD_TEXTS]
    assert append_batch(table, read_content(format_csv([1, 2, 3, 4], edits)).table)["text"].tolist() == edits


def test_rewritten_texts_with_their_original_dates_replace(table):
    batch = table.assign(text=NEW_TEXTS)[1:]
    assert append_batch(table, batch)["text"].tolist() == [OLD_TEXTS[0], *NEW_TEXTS[1:]]


@pytest.mark.parametrize("row_count", [2, 4])
def test_restarted_ids_are_refused_although_the_days_match(table, row_count):
    with pytest.raises(InputError, match="unrelated"):
        append_batch(table, table.assign(text=NEW_TEXTS)[:row_count])


def test_a_placeholder_replaces_nothing_but_an_erasure_does(table):
    merged = append_batch(table, table.assign(text=["n/a", "-", "[deleted]", "N/A"]))
    assert merged["text"].tolist() == [*OLD_TEXTS[:2], "[deleted]", OLD_TEXTS[3]]


@pytest.mark.parametrize("name", ["Customer ID", "user_id", "Order ID"])
def test_the_id_of_a_person_or_an_order_is_not_the_document_id(read_content, name):
    first, second = (
        read_content(format_csv([7, 8, 9, 10], texts, id_name=name)) for texts in (OLD_TEXTS, NEW_TEXTS)
    )
    merged = append_batch(first.table, second.table)
    assert merged["text"].tolist() == OLD_TEXTS + NEW_TEXTS
    assert merged[name].tolist() == [7, 8, 9, 10] * 2


def test_one_returning_respondent_does_not_overwrite_an_earlier_answer(read_content):
    first = read_content(format_csv([5, 6, 7, 8], OLD_TEXTS, id_name="Respondent ID")).table
    second = read_content(format_csv([9, 10, 11, 6], NEW_TEXTS, id_name="Respondent ID")).table
    with pytest.raises(InputError, match="1 unrelated document"):
        append_batch(first, second)


def test_a_blank_text_replaces_nothing(read_content, table):
    merged = append_batch(table, read_content("id,text\n2, \n5,A new remark\n").table)
    assert merged["text"].tolist() == [*OLD_TEXTS, "A new remark"]
    assert merged["date"][:4].equals(table["date"])


def test_an_id_written_as_a_float_is_the_same_id(read_content, table):
    batch = read_content("id,text\n2.0,Parking costs far too much\n,No id here\n").table
    assert append_batch(table, batch)["id"][:4].tolist() == ["1", "2", "3", "4"]
    assert append_batch(table, batch)["text"][1] == "Parking costs far too much"
    legacy_table = table.assign(id=table["id"] + ".0")
    assert len(append_batch(legacy_table, table)) == 4


@pytest.mark.parametrize(
    ("earlier_date", "expected"), [("25/01/2024", "2024-03-02"), ("01/25/2024", "2024-02-03")]
)
def test_a_batch_takes_the_day_and_month_order_of_earlier_rows(
    read_content, tmp_path, earlier_date, expected
):
    first = read_content(format_csv([1], OLD_TEXTS[:1], earlier_date)).table
    stored = pd.read_parquet(io.BytesIO(first.to_parquet()))
    content = format_csv([2], NEW_TEXTS[:1], "02/03/2024")
    merged = append_batch(stored, read_content(content, "batch.csv").table)
    assert merged["date"][1] == pd.Timestamp(expected)
    assert list(merged.columns) == ["id", "text", "date"]
    batch = read_corpus(tmp_path / "batch.csv", CorpusSettings(date_column="date"), earlier=merged)
    assert batch.table["date"][0] == pd.Timestamp(expected)


def test_a_small_batch_takes_the_text_column_of_earlier_rows(read_content, tmp_path):
    earlier = read_content(pd.DataFrame({"Q1": "Yes", "Q2": OLD_TEXTS}).to_csv(index=False)).table
    (tmp_path / "batch.csv").write_text("Q1,Q2\nNeither agree nor disagree,Fine\n")
    assert read_corpus(tmp_path / "batch.csv", earlier=earlier).table["text"].tolist() == ["Fine"]


@pytest.mark.parametrize("id_name", ["id", "Ticket ID"])
def test_overlapping_files_keep_the_last_version_of_each_id(tmp_path, id_name):
    (tmp_path / "a.csv").write_text(format_csv([1, 2, 3], OLD_TEXTS[:3], id_name=id_name))
    (tmp_path / "b.csv").write_text(
        format_csv([2, 3, 4], ["", f"{OLD_TEXTS[2]}!", OLD_TEXTS[3]], id_name=id_name)
    )
    corpus = read_corpus(tmp_path)
    assert corpus.table["id"].tolist() == ["1", "2", "3", "4"]
    assert corpus.table["text"][1:3].tolist() == [OLD_TEXTS[1], f"{OLD_TEXTS[2]}!"]
    assert "Skipped 2 rows" in corpus.notes[0]


def test_files_whose_ids_restart_are_named(tmp_path):
    (tmp_path / "a.csv").write_text(format_csv([1, 2, 3, 4], OLD_TEXTS))
    (tmp_path / "b.csv").write_text(format_csv([1, 2, 3, 4], NEW_TEXTS))
    with pytest.raises(InputError, match=r"a\.csv, b\.csv give the same id"):
        read_corpus(tmp_path)
    table = read_corpus(tmp_path, CorpusSettings(on_id_conflict="add")).table
    assert table["text"].tolist() == OLD_TEXTS + NEW_TEXTS
    assert table["id"].is_unique


def test_files_may_name_their_date_differently(tmp_path):
    (tmp_path / "a.csv").write_text(format_csv([1, 2], OLD_TEXTS[:2], "2024-01-05"))
    (tmp_path / "b.csv").write_text(format_csv([3], OLD_TEXTS[2:3], "2024-02-06", date_name="Submitted"))
    (tmp_path / "c.csv").write_text(format_csv([4], OLD_TEXTS[3:]))
    corpus = read_corpus(tmp_path)
    assert corpus.table["date"].dt.month.fillna(0).tolist() == [1, 1, 2, 0]
    assert "b.csv" in corpus.notes[0]
    assert "c.csv, whose rows are undated" in corpus.notes[1]
