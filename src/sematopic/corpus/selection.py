"""Subset a corpus by `corpus.filter` and `corpus.window`."""

import re
from typing import Any

import pandas as pd

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.context import format_count
from sematopic.corpus.row_filter import evaluate_filter
from sematopic.corpus.table import Corpus
from sematopic.errors import InputError

_WINDOW_UNITS = {"d": "days", "w": "weeks", "m": "months", "y": "years"}
_MAX_OUTLIER_SHARE = 0.01


def select_documents(corpus: Corpus, settings: CorpusSettings) -> Corpus:
    """Keep the documents that satisfy `settings.filter` and lie in `settings.window`.

    The window ends at the latest date of the whole corpus, so the result does not depend on the clock.

    Parameters
    ----------
    corpus : Corpus
        The whole corpus, with any appended batches.
    settings : CorpusSettings
        Only `filter` and `window` are used.

    Returns
    -------
    Corpus
        The selected rows in their order, with a note for each setting that applied.

    Examples
    --------
    >>> complaints = select_documents(demo_corpus(), CorpusSettings(filter="rating <= 2"))
    """
    if not (settings.filter or settings.window):
        return corpus
    table, notes = corpus.table, list(corpus.notes)
    mask = pd.Series(True, table.index)
    if settings.filter:
        mask = evaluate_filter(table, settings.filter)
        notes.append(f"corpus.filter keeps {mask.sum():,} of {format_count(len(table), 'row')}.")
    if settings.window:
        start = _find_window_start(table["date"], settings.window)
        is_expired = mask & (table["date"] <= start)
        mask &= ~is_expired
        undated_count = int(table["date"][mask].isna().sum())
        notes.append(
            f"corpus.window leaves out {format_count(int(is_expired.sum()), 'row')} dated up to "
            f"{start:%Y-%m-%d}" + (f", and keeps {undated_count:,} without a date." if undated_count else ".")
        )
    if not mask.any():
        raise InputError(
            f"None of the {len(table):,} rows satisfies corpus.filter"
            f"{' within corpus.window' if settings.window else ''}. Check its columns and values."
        )
    return Corpus(table[mask].reset_index(drop=True), tuple(notes))


def _find_window_start(dates: pd.Series, window: str) -> pd.Timestamp:
    """Return the exclusive lower bound of the window: the latest date, less the window's length.

    A mistyped year would move the window past all other rows. So among the latest 1% of the dates, those
    after a gap longer than both the window and a year do not count.
    """
    if dates.isna().all():
        raise InputError(
            "corpus.window needs dates, and the corpus has none. Name the column with --date-column, "
            "or unset corpus.window."
        )
    ((length, unit),) = re.findall(r"(\d+) ?(\w)", window)
    duration: dict[str, Any] = {_WINDOW_UNITS[unit]: int(length)}
    offset = pd.DateOffset(**duration)
    latest = dates.nlargest(2 + int(_MAX_OUTLIER_SHARE * dates.count())).dropna().iloc[::-1]
    previous = latest.shift()
    is_after_gap = (previous + offset < latest) & (previous + pd.DateOffset(years=1) < latest)
    start: pd.Timestamp = latest[~is_after_gap.cummax()].max() - offset
    return start
