"""Detection and removal of passages that repeat across documents: notices, footers and signatures."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from sematopic.preprocessing.notices import find_removable_words
from sematopic.preprocessing.passage_index import (
    DIGITS_TO_ZERO,
    LINE_END,
    MAX_SAMPLE_SIZE,
    SENTENCE_END,
    SHINGLE_SIZE,
    TEXT_END,
    Hashes,
    PassageIndex,
    Passages,
    find_hashes,
)
from sematopic.utils.array_types import BoolArray, IntArray

_MIN_PASSAGE_BYTES = 9
_SHORT_TEXT_BYTES = 300  # the size of a survey answer
_MIN_RESIDUAL_BYTES = 20
_MIN_DOCUMENT_COUNT = 5


def learn_boilerplate(texts: Sequence[str], known_hashes: Sequence[int] = ()) -> tuple[int, ...]:
    """Return the sorted hashes of the boilerplate passages in at most `MAX_SAMPLE_SIZE` distinct texts.

    The result contains `known_hashes`, and adds only passages that these do not already cover.
    """
    index = PassageIndex(texts)
    candidates, counts = _find_repeated_passages(index)
    document_counts = np.zeros(len(index.text_indices), np.int32)
    occurrences = []
    for passages in (index.shingles, index.sentences, index.lines):
        matches = find_hashes(passages.hashes, candidates)
        starts, ends = passages.starts[matches], passages.ends[matches]
        candidate_indices = np.searchsorted(candidates, passages.hashes[matches])
        _raise_to_maximum(document_counts, starts, ends, counts[candidate_indices])
        occurrences.append((candidate_indices, starts, ends))
    candidate_indices, starts, ends = map(np.concatenate, zip(*occurrences, strict=True))

    is_removable = find_removable_words(index, document_counts)
    is_known = index.find_covered_words(np.array(known_hashes, np.uint64))
    kept_before, unknown_before = (np.append(0, np.cumsum(~mask)) for mask in (is_removable, is_known))
    # A passage is boilerplate only if most of its documents have other content; otherwise those
    # documents are near-duplicates.
    votes = _has_residual_content(index, is_removable)[index.text_indices[starts]]
    votes &= (kept_before[starts] == kept_before[ends]) & (unknown_before[starts] < unknown_before[ends])
    totals = np.bincount(candidate_indices, minlength=len(candidates))
    is_boilerplate = np.bincount(candidate_indices, votes, len(candidates)) > totals / 2
    return tuple(sorted({*known_hashes, *candidates[is_boilerplate].tolist()}))


def remove_boilerplate(texts: Sequence[str], hashes: Sequence[int]) -> list[str]:
    """Replace each passage whose hash is in `hashes` with a paragraph break."""
    index = PassageIndex(texts)
    covered_words = index.find_covered_words(np.array(hashes, np.uint64))
    covered_tokens = np.zeros(len(index.is_word), bool)
    covered_tokens[index.is_word] = covered_words
    results = list(texts)
    for text_index in np.unique(index.text_indices[covered_words]).tolist():
        tokens = index.delimited_texts[text_index].split()
        start, end = index.token_offsets[text_index : text_index + 2]
        for position in compress(range(len(tokens)), covered_tokens[start:end]):
            tokens[position] = b"\n\n"
        joined = b" ".join(tokens).replace(LINE_END, b"\n")
        results[text_index] = joined.translate(None, SENTENCE_END + TEXT_END).decode()
    return results


def _find_repeated_passages(index: PassageIndex) -> tuple[Hashes, IntArray]:
    """Return the sorted hashes of the passages in >= `_MIN_DOCUMENT_COUNT` texts, and their text counts."""
    byte_offsets = np.append(0, np.cumsum(index.word_sizes))
    packed = []
    # A line of one word is the remainder of a wrapped sentence.
    for passages, min_word_count in ((index.shingles, 1), (index.sentences, 1), (index.lines, 2)):
        is_eligible = byte_offsets[passages.ends] - byte_offsets[passages.starts] >= _MIN_PASSAGE_BYTES
        is_eligible &= passages.ends - passages.starts >= min_word_count
        text_indices = index.text_indices[passages.starts[is_eligible]].astype(np.uint64)
        packed.append(passages.hashes[is_eligible] * np.uint64(MAX_SAMPLE_SIZE) + text_indices)
    pairs = np.sort(np.concatenate(packed))
    hashes = pairs[np.diff(pairs, prepend=~pairs[:1]) != 0] // np.uint64(MAX_SAMPLE_SIZE)
    boundaries = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1], append=~hashes[-1:]))
    counts = np.diff(boundaries)
    is_repeated = counts >= _MIN_DOCUMENT_COUNT
    candidates, counts = hashes[boundaries[:-1][is_repeated]], counts[is_repeated]
    is_whole = ~_find_partial_overlaps(index.shingles, candidates, counts)
    return candidates[is_whole], counts[is_whole]


def _raise_to_maximum(values: IntArray, starts: IntArray, ends: IntArray, minimums: IntArray) -> None:
    """Set values[start:end] = max(values[start:end], minimum) in place, for ranges with distinct starts."""
    while len(starts):
        values[starts] = np.maximum(values[starts], minimums)
        remains = starts + 1 < ends
        starts, ends, minimums = starts[remains] + 1, ends[remains], minimums[remains]


def _has_residual_content(index: PassageIndex, covered: BoolArray) -> BoolArray:
    """Return an (n_texts,) mask of the texts whose uncovered words are more than substituted values."""
    residual_sizes = index.count_bytes(~covered)
    has_content = residual_sizes >= _MIN_RESIDUAL_BYTES
    is_ambiguous = (residual_sizes < _SHORT_TEXT_BYTES) & (2 * residual_sizes < index.count_bytes())
    # A substituted word breaks the shingles around it, but the other bigrams still match the template.
    bigrams = np.diff(index.bigram_sums)
    in_template = np.zeros(len(covered) + 1, bool)
    in_template[1:][find_hashes(bigrams, bigrams[covered[:-1] & covered[1:]])] = True
    is_original = ~(covered | in_template[:-1] | in_template[1:])
    has_original_neighbor = np.append(is_original[1:], False) | np.append(False, is_original[:-1])
    is_original &= has_original_neighbor | (index.word_sizes >= _MIN_RESIDUAL_BYTES)
    for text_index in np.flatnonzero(has_content & is_ambiguous).tolist():
        start, end = index.word_offsets[text_index : text_index + 2]
        words = compress(index.get_words(text_index), is_original[start:end])
        size = sum(len(word) for word in words if not _is_name_or_number(word))
        has_content[text_index] = size >= _MIN_RESIDUAL_BYTES / 2
    return has_content


def _is_name_or_number(word: bytes) -> bool:
    """The length limit excludes scripts without spaces, where one token is a whole sentence."""
    is_short = len(word) < _MIN_RESIDUAL_BYTES
    return is_short and (word.decode().istitle() or b"0" in word.translate(DIGITS_TO_ZERO))


def _find_partial_overlaps(shingles: Passages, candidates: Hashes, counts: IntArray) -> BoolArray:
    """Return a mask of the `candidates` that overlap a shingle with over three times their count.

    Such a shingle is part of a notice plus a content word that often precedes or follows it.
    """
    matches = find_hashes(shingles.hashes, candidates)
    starts, candidate_indices = (
        shingles.starts[matches],
        np.searchsorted(candidates, shingles.hashes[matches]),
    )
    max_counts = counts.copy()
    for step in range(1, SHINGLE_SIZE):
        overlaps = starts[step:] - starts[:-step] < SHINGLE_SIZE
        left, right = candidate_indices[:-step][overlaps], candidate_indices[step:][overlaps]
        np.maximum.at(max_counts, np.append(left, right), counts[np.append(right, left)])
    return np.asarray(max_counts > 3 * counts)
