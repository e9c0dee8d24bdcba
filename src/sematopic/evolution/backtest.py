"""Replay of a dated corpus, period by period, to list the alerts that a schedule would have raised."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.selection import select_documents
from sematopic.corpus.table import Corpus
from sematopic.errors import InputError
from sematopic.estimator import SemaTopic
from sematopic.schema.documents import Documents, validate_documents
from sematopic.utils.array_types import IntArray

_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
# By default the first fit takes this share of the documents, and at least the minimum.
_INITIAL_SHARE = 0.25
_MIN_INITIAL_SIZE = 100


@dataclass(frozen=True, eq=False)
class Backtest:
    """The result of `backtest_alerts`.

    Attributes
    ----------
    alerts : DataFrame
        The alerts that would have been sent: the column `date`, then those of `alerts_`.
    runs : DataFrame
        A row per update: its `date`, the `documents` that it added, and its `topics` and `alerts`.
    model : SemaTopic
        The last revision.
    """

    alerts: pd.DataFrame
    runs: pd.DataFrame
    model: SemaTopic


def backtest_alerts(
    texts: Any,
    dates: Any,
    *,
    ids: Any = None,
    embeddings: Any = None,
    segments: Any = None,
    model: SemaTopic | None = None,
    period: str = "week",
    start: Any = None,
    window: str | None = None,
    on_run: Callable[[pd.Timestamp, SemaTopic], None] | None = None,
) -> Backtest:
    """Fit the earliest documents, then update at the end of each later period.

    No run sees a later document. Each update reuses its parent's vectors, so a text is embedded once.

    Parameters
    ----------
    texts, dates : sequence of shape (n_documents,)
        The corpus. Documents without a date are left out.
    ids, embeddings, segments : optional
        As for `SemaTopic.fit`.
    model : SemaTopic, optional
        An estimator with the settings to try. It is not changed.
    period : {"day", "week", "month", "quarter", "year"}
        The time between runs. A period without documents has no run.
    start : date, optional
        The first fit takes the periods before the one with this date. By default it takes whole
        periods until it has a quarter of the documents, and at least 100.
    window : str, optional
        A rolling span such as "90 days", as in `corpus.window`.
    on_run : callable, optional
        Called with the date and the model after each update.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> backtest = backtest_alerts(table["text"], table["date"], segments=table[["product"]])
    >>> backtest.alerts[["date", "message"]]
    """
    if period not in _FREQUENCIES:
        raise InputError(f"There is no period {period!r}. Choose from {', '.join(_FREQUENCIES)}.")
    documents = validate_documents(texts, ids, dates, embeddings, segments=segments)
    if documents.dates is None or np.isnat(documents.dates).all():
        raise InputError(
            "A backtest needs dates, and the corpus has none. Name them with --date-column or dates=."
        )
    timestamps = pd.Series(documents.dates)
    periods = timestamps.dt.to_period(_FREQUENCIES[period])
    sizes = periods.value_counts().sort_index()
    initial_count = _count_initial_periods(sizes, start)
    corpus_settings = CorpusSettings.parse({"window": window})

    def select_rows(last_period: pd.Period) -> dict[str, Any]:
        table = timestamps[periods <= last_period].rename_axis("row").reset_index(name="date")
        rows = select_documents(Corpus(table, ()), corpus_settings).table["row"].to_numpy()
        return _get_fit_arguments(documents, rows)

    current: SemaTopic = clone(model or SemaTopic()).fit(**select_rows(sizes.index[initial_count - 1]))
    tables, runs = [], []
    for last_period in sizes.index[initial_count:]:
        current, date = current.update(**select_rows(last_period)), last_period.end_time.normalize()
        sent = current.alerts_[current.alerts_["notify"]]
        tables.append(sent.assign(date=date)[["date", *sent.columns]])
        runs.append((date, int(sizes[last_period]), len(current.topics_), len(sent)))
        if on_run:
            on_run(date, current)
    return Backtest(
        pd.concat(tables, ignore_index=True),
        pd.DataFrame(runs, columns=["date", "documents", "topics", "alerts"]),
        current,
    )


def _count_initial_periods(sizes: pd.Series, start: Any) -> int:
    """Return the number of periods in the first fit. `sizes` has the document count of each period."""
    if start is None:
        min_size = max(_INITIAL_SHARE * sizes.sum(), _MIN_INITIAL_SIZE)
        count = int((sizes.cumsum() < min_size).sum()) + 1
    else:
        start_date = pd.to_datetime(str(start), errors="coerce", format="ISO8601", utc=True)
        if pd.isna(start_date):
            raise InputError(f"Cannot read the start {start!r}. Write it as year-month-day.")
        count = int((pd.PeriodIndex(sizes.index).end_time < start_date.tz_localize(None)).sum())
    if not 0 < count < len(sizes):
        raise InputError(
            f"The {sizes.sum():,} dated documents span {len(sizes)} periods, and the first fit would take "
            f"{min(count, len(sizes))}. Choose a shorter period, or a start after "
            f"{sizes.index[0].end_time:%Y-%m-%d} and no later than {sizes.index[-1].end_time:%Y-%m-%d}."
        )
    return count


def _get_fit_arguments(documents: Documents, rows: IntArray) -> dict[str, Any]:
    assert documents.dates is not None
    return {
        "texts": [documents.texts[row] for row in rows],
        "ids": [documents.ids[row] for row in rows],
        "dates": documents.dates[rows],
        "embeddings": None if documents.embeddings is None else documents.embeddings[rows],
        "segments": {
            name: [values[row] for row in rows] for name, values in (documents.segments or {}).items()
        },
    }
