"""Contextual term embeddings, for the paper's Equation 1."""

from collections.abc import Iterator, Sequence

import numpy as np

from sematopic.embedding.encoder import embed_spans
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.utils.array_types import FloatArray

_CONTEXT_RADIUS = 25  # characters on each side
_MAX_TEXT_COUNT = 200


class TermEmbedder:
    """Embeds a term as the mean state of its tokens in the first of `texts` that contains it."""

    def __init__(self, encoder: EncoderSpec, texts: Sequence[str]) -> None:
        self._encoder = encoder
        self._texts = texts[:_MAX_TEXT_COUNT]
        self._lowered = [text.lower() for text in self._texts]
        self._cache: dict[str, FloatArray] = {}

    def compute_cosines(self, terms: Sequence[str]) -> FloatArray:
        """Return the (n_terms, n_terms) cosines between the terms' embeddings."""
        vectors = self.embed_terms(terms).astype(np.float64)
        return np.asarray((vectors[:, None] * vectors).sum(axis=2), np.float32)

    def embed_terms(self, terms: Sequence[str]) -> FloatArray:
        """Return unit vectors of shape (n_terms, n_dimensions)."""
        if missing := [term for term in terms if term not in self._cache]:
            vectors = embed_spans(self._encoder, [self._find_span(term) for term in missing])
            self._cache.update(zip(missing, vectors, strict=True))
        return np.array([self._cache[term] for term in terms])

    def _find_span(self, term: str) -> tuple[str, int, int]:
        for text, lowered in zip(self._texts, self._lowered, strict=True):
            offset = next(_find_word_starts(lowered, term), -1) if len(text) == len(lowered) else -1
            if offset >= 0:
                left = max(offset - _CONTEXT_RADIUS, 0)
                start = text.rfind(" ", max(left - _CONTEXT_RADIUS, 0), left) + 1 or left
                end = offset + len(term)
                return text[start : end + _CONTEXT_RADIUS], offset - start, end - start
        return term, 0, len(term)


def _find_word_starts(text: str, term: str) -> Iterator[int]:
    """Yield the offsets where `term` starts a word. In scripts without letter case, any offset counts."""
    offset = text.find(term)
    while offset >= 0:
        if offset == 0 or not text[offset - 1].islower():
            yield offset
        offset = text.find(term, offset + 1)
