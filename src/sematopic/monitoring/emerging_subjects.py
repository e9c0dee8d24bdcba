"""Emerging subjects: groups of similar documents in which too many are recent."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from sematopic.monitoring.finding import Finding
from sematopic.monitoring.neighbor_graph import NeighborGraph
from sematopic.monitoring.neighborhood_scan import NeighborhoodScan
from sematopic.monitoring.rate_changes import compute_expected_count, is_usual_variation
from sematopic.monitoring.term_scan import TermScan
from sematopic.monitoring.timeline import Timeline
from sematopic.monitoring.windows import Window
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.vectors import compute_cosines

_MIN_SUBJECT_SIZE = 4
_MIN_OBSERVED_RATIO = 2
# Shares of the false-alarm rate for the tests of neighborhoods, terms and exact copies.
_NEIGHBORHOOD_TEST_WEIGHT, _TERM_TEST_WEIGHT, _COPY_TEST_WEIGHT = 0.88, 0.1, 0.02
# The number of copies that a resubmission explains.
_RESUBMITTED_COPIES = 3
# A subject is typical of its topic's past if it is as near to it as this quantile of the past itself.
_TYPICAL_QUANTILE = 0.3
_MIN_PAST_SIZE = 10
_MAX_COMPARED_TEXTS = 1000
_MIN_TOPIC_GROWTH = 1.5
# A subject is a topic if it has this share of the topic's documents.
MIN_TOPIC_SHARE = 0.5


def detect_emerging_subjects(
    timeline: Timeline, windows: list[Window], graph: NeighborGraph, tokens: Tokens, false_alarm_rate: float
) -> list[Finding]:
    """Return the groups of similar recent documents that the past does not explain, without overlaps.

    Three tests supply candidates: neighborhoods of the graph, terms, and exact copies. Each p-value is
    corrected for its test's and its window's share of `false_alarm_rate`. A group that turns out to be a
    known topic is returned as a surge.
    """
    scans = (
        (NeighborhoodScan(timeline, windows, graph), _NEIGHBORHOOD_TEST_WEIGHT),
        (TermScan(timeline, graph, tokens), _TERM_TEST_WEIGHT),
    )
    candidates: list[Finding] = []
    for window in windows:
        for scan, weight in scans:
            for nodes, p_value in scan.find_candidates(window):
                if (corrected_p_value := p_value / (weight * window.weight)) <= false_alarm_rate:
                    scope = np.isin(timeline.text_indices, timeline.text_indices[graph.documents[nodes]])
                    candidates.append(_create_finding(timeline, window, scope, corrected_p_value))
        candidates += _scan_copies(timeline, window)

    findings: list[Finding] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.p_value):
        # The expected count allows for the weekday, which the p-value does not.
        min_count = max(_MIN_SUBJECT_SIZE, _MIN_OBSERVED_RATIO * candidate.expected)
        if candidate.p_value > false_alarm_rate or candidate.members.sum() < min_count:
            continue
        finding = _extend_to_topic(candidate, timeline)
        if _resembles_past(finding, timeline):
            if is_usual_variation(timeline.topics == finding.topic, finding.window):
                continue
            finding = replace(finding, resembles_past=True)
        overlapping = [
            index for index, other in enumerate(findings) if (finding.members & other.scope).sum()
            >= 0.3 * min(finding.members.sum(), other.members.sum())
        ]  # fmt: skip
        if not overlapping:
            findings.append(finding)
        elif (other := findings[overlapping[0]]).window is finding.window:
            merged = _create_finding(timeline, other.window, other.scope | finding.scope, other.p_value)
            findings[overlapping[0]] = replace(merged, resembles_past=other.resembles_past)
    return [
        replace(finding, kind="surge", subtopic=-1) if _is_known_topic(finding, timeline) else finding
        for finding in findings
    ]


def _scan_copies(timeline: Timeline, window: Window) -> Iterator[Finding]:
    """Yield a candidate for each text with many recent exact copies, which the graph holds only once."""
    recent, baseline = (
        np.bincount(timeline.text_indices[mask], minlength=len(timeline.digests))
        for mask in (window.recent, window.baseline)
    )
    test_count = (recent + baseline > _MIN_SUBJECT_SIZE).sum() / (window.weight * _COPY_TEST_WEIGHT)
    counts = recent - _RESUBMITTED_COPIES
    for text in np.flatnonzero(counts >= np.maximum(_MIN_SUBJECT_SIZE, baseline)):
        recent_share = recent.sum() / (recent.sum() + baseline.sum())
        p_value = test_count * special.bdtrc(counts[text] - 1, counts[text] + baseline[text], recent_share)
        scope = timeline.text_indices == text
        if p_value < 1 and (scope & window.recent & timeline.is_new).any():
            yield _create_finding(timeline, window, scope, p_value)


def _create_finding(timeline: Timeline, window: Window, scope: BoolArray, p_value: float) -> Finding:
    members = scope & window.recent
    topic = _find_mode(timeline.topics[members])
    return Finding(
        kind="emerging",
        scope=scope,
        window=window,
        expected=compute_expected_count(scope, window),
        p_value=float(p_value),
        topic=topic,
        subtopic=_find_mode(timeline.subtopics[members & (timeline.topics == topic)]),
    )


def _find_mode(labels: IntArray) -> int:
    return int(np.bincount(labels + 1).argmax()) - 1


def _is_known_topic(finding: Finding, timeline: Timeline) -> bool:
    """Return whether the neighborhoods of `finding` span much of its topic's earlier documents."""
    past = (timeline.topics == finding.topic) & finding.window.baseline & ~timeline.outliers
    return bool(finding.topic >= 0 and (finding.scope & past).sum() >= max(_MIN_PAST_SIZE, past.sum() / 3))


def _resembles_past(finding: Finding, timeline: Timeline) -> bool:
    """Return whether `finding` includes or is typical of its topic's past, and all of that topic grew."""
    window, members = finding.window, finding.members
    in_topic = timeline.topics == finding.topic
    past_texts = np.unique(timeline.text_indices[in_topic & window.baseline])
    past_texts = past_texts[past_texts < len(timeline.embeddings)][:_MAX_COMPARED_TEXTS]
    if len(past_texts) < _MIN_PAST_SIZE:
        return False
    past = timeline.embeddings[past_texts]
    member_texts = np.unique(timeline.text_indices[members])[:_MAX_COMPARED_TEXTS]
    member_cosines = compute_cosines(timeline.embeddings[member_texts], past).max(axis=1)
    past_cosines = (compute_cosines(past, past) - 2 * np.eye(len(past))).max(axis=1)
    if not _is_known_topic(finding, timeline) and np.median(member_cosines) < np.quantile(
        past_cosines, _TYPICAL_QUANTILE
    ):
        return False
    unadjusted = compute_expected_count(in_topic, replace(window, weekdays=np.zeros_like(window.weekdays)))
    return bool((in_topic & window.recent).sum() >= _MIN_TOPIC_GROWTH * unadjusted)


def _extend_to_topic(finding: Finding, timeline: Timeline) -> Finding:
    """Add the rest of the finding's topic if that topic is almost entirely recent."""
    in_topic = (timeline.topics == finding.topic) & ~timeline.outliers
    window = finding.window
    if finding.topic < 0 or 5 * compute_expected_count(in_topic, window) > (in_topic & window.recent).sum():
        return finding
    if (in_topic & window.baseline).sum() > (1 - MIN_TOPIC_SHARE) * in_topic.sum():
        return finding
    return _create_finding(timeline, window, finding.scope | in_topic, finding.p_value)
