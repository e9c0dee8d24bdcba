"""Corpus-wide statistics against which the terms of every cluster are ranked and scored."""

from dataclasses import dataclass

import numpy as np

from sematopic.config.model import Settings
from sematopic.metrics.coherence import NPMI_WINDOW, WindowIndex
from sematopic.schema.document_term_matrix import DocumentTermMatrix, count_terms, select_tokens
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class ReferenceCorpus:
    """Co-occurrence indexes and term statistics of the sampled documents."""

    vocabulary: tuple[str, ...]
    c_v_windows: WindowIndex
    npmi_windows: WindowIndex
    term_totals: FloatArray  # (n_terms,) total weight in the sample
    idf: FloatArray  # (n_terms,)
    document_frequencies: IntArray  # (n_terms,) in the sample
    document_count: int  # of the sample
    tokens: Tokens | None  # of the indexed documents; only for search.engine=gensim


def index_corpus(
    tokens: Tokens, sample_indices: IntArray, settings: Settings
) -> tuple[ReferenceCorpus, DocumentTermMatrix]:
    """Return the reference corpus and the term counts of the documents `sample_indices`."""
    counts = count_terms(tokens, sample_indices, raw=settings.search.plain_lda)
    document_count = min(
        len(tokens.offsets) - 1, max(settings.clustering.sample_size, sample_indices[-1] + 1)
    )
    indexed_tokens = select_tokens(tokens, np.arange(document_count))
    term_mask = counts.count_document_frequency() > 0
    c_v_windows, npmi_windows = (
        WindowIndex.from_tokens(indexed_tokens, size, term_mask)
        for size in (settings.search.window, NPMI_WINDOW)
    )
    reference = ReferenceCorpus(
        vocabulary=tokens.vocabulary,
        c_v_windows=c_v_windows,
        npmi_windows=npmi_windows,
        term_totals=counts.sum_columns(),
        idf=counts.compute_idf(),
        document_frequencies=counts.count_document_frequency(),
        document_count=len(counts),
        tokens=indexed_tokens if settings.search.engine == "gensim" else None,
    )
    return reference, counts
