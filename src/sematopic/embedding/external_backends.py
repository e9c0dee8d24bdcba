"""Encoders that run outside the product: a user's object, and an OpenAI-compatible server."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import batched
from threading import Lock, RLock

import numpy as np

from sematopic.embedding.backend import EncoderBackend
from sematopic.errors import InputError, UnavailableError
from sematopic.schema.encoder_spec import FINGERPRINT_SCALE, EncoderSpec
from sematopic.utils.array_types import FloatArray
from sematopic.utils.openai_api import post_json

# Saved fingerprints depend on these texts, so they must never change.
_PROBE_TEXTS = (
    "I was charged twice for my order and the bank has not sent the money back to my card or account.",
    "The new study shows that the model works well on data from patients, schools and government reports.",
    "We had a good time at the game, but the car would not start and my phone stopped working after that.",
)
REQUEST_SIZE = 32  # texts per request: the default limit of Text Embeddings Inference
_CACHE_SIZE = 20_000  # texts per endpoint
_BYTES_PER_TOKEN = 4
_object_lock = RLock()


def compute_fingerprint(model: EncoderBackend, prompt: str) -> tuple[int, ...]:
    """Return the normalized embeddings of the probe texts, concatenated, at length `FINGERPRINT_SCALE`."""
    vectors = model.embed_passages([prompt + text for text in _PROBE_TEXTS]).astype(np.float64)
    if not np.isfinite(vectors).all():
        raise InputError(
            "The encoder returned NaN or infinity for ordinary English sentences. If it runs in float16, "
            "run it in float32; otherwise use another encoder."
        )
    norms = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12) * np.sqrt(len(vectors))
    return tuple(np.rint(vectors / norms * FINGERPRINT_SCALE).astype(int).ravel().tolist())


class ObjectModel(EncoderBackend):
    """A user's object with `encode(texts)`. It receives whole texts, from one thread at a time."""

    batch_characters = 500_000

    def __init__(self, spec: EncoderSpec) -> None:
        if spec.instance is None:
            raise InputError(
                f"The encoder object ({spec.model}) is not available in this process. Pass it again: "
                "SemaTopic.load(directory, embedding_model=encoder)."
            )
        self._name, self._instance = spec.model, spec.instance
        self.window = spec.max_tokens

    def split_text(self, text: str, max_tokens: int) -> list[str]:
        return [text]

    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        from sematopic.schema.documents import validate_embeddings

        with _object_lock:
            output = self._instance.encode(list(texts))
        try:
            vectors = validate_embeddings(
                output.toarray() if hasattr(output, "toarray") else output, len(texts)
            )
        except InputError as error:
            problem = str(error)
        else:
            if vectors is not None:
                return np.asarray(vectors, np.float32)
            problem = "It returned None."
        raise InputError(f"{self._name}.encode(texts) must return one vector per text. {problem}")


class EndpointModel(EncoderBackend):
    """A client of `POST {endpoint}/embeddings` that keeps the most recent embeddings in memory."""

    batch_characters = 30_000
    concurrency = 4

    def __init__(self, spec: EncoderSpec) -> None:
        self._endpoint, self._name = str(spec.endpoint), spec.model
        self._cache: OrderedDict[str, FloatArray] = OrderedDict()
        self._cache_lock = Lock()
        self.window = spec.max_tokens

    def split_text(self, text: str, max_tokens: int) -> list[str]:
        # A server rejects a text that is blank or too long, and its tokenizer is unknown.
        prefix = text.encode(errors="ignore")[: _BYTES_PER_TOKEN * max_tokens].decode(errors="ignore")
        return [prefix if prefix.strip() else "."]

    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        with self._cache_lock:
            vectors = {text: self._cache[text] for text in texts if text in self._cache}
        missing = [text for text in dict.fromkeys(texts) if text not in vectors]
        for batch in batched(missing, REQUEST_SIZE, strict=False):
            received = dict(zip(batch, self._request_embeddings(batch), strict=True))
            vectors |= received
            with self._cache_lock:
                self._cache.update(item for item in received.items() if 0 < np.abs(item[1]).sum() < np.inf)
                while len(self._cache) > _CACHE_SIZE:
                    self._cache.popitem(last=False)
        if len(widths := {len(vector) for vector in vectors.values()}) > 1:
            raise InputError(
                f"The server at {self._endpoint} returned embeddings of widths {sorted(widths)} for "
                f"{self._name}. Check that it serves one model under that name."
            )
        return np.array([vectors[text] for text in texts])

    def _request_embeddings(self, texts: Sequence[str]) -> FloatArray:
        body = {"model": self._name, "input": list(texts), "encoding_format": "float"}
        response = post_json(self._endpoint, "embeddings", body, setting="embedding")
        try:
            by_index = {
                item.get("index", position): item["embedding"]
                for position, item in enumerate(response["data"])
            }
            vectors = np.array([by_index[index] for index in range(len(texts))], np.float32)
            if vectors.ndim == 2 and vectors.size and len(by_index) == len(texts):
                return vectors
        except AttributeError, LookupError, TypeError, ValueError:
            pass
        raise UnavailableError(
            f"The server at {self._endpoint} did not return one embedding for each of {len(texts)} texts. "
            "Check that embedding.endpoint is an OpenAI-compatible server and embedding.model an encoder."
        )
