import csv
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from sematopic.corpus.read import read_corpus
from sematopic.errors import InputError, UnavailableError
from sematopic.results import writers
from sematopic.results.writers import write_batches, write_tables

FORMULAS = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1"]
SUFFIXES = [".csv", ".xlsx", ".json", ".jsonl", ".parquet"]


def read_sheets(path):
    with CalamineWorkbook.from_path(path) as workbook:
        return {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in workbook.sheet_names
        }


def test_csv_has_a_byte_order_mark_and_escapes_formulas(tmp_path):
    table = pd.DataFrame({"=h": FORMULAS, "topic": -1, "terms": [np.array(["=é", "b"])] * 6})
    (path,) = write_tables({"a": table}, tmp_path / "a.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf'=h,topic,terms\r\n")
    rows = list(csv.reader(path.read_text("utf-8").splitlines()))
    assert rows[1:] == [[f"'{text}", "-1", "'=é, b"] for text in FORMULAS]


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = [*FORMULAS, "{=1}", "007", "bell\x07", "https://example.org", "<r>rich</r>"]
    write_tables({"a": pd.DataFrame({"=h": texts, "n": 2**60, "p": np.float32(0.1)})}, tmp_path / "a.xlsx")
    assert read_sheets(tmp_path / "a.xlsx")["a"] == [
        ["=h", "n", "p"],
        *([text, str(2**60), 0.1] for text in texts),
    ]
    with zipfile.ZipFile(tmp_path / "a.xlsx") as workbook:
        assert b"<f" not in workbook.read("xl/worksheets/sheet1.xml")


def test_overflow_continues_in_further_columns_and_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "_MAX_SHEET_ROWS", 3)
    text = "word😀" * 9000
    table = pd.DataFrame(
        {"text": [text, "b", "c"], "date": pd.to_datetime(["1790-01-08", None, "2024-03-02"])}
    )
    write_tables({"a": table}, tmp_path / "a.xlsx")
    actual = read_sheets(tmp_path / "a.xlsx")
    *parts, date = actual["a"][1]
    assert ("".join(parts), date) == (text, "1790-01-08")
    assert max(len(part.encode("utf-16-le")) for part in parts) <= 2 * 32_767
    assert actual["a (2)"][1][0] == "c"


def test_several_tables(tmp_path):
    tables = {
        "topics": pd.DataFrame({"terms": [["a", "b"]], "c_v": [np.nan]}),
        "changes": pd.DataFrame({"x": []}),
    }
    assert [path.name for path in write_tables(tables, tmp_path / "o.csv")] == [
        "o-topics.csv",
        "o-changes.csv",
    ]
    assert list(read_sheets(*write_tables(tables, tmp_path / "o.xlsx"))) == ["topics", "changes"]
    (path,) = write_tables(tables, tmp_path / "o.json")
    assert json.loads(path.read_text()) == {"topics": [{"terms": ["a", "b"], "c_v": None}], "changes": []}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_batches_read_back(tmp_path, read_content, survey, suffix):
    table = read_content(survey.to_csv(index=False)).table
    assert write_batches([table[:3], table[3:]], tmp_path / "new" / f"a{suffix}") == 8
    pd.testing.assert_frame_equal(read_corpus(tmp_path / "new" / f"a{suffix}").table, table)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_leaves_the_old_file(tmp_path, survey, suffix):
    def generate_batches():
        yield survey
        raise OSError(28, "No space left on device")

    path = tmp_path / f"a{suffix}"
    path.write_text("old")
    with pytest.raises(UnavailableError, match="No space left"):
        write_batches(generate_batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_suffix_is_refused(tmp_path, survey):
    with pytest.raises(InputError, match=r"\.xlsx"):
        write_tables({"a": survey}, tmp_path / "a.doc")
