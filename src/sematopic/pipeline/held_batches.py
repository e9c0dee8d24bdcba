"""Appended rows whose only copy is in a revision that the quality gate held back."""

from pathlib import Path

import pandas as pd

from sematopic.workspace.history import History
from sematopic.workspace.layout import APPENDED_ROWS_FILE, CORPUS_FILE, UNFILTERED_CORPUS_FILE


def count_held_rows(history: History, corpus_ids: pd.Series | None = None) -> dict[int, int]:
    """Return, by held revision number, the count of its appended rows that are not in `corpus_ids`.

    The default of `corpus_ids` is the champion's ids. No file is written, so this works on a full disk.
    """
    counts = {}
    for revision in history.revisions:
        path = history.get_revision_directory(revision) / APPENDED_ROWS_FILE
        if revision.rejection_reasons and not revision.rolled_back and revision.files and path.exists():
            corpus_ids = _read_champion_ids(history) if corpus_ids is None else corpus_ids
            if count := int((~pd.read_parquet(path, columns=["id"])["id"].isin(corpus_ids)).sum()):
                counts[revision.number] = count
    return counts


def describe_held_rows(history: History, number: int, count: int) -> str:
    path = _find_whole_corpus(history.get_revision_directory(history.get_revision(number)))
    return (
        f"{count:,} appended rows are only in revision {number}, which was held back. "
        f"To keep them, append them again: they are in {path}."
    )


def _find_whole_corpus(directory: Path) -> Path:
    """Return the revision's table that also has the rows that `corpus.filter` or `corpus.window` exclude."""
    unfiltered_path = directory / UNFILTERED_CORPUS_FILE
    return unfiltered_path if unfiltered_path.exists() else directory / CORPUS_FILE


def _read_champion_ids(history: History) -> pd.Series:
    if (
        history.champion
        and (path := _find_whole_corpus(history.get_revision_directory(history.champion))).exists()
    ):
        return pd.read_parquet(path, columns=["id"])["id"]
    return pd.Series([], dtype="str")
