"""Read CSV and other delimiter-separated files."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from sematopic.corpus.column_names import is_known_name
from sematopic.corpus.context import Chunks, ReadContext
from sematopic.corpus.grid import convert_grid, is_totals_row
from sematopic.corpus.header_detection import NumberedRow
from sematopic.corpus.sources import iterate_lines, open_text
from sematopic.errors import InputError

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\uffff"  # a noncharacter, for a file of one column
_QUOTED_CELL = re.compile(rf'(?<![^{_DELIMITERS}\n])"((?:[^"]++|"")*+)(?:"|\Z)')
_PUNCTUATION = re.compile(r"[,;|] (?=\S)|(?<=\d),(?=\d{3}\b)")  # a mark before a space, or within a number
_SAMPLE_SIZE = 8_000
_MAX_FIELD_SIZE = 2**31 - 1


def read_csv(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    previous_limit = csv.field_size_limit(min(_MAX_FIELD_SIZE, max(context.max_document_length, 2**17)))
    try:
        with open_text(stream, context) as text:
            sample = text.read(_SAMPLE_SIZE) + text.readline(10 * _SAMPLE_SIZE)
            declaration = re.match(r'"?sep=(.)"?\n', sample)  # Excel's way to declare the delimiter
            dialect = _sniff_dialect(sample, context.settings.delimiter or (declaration and declaration[1]))
            # Tab-separated files and plain lists are often written without any quoting.
            if dialect["delimiter"] in ("\t", _NO_DELIMITER) and not _is_well_quoted(
                text, dialect, name, context
            ):
                context.add_note(
                    f"The double quotes in {name} do not enclose cells, so they are read as text."
                )
                dialect["quoting"] = csv.QUOTE_NONE
            rows = _parse_rows(text, dialect, name, context)
            yield from convert_grid(islice(rows, bool(declaration), None), name, context)
    finally:
        csv.field_size_limit(previous_limit)


def _sniff_dialect(sample: str, delimiter: str | None) -> dict[str, Any]:
    """Return the options of `csv.reader`, from CleverCSV.

    Free text is full of commas, so the candidates are the delimiters in the header or, without a
    recognizable header, those in the first lines that are not punctuation.
    """
    from clevercsv import Sniffer

    unquoted = _QUOTED_CELL.sub(lambda cell: re.sub(f"[{_DELIMITERS}\n]", "_", cell[1]).strip(), sample)
    lines = list(islice(filter(str.strip, unquoted.split("\n")), 10))
    header = max(filter(_count_known_names, lines), key=_rank_header_line, default="")
    probes = [_PUNCTUATION.sub("", line) for line in lines[:5]]
    candidates = (
        [delimiter]
        if delimiter
        else [
            character
            for character in _DELIMITERS
            if (character in header if header else _separates_cells(character, probes))
        ]
    )
    if not candidates:
        return {"delimiter": _NO_DELIMITER}
    # An apostrophe in a text can pass for a quote, so a header without one rules that out.
    allows_single_quotes = not header or header.startswith("'")
    is_undecided = len(candidates) > 1 or allows_single_quotes
    dialect = Sniffer().sniff(sample.replace("\0", ""), candidates) if is_undecided else None
    delimiter = (dialect and dialect.delimiter) or candidates[0]
    is_single_quoted = allows_single_quotes and dialect and dialect.quotechar == "'"
    return {
        "delimiter": delimiter,
        "quotechar": "'" if is_single_quoted else '"',
        "skipinitialspace": bool(header) and header.count(f"{delimiter} ") == header.count(delimiter),
    }


def _count_known_names(line: str) -> int:
    """Return the number of known column names in `line`, or 0 if it starts with a value."""
    cells = re.split(f"[{_DELIMITERS}]", line[:2000])
    return 0 if any(re.match(r" *\d", cell) for cell in cells[:2]) else sum(map(is_known_name, cells))


def _rank_header_line(line: str) -> tuple[bool, int]:
    """A title such as "Feedback" is a known name too, so a line with delimiters is preferred."""
    return not set(_DELIMITERS).isdisjoint(_PUNCTUATION.sub("", line)), _count_known_names(line)


def _separates_cells(character: str, lines: list[str]) -> bool:
    """Return whether `character` is in the first of `lines` or, as below a title, in two others."""
    return sum((character in line) * (1 if index else 2) for index, line in enumerate(lines)) >= 2


def _is_well_quoted(text: IO[str], dialect: dict[str, Any], name: str, context: ReadContext) -> bool:
    text.seek(0)
    try:
        deque(csv.reader(iterate_lines(text, name, context), strict=True, **dialect), maxlen=0)
    except csv.Error as error:
        return "field limit" in str(error)
    return True


def _parse_rows(
    text: IO[str], dialect: dict[str, Any], name: str, context: ReadContext
) -> Iterator[NumberedRow]:
    """Yield the rows as `csv.reader` parses them. Raise if a quote is unclosed or the last row is cut off."""
    record_lines: list[str] = []
    width_counts: Counter[int] = Counter()

    def track_lines() -> Iterator[str]:
        for line in iterate_lines(text, name, context):
            record_lines.append(line)
            yield line
        if record_lines:  # The reader asks for another line only from inside a quoted cell.
            raise _build_quote_error(number, name)

    text.seek(0)
    number = 1
    try:
        for cells in csv.reader(track_lines(), **dialect):
            if len(record_lines) > 1 and _has_merged_records(record_lines, width_counts, dialect):
                raise _build_quote_error(number, name)
            if not record_lines[-1].endswith("\n") and _is_truncated(cells, width_counts):
                raise InputError(
                    f"{name} ends in the middle of the row on line {number}, so it may be incomplete. "
                    "Export it again or, if it is complete, end its last line with a line break."
                )
            width_counts[len(cells)] += 1
            yield number, cells
            number += len(record_lines)
            record_lines.clear()
    except csv.Error:  # The only error of a non-strict reader on these lines is its field size limit.
        context.check_document_length(csv.field_size_limit() + 1, f"The cell on line {number} of {name}")
        raise


def _has_merged_records(lines: list[str], width_counts: Counter[int], dialect: dict[str, Any]) -> bool:
    """Return whether a stray quote has made one row of several: its quoting is invalid, and a line of it
    other than the first is a complete row by itself.
    """
    try:
        next(csv.reader(lines, strict=True, **dialect))
    except csv.Error:
        return any(
            len(next(csv.reader([line], **dialect))) in width_counts.keys() - {0, 1} for line in lines[1:]
        )
    return False


def _is_truncated(cells: list[str], width_counts: Counter[int]) -> bool:
    """Return whether the last row is shorter than every earlier row of the table."""
    if not width_counts or not any(map(str.strip, cells)) or is_totals_row(cells):
        return False
    width = max(width_counts, key=lambda width: (width > 0, width_counts[width], width))
    # A single earlier row of that width may be a title.
    return len(cells) < width and width_counts[len(cells)] < 2


def _build_quote_error(number: int, name: str) -> InputError:
    return InputError(
        f"The row on line {number} of {name} has a double quote that is never closed. "
        'Check that the file is complete; inside a quoted text, write a quote twice ("").'
    )
