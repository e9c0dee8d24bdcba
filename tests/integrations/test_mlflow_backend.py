import sqlite3
from contextlib import closing

import pytest

from sematopic.errors import SettingsError, UnavailableError
from sematopic.integrations.mlflow.backend import TrackingBackend


@pytest.fixture
def backend(tmp_path, monkeypatch):
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(variable, raising=False)
    return TrackingBackend(tmp_path)


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("postgres://team@db/postgres", "postgresql://team@db/postgres"),
        ("postgres+psycopg2://db/mlflow", "postgresql+psycopg2://db/mlflow"),
        ("postgresql://db/mlflow", "postgresql://db/mlflow"),
    ],
)
def test_postgres_scheme_is_normalized(backend, monkeypatch, given, expected):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", given)

    assert (backend.uri, backend.registry_uri, backend.is_remote) == (expected, expected, True)


@pytest.mark.parametrize(
    ("variable", "uri"),
    [
        ("MLFLOW_TRACKING_URI", "databricks"),
        ("MLFLOW_TRACKING_URI", "databricks://profile"),
        ("MLFLOW_REGISTRY_URI", "databricks-uc"),
    ],
)
def test_databricks_is_refused(backend, monkeypatch, variable, uri):
    monkeypatch.setenv(variable, uri)

    with pytest.raises(SettingsError, match=f"{variable} names Databricks"):
        backend.validate_uris()


def test_outdated_database_is_copied_and_migrated(backend):
    import sqlalchemy
    from alembic import command
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    path = backend.database_path
    path.parent.mkdir()
    config = _get_alembic_config(backend.uri)
    scripts = ScriptDirectory.from_config(config)
    old_version = scripts.get_revision("head").down_revision
    engine = sqlalchemy.create_engine(backend.uri)
    Base.metadata.create_all(engine)
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, old_version)
    engine.dispose()
    execute_sql(
        path, "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (7, 'old', 'active')"
    )

    client = backend.create_client()

    [backup_path] = path.parent.glob("*.backup")
    assert client.get_experiment_by_name("old").experiment_id == "7"
    assert execute_sql(path, "SELECT * FROM alembic_version") == [(scripts.get_current_head(),)]
    assert execute_sql(backup_path, "SELECT * FROM alembic_version") == [(old_version,)]


def test_database_of_a_newer_mlflow_is_left_unchanged(backend):
    backend.create_client()
    execute_sql(backend.database_path, "UPDATE alembic_version SET version_num = 'future'")

    with pytest.raises(UnavailableError, match="Upgrade mlflow"):
        backend.create_client()

    assert execute_sql(backend.database_path, "SELECT * FROM alembic_version") == [("future",)]
