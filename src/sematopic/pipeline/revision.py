"""The steps that create a revision: fit, and commit."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from sematopic.corpus.read import build_documents
from sematopic.estimator import SemaTopic
from sematopic.persistence.model_store import save_result
from sematopic.persistence.serialization import compute_digest
from sematopic.pipeline.corpus_assembly import count_row_changes
from sematopic.pipeline.revision_files import (
    build_documents_output,
    cache_documents_output,
    export_champion,
    load_corpus,
    load_model,
)
from sematopic.pipeline.run_plan import RunOutcome, RunPlan
from sematopic.pipeline.saved_settings import save_corpus_settings
from sematopic.results.document_map import MapLayout, create_map_layout
from sematopic.results.view import ResultView
from sematopic.schema.fit_mode import FitMode
from sematopic.schema.fit_result import FitResult
from sematopic.training.executor import StageExecutor
from sematopic.training.fit import fit_revision
from sematopic.utils.memory import release_free_memory
from sematopic.workspace.corpus_files import is_large_corpus
from sematopic.workspace.files import compute_checksums, write_text
from sematopic.workspace.history import CheckResult, History, RevisionMetadata
from sematopic.workspace.layout import (
    MAP_FILE,
    MENTIONS_FILE,
    METRICS_FILE,
    MODEL_DIRECTORY,
    OPTIONAL_TABLES,
    REPORT_FILE,
    REQUIRED_TABLES,
    is_input_file,
)
from sematopic.workspace.outputs import sync_directory
from sematopic.workspace.quality_gate import evaluate_quality_gate
from sematopic.workspace.reports import read_map_layout, render_revision_report

# A run notes it if cleaning removes most of the text from a larger share of the documents.
_MAX_QUIET_REMOVAL_SHARE = 0.1


def fit_model(plan: RunPlan, executor: StageExecutor) -> SemaTopic:
    """Fit the corpus as the successor of the champion."""
    documents = build_documents(plan.corpus.table, plan.settings.corpus)
    result = fit_revision(
        documents,
        plan.inputs.settings,
        executor,
        _load_parent_result(plan.history),
        edits=plan.inputs.edits,
        mode=FitMode.FULL_REFIT if plan.fresh else FitMode.UPDATE,
    )
    release_free_memory()
    return SemaTopic.from_result(result, documents.texts)


def commit_revision(
    plan: RunPlan,
    model: SemaTopic,
    checks: Sequence[CheckResult],
    seconds: Mapping[str, float],
    embedded_count: int,
) -> RunOutcome:
    """Apply the quality gate, then commit and export the revision. An experiment is only exported."""
    history = plan.history
    revision = _build_metadata(plan, model, checks, seconds, embedded_count)
    if not plan.is_experiment:
        reasons = evaluate_quality_gate(revision, history, plan.settings.gate)
        revision = revision.model_copy(update={"rejection_reasons": reasons})
    with plan.workspace.create_staging_directory() as directory:
        _write_files(plan, model, revision, directory)
        revision = revision.model_copy(update={"files": compute_checksums(directory)})
        if plan.is_experiment:
            output_directory = plan.output_directory
            files = {name: directory / name for name in revision.files if not is_input_file(name)}
            sync_directory(files, output_directory)
        else:
            history.add_revision(revision, directory)
            save_corpus_settings(plan, revision)
            output_directory = export_champion(history, plan.settings.report, plan.output_directory, revision)
    return RunOutcome(revision, output_directory, True, history.state.champion, revision.row_changes)


def _load_parent_result(history: History) -> FitResult | None:
    """Return the champion's result, with id counters above every id that any revision has issued."""
    if not history.champion:
        return None
    result = load_model(history, history.champion).result_
    counters = {
        name: max(getattr(owner, name) for owner in (result.id_map, *history.revisions))
        for name in ("next_cluster", "next_topic", "next_subtopic")
    }
    return replace(result, id_map=replace(result.id_map, **counters))


