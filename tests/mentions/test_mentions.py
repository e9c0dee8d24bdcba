from itertools import product

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic
from sematopic.errors import SettingsError
from sematopic.mentions.sentiment import COMPLAINT_THRESHOLD, PRAISE_THRESHOLD, compute_sentiments

OPENINGS = {
    "staff": (
        ["staff", "nurses", "receptionists", "carers", "porters"],
        "were",
        ["friendly", "kind", "polite"],
    ),
    "food": (["food", "soup", "dinner", "lunch", "breakfast"], "was", ["cold", "bland", "overcooked"]),
    "wait": (["wait", "queue", "delay", "waiting time", "waiting list"], "was", ["long", "endless", "hours"]),
}
ADVERBS = ["", "very ", "always ", "really "]
PARKING_CLAUSES = [
    f"the {subject} was {predicate}"
    for subject, predicate in product(
        ["car park", "parking", "parking garage", "parking area", "visitor parking"],
        ["full", "expensive", "packed with cars", "hard to find", "too small", "closed to cars"],
    )
]


@pytest.fixture(scope="module")
def survey():
    """Parking is the subject of no answer: it is only ever mentioned second."""
    texts = [
        f"The {subject} {verb} {adverb}{adjective}"
        for subjects, verb, adjectives in OPENINGS.values()
        for subject, adverb, adjective in product(subjects, ADVERBS, adjectives)
    ]
    for number, index in enumerate(range(0, len(texts), 5)):
        texts[index] += f" and {PARKING_CLAUSES[number % len(PARKING_CLAUSES)]}"
    return texts


@pytest.fixture(scope="module")
def model(survey):
    return SemaTopic(settings={"mentions.enabled": True}).fit(survey, ids=range(len(survey)))


def test_both_subjects_of_a_text_are_found_without_mentions_enabled(fitted):
    first, second = "The rocket put a satellite into orbit", "the recipe needs butter and garlic"
    text = f"Hi, {first} but {second}. Thanks in advance!"
    mentions = fitted.find_mentions([text, "", "Thank you"], ids=["a", "b", "c"])
    assert mentions["id"].tolist() == ["a", "a"]
    assert mentions["topic"].tolist() == fitted.predict([first, second]).tolist()
    assert [text[row.start : row.end] for row in mentions.itertuples()] == [first, f"{second}."]


def test_subjects_without_a_separator_are_divided_by_their_words(model):
    first, second = "cold soup for dinner", "expensive visitor parking garage"
    text = f"{first} {second}"
    mentions = model.find_mentions([text, "the soup for dinner was really cold"], ids=["a", "b"])
    assert mentions["id"].tolist() == ["a", "a", "b"]
    assert [text[row.start : row.end] for row in mentions[:2].itertuples()] == [first, second]


def test_long_document_gets_a_passage_per_subject(fitted, corpus):
    parts = [" ".join(corpus.text[corpus.label == label][:25]) for label in ("space", "finance")]
    mentions = fitted.find_mentions(["\n\n".join(parts)])
    clusters = mentions["topic"].map(fitted.topics_.set_index("topic")["cluster"])
    assert clusters.iloc[[0, -1]].tolist() == fitted.assign(parts)["cluster"].tolist()
    assert mentions["start"].iloc[-1] >= 0.9 * len(parts[0])


def test_theme_that_is_always_second_gets_its_own_topics(model, survey):
    mentions = model.find_mentions()
    quotes = pd.Series([survey[row.id][row.start : row.end] for row in mentions.itertuples()])
    is_parking = quotes.isin(PARKING_CLAUSES)
    assert is_parking.sum() >= 0.9 * sum(" and the " in text for text in survey)
    assert set(mentions["topic"][is_parking]).isdisjoint(mentions["topic"][~quotes.str.contains("park")])
    assert len(model.documents_) == len(survey) >= model.topics_["size"].sum()


def test_complaint_is_never_shown_under_a_label_that_praises(model):
    (topic,) = model.find_mentions(["The staff were friendly"])["topic"]
    assert "friendly" not in " ".join(model.topics_["label"]).lower()
    renamed = model.edit(rename={topic: "Friendly staff"})
    mentions = renamed.find_mentions(["The staff were friendly", "The staff were not friendly"])
    assert mentions["label"].tolist() == ["Friendly staff", "Staff"]


def test_praise_and_complaint_in_one_text_are_separate_rows(model):
    mentions = model.find_mentions(["The nurses were kind but the receptionists were rude"])
    praise, complaint = mentions["sentiment"]
    assert 1 >= praise >= PRAISE_THRESHOLD and -1 <= complaint <= COMPLAINT_THRESHOLD


def test_mentions_do_not_depend_on_the_batch_and_survive_saving(model, survey, tmp_path):
    model.save(tmp_path)
    expected = model.find_mentions()
    actual = SemaTopic.load(tmp_path).find_mentions(survey[:11], ids=range(11))
    pd.testing.assert_frame_equal(actual, expected[expected["id"] < 11])
    assert model.find_mentions([]).columns.tolist() == expected.columns.tolist()


def test_update_keeps_the_topics_that_passages_form(model, survey):
    updated = model.update(
        [*survey, "The soup was salty and the car park was flooded"], ids=range(len(survey) + 1)
    )
    assert set(updated.topics_["topic"]) == set(model.topics_["topic"])


def test_own_embeddings_cannot_be_used_for_passages(survey):
    embeddings = np.random.default_rng(0).normal(size=(len(survey), 8))
    with pytest.raises(SettingsError, match="embeds passages"):
        SemaTopic(settings={"mentions.enabled": True}).fit(survey, embeddings=embeddings)


def score_texts(model, texts, model_name=None):
    return compute_sentiments(texts, model.embed(texts), model.result_.encoder, model_name)


def test_sentiment_handles_negation_requests_and_questions(fitted):
    praise = ["The plumber was quick and tidy", "I couldn't fault the hotel"]
    complaints = ["The guide was not helpful", "More bike racks would be nice", "I queued for three hours"]
    assert (score_texts(fitted, praise) >= PRAISE_THRESHOLD).all()
    assert (score_texts(fitted, complaints) <= COMPLAINT_THRESHOLD).all()
    assert COMPLAINT_THRESHOLD < score_texts(fitted, ["Which days is the museum open?"])[0] < PRAISE_THRESHOLD


def test_sentiment_model_must_have_sentiment_labels(fitted):
    with pytest.raises(SettingsError, match="positive and negative"):
        score_texts(fitted, ["Lovely"], "dslim/distilbert-NER")


@pytest.mark.slow
def test_sentiment_model_replaces_the_built_in_classifier(fitted):
    model_name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    praise, complaint = score_texts(fitted, ["A lovely stay", "A dreadful stay"], model_name)
    assert praise > 0.9 and complaint < -0.9
