import io
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic.config.text import TextSettings
from sematopic.errors import SettingsError, UnavailableError
from sematopic.persistence import serialization
from sematopic.preprocessing import tokenizer
from sematopic.preprocessing.tokenizer import learn_terms, tokenize_texts
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules, Lexicon

ENGLISH = CleaningRules(("en",), version=RULES_VERSION)


def learn_lexicon(texts, parent=None, **options):
    return learn_terms(texts, ENGLISH, TextSettings(**{"entities": None} | options), parent)


def extract_terms(text, **options):
    return learn_lexicon([text], **options)[1].to_lists()[0]


@pytest.fixture(scope="module")
def texts(corpus):
    extras = [
        "We rely on machine learning.",
        "Can I top up by credit card?",
        "Salt, mustard",
        "bread and cheese",
        "The results suggest that.",
        "With large language models.",
    ]
    return [f"{text} {extras[index % 6]}" for index, text in enumerate(corpus.text)]


@pytest.fixture(scope="module")
def learned(texts):
    return learn_lexicon(texts)


def test_numbers_addresses_and_markup_are_not_terms():
    noise = (
        "I don't think we've, like, 42 x 3.14 2nd 10am 640x480 ann@example.org www.example.org/path "
        "mail.example.com /usr/local/bin $\\alpha_i$ \\cite{smith} <br/> &nbsp; zzzz Thanks!! you’ll "
        "QmFzZTY0IGlzIG5vdCBhIHdvcmQgaW4gYW55IGxhbmd1YWdlIGF0IGFsbA=="
    )
    assert extract_terms(noise) == []


def test_real_terms_keep_their_shape():
    text = "3D X11 COVID-19, GPT-4's (C++) C# X-ray non-linear U.S. AT&T node.js \\emph{café} people's"
    expected = "3d x11 covid-19 gpt-4 c++ c# x-ray non-linear u.s. at&t node.js café people"
    assert extract_terms(text) == expected.split()


def test_codes_hashtags_and_long_words_are_terms():
    expected = (
        "0xc000021a ora-00942 err_ssl_protocol_error sm-g991b cve-2021-44228 kb5034441 home_office ieee"
    )
    assert extract_terms(expected.upper().replace("HOME", "#HOME")) == expected.split()
    assert extract_terms("Donaudampfschifffahrtsgesellschaftskapitän sooo hmmm") == [
        "donaudampfschifffahrtsgesellschaftskapitän"
    ]
    assert "error 1603" in learn_lexicon([f"Error 1603, step {step}" for step in range(3)])[1].vocabulary


def test_version_1_lexicon_keeps_its_terms():
    lexicon = Lexicon(("en",), {"en": ("it", "not")}, (), (), (("not", "work"),), {}, version=1)
    actual = tokenize_texts(["IT says 0xc000021a isn't working, IEEE not working"], lexicon)
    assert actual.to_lists() == [["says", "working", "not working"]]


def test_frequent_negation_is_one_term():
    texts = [
        "The lift is not working",
        "Lift doesn't work",
        "It hasn’t been working",
        "The lift works, notice",
    ]
    actual = learn_lexicon(texts)[1].to_lists()
    assert actual[:3] == [["lift", "not working"], ["lift", "not working"], ["not working"]]
    assert actual[3] == ["lift", "works", "notice"]


def test_acronyms_are_terms_unless_the_text_is_in_capitals():
    assert extract_terms("Ask IT who the WHO sent to the US, and tell us it") == [
        "ask",
        "IT",
        "WHO",
        "sent",
        "US",
    ]
    assert extract_terms("PLEASE REPAIR IT") == ["repair"]
    assert extract_terms("Ask IT", stop_words=("it",)) == ["ask"]


def test_names_of_correspondents_are_not_terms():
    texts = [
        "So this is Imogen Vale about Visa",
        "I am Imogen and Visa fails",
        "I spoke to Visa, this is Imogen Vale",
    ]
    lexicon, tokens = learn_lexicon(texts)
    assert tokens.vocabulary == ("fails", "spoke", "visa")
    assert "imogen" not in repr(lexicon)


def test_lexicon_stores_no_word_of_a_single_document(texts):
    lexicon, _ = learn_lexicon([*texts, "We met Quillon Marsh in the lobby. " * 1000])
    assert "rocket" in lexicon.surface_forms
    assert "quillon" not in repr(lexicon)


def test_punctuation_separates_words():
    assert extract_terms("kind.Slow doctor/nurse rocket-fuel") == [
        "kind",
        "slow",
        "doctor",
        "nurse",
        "rocket",
        "fuel",
    ]


def test_lemma_is_displayed_in_its_most_frequent_form():
    text = "media, data, gas, aids; children, children, child; LLMs, LLMs, LLM; email, email, e-mails"
    assert extract_terms(text) == [
        "media",
        "data",
        "gas",
        "aids",
        *["children"] * 3,
        *["llms"] * 3,
        *["email"] * 3,
    ]


def test_proper_name_is_not_lemmatized():
    texts = ["It runs on Windows."] * 6 + ["Shut the window."] * 9
    assert {"windows", "window"} <= set(learn_lexicon(texts)[1].vocabulary)


