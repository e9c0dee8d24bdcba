"""Iteration over a corpus in batches of bounded size."""

from collections.abc import Iterator, Sequence


def iterate_batches(texts: Sequence[str], max_characters: int) -> Iterator[Sequence[str]]:
    """Yield consecutive slices of `texts`, at least one.

    A slice ends with the first text that takes its total length past `max_characters`.
    """
    start, character_count = 0, 0
    for index, text in enumerate(texts):
        if character_count > max_characters:
            yield texts[start:index]
            start, character_count = index, 0
        character_count += len(text)
    yield texts[start:]
