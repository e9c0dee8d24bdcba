"""Atomic file writes, and file checksums."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO

from sematopic.errors import UnavailableError


def link_or_copy_file(source: Path, target: Path) -> None:
    """Create `target` as a hard link to `source`, or as a copy where the file system has no such link."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def write_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` in one rename if the block succeeds."""
    temporary_path = path.with_name(f".{token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("xb") as file:
                if path.exists():
                    temporary_path.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or type(error).__name__
        remedy = "Free some space, close programs that hold it open, or choose another path."
        raise UnavailableError(
            f"{path} cannot be written: {error.strerror or error}. {remedy}",
            public_message=f"A file cannot be written: {cause}. {remedy}",
        ) from None
