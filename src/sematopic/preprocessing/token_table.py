"""A batch of texts as one array of word ids. Each distinct chunk is split and lemmatised once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, count

import numpy as np
import pyarrow.compute as pc

from sematopic.preprocessing.language_detection import detect_document_languages
from sematopic.preprocessing.lemmatization import lemmatize_word
from sematopic.preprocessing.negation import (
    INTERVENING_WORDS,
    attach_negators,
    format_negator_key,
    normalize_negator,
)
from sematopic.preprocessing.segmentation import load_segmenter, simplify_chinese
from sematopic.preprocessing.word_splitting import BREAK, has_term_shape, lowercase_word, split_chunk
from sematopic.schema.preprocessing import Lexicon
from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.arrow_strings import convert_to_arrow, encode_lists
from sematopic.utils.ragged import merge_segments, select_segments

# Acronyms that are spelled like stop words, and are rarely written in capitals for emphasis.
_ACRONYMS = frozenset({"IT", "US", "WHO", "CA", "CF", "IE", "MS", "UN", "EU"})
_MAX_TINY_CORPUS_SIZE = 9
_CACHE_SIZE = 2**17  # words
_MAX_CACHED_LENGTH = 24  # characters; in a script without spaces, a chunk is a whole paragraph
_split_cached_chunk = lru_cache(_CACHE_SIZE)(split_chunk)  # Shards share most of their chunks.


@dataclass(frozen=True, eq=False)
class TokenTable:
    """Every token of a batch of texts, stop words included. A row is a distinct word; row 0 is `BREAK`."""

    surface_forms: list[str]  # (n_rows,) as written
    forms: list[str]  # (n_rows,) as displayed: in lower case, except acronyms
    keys: list[str]  # (n_rows,) lemmas
    is_term: BoolArray  # (n_rows,)
    ids: IntArray  # (n_tokens,) the row at each position; every text ends with row 0
    offsets: IntArray  # (n_texts + 1,) into ids

    @cached_property
    def encoded_keys(self) -> tuple[dict[str, int], IntArray]:
        """A mapping from key to key id, and the (n_tokens,) key id at each position."""
        key_ids: dict[str, int] = defaultdict(count().__next__)
        row_key_ids = np.array([key_ids[key] for key in self.keys], np.int32)
        return dict(key_ids), row_key_ids[self.ids]

    @cached_property
    def is_capitalized(self) -> BoolArray:
        """(n_rows,) mask of the words that start with an upper-case letter."""
        return np.array([word[0].isupper() for word in self.surface_forms])

    def match_forms(self, forms: Set[str]) -> BoolArray:
        """Return an (n_rows,) mask of the words whose displayed form is in `forms`."""
        return np.fromiter(map(forms.__contains__, self.forms), bool, len(self.forms))

    def get_text_indices(self, positions: IntArray) -> IntArray:
        """Return the index of the text that contains each of the token `positions`."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def protect_forms(self, forms: frozenset[str]) -> TokenTable:
        """Return a copy in which each of the lower-case `forms` is its own key."""
        pairs = zip(self.forms, self.keys, strict=True)
        return replace(self, keys=[form if form in forms else key for form, key in pairs])

    def exclude_keys(self, is_excluded: Callable[[str], bool]) -> TokenTable:
        """Return a copy in which words whose key satisfies `is_excluded` are not terms."""
        return replace(self, is_term=self.is_term & ~np.array(list(map(is_excluded, self.keys))))

    def count_forms(self) -> Counter[str]:
        """Return the number of occurrences of each displayed form."""
        counts: Counter[str] = Counter()
        for form, row_count in zip(
            self.forms, np.bincount(self.ids, minlength=len(self.forms)).tolist(), strict=True
        ):
            counts[form] += row_count
        return counts


def get_min_text_count(corpus_size: int) -> int:
    """Return the number of texts that a word must occur in to be stored in a lexicon.

    A saved model may be shared, so it names no word of a single document unless the corpus is tiny.
    """
    return 1 if corpus_size <= _MAX_TINY_CORPUS_SIZE else 2


def build_token_table(texts: Sequence[str], lexicon: Lexicon) -> TokenTable:
    """Tokenise each text in the most probable of `lexicon.languages`."""
    languages = np.array(detect_document_languages(texts, lexicon.languages), str)
    surface_forms, analyses, parts = [BREAK], [(BREAK, BREAK, False)], []
    for language in lexicon.languages:
        indices = np.flatnonzero(languages == language)
        selected = [texts[index] for index in indices.tolist()]
        if language in lexicon.segmented_languages:
            selected = list(map(load_segmenter(language), selected))
        words, word_ids, word_offsets = _split_words(selected, language, lexicon.version, len(surface_forms))
        parts.append((indices, word_ids, word_offsets))
        surface_forms += words
        analyses += map(_create_analyzer(language, lexicon.stop_words[language], lexicon.version), words)
    ids, offsets = merge_segments(parts)
    forms, keys, is_term = map(list, zip(*analyses, strict=True))
    table = TokenTable(surface_forms, forms, keys, np.array(is_term), ids, offsets)
    if lexicon.version > 1:
        _discard_ambiguous_acronyms(table)
        attach_negators(ids, table.match_forms({"not"}), table.match_forms(INTERVENING_WORDS))
    return table


