"""The join of a model's documents with the other columns of the corpus."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sematopic.errors import InputError
from sematopic.utils.array_types import IntArray
from sematopic.utils.grouping import OTHER_VALUES, Grouping, factorize_column, group_by_value

_LEVELS = ("cluster", "topic", "subtopic")
_MAX_VALUE_COUNT = 500


@dataclass(frozen=True, eq=False)
class DocumentTable:
    """The documents that count towards a group's size, with their dates and other columns."""

    group_ids: IntArray  # (n_groups,) sorted permanent ids
    labels: IntArray  # (n_documents,) indices into `group_ids`
    dates: pd.Series | None  # (n_documents,)
    columns: pd.DataFrame  # (n_documents, n_columns), without the id

    @classmethod
    def from_frames(cls, documents: pd.DataFrame, table: pd.DataFrame | None, level: str) -> DocumentTable:
        """Join `documents` (`documents_`) with `table` by id, or by position if `table` has no `id`.

        Outliers and documents without a group are left out.
        """
        if level not in _LEVELS:
            raise InputError(f"There is no level {level!r}. Choose from {', '.join(_LEVELS)}.")
        documents = documents.reset_index(drop=True)
        columns = (
            pd.DataFrame(index=documents.index) if table is None else _align_rows(table, documents["id"])
        )
        dates = documents.get("date")
        if dates is None and "date" in columns:
            dates = pd.to_datetime(columns["date"], errors="coerce", utc=True, format="ISO8601")
        is_counted = ((documents[level] >= 0) & ~documents["outlier"]).to_numpy()
        group_ids = np.unique(documents[level][documents[level] >= 0])
        return cls(
            group_ids,
            np.searchsorted(group_ids, documents[level][is_counted]),
            None if dates is None else dates[is_counted].reset_index(drop=True),
            columns[is_counted].reset_index(drop=True),
        )

    def require_dates(self) -> pd.Series:
        """Return the dates, or raise `InputError` if no document has one."""
        if self.dates is None or self.dates.isna().all():
            raise InputError(
                "The documents have no dates. Fit with dates=, or set corpus.date_column in a workspace."
            )
        return self.dates

    def group_column(self, name: str) -> Grouping:
        """Group a column by period, by numeric range, or by each of its values."""
        if name not in self.columns:
            known_names = ", ".join(map(str, self.columns))
            raise InputError(f"The table has no column {name!r}. Choose from: {known_names}.")
        grouping = group_by_value(self.columns[name])
        if OTHER_VALUES not in grouping.names:
            return grouping
        codes, values = factorize_column(self.columns[name])
        if len(values) > _MAX_VALUE_COUNT:
            return grouping
        missing_names = grouping.names[grouping.value_count :]
        codes = np.where(codes < 0, len(values), codes)
        return Grouping(grouping.kind, [*values, *missing_names], codes, grouping.has_missing)


def _align_rows(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Return a row of `table` for each of `ids`; blank if `table` lacks the id."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Got a {type(table).__name__} as table. Pass a pandas DataFrame with an id column.")
    if "id" not in table:
        if len(table) != len(ids):
            raise InputError(
                f"The table has no column 'id', and has {len(table)} rows for {len(ids)} documents. "
                "Name its id column 'id', or pass one row per document."
            )
        return table.reset_index(drop=True)
    table_ids, document_ids = (
        pd.Index(values.astype("str").str.removesuffix(".0")) for values in (table["id"], ids)
    )
    indexed = table.drop(columns="id").set_axis(table_ids)[~table_ids.duplicated(keep="last")]
    if (indexed.index.get_indexer(document_ids) < 0).all():
        raise InputError("No id in the table is the id of a document. Pass the ids that the model was given.")
    return indexed.reindex(document_ids).reset_index(drop=True)
