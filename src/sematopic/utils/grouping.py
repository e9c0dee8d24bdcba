"""Partition documents into a few named groups, by calendar period or by a column's values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sematopic.errors import InputError
from sematopic.utils.array_types import FloatArray, IntArray

MAX_PERIOD_COUNT = 48
MAX_VALUE_COUNT = 20
OTHER_VALUES = "Other values"
# Period name -> (pandas frequency, length in units of that frequency).
PERIODS = {
    "day": ("D", 1),
    "week": ("W", 1),
    "month": ("M", 1),
    "quarter": ("Q", 1),
    "year": ("Y", 1),
    "decade": ("Y", 10),
    "century": ("Y", 100),
}


@dataclass(frozen=True, eq=False)
class Grouping:
    """One group per document. If `has_missing`, the last group holds the documents without a value."""

    kind: str  # a key of PERIODS, "value" or "range"
    names: list[str]
    codes: IntArray  # (n_documents,), indices into names
    has_missing: bool

    @property
    def value_count(self) -> int:
        """The number of groups, not counting the group of missing values."""
        return len(self.names) - self.has_missing


def group_by_period(dates: pd.Series, period: str | None = None) -> Grouping:
    """Group `dates` into every calendar period from the first to the last, including empty periods.

    `period` defaults to the shortest key of PERIODS that gives at most MAX_PERIOD_COUNT groups.
    """
    if period is not None and period not in PERIODS:
        raise InputError(f"There is no period {period!r}. Choose from {', '.join(PERIODS)}.")
    dated = dates.dropna().dt.tz_localize(None)
    for kind in [period] if period else PERIODS:
        frequency, length = PERIODS[kind]
        # Period ordinals count from 1970; decades and centuries count from the year 0.
        origin = 1970 if length > 1 else 0
        first, last = (
            (date.to_period(frequency).ordinal + origin) // length for date in (dated.min(), dated.max())
        )
        if last - first < MAX_PERIOD_COUNT:
            break
    names = [
        f"{step * length}s" if length > 1 else str(pd.Period(ordinal=step, freq=frequency)).partition("/")[0]
        for step in range(first, last + 1)
    ]
    codes = np.full(len(dates), -1)
    codes[dates.notna()] = (dated.dt.to_period(frequency).astype("int64") + origin) // length - first
    return _add_missing_group(kind, names, codes, "No date")


def group_by_value(column: pd.Series, min_count: int = 1, max_value_count: int = MAX_VALUE_COUNT) -> Grouping:
    """Group a column by period, by numeric range, or by its most frequent values.

    A value with fewer than `min_count` rows, or outside the `max_value_count` most frequent, goes to
    OTHER_VALUES.
    """
    if pd.api.types.is_datetime64_any_dtype(column) and column.notna().any():
        return group_by_period(column)
    codes, values = factorize_column(column)
    numbers = parse_numbers(values)
    is_numeric = bool(np.isfinite(numbers).all())
    if is_numeric and len(values) > MAX_VALUE_COUNT:
        return _group_by_range(numbers, codes)
    sizes = np.bincount(codes[codes >= 0], minlength=len(values))
    frequent = np.argsort(-sizes, kind="stable")[:max_value_count]
    kept = sorted(
        frequent[sizes[frequent] >= min_count], key=lambda code: numbers[code] if is_numeric else code
    )
    names = [values[code].removesuffix(".0") if is_numeric else values[code] for code in kept]
    group_indices = np.append(np.full(len(values), len(kept)), -1)
    group_indices[kept] = range(len(kept))
    names += [OTHER_VALUES] * (len(kept) < len(values))
    return _add_missing_group("value", names, group_indices[codes], "Blank")


def is_category(column: pd.Series) -> bool:
    """Return whether `column` can segment the documents: it varies, and is not mostly unique strings."""
    codes, values = factorize_column(column)
    if not codes.any() or not len(values):
        return False
    if pd.api.types.is_datetime64_any_dtype(column) or np.isfinite(parse_numbers(values)).all():
        return True
    return bool(len(values) <= (codes >= 0).sum() / 2)


def factorize_column(column: pd.Series) -> tuple[IntArray, pd.Index]:
    """Return each row's index into the column's sorted, stripped strings (-1 if blank), and those strings."""
    codes, values = pd.factorize(column.astype("str") if column.dtype == object else column)
    strings = values.astype("str").str.strip()
    string_codes, names = pd.factorize(strings.where(strings != ""), sort=True)
    return np.append(string_codes, -1)[codes], pd.Index(names)


def parse_numbers(values: pd.Index) -> FloatArray:
    """Return `values` as floats, with NaN for those that are not numbers."""
    return pd.to_numeric(values.to_series(), errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def _group_by_range(numbers: FloatArray, codes: IntArray) -> Grouping:
    """Group `numbers[codes]` by deciles, merging deciles that have the same lower bound."""
    bounds = np.unique(np.quantile(numbers[codes[codes >= 0]], np.arange(10) / 10, method="lower"))
    range_indices = np.searchsorted(bounds, numbers, side="right") - 1
    names = [
        f"{bound:.6g} to {numbers[range_indices == index].max():.6g}" for index, bound in enumerate(bounds)
    ]
    return _add_missing_group("range", names, np.append(range_indices, -1)[codes], "Blank")


def _add_missing_group(kind: str, names: list[str], codes: IntArray, missing_name: str) -> Grouping:
    has_missing = bool((codes < 0).any())
    codes = np.where(codes < 0, len(names), codes)
    return Grouping(kind, names + [missing_name] * has_missing, codes, has_missing)
