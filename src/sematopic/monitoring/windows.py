"""The recent periods that are tested against the past, and the sources that they must leave out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from sematopic.monitoring.timeline import Timeline
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray

# Window length -> share of the false-alarm rate, before normalization over the windows that exist.
_BATCH_WINDOWS = {1: 0.5, 4: 0.4, 12: 0.1}
_DAY_WINDOWS = {1: 0.1, 7: 0.25, 28: 0.1}
_MIN_WINDOW_SIZE = 5
_MIN_BASELINE_SIZE = 30
# Two windows with at least this Jaccard index are tested as one.
_MIN_MERGED_OVERLAP = 0.8
# A value of a column has stopped (or started) if its odds of being recent are this many times lower
# (or higher) than those of the other values, at this significance.
_SOURCE_ODDS_RATIO = 5
_SOURCE_SIGNIFICANCE = 1e-4
# A column restates the date if leaving out its changed values leaves less than this share of a period.
_MIN_REMAINING_SHARE = 0.05
_MIN_WEEKDAY_HISTORY_DAYS = 14


@dataclass(frozen=True, eq=False)
class Window:
    """A recent period and its baseline. The arrays have one entry per document of the timeline."""

    recent: BoolArray
    baseline: BoolArray
    weight: float  # share of the false-alarm rate
    times: FloatArray  # the day if the window is the latest by date, else the batch
    weekdays: IntArray  # 0 to 6; all 0 if the baseline cannot show the effect of the weekday

    def remove_documents(self, is_removed: BoolArray) -> Window:
        """Return the window without the masked documents."""
        return replace(self, recent=self.recent & ~is_removed, baseline=self.baseline & ~is_removed)


@dataclass(frozen=True, eq=False)
class SourceChanges:
    """The documents of the values of columns that stopped or started to report."""

    stopped: BoolArray  # (n_documents,)
    started: BoolArray  # (n_documents,)
    messages: tuple[str, ...]


def list_windows(timeline: Timeline) -> list[Window]:
    """Return the latest 1, 4 and 12 batches and the latest 1, 7 and 28 days, with weights that sum to 1.

    A window is left out if it has no new document or too small a baseline.
    """
    candidates = []
    batches, days = timeline.batches, timeline.days
    for length, weight in _BATCH_WINDOWS.items():
        recent = batches > max(batches.max() - length, batches.min())
        candidates.append((recent, ~recent, weight))
    if np.isfinite(days).sum() > _MIN_BASELINE_SIZE:
        # Measured from the last day but a few documents, so that one mistyped year hides nothing.
        sorted_days = np.sort(days[np.isfinite(days)])
        last_day = sorted_days[sorted_days <= sorted_days[-_MIN_WINDOW_SIZE] + max(_DAY_WINDOWS)][-1]
        for length, weight in _DAY_WINDOWS.items():
            recent, baseline = (days > last_day - length) & (days <= last_day), days <= last_day - length
            if baseline.sum() >= recent.sum():
                candidates.append((recent, baseline, weight))

    windows: list[Window] = []
    for recent, baseline, weight in candidates:
        if recent.sum() < _MIN_WINDOW_SIZE or baseline.sum() < _MIN_BASELINE_SIZE:
            continue
        overlaps = [(recent & other.recent).sum() / (recent | other.recent).sum() for other in windows]
        if max(overlaps, default=0) >= _MIN_MERGED_OVERLAP:
            index = int(np.argmax(overlaps))
            windows[index] = replace(windows[index], weight=windows[index].weight + weight)
        elif (recent & timeline.is_new).any():
            windows.append(_create_window(timeline, recent, baseline, weight))
    total_weight = sum(window.weight for window in windows)
    return [replace(window, weight=window.weight / total_weight) for window in windows]


def _create_window(timeline: Timeline, recent: BoolArray, baseline: BoolArray, weight: float) -> Window:
    days, no_weekdays = timeline.days, np.zeros(len(timeline), np.int64)
    is_dated = np.isfinite(days)
    if min(is_dated[recent].mean(), is_dated[baseline].mean()) < 0.9 or np.nanmedian(
        days[recent]
    ) <= np.nanquantile(days[baseline], 0.9):
        return Window(recent, baseline, weight, timeline.batches.astype(float), no_weekdays)
    recent, baseline = recent & is_dated, baseline & is_dated
    weekdays = np.where(is_dated, days, 0).astype(np.int64) % 7
    # Dates that are months or years have no weekday: their distinct days are far apart.
    distinct_days = np.unique(days[baseline])
    has_weekdays = (
        np.ptp(distinct_days) + 1 >= _MIN_WEEKDAY_HISTORY_DAYS
        and np.median(np.diff(distinct_days)) < 7
        and np.isin(weekdays[recent], weekdays[baseline]).all()
    )
    return Window(recent, baseline, weight, days, weekdays if has_weekdays else no_weekdays)


def find_source_changes(timeline: Timeline, windows: list[Window]) -> SourceChanges:
    """Find the values of columns that nearly disappear from, or first appear in, any of `windows`.

    Such a change moves every topic's share without any change in what people write.
    """
    stopped, started = np.zeros((2, len(timeline)), bool)
    messages: dict[str, None] = {}
    for segment in timeline.segments:
        is_known, value_count = segment.codes >= 0, len(segment.values)
        for window in windows:
            recent, baseline = (
                np.bincount(segment.codes[mask & is_known], minlength=value_count)
                for mask in (window.recent, window.baseline)
            )
            has_stopped, has_started = _find_vanished(baseline, recent), _find_vanished(recent, baseline)
            # The values that continue look like new ones beside a large value that stopped.
            has_started &= baseline < _MIN_WINDOW_SIZE
            is_kept = ~(has_stopped | has_started)
            if any(
                counts[is_kept].sum() < _MIN_REMAINING_SHARE * counts.sum() for counts in (recent, baseline)
            ):
                continue
            stopped |= np.append(has_stopped, False)[segment.codes]
            started |= np.append(has_started, False)[segment.codes]
            if has_stopped.any():
                messages[
                    f"A value of the column {segment.name!r} has almost no recent documents. "
                    "Alerts leave that value out; check whether its source has stopped reporting."
                ] = None
    return SourceChanges(stopped, started, tuple(messages))


def _find_vanished(counts: IntArray, other_counts: IntArray) -> BoolArray:
    """Return a mask of the values that are frequent in `counts` and rare in `other_counts`."""
    rest_ratios = (other_counts.sum() - other_counts + 0.5) / (counts.sum() - counts + 0.5)
    p_values = special.bdtr(other_counts, counts + other_counts, rest_ratios / (1 + rest_ratios))
    is_rare = _SOURCE_ODDS_RATIO * other_counts < counts * rest_ratios
    return np.asarray(is_rare & (p_values < _SOURCE_SIGNIFICANCE))
