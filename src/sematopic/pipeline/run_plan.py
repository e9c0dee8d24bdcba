"""The request, the plan and the outcome of a run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from sematopic.config.corpus import CorpusSettings
from sematopic.config.pipeline import PipelineSettings
from sematopic.corpus.read import Corpus
from sematopic.pipeline.corpus_assembly import AssembledCorpus
from sematopic.workspace.history import History, RevisionInputs, RevisionMetadata
from sematopic.workspace.history_schema import RowChanges
from sematopic.workspace.layout import CHANGES_FILE
from sematopic.workspace.workspace import Workspace

_MAX_SUMMARY_ALERTS = 10


class RunRequest(BaseModel):
    """The arguments of `sematopic run`.

    A `scheduled` request is repeated unattended. Its corpus path therefore keeps the appended batches, and
    its `fresh` does not refit an unchanged corpus.
    """

    workspace: Path
    output_directory: Path | None = None
    overrides: dict[str, Any] = {}
    fresh: bool = False
    append: bool = False
    scheduled: bool = False


@dataclass(frozen=True, eq=False)
class RunPlan:
    """A request with its corpus read. It is valid while the workspace's lock is held."""

    workspace: Workspace
    history: History
    settings: PipelineSettings
    corpus: Corpus  # the rows to fit
    assembled: AssembledCorpus  # all rows, before corpus.filter and corpus.window
    inputs: RevisionInputs
    source: str
    base_corpus: CorpusSettings | None
    output_directory: Path
    fresh: bool = False
    request: RunRequest | None = None  # None for an edit

    @property
    def is_experiment(self) -> bool:
        """Under `dvc exp run`, a result is exported and logged but is not a revision."""
        return "DVC_EXP_BASELINE_REV" in os.environ


@dataclass(frozen=True)
class RunOutcome:
    """The revision that a command created, reused or promoted."""

    revision: RevisionMetadata
    output_directory: Path  # where the outputs of `revision` are
    created: bool  # False if the revision existed already
    champion: int | None
    row_changes: RowChanges | None = None  # relative to the champion before the command

    @property
    def changes(self) -> list[str]:
        """The changes to the topics, as sentences."""
        path = self.output_directory / CHANGES_FILE
        if not (self.created and path.exists()):
            return []
        from sematopic.report.change_summary import describe_changes

        topics = pd.read_parquet(self.output_directory / "topics.parquet", columns=["topic", "hidden"])
        return describe_changes(pd.read_parquet(path), topics["topic"][topics["hidden"]].tolist())

    @property
    def row_summary(self) -> list[str]:
        """One line with the rows added, replaced and removed, or none if they are unknown."""
        if (changes := self.row_changes) is None:
            return []
        appended_count = self.revision.appended_count
        return [
            f"Rows: {changes.added:,} added, {changes.replaced:,} replaced, {changes.removed:,} removed. "
            f"The corpus has {self.revision.row_count:,} rows"
            + (f", and keeps {appended_count:,} from appended batches." if appended_count else ".")
        ]

    @property
    def summary_lines(self) -> list[str]:
        """The alerts, followed by `detail_lines`."""
        return [*self.alert_lines, *self.detail_lines]

    @property
    def detail_lines(self) -> list[str]:
        """The changes to rows and topics, the count of suspect categories, and the revision's notes."""
        lines, suspects_path = (
            [*self.row_summary, *self.changes],
            self.output_directory / "suspect_categories.parquet",
        )
        if suspects_path.exists():
            suspect_count = len(pd.read_parquet(suspects_path, columns=["id"]))
            lines.append(
                f"Rows whose given category looks wrong: {suspect_count:,}, in {suspects_path.name}."
            )
        return [*lines, *self.revision.notes]

    @property
    def alert_lines(self) -> list[str]:
        """One line for each of the most significant alerts."""
        alerts = pd.read_parquet(self.output_directory / "alerts.parquet").to_dict("records")
        lines = [describe_alert(alert) for alert in alerts[:_MAX_SUMMARY_ALERTS]]
        if len(alerts) > _MAX_SUMMARY_ALERTS:
            lines.append(f"... and {len(alerts) - _MAX_SUMMARY_ALERTS} more; `sematopic alerts` lists all.")
        return lines

    @property
    def status_message(self) -> str:
        number = self.revision.number
        if self.revision.rejection_reasons:
            champion_status = (
                f"Revision {self.champion} stays the champion."
                if self.champion
                else "There is no champion yet."
            )
            remedy = f"{champion_status} To accept revision {number}: sematopic promote {number}"
            return "\n".join([f"Revision {number} is held back.", *self.revision.rejection_reasons, remedy])
        if number != self.champion:
            return "This is an experiment: it is not a revision, and the champion is unchanged."
        return (
            f"Revision {number} is the champion."
            if self.created
            else f"Nothing changed since revision {number}."
        )


def describe_alert(alert: Mapping[Any, Any]) -> str:
    """Return one line for a row of `alerts_`. It may quote a cell, so it is for the terminal only."""
    segment = f" ({alert['column']}: {alert['value']})" if pd.notna(alert["value"]) else ""
    return f"Alert {alert['alert_id']} ({alert['status']}): {alert['message']}{segment}"
