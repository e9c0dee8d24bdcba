"""Degenerate and adversarial corpora."""

import os
import subprocess
import sys
import time
from itertools import combinations, islice

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from sematopic import SemaTopic, SemaTopicError

UNRELATED = """
The ferry leaves port at dawn. Penguins huddle against polar storms. Her violin needs new strings.
Interest rates climbed again. Knead the dough until smooth. The jury reached a verdict. Volcanoes vent ash.
My laptop battery died. Tulips flower in spring. The striker missed a penalty. Dentists recommend flossing.
Pharaohs built enormous tombs. The elevator is broken. Chess rewards patience. Copper conducts electricity.
Voters queued for hours. The tailor hemmed trousers. Comets trail ice. Toddlers resist bedtime.
Latin verbs conjugate oddly. The plumber fixed a leak. Monks brewed strong beer. Traffic blocked the bridge.
Glaciers carve valleys. The poet burned her drafts. Bees pollinate almonds. Passports expire eventually.
Yoga improves balance. The museum closed early. Triangles have three corners
""".replace("\n", " ").split(". ")
UNUSABLE = [
    "",
    "  \n",
    None,
    np.nan,
    pd.NA,
    7,
    "3.14",
    "12/03/2024",
    "x",
    "?",
    "n/a",
    "N/A.",
    "Did not answer",
]
COPIED = (
    "I am writing to object to the proposed motorway junction, which would destroy our ancient woodland. The "
    "council has ignored its own traffic survey and the wishes of residents. Lorries would pass the village "
    "school all day, and the meadows beside the river would flood every winter. Please reject this plan"
)
NAMES = [
    "Amara",
    "Bennett",
    "Castillo",
    "Dubois",
    "Eriksen",
    "Fraser",
    "Gupta",
    "Hughes",
    "Ivanova",
    "Jarvis",
]


def reword_copy(seed):
    rng, words = np.random.default_rng(seed), np.array(COPIED.split(), object)
    words[rng.choice(len(words), 3)] = rng.choice(" ".join(UNRELATED).lower().split(), 3)
    return " ".join(words)


def has_subject_clusters(model, corpus):
    return adjusted_rand_score(corpus.label, model.documents_.cluster[: len(corpus)]) > 0.95


@pytest.mark.parametrize("count", range(1, 17))
def test_a_corpus_of_at_most_16_documents_gets_topics(count, make_corpus, assert_sound):
    texts = make_corpus(size=4).text.sample(count, random_state=0)

    assert_sound(SemaTopic().fit(texts), texts)


@pytest.mark.parametrize(
    "texts",
    [
        ["rocket"],
        ["rocket"] * 50,
        ["rocket", "rockets", "Rocket!"],
        ["rocket", "garlic"],
        ["rocket", "the and"],
    ],
)
def test_a_word_or_two_make_a_topic(texts, assert_sound, tmp_path):
    model = SemaTopic().fit(texts)

    assert_sound(model, texts)
    assert "rocket" in model.topics_.terms[0]
    assert_sound(model.update([*texts, "moon"]), [*texts, "moon"])
    model.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("texts", "message"),
    [([], "minimum is 1"), (UNUSABLE, "minimum is 1"), (["and so it was", "of the"], "after stop words")],
)
def test_a_corpus_without_content_is_refused(texts, message):
    with pytest.raises(SemaTopicError, match=message):
        SemaTopic().fit(texts)


def test_unrelated_sentences_get_few_topics(assert_sound):
    model = SemaTopic().fit(UNRELATED)

    assert len(UNRELATED) == 30
    assert_sound(model, UNRELATED)
    assert len(model.topics_) <= 3


@pytest.mark.parametrize("size", [25, 200])
def test_one_subject_stays_whole(size, make_corpus, assert_sound):
    texts = make_corpus(("space",), size).text
    model = SemaTopic().fit(texts)

    assert_sound(model, texts)
    assert len(model.topics_) == 1


def test_unusable_texts_keep_their_rows_and_change_nothing(corpus, fitted, assert_sound):
    texts = [*UNUSABLE, *corpus.text]
    model = SemaTopic().fit(texts)
    unusable = model.documents_[: len(UNUSABLE)]

    assert_sound(model, texts)
    assert (unusable[["cluster", "topic"]] == -1).all(axis=None)
    pd.testing.assert_frame_equal(model.topics_, fitted.topics_)
    assert model.predict(UNUSABLE).tolist() == [-1] * len(UNUSABLE)
    assert model.tokenize(UNUSABLE) == [[]] * len(UNUSABLE)


def test_texts_of_stop_words_alone_make_no_topic(corpus, assert_sound):
    words = ["it", "was", "not", "what", "they", "had", "been", "to", "us"]
    empty = [" ".join(np.random.default_rng(seed).permutation(words)) for seed in range(60)]
    model = SemaTopic().fit([*corpus.text, *empty])

    assert_sound(model, [*corpus.text, *empty])
    assert has_subject_clusters(model, corpus)
    assert model.documents_.outlier[len(corpus) :].all()


