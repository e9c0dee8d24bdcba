"""Read a corpus from a file, a directory, a glob, a URL or a database."""

from collections import Counter
from collections.abc import Iterator
from importlib.resources import as_file, files
from math import inf
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.appending import append_batch
from sematopic.corpus.column_detection import choose_columns
from sematopic.corpus.context import (
    CHUNK_ROWS,
    Chunks,
    ReadContext,
    check_column_count,
    format_quoted_list,
    translate_read_errors,
)
from sematopic.corpus.model_inputs import build_documents, get_categories, get_embeddings
from sematopic.corpus.readers.registry import read_chunks
from sematopic.corpus.selection import select_documents
from sematopic.corpus.standardization import standardize_table
from sematopic.corpus.table import Corpus, TableMetadata
from sematopic.corpus.type_conversion import concatenate_tables, convert_to_frame, format_column
from sematopic.errors import InputError
from sematopic.utils.memory import release_free_memory

__all__ = [
    "Corpus",
    "append_batch",
    "build_documents",
    "demo_corpus",
    "get_categories",
    "get_embeddings",
    "read_corpus",
    "select_documents",
    "stream_corpus",
]

_DEFAULT_SETTINGS = CorpusSettings()


def read_corpus(
    source: str | Path,
    settings: CorpusSettings = _DEFAULT_SETTINGS,
    *,
    earlier: pd.DataFrame | None = None,
    select: bool = True,
) -> Corpus:
    """Read all documents of a source.

    Parameters
    ----------
    source : str or Path
        A file, directory, glob or fsspec URL; with `settings.query`, a SQLAlchemy URL.
    settings : CorpusSettings, optional
        Overrides of what is otherwise detected, such as the columns and the delimiter, and the size limits.
    earlier : pandas.DataFrame, optional
        The corpus table that the result will be appended to. Its choice of columns and its day/month order
        apply where they fit, since a small batch may not show them.
    select : bool, default True
        Whether to apply `settings.filter` and `settings.window`. To append, pass False, and call
        `select_documents` on the merged corpus.

    Returns
    -------
    Corpus
        A table of shape (n_documents, 3 + n_other_columns), and notes on how it was read.

    Raises
    ------
    InputError
        If the source is missing, incomplete, ambiguous or over a limit.

    Examples
    --------
    >>> corpus = read_corpus("answers.csv", CorpusSettings(text_columns=["Comment"]))
    >>> texts = corpus.table["text"]
    """
    metadata = TableMetadata.from_table(earlier)
    context = ReadContext(settings, metadata.day_first)
    chunks, row_count, byte_count = [], 0, 0
    with translate_read_errors(str(source)):
        for chunk in read_chunks(str(source), context):
            chunks.append(chunk)
            context.check_document_count(row_count := row_count + len(chunk))
            context.check_corpus_size(byte_count := byte_count + chunk.get_total_buffer_size())
        frame = convert_to_frame(_concatenate_chunks(chunks, source))
    chunks.clear()
    table = standardize_table(frame, choose_columns(frame, context, metadata), Counter(), context)
    del frame
    release_free_memory()
    corpus = Corpus(table, tuple(context.notes))
    return select_documents(corpus, settings) if select else corpus


def stream_corpus(source: str | Path, settings: CorpusSettings, rows: int) -> Iterator[Corpus]:
    """Read a source of any length in batches.

    The first rows decide the columns. The other columns are strings, so that all batches have the same
    dtypes. The filter, the window and the limits on the corpus's size do not apply.

    Parameters
    ----------
    source : str or Path
        As for `read_corpus`.
    settings : CorpusSettings
        As for `read_corpus`.
    rows : int
        The number of documents per batch.

    Yields
    ------
    Corpus
        A batch, with the notes that are new since the previous one.

    Examples
    --------
    >>> for batch in stream_corpus("tickets.jsonl", CorpusSettings(), rows=10_000):
    ...     assignments = model.assign(batch.table["text"])
    """
    context = ReadContext(settings.model_copy(update={"max_corpus_mb": inf, "max_documents": inf}))
    id_counts: Counter[str] = Counter()
    input_columns: list[str] = []
    output_columns: list[str] = []
    note_count = 0
    for frame in map(convert_to_frame, _regroup_chunks(source, context, rows)):
        if not input_columns:
            input_columns, roles = list(frame.columns), choose_columns(frame, context, TableMetadata())
        if late_columns := [name for name in frame.columns if name not in input_columns]:
            context.add_note(
                f"Left out {format_quoted_list(late_columns)}: the first rows have no such column."
            )
        strings = {
            name: column
            if context.is_embedding_column(str(name))
            else format_column(column).replace("", None)
            for name, column in frame.reindex(columns=input_columns).items()
        }
        table = standardize_table(pd.DataFrame(strings), roles, id_counts, context)
        output_columns = output_columns or list(table.columns)
        for start in range(0, len(table), rows):
            batch = table[start : start + rows].reindex(columns=output_columns).reset_index(drop=True)
            yield Corpus(batch, tuple(context.notes)[note_count:])
            note_count = len(context.notes)


def demo_corpus() -> Corpus:
    """Load the demo: model-written support tickets of a fictional online grocer.

    Returns
    -------
    Corpus
        Half a year of tickets, with the columns `id`, `text`, `date`, `product`, `channel` and `rating`.

    Examples
    --------
    >>> model = SemaTopic().fit(demo_corpus().table["text"])
    """
    with as_file(files("sematopic.corpus") / "assets" / "demo_tickets.csv") as path:
        table = read_corpus(path, CorpusSettings(encoding="utf-8")).table
    note = f"This is the demo: {len(table)} model-written support tickets of a fictional online grocer."
    return Corpus(table, (note,))


def _concatenate_chunks(chunks: list[pa.Table], source: str | Path) -> pa.Table:
    if not any(map(len, chunks)):
        raise InputError(f"{source} holds no documents. Check that the export is complete.")
    check_column_count(len({name for chunk in chunks for name in chunk.column_names}))
    return concatenate_tables(chunks)


def _regroup_chunks(source: str | Path, context: ReadContext, batch_size: int) -> Chunks:
    """Yield tables whose length is a multiple of `batch_size`, and enough to detect the columns from."""
    pending: list[pa.Table] = []
    row_count = 0
    with translate_read_errors(str(source)):
        for chunk in read_chunks(str(source), context):
            # Stay one chunk behind, so that the last table is yielded after the reader's final checks.
            if row_count >= max(batch_size, CHUNK_ROWS):
                table = _concatenate_chunks(pending, source)
                yield table[: row_count - row_count % batch_size]
                pending, row_count = [table[row_count - row_count % batch_size :]], row_count % batch_size
            pending.append(chunk)
            row_count += len(chunk)
        table = _concatenate_chunks(pending, source)
    yield table
