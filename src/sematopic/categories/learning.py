"""The stage that decides which sampled documents belong to which of the user's categories."""

from dataclasses import dataclass, replace

import numpy as np

from sematopic.categories.classifier import (
    apply_exponent,
    encode_one_hot,
    fit_exponent,
    predict_categories,
    propagate_labels,
)
from sematopic.categories.diffusion import NEIGHBOR_COUNT, NeighborGraph
from sematopic.categories.seeds import confirm_members, exclude_opposite_judgements, find_seed_evidence
from sematopic.clustering.nearest_neighbors import Neighbors
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.schema.supervision import CategoryModel, LinearClassifier
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray

_MIN_MEMBERSHIP = 0.6
# A region is covered if its density of labelled documents is at least this share of the mean density.
_COVERED_DENSITY, _UNCOVERED_DENSITY = 0.3, 0.03
_MIN_COVERED_SHARE = 0.75
_MAX_CLUSTERING_RATIO = 1.25
_FOLD_COUNT = 3
_MIN_CALIBRATION_SIZE = 50
_ENCLOSED_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class CategoryInput:
    """The user's categories, and the sampled documents."""

    names: tuple[str, ...]
    seeds: dict[str, tuple[str, ...]]
    labels: IntArray  # (n_samples,) indices into `names`; -1 where unknown
    embeddings: IntArray  # (n_samples, n_dimensions)
    neighbors: Neighbors
    texts: tuple[str, ...]  # (n_samples,); empty without seeds
    stop_words: tuple[str, ...]
    encoder: EncoderSpec | None
    is_document: BoolArray | None = None  # (n_samples,) False for a passage; None means all True


def learn_categories(data: CategoryInput, given_labels: IntArray, sample_indices: IntArray) -> CategoryModel:
    """Return the category of each sampled document, with held-out predictions for the labelled ones.

    If labelled documents lie all over the corpus, a classifier labels the rest. Otherwise each category
    grows from its labelled documents and its seed, and the remainder is left for discovery.
    """
    graph, category_count = NeighborGraph(data.embeddings, data.neighbors), len(data.names)
    labelled = np.flatnonzero(data.labels >= 0)
    density = (
        graph.compute_pagerank((data.labels >= 0)[:, None].astype(np.float32))[:, 0]
        * len(data.labels)
        / max(len(labelled), 1)
    )
    is_covered = None
    if (
        len(set(data.labels[labelled].tolist())) > 1
        and (density >= _COVERED_DENSITY).mean() >= _MIN_COVERED_SHARE
        and not _are_labels_clustered(data)
    ):
        is_covered = density >= _UNCOVERED_DENSITY
    classifier, sample_labels = _extend_labels(graph, data.labels, category_count, is_covered)
    if data.seeds:
        sample_labels = _add_seeds(graph, data, sample_labels)
    model = CategoryModel(data.names, sample_labels, given_labels, classifier)
    if not len(labelled):
        return model

    probabilities: FloatArray = np.zeros((len(labelled), category_count + 1))
    for fold in range(_FOLD_COUNT):  # The sample is in hash order, so a stride is a random fold.
        held_out, labels = labelled[fold::_FOLD_COUNT], data.labels.copy()
        labels[held_out] = -1
        if len(held_out) and (labels >= 0).any():
            fold_classifier, fold_labels = _extend_labels(graph, labels, category_count, is_covered)
            neighbors = Neighbors(
                data.neighbors.indices[held_out, :NEIGHBOR_COUNT],
                data.neighbors.cosines[held_out, :NEIGHBOR_COUNT],
            )
            probabilities[fold::_FOLD_COUNT] = predict_categories(
                data.embeddings[held_out], neighbors, fold_labels, fold_classifier, category_count
            )
    probabilities[~probabilities.any(axis=1), -1] = 1
    exponent = 1.0
    if classifier is not None and len(labelled) >= _MIN_CALIBRATION_SIZE:
        exponent = fit_exponent(probabilities, data.labels[labelled])
    probabilities = apply_exponent(probabilities, exponent)
    predictions = probabilities.argmax(axis=1)
    return replace(
        model,
        exponent=exponent,
        labelled_indices=sample_indices[labelled],
        held_out_labels=np.where(predictions < category_count, predictions, -1),
        held_out_probabilities=probabilities.max(axis=1),
    )


