"""The terms of texts as written, their merging across shards, and their conversion to one vocabulary."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count

import numpy as np

from sematopic.preprocessing.token_table import get_min_text_count
from sematopic.schema.preprocessing import Lexicon, Tokens
from sematopic.utils.array_types import IntArray
from sematopic.utils.ragged import BATCH_SIZE, count_values, merge_segments

# "not working" reads better than "not work", which is what "doesn't work" becomes.
_NEGATED_PARTICIPLE = re.compile(r"not \w+(?:ing|ed)")
_PARTICIPLE_WEIGHT = 5


@dataclass(frozen=True, eq=False)
class TermOccurrences:
    """The terms of some texts, before each key is mapped to one surface form."""

    keys: list[str]  # (n_forms,)
    forms: list[str]  # (n_forms,) in lower case; the pairs (key, form) are distinct
    ids: IntArray  # int32 indices into `forms`: the concatenated terms of all texts
    offsets: IntArray  # (n_texts + 1,) into `ids`

    @cached_property
    def frequencies(self) -> list[int]:
        """The number of occurrences of each entry of `forms`."""
        return list(count_values(self.ids, len(self.forms)).tolist())

    def find_shared_keys(self) -> set[str]:
        """Return the keys that occur in at least two texts."""
        key_ids: dict[str, int] = defaultdict(count().__next__)
        form_key_ids = np.array([key_ids[key] for key in self.keys], np.int64)
        first, last = np.full(len(key_ids), self.offsets[-1]), np.full(len(key_ids), -1)
        for start in range(0, len(self.ids), BATCH_SIZE):
            ids = self.ids[start : start + BATCH_SIZE]
            positions, batch_key_ids = np.arange(start, start + len(ids)), form_key_ids[ids]
            np.minimum.at(first, batch_key_ids, positions)
            np.maximum.at(last, batch_key_ids, positions)
        is_shared = self.offsets.searchsorted(first, "right") < self.offsets.searchsorted(last, "right")
        return set(compress(key_ids, is_shared.tolist()))


class OccurrenceMerger:
    """Merges the `TermOccurrences` of shards. Only their ids are kept, since shards share most forms."""

    def __init__(self) -> None:
        self._form_ids: dict[tuple[str, str], int] = defaultdict(count().__next__)
        self._parts: list[tuple[IntArray, IntArray, IntArray]] = []

    def add_shard(self, text_indices: IntArray, shard: TermOccurrences) -> None:
        """Add the texts that have the positions `text_indices` in the result."""
        pairs = zip(shard.keys, shard.forms, strict=True)
        mapping = np.fromiter(map(self._form_ids.__getitem__, pairs), np.int32, len(shard.keys))
        self._parts.append((text_indices, mapping[shard.ids], shard.offsets))

    def merge_shards(self) -> TermOccurrences:
        """Return the occurrences of all texts, and release the shards."""
        ids, offsets = merge_segments(self._parts)
        self._parts.clear()
        return create_occurrences(self._form_ids, ids, offsets)


def create_occurrences(
    form_ids: Mapping[tuple[str, str], int], ids: IntArray, offsets: IntArray
) -> TermOccurrences:
    """Return the record for `ids`. `form_ids` numbers the pairs (key, form) in insertion order."""
    return TermOccurrences([key for key, _ in form_ids], [form for _, form in form_ids], ids, offsets)


def complete_lexicon(lexicon: Lexicon, occurrences: TermOccurrences) -> tuple[Lexicon, Tokens]:
    """Add a surface form to `lexicon` for each new key of a whole corpus, and return the corpus's tokens."""
    lexicon = replace(lexicon, surface_forms=_select_surface_forms(occurrences) | lexicon.surface_forms)
    return lexicon, build_tokens(occurrences, lexicon.surface_forms)


def build_tokens(occurrences: TermOccurrences, surface_forms: Mapping[str, str]) -> Tokens:
    """Return the tokens with each key in its surface form. A key without one keeps its written forms."""
    terms = list(map(surface_forms.get, occurrences.keys, occurrences.forms, strict=True))
    vocabulary = sorted(set(compress(terms, occurrences.frequencies)))
    term_ids = {term: index for index, term in enumerate(vocabulary)}
    mapping = np.array([term_ids.get(term, -1) for term in terms], np.int32)
    return Tokens(tuple(vocabulary), mapping[occurrences.ids], occurrences.offsets)


def _select_surface_forms(occurrences: TermOccurrences) -> dict[str, str]:
    """Map each key that is in enough texts to its most frequent form, the shortest on a tie."""
    needs_sharing = get_min_text_count(len(occurrences.offsets) - 1) > 1
    shared_keys = occurrences.find_shared_keys() if needs_sharing else None
    entries = zip(occurrences.keys, occurrences.forms, occurrences.frequencies, strict=True)
    ranked = sorted(
        (
            key,
            -frequency * (_PARTICIPLE_WEIGHT if _NEGATED_PARTICIPLE.fullmatch(form) else 1),
            len(form),
            form,
        )
        for key, form, frequency in entries
        if frequency and (shared_keys is None or key in shared_keys)
    )
    return {key: form for key, _, _, form in reversed(ranked)}
