import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from sematopic.config.embedding import EmbeddingSettings
from sematopic.embedding.encoder import embed_spans, embed_texts
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.selection import ENGLISH_STATIC_MODEL, choose_encoder
from sematopic.embedding.token_counts import TokenCounter
from sematopic.utils.vectors import normalize_vectors


@pytest.fixture(scope="module")
def spec():
    return choose_encoder(EmbeddingSettings(static=True), ["en"])


@pytest.fixture(scope="module")
def files():
    return fetch_model(ENGLISH_STATIC_MODEL)


@pytest.fixture(scope="module")
def tokenizer(files):
    return Tokenizer.from_file(str(files.directory / "tokenizer.json"))


@pytest.fixture(scope="module")
def counter(files):
    return TokenCounter(files)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(
        st.lists(st.text(max_size=8) | st.sampled_from(["[SEP]", "a,b."]), max_size=6).map(" ".join),
        min_size=1,
        max_size=4,
    )
)
def test_token_counts_match_the_tokenizer(counter, tokenizer, texts):
    for row, text in zip(counter.count_tokens(texts).toarray(), texts, strict=True):
        ids = np.array(tokenizer.encode(text, add_special_tokens=False).ids, int)
        assert np.array_equal(row, np.bincount(ids, minlength=counter.vocabulary_size))


def test_embedding_is_the_mean_of_the_known_tokens(spec, files, tokenizer):
    text = "The printer jams, and jams again"
    table = load_file(files.directory / "model.safetensors")["embeddings"]
    expected = normalize_vectors(table[tokenizer.encode(text, add_special_tokens=False).ids].mean(axis=0))
    assert embed_texts(spec, [f"{text} 🦩"])[0] == pytest.approx(expected, abs=1e-6)
    assert embed_spans(spec, [(f"Help! {text}", 6, 6 + len(text))])[0] == pytest.approx(expected, abs=1e-6)


def test_texts_without_known_tokens_get_a_unit_vector(spec):
    assert np.linalg.norm(embed_texts(spec, ["", "🦩", "\ud800"]), axis=1) == pytest.approx(1)


def test_embedding_is_independent_of_its_batch(spec, corpus):
    texts = corpus.text.tolist()[::4]
    assert np.array_equal(embed_texts(spec, texts), np.vstack([embed_texts(spec, [text]) for text in texts]))


def test_no_neural_runtime_is_imported(spec):
    script = """
import sys
from sematopic.config.embedding import EmbeddingSettings
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.selection import choose_encoder
embed_texts(choose_encoder(EmbeddingSettings(static=True), ["en"]), ["hello"])
print(*{"torch", "transformers", "onnxruntime"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
