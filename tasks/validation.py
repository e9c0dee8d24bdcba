"""Tasks that validate a run's corpus and results with Great Expectations."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from sematopic.estimator import SemaTopic
from sematopic.integrations.prefect.monitor import track_task
from sematopic.pipeline.run_plan import RunPlan
from sematopic.pipeline.validation import check_inputs, check_results
from sematopic.workspace.history import CheckResult


@task(name="check corpus", task_run_name="check corpus", cache_policy=NO_CACHE, persist_result=False)
def validate_corpus(plan: RunPlan) -> list[CheckResult]:
    """Check the corpus against the `checks` settings. A failed rule fails the task."""
    with track_task():
        return check_inputs(plan)


@task(name="check outputs", task_run_name="check outputs", cache_policy=NO_CACHE, persist_result=False)
def validate_outputs(plan: RunPlan, model: SemaTopic) -> list[CheckResult]:
    """Check the model's tables. The quality gate holds a revision that fails a rule."""
    with track_task():
        return check_results(plan, model)
