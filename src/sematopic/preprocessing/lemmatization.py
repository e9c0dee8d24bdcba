"""Context-free lemmatization with simplemma's dictionaries."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from importlib.metadata import version

from sematopic.preprocessing.stop_words import LANGUAGE_ALIASES
from sematopic.utils.json_cache import load_cached_json

# English forms with a meaning of their own, which the dictionary's lemma would hide.
_LEMMA_EXCEPTIONS = frozenset(
    """
    aids arms beings bit bore bound broken cal cans customs data dos economics ethics fed fell felt goods
    ground hidden lay leaves left lower media mines mining news odds parts physics politics premises rose
    savings shot sox span statistics ups wells wills worse wound
    """.split()  # noqa: SIM905
)


@lru_cache(maxsize=2**16)
def lemmatize_word(word: str, language: str) -> str:
    """Return the key that the lower-case `word` shares with its inflections. Keys are never displayed."""
    find_lemma = _load_dictionary(language)
    if "-" in word:
        unhyphenated = word.replace("-", "")
        if unhyphenated[-1].isdigit() or find_lemma(unhyphenated):
            return lemmatize_word(unhyphenated, language)
        return "".join(lemmatize_word(part, language) for part in word.split("-"))
    if language != "en":
        return (find_lemma(word) or word).lower()
    if word in _LEMMA_EXCEPTIONS or len(word) < 3:
        return word
    if lemma := find_lemma(word):
        return lemma.lower()
    is_plural = len(word) > 3 and word.endswith("s") and not word.endswith("ss")
    return word[:-1] if is_plural else word  # out-of-dictionary jargon: "llms", "gpus"


def is_common_word(word: str) -> bool:
    """Return whether the English dictionary has `word` in lower case, as it has "fresh" but not "Sarah"."""
    return (_load_dictionary("en")(word.lower()) or "").islower()


def is_english_word(word: str) -> bool:
    """Return whether the English dictionary has `word` in any case."""
    return _load_dictionary("en")(word) is not None


class _EnglishDictionaryFactory:
    """simplemma's English dictionary, cached as JSON, which loads five times faster than its own format."""

    def __init__(self) -> None:
        from simplemma.strategies import DefaultDictionaryFactory

        self._dictionary = load_cached_json(
            f"lemmas-simplemma-{version('simplemma')}-en",
            lambda: dict(DefaultDictionaryFactory().get_dictionary("en")),
        )

    def get_dictionary(self, lang: str) -> Mapping[str, str]:
        return self._dictionary


@cache
def _load_dictionary(language: str) -> Callable[[str], str | None]:
    """Return a function from a word to its lemma, or to None if the word is unknown."""
    from simplemma.strategies import DefaultStrategy, DictionaryLookupStrategy
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    code = LANGUAGE_ALIASES.get(language, language)
    if code not in SUPPORTED_LANGUAGES:
        return lambda word: None
    if code == "en":
        return partial(DictionaryLookupStrategy(_EnglishDictionaryFactory()).get_lemma, lang=code)
    # Other dictionaries are up to ten times larger, and searching them packed is faster than unpacking.
    return partial(DefaultStrategy(low_memory=True).get_lemma, lang=code)
