"""A classifier for categories that cover the corpus."""

import warnings

import numpy as np
from scipy.special import softmax

from sematopic.categories.diffusion import NeighborGraph
from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.schema.supervision import LinearClassifier
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import QUANTIZATION_SCALE, compute_cosines, quantize_vectors

_VOTE_TEMPERATURE = 0.05
_PENALTY = 0.02
_MAX_ITERATIONS = 40
_ABSENT_INTERCEPT = -1e9


def encode_one_hot(labels: IntArray, label_count: int) -> FloatArray:
    """Return shape (n_labels, label_count). The row of -1 is zero."""
    return np.asarray(labels[:, None] == np.arange(label_count), np.float32)


def fit_classifier(embeddings: IntArray, labels: IntArray, category_count: int) -> LinearClassifier:
    """Fit multinomial logistic regression on the rows whose label is not -1."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    vectors = embeddings[labels >= 0].astype(np.float32) / np.float32(QUANTIZATION_SCALE)
    classes, mean = np.unique(labels[labels >= 0]), vectors.mean(axis=0)
    weights = np.zeros((category_count, vectors.shape[1]))
    intercepts = np.full(category_count, _ABSENT_INTERCEPT)
    intercepts[classes] = 0
    if len(classes) > 1:
        # The iteration limit is deliberate: accuracy stops improving long before convergence.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression = LogisticRegression(alpha=_PENALTY, max_iter=_MAX_ITERATIONS)
            regression.fit(vectors - mean, labels[labels >= 0])
        fitted = classes[-len(regression.coef_) :]  # With two classes, only the second has weights.
        weights[fitted] = regression.coef_
        intercepts[fitted] = regression.intercept_ - regression.coef_ @ mean
    return LinearClassifier(quantize_vectors(weights), np.linalg.norm(weights, axis=1), intercepts)


def classify_embeddings(classifier: LinearClassifier, embeddings: IntArray) -> FloatArray:
    """Return probabilities of shape (n_documents, n_categories)."""
    logits = compute_cosines(embeddings, classifier.directions) * classifier.scales + classifier.intercepts
    return np.asarray(softmax(logits, axis=1))


def propagate_labels(
    graph: NeighborGraph, labels: IntArray, category_count: int
) -> tuple[LinearClassifier, IntArray]:
    """Fit the classifier, and label the whole sample with its probabilities averaged over neighbours."""
    is_labelled = labels >= 0
    classifier = fit_classifier(graph.embeddings, labels, category_count)
    probabilities = classify_embeddings(classifier, graph.embeddings)
    probabilities[is_labelled] = encode_one_hot(labels[is_labelled], category_count)
    smoothed = probabilities + graph.average_neighbors(probabilities)
    return classifier, np.where(is_labelled, labels, smoothed.argmax(axis=1))


def predict_categories(
    embeddings: IntArray,
    neighbors: Neighbors,
    sample_labels: IntArray,
    classifier: LinearClassifier | None,
    category_count: int,
) -> FloatArray:
    """Return shape (n_documents, n_categories + 1). The last column is the probability of no category.

    The nearest sampled documents vote, weighted by cosine. A classifier shares the categories' part equally.
    """
    weights = softmax(neighbors.cosines.astype(np.float64) / _VOTE_TEMPERATURE, axis=1)
    votes = np.zeros((len(embeddings), category_count + 1))
    np.add.at(votes, (np.arange(len(embeddings))[:, None], sample_labels[neighbors.indices]), weights)
    if classifier is not None:
        votes[:, :-1] = (
            votes[:, :-1] + classify_embeddings(classifier, embeddings) * (1 - votes[:, -1:])
        ) / 2
    return votes


def apply_exponent(probabilities: FloatArray, exponent: float) -> FloatArray:
    """Return the rows raised to `exponent` and normalized, which is temperature scaling."""
    scaled = probabilities**exponent
    return np.asarray(scaled / scaled.sum(axis=1, keepdims=True))


def fit_exponent(probabilities: FloatArray, labels: IntArray) -> float:
    """Return the exponent under which the top probability best predicts a correct label (Brier score)."""
    is_correct = probabilities.argmax(axis=1) == labels
    exponents = np.geomspace(0.3, 2.0, 20)
    errors = [
        ((apply_exponent(probabilities, exponent).max(axis=1) - is_correct) ** 2).mean()
        for exponent in exponents
    ]
    return float(exponents[np.argmin(errors)])
