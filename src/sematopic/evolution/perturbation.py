"""Perturbed variants of a corpus (the paper's section 3.3): documents removed, added, or both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sematopic.config.stability import StabilitySettings, Variant
from sematopic.errors import InputError
from sematopic.schema.documents import UniqueTexts
from sematopic.utils.array_types import IntArray


@dataclass(frozen=True, eq=False)
class Perturbation:
    """A variant's documents: those of `base`, without `removed` and with `added`.

    Each array holds row indices into the concatenation of the corpus and the additions.
    """

    base: IntArray  # the corpus without the held-out documents
    removed: IntArray
    added: IntArray

    @property
    def rows(self) -> IntArray:
        """The sorted row indices of the variant."""
        return np.union1d(np.setdiff1d(self.base, self.removed), self.added)


class Perturber:
    """Draws variants of a corpus. Exact duplicates are drawn together, and row order has no effect."""

    def __init__(
        self, texts: Sequence[str], additions: Sequence[str] | None, settings: StabilitySettings
    ) -> None:
        unique = UniqueTexts.from_texts([*texts, *(additions or ())])
        self._inverse_indices, self._row_count = unique.inverse_indices, len(texts)
        self._held_out_share = settings.held_out
        self._corpus_indices = np.setdiff1d(unique.inverse_indices[: len(texts)], [-1])
        self._addition_indices = np.setdiff1d(np.arange(len(unique.texts)), self._corpus_indices)
        if additions is not None and not len(self._addition_indices):
            raise InputError(
                f"None of the {len(additions)} additions is a usable text that the corpus lacks. "
                "Give other documents, or none, so that a share of the corpus is held out."
            )

    def draw_perturbation(self, variant: Variant) -> Perturbation:
        """Draw the documents to remove and add, as a function of the corpus and `variant` alone."""
        base, pool = self._corpus_indices, self._addition_indices
        if variant.kind != "removal" and not len(pool):
            if variant.rate > self._held_out_share:
                raise InputError(
                    f"Cannot add {variant.rate:.1%} of the corpus when {self._held_out_share:.1%} is held "
                    "out. Raise stability.held_out, or lower stability.rates."
                )
            # All variants hold out the same documents, so the remainder is fitted once.
            pool = _draw_sample(base, min(self._compute_size(self._held_out_share), len(base) - 1), [0])
            base = np.setdiff1d(base, pool)
        size = self._compute_size(variant.rate)
        removed_count = 0 if variant.kind == "addition" else min(size, len(base) - 1)
        removed = _draw_sample(base, removed_count, [variant.seed, 1])
        added = _draw_sample(pool, 0 if variant.kind == "removal" else size, [variant.seed, 2])
        corpus_inverse = self._inverse_indices[: self._row_count]
        return Perturbation(
            np.flatnonzero(np.isin(corpus_inverse, [-1, *base])),
            np.flatnonzero(np.isin(corpus_inverse, removed)),
            np.flatnonzero(np.isin(self._inverse_indices, added)),
        )

    def _compute_size(self, share: float) -> int:
        return max(round(share * len(self._corpus_indices)), 1)


def _draw_sample(indices: IntArray, size: int, seed: list[int]) -> IntArray:
    return np.random.default_rng(seed).permutation(indices)[:size]
