"""Word segmentation for languages whose words are not delimited by spaces."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

import regex

from sematopic.errors import UnavailableError

SYLLABLE_JOINER = "\x01"  # stands for the space inside a word; normalised text has no control characters

# language -> (its name, which is also the name of the extra; the package that the extra installs)
_OPTIONAL_SEGMENTERS = {"ko": ("korean", "kiwipiepy"), "vi": ("vietnamese", "underthesea")}
_HANGUL_RUN = regex.compile(r"(?<![\p{Latin}\d])(\p{Hangul}+)|\p{Hangul}+")
_SYLLABLE_RUN = regex.compile(r"(?<![\w@/#\\-]|\w[.'])\p{L}++(?: \p{L}++(?![\w@-]|[.']\w)){1,200}")
# Kiwi's tags for common and proper nouns, roots, verbs and adjectives.
_KOREAN_CONTENT_TAGS = frozenset({"NNG", "NNP", "XR", "VV", "VA"})
_KOREAN_AUXILIARY_VERBS = frozenset(
    {"하다", "있다", "없다", "되다", "같다", "보다", "두다", "대하다", "위하다"}
)
_segmenter_lock = Lock()


def select_segmented_languages(languages: Sequence[str]) -> tuple[str, ...]:
    """Return the `languages` whose optional segmenter is installed.

    Raises UnavailableError if the first, most frequent language lacks its segmenter. Any other language
    without one is split at spaces.
    """
    _require_segmenter(languages[0])
    return tuple(
        code
        for code in languages
        if code in _OPTIONAL_SEGMENTERS and find_spec(_OPTIONAL_SEGMENTERS[code][1])
    )


def load_segmenter(language: str) -> Callable[[str], str]:
    """Return a function that rewrites a Korean or Vietnamese text with one word between spaces."""
    _require_segmenter(language)
    if language == "ko":
        return lambda text: _HANGUL_RUN.sub(lambda run: _segment_korean(run[0], not run[1]), text)
    return lambda text: _SYLLABLE_RUN.sub(lambda run: _segment_vietnamese(run[0]), text)


def segment_chinese(text: str) -> list[str]:
    """Split Han characters into words as written. jieba's dictionary has only the simplified forms."""
    import rjieba

    words, start = [], 0
    for word in rjieba.cut(simplify_chinese(text)):
        words.append(text[start : start + len(word)])
        start += len(word)
    return words


def simplify_chinese(text: str) -> str:
    """Convert Traditional characters to Simplified ones, preserving the length of `text`."""
    simplified = str(_load_opencc().convert(text))
    return simplified if len(simplified) == len(text) else text


def _require_segmenter(language: str) -> None:
    if language in _OPTIONAL_SEGMENTERS:
        extra, package = _OPTIONAL_SEGMENTERS[language]
        if not find_spec(package):
            message = (
                f"Splitting {extra.title()} text into words needs the {package} package. "
                f"Run `pip install {package}`, then try again."
            )
            raise UnavailableError(message, public_message=message)


@lru_cache(maxsize=2**16)
def _segment_korean(run: str, follows_foreign_word: bool) -> str:
    """Return the dictionary forms of the content morphemes, with a full stop in place of the others."""
    # Without the word that it is attached to, a particle would be analysed as a noun.
    with _segmenter_lock:
        tokens = _load_kiwi().tokenize("A" + run if follows_foreign_word else run)
    words = (
        token.lemma
        if token.tag.partition("-")[0] in _KOREAN_CONTENT_TAGS and token.lemma not in _KOREAN_AUXILIARY_VERBS
        else "."
        for token in tokens
    )
    return f" {' '.join(words)} "


def _segment_vietnamese(run: str) -> str:
    with _segmenter_lock:
        words = _load_underthesea()(run)
    return f" {' '.join(word.replace(' ', SYLLABLE_JOINER) for word in words)} "


@cache
def _load_opencc() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


@cache
def _load_kiwi() -> Any:
    from kiwipiepy import Kiwi

    return Kiwi(num_workers=1)


@cache
def _load_underthesea() -> Any:
    # The import calls logging.basicConfig, which does nothing while the root logger has a handler.
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        from underthesea import word_tokenize
    finally:
        logging.root.removeHandler(handler)
    return word_tokenize
