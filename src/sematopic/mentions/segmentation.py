"""Segmentation of cleaned texts into clauses: sentences by spaCy, then clauses by pattern.

The patterns split generously. `sematopic.mentions.grouping` joins the clauses that share a subject.
"""

import re
from collections.abc import Iterator, Sequence, Set
from functools import cache
from itertools import batched
from math import ceil
from typing import Any

from sematopic.preprocessing.word_splitting import load_blank_pipeline
from sematopic.schema.preprocessing import Lexicon
from sematopic.schema.usable_text import TWO_LETTERS

_MAX_CLAUSE_COUNT = 48  # per text; a longer one is divided into runs of sentences
_MAX_SENTENCE_WORDS = 80  # A longer one is unpunctuated text, and is divided evenly.
_MAX_LIST_ITEM_LENGTH = 60  # characters; a longer line may be wrapped prose
_MAX_NOUN_PHRASE_WORDS = 4

_INNER_TERMINATOR = re.compile(r"[.!?।؟]\W*\w")
_LIST_ITEM_END = re.compile(
    rf"^(?=.{{1,{_MAX_LIST_ITEM_LENGTH}}}$).*?(\S+)[ \t\r]*\n(?=[ \t]*([A-Z]\S*))", re.M
)
_HARD_BOUNDARY = re.compile(
    r"\s*(?:[;•]|\.{2,}(?= )|(?<=。)|(?<=[^\x00-\u2fff][!?])"
    r"|,?(?:但是|可是|不过|不過|另外)|(?:^| )(?:[-–—*>]|\d[.)]) )\s*"
    r"|(?<!anything)(?<!nothing)(?<!everything),? (?:but|however|although|whereas|and also|and yet|plus also"
    r"|aber|jedoch|mais|pero|però|maar|porém|но|однако),? ",
    re.I,
)
_AUXILIARY = r"(?:is|are|was|were|has|have|had|do|does|did|can|ca|could|will|wo|would|should)(?:n['’]?t)?"
_PRONOUN = r"(?:i|you|we|they|he|she|it|there)"
_QUESTION_WORD = r"(?:how|what|why|where|when|which|who)"
# Transcripts and chat lack punctuation, so the start of a sentence is a boundary too.
_SENTENCE_STARTS = (
    # A capitalised function word, outside a title.
    rf"(?=(?-i:[A-Z][a-z'’]* (?:[a-z]|I\b)))"
    rf"(?:{_QUESTION_WORD}|{_AUXILIARY}|am|my|the|an?|this|if|you|we|they|it|there)",
    # A direct question.
    r"how (?:much|many|long|come|to)|(?:what|how|where)['’]?s",
    rf"(?:how|what|why)(?: (?!{_PRONOUN}\b|my\b|the\b)\w+){{0,3}} (?:{_AUXILIARY}|am)",
    rf"(?:where|when|who|which(?: \w+){{1,2}}) (?:{_AUXILIARY}|am) (?:{_PRONOUN}|my|the)",
    rf"(?:{_AUXILIARY}|am|may) (?:i|we|you)|(?:is|are) there|(?:is|are|has|does|did|will|can) (?:my|it)",
    # A statement in the first person, or a request.
    r"i(?= \w+ \w+ \w)|i['’](?:m|d|ve)|please(?= \w+ \w)|(?:tell|show|give|help|let|remind|send) me",
)
_SOFT_BOUNDARY = re.compile(
    rf"(,? (?:and|&|also|plus|though|und|et|y|и) |, | (?=(?:{'|'.join(_SENTENCE_STARTS)})\b))", re.I
)
# A sentence does not end with these.
_CONTINUING_WORD = re.compile(
    rf"{_QUESTION_WORD}|{_AUXILIARY}|am|may|i|we|they|a|an|the|my|to|of|for|about|as|because|if|since|so|than"
    r"|then|or|while|until|unless|before|after|once|whether|like|ask|check|know|see|understand|wondering|think"
    r"|thought|believe|feel|felt|said|says|sure|please|(?:tell|show|told) me|(?:could|can|would|will) you",
    re.I,
)
# A sentence seldom starts with these, except for the questions above.
_DEPENDENT_WORD = re.compile(
    rf"{_AUXILIARY}|and|or|to|of|for|from|with|without|by|at|in|on|into|about|as|than|that|when|until|ago|up|out"
    r"|because|since|so|after|before|while|not|me|it",
    re.I,
)
# "How many cards" awaits its verb.
_OPEN_QUESTION = re.compile(rf"\b(?:how|what|which)(?: (?!{_AUXILIARY}\b)[\w-]+){{1,5}}$", re.I)
_CLAUSE_START = re.compile(
    rf"(?:then |also |now )?(?:(?:i|im|we|you|they|he|she|it|there|nobody|no one|everyone|how|what"
    rf"|whats|why|where|when|please|{_AUXILIARY} (?:i|you|we|it|there|the|my))\b"
    rf"|(?!which|who|that)(?:\S+ ){{1,4}}(?:{_AUXILIARY}|keeps?)\b"
    r"|(?:the|my|our|their|your) (?:\S+ ){1,2}\w{3,}ed\b"
    # An imperative: any word but a preposition or participle, followed by an object.
    r"|(?!(?:in|on|at|to|for|of|with|from|by|as|not|all|\w+ed|\w+ing)\b)\w+ (?:me|my|an?|the|some)\b)",
    re.I,
)
_SUBORDINATE_START = re.compile(r"(?:if|when|while|since|as|because|after|before|once|for|in|on|at)\b", re.I)
_FIRST_PERSON = re.compile(r"i\b", re.I)
_FINITE_VERB = re.compile(rf"\b{_AUXILIARY}\b", re.I)

