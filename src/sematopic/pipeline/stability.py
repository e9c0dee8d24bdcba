"""The steps of a revision's stability analysis that surround its fits: planning and writing the results."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sematopic.config.pipeline import PipelineSettings
from sematopic.config.report import ReportSettings
from sematopic.pipeline.revision_files import load_corpus, load_model
from sematopic.workspace.files import compute_checksums, write_text
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.layout import REPORT_FILE
from sematopic.workspace.outputs import resolve_output_directory, sync_directory
from sematopic.workspace.reports import read_map_layout, read_mentions, render_revision_report
from sematopic.workspace.variants import read_additions, write_variants
from sematopic.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sematopic.estimator import SemaTopic
    from sematopic.evolution.robustness import Stability

_TABLE_NAMES = ("variants", "clusters", "topics", "subtopics", "terms", "pairs")
_FILE_NAMES = (*(f"{name}.parquet" for name in _TABLE_NAMES), "metrics.json", REPORT_FILE)


@dataclass(frozen=True, eq=False)
class AnalysisPlan:
    """The inputs of an analysis, read under the workspace's lock. `table` is the revision's corpus."""

    workspace: Workspace
    history: History
    revision: RevisionMetadata
    settings: PipelineSettings
    model: SemaTopic
    table: pd.DataFrame
    additions: pd.DataFrame | None
    staging_directory: Path
    output_directory: Path


@contextmanager
def plan_analysis(
    workspace: Workspace,
    revision_number: int | None,
    overrides: Mapping[str, Any],
    output_directory: Path | None,
) -> Iterator[AnalysisPlan]:
    """Lock the workspace, and yield the plan for a revision (None is the champion) with its variants."""
    settings = workspace.load_settings(overrides)
    output_directory = resolve_output_directory(
        workspace, (output_directory or workspace.output_directory) / "stability", _FILE_NAMES
    )
    workspace.load_history().get_revision(revision_number)  # Fails before the lock creates any file.
    additions = read_additions(workspace, settings.stability)
    with workspace.acquire_lock(), workspace.create_staging_directory() as staging_directory:
        history = workspace.load_history()
        revision = history.get_revision(revision_number)
        table = load_corpus(history, revision)
        write_variants(settings.stability.variants, table, additions, settings.stability, staging_directory)
        yield AnalysisPlan(
            workspace=workspace,
            history=history,
            revision=revision,
            settings=settings,
            model=load_model(history, revision),
            table=table,
            additions=additions,
            staging_directory=staging_directory,
            output_directory=output_directory,
        )


def render_analysis_report(plan: AnalysisPlan, stability: Stability, settings: ReportSettings) -> str:
    mentions = read_mentions(plan.history, plan.revision)
    layout = read_map_layout(plan.history, plan.revision, settings)
    return render_revision_report(
        plan.model,
        plan.table,
        plan.revision,
        settings,
        stability.comparisons,
        mentions=mentions,
        map_layout=layout,
    )


def commit_analysis(plan: AnalysisPlan, stability: Stability) -> None:
    """Replace the revision's stored analysis, and copy it to the output directory."""
    staging_directory, directory = plan.staging_directory, plan.history.get_analysis_directory(plan.revision)
    for name in _TABLE_NAMES:
        getattr(stability, name).to_parquet(staging_directory / f"{name}.parquet", index=False)
    write_text(staging_directory / "metrics.json", json.dumps(stability.metrics, indent=1) + "\n")
    write_text(staging_directory / REPORT_FILE, render_analysis_report(plan, stability, plan.settings.report))
    write_text(directory.parent / ".gitignore", "/*/\n")
    shutil.rmtree(directory, ignore_errors=True)
    shutil.move(staging_directory, directory)
    sync_directory({name: directory / name for name in compute_checksums(directory)}, plan.output_directory)
