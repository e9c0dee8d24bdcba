"""A bibliography gives its title, its abstract and its publication date."""

import pandas as pd
import pytest

from sematopic.errors import InputError

TITLES = ["Bees on city roofs", "Salt in old wells"]
ABSTRACTS = [
    f"We surveyed {subject} over five summers and report what changed." for subject in ("hives", "wells")
]
AUTHORS = [
    "Ana Ruiz and Bo Li and Cy Young and Di Ross and Ed Ray",
    "Flo Kay and Gus Orr and Hal Fox and Ivy Poe",
]
RECORD_FORMATS = {
    "a.ris": "TY  - JOUR\nT1  - {0}\nA1  - {2}\nN2  - {1}\nY1  - {3}///\nY2  - 2024/05/01\nER  - \n",
    "a.enw": "%0 Journal Article\n%T {0}\n%A {2}\n%X {1}\n%D {3}\n",
    "refworks.txt": "RT Journal Article\nT1 {0}\nA1 {2}\nAB {1}\nYR {3}\n",
    "wos.txt": "PT J\nTI {0}\nAU {2}\nAB {1}\nPY {3}\nDA 2024-05-01\nER\n",
    "a.bib": '@article{{k{3},\n Title = {{{{{0}}}}},author = {{{2}}},abstract = "{1}",\n year = {3}\n}}\n',
}
EXPECTED_TEXTS = [f"{title}\n\n{abstract}" for title, abstract in zip(TITLES, ABSTRACTS, strict=True)]


def format_records(name):
    records = zip(TITLES, ABSTRACTS, AUTHORS, [2011, 2012], strict=True)
    return "\n".join(RECORD_FORMATS[name].format(*record) for record in records)


@pytest.mark.parametrize("name", RECORD_FORMATS)
def test_tagged_formats_and_bibtex(read_content, name):
    table = read_content(format_records(name), name).table
    assert table["text"].tolist() == EXPECTED_TEXTS
    assert table["date"].dt.year.tolist() == [2011, 2012]


@pytest.mark.parametrize("name", ["a.ris", "wos.txt", "a.bib"])
def test_a_truncated_bibliography_is_refused(read_content, name):
    with pytest.raises(InputError, match="ends in the middle of a record"):
        read_content(format_records(name)[:-50], name)


def test_bibtex_decodes_latex_and_keeps_entries_with_a_repeated_key(read_content):
    entry = r"@misc{k, title = {Na{\"i}ve {DNA} tests}, abstract = {Up 5% in R&D, see \emph{below} for more}}"
    table = read_content(f"{entry}\n{entry}\n", "a.bib").table
    assert table["text"].tolist() == ["Naïve DNA tests\n\nUp 5% in R&D, see below for more"] * 2


@pytest.mark.parametrize("abstract_name", ["Abstract", "summary"])
@pytest.mark.parametrize("year_name", ["Published Year", "PubYear", "Year"])
def test_the_date_of_the_record_itself_is_passed_over(read_content, abstract_name, year_name):
    abstracts = [abstract * 2 for abstract in ABSTRACTS]
    columns = {"Title": TITLES, "Authors": AUTHORS, abstract_name: abstracts, "created_date": "2024-05-01"}
    corpus = read_content(pd.DataFrame(columns | {year_name: [2011, 2012]}).to_csv(index=False))
    assert corpus.table["text"][0] == f"{TITLES[0]}\n\n{abstracts[0]}"
    assert corpus.table["date"].dt.year.tolist() == [2011, 2012]
    assert "created_date" in corpus.notes[0]


def test_without_an_abstract_the_title_is_the_whole_text(read_content):
    columns = {"Title": TITLES, "Written by": AUTHORS, "DOI": ["10.1/a", "10.1/b"]}
    assert read_content(pd.DataFrame(columns).to_csv(index=False)).table["text"].tolist() == TITLES
