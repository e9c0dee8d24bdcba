import bz2
import gzip
import io
import json
import lzma
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import docx
import fsspec
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.read import demo_corpus, read_corpus, stream_corpus
from sematopic.errors import InputError, UnavailableError


def format_csv(table, **options):
    return table.to_csv(index=False, **{"lineterminator": "\n", **options})


def build_workbook(sheets, **options):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="xlsxwriter") as workbook:
        for name, table in sheets.items():
            table.to_excel(workbook, sheet_name=name, index=False, **options)
    return file.getvalue()


def build_zip(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def parse_date_cells(table):
    return table.assign(date=pd.to_datetime(table["date"]))


def format_json_lines(table):
    return table.to_json(orient="records", lines=True)


SERIALIZERS = {
    "semicolons.csv": lambda table: format_csv(table, sep=";"),
    "bars.csv": lambda table: format_csv(table, sep="|"),
    "tabs.tsv": lambda table: format_csv(table, sep="\t"),
    "unicode text.txt": lambda table: format_csv(table, sep="\t").encode("utf-16"),
    "mark.csv": lambda table: format_csv(table).encode("utf-8-sig"),
    "windows.csv": lambda table: format_csv(table).replace("\n", "\r\n").encode("cp1252"),
    "mac [old].CSV": lambda table: format_csv(table).replace("\n", "\r"),
    "title.csv": lambda table: "Patient survey,,,\nDate,2024-09-01\n\n" + format_csv(table),
    "totals.csv": lambda table: format_csv(table) + "\nTotal,,21,\n,,,\nAverage:,,2.6,\n",
    "hint.csv": lambda table: "sep=;\n" + format_csv(table, sep=";"),
    "empty rows.csv": lambda table: format_csv(table).replace("\n009", "\n\n,,,\n009") + "\n\n",
    "capitals.csv": lambda table: format_csv(
        table.rename(columns={"id": " ID", "text": "TEXT", "date": "Date"})
    ),
    "joined.csv": lambda table: format_csv(table[:4]) + format_csv(table[4:]),
    "accents apart.csv": lambda table: format_csv(table.assign(text=table["text"].str.normalize("NFD"))),
    "packed.csv.gz": lambda table: gzip.compress(format_csv(table).encode()),
    "packed.csv.bz2": lambda table: bz2.compress(format_csv(table).encode()),
    "packed.jsonl.xz": lambda table: lzma.compress(format_json_lines(table).encode()),
    "packed.jsonl.zst": lambda table: pa.compress(format_json_lines(table).encode(), "zstd", asbytes=True),
    "packed.zip": lambda table: build_zip({"a.csv": format_csv(table), "__MACOSX/._a.csv": "x"}),
    "book.xlsx": lambda table: build_workbook(
        {"cover": table[:1], "data": parse_date_cells(table)}, startrow=2, startcol=1
    ),
    "records.json": lambda table: table.to_json(orient="records", indent=1),
    "columns.json": lambda table: table.to_json(),
    "split.json": lambda table: table.to_json(orient="split"),
    "lists.json": lambda table: json.dumps(table.to_dict("list")),
    "by id.json": lambda table: table.set_index("id").to_json(orient="index"),
    "wrapped.json": lambda table: json.dumps({"n": [8], "result": {"items": table.to_dict("records")}}),
    "lines.json": format_json_lines,
    "array.jsonl": lambda table: table.to_json(orient="records"),
    "powershell.jsonl": lambda table: format_json_lines(table).encode("utf-16"),
    "table.parquet": lambda table: parse_date_cells(table).to_parquet(),
    "nameless": lambda table: table.to_parquet(),
}


@pytest.mark.parametrize("name", SERIALIZERS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read_content, survey, name):
    expected = parse_date_cells(survey)[["id", "text", "date", "rating"]].astype(
        {"date": "M8[us]", "rating": "Int64"}
    )
    assert_frame_equal(read_content(SERIALIZERS[name](survey), name).table, expected)


def test_the_encoding_shows_only_late_in_the_file(read_content):
    content = (
        "id,text\n" + "".join(f"{n},plain words here\n" for n in range(12_000)) + "x,I’d pay £5 for a café\n"
    )
    assert read_content(content.encode("cp1252")).table["text"].iloc[-1] == "I’d pay £5 for a café"


def test_a_wrong_encoding_is_an_error(read_content):
    with pytest.raises(InputError, match=r"corpus\.encoding"):
        read_content("text\nA café\n".encode("cp1252"), encoding="utf-8")


def test_other_columns_lose_nothing(read_content):
    table = read_content(
        "text,zip,price,score,long\nGood food,01234,1.50,2.5,12345678901234567890\nBad,2,2,,1\n"
    ).table
    assert table.iloc[0, 3:].tolist() == ["01234", "1.50", 2.5, "12345678901234567890"]


@pytest.mark.parametrize(
    "header", ["", "text\n", "Q7\n", "What could we do better?\n", "Survey\n\nComment\n"]
)
def test_one_column_with_loose_commas_and_quotes(read_content, header):
    texts = [
        "Good, but slow to answer",
        '"Fine" is all I can say',
        "Cold tea, cold food, rude staff",
        "Nothing more",
    ]
    assert read_content(header + "\n".join(texts)).table["text"].tolist() == texts


@pytest.mark.parametrize("delimiter", ",;\t")
def test_long_texts_full_of_punctuation_do_not_hide_the_delimiter(read_content, delimiter):
    texts = [f"'Tis post {n}; it's \"long\", a|b\tc \\ d,e\n" * 300 for n in range(30)]
    content = pd.DataFrame({"nr": range(30), "inhalt": texts}).to_csv(index=False, sep=delimiter)
    assert read_content("My export\n\n" + content).table["text"].tolist() == texts


def test_a_table_without_a_header_keeps_its_first_row(read_content):
    corpus = read_content("ham,See you at the station\nspam,Win a free phone today\nham,Running late again\n")
    assert corpus.table["text"].tolist()[0] == "See you at the station"
    assert "header_row" in corpus.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "Kind,Details\nComplaint,The tea was cold\nFeedback,Very kind staff\n",
        "Complaint,The tea was cold\nComplaint,Very kind staff\n",
        "nr,Web,App,said\nr1,Web,App,The tea was cold\nr2,,App,Very kind staff\n",
        ",said\n0,The tea was cold\n1,Very kind staff\n",
    ],
)
def test_a_row_that_looks_like_a_header_is_not_lost(read_content, content):
    assert read_content(content).table["text"].tolist() == ["The tea was cold", "Very kind staff"]


