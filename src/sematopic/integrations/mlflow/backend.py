"""The location of MLflow's records: the workspace, or the tracker that `MLFLOW_TRACKING_URI` names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sematopic.config.services import TrackingSettings
from sematopic.errors import SettingsError
from sematopic.integrations.mlflow.database import prepare_database
from sematopic.workspace.files import build_sqlite_url
from sematopic.workspace.history import History

_DATABRICKS_URI = re.compile(r"(databricks(-uc)?|uc)(:|$)")


@dataclass(frozen=True)
class TrackingBackend:
    """The tracker and the model registry of the workspace at `root`."""

    root: Path

    @property
    def database_path(self) -> Path:
        return self.root / "mlruns" / "mlflow.db"

    @property
    def artifact_directory(self) -> Path:
        return self.root / "mlruns" / "artifacts"

    @property
    def uri(self) -> str:
        return _read_uri("MLFLOW_TRACKING_URI") or build_sqlite_url(self.database_path)

    @property
    def registry_uri(self) -> str:
        return _read_uri("MLFLOW_REGISTRY_URI") or self.uri

    @property
    def is_remote(self) -> bool:
        """Whether the tracker is anything but the workspace's own database."""
        path = self.uri.removeprefix("sqlite:///")
        return path == self.uri or Path(unquote(path)).resolve() != self.database_path

    @property
    def is_server(self) -> bool:
        """Whether the tracker is an MLflow server, which has its own artifact store and UI."""
        return self.uri.startswith(("http://", "https://"))

    def validate_uris(self) -> None:
        """Raise `SettingsError` for a tracker or registry that lacks operations which logging requires."""
        for variable, uri in (("MLFLOW_TRACKING_URI", self.uri), ("MLFLOW_REGISTRY_URI", self.registry_uri)):
            if _DATABRICKS_URI.match(uri):
                message = (
                    f"{variable} names Databricks or Unity Catalog, which sematopic does not support. "
                    "Unset it to log to the workspace, or set it to an MLflow server or a database URL."
                )
                raise SettingsError(message, public_message=message)

    def get_experiment_name(self, history: History, settings: TrackingSettings) -> str:
        """Return the experiment's and the model's name. On a shared tracker, each workspace has its own."""
        name = settings.name or "sematopic"
        if self.is_remote and not settings.name and history.revisions:
            name += f"-{history.revisions[0].uid[:8]}"
        return f"{name}-demo" if history.demo else name

    def create_client(self) -> Any:
        """Return an `MlflowClient`. The workspace's own database is first created or migrated."""
        from mlflow import MlflowClient

        self.validate_uris()
        if not self.is_remote:
            prepare_database(self.database_path)
        return MlflowClient(self.uri, self.registry_uri)


def _read_uri(variable: str) -> str:
    """Return the variable's value. Hosting services write `postgres://`, which MLflow does not accept."""
    return re.sub(r"^postgres(?=[+:])", "postgresql", os.environ.get(variable, ""))
