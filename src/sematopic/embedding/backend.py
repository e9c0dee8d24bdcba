"""The base class of the backends that run an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

from sematopic.embedding.spans import Span
from sematopic.utils.array_types import FloatArray

_BYTES_PER_TOKEN_READ = 20  # a token is about 4 bytes, so a fifth of a long text is read


class EncoderBackend(ABC):
    """A loaded encoder. Its methods are thread-safe and return unnormalized vectors."""

    window: int
    """The maximum number of tokens in one passage."""
    batch_characters = 12_000
    """The size of one call. About 0.1 s of work for a transformer on a core, which bounds Ctrl-C's delay."""
    concurrency: int | None = 1
    """The number of calls to make at a time. None means one per core."""

    def split_text(self, text: str, max_tokens: int) -> list[str]:
        """Return the passages whose mean direction is the text's embedding."""
        return split_passages(text, self.window, max_tokens)

    @abstractmethod
    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        """Return vectors of shape (n_texts, n_dimensions)."""

    def embed_spans(self, spans: Sequence[Span]) -> FloatArray:
        """Return vectors of shape (n_spans, n_dimensions). Without token states, the context is ignored."""
        return self.embed_passages([text[start:end] for text, start, end in spans])


def split_passages(text: str, window: int, max_tokens: int) -> list[str]:
    """Split a text into equal parts, of which `window` tokens each are read. Most texts are one part."""
    data = text.encode(errors="ignore")  # bytes measure content more evenly across scripts than characters
    max_bytes = 4 * window * _BYTES_PER_TOKEN_READ
    count = min(len(data) // (window * _BYTES_PER_TOKEN_READ), max_tokens // window)
    if count <= 1:
        return [data[:max_bytes].decode(errors="ignore")]
    offsets = [len(data) * index // count for index in range(1, count)]
    offsets = [data.find(b" ", offset, offset + 40) + 1 or offset for offset in offsets]
    bounds = pairwise([0, *offsets, len(data)])
    return [data[start : min(end, start + max_bytes)].decode(errors="ignore") for start, end in bounds]
