import gzip
import io
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from sematopic.corpus.read import read_corpus
from sematopic.errors import InputError

RESOURCE_LIMITED_SCRIPT = """
import resource, sys
from sematopic.corpus.read import read_corpus
from sematopic.errors import InputError
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        print(len(read_corpus(path).table))
    except InputError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.csv", "text\n" + "some words\n" * 11, {"max_documents": 10}),
        ("a.csv", "text\n" + "some words\n" * 200, {"max_corpus_mb": 0.001}),
        ("a.csv.gz", gzip.compress(b"text\n" + b"some words\n" * 200), {"max_corpus_mb": 0.001}),
        ("a.csv", 'text\n"' + "some words\n" * 200 + '"', {"max_document_mb": 0.001}),
        ("a.txt", "word " * 300, {"max_document_mb": 0.001}),
        ("a.md", "word " * 300, {"max_document_mb": 0.001}),
    ],
    ids=range(6),
)
def test_a_limit_names_the_setting_that_raises_it(read_content, name, content, limit):
    with pytest.raises(InputError, match=f"--set corpus.{next(iter(limit))}="):
        read_content(content, name, **limit)
    assert len(read_content(content, name).table)


@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_json_is_refused(read_content, opening, closing, depth):
    with pytest.raises(InputError, match="100 levels"):
        read_content(f'[{{"text": "a b", "deep": {opening * depth}1{closing * depth}}}]', "a.json")


def test_deep_html_is_refused(read_content):
    assert read_content("<p>word<br>" * 11_000, "a.html").table["text"][0].count("word") == 11_000
    with pytest.raises(InputError, match="nested more than"):
        read_content("<div>" * 100_000 + "word", "a.html")


def test_a_five_megabyte_document_passes(read_content):
    text = "A line, with a comma.\n" * 230_000
    assert read_content(f'id,text\n1,"{text}"\n2,Short one\n').table["text"].tolist() == [text, "Short one"]


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_decompression_bombs_are_refused_within_a_memory_limit(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"word\n" * 1_000_000) * 2000)
    with zipfile.ZipFile(tmp_path / "b.docx", "w") as archive:
        archive.writestr("word/document.xml", "x")
        archive.infolist()[0].file_size = 2_000_000_000
    with xlsxwriter.Workbook(tmp_path / "c.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD1048576", "stray")
    repeats = pa.DictionaryArray.from_arrays([0] * 10_000, ["word " * 200_000])
    pq.write_table(pa.table({"text": repeats}), tmp_path / "d.parquet", store_schema=False)
    (tmp_path / "e.csv").write_text("a," * 100_000)
    command = [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, *sorted(map(str, tmp_path.iterdir()))]
    output_lines = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120
    ).stdout.splitlines()
    causes = ["unpacks to", "unpacks to", "XFD1048576", "unpacks to", "5,000 columns"]
    assert all(cause in line for cause, line in zip(causes, output_lines, strict=True)), output_lines


@pytest.mark.slow
def test_a_million_documents_pass(tmp_path):
    with io.TextIOWrapper(gzip.open(tmp_path / "a.csv.gz", "wb", 1)) as file:
        file.write("text\n")
        file.writelines(f"This is answer {number} of many\n" for number in range(1_000_000))
    assert read_corpus(tmp_path / "a.csv.gz").table["id"].nunique() == 1_000_000
