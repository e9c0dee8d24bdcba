"""A revision's report. It is stored without plotly.js, which is inserted when it is exported."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from sematopic.config.report import ReportSettings
from sematopic.persistence.serialization import compute_digest
from sematopic.workspace.files import get_checksum, write_text
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.layout import CORPUS_FILE, MAP_FILE, MENTIONS_FILE, MODEL_DIRECTORY, REPORT_FILE
from sematopic.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pathlib import Path

    from sematopic.estimator import SemaTopic
    from sematopic.metrics.topic_similarity import Comparison
    from sematopic.results.document_map import MapLayout


def render_revision_report(
    model: SemaTopic,
    table: pd.DataFrame,
    revision: RevisionMetadata,
    settings: ReportSettings,
    comparisons: Mapping[str, Comparison] = {},
    *,
    mentions: pd.DataFrame | None = None,
    map_layout: MapLayout | None = None,
) -> str:
    """Return the report of `revision` without plotly.js. `table` is its corpus, row for row."""
    from sematopic.report.html import render_report

    reasons = revision.rejection_reasons
    facts = {
        "Revision": str(revision.number),
        "Parent revision": str(revision.parent or "none"),
        "Made": f"{revision.created:%Y-%m-%d %H:%M} UTC",
        "Rows": f"{revision.row_count:,}",
        "Corpus digest": revision.inputs.corpus,
        "Gate, when made": " ".join(["Held back.", *reasons]) if reasons else "Passed",
    }
    if revision.notes and settings.texts:
        facts["Notes"] = " ".join(revision.notes)
    checks = [check.model_dump() for check in revision.checks]
    return render_report(
        model,
        table,
        settings,
        checks,
        facts,
        comparisons,
        mentions=mentions,
        map_layout=map_layout,
        include_plotly=False,
    )


def read_mentions(history: History, revision: RevisionMetadata) -> pd.DataFrame | None:
    """Return the mentions of `revision`, or None if they were disabled. Its files must have been fetched."""
    path = history.get_revision_directory(revision) / MENTIONS_FILE
    return pd.read_parquet(path) if MENTIONS_FILE in revision.files else None


def read_map_layout(
    history: History, revision: RevisionMetadata, settings: ReportSettings
) -> MapLayout | None:
    """Return the map of `revision`, if it has one for `settings`. Its files must have been fetched."""
    from sematopic.results.document_map import MapLayout

    stored = revision.report
    if MAP_FILE not in revision.files or (stored.projection, stored.map_size) != (
        settings.projection,
        settings.map_size,
    ):
        return None
    return MapLayout.from_table(pd.read_parquet(history.get_revision_directory(revision) / MAP_FILE))


def get_report_path(history: History, revision: RevisionMetadata, settings: ReportSettings) -> Path:
    """Return the path of the report of `revision` under `settings`. Its files must have been fetched.

    The report is rendered again, and cached, only if `settings` differ from those it was created with.
    """
    revision_directory = history.get_revision_directory(revision)
    if settings.model_dump() == revision.report.model_dump():
        return revision_directory / REPORT_FILE
    cache_key = f"{revision.uid}-{compute_digest(settings)[:16]}"
    cache_directory = Workspace(history.root).store_directory / "reports" / cache_key
    report_path, checksum_path = cache_directory / REPORT_FILE, cache_directory / "checksum"
    if not checksum_path.exists() or checksum_path.read_bytes() != str(get_checksum(report_path)).encode():
        from sematopic.estimator import SemaTopic

        model = SemaTopic.load(revision_directory / MODEL_DIRECTORY)
        table = pd.read_parquet(revision_directory / CORPUS_FILE)
        mentions, layout = read_mentions(history, revision), read_map_layout(history, revision, settings)
        report = render_revision_report(
            model, table, revision, settings, mentions=mentions, map_layout=layout
        )
        write_text(report_path, report)
        write_text(checksum_path, str(get_checksum(report_path)))
    return report_path


def read_report(history: History, revision: RevisionMetadata, settings: ReportSettings) -> str:
    """Return the text of the file that `get_report_path` names."""
    return get_report_path(history, revision, settings).read_bytes().decode()
