"""Operations on one MLflow experiment, on which the loggers of revisions and analyses are built."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from mlflow.entities import Metric, Param

from sematopic.integrations.mlflow.tags import PARENT_RUN_TAG, ROOT_RUN_TAG, UID_TAG
from sematopic.utils.redaction import redact_urls

type MetricRow = tuple[str, Any, int]  # name, value, step

_MAX_PARAM_LENGTH = 6000
_MAX_TAG_LENGTH = 8000
# Documents' ids, and the cell that an alert concerns.
_PRIVATE_COLUMNS = ["examples", "document_ids", "value"]


@dataclass(frozen=True)
class Experiment:
    client: Any
    experiment_id: str
    include_text: bool  # whether the tracker may receive documents' text and ids

    @classmethod
    def get_or_create(cls, client: Any, name: str, artifact_location: str | None, include_text: bool) -> Self:
        """Return the experiment `name`, creating it or restoring it from deletion if necessary."""
        if (experiment := client.get_experiment_by_name(name)) is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return cls(client, client.create_experiment(name, artifact_location, tags), include_text)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return cls(client, experiment.experiment_id, include_text)

    def search_runs(self, query: str) -> Iterator[Any]:
        page_token = None
        while True:
            page = self.client.search_runs([self.experiment_id], query, page_token=page_token)
            yield from page
            if not (page_token := page.token):
                return

    def delete_unfinished_runs(self) -> None:
        """Delete what an interrupted attempt logged, so that it can be logged again."""
        for root in list(self.search_runs(f"tags.`{UID_TAG}` != '' AND attributes.status != 'FINISHED'")):
            # The root run is deleted last, so that this can be interrupted too.
            for run in [*self.search_runs(f"tags.`{ROOT_RUN_TAG}` = '{root.info.run_id}'"), root]:
                if run.info.status == "RUNNING":
                    self.client.set_terminated(run.info.run_id, "KILLED")
                self.client.delete_run(run.info.run_id)

    def find_revision_runs(self) -> dict[str, Any]:
        """Return the runs of revisions by uid."""
        runs = self.search_runs(f"tags.`{UID_TAG}` != '' AND tags.kind = 'revision'")
        return {run.data.tags[UID_TAG]: run for run in runs}

    @contextmanager
    def start_run(
        self, name: str, tags: Mapping[str, object], parent_run_id: str | None = None
    ) -> Iterator[str]:
        """Yield the id of a new run, which ends as `FINISHED`, or as `FAILED` on an exception."""
        all_tags = {key: str(value)[:_MAX_TAG_LENGTH] for key, value in tags.items()}
        if parent_run_id:
            all_tags[PARENT_RUN_TAG] = parent_run_id
        run_id: str = self.client.create_run(self.experiment_id, tags=all_tags, run_name=name).info.run_id
        try:
            yield run_id
        except BaseException:
            with suppress(Exception):  # The tracker may be what failed. The next attempt closes this run.
                self.client.set_terminated(run_id, "FAILED")
            raise
        self.client.set_terminated(run_id)

    def log_values(self, run_id: str, params: Mapping[str, object], metrics: Iterable[MetricRow]) -> None:
        timestamp = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(name, float(value), timestamp, int(step)) for name, value, step in metrics],
            [Param(name, redact_urls(str(value))[:_MAX_PARAM_LENGTH]) for name, value in params.items()],
        )

    def log_tables(self, run_id: str, tables: Mapping[str, pd.DataFrame]) -> None:
        """Log each table as the artifact `<name>.parquet`, without ids and cells unless `include_text`."""
        withheld_columns = [] if self.include_text else _PRIVATE_COLUMNS
        with TemporaryDirectory() as directory:
            for name, table in tables.items():
                path = Path(directory, f"{name}.parquet")
                table.drop(columns=withheld_columns, errors="ignore").to_parquet(path, index=False)
            self.client.log_artifacts(run_id, directory)
