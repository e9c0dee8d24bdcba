import io
import textwrap
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic.config.text import TextSettings
from sematopic.persistence import serialization
from sematopic.preprocessing.cleaning import clean_texts, learn_cleaning_rules
from sematopic.preprocessing.markup import MAX_TEXT_LENGTH
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules
from sematopic.schema.usable_text import is_usable

DEFAULT_RULES = CleaningRules(("en",), version=RULES_VERSION)
VERSION_1_RULES = CleaningRules(("en",), version=1)
NOTICE = (
    "This message is confidential and meant only for its addressee. If it has reached you in error, "
    "please delete it and tell the sender at once"
)


def learn_and_clean(texts, **options):
    return clean_texts(texts, learn_cleaning_rules(texts, TextSettings(**options)))


@pytest.fixture
def bodies(corpus):
    return list(corpus.text)


@pytest.mark.parametrize(
    "text",
    ["", " \n", "42", "3.5 %", "x", "好", "?!", "N/A", "n.a.", "Did not answer", "No comment!", "Don't know"],
)
def test_blank_text_and_non_answers_are_unusable(text):
    assert not is_usable(text)


@pytest.mark.parametrize("text", ["GP", "No parking", "Nothing was explained", "服务", "अच्छा", "3D printer"])
def test_a_short_answer_is_usable(text):
    assert is_usable(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '<p class="a">Fish &amp; <b>chips</b></p><script>if (a<b) x()</script><p>Peas',
            "Fish & chips\nPeas",
        ),
        ("&lt;div&gt;Escaped twice&amp;nbsp;over&lt;/div&gt;", "Escaped twice over"),
        ("We won. [Applause] Music (live music) helps.", "We won. Music (live music) helps."),
        ("if a<b and c>d, include <stdio.h>", "if a<b and c>d, include <stdio.h>"),
        ("See https://example.org/a?b=1 or ask ann@example.org today", "See or ask today"),
        (
            "On 3 May 2020, Ann <ann@example.org> wrote:\n> Is it red?\n>> Or blue?\nIt is green.",
            "It is green.",
        ),
        ("Lincoln wrote:\nFour score years ago", "Lincoln wrote: Four score years ago"),
        ("From: Ann\nDate: today\nSubject: Re: Lost key\n\nI found it.", "Lost key\nI found it."),
        ("Aim: speed\nMethod: caching", "Aim: speed Method: caching"),
        ("It broke.\n-- \nAnn Lee\nHead of Sales", "It broke."),
        ("It broke.\n--\nAnn Lee\nHead of Sales\nann@example.org", "It broke."),
        ("Re: Lunch\n\nAgreed.\n-----Original Message-----\nShall we meet?", "Re: Lunch\nAgreed."),
        (
            "FYI\n-----Original Message-----\nFrom: ann@example.org\nSent: Monday\n\nThe lift is stuck",
            "FYI\nThe lift is stuck",
        ),
        ("See below\nOn 3 May 2020, Ann wrote:\n> The lift is stuck", "See below\n> The lift is stuck"),
        (
            "From: Ann\nSubject: Form\nProduct: Kettle\nMessage: It leaks",
            "Form\nProduct: Kettle Message: It leaks",
        ),
        ("From: Ann\nTo: bob@example.org\n  The kettle leaks", "The kettle leaks"),
        (
            "<html><head><style>p{}</style></head><td nowrap title='a>b'>Use &lt;div&gt;</td></html>",
            "Use <div>",
        ),
        ("Dear Ms Okafor,\nthe lift is stuck.\n\nKind regards,\nTom Reed", "the lift is stuck."),
        ("Good morning, my name is Tom Reed and the lift is stuck", "and the lift is stuck"),
        ("Hello Sarah, the lift is stuck", "the lift is stuck"),
        ("RT @sam_42: The lift is stuck", "The lift is stuck"),
        ("A picture:\n" + "M" + "A1!Z" * 15 + "\nEnjoy", "A picture: Enjoy"),
        ("The \ufb01nal\x00 hy\xadphen\r\nwrapped\ud800", "The final hyphen wrapped"),
        ("> only a quotation\n> and no reply", "> only a quotation > and no reply"),
    ],
)
def test_markup_is_removed_and_content_is_kept(text, expected):
    assert clean_texts([text], DEFAULT_RULES) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "Problems\n> cold food\n> no parking",
        "I waited\n> 4 hours",
        "The screen says:\n> Card declined",
        "Two things\n--\nThe lift is stuck\nand the lights are off",
        "Two things\n-- \nThe lift is stuck again",
        "How do I center a <div> in a <table>",
        "Details\nMY CAR STALLED ON THE HIGHWAY AND THE DEALER COULD NOT FIX IT\nat all",
        "Good morning sessions were cancelled",
        "Payment fails\n--\nError 4012 Card Declined\nVisa Debit Expired",
        "Hello Fresh, the box was late",
        "Late train\nFrom: Leeds\nTo: York",
        "Order problem\nSent: two parcels\nReceived: only one",
        "Re: outage\nStill broken:\n> login fails\n> export hangs",
        "My landlord wrote:\n> You must leave by Friday\nIs this legal?",
    ],
)
def test_content_that_resembles_mail_or_markup_is_kept(text):
    assert clean_texts([text], DEFAULT_RULES) == [" ".join(text.split())]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Problems\n> cold food\n--\nThe lift is stuck", "Problems"),
        ("From: Ann\nSubject: Form\nMessage: It leaks", "Form"),
        ("Hi Ann, center a <b> tag", "Hi Ann, center a tag"),
    ],
)
def test_version_1_rules_keep_their_behavior(text, expected):
    assert clean_texts([text], VERSION_1_RULES) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "idk",
        "No opinion.",
        "No, thanks",
        "None that I can think of",
        "Nothing else at this time, thank you",
        "I really don’t have any suggestions",
        "Keine Ahnung",
        "@ann @bob 😂",
        "https://example.org/a",
    ],
)
def test_non_answers_are_unusable_from_version_2(text):
    assert not is_usable(text)
    assert is_usable(text, rules_version=1)


