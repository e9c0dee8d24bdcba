"""Logs a revision's root run: its settings, metrics, alerts, tables, report and model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag

from sematopic.config.pipeline import flatten_settings
from sematopic.config.services import TrackingSettings
from sematopic.integrations.markdown import render_table
from sematopic.integrations.mlflow.cluster_logging import ClusterLogger
from sematopic.integrations.mlflow.experiment import Experiment, MetricRow
from sematopic.integrations.mlflow.registry import log_model
from sematopic.integrations.mlflow.tags import DESCRIPTION_TAG, UID_TAG
from sematopic.workspace.history import RevisionMetadata
from sematopic.workspace.layout import MODEL_DIRECTORY, REPORT_FILE

_TABLE_NAMES = (
    "clusters",
    "topics",
    "subtopics",
    "trials",
    "subtopic_trials",
    "changes",
    "subtopic_changes",
    "alerts",
)
_METRICS_BY_REVISION = ("c_v_by_size", "stability")
_MAX_SERIES_LENGTH = 400  # Each revision logs the series again, so its size is bounded.


def log_revision(
    experiment: Experiment,
    settings: TrackingSettings,
    ancestry: Sequence[RevisionMetadata],
    directory: Path,
    report: str | None,
    kind: Literal["revision", "experiment"] = "revision",
) -> Any:
    """Log the last revision of `ancestry` from its files in `directory`, and return its root run."""
    revision, client = ancestry[-1], experiment.client
    paths = {
        name: directory / f"{name}.parquet" for name in _TABLE_NAMES if f"{name}.parquet" in revision.files
    }
    tables = {name: pd.read_parquet(path) for name, path in paths.items()}
    tags = {
        "kind": kind,
        UID_TAG: revision.uid,
        "revision": revision.number,
        "parent_revision": revision.parent or "",
    }
    metrics = _build_metrics(ancestry)
    if (alerts := tables.get("alerts")) is not None:
        metrics.append(("alert_count", len(alerts), revision.number))
        if len(alerts):
            rows = alerts[["kind", "status", "message"]].itertuples(index=False)
            tags[DESCRIPTION_TAG] = render_table(["Alert", "Status", "Finding"], rows)
    with experiment.start_run(f"revision {revision.number}" if kind == "revision" else kind, tags) as run_id:
        experiment.log_values(run_id, _build_params(revision, experiment.include_text), metrics)
        corpus = Dataset("corpus", revision.inputs.corpus[:32], "local", json.dumps({"uri": revision.source}))
        client.log_inputs(run_id, [DatasetInput(corpus, [InputTag("mlflow.data.context", "training")])])
        if experiment.include_text:  # Exact copies can be replaced by hard links.
            for path in paths.values():
                client.log_artifact(run_id, str(path))
        else:
            experiment.log_tables(run_id, tables)
        if report:
            client.log_text(run_id, report, REPORT_FILE)
        log_model(client, run_id, directory / MODEL_DIRECTORY, experiment.include_text)
        ClusterLogger(experiment, run_id, ancestry, tables, settings.trial_runs).log_clusters()
    return client.get_run(run_id)


def _build_params(revision: RevisionMetadata, include_text: bool) -> dict[str, object]:
    inputs = revision.inputs
    withheld_edits = set() if include_text else {"move"}  # It is keyed by document id.
    params = flatten_settings(inputs.settings) | {
        "corpus_digest": inputs.corpus,
        "edits": inputs.edits.model_dump_json(exclude_defaults=True, exclude=withheld_edits),
        "fresh": revision.fresh,
    }
    if not include_text:  # A seed's examples can be documents.
        params["topics.seeds"] = list(inputs.settings.topics.seeds)
    return params


def _build_metrics(ancestry: Sequence[RevisionMetadata]) -> list[MetricRow]:
    revision = ancestry[-1]
    values = revision.metrics | {"revision": revision.number, "rows": revision.row_count}
    values |= {f"seconds_{stage.replace(' ', '_')}": seconds for stage, seconds in revision.seconds.items()}
    series = [
        (f"{name}_by_revision", ancestor.metrics[name], ancestor.number)
        for name in _METRICS_BY_REVISION
        for ancestor in ancestry[-_MAX_SERIES_LENGTH:]
    ]
    return [(name, value, revision.number) for name, value in values.items()] + series