def test_only_collocations_become_phrases(learned):
    phrases = {term for term in learned[1].vocabulary if " " in term}
    assert phrases == {"machine learning", "credit card", "top up", "large language models"}


def test_one_long_document_can_support_a_compound(texts):
    assert "machine learning" in learn_lexicon([" ".join(texts)])[1].vocabulary
    assert "gamma rays" not in learn_lexicon([*texts, "Gamma rays. " * 50])[1].vocabulary


def test_a_phrase_never_spans_punctuation_paragraphs_or_texts(learned):
    actual = tokenize_texts(
        ["Credit cards", "credit, card", "credit\ncard", "credit", "card"], learned[0]
    ).to_lists()
    assert actual == [["credit card"], ["credit", "card"], ["credit", "card"], ["credit"], ["card"]]


def test_custom_phrases_and_stop_words_are_applied():
    actual = extract_terms(
        "The state of play in the U.S. for Windows 95, IT and TCP/IP: patients, in the waiting room, waiting",
        phrases=("State of Play", "windows 95", "IT", "tcp/ip"),
        stop_words=("Patient", "waiting room", "U.S."),
    )
    assert actual == ["state of play", "windows 95", "it", "tcp/ip", "waiting"]


def test_update_preserves_existing_terms_and_learns_new_phrases(texts, learned):
    added = ["Gamma rays are on my rockets, a rocket orbit."] * 400
    _, after = learn_lexicon(texts + added, parent=learned[0])
    assert after.to_lists()[: len(texts)] == learned[1].to_lists()
    assert after.to_lists()[-1] == ["gamma rays", "rocket", "rocket", "orbit"]


def test_tokenize_repeats_the_fit_in_any_batch(texts, learned, monkeypatch):
    lexicon, actual = learned
    assert actual.vocabulary == tuple(sorted(actual.vocabulary))
    assert (actual.ids.dtype, actual.offsets.dtype) == (np.int32, np.int64)
    monkeypatch.setattr(tokenizer, "_BATCH_CHARACTERS", 3000)
    assert tokenize_texts(texts[::-1], lexicon).to_lists() == actual.to_lists()[::-1]


FRAGMENTS = st.sampled_from(
    ["credit ", "card", " ", "-", ".", "'", "s", "\n", "北京", "New York "]
) | st.text(max_size=4)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(FRAGMENTS, max_size=8).map("".join), max_size=5))
def test_tokenization_is_batch_independent(learned, texts):
    lexicon, actual = learn_lexicon(texts, parent=learned[0])
    assert actual.to_lists() == [tokenize_texts([text], lexicon).to_lists()[0] for text in texts]


def test_a_saved_lexicon_tokenises_plain_text_without_heavy_imports(learned, tmp_path):
    with (tmp_path / "lexicon").open("wb") as file:
        serialization.write_record(learned[0], file)
    assert serialization.read_record(Lexicon, io.BytesIO((tmp_path / "lexicon").read_bytes())) == learned[0]
    script = """
import json, sys
from sematopic.persistence import serialization
from sematopic.preprocessing.tokenizer import Lexicon, tokenize_texts
lexicon = serialization.read_record(Lexicon, open(sys.argv[1], "rb"))
actual = tokenize_texts(["I don't have Ann's credit cards."], lexicon)
print(json.dumps([actual.to_lists(), sorted({"spacy", "gensim", "torch", "py3langid"} & set(sys.modules))]))
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "lexicon"])
    assert json.loads(output) == [[["ann", "credit card"]], []]


ENTITY_TEXTS = [
    "She has worked for the Bank of England since last year.",
    "They flew from there to New York on a cold night.",
    "Please read the Quarterly Sales Figures before we meet.",
] * 3


def test_the_ner_model_keeps_names_whole_and_not_other_capitals():
    phrases = {
        term
        for term in learn_lexicon(ENTITY_TEXTS, entities=TextSettings().entities)[1].vocabulary
        if " " in term
    }
    assert phrases == {"bank of england", "new york"}


def test_a_spacy_pipeline_can_find_the_names(tmp_path):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "Bank of England"}])
    nlp.to_disk(tmp_path)
    vocabulary = learn_lexicon(ENTITY_TEXTS, entities=f"spacy:{tmp_path}")[1].vocabulary
    assert [term for term in vocabulary if " " in term] == ["bank of england"]


def test_a_ner_model_is_needed_only_where_there_are_candidates():
    assert learn_lexicon(["all in lower case"] * 3, entities="spacy:not_installed")[1].vocabulary == (
        "case",
        "lower",
    )
    with pytest.raises(UnavailableError, match="spacy download not_installed"):
        learn_lexicon(ENTITY_TEXTS, entities="spacy:not_installed")
    with pytest.raises(SettingsError, match="not a NER model"):
        learn_lexicon(ENTITY_TEXTS, entities="sentence-transformers/all-MiniLM-L6-v2")


@pytest.mark.slow
def test_a_ner_model_that_has_no_int8_graph_runs_on_transformers():
    vocabulary = learn_lexicon(ENTITY_TEXTS, entities="dslim/bert-base-NER")[1].vocabulary
    assert {"bank of england", "new york"} <= set(vocabulary)
