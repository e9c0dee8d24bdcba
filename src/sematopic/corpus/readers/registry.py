"""Select the reader for each file of a source."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from posixpath import dirname
from typing import IO

import pyarrow as pa

from sematopic.corpus.context import (
    Chunks,
    LimitError,
    ReadContext,
    format_count,
    format_list,
    translate_read_errors,
)
from sematopic.corpus.grid import iterate_chunks
from sematopic.corpus.readers import documents
from sematopic.corpus.readers.bibliography import read_bibtex, read_tagged
from sematopic.corpus.readers.chat import read_chat, read_subtitles
from sematopic.corpus.readers.delimited import read_csv
from sematopic.corpus.readers.excel import read_workbook
from sematopic.corpus.readers.json_records import read_json
from sematopic.corpus.readers.mail import read_eml, read_mbox
from sematopic.corpus.readers.parquet import read_parquet
from sematopic.corpus.readers.pdf import read_pdf
from sematopic.corpus.readers.plain_text import TableReader, detect_text_reader, read_lines
from sematopic.corpus.readers.sql import read_query
from sematopic.corpus.sources import FileChangedError, SourceFile, find_files, open_binary
from sematopic.corpus.type_conversion import convert_values
from sematopic.errors import InputError

_TABLE_READERS: dict[str, TableReader] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], read_csv),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".ris", ".nbib", ".ciw", ".enw"], read_tagged),
    **dict.fromkeys([".bib", ".bibtex"], read_bibtex),
    **dict.fromkeys([".mbox", ".mbx"], read_mbox),
    **dict.fromkeys([".vtt", ".srt"], read_subtitles),
    ".eml": read_eml,
    ".chat": read_chat,
}
_DOCUMENT_READERS: dict[str, Callable[[IO[bytes], str, ReadContext], str]] = {
    **dict.fromkeys([".txt", ".text", ".rst", ""], documents.read_text),
    **dict.fromkeys([".md", ".markdown"], documents.read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], documents.read_html),
    ".docx": documents.read_docx,
    ".pdf": read_pdf,
}
_READERS_BY_SIGNATURE: dict[bytes, TableReader] = {
    b"PAR1": read_parquet,
    b"PK\3\4": read_workbook,
    b"{": read_json,
    b"[": read_json,
    b"From ": read_mbox,
}
_DATABASE = re.compile(r"(sqlite|postgres(ql)?|mysql|mariadb|mssql|oracle)(\+\w+)?://.*|.*\.(db|sqlite3?)")
_FORMATS = (
    "CSV, TSV, Excel, JSON, JSON Lines, Parquet, RIS, BibTeX, mbox, WebVTT, txt, Markdown, HTML, docx or PDF"
)


def read_chunks(source: str, context: ReadContext) -> Chunks:
    """Yield the rows of `source` in chunks, under the input's own column names."""
    if context.settings.query:
        yield from read_query(source, context.settings.query)
        return
    if _DATABASE.fullmatch(source):
        raise InputError(f'{source} is a database. Give a query with --set corpus.query="SELECT ...".')
    with find_files(source, context) as (files, is_collection):
        if is_collection:
            files = _select_majority_kind(files, source, context)
        # A PDF's size is mostly its images.
        context.check_corpus_size(sum(file.size for file in files if file.format_suffix != ".pdf"))
        if _is_one_document_per_file(files, is_collection, context):
            yield from _read_document_files(files, context)
        else:
            yield from _read_table_files(files, is_collection, context)


def _select_majority_kind(files: list[SourceFile], source: str, context: ReadContext) -> list[SourceFile]:
    """Return either the tables or the documents among `files`: a README beside exports is not a row."""
    if context.settings.format and files:
        return files
    table_files = [file for file in files if file.format_suffix in _TABLE_READERS]
    document_files = [file for file in files if file.format_suffix in _DOCUMENT_READERS]
    selected = max(table_files, document_files, key=lambda group: sum(file.size > 0 for file in group))
    if not (selected := selected or document_files):
        raise InputError(f"{source} holds no file of a known format. Give {_FORMATS}.")
    if skipped := sorted({file.name for file in files} - {file.name for file in selected}):
        kind = "tables" if selected is table_files else "documents"
        context.add_note(
            f"Read only the {kind}, and skipped {format_count(len(skipped), 'file')}: "
            f"{format_list(skipped, 100)}."
        )
    return selected


