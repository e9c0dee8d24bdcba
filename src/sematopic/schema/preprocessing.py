"""Outputs of preprocessing that later stages and saved models hold."""

from dataclasses import dataclass
from itertools import pairwise

from sematopic.utils.array_types import IntArray

# The version of the cleaning and tokenization code. A model applies the version that it was fitted with,
# so any change to how a given text is cleaned or tokenised under stored rules needs a new version.
RULES_VERSION = 2


@dataclass(frozen=True)
class CleaningRules:
    """Cleaning state learned from a corpus. The cleaned text is a function of the text and these rules.

    Passages and labels are stored as hashes, so a saved model contains no text of any document.
    """

    languages: tuple[str, ...]  # most frequent first
    boilerplate: bool = True
    boilerplate_hashes: tuple[int, ...] = ()
    label_hashes: tuple[int, ...] = ()  # speakers and form labels that start a line
    version: int = 1


@dataclass(frozen=True)
class CleaningSummary:
    """What cleaning removed from a corpus, without any document text."""

    document_counts: dict[str, int]  # description of a removed element -> documents that lost one
    removed_share: float  # of all characters
    mostly_removed_count: int  # documents that lost over 90% of their characters
    distinct_before: int  # distinct usable texts
    distinct_after: int  # distinct cleaned texts


Phrase = tuple[str, ...]  # the keys of its words


@dataclass(frozen=True, eq=False)
class Tokens:
    """The terms of each document, in order."""

    vocabulary: tuple[str, ...]  # sorted; in lower case, except acronyms that are spelled like stop words
    ids: IntArray  # int32, the concatenated terms of all documents
    offsets: IntArray  # int64, (documents + 1,)

    def to_lists(self) -> list[list[str]]:
        """Return the terms of each document as strings."""
        terms = [self.vocabulary[index] for index in self.ids.tolist()]
        return [terms[start:end] for start, end in pairwise(self.offsets.tolist())]


@dataclass(frozen=True)
class Lexicon:
    """Tokeniser state learned from a corpus. The key of a term is the concatenation of its lemmas."""

    languages: tuple[str, ...]
    stop_words: dict[str, tuple[str, ...]]  # by language; stored so that prediction needs no spaCy
    custom_stop_words: tuple[str, ...]  # the keys of the user's stop words
    proper_names: tuple[str, ...]  # forms that are not lemmatised
    phrases: tuple[Phrase, ...]  # compounds, negations, entities and the user's own
    surface_forms: dict[str, str]  # each key's most frequent written form
    personal_name_hashes: tuple[int, ...] = ()  # of keys that name a correspondent, and are not terms
    segmented_languages: tuple[str, ...] = ()  # those that an optional package splits into words
    version: int = 1
