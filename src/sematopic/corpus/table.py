"""The layout of a corpus table, and the metadata that travels with it."""

from dataclasses import asdict, dataclass
from typing import Self

import pandas as pd

from sematopic.corpus.context import format_quoted_list
from sematopic.errors import InputError

# An input column with one of these names is renamed, so that it can be joined to the results.
RESERVED_COLUMNS = frozenset(
    ["id", "text", "date", "cluster", "topic", "subtopic", "probability", "outlier", "typicality"]
)
RENAME_PREFIX = "source_"
_ATTRS_KEY = "sematopic"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents in input order, with notes on how they were read.

    Attributes
    ----------
    table : pandas.DataFrame of shape (n_documents, 3 + n_other_columns)
        `id` (unique str), `text` ("" if blank), `date` (naive UTC or NaT), then the input's other columns.
    notes : tuple of str
        The columns that were chosen, and everything that was skipped or left unused.

    Examples
    --------
    >>> from sematopic.corpus.read import demo_corpus
    >>> list(demo_corpus().table.columns[:3])
    ['id', 'text', 'date']
    """

    table: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True)
class TableMetadata:
    """How a table was read. It is stored in `DataFrame.attrs`, which Parquet preserves."""

    text_columns: tuple[str, ...] = ()
    id_column: str | None = None
    date_column: str | None = None
    day_first: bool | None = None  # None if no date showed the order
    ambiguous_date_column: str | None = None  # the table's column of dates that need `day_first`

    @classmethod
    def from_table(cls, table: pd.DataFrame | None) -> Self:
        """Return the metadata of `table`, or the defaults if it has none."""
        values = {} if table is None else table.attrs.get(_ATTRS_KEY, {})
        return cls(**{**values, "text_columns": tuple(values.get("text_columns", ()))})

    def attach_to(self, table: pd.DataFrame) -> pd.DataFrame:
        """Store this metadata in `table.attrs`, and return `table`."""
        table.attrs[_ATTRS_KEY] = {**asdict(self), "text_columns": list(self.text_columns)}
        return table


def resolve_column(table: pd.DataFrame, name: str, option: str) -> str:
    """Return the column of `table` that the value `name` of `option` refers to, ignoring case and spacing."""
    columns = {column.casefold(): column for column in table.columns}
    key = " ".join(name.split()).casefold()
    for candidate in (key, RENAME_PREFIX + key):
        if candidate in columns:
            return columns[candidate]
    cause = f'There is no column "{name}".'
    raise InputError(
        f"{cause} Give {option} one of {format_quoted_list(table.columns, 40)}.",
        public_message=f"{cause} Correct {option}.",
    )


def resolve_input_column(table: pd.DataFrame, name: str, option: str) -> str:
    """Like `resolve_column`, but also accept the input's own names for the id, text and date columns."""
    metadata = TableMetadata.from_table(table)
    aliases = {metadata.id_column: "id", metadata.date_column: "date"}
    aliases |= dict.fromkeys(metadata.text_columns, "text")
    present = {column.casefold() for column in table.columns}
    for input_name, column in aliases.items():
        if input_name and input_name.casefold() == name.casefold() and name.casefold() not in present:
            return column
    return resolve_column(table, name, option)
