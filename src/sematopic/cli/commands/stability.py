"""Commands for the stability analysis of a revision."""

from typing import Annotated

from typer import Argument, Option

from sematopic.cli.options import (
    CURRENT_DIRECTORY,
    OutputDirectoryOption,
    OverridesOption,
    RevisionOption,
    WorkspaceOption,
    open_workspace,
    parse_overrides,
)


def measure_stability(
    workspace: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
    assignments: OverridesOption = None,
    additions: Annotated[
        str | None, Option(help="A file of documents to add. Default: a share of the corpus is held out.")
    ] = None,
    revision: RevisionOption = None,
) -> None:
    """Measure how well the topics recur when documents are removed or added, or the seed changes."""
    from sematopic.cli.console import print_stdout, print_table
    from sematopic.operations.flow_runner import run_stability_flow

    opened_workspace, overrides = open_workspace(workspace), parse_overrides(workspace, None, assignments)
    if additions:
        overrides["stability.additions"] = opened_workspace.relativize_source(additions)
    analysis, directory = run_stability_flow(opened_workspace, revision, overrides, output_directory)
    print_table(analysis.variants.drop(columns=["kind", "rate", "seed", "probability_difference"]))
    print_stdout("", f"Outputs: {directory}", f"Report:  {directory / 'report.html'}")


def perturb_corpus(
    kind: Annotated[str, Argument(help="removal, addition or both.")],
    rate: Annotated[float, Argument(help="The share of the documents to remove or add.")],
    seed: Annotated[int, Argument(help="The seed that draws them.")],
    workspace: WorkspaceOption = CURRENT_DIRECTORY,
) -> None:
    """Write one perturbed variant of the corpus in out/, as a stage of dvc.yaml does."""
    from sematopic.cli.console import print_stdout
    from sematopic.config.stability import Variant
    from sematopic.workspace.variants import perturb_outputs

    variant = Variant.parse({"kind": kind, "rate": rate, "seed": seed})
    print_stdout(f"Wrote {perturb_outputs(open_workspace(workspace), variant)}")
