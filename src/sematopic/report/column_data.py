"""The corpus's columns, dictionary-encoded for the report's filters and segment tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sematopic.results.anonymization import group_shared_values, is_title_column
from sematopic.results.view import ResultView
from sematopic.utils.array_types import IntArray
from sematopic.utils.grouping import (
    MAX_VALUE_COUNT,
    factorize_column,
    group_by_value,
    is_category,
    parse_numbers,
)

# A column whose distinct values have more characters in total is stored as text, with the documents.
MAX_DICTIONARY_LENGTH = 200_000


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    """A column as distinct values and one code per row. `values[0]` is "", the blank cell."""

    name: str
    kind: str  # "category", "ordinal", "number", "date" or "text"
    values: list[str]
    codes: IntArray  # (n_rows,), indices into values
    is_segment: bool = False  # whether the Segments view offers it
    bin_names: list[str] | None = None  # the ranges or periods of a "number" or "date" column
    value_bins: IntArray | None = None  # (n_values,), indices into bin_names

    def serialize_rows(self, positions: IntArray) -> dict[str, Any]:
        """Return the column's JSON form for the rows at `positions`. Cells of a "text" column are omitted."""
        header = {"name": self.name, "kind": self.kind, "isTitle": is_title_column(self.name)}
        if self.kind == "text":
            return header
        used_codes, codes = np.unique(np.append(0, self.codes[positions]), return_inverse=True)
        return header | {
            "values": [self.values[code] for code in used_codes],
            "codes": codes[1:].tolist(),
            "isSegment": self.is_segment,
            "binNames": self.bin_names,
            "valueBins": None if self.value_bins is None else self.value_bins[used_codes].tolist(),
        }


def encode_columns(view: ResultView, row_indices: IntArray) -> list[EncodedColumn]:
    """Encode the non-blank columns of `view.table` for `row_indices`, except id, text and date.

    If `view.include_text` is false, columns that could hold free text are dropped.
    """
    encode = _encode_column if view.include_text else _encode_shared_values
    columns = (encode(str(name), column.iloc[row_indices]) for name, column in view.extra_columns.items())
    return [column for column in columns if column is not None]


def _encode_column(name: str, column: pd.Series) -> EncodedColumn | None:
    codes, values = factorize_column(column)
    if not len(values):
        return None
    numbers = parse_numbers(values)
    is_date, is_numeric = pd.api.types.is_datetime64_any_dtype(column), np.isfinite(numbers).all()
    is_segment = is_category(column)
    if not (is_date or is_numeric):
        is_dictionary = len(values) <= MAX_VALUE_COUNT or is_segment
        is_dictionary &= sum(map(len, values)) <= MAX_DICTIONARY_LENGTH
        kind = "category" if is_dictionary else "text"
        return EncodedColumn(name, kind, ["", *values], codes + 1, is_segment and is_dictionary)
    if is_numeric:
        order = np.argsort(numbers, kind="stable")
        values, codes = values[order].str.removesuffix(".0"), np.append(np.argsort(order), -1)[codes]
        if len(values) <= MAX_VALUE_COUNT:
            return EncodedColumn(name, "ordinal", ["", *values], codes + 1, is_segment)
    bins = group_by_value(column)
    value_bins = np.zeros(len(values) + 1, np.int64)
    value_bins[codes + 1] = bins.codes
    kind = "date" if is_date else "number"
    return EncodedColumn(name, kind, ["", *values], codes + 1, is_segment, bins.names, value_bins)


def _encode_shared_values(name: str, column: pd.Series) -> EncodedColumn | None:
    grouping = group_shared_values(column)
    if grouping is None or len(np.unique(grouping.codes)) < 2:
        return None
    values = grouping.names[: grouping.value_count]
    codes = np.where(grouping.codes < len(values), grouping.codes + 1, 0)
    kind = "ordinal" if len(values) <= MAX_VALUE_COUNT or grouping.kind != "value" else "category"
    return EncodedColumn(name, kind, ["", *values], codes, is_segment=True)
