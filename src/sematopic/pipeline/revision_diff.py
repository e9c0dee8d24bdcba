"""Differences between the inputs of two revisions."""

from sematopic.config.pipeline import flatten_settings
from sematopic.pipeline.corpus_assembly import count_row_changes
from sematopic.pipeline.revision_files import load_corpus
from sematopic.workspace.history import History, RevisionMetadata


def describe_input_changes(history: History, before: RevisionMetadata, after: RevisionMetadata) -> list[str]:
    """Return a sentence for the documents, each changed setting, the edits and the two main metrics."""
    changes = count_row_changes(
        *(load_corpus(history, revision)[["id", "text"]] for revision in (before, after))
    )
    lines = [f"Documents: {changes.added:,} added, {changes.removed:,} removed, {changes.replaced:,} edited."]
    old_values, new_values = (
        flatten_settings(revision.inputs.settings)
        | {f"corpus.{key}": value for key, value in revision.inputs.corpus_options.items()}
        for revision in (before, after)
    )
    lines += [
        f"Setting {key}: {old_values.get(key)} became {new_values.get(key)}."
        for key in old_values | new_values
        if old_values.get(key) != new_values.get(key)
    ]
    if before.inputs.edits != after.inputs.edits:
        lines.append("The edits to topics differ.")
    for name in ("c_v_by_size", "stability"):
        lines.append(f"{name}: {before.metrics[name]:.3f} became {after.metrics[name]:.3f}.")
    return lines
