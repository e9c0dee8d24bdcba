"""The outlier rule: whether a document belongs to its topic, or is only closer to it than to the others."""

import numpy as np

from sematopic.schema.cluster_model import InferenceParameters
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.vectors import compute_centroids, compute_cosines, compute_paired_cosines


class OutlierDetector:
    """Flags documents whose cosine to the core of their topic is far below that of its members.

    A topic's core is the centroid of its members without the least typical `outlier_trim_share` of them, so
    that a block of unrelated texts cannot pull the centroid towards itself.

    Parameters
    ----------
    embeddings : array of shape (n_samples, dimension)
        Quantized vectors of the sample.
    topics : array of shape (n_samples,)
        Their topics; -1 is noise.
    centroids : array of shape (n_topics, dimension)
    parameters : InferenceParameters
    """

    def __init__(
        self, embeddings: IntArray, topics: IntArray, centroids: IntArray, parameters: InferenceParameters
    ) -> None:
        self._parameters, self._cores = parameters, centroids
        memberships = [np.flatnonzero(topics == topic) for topic in range(len(centroids))]
        cosines = compute_paired_cosines(embeddings, centroids[topics])
        if parameters.outlier_trim_share:
            core_topics = topics.copy()
            for members in memberships:
                order = np.argsort(cosines[members], kind="stable")
                core_topics[members[order[: int(parameters.outlier_trim_share * len(members))]]] = -1
            self._cores = compute_centroids(embeddings, core_topics, len(centroids))
            cosines = compute_paired_cosines(embeddings, self._cores[topics])
        self._thresholds = np.array([self._compute_threshold(cosines[members]) for members in memberships])
        medians = np.array([np.median(cosines[members]) if len(members) else 0 for members in memberships])
        # A baseline estimates the mean cosine to a core of the documents of other topics.
        between = compute_cosines(self._cores, self._cores) * medians
        baselines = (between.sum(axis=1) - between.diagonal()) / max(len(centroids) - 1, 1)
        share = parameters.outlier_share_without_terms
        self._thresholds_without_terms = np.maximum(
            self._thresholds, baselines + share * (medians - baselines) if share else -np.inf
        )

    def detect_outliers(self, embeddings: IntArray, topics: IntArray, has_topic_term: BoolArray) -> BoolArray:
        """Return the (n_documents,) outlier mask. A document without a term of its topic must be closer."""
        thresholds = np.where(
            has_topic_term, self._thresholds[topics], self._thresholds_without_terms[topics]
        )
        return (topics < 0) | (compute_paired_cosines(embeddings, self._cores[topics]) < thresholds)

    def _compute_threshold(self, cosines: FloatArray) -> float:
        """Return the larger of a share of the median of a topic's `cosines`, and their lower Tukey fence."""
        if not len(cosines):
            return 0.0
        first_quartile, median, third_quartile = np.quantile(cosines, [0.25, 0.5, 0.75])
        spread = max(third_quartile - first_quartile, (1 - median) / 8, 0.01)
        fence = first_quartile - self._parameters.outlier_iqr_factor * spread
        return float(max(self._parameters.outlier_median_share * median, fence))
