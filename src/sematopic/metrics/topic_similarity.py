"""The paper's measures of agreement between two sets of topics (section 3.3, Algorithm 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sematopic.schema.cluster_model import TermRanking
from sematopic.utils.array_types import FloatArray, IntArray

TOP_TERMS = 10
TAU = 0.7
PERSISTENCE = 0.9


@dataclass(frozen=True, eq=False)
class TopicSet:
    """The ranked terms and term distributions of a set of topics."""

    topics: IntArray  # (topics,) ids
    clusters: IntArray  # (topics,)
    terms: Sequence[Sequence[str]]  # best first
    vocabulary: Sequence[str]
    probabilities: Any  # (topics, vocabulary), dense or sparse

    @classmethod
    def from_rankings(cls, ids: IntArray, parent_ids: IntArray, rankings: Sequence[TermRanking]) -> TopicSet:
        """Build a set in id order whose term distributions are the weights of the ranked terms."""
        order = np.argsort(ids)
        ordered = [rankings[index] for index in order]
        terms = [term for ranking in ordered for term in ranking.terms]
        vocabulary, columns = np.unique(np.array(terms, object), return_inverse=True)
        offsets = np.cumsum([0, *(len(ranking.terms) for ranking in ordered)])
        weights = sparse.csr_array(
            (np.concatenate([ranking.weights for ranking in ordered]), columns, offsets),
            shape=(len(ordered), len(vocabulary)),
        )
        return cls(
            ids[order],
            parent_ids[order],
            [ranking.terms for ranking in ordered],
            vocabulary.tolist(),
            weights,
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Original topics (rows) against another fit's (columns). A topic's match is its best by Jaccard."""

    topics: IntArray  # (rows,)
    clusters: IntArray  # (rows,)
    others: IntArray  # (columns,)
    jaccard: FloatArray  # (rows, columns), of the top terms
    cosine: FloatArray  # (rows, columns), of the whole term distributions
    rbo: FloatArray  # (rows,), with the match
    terms: tuple[tuple[str, ...], ...]  # each row's top terms
    before: FloatArray  # (rows, TOP_TERMS), their probabilities; 0 past the end of a short list
    after: FloatArray  # (rows, TOP_TERMS), the same terms' probabilities in the match

    def build_topic_table(self, tau: float = TAU) -> pd.DataFrame:
        """Return each topic's match and measures. It is `matched` if Jaccard or cosine reaches `tau`."""
        jaccard, cosine = self.jaccard.max(axis=1), self.cosine.max(axis=1)
        lengths = [max(len(terms), 1) for terms in self.terms]
        return pd.DataFrame(
            {
                "topic": self.topics,
                "cluster": self.clusters,
                "match": self.others[_find_best_matches(self.jaccard, self.cosine)],
                "jaccard": jaccard,
                "cosine": cosine,
                "rbo": self.rbo,
                "probability_difference": np.abs(self.after - self.before).sum(axis=1) / lengths,
                "matched": (jaccard >= tau) | (cosine >= tau),
            }
        )

    def build_cluster_table(self, tau: float = TAU) -> pd.DataFrame:
        """Return the share of each cluster's topics that are matched."""
        return (
            self.build_topic_table(tau)
            .groupby("cluster", as_index=False)
            .agg(match_ratio=("matched", "mean"))
        )

    def compute_summary(self, tau: float = TAU) -> dict[str, float]:
        """Return the mean of each measure over the topics, and the match ratio."""
        means = self.build_topic_table(tau).rename(columns={"matched": "match_ratio"}).iloc[:, 3:].mean()
        return {str(name): float(mean) for name, mean in means.items()}


def compute_jaccard(first: Sequence[str], second: Sequence[str]) -> float:
    """Return the Jaccard index of the first `TOP_TERMS` terms of two rankings."""
    first_set, second_set = set(first[:TOP_TERMS]), set(second[:TOP_TERMS])
    return len(first_set & second_set) / max(len(first_set | second_set), 1)


def compute_rank_biased_overlap(first: Sequence[str], second: Sequence[str], p: float = PERSISTENCE) -> float:
    """Extrapolated RBO: A_k p^k + (1 - p) Σ A_d p^(d-1), where A_d is the share in common at depth d."""
    depths = range(1, min(len(first), len(second), TOP_TERMS) + 1)
    shared = [len(set(first[:depth]) & set(second[:depth])) / depth for depth in depths]
    if not shared:
        return 0.0
    return shared[-1] * p ** len(shared) + (1 - p) * sum(
        share * p**index for index, share in enumerate(shared)
    )


def compare_topics(original: TopicSet, other: TopicSet) -> Comparison:
    """Compare every topic of `original` with every topic of `other`, over their joint vocabulary."""
    columns = {
        term: index for index, term in enumerate(dict.fromkeys([*original.vocabulary, *other.vocabulary]))
    }
    original_matrix, other_matrix = _align_vocabulary(original, columns), _align_vocabulary(other, columns)
    overlap = np.array(
        [[compute_jaccard(first, second) for second in other.terms] for first in original.terms]
    )
    from sklearn.metrics.pairwise import cosine_similarity  # slow to import, and a fit does not need it

    cosine = cosine_similarity(original_matrix, other_matrix)
    matches = _find_best_matches(overlap, cosine)
    top_terms = tuple(tuple(terms[:TOP_TERMS]) for terms in original.terms)
    before, after = np.zeros((2, len(top_terms), TOP_TERMS))
    for row, (terms, match) in enumerate(zip(top_terms, matches, strict=True)):
        indices = [columns[term] for term in terms]
        before[row, : len(indices)] = original_matrix[[row]][:, indices].toarray()
        after[row, : len(indices)] = other_matrix[[match]][:, indices].toarray()
    rbo = np.array(
        [
            compute_rank_biased_overlap(terms, other.terms[match])
            for terms, match in zip(top_terms, matches, strict=True)
        ]
    )
    return Comparison(
        original.topics, original.clusters, other.topics, overlap, cosine, rbo, top_terms, before, after
    )


def _find_best_matches(overlap: FloatArray, cosine: FloatArray) -> IntArray:
    """Return each row's column of highest Jaccard index, with ties broken by cosine."""
    return np.lexsort((-cosine, -overlap))[:, 0]


def _align_vocabulary(topics: TopicSet, columns: dict[str, int]) -> Any:
    """Return the term probabilities as a sparse matrix whose columns follow `columns`."""
    matrix = sparse.csr_array(topics.probabilities)
    indices = np.array([columns[term] for term in topics.vocabulary], dtype=np.int64)[matrix.indices]
    return sparse.csr_array(
        (matrix.data.copy(), indices, matrix.indptr), shape=(matrix.shape[0], len(columns))
    )
