"""Selection of the topics that a text raises, from the topic affinities of its clauses.

Assigning each clause by itself would give most single requests a second topic, because their context
sentences resemble other topics. A topic is therefore selected only if it explains the clauses better
than the topics selected so far, by a fixed cost (greedy facility location).
"""

import numpy as np

from sematopic.schema.fit_result import CorpusAssignments
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_centroids, compute_cosines

# All four are in units of affinity.
_TOPIC_COST = 0.08
_CONTEXT_AFFINITY = 0.35  # A clause below it has no subject of its own.
_MAX_CLAUSE_DEFICIT = 0.5
MIN_MENTION_AFFINITY = 0.25
_SHORT_TEXT_CLAUSE_COUNT = 3  # Above it the cost is proportional to the clause count.
_MAX_REFERENCE_SIZE = 2000


class TopicAffinity:
    """The similarity of a vector to each topic, on a scale that does not depend on the encoder.

    affinity = (cosine - baseline) / (typical - baseline), where `typical` is the median cosine of the
    corpus's texts to their own topic's centroid, and `baseline` the mean cosine to that centroid of the
    texts in other topics. An unrelated text scores about 0 and a typical member about 1.
    """

    def __init__(self, corpus: CorpusAssignments) -> None:
        topics, topic_count = corpus.assignments.topics, len(corpus.hierarchy.topic_clusters) - 1
        self._centroids = compute_centroids(corpus.quantized_embeddings, topics, topic_count)
        # Texts are in digest order, so a prefix is a random sample.
        cosines = compute_cosines(corpus.quantized_embeddings[:_MAX_REFERENCE_SIZE], self._centroids)
        is_member = topics[:_MAX_REFERENCE_SIZE, None] == np.arange(topic_count)
        self._baselines = (cosines * ~is_member).sum(axis=0) / np.maximum((~is_member).sum(axis=0), 1)
        typical = np.median(cosines[is_member]) if is_member.any() else 1.0
        self._scale = max(float(typical - self._baselines.mean()), 1e-3)

    def compute_affinities(self, embeddings: IntArray) -> FloatArray:
        """Return the (n_vectors, n_topics) affinities of quantized `embeddings`."""
        return np.asarray((compute_cosines(embeddings, self._centroids) - self._baselines) / self._scale)


def select_clause_topics(affinities: FloatArray, weights: FloatArray, text_fit: float = 0.0) -> IntArray:
    """Return the (n_clauses,) topic that each clause of one text is grouped under.

    Parameters
    ----------
    affinities : (n_clauses, n_topics) float
    weights : (n_clauses,) float
        Positive; lower for a clause with few terms.
    text_fit : float
        The highest affinity of the whole text. If one topic fits the whole, another needs a better clause.
    """
    context_affinity = max(_CONTEXT_AFFINITY, text_fit - _MAX_CLAUSE_DEFICIT)
    weighted = np.maximum(affinities, context_affinity) * weights[:, None]
    selected = [int((weighted + 1e-6 * affinities).sum(axis=0).argmax())]
    cost = _TOPIC_COST * max(1, len(weights) / _SHORT_TEXT_CLAUSE_COUNT)
    while True:
        best = weighted[:, selected].max(axis=1, keepdims=True)
        gains = np.maximum(weighted - best, 0).sum(axis=0)
        if gains.max() <= cost:
            break
        selected.append(int(gains.argmax()))
    topics = np.array(selected)[affinities[:, selected].argmax(axis=1)]
    # A context clause follows the nearest earlier clause with a subject, or else the first such clause.
    has_subject = affinities[:, selected].max(axis=1) >= context_affinity
    sources = np.maximum.accumulate(np.where(has_subject, np.arange(len(topics)), has_subject.argmax()))
    return np.asarray(topics[sources])
