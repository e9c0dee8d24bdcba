from dataclasses import replace

import numpy as np
import pytest

from sematopic import SemaTopic
from sematopic.embedding.damping import damp_embeddings, learn_damped_axes
from sematopic.embedding.encoder import embed_texts


@pytest.fixture(scope="module")
def long_texts(make_corpus):
    first, second = (make_corpus(seed=seed) for seed in (0, 1))
    return (first.text + " " + second.text).tolist()


@pytest.fixture(scope="module")
def model(long_texts):
    return SemaTopic(preset="fast").fit(long_texts)


@pytest.mark.parametrize("seed", range(3))
def test_largest_singular_values_become_equal(seed):
    vectors = np.random.default_rng(seed).normal(size=(3000, 40)) * np.geomspace(1, 0.05, 40) + 0.5
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    before = np.linalg.svdvals(vectors)
    after = np.linalg.svdvals(damp_embeddings(vectors, learn_damped_axes(vectors)))
    assert after / after[0] == pytest.approx(np.minimum(before / before[12], 1), abs=0.01)


def test_no_axis_describes_a_single_text():
    vectors = np.eye(32)[[0] * 299 + [1]]
    axes = learn_damped_axes(vectors)
    assert not np.array(axes)[:, 1].any()
    assert damp_embeddings(vectors, axes).any(axis=1).all()


def test_only_many_long_texts_are_damped(model, long_texts):
    assert model.result_.encoder.damped_axes
    for texts in (long_texts[::3], [text[:120] for text in long_texts]):
        assert not SemaTopic(preset="fast").fit(texts).result_.encoder.damped_axes


def test_damped_embedding_is_independent_of_its_batch(model, long_texts):
    spec, texts = model.result_.encoder, long_texts[::10]
    assert np.array_equal(embed_texts(spec, texts), np.vstack([embed_texts(spec, [text]) for text in texts]))


def test_axes_survive_saving_and_updating(model, long_texts, tmp_path):
    model.save(tmp_path)
    loaded = SemaTopic.load(tmp_path)
    assert loaded.update(long_texts[10:]).result_.encoder == model.result_.encoder
    assert loaded.predict([f"{text} " for text in long_texts]).tolist() == model.documents_["topic"].tolist()
    assert loaded.update(long_texts[10:], fresh=True).result_.encoder != model.result_.encoder


@pytest.mark.parametrize("is_damped", [False, True])
def test_given_embeddings_may_be_damped_or_not(model, long_texts, is_damped):
    spec = model.result_.encoder
    vectors = embed_texts(spec if is_damped else replace(spec, damped_axes=()), long_texts)
    typicality = model.assign(long_texts, embeddings=vectors)["typicality"]
    assert typicality.tolist() == pytest.approx(model.documents_["typicality"].tolist(), abs=0.01)