def _is_one_document_per_file(files: list[SourceFile], is_collection: bool, context: ReadContext) -> bool:
    """False for tables, for a single text file, and for text files that are bibliographies or chats."""
    readers = {_DOCUMENT_READERS.get(file.format_suffix) for file in files}
    if context.settings.format or None in readers:
        return False
    if readers != {documents.read_text}:
        return True
    if is_collection:
        file = files[0]
        with suppress(InputError), translate_read_errors(file.name), open_binary(file, context) as stream:
            return detect_text_reader(stream, context, in_collection=True) is None
    return is_collection


def _read_table_files(files: list[SourceFile], is_collection: bool, context: ReadContext) -> Chunks:
    """Yield each file's chunks, with the first file's spelling of each column name."""
    # A glob's input may have its own column "file", which then takes the next name.
    spellings = {"file": "file (2)"} if is_collection else {}
    context.file_column = "file" if is_collection else None
    for file in files:
        row_count = 0
        with translate_read_errors(file.name), open_binary(file, context) as stream:
            reader = _select_table_reader(file, stream, context)
            stream.seek(0)
            for chunk in reader(stream, file.name, context):
                names = [spellings.setdefault(name.casefold(), name) for name in chunk.column_names]
                context.columns_by_file.setdefault(file.name, set()).update(names)
                row_count += len(chunk)
                file_names = [pa.repeat(pa.scalar(file.name, pa.large_string()), len(chunk))] * is_collection
                yield pa.table(chunk.columns + file_names, names + ["file"] * is_collection)
        if not row_count:
            context.add_note(f"{file.name} has no rows.")


def _select_table_reader(file: SourceFile, stream: IO[bytes], context: ReadContext) -> TableReader:
    suffix = f".{context.settings.format}" if context.settings.format else file.format_suffix
    if not (signature := stream.read(8)):
        return read_csv
    if suffix in _TABLE_READERS:
        return _TABLE_READERS[suffix]
    if context.settings.format and not context.settings.delimiter:
        return read_lines
    if suffix in (".txt", ".text", ".log", ".rst"):
        return detect_text_reader(stream, context, in_collection=False) or read_lines
    if suffix in ("", ".dat", ".data"):  # A download or a pipe has no suffix.
        readers = (reader for prefix, reader in _READERS_BY_SIGNATURE.items() if signature.startswith(prefix))
        return next(readers, read_csv)
    raise InputError(
        f"{file.name} is not in a known format. Give {_FORMATS}, or name its format with "
        "--set corpus.format=NAME."
    )


def _read_document_files(files: list[SourceFile], context: ReadContext) -> Chunks:
    has_subdirectories = any("/" in file.name for file in files)
    for chunk in iterate_chunks(_extract_texts(files, context)):
        names, texts = zip(*chunk, strict=True)
        columns = {"id": convert_values(names), "text": convert_values(texts)}
        if has_subdirectories:
            columns["folder"] = pa.array(map(dirname, names), pa.large_string())
        yield pa.table(columns)


def _extract_texts(files: list[SourceFile], context: ReadContext) -> Iterator[list[str]]:
    """Yield each file's name and text. An unreadable file gets a note, unless all are unreadable."""
    failures = []
    for file in files:
        try:
            with translate_read_errors(file.name, "It is left out."), open_binary(file, context) as stream:
                text = _DOCUMENT_READERS[file.format_suffix](stream, file.name, context)
        except LimitError, FileChangedError:
            raise
        except InputError as error:
            failures.append(str(error))
            context.add_note(str(error))
        else:
            yield [file.name, text]
    if len(failures) == len(files):
        message = "No file could be read."
        raise InputError("\n".join([message, *failures[:20]]), public_message=message)
