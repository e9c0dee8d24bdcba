"""Validation of a run's corpus and results. Separate, because Great Expectations imports slowly."""

from sematopic.estimator import SemaTopic
from sematopic.integrations.great_expectations import check_cleaning, check_outputs, require_valid_corpus
from sematopic.pipeline.run_plan import RunPlan
from sematopic.workspace.history import CheckResult


def check_inputs(plan: RunPlan) -> list[CheckResult]:
    """Validate the corpus. Raises `InputError` if a check fails."""
    return require_valid_corpus(plan.corpus.table, plan.settings.checks)


def check_results(plan: RunPlan, model: SemaTopic) -> list[CheckResult]:
    """Validate the cleaned texts and the output tables. A failed check holds the revision back."""
    summary = model.result_.cleaning_summary
    cleaning_checks = check_cleaning(summary, plan.settings.checks) if summary else []
    return cleaning_checks + check_outputs(model, plan.corpus.table)
