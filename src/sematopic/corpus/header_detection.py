"""Locate the header among the first rows of a CSV file or a sheet."""

import re
from collections.abc import Sequence
from itertools import chain, repeat

from sematopic.corpus.column_names import compact_name, is_known_name
from sematopic.corpus.context import ReadContext, format_quoted_list
from sematopic.errors import InputError

NumberedRow = tuple[int, list[str]]  # the row's 1-based number in its file, and its cells
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/T+Z-]*(?:[AP]M)?")
_DATE_PREFIX = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d")
_MAX_INSPECTED_CELLS = 100
_REMEDY = "To choose the header, use --set corpus.header_row=NUMBER (0 for none)."


def count_filled_cells(cells: Sequence[str]) -> int:
    return len(list(filter(str.strip, cells)))


def is_multi_column_header(cells: Sequence[str]) -> bool:
    """Return whether a row has several cells, of which one is a known column name."""
    return count_filled_cells(cells) > 1 and any(map(is_known_name, cells[:_MAX_INSPECTED_CELLS]))


def detect_header(head: list[NumberedRow], name: str, context: ReadContext) -> tuple[list[str], int]:
    """Return the column names ("" if unnamed), and the number of the last row before the data.

    `head` holds the first non-empty rows of the file `name`.
    """
    rows = [cells for _, cells in head]
    width = max(map(len, rows))
    header_row = context.settings.header_row
    if header_row is None:
        index, is_header = _find_table_start(rows)
        if index:
            titles = format_quoted_list(" ".join(cells).strip() for cells in rows[:index])
            context.add_note(f"Skipped the rows above the table in {name}: {titles}. {_REMEDY}")
        if not is_header:
            context.add_note(f"{name} seems to have no header, so its first row is a document. {_REMEDY}")
            return [""] * width, head[index][0] - 1
        if width == 1 and not is_known_name(rows[index][0]):
            context.add_note(
                f"{format_quoted_list(rows[index])} is read as the header of {name}, not as a document. "
                + _REMEDY
            )
    elif header_row == 0:
        return [""] * width, 0
    elif (index := next((i for i, (number, _) in enumerate(head) if number == header_row), -1)) < 0:
        raise InputError(f"Row {header_row} of {name} is empty. Give --set corpus.header_row another number.")
    header = rows[index]
    extra_count = _count_extra_header_rows(header, rows[index + 1 :])
    for number, cells in head[index + 1 : index + 1 + extra_count]:
        context.add_note(f"Row {number} of {name} describes the columns, so it is not a document.")
        # SurveyMonkey names the parts of a question in its second row. Older Qualtrics exports have V1, V2,
        # ... in the first row, and the names in the second.
        header = [
            upper if upper and not re.fullmatch(r"V\d+", upper) else lower
            for upper, lower in zip(header, chain(cells, repeat("")), strict=False)
        ]
    return header, head[index + extra_count][0]


def _find_table_start(rows: list[list[str]]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    filled_counts = list(map(count_filled_cells, rows))
    if max(filled_counts) == 1:
        return _find_single_column_start([next(filter(str.strip, row)).strip() for row in rows])
    if len(rows[0]) == 2 and not rows[0][0]:  # one column beside pandas's unnamed index
        return 0, True
    median_count = sorted(filled_counts)[len(rows) // 2]
    is_after_data = False
    for index, (row, filled_count) in enumerate(zip(rows, filled_counts, strict=True)):
        known_count = sum(map(is_known_name, row[:_MAX_INSPECTED_CELLS])) if filled_count > 1 else 0
        other_rows = [other for other in rows if other != row]
        is_full = filled_count >= max(2, median_count)
        # A title such as "Date, 3 May 2024" has a known name too, but a value beside it, or fewer cells.
        if known_count and not _is_data_row(row[:2], [] if known_count > 1 else other_rows):
            if (
                known_count > 1
                or is_full
                or not any(map(is_multi_column_header, rows[index + 1 : index + 2]))
            ):
                return index, True
        elif is_full and not is_after_data and not _is_data_row(row, other_rows):
            return index, True
        is_after_data |= is_full
    # A header can leave some columns unnamed.
    index = next((i for i, count in enumerate(filled_counts) if count > max(1, median_count / 2)), 0)
    return (0, False) if _is_data_row(rows[index], rows[index + 1 :]) else (index, True)


def _is_data_row(row: list[str], other_rows: list[list[str]]) -> bool:
    """Return whether `row` has a number or a date or, under 4 cells, a sentence or a value that recurs."""
    return any(map(_NUMBER_OR_DATE.fullmatch, row)) or any(
        (len(cell.split()) > 7 and "?" not in cell)
        or any(other[index : index + 1] == [cell] for other in other_rows)
        for index, cell in enumerate(row)
        if cell.strip() and len(row) < 4
    )


def _find_single_column_start(cells: list[str]) -> tuple[int, bool]:
    if known_indices := [index for index, cell in enumerate(cells[:5]) if is_known_name(cell)]:
        return known_indices[0], True
    first, rest = cells[0], cells[1:]
    is_question = first.endswith(("?", ":")) and sum(cell.endswith("?") for cell in rest) < len(rest) / 10
    median_length = sorted(map(len, cells))[len(cells) // 2]
    is_name = len(first.split()) <= 2 and first[-1].isalnum() and len(first) < median_length / 2
    return 0, is_question or (is_name and first not in rest)


def _count_extra_header_rows(header: list[str], rows: list[list[str]]) -> int:
    """Return how many of the `rows` below `header` are a survey tool's further header rows: 0, 1 or 2."""
    for count, cells in enumerate(rows[:2], 1):
        if any(re.match(r"""\{["']ImportId""", cell) for cell in cells[:_MAX_INSPECTED_CELLS]):
            return count  # Qualtrics's last header row
    return int(bool(rows) and _is_label_row(header, rows[0], rows[1:]))


def _is_label_row(header: list[str], cells: list[str], later_rows: list[list[str]]) -> bool:
    """Return whether `cells`, the row below `header`, holds labels and not a response.

    In any interface language, such a row has words or blanks where every response has a date or a number.
    """
    if not cells[0].strip() and ("Open-Ended Response" in cells or "Response" in cells):
        return True
    if any(map(_NUMBER_OR_DATE.fullmatch, cells[:3])) or any(map(_DATE_PREFIX.match, cells)):
        return False
    # A ticked checkbox repeats its column's name too, but not in the first column.
    repeats_name = [
        compact_name(upper) == compact_name(lower) != ""
        for upper, lower in zip(header[:20], cells, strict=False)
    ]
    if repeats_name[0] and sum(repeats_name) >= 2:
        return True
    typed_columns = [
        (cell.strip(), values[0])
        for cell, *values in zip(cells[:20], *later_rows, strict=False)
        if values and all(map(_NUMBER_OR_DATE.fullmatch, values))
    ]
    labels = [label for label, _ in typed_columns]
    if not any(_DATE_PREFIX.match(value) for _, value in typed_columns):
        return False
    if not any(labels):
        return len(labels) >= 3 and not cells[0].strip()
    is_word = [
        (len(label) > 3 and not any(map(str.isdigit, label))) or not label.isascii() for label in labels
    ]
    return len(set(labels)) >= 2 and sum(is_word) >= max(2, len(labels) / 2)