@pytest.mark.parametrize("text", ["No time", "Nothing works", "No complaints", "No one came", "@ann refund"])
def test_short_statement_with_a_negator_is_usable(text):
    assert is_usable(text)


@pytest.mark.parametrize(
    "template",
    [
        "The heating in block C has been switched off since the start of the week. {}",
        "{} My parcel was left outside in the rain and everything that I had ordered was soaked.",
        "{}\n\nThe checkout page crashes after the address step, and the basket is empty on the next visit.",
        "{}\nCategory: Home Delivery",
        "Unable to unsubscribe from this newsletter, the link is broken. {}",
        "{}\nOur company is not registered in the portal, and the privacy policy page is blank.",
        "{}\nSince the update this morning the app closes as soon as it opens, and reinstalling it makes "
        "zero difference at all.",
    ],
)
def test_repeated_complaint_is_kept_and_the_footer_beside_it_is_removed(bodies, template):
    expected = [template.format(body) if index % 4 == 0 else body for index, body in enumerate(bodies)]
    texts = [f"{text}\n\n{NOTICE}" if index % 3 else text for index, text in enumerate(expected)]
    assert learn_and_clean(texts) == clean_texts(expected, DEFAULT_RULES)


def test_common_last_paragraph_is_a_footer_whatever_its_wording(bodies):
    footer = "Reply with the word stop to leave the list"
    assert (
        learn_and_clean([f"{body}\n\n{footer}" if i % 2 else body for i, body in enumerate(bodies)]) == bodies
    )


def test_speakers_and_form_labels_are_removed_and_categories_are_kept(bodies):
    speakers = ["Nora Whitfield", "Samuel Okoro", "Chelsea Park"]
    assert learn_and_clean([f"{speakers[i % 3]}: {body}" for i, body in enumerate(bodies)]) == bodies
    assert learn_and_clean([f"Your enquiry: {body}" for body in bodies]) == bodies
    assert learn_and_clean([f"Kit: Yes\nLee: No\nKit: {body}" for body in bodies[:9]], entities=None) == [
        f"Yes\nNo\n{body}" for body in bodies[:9]
    ]
    categorized = [f"{['Billing', 'Delivery', 'Returns'][i % 3]}: {body}" for i, body in enumerate(bodies)]
    assert learn_and_clean(categorized) == categorized


def test_notice_is_removed_regardless_of_wrapping_and_case(bodies):
    texts = [
        f"{body}\n\n{textwrap.fill(NOTICE, 30 + index % 40)}"
        if index % 2
        else f"{body.rstrip('.?')} {NOTICE.upper()}"
        for index, body in enumerate(bodies)
    ]
    assert [text.rstrip(".?") for text in learn_and_clean(texts)] == [body.rstrip(".?") for body in bodies]


