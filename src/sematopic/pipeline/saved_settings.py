"""The command-line settings that are saved in params.yaml, because a later run without them would do harm."""

from collections.abc import Mapping
from typing import Any

from sematopic.config.corpus import CorpusSettings
from sematopic.config.pipeline import flatten_settings
from sematopic.pipeline.run_plan import RunPlan
from sematopic.utils.console import print_stderr
from sematopic.utils.redaction import redact_urls
from sematopic.workspace.history import RevisionMetadata
from sematopic.workspace.workspace import Workspace

_COLUMN_KEYS = ("text_columns", "id_column", "date_column")


def save_report_privacy(plan: RunPlan) -> None:
    """Save `report.texts=false`, so that no later command writes quotations into a shared report."""
    if (
        not plan.is_experiment
        and not plan.settings.report.texts
        and plan.workspace.load_settings().report.texts
    ):
        _save_changes(plan.workspace, {"report.texts": False})


def save_corpus_settings(plan: RunPlan, revision: RevisionMetadata) -> None:
    """Save the whole corpus that `plan` named, so that a run without arguments does not revert to another."""
    workspace, base_corpus = plan.workspace, plan.base_corpus
    is_rejected = bool(revision.rejection_reasons and plan.history.champion)
    if base_corpus and plan.request and not is_rejected:
        save_base_corpus(workspace, base_corpus)
    workspace.save_settings({})


def save_base_corpus(workspace: Workspace, base_corpus: CorpusSettings) -> None:
    """Make params.yaml name `base_corpus` and its columns. A URL with masked credentials is saved as null."""
    saved_values, values = flatten_settings(workspace.load_settings().corpus), flatten_settings(base_corpus)
    path = str(values["path"])
    if redact_urls(str(saved_values["path"])) == path:
        values = {key: values[key] for key in _COLUMN_KEYS}
    elif "://" in path and "***" in path:
        values["path"] = None
    _save_changes(
        workspace, {f"corpus.{key}": value for key, value in values.items() if value != saved_values[key]}
    )


def _save_changes(workspace: Workspace, changes: Mapping[str, Any]) -> None:
    if changes and workspace.params_path.exists():
        print_stderr(f"Saved in params.yaml, for later runs: {', '.join(changes)}.")
    workspace.save_settings(changes)
