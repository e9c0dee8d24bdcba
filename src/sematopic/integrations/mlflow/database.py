"""Maintenance of the workspace's own MLflow database, a SQLite file: creation, migration and erasure."""

import json
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sematopic.errors import UnavailableError
from sematopic.integrations.mlflow.tags import DESCRIPTION_TAG, ROOT_RUN_TAG, UID_TAG
from sematopic.integrations.sqlite import connect_database, erase_rows
from sematopic.utils.console import print_stderr
from sematopic.workspace.files import build_sqlite_url, ensure_database

_BACKUP_SUFFIX = ".backup"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def prepare_database(path: Path) -> None:
    """Create the database at `path`, or migrate it if its schema is older than the installed MLflow's."""
    ensure_database(path, "mlflow", _create_schema)
    with connect_database(path) as database:
        [(schema_version,)] = database.execute("SELECT version_num FROM alembic_version")
    scripts = _load_migration_scripts()
    if schema_version == scripts.get_current_head():
        return
    if schema_version not in {script.revision for script in scripts.walk_revisions()}:
        remedy = "The results are safe. Upgrade mlflow, and the next run logs what is missing."
        raise UnavailableError(
            f"{path} has the schema {schema_version} of a newer MLflow. {remedy}",
            public_message=f"The MLflow database has the schema of a newer MLflow. {remedy}",
        )
    _migrate_database(path, path.with_name(f"{path.name}.{schema_version}{_BACKUP_SUFFIX}"))


@cache
def _load_migration_scripts() -> Any:
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return ScriptDirectory(db_migrations.__path__[0])


def relocate_artifact_paths(path: Path, artifact_directory: Path) -> None:
    """Rewrite MLflow's absolute artifact paths after the workspace was moved or copied."""
    if not path.exists():
        return
    current_prefix = f"{artifact_directory.as_uri()}/"
    # A damaged database is reported when something is logged to it.
    with suppress(sqlite3.Error), connect_database(path) as database, database:
        query = (
            "SELECT artifact_location FROM experiments WHERE artifact_location LIKE '%/mlruns/artifacts/%'"
        )
        prefixes = {f"{location.rpartition('/')[0]}/" for (location,) in database.execute(query)}
        for old_prefix in prefixes - {current_prefix}:
            for table, column in _PATH_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old_prefix, current_prefix)
                )


def erase_old_records(path: Path, artifact_directory: Path, retained_uids: Collection[str]) -> None:
    """Erase documents, terms and labels from the runs of results not in `retained_uids`, and deleted runs.

    Their parameters, metrics and tables of trials stay. Backups of the database are deleted.
    """
    for backup_path in path.parent.glob(f"{path.name}.*{_BACKUP_SUFFIX}*"):
        backup_path.unlink()
    if not path.exists():
        return
    with erase_rows(path) as database:
        query = "SELECT run_uuid, value, lifecycle_stage FROM tags JOIN runs USING (run_uuid) WHERE key = ?"
        root_ids = [
            run_id
            for run_id, uid, lifecycle_stage in database.execute(query, (UID_TAG,))
            if uid not in retained_uids or lifecycle_stage == "deleted"
        ]
        for run_id in root_ids:
            for artifact_path in list(artifact_directory.glob(f"*/{run_id}/artifacts/*")):
                if artifact_path.is_dir():
                    shutil.rmtree(artifact_path)
                elif not artifact_path.name.endswith("trials.parquet"):
                    artifact_path.unlink()
        database.execute(
            "WITH roots AS (SELECT value FROM json_each(?)) DELETE FROM tags WHERE key IN ('label', ?) AND "
            "(run_uuid IN roots OR run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value IN roots))",
            (json.dumps(root_ids), DESCRIPTION_TAG, ROOT_RUN_TAG),
        )


def _create_schema(path: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(build_sqlite_url(path), "mlruns/artifacts").engine.dispose()


def _migrate_database(path: Path, backup_path: Path) -> None:
    """Migrate a copy and write it back in one transaction, since MLflow's migrations are not atomic."""
    print_stderr(
        f"Migrating {path} to the installed MLflow's schema. The original is kept as {backup_path.name}."
    )
    _copy_database(path, backup_path)
    with TemporaryDirectory(dir=path.parent, prefix=".migration-") as directory:
        working_copy = Path(directory, path.name)
        _copy_database(path, working_copy)
        command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", build_sqlite_url(working_copy)]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if result.returncode:
            remedy = "The database and the results are unchanged. Install the previous version of mlflow."
            raise UnavailableError(
                f"`mlflow db upgrade` failed on a copy of {path}: {result.stderr.strip()[-300:]}\n{remedy}",
                public_message=f"The MLflow database could not be migrated. {remedy}",
            )
        _copy_database(working_copy, path)


def _copy_database(source_path: Path, target_path: Path) -> None:
    with connect_database(source_path) as source, connect_database(target_path) as target:
        source.backup(target)
