"""Character spans, in an original text, of clauses that were taken from its cleaned form."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from sematopic.preprocessing.markup import normalize_characters

# A tag or an entity is matched only to be skipped. A word includes its combining marks.
_TOKEN = re.compile(r"</?[a-zA-Z][^<>]{0,500}>|&#?\w{1,10};|((?:[^\W_]|[\u0300-\u036f\xad])+)")
_CLOSING_PUNCTUATION = re.compile(r"[.!?。]*")
_ANCHOR_SIZE = 4  # words that locate the start of a clause
_MAX_GAP = 50  # words that cleaning may have removed inside a clause


def locate_clauses(text: str, clauses: Sequence[str]) -> list[tuple[int, int]]:
    """Return the (start, end) of each of `clauses` in `text`. The spans are in order and do not overlap.

    A clause that cleaning has changed is located by its words. One without any match gets an empty span.
    """
    spans: list[tuple[int, int]] = []
    word_index: _WordIndex | None = None
    position = 0
    for clause in clauses:
        # A verbatim match far ahead may be a later repetition of a clause that was changed here.
        start = text.find(clause, position, position + len(clause) + _MAX_GAP)
        if start >= 0:
            span = start, start + len(clause)
        else:
            word_index = word_index or _WordIndex(text)
            span = word_index.locate_clause(clause, position)
        spans.append(span)
        position = span[1]
    return spans


class _WordIndex:
    """The normalised words of a text, with their character spans."""

    def __init__(self, text: str) -> None:
        matches = [match for match in _TOKEN.finditer(text) if match[1]]
        self._text = text
        self._words = [
            match[0] if match[0].isascii() else normalize_characters(match[0]) for match in matches
        ]
        self._starts = [match.start() for match in matches]
        self._ends = [match.end() for match in matches]

    def locate_clause(self, clause: str, position: int) -> tuple[int, int]:
        """Return the span of the first occurrence of the words of `clause` after the character `position`."""
        words = [word for word in _TOKEN.findall(clause) if word]
        search_start = bisect_left(self._starts, position)
        anchors = [(0, _ANCHOR_SIZE), (0, 2), (0, 1), (1, 2), (1, 1)]  # (words skipped, words matched)
        for skipped_count, size in anchors:
            first = self._find_words(
                words[skipped_count : skipped_count + size], search_start, len(self._words)
            )
            if first >= 0:
                break
        else:
            return position, position
        last = first
        for word in words[skipped_count + 1 :]:
            last = max(last, self._find_words([word], last + 1, last + 1 + _MAX_GAP))
        punctuation = _CLOSING_PUNCTUATION.match(self._text, self._ends[last])
        return self._starts[first], punctuation.end() if punctuation else self._ends[last]

    def _find_words(self, words: list[str], start: int, end: int) -> int:
        """Return the first index in [start, end) at which `words` occur, or -1."""
        try:
            while True:
                start = self._words.index(words[0], start, end)
                if self._words[start : start + len(words)] == words:
                    return start
                start += 1
        except ValueError, IndexError:
            return -1
