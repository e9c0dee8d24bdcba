"""Boundaries that no punctuation or pattern marks, proposed from the topics of a clause's words."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from sematopic.mentions.segmentation import is_inside_sentence
from sematopic.preprocessing.tokenizer import tokenize_texts
from sematopic.schema.fit_result import FitResult, count_labels
from sematopic.utils.array_types import FloatArray

_MIN_PART_WORDS = 3
_MAX_WORDS = 80  # A longer clause is a run of whole sentences.
_MIN_GAIN = 1.5  # nats
_BACKGROUND_SHARE = 0.5  # of a topic's words, which are distributed as in the whole corpus


class RunOnSplitter:
    """Divides a clause where one topic explains its first words and another its last ones.

    A word w scores log(b + (1 - b) * P(w | t) / P(w)) for topic t, with P(w | t) from the LDA's φ and b the
    background share. The gain of a boundary is the sum of the best topic score on each side, minus the best
    score of the whole clause.
    """

    def __init__(self, result: FitResult) -> None:
        hierarchy, self._lexicon = result.corpus.hierarchy, result.lexicon
        sizes = count_labels(hierarchy.sample_topics, len(hierarchy.topic_clusters) - 1) + 1
        self._priors = sizes / sizes.sum()
        # word -> (its first topic, φ of the cluster's topics), for each term that contains the word
        self._entries: dict[str, list[tuple[int, FloatArray]]] = defaultdict(list)
        offset = 0
        for cluster in hierarchy.clusters:
            for term, column in zip(cluster.model.vocabulary, cluster.model.phi.T, strict=True):
                for word in term.split():
                    self._entries[word].append((offset, column))
            offset += len(cluster.model.phi)

    def propose_splits(self, clauses: Sequence[str]) -> list[tuple[str, str] | None]:
        """Return the two parts of each of the cleaned `clauses`, or None if one topic explains it."""
        word_lists = [clause.split(" ") for clause in clauses]
        word_lists = [
            words if 2 * _MIN_PART_WORDS <= len(words) <= _MAX_WORDS else [] for words in word_lists
        ]
        distinct = list(dict.fromkeys(chain.from_iterable(word_lists)))
        term_lists = tokenize_texts(distinct, self._lexicon).to_lists()
        scores = {word: self._score_terms(terms) for word, terms in zip(distinct, term_lists, strict=True)}
        splits: list[tuple[str, str] | None] = []
        for words in word_lists:
            index = _find_boundary(words, np.array([scores[word] for word in words])) if words else 0
            splits.append((" ".join(words[:index]), " ".join(words[index:])) if index else None)
        return splits

    def _score_terms(self, terms: Sequence[str]) -> FloatArray:
        """Return the (n_topics,) score of a word with these `terms`; 0 for a stop word or an unknown one."""
        likelihoods = np.zeros(len(self._priors))
        for offset, column in chain.from_iterable(self._entries.get(term, ()) for term in terms):
            likelihoods[offset : offset + len(column)] += column
        if not likelihoods.any():
            return likelihoods
        lifts = likelihoods / (likelihoods * self._priors).sum()
        return np.asarray(np.log(_BACKGROUND_SHARE + (1 - _BACKGROUND_SHARE) * lifts))


def _find_boundary(words: Sequence[str], scores: FloatArray) -> int:
    """Return the index of the word that starts a second subject, or 0. `scores` is (n_words, n_topics).

    Of equal boundaries the first is taken, because a sentence more often starts than ends with stop words.
    """
    prefixes = scores.cumsum(axis=0)
    left = prefixes[_MIN_PART_WORDS - 1 : -_MIN_PART_WORDS]
    gains = left.max(axis=1) + (prefixes[-1] - left).max(axis=1) - prefixes[-1].max()
    ranked = np.argsort(-gains, kind="stable")[: (gains >= _MIN_GAIN).sum()] + _MIN_PART_WORDS
    return next(
        (index for index in ranked.tolist() if not is_inside_sentence(words[index - 1], words[index])), 0
    )
