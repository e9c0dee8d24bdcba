"""Negations as terms: "not working" is another subject than "working"."""

import numpy as np

from sematopic.utils.array_types import BoolArray, IntArray

# Negators that precede the word which they negate.
_NEGATORS = {
    "en": {"not", "no"},
    "de": {"nicht", "kein"},
    "es": {"no"},
    "it": {"non"},
    "nl": {"niet", "geen"},
    "pl": {"nie"},
    "pt": {"não"},
    "ru": {"не"},
    "uk": {"не"},
}
_ENGLISH_NOT_VARIANTS = frozenset(
    """
    never cannot unable cant wont dont doesnt didnt isnt arent wasnt werent hasnt havent hadnt couldnt wouldnt
    """.split()  # noqa: SIM905
)
# Words between "not" and what it negates: "not been received", "not able to connect".
INTERVENING_WORDS = frozenset({"be", "been", "being", "able", "to", "yet", "even", "really", "very", "fully"})
_MAX_INTERVENING_WORDS = 3


def normalize_negator(form: str, language: str) -> str | None:
    """Return the negator that the lower-case `form` expresses, or None."""
    if language == "en" and form in _ENGLISH_NOT_VARIANTS:
        return "not"
    return form if form in _NEGATORS.get(language, ()) else None


def format_negator_key(negator: str) -> str:
    """Return the key of `negator`. The space keeps the phrase "not ice" distinct from the word "notice"."""
    return f"{negator} "


def is_negator_key(key: str) -> bool:
    """Return whether `key` was made by `format_negator_key`."""
    return key.endswith(" ")


def attach_negators(ids: IntArray, is_not: BoolArray, is_intervening: BoolArray) -> None:
    """Move each English "not" in `ids` past intervening words, in place, leaving breaks behind.

    `is_not` and `is_intervening` are (n_rows,) masks. Every text in `ids` ends with a break.
    """
    positions = np.flatnonzero(is_not[ids])
    for _ in range(_MAX_INTERVENING_WORDS):
        positions = positions[is_intervening[ids[positions + 1]]]
        ids[positions + 1], ids[positions] = ids[positions], 0
        positions += 1