def test_rare_signature_is_removed(make_corpus):
    bodies = list(make_corpus(size=1000).text)
    texts = [f"{body}\nAnn Lee, pilot" if index % 300 == 0 else body for index, body in enumerate(bodies)]
    assert learn_and_clean(texts) == bodies


def test_footer_is_removed_regardless_of_digits(bodies):
    texts = [f"{body} Ticket {1000 + index} is closed." for index, body in enumerate(bodies)]
    assert learn_and_clean(texts) == bodies


def test_shared_subject_line_and_common_answers_are_kept(bodies):
    texts = [f"Password reset\n\n{body}" if index % 5 == 0 else body for index, body in enumerate(bodies)]
    texts += [f"{body[:60]}. The staff were very friendly." for body in bodies[:15]]
    assert learn_and_clean(texts) == [text.replace("\n\n", "\n") for text in texts]


def test_near_duplicates_are_kept(bodies):
    copies = [f"{NOTICE}. Reference {number}" for number in range(300)]
    copies += [f"{NOTICE}, {word}" for word in sorted({word for body in bodies for word in body.split()})]
    assert learn_and_clean(bodies + copies) == bodies + copies


def test_a_text_of_boilerplate_alone_is_kept(bodies):
    cleaning = learn_cleaning_rules([f"{body} {NOTICE}" for body in bodies], TextSettings())
    assert clean_texts([NOTICE, f"Jammed {NOTICE}"], cleaning) == [NOTICE, "Jammed"]


def test_boilerplate_removal_can_be_disabled(bodies):
    texts = [f"<b>{body}</b> {NOTICE}" for body in bodies]
    assert learn_and_clean(texts, boilerplate=False) == texts


def test_serialized_rules_contain_no_text_and_round_trip(bodies):
    texts = [f"{body} {NOTICE}" for body in bodies]
    file = io.BytesIO()
    serialization.write_record(learn_cleaning_rules(texts, TextSettings()), file)
    assert b"confidential" not in file.getvalue()
    file.seek(0)
    assert clean_texts(texts, serialization.read_record(CleaningRules, file)) == bodies


def test_the_hash_of_a_passage_never_changes():
    """Saved models hold these hashes."""
    sentence = "Please consider the environment before printing this message."
    assert clean_texts([f"The pump leaks. {sentence}"], CleaningRules(("en",), True, (464575415011744,))) == [
        "The pump leaks."
    ]


def test_oversized_text_is_subsampled_evenly():
    (subsampled,) = clean_texts(["alpha beta " * 250_000 + "gamma delta " * 250_000], DEFAULT_RULES)
    assert len(subsampled) <= MAX_TEXT_LENGTH
    assert subsampled.count("alpha") == pytest.approx(subsampled.count("gamma"), rel=0.05)


@pytest.mark.parametrize(
    "fragment",
    [
        "<a x=",
        "<script>",
        "<!--",
        "a@",
        "a.",
        "&",
        "\n",
        " \n>",
        "A: b\n",
        "-- ",
        "Hi A",
        "\nThanks ",
        "X wrote:\n",
        "<div>",
        "RT @",
    ],
)
def test_time_is_linear_on_pathological_text(fragment):
    start_time = time.process_time()
    clean_texts(["so " + fragment * 100_000], DEFAULT_RULES)
    assert time.process_time() - start_time < 3


FRAGMENTS = st.sampled_from(
    ["\n", "\n\n", ". ", " ", ">", "<p>", "&#2;", "--", "。", "\x03", NOTICE]
) | st.text(max_size=5)


@pytest.fixture(scope="module")
def learned_rules(corpus):
    return learn_cleaning_rules([f"{body} {NOTICE}" for body in corpus.text], TextSettings())


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(FRAGMENTS, max_size=8).map("".join), max_size=5))
def test_cleaning_is_batch_independent_and_never_empties_a_text(learned_rules, texts):
    cleaned = clean_texts(texts, learned_rules)
    assert cleaned == [clean_texts([text], learned_rules)[0] for text in texts]
    assert all(after for before, after in zip(texts, cleaned, strict=True) if is_usable(before))
    assert learn_cleaning_rules(texts, TextSettings(language="en")).boilerplate_hashes == ()
