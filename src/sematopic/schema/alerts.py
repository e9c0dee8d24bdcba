"""The alerts of a revision, and the state that carries their evidence to the next."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sematopic.schema.documents import Digests
from sematopic.utils.array_types import IntArray


@dataclass(frozen=True)
class Alert:
    """One finding of a revision: the stored part of a row of `alerts_`."""

    alert_id: str
    kind: str  # emerging, surge or drop
    topic: int
    subtopic: int  # -1 if the finding concerns the whole topic
    terms: tuple[str, ...]
    observed: int
    expected: float
    p_value: float  # corrected for the number of tests
    document_ids: tuple[Any, ...]  # most typical first
    column: str | None  # set, with `value`, for a finding within one value of a column
    value: str | None
    status: str  # new, grown or ongoing
    is_topic: bool  # An emerging subject has become a topic.
    start: str | None  # ISO dates of the first and last document of the tested period
    end: str | None


@dataclass(frozen=True, eq=False)
class Incident:
    """An alert that has been raised, tracked so that later findings about it share its id."""

    alert_id: str
    kind: str
    digests: Digests  # sorted; the unique texts that it has covered so far
    notified_magnitude: float  # when last sent: the document count if emerging, else observed / expected
    last_batch: int  # the last batch that had evidence for it
    is_topic: bool = False


@dataclass(frozen=True, eq=False)
class MonitoringState:
    """A revision's alerts, and what the next revision needs to continue them."""

    # (n_inputs,) the batch in which each input arrived: 0 for the first fit, and one more for each
    # revision that added documents. Empty if not recorded, which means batch 0.
    batches: IntArray = field(default_factory=lambda: np.zeros(0, np.int32))
    alerts: tuple[Alert, ...] = ()
    incidents: tuple[Incident, ...] = ()
    messages: tuple[str, ...] = ()  # for the user
