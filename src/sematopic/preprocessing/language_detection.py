"""Language detection for a corpus and for each of its documents."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import cache, lru_cache
from typing import Any

from sematopic.errors import SettingsError
from sematopic.preprocessing.lemmatization import is_english_word

LANGUAGE_SAMPLE_SIZE = 1000  # documents
_EXCERPT_LENGTH = 400  # characters
_MAX_NON_ENGLISH_SHARE = 0.05  # of the documents; above it, a corpus is not treated as English
_MIN_LANGUAGE_SHARE = 0.01  # of the documents
_MIN_PROBABILITY = 0.6
_WORD = re.compile(r"[^\W\d_]{2,}")


def detect_corpus_languages(
    texts: Sequence[str], language: str, min_share: float = _MIN_LANGUAGE_SHARE
) -> tuple[str, ...]:
    """Return the languages of a random sample, most frequent first.

    `language` is a code, or `auto` to detect those that have at least `min_share` of `texts`.
    """
    if language != "auto":
        return (_validate_language(language),)
    excerpts = [_extract_excerpt(text) for text in texts[:LANGUAGE_SAMPLE_SIZE]]
    unresolved = [text for text in excerpts if not _is_english_text(text)]
    if len(unresolved) <= _MAX_NON_ENGLISH_SHARE * len(excerpts):
        return ("en",)
    votes = Counter({"en": len(excerpts) - len(unresolved)})
    for code, probability in map(_build_identifier(None).classify, unresolved):
        # Jargon, names and codes get a low probability in many languages, and are not counted.
        votes[code] += probability >= _MIN_PROBABILITY
    min_count = max(min_share * len(excerpts), min(2, len(excerpts) / 10))
    languages = sorted(
        (code for code in votes if votes[code] >= min_count), key=lambda code: (-votes[code], code)
    )
    non_english_count = sum(votes[code] for code in languages if code != "en")
    return tuple(languages) if non_english_count > _MAX_NON_ENGLISH_SHARE * len(excerpts) else ("en",)


def detect_document_languages(texts: Sequence[str], languages: Sequence[str]) -> list[str]:
    """Return the most probable of `languages` for each text."""
    if len(languages) == 1:
        return [languages[0]] * len(texts)
    identifier = _build_identifier(tuple(languages))
    return [identifier.classify(_extract_excerpt(text))[0] for text in texts]


def _extract_excerpt(text: str) -> str:
    """Return the middle of `text`, which excludes titles and greetings."""
    start = max(0, len(text) - _EXCERPT_LENGTH) // 2
    return text[start : start + _EXCERPT_LENGTH]


def _is_english_text(text: str) -> bool:
    """Test by dictionary, so that an English corpus does not load py3langid's model."""
    words = _WORD.findall(text.lower())
    return sum(len(word) for word in words if _is_english_word(word)) >= 0.7 * sum(map(len, words))


@lru_cache(maxsize=2**15)
def _is_english_word(word: str) -> bool:
    return word.isascii() and is_english_word(word)


@lru_cache(maxsize=4)
def _build_identifier(languages: tuple[str, ...] | None) -> Any:
    identifier = copy(_load_model())
    # The three-letter labels are mostly dialects, which would split their language's votes.
    identifier.set_languages(languages or [code for code in identifier.labels if len(code) == 2])
    return identifier


@cache
def _load_model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _validate_language(language: str) -> str:
    code = {"nb": "no"}.get(language.lower(), language.lower())
    if code != "en" and code not in _build_identifier(None).labels:
        raise SettingsError(
            f"Setting text.language is {language!r}, which is not a known language. "
            "Give a two-letter code such as en, de or zh, or auto."
        )
    return code
