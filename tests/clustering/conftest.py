from types import SimpleNamespace

import numpy as np
import pytest

from sematopic.schema.document_term_matrix import count_terms
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.vectors import quantize_vectors


@pytest.fixture(scope="session")
def make_blobs():
    """Return a factory of Gaussian groups of embeddings, each with ten terms of its own."""

    def make(sizes, seed=0, noise=0.6):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        vectors = rng.normal(size=(len(sizes), 48))[labels] + noise * rng.normal(size=(len(labels), 48))
        ids = (10 * labels[:, None] + rng.integers(10, size=(len(labels), 5))).astype(np.int32)
        vocabulary = tuple(f"term{index:03}" for index in range(10 * len(sizes)))
        tokens = Tokens(vocabulary, ids.ravel(), 5 * np.arange(len(labels) + 1))
        counts = count_terms(tokens, np.arange(len(labels)), raw=False)
        return SimpleNamespace(
            embeddings=quantize_vectors(vectors), labels=labels, tokens=tokens, counts=counts
        )

    return make
