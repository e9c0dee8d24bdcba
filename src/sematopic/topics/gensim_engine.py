"""gensim as the engine of the trials, and the export of a fitted LDA as a gensim model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sematopic.config.model import Settings
from sematopic.errors import UnavailableError
from sematopic.metrics.coherence import NPMI_WINDOW, TOP_TERMS
from sematopic.metrics.reference_corpus import ReferenceCorpus
from sematopic.schema.cluster_model import ClusterModel
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.topics.lda import LdaFit
from sematopic.utils.array_types import FloatArray, IntArray


def import_gensim(purpose: str) -> Any:
    """Return the gensim package. The error for a missing one names `purpose`."""
    try:
        import gensim
    except ImportError:
        message = f"{purpose} needs gensim, which is not installed. Build it as docs/install.md describes."
        raise UnavailableError(message, public_message=message) from None
    return gensim


class GensimEngine:
    """Fits trials with `gensim.models.LdaModel`, and scores them with `gensim.models.CoherenceModel`."""

    def __init__(self, reference: ReferenceCorpus, settings: Settings) -> None:
        self._gensim = import_gensim("search.engine=gensim")
        self._reference, self._c_v_window = reference, settings.search.window

    def fit_lda(
        self,
        counts: DocumentTermMatrix,
        k: int,
        priors: tuple[float, float],
        *,
        passes: int,
        seed: int,
        theta: FloatArray | None = None,
    ) -> LdaFit:
        """Run batch variational Bayes from the (n_documents, k) `theta`, or from a random initialization."""
        alpha, beta = priors
        corpus = list(self._gensim.matutils.Sparse2Corpus(counts.matrix, documents_columns=False))
        model = self._gensim.models.LdaModel(
            num_topics=k,
            id2word=self._gensim.utils.FakeDict(counts.term_count),
            alpha=alpha,
            eta=beta,
            passes=passes,
            update_every=0,
            eval_every=None,
            random_state=seed,
        )
        if theta is not None:
            model.state.sstats[...] = (counts.matrix.T @ theta).T
            model.sync_state()
        model.update(corpus)
        gamma, _ = model.inference(corpus)
        return LdaFit(gamma / gamma.sum(axis=1, keepdims=True), model.state.sstats.copy(), beta)

    def compute_coherence(self, topics: list[IntArray], measure: Literal["c_v", "c_npmi"]) -> FloatArray:
        """Return the coherence of each array of term ids. A topic of fewer than two terms scores 0."""
        texts, dictionary = self._corpus
        scored = [index for index, terms in enumerate(topics) if len(terms) > 1]
        scores = np.zeros(len(topics))
        if scored:
            scores[scored] = self._gensim.models.CoherenceModel(
                topics=[[self._reference.vocabulary[term] for term in topics[index]] for index in scored],
                texts=texts,
                dictionary=dictionary,
                coherence=measure,
                window_size=self._c_v_window if measure == "c_v" else NPMI_WINDOW,
                topn=TOP_TERMS,
                processes=1,
            ).get_coherence_per_topic()
        return scores

    @cached_property
    def _corpus(self) -> tuple[list[list[str]], Any]:
        assert self._reference.tokens is not None
        texts = [terms for terms in self._reference.tokens.to_lists() if terms]
        return texts, self._gensim.corpora.Dictionary(texts, prune_at=None)


def build_gensim_model(model: ClusterModel, topic_sizes: Sequence[int] | IntArray) -> Any:
    """Return `model` as a `gensim.models.LdaModel` whose `id2word` is a `Dictionary` of its vocabulary.

    `get_topics()` equals `model.phi`. A saved model has no expected counts, so they are recovered from φ:
    exactly if each topic has a term that it never generates, and as a lower bound otherwise.
    """
    gensim = import_gensim("to_gensim")
    dictionary = gensim.corpora.Dictionary()
    for term in model.vocabulary:
        dictionary.add_documents([[term]], prune_at=None)
    lda = gensim.models.LdaModel(
        num_topics=len(model.phi),
        id2word=dictionary,
        alpha=model.alpha,
        eta=model.beta,
        random_state=0,
        dtype=np.float64,
    )
    phi = model.phi.astype(np.float64)
    totals = np.maximum(model.beta / phi.min(axis=1), topic_sizes)
    lda.state.sstats[...] = phi * totals[:, None] - model.beta
    lda.sync_state()
    return lda
