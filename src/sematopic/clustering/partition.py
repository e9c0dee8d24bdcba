"""A partition of a group of documents, with the evidence for its parts."""

from dataclasses import dataclass

import numpy as np

from sematopic.utils.array_types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Partition:
    """A partition of documents, with the evidence for each part."""

    labels: IntArray  # (n_documents,) from 0
    conductance: FloatArray  # (n_parts,) the share of a part's edge weight that leads to other parts
    support: FloatArray  # (n_parts,) see compute_support
    reproducibility: FloatArray  # (n_parts,) mean Jaccard index with the closest part of a resample
    explained_variance: float = 0.0  # between-part sum of squares, in units of one document's variance

    @classmethod
    def from_fixed_labels(cls, labels: IntArray, reproducibility: FloatArray) -> Partition:
        """Wrap `labels` that are kept without evaluation; conductance and support are 0."""
        return cls(labels, np.zeros(len(reproducibility)), np.zeros(len(reproducibility)), reproducibility)


def compute_support(labels: IntArray, min_size: int) -> FloatArray:
    """Return max(1 - 0.4 * min_size / size, 0) for each part: a small part has less evidence."""
    return np.maximum(1 - 0.4 * min_size / np.bincount(labels), 0)


def compute_graph_degree(document_count: int, min_size: int) -> int:
    """Return k of a group's neighbor graph. It exceeds `min_size`, so that paraphrases are not isolated."""
    return max(3, min(max(round(1.6 * min_size), 15), document_count // 4, 100))
