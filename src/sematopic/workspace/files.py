"""File operations of a workspace: atomic writes, checksums, private directories and empty databases."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from sematopic.errors import UnavailableError
from sematopic.utils.atomic_write import compute_checksum, write_atomically

_COPY_BUFFER_SIZE = 2**20


def sync_file(path: Path) -> None:
    """Flush the file at `path` to disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as file:
        file.write(text.encode())


def copy_file(source: Path, target: Path) -> None:
    with source.open("rb") as source_file, write_atomically(target) as target_file:
        shutil.copyfileobj(source_file, target_file, _COPY_BUFFER_SIZE)


def get_checksum(path: Path) -> str | None:
    """Return the SHA-256 of `path`, or None if it is not a file."""
    return compute_checksum(path) if path.is_file() else None


def compute_checksums(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file under `directory`, by relative POSIX path."""
    paths = filter(Path.is_file, sorted(directory.rglob("*")))
    return {path.relative_to(directory).as_posix(): compute_checksum(path) for path in paths}


def create_private_directory(path: Path) -> None:
    """Create `path` for its owner only, and for its group if the parent is a shared (setgid) directory."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir(0o770 if path.parent.stat().st_mode & stat.S_ISGID else 0o700, exist_ok=True)


def revoke_world_access(path: Path) -> None:
    """Clear the permission bits for other users, if `path` exists and this user may change them."""
    with suppress(FileNotFoundError, PermissionError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & stat.S_IRWXO:
            path.chmod(mode & ~stat.S_IRWXO)


def build_sqlite_url(path: Path, scheme: str = "sqlite") -> str:
    return f"{scheme}:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


def ensure_database(path: Path, library: str, migrate: Callable[[Path], None]) -> None:
    """Create the empty SQLite database of `library` at `path`, unless it exists.

    `migrate` builds the schema, which takes seconds, so its result is cached per library version as a
    template for every workspace.
    """
    if path.exists():
        return
    for journal in ("wal", "shm"):
        path.with_name(f"{path.name}-{journal}").unlink(missing_ok=True)
    template_directory = user_cache_path("sematopic") / "databases" / f"{library}-{version(library)}"
    for template in template_directory.glob("*.db"):
        if get_checksum(template) == template.stem:
            copy_file(template, path)
            return
    # An interrupted migration cannot be resumed, so it runs on a temporary file.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        migrated, compacted = Path(directory, "migrated.db"), Path(directory, "compacted.db")
        migrate(migrated)
        with closing(sqlite3.connect(migrated)) as source, closing(sqlite3.connect(compacted)) as target:
            source.backup(target)
            target.execute("PRAGMA journal_mode = WAL")
        copy_file(compacted, path)
    with suppress(UnavailableError):  # The user's cache directory may be read-only.
        copy_file(path, template_directory / f"{get_checksum(path)}.db")
