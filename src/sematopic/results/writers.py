"""Write tables as CSV, Excel, JSON or Parquet. No text becomes a formula, and every write is atomic."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sematopic.corpus.type_conversion import concatenate_frames, deduplicate_names, format_cell, format_column
from sematopic.errors import InputError
from sematopic.utils.atomic_write import write_atomically

Batches = Iterable[pd.DataFrame]
_FORMULA_PREFIX = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001
_MAX_SHEET_ROWS = 1_048_576
_MAX_CELL_LENGTH = 32_767


def write_tables(tables: Mapping[str, pd.DataFrame], path: Path) -> list[Path]:
    """Write tables in the format of the path's suffix, and return the files.

    A workbook has a sheet for each table, and a JSON file a key for each if there are several. In the other
    formats, several tables go to a file each: out.csv gives out-topics.csv, out-documents.csv and so on.
    """
    suffix = _validate_suffix(path)
    if suffix == ".xlsx":
        with write_atomically(path) as file:
            _write_workbook(tables, file)
        return [path]
    if suffix == ".json" and len(tables) > 1:
        with write_atomically(path) as file:
            for index, (name, table) in enumerate(tables.items()):
                file.write(f"{',' if index else '{'}{json.dumps(name)}: ".encode())
                _write_json([table], file)
            file.write(b"}\n")
        return [path]
    paths = [path.with_stem(f"{path.stem}-{name}") if len(tables) > 1 else path for name in tables]
    with ExitStack() as stack:
        for target, table in zip(paths, tables.values(), strict=True):
            _WRITERS[suffix]([table], stack.enter_context(write_atomically(target)))
    return paths


def write_batches(batches: Batches, path: Path) -> int:
    """Write the `batches` of one table, and return the row count. Only Excel needs them all in memory."""
    suffix, row_count = _validate_suffix(path), 0

    def count_rows() -> Iterator[pd.DataFrame]:
        nonlocal row_count
        for batch in batches:
            row_count += len(batch)
            yield batch

    with write_atomically(path) as file:
        _WRITERS[suffix](count_rows(), file)
    return row_count


def _validate_suffix(path: Path) -> str:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"The format of {path} is not known. End its name in one of {', '.join(_WRITERS)}.")
    return path.suffix.lower()


def _flatten_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with only numbers, booleans, naive dates and strings. A list becomes "a, b, c"."""

    def convert_column(column: pd.Series) -> pd.Series:
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            column = column.dt.tz_convert(None)
        if column.dtype == np.float32:  # A direct cast would write 0.1 as 0.10000000149.
            return column.astype("str").astype(float)
        if column.dtype == object:
            column = pd.Series([_round_list(cell) for cell in column], column.index, object)
        return column if column.dtype.kind in "biufM" else format_column(column)

    names = deduplicate_names(map(str, table.columns))
    return pd.DataFrame(
        {name: convert_column(cells) for name, (_, cells) in zip(names, table.items(), strict=True)}
    )


def _round_list(cell: Any) -> Any:
    if not isinstance(cell, list | tuple | np.ndarray):
        return cell
    return [f"{item:.4g}" if isinstance(item, float | np.floating) else item for item in cell]


def _write_csv(batches: Batches, file: IO[bytes]) -> None:
    def escape_formulas(cells: Any) -> Any:
        return cells.str.replace(_FORMULA_PREFIX, r"'\1", regex=True) if cells.dtype == "str" else cells

    file.write("\ufeff".encode())  # Without a byte-order mark, Excel assumes the local code page.
    for index, batch in enumerate(batches):
        table = _flatten_cells(batch)
        table = pd.DataFrame({name: escape_formulas(cells) for name, cells in table.items()})
        header = list(escape_formulas(table.columns)) if index == 0 else False
        table.to_csv(file, index=False, header=header, lineterminator="\r\n")


def _encode_json_rows(batches: Batches) -> Iterator[bytes]:
    for batch in batches:
        for start in range(0, len(batch), 10_000):
            part = batch[start : start + 10_000]
            text = part.to_json(
                orient="records", lines=True, date_format="iso", force_ascii=False, double_precision=15
            )
            yield from text.encode().splitlines()


def _write_json_lines(batches: Batches, file: IO[bytes]) -> None:
    file.writelines(row + b"\n" for row in _encode_json_rows(batches))


def _write_json(batches: Batches, file: IO[bytes]) -> None:
    file.write(b"[")
    file.writelines(
        (b",\n" if index else b"\n") + row for index, row in enumerate(_encode_json_rows(batches))
    )
    file.write(b"\n]\n")


def _write_parquet(batches: Batches, file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in batches)
    first = next(tables, pa.table({}))
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_workbook(tables: Mapping[str, pd.DataFrame], file: IO[bytes]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        workbook = Workbook(file, {**options, "tmpdir": directory})
        for name, raw_table in tables.items():
            table = _split_long_texts(_flatten_cells(raw_table))
            for part, start in enumerate(range(0, max(len(table), 1), _MAX_SHEET_ROWS - 1), 1):
                title = name[:26] if part == 1 else f"{name[:26]} ({part})"
                _write_sheet(workbook, title, table[start : start + _MAX_SHEET_ROWS - 1])
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_workbook_batches(batches: Batches, file: IO[bytes]) -> None:
    _write_workbook({"documents": concatenate_frames(list(map(_flatten_cells, batches)))}, file)


def _write_sheet(workbook: Any, title: str, table: pd.DataFrame) -> None:
    sheet, bold = workbook.add_worksheet(title), workbook.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), max(len(table.columns) - 1, 0))
    for column_index, (heading, cells) in enumerate(table.items()):
        max_length = 19 if cells.dtype.kind == "M" else max(map(len, format_column(cells[:200])), default=0)
        sheet.set_column(column_index, column_index, min(80, 4 + max(len(str(heading)), max_length)))
        sheet.write_string(0, column_index, heading, bold)
    for row_index, row in enumerate(table.itertuples(index=False, name=None), 1):
        for column_index, value in enumerate(row):
            _write_cell(sheet, row_index, column_index, value)


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    if not isinstance(value, str) and pd.isna(value):
        return
    if isinstance(value, bool | np.bool_):
        sheet.write_boolean(row, column, bool(value))
    elif isinstance(value, datetime) and value.year >= 1900:  # Excel has no earlier dates.
        sheet.write_datetime(row, column, value)
    elif isinstance(value, int | float | np.number) and abs(float(value)) < 1e15:  # Excel keeps 15 digits.
        sheet.write_number(row, column, value)
    elif text := format_cell(value):
        sheet.write_string(row, column, text)


def _split_long_texts(table: pd.DataFrame) -> pd.DataFrame:
    """Continue a text that exceeds Excel's cell limit in further columns: "text (part 2)" and so on."""
    part_length = _MAX_CELL_LENGTH // 2  # Excel counts an emoji as two characters.
    columns = {}
    for name, cells in table.items():
        long_texts = cells[cells.str.len() > part_length].tolist() if cells.dtype == "str" else []
        if not any(len(text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH for text in long_texts):
            columns[name] = cells
            continue
        for part in count(1):
            columns[name if part == 1 else f"{name} (part {part})"] = cells.str.slice(0, part_length)
            cells = cells.str.slice(part_length)
            if (cells == "").all():
                break
    return pd.DataFrame(columns)


_WRITERS: dict[str, Callable[[Batches, IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_workbook_batches,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
