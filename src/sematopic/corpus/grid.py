"""Convert rows of string cells, from a CSV file or a sheet, to Arrow tables."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice

import pyarrow as pa

from sematopic.corpus.context import (
    CHUNK_ROWS,
    CHUNK_SIZE,
    Chunks,
    ReadContext,
    check_column_count,
    format_count,
    format_list,
)
from sematopic.corpus.header_detection import NumberedRow, count_filled_cells, detect_header
from sematopic.corpus.type_conversion import convert_text_cells, deduplicate_names
from sematopic.errors import InputError

_HEAD_ROW_COUNT = 50
_SURPLUS_COLUMN = "extra cells"
_TOTAL_LABEL = re.compile(
    r"(?i)(?:grand |sub-?)?total(?:s|e|es)?|sum|summe|gesamt|totaal|average|итого|合计|总计|合計"
)
_AMOUNT = re.compile(r"[\W\d]*")


def convert_grid(rows: Iterable[NumberedRow], name: str, context: ReadContext) -> Chunks:
    """Yield the rows below the header of the file `name`, in chunks."""
    rows = dropwhile(lambda row: not count_filled_cells(row[1]), rows)
    head = []
    for row in islice(rows, _HEAD_ROW_COUNT + (context.settings.header_row or 0)):
        check_column_count(len(row[1]))
        head.append(row)
    if not head:
        return
    header, last_header_number = detect_header(
        [row for row in head if count_filled_cells(row[1])], name, context
    )
    head = [row for row in head if row[0] > last_header_number]
    examples = [cells for _, cells in head if len(cells) == len(header)]
    body = _align_rows(_skip_totals(chain(head, rows), name, context), header, examples, name, context)
    column_names = deduplicate_names([*header, _SURPLUS_COLUMN])
    for chunk in iterate_chunks(body):
        columns = zip(column_names, [*header, ""], zip(*chunk, strict=True), strict=True)
        yield pa.table(
            {column: convert_text_cells(cells) for column, label, cells in columns if label or any(cells)}
        )


def iterate_chunks(rows: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    """Group `rows` into lists of at most `CHUNK_ROWS` rows and about `CHUNK_SIZE` bytes."""
    rows = iter(rows)
    while True:
        chunk, size = [], 0
        for row in islice(rows, CHUNK_ROWS):
            chunk.append(row)
            if (size := size + sum(map(len, row)) + 8 * len(row)) > CHUNK_SIZE:
                break
        if not chunk:
            return
        yield chunk


def is_totals_row(cells: list[str]) -> bool:
    """Return whether a row is a label such as "Total", followed only by numbers."""
    filled_cells = filter(None, map(str.strip, cells))
    if not _TOTAL_LABEL.fullmatch(next(filled_cells, "").rstrip(": ")):
        return False
    amounts = list(filled_cells)
    return bool(amounts) and all(map(_AMOUNT.fullmatch, amounts))


def _skip_totals(rows: Iterable[NumberedRow], name: str, context: ReadContext) -> Iterator[NumberedRow]:
    """Yield `rows`, except the totals rows at the very end."""
    pending: list[NumberedRow] = []
    for row in rows:
        if is_totals_row(row[1]) or (pending and not count_filled_cells(row[1])):
            pending.append(row)
        else:
            yield from pending
            pending.clear()
            yield row
    if numbers := [number for number, cells in pending if count_filled_cells(cells)]:
        context.add_note(f"Skipped the totals under the table in {name}, on line {format_list(numbers)}.")


def _align_rows(
    rows: Iterable[NumberedRow], header: list[str], examples: list[list[str]], name: str, context: ReadContext
) -> Iterator[list[str]]:
    """Yield the data rows with one cell per header cell, and a last one for any surplus cells.

    `examples` are rows of the right width, which show what each column holds.
    """
    width, skipped_count, short_numbers, long_numbers = len(header), 0, [], []
    column_shapes: list[set[str]] = []
    for number, cells in rows:
        # With one column, a quoted blank is an answer; with several, a row of blanks is spacing.
        if not cells or (width > 1 and (cells == header or not any(map(str.strip, cells)))):
            skipped_count += 1
        elif len(cells) <= width:
            if len(cells) < width:
                short_numbers.append(number)
            yield cells + [""] * (width + 1 - len(cells))
        elif not count_filled_cells(cells[width:]):
            yield [*cells[:width], ""]
        elif any(cell.startswith(" ") and cell.strip() for cell in cells[1:]):  # a sentence, split at a comma
            raise InputError(
                f"Line {number} of {name} has {len(cells)} cells, but the header has {width}. Put double "
                "quotes around a text that contains the delimiter, or override the detection with "
                "--set corpus.delimiter=CHARACTER or --set corpus.header_row=NUMBER."
            )
        else:
            long_numbers.append(number)
            column_shapes = column_shapes or [
                {_compute_shape(example[index]) for example in examples} for index in range(width)
            ]
            # R writes a row number before each row, and no header cell for it.
            has_row_number = not examples and cells[0] == str(len(long_numbers))
            start = 0 if has_row_number else _locate_surplus(cells, column_shapes)
            end = start + len(cells) - width
            yield [*cells[:start], *cells[end:], "; ".join(filter(None, cells[start:end]))]
    if skipped_count:
        context.add_note(
            f"Skipped {format_count(skipped_count, 'row')} of {name}: empty, or a repeat of the header."
        )
    if short_numbers:
        context.add_note(
            f"{name} has fewer cells than its header on line {format_list(short_numbers)}; the missing ones "
            "are read as blank. If a text spans several lines there, put double quotes around it."
        )
    if long_numbers:
        context.add_note(
            f"{name} has extra cells on line {format_list(long_numbers)}. The other cells are aligned with "
            f'the rows of the right width, and any extra text is kept in the column "{_SURPLUS_COLUMN}".'
        )


def _compute_shape(cell: str) -> str:
    """Summarize a cell by its leading character classes and its order of length: "2-s2.0" gives "9-a9:1"."""
    classes = re.sub(r"\d+", "9", re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", cell[:40]))
    return f"{classes[:4]}:{len(cell).bit_length() // 2}"


def _locate_surplus(cells: list[str], column_shapes: list[set[str]]) -> int:
    """Return the start of the run of surplus cells whose removal leaves most cells in a fitting column.

    Ties go to a run of blank cells, then to the last position.
    """
    shapes = list(map(_compute_shape, cells))
    surplus_count = len(cells) - len(column_shapes)
    candidates, gain = [], 0  # `gain` is relative to removing the first cells.
    for start in range(len(column_shapes) + 1):
        candidates.append((gain, not any(cells[start : start + surplus_count]), start))
        if start < len(column_shapes):
            expected = column_shapes[start]
            gain += (shapes[start] in expected) - (shapes[start + surplus_count] in expected)
    return max(candidates)[2]
