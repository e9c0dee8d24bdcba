"""Commands that list and mute alerts."""

from typing import Annotated

from typer import Argument

from sematopic.cli.options import CURRENT_DIRECTORY, RevisionOption, WorkspaceOption, open_workspace

AlertIdsArgument = Annotated[list[str], Argument(help="Alert ids, as `sematopic alerts` lists them.")]
_MAX_EXAMPLE_COUNT = 3


def list_alerts(directory: WorkspaceOption = CURRENT_DIRECTORY, number: RevisionOption = None) -> None:
    """List the emerging subjects, surges and drops, with example documents."""
    from sematopic.cli.console import format_cell, print_stdout
    from sematopic.pipeline.revision_files import load_corpus, load_table
    from sematopic.pipeline.run_plan import describe_alert

    workspace = open_workspace(directory)
    history, muted_ids = workspace.load_history(), workspace.load_settings().alerts.muted
    revision = history.get_revision(number)
    alerts = load_table(history, revision, "alerts")
    alerts = alerts[~alerts["alert_id"].isin(muted_ids)]
    if alerts.empty:
        print_stdout(f"Revision {revision.number} has no alerts.")
    else:
        texts = load_corpus(history, revision).set_index("id")["text"]
        for alert in alerts.to_dict("records"):
            examples = texts[texts.index.intersection(alert["document_ids"][:_MAX_EXAMPLE_COUNT])]
            print_stdout(
                describe_alert(alert), *(f"    {key}: {format_cell(text)}" for key, text in examples.items())
            )
    if muted_ids:
        print_stdout(f"Muted: {', '.join(muted_ids)}")


def mute_alerts(alert_ids: AlertIdsArgument, directory: WorkspaceOption = CURRENT_DIRECTORY) -> None:
    """Stop reporting alerts, from the next run on."""
    from sematopic.cli.console import print_stdout
    from sematopic.operations import alerts

    alerts.mute_alerts(open_workspace(directory), alert_ids)
    print_stdout("Saved in params.yaml as alerts.muted. The next run leaves these alerts out.")


def unmute_alerts(alert_ids: AlertIdsArgument, directory: WorkspaceOption = CURRENT_DIRECTORY) -> None:
    """Report muted alerts again, from the next run on."""
    from sematopic.cli.console import print_stdout
    from sematopic.operations import alerts

    alerts.unmute_alerts(open_workspace(directory), alert_ids)
    print_stdout("Removed from alerts.muted in params.yaml.")
