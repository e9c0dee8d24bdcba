"""The identity of alerts across revisions: one id per incident, sent once and again on marked growth."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np

from sematopic.monitoring.emerging_subjects import MIN_TOPIC_SHARE
from sematopic.monitoring.finding import Finding
from sematopic.monitoring.timeline import Timeline
from sematopic.monitoring.windows import Window
from sematopic.schema.alerts import Incident
from sematopic.schema.documents import find_sorted_indices
from sematopic.schema.lineage import TopicIdMap
from sematopic.utils.array_types import BoolArray

# An alert is sent again when its magnitude reaches this multiple of the one last sent.
_GROWTH_FACTOR = 2
# A finding continues an incident if their documents overlap by this share.
_MIN_OVERLAP = 0.3
# An incident ends after this many batches without evidence, once no window holds its documents.
_MAX_IDLE_BATCHES = 8


class IncidentTracker:
    """Matches the findings of one revision to the incidents of its parent."""

    def __init__(self, previous: Sequence[Incident], timeline: Timeline, id_map: TopicIdMap) -> None:
        self._timeline, self._id_map = timeline, id_map
        self._batch = int(timeline.batches.max())
        self._incidents = {incident.alert_id: incident for incident in previous}
        self._masks = {incident.alert_id: self._select_documents(incident) for incident in previous}
        self._recorded_ids: set[str] = set()

    def record_finding(self, finding: Finding) -> tuple[Incident, str] | None:
        """Return the finding's incident and its status, or None if this revision has reported it already.

        The status is `new`, `grown` or `ongoing`.
        """
        alert_id = self._find_incident(finding) or self._create_id(finding)
        if alert_id in self._recorded_ids:
            return None
        self._recorded_ids.add(alert_id)
        covered = finding.scope if finding.kind == "drop" else finding.members
        digests = np.unique(self._timeline.digests[self._timeline.text_indices[covered]])
        previous = self._incidents.get(alert_id)
        incident = previous or Incident(alert_id, finding.kind, digests, 0.0, self._batch)
        incident = replace(incident, digests=np.union1d(incident.digests, digests), last_batch=self._batch)
        self._masks[alert_id] = self._select_documents(incident)

        observed = int(finding.members.sum())
        magnitude = {
            "emerging": float(self._masks[alert_id].sum()),
            "surge": observed / max(finding.expected, 1),
            "drop": finding.expected / (observed + 0.1 * finding.expected),
        }[incident.kind]
        status = "new"
        if previous is not None:
            status = "grown" if magnitude >= _GROWTH_FACTOR * previous.notified_magnitude else "ongoing"
        if status != "ongoing":
            incident = replace(incident, notified_magnitude=magnitude)
        self._incidents[alert_id] = self._update_topic_flag(incident)
        return self._incidents[alert_id], status

    def list_open_incidents(
        self, windows: Sequence[Window], muted_ids: Collection[str]
    ) -> tuple[Incident, ...]:
        """Return the incidents that the next revision must know. A muted incident never ends."""
        return tuple(
            self._update_topic_flag(incident)
            for alert_id, incident in self._incidents.items()
            if alert_id in muted_ids
            or self._batch - incident.last_batch < _MAX_IDLE_BATCHES
            or (
                incident.kind != "drop"
                and any((self._masks[alert_id] & window.recent).any() for window in windows)
            )
        )

    def _select_documents(self, incident: Incident) -> BoolArray:
        is_covered = find_sorted_indices(self._timeline.digests, incident.digests) >= 0
        return is_covered[self._timeline.text_indices]

    def _find_incident(self, finding: Finding) -> str | None:
        """Return the id of the incident in the same direction that overlaps most with `finding`."""
        overlaps = {}
        for alert_id, incident in self._incidents.items():
            mask = self._masks[alert_id]
            shared_count = (mask & finding.scope).sum()
            if (incident.kind == "drop") != (finding.kind == "drop") or not shared_count:
                continue
            if finding.kind == "emerging":
                # A new subject inside a topic that surged is an incident of its own.
                sizes = mask.sum(), finding.scope.sum()
                overlap = shared_count / (min(sizes) if incident.kind == "emerging" else max(sizes))
            else:
                # A small subject that emerged inside a topic does not account for a surge of all of it.
                overlap = shared_count / mask.sum()
                if incident.kind == "emerging":
                    overlap = (mask & finding.members).sum() / finding.members.sum()
            if overlap >= _MIN_OVERLAP:
                overlaps[alert_id] = shared_count
        return max(overlaps, key=overlaps.__getitem__, default=None)

    def _create_id(self, finding: Finding) -> str:
        """Return an id such as `surge-topic-3` or `emerging-1f09c2d4`, which quotes no text or cell."""
        if finding.kind == "emerging":
            digests = self._timeline.digests[self._timeline.text_indices[finding.members]]
            return f"emerging-{_hash_bytes(bytes(np.sort(digests)[0]))}"
        group = f"topic-{self._id_map.topics[finding.topic]}"
        if finding.subtopic >= 0:
            group = f"subtopic-{self._id_map.subtopics[finding.subtopic]}"
        suffix = f"-{_hash_bytes(repr((finding.column, finding.value)).encode())}" if finding.column else ""
        return f"{finding.kind}-{group}{suffix}"

    def _update_topic_flag(self, incident: Incident) -> Incident:
        """Set `is_topic` once an emerging subject has most of some topic's documents."""
        if incident.kind != "emerging" or incident.is_topic:
            return incident
        is_counted = (self._timeline.topics >= 0) & ~self._timeline.outliers
        topics, mask = self._timeline.topics[is_counted], self._masks[incident.alert_id]
        counts = np.bincount(topics, mask[is_counted])
        dominated_count = counts[counts >= MIN_TOPIC_SHARE * np.bincount(topics)].sum()
        return replace(incident, is_topic=bool(dominated_count >= max(_MIN_OVERLAP * mask.sum(), 1)))


def _hash_bytes(data: bytes) -> str:
    return blake2b(data, digest_size=4).hexdigest()
