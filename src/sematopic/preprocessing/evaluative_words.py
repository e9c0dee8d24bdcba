"""English words that only praise or criticise, and their removal from labels."""

import re
from collections.abc import Sequence

PRAISE_WORDS = frozenset(
    """
    amazing attentive awesome beautiful best brilliant caring cheerful clean comfortable compassionate
    considerate convenient courteous delicious delightful easy efficient excellent exceptional fabulous
    fantastic fast friendly good great happy helpful impressive kind kindness knowledgeable lovely nice
    outstanding perfect pleasant polite professional prompt quick reassuring reliable respectful responsive
    satisfied smooth superb supportive tasty thorough understanding welcoming wonderful
    """.split()  # noqa: SIM905
)
CRITICISM_WORDS = frozenset(
    """
    abrupt appalling arrogant awful bad dirty disappointing disgusting dismissive disrespectful dreadful
    filthy horrible impolite incompetent lazy nasty poor rude rudeness slow terrible uncaring uncomfortable
    unfriendly unhappy unhelpful unpleasant unprofessional unreliable useless worst
    """.split()  # noqa: SIM905
)
# These name no quality, as "friendly" and "slow" do.
_GENERAL_WORDS = frozenset(
    """
    amazing awesome awful bad best brilliant excellent fantastic fine good great happy lovely nice outstanding
    perfect poor satisfied superb terrible wonderful worst
    """.split()  # noqa: SIM905
)
GENERAL_LABEL = "General feedback"
EVALUATIVE_WORD = "|".join(sorted(PRAISE_WORDS | CRITICISM_WORDS))  # a regular expression
_EVALUATION = re.compile(
    r"(?:\b(?:is|are|was|were) )?(?:\b(?:very|really|extremely|so|not) )*"
    rf"(?<![\w-])(?:{EVALUATIVE_WORD})(?![\w-])",
    re.I,
)
_DANGLING_CONNECTOR = re.compile(r"^(?:(?:and|but|with|to|of)\b|[,\s])+|(?:\b(?:and|but|with|to|of)|[,\s])+$")


def strip_evaluative_words(phrase: str) -> str:
    """Return the subject of `phrase` without its evaluation: "Friendly staff" becomes "Staff".

    The result is empty if `phrase` names no subject, as in "Kind and helpful".
    """
    remainder, count = _EVALUATION.subn("", phrase)
    if not count:
        return phrase
    subject = _DANGLING_CONNECTOR.sub("", " ".join(remainder.split()))
    return subject[:1].upper() + subject[1:] if phrase[:1].isupper() else subject


def is_general_feedback(terms: Sequence[str]) -> bool:
    """Return whether the first of a group's ranked `terms`, and most of the top five, judge no subject."""
    is_general = [term in _GENERAL_WORDS for term in terms[:5]]
    return sum(is_general) >= 3 and is_general[0]


def get_label_polarity(label: str) -> int:
    """Return 1 if `label` praises, -1 if it criticises, and 0 if it has no evaluative word."""
    evaluation = _EVALUATION.search(label)
    return _get_polarity(evaluation[0]) if evaluation else 0


def find_polarities(text: str) -> set[int]:
    """Return a set with 1 if `text` has a word of praise, and -1 if it has one of criticism."""
    return set(map(_get_polarity, _EVALUATION.findall(text)))


def _get_polarity(evaluation: str) -> int:
    words = evaluation.lower().split()
    return 1 if (words[-1] in PRAISE_WORDS) != ("not" in words) else -1
