"""Hashes of the passages in a batch of texts, computed in one vectorised pass.

A passage is a 12-word shingle, a sentence or a line. Shingles and sentences ignore line breaks, so a
notice is matched however it is wrapped. ASCII case and the values of digits are ignored too.
Saved models store these hashes, so the hash of a passage must never change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.parallel import compile_kernel

MAX_SAMPLE_SIZE = 2**15  # A hash leaves its top 15 bits free, so (hash, text index) packs into a uint64.
SHINGLE_SIZE = 12  # words
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)

# Delimiters that are inserted as tokens. Normalised text contains no control characters.
SENTENCE_END, LINE_END, TEXT_END = DELIMITERS = (b"\x01", b"\x02", b"\x03")
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# The lookup table of CRC-32, without its initial and final inversion.
_CRC_TABLE = np.array([crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.uint32)
Hashes = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Passages:
    """Passage i covers the words starts[i]:ends[i] of a batch. All arrays have shape (n_passages,)."""

    hashes: Hashes
    starts: IntArray
    ends: IntArray


class PassageIndex:
    """The shingles, sentences and lines of a batch of normalised texts.

    Attributes
    ----------
    delimited_texts : list of bytes
        Each text with delimiter tokens inserted.
    is_word : (n_tokens,) bool
        False for delimiter tokens.
    token_offsets, word_offsets : (n_texts + 1,) int
        The range of each text among all tokens, and among words only.
    word_sizes, text_indices : (n_words,) int
        The length in bytes of each word, and the text that contains it.
    paragraph_starts : int array
        The words that follow a blank line.
    bigram_sums : (n_words,) uint64
        Prefix sums of the hashes of adjacent word pairs.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.delimited_texts = [_insert_delimiters(text) for text in texts]
        data = b" ".join([*self.delimited_texts, b""]).lower().translate(DIGITS_TO_ZERO)
        checksums, token_sizes = _checksum_tokens(np.frombuffer(data, np.uint8), _CRC_TABLE)
        ends_sentence, ends_line, ends_text = (checksums == crc32(delimiter) for delimiter in DELIMITERS)
        self.is_word = ~(ends_sentence | ends_line | ends_text)
        self.token_offsets = np.append(0, np.flatnonzero(ends_text) + 1)
        self.word_sizes = token_sizes[self.is_word]

        word_counts = np.cumsum(self.is_word, dtype=np.int32)
        self.word_offsets = np.append(0, word_counts[ends_text])
        self.text_indices = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(self.word_offsets))
        # hash(passage) = hash(first word) + sum of the hashes of its bigrams, taken from prefix sums.
        self._word_hashes = _mix_bits(checksums[self.is_word].astype(np.uint64))
        bigram_hashes = _mix_bits(self._word_hashes[:-1] * _HASH_MULTIPLIER + self._word_hashes[1:])
        self.bigram_sums = np.append(np.uint64(0), np.cumsum(bigram_hashes))

        in_one_text = self.text_indices[: -SHINGLE_SIZE + 1] == self.text_indices[SHINGLE_SIZE - 1 :]
        starts = np.flatnonzero(in_one_text).astype(np.int32)
        self.shingles = self._hash_passages(starts, starts + SHINGLE_SIZE, salt=0)
        self.sentences = self._split_passages(word_counts[ends_sentence | ends_text], salt=1)
        self.lines = self._split_passages(word_counts[ends_line | ends_text], salt=2)
        line_ends = word_counts[ends_line]
        self.paragraph_starts = line_ends[1:][np.diff(line_ends) == 0]

    def find_covered_words(self, hashes: Hashes) -> BoolArray:
        """Return an (n_words,) mask of the words inside a passage whose hash is in `hashes`."""
        depth = np.zeros(len(self.text_indices) + 1, np.int32)
        for passages in (self.shingles, self.sentences, self.lines):
            matches = find_hashes(passages.hashes, hashes)
            depth[passages.starts[matches]] += 1
            depth[passages.ends[matches]] -= 1
        return np.cumsum(depth[:-1]) > 0

    def count_bytes(self, word_mask: BoolArray | bool = True) -> IntArray:
        """Return the (n_texts,) total size of the words that `word_mask` selects."""
        totals = np.bincount(self.text_indices, self.word_sizes * word_mask, len(self.delimited_texts))
        return totals.astype(np.int64)

    def get_words(self, text_index: int) -> list[bytes]:
        """Return the words of one text, as written."""
        return [token for token in self.delimited_texts[text_index].split() if token not in DELIMITERS]

    def _split_passages(self, boundaries: IntArray, salt: int) -> Passages:
        boundaries = np.append(0, boundaries[np.diff(boundaries, prepend=0) > 0])
        return self._hash_passages(boundaries[:-1], boundaries[1:], salt)

    def _hash_passages(self, starts: IntArray, ends: IntArray, salt: int) -> Passages:
        hashes = self._word_hashes[starts] + self.bigram_sums[ends - 1] - self.bigram_sums[starts]
        return Passages((hashes + np.uint64(salt << 32)) // np.uint64(MAX_SAMPLE_SIZE), starts, ends)


def find_hashes(hashes: Hashes, targets: Hashes) -> IntArray:
    """Return the indices of the `hashes` that occur in `targets`. A lookup table prefilters them."""
    low_bits = 2 ** min(len(hashes).bit_length(), 20) - 1
    table = np.zeros(low_bits + 1, bool)
    table[targets.view(np.int64) & low_bits] = True
    indices = np.flatnonzero(table[hashes.view(np.int64) & low_bits])
    return indices[np.isin(hashes[indices], targets)]


def _insert_delimiters(text: str) -> bytes:
    data = text.encode().replace(b"\n", b" \x02 ")
    for terminator in (b". ", b"! ", b"? ", b"\x02  \x02 ", "。".encode()):
        if terminator[0] in data:  # The search for one byte is much faster.
            data = data.replace(terminator, terminator + b" \x01 ")
    return data + b" \x03"


@compile_kernel
def _checksum_tokens(data: IntArray, crc_table: IntArray) -> tuple[IntArray, IntArray]:
    """Return the CRC-32 and the length of each token of the bytes `data`, which end with whitespace."""
    checksums, sizes = np.empty(data.size // 2, np.uint32), np.empty(data.size // 2, np.int32)
    count, size, checksum = 0, 0, 0xFFFFFFFF
    for byte in data:
        if byte != 32 and not 9 <= byte <= 13:
            checksum = crc_table[(checksum ^ byte) & 0xFF] ^ (checksum >> 8)
            size += 1
        elif size:
            checksums[count], sizes[count] = checksum ^ 0xFFFFFFFF, size
            count, size, checksum = count + 1, 0, 0xFFFFFFFF
    return checksums[:count], sizes[:count]


def _mix_bits(values: Hashes) -> Hashes:
    values = values * _HASH_MULTIPLIER
    values ^= values >> np.uint64(31)
    return values * _HASH_MULTIPLIER
