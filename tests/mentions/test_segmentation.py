import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic.mentions.alignment import locate_clauses
from sematopic.mentions.grouping import select_clause_topics
from sematopic.mentions.segmentation import split_clauses
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.preprocessing.evaluative_words import (
    get_label_polarity,
    is_general_feedback,
    strip_evaluative_words,
)
from sematopic.preprocessing.stop_words import load_stop_words
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules, Lexicon


def split_text(text):
    lexicon = Lexicon(("en",), {"en": load_stop_words("en")}, (), (), (), {})
    return split_clauses([text], clean_texts([text], CleaningRules(("en",), version=RULES_VERSION)), lexicon)[
        0
    ]


def quote_clauses(text):
    return [text[start:end] for start, end in locate_clauses(text, split_text(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Queued an hour for a ticket and the seats were filthy",
            ["Queued an hour for a ticket", "the seats were filthy"],
        ),
        ("Nice room but no hot water", ["Nice room", "no hot water"]),
        ("Dr. Lee was late. The lift is broken!", ["Dr. Lee was late.", "The lift is broken!"]),
        ("Rude driver and cold bus", ["Rude driver", "cold bus"]),
        ("More parking\nCheaper coffee", ["More parking", "Cheaper coffee"]),
        ("my order is late how do i change my address", ["my order is late", "how do i change my address"]),
        ("The kettle leaks My invoice is wrong", ["The kettle leaks", "My invoice is wrong"]),
        ("cancel my gym class which trains do you run", ["cancel my gym class", "which trains do you run"]),
        ("the lift is broken i had to carry the pram", ["the lift is broken", "i had to carry the pram"]),
        ("Hello, the lift is broken. Can you help? Thanks in advance!", ["the lift is broken."]),
        ("Thank you so much, have a nice day", []),
        ("服务很好。但是房间太小。", ["服务很好。", "房间太小。"]),
    ],
)
def test_text_is_split_into_clauses_without_pleasantries(text, expected):
    assert split_text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "The doctors and the nurses were kind",
        "Friendly and helpful staff",
        "If I lose my key, can I get another?",
        "Thank you for fixing the boiler",
        "Nobody would help",
        "How many extra bags can I bring on board",
        "Please explain to me why I was sent two invoices",
        "Problems With The New Booking System",
    ],
)
def test_single_statement_is_one_clause(text):
    assert split_text(text) == [text]


def test_long_document_has_a_bounded_number_of_clauses():
    clauses = split_text("The lift is broken and the stairs are dark. " * 500)
    assert 20 < len(clauses) <= 48
    assert sum(clause.count("lift") for clause in clauses) == 500


def test_spans_index_the_original_text():
    text = (
        "From: Ann\r\nSubject: Stay\r\n\r\n<p>The <b>cafe\u0301</b>   was\r\nshut.</p>"
        "<p>Fish &amp; chips cost too much, see https://example.org/menu today.</p>"
    )
    assert quote_clauses(text) == [
        "Stay",
        "The <b>cafe\u0301</b>   was\r\nshut.",
        "Fish &amp; chips cost too much, see https://example.org/menu today.",
    ]


FRAGMENTS = st.sampled_from(
    ["the lift is slow", " and ", ". ", "\r\n", "<p>", "</b>", "&amp;", ", ", "Hi, ", "ﬁ"]
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(FRAGMENTS | st.text(max_size=4), max_size=10).map("".join))
def test_spans_are_ordered_and_inside_the_text(text):
    offsets = [0, *(offset for span in locate_clauses(text, split_text(text)) for offset in span), len(text)]
    assert offsets == sorted(offsets)


def test_second_topic_needs_a_clause_that_the_first_does_not_explain():
    affinities = np.array([[1.0, 0.1, 0.0], [0.1, 0.0, 0.3], [0.88, 0.0, 0.9], [0.1, 0.9, 0.0]])
    assert select_clause_topics(affinities, np.ones(4)).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("label", "polarity", "subject"),
    [
        ("Friendly staff", 1, "Staff"),
        ("Staff were very kind and helpful", 1, "Staff"),
        ("Poor communication", -1, "Communication"),
        ("Not helpful", -1, ""),
        ("Lost card", 0, "Lost card"),
    ],
)
def test_evaluation_is_separated_from_the_subject(label, polarity, subject):
    assert (get_label_polarity(label), strip_evaluative_words(label)) == (polarity, subject)


def test_second_topic_needs_a_better_clause_if_one_topic_fits_the_whole_text():
    affinities, weights = np.array([[1.0, 0.1], [0.2, 0.56]]), np.ones(2)
    assert select_clause_topics(affinities, weights, text_fit=0.7).tolist() == [0, 1]
    assert select_clause_topics(affinities, weights, text_fit=1.05).tolist() == [0, 0]


def test_only_judgements_without_a_subject_are_general_feedback():
    assert is_general_feedback(["good", "excellent", "experience", "happy", "complaints"])
    assert not is_general_feedback(["food", "good", "excellent", "lovely", "meals"])
    assert not is_general_feedback(["helpful", "friendly", "polite", "kind", "manner"])
