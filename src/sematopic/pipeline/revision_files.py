"""Loading and exporting a revision's files. DVC restores those that are missing or damaged."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sematopic.config.report import ReportSettings
from sematopic.integrations.dvc import fetch_revision
from sematopic.pipeline.corpus_assembly import AssembledCorpus
from sematopic.utils.atomic_write import write_atomically
from sematopic.workspace.history import History, RevisionMetadata
from sematopic.workspace.layout import (
    CORPUS_FILE,
    MODEL_DIRECTORY,
    REPORT_FILE,
    REQUIRED_TABLES,
    is_input_file,
)
from sematopic.workspace.outputs import HELD_DIRECTORY, join_corpus_columns, sync_directory
from sematopic.workspace.reports import get_report_path
from sematopic.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sematopic.estimator import SemaTopic


def load_model(history: History, revision: RevisionMetadata) -> SemaTopic:
    from sematopic.estimator import SemaTopic

    return SemaTopic.load(fetch_revision(history, revision) / MODEL_DIRECTORY)


def load_corpus(history: History, revision: RevisionMetadata) -> pd.DataFrame:
    """Return the rows that `revision` was fitted on, in the order of `documents_`."""
    return pd.read_parquet(fetch_revision(history, revision) / CORPUS_FILE)


def load_assembled_corpus(history: History, revision: RevisionMetadata) -> AssembledCorpus:
    """Return all rows of `revision`, including those that `corpus.filter` or `corpus.window` excluded."""
    return AssembledCorpus.read(fetch_revision(history, revision), revision.appended_count > 0)


def load_table(
    history: History, revision: RevisionMetadata, name: str, columns: list[str] | None = None
) -> pd.DataFrame:
    """Return `columns` (default: all) of the output table `name`, one of `REQUIRED_TABLES`."""
    fetch_revision(history, revision)
    return pd.read_parquet(_get_table_path(history, revision, name), columns=columns)


def list_output_files(
    history: History, revision: RevisionMetadata, settings: ReportSettings
) -> dict[str, Path]:
    """Return the source path of each output file of `revision`, by its name in an output directory."""
    directory = fetch_revision(history, revision)
    files = {name: directory / name for name in revision.files if not is_input_file(name)}
    files |= {f"{name}.parquet": _get_table_path(history, revision, name) for name in REQUIRED_TABLES}
    return files | {REPORT_FILE: get_report_path(history, revision, settings)}


def export_champion(
    history: History,
    settings: ReportSettings,
    output_directory: Path,
    revision: RevisionMetadata | None = None,
) -> Path:
    """Export the champion to `output_directory`, and `revision` to its held/ if `revision` is held.

    Returns the directory that holds the outputs of `revision`.
    """
    files = list_output_files(history, history.champion, settings) if history.champion else {}
    if not (revision and revision.rejection_reasons):
        sync_directory(files, output_directory)
        return output_directory
    held_files = list_output_files(history, revision, settings)
    sync_directory(
        files | {f"{HELD_DIRECTORY}/{name}": path for name, path in held_files.items()}, output_directory
    )
    return output_directory / HELD_DIRECTORY


def build_documents_output(model: SemaTopic, table: pd.DataFrame, revision: RevisionMetadata) -> pd.DataFrame:
    """Return `model.documents_` with the columns of `table`, the corpus of `revision`."""
    excluded_columns = ["date", revision.inputs.corpus_options.get("embedding_column")]
    return join_corpus_columns(model.documents_, table.drop(columns=excluded_columns, errors="ignore"))


def cache_documents_output(history: History, revision: RevisionMetadata, documents: pd.DataFrame) -> None:
    """Keep the documents table of a new revision in the cache, and drop all others but the champion's.

    The table repeats the corpus, so a revision of a large corpus does not store it.
    """
    path = _get_cache_path(history, revision, "documents")
    for directory in path.parent.parent.glob("*"):
        if not (history.champion and directory.name == history.champion.uid):
            shutil.rmtree(directory, ignore_errors=True)
    _write_cached_table(documents, path)


def _get_table_path(history: History, revision: RevisionMetadata, name: str) -> Path:
    """A table that the revision lacks, because of its format or its size, is derived and cached."""
    if (file_name := f"{name}.parquet") in revision.files:
        return history.get_revision_directory(revision) / file_name
    path = _get_cache_path(history, revision, name)
    if not path.exists():
        model = load_model(history, revision)
        if name == "documents":
            _write_cached_table(build_documents_output(model, load_corpus(history, revision), revision), path)
        else:
            _write_cached_table(getattr(model, f"{name}_"), path)
    return path


def _get_cache_path(history: History, revision: RevisionMetadata, name: str) -> Path:
    return Workspace(history.root).store_directory / "tables" / revision.uid / f"{name}.parquet"


def _write_cached_table(table: pd.DataFrame, path: Path) -> None:
    with write_atomically(path) as file:
        table.to_parquet(file, index=False, compression="zstd")
