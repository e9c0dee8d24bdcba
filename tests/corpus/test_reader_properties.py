import unicodedata
from contextlib import suppress
from datetime import datetime

import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sematopic.corpus.date_parsing import parse_dates
from sematopic.corpus.read import append_batch, read_corpus
from sematopic.errors import SemaTopicError
from sematopic.results.writers import write_tables
from sematopic.utils.redaction import redact_urls

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
pieces = st.sampled_from([*",;|\t\n\"'\\ é中😀", "NA", "null", "007", "word", "text", "1.0", "_x000D_"])
texts = st.lists(st.lists(pieces, min_size=1).map("".join).filter(str.strip), min_size=1, max_size=8)
answers = st.lists(st.tuples(st.sampled_from(["Thanks", "Fine", "Too slow"]), st.integers(0, 3)), min_size=1)


def format_csv(rows):
    return pd.DataFrame(rows, columns=["text", "score"]).to_csv(index=False)


@seeded
@given(
    texts,
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_text_survives_any_dialect(read_content, texts, delimiter, encoding, line_ending):
    table = pd.DataFrame({"id": range(len(texts)), "text": texts})
    content = table.to_csv(index=False, sep=delimiter, lineterminator=line_ending).encode(encoding)
    assert read_content(content).table["text"].tolist() == texts


@seeded
@given(texts, st.sampled_from([".xlsx", ".json", ".jsonl", ".parquet"]))
def test_every_format_gives_the_same_documents(read_content, tmp_path, texts, suffix):
    table = pd.DataFrame({"text": texts, "date": datetime(2024, 3, 2, 10, 30)})
    (path,) = write_tables({"a": table}, tmp_path / f"a{suffix}")
    actual = read_corpus(path).table
    assert actual["text"].tolist() == [unicodedata.normalize("NFC", text) for text in texts]
    assert actual.equals(read_content(table.to_csv(index=False)).table)


@seeded
@given(answers, st.data())
def test_content_ids_survive_reordering_and_insertion(read_content, rows, data):
    def read_identified_rows(rows):
        return set(read_content(format_csv(rows)).table[["id", "text", "score"]].itertuples(index=False))

    assert len(read_identified_rows(rows)) == len(rows)
    assert read_identified_rows(rows) < read_identified_rows(
        data.draw(st.permutations([*rows, ("Something new", 1)]))
    )


@seeded
@given(answers, answers)
def test_appending_loses_nothing_and_is_idempotent(read_content, first, second):
    table, batch = (
        read_content(format_csv(first)).table,
        read_content(format_csv([*second, ("Something new", 1)])).table,
    )
    merged = append_batch(table, batch)
    assert merged["id"].nunique() == len(merged) == len(table) + len(batch)
    assert append_batch(merged, batch).equals(merged)


@seeded
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)).map(
        lambda value: value.replace(second=0, microsecond=0)
    ),
    st.sampled_from(
        ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%y %H:%M", "%d %b %Y %H:%M", "%Y/%m/%d %H:%M"]
    ),
)
def test_any_date_reads_back(timestamp, date_format):
    assert (
        parse_dates(pd.Series([timestamp.strftime(date_format)]), day_first=date_format.startswith("%d"))[0]
        == timestamp
    )


@settings(seeded, max_examples=60)
@given(
    st.lists(pieces | st.sampled_from([*"{}[]:\r\0", '"text"', "id", "date"])).map("".join),
    st.sampled_from(["a.csv", "a.tsv", "a.json", "a.txt", "a.html"]),
)
def test_any_content_gives_a_valid_corpus_or_a_message(read_content, content, name):
    with suppress(SemaTopicError):
        table = read_content(content, name).table
        assert table["id"].is_unique
        assert table["text"].notna().all()
        assert table.to_parquet()


@seeded
@given(st.text("ab1@:/#?%&=", min_size=1))
def test_no_password_survives(password):
    assert redact_urls(f"see mysql://ann:p{password}@host/db now") == "see mysql://***@host/db now"
