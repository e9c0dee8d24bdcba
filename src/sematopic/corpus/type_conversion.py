"""Convert cells to typed Arrow columns, and concatenate tables whose columns differ.

Readers produce Arrow tables, whose fixed cost per column is far below that of pandas. Only the concatenated
table becomes a DataFrame.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# Only spellings that survive a round trip through a number, so that 007 and 1.50 stay text.
_LOSSLESS_NUMBER = re.compile(
    r"0|-?[1-9]\d{0,14}|-?(?:0\.0{0,3}[1-9]|[1-9]\d{0,8}\.\d{0,5}[1-9]|0\.0{0,3}[1-9]\d{0,9}[1-9])", re.ASCII
)
_FORMULA_LITERAL = re.compile(r'="([^"]*)"')  # Exports write ="007" to stop Excel from converting a cell.
_NULLABLE_DTYPES: dict[Any, Any] = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
_STRING = pa.large_string()


def format_cell(value: Any) -> str:
    """Return `value` as a person would type it, or "" if it is missing."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, list | tuple | np.ndarray) and all(np.isscalar(item) for item in value):
        return ", ".join(map(format_cell, value))
    if isinstance(value, list | tuple | np.ndarray | dict):
        container = value.tolist() if isinstance(value, np.ndarray) else value
        return json.dumps(container, ensure_ascii=False, default=format_cell)
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, date | time) else str(value)


def format_column(column: pd.Series) -> pd.Series:
    """Return `column` as strings, with "" for a missing value."""
    if column.dtype == "str" or pd.api.types.is_integer_dtype(column):
        return column.astype("str").fillna("")
    return to_string_series(map(format_cell, column.tolist())).set_axis(column.index)


def to_string_series(values: Iterable[str]) -> pd.Series:
    return pd.Series(_to_string_array(list(values)), dtype="str")


def _to_string_array(values: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(values, _STRING)
    except UnicodeError:  # JSON can hold a lone surrogate: half of a truncated emoji.
        return _to_string_array(
            [text and text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in values]
        )


def convert_text_cells(cells: Sequence[str]) -> pa.Array:
    """Convert a column of a CSV file or a sheet: to numbers if that is lossless, else to strings."""
    if next(filter(None, cells), "").startswith('="'):
        cells = [match[1] if (match := _FORMULA_LITERAL.fullmatch(cell)) else cell for cell in cells]
    array = _to_string_array([cell or None for cell in cells])
    if not _LOSSLESS_NUMBER.fullmatch(next(filter(None, cells), "")):
        return array
    if not all(map(_LOSSLESS_NUMBER.fullmatch, distinct_cells := set(cells) - {""})):
        return array
    return array.cast(pa.float64() if any("." in cell for cell in distinct_cells) else pa.int64())


def convert_values(values: Sequence[Any]) -> pa.Array:
    """Convert Python values: to their scalar type if they share one, else to strings."""
    types = set(map(type, values)) - {type(None)}
    if types in ({bool}, {int}, {float}, {int, float}, {datetime}):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return _to_string_array([format_cell(value) or None for value in values])


def convert_arrow_array(array: pa.Array) -> pa.Array:
    """Convert any Arrow array to one of the types that `convert_values` returns."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_integer(array.type) and array.type != pa.uint64():
        return array.cast(pa.int64())
    if array.type in (pa.string(), _STRING, pa.string_view()):
        return array.cast(_STRING)
    if array.type in (pa.bool_(), pa.float32(), pa.float64()) or pa.types.is_timestamp(array.type):
        return array
    return convert_values(array.to_pylist())


def convert_to_frame(table: pa.Table) -> pd.DataFrame:
    """Return `table` as a DataFrame whose integer and boolean columns are nullable."""
    frame: pd.DataFrame = table.to_pandas(types_mapper=_NULLABLE_DTYPES.get, use_threads=False)
    return frame


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return column names that are unique ignoring case: blanks are filled in, and repeats numbered."""
    unique_names: dict[str, str] = {}
    copy_numbers: dict[str, int] = {}
    for position, raw_name in enumerate(names, 1):
        name = base_name = " ".join(raw_name.split()) or f"column {position}"
        while name.casefold() in unique_names:
            copy_numbers[base_name] = copy_numbers.get(base_name, 1) + 1
            name = f"{base_name} ({copy_numbers[base_name]})"
        unique_names[name.casefold()] = name
    return list(unique_names.values())


def concatenate_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate rows, matching columns by name. A column whose types conflict becomes strings."""
    columns_by_table = [dict(zip(table.column_names, table.columns, strict=True)) for table in tables]
    merged_columns = {}
    for name in dict.fromkeys(name for columns in columns_by_table for name in columns):
        parts = [columns.get(name) for columns in columns_by_table]
        filled_parts = [part if part is not None and part.null_count < len(part) else None for part in parts]
        types = {part.type for part in filled_parts if part is not None}
        data_type = _find_common_type(types or {next(part.type for part in parts if part is not None)})
        chunks = []
        for table, part in zip(tables, filled_parts, strict=True):
            if part is None:
                chunks.append(pa.nulls(len(table), data_type))
            elif part.type == data_type:
                chunks += part.chunks
            elif data_type == _STRING:
                chunks.append(_to_string_array([format_cell(value) or None for value in part.to_pylist()]))
            else:
                chunks += part.cast(data_type, safe=False).chunks
        merged_columns[name] = pa.chunked_array(chunks, data_type)
    return pa.table(merged_columns)


def _find_common_type(types: set[pa.DataType]) -> pa.DataType:
    if len(types) == 1 and types != {pa.null()}:
        return next(iter(types))
    if types <= {pa.int64(), pa.float32(), pa.float64()}:
        return pa.float64()
    if all(map(pa.types.is_list, types)):
        return pa.list_(pa.float32())
    return pa.timestamp("us") if all(map(pa.types.is_timestamp, types)) else _STRING


def concatenate_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate DataFrames by the rules of `concatenate_tables`."""
    tables = [pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for frame in frames]
    return convert_to_frame(concatenate_tables(tables))
