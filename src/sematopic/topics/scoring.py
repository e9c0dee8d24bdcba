"""Coherence of the final topics against the unique documents, and selection of typical documents."""

from collections.abc import Mapping, Sequence

import numpy as np

from sematopic.metrics.coherence import NPMI_WINDOW, TOP_TERMS, CoherenceScorer, WindowIndex
from sematopic.metrics.term_embeddings import TermEmbedder
from sematopic.schema.document_term_matrix import Vocabulary
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.schema.hierarchy import ClusterHierarchy, CoherenceScores, TopicAssignments
from sematopic.schema.lazy_texts import select_texts
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import map_parallel

_MAX_EXAMPLE_COUNT = 40
_MAX_SCORED_COUNT = 500_000  # Unique documents are in digest order, so the first are a random sample.
_MAX_EXAMPLE_LENGTH = 1500


def select_typical_indices(
    assignments: TopicAssignments, labels: IntArray, label_count: int, max_count: int = _MAX_EXAMPLE_COUNT
) -> list[IntArray]:
    """Return, for each label, the indices of at most `max_count` documents by descending typicality."""
    order = np.lexsort((-assignments.typicality, labels))
    bounds = np.searchsorted(labels[order], np.arange(label_count + 1))
    return [order[bounds[label] : bounds[label + 1]][:max_count] for label in range(label_count)]


def select_typical_texts(
    texts: Sequence[str], assignments: TopicAssignments, labels: IntArray, label_count: int
) -> list[tuple[str, ...]]:
    """Return, for each label, the first 1,500 characters of its 40 most typical documents."""
    return [
        tuple(text[:_MAX_EXAMPLE_LENGTH] for text in select_texts(texts, indices))
        for indices in select_typical_indices(assignments, labels, label_count)
    ]


def score_topics(
    hierarchy: ClusterHierarchy,
    tokens: Tokens,
    examples: list[tuple[str, ...]],
    encoder: EncoderSpec | None,
    window_size: int,
    known_cosines: Mapping[str, FloatArray],
) -> CoherenceScores:
    """Score the top terms of each topic and cluster.

    `examples` holds each topic's typical texts, in which `encoder` embeds the terms for `semantic_cv`.
    `window_size` is the sliding window of `c_v`. Terms in `known_cosines`, from `index_term_cosines`, are not
    embedded again.
    """
    vocabulary = Vocabulary(tokens.vocabulary)
    topic_terms = [sorted(ranking.terms[:TOP_TERMS]) for ranking in hierarchy.rankings]
    topic_ids = [vocabulary.get_indices(terms) for terms in topic_terms]
    cluster_ids = [
        vocabulary.get_indices(cluster.model.cluster_terms.terms[:TOP_TERMS])
        for cluster in hierarchy.clusters
    ]
    term_mask = np.zeros(len(tokens.vocabulary), bool)
    term_mask[np.concatenate(topic_ids + cluster_ids)] = True
    offsets = tokens.offsets[: _MAX_SCORED_COUNT + 1]
    tokens = Tokens(tokens.vocabulary, tokens.ids[: offsets[-1]], offsets)
    c_v_scorer, npmi_scorer = (
        CoherenceScorer(WindowIndex.from_tokens(tokens, size, term_mask))
        for size in (window_size, NPMI_WINDOW)
    )
    semantic_cv = np.full(len(topic_ids), np.nan)
    term_cosines: list[FloatArray] = []
    if encoder:

        def compute_cosines(topic: int) -> FloatArray:
            known = known_cosines.get(_join_terms(topic_terms[topic]))
            return (
                TermEmbedder(encoder, examples[topic]).compute_cosines(topic_terms[topic])
                if known is None
                else known
            )

        term_cosines = map_parallel(compute_cosines, range(len(topic_ids)))
        semantic_cv[:] = list(map(c_v_scorer.compute_semantic_cv, topic_ids, term_cosines, strict=True))
    return CoherenceScores(
        c_v=np.array([c_v_scorer.compute_c_v(ids) for ids in topic_ids]),
        npmi=np.array([npmi_scorer.compute_npmi(ids) for ids in topic_ids]),
        semantic_cv=semantic_cv,
        cluster_c_v=np.array([c_v_scorer.compute_c_v(ids) for ids in cluster_ids]),
        term_cosines=tuple(term_cosines),
    )


def index_term_cosines(hierarchy: ClusterHierarchy, scores: CoherenceScores) -> dict[str, FloatArray]:
    """Return `scores.term_cosines` by the set of top terms that each belongs to."""
    keys = (_join_terms(ranking.terms) for ranking in hierarchy.rankings)
    return dict(zip(keys, scores.term_cosines, strict=False))


def _join_terms(terms: Sequence[str]) -> str:
    return "\n".join(sorted(terms[:TOP_TERMS]))