_WORD = re.compile(r"[^\W\d_]+")
_COURTESY_WORDS = frozenset(
    """
    thank thanks thankyou thx cheers regards sincerely wishes hi hello hey dear morning afternoon evening bye
    goodbye please pls help advise assist appreciate appreciated hope sorry forward day weekend
    danke dank grüße merci cordialement gracias saludos grazie obrigado bedankt спасибо 谢谢 謝謝
    """.split()  # noqa: SIM905
)
_COURTESY_MODIFIERS = frozenset(
    """
    advance assistance attention best big bother email finds good great greatly happy hear hearing helps kind
    look looking lovely matter message need nice question quick reply response soon support team time today
    trouble warm wonderful s t d m vielen beaucoup muchas
    """.split()  # noqa: SIM905
)
_NEGATION = re.compile(r"n['’]t\b|\b(?:no|not|never|nobody|nothing)\b", re.I)


def split_clauses(
    raw_texts: Sequence[str], cleaned_texts: Sequence[str], lexicon: Lexicon
) -> list[list[str]]:
    """Return the clauses of each cleaned text in reading order, without pleasantries.

    `raw_texts` supply the line breaks between list items, which cleaning has replaced with spaces.
    """
    stop_words = frozenset(word for words in lexicon.stop_words.values() for word in words)
    clause_lists = []
    for raw_text, text in zip(raw_texts, cleaned_texts, strict=True):
        lines = _restore_list_items(raw_text, text).split("\n")
        sentences = [sentence for line in lines for sentence in _split_sentences(line, lexicon.languages[0])]
        clauses = [clause for sentence in sentences for clause in _split_sentence(sentence)]
        if len(clauses) > _MAX_CLAUSE_COUNT:
            run_length = ceil(len(sentences) / _MAX_CLAUSE_COUNT)
            clauses = [" ".join(run) for run in batched(sentences, run_length, strict=False)]
        clause_lists.append([clause for clause in clauses if not is_pleasantry(clause, stop_words)])
    return clause_lists


def is_pleasantry(clause: str, stop_words: Set[str]) -> bool:
    """Return whether `clause` only greets, thanks or asks for help, as "Thanks in advance" does."""
    words = set(_WORD.findall(clause.lower()))
    return (
        not words.isdisjoint(_COURTESY_WORDS)
        and all(word in stop_words for word in words - _COURTESY_WORDS - _COURTESY_MODIFIERS)
        and not _NEGATION.search(clause)
    )


