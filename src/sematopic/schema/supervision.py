"""What a model learned from seeds, given categories and corrections."""

from dataclasses import dataclass, field

import numpy as np

from sematopic.utils.array_types import BoolArray, FloatArray, IntArray


def _create_empty_indices() -> IntArray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class LinearClassifier:
    """Logits are `cosine(embedding, directions) * scales + intercepts`, which is exact in any batch."""

    directions: IntArray  # (n_categories, n_dimensions), quantized
    scales: FloatArray  # (n_categories,)
    intercepts: FloatArray  # (n_categories,); very negative for a category without labelled documents


@dataclass(frozen=True, eq=False)
class CategoryModel:
    """The user's categories, from seeds and from labelled documents."""

    names: tuple[str, ...]
    sample_labels: IntArray  # (n_samples,) category indices; -1 for a document in no category
    given_labels: IntArray  # (n_inputs,) the category that the user gave; -1 for none
    classifier: LinearClassifier | None = None  # Present if the labelled documents cover the corpus.
    exponent: float = 1.0  # Probabilities are raised to this power, which is fitted on held-out documents.
    # The held-out prediction for each labelled unique text, and its probability.
    labelled_indices: IntArray = field(default_factory=_create_empty_indices)
    held_out_labels: IntArray = field(default_factory=_create_empty_indices)
    held_out_probabilities: FloatArray = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True, eq=False)
class PinnedDocuments:
    """Unique texts whose topic the user fixed."""

    indices: IntArray = field(default_factory=_create_empty_indices)
    topics: IntArray = field(default_factory=_create_empty_indices)  # topic indices


@dataclass(frozen=True, eq=False)
class Supervision:
    """The input of the last step of assignment, which also calibrates probabilities."""

    categories: CategoryModel | None = None
    category_topics: BoolArray | None = None  # (n_categories, n_topics): the topics of each category
    labelled: PinnedDocuments = field(default_factory=PinnedDocuments)
    moved: PinnedDocuments = field(default_factory=PinnedDocuments)
    # Unique texts that fit no topic and have many copies. They get topic -1.
    excluded_indices: IntArray = field(default_factory=_create_empty_indices)
    # The categories' classifier, refitted with the moved documents. It applies only near a move.
    corrected_classifier: LinearClassifier | None = None
    label_reliability: float = 0.0  # From 0 to 1: how well the embeddings predict held-out categories.
