from dataclasses import replace

import numpy as np
import pytest

from sematopic.errors import InputError
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.workspace.cache.artifact_store import ArtifactStore
from sematopic.workspace.cache.embedding_cache import EmbeddingCache, compute_text_keys

SPEC = EncoderSpec("model", "", "endpoint", "float32", 2048, fingerprint=(6000, 8000))
TEXTS = ["first", "second"]


@pytest.mark.parametrize(
    ("changes", "expected_count"),
    [
        ({"device": "cuda"}, 2),
        ({"fingerprint": (6001, 7999)}, 2),
        ({"fingerprint": (8000, -6000)}, 0),
        ({"prompt": "query: "}, 0),
    ],
)
def test_cache_is_shared_only_within_one_embedding_space(tmp_path, changes, expected_count):
    store = ArtifactStore(str(tmp_path))
    EmbeddingCache.from_encoder(store, SPEC, "1").put_many(TEXTS, np.eye(2))
    cache = EmbeddingCache.from_encoder(store, replace(SPEC, **changes), "1")
    assert len(cache.get_many(compute_text_keys(TEXTS))) == expected_count


def test_zero_vectors_are_not_cached(tmp_path):
    cache = EmbeddingCache.from_encoder(ArtifactStore(str(tmp_path)), SPEC, "1")
    with pytest.raises(InputError, match="zero vector for 1 of 2"):
        cache.put_many(TEXTS, np.diag([1.0, 0.0]))
    assert not cache.get_many(compute_text_keys(TEXTS))
