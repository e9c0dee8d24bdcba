"""Extract the inputs of a fit from a corpus table: texts, embeddings, categories and segments."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.table import resolve_column
from sematopic.corpus.type_conversion import format_column
from sematopic.errors import InputError
from sematopic.schema.documents import Documents, validate_documents

_MAX_SEGMENT_COLUMNS = 20
_MAX_SEGMENT_VALUES = 50
_MIN_ROWS_PER_SEGMENT_VALUE = 5
_SEPARATORS_TO_SPACES = str.maketrans("[](){},;", " " * 8)


def build_documents(table: pd.DataFrame, settings: CorpusSettings) -> Documents:
    """Return the validated input of a fit on the corpus `table`."""
    return validate_documents(
        table["text"],
        table["id"],
        table["date"] if table["date"].notna().any() else None,
        get_embeddings(table, settings),
        get_categories(table, settings),
        find_segments(table, settings) or None,
    )


def get_categories(table: pd.DataFrame, settings: CorpusSettings) -> list[str | None] | None:
    """Return the values of `settings.category_column`, with None for a blank cell; None if it is unset."""
    if not settings.category_column:
        return None
    column = table[resolve_column(table, settings.category_column, "corpus.category_column")]
    return [value or None for value in format_column(column).str.strip().tolist()]


def get_embeddings(table: pd.DataFrame, settings: CorpusSettings) -> NDArray[np.float32] | None:
    """Return `settings.embedding_column` with shape (n_rows, n_dimensions); None if it is unset.

    A row with a blank text needs no embedding, and gets zeros if it has none.
    """
    if not settings.embedding_column:
        return None
    name = resolve_column(table, settings.embedding_column, "corpus.embedding_column")
    vectors = parse_embedding_column(table[name]).tolist()
    widths = np.array([0 if vector is None else len(vector) for vector in vectors])
    width = int(np.bincount(widths[widths > 0], minlength=1).argmax())  # the most common
    is_invalid = (widths != width) & ((widths > 0) | (table["text"] != "").to_numpy())
    if is_invalid.any() or width < 2:
        index = int(is_invalid.argmax())
        raise InputError(
            f'Row {index + 1} has {widths[index]} numbers in "{name}", where {max(width, 2)} are expected. '
            "Give every document an embedding from the same encoder, or unset corpus.embedding_column."
        )
    zeros = np.zeros(width, np.float32)
    return np.stack([zeros if vector is None else vector for vector in vectors])


def parse_embedding_column(column: pd.Series) -> pd.Series:
    """Return a column of float32 vectors, None where blank, from lists or from text such as "[0.1, 0.2]"."""
    vectors = np.empty(len(column), object)
    for index, cell in enumerate(column.tolist()):
        try:
            vectors[index] = _parse_vector(cell)
        except TypeError, ValueError:
            raise InputError(
                f'Row {index + 1} of "{column.name}" is not a list of finite numbers. '
                "Correct it, or name another column with --set corpus.embedding_column=NAME."
            ) from None
    return pd.Series(vectors, column.index, object, column.name)


def _parse_vector(cell: Any) -> NDArray[np.float32] | None:
    if isinstance(cell, str):
        cell = cell.translate(_SEPARATORS_TO_SPACES).split()
    elif pd.api.types.is_scalar(cell) and pd.isna(cell):
        return None
    vector = np.asarray(cell, np.float32)
    if vector.ndim != 1 or not np.isfinite(vector).all():
        raise ValueError
    return vector if vector.size else None


def find_segments(table: pd.DataFrame, settings: CorpusSettings) -> dict[str, list[str]]:
    """Return the first 20 other columns with 2 to 50 values that average 5 rows or more each.

    Dates are left out, and so is the source file's name: both only restate when a document arrived.
    """
    segments: dict[str, list[str]] = {}
    excluded = {"id", "text", "date", "file", (settings.embedding_column or "").casefold()}
    for name, column in table.items():
        if str(name).casefold() in excluded or column.dtype.kind == "M" or column.dtype == object:
            continue
        if 2 <= column.nunique() <= min(_MAX_SEGMENT_VALUES, column.count() / _MIN_ROWS_PER_SEGMENT_VALUE):
            segments[str(name)] = format_column(column).tolist()
        if len(segments) == _MAX_SEGMENT_COLUMNS:
            break
    return segments
