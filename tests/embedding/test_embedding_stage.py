from dataclasses import replace

import numpy as np
import pytest

from sematopic import SemaTopic
from sematopic.embedding import selection
from sematopic.errors import InputError


@pytest.mark.parametrize(("width", "message"), [(384, "median cosine"), (48, "width 48")])
def test_embeddings_from_another_encoder_are_refused(fitted, corpus, create_encoder, width, message):
    new_texts = [f"{text} And one more." for text in corpus.text]
    vectors = create_encoder(width=width).encode(new_texts)
    with pytest.raises(InputError, match=message):
        SemaTopic(embedding_model=selection.ENGLISH_MODEL).fit(new_texts, embeddings=vectors)
    with pytest.raises(InputError, match=message):
        fitted.update(new_texts, embeddings=vectors)
    with pytest.raises(InputError, match=message):
        fitted.predict(new_texts[:1], embeddings=vectors[:1])


def test_embeddings_from_the_same_encoder_are_accepted(fitted, make_corpus):
    texts = make_corpus(size=3, seed=2).text
    assert np.array_equal(fitted.predict(texts, embeddings=fitted.embed(texts)), fitted.predict(texts))


def test_fresh_update_with_other_embeddings_drops_the_encoder(fitted, corpus, create_encoder):
    vectors = create_encoder().encode(corpus.text.tolist())
    model = fitted.update(corpus.text, ids=corpus.id, embeddings=vectors, fresh=True)
    assert model.result_.encoder is None
    with pytest.raises(InputError, match="another encoder"):
        model.predict(corpus.text, embeddings=create_encoder(seed=1).encode(corpus.text.tolist()))


def test_plot_coordinates_are_refused(corpus):
    with pytest.raises(InputError, match="coordinates"):
        SemaTopic().fit(corpus.text, embeddings=np.random.default_rng(0).normal(size=(len(corpus), 2)))


def test_new_language_switches_the_encoder_and_keeps_topic_ids(fitted, corpus, monkeypatch):
    # A small model stands in for the multilingual one, which has 470 MB.
    monkeypatch.setattr(selection, "MULTILINGUAL_MODEL", selection.ENGLISH_STATIC_MODEL)
    german = [
        f"Die Lieferung ist {when} nicht angekommen, und {who} hat auf meine {what} nicht geantwortet."
        for when in ("gestern", "heute", "wieder", "immer noch")
        for who in ("der Kundendienst", "der Händler", "die Firma", "das Lager")
        for what in ("Beschwerde", "Nachricht", "Anfrage")
    ]
    updated = fitted.update([*corpus.text, *german], ids=[*corpus.id, *german])
    assert updated.result_.encoder.model == selection.ENGLISH_STATIC_MODEL
    assert updated.result_.embedding_dimension == 256
    before, after = (model.documents_["topic"].to_numpy()[: len(corpus)] for model in (fitted, updated))
    assert (before == after).mean() > 0.9


def test_fresh_fit_keeps_the_embeddings_of_a_model_without_token_merging(fitted, corpus):
    encoder = replace(fitted.result_.encoder, merge_layer=None)
    parent = SemaTopic.from_result(replace(fitted.result_, encoder=encoder))
    assert parent.update(corpus.text, fresh=True).result_.encoder == encoder
