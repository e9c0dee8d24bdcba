"""Read a text file whose content decides its format: a bibliography, a chat, a table or a list of lines."""

from collections.abc import Callable
from typing import IO

import pyarrow as pa

from sematopic.corpus.context import Chunks, ReadContext
from sematopic.corpus.grid import iterate_chunks
from sematopic.corpus.header_detection import is_multi_column_header
from sematopic.corpus.readers.bibliography import find_opening_tag, is_bibtex, read_bibtex, read_tagged
from sematopic.corpus.readers.chat import find_message_pattern, read_chat
from sematopic.corpus.readers.delimited import read_csv
from sematopic.corpus.sources import iterate_lines, open_text
from sematopic.corpus.type_conversion import convert_values

TableReader = Callable[[IO[bytes], str, ReadContext], Chunks]
_SAMPLE_SIZE = 100_000


def detect_text_reader(stream: IO[bytes], context: ReadContext, in_collection: bool) -> TableReader | None:
    """Return the reader for a text file that consists of records, or None for other text.

    In a collection, a file is one document unless it is evidently a bibliography or a timed chat.
    """
    with open_text(stream, context) as text:
        sample = text.read(_SAMPLE_SIZE)
    if find_opening_tag(sample):
        return read_tagged
    if is_bibtex(sample):
        return read_bibtex
    if sample.startswith("PT\tAU\t") or (not in_collection and _has_tabbed_header(sample)):
        return read_csv
    if find_message_pattern(sample, require_time=in_collection):
        return read_chat
    return (
        read_csv if not in_collection and (context.settings.delimiter or _has_tabbed_rows(sample)) else None
    )


def _has_tabbed_header(sample: str) -> bool:
    return any(is_multi_column_header(line.split("\t")) for line in sample.split("\n")[:10])


def _has_tabbed_rows(sample: str) -> bool:
    tab_counts = [line.count("\t") for line in sample.split("\n")[:10]][:-1]
    return len(tab_counts) > 2 and min(tab_counts) == max(tab_counts) > 1


def read_lines(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    """Read one document per non-empty line."""
    context.add_note(f"Each line of {name} that is not empty is a document.")
    with open_text(stream, context) as text:
        lines = filter(None, map(str.strip, iterate_lines(text, name, context)))
        for chunk in iterate_chunks([line] for line in lines):
            yield pa.table({"text": convert_values([line for (line,) in chunk])})
