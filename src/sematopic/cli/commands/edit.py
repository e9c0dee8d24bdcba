"""`sematopic edit`: each edit is saved in edits.yaml and creates a revision."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from sematopic.cli.options import (
    CURRENT_DIRECTORY,
    LevelOption,
    OutputDirectoryOption,
    WorkspaceOption,
    open_workspace,
)
from sematopic.errors import InputError

if TYPE_CHECKING:
    from sematopic.pipeline.run_plan import RunOutcome

app = Typer(
    no_args_is_help=True,
    help="Rename, merge, split or hide topics, or move documents, in this and every later revision. "
    "Each edit creates a revision: for many, write them in edits.yaml and use `sematopic run`.",
)
TopicArgument = Annotated[int, Argument(help="A topic id, or a subtopic id with --level subtopic.")]
TopicsArgument = Annotated[list[int], Argument(help="Topic ids, or subtopic ids with --level subtopic.")]


@app.command("rename")
def rename_topic(
    topic: TopicArgument,
    name: str,
    level: LevelOption = "topic",
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Give a topic a name of your own."""
    if not name.strip():
        raise InputError("The name is blank. Give the topic a word or a phrase.")
    _add_edit(directory, output_directory, level, rename={topic: name})


@app.command("merge")
def merge_topics(
    topics: TopicsArgument,
    level: LevelOption = "topic",
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Merge several topics into one. The first keeps its id."""
    if len(distinct_topics := list(dict.fromkeys(topics))) < 2:
        raise InputError("One topic cannot be merged. Name two or more.")
    _add_edit(directory, output_directory, level, merge=[distinct_topics])


@app.command("split")
def split_topic(
    topic: TopicArgument,
    parts: Annotated[int, Option(min=2, help="How many topics it becomes.")] = 2,
    level: LevelOption = "topic",
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Split a topic into several. The largest keeps its id."""
    _add_edit(directory, output_directory, level, split={topic: parts})


@app.command("hide")
def hide_topics(
    topics: TopicsArgument,
    level: LevelOption = "topic",
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Leave topics out of reports and exports."""
    _add_edit(directory, output_directory, level, hide=topics)


@app.command("unhide")
def unhide_topics(
    topics: TopicsArgument,
    level: LevelOption = "topic",
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Show hidden topics again."""
    from sematopic.operations import edits

    _print_edit_outcome(edits.unhide_groups(open_workspace(directory), output_directory, topics, level))


@app.command("move")
def move_documents(
    documents: Annotated[list[str], Argument(help="Document ids.")],
    topic: Annotated[int, Argument(help="The id of the topic that they belong to.")],
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Move documents to a topic. They stay there, and similar documents follow them."""
    _add_edit(directory, output_directory, "topic", move=dict.fromkeys(documents, topic))


@app.command("import")
def import_edits(
    file: Annotated[
        Path, Argument(help="The report's edits file, or an exported table with changed topics.")
    ],
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    output_directory: OutputDirectoryOption = None,
) -> None:
    """Apply the edits in a .yaml file, or the corrections in an .xlsx, .csv or .parquet table."""
    from sematopic.operations import edits

    outcome, new_edits = edits.import_edits(open_workspace(directory), output_directory, file)
    counts = {
        kind: len(getattr(new_edits, kind)) + len(getattr(new_edits.subtopics, kind, ()))
        for kind in ("move", "rename", "merge", "split", "hide")
    }
    summary = ", ".join(f"{count:,} to {kind}" for kind, count in counts.items() if count)
    _print_edit_outcome(outcome, f"Imported into edits.yaml: {summary}.")


def _add_edit(directory: Path, output_directory: Path | None, level: str, **values: Any) -> None:
    from sematopic.operations.edits import add_edits
    from sematopic.schema.edits import Edits

    _print_edit_outcome(add_edits(open_workspace(directory), output_directory, Edits.create(level, **values)))


def _print_edit_outcome(outcome: RunOutcome, message: str = "The edit is saved in edits.yaml.") -> None:
    from sematopic.cli.console import print_outcome

    print_outcome(outcome, [message, *outcome.revision.notes])
