"""Exports that bend their format, and files that are incomplete."""

import io
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy
import xlsxwriter

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.read import read_corpus, stream_corpus
from sematopic.errors import InputError, UnavailableError

TEXTS = ["The lift is broken again", "Parking costs far too much", "Kind nurses on the night shift"]


def format_rows(row_format):
    return "".join(row_format.format(number, text) + "\n" for number, text in enumerate(TEXTS, 1))


@pytest.mark.parametrize(
    "content",
    [
        '"venue","text"\n' + format_rows('"Talks on "Care {0}"","{1}"'),
        "Feedback\n\nid;text\n" + format_rows("{0};{1}"),
        'id;"Good, bad, or neither"\n' + format_rows("{0};{1}"),
        "id,note,text\n" + format_rows("{0},a\0,{1}"),
        '"score","text"\n' + format_rows('"{0}",5,"{1}"'),
        "'id';'text'\n" + format_rows("'{0}';'{1}'"),
        'nr,remark,log\n9,,"x\nDescription\ny"\n'.replace("9,,", f"9,{TEXTS[0]},")
        + format_rows("{0},{1},").split("\n", 1)[1],
    ],
    ids=["inner quotes", "title", "comma in header", "nul", "row numbers", "single quotes", "name in a cell"],
)
def test_an_irregular_csv_file_is_read(read_content, content):
    assert read_content(content).table["text"].tolist() == TEXTS


def test_an_extra_cell_is_set_aside_and_the_row_realigned(read_content):
    corpus = read_content(
        f"text,Funder,Year,EID\n{TEXTS[0]},A trust,2020,s2-01\n{TEXTS[1]},A trust,And a council,2021,s2-02\n"
    )
    assert corpus.table["id"].tolist() == ["s2-01", "s2-02"]
    assert corpus.table["extra cells"][1] == "And a council"
    assert "extra cells on line 3" in corpus.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text,site\n1,Cold tea,North\n2,Long wa", "ends in the middle of the row on line 3"),
        ('id,text\n1,"Cold tea"\n2,"Long wa', "line 3 .* never closed"),
        ('id,text\n1,"Cold tea\n2,Long wait\n3,"Kind staff"\n', "line 2 .* never closed"),
    ],
)
def test_a_truncated_row_or_an_unclosed_quote_is_refused(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_a_file_that_grows_while_it_is_read_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text\n" + "Some words here\n" * 20_001)
    batches = stream_corpus(path, CorpusSettings(), 10_000)
    next(batches)
    with path.open("a") as file:
        file.write("A late row\n")
    with pytest.raises(InputError, match=r"a\.csv changed while it was read"):
        list(batches)


@pytest.mark.parametrize(
    "header_rows",
    [
        "StartDate,Progress,ResponseId,Q1\nDate de début,Progression,ID de réponse,Pourquoi ?\n"
        '"{""ImportId"":""startDate""}","{""ImportId"":""progress""}","{""ImportId"":""_recordId""}",x\n',
        "StartDate,Progress,ResponseId,Q1\n開始日,進捗,回答ID,理由は\n",
        "V1,V2,V3,Q1\nStartDate,Finished,ResponseID,Tell us why\n",
        "Startdatum,Sammler,Teilnehmer,Warum?\n,,,Offene Antwort\n",
    ],
    ids=["qualtrics", "qualtrics workbook", "older qualtrics", "surveymonkey"],
)
def test_extra_header_rows_in_any_language_are_not_documents(read_content, header_rows):
    table = read_content(header_rows + format_rows("2024-03-0{0} 10:00:00,100,70{0},{1}")).table
    assert table["text"].tolist() == TEXTS
    assert table["date"].notna().all()


def test_a_first_row_with_missing_values_is_a_document(read_content):
    content = "date,score,text\nunknown,unknown,Cold tea\n" + format_rows("2024-03-0{0},4,{1}")
    assert read_content(content).table["text"].tolist() == ["Cold tea", *TEXTS]


def test_a_column_of_sites_does_not_stand_in_for_a_blank_text_column(read_content):
    assert read_content("id,site,comment\n1,North,\n2,South,\n").table["text"].tolist() == ["", ""]
    with pytest.raises(InputError, match="No column holds text"):
        read_content("id,site\n1,North\n2,South\n3,North\n")


def test_the_date_column_is_the_one_that_most_rows_fill(read_content):
    content = "date,Logged,text\n2023-01-01,2024-03-09,Cold tea\n" + format_rows(",2024-03-0{0},{1}")
    corpus = read_content(content)
    assert (corpus.table["date"].dt.year == 2024).all()
    assert 'also dates in "date"' in corpus.notes[0]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("date", '"=""2024-03-02"""'),
        ("date", '="2024-03-02"'),
        ("unixReviewTime", "1709337600"),
        ("ts", "1709337600.000200"),
        ("created_at", "1709337600000000"),
        ("date", "2024-03-02 05:30 +05:30"),
        ("date", "Sat Mar 02 2024 01:00:00 GMT+0100 (Central European Standard Time)"),
    ],
)
def test_more_date_spellings(read_content, name, cell):
    assert read_content(f"{name},text\n{cell},Cold tea\n").table["date"][0] == pd.Timestamp("2024-03-02")


@pytest.mark.parametrize("zone", ["IST", "XYZT"])
def test_an_unknown_time_zone_is_not_read_as_utc(read_content, zone):
    corpus = read_content(f"date,text\n2024-03-02 10:00 {zone},Cold tea\n")
    assert corpus.table["date"].isna().all()
    assert zone in corpus.notes[0]


def test_int96_dates_do_not_overflow(read_content):
    file = io.BytesIO()
    table = pa.table({"text": TEXTS, "date": [datetime(year, 1, 2) for year in (1500, 2024, 9999)]})
    pq.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_content(file.getvalue(), "a.parquet").table["date"].dt.year.fillna(0).tolist() == [
        1500,
        2024,
        0,
    ]


def test_a_formatted_empty_cell_in_the_far_corner_is_harmless(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["text", *TEXTS])
        sheet.write_blank("XFD1048576", None, workbook.add_format({"bold": True}))
    assert read_corpus(tmp_path / "a.xlsx").table["text"].tolist() == TEXTS


def test_a_postgres_url_selects_the_postgresql_dialect(monkeypatch):
    def fail_to_import_driver(url, **options):
        raise ImportError(name=url.get_dialect().driver)

    monkeypatch.setattr(sqlalchemy, "create_engine", fail_to_import_driver)
    with pytest.raises(UnavailableError, match=r"pip install .?psycopg"):
        read_corpus("postgres://ann@localhost/tickets", CorpusSettings(query="SELECT 1"))


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("date,text\nprivate remark,Cold tea\n", {"date_column": "date"}),
        ("date,text\n01/02/2024 private,Cold tea\n", {"date_column": "date"}),
        ("id,text\nprivate,Cold tea\nprivate,Long wait\n", {}),
        ("private,other\nCold tea,1\n", {"text_columns": "comment"}),
    ],
)
def test_the_public_message_quotes_no_cell(read_content, content, settings):
    with pytest.raises(InputError, match="private") as error_info:
        read_content(content, **settings)
    assert "private" not in error_info.value.public_message
