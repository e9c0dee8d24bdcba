"""The graph of similar texts in which emerging subjects are sought."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.clustering.sampling import Sample
from sematopic.monitoring.timeline import Timeline
from sematopic.utils.array_types import BoolArray, IntArray

NEIGHBORHOOD_SIZE = 30
_NEIGHBOR_COUNT = 14
# The fit's own graph is reused if its sample has at least this share of the texts.
_MIN_SAMPLE_COVERAGE = 0.9
# Otherwise the graph has this many of the latest texts, and as many others.
_LATEST_TEXT_COUNT = 4000


@dataclass(frozen=True, eq=False)
class NeighborGraph:
    """A symmetric, degree-normalized k-nearest-neighbor graph with one node per unique text."""

    documents: IntArray  # (n_nodes,) the timeline row of each text's first occurrence
    weights: sparse.csr_array  # (n_nodes, n_nodes)

    @classmethod
    def from_timeline(cls, timeline: Timeline, sample: Sample | None) -> NeighborGraph:
        """Build the graph, from the neighbors in `sample` if they cover the timeline."""
        order = np.lexsort((timeline.days, timeline.batches))
        texts, first_positions = np.unique(timeline.text_indices[order], return_index=True)
        documents = order[first_positions][texts < len(timeline.embeddings)]
        texts = texts[: len(documents)]
        if sample is not None and _covers_texts(sample, texts, timeline):
            return cls._from_neighbors(
                documents[np.searchsorted(texts, sample.indices)], sample.neighbors.indices
            )
        documents = documents[timeline.embeddings.any(axis=1)[texts]]
        if len(documents) > 2 * _LATEST_TEXT_COUNT:
            # Texts are in digest order, so a prefix of the older ones is a uniform sample.
            by_recency = np.lexsort((-timeline.days[documents], -timeline.batches[documents]))
            older = np.sort(by_recency[_LATEST_TEXT_COUNT:])[:_LATEST_TEXT_COUNT]
            documents = documents[np.union1d(by_recency[:_LATEST_TEXT_COUNT], older)]
        embeddings = timeline.embeddings[timeline.text_indices[documents]]
        return cls._from_neighbors(
            documents, find_nearest_neighbors(embeddings, embeddings, _NEIGHBOR_COUNT + 1).indices
        )

    @classmethod
    def _from_neighbors(cls, documents: IntArray, neighbor_indices: IntArray) -> NeighborGraph:
        """Give the neighbor of rank r the weight 1/√r, in both directions."""
        node_count, indices = len(documents), neighbor_indices[:, 1 : _NEIGHBOR_COUNT + 1]
        rank_weights = np.tile(1 / np.sqrt(np.arange(1, indices.shape[1] + 1)), node_count)
        directed = sparse.csr_array(
            (rank_weights, indices.flatten(), np.arange(node_count + 1) * indices.shape[1]),
            shape=(node_count, node_count),
        )
        weights = directed + directed.T
        scale = sparse.diags_array(1 / np.sqrt(weights.sum(axis=1)))
        return cls(documents, sparse.csr_array(scale @ weights @ scale))

    def rank_neighbors(self, nodes: IntArray) -> IntArray:
        """Return the NEIGHBORHOOD_SIZE nearest nodes of `nodes` by two steps of diffusion; -1 pads a row.

        Diffusion prefers nodes that share neighbors and discounts hubs, so the ranking follows a
        subject further than the cosine does.
        """
        first_step = self.weights[nodes]
        affinities = sparse.csr_array(first_step + 2 * first_step @ self.weights)
        affinities.sort_indices()
        lengths = np.diff(affinities.indptr)
        rows = np.repeat(np.arange(len(nodes)), lengths)
        positions = np.arange(len(rows)) - affinities.indptr[rows]
        scores = np.zeros((len(nodes), max(lengths.max(initial=0), NEIGHBORHOOD_SIZE)), np.float32)
        indices = np.full(scores.shape, -1)
        is_other = affinities.indices != nodes[rows]
        scores[rows, positions] = affinities.data * is_other
        indices[rows, positions] = np.where(is_other, affinities.indices, -1)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :NEIGHBORHOOD_SIZE]
        return np.take_along_axis(indices, order, axis=1)

    def compute_link_share(self, is_source: BoolArray, is_target: BoolArray) -> float:
        """Return the share of the edge weight of some documents that leads to others. Both are masks."""
        weights = self.weights[np.flatnonzero(is_source[self.documents])].sum(axis=0)
        return float(weights[is_target[self.documents]].sum() / max(weights.sum(), 1e-12))


def _covers_texts(sample: Sample, texts: IntArray, timeline: Timeline) -> bool:
    """Return whether `sample` has nearly all of `texts`, nothing else, and no collapsed near-duplicates."""
    return bool(
        sample.neighbors.indices.shape[1] > _NEIGHBOR_COUNT
        and not len(sample.duplicate_representatives)
        and len(sample.indices) >= _MIN_SAMPLE_COVERAGE * len(texts)
        and np.isin(sample.indices, texts).all()
        and timeline.embeddings[sample.indices].any(axis=1).all()
    )
