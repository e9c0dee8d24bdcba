"""Stop word lists: spaCy's, with adjustments for English."""

from functools import cache
from importlib.metadata import version

from sematopic.utils.json_cache import load_cached_json

LANGUAGE_ALIASES = {"no": "nb"}  # py3langid's code -> the code in spaCy and simplemma

# Conversational filler in mail, posts and survey answers.
_ENGLISH_FILLER = """
    a.m. able absolutely actually ago ah aint al alot anybody anymore apparently approx aren arent away based
    basically btw bye cant cent cf cheers come couldn couldnt dear definitely didn didnt doesn doesnt don dont
    dr e.g. eg eh especially et etc everybody exactly forth fwiw fyi gone gonna gotta guess hadnt hasn hasnt
    haven havent hello hey hi hmm hopefully i.e. ie im imho imo inc instead isn isnt ive jr kinda kindly know
    let like ll lol lot ltd maybe mr mrs ms nd nope obviously oh ok okay ought p.m. p.s. pls plz pp pretty
    probably ps rd regards shall shouldn shouldnt simply sincerely somebody somewhat sorry sorta stuff suppose
    sure tell th thank thanks thanx thats theres theyre thing think thx totally try uh um ur use usually ve vs
    wanna want wasn wasnt way weren werent whats whilst wont wouldn wouldnt wow ya yeah yep yes youre
    erm goodbye greetings hiya hm howdy huh idk madam mhm mm nah omg rgds sir tbh thankyou umm yup
"""
# Content words that spaCy lists as stop words.
_ENGLISH_CONTENT_WORDS = frozenset({"amount", "call", "name", "top"})
# Titles and citations contain these in any language.
_UNIVERSAL_STOP_WORDS = frozenset({"al", "and", "dr", "et", "etc", "of", "the"})


@cache
def load_stop_words(language: str) -> tuple[str, ...]:
    """Return the sorted, lower-case stop words for a two-letter `language` code."""
    listed = _load_spacy_stop_words(LANGUAGE_ALIASES.get(language, language))
    words = {word.lower().replace("_", " ") for word in listed}  # Vietnamese joins syllables with "_".
    if language == "en":
        return tuple(sorted(words - _ENGLISH_CONTENT_WORDS | set(_ENGLISH_FILLER.split())))
    return tuple(sorted(words | _UNIVERSAL_STOP_WORDS))


def _load_spacy_stop_words(language: str) -> list[str]:
    """Return spaCy's list, or an empty one if spaCy lacks the language.

    Importing spaCy imports PyTorch and takes longer than a small fit, so the list is cached on disk.
    """

    def read_stop_words() -> list[str]:
        from spacy.util import get_lang_class

        return sorted(get_lang_class(language).Defaults.stop_words)

    try:
        return load_cached_json(f"stop-words-spacy-{version('spacy')}-{language}", read_stop_words)
    except ImportError:
        return []
