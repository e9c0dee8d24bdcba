"""Scores for the result of any topic model. The scorer has its own tokenizer, so no model's is favoured."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import simplemma
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from benchmarks.corpora import Corpus
from sematopic import SemaTopic
from sematopic.metrics.coherence import NPMI_WINDOW, TOP_TERMS, CoherenceScorer, WindowIndex
from sematopic.metrics.topic_similarity import TAU, compute_jaccard
from sematopic.schema.document_term_matrix import Vocabulary
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import FloatArray, IntArray

_C_V_WINDOW = 110
_WORST_C_V, _WORST_NPMI = 0.0, -1.0


@dataclass(frozen=True, eq=False)
class Grouping:
    """One level of any model's result."""

    terms: dict[int, list[str]]  # by group id, in rank order
    groups: pd.Series  # group id by document id; -1 for an unassigned document

    @classmethod
    def from_model(cls, model: SemaTopic, level: str = "topic") -> Grouping:
        """Return the `level` of a sematopic model: cluster, topic or subtopic."""
        table = getattr(model, f"{level}s_")
        terms = dict(zip(table[level], map(list, table["terms"]), strict=True))
        return cls(terms, model.documents_.set_index("id")[level])

    @classmethod
    def from_peer(cls, result: dict[str, Any], corpus: Corpus) -> Grouping:
        """Convert a `peers.PeerResult` for `corpus`, whose group ids JSON has turned into strings."""
        terms = {int(group): group_terms for group, group_terms in result["terms"].items()}
        return cls(terms, pd.Series(result["groups"], corpus.table["id"]))


def build_tokens(documents: Sequence[Sequence[str]]) -> Tokens:
    """Encode tokenized `documents` as term ids."""
    words = list(chain.from_iterable(documents))
    vocabulary = tuple(sorted(set(words)))
    ids = Vocabulary(vocabulary).get_indices(words).astype(np.int32)
    return Tokens(vocabulary, ids, np.cumsum([0, *map(len, documents)]))


def build_coherence_scorer(tokens: Tokens, window_size: int) -> CoherenceScorer:
    """Index every term of `tokens` with sliding windows of `window_size` terms."""
    return CoherenceScorer(
        WindowIndex.from_tokens(tokens, window_size, np.ones(len(tokens.vocabulary), bool))
    )


class Scorer:
    """Scores groupings of one corpus. Coherence, diversity and reach are computed only for English."""

    def __init__(self, corpus: Corpus) -> None:
        self.is_english = bool((corpus.table["lang"].fillna("en") == "en").all())
        table = corpus.table.set_index("id")
        if self.is_english:
            lemmas = table["text"].map(_extract_lemmas)
            has_lemmas = lemmas.map(len) > 0
            table, lemmas = table[has_lemmas], lemmas[has_lemmas]
            tokens = build_tokens(lemmas.tolist())
            self._lemma_sets = lemmas.map(set)
            self._document_frequencies = Counter(chain.from_iterable(self._lemma_sets))
            self._vocabulary = Vocabulary(tokens.vocabulary)
            self._c_v_scorer = build_coherence_scorer(tokens, _C_V_WINDOW)
            self._npmi_scorer = build_coherence_scorer(tokens, NPMI_WINDOW)
        self._table = table

    def score(self, grouping: Grouping) -> dict[str, float]:
        """Return the group count, coverage, AMI with `label` and `lang`, and the scores of the terms."""
        groups = grouping.groups[self._table.index]
        scores = {"groups": len(grouping.terms), "coverage": float((groups >= 0).mean())}
        for name, reference in (("ami", self._table["label"]), ("language_ami", self._table["lang"])):
            if reference.notna().all() and reference.nunique() > 1:
                scores[name] = adjusted_mutual_info_score(reference, groups)
        return scores | self._score_terms(grouping, groups) if self.is_english and grouping.terms else scores

    def _score_terms(self, grouping: Grouping, groups: pd.Series) -> dict[str, float]:
        top_words = {group: self._select_top_words(terms) for group, terms in grouping.terms.items()}
        sizes = groups.value_counts().reindex(list(top_words), fill_value=0)
        coherences = [
            (self._c_v_scorer.compute_c_v(term_ids), self._npmi_scorer.compute_npmi(term_ids))
            if len(term_ids) == TOP_TERMS
            else (_WORST_C_V, _WORST_NPMI)
            for term_ids in map(self._vocabulary.get_indices, top_words.values())
        ]
        c_v, npmi = np.average(coherences, axis=0, weights=sizes)
        has_top_word = [
            not lemmas.isdisjoint(top_words[group])
            for group, lemmas in zip(groups, self._lemma_sets, strict=True)
            if group >= 0
        ]
        return {
            "c_v_by_size": c_v,
            "npmi_by_size": npmi,
            "diversity": len(set(chain.from_iterable(top_words.values()))) / (TOP_TERMS * len(top_words)),
            "reach": float(np.mean(has_top_word)),
        }

    def _select_top_words(self, terms: list[str]) -> list[str]:
        """Replace each phrase by its rarest word, since its words always co-occur, and keep the top ones."""
        frequencies = self._document_frequencies
        words = (min(lemmas, key=frequencies.__getitem__) for lemmas in map(_extract_lemmas, terms) if lemmas)
        return [word for word in list(dict.fromkeys(words))[:TOP_TERMS] if word in frequencies]