def is_inside_sentence(left_word: str, right_word: str) -> bool:
    """Return whether two adjacent words surely belong to one sentence, as "charged" and "for" do."""
    return bool(_CONTINUING_WORD.fullmatch(left_word) or _DEPENDENT_WORD.fullmatch(right_word))


def _restore_list_items(raw_text: str, text: str) -> str:
    if "\n" in raw_text and len(text) < _MAX_CLAUSE_COUNT * _MAX_LIST_ITEM_LENGTH:
        for last_word, first_word in _LIST_ITEM_END.findall(raw_text):
            text = text.replace(f"{last_word} {first_word}", f"{last_word}\n{first_word}", 1)
    return text


def _split_sentences(line: str, language: str) -> Iterator[str]:
    # A corpus of single sentences avoids the import of spaCy.
    needs_spacy = _INNER_TERMINATOR.search(line)
    sentences = [span.text for span in _load_sentencizer(language)(line).sents] if needs_spacy else [line]
    for sentence in sentences:
        words = sentence.split()
        part_count = max(1, ceil(len(words) / _MAX_SENTENCE_WORDS))
        for part in batched(words, max(1, ceil(len(words) / part_count)), strict=False):
            yield " ".join(part)


def _split_sentence(sentence: str) -> Iterator[str]:
    for part in _HARD_BOUNDARY.split(sentence):
        clause, *remainder = _SOFT_BOUNDARY.split(part)
        for connector, following in _join_short_parts(remainder):
            if _is_clause_boundary(clause, connector, following):
                yield clause
                clause = following
            else:
                clause += connector + following
        if TWO_LETTERS.search(clause):
            yield clause


def _join_short_parts(parts: Sequence[str]) -> list[tuple[str, str]]:
    """Pair each connector in `parts` with its text. "how | do | I pay" has overlapping starts, and is one."""
    pairs: list[tuple[str, str]] = []
    for connector, text in batched(parts, 2, strict=True):
        if connector == " " and pairs and pairs[-1][1].count(" ") < 2:
            pairs[-1] = pairs[-1][0], f"{pairs[-1][1]} {text}"
        else:
            pairs.append((connector, text))
    return pairs


def _is_clause_boundary(left: str, connector: str, right: str) -> bool:
    """Return whether `connector`, a comma, conjunction or space, joins two clauses or list items."""
    left_count, right_count = left.count(" ") + 1, right.count(" ") + 1
    if left_count < 2 or right_count < 2 or (connector == ", " and _SUBORDINATE_START.match(left)):
        return False
    if connector == " ":
        return left_count > 2 and _can_end_sentence(left, right)
    left_has_verb = bool(_FINITE_VERB.search(left))
    if _CLAUSE_START.match(right):
        # "The doctors and the nurses were kind" has one subject.
        return (
            left_has_verb or left_count > 3 or not left.lower().startswith(("the ", "all ", "both ", "my "))
        )
    if connector != ", " and min(left_count, right_count) >= _MAX_NOUN_PHRASE_WORDS:
        return True
    # "Rude staff and cold food"
    return max(left_count, right_count) <= _MAX_NOUN_PHRASE_WORDS and not left_has_verb


def _can_end_sentence(left: str, right: str) -> bool:
    """Return whether a sentence can end after `left`, without punctuation, if `right` follows."""
    if right[0].isupper() and not _FIRST_PERSON.match(right):
        return True
    *_, second_last, last = left.split(" ")
    return not (
        _CONTINUING_WORD.fullmatch(last)
        or _CONTINUING_WORD.fullmatch(f"{second_last} {last}")
        or (last.lower() == "that" and _FIRST_PERSON.match(right))
        or (_FINITE_VERB.match(right) and _OPEN_QUESTION.search(left))
    )


@cache
def _load_sentencizer(language: str) -> Any:
    pipeline = load_blank_pipeline(language)
    pipeline.add_pipe("sentencizer")
    return pipeline
