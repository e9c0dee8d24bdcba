"""Lexicon learning, and the conversion of cleaned texts to term sequences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, pairwise
from zlib import crc32

import numpy as np

from sematopic.config.text import TextSettings
from sematopic.preprocessing.batches import iterate_batches
from sematopic.preprocessing.entities import find_entities
from sematopic.preprocessing.markup import normalize_characters
from sematopic.preprocessing.personal_names import find_personal_names
from sematopic.preprocessing.phrases import find_phrases, find_qualified_terms, match_phrases
from sematopic.preprocessing.segmentation import select_segmented_languages
from sematopic.preprocessing.stop_words import load_stop_words
from sematopic.preprocessing.term_occurrences import (
    OccurrenceMerger,
    TermOccurrences,
    build_tokens,
    complete_lexicon,
    create_occurrences,
)
from sematopic.preprocessing.token_table import TokenTable, build_token_table, find_proper_names
from sematopic.preprocessing.word_splitting import join_words
from sematopic.schema.preprocessing import CleaningRules, Lexicon, Phrase, Tokens

_BATCH_CHARACTERS = 20_000_000  # Proper names and phrases are learned from the first batch.


def learn_terms(
    texts: Sequence[str], cleaning: CleaningRules, settings: TextSettings, parent: Lexicon | None
) -> tuple[Lexicon, Tokens]:
    """Learn a lexicon from a whole corpus of cleaned `texts`, and tokenise them with it."""
    return complete_lexicon(*learn_lexicon(texts, cleaning, settings, parent))


def learn_lexicon(
    texts: Sequence[str], cleaning: CleaningRules, settings: TextSettings, parent: Lexicon | None
) -> tuple[Lexicon, TermOccurrences]:
    """Learn names and phrases from the cleaned sample `texts`, and return its terms.

    A `parent` lexicon is only extended, so the texts that it was learned from keep their terms. It is
    ignored if its version or languages differ from those of `cleaning`.
    """
    if parent and (parent.version, parent.languages) != (cleaning.version, cleaning.languages):
        parent = None
    lexicon = parent or _create_lexicon(cleaning)
    batches = iterate_batches(texts, _BATCH_CHARACTERS)
    sample_texts = next(batches)
    sample = build_token_table(sample_texts, lexicon)
    if parent is None:
        lexicon = replace(lexicon, proper_names=tuple(sorted(find_proper_names(sample))))
    lexicon = _add_user_terms(_add_personal_names(lexicon, sample_texts, sample), settings)
    sample = _apply_lexicon(lexicon, sample)
    phrases = (
        _find_new_phrases(sample, lexicon) if parent else _find_initial_phrases(sample, lexicon, settings)
    )
    lexicon = replace(lexicon, phrases=tuple(sorted({*lexicon.phrases, *phrases})))
    return lexicon, _merge_terms(chain([sample], _build_tables(batches, lexicon)), lexicon)


def extract_terms(texts: Sequence[str], lexicon: Lexicon) -> TermOccurrences:
    """Return the terms of cleaned `texts` as written. `lexicon.surface_forms` is not read."""
    return _merge_terms(_build_tables(iterate_batches(texts, _BATCH_CHARACTERS), lexicon), lexicon)


def tokenize_texts(texts: Sequence[str], lexicon: Lexicon) -> Tokens:
    """Return the terms of cleaned `texts`. A word that is not in `lexicon` keeps its written form."""
    return build_tokens(extract_terms(texts, lexicon), lexicon.surface_forms)


def _create_lexicon(rules: CleaningRules) -> Lexicon:
    stop_words = {language: load_stop_words(language) for language in rules.languages}
    segmented = select_segmented_languages(rules.languages)
    return Lexicon(rules.languages, stop_words, (), (), (), {}, (), segmented, rules.version)


def _build_tables(batches: Iterable[Sequence[str]], lexicon: Lexicon) -> Iterator[TokenTable]:
    return (_apply_lexicon(lexicon, build_token_table(batch, lexicon)) for batch in batches)


def _apply_lexicon(lexicon: Lexicon, table: TokenTable) -> TokenTable:
    stop_keys, name_hashes = frozenset(lexicon.custom_stop_words), frozenset(lexicon.personal_name_hashes)
    table = table.protect_forms(frozenset(lexicon.proper_names))
    if not (stop_keys or name_hashes):
        return table
    return table.exclude_keys(lambda key: key.lower() in stop_keys or _hash_key(key) in name_hashes)


def _add_personal_names(lexicon: Lexicon, texts: Sequence[str], table: TokenTable) -> Lexicon:
    """Add the names of correspondents in `texts`, except those that are already terms of `lexicon`."""
    names = find_personal_names(texts, table.count_forms())
    form_keys = zip(table.forms, table.keys, strict=True)
    keys = {key for form, key in form_keys if form in names and key not in lexicon.surface_forms}
    hashes = {*lexicon.personal_name_hashes, *map(_hash_key, keys)}
    return replace(lexicon, personal_name_hashes=tuple(sorted(hashes)))


def _hash_key(key: str) -> int:
    return crc32(key.encode(errors="replace"))


def _add_user_terms(lexicon: Lexicon, settings: TextSettings) -> Lexicon:
    """Add `settings.stop_words` and `settings.phrases`, tokenised in each of the lexicon's languages."""

    def parse_phrases(texts: Sequence[str]) -> Iterator[tuple[Phrase, str]]:
        normalized = [normalize_characters(text) for text in texts]
        for language in lexicon.languages if texts else ():
            table = _apply_lexicon(
                lexicon, build_token_table(normalized, replace(lexicon, languages=(language,)))
            )
            for text, (start, end) in zip(texts, pairwise(table.offsets), strict=True):
                if phrase := tuple(table.keys[row] for row in np.trim_zeros(table.ids[start:end])):
                    yield phrase, " ".join(text.lower().split())

    excluded, protected = dict(parse_phrases(settings.stop_words)), dict(parse_phrases(settings.phrases))
    return replace(
        lexicon,
        custom_stop_words=tuple(sorted({"".join(phrase).lower() for phrase in excluded})),
        phrases=(*lexicon.phrases, *protected, *(phrase for phrase in excluded if len(phrase) > 1)),
        surface_forms={"".join(phrase): text for phrase, text in protected.items()} | lexicon.surface_forms,
    )


