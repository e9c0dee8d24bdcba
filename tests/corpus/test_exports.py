"""Imitations of the usual exports, read without options."""

import csv
import io
import json

import pandas as pd
import pytest

from sematopic.corpus.read import read_corpus
from sematopic.errors import InputError

ANSWERS = [
    "The delivery came two days late",
    "Your app logs me out all the time",
    "Lovely people on the phone",
    "",
]
TITLES = ["Late parcel again", "Cannot stay signed in", "Thanks for the help", "Question about my bill"]
TITLED_ANSWERS = [f"{title}\n\n{answer}".strip() for title, answer in zip(TITLES, ANSWERS, strict=True)]
IDS = ["101", "102", "103", "104"]
LIKERT_ANSWERS = [
    "Neither agree nor disagree",
    "Somewhat agree",
    "Neither agree nor disagree",
    "Somewhat agree",
]
REFERENCES = [
    f"Smith J., Study {n} of the many things in the world, Journal of Things; " * 9 for n in range(4)
]
AUTHORS = [f"Ann Smith; Bo Li; Cy Young; Di Ross; Ed {name}" for name in ("Ray", "Fox", "Orr", "Kay")]


def build_csv(*columns, extra_header_rows=(), **options):
    """Columns of (name, cells or one cell for all), with extra header rows."""
    file = io.StringIO()
    cells = [[values] * 4 if isinstance(values, str) else values for _, values in columns]
    csv.writer(file, **options).writerows(
        [[name for name, _ in columns], *extra_header_rows, *zip(*cells, strict=True)]
    )
    return file.getvalue()


def format_records(record):
    return "\n".join(record.format(*fields) for fields in zip(IDS, TITLES, ANSWERS, strict=True))