def _are_labels_clustered(data: CategoryInput) -> bool:
    """Return whether the neighbours of labelled documents are labelled clearly more often than by chance.

    If categories that hold a share s of the corpus are labelled, the ratio is about 1 / s. This detects
    partial categories where subjects blend into each other, so that diffusion spreads labels everywhere.
    """
    is_labelled = data.labels >= 0
    is_document = np.ones(len(is_labelled), bool) if data.is_document is None else data.is_document
    indices = data.neighbors.indices[is_labelled, 1:NEIGHBOR_COUNT]
    observed = is_labelled[indices].sum()
    expected = is_document[indices].sum() * is_labelled[is_document].mean()
    standard_error = np.sqrt(2 * expected + 2)  # Most pairs are counted from both sides.
    return bool(observed > max(_MAX_CLUSTERING_RATIO * expected, expected + 2.5 * standard_error))


def _extend_labels(
    graph: NeighborGraph, labels: IntArray, category_count: int, is_covered: BoolArray | None
) -> tuple[LinearClassifier | None, IntArray]:
    """Return the classifier, if the labels cover the corpus, and a label or -1 for every sampled document."""
    if is_covered is not None:
        classifier, propagated = propagate_labels(graph, labels, category_count)
        return classifier, np.where(is_covered | (labels >= 0), propagated, -1)
    if not (labels >= 0).any():
        return None, labels
    anchor_weights = encode_one_hot(labels, category_count)
    grown = _choose_categories(graph, graph.score_membership(anchor_weights) * anchor_weights.any(axis=0))
    return None, np.where(labels >= 0, labels, grown)


def _add_seeds(graph: NeighborGraph, data: CategoryInput, sample_labels: IntArray) -> IntArray:
    """Return `sample_labels` with each seed's documents. A given label is never replaced."""
    assert data.encoder is not None
    evidence = [
        find_seed_evidence(
            [item for item in items if item.strip()] or [name],
            data.texts,
            graph,
            data.encoder,
            set(data.stop_words),
        )
        for name, items in data.seeds.items()
    ]
    anchor_weights = np.stack([seed.anchor_weights for seed in evidence], axis=1)
    is_eligible = np.stack([seed.is_eligible for seed in evidence], axis=1) & anchor_weights.any(axis=0)
    scores = graph.score_membership(anchor_weights) * is_eligible
    scores = np.maximum(scores, _MIN_MEMBERSHIP * np.stack([seed.is_certain for seed in evidence], axis=1))
    grown_labels, seed_labels = _choose_categories(graph, scores), np.full(len(scores), -1)
    for index, (seed, (name, items)) in enumerate(zip(evidence, data.seeds.items(), strict=True)):
        members = confirm_members(seed, np.flatnonzero(grown_labels == index), data.texts, graph)
        seed_labels[exclude_opposite_judgements(name, items, members, data.texts)] = index
    category_indices = np.array([data.names.index(name) for name in data.seeds])
    return np.where((data.labels < 0) & (seed_labels >= 0), category_indices[seed_labels], sample_labels)


def _choose_categories(graph: NeighborGraph, scores: FloatArray) -> IntArray:
    """Return the best category above the threshold, or the one that most of a document's neighbours have."""
    labels = np.where(scores.max(axis=1) >= _MIN_MEMBERSHIP, scores.argmax(axis=1), -1)
    shares = graph.average_neighbors(encode_one_hot(labels, scores.shape[1]))
    return np.where((labels < 0) & (shares.max(axis=1) >= _ENCLOSED_SHARE), shares.argmax(axis=1), labels)
