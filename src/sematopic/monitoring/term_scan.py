"""The test for terms whose documents are too often recent.

An encoder gives little weight to a name, such as that of a merchant, a product or a town. An incident that
differs from the past only by a name is therefore scattered among old neighbors, but shares a term.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from sematopic.monitoring.neighbor_graph import NEIGHBORHOOD_SIZE, NeighborGraph
from sematopic.monitoring.timeline import Timeline
from sematopic.monitoring.windows import Window
from sematopic.schema.document_term_matrix import count_terms
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import BoolArray, IntArray

_MIN_RECENT_COUNT = 4
# A term's recent texts must be this many times its expected count.
_MIN_OBSERVED_RATIO = 4
# Terms with a larger corrected p-value are not examined.
_MAX_P_VALUE = 0.1
_MAX_CANDIDATES = 50
# A term's recent texts must be each other's neighbors this many times more often than random texts are.
# The name of the current month, or a new greeting, occurs on every subject and fails this condition.
_MIN_NEIGHBOR_LIFT = 5
_MIN_LINKED_SHARE = 0.6


class TermScan:
    """Tests each term of `tokens` on the nodes of `graph`."""

    def __init__(self, timeline: Timeline, graph: NeighborGraph, tokens: Tokens) -> None:
        self._graph = graph
        # A text that this revision removed has no tokens.
        self._nodes = np.flatnonzero(timeline.input_indices[graph.documents] >= 0)
        self._documents = graph.documents[self._nodes]
        self._is_new = timeline.is_new[self._documents]
        counts = count_terms(tokens, timeline.text_indices[self._documents], raw=True)
        self._occurrences = sparse.csr_array(counts.matrix.T > 0, dtype=np.int32)  # (n_terms, n_nodes)

    def find_candidates(self, window: Window) -> Iterator[tuple[IntArray, float]]:
        """Yield the nodes of each candidate subject, and its binomial p-value corrected for all terms."""
        is_recent, is_baseline = window.recent[self._documents], window.baseline[self._documents]
        if not (is_recent.any() and is_baseline.any()):
            return
        # Shares of term occurrences, not of texts, so that longer recent texts do not raise every term.
        recent, baseline = self._occurrences @ is_recent, self._occurrences @ is_baseline
        totals = recent + baseline
        recent_share = recent.sum() / max(totals.sum(), 1)
        # Tarone's correction counts only the terms that are frequent enough to reach significance.
        min_p_values = np.sort(recent_share ** totals[totals >= _MIN_RECENT_COUNT])
        test_count = (min_p_values * np.arange(1, len(min_p_values) + 1) <= _MAX_P_VALUE / 10).sum() + 1
        terms = np.flatnonzero(
            (recent >= _MIN_RECENT_COUNT)
            & (recent * (1 - recent_share) >= _MIN_OBSERVED_RATIO * baseline * recent_share)
        )
        p_values = test_count * special.bdtrc(recent[terms] - 1, totals[terms], recent_share)
        for index in np.argsort(p_values, kind="stable")[:_MAX_CANDIDATES]:
            if p_values[index] > _MAX_P_VALUE:
                return
            has_term = self._occurrences[[terms[index]]].toarray()[0] > 0
            if (has_term & is_recent & self._is_new).any() and self._are_similar(has_term & is_recent):
                yield self._nodes[has_term], float(p_values[index])

    def _are_similar(self, is_member: BoolArray) -> bool:
        """Return whether the masked nodes are concentrated in one part of the graph."""
        members = self._nodes[is_member]
        link_counts = np.isin(self._graph.rank_neighbors(members), members).sum(axis=1)
        expected_count = NEIGHBORHOOD_SIZE * (len(members) - 1) / len(self._graph.documents)
        return bool((link_counts >= max(_MIN_NEIGHBOR_LIFT * expected_count, 1)).mean() >= _MIN_LINKED_SHARE)