def _split_words(
    texts: Sequence[str], language: str, version: int, first_row: int
) -> tuple[list[str], IntArray, IntArray]:
    """Return the distinct words, the row at each position and the offsets of the texts.

    The words have the rows from `first_row` on, and `BREAK` has row 0.
    """
    strings = convert_to_arrow([text.replace("\n", " . ") + " ." for text in texts])
    chunks, chunk_ids, chunk_offsets = encode_lists(pc.utf8_split_whitespace(strings))
    word_lists = [
        (_split_cached_chunk if len(chunk) <= _MAX_CACHED_LENGTH else split_chunk)(chunk, language, version)
        for chunk in chunks
    ]
    rows: dict[str, int] = defaultdict(count(first_row).__next__, {BREAK: 0})
    chunk_rows = np.fromiter(map(rows.__getitem__, chain.from_iterable(word_lists)), np.int32)
    ids, offsets = select_segments(chunk_rows, np.cumsum([0, *map(len, word_lists)]), chunk_ids)
    return list(rows)[1:], ids, offsets[chunk_offsets]


@lru_cache(maxsize=8)
def _create_analyzer(
    language: str, stop_words: tuple[str, ...], version: int
) -> Callable[[str], tuple[str, str, bool]]:
    """Return `_analyze_word` with a cache, since most words of a shard also occur in the previous one."""
    stop_word_set = frozenset(stop_words)
    return lru_cache(_CACHE_SIZE)(lambda word: _analyze_word(word, language, stop_word_set, version))


def _analyze_word(word: str, language: str, stop_words: Set[str], version: int) -> tuple[str, str, bool]:
    """Return the normalised form of `word`, its key, and whether it is a term."""
    form = base_form = lowercase_word(word, language, version)
    if version > 1:
        if word in _ACRONYMS and form in stop_words:
            return word, word, True
        if negator := normalize_negator(form, language):
            return negator, format_negator_key(negator), False
        if language == "zh" and not form.isascii():
            base_form = simplify_chinese(form)
    if base_form in stop_words or not has_term_shape(form, version):
        return form, base_form, False
    lemma = lemmatize_word(base_form, language)
    # Turkish "I" is also the capital of "i" in foreign words and on keyboards without "İ".
    key = lemma.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i") if version > 1 else lemma
    return form, key, lemma not in stop_words


def _discard_ambiguous_acronyms(table: TokenTable) -> None:
    """Replace an acronym with a break, in place, where an adjacent word is in upper case: "FIX IT"."""
    positions = np.flatnonzero(table.match_forms(_ACRONYMS)[table.ids])
    if len(positions):
        is_upper = np.array([len(word) > 1 and word.isupper() for word in table.surface_forms])
        table.ids[positions[is_upper[table.ids[positions - 1]] | is_upper[table.ids[positions + 1]]]] = 0


def find_proper_names(table: TokenTable) -> frozenset[str]:
    """Return the forms that are mostly capitalised while their lemma is not, as "Windows" and "window"."""
    inner_ids = table.ids[1:][table.ids[:-1] != 0]  # Capitalisation after a break is uninformative.
    row_counts = np.bincount(inner_ids, minlength=len(table.surface_forms))
    totals: dict[str, int] = defaultdict(int)
    capitalized: dict[str, int] = defaultdict(int)
    form_keys = {}
    for row in np.flatnonzero(table.is_term & (row_counts > 0)).tolist():
        form = table.forms[row]
        form_keys[form] = table.keys[row]
        totals[form] += int(row_counts[row])
        capitalized[form] += int(row_counts[row]) * table.surface_forms[row][0].isupper()
    names = {
        form
        for form, key in form_keys.items()
        if capitalized[form] >= max(5, 0.6 * totals[form])
        and capitalized.get(key, 0) < 0.3 * totals.get(key, 0)
    }
    positions = np.flatnonzero(table.match_forms(names)[table.ids])
    occurrences = zip(table.ids[positions].tolist(), table.get_text_indices(positions).tolist(), strict=True)
    text_counts = Counter(form for form, _ in {(table.forms[row], index) for row, index in occurrences})
    return frozenset(
        form for form in names if text_counts[form] >= get_min_text_count(len(table.offsets) - 1)
    )
