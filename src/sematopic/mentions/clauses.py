"""The clauses of a batch of texts, with their spans, embeddings and topic affinities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from sematopic.mentions.alignment import locate_clauses
from sematopic.mentions.grouping import TopicAffinity
from sematopic.mentions.run_ons import RunOnSplitter
from sematopic.mentions.segmentation import split_clauses
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.schema.fit_result import FitResult
from sematopic.schema.preprocessing import Tokens
from sematopic.schema.usable_text import is_usable
from sematopic.utils.array_types import FloatArray, IntArray

# texts -> each text's row or -1, and the quantized embeddings and terms of the rows
type FeatureExtractor = Callable[[Sequence[str]], tuple[IntArray, IntArray, Tokens]]

# In units of affinity. A clause that fits one topic this well is no run-on, nor is one with a weaker part.
_MAX_RUN_ON_AFFINITY, _MIN_PART_AFFINITY = 1.0, 0.5
_MAX_RUN_ON_TEXT_CLAUSES = 3  # A text with more clauses is punctuated well enough.


@dataclass(frozen=True)
class Clause:
    """A clause as cleaned, its span in the original text, and its row in `ClauseFeatures`."""

    text: str
    start: int
    end: int
    row: int


@dataclass(frozen=True, eq=False)
class ClauseFeatures:
    """The features of distinct clauses."""

    texts: list[str]
    embeddings: IntArray  # (n_rows, dimension)
    affinities: FloatArray  # (n_rows, n_topics)
    term_counts: IntArray  # (n_rows,)


class ClauseExtractor:
    """Splits texts into clauses, and computes their features with the model's `extract_features`."""

    def __init__(
        self, result: FitResult, extract_features: FeatureExtractor, affinity: TopicAffinity
    ) -> None:
        self._result, self._extract_features, self._affinity = result, extract_features, affinity
        self._splitter = RunOnSplitter(result)

    def extract_clauses(self, texts: Sequence[str]) -> tuple[list[list[Clause]], ClauseFeatures]:
        """Return the clauses of each of the raw `texts`, without pleasantries, and their features."""
        rules = self._result.cleaning_rules
        usable_texts = [text if is_usable(text, rules.version) else "" for text in texts]
        cleaned_texts = clean_texts(usable_texts, rules)
        clause_lists = split_clauses(usable_texts, cleaned_texts, self._result.lexicon)
        # A text that is one clause is passed as written, so that its stored embedding is found.
        inputs = [
            [text] if clauses == [cleaned] else clauses
            for text, cleaned, clauses in zip(texts, cleaned_texts, clause_lists, strict=True)
        ]
        rows, features = self._compute_features(
            list(chain.from_iterable(inputs)), list(chain.from_iterable(clause_lists))
        )
        clause_counts = np.array(list(map(len, clause_lists)), np.int64)
        is_in_short_text = np.repeat(clause_counts <= _MAX_RUN_ON_TEXT_CLAUSES, clause_counts)
        parts_by_row, features = self._split_run_ons(
            features, np.unique(rows[is_in_short_text & (rows >= 0)])
        )
        remaining_rows, located = iter(rows.tolist()), []
        for text, clauses in zip(texts, clause_lists, strict=True):
            splits = parts_by_row if len(clauses) <= _MAX_RUN_ON_TEXT_CLAUSES else {}
            pairs = [
                pair
                for clause, row in zip(clauses, remaining_rows, strict=False)
                for pair in splits.get(row, [(clause, row)])
            ]
            spans = locate_clauses(text, [clause for clause, _ in pairs])
            located.append(
                [
                    Clause(clause, start, end, row)
                    for (clause, row), (start, end) in zip(pairs, spans, strict=True)
                    if row >= 0 and start < end
                ]
            )
        return located, features

    def _compute_features(
        self, inputs: Sequence[str], clauses: Sequence[str]
    ) -> tuple[IntArray, ClauseFeatures]:
        """Return the row of each of `inputs` or -1, and the features. `clauses` are their cleaned forms."""
        rows, embeddings, tokens = self._extract_features(inputs)
        row_texts = dict(zip(rows.tolist(), clauses, strict=True))
        texts = [row_texts[row] for row in range(len(embeddings))]
        affinities = self._affinity.compute_affinities(embeddings)
        return rows, ClauseFeatures(texts, embeddings, affinities, np.diff(tokens.offsets))

    def _split_run_ons(
        self, features: ClauseFeatures, eligible_rows: IntArray
    ) -> tuple[dict[int, list[tuple[str, int]]], ClauseFeatures]:
        """Return the (text, row) of both parts of each run-on clause, and `features` with those rows.

        A fragment of one subject fits its topic worse than the whole clause does. A proposed boundary is
        therefore kept only if the parts fit their topics better on average.
        """
        fits = features.affinities.max(axis=1)
        candidates = eligible_rows[fits[eligible_rows] < _MAX_RUN_ON_AFFINITY].tolist()
        proposals = self._splitter.propose_splits([features.texts[row] for row in candidates])
        splits = {row: split for row, split in zip(candidates, proposals, strict=True) if split}
        texts = list(chain.from_iterable(splits.values()))
        rows, parts = self._compute_features(texts, texts)
        part_fits = np.append(parts.affinities.max(axis=1), -np.inf)[rows].reshape(-1, 2)
        is_kept = (part_fits.mean(axis=1) > fits[list(splits)]) & (
            part_fits.min(axis=1) >= _MIN_PART_AFFINITY
        )
        part_rows = (rows + len(features.texts)).reshape(-1, 2).tolist()
        parts_by_row = {
            row: list(zip(split, pair, strict=True))
            for (row, split), pair in compress(zip(splits.items(), part_rows, strict=True), is_kept)
        }
        return parts_by_row, ClauseFeatures(
            features.texts + parts.texts,
            np.vstack([features.embeddings, parts.embeddings]),
            np.vstack([features.affinities, parts.affinities]),
            np.append(features.term_counts, parts.term_counts),
        )
