"""Commands on a workspace's revisions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sematopic.cli.options import CURRENT_DIRECTORY, OutputDirectoryOption, WorkspaceOption, open_workspace

RevisionArgument = Annotated[int, Argument(help="A revision number, as `sematopic history` lists it.")]
_LISTED_METRICS = ("clusters", "topics", "c_v_by_size", "diversity", "stability")


def list_revisions(
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    as_json: Annotated[bool, Option("--json", help="Print the complete records as JSON.")] = False,
) -> None:
    """List the revisions, with their metrics."""
    import json

    import pandas as pd

    from sematopic.cli.console import print_stdout, print_table

    history = open_workspace(directory).load_history()
    history.get_revision(1)  # Raises if there is none.
    if as_json:
        records = [
            revision.model_dump(mode="json") | {"status": history.get_status(revision)}
            for revision in history.revisions
        ]
        print(json.dumps(records))
        return
    rows = [
        {
            "revision": revision.number,
            "status": history.get_status(revision),
            "parent": revision.parent or "",
            "made (UTC)": f"{revision.created:%Y-%m-%d %H:%M}",
            "corpus": revision.inputs.corpus[:8],
            "rows": revision.row_count,
        }
        | {name: revision.metrics[name] for name in _LISTED_METRICS}
        for revision in history.revisions
    ]
    print_table(pd.DataFrame(rows).astype({"clusters": int, "topics": int}))
    for revision in history.revisions:
        if revision.rejection_reasons:
            print_stdout(f"Revision {revision.number}: {' '.join(revision.rejection_reasons)}")


def compare_revisions(
    before: RevisionArgument,
    after: RevisionArgument,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_path: Annotated[
        Path | None, Option("--out", "-o", help="Also write the table of changes to this file.")
    ] = None,
) -> None:
    """Explain how two revisions differ."""
    from sematopic.cli.console import print_stdout, print_table
    from sematopic.pipeline.revision_diff import describe_input_changes
    from sematopic.pipeline.revision_files import load_model
    from sematopic.report.change_summary import describe_changes
    from sematopic.results.comparison import compare_results
    from sematopic.results.writers import write_tables
    from sematopic.workspace.outputs import validate_export_path

    workspace = open_workspace(directory)
    if output_path:
        validate_export_path(workspace, output_path)
    history = workspace.load_history()
    old_revision, new_revision = history.get_revision(before), history.get_revision(after)
    new_model = load_model(history, new_revision)
    changes = compare_results(load_model(history, old_revision).result_, new_model.result_)
    hidden_topics = new_model.topics_.query("hidden")["topic"].tolist()
    print_stdout(
        f"From revision {before} to revision {after}:",
        *describe_input_changes(history, old_revision, new_revision),
        "",
        *describe_changes(changes, hidden_topics),
        "",
    )
    print_table(
        changes[["topic", "event", "label", "size_before", "size", "related", "terms_gained", "terms_lost"]]
    )
    if output_path:
        write_tables({"changes": changes}, output_path)


def promote_revision(
    revision: RevisionArgument,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Make a revision the champion: accept a held one, or roll back."""
    from sematopic.cli.console import print_outcome
    from sematopic.operations import revisions

    print_outcome(revisions.promote_revision(open_workspace(directory), output_directory, revision))


def restore_revision(
    revision: RevisionArgument,
    output_directory: Annotated[Path, Option("--out", "-o", help="The directory to write.")],
    directory: WorkspaceOption = CURRENT_DIRECTORY,
) -> None:
    """Write a revision's outputs and corpus to a directory, pulling them through DVC if necessary."""
    from sematopic.cli.console import print_stdout
    from sematopic.operations import revisions

    revisions.restore_revision(open_workspace(directory), output_directory, revision)
    print_stdout(f"Revision {revision} is in {output_directory}, and every file matches its record.")
