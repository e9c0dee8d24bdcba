"""The alerts of a revision: the order of the tests, and the description of what they find."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sematopic.clustering.sampling import Sample
from sematopic.monitoring.emerging_subjects import detect_emerging_subjects
from sematopic.monitoring.finding import Finding
from sematopic.monitoring.incidents import IncidentTracker
from sematopic.monitoring.neighbor_graph import NeighborGraph
from sematopic.monitoring.rate_changes import compute_expected_count, detect_rate_changes
from sematopic.monitoring.rising_terms import RisingTermRanker
from sematopic.monitoring.timeline import Timeline, assign_batches, build_timeline, match_inputs
from sematopic.monitoring.windows import SourceChanges, Window, find_source_changes, list_windows
from sematopic.schema.alerts import Alert, Incident, MonitoringState
from sematopic.schema.fit_result import FitResult
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.vectors import compute_centroids, compute_cosines

# Shares of the false-alarm rate. The rest is a margin for the error of the tests' approximations.
_EMERGING_WEIGHT, _RATE_CHANGE_WEIGHT = 0.7, 0.25
# A surge is an emerging subject if the baseline has less than this share of its group's documents.
_MAX_PAST_SHARE = 0.1
# A surge or drop is listed only while the new documents alone differ from the baseline by this factor.
_MIN_CURRENT_RATIO = 1.25
# A surge belongs to an emerging subject if this share of its documents' graph edges lead to that subject.
_MIN_LINK_SHARE = 0.15
_MAX_DOCUMENT_IDS = 1000


def detect_alerts(
    result: FitResult,
    parent: FitResult | None,
    *,
    tokens: Tokens,
    sample: Sample | None = None,
    segments: Mapping[str, Sequence[str | None]] | None = None,
    comparable: bool = True,
) -> MonitoringState:
    """Test the recent documents of `result` against the earlier ones.

    Parameters
    ----------
    result : FitResult
        The new revision. Its `monitoring` is not read.
    parent : FitResult, optional
        The previous revision. Without one, only dates tell recent documents from earlier ones.
    tokens : Tokens
        The terms of the unique texts of `result`.
    sample : Sample, optional
        The fit's sample, whose neighbors save a search.
    segments : mapping of str to sequence of shape (n_inputs,), optional
        Columns with few values, such as a product or a site.
    comparable : bool
        Whether the embeddings of `result` and `parent` lie in one space.
    """
    settings, previous = result.settings.alerts, parent.monitoring if parent else MonitoringState()
    matches = match_inputs(result, parent)
    state = MonitoringState(assign_batches(parent, matches), incidents=previous.incidents)
    if not settings.enabled:
        return state
    timeline = build_timeline(result, parent, matches, segments or {}, comparable)
    if parent and not timeline.is_new.any():
        return replace(state, alerts=_inherit_alerts(result, parent))

    windows = list_windows(timeline)
    sources = find_source_changes(timeline, windows)
    findings = _run_tests(result, timeline, windows, sources, tokens, sample) if windows else []
    tracker = IncidentTracker(previous.incidents, timeline, result.id_map)
    records = [(finding, record) for finding in findings if (record := tracker.record_finding(finding))]
    alerts: tuple[Alert, ...] = ()
    if records:
        ranker = RisingTermRanker(tokens, timeline.text_indices[timeline.input_indices >= 0])
        alerts = tuple(
            _create_alert(finding, record, result, timeline, ranker) for finding, record in records
        )
    return MonitoringState(
        state.batches, alerts, tracker.list_open_incidents(windows, settings.muted), sources.messages
    )


def _inherit_alerts(result: FitResult, parent: FitResult) -> tuple[Alert, ...]:
    """Keep the parent's alerts, as ongoing, through a revision that changes only edits or settings."""
    if result.edits == parent.edits and result.settings == parent.settings:
        return ()
    return tuple(
        replace(
            alert,
            status="ongoing",
            subtopic=alert.subtopic if alert.subtopic in result.id_map.subtopics else -1,
        )
        for alert in parent.monitoring.alerts
        if alert.topic in result.id_map.topics
    )


