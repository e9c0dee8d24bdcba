import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from sematopic.clustering.consensus import build_consensus_tree, compute_reproducibility
from sematopic.clustering.knn_graph import KnnGraph, drop_small_groups, reassign_labels
from sematopic.clustering.modularity import find_communities, find_microclusters
from sematopic.clustering.near_duplicates import find_duplicate_representatives
from sematopic.clustering.nearest_neighbors import (
    KnownNeighbors,
    find_nearest_neighbors,
    update_nearest_neighbors,
)
from sematopic.clustering.projection import PRINCIPAL_AXIS_COUNT, project_onto_principal_axes
from sematopic.clustering.sampling import select_sample
from sematopic.clustering.term_evidence import (
    TermScorer,
    accept_moves,
    append_term_features,
    find_name_terms,
    reassign_by_terms,
)
from sematopic.clustering.ward import WardPartitioner, _compute_ward_linkage, _cut_tree
from sematopic.config.method import ClusteringSettings
from sematopic.schema.cluster_model import InferenceParameters
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.schema.preprocessing import Tokens
from sematopic.topics.border_refinement import refine_borders
from sematopic.utils.vectors import compute_variance, quantize_vectors

PARAMETERS = InferenceParameters(term_weight=0.04)
PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, max_examples=25)


@PROPERTY_SETTINGS
@given(st.integers(1, 400), st.integers(1, 40), st.integers(1, 4))
def test_neighbors_equal_a_stable_sort_of_exact_products(count, k, dimension):
    vectors = np.random.default_rng(count).integers(-2, 3, (count, dimension))  # with many ties
    embeddings = quantize_vectors(vectors.astype(float))
    products = embeddings.astype(np.int64) @ embeddings.T

    neighbors = find_nearest_neighbors(embeddings, embeddings, k)

    assert np.array_equal(neighbors.indices, np.argsort(-products, axis=1, kind="stable")[:, :k])


@PROPERTY_SETTINGS
@given(
    st.integers(20, 400), st.integers(1, 12), st.sampled_from([0, 0.01, 0.1]), st.sampled_from([0, 0.05, 0.6])
)
def test_updated_neighbors_equal_a_new_search(count, k, removed_share, added_share):
    rng = np.random.default_rng(count)
    embeddings = quantize_vectors(rng.integers(-2, 3, (count, 3)).astype(float))  # with many ties
    was_present, is_present = rng.random(count) >= added_share, rng.random(count) >= removed_share
    earlier, current = embeddings[was_present], embeddings[is_present]
    rows = np.where(is_present, np.cumsum(is_present) - 1, -1)[was_present]

    updated = update_nearest_neighbors(
        current, k, KnownNeighbors(rows, find_nearest_neighbors(earlier, earlier, k).indices)
    )

    expected = find_nearest_neighbors(current, current, k)
    assert np.array_equal(updated.indices, expected.indices)
    assert np.array_equal(updated.cosines, expected.cosines)


def test_masked_nodes_have_no_edges_and_the_graph_is_symmetric(make_blobs):
    blobs, mask = make_blobs([30, 30]), np.arange(60) % 4 > 0

    graph = KnnGraph.from_neighbors(find_nearest_neighbors(blobs.embeddings, blobs.embeddings, 20), 5, mask)

    weights = graph.sum_edge_weights(np.arange(60))
    assert np.array_equal(graph.degrees > 0, mask)
    assert weights == pytest.approx(weights.T)
    assert graph.compute_conductance(blobs.labels).tolist() == [0, 0]


def test_communities_merge_microclusters_into_the_planted_groups(make_blobs):
    blobs, rng = make_blobs([60] * 4), np.random.default_rng(0)
    graph = KnnGraph.from_neighbors(find_nearest_neighbors(blobs.embeddings, blobs.embeddings, 21), 20)
    microclusters = find_microclusters(blobs.embeddings, graph, 30, rng)

    labels = find_communities(graph, microclusters, 1.0, rng)

    assert microclusters.max() >= 8
    assert adjusted_rand_score(blobs.labels, labels) == 1


