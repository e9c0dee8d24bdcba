"""The flow that analyzes a revision's stability: perturb the corpus, refit, compare, version and log."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow

from sematopic.evolution.robustness import Stability, analyse_stability
from sematopic.integrations.prefect.artifacts import create_stability_summary
from sematopic.integrations.prefect.dask import open_dask_runner
from sematopic.integrations.prefect.executor import create_prefect_executor
from sematopic.integrations.prefect.monitor import monitor_tasks, skip_traversal
from sematopic.integrations.prefect.parameters import get_prepared_plan, merge_overrides
from sematopic.integrations.redacted_errors import redact_errors
from sematopic.pipeline.stability import AnalysisPlan, plan_analysis
from sematopic.tasks.publishing import log_analysis, version_analysis, write_analysis
from sematopic.tasks.training import run_stage
from sematopic.workspace.workspace import Workspace


@flow(name="sematopic stability", persist_result=False, result_serializer="json")
def analyze_stability(
    workspace: str,
    revision: int | None = None,
    overrides: dict[str, Any] | None = None,
    output_directory: str | None = None,
) -> Stability:
    """Measure how well a revision's topics recur when documents are removed or added, or the seed changes.

    Args:
        workspace: The workspace's directory.
        revision: The revision's number. The default is the champion.
        overrides: Settings for this run by dotted key, such as {"stability.rates": [0.05]}.
        output_directory: The results go to stability/ in it. The default is out/ in the workspace.
    """
    prepared_plan = get_prepared_plan(AnalysisPlan)
    with (
        redact_errors(),
        monitor_tasks() as monitor,
        nullcontext(prepared_plan)
        if prepared_plan
        else plan_analysis(
            Workspace.from_directory(Path(workspace)),
            revision,
            merge_overrides(overrides),
            Path(output_directory) if output_directory else None,
        ) as plan,
    ):
        execution = plan.settings.execution
        with open_dask_runner(execution.dask) as dask_runner:
            stability = analyse_stability(
                plan.model,
                plan.table["text"],
                additions=None if plan.additions is None else plan.additions["text"],
                steps=partial(create_prefect_executor, run_stage, plan.workspace, execution, dask_runner),
                **plan.settings.stability.model_dump(exclude={"additions"}),
            )
        write_analysis(skip_traversal(plan), skip_traversal(stability))
        version_analysis(skip_traversal(plan))
        log_analysis(skip_traversal(plan), skip_traversal(stability))
        create_stability_summary(plan.revision, stability.variants, monitor)
        return stability
