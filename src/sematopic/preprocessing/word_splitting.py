"""Word segmentation of chunks. A chunk is a whitespace-delimited substring."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import regex

from sematopic.preprocessing.segmentation import SYLLABLE_JOINER, segment_chinese
from sematopic.preprocessing.stop_words import LANGUAGE_ALIASES

BREAK = "."  # the token for punctuation and discarded chunks; no phrase spans it

_MAX_CHUNK_LENGTH = 48  # A longer chunk is source code or encoded data.
_PUNCTUATION = ".,;:!?()[]*_\"'“”«»"
_UNSPACED = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+)")
_SPACE_IN_UNSPACED = regex.compile(rf"(?<={_UNSPACED.pattern}) | (?={_UNSPACED.pattern})")
_HAN = regex.compile(r"\p{Han}+")
_ADDRESS = regex.compile(
    r"@|://|^\W*(?:www\.|~?/\w+/|\w:\\)|\w\.(?:com|edu|org|net|gov|mil|io|uk|uucp|html?)\b|=[^\d\W]|=\""
)
_FILE_NAME = regex.compile(r"(?i)\p{L}+\.(?:js|py|sys|ini|exe|bat|dll)|ph\.d")
_MARKUP = regex.compile(r"\\(?:begin|end|cite\w*|ref|label|url)\{[^}]*\}?|\\[a-zA-Z]+|&#?\w+;|</?\w+/?>")
_WORD = regex.compile(
    r"([\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c]*+(?:[-.'&_][\p{L}\p{M}\p{N}]++)*+(?:\+\+|#(?!\w))?)"
)
_FULL_STOP = regex.compile(r"\.(?=\p{L})")
_INITIALS = regex.compile(r"(?:\p{L}\.)+\p{L}")
_CONTRACTION = regex.compile(
    r"(?i)\p{L}+n't|(?:i|you|he|she|it|we|they|that|there|who|what)'(?:m|d|re|ve|ll)"
)
_ENGLISH_CLITIC = regex.compile(r"(?i)'(?:s|d|m|re|ve|ll|all|em)$")
# A hyphen stays where a half would not stand alone: "non-linear", "gpt-4", "follow-up", "end-to-end".
_HYPHENATED_WORD = regex.compile(
    r"(?i)^(?:\p{L}|anti|bi|co|cross|de|ex|hyper|inter|intra|meta|micro|mid|multi|neo|non|off|on|out|over|post"
    r"|pre|pro|pseudo|quasi|re|self|semi|sub|trans|ultra|un|under|well|wi|in)-\p{L}+$"
    r"|^\p{L}+-(?:\d[\p{L}\d.]*|up|ups|in|out|off|on|down|over|back|(?:to|of|of-the|the|in|by|and|a)-\p{L}+)$"
)
# Letters; or a name with a digit, such as x11, h2o, gpt-4, 3d and 5g, but not 10am, 2nd or 640x480.
_TERM_SHAPE = regex.compile(
    r"\p{L}[\p{L}\p{M}\u200c]+|\p{L}[\p{L}\p{M}]*(?:[-.'&][\p{L}\p{M}]+){1,3}\.?|\p{L}+\+\+|[cf]#"
    r"|\p{L}+-?\d{1,4}(?:\.\d)?(?:[a-z]{1,2}\d?)?|\d(?:d|g|fa)|[48]k"
)
_LANGUAGES_WITH_EXTERNAL_TOKENIZER = frozenset({"ja", "ko", "th", "vi", "zh"})  # in spaCy
_NOISE = {
    1: regex.compile(r"^.{33}|(\p{L})\1\1|^\p{Hiragana}+$"),
    2: regex.compile(
        r"^.{65}|(\p{L})\1{3}|^\p{Hiragana}+$|^(?:[snt]ooo|[hum]mmm?|[aou]hhh|a?www|ooo+h|xxx|zzz|iii|viii)$"
        r"|^(?:[这這那每][家个個些种種次位样樣里裡]|很\p{Han})$"  # "this one", "very ..."
    ),
}
# Version 2 adds: hexadecimal codes; identifiers with underscores; codes such as ora-12154, wh-1000xm4 and
# 24v123, but not quantities or dimensions; words of several syllables; and Korean nouns of one syllable.
_EXTENDED_TERM_SHAPE = regex.compile(
    r"0x[\da-f]{2,16}|\p{L}[\p{L}\p{M}\d]*(?:_[\p{L}\p{M}\d]+)+"
    r"|(?=.{3,24}$)(?:[a-z]+-?\d[a-z\d]*|[a-z]+-[a-z]+\d[a-z\d]*|\d+(?![xh]\d)[a-z]+\d[a-z\d]*)(?:-[a-z\d]+)*"
    r"|[\p{L}\p{M}]+(?: [\p{L}\p{M}]+)+|\p{Hangul}"
)
# A fast path: such a word is a term in every version.
_PLAIN_WORD = re.compile(r"(?![hu]mm$)(?:([a-z])(?!\1\1)){2,32}")
_HYPHENATED_CODE = regex.compile(r"(?i)[a-z][a-z\d]*(?:-[a-z]*\d[a-z\d]*)+")
_TURKIC_LANGUAGES = frozenset({"tr", "az"})


def split_chunk(chunk: str, language: str, version: int) -> list[str]:
    """Return the words of `chunk` as written, with `BREAK` in place of punctuation."""
    if chunk.isascii() and chunk.isalnum():
        return [chunk]
    if SYLLABLE_JOINER in chunk:
        return [chunk.replace(SYLLABLE_JOINER, " ")]
    if not chunk.isascii():
        if _UNSPACED.search(chunk):
            return _split_unspaced(chunk, language, version)
        chunk = chunk.replace("’", "'").replace("\u2010", "-")
    if chunk.isalpha():
        return [chunk]
    word = chunk.strip(_PUNCTUATION)
    if word.isalnum() or word.removesuffix("'s").isalpha():
        before, _, after = chunk.partition(word.removesuffix("'s"))
        return [BREAK] * bool(before) + [word.removesuffix("'s")] + [BREAK] * bool(after)
    if len(chunk) > _MAX_CHUNK_LENGTH or _ADDRESS.search(chunk):
        return [BREAK]
    words = []
    for index, part in enumerate(_WORD.split(_MARKUP.sub(" ", chunk))):
        if index % 2:
            words += _split_word(part, language, version)
        elif part:
            words.append(BREAK)
    return words


def lowercase_word(word: str, language: str, version: int) -> str:
    """Return `word` in lower case, by the rules of `language`."""
    if version == 1:
        return word.lower()
    if language in _TURKIC_LANGUAGES:
        word = word.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
    return word.replace("İ", "i").lower()


def has_term_shape(word: str, version: int) -> bool:
    """Return whether the characters of the lower-case `word` allow it to be a term."""
    if _PLAIN_WORD.fullmatch(word):
        return True
    if word.isdigit() or _NOISE[version].search(word):
        return False
    return bool(_TERM_SHAPE.fullmatch(word) or (version > 1 and _EXTENDED_TERM_SHAPE.fullmatch(word)))


def join_words(words: list[str]) -> str:
    """Join `words` with spaces, except in scripts that are written without them."""
    phrase = " ".join(words)
    return phrase if phrase.isascii() else _SPACE_IN_UNSPACED.sub("", phrase)


def load_blank_pipeline(language: str) -> Any:
    """Return a new spaCy pipeline with the tokeniser of `language`, or else the multilingual one."""
    import spacy

    if language in _LANGUAGES_WITH_EXTERNAL_TOKENIZER:
        return spacy.blank("xx")
    try:
        return spacy.blank(LANGUAGE_ALIASES.get(language, language))
    except ImportError:
        return spacy.blank("xx")


def _split_word(word: str, language: str, version: int) -> list[str]:
    """Split at hyphens, full stops and apostrophes, unless they belong to the word."""
    if word.isalnum() or "_" in word or _FILE_NAME.fullmatch(word):
        return [word]
    if version > 1 and _HYPHENATED_CODE.fullmatch(word):
        return [word]
    if version > 1 and language in _TURKIC_LANGUAGES and "'" in word:  # a case suffix: "İstanbul'da"
        return [*_split_word(word.partition("'")[0], language, version), BREAK]
    if _INITIALS.fullmatch(word):
        return [f"{word}."]
    if language == "en" and _CONTRACTION.fullmatch(word):
        return [BREAK, "not"] if version > 1 and word.lower().endswith("n't") else [BREAK]
    if language == "en" and (clitic := _ENGLISH_CLITIC.search(word)):
        return [*_split_word(word[: clitic.start()], language, version), BREAK]
    if language != "en" and "'" in word and len(parts := _load_spacy_tokenizer(language)(word)) > 1:
        # spaCy has the clitics and elisions of other languages: "l'homme", "dell'arte".
        return [
            word
            for part in parts
            for word in ([BREAK] if "'" in part else split_chunk(part, language, version))
        ]
    if len(parts := _FULL_STOP.split(word)) > 1:
        return [word for part in parts for word in (BREAK, *_split_word(part, language, version))][1:]
    return [word] if _HYPHENATED_WORD.search(word) else word.split("-")


@cache
def _load_spacy_tokenizer(language: str) -> Callable[[str], list[str]]:
    tokenizer = load_blank_pipeline(language).tokenizer
    return lambda text: [token.text for token in tokenizer(text)]


def _split_unspaced(chunk: str, language: str, version: int) -> list[str]:
    """Segment a chunk that contains a script written without spaces: Chinese by jieba, others by ICU."""
    words = []
    for index, part in enumerate(_UNSPACED.split(chunk)):
        if index % 2 == 0:
            words += split_chunk(part, language, version) if part else []
        elif language != "ja" and _HAN.fullmatch(part):
            import rjieba

            words += rjieba.cut(part) if version == 1 else segment_chinese(part)
        else:
            from icu4py.breakers import WordBreaker

            words += WordBreaker(part, language)
    return words
