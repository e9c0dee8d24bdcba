"""The `run` operation. Prefect and the estimator are imported only if a fit is needed."""

from sematopic.pipeline.planning import plan_run, reuse_revision
from sematopic.pipeline.run_plan import RunOutcome, RunPlan, RunRequest


def run_pipeline(request: RunRequest) -> RunOutcome:
    """Create a revision of the corpus in its current state, unless one exists."""
    with plan_run(request) as plan:
        return execute_plan(plan)


def execute_plan(plan: RunPlan) -> RunOutcome:
    """Reuse the revision for `plan`, or else create it. The caller holds the lock."""
    if outcome := reuse_revision(plan):
        return outcome
    from sematopic.operations.flow_runner import run_revision_flow

    return run_revision_flow(plan)
