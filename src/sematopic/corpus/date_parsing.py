"""Parse dates in their common spellings to naive UTC."""

import re
from datetime import UTC, datetime
from typing import Final

import pandas as pd
from dateutil import parser

from sematopic.corpus.context import ReadContext, format_count, format_quoted_list
from sematopic.corpus.type_conversion import format_column
from sematopic.errors import InputError

DATE_DTYPE: Final = "datetime64[us]"
_NUMERIC_DATE = r"^(?:[A-Za-z]{3,9},? )?(\d\d?)[/. -] ?(\d\d?)[/. -] ?(\d{4}|\d\d)\b,?"
_VECTORIZED_FORMATS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%d/%b/%y %I:%M %p")
# An abbreviation is not an IANA key. Those with several common meanings, such as IST, are left out.
_UTC_OFFSET_HOURS = {
    **{"UT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10},
    **{"AKST": -9, "AKDT": -8, "BRT": -3, "SAST": 2, "MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_SERIAL_RANGES = (  # (minimum, maximum, unit, origin) of the numbers that denote dates
    (20_000, 70_000, "D", "1899-12-30"),
    (1e8, 5e9, "s", "unix"),
    (1e11, 5e12, "ms", "unix"),
    (1e14, 5e15, "us", "unix"),
    (1e17, 5e18, "ns", "unix"),
)
_REWRITES = (  # (pattern, replacement), in order
    ("[\u00a0\u202f]", " "),
    (r"^(\d{4})\.0$", r"\1"),  # a year in a float column
    (r"^(\d{4})(?:/(\d\d))?/{2,3}[^/]*$", r"\1-\2"),  # RIS: 2015/// and 2015/03//
    (r"^(\d{4})-$", r"\1"),
    (r"^(\d{4}) ?[/.年년] ?(\d\d?) ?[/.月월] ?(\d\d?)[日일/]?", r"\1-\2-\3"),
    (r"^(\d{4} [A-Z][a-z]{2})(?: \d\d?)?-\w+(?: \w+)?$", r"\1"),  # 2020 Jan-Feb
    (r"^(\d{4}) (?:Spring|Summer|Autumn|Fall|Winter).*", r"\1"),
    (r"(?i) ?([ap])\. ?m\.", r" \1m"),
    (r" \([A-Za-z ]+ Time\)$", ""),  # JavaScript repeats the offset in words.
    (r"(?:GMT|UTC)([+-]\d)", r"\1"),  # dateutil follows POSIX, where GMT+1 is an hour behind GMT.
)
_MAX_INVALID_SHARE = 0.1


class AmbiguousDatesError(InputError):
    """The dates do not show whether the day or the month comes first."""


def parse_date_column(column: pd.Series, context: ReadContext) -> pd.Series | None:
    """Return the dates in `column`, and record their day/month order in `context`.

    If they are ambiguous or mostly invalid, return None for a detected column, and raise for a named one.
    """
    if column.dtype.kind == "M":
        return _mask_out_of_range(pd.to_datetime(column, utc=True).dt.tz_localize(None).astype(DATE_DTYPE))
    cells = format_column(column).str.strip()
    try:
        if context.settings.day_first is None:
            context.day_first = detect_day_first(cells, context.day_first)
        dates = parse_dates(cells, bool(context.day_first))
        invalid = cells[dates.isna() & (cells != "")]
        max_invalid_count = max(_MAX_INVALID_SHARE * (cells != "").sum(), 1) if dates.notna().any() else 0
        if len(invalid) > max_invalid_count:
            remedy = "Write dates as 2024-01-31 and time zones as +05:30, or give another --date-column."
            raise InputError(
                f"it holds {format_quoted_list(invalid.unique(), 3)}. {remedy}",
                public_message=f"it has {format_count(len(invalid), 'invalid cell')}. {remedy}",
            )
    except InputError as error:
        if context.settings.date_column:
            cause = f'The dates in "{column.name}" cannot be used:'
            raise InputError(f"{cause} {error}", public_message=f"{cause} {error.public_message}") from None
        context.has_ambiguous_dates |= isinstance(error, AmbiguousDatesError)
        context.add_note(f'The dates in "{column.name}" are left unused: {error}')
        return None
    if len(invalid):
        context.add_note(
            f'"{column.name}" is not a date, or has an unknown time zone, in '
            f"{format_count(len(invalid), 'row')}, left undated: {format_quoted_list(invalid.unique(), 3)}."
        )
    return dates


def detect_day_first(cells: pd.Series, default: bool | None) -> bool | None:
    """Return whether the day precedes the month in `cells`, or `default` if they do not show it."""
    fields = _extract_leading_fields(cells)
    day_first_rows = fields.index[(fields[0] > 12) & (fields[1] <= 12)]
    month_first_rows = fields.index[(fields[1] > 12) & (fields[0] <= 12)]
    ambiguous_rows = fields.index[(fields.max(axis=1) <= 12) & (fields[0] != fields[1])]
    if day_first_rows.empty != month_first_rows.empty:
        return month_first_rows.empty
    if ambiguous_rows.empty or (day_first_rows.empty and default is not None):
        return default
    # No locale writes month.day.year.
    if day_first_rows.empty and cells[ambiguous_rows].str.match(r"\d+\. ?\d+\.").all():
        return True
    examples = (
        f' ("{cells[day_first_rows[0]]}" has the day first, "{cells[month_first_rows[0]]}" the month)'
        if len(day_first_rows)
        else ""
    )
    remedy = "Specify which with --set corpus.day_first=true or --set corpus.day_first=false."
    raise AmbiguousDatesError(
        f'"{cells[ambiguous_rows[0]]}" could have the day or the month first{examples}. {remedy}',
        public_message=f"they could have the day or the month first. {remedy}",
    )


def parse_dates(cells: pd.Series, day_first: bool) -> pd.Series:
    """Parse strings to dates, NaT where invalid. A date that is valid in only one order is read in that."""
    codes, unique_cells = pd.factorize(cells)
    texts = _rewrite_year_first(pd.Series(unique_cells, dtype="str"), day_first)
    dates = pd.Series(pd.NaT, texts.index, DATE_DTYPE)
    numbers = texts[texts.str.fullmatch(r"\d{5,19}(?:\.\d+)?|\d\.\d+[eE]\+?\d\d?")].astype(float)
    for minimum, maximum, unit, origin in _SERIAL_RANGES:
        if len(serials := numbers[numbers.between(minimum, maximum)]):
            parsed = pd.to_datetime(serials, unit=unit, origin=origin)  # type: ignore[call-overload]
            dates[serials.index] = parsed.dt.round("s").astype(DATE_DTYPE)
    pending = texts[dates.isna() & texts.str.contains(r"\d") & (texts.str.len() < 60)]
    for date_format in _VECTORIZED_FORMATS:
        parsed = pd.to_datetime(pending, format=date_format, errors="coerce", utc=True)
        dates[pending.index] = parsed.dt.tz_localize(None).astype(DATE_DTYPE)
        pending = pending[parsed.isna()]
    dates[pending.index] = pd.Series(list(map(_parse_free_form, pending.tolist())), pending.index, DATE_DTYPE)
    return _mask_out_of_range(dates).take(codes).set_axis(cells.index)


def _mask_out_of_range(dates: pd.Series) -> pd.Series:
    """Replace sentinels such as 0001-01-01 and 9999-12-31 with NaT."""
    return dates.where(dates.dt.year.between(1400, 2200))


def _extract_leading_fields(cells: pd.Series) -> pd.DataFrame:
    """Return, as columns 0 and 1, the first two numbers of each numeric date that ends with its year."""
    numeric = cells[cells.str.match(_NUMERIC_DATE)]
    pattern = f"{_NUMERIC_DATE}(?s:.*)"
    fields = {index: numeric.str.replace(pattern, rf"\{index + 1}", regex=True) for index in (0, 1)}
    return pd.DataFrame(fields).astype(int)


def _rewrite_year_first(texts: pd.Series, day_first: bool) -> pd.Series:
    """Rewrite numeric dates as year-month-day, so that no parser has to guess the order."""
    fields = _extract_leading_fields(texts)
    is_day_first = (fields[0] > 12) | ((fields[1] <= 12) & day_first)
    for mask, replacement in ((is_day_first, r"\3-\2-\1"), (~is_day_first, r"\3-\1-\2")):
        rows = fields.index[mask]
        rewritten = texts[rows].str.replace(_NUMERIC_DATE, replacement, regex=True)
        rewritten = rewritten.str.replace(r"^([0-6]\d)-", r"20\1-", regex=True)
        texts[rows] = rewritten.str.replace(r"^([7-9]\d)-", r"19\1-", regex=True)
    is_irregular = ~texts.str.fullmatch(r"\d{4}-\d\d-\d\d[T\d :.+Z-]*")
    irregular = texts[is_irregular]
    for pattern, replacement in _REWRITES:
        irregular = irregular.str.replace(pattern, replacement, regex=True)
    return texts.mask(is_irregular, irregular)


def _get_utc_offset(abbreviation: str | None, seconds: int | None) -> int:
    """Return a time zone's offset in seconds. Raise KeyError for an unknown abbreviation without one."""
    if seconds is not None or abbreviation is None:
        return seconds or 0
    return int(3600 * _UTC_OFFSET_HOURS[abbreviation])


def _parse_free_form(text: str) -> datetime | None:
    # dateutil would read 2024-13-01 as 13 January, and a bare number as a day or a year.
    if re.fullmatch(r"[-\d.,]+|\d{4}-(?:1[3-9]|[2-9]\d)-.*", text):
        return None
    try:
        # The default's year is out of range, so that a date without a year is rejected.
        parsed: datetime = parser.parse(text, default=datetime(4, 1, 1), tzinfos=_get_utc_offset)
        return parsed.astimezone(UTC).replace(tzinfo=None)
    except ValueError, OverflowError, KeyError:
        return None