def _find_initial_phrases(sample: TokenTable, lexicon: Lexicon, settings: TextSettings) -> list[Phrase]:
    is_english, ner_model = lexicon.languages[0] == "en", settings.entities
    phrases = find_phrases(sample, is_english)
    if ner_model and (is_english or ner_model != TextSettings().entities):  # The default is English-only.
        phrases += find_entities(sample, ner_model, {*phrases, *lexicon.phrases})
    return phrases + find_qualified_terms(sample, is_english, [*phrases, *lexicon.phrases])


def _find_new_phrases(sample: TokenTable, lexicon: Lexicon) -> list[Phrase]:
    """Return the phrases that contain a word which is not in `lexicon`."""
    known_keys = {*lexicon.surface_forms, *chain.from_iterable(lexicon.phrases)}
    is_new = sample.is_term & np.array([key not in known_keys for key in sample.keys])
    is_english = lexicon.languages[0] == "en"
    phrases = find_phrases(sample, is_english, is_new)
    qualified = find_qualified_terms(sample, is_english, [*phrases, *lexicon.phrases])
    return phrases + [phrase for phrase in qualified if phrase[1] not in known_keys]


def _merge_terms(tables: Iterable[TokenTable], lexicon: Lexicon) -> TermOccurrences:
    merger, start = OccurrenceMerger(), 0
    for table in tables:
        end = start + len(table.offsets) - 1
        merger.add_shard(np.arange(start, end), _extract_table_terms(table, lexicon))
        start = end
    return merger.merge_shards()


def _extract_table_terms(table: TokenTable, lexicon: Lexicon) -> TermOccurrences:
    """Drop the tokens that are not terms, and merge each phrase into one token."""
    form_ids: dict[tuple[str, str], int] = defaultdict(count().__next__)
    excluded_keys = frozenset(lexicon.custom_stop_words)
    rows = zip(table.keys, table.forms, table.is_term.tolist(), strict=True)
    row_ids = [form_ids[key, form] if is_term else -1 for key, form, is_term in rows]
    ids = np.array(row_ids, np.int32)[table.ids]
    starts, sizes = match_phrases(table, lexicon.phrases)
    for size in np.unique(sizes).tolist():
        windows = starts[sizes == size, None] + np.arange(size)
        matches = list(zip(*table.ids[windows].T.tolist(), strict=True))
        phrase_ids = {}
        for phrase_rows in dict.fromkeys(matches):
            key = "".join([table.keys[row] for row in phrase_rows])
            form = join_words([table.forms[row] for row in phrase_rows])
            phrase_ids[phrase_rows] = -1 if key.lower() in excluded_keys else form_ids[key, form]
        ids[windows] = -1
        ids[windows[:, 0]] = list(map(phrase_ids.__getitem__, matches))
    positions = np.flatnonzero(ids >= 0)
    return create_occurrences(form_ids, ids[positions], np.searchsorted(positions, table.offsets))
