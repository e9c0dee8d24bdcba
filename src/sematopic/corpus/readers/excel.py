"""Read Excel and OpenDocument workbooks."""

import re
import zipfile
from typing import IO

from sematopic.corpus.context import Chunks, LimitError, ReadContext, format_quoted_list
from sematopic.corpus.grid import convert_grid
from sematopic.corpus.sources import open_zip
from sematopic.corpus.type_conversion import format_cell
from sematopic.errors import InputError

_MAX_SHEET_CELLS = 100_000_000
_DECLARED_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')


def read_workbook(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(stream):
        _check_sheet_extents(open_zip(stream, name, context), name)
    stream.seek(0)
    with CalamineWorkbook.from_filelike(stream) as workbook:
        sheet_names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        if requested := context.settings.sheet:
            sheet_names = [
                title for title in workbook.sheet_names if title.casefold() == requested.casefold()
            ]
        if not sheet_names:
            choices = format_quoted_list(workbook.sheet_names, 20)
            raise InputError(f'{name} has no sheet "{requested}". Set corpus.sheet to one of {choices}.')
        # The first sheet is often a cover or a pivot table.
        sheets = (workbook.get_sheet_by_name(title, load_merged_cells=False) for title in sheet_names)
        sheet = max(sheets, key=lambda sheet: sheet.height)
        if len(sheet_names) > 1:
            others = format_quoted_list((title for title in sheet_names if title != sheet.name), 20)
            context.add_note(
                f'Read "{sheet.name}", the longest sheet of {name}, and not {others}. '
                "To choose another, use --set corpus.sheet=NAME."
            )
        if sheet.height:
            rows = (list(map(format_cell, row)) for row in sheet.iter_rows())
            yield from convert_grid(enumerate((row if any(row) else [] for row in rows), 1), name, context)


def _check_sheet_extents(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a sheet with a value so far out that its bounding rectangle would exhaust memory.

    The declared extent includes cells that are only formatted, which calamine does not load.
    """
    for member in archive.namelist():
        with archive.open(member) as part:
            declared = _DECLARED_CORNER.findall(part.read(4096))
        if not declared or not _find_excessive_corner(declared):
            continue
        if corner := _find_excessive_corner(_FILLED_CELL.findall(archive.read(member))):
            raise LimitError(
                f"A sheet of {name} reaches cell {corner}, which is more than {_MAX_SHEET_CELLS:,} cells. "
                "Delete its stray cells, or save it as CSV."
            )


def _find_excessive_corner(cells: list[tuple[bytes, bytes]]) -> str | None:
    """Return the bottom right corner of `cells` (column letters, row number) if it is over the limit."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"A")
    corner = f"{letters.decode()}{max((int(row) for _, row in cells), default=1)}"
    row_index, column_index = xl_cell_to_rowcol(corner)
    return corner if (row_index + 1) * (column_index + 1) > _MAX_SHEET_CELLS else None
