"""Commands that serve or clean up the workspace's services."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Abort, Option, confirm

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
from sematopic.errors import InputError

if TYPE_CHECKING:
    from sematopic.workspace.history import RevisionMetadata

PortOption = Annotated[int, Option(min=1, max=65535)]


def schedule_runs(
    corpus: CorpusArgument = None,
    cron: Annotated[
        str | None, Option(help='When to run, as in "0 6 * * *". Without it, runs are started in Prefect.')
    ] = None,
    workspace: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
    assignments: OverridesOption = None,
    text_columns: TextColumnsOption = None,
    id_column: IdColumnOption = None,
    date_column: DateColumnOption = None,
    fresh: FreshOption = False,
    append: AppendOption = False,
) -> None:
    """Serve `run` as a Prefect deployment, on a schedule or on request, until interrupted."""
    from sematopic.operations.schedule import serve_schedule
    from sematopic.pipeline.run_plan import RunRequest

    request = RunRequest(
        workspace=workspace,
        output_directory=output_directory,
        overrides=parse_overrides(workspace, corpus, assignments, text_columns, id_column, date_column),
        fresh=fresh,
        append=append,
    )
    serve_schedule(request, cron)


def serve_interfaces(
    workspace: WorkspaceOption = CURRENT_DIRECTORY,
    mlflow_port: PortOption = 5000,
    prefect_port: PortOption = 4200,
    host: Annotated[
        Literal["127.0.0.1", "0.0.0.0"],
        Option(help="0.0.0.0 is for a container: neither server asks for a password."),
    ] = "127.0.0.1",
) -> None:
    """Serve MLflow's and Prefect's interfaces on this workspace."""
    from sematopic.operations.user_interfaces import serve_user_interfaces

    serve_user_interfaces(open_workspace(workspace), host, mlflow_port, prefect_port)


def remove_old_revisions(
    workspace: WorkspaceOption = CURRENT_DIRECTORY,
    keep_count: Annotated[
        int, Option("--keep", min=1, help="How many revisions to keep: the champion, then the latest.")
    ] = 1,
    assume_yes: Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
) -> None:
    """Delete old revisions and the cache, and with them the text of deleted documents."""
    from sematopic.cli.console import print_stdout
    from sematopic.operations.garbage_collection import collect_garbage

    def confirm_deletion(revisions: list[RevisionMetadata]) -> None:
        numbers = ", ".join(str(revision.number) for revision in revisions) or "none"
        print_stdout(f"Revisions to delete permanently: {numbers}. Their metrics stay. The cache is emptied.")
        try:
            if not assume_yes:
                confirm("Continue?", abort=True)
        except Abort:
            raise InputError("Nothing was deleted. To skip the confirmation, add --yes.") from None

    locations = collect_garbage(
        open_workspace(workspace), keep_count, confirm_deletion, keep_held_batches=assume_yes
    )
    print_stdout(
        "Done. These may still hold deleted documents' text or terms:",
        *(f"- {location}" for location in locations),
    )
