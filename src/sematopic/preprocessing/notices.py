"""Classification of repeated passages as boilerplate or content.

Repetition alone does not make boilerplate: during an incident, many people report the same fault in the
same words. The wording and the position of a passage must also indicate a notice or a signature.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from sematopic.preprocessing.passage_index import PassageIndex
from sematopic.utils.array_types import BoolArray, IntArray

_DEVICE_SIGNATURE = (
    r"sent (?:from|via|with) (?:my|outlook|mail|yahoo)|von meinem .{1,20}gesendet|envoyé de mon|enviado desde"
)
_FORMULA = re.compile(
    rf"\b(?:{_DEVICE_SIGNATURE}|i (?:hereby )?(?:agree|consent) to|how (?:can|may) i (?:help|assist)"
    r"|(?:opinions|views) .{0,30}(?:my own|mine)"
    r"|thank(?:s| you) for (?:contacting|reaching|calling|choosing))"
)
_FIRST_PERSON = re.compile(
    r"\b(?:i|im|my|me|mine|ich|mein\w*|je|j|mon|mes|moi|yo|mis?|ik|mijn|я)\b|我(?!们|們)"
)
_NOTICE = re.compile(
    r"\b(?:intended (?:solely |only )?(?:for the (?:use|addressee|named|person|individual)|recipient)"
    r"|(?:is|are|be|contains?|strictly|and) (?:confidential|privileged)|(?:notify|contact|tell) the sender"
    r"|(?:can|may) (?:unsubscribe|opt out)|(?:^|(?<=[.!] )|(?<=here ))to (?:unsubscribe|opt out)"
    r"|unsubscribe (?:here|at|from (?:this|these|our))|all rights reserved|copyright (?:\(c\) )?\d{4}"
    r"|disclaimer(?=:)|registered (?:in (?:england|wales|scotland|ireland)|office|charity|number)"
    r"|(?:see|read|view) our privacy|terms (?:and|&) conditions apply|please do not reply|do not click"
    r"|this is an automated|automatically generated|get outlook for|before printing|for viruses"
    r"|originated (?:from )?outside|external sender|(?:follow|visit) (?:us|our)|click here"
    r"|(?:sign up for|subscribe to) our|this \w+ (?:is|was) (?:submitted|sent|created) (?:via|from|through)"
    r"|(?:may be|is being) recorded|vertrauliche|haftungsausschluss|handelsregister"
    r"|(?:est|sont) confidentiel\w*|(?:es|son|é) confidencial\w*|vertrouwelijk)\b|©|版权所有|免责声明"
)
# Words that report a fault, and weaker ones that also occur in notices: "do not reply", "sent in error".
_FAULT = re.compile(
    r"n['’]t\b|\b(?:unable|impossible|fail\w*|crash\w*|broken?|stuck|froze\w*|freez\w*|slow|late"
    r"|delay\w*|wrong|missing|lost|keeps|declined|twice|rude|poor|bad|cold|dirty|refund|complain\w*"
    r"|oppose|urge|demand|(?:does|did) not|not work\w*|please (?:add|fix|bring|make))\b"
)
_NEGATIVE_WORD = re.compile(
    r"\b(?:not?|never|cannot|error|down|stop\w*|too|nicht|kein\w*|pas|não|non|niet|не)\b"
)
_FORM_FIELD = re.compile(r"(?!(?:tel|phone|fax|mobile|e-?mail|web)\b)[^:]{1,30}: ", re.I)
_SIGNATURE_COLUMNS = re.compile(r"[^|]{3,60} \| ")  # "Ann Lee | Head of Sales", but not a table row

_UNIVERSAL_SHARE = 0.9  # of the documents; such a passage distinguishes none of them
_TEMPLATE_SHARE = 0.5
_FOOTER_SHARE = 0.3
_MAX_COUNT_RATIO = 1.5  # between the document counts of adjacent sentences of one block
_MIN_FOOTER_BYTES = 100  # People do not write this much identically.
_MAX_FOOTER_GAP = 12  # unrepeated words, such as a reference number, after a footer
_MAX_SIGNATURE_GAP = 4
_MIN_COMMON_COUNT = 10  # documents


@dataclass(frozen=True, slots=True)
class _Span:
    """The repeated words start:end of a sentence or a block, which occur in `document_count` documents."""

    start: int
    end: int
    document_count: int
    text: str


@dataclass(frozen=True, slots=True)
class _Wording:
    notice_score: int  # the number of distinct notice phrases; a fixed formula counts twice
    is_personal: bool  # in the first person singular
    reports_fault: bool
    is_negative: bool


def find_removable_words(index: PassageIndex, document_counts: IntArray) -> BoolArray:
    """Return an (n_words,) mask of boilerplate words.

    `document_counts` has shape (n_words,): the highest document count among the repeated passages that
    contain each word, or 0.
    """
    layout = _Layout(index, document_counts > 0)
    is_removable = np.zeros(len(document_counts), bool)
    for text_index, blocks in _iterate_blocks(index, document_counts):
        notice_end = -1
        for block in blocks:
            text = " ".join(sentence.text for sentence in block)
            whole = _Span(block[0].start, block[-1].end, block[0].document_count, text)
            wording = _classify_wording(text)
            continues_notice = whole.start == notice_end and not (
                wording.is_personal or wording.reports_fault
            )
            if continues_notice or layout.is_notice(whole, text_index):
                notice_end = whole.end
                block = [sentence for sentence in block if not _classify_wording(sentence.text).is_personal]
            elif not layout.indicates_boilerplate(whole, text_index):
                continue
            for sentence in block:
                is_removable[sentence.start : sentence.end] = True
    return is_removable


class _Layout:
    """The positions of lines, sentences and unrepeated words in a batch."""

    def __init__(self, index: PassageIndex, is_repeated: BoolArray) -> None:
        self._word_offsets = index.word_offsets
        self._unrepeated_before = np.append(0, np.cumsum(~is_repeated))
        self._starts_line, self._starts_sentence, self._starts_paragraph = np.zeros(
            (3, len(is_repeated) + 1), bool
        )
        self._starts_line[index.lines.starts] = self._starts_line[-1] = True
        self._starts_sentence[index.sentences.starts] = True
        self._starts_paragraph[index.paragraph_starts] = True

    def is_notice(self, block: _Span, text_index: int) -> bool:
        """Return whether `block` is worded as a notice. One phrase is weaker evidence than two."""
        wording = _classify_wording(block.text)
        opens_prose = block.start == self._word_offsets[text_index] and not self._starts_line[block.end]
        return wording.notice_score > (wording.reports_fault or opens_prose)

    def indicates_boilerplate(self, block: _Span, text_index: int) -> bool:
        """Return whether the frequency and position of `block` mark it as a template, footer or signature."""
        text_start, text_end = self._word_offsets[text_index : text_index + 2].tolist()
        wording = _classify_wording(block.text)
        is_common = block.document_count >= _MIN_COMMON_COUNT
        share = is_common * block.document_count / (len(self._word_offsets) - 1)
        is_opening, starts_line = block.start == text_start, self._starts_line[block.start]
        has_own_lines = starts_line and self._starts_line[block.end]
        gap = self._unrepeated_before[text_end] - self._unrepeated_before[block.end]
        is_closing = not is_opening and starts_line and gap <= _MAX_FOOTER_GAP
        is_last_paragraph = is_closing and self._starts_paragraph[block.start]
        if is_closing and _SIGNATURE_COLUMNS.match(block.text):
            return True
        if wording.is_personal or wording.reports_fault:
            return not wording.is_personal and share >= _UNIVERSAL_SHARE
        if share >= (_FOOTER_SHARE if is_last_paragraph else _UNIVERSAL_SHARE):
            return True
        if wording.is_negative:
            return False
        has_several_sentences = self._starts_sentence[block.start + 1 : block.end].any()
        return bool(
            (share >= _TEMPLATE_SHARE and (has_own_lines or not is_opening))
            or (is_last_paragraph and has_several_sentences and len(block.text.encode()) >= _MIN_FOOTER_BYTES)
            or (
                is_closing
                and has_own_lines
                and is_common
                and gap <= _MAX_SIGNATURE_GAP
                and _is_signature(block.text)
            )
        )


def _iterate_blocks(
    index: PassageIndex, document_counts: IntArray
) -> Iterator[tuple[int, list[list[_Span]]]]:
    """Yield each text's blocks: adjacent repeated sentences of one paragraph with similar counts."""
    is_repeated = document_counts > 0
    is_boundary = np.diff(is_repeated, prepend=False, append=False)
    is_boundary[index.sentences.starts] = True
    boundaries = np.flatnonzero(is_boundary)
    starts, ends = (part[is_repeated[boundaries[:-1]]] for part in (boundaries[:-1], boundaries[1:]))
    if not len(starts):
        return
    # The words between one repeated sentence and the next have count 0, so they do not affect the maximum.
    counts = np.maximum.reduceat(document_counts, starts)
    columns = (index.text_indices[starts], starts, ends, counts, np.isin(starts, index.paragraph_starts))
    for text_index, rows in groupby(
        zip(*(column.tolist() for column in columns), strict=True), lambda r: r[0]
    ):
        words, offset = index.get_words(text_index), int(index.word_offsets[text_index])
        blocks: list[list[_Span]] = []
        for _, start, end, count, starts_paragraph in rows:
            previous = blocks[-1][-1] if blocks and not starts_paragraph else None
            if not (
                previous
                and previous.end == start
                and 1 / _MAX_COUNT_RATIO <= count / previous.document_count <= _MAX_COUNT_RATIO
            ):
                blocks.append([])
            text = b" ".join(words[start - offset : end - offset]).decode()
            blocks[-1].append(_Span(start, end, count, text))
        yield text_index, blocks


@lru_cache(maxsize=2**12)
def _classify_wording(text: str) -> _Wording:
    text = text.lower()
    is_formula = bool(_FORMULA.search(text))
    return _Wording(
        notice_score=2 * is_formula + len(set(_NOTICE.findall(text))),
        is_personal=not is_formula and bool(_FIRST_PERSON.search(text)),
        reports_fault=bool(_FAULT.search(text)),
        is_negative=bool(_NEGATIVE_WORD.search(text)),
    )


def _is_signature(text: str) -> bool:
    """Return whether `text` consists mostly of names and numbers, and is not a form field."""
    words = text.split()
    name_count = sum(not word.islower() for word in words)
    return name_count >= max(2, len(words) / 2) and not text.isupper() and not _FORM_FIELD.match(text)
