"""Reduce a corpus column to values that many documents share, for outputs that must hold no text."""

import numpy as np
import pandas as pd

from sematopic.corpus.column_names import TITLES, select_by_name
from sematopic.utils.array_types import FloatArray
from sematopic.utils.grouping import (
    Grouping,
    factorize_column,
    group_by_value,
    parse_numbers,
)

MIN_SHARED_COUNT = 5
# A column is free text unless this share of its non-blank cells has a value that MIN_SHARED_COUNT share.
MIN_SHARED_SHARE = 0.8
MAX_DISTINCT_VALUES = 50
MAX_VALUE_LENGTH = 60
# An e-mail address, a sentence of three or more words, or CJK sentence punctuation.
_FREE_TEXT_PATTERN = r"\S@\S|\S\s+\S+\s+\S*[.!?](?:\s|$)|" + "[\u3002\uff0c\uff01\uff1f]"


def group_shared_values(column: pd.Series) -> Grouping | None:
    """Group `column` so that no group name quotes a rare cell. Return None if it could be free text.

    Dates become periods. Numbers that are mostly unique are rounded to two significant digits. Values of
    fewer than MIN_SHARED_COUNT rows are merged into one group.
    """
    codes, values = factorize_column(column)
    if not len(values) or is_title_column(column.name):
        return None
    if pd.api.types.is_datetime64_any_dtype(column):
        return group_by_value(column)
    sizes = np.bincount(codes[codes >= 0])
    is_shared = sizes[sizes >= MIN_SHARED_COUNT].sum() >= MIN_SHARED_SHARE * sizes.sum()
    numbers = parse_numbers(values)
    if np.isfinite(numbers).all():
        if not is_shared:
            column = pd.Series(np.append(_round_to_two_digits(numbers), np.nan)[codes])
        return group_by_value(column, MIN_SHARED_COUNT)
    if (
        not is_shared
        or len(values) > MAX_DISTINCT_VALUES
        or values.str.len().max() > MAX_VALUE_LENGTH
        or values.str.contains(_FREE_TEXT_PATTERN).any()
    ):
        return None
    return group_by_value(column, MIN_SHARED_COUNT, MAX_DISTINCT_VALUES)


def is_title_column(name: object) -> bool:
    """Return whether `name` is a usual name for a column of titles."""
    return bool(select_by_name([str(name)], TITLES))


def _round_to_two_digits(numbers: FloatArray) -> FloatArray:
    return np.array([float(f"{number:.2g}") for number in numbers])
