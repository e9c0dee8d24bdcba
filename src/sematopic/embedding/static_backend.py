"""Static embeddings in Model2Vec's format: a text's vector is the sum of its tokens' vectors."""

from collections.abc import Sequence

import numpy as np

from sematopic.embedding.backend import EncoderBackend
from sematopic.embedding.hub import ModelFiles
from sematopic.embedding.token_counts import TokenCounter
from sematopic.utils.array_types import FloatArray

_WINDOW = 512
_CHARACTERS_PER_TOKEN = 6


def is_static(files: ModelFiles) -> bool:
    """Return whether the files hold a Model2Vec model."""
    config = files.read_json("config.json")
    return config.get("model_type") == "model2vec" or "StaticModel" in (config.get("architectures") or ())


class StaticModel(EncoderBackend):
    """A tokenizer and a table of token vectors. Needs neither torch nor ONNX Runtime."""

    batch_characters = 2_000_000
    concurrency = None

    def __init__(self, files: ModelFiles, max_tokens: int) -> None:
        from safetensors.numpy import load_file

        self._counter = TokenCounter(files)
        with files.translate_load_errors():
            tensors = load_file(files.directory / "model.safetensors")
            vectors = tensors["embeddings"].astype(np.float32, copy=False)
            # A model with a quantized vocabulary shares vectors between tokens, and weights each token.
            if "mapping" in tensors:
                vectors = vectors[tensors["mapping"]]
            if "weights" in tensors:
                vectors = vectors * tensors["weights"].astype(np.float32)[:, None]
        # Unknown tokens are skipped. Texts without a known token share one arbitrary nonzero vector.
        self._fallback_vector = np.ones(vectors.shape[1], np.float32)
        if self._counter.unknown_id is not None:
            vectors[self._counter.unknown_id] = 0
        self._vectors = vectors
        self.window = min(max_tokens, _WINDOW)

    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        counts = self._counter.count_tokens([text[: self.window * _CHARACTERS_PER_TOKEN] for text in texts])
        vectors: FloatArray = counts @ self._vectors
        vectors[~vectors.any(axis=1)] = self._fallback_vector
        return vectors
