"""Bag-of-tokens counts under a model's tokenizer."""

import string
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from sematopic.embedding.hub import ModelFiles
from sematopic.utils.array_types import IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# With these pre-tokenizers, a word's tokens do not depend on its neighbours. Each maps to the characters that
# it always splits off, which leaves far fewer distinct words.
_ISOLATED_CHARACTERS = {"BertPreTokenizer": string.punctuation, "Whitespace": "", "WhitespaceSplit": ""}
_MAX_CACHE_SIZE = 2**17  # words


class TokenCounter:
    """Counts subword tokens. Where the tokenizer allows, each distinct word is tokenized once."""

    def __init__(self, files: ModelFiles) -> None:
        from tokenizers import Tokenizer

        with files.translate_load_errors():
            self._tokenizer = Tokenizer.from_file(str(files.directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._isolated_characters = _ISOLATED_CHARACTERS.get(type(self._tokenizer.pre_tokenizer).__name__)
        self._added_tokens = [token.content for token in self._tokenizer.get_added_tokens_decoder().values()]
        self._word_tokens: dict[str, list[int]] = {}
        self.vocabulary_size: int = self._tokenizer.get_vocab_size()
        unknown_token = getattr(self._tokenizer.model, "unk_token", None) or "[UNK]"
        self.unknown_id: int | None = self._tokenizer.token_to_id(unknown_token)

    def count_tokens(self, texts: Sequence[str]) -> csr_array:
        """Return float32 counts of shape (n_texts, vocabulary_size), without special tokens.

        Column indices are sorted, so a product with a dense matrix sums a row in the same order in any batch.
        """
        from scipy.sparse import csr_array

        from sematopic.utils.arrow_strings import split_at_separators

        word_ids: IntArray
        offsets: IntArray
        if self._isolated_characters is None:
            word_ids, offsets = np.arange(len(texts)), np.arange(len(texts) + 1)
            token_ids = self._tokenize_texts(list(texts))
        else:
            # Splitting off the brackets would break up a token such as "[SEP]".
            has_added_token = any(token in text for text in texts for token in self._added_tokens)
            isolated_characters = "" if has_added_token else self._isolated_characters
            words, word_ids, offsets = split_at_separators(texts, isolated_characters)
            token_ids = self._tokenize_words(words)
        word_counts = csr_array(
            (np.ones(len(word_ids), np.float32), word_ids, offsets), shape=(len(texts), len(token_ids))
        )
        flat_ids = np.fromiter(chain.from_iterable(token_ids), np.int32)
        tokens_by_word = csr_array(
            (np.ones(len(flat_ids), np.float32), flat_ids, np.cumsum([0, *map(len, token_ids)])),
            shape=(len(token_ids), self.vocabulary_size),
        )
        # The conversions sort the indices in linear time.
        return (word_counts @ tokens_by_word).tocsc().tocsr()

    def _tokenize_words(self, words: list[str]) -> list[list[int]]:
        """Return the token ids of distinct `words`. A full cache is replaced, so threads need no lock."""
        if len(cache := self._word_tokens) > _MAX_CACHE_SIZE:
            cache = self._word_tokens = {}
        missing = [word for word in words if word not in cache]
        cache.update(zip(missing, self._tokenize_texts(missing), strict=True))
        return [cache[word] for word in words]

    def _tokenize_texts(self, texts: list[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]
