"""Surges and drops: the recent count of a topic or subtopic against its own history."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from sematopic.monitoring.finding import Finding
from sematopic.monitoring.timeline import Segment, Timeline
from sematopic.monitoring.windows import Window
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray

# Scope -> shares of the false-alarm rate for its surges and its drops, before normalization.
_WEIGHTS = {"topic": (0.7, 0.06), "subtopic": (0.1, 0.02), "segment": (0.1, 0.02)}
# A surge needs this many observed documents, and a drop this many expected ones.
_MIN_COUNT = 5
_MIN_SURGE_RATIO = 1.5
_MAX_DROP_RATIO = 0.6
# The baseline is the latest documents: this multiple of the window's size, but no fewer than the minimum.
_BASELINE_PERIODS = 40
_MIN_BASELINE_SIZE = 4000
_MIN_WEEKDAY_BASELINE_DAYS = 56
_MIN_DISPERSION_PERIODS = 3
_MIN_WEEKDAY_DISPERSION = 0.05
_MAX_CANDIDATES = 200
_MAX_UNUSUAL_P_VALUE = 0.001  # uncorrected


@dataclass(frozen=True, eq=False)
class _Family:
    """The tests of every group of one level, in the whole corpus or within each value of `segment`."""

    level: str
    labels: IntArray  # (n_documents,) group indices; the last index collects documents without a group
    is_tested: BoolArray  # (n_groups + 1,)
    segment: Segment | None
    weights: tuple[float, float]  # for surges and for drops


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A test that is significant without allowance for overdispersion."""

    kind: str
    family: _Family
    group: int
    value: int  # index into the segment's values
    window: Window
    correction: float  # the factor that corrects its p-value for the number of tests
    p_value: float


@dataclass(frozen=True, eq=False)
class _RateTests:
    """Arrays of shape (n_values, n_groups)."""

    sizes: IntArray  # in the window and the baseline together
    observed: IntArray
    expected: FloatArray  # from the volume of the other groups
    shapes: FloatArray  # 1 / squared coefficient of variation of `expected`

    def compute_p_values(self, kind: str, dispersion: float = 0.0) -> FloatArray:
        """Return negative binomial mid-p-values, or 1 where the change is too small to matter.

        The variance is expected + expected**2 * (1 / shape + dispersion).
        """
        if kind == "surge":
            is_tested = self.observed >= np.maximum(_MIN_SURGE_RATIO * self.expected, _MIN_COUNT)
        else:
            is_tested = (self.observed <= _MAX_DROP_RATIO * self.expected) & (self.expected >= _MIN_COUNT)
        counts, shapes = self.observed[is_tested], 1 / (1 / self.shapes[is_tested] + dispersion)
        odds = self.expected[is_tested] / (shapes + self.expected[is_tested])
        p_values = np.ones(self.observed.shape)
        p_values[is_tested] = np.mean(
            [
                special.betainc(bound, shapes, odds)
                if kind == "surge"
                else special.betainc(shapes, bound, 1 - odds)
                for bound in (np.maximum(counts, 1e-12), counts + 1)
            ],
            axis=0,
        )
        return p_values


def detect_rate_changes(
    timeline: Timeline, windows: list[Window], subtopic_parents: IntArray, false_alarm_rate: float
) -> list[Finding]:
    """Test each topic and subtopic in each window, and each topic within each value of each segment.

    A group's expected count is its baseline count times the growth of all other groups, weekday by
    weekday. `false_alarm_rate` is divided among all tests. Findings are accepted in order of
    significance, and each is tested without the documents of those before it, so that one change is
    neither reported at two levels nor mistaken for the opposite change in the other topics.
    """
    windows = [_limit_baseline(window.remove_documents(timeline.outliers)) for window in windows]
    windows = [window for window in windows if window.recent.any() and window.baseline.any()]
    families = _list_families(timeline, subtopic_parents)
    candidates = [
        candidate
        for window in windows
        for family in families
        for candidate in _screen_family(family, window, false_alarm_rate)
    ]
    findings, is_explained = [], np.zeros(len(timeline), bool)
    for candidate in sorted(candidates, key=lambda candidate: candidate.p_value)[:_MAX_CANDIDATES]:
        finding = _confirm_candidate(candidate, is_explained, subtopic_parents)
        if finding.p_value <= false_alarm_rate:
            findings.append(finding)
            is_explained |= finding.scope
    return findings


