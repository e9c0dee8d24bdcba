"""Bulk string operations in Arrow. They are several times faster than a loop, and release the GIL."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.parallel import compile_kernel


def convert_to_arrow(texts: Sequence[str]) -> pa.Array:
    """Return `texts` as an Arrow array. Given str objects, Arrow would attach a UTF-8 copy to each."""
    return pa.array(list(map(str.encode, texts)), pa.large_binary()).view(pa.large_string())


def find_matches(texts: Sequence[str], patterns: Sequence[str]) -> dict[str, BoolArray]:
    """Return, for each RE2 pattern, an (n_texts,) mask of the texts that contain a match."""
    if not patterns:
        return {}
    strings = convert_to_arrow(texts)
    # One pass with the union of the patterns usually leaves few candidates.
    is_candidate = pc.match_substring_regex(strings, "|".join(f"(?:{pattern})" for pattern in patterns))
    candidates, masks = strings.filter(is_candidate), np.zeros((len(patterns), len(texts)), bool)
    for mask, pattern in zip(masks, patterns, strict=True):
        mask[np.asarray(is_candidate)] = np.asarray(pc.match_substring_regex(candidates, pattern))
    return dict(zip(patterns, masks, strict=True))


def encode_lists(string_lists: pa.Array) -> tuple[list[str], IntArray, IntArray]:
    """Return the distinct strings, each item's index among them, and the (n_lists + 1,) list offsets."""
    encoded = string_lists.flatten().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), string_lists.offsets.to_numpy()


def split_at_separators(
    texts: Sequence[str], isolated_characters: str
) -> tuple[list[str], IntArray, IntArray]:
    """Split at spaces and newlines, and around each of the ASCII `isolated_characters`.

    Returns the words as `encode_lists` does.
    """
    encoded = list(map(str.encode, texts))
    is_isolated = np.isin(np.arange(256), list(isolated_characters.encode()))
    data, word_offsets, text_offsets = _split_bytes(
        np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]), is_isolated
    )
    words = pa.LargeStringArray.from_buffers(len(word_offsets) - 1, *map(pa.py_buffer, (word_offsets, data)))
    return encode_lists(pa.LargeListArray.from_arrays(text_offsets, words))


@compile_kernel
def _split_bytes(
    data: IntArray, offsets: IntArray, is_isolated: BoolArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the bytes of all words, each word's offset in them, and each text's offset among the words."""
    word_bytes, word_offsets = np.empty(data.size, np.uint8), np.empty(data.size + 1, np.int64)
    text_offsets, byte_count, word_count = np.zeros(offsets.size, np.int64), 0, 0
    for text in range(offsets.size - 1):
        starts_word = True
        for byte in data[offsets[text] : offsets[text + 1]]:
            is_kept = (byte != 32) & (byte != 10)
            word_bytes[byte_count], word_offsets[word_count] = byte, byte_count
            word_count += is_kept & (starts_word | is_isolated[byte])
            byte_count += is_kept
            starts_word = (not is_kept) | is_isolated[byte]
        text_offsets[text + 1] = word_count
    word_offsets[word_count] = byte_count
    return word_bytes[:byte_count], word_offsets[: word_count + 1], text_offsets
