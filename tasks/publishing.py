"""Tasks with side effects: they write results to the workspace, DVC, MLflow and the webhook."""

from functools import partial

from prefect import task
from prefect.cache_policies import NO_CACHE

from sematopic.estimator import SemaTopic
from sematopic.evolution.robustness import Stability
from sematopic.integrations import dvc, webhook
from sematopic.integrations.mlflow import sync
from sematopic.integrations.mlflow.worker import TrackingWorker
from sematopic.integrations.prefect.monitor import monitor_tasks, track_task
from sematopic.pipeline.revision import commit_revision
from sematopic.pipeline.run_plan import RunOutcome, RunPlan
from sematopic.pipeline.stability import AnalysisPlan, commit_analysis, render_analysis_report
from sematopic.workspace.history import CheckResult


@task(name="write results", task_run_name="write results", cache_policy=NO_CACHE, persist_result=False)
def write_revision(
    plan: RunPlan, model: SemaTopic, checks: list[CheckResult], embedded_count: int
) -> RunOutcome:
    """Evaluate the quality gate, write the revision's files and commit it to the history."""
    with track_task(), monitor_tasks() as monitor:
        if not plan.is_experiment:
            webhook.expect_revision(plan.workspace, plan.settings.notify, plan.history)
        outcome = commit_revision(plan, model, checks, dict(monitor.seconds), embedded_count)
        if not plan.is_experiment:
            webhook.send_pending_events(plan.workspace, plan.settings.notify)
        return outcome


@task(name="version with DVC", task_run_name="version with DVC", cache_policy=NO_CACHE, persist_result=False)
def version_revisions(plan: RunPlan) -> None:
    """Add every revision that DVC does not track yet."""
    with track_task():
        dvc.add_revisions(plan.history)


@task(name="log to MLflow", task_run_name="log to MLflow", cache_policy=NO_CACHE, persist_result=False)
def log_revisions(plan: RunPlan, outcome: RunOutcome, worker: TrackingWorker) -> None:
    """Log and register every revision that the tracker lacks, or log the result of a DVC experiment."""
    with track_task():
        if plan.is_experiment:
            worker.call(
                sync.publish_experiment,
                plan.history,
                outcome.revision,
                outcome.output_directory,
                plan.settings,
            )
        else:
            worker.call(sync.publish_revisions, plan.history, plan.settings)


@task(name="write results", task_run_name="write results", cache_policy=NO_CACHE, persist_result=False)
def write_analysis(plan: AnalysisPlan, stability: Stability) -> None:
    """Write the tables and the report of a stability analysis beside its revision."""
    with track_task():
        commit_analysis(plan, stability)


@task(name="version with DVC", task_run_name="version with DVC", cache_policy=NO_CACHE, persist_result=False)
def version_analysis(plan: AnalysisPlan) -> None:
    """Add the directory of a stability analysis to DVC."""
    with track_task():
        dvc.add_directory(plan.history.root, plan.history.get_analysis_directory(plan.revision))


@task(name="log to MLflow", task_run_name="log to MLflow", cache_policy=NO_CACHE, persist_result=False)
def log_analysis(plan: AnalysisPlan, stability: Stability) -> None:
    """Log a stability analysis as a child of its revision's run."""
    with track_task():
        render_report = partial(render_analysis_report, plan, stability)
        sync.publish_stability(plan.history, plan.revision, plan.settings, stability, render_report)
