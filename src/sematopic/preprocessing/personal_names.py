"""Greetings, sign-offs, and the names of the people who write or are addressed."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

from sematopic.preprocessing.lemmatization import is_common_word
from sematopic.utils.arrow_strings import find_matches

_NAME_WORD = r"[A-ZÀ-ÖØ-Þ](?:'[A-Z]|c[A-Z])?[^\W\dA-Z_]++(?:-[A-Z][^\W\d_]++)?"
_NAME = rf"(?:(?:Mrs?|Ms|Dr)\.? )?{_NAME_WORD}(?: (?:[A-Z]\.? )?{_NAME_WORD}){{0,2}}"
_GREETING = re.compile(
    r"^[ \t]{0,8}(?i:hi|hello|hey|hiya|dear|greetings|good (?:morning|afternoon|evening)|hallo|bonjour|hola)"
    r"(?: (?i:there|all|everyone|folks|guys|sirs?(?:/madam| or madam)?|madam"
    rf"|(?:customer )?(?:support|service)(?: team)?|team)| ({_NAME}))?[ \t]?[,!:.\n]",
    re.M,
)
_SIGN_OFF = re.compile(
    r"(?:^|(?<=[.!?] ))(?:(?i:(?:kind|best|warm) (?:regards|wishes)|yours (?:sincerely|faithfully))"
    rf"[,.!]?(?:\s{{1,4}}{_NAME}\.?)?"
    rf"|(?i:regards|sincerely|cheers|(?:many )?thanks|thank you|best,)[,.!]?\s{{1,4}}{_NAME})[ \t]{{0,8}}$",
    re.M,
)
_SIGN_OFF_WORD = re.compile(r"regards|wishes|sincerely|faithfully|cheers|thank|best,")
_SELF_INTRODUCTION = re.compile(rf"\b[Mm]y name(?: is|'s|’s) {_NAME}")
_CUE = (
    r"(?:[Tt]his is|I am|I['’]m|[Ss]poke (?:to|with)|[Tt]hanks(?: to)?,?|[Tt]hank you(?: to)?,?|[Hh]i,?"
    r"|[Dd]ear|[Rr]egards,?|[Nn]urse|[Aa]gent) "
)
_NAME_AFTER_CUE = re.compile(rf"\b{_CUE}({_NAME_WORD})(?: ({_NAME_WORD}))?(?!['’]s)")
_SEARCH_LENGTH = 300  # characters at each end of a text
_MIN_CUE_SHARE = 0.6


def strip_salutations(text: str) -> str:
    """Remove the greeting, the sign-off and "my name is X", with the names in them."""
    match = _GREETING.search(text, 0, _SEARCH_LENGTH) if "\n" in text else _GREETING.match(text)
    # A common word after "Hello" may be part of a brand name.
    if match and not (match[1] and match[0].lstrip().startswith("Hello") and is_common_word(match[1])):
        text = text[: match.start()] + text[match.end() :]
    start = max(0, len(text) - _SEARCH_LENGTH)
    if _SIGN_OFF_WORD.search(text[start:].lower()) and (match := _SIGN_OFF.search(text, start)):
        text = f"{text[: match.start()]}\n{text[match.end() :]}"
    return _SELF_INTRODUCTION.sub("", text) if "y name" in text else text


def find_personal_names(texts: Sequence[str], word_counts: Mapping[str, int]) -> set[str]:
    """Return the lower-case words that mostly follow a cue such as "this is" or "thanks", capitalised.

    `word_counts` gives the number of occurrences of each lower-case word in `texts`.
    """
    (has_cue,) = find_matches(texts, [f"{_CUE}[A-ZÀ-Þ][^A-Z ]"]).values()
    matches = (words for text in compress(texts, has_cue.tolist()) for words in _NAME_AFTER_CUE.findall(text))
    counts = Counter(word.lower() for words in matches for word in words if word)
    return {
        word for word, count in counts.items() if count >= max(2, _MIN_CUE_SHARE * word_counts.get(word, 0))
    }
