"""Resolve a path, glob, URL or archive to files, and open them decompressed and decoded."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from posixpath import dirname, relpath
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import urlsplit

import chardet
import pyarrow as pa
from fsspec import filesystem, url_to_fs

from sematopic.corpus.context import MB, ReadContext, translate_read_errors
from sematopic.errors import InputError, UnavailableError

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}
_ENCODING_SAMPLE_SIZE = 100_000


@dataclass(frozen=True)
class SourceFile:
    """A file of the corpus. `name` is relative to the directory or archive that contains it."""

    name: str
    size: int
    open: Callable[[], Any]
    local_path: Path | None = None

    @cached_property
    def compression_suffix(self) -> str:
        suffix = PurePosixPath(self.name.lower()).suffix
        return suffix if suffix in _DECOMPRESSORS else ""

    @cached_property
    def format_suffix(self) -> str:
        """The suffix before any compression suffix."""
        suffix = PurePosixPath(self.name.lower().removesuffix(self.compression_suffix)).suffix
        return ".tar" if self.compression_suffix == ".tgz" else suffix


@contextmanager
def find_files(source: str, context: ReadContext) -> Iterator[tuple[list[SourceFile], bool]]:
    """Yield the files of `source` sorted by name, and whether it is a directory, a glob or an archive."""
    with ExitStack() as stack:
        with translate_read_errors(source, "Check the address and your access to it."):
            files, is_collection = _list_files(source)
        if not is_collection and files[0].format_suffix in (".zip", ".tar"):
            with translate_read_errors(files[0].name):
                files = _list_members(files[0], stack.enter_context(open_binary(files[0], context)), context)
            is_collection = len(files) != 1
        yield sorted(files, key=lambda file: file.name), is_collection


def _list_files(source: str) -> tuple[list[SourceFile], bool]:
    try:
        file_system, path = url_to_fs(source)
    except ImportError as error:
        raise UnavailableError(f"Reading {source} needs another package. {error}.") from None
    is_local = "local" in file_system.protocol

    def describe_file(name: str, file_path: str, size: int | None) -> SourceFile:
        if is_local:
            return SourceFile(name, size or 0, partial(Path(file_path).open, "rb"), Path(file_path))
        return SourceFile(name, size or 0, partial(file_system.open, file_path))

    if source.lower().startswith(("http://", "https://")):
        from aiohttp import ClientTimeout

        # No total timeout: a long download is fine while bytes keep arriving.
        file_system = filesystem("http", client_kwargs={"timeout": ClientTimeout(connect=60, sock_read=300)})
        # An HTTP URL is one file: its "?" is no wildcard, and its links are not its contents.
        download = partial(file_system.open, path, block_size=0)
        return [SourceFile(PurePosixPath(urlsplit(source).path).name or "download", 0, download)], False
    if is_local and Path(path).is_fifo():  # such as /dev/stdin
        return [SourceFile(Path(path).name, 0, partial(Path(path).open, "rb"))], False
    if file_system.isfile(path):
        return [describe_file(PurePosixPath(path).name, path, file_system.size(path))], False
    if file_system.isdir(path):
        root, entries = path, file_system.find(path, detail=True)
    elif wildcard := re.search(r"[*?[]", path):
        root, entries = dirname(path[: wildcard.start()]), file_system.glob(path, detail=True)
    else:
        raise InputError(f"There is no file or directory {source}. Check the path.")
    files = [
        describe_file(relpath(entry_path, root or "."), entry_path, details["size"])
        for entry_path, details in entries.items()
        if details["type"] == "file" or (details.get("islink") and not file_system.isdir(entry_path))
    ]
    if not (files := _exclude_hidden(files)):
        raise InputError(f"There are no files in {source}. Check the path.")
    # The parts in which a workspace stores a large corpus are one table, so their names are no column.
    is_table = path.endswith(".parquet") and all(
        re.fullmatch(r"part-\d{6}\.parquet", file.name) for file in files
    )
    return files, not is_table


def _exclude_hidden(files: list[SourceFile]) -> list[SourceFile]:
    return [file for file in files if not re.search(r"(?:^|/)(?:\.(?!/)|~\$|__MACOSX)", file.name)]


def _list_members(archive: SourceFile, stream: IO[bytes], context: ReadContext) -> list[SourceFile]:
    """List an archive's files. Nothing is extracted, so a member's name never becomes a path on disk."""
    if archive.format_suffix == ".zip":
        zip_file = open_zip(stream, archive.name, context)
        files = [
            SourceFile(entry.filename, entry.file_size, partial(zip_file.open, entry))
            for entry in zip_file.infolist()
            if not entry.is_dir()
        ]
    else:
        tar_file = tarfile.TarFile(fileobj=stream)
        files = [
            SourceFile(entry.name.removeprefix("./"), entry.size, partial(tar_file.extractfile, entry))
            for entry in tar_file
            if entry.isfile()
        ]
    return _exclude_hidden(files)


def open_zip(stream: IO[bytes], name: str, context: ReadContext) -> zipfile.ZipFile:
    """Open a zip archive, such as an xlsx or docx file, after checking its uncompressed size."""
    compressed_size = stream.seek(0, io.SEEK_END)
    archive = zipfile.ZipFile(stream)
    size = sum(entry.file_size for entry in archive.infolist())
    context.check_compression_ratio(size, compressed_size, name)
    context.check_corpus_size(size)
    return archive


class FileChangedError(InputError):
    """A file was modified while it was read."""


@contextmanager
def open_binary(file: SourceFile, context: ReadContext) -> Iterator[IO[bytes]]:
    """Yield the decompressed bytes of `file` as a seekable stream, and check that it did not change."""
    version = _get_file_version(file)
    try:
        with file.open() as raw_stream:
            if file.local_path and not file.compression_suffix:
                yield raw_stream
                return
            with SpooledTemporaryFile(32 * MB) as spool:
                counter = _CountingStream(raw_stream)
                stream = _DECOMPRESSORS.get(file.compression_suffix, io.BufferedReader)(counter)
                while block := stream.read(MB):
                    spool.write(block)
                    context.check_compression_ratio(spool.tell(), counter.byte_count, file.name)
                    context.check_corpus_size(spool.tell())
                spool.seek(0)
                yield spool
    finally:
        # This replaces a parser's error too, since the concurrent write is its likely cause.
        if _get_file_version(file) != version:
            raise FileChangedError(
                f"{file.name} changed while it was read, so it may be incomplete. "
                "Run again once the export has finished."
            )


def _get_file_version(file: SourceFile) -> tuple[int, int] | None:
    status = file.local_path.stat() if file.local_path else None
    return (status.st_size, status.st_mtime_ns) if status else None


class _CountingStream(io.RawIOBase):
    """Counts the bytes read from a stream whose size is unknown in advance."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.byte_count = stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self.stream.read(len(buffer))
        buffer[: len(block)] = block
        self.byte_count += len(block)
        return len(block)


@contextmanager
def open_text(stream: IO[bytes], context: ReadContext) -> Iterator[IO[str]]:
    """Yield `stream` as text from its start, with universal newlines and without a byte-order mark."""
    encoding = context.settings.encoding or _detect_encoding(stream)
    stream.seek(0)
    text = io.TextIOWrapper(stream, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)
    try:
        yield text
    finally:
        text.detach()


def _detect_encoding(stream: IO[bytes]) -> str:
    """Return chardet's answer for the first block that is not plain ASCII."""
    stream.seek(0)
    blocks = iter(lambda: stream.read(_ENCODING_SAMPLE_SIZE), b"")
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    if (encoding := chardet.detect(sample, prefer_superset=True)["encoding"]) is None:
        raise ValueError("it is not text")
    return encoding


def iterate_lines(text: IO[str], name: str, context: ReadContext) -> Iterator[str]:
    """Yield the lines of `text`, without ever loading one that exceeds the maximum document length."""
    max_length = context.max_document_length
    while line := text.readline(max_length + 1):
        if len(line) > max_length:
            context.check_document_length(len(line), f"A line of {name}")
        yield line
