"""Division of the unique texts into the sample that rules and terms are learned from, and shards of the rest.

Both divisions change little when documents are added or removed, so most cached shards stay valid.
"""

import numpy as np

from sematopic.preprocessing.cleaning import SAMPLE_CHARACTERS
from sematopic.preprocessing.markup import MAX_TEXT_LENGTH
from sematopic.schema.documents import UniqueTexts
from sematopic.utils.array_types import IntArray
from sematopic.utils.chunking import split_by_content

_MAX_SHARD_CHARACTERS = 10_000_000
_SAMPLE_SHARE_STEP = 2**-0.25


def count_sample_texts(unique: UniqueTexts, lengths: IntArray, max_size: int) -> int:
    """Return the size of the sample, which is the first texts in digest order. `lengths` is (n_unique,).

    It has at most `max_size` texts and about `SAMPLE_CHARACTERS`. If that is not the whole corpus, it ends at
    a digest from a fixed geometric series, so that a new text does not displace another.
    """
    limit = count_learnable_texts(lengths[:max_size])
    if limit == len(lengths):
        return limit
    shares = _split_digests(unique)[: limit + 1, 0] / 2.0**64
    exponent = np.ceil(np.log(shares[limit]) / np.log(_SAMPLE_SHARE_STEP))
    return max(int(np.searchsorted(shares, _SAMPLE_SHARE_STEP**exponent)), 1)


def split_shards(unique: UniqueTexts, lengths: IntArray, sample_size: int, max_size: int) -> list[IntArray]:
    """Return the indices of the texts after the sample, in input order, in shards of at most `max_size`."""
    indices = sample_size + np.argsort(unique.first_indices[sample_size:])

    def get_max_size(start: int) -> int:
        return _count_fitting_texts(lengths[indices[start : start + max_size]], _MAX_SHARD_CHARACTERS)

    return [indices[part] for part in split_by_content(_split_digests(unique)[indices, 1], get_max_size)]


def count_learnable_texts(lengths: IntArray) -> int:
    """Return how many of the first texts fit a sample. A long text counts only as much as cleaning keeps."""
    return _count_fitting_texts(np.minimum(lengths, MAX_TEXT_LENGTH), SAMPLE_CHARACTERS)


def _count_fitting_texts(lengths: IntArray, max_characters: int) -> int:
    """Return the number of texts up to the first that takes the total length past `max_characters`."""
    return min(int(np.searchsorted(np.cumsum(lengths), max_characters, "right")) + 1, len(lengths))


def _split_digests(unique: UniqueTexts) -> IntArray:
    """Return each digest as two integers, shape (n_unique, 2). The first sorts as the digest does."""
    return unique.digests.view(">u8").reshape(-1, 2)
