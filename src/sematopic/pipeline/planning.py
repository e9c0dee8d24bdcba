"""Planning of a run, and reuse of an existing revision. Neither imports Prefect, MLflow or the estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from sematopic.config.base import merge_settings
from sematopic.config.corpus import CorpusSettings
from sematopic.config.pipeline import DEMO_CORPUS_PATH, PipelineSettings
from sematopic.corpus.read import Corpus, demo_corpus, read_corpus, select_documents
from sematopic.errors import InputError, SettingsError
from sematopic.integrations import dvc
from sematopic.integrations.mlflow.sync import publish_revisions
from sematopic.integrations.prefect.server_manager import close_abandoned_runs
from sematopic.integrations.webhook import send_pending_events
from sematopic.pipeline.corpus_assembly import AssembledCorpus, compute_corpus_digest
from sematopic.pipeline.held_batches import count_held_rows, describe_held_rows
from sematopic.pipeline.revision_files import export_champion, load_assembled_corpus
from sematopic.pipeline.run_plan import RunOutcome, RunPlan, RunRequest
from sematopic.pipeline.saved_settings import save_corpus_settings, save_report_privacy
from sematopic.schema.edits import Edits
from sematopic.utils.console import print_stderr
from sematopic.utils.redaction import redact_urls
from sematopic.workspace.history import History, RevisionInputs
from sematopic.workspace.history_schema import RowChanges
from sematopic.workspace.outputs import resolve_output_directory
from sematopic.workspace.quality_gate import evaluate_quality_gate
from sematopic.workspace.workspace import Workspace

# These settings change the result without changing the table that is read.
_CORPUS_OPTIONS = {"category_column", "embedding_column", "filter", "window"}


@contextmanager
def plan_run(request: RunRequest) -> Iterator[RunPlan]:
    """Lock the workspace, read the corpus and yield the plan for `request`."""
    workspace = Workspace.from_directory(request.workspace)
    settings = workspace.load_settings(request.overrides)
    if (endpoint := settings.labels.endpoint) and redact_urls(endpoint) != endpoint:
        message = (
            "labels.endpoint holds credentials, and history.json, which is meant for git, records it. "
            "Put the key in the environment variable OPENAI_API_KEY."
        )
        raise SettingsError(message, public_message=message)
    output_directory = _resolve_run_output_directory(workspace, settings, request)
    # The first corpus is read before the lock is taken, so that bad input creates no workspace.
    is_first_run = not workspace.load_history(demo=False).revisions
    first_corpus = read_source(workspace, settings.corpus) if is_first_run else None
    with workspace.acquire_lock():
        if workspace.load_history(demo=False).revisions:  # Another command may have run meanwhile.
            settings, first_corpus = workspace.load_settings(request.overrides), None
        history = workspace.load_history(demo=_selects_demo(workspace, settings, request))
        planner = _CorpusPlanner(workspace, history, settings.corpus, request, first_corpus)
        assembled, source, base_corpus = planner.assemble_corpus()
        corpus = select_rows(assembled.table, settings.corpus)
        inputs = RevisionInputs(
            corpus=compute_corpus_digest(assembled.table),
            settings=settings.resolve_method_settings(),
            edits=history.read_edits(),
            corpus_options=settings.corpus.model_dump(
                mode="json", include=_CORPUS_OPTIONS, exclude_defaults=True
            ),
        )
        plan = RunPlan(
            workspace=workspace,
            history=history,
            settings=settings,
            corpus=corpus,
            assembled=assembled,
            inputs=inputs,
            source=source,
            base_corpus=base_corpus,
            output_directory=output_directory,
            fresh=request.fresh,
            request=request,
        )
        save_report_privacy(plan)
        yield plan


def plan_edit(workspace: Workspace, history: History, edits: Edits, output_directory: Path) -> RunPlan:
    """Plan a revision of the champion's corpus and settings under `edits`. The caller holds the lock."""
    champion = history.get_revision()
    settings = workspace.load_settings()
    corpus_settings = CorpusSettings.parse(
        settings.corpus.model_dump(exclude=_CORPUS_OPTIONS) | champion.inputs.corpus_options
    )
    assembled = load_assembled_corpus(history, champion)
    return RunPlan(
        workspace=workspace,
        history=history,
        # The champion may have passed its checks under limits that were set for its run only.
        settings=settings.model_copy(update={"checks": champion.limits, "corpus": corpus_settings}),
        corpus=select_rows(assembled.table, corpus_settings),
        assembled=assembled,
        inputs=champion.inputs.model_copy(update={"edits": edits}),
        source=champion.source,
        base_corpus=champion.base_corpus,
        output_directory=output_directory,
    )


