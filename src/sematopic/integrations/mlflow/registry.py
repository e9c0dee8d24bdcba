"""MLflow's model registry: one version per revision, and the `champion` alias."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow.exceptions import MlflowException

from sematopic.persistence.anonymization import strip_documents
from sematopic.persistence.model_store import load_result, save_result
from sematopic.workspace.cache.cache_keys import get_library_versions
from sematopic.workspace.history import RevisionMetadata

CHAMPION_ALIAS = "champion"
_REQUIREMENTS = ("mlflow", "sematopic", "onnxruntime", "simplemma", "spacy", "tokenizers")


def log_model(client: Any, run_id: str, model_directory: Path, include_documents: bool) -> None:
    """Log a saved `SemaTopic` as the run's pyfunc model, under the artifact path `model`.

    Unless `include_documents`, the model is logged without its documents' ids, dates and seed examples.
    """
    with TemporaryDirectory() as directory:
        if not include_documents:
            result = strip_documents(load_result(model_directory))
            model_directory = Path(directory, "model")
            save_result(result, model_directory)
        pyfunc_directory = str(Path(directory, "pyfunc"))
        save_pyfunc_model(pyfunc_directory, {"model": str(model_directory)})
        client.log_artifacts(run_id, pyfunc_directory, "model")


def save_pyfunc_model(directory: str, artifacts: dict[str, str]) -> None:
    """Write the model's code, its requirements and a copy of the paths in `artifacts` to `directory`."""
    versions = get_library_versions(_REQUIREMENTS)
    mlflow.pyfunc.save_model(
        directory,
        python_model=str(Path(__file__).with_name("pyfunc_model.py")),
        artifacts=artifacts,
        pip_requirements=[f"{name}=={version}" for name, version in versions.items()],
        signature=False,
    )


class ModelRegistry:
    """The registered model `name`, which is created if it does not exist."""

    def __init__(self, client: Any, name: str) -> None:
        self._client, self._name = client, name
        try:
            client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            description = "Assigns each text a cluster, a topic and a subtopic, with their labels."
            client.create_registered_model(name, description=description)

    def register_version(self, revision: RevisionMetadata, run: Any) -> str:
        """Return the model version of `run`, creating it if there is none."""
        if versions := self._list_versions(run):
            return versions[0]
        source, tags = f"{run.info.artifact_uri}/model", {"revision": str(revision.number)}
        return str(self._client.create_model_version(self._name, source, run.info.run_id, tags).version)

    def set_champion_alias(self, version: str) -> None:
        self._client.set_registered_model_alias(self._name, CHAMPION_ALIAS, version)

    def delete_versions(self, run: Any) -> None:
        for version in self._list_versions(run):
            self._client.delete_model_version(self._name, version)

    def _list_versions(self, run: Any) -> list[str]:
        query = f"name = '{self._name}' AND run_id = '{run.info.run_id}'"
        return [str(model_version.version) for model_version in self._client.search_model_versions(query)]
