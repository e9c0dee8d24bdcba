"""Settings of execution, tracking and notification."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from sematopic.config.base import SettingsSection


class TrackingSettings(SettingsSection):
    """What goes to MLflow. `MLFLOW_TRACKING_URI` names a tracker other than the workspace's own."""

    name: str | None = Field(default=None, pattern=r"^[\w. -]+$")
    """The experiment and the registered model. Null is `sematopic`, plus an id on another tracker."""
    trial_runs: NonNegativeInt | Literal["all"] = 3
    """How many of each cluster's best trials are also runs of their own, or `all`."""
    send_texts: bool = False
    """Let another tracker receive documents' text and ids, in the report, the tables and the model."""


class ExecutionSettings(SettingsSection):
    """Where the stages run. The results are the same."""

    dask: str | None = None
    """A Dask scheduler's address, or `local` to start a cluster on this machine. Null uses threads."""
    store: str | None = None
    """A directory or fsspec URL for cached results that every worker can reach. Null is the workspace."""
    shard_size: int = Field(default=2000, ge=1)
    """The maximum number of texts that one task embeds with a transformer or an endpoint."""
    corpus_shard_size: int = Field(default=50_000, ge=1)
    """The maximum number of texts that one task cleans, finds terms in, or assigns."""


class NotifySettings(SettingsSection):
    """Where failures, held revisions, new topics and alerts are reported."""

    webhook: str | None = Field(default=None, pattern=r"^https?://")
    """A URL that is sent JSON. `SEMATOPIC_WEBHOOK` overrides it, and keeps a secret one out of this file."""
    send_texts: bool = False
    """Let an alert quote its most typical documents, and the value of the column that it concerns."""