EXPORTS = {
    "qualtrics.csv": build_csv(
        *[("StartDate", "2024-03-14 09:00:00"), ("Duration (in seconds)", "63")],
        *[
            ("RecordedDate", "2024-03-15 09:01:03"),
            ("ResponseId", IDS),
            ("Q1", LIKERT_ANSWERS),
            ("Q2", ANSWERS),
        ],
        extra_header_rows=[
            ["Start Date", "Duration (in seconds)", "Recorded Date", "Response ID", "Are we good?", "Why?"],
            [json.dumps({"ImportId": name}) for name in "abcdef"],
        ],
    ),
    "forms.csv": build_csv(
        ("Timestamp", "2024/03/15 11:30:00 PM GMT+1"),
        ("Email Address", [f"p{n}@example.org" for n in IDS]),
        ("The service met my needs", LIKERT_ANSWERS),
        ("Is there anything else, good or bad, that you would like to tell us?", ANSWERS),
    ),
    "surveymonkey.csv": build_csv(
        *[("Respondent ID", IDS), ("Collector ID", "77"), ("End Date", "03/15/2024 09:00:00 AM")],
        *[("Tell us more", ANSWERS), ("Which do you use?", "Web"), ("", "App")],
        extra_header_rows=[["", "", "", "Open-Ended Response", "Web", "App"]],
    ),
    "zendesk.csv": build_csv(
        *[("Id", IDS), ("Requester", AUTHORS), ("Subject", TITLES), ("Description", ANSWERS)],
        *[("Updated at", "2024-04-01 10:00"), ("Created at", "2024-03-15 10:00")],
    ),
    "jira.csv": build_csv(
        *[
            ("Summary", TITLES),
            ("Issue key", IDS),
            ("Issue id", list("5678")),
            ("Created", "15/Mar/24 9:05 AM"),
        ],
        *[("Description", ANSWERS), ("Comment", REFERENCES), ("Comment", REFERENCES)],
    ),
    "github.json": json.dumps(
        [
            {"user": {"id": 1}, "id": int(id_), "title": title, "labels": [{"description": REFERENCES[0]}]}
            | {
                "milestone": {
                    "title": "Next big release",
                    "description": REFERENCES[1],
                    "created_at": "2020-01-01",
                }
            }
            | {"created_at": "2024-03-15T10:00:00Z", "body": answer or None}
            for id_, title, answer in zip(IDS, TITLES, ANSWERS, strict=True)
        ]
    ),
    "jira.json": json.dumps(
        {
            "total": 4,
            "issues": [
                {
                    "id": id_,
                    "fields": {
                        "summary": title,
                        "description": answer,
                        "created": "2024-03-15T10:00:00.000+0100",
                    },
                }
                for id_, title, answer in zip(IDS, TITLES, ANSWERS, strict=True)
            ],
        }
    ),
    "scopus.csv": build_csv(
        *[("Authors", AUTHORS), ("Title", TITLES), ("Year", "2024"), ("Source title", "Journal of Things")],
        *[
            ("Abstract", [answer or "[No abstract available]" for answer in ANSWERS]),
            ("References", REFERENCES),
            ("EID", IDS),
        ],
    ),
    "savedrecs.txt": build_csv(
        *[
            ("PT", "J"),
            ("AU", '"Bo" Li'),
            ("TI", TITLES),
            ("AB", ANSWERS),
            ("CR", REFERENCES),
            ("PY", "2024"),
            ("UT", IDS),
        ],
        delimiter="\t",
        quotechar=None,
    ),
    "pubmed.csv": build_csv(
        *[("PMID", IDS), ("Title", TITLES), ("Authors", AUTHORS), ("Citation", REFERENCES)],
        *[("Journal/Book", "Journal of Things"), ("Publication Year", "2024"), ("Create Date", "2024/03/15")],
    ),
    "zotero.csv": build_csv(
        *[("Key", IDS), ("Publication Year", "2024"), ("Author", AUTHORS), ("Title", TITLES)],
        *[
            ("Abstract Note", ANSWERS),
            ("Date", ["2024-03-15", "2024-03", "2024", "2024-03-15"]),
            ("Notes", REFERENCES),
        ],
    ),
    "pubmed.txt": format_records("PMID- {}\nDP  - 2024 Mar-Apr\nTI  - {}\nAB  - {}\nPT  - Review\n").replace(
        " two", "\n      two"
    ),
    "zotero.ris": format_records(
        "TY  - JOUR\nID  - {}\nTI  - {}\nAU  - Li\nAU  - Ray\nAB  - {}\nPY  - 2024\nER  - \n"
    ),
    "wos.txt": "FN Clarivate Analytics\nVR 1.0\n"
    + format_records("PT J\nUT {}\nTI {}\nAB {}\nPY 2024\nER\n")
    + "\nEF",
}
TEXTS = dict.fromkeys(["qualtrics.csv", "forms.csv", "surveymonkey.csv"], ANSWERS) | {"pubmed.csv": TITLES}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_options(read_content, name):
    actual = read_content(EXPORTS[name], name).table
    assert actual["text"].tolist() == TEXTS.get(name, TITLED_ANSWERS)
    assert actual["id"].tolist() == IDS or name == "forms.csv"
    assert (actual["date"].dt.year == 2024).all()


def test_repeated_headers_and_titles_are_kept_as_columns(read_content):
    corpus = read_content(EXPORTS["jira.csv"])
    assert list(corpus.table.columns) == [
        "id",
        "text",
        "date",
        "Summary",
        "Issue id",
        "Comment",
        "Comment (2)",
    ]
    assert corpus.notes == ('Text: "Summary" + "Description". Id: "Issue key". Date: "Created".',)


def test_two_likely_texts_raise_an_error_with_the_options(read_content):
    content = build_csv(("What was good?", ANSWERS), ("What was bad?", ANSWERS[::-1]))
    with pytest.raises(InputError, match=r"--text-column 'What was good\?' --text-column 'What was bad\?'"):
        read_content(content)
    assert read_content(content, text_columns=["what was bad?", "What was good?"]).table["text"][
        :2
    ].tolist() == [
        ANSWERS[0],
        f"{ANSWERS[2]}\n\n{ANSWERS[1]}",
    ]


