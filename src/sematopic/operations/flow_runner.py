"""Runs the flows in this process, against the workspace's Prefect server or the configured one."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sematopic.integrations.prefect.parameters import CORPUS_PATH_KEY, split_overrides, use_prepared_plan
from sematopic.integrations.prefect.server_manager import PrefectServerManager
from sematopic.integrations.redacted_errors import restore_errors
from sematopic.pipeline.run_plan import RunOutcome, RunPlan, RunRequest
from sematopic.pipeline.stability import plan_analysis
from sematopic.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sematopic.evolution.robustness import Stability


def run_revision_flow(plan: RunPlan) -> RunOutcome:
    """Run `create_revision` on `plan`. The caller holds the workspace's lock."""
    request = plan.request or RunRequest(workspace=plan.workspace.root)
    with PrefectServerManager(plan.workspace, "run") as manager:
        from sematopic.flows.create_revision import create_revision, get_flow_run_name

        named_flow = create_revision.with_options(
            flow_run_name=f"{get_flow_run_name(plan)} ({manager.label})"
        )
        with manager.supervise_flow_run(), use_prepared_plan(plan), restore_errors():
            # Calling a flow returns the data of the state that it returns.
            return cast(RunOutcome, named_flow(**build_revision_parameters(request)))


def run_stability_flow(
    workspace: Workspace,
    revision_number: int | None,
    overrides: Mapping[str, Any],
    output_directory: Path | None,
) -> tuple[Stability, Path]:
    """Run `analyze_stability` on a revision (None is the champion). Return the analysis and its directory."""
    with (
        plan_analysis(workspace, revision_number, overrides, output_directory) as plan,
        PrefectServerManager(workspace, "run") as manager,
    ):
        from sematopic.flows.analyze_stability import analyze_stability

        name = f"stability of {'demo ' if plan.history.demo else ''}revision {plan.revision.number}"
        named_flow = analyze_stability.with_options(flow_run_name=f"{name} ({manager.label})")
        with manager.supervise_flow_run(), use_prepared_plan(plan), restore_errors():
            stability = named_flow(
                str(workspace.root),
                plan.revision.number,
                split_overrides(overrides)[0],
                str(plan.output_directory.parent),
            )
    return stability, plan.output_directory


def build_revision_parameters(request: RunRequest) -> dict[str, Any]:
    """Return the parameters of `create_revision` for `request`, without its private overrides."""
    overrides, _ = split_overrides(request.overrides)
    return {
        "workspace": str(request.workspace.resolve()),
        "corpus": overrides.pop(CORPUS_PATH_KEY, None),
        "overrides": overrides,
        "fresh": request.fresh,
        "append": request.append,
        "output_directory": str(request.output_directory.resolve()) if request.output_directory else None,
    }