def _build_metadata(
    plan: RunPlan,
    model: SemaTopic,
    checks: Sequence[CheckResult],
    seconds: Mapping[str, float],
    embedded_count: int,
) -> RevisionMetadata:
    history, champion, result, table = plan.history, plan.history.champion, model.result_, plan.corpus.table
    return RevisionMetadata(
        number=len(history.revisions) + 1,
        uid=uuid4().hex,
        parent=champion.number if champion else None,
        inputs=plan.inputs,
        fresh=plan.fresh or champion is None,
        created=datetime.now(UTC),
        source=plan.source,
        base_corpus=plan.base_corpus,
        row_count=len(table),
        usable_count=int((result.corpus.inverse_indices >= 0).sum()),
        appended_count=len(plan.assembled.appended),
        row_changes=count_row_changes(load_corpus(history, champion) if champion else None, table),
        cleaning_digest=compute_digest([result.cleaning_rules, result.settings.text]),
        next_topic=result.id_map.next_topic,
        next_cluster=result.id_map.next_cluster,
        next_subtopic=result.id_map.next_subtopic,
        metrics=model.metrics_ | {"embedded": embedded_count},
        seconds=dict(seconds),
        limits=plan.settings.checks,
        checks=tuple(checks),
        notes=(*model.notes_, *_describe_removed_text(result)),
        report=plan.settings.report,
    )


def _describe_removed_text(result: FitResult) -> list[str]:
    """Return a note if cleaning removed most of many texts. That can be correct, so it is not a check."""
    summary = result.cleaning_summary
    if not summary or summary.mostly_removed_count <= _MAX_QUIET_REMOVAL_SHARE * summary.distinct_before:
        return []
    return [
        f"Cleaning removed over 90% of the text of {summary.mostly_removed_count:,} documents. "
        "The report lists what was removed; text.boilerplate=false keeps it."
    ]


def _write_files(plan: RunPlan, model: SemaTopic, revision: RevisionMetadata, directory: Path) -> None:
    table = plan.corpus.table
    champion = plan.history.champion
    parent_directory = plan.history.get_revision_directory(champion) / MODEL_DIRECTORY if champion else None
    save_result(
        model.result_, directory / MODEL_DIRECTORY, shard_embeddings=True, parent_directory=parent_directory
    )
    plan.assembled.write_files(directory, table, parent_directory.parent if parent_directory else None)
    tables = {f"{name}.parquet": getattr(model, f"{name}_") for name in REQUIRED_TABLES}
    tables["documents.parquet"] = build_documents_output(model, table, revision)
    if is_large_corpus(table) and not plan.is_experiment:
        cache_documents_output(plan.history, revision, tables.pop("documents.parquet"))
    tables |= {
        f"{name}.parquet": frame for name in OPTIONAL_TABLES if len(frame := getattr(model, f"{name}_"))
    }
    if plan.inputs.settings.mentions.enabled:
        tables[MENTIONS_FILE] = model.find_mentions()
    if layout := _create_map_layout(plan, model):
        tables[MAP_FILE] = layout.to_table()
    for name, frame in tables.items():
        frame.to_parquet(directory / name, index=False, compression="zstd")
    metrics = {name: value if math.isfinite(value) else None for name, value in model.metrics_.items()}
    write_text(directory / METRICS_FILE, json.dumps(metrics, indent=1) + "\n")
    report = render_revision_report(
        model, table, revision, revision.report, mentions=tables.get(MENTIONS_FILE), map_layout=layout
    )
    write_text(directory / REPORT_FILE, report)


def _create_map_layout(plan: RunPlan, model: SemaTopic) -> MapLayout | None:
    """Return the layout that continues the champion's map, or None if no topic is visible."""
    view, settings, champion = ResultView(model), plan.settings.report, plan.history.champion
    if not len(view.row_indices):
        return None
    parent = read_map_layout(plan.history, champion, settings) if champion and not plan.fresh else None
    return create_map_layout(view, view.row_indices, settings.projection, settings.map_size, parent)
