"""Edits to topics. Each is saved in edits.yaml and creates a revision from the champion's corpus."""

from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

from sematopic.errors import InputError
from sematopic.operations.run import execute_plan
from sematopic.pipeline.edit_import import read_edits_file
from sematopic.pipeline.planning import plan_edit
from sematopic.pipeline.revision_files import load_table
from sematopic.pipeline.run_plan import RunOutcome
from sematopic.schema.edits import Edits, Level
from sematopic.utils.atomic_write import write_atomically
from sematopic.workspace.history import History
from sematopic.workspace.outputs import resolve_output_directory
from sematopic.workspace.workspace import Workspace
from sematopic.workspace.yaml_files import build_yaml_node, edit_yaml_file


def add_edits(workspace: Workspace, output_directory: Path | None, new_edits: Edits) -> RunOutcome:
    """Add `new_edits` to the saved edits."""

    def combine_edits(history: History) -> Edits:
        _validate_ids(history, new_edits)
        return history.read_edits() + new_edits

    return _apply_edits(workspace, output_directory, combine_edits)


def import_edits(workspace: Workspace, output_directory: Path | None, path: Path) -> tuple[RunOutcome, Edits]:
    """Add the edits in the file at `path` to the saved edits, and return them with the outcome."""
    history = workspace.load_history()
    history.get_revision()
    new_edits = read_edits_file(path, history)
    return add_edits(workspace, output_directory, new_edits), new_edits


def unhide_groups(
    workspace: Workspace, output_directory: Path | None, ids: list[int], level: Level
) -> RunOutcome:
    """Remove `ids` from the hidden topics or subtopics."""

    def remove_hidden_ids(history: History) -> Edits:
        edits = history.read_edits()
        level_edits = edits.get_level(level)
        _validate_ids(history, Edits.create(level, hide=sorted(set(ids) - set(level_edits.hide))))
        update = {"hide": tuple(group_id for group_id in level_edits.hide if group_id not in ids)}
        return edits.model_copy(
            update=update if level == "topic" else {"subtopics": level_edits.model_copy(update=update)}
        )

    return _apply_edits(workspace, output_directory, remove_hidden_ids)


def _apply_edits(
    workspace: Workspace, output_directory: Path | None, build_edits: Callable[[History], Edits]
) -> RunOutcome:
    output_directory = resolve_output_directory(workspace, output_directory)
    workspace.load_history().get_revision()
    with workspace.acquire_lock():
        history = workspace.load_history()
        edits = build_edits(history)
        plan = plan_edit(workspace, history, edits, output_directory)
        path, previous_state = history.edits_path, history.state
        previous_content = path.read_bytes() if path.exists() else b""
        with edit_yaml_file(path) as document:
            _update_mapping(document, edits.model_dump(exclude_defaults=True))
        try:
            return execute_plan(plan)
        except BaseException:
            if history.state == previous_state:  # An edit that cannot be applied must not fail later runs.
                with write_atomically(path) as file:
                    file.write(previous_content)
            raise


def _validate_ids(history: History, edits: Edits) -> None:
    champion = history.get_revision()
    subtopics = load_table(history, champion, "subtopics")
    edits.validate_topic_ids(
        load_table(history, champion, "topics")["topic"].tolist(),
        dict(zip(subtopics["subtopic"].tolist(), subtopics["topic"].tolist(), strict=True)),
    )
    if edits.move:
        document_ids = load_table(history, champion, "documents", ["id"])["id"].tolist()
        if unknown_ids := sorted(edits.move.keys() - set(document_ids)):
            raise InputError(
                f"Revision {champion.number} has no document with the id {unknown_ids[0]}. "
                "Use an id from documents.parquet, an export or `sematopic search`."
            )


def _update_mapping(document: MutableMapping[Any, Any], values: Mapping[Any, Any]) -> None:
    """Make `document` equal to `values`. Unchanged entries keep their comments."""
    for key in document.keys() - values.keys():
        del document[key]
    for key, value in values.items():
        if isinstance(value, Mapping):
            if not isinstance(document.get(key), MutableMapping):
                document[key] = {}
            _update_mapping(document[key], value)
        elif document.get(key) != (node := build_yaml_node(value)):
            document[key] = node
