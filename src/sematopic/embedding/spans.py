"""Character spans within a text, and the tokens that they cover."""

from collections.abc import Sequence

import numpy as np

from sematopic.utils.array_types import FloatArray

Span = tuple[str, int, int]  # text, start, end


def extract_context(span: Span, radius: int) -> Span:
    """Crop the text to the whole words within `radius` characters of the span, and shift the offsets."""
    text, start, end = span
    left = 0 if start <= radius else text.find(" ", start - radius, start) + 1 or start - radius
    right = len(text) if len(text) <= end + radius else text.rfind(" ", end, end + radius)
    return text[left : right if right >= 0 else end + radius], start - left, end - left


def compute_span_mask(offsets: Sequence[tuple[int, int]], start: int, end: int) -> FloatArray:
    """Return 1 for each token that overlaps [start, end) and 0 for the rest; all 1 if none overlaps."""
    mask = np.array([left < end and right > start and left < right for left, right in offsets], np.float32)
    return mask if mask.any() else np.ones_like(mask)
