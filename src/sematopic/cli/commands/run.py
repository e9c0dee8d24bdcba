"""Commands that take a corpus or prepare a run."""

from typing import Annotated

from typer import Exit, Option

from sematopic.cli import EXIT_BAD_INPUT
from sematopic.cli.options import (
    CURRENT_DIRECTORY,
    AppendOption,
    CorpusArgument,
    DateColumnOption,
    FreshOption,
    IdColumnOption,
    OutputDirectoryOption,
    OverridesOption,
    TextColumnsOption,
    WorkspaceOption,
    open_workspace,
    parse_overrides,
)


def run_corpus(
    corpus: CorpusArgument = None,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
    assignments: OverridesOption = None,
    text_columns: TextColumnsOption = None,
    id_column: IdColumnOption = None,
    date_column: DateColumnOption = None,
    fresh: FreshOption = False,
    append: AppendOption = False,
) -> None:
    """Find a corpus's topics, as the workspace's next revision."""
    from sematopic.cli.console import print_outcome
    from sematopic.operations.run import run_pipeline
    from sematopic.pipeline.failures import report_failure
    from sematopic.pipeline.run_plan import RunRequest
    from sematopic.utils.console import print_stderr

    overrides = parse_overrides(directory, corpus, assignments, text_columns, id_column, date_column)
    request = RunRequest(
        workspace=directory,
        output_directory=output_directory,
        overrides=overrides,
        fresh=fresh,
        append=append,
    )
    try:
        outcome = run_pipeline(request)
    except Exception as error:
        report_failure(request, error)
        raise
    saved_settings = open_workspace(directory).load_settings().resolve_method_settings()
    if outcome.created and outcome.revision.inputs.settings.model_dump() != saved_settings.model_dump():
        print_stderr(
            "The --set values applied to this run only. To save them: sematopic init --set KEY=VALUE"
        )
    print_outcome(outcome)


def initialize_workspace(
    corpus: CorpusArgument = None,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    remote: Annotated[str | None, Option(help="A directory or URL for `dvc push` and `dvc pull`.")] = None,
    assignments: OverridesOption = None,
    text_columns: TextColumnsOption = None,
    id_column: IdColumnOption = None,
    date_column: DateColumnOption = None,
) -> None:
    """Set up a workspace, and save the given corpus and settings in its params.yaml."""
    from sematopic.cli.console import print_stdout
    from sematopic.operations import revisions

    workspace = open_workspace(directory)
    overrides = parse_overrides(directory, corpus, assignments, text_columns, id_column, date_column)
    revisions.initialize_workspace(workspace, overrides, remote)
    print_stdout(
        f"{workspace.root} is a workspace. Its settings are in params.yaml. "
        "Next: `sematopic run` or `dvc repro`."
    )


def check_corpus(
    corpus: CorpusArgument = None,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    assignments: OverridesOption = None,
    text_columns: TextColumnsOption = None,
    id_column: IdColumnOption = None,
    date_column: DateColumnOption = None,
) -> None:
    """Validate a corpus without changing the workspace."""
    from sematopic.cli.console import print_stdout
    from sematopic.integrations import great_expectations
    from sematopic.pipeline.planning import read_source, select_rows

    workspace = open_workspace(directory)
    settings = workspace.load_settings(
        parse_overrides(directory, corpus, assignments, text_columns, id_column, date_column)
    )
    table = select_rows(read_source(workspace, settings.corpus).table, settings.corpus).table
    checks = great_expectations.check_corpus(table, settings.checks)
    print_stdout(
        *(f"{'passed' if check.passed else 'FAILED'}  {check.rule}: {check.observed}" for check in checks)
    )
    if not all(check.passed for check in checks):
        raise Exit(EXIT_BAD_INPUT)


def download_models(
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    assignments: OverridesOption = None,
    multilingual: Annotated[
        bool, Option("--multilingual", help="Also the encoder for other languages.")
    ] = False,
) -> None:
    """Download the models that the settings name, so that runs need no network."""
    from sematopic.cli.console import print_stdout
    from sematopic.workspace import model_download

    settings = open_workspace(directory).load_settings(parse_overrides(directory, None, assignments))
    names = model_download.download_models(settings.resolve_method_settings(), multilingual)
    print_stdout(*(f"Ready: {name}" for name in names))
