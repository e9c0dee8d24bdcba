"""The test for neighborhoods of the graph in which too many documents are recent.

If nothing has changed, each neighbor of a new document is recent with the same probability. The ratio L of
a neighborhood is the likelihood of a new subject around that document over the likelihood of this null
hypothesis. Overlapping neighborhoods are joined, and the sum of their ratios is the test statistic.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from sematopic.monitoring.neighbor_graph import NEIGHBORHOOD_SIZE, NeighborGraph
from sematopic.monitoring.timeline import Timeline
from sematopic.monitoring.windows import Window
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray

# The alternative hypotheses: a subject of each size, in which each share of the neighbors that chance
# would leave old is recent. `_PURITIES` has that share by hypothesis and rank.
_SUBJECT_SIZES = (6, 10, 15, 24)
_SUBJECT_PURITIES = (0.7, 0.975)
_PURITIES = np.array(
    [
        purity * special.expit(4 - 4 * np.arange(NEIGHBORHOOD_SIZE) / size)
        for size in _SUBJECT_SIZES
        for purity in _SUBJECT_PURITIES
    ]
)
# Neighborhoods with at least this likelihood ratio are joined into candidate subjects.
_MIN_CANDIDATE_RATIO = 25
# A subject's core is the neighborhoods with this share of its highest log-likelihood ratio.
_CORE_EXPONENT = 0.5
# A node's support is the number of core neighborhoods that hold it. A member has this share of the highest
# support, or the sufficient support.
_MIN_SUPPORT_SHARE, _SUFFICIENT_SUPPORT = 0.3, 3
_MAX_CENTERS = 4000
# The calibration plants a subject around this many nodes, this many times each.
_SITE_COUNT, _DRAWS_PER_SITE = 32, 32


class NeighborhoodScan:
    """Tests the neighborhoods of the new documents that are recent in any of `windows`."""

    def __init__(self, timeline: Timeline, windows: list[Window], graph: NeighborGraph) -> None:
        self._timeline, self._graph = timeline, graph
        is_center = timeline.is_new & np.any([window.recent for window in windows], axis=0)
        self._centers = np.flatnonzero(is_center[graph.documents])[:_MAX_CENTERS]
        self._neighbors = graph.rank_neighbors(self._centers)

    def find_candidates(self, window: Window) -> Iterator[tuple[IntArray, float]]:
        """Yield the nodes of each candidate subject, and its p-value corrected for all centers."""
        documents = self._graph.documents
        # The last entry serves the index -1, which pads a row of neighbors.
        is_recent = np.append(window.recent[documents], False)
        is_counted = np.append((window.recent | window.baseline)[documents], False)
        centers = self._centers[is_recent[self._centers]]
        if not len(centers) or not 1 < is_recent.sum() < is_counted.sum():
            return
        neighbors = _skip_uncounted(self._neighbors[is_recent[self._centers]], is_counted)
        recent_share = (is_recent.sum() - 1) / (is_counted.sum() - 1)
        ratios = _compute_likelihood_ratios(is_recent[neighbors], recent_share)
        is_candidate = ratios >= _MIN_CANDIDATE_RATIO
        subjects = self._join_neighborhoods(
            centers[is_candidate], neighbors[is_candidate], ratios[is_candidate], is_recent, recent_share
        )
        # The expected sum over all centers is their number, so a much smaller sum needs no calibration.
        if not (subjects := [subject for subject in subjects if 4 * subject[1] > len(centers)]):
            return
        # Importance sampling: the expected number of subjects with a sum of t or more under the null
        # hypothesis is the number of centers times the mean of [S ≥ t] / S over planted subjects.
        sums = self._simulate_sums(is_counted, recent_share, len(centers) / is_recent.sum())
        for nodes, ratio_sum in subjects:
            # The second term bounds the mass beyond the largest draw.
            tail = ((1 / sums[sums >= ratio_sum]).sum() + 1 / ratio_sum) / len(sums)
            yield nodes, float(len(centers) * tail)

    def _join_neighborhoods(
        self,
        centers: IntArray,
        neighbors: IntArray,
        ratios: FloatArray,
        is_recent: BoolArray,
        recent_share: float,
    ) -> list[tuple[IntArray, float]]:
        """Return the nodes and the sum of `ratios` of each connected set of neighborhoods."""
        # Each neighborhood ends at the rank that maximizes its log-likelihood ratio.
        purity = recent_share + (1 - recent_share) * _SUBJECT_PURITIES[0]
        log_ratios = np.log(
            np.where(is_recent[neighbors], purity / recent_share, (1 - purity) / (1 - recent_share))
        )
        is_inside = np.arange(NEIGHBORHOOD_SIZE) <= log_ratios.cumsum(axis=1).argmax(axis=1)[:, None]
        rows, ranks = np.nonzero(is_inside & is_recent[neighbors])
        edges = sparse.coo_array(
            (np.ones(len(rows)), (centers[rows], neighbors[rows, ranks])), shape=self._graph.weights.shape
        )
        components = connected_components(edges, directed=False)[1][centers]
        # A few neighborhoods can bridge two large incidents, so a large component is divided by topic.
        topics = self._timeline.topics[self._graph.documents] + 1
        is_large = np.bincount(components, minlength=1)[components] > NEIGHBORHOOD_SIZE
        components = components * (topics.max(initial=0) + 1) + topics[centers] * is_large
        subjects = []
        for component in np.unique(components):
            selected = components == component
            # Weak neighborhoods at the edge of a subject add mostly unrelated documents.
            is_core = selected & (ratios >= ratios[selected].max() ** _CORE_EXPONENT)
            nodes = np.append(centers[is_core], neighbors[is_core][is_inside[is_core]])
            if is_large[selected].any():
                nodes = nodes[topics[nodes] == topics[nodes[0]]]
            nodes, counts = np.unique(nodes, return_counts=True)
            nodes = nodes[counts >= min(_MIN_SUPPORT_SHARE * counts.max(), _SUFFICIENT_SUPPORT)]
            subjects.append((nodes, float(ratios[selected].sum())))
        return subjects

    @cached_property
    def _sites(self) -> list[tuple[int, IntArray]]:
        """Evenly spaced nodes, each with (1 + size, size) neighbors: its own, then its neighbors'."""
        sites = np.linspace(0, len(self._graph.documents) - 1, _SITE_COUNT).astype(np.int64)
        neighbors = self._graph.rank_neighbors(sites)
        nodes = np.column_stack([sites, np.where(neighbors < 0, sites[:, None], neighbors)])
        rankings = self._graph.rank_neighbors(nodes.ravel()).reshape(*nodes.shape, NEIGHBORHOOD_SIZE)
        return list(zip(sites.tolist(), rankings, strict=True))

    def _simulate_sums(self, is_counted: BoolArray, recent_share: float, center_share: float) -> FloatArray:
        """Relabel the nodes at random, plant a subject at each site, and return each subject's statistic.

        The simulation uses the graph itself, so it accounts for how much its neighborhoods overlap.
        `center_share` is the share of the recent nodes that are centers.
        """
        random = np.random.default_rng(0)
        shape = _DRAWS_PER_SITE, NEIGHBORHOOD_SIZE
        purities, sums = np.resize(_PURITIES, shape), []
        for site, ranking in self._sites:
            # The site's neighbors keep their rows, in the order that the window gives them.
            order = np.argsort(~is_counted[ranking[0]], kind="stable")
            neighbors = _skip_uncounted(ranking[np.append(0, 1 + order)], is_counted)
            nodes, positions = np.unique(neighbors, return_inverse=True)
            is_recent = random.random((_DRAWS_PER_SITE, len(nodes))) < recent_share
            is_recent[:, positions[0]] |= random.random(shape) < purities
            is_recent = (is_recent & is_counted[nodes]) | (nodes == site)
            is_center = is_recent[:, positions[0]] & (random.random(shape) < center_share)
            draws, rows = np.nonzero(np.insert(is_center, 0, True, axis=1))
            ratios = _compute_likelihood_ratios(is_recent[draws[:, None], positions[rows]], recent_share)
            sums.append(np.bincount(draws, ratios))
        return np.concatenate(sums)


def _skip_uncounted(neighbors: IntArray, is_counted: BoolArray) -> IntArray:
    """Move the neighbors that a window leaves out to the end of each row, where they count as old."""
    return np.take_along_axis(neighbors, np.argsort(~is_counted[neighbors], axis=1, kind="stable"), axis=1)


def _compute_likelihood_ratios(is_recent: BoolArray, recent_share: float) -> FloatArray:
    """Return the mean likelihood ratio of the alternatives for each row of flags, shape (n_centers, size)."""
    old_terms = np.log1p(-_PURITIES)
    recent_terms = np.log1p((1 / recent_share - 1) * _PURITIES) - old_terms
    # Unlike BLAS, einsum sums in a fixed order.
    log_ratios = np.einsum("ij,kj->ik", is_recent.astype(float), recent_terms) + old_terms.sum(axis=1)
    return np.asarray(np.exp(log_ratios).mean(axis=1))