def reuse_revision(plan: RunPlan) -> RunOutcome | None:
    """Export and publish the existing revision for `plan`. Return None if a fit is needed."""
    history = plan.history
    if plan.fresh and not (plan.request and plan.request.scheduled):
        return None
    revision = history.find_revision(plan.inputs)
    if revision is None or (revision.rejection_reasons and plan.is_experiment):
        return None
    row_changes = revision.row_changes if revision.rejection_reasons else RowChanges()
    if not plan.is_experiment:
        if revision.rejection_reasons and not revision.rolled_back:  # The gate's limits may have changed.
            reasons = evaluate_quality_gate(revision, history, plan.settings.gate)
            revision = revision.model_copy(update={"rejection_reasons": reasons})
        # The same rows may now come from a new whole corpus, which ends the appended batches.
        if plan.base_corpus and not plan.assembled.appended:
            revision = revision.model_copy(update={"base_corpus": plan.base_corpus, "appended_count": 0})
        if revision != history.get_revision(revision.number):
            history.commit(
                history.state.champion if revision.rejection_reasons else revision.number, revision
            )
        save_corpus_settings(plan, revision)
    output_directory = export_champion(history, plan.settings.report, plan.output_directory, revision)
    if not plan.is_experiment:
        close_abandoned_runs(plan.workspace)
        dvc.add_revisions(history)
        send_pending_events(plan.workspace, plan.settings.notify)
        publish_revisions(history, plan.settings)
    return RunOutcome(revision, output_directory, False, history.state.champion, row_changes)


def is_demo_path(path: str | None) -> bool:
    return path in (None, DEMO_CORPUS_PATH)


def read_source(
    workspace: Workspace, settings: CorpusSettings, earlier: pd.DataFrame | None = None
) -> Corpus:
    """Read `settings.path` without filtering, and print the notes. A batch passes the corpus as `earlier`."""
    if is_demo_path(settings.path):
        corpus = demo_corpus()
    else:
        corpus = read_corpus(
            workspace.resolve_path(str(settings.path)), settings, earlier=earlier, select=False
        )
    suffix = " of the demo corpus" if is_demo_path(settings.path) else ""
    print_stderr("\n".join([f"Read {len(corpus.table):,} rows{suffix}.", *corpus.notes]))
    return corpus


def select_rows(table: pd.DataFrame, settings: CorpusSettings) -> Corpus:
    """Apply `settings.filter` and `settings.window` to `table`, and print the notes."""
    corpus = select_documents(Corpus(table, ()), settings)
    for note in corpus.notes:
        print_stderr(note)
    return corpus