@pytest.mark.parametrize(
    "copies",
    [
        [COPIED] * 300,
        [f"{COPIED}. Reference {number}" for number in range(100)],
        [reword_copy(seed) for seed in range(100)],
        ["{}. {} {}, 12 {} Street, Upper Wallop".format(COPIED, *names) for names in combinations(NAMES, 3)],
        [f"{COPIED}{'!' * (number % 17)}{' ' * (number // 17)}" for number in range(100)],
    ],
    ids=["exact", "numbered", "reworded", "signed", "punctuated"],
)
def test_near_duplicates_share_a_topic_and_change_no_other(copies, corpus, fitted, assert_sound):
    texts = [*corpus.text, *copies]
    model = SemaTopic().fit(texts)

    assert_sound(model, texts)
    assert model.documents_.topic[len(corpus) :].nunique() == 1
    assert has_subject_clusters(model, corpus)
    for terms in fitted.topics_.terms:
        assert max(len(set(terms[:10]) & set(other[:10])) for other in model.topics_.terms) >= 8


def test_unknown_terms_give_finite_probabilities(corpus, fitted, assert_sound):
    unknown_texts = [
        "Zorblax quindle frimpet wozzle",
        "Ünïcödé wörds hère",
        "火箭 卫星",
        "rocket \ud83d orbit \x00 moon",
    ]
    texts = [*corpus.text, *unknown_texts]

    assert np.isfinite(fitted.transform(unknown_texts)).all()
    assert fitted.assign(unknown_texts).outlier[:2].all()
    assert_sound(fitted.update(texts), texts)


def test_terms_that_left_the_corpus_leave_the_topics(corpus, fitted, assert_sound):
    texts = corpus.text.str.replace("rocket", "launcher")
    model = fitted.update(texts, ids=corpus.id)

    assert_sound(model, texts)
    assert "rocket" not in set(model.topics_.terms.sum())


@pytest.mark.parametrize("gap", [" ", ""], ids=["words", "unbroken"])
def test_a_huge_document_is_fast_and_dominates_no_topic(gap, corpus, fitted, assert_sound):
    words = ["walrus", "iceberg", "tusk", "blubber", "rocket", "herring", "the", "floe", "arctic", "seal"]
    huge = gap.join(np.random.default_rng(0).choice(words, 1_000_000))[:5_000_000]
    started = time.process_time()
    model = SemaTopic().fit([*corpus.text, huge])

    assert time.process_time() - started < 30
    assert_sound(model, [*corpus.text, huge])
    assert has_subject_clusters(model, corpus)
    assert not any("walrus" in terms[:10] for terms in model.topics_.terms)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda valid: valid[:-1], r"240 texts but embeddings of shape \(239, 384\)"),
        (lambda valid: valid[:, 0], r"shape \(240,\)"),
        (lambda valid: [*valid[:-1], valid[-1, :9]], "all of one width"),
        (lambda valid: np.where(np.arange(240)[:, None] == 7, np.nan, valid), "1 of 240 .* NaN.* row 7"),
        (lambda valid: np.where(np.arange(240)[:, None] > 237, np.inf, valid), "2 of 240 .* row 238"),
        (lambda valid: valid * 0, "240 of 240 .* zeros"),
    ],
    ids=["count", "flat", "ragged", "nan", "infinite", "zero"],
)
def test_bad_embeddings_are_refused_with_the_numbers(corrupt, message, corpus, fitted):
    embeddings = corrupt(fitted.embeddings_)

    for call in (SemaTopic().fit, fitted.update, fitted.predict):
        with pytest.raises(SemaTopicError, match=message):
            call(corpus.text, embeddings=embeddings)


def test_embeddings_of_another_width_are_refused(corpus, fitted):
    for call in (fitted.update, fitted.predict, fitted.transform):
        with pytest.raises(SemaTopicError, match=r"width 100.* width 384"):
            call(corpus.text, embeddings=fitted.embeddings_[:, :100])


def test_identical_embeddings_make_one_topic(corpus, assert_sound):
    same = np.ones((len(corpus), 8))
    model = SemaTopic().fit(corpus.text, embeddings=same)

    assert_sound(model, corpus.text, same)
    assert len(model.clusters_) == 1


def test_the_order_of_rows_changes_nothing(corpus, fitted, assert_same):
    shuffled = corpus.sample(frac=1, random_state=1)

    assert_same(SemaTopic().fit(shuffled.text, ids=shuffled.id, dates=shuffled.date), fitted)


def test_the_batch_changes_nothing(make_corpus, fitted):
    texts = [*make_corpus(("space", "finance", "music"), size=5, seed=9).text, "", *UNRELATED[:5]]

    assert np.array_equal(fitted.transform(texts), np.vstack([fitted.transform([text]) for text in texts]))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs processor affinity")
def test_one_core_and_another_hash_seed_change_nothing(corpus, fitted, assert_same, tmp_path):
    corpus.to_parquet(tmp_path / "corpus.parquet")
    script = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import pandas, sematopic
corpus = pandas.read_parquet("corpus.parquet")
sematopic.SemaTopic().fit(corpus.text, ids=corpus.id, dates=corpus.date).save("model")
assert not {"spacy", "torch"} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONHASHSEED": "17"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)

    assert_same(SemaTopic.load(tmp_path / "model"), fitted)


def test_a_few_long_documents_get_a_topic_for_each_subject(make_corpus, assert_sound):
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    jargon = iter(
        np.random.default_rng(0).permutation(["".join(two) + "x" for two in combinations(syllables, 2)])
    )
    subjects = ["space", "space", "cooking", "finance"]
    texts = [
        " ".join([*make_corpus((subject,), 40, seed).text, *islice(jargon, 250)])
        for seed, subject in enumerate(subjects)
    ]
    model = SemaTopic().fit(texts)

    assert_sound(model, texts)
    assert adjusted_rand_score(subjects, model.documents_.topic) == 1
