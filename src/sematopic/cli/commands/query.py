"""Commands that use a revision's topics without changing the workspace."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sematopic.cli.options import (
    CURRENT_DIRECTORY,
    IdColumnOption,
    OverridesOption,
    RevisionOption,
    TextColumnsOption,
    WorkspaceOption,
    open_workspace,
    parse_overrides,
)

_BATCH_ROW_COUNT = 5000
# `assign` warns if the share of outliers exceeds the fitted corpus's by more than this.
_MAX_EXCESS_OUTLIER_SHARE = 0.15
_TABLE_FILE_HELP = "A .xlsx, .csv, .json, .jsonl or .parquet file."


def list_topics(
    level: Annotated[Literal["cluster", "topic", "subtopic"], Option(help="The level to list.")] = "topic",
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    number: RevisionOption = None,
) -> None:
    """List the topics, the clusters that contain them, or their subtopics."""
    from sematopic.cli.console import print_groups
    from sematopic.pipeline.revision_files import load_table

    history = open_workspace(directory).load_history()
    print_groups(load_table(history, history.get_revision(number), f"{level}s"), level)


def search_corpus(
    query: Annotated[str, Argument(help="A few words or a sentence.")],
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    count: Annotated[int, Option("--count", "-n", min=1, help="How many of each to show.")] = 5,
    number: RevisionOption = None,
) -> None:
    """Find topics and documents by meaning."""
    from sematopic.cli.console import print_stdout, print_table
    from sematopic.pipeline.revision_files import load_corpus, load_model

    history = open_workspace(directory).load_history()
    revision = history.get_revision(number)
    results = load_model(history, revision).search(
        query, count, load_corpus(history, revision)["text"].tolist()
    )
    print_table(results.topics)
    print_stdout("")
    print_table(results.documents)


def assign_documents(
    corpus: Annotated[str, Argument(help="A file, directory, glob or URL of new documents.")],
    output_path: Annotated[Path, Option("--out", "-o", help=_TABLE_FILE_HELP)] = Path("assigned.csv"),
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    assignments: OverridesOption = None,
    text_columns: TextColumnsOption = None,
    id_column: IdColumnOption = None,
    number: RevisionOption = None,
) -> None:
    """Assign topics to new documents. The workspace does not change."""
    import pandas as pd

    from sematopic.cli.console import print_stdout
    from sematopic.corpus.read import get_embeddings, stream_corpus
    from sematopic.pipeline.revision_files import load_model
    from sematopic.results.writers import write_batches
    from sematopic.utils.console import print_stderr
    from sematopic.workspace.outputs import join_corpus_columns, validate_export_path

    workspace = open_workspace(directory)
    validate_export_path(workspace, output_path, workspace.relativize_source(corpus))
    history = workspace.load_history()
    revision = history.get_revision(number)
    # params.yaml describes the workspace's own corpus, and this file may have other columns.
    defaults = {
        "corpus": None,
        "corpus.embedding_column": revision.inputs.corpus_options.get("embedding_column"),
    }
    overrides = parse_overrides(directory, corpus, assignments, text_columns, id_column)
    settings = workspace.load_settings(defaults | overrides).corpus
    model = load_model(history, revision)
    assigned_count = outlier_count = 0

    def iterate_batches() -> Iterator[pd.DataFrame]:
        nonlocal assigned_count, outlier_count
        printed_notes: set[str] = set()
        for batch in stream_corpus(workspace.resolve_path(str(settings.path)), settings, _BATCH_ROW_COUNT):
            for note in batch.notes:
                if note not in printed_notes:
                    print_stderr(note)
                    printed_notes.add(note)
            table = batch.table.drop(columns=[settings.embedding_column], errors="ignore")
            results = model.assign(table["text"], get_embeddings(batch.table, settings))
            # A corpus often has a `label` column of its own, which keeps its name.
            topic_labels = results.pop("label")
            results.insert(0, "id", table["id"].to_numpy())
            results.insert(3, "topic_label", topic_labels)
            is_assigned = results["topic"] >= 0
            assigned_count += int(is_assigned.sum())
            outlier_count += int(results.loc[is_assigned, "outlier"].sum())
            yield join_corpus_columns(results, table)

    row_count = write_batches(iterate_batches(), output_path)
    print_stdout(f"Assigned {row_count:,} documents with revision {revision.number}: {output_path}")
    fitted_share = revision.metrics["outlier_share"]
    if outlier_count > (fitted_share + _MAX_EXCESS_OUTLIER_SHARE) * assigned_count:
        print_stderr(
            f"{outlier_count / assigned_count:.0%} of the documents fit no topic well and are marked as "
            f"outliers, against {fitted_share:.0%} of the fitted corpus. "
            "To learn their subjects: `sematopic run --append`."
        )


def export_tables(
    file: Annotated[Path, Argument(help=_TABLE_FILE_HELP)],
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    fragile: Annotated[bool, Option(help="Whether fragile topics are included.")] = True,
    number: RevisionOption = None,
) -> None:
    """Write the topics and documents as tables."""
    from sematopic.cli.console import print_stdout
    from sematopic.pipeline.revision_files import load_corpus, load_model
    from sematopic.results.export import build_export_tables
    from sematopic.results.writers import write_tables
    from sematopic.workspace.outputs import validate_export_path
    from sematopic.workspace.reports import read_mentions

    workspace = open_workspace(directory)
    validate_export_path(workspace, file)
    history = workspace.load_history()
    revision = history.get_revision(number)
    model, corpus = load_model(history, revision), load_corpus(history, revision)
    corpus = corpus.drop(columns=[revision.inputs.corpus_options.get("embedding_column")], errors="ignore")
    paths = write_tables(
        build_export_tables(model, corpus, fragile, mentions=read_mentions(history, revision)), file
    )
    print_stdout(*(f"Wrote {path}" for path in paths))


def review_documents(
    count: Annotated[int, Option("--count", "-n", min=1, help="How many documents to list.")] = 20,
    output_path: Annotated[
        Path | None, Option("--out", "-o", help="Also write them to a .xlsx or .csv file for `edit import`.")
    ] = None,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
) -> None:
    """List the documents whose correction would fix the most errors."""
    from sematopic.cli.console import print_stdout, print_table
    from sematopic.pipeline.revision_files import load_corpus, load_model
    from sematopic.results.writers import write_tables
    from sematopic.workspace.outputs import validate_export_path

    workspace = open_workspace(directory)
    if output_path:
        validate_export_path(workspace, output_path)
    history = workspace.load_history()
    revision = history.get_revision()
    model = load_model(history, revision)
    documents = model.review(count, load_corpus(history, revision)["text"].tolist())
    print_table(documents[["id", "topic", "label", "probability", "text"]])
    if not output_path:
        print_stdout("", "To correct a document, or confirm its topic: sematopic edit move ID TOPIC")
        return
    documents.insert(3, "topic_confirmed", "")
    tables = {"documents": documents.rename(columns={"label": "topic_label"})}
    if output_path.suffix.lower() == ".xlsx":
        tables["topics"] = model.topics_.query("not hidden")[["topic", "label", "description"]]
    write_tables(tables, output_path)
    print_stdout(
        "", f"Correct `topic` or fill `topic_confirmed`, then run: sematopic edit import {output_path}"
    )