def compute_purity(categories: pd.Series, groups: IntArray) -> float:
    """Return each category's best F1 with one of the row-aligned `groups`, weighted by category size.

    Group -1 matches no category, so its documents count against recall.
    """
    table = pd.crosstab(categories.to_numpy(), groups)
    category_sizes = table.sum(axis=1)
    f1 = 2 * table / np.add.outer(category_sizes.to_numpy(), table.sum(axis=0).to_numpy())
    return float(
        np.average(f1.drop(columns=-1, errors="ignore").max(axis=1).fillna(0), weights=category_sizes)
    )


def compute_rare_term_share(grouping: Grouping, documents: list[list[str]]) -> float:
    """Return the share of top-ten terms that fewer than three `documents` of their group contain."""
    frequencies = Counter(
        chain.from_iterable(
            ((group, term) for term in set(terms))
            for group, terms in zip(grouping.groups, documents, strict=True)
        )
    )
    is_rare = [
        frequencies[group, term] < 3 for group, terms in grouping.terms.items() for term in terms[:TOP_TERMS]
    ]
    return float(np.mean(is_rare))


def compute_best_jaccard(source: Grouping, target: Grouping) -> FloatArray:
    """Return, for each group of `source`, the best Jaccard index of its top terms with a `target` group."""
    source_terms, target_terms = (
        list(map(_normalize_terms, side.terms.values())) for side in (source, target)
    )
    return np.array(
        [
            max((compute_jaccard(terms, other) for other in target_terms), default=0.0)
            for terms in source_terms
        ]
    )


def compute_agreement(before: Grouping, after: Grouping) -> dict[str, float]:
    """Return the mean best Jaccard index, the share matched at `TAU`, and the ARI on shared documents."""
    jaccard = compute_best_jaccard(before, after)
    ari = adjusted_rand_score(*before.groups.align(after.groups, join="inner"))
    return {"jaccard": float(jaccard.mean()), "jaccard_matched": float((jaccard >= TAU).mean()), "ari": ari}


def _normalize_terms(terms: list[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(lemmas) for lemmas in map(_extract_lemmas, terms) if lemmas))


def _extract_lemmas(text: str) -> list[str]:
    words = re.findall(r"[^\W_]{2,}", text.lower())
    return [_lemmatize_word(word) for word in words if word not in ENGLISH_STOP_WORDS]


@cache
def _lemmatize_word(word: str) -> str:
    return simplemma.lemmatize(word, lang="en").lower()
