"""Surges and drops, on timelines with planted daily counts."""

import numpy as np
import pytest
from scipy import stats

from sematopic.monitoring.rate_changes import detect_rate_changes
from sematopic.monitoring.timeline import Segment, Timeline
from sematopic.monitoring.windows import find_source_changes, list_windows

DAY_COUNT, SITES, TOPIC_COUNT = 70, ("east", "north", "south", "west"), 10


def make_rates():
    """Return the mean daily count by day, site and topic."""
    return np.full((DAY_COUNT, len(SITES), TOPIC_COUNT), 5.0)


def make_timeline(rates, seed=0, has_dates=True):
    """Draw Poisson counts. Each day is a batch."""
    counts = np.random.default_rng(seed).poisson(rates)
    days, sites, topics = np.repeat(np.indices(counts.shape).reshape(3, -1), counts.ravel(), axis=1)
    indices = np.arange(len(days))
    return Timeline(
        input_indices=indices,
        text_indices=indices,
        topics=topics,
        subtopics=topics,
        outliers=np.zeros(len(days), bool),
        batches=days,
        days=days + 20_000.0 if has_dates else np.full(len(days), np.nan),
        is_new=days == days.max(),
        segments=(Segment("site", SITES, sites),),
        digests=indices.astype("S16"),
        embeddings=np.zeros((0, 2), np.int16),
    )


def find_changes(timeline, false_alarm_rate=0.02):
    windows = list_windows(timeline)
    stopped = find_source_changes(timeline, windows).stopped
    windows = [window.remove_documents(stopped) for window in windows]
    findings = detect_rate_changes(timeline, windows, np.arange(TOPIC_COUNT), false_alarm_rate)
    return [(finding.kind, finding.topic, finding.value) for finding in findings]


@pytest.mark.parametrize("has_dates", [True, False])
@pytest.mark.parametrize(("factor", "kind"), [(3, "surge"), (30, "surge"), (0, "drop")])
def test_changed_topic_is_reported_once_and_no_other(factor, kind, has_dates):
    rates = make_rates()
    rates[-1, :, 2] *= factor
    assert find_changes(make_timeline(rates, has_dates=has_dates)) == [(kind, 2, None)]


def test_change_of_total_volume_is_no_finding():
    rates = make_rates()
    rates[-1] *= 4
    assert find_changes(make_timeline(rates)) == []


def test_small_excess_adds_up_over_days():
    rates = make_rates()
    rates[-1:, :, 2] *= 1.8
    assert find_changes(make_timeline(rates)) == []
    rates[-7:-1, :, 2] *= 1.8
    assert find_changes(make_timeline(rates)) == [("surge", 2, None)]


def test_weekly_peak_is_expected_on_its_weekday_only():
    rates = make_rates()
    rates[-1::-7, :, 2] *= 4
    assert find_changes(make_timeline(rates)) == []
    rates = make_rates()
    rates[-3::-7, :, 2] *= 4
    rates[-1, :, 2] *= 4
    assert find_changes(make_timeline(rates)) == [("surge", 2, None)]


def test_overdispersed_topic_needs_a_larger_excess():
    rates = make_rates()
    rates[:-1, :, 2] *= np.random.default_rng(0).gamma(2, 0.5, (DAY_COUNT - 1, 1))
    rates[-1, :, 2] *= 3
    assert find_changes(make_timeline(rates)) == []
    rates[-1, :, 2] *= 6
    assert find_changes(make_timeline(rates)) == [("surge", 2, None)]


def test_surge_within_one_value_names_it():
    rates = make_rates()
    rates[:, 1:, 2] *= 6
    rates[-1, 0, 2] *= 8
    assert find_changes(make_timeline(rates)) == [("surge", 2, "east")]


@pytest.mark.parametrize("silent_days", [1, 3, 20])
def test_source_that_stops_flags_no_topic(silent_days):
    rates = make_rates()
    rates[:, 0, :3] *= 12
    rates[-silent_days:, 0] = 0
    timeline = make_timeline(rates)
    assert find_changes(timeline) == []
    assert "'site'" in find_source_changes(timeline, list_windows(timeline)).messages[0]


def test_false_alarms_stay_within_the_rate():
    rates = make_rates()[:30] / 2
    alarm_count = sum(bool(find_changes(make_timeline(rates, seed), 0.05)) for seed in range(400))
    assert alarm_count <= stats.binom.ppf(0.99, 400, 0.05)