def _run_tests(
    result: FitResult,
    timeline: Timeline,
    windows: list[Window],
    sources: SourceChanges,
    tokens: Tokens,
    sample: Sample | None,
) -> list[Finding]:
    """Return the emerging subjects, and the surges and drops among the other documents, best first."""
    rate = result.settings.alerts.false_alarm_rate
    windows = [window.remove_documents(sources.stopped) for window in windows]
    graph = NeighborGraph.from_timeline(timeline, sample)
    emerging = detect_emerging_subjects(timeline, windows, graph, tokens, rate * _EMERGING_WEIGHT)
    is_explained = np.any(
        [sources.started, *(finding.scope for finding in emerging if not finding.resembles_past)], axis=0
    )
    changes = detect_rate_changes(
        timeline,
        [window.remove_documents(is_explained) for window in windows],
        result.corpus.hierarchy.subtopics.parent_topics,
        rate * _RATE_CHANGE_WEIGHT,
    )
    changes = [finding for finding in changes if _is_current(finding, timeline)]
    emerging, changes = merge_adjacent_surges(emerging, changes, graph)
    surging_topics = {finding.topic for finding in changes if finding.kind == "surge"}
    findings = [
        replace(finding, p_value=finding.p_value / _EMERGING_WEIGHT)
        for finding in emerging
        if not (finding.resembles_past and finding.topic in surging_topics)
    ]
    for finding in changes:
        has_no_past = (
            finding.scope & finding.window.baseline
        ).sum() < _MAX_PAST_SHARE * finding.members.sum()
        kind = "emerging" if has_no_past and finding.column is None else finding.kind
        findings.append(replace(finding, kind=kind, p_value=finding.p_value / _RATE_CHANGE_WEIGHT))
    return sorted(findings, key=lambda finding: finding.p_value)


def merge_adjacent_surges(
    emerging: list[Finding], changes: list[Finding], graph: NeighborGraph
) -> tuple[list[Finding], list[Finding]]:
    """Add to each emerging subject the surges of adjacent groups, so that an incident has one alert."""
    emerging, remaining = list(emerging), []
    for change in changes:
        indices = [index for index, subject in enumerate(emerging) if _is_adjacent(change, subject, graph)]
        if not indices:
            remaining.append(change)
            continue
        index = indices[0]
        scope = emerging[index].scope | change.scope
        emerging[index] = replace(
            emerging[index], scope=scope, expected=compute_expected_count(scope, emerging[index].window)
        )
    return emerging, remaining


def _is_adjacent(change: Finding, subject: Finding, graph: NeighborGraph) -> bool:
    """Return whether `change` is a smaller surge in `subject`'s topic, or a surge of its neighbors."""
    if change.kind != "surge" or subject.resembles_past:
        return False
    if change.topic == subject.topic and change.members.sum() <= subject.members.sum():
        return True
    return graph.compute_link_share(change.members, subject.members) >= _MIN_LINK_SHARE


def _is_current(finding: Finding, timeline: Timeline) -> bool:
    """Return whether the documents that this revision added support a surge or drop."""
    window = replace(finding.window, recent=finding.window.recent & timeline.is_new)
    observed, expected = (finding.scope & window.recent).sum(), compute_expected_count(finding.scope, window)
    smaller, larger = (expected, observed) if finding.kind == "surge" else (observed, expected)
    return bool(larger > _MIN_CURRENT_RATIO * smaller)


def _create_alert(
    finding: Finding,
    record: tuple[Incident, str],
    result: FitResult,
    timeline: Timeline,
    ranker: RisingTermRanker,
) -> Alert:
    """Describe `finding`. A drop is described by the documents that its group used to have."""
    incident, status = record
    described = finding.scope if finding.kind == "drop" else finding.members
    rows = np.flatnonzero(described & (timeline.input_indices >= 0))
    texts, ids = (
        timeline.text_indices[rows],
        [result.corpus.ids[index] for index in timeline.input_indices[rows]],
    )
    embeddings = timeline.embeddings[texts]
    cosines = compute_cosines(embeddings, compute_centroids(embeddings, np.zeros(len(rows), np.int64), 1))
    ranked_ids = [document_id for _, document_id in sorted(zip((-cosines[:, 0]).tolist(), ids, strict=True))]
    days = timeline.days[finding.window.recent]
    start, end = None, None
    if np.isfinite(days).any():
        start, end = (str(np.datetime64(int(day), "D")) for day in (np.nanmin(days), np.nanmax(days)))
    return Alert(
        alert_id=incident.alert_id,
        kind=incident.kind,
        topic=int(np.append(result.id_map.topics, -1)[finding.topic]),
        subtopic=int(np.append(result.id_map.subtopics, -1)[finding.subtopic]),
        terms=ranker.rank_terms(texts),
        observed=int(finding.members.sum()),
        expected=finding.expected,
        p_value=finding.p_value,
        document_ids=tuple(ranked_ids[:_MAX_DOCUMENT_IDS]),
        column=finding.column,
        value=finding.value,
        status=status,
        is_topic=incident.is_topic,
        start=start,
        end=end,
    )
