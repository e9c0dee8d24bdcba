"""Direct access to the workspace's SQLite databases, for what MLflow's and Prefect's APIs cannot do."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sematopic.errors import UnavailableError


def connect_database(path: Path, timeout: float = 30) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=timeout))


def truncate_journal(path: Path) -> None:
    """Move the write-ahead log, which can stay at several megabytes, into the database."""
    with connect_database(path, timeout=0) as database:  # With readers present, this does what it can.
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def erase_rows(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a transaction, then rewrite the database so that the rows it deleted leave no trace in it."""
    try:
        with connect_database(path) as database:
            with database:
                yield database
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise UnavailableError(
            f"Cannot erase old records from {path}: {error}. Free some space if the disk is full, "
            "or move the database aside if it is damaged, then run `sematopic gc` again."
        ) from None
