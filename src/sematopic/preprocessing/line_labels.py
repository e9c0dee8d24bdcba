"""Labels that start a line and name a speaker or a form field, as in "Ann Lee: ..." or "Message: ..."."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from zlib import crc32

from sematopic.preprocessing.entities import is_person_name
from sematopic.preprocessing.passage_index import DIGITS_TO_ZERO

_LABEL = re.compile(
    r"^[ \t]{0,8}(?:[\[(]?\d\d?:\d\d(?::\d\d)?[\])]? )?"
    r"([^\W\da-z_][\w.'’-]{0,24}+(?: [\w.'’-]{1,24}+){0,3}+):(?=\s)",
    re.M,
)
_GENERIC_LABEL = re.compile(
    r"(?:agent|customer|caller|client|user|assistant|operator|interviewer|interviewee|moderator|participant"
    r"|respondent|speaker|q|a|question|answer|message|comments?|description|body|details|feedback|subject)"
    r"[ _]?\d*",
    re.I,
)
_MIN_DOCUMENT_COUNT = 2
_MIN_UNIVERSAL_COUNT = 10
_MIN_LABELLED_SHARE = 0.3  # Below it the corpus is not a transcript, and "Obama: ..." names a subject.
_MAX_NER_CANDIDATES = 30


def learn_line_labels(texts: Sequence[str], ner_model: str | None, corpus_size: int) -> set[int]:
    """Return the hashes of the labels that say nothing about the subject of their line.

    These are the labels in 80% of `corpus_size` texts, generic ones such as "Agent", those that mostly
    occur in dialogues, and all labels of a transcript in which `ner_model` recognises most as persons.
    """
    label_lists = [labels for text in texts if ":" in text and (labels := _LABEL.findall(text))]
    counts = Counter(label for labels in label_lists for label in set(labels))
    turn_counts = Counter(label for labels in label_lists if _is_dialogue(labels) for label in set(labels))
    repeated = {label for label, count in counts.items() if count >= _MIN_DOCUMENT_COUNT}
    selected = {
        label
        for label in repeated
        if counts[label] >= max(_MIN_UNIVERSAL_COUNT, 0.8 * corpus_size)
        or turn_counts[label] > counts[label] / 2
        or _GENERIC_LABEL.fullmatch(label)
    }
    labelled_count = sum(not repeated.isdisjoint(labels) for labels in label_lists)
    if ner_model and labelled_count >= _MIN_LABELLED_SHARE * len(texts):
        candidates = sorted(repeated - selected, key=lambda label: (-counts[label], label))
        candidates = candidates[:_MAX_NER_CANDIDATES]
        # The vote also covers a speaker whose name the model takes for a place.
        if sum(is_person_name(label, ner_model) for label in candidates) > len(candidates) / 2:
            selected = repeated
    return set(map(_hash_label, selected))


def strip_line_labels(text: str, hashes: Collection[int]) -> str:
    """Replace each label whose hash is in `hashes` with a line break, and keep the rest of its line."""
    if ":" not in text:
        return text
    return _LABEL.sub(lambda match: "\n" if _hash_label(match[1]) in hashes else match[0], text)


def _is_dialogue(labels: list[str]) -> bool:
    """Return whether some label recurs after another label."""
    return len(list(groupby(labels))) > len(set(labels))


def _hash_label(label: str) -> int:
    return crc32(label.lower().encode().translate(DIGITS_TO_ZERO))
