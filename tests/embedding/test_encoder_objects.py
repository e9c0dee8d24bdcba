from types import SimpleNamespace

import numpy as np
import pytest

from sematopic import SemaTopic
from sematopic.errors import InputError, SettingsError


@pytest.fixture(scope="module")
def model(create_encoder, corpus):
    return SemaTopic(embedding_model=create_encoder()).fit(corpus.text, ids=corpus.id)


def test_update_embeds_only_new_documents(model, corpus):
    new_text = "The astronaut repaired the satellite in a lunar orbit."
    model.embedding_model.texts.clear()
    model.update([*corpus.text, new_text], ids=[*corpus.id, "new"])
    assert new_text in model.embedding_model.texts
    assert not set(corpus.text) & set(model.embedding_model.texts)


def test_load_requires_an_equivalent_object(model, create_encoder, make_corpus, tmp_path):
    model.save(tmp_path)
    with pytest.raises(InputError, match="embedding_model=encoder"):
        SemaTopic.load(tmp_path)
    for other in (create_encoder(seed=1), create_encoder(width=32)):
        with pytest.raises(InputError, match="other embeddings"):
            SemaTopic.load(tmp_path, embedding_model=other)
    texts = make_corpus(size=5, seed=1).text
    loaded = SemaTopic.load(tmp_path, embedding_model=create_encoder())
    assert np.array_equal(loaded.predict(texts), model.predict(texts))


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (0, "zero vector")])
def test_one_invalid_embedding_fails_the_fit(create_encoder, corpus, value, message):
    def encode(texts):
        vectors = create_encoder().encode(texts)
        vectors[[text == corpus.text[7] for text in texts]] = value
        return vectors

    with pytest.raises(InputError, match=message):
        SemaTopic(embedding_model=SimpleNamespace(encode=encode)).fit(corpus.text)


def test_object_that_breaks_the_protocol_is_refused(corpus):
    with pytest.raises(SettingsError, match="encode"):
        SemaTopic(embedding_model=object()).fit(corpus.text)
    with pytest.raises(InputError, match="one vector per text"):
        SemaTopic(embedding_model=SimpleNamespace(encode=lambda texts: np.ones((1, 8)))).fit(corpus.text)
