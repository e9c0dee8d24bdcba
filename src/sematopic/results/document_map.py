"""Two-dimensional coordinates of documents, for the report's map and for `sematopic explore`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes
from threadpoolctl import threadpool_limits

from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.results.sampling import order_stratified
from sematopic.results.view import ResultView
from sematopic.schema.documents import Digests, find_sorted_indices
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import QUANTIZATION_SCALE

# 95% of the projected points lie within this distance of the origin.
MAP_RADIUS = 10
_NEIGHBOR_WEIGHTS = np.array([0.6, 0.25, 0.15])
_JITTER = 0.1
_BATCH_SIZE = 50_000
# A parent's layout is reused while it holds these shares of the sample, and of each topic's part of it.
_MIN_COVERAGE, _MIN_TOPIC_COVERAGE = 0.75, 0.5


@dataclass(frozen=True, eq=False)
class MapLayout:
    """The projected texts of a map, beside which all others are placed."""

    digests: Digests  # (n_texts,) sorted
    coordinates: FloatArray  # (n_texts, 2)

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> MapLayout:
        return cls(np.array(table["digest"].tolist(), np.bytes_), table[["x", "y"]].to_numpy())

    def to_table(self) -> pd.DataFrame:
        x, y = self.coordinates.T
        return pd.DataFrame({"digest": self.digests.tolist(), "x": x, "y": y})


def create_map_layout(
    view: ResultView,
    row_indices: IntArray,
    projection: str,
    sample_size: int,
    parent: MapLayout | None = None,
) -> MapLayout:
    """Project a sample of `sample_size` input rows, stratified by topic, by "umap" or "tsne".

    The texts of `parent` keep their coordinates if they cover that sample well. Otherwise the new
    projection is rotated to resemble `parent`. `row_indices` are rows that have a topic, at least one.
    """
    documents, corpus = view.all_documents.iloc[row_indices], view.model.result_.corpus
    topics, texts = documents["topic"].to_numpy(), corpus.inverse_indices[row_indices]
    sample = order_stratified(documents["id"], topics)[: max(sample_size, len(np.unique(topics)))]
    if parent is not None:
        is_covered = pd.Series(find_sorted_indices(corpus.digests[texts[sample]], parent.digests) >= 0)
        if (
            is_covered.mean() >= _MIN_COVERAGE
            and is_covered.groupby(topics[sample]).mean().min() >= _MIN_TOPIC_COVERAGE
        ):
            is_kept = find_sorted_indices(parent.digests, corpus.digests) >= 0
            return MapLayout(parent.digests[is_kept], parent.coordinates[is_kept])

    texts = np.unique(texts[sample])
    vectors = corpus.quantized_embeddings[texts] / np.float32(QUANTIZATION_SCALE)
    coordinates = _project_embeddings(vectors, projection, view.model.settings_.seed)
    if parent is not None:
        matches = find_sorted_indices(corpus.digests[texts], parent.digests)
        if (is_shared := matches >= 0).any():
            rotation, _ = orthogonal_procrustes(
                coordinates[is_shared], parent.coordinates[matches[is_shared]]
            )
            coordinates = coordinates @ rotation
    return MapLayout(corpus.digests[texts], coordinates.round(3).astype(np.float32))


def compute_map_coordinates(
    view: ResultView,
    row_indices: IntArray,
    projection: str,
    sample_size: int,
    layout: MapLayout | None = None,
) -> FloatArray:
    """Return coordinates of shape (len(row_indices), 2) for input rows that have a topic.

    A row whose text is not in `layout` is placed at a weighted mean of its nearest projected texts of the
    same topic. Without a `layout` that has every topic, one is created as by `create_map_layout`.
    """
    documents, corpus = view.all_documents.iloc[row_indices], view.model.result_.corpus
    topics, texts = documents["topic"].to_numpy(), corpus.inverse_indices[row_indices]
    positions = (
        find_sorted_indices(corpus.digests, layout.digests)[texts] if layout else np.full(len(texts), -1)
    )
    if layout is None or not np.isin(topics, topics[positions >= 0]).all():
        layout = create_map_layout(view, row_indices, projection, sample_size)
        positions = find_sorted_indices(corpus.digests, layout.digests)[texts]
    coordinates = layout.coordinates[positions].astype(float)
    for rows in map(np.asarray, pd.Series(topics).groupby(topics).indices.values()):
        is_projected = positions[rows] >= 0
        reference_texts, first_rows = np.unique(texts[rows[is_projected]], return_index=True)
        reference_points = coordinates[rows[is_projected][first_rows]]
        reference_vectors = corpus.quantized_embeddings[reference_texts]
        weights = _NEIGHBOR_WEIGHTS[: len(first_rows)] / _NEIGHBOR_WEIGHTS[: len(first_rows)].sum()
        remainder = rows[~is_projected]
        for batch in np.array_split(remainder, len(remainder) // _BATCH_SIZE + 1):
            queries = corpus.quantized_embeddings[texts[batch]]
            neighbors = find_nearest_neighbors(queries, reference_vectors, len(weights)).indices
            coordinates[batch] = np.einsum("ijk,j->ik", reference_points[neighbors], weights)
    # Placed rows and copies would coincide. An offset from the id is the same in every revision.
    needs_jitter = (positions < 0) | pd.Series(texts).duplicated(keep=False).to_numpy()
    hashes = pd.util.hash_array(documents["id"][needs_jitter].astype("str").to_numpy(dtype=object))
    coordinates[needs_jitter] += _JITTER * hashes.view(np.int32).reshape(-1, 2) / 2**31
    return coordinates


def find_label_position(points: FloatArray) -> FloatArray:
    """Return the point nearest the median of `points`. The median itself can lie between two patches."""
    return np.asarray(points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()])


def _project_embeddings(vectors: FloatArray, projection: str, seed: int) -> FloatArray:
    """Return centered coordinates of shape (n, 2), with the principal axis horizontal."""
    points: FloatArray
    if projection == "tsne" and len(vectors) > 3:
        from sklearn.manifold import TSNE

        tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), random_state=seed)
        # With several threads, t-SNE's result depends on their number.
        with threadpool_limits(1):
            points = tsne.fit_transform(vectors)
    else:
        from sematopic.clustering.reduction import project_to_2d

        points = project_to_2d(vectors, seed)
    points = points - points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, ::-1]
    # Compress radii above the 95th percentile, so that a distant group does not set the scale.
    radii = np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
    relative_radii = radii / np.quantile(radii, 0.95)
    compressed = np.minimum(relative_radii, 1) + 0.15 * np.tanh(np.maximum(relative_radii - 1, 0) / 0.15)
    return np.asarray(MAP_RADIUS * points / radii * compressed)
