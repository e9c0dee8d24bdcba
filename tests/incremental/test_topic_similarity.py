"""The paper's measures of agreement between two sets of topics."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sematopic.metrics.topic_similarity import (
    TopicSet,
    compare_topics,
    compute_jaccard,
    compute_rank_biased_overlap,
)

LETTERS = "abcdefghijklmnop"
rankings = st.lists(st.sampled_from(LETTERS), min_size=1, max_size=14, unique=True)
topics = st.lists(
    st.dictionaries(st.sampled_from(LETTERS), st.floats(0.01, 1), min_size=1), min_size=1, max_size=5
)
seeded = settings(derandomize=True, deadline=None, max_examples=60)


def make_topic_set(weights, clusters=None, first_id=0):
    """Build a `TopicSet` from one {term: probability} dict per topic."""
    vocabulary = list(dict.fromkeys(term for topic in weights for term in topic))
    return TopicSet(
        np.arange(len(weights)) + first_id,
        np.array(clusters or [0] * len(weights)),
        [sorted(topic, key=topic.get, reverse=True) for topic in weights],
        vocabulary,
        np.array([[topic.get(term, 0) for term in vocabulary] for topic in weights], float),
    )


def test_jaccard_counts_the_top_ten_terms():
    assert compute_jaccard("abc", "bcde") == 2 / 5
    assert compute_jaccard("abcdefghijk", "kbcdefghija") == 9 / 11
    assert compute_jaccard("", "") == 0


def test_rank_biased_overlap_matches_precomputed_values():
    # The shares in common at depths 1, 2 and 3 are 0, 1 and 2/3.
    assert compute_rank_biased_overlap("abc", "bad", p=0.5) == pytest.approx(
        2 / 3 / 8 + (0 + 1 / 2 + 2 / 3 / 4) / 2
    )
    assert compute_rank_biased_overlap("ab", "ba") == pytest.approx(0.9)
    assert compute_rank_biased_overlap("abcd", "abdc") > compute_rank_biased_overlap("abcd", "bacd")
    assert compute_rank_biased_overlap("abc", "xyz") == compute_rank_biased_overlap("abc", "") == 0


def test_comparison_matches_precomputed_values():
    original = make_topic_set([{"a": 0.8, "b": 0.6}, {"c": 0.8, "d": 0.6}, {"e": 1}], clusters=[0, 1, 1])
    other = make_topic_set([{"d": 0.8, "x": 0.6}, {"b": 0.8, "a": 0.6}, {"e": 0.8, "y": 0.6}], first_id=10)
    comparison = compare_topics(original, other)
    table = comparison.build_topic_table()

    assert table.match.tolist() == [11, 10, 12]
    assert table.jaccard.tolist() == pytest.approx([1, 1 / 3, 1 / 2])
    assert table.cosine.tolist() == pytest.approx([0.96, 0.48, 0.8])
    assert table.rbo.tolist() == pytest.approx([0.9, 0.45, 1])
    # The mean is over the terms that a topic has.
    assert table.probability_difference.tolist() == pytest.approx([0.2, (0.8 + 0.2) / 2, 0.2])
    assert comparison.build_cluster_table().match_ratio.tolist() == [1, 0.5]
    assert comparison.compute_summary()["match_ratio"] == pytest.approx(2 / 3)
    assert comparison.compute_summary(tau=0.9)["match_ratio"] == pytest.approx(1 / 3)


@seeded
@given(rankings, rankings)
def test_overlaps_are_symmetric_bounded_and_one_for_equal_lists(one, other):
    for measure in (compute_jaccard, compute_rank_biased_overlap):
        assert 0 <= measure(one, other) == measure(other, one) <= 1 + 1e-12
        assert measure(one, one) == pytest.approx(1)


@seeded
@given(topics)
def test_topics_match_themselves_in_any_order(weights):
    summary = compare_topics(make_topic_set(weights), make_topic_set(weights[::-1])).compute_summary()

    assert [summary[name] for name in ("jaccard", "cosine", "match_ratio")] == pytest.approx([1, 1, 1])


@seeded
@given(topics, topics)
def test_swapping_the_sides_transposes_the_matrices_sparse_or_dense(first, second):
    one, other = make_topic_set(first), make_topic_set(second)
    forward = compare_topics(one, other)
    backward = compare_topics(replace(other, probabilities=sparse.csr_array(other.probabilities)), one)

    assert forward.jaccard == pytest.approx(backward.jaccard.T)
    assert forward.cosine == pytest.approx(backward.cosine.T)
    assert forward.compute_summary(tau=0.3)["match_ratio"] >= forward.compute_summary(tau=0.8)["match_ratio"]