def test_consensus_merges_the_groups_that_most_runs_join():
    groups = np.repeat(np.arange(3), 4)
    runs = [np.array([0, 0, 1])[groups]] * 3 + [np.array([0, 1, 1])[groups]]

    tree = build_consensus_tree(groups, runs)

    assert tree.agreement == pytest.approx([0.75, 0.125])
    assert tree.cut_tree(1).tolist() == runs[0].tolist()
    assert compute_reproducibility(runs[0], [[run] for run in runs]) == pytest.approx([0.875, 0.875])


def test_reassignment_labels_noise_and_respects_the_movable_mask(make_blobs):
    blobs = make_blobs([30, 30])
    neighbor_indices = find_nearest_neighbors(blobs.embeddings, blobs.embeddings, 10).indices
    labels = blobs.labels.copy()
    labels[0], labels[1] = -1, 1 - labels[1]

    restricted = reassign_labels(blobs.embeddings, neighbor_indices, labels, rounds=1, movable=labels < 0)

    assert np.flatnonzero(restricted != blobs.labels).tolist() == [1]
    assert reassign_labels(blobs.embeddings, neighbor_indices, labels, 1).tolist() == blobs.labels.tolist()


def test_small_groups_become_noise_except_the_largest():
    labels = np.array([0, 2, 2, 2, 5, 5, -1])

    assert drop_small_groups(labels, 2).tolist() == [-1, 0, 0, 0, 1, 1, -1]
    assert drop_small_groups(labels, 9).tolist() == [-1, 0, 0, 0, -1, -1, -1]


@pytest.mark.parametrize(("copy_count", "expected_count"), [(25, 41), (10, 50)])
def test_only_a_large_group_of_near_duplicates_shares_a_representative(copy_count, expected_count):
    rng, count = np.random.default_rng(0), 40 + copy_count
    vectors, ids = rng.normal(size=(count, 32)), rng.integers(500, size=(count, 12), dtype=np.int32)
    vectors[40:], ids[40:, 1:] = vectors[40] + 0.05 * vectors[40:], ids[40, 1:]
    embeddings = quantize_vectors(vectors)
    tokens = Tokens(tuple(map(str, range(500))), ids.ravel(), 12 * np.arange(count + 1))

    representatives = find_duplicate_representatives(
        tokens, np.arange(count), find_nearest_neighbors(embeddings, embeddings, 5)
    )

    assert len(set(representatives)) == expected_count


@pytest.mark.parametrize("k", [2, 5, 11])
def test_ward_linkage_of_single_documents_equals_scipy(k):
    vectors = np.random.default_rng(k).normal(size=(40, 6))

    pairs, max_part_count = _compute_ward_linkage(vectors @ vectors.T, np.ones(40, np.int64), 1)

    assert max_part_count == 40
    assert (
        adjusted_rand_score(_cut_tree(pairs, k)[:-1], fcluster(linkage(vectors, "ward"), k, "maxclust")) == 1
    )


def test_ward_partition_recovers_planted_groups_and_rates_a_further_split_low(make_blobs):
    blobs = make_blobs([80, 40, 20])
    partitioner = WardPartitioner(blobs.embeddings, 8, seed=0)

    two, three, four = map(partitioner.find_partition, (2, 3, 4))

    assert adjusted_rand_score(blobs.labels, three.labels) == 1
    assert three.reproducibility.min() > 0.95 > four.reproducibility.min()
    gains = np.diff([two.explained_variance, three.explained_variance, four.explained_variance])
    assert gains[0] > 5 * gains[1] > 0


@PROPERTY_SETTINGS
@given(st.integers(1, 60), st.integers(1, 12), st.integers(1, 8), st.sampled_from([0.0, 0.5]))
def test_every_feasible_ward_partition_has_exactly_k_parts(make_blobs, count, min_size, target_count, noise):
    partitioner = WardPartitioner(make_blobs([count], noise=noise).embeddings, min_size, 0, target_count)

    for k in range(1, min(len(partitioner), 9) + 1):
        assert np.unique(partitioner.find_partition(k).labels).tolist() == list(range(k))
    assert len(partitioner) >= target_count or count < 2 * target_count


