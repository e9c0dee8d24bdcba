"""Embeddings in the artifact store, written by shard and looked up by text."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sematopic.errors import InputError
from sematopic.persistence.serialization import compute_digest
from sematopic.schema.encoder_spec import EncoderSpec, is_same_fingerprint
from sematopic.utils.array_types import FloatArray
from sematopic.workspace.cache.artifact_store import ArtifactStore, CacheMissError

_FINGERPRINT_DIRECTORY = "vectors/fingerprints"


def compute_text_keys(texts: Sequence[str]) -> list[str]:
    """Return a 128-bit hexadecimal hash of each text."""
    return [
        hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest() for text in texts
    ]


@dataclass(frozen=True)
class EmbeddingCache:
    """The shards of one encoder. Each has a separate file of keys, so a lookup reads only matching shards."""

    store: ArtifactStore
    directory: str

    @classmethod
    def from_encoder(cls, store: ArtifactStore, encoder: EncoderSpec, code_version: str) -> Self:
        """Return the cache of `encoder`, which is shared by all devices."""
        fingerprint = encoder.fingerprint and _get_canonical_fingerprint(store, encoder.fingerprint)
        identity = replace(encoder, device="cpu", fingerprint=fingerprint)
        return cls(store, f"vectors/{compute_digest([identity, code_version])[:32]}")

    def put_many(self, texts: Sequence[str], vectors: FloatArray) -> None:
        """Store one shard. The keys are written last, so an interrupted write is never found."""
        if zero_count := int((~vectors.any(axis=1)).sum()):  # cached, they would fail every later run
            raise InputError(
                f"The encoder returned a zero vector for {zero_count} of {len(texts)} texts. Check the "
                "server at embedding.endpoint, or use an encoder that covers these texts."
            )
        keys = compute_text_keys(texts)
        shard = f"{self.directory}/{compute_text_keys([''.join(keys)])[0]}"
        self.store.put(f"{shard}.vectors", vectors)
        self.store.put(f"{shard}.keys", keys)

    def get_many(self, keys: Sequence[str]) -> dict[str, FloatArray]:
        """Return the embeddings of those `keys` that are cached."""
        requested = set(keys)
        found: dict[str, FloatArray] = {}
        for name in self.store.list_names(self.directory, ".keys"):
            with suppress(CacheMissError):
                shard_keys = self.store.get(name, list[str])
                if rows := [
                    row for row, key in enumerate(shard_keys) if key in requested and key not in found
                ]:
                    vectors = self.store.get(name.removesuffix(".keys") + ".vectors", np.ndarray)
                    found.update(zip([shard_keys[row] for row in rows], vectors[rows], strict=True))
        return found


def _get_canonical_fingerprint(store: ArtifactStore, fingerprint: tuple[int, ...]) -> tuple[int, ...]:
    """Return the stored fingerprint that matches, or store this one. A server's last digits vary by call."""
    for name in store.list_names(_FINGERPRINT_DIRECTORY, ".fingerprint"):
        with suppress(CacheMissError):
            if is_same_fingerprint(stored := tuple(store.get(name, list[int])), fingerprint):
                return stored
    store.put(f"{_FINGERPRINT_DIRECTORY}/{compute_digest(fingerprint)[:32]}.fingerprint", fingerprint)
    return fingerprint