def _limit_baseline(window: Window) -> Window:
    """Keep the latest part of the baseline, in whole days or batches."""
    times = np.sort(window.times[window.baseline])
    size = max(_BASELINE_PERIODS * int(window.recent.sum()), _MIN_BASELINE_SIZE)
    if len(times) <= size:
        return window
    first_time = (
        min(times[-size], times[-1] + 1 - _MIN_WEEKDAY_BASELINE_DAYS)
        if window.weekdays.any()
        else times[-size]
    )
    return replace(window, baseline=window.baseline & (window.times >= first_time))


def _list_families(timeline: Timeline, subtopic_parents: IntArray) -> list[_Family]:
    subtopic_counts = np.bincount(subtopic_parents)
    is_topic_tested = np.append(np.ones(len(subtopic_counts), bool), False)
    is_subtopic_tested = np.append(subtopic_counts[subtopic_parents] > 1, False)
    topics, subtopics = timeline.topics % len(is_topic_tested), timeline.subtopics % len(is_subtopic_tested)
    families = [_Family("topic", topics, is_topic_tested, None, _WEIGHTS["topic"])]
    if is_subtopic_tested.any():
        families.append(_Family("subtopic", subtopics, is_subtopic_tested, None, _WEIGHTS["subtopic"]))
    for segment in timeline.segments:
        surge_weight, drop_weight = (weight / len(timeline.segments) for weight in _WEIGHTS["segment"])
        families.append(_Family("topic", topics, is_topic_tested, segment, (surge_weight, drop_weight)))
    total = sum(sum(family.weights) for family in families)
    return [
        replace(family, weights=(family.weights[0] / total, family.weights[1] / total)) for family in families
    ]


def _screen_family(family: _Family, window: Window, false_alarm_rate: float) -> Iterator[_Candidate]:
    segment, group_count = family.segment, len(family.is_tested)
    if segment is None:
        tests = _compare_rates(family.labels, window, (1, group_count))
    else:
        cells = segment.codes * group_count + family.labels
        tests = _compare_rates(
            cells, window.remove_documents(segment.codes < 0), (len(segment.values), group_count)
        )
    # A test's share of the false-alarm rate is its group's share of the documents, because a change in a
    # large group matters more. The sum of both periods is independent of the test statistic.
    sizes = family.is_tested * tests.sizes
    for kind, weight in zip(("surge", "drop"), family.weights, strict=True):
        corrections = sizes.sum() / np.maximum(sizes, 1) / (weight * window.weight)
        p_values = tests.compute_p_values(kind) * corrections
        for value, group in np.argwhere((sizes > 0) & (p_values <= false_alarm_rate)).tolist():
            yield _Candidate(
                kind=kind,
                family=family,
                group=group,
                value=value,
                window=window,
                correction=corrections[value, group],
                p_value=p_values[value, group],
            )


def _compare_rates(cells: IntArray, window: Window, shape: tuple[int, int]) -> _RateTests:
    """Count documents by cell (value * n_groups + group) and weekday, and predict the recent counts."""
    weekday_count = int(window.weekdays.max()) + 1
    recent, baseline = (
        np.bincount(
            cells[mask] * weekday_count + window.weekdays[mask], minlength=np.prod(shape) * weekday_count
        ).reshape(*shape, weekday_count)
        for mask in (window.recent, window.baseline)
    )
    other_recent, other_baseline = (
        counts.sum(axis=1, keepdims=True) - counts for counts in (recent, baseline)
    )
    # Half a document, spread over the window's weekdays, keeps the growth finite and positive.
    weekday_shares = (recent.sum(axis=1, keepdims=True) + 1e-9) / (
        recent.sum(axis=(1, 2), keepdims=True) + 1e-9 * weekday_count
    )
    other_recent = other_recent + 0.5 * weekday_shares
    growth = other_recent / (other_baseline + 0.5)
    mean_growth = (growth * weekday_shares).sum(axis=2)
    # The number of baseline documents that would give the estimate the same variance without weekdays.
    effective_count = (baseline * growth).sum(axis=2) / mean_growth + 0.5
    volume_variance = (1 + mean_growth) / other_recent.sum(axis=2)
    return _RateTests(
        (recent + baseline).sum(axis=2),
        recent.sum(axis=2),
        effective_count * mean_growth,
        1 / (1 / effective_count + volume_variance),
    )


