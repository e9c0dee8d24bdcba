"""The cleaning stage of a fit, and the reuse of a parent revision's preprocessing state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import ne

import numpy as np

from sematopic.config.model import Settings
from sematopic.config.text import TextSettings
from sematopic.preprocessing.cleaning import (
    REMOVAL_KINDS,
    StepCache,
    clean_and_audit_texts,
    clean_texts,
    extend_cleaning_rules,
    learn_cleaning_rules,
)
from sematopic.schema.documents import UniqueTexts, find_sorted_indices
from sematopic.schema.fit_result import FitResult, count_labels
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules, CleaningSummary
from sematopic.utils.array_types import BoolArray, IntArray

# Minimum fraction of the texts that the parent must contain for its rules and lexicon to be reused.
_MIN_SHARED_FRACTION = 0.1
_MOSTLY_REMOVED_SHARE = 0.9
# New rules invalidate every shard of a large corpus, so they must change this share of its new texts.
_MIN_CHANGED_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class CleanedCorpus:
    """Cleaned texts and the rules that produced them."""

    rules: CleaningRules
    texts: Sequence[str]
    removal_masks: IntArray | None = None  # (n_texts,) bit i is set if REMOVAL_KINDS[i] was removed


def clean_corpus(
    texts: Sequence[str],
    settings: TextSettings,
    inherited: CleaningRules | None,
    is_new: BoolArray | None = None,
    other_new_texts: Sequence[str] = (),
) -> CleanedCorpus:
    """Clean the sample `texts` with the `inherited` rules, or with rules learned from it if there are none.

    With `is_new`, a mask of the corpus that starts with `texts`, the inherited rules are extended to the
    sample's new texts and to `other_new_texts`, and rules of an earlier version are learned again.
    Without it they are applied as they are.
    """
    cache: StepCache = {}
    rules = inherited or learn_cleaning_rules(texts, settings, cache)
    if is_new is not None and rules.version < RULES_VERSION:
        learned = learn_cleaning_rules(texts, settings)
        rules = replace(learned, languages=tuple(dict.fromkeys((*rules.languages, *learned.languages))))
    if inherited and is_new is not None and is_new.any():
        masks = is_new[: len(texts)], ~is_new[: len(texts)]
        new_texts, old_texts = (list(compress(texts, mask.tolist())) for mask in masks)
        new_texts += other_new_texts
        extended = extend_cleaning_rules(rules, new_texts, old_texts, settings, is_new)
        if len(texts) == len(is_new) or _is_significant_extension(rules, extended, new_texts):
            rules = extended
    return CleanedCorpus(rules, *clean_and_audit_texts(texts, rules, cache))


def _is_significant_extension(
    rules: CleaningRules, extended: CleaningRules, new_texts: Sequence[str]
) -> bool:
    """Return whether `extended` adds a language, or cleans enough of `new_texts` differently from `rules`."""
    if extended == rules or extended.languages != rules.languages:
        return True
    changed_count = sum(map(ne, clean_texts(new_texts, rules), clean_texts(new_texts, extended), strict=True))
    return bool(changed_count >= _MIN_CHANGED_SHARE * len(new_texts))


def clean_shard(texts: Sequence[str], rules: CleaningRules) -> CleanedCorpus:
    """Clean `texts` with `rules`."""
    return CleanedCorpus(rules, *clean_and_audit_texts(texts, rules))


class CleaningAudit:
    """Collects what was removed from the unique texts, which have the (n_unique,) `lengths`."""

    def __init__(self, lengths: IntArray) -> None:
        self._lengths, self._masks = lengths, np.zeros(len(lengths), np.int16)
        self._cleaned_lengths, self._hashes = np.zeros((2, len(lengths)), np.int64)

    def record_shard(self, indices: IntArray, cleaned: CleanedCorpus) -> None:
        """Record that `cleaned` holds the unique texts `indices`."""
        self._masks[indices] = 0 if cleaned.removal_masks is None else cleaned.removal_masks
        self._cleaned_lengths[indices] = list(map(len, cleaned.texts))
        self._hashes[indices] = list(map(hash, cleaned.texts))

    def build_summary(self, inverse_indices: IntArray) -> CleaningSummary:
        """Count by document. `inverse_indices` maps each document to its unique text."""
        lengths, masks = self._lengths, self._masks
        copy_counts = count_labels(inverse_indices, len(lengths))
        counts = {
            kind: int(copy_counts[masks & (1 << bit) > 0].sum()) for bit, kind in enumerate(REMOVAL_KINDS)
        }
        removed_lengths = (lengths - self._cleaned_lengths).clip(0) * (masks > 0)
        return CleaningSummary(
            {kind: count for kind, count in counts.items() if count},
            float(copy_counts @ removed_lengths / max(copy_counts @ lengths, 1)),
            int(copy_counts[removed_lengths > _MOSTLY_REMOVED_SHARE * lengths].sum()),
            len(lengths),
            len(np.unique(self._hashes)),
        )


def find_new_texts(parent: FitResult, unique: UniqueTexts) -> BoolArray:
    """Return an (n_unique,) mask of the texts that `parent` does not contain."""
    return find_sorted_indices(unique.digests, parent.corpus.digests) < 0


def can_reuse_preprocessing(parent: FitResult, unique: UniqueTexts, settings: Settings) -> bool:
    """Return whether the cleaning rules and lexicon of `parent` apply to the `unique` texts."""
    shared_fraction = 1 - float(find_new_texts(parent, unique).mean())
    return parent.settings.text == settings.text and shared_fraction >= _MIN_SHARED_FRACTION