class _CorpusPlanner:
    """Decides which rows a request's corpus consists of."""

    def __init__(
        self,
        workspace: Workspace,
        history: History,
        settings: CorpusSettings,
        request: RunRequest,
        preloaded: Corpus | None,
    ) -> None:
        self._workspace, self._history, self._settings = workspace, history, settings
        self._request, self._preloaded = request, preloaded
        self._source = "demo" if history.demo else redact_urls(str(settings.path))
        self._base_corpus = None if history.demo else settings.model_copy(update={"path": self._source})

    def assemble_corpus(self) -> tuple[AssembledCorpus, str, CorpusSettings | None]:
        """Return the rows, the source that was read, and the settings of the base corpus."""
        history = self._history
        if history.demo:
            return AssembledCorpus(self._read_table()), self._source, None
        if is_demo_path(self._settings.path):
            champion = history.get_revision()
            print_stderr(
                f"params.yaml names no corpus, so this run uses the rows of revision {champion.number}. "
                "To read new ones: sematopic run CORPUS"
            )
            return load_assembled_corpus(history, champion), champion.source, champion.base_corpus
        if self._request.append:
            assembled, base_corpus = self._append_batch()
            for number, count in count_held_rows(history, assembled.table["id"]).items():
                print_stderr(describe_held_rows(history, number, count))
            return assembled, self._source, base_corpus
        return self._read_base_corpus(), self._source, self._base_corpus

    def _append_batch(self) -> tuple[AssembledCorpus, CorpusSettings | None]:
        history, champion = self._history, self._history.champion
        saved_settings = self._workspace.load_settings().corpus
        saved_path = None if is_demo_path(saved_settings.path) else saved_settings.path
        base_corpus = (
            saved_settings if saved_path else champion.base_corpus if champion else self._base_corpus
        )
        if base_corpus:
            base_corpus = base_corpus.model_copy(update={"path": redact_urls(str(base_corpus.path))})
        if champion is None:
            return AssembledCorpus(self._read_table()).mark_all_appended(), base_corpus
        earlier = load_assembled_corpus(history, champion)
        assembled = earlier.append(self._read_table(earlier.table), self._settings)
        # A batch that overwrote the base corpus's file leaves the earlier rows no other source. Format 1
        # did not record which rows were appended.
        if saved_path == self._settings.path or self._may_hold_unmarked_batches(saved_path):
            assembled = assembled.mark_all_appended()
        return assembled, base_corpus

    def _read_base_corpus(self) -> AssembledCorpus:
        history, champion, base = self._history, self._history.champion, self._read_table()
        is_named = _has_corpus_argument(self._request) and not self._request.scheduled
        if champion is None:
            return AssembledCorpus(base)
        if not is_named and self._may_hold_unmarked_batches(self._source):
            earlier = load_assembled_corpus(history, champion).mark_differences_appended(base)
            return earlier.replace_base(base, self._settings)
        if not champion.appended_count:
            return AssembledCorpus(base)
        if is_named or not champion.base_corpus or champion.base_corpus.path != self._source:
            print_stderr(
                f"{self._source} is now the whole corpus. It replaces the {champion.appended_count:,} rows "
                f"that were appended, which stay in revision {champion.number}."
            )
            return AssembledCorpus(base)
        return load_assembled_corpus(history, champion).replace_base(base, self._settings)

    def _may_hold_unmarked_batches(self, base_path: str | None) -> bool:
        """Return whether the champion is of format 1, and read another source after `base_path`."""
        champion = self._history.get_revision()
        sources = [revision.source for revision in self._history.get_ancestry(champion)]
        return champion.base_corpus is None and base_path in sources and champion.source != base_path

    def _read_table(self, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
        return (self._preloaded or read_source(self._workspace, self._settings, earlier)).table


def _has_corpus_argument(request: RunRequest) -> bool:
    return "path" in (merge_settings({}, request.overrides).get("corpus") or {})


def _selects_demo(workspace: Workspace, settings: PipelineSettings, request: RunRequest) -> bool:
    """The demo is the default only until the workspace has a revision of the user's corpus."""
    has_user_revisions = bool(workspace.load_history(demo=False).revisions)
    return is_demo_path(settings.corpus.path) and (_has_corpus_argument(request) or not has_user_revisions)


def _resolve_run_output_directory(
    workspace: Workspace, settings: PipelineSettings, request: RunRequest
) -> Path:
    directory = request.output_directory
    if (
        not directory
        and _selects_demo(workspace, settings, request)
        and workspace.load_history(False).revisions
    ):
        directory = workspace.output_directory / "demo"
    directory = resolve_output_directory(workspace, directory)
    corpus_path = Path(workspace.resolve_path(settings.corpus.path or DEMO_CORPUS_PATH)).resolve()
    for path in (workspace.root, directory):
        if path.is_relative_to(corpus_path):
            raise InputError(
                f"{path} is inside the corpus directory, so the outputs would be read as documents. "
                "Name a --workspace and an --out outside it."
            )
    return directory