def _confirm_candidate(candidate: _Candidate, is_explained: BoolArray, subtopic_parents: IntArray) -> Finding:
    """Repeat a test with allowance for overdispersion, and without the documents `is_explained`."""
    family, segment = candidate.family, candidate.family.segment
    in_population = np.ones_like(is_explained) if segment is None else segment.codes == candidate.value
    scope = (family.labels == candidate.group) & in_population
    window = candidate.window.remove_documents(is_explained | ~in_population)
    is_subtopic = family.level == "subtopic"
    return Finding(
        kind=candidate.kind,
        scope=scope,
        window=window,
        expected=compute_expected_count(scope, window),
        p_value=float(_compute_p_value(candidate.kind, scope, window) * candidate.correction),
        topic=int(subtopic_parents[candidate.group]) if is_subtopic else candidate.group,
        subtopic=candidate.group if is_subtopic else -1,
        column=segment.name if segment else None,
        value=segment.values[candidate.value] if segment else None,
    )


def _compute_p_value(kind: str, scope: BoolArray, window: Window) -> float:
    """Return the uncorrected p-value of a surge or drop of `scope`, with allowance for overdispersion.

    One weekday has few days of history, so its estimate is noisy. Unless the weekday accounts for much
    of the group's variation, the change must also be significant against all days.
    """
    variants = [window, _ignore_weekdays(window)] if window.weekdays.any() else [window]
    dispersions = [_estimate_dispersion(scope, variant) for variant in variants]
    p_values = [
        _compare_rates(scope.astype(np.int64), variant, (1, 2)).compute_p_values(kind, dispersion)[0, 1]
        for variant, dispersion in zip(variants, dispersions, strict=True)
    ]
    has_weekday_effect = dispersions[-1] > 2 * dispersions[0] + _MIN_WEEKDAY_DISPERSION
    return float(p_values[0] if has_weekday_effect else max(p_values))


def _ignore_weekdays(window: Window) -> Window:
    return replace(window, weekdays=np.zeros_like(window.weekdays))


def is_usual_variation(scope: BoolArray, window: Window) -> bool:
    """Return whether overdispersion or the weekday makes the recent count of `scope` unremarkable."""
    window = _limit_baseline(window)
    tests = _compare_rates(scope.astype(np.int64), _ignore_weekdays(window), (1, 2))
    threshold = np.clip(10 * tests.compute_p_values("surge")[0, 1], _MAX_UNUSUAL_P_VALUE, 0.5)
    return bool(_compute_p_value("surge", scope, window) > threshold)


def compute_expected_count(scope: BoolArray, window: Window) -> float:
    """Return the recent documents that `scope` would have at its baseline share of each weekday."""
    return float(_compute_baseline_shares(scope, window)[window.weekdays[window.recent]].sum())


def _compute_baseline_shares(scope: BoolArray, window: Window) -> FloatArray:
    weekdays = window.weekdays[window.baseline]
    return np.bincount(weekdays, scope[window.baseline], 7) / np.maximum(
        np.bincount(weekdays, minlength=7), 1
    )


def _estimate_dispersion(scope: BoolArray, window: Window) -> float:
    """Return the squared coefficient of variation of `scope`'s rate between periods of the baseline.

    The periods hold about as many documents as the window, in whole days or batches. The estimate is
    the variance beyond sampling error, by the method of moments; 0 without enough periods.
    """
    times, time_indices, sizes = np.unique(
        window.times[window.baseline], return_inverse=True, return_counts=True
    )
    if len(times) < _MIN_DISPERSION_PERIODS:
        return 0.0
    period_size = np.clip(window.recent.sum(), 1, sizes.sum() / (2 * _MIN_DISPERSION_PERIODS))
    periods = np.unique((np.cumsum(sizes) - sizes / 2) // period_size, return_inverse=True)[1][time_indices]
    shares = _compute_baseline_shares(scope, window)[window.weekdays[window.baseline]]
    observed, expected = np.bincount(periods, scope[window.baseline]), np.bincount(periods, shares)
    sampling_variance = np.bincount(periods, shares * (1 - shares))
    # Periods shorter than a week lose a degree of freedom to each weekday's share.
    is_short = period_size < 7 * sizes.mean()
    degrees = len(observed) - (len(np.unique(window.weekdays[window.baseline])) if is_short else 1)
    if degrees < _MIN_DISPERSION_PERIODS - 1 or not expected.any():
        return 0.0
    excess = (observed - expected) ** 2 * len(observed) / degrees - sampling_variance
    # Periods are weighted equally beyond the window's size, so that one large batch does not decide.
    weights = (np.minimum(np.bincount(periods), period_size) / np.bincount(periods)) ** 2
    dispersion = max(float((weights * excess).sum() / (weights * expected**2).sum()), 0.0)
    # The tests compare a group with the others, whose share moves the opposite way. The last factor
    # allows for the error of the estimate.
    return float(dispersion / max(1 - float(shares.mean()), 0.1) ** 2 * (1 + 4 / degrees))