def test_the_header_can_be_named(read_content):
    assert read_content("text\nfirst words\n", header_row=0).table["text"].tolist() == ["text", "first words"]
    assert read_content("id,text\nn,said\n1,some more words\n", header_row=2).table["n"].tolist() == [1]


def test_a_text_file_has_a_document_a_line(read_content):
    assert read_content('One, "two"\n\nNA \n', "a.txt").table["text"].tolist() == ['One, "two"', "NA"]


def test_spaces_after_the_delimiter(read_content):
    assert read_content('id, text\n1, "Good, quick"\n2, Slow\n').table["text"].tolist() == [
        "Good, quick",
        "Slow",
    ]


def test_a_short_row_is_kept_and_named(read_content):
    corpus = read_content("id,text,site\n1,Kind staff,North\n2,Long wait\n3,Cold food,South\n")
    assert corpus.table["text"].tolist() == ["Kind staff", "Long wait", "Cold food"]
    assert "on line 3" in corpus.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "id,text\n1,Fine\n2,Good, but slow\n3,Bad\n",
            "Line 3 of a.csv has 3 cells, but the header has 2",
        ),
        ("a.csv", 'id,text\n1,Fine\n2,"Good\n3,Bad\n', "line 3 of a.csv has a double quote"),
        ("a.csv", "", "holds no documents"),
        ("a.csv", "id,text\n", "holds no documents"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "Line 3 of a.jsonl is not valid JSON"),
        ("a.json", '{"items": []}', "holds no documents"),
        ("a.csv.gz", gzip.compress(b"text\n" + b"word\n" * 99)[:-9], "a.csv.gz cannot be read"),
        ("a.xlsx", "not a workbook", "a.xlsx cannot be read"),
        ("a.parquet", "PAR1 cut off", "a.parquet cannot be read"),
        ("a.pdf", "%PDF-1.4 cut off", "a.pdf cannot be read"),
        ("a.sav", "anything", "not in a known format"),
        ("a.sqlite", "anything", "corpus.query"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_bad_input_gets_a_message(read_content, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, name)


def test_json_of_other_shapes(read_content):
    assert read_content('["One text", null, "Half \\ud83d"]', "a.json").table["text"].tolist() == [
        "One text",
        "",
        "Half \ufffd",
    ]
    assert read_content('{"a": "One text", "b": "Another"}', "a.json").table["id"].tolist() == ["a", "b"]
    mixed = '{"id": 9007199254740993, "text": "a b", "x": 1, "tags": ["p", "q"]}\n{"text": "c", "x": "one"}'
    assert read_content(mixed, "a.jsonl").table.loc[0, ["id", "x", "tags"]].tolist() == [
        "9007199254740993",
        "1",
        "p, q",
    ]


def test_a_sheet_can_be_named(read_content, survey):
    workbook = build_workbook({"all": survey, "2024": survey[:2]})
    assert len(read_content(workbook, "a.xlsx", sheet=2024).table) == 2
    with pytest.raises(InputError, match='"all", "2024"'):
        read_content(workbook, "a.xlsx", sheet="2023")


def test_a_glob_joins_tables_and_names_their_files(tmp_path, survey):
    survey[:5].to_csv(tmp_path / "1.csv", index=False)
    survey[5:].rename(columns=str.upper).to_json(tmp_path / "2.json", orient="records")
    (tmp_path / "README.md").write_text("About these files")
    corpus = read_corpus(tmp_path / "*")
    assert corpus.table["text"].tolist() == survey["text"].tolist()
    assert corpus.table["file"].tolist() == ["1.csv"] * 5 + ["2.json"] * 3
    assert "README.md" in corpus.notes[0]


def test_files_that_name_their_text_differently_are_refused(tmp_path):
    (tmp_path / "1.csv").write_text("id,text\n1,Kind staff on the ward\n")
    (tmp_path / "2.csv").write_text("id,remark\n2,Long wait for a bed\n")
    with pytest.raises(InputError, match=r"2\.csv"):
        read_corpus(tmp_path)


@pytest.fixture
def document_directory(tmp_path):
    root = tmp_path / "papers"
    (root / "old").mkdir(parents=True)
    (root / "old" / "a.txt").write_bytes("Crème brûlée\r\nis sweet".encode("utf-16"))
    (root / "b.md").write_text("---\ntitle: x\n---\n# Rockets\n\nThey **fly** [high](https://example.org).")
    (root / "c.html").write_text("<nav>Home</nav><script>x()</script><p>Fish &amp; <b>ch</b>ips<p>Peas")
    word_document = docx.Document()
    word_document.add_paragraph("First")
    word_document.add_table(1, 1).cell(0, 0).text = "In a table"
    word_document.save(root / "d.docx")
    for name in ("broken.pdf", "photo.png", ".hidden.txt"):
        (root / name).write_text("junk")
    return root


def test_a_directory_of_documents_has_a_row_per_file(document_directory):
    corpus = read_corpus(document_directory)
    assert dict(zip(corpus.table["id"], corpus.table["text"], strict=True)) == {
        "b.md": "Rockets\nThey fly high.",
        "c.html": "Fish & chips\nPeas",
        "d.docx": "First\nIn a table",
        "old/a.txt": "Crème brûlée\nis sweet",
    }
    assert "photo.png" in corpus.notes[0]
    assert "broken.pdf" in corpus.notes[1]


def test_an_archive_reads_like_its_directory(document_directory, tmp_path):
    with tarfile.open(tmp_path / "papers.tar.gz", "w:gz") as archive:
        archive.add(document_directory, ".")
    assert_frame_equal(read_corpus(tmp_path / "papers.tar.gz").table, read_corpus(document_directory).table)


def test_a_missing_package_is_named(document_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(UnavailableError, match="pip install python-docx"):
        read_corpus(document_directory)


def test_an_fsspec_url(survey):
    fsspec.filesystem("memory").pipe("/exports/a.parquet", survey.to_parquet())
    assert read_corpus("memory://exports/*.parquet").table["id"].tolist() == survey["id"].tolist()


def test_an_http_url_is_read_and_its_credentials_are_redacted(tmp_path, survey):
    survey.to_csv(tmp_path / "a.csv.gz", index=False)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        base_url = f"http://ann:hunter2@127.0.0.1:{server.server_port}"
        try:
            assert read_corpus(f"{base_url}/a.csv.gz?token=hunter2").table["text"].equals(survey["text"])
            with pytest.raises(InputError, match=r"gone\.csv") as error_info:
                read_corpus(f"{base_url}/gone.csv?token=hunter2")
        finally:
            server.shutdown()
    assert "hunter2" not in str(error_info.value)


def test_a_query_reads_and_cannot_write(tmp_path, survey):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        survey.to_sql("answers", database, index=False)
    url = f"sqlite:///{tmp_path / 'a.db'}"
    for statement in ("DELETE FROM answers", "DROP TABLE answers"):
        with pytest.raises(InputError, match=r"corpus\.query"):
            read_corpus(url, CorpusSettings(query=statement))
    table = read_corpus(url, CorpusSettings(query="SELECT * FROM answers WHERE text NOT LIKE '%:x%'")).table
    assert table["id"].tolist() == survey["id"].tolist()


def test_missing_sources(tmp_path):
    with pytest.raises(InputError, match="no file or directory"):
        read_corpus(tmp_path / "a.csv")
    with pytest.raises(InputError, match="no files"):
        read_corpus(tmp_path / "*.csv")
    with pytest.raises(InputError, match="no database"):
        read_corpus(tmp_path / "a.db", CorpusSettings(query="SELECT 1"))
    assert not list(tmp_path.iterdir())


def test_a_stream_gives_the_whole_corpus_in_equal_batches(tmp_path):
    rows = range(21_000)
    texts = [f"answer number {row % 15_000}" for row in rows]
    pd.DataFrame({"text": texts, "n": [row if row < 20_500 else "x" for row in rows]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    batches = list(stream_corpus(tmp_path / "a.csv", CorpusSettings(max_documents=5), 4000))
    assert [len(batch.table) for batch in batches] == [4000] * 5 + [1000]
    assert [bool(batch.notes) for batch in batches] == [True] + [False] * 5
    combined = pd.concat(batch.table for batch in batches)
    assert combined["text"].tolist() == texts
    assert combined["n"].dtype == "str"
    assert sorted(combined["id"]) == sorted(read_corpus(tmp_path / "a.csv").table["id"])


def test_the_demo_is_dated_and_ends_with_an_incident():
    corpus = demo_corpus()
    table = corpus.table
    assert "model-written" in corpus.notes[0]
    assert len(table) == table["id"].nunique() == table["date"].count() > 300
    incident_dates = table["date"][table["text"].str.contains("PX-409")]
    assert table["date"].max() - incident_dates.min() < pd.Timedelta(days=8)


def test_only_numeric_rows_at_the_end_are_totals(read_content):
    rows = "text,score\nTotal,1\nKind staff,5\n"

    assert read_content(rows + "Total chaos,2\n").table["text"].tolist() == [
        "Total",
        "Kind staff",
        "Total chaos",
    ]
    assert "totals under the table" in " ".join(read_content(rows + "TOTAL,6\n").notes)
