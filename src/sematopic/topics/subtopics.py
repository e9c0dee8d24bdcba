"""The third level: the subtopics of each topic, found by the same LDA search as the topics of a cluster."""

import numpy as np

from sematopic.clustering.sampling import Sample
from sematopic.config.model import Settings
from sematopic.metrics.reference_corpus import ReferenceCorpus
from sematopic.schema.cluster_model import ClusterModel, SearchConstraints
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.schema.hierarchy import ClusterHierarchy, Subtopics
from sematopic.topics.hyperparameter_search import fit_cluster_model
from sematopic.topics.trial_runner import ClusterDocuments
from sematopic.utils.array_types import IntArray
from sematopic.utils.parallel import map_parallel
from sematopic.utils.vectors import compute_variance


def compute_min_subtopic_size(document_count: int, settings: Settings) -> int:
    """Return max(4, 0.15 * sqrt(document_count) / granularity), or `min_cluster_size` if that is smaller."""
    size = max(4, round(0.15 * document_count**0.5 / settings.clustering.granularity))
    return min(size, settings.clustering.min_cluster_size or size)


def find_subtopics(
    hierarchy: ClusterHierarchy,
    embeddings: IntArray,
    counts: DocumentTermMatrix,
    sample: Sample,
    reference: ReferenceCorpus,
    *,
    settings: Settings,
    initial_labels: IntArray | None = None,
    previous: Subtopics | None = None,
) -> Subtopics:
    """Divide each topic of `hierarchy` into subtopics. With `search.plain_lda`, each topic has one.

    Parameters
    ----------
    hierarchy : ClusterHierarchy
        The fitted clusters and topics. Its `subtopics` are ignored.
    embeddings : array of shape (n_unique, dimension)
        Quantized vectors of all unique documents.
    counts : DocumentTermMatrix of shape (n_samples, n_terms)
    sample : Sample
    reference : ReferenceCorpus
    settings : Settings
    initial_labels : array of shape (n_samples,), optional
        A topic whose documents all have a label >= 0 keeps exactly that partition, in the order of the
        labels, and only its LDA and terms are refitted. Other topics are searched.
    previous : Subtopics, optional
        The parent revision's subtopics. A label below their count inherits the terms, priors, trials and
        reproducibility of the subtopic with that index.
    """
    if settings.search.plain_lda:
        return Subtopics.from_topics(hierarchy.sample_topics, hierarchy.rankings)
    min_size = compute_min_subtopic_size(len(sample.indices), settings)
    variance = compute_variance(sample.projections)
    memberships = [
        np.flatnonzero(hierarchy.sample_topics == topic) for topic in range(len(hierarchy.rankings))
    ]

    def fit_topic(members: IntArray) -> tuple[ClusterModel, IntArray]:
        constraints = SearchConstraints(min_size, level="subtopic", corpus_variance=variance)
        if initial_labels is not None and initial_labels[members].min() >= 0:
            constraints = _build_inherited_constraints(initial_labels[members], previous, min_size)
        documents = ClusterDocuments(
            embeddings[sample.indices[members]], sample.projections[members], counts.select_rows(members)
        )
        return fit_cluster_model(documents, reference, constraints, settings)

    fits = map_parallel(fit_topic, memberships)
    models = tuple(model for model, _ in fits)
    subtopic_counts = [len(model.rankings) for model in models]
    sample_labels = np.full(len(sample.indices), -1)
    for members, (_, labels), offset in zip(
        memberships, fits, np.cumsum([0, *subtopic_counts]), strict=False
    ):
        sample_labels[members] = labels + offset
    return Subtopics(
        parent_topics=np.repeat(np.arange(len(models)), subtopic_counts),
        sample_labels=sample_labels,
        rankings=tuple(ranking for model in models for ranking in model.rankings),
        reproducibility=np.concatenate([model.reproducibility for model in models]),
        models=models,
    )


def _build_inherited_constraints(
    labels: IntArray, previous: Subtopics | None, min_size: int
) -> SearchConstraints:
    """Return constraints that keep one topic's `labels`, with what `previous` knows of each label."""
    subtopics, compact = np.unique(labels, return_inverse=True)
    reproducibility = np.ones(len(subtopics))
    terms: list[tuple[str, ...]] = [()] * len(subtopics)
    model = None
    if previous and len(inherited := subtopics[subtopics < len(previous.rankings)]):
        # Inherited labels sort first. A new subtopic gets the lowest reproducibility of its siblings.
        reproducibility[:] = previous.reproducibility[inherited].min()
        reproducibility[: len(inherited)] = previous.reproducibility[inherited]
        terms[: len(inherited)] = [previous.rankings[subtopic].terms for subtopic in inherited]
        model = previous.models[previous.parent_topics[inherited[0]]] if previous.models else None
    return SearchConstraints(
        min_size,
        initial_labels=compact,
        previous_model=model,
        reproducibility=reproducibility,
        previous_terms=tuple(terms),
        level="subtopic",
    )
