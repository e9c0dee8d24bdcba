"""The row filter, the date window, and the columns of embeddings, categories and segments."""

import numpy as np
import pandas as pd
import pytest

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.read import Corpus, append_batch, build_documents, select_documents
from sematopic.errors import InputError, SettingsError

CONTENT = """id,Created,rating,Care site,topic,text
a,2024-01-10 09:00,1,North,food,The soup was cold
b,2024-02-20 09:00,2,South,food,I want a refund for lunch
c,2024-03-15 09:00,5,North,,Kind nurses at night
d,2024-03-31 09:00,,East Wing,parking,Parking costs too much
"""


@pytest.mark.parametrize(
    ("expression", "expected_ids"),
    [
        ("rating <= 2", "ab"),
        ("1 < rating < 5", "b"),
        ("`care site` = north AND not rating == 1", "c"),
        ("`Care site` in ['South', \"East Wing\"] or rating == 5", "bcd"),
        ("`Care site` not in (North, South)", "d"),
        ("rating != 5", "abd"),
        ("rating == ''", "d"),
        ("topic == food", "ab"),
        ("'REFUND' in text", "b"),
        ("created > 2024-01-10 and date <= '2024-03-15'", "bc"),
        ("date >= 2024", "abcd"),
    ],
)
def test_a_filter_selects_rows(read_content, expression, expected_ids):
    assert "".join(read_content(CONTENT, filter=expression).table["id"]) == expected_ids


@pytest.mark.parametrize(
    "expression",
    ["rating", "rating <", "score < 2", "rating < high", "rating + 1 < 2", "text.upper() == 'A'"],
)
def test_an_invalid_filter_is_explained(read_content, expression):
    with pytest.raises(SettingsError, match=r"corpus\.filter cannot be used"):
        read_content(CONTENT, filter=expression)


def test_a_filter_is_never_executed(read_content, tmp_path):
    with pytest.raises(SettingsError):
        read_content(CONTENT, filter=f"rating == open('{tmp_path}/marker', 'w')")
    assert not (tmp_path / "marker").exists()


def test_a_filter_that_keeps_nothing_is_an_error(read_content):
    with pytest.raises(InputError, match="None of the 4 rows"):
        read_content(CONTENT, filter="rating > 9")


@pytest.mark.parametrize(
    ("window", "expected_ids"), [(7, "d"), ("3w", "cd"), ("2 months", "bcd"), ("1y", "abcd")]
)
def test_the_window_ends_at_the_latest_date(read_content, window, expected_ids):
    assert "".join(read_content(CONTENT, window=window).table["id"]) == expected_ids


def test_the_window_moves_with_an_appended_batch_and_keeps_undated_rows(read_content):
    batch = read_content("id,date,text\ne,2024-04-20,The lift is broken\nf,,Wifi drops hourly\n").table
    merged = Corpus(append_batch(read_content(CONTENT).table, batch), ())
    selected = select_documents(merged, CorpusSettings(window="30 days"))
    assert "".join(selected.table["id"]) == "def"
    assert "keeps 1 without a date" in selected.notes[0]


def test_a_mistyped_year_does_not_move_the_window(read_content):
    content = CONTENT + "e,2042-03-30 09:00,1,North,food,The tea was weak\n"
    assert "".join(read_content(content, window="3w").table["id"]) == "cde"


def test_a_window_needs_dates(read_content):
    with pytest.raises(InputError, match="--date-column"):
        read_content(CONTENT, window="3w", date_column="none")


def test_categories_are_none_where_blank(read_content):
    settings = CorpusSettings(category_column="Topic")
    documents = build_documents(read_content(CONTENT).table, settings)
    assert documents.categories == ("food", "food", None, "parking")


def test_segments_are_the_columns_with_few_values(read_content):
    columns = {
        "text": [f"Remark number {n}" for n in range(20)],
        "site": ["A", "B"] * 10,
        "serial": range(20),
    }
    table = read_content(pd.DataFrame(columns).assign(year=2024).to_csv(index=False)).table
    assert build_documents(table, CorpusSettings()).segments == {"site": ("A", "B") * 10}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_embedding_column_survives_appending_and_parquet(read_content, tmp_path, suffix):
    vectors = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)
    frame = pd.DataFrame(
        {"text": ["Cold tea", "Warm beds", "Long wait", "Kind staff"], "Vector": vectors.tolist()}
    )
    serializers = {
        "csv": lambda part: part.to_csv(index=False),
        "jsonl": lambda part: part.to_json(orient="records", lines=True, double_precision=15),
        "parquet": pd.DataFrame.to_parquet,
    }
    first, second = (
        read_content(serializers[suffix](part), f"a.{suffix}", embedding_column="vector").table
        for part in (frame[:2], frame[2:])
    )
    first.to_parquet(tmp_path / "stored.parquet")
    merged = append_batch(pd.read_parquet(tmp_path / "stored.parquet"), second)
    documents = build_documents(merged, CorpusSettings(embedding_column="vector"))
    np.testing.assert_array_equal(documents.embeddings, vectors)


@pytest.mark.parametrize("cell", ["", "[1 2 3]", "[1 nan]", "none"])
def test_an_invalid_embedding_names_its_row(read_content, cell):
    settings = {"embedding_column": "vector"}
    content = f"text,vector\nCold tea,[1 2]\nLong wait,{cell}\nWarm beds,[3 4]\n"
    with pytest.raises(InputError, match=r'Row 2 .*"vector"'):
        build_documents(read_content(content, **settings).table, CorpusSettings(**settings))
