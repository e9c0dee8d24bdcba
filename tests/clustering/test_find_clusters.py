from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from sematopic.clustering.consensus_clusterer import compute_neighbor_count, find_clusters
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.config.method import ClusteringSettings
from sematopic.errors import InputError


def cluster_blobs(blobs, *, max_cluster_count=None, corpus_size=None, reducer=None, clusterer=None, **values):
    settings, corpus_size = ClusteringSettings(**values), corpus_size or len(blobs.labels)
    k = compute_neighbor_count(corpus_size, settings)
    return find_clusters(
        blobs.embeddings,
        blobs.counts,
        find_nearest_neighbors(blobs.embeddings, blobs.embeddings, k),
        corpus_size=corpus_size,
        max_cluster_count=max_cluster_count,
        settings=settings,
        seed=0,
        reducer=reducer,
        clusterer=clusterer,
    )


@pytest.mark.parametrize("settings", [{}, {"microclusters": "voronoi"}, {"method": "hdbscan"}])
def test_planted_groups_of_unequal_size_are_recovered(settings, make_blobs):
    blobs = make_blobs([150, 80, 40, 25])

    clustering = cluster_blobs(blobs, **settings)

    assert adjusted_rand_score(blobs.labels, clustering.labels) == 1
    assert clustering.reproducibility.min() > 0.9


def test_one_homogeneous_group_is_not_split(make_blobs):
    assert not cluster_blobs(make_blobs([200])).labels.any()


def test_max_cluster_count_merges_whole_groups(make_blobs):
    blobs = make_blobs([50] * 4)

    labels = cluster_blobs(blobs, max_cluster_count=2, microclusters="voronoi").labels

    assert set(labels) == {0, 1}
    assert all(len(set(labels[blobs.labels == label])) == 1 for label in range(4))


def test_reducer_receives_unit_vectors_and_replaces_umap(make_blobs):
    blobs, inputs = make_blobs([60] * 3), []

    def fit_transform(vectors):
        inputs.append(vectors)
        return PCA(3).fit_transform(vectors)

    labels = cluster_blobs(blobs, reducer=SimpleNamespace(fit_transform=fit_transform)).labels

    assert np.linalg.norm(inputs[0], axis=1) == pytest.approx(1, abs=1e-3)
    assert adjusted_rand_score(blobs.labels, labels) == 1


def test_clusterer_labels_are_the_clusters(make_blobs):
    blobs, clusterer = make_blobs([60] * 3), KMeans(7, random_state=0)

    labels = cluster_blobs(blobs, reducer=PCA(5), clusterer=clusterer).labels

    assert labels.tolist() == clusterer.labels_.tolist()


def test_clusterer_noise_joins_the_nearest_cluster(make_blobs):
    blobs = make_blobs([60] * 3)
    noisy = np.where(np.arange(180) % 5, 10 * blobs.labels, -1)

    clustering = cluster_blobs(blobs, reducer=PCA(5), clusterer=SimpleNamespace(fit_predict=lambda _: noisy))

    assert clustering.labels.tolist() == blobs.labels.tolist()


def test_custom_stages_are_not_applied_to_a_small_subset(make_blobs):
    blobs = make_blobs([30, 30])

    labels = cluster_blobs(blobs, corpus_size=200, clusterer=KMeans(100), microclusters="voronoi").labels

    assert labels.max() < 2


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.ones((39, 2)), r"shape \(39, 2\) for 40 documents"),
        (np.ones(40), r"shape \(40,\)"),
        (np.full((40, 2), np.nan), "NaN or infinity for 40 of 40"),
        (sparse.eye_array(40).tocsr(), "not a dense numeric array"),
        (None, r"shape \(\)"),
    ],
)
def test_invalid_reducer_output_is_rejected(output, message, make_blobs):
    with pytest.raises(InputError, match=f"reducer.*{message}"):
        cluster_blobs(make_blobs([40]), reducer=SimpleNamespace(fit_transform=lambda _: output))


@pytest.mark.parametrize(
    ("clusterer", "message"),
    [
        (SimpleNamespace(fit_predict=lambda _: [0] * 39), r"shape \(39,\) for 40 documents"),
        (SimpleNamespace(fit_predict=lambda _: [0.5] * 40), "not integers"),
        (SimpleNamespace(fit_predict=lambda _: ["billing"] * 40), "not a dense numeric array"),
        (SimpleNamespace(fit_predict=lambda _: [-1] * 40), "all 40 documents as noise"),
        (KMeans(50), "raised ValueError.*n_clusters=50"),
    ],
)
def test_invalid_clusterer_output_is_rejected(clusterer, message, make_blobs):
    with pytest.raises(InputError, match=f"clusterer.*{message}"):
        cluster_blobs(make_blobs([40]), reducer=PCA(2), clusterer=clusterer)
