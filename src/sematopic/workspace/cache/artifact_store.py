"""A store of serialized records, in a directory or at an fsspec URL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import fsspec

from sematopic.errors import UnavailableError
from sematopic.persistence.serialization import read_record, write_record
from sematopic.utils.redaction import redact_urls

_READ_ATTEMPTS = 3
# What NumPy and zipfile raise for a truncated or corrupted archive. zipfile raises RuntimeError and
# NotImplementedError for corrupted flag bits.
_DECODE_ERRORS = (BadZipFile, EOFError, KeyError, RuntimeError, OSError, ValueError)


class CacheMissError(Exception):
    """A record is missing from the store, or was corrupted and has been deleted."""


@dataclass(frozen=True)
class ArtifactStore:
    """Records by name under `url`. A write is atomic, and concurrent writers of one name are safe."""

    url: str

    def __post_init__(self) -> None:
        try:
            self._resolve_path("")
        except (ImportError, ValueError) as error:
            raise UnavailableError(
                redact_urls(f"Cannot open execution.store {self.url}: {error}"),
                public_message="Cannot open execution.store. Check its URL and its fsspec plugin.",
            ) from None

    def put(self, name: str, record: object) -> None:
        """Write `record` under `name`, replacing any previous record."""
        filesystem, path = self._resolve_path(name)
        temporary_path = f"{path}.{uuid4().hex}.partial"
        with self._translate_errors("write", name):
            filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
            try:
                with filesystem.open(temporary_path, "wb") as file:
                    write_record(record, file)
                filesystem.mv(temporary_path, path)
            except BaseException:
                with suppress(OSError):
                    filesystem.rm_file(temporary_path)
                raise

    def get(self, name: str, record_type: Any) -> Any:
        """Read the record `name` as `record_type`.

        The bytes are transferred first and decoded afterwards, so an I/O error is never taken for
        corruption. Raises `CacheMissError` if the record is missing or corrupted, and
        `UnavailableError` if it cannot be transferred.
        """
        filesystem, path = self._resolve_path(name)
        with self._translate_errors("read", name):
            content = _read_bytes(filesystem, path)
        if content is None:
            raise CacheMissError(name)
        try:
            return read_record(record_type, BytesIO(content))
        except _DECODE_ERRORS as error:
            self.delete(name)
            raise CacheMissError(name) from error

    def delete(self, name: str) -> None:
        """Delete the record `name` if it exists."""
        filesystem, path = self._resolve_path(name)
        with self._translate_errors("delete", name), suppress(FileNotFoundError):
            filesystem.rm_file(path)

    def list_names(self, directory: str, suffix: str = "") -> list[str]:
        """Return the sorted names of the records in `directory` that end with `suffix`."""
        filesystem, path = self._resolve_path(directory)
        with self._translate_errors("list", directory):
            try:
                paths = filesystem.ls(path, detail=False, refresh=True)
            except FileNotFoundError:
                return []
        return sorted(f"{directory}/{Path(path).name}" for path in paths if path.endswith(suffix))

    def _resolve_path(self, name: str) -> tuple[Any, str]:
        filesystem, root = fsspec.core.url_to_fs(self.url)
        return filesystem, f"{root}/{name}"

    @contextmanager
    def _translate_errors(self, operation: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = "Free some space if the disk is full, or else check execution.store, then run again."
            raise UnavailableError(
                redact_urls(f"Cannot {operation} {name} in the store {self.url} ({error!r}). {remedy}"),
                public_message=f"Cannot {operation} a cached result ({type(error).__name__}). {remedy}",
            ) from error


def _read_bytes(filesystem: Any, path: str, attempts: int = _READ_ATTEMPTS) -> bytes | None:
    """Return the content of `path`, or None if it does not exist. Other I/O errors are retried."""
    try:
        with filesystem.open(path, "rb") as file:
            content: bytes = file.read()
    except FileNotFoundError:
        return None
    except OSError:
        if attempts == 1:
            raise
        return _read_bytes(filesystem, path, attempts - 1)
    return content
