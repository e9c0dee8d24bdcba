"""The terms that distinguish a set of documents from the rest of the corpus."""

import numpy as np

from sematopic.schema.document_term_matrix import count_terms
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import IntArray

_TERM_COUNT = 8
# An alert leaves the workspace, so each term must occur in this many of its documents, and in this many
# different texts of the corpus.
_MIN_DOCUMENT_COUNT = 3
_BATCH_SIZE = 50_000


class RisingTermRanker:
    """Ranks terms against the unique texts `text_indices`, whose terms are in `tokens`."""

    def __init__(self, tokens: Tokens, text_indices: IntArray) -> None:
        self._tokens = tokens
        texts = np.unique(text_indices)
        self._text_count = len(texts)
        self._frequencies = self._count_documents(texts)

    def rank_terms(self, text_indices: IntArray) -> tuple[str, ...]:
        """Return the terms of highest p * log(p / q) for the documents with the texts `text_indices`.

        p is the share of these documents that contain a term, and q the share of the other texts.
        """
        texts = np.unique(text_indices)
        counts = self._count_documents(text_indices)
        other_counts = self._frequencies - self._count_documents(texts)
        shares = counts / max(len(text_indices), 1)
        other_shares = (other_counts + 1) / (self._text_count - len(texts) + 1)
        eligible = np.flatnonzero(
            (np.minimum(counts, self._frequencies) >= _MIN_DOCUMENT_COUNT) & (shares > other_shares)
        )
        scores = shares[eligible] * np.log(shares[eligible] / other_shares[eligible])
        best = eligible[np.argsort(-scores, kind="stable")[:_TERM_COUNT]]
        return tuple(self._tokens.vocabulary[term] for term in best)

    def _count_documents(self, text_indices: IntArray) -> IntArray:
        """Return the number of the texts `text_indices` that contain each term."""
        batches = np.array_split(text_indices, len(text_indices) // _BATCH_SIZE + 1)
        return np.asarray(
            sum(count_terms(self._tokens, batch, raw=True).count_document_frequency() for batch in batches)
        )