def test_term_features_separate_names_that_embeddings_mix(make_blobs):
    embeddings, names = make_blobs([120]).embeddings, np.arange(120) % 2
    # Columns: two product names that occur only in this group, and a term that is frequent in the corpus.
    counts = DocumentTermMatrix.from_matrix(np.column_stack([names, 1 - names, np.arange(120) % 3 == 0]))
    totals = np.array([60, 60, 1000])

    name_columns = find_name_terms(counts, totals, ["zorpress", "quindal", "theme"])
    features = append_term_features(embeddings, counts, totals, name_columns)

    assert name_columns.tolist() == [0, 1]
    assert not len(find_name_terms(counts, totals, ["direct debit", "direct debit payment", "theme"]))
    assert adjusted_rand_score(names, WardPartitioner(embeddings, 8, 0).find_partition(2).labels) < 0.1
    assert adjusted_rand_score(names, WardPartitioner(features, 8, 0).find_partition(2).labels) == 1


def test_a_document_is_no_evidence_for_its_own_group():
    counts, labels = DocumentTermMatrix.from_matrix(np.eye(4)), np.array([0, 0, 1, 1])
    totals = counts.sum_by_label(labels)

    assert (TermScorer(totals, 0, PARAMETERS).compute_scores(counts).argmax(axis=1) == labels).all()
    assert TermScorer(totals, 0, PARAMETERS).compute_scores(counts, np.eye(2)[labels]) == pytest.approx(0)


def test_terms_move_a_document_that_lies_between_two_groups(make_blobs):
    blobs = make_blobs([40, 40])
    own, embeddings, labels = blobs.labels[0], blobs.embeddings.copy(), blobs.labels.copy()
    means = [embeddings[blobs.labels == label].mean(axis=0) for label in (own, 1 - own)]
    embeddings[0], labels[0] = quantize_vectors(np.array([0.49 * means[0] + 0.51 * means[1]]))[0], 1 - own
    neighbor_indices = find_nearest_neighbors(embeddings, embeddings, 80).indices

    without_terms = reassign_by_terms(
        embeddings, blobs.counts, neighbor_indices, labels, InferenceParameters()
    )

    assert without_terms[0] != own
    assert reassign_by_terms(embeddings, blobs.counts, neighbor_indices, labels, PARAMETERS)[0] == own


def test_moves_cannot_deplete_a_group():
    labels = np.array([0, 0, 0, 1, 1, 1])

    assert accept_moves(labels, np.array([0, 0, 1, 1, 1, 1])).tolist() == [0, 0, 1, 1, 1, 1]
    assert accept_moves(labels, np.ones(6, np.int64)).tolist() == labels.tolist()


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_neighbors_across_several_blocks_equal_a_stable_sort(is_symmetric):
    embeddings = quantize_vectors(np.random.default_rng(0).integers(-2, 3, (1700, 5)).astype(float))
    products = embeddings.astype(np.int64) @ embeddings.T

    neighbors = find_nearest_neighbors(embeddings if is_symmetric else embeddings.copy(), embeddings, 30)

    assert np.array_equal(neighbors.indices, np.argsort(-products, axis=1, kind="stable")[:, :30])


def test_the_projection_keeps_shared_directions_and_drops_noise():
    rng, labels = np.random.default_rng(0), np.arange(3000) % 30
    embeddings = quantize_vectors(rng.normal(size=(30, 400))[labels] + 2 * rng.normal(size=(3000, 400)))

    projections = project_onto_principal_axes(embeddings)

    assert projections.shape == (3000, PRINCIPAL_AXIS_COUNT)
    assert compute_variance(projections[labels == 0]) < 0.7 * compute_variance(embeddings[labels == 0])


def test_border_refinement_corrects_open_clusters_and_leaves_the_others(make_blobs):
    blobs = make_blobs([40, 40, 40])
    sample = select_sample(blobs.embeddings, blobs.tokens, ClusteringSettings(), for_clustering=False)
    topics, misplaced = blobs.labels.copy(), np.flatnonzero(blobs.labels == 0)[:6]
    topics[misplaced] = [1, 1, 1, 2, 2, 2]

    refined = refine_borders(
        blobs.embeddings,
        blobs.counts,
        sample,
        topics,
        topic_clusters=np.arange(3),
        is_open=np.array([True, True, False]),
        has_names=np.zeros(3, bool),
        voter_count=15,
        parameters=PARAMETERS,
    )

    assert refined[misplaced].tolist() == [0, 0, 0, 2, 2, 2]
    assert np.array_equal(np.delete(refined, misplaced), np.delete(topics, misplaced))
