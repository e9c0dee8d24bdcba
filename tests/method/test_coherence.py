from itertools import chain
from math import log

import numpy as np
import pytest
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from sematopic.metrics.coherence import NPMI_WINDOW, CoherenceScorer, WindowIndex
from sematopic.schema.preprocessing import Tokens

LETTERS = "abcdefghijkl"


def get_term_ids(letters):
    return np.array([LETTERS.index(letter) for letter in letters], np.int32)


def build_scorer(documents, window):
    """Each letter of a document is a term."""
    tokens = Tokens(tuple(LETTERS), get_term_ids(chain(*documents)), np.cumsum([0, *map(len, documents)]))
    return CoherenceScorer(WindowIndex.from_tokens(tokens, window, np.ones(len(LETTERS), bool)))


def compute_gensim_coherence(documents, topics, measure, window):
    texts = [list(document) for document in documents if document]
    return CoherenceModel(
        topics=[list(topic)[:10] for topic in topics],
        texts=texts,
        dictionary=Dictionary(texts),
        coherence=measure,
        window_size=window,
        topn=10,
        processes=1,
    ).get_coherence_per_topic()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.text(LETTERS, max_size=30), min_size=2, max_size=8),
    st.integers(2, 12),
    st.permutations(LETTERS),
)
@example(["abaacabba", "cd", "b"], 3, LETTERS)  # repeats inside a window
@example(["abcdefghijkl" * 12, "lk"], 110, LETTERS)  # longer than c_v's own window
@example(["", "ab", "", "bc", "d", ""], 2, LETTERS)  # empty documents
@example(["ab", "ba", "kl", "llk"], 2, "ab")  # documents without any of the terms
def test_c_v_and_npmi_equal_compute_gensim_coherence(documents, window, ranking):
    topic = [letter for letter in ranking if letter in "".join(documents)]
    assume(len(topic) > 1)
    scorer = build_scorer(documents, window)

    assert [scorer.compute_c_v(get_term_ids(topic))] == pytest.approx(
        compute_gensim_coherence(documents, [topic], "c_v", window)
    )
    assert [scorer.compute_npmi(get_term_ids(topic))] == pytest.approx(
        compute_gensim_coherence(documents, [topic], "c_npmi", window)
    )


def test_a_missing_term_lowers_the_scores_and_keeps_them_finite():
    scorer = build_scorer(["abc", "ab", "d"], 5)

    assert -1 <= scorer.compute_c_v(get_term_ids("abl")) < scorer.compute_c_v(get_term_ids("abc"))
    assert -1 <= scorer.compute_npmi(get_term_ids("abl")) < scorer.compute_npmi(get_term_ids("abc"))
    assert build_scorer([""], 5).compute_npmi(get_term_ids("ab")) == -1


def test_a_models_coherence_is_gensims_on_its_own_tokens(fitted, corpus):
    documents, topics = fitted.tokenize(corpus.text.drop_duplicates()), fitted.topics_

    assert topics.c_v.tolist() == pytest.approx(compute_gensim_coherence(documents, topics.terms, "c_v", 110))
    assert topics.npmi.tolist() == pytest.approx(
        compute_gensim_coherence(documents, topics.terms, "c_npmi", NPMI_WINDOW)
    )


def test_equation_1_matches_precomputed_values():
    # Four windows: p(a) = p(b) = p(a, b) = 1/2, p(c) = 3/4, and p(a, c) = p(b, c) = 1/4.
    scorer = build_scorer(["abc", "ab", "c", "c"], 5)
    a_b, with_c = 1, log((1 / 4) / (1 / 2 * 3 / 4)) / log(4)
    # The cosines are 0.6 for (a, b), 0 for (a, c) and 0.8 for (b, c).
    vectors = np.array([[1, 0], [0.6, 0.8], [0, 1]])

    assert scorer.compute_npmi(get_term_ids("abc")) == pytest.approx((a_b + 2 * with_c) / 3)
    assert scorer.compute_semantic_cv(get_term_ids("abc"), vectors @ vectors.T) == pytest.approx(
        (0.6 * a_b + 0.8 * with_c) / 3
    )
