"""The flow that creates a revision: check the corpus, fit, check the results, commit and publish."""

from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.objects import FlowRun, FlowRunPolicy, State
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from sematopic.errors import UnavailableError
from sematopic.integrations.mlflow.backend import TrackingBackend
from sematopic.integrations.mlflow.worker import start_tracking_worker
from sematopic.integrations.prefect.artifacts import create_revision_summary
from sematopic.integrations.prefect.dask import open_dask_runner
from sematopic.integrations.prefect.executor import create_prefect_executor
from sematopic.integrations.prefect.monitor import monitor_tasks, skip_traversal
from sematopic.integrations.prefect.parameters import get_prepared_plan, merge_overrides
from sematopic.integrations.redacted_errors import get_original_error, redact_errors
from sematopic.pipeline.failures import report_failure
from sematopic.pipeline.planning import plan_run, reuse_revision
from sematopic.pipeline.revision import fit_model
from sematopic.pipeline.run_plan import RunOutcome, RunPlan, RunRequest
from sematopic.tasks.publishing import log_revisions, version_revisions, write_revision
from sematopic.tasks.training import run_stage
from sematopic.tasks.validation import validate_corpus, validate_outputs
from sematopic.utils.console import print_stderr, sanitize_text
from sematopic.workspace.corpus_files import is_large_corpus
from sematopic.workspace.layout import REPORT_FILE
from sematopic.workspace.workspace import Workspace


def _report_deployment_failure(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Notify the webhook after a deployment's run has used its retries, or its process has died."""
    if flow_run.deployment_id:
        message = "Its process was stopped."
        crash = UnavailableError(message, public_message=message)
        error: Any = crash if state.is_crashed() else state.result(raise_on_failure=False)
        print_stderr("The run failed, and the schedule continues.")
        report_failure(_build_request(**flow_run.parameters), error)


@flow(
    name="sematopic",
    persist_result=False,
    result_serializer="json",
    on_failure=[_report_deployment_failure],
    on_crashed=[_report_deployment_failure],
)
def create_revision(
    workspace: str,
    corpus: str | None = None,
    overrides: dict[str, Any] | None = None,
    fresh: bool = False,
    append: bool = False,
    output_directory: str | None = None,
) -> State[RunOutcome]:
    """Fit a corpus as the workspace's next revision. The run ends as Completed, Unchanged, Held or Failed.

    Args:
        workspace: The workspace's directory.
        corpus: A file, directory, glob or URL, relative to the workspace. The default is corpus.path.
        overrides: Settings for this run by dotted key, such as {"search.k_max": 20}. Prefect stores them.
        fresh: Refit everything. Topics keep their ids.
        append: Take the corpus as a batch that adds or replaces documents by id.
        output_directory: Where the outputs go. The default is out/ in the workspace.
    """
    with redact_errors():
        if plan := get_prepared_plan(RunPlan):
            outcome = _fit_and_publish(plan)
        else:
            outcome = _run_request(
                _build_request(workspace, corpus, overrides, fresh, append, output_directory)
            )
    name = "Held" if outcome.revision.rejection_reasons else "Completed" if outcome.created else "Unchanged"
    return Completed(name=name, message=sanitize_text(outcome.status_message), data=outcome)


def get_flow_run_name(plan: RunPlan) -> str:
    if plan.is_experiment:
        return "experiment"
    return f"{'demo ' if plan.history.demo else ''}revision {len(plan.history.revisions) + 1}"


def _fit_and_publish(plan: RunPlan) -> RunOutcome:
    execution = plan.settings.execution
    TrackingBackend(plan.workspace.root).validate_uris()
    with monitor_tasks() as monitor, ExitStack() as stack:
        checks = validate_corpus(skip_traversal(plan))
        start_worker = cache(lambda: stack.enter_context(start_tracking_worker(plan.workspace.root)))
        if not is_large_corpus(plan.corpus.table):  # Otherwise the idle worker would add to the peak memory.
            start_worker()
        with (
            open_dask_runner(execution.dask) as dask_runner,
            create_prefect_executor(run_stage, plan.workspace, execution, dask_runner) as executor,
        ):
            model = fit_model(plan, executor)
        checks += validate_outputs(skip_traversal(plan), model)
        outcome = write_revision(skip_traversal(plan), model, checks, executor.embedded_count)
        # MLflow logs in its own process, so DVC works meanwhile. Both end before an error is raised.
        versioning = None if plan.is_experiment else version_revisions.submit(skip_traversal(plan))
        try:
            log_revisions(skip_traversal(plan), skip_traversal(outcome), start_worker())
        finally:
            if versioning:
                versioning.result()
        create_revision_summary(outcome.revision, model.topics_, monitor)
    if not (execution.store or plan.is_experiment):
        executor.delete_unused_results()
    return outcome


def _run_request(request: RunRequest) -> RunOutcome:
    """Plan and run `request`, and print its outcome or the full error, which Prefect does not receive."""
    print_stderr(f"A run begins at {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC.")
    try:
        with get_client(sync_client=True) as client:
            if request.scheduled:
                schedule = (
                    Workspace.from_directory(request.workspace).load_settings(request.overrides).schedule
                )
                policy = FlowRunPolicy(retries=schedule.retries, retry_delay=schedule.retry_delay)
                client.update_flow_run(flow_run.id, empirical_policy=policy)
            with plan_run(request) as plan:
                if (outcome := reuse_revision(plan)) is None:
                    client.update_flow_run(flow_run.id, name=get_flow_run_name(plan))
                    outcome = _fit_and_publish(plan)
    except Exception as error:
        original_error = get_original_error(error)
        print_stderr(f"{type(original_error).__name__}: {original_error}")
        raise
    report_line = f"Report: {outcome.output_directory / REPORT_FILE}"
    print_stderr("\n".join([*outcome.summary_lines, outcome.status_message, report_line]))
    return outcome


def _build_request(
    workspace: str,
    corpus: str | None = None,
    overrides: dict[str, Any] | None = None,
    fresh: bool = False,
    append: bool = False,
    output_directory: str | None = None,
) -> RunRequest:
    return RunRequest(
        workspace=Path(workspace),
        output_directory=Path(output_directory) if output_directory else None,
        overrides=merge_overrides(overrides, corpus),
        fresh=fresh,
        append=append,
        scheduled=deployment.id is not None,
    )