def test_a_category_is_neither_a_title_nor_a_text(read_content):
    assert (
        read_content(build_csv(("subject", "billing"), ("message", ANSWERS))).table["text"].tolist()
        == ANSWERS
    )
    with pytest.raises(InputError, match="No column holds text"):
        read_content("site,score\n" + "North,1\nSouth,2\n" * 5)


def test_an_unknown_column_lists_the_known_ones(read_content):
    with pytest.raises(InputError, match='--id-column one of "ref", "text"'):
        read_content(build_csv(("ref", IDS), ("text", ANSWERS)), id_column="key")


def test_text_without_spaces_is_found(read_content):
    texts = ["今天的股票市场大幅上涨", "足球队赢得了冠军", "新的手机发布了", "学生们参加了考试"]
    assert (
        read_content(build_csv(("编号", IDS), ("类别", "新闻"), ("新闻标题", texts))).table["text"].tolist()
        == texts
    )


def test_columns_named_like_result_columns_are_kept(read_content):
    content = build_csv(("Topic", "a"), ("source_topic", "b"), ("text", "c"), ("said", ANSWERS))
    actual = read_content(content, text_columns="said").table
    assert actual.iloc[0, 3:].to_dict() == {"source_Topic (2)": "a", "source_topic": "b", "source_text": "c"}


def read_dates(read_content, cells, **settings):
    return read_content(
        pd.DataFrame({"date": cells, "text": "Some words here"}).to_csv(index=False), **settings
    )


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["02/03/2024", "31/03/2024"], "2024-03-02"),
        (["2/3/24 1:05 PM", "3/31/24 9:00 AM"], "2024-02-03 13:05"),
        (["02.03.2024"], "2024-03-02"),
        (["2 March 2024", "Mar 5, 2024"], "2024-03-02"),
        (["02-Mar-24"], "2024-03-02"),
        (["2024年3月2日"], "2024-03-02"),
        (["20240302"], "2024-03-02"),
        (["1790-01-08"], "1790-01-08"),
        (["45353"], "2024-03-02"),
        (["1709337600"], "2024-03-02"),
        (["1709337600000"], "2024-03-02"),
        (["2024-03-02T01:00:00+02:00", "2024-03-02"], "2024-03-01 23:00"),
        (["2024/03/02 1:00:00 AM GMT+2"], "2024-03-01 23:00"),
        (["Sat, 2 Mar 2024 10:00:00 EST"], "2024-03-02 15:00"),
        (["March 2, 2024 10:00"], "2024-03-02 10:00"),
    ],
)
def test_date_spellings(read_content, cells, first):
    actual = read_dates(read_content, cells).table["date"]
    assert actual[0] == pd.Timestamp(first)
    assert actual.notna().all()


@pytest.mark.parametrize("cells", [["01/02/2024", "03/04/2024"], ["01/02/2024", "30/01/2024", "1/30/2024"]])
def test_day_or_month_first_is_never_guessed(read_content, cells):
    corpus = read_dates(read_content, cells)
    assert corpus.table["date"].isna().all()
    assert corpus.table["source_date"].tolist() == cells
    assert "corpus.day_first" in corpus.notes[0]
    with pytest.raises(InputError, match=r"corpus\.day_first"):
        read_dates(read_content, cells, date_column="date")
    assert read_dates(read_content, cells, day_first=True).table["date"][0] == pd.Timestamp("2024-02-01")
    assert read_dates(read_content, cells, day_first=False).table["date"][0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("invalid_cell", ["soon", "2024-13-01", "31/02/2024", "10:30", "5 March", "7"])
def test_a_cell_that_is_no_date_is_named_and_kept(read_content, invalid_cell):
    corpus = read_dates(read_content, ["2024-03-02", invalid_cell])
    assert corpus.table["date"].isna().tolist() == [False, True]
    assert corpus.table["source_date"][1] == invalid_cell
    assert invalid_cell in corpus.notes[0]


def test_a_directory_of_bibliographies_is_a_table(tmp_path):
    (tmp_path / "savedrecs.txt").write_text(EXPORTS["wos.txt"], "utf-8-sig")
    assert read_corpus(tmp_path).table["text"].tolist() == TITLED_ANSWERS
