from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic.config.model import Settings
from sematopic.metrics.reference_corpus import index_corpus
from sematopic.schema.document_term_matrix import Vocabulary
from sematopic.schema.preprocessing import Tokens
from sematopic.topics.term_ranking import TermRanker, select_vocabulary

BILLING = [
    "invoice",
    "refund",
    "charge",
    "payment",
    "receipt",
    "fee",
    "balance",
    "statement",
    "debit",
    "overdraft",
    "tariff",
    "surcharge",
]
DELIVERY = [
    "parcel",
    "courier",
    "tracking",
    "warehouse",
    "package",
    "driver",
    "address",
    "depot",
    "van",
    "doorstep",
    "postage",
    "crate",
]


def sample_documents(terms, count, seed=0):
    """Return documents of four terms with Zipf frequencies, each with the corpus-wide greeting."""
    rng, weights = np.random.default_rng(seed), 1 / np.arange(2, len(terms) + 2)
    return [
        ["hello", *rng.choice(terms, 4, replace=False, p=weights / weights.sum()).tolist()]
        for _ in range(count)
    ]


def rank_group(group, others, *, plain=False, previous_terms=(), extends_reach=False):
    documents = [*group, *others]
    vocabulary = tuple(sorted(set(chain(*documents))))
    ids = Vocabulary(vocabulary).get_indices(list(chain(*documents))).astype(np.int32)
    tokens = Tokens(vocabulary, ids, np.cumsum([0, *map(len, documents)]))
    reference, counts = index_corpus(tokens, np.arange(len(documents)), Settings())
    counts = counts.select_rows(np.arange(len(group)))
    term_ids = select_vocabulary(counts, reference)
    counts = counts.select_columns(term_ids)
    ranker = TermRanker(reference, term_ids, counts, plain)
    previous = Vocabulary([vocabulary[term] for term in term_ids]).get_indices(previous_terms)
    [ranked] = ranker.rank_terms(
        counts.sum_columns()[None], np.zeros(len(group), np.int64), [previous], extends_reach=extends_reach
    )
    return ranker.decode_terms(*ranked)


def test_specific_terms_lead_and_a_corpus_wide_greeting_does_not():
    group, others = sample_documents(BILLING, 200), sample_documents(DELIVERY, 200)

    ranking = rank_group(group, others)

    assert ranking.terms[0] == "invoice"
    assert set(ranking.terms[:10]) <= set(BILLING)
    assert (np.diff(ranking.weights) <= 0).all()
    assert ranking.weights.sum() <= 1 + 1e-9
    assert rank_group(group, others, plain=True).terms[0] == "hello"


@pytest.mark.parametrize("document_count", [2, 4])
def test_a_clique_of_rare_terms_does_not_displace_frequent_terms(document_count):
    group, clique = sample_documents(BILLING, 200), ["jacket", "morning", "pocket", "gosh", "marta"]
    for document in group[:document_count]:
        document.extend(clique * 2)

    terms = rank_group(group, sample_documents(DELIVERY, 200)).terms

    assert not set(clique) & set(terms[:10])
    assert document_count >= 3 or not set(clique) & set(terms)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.lists(st.sampled_from(BILLING), max_size=3), min_size=1, max_size=12))
def test_no_ranked_term_comes_from_a_single_document(documents):
    group = [[*terms, *[f"customer{index}"] * 5] for index, terms in enumerate(documents)]
    others = sample_documents(DELIVERY, 50)

    terms = rank_group(group, others).terms

    assert terms
    assert all(sum(term in document for document in group + others) >= 2 for term in terms)


def test_a_corpus_of_a_few_documents_may_use_any_term():
    assert set(rank_group([["rocket"], ["garlic"]], []).terms) == {"rocket", "garlic"}


def test_a_previous_term_keeps_its_rank_against_a_slightly_better_one():
    group = [["invoice", "refund", "fee", "debit"]] * 20 + [["invoice", "refund", "fee"]] * 2
    others = sample_documents(DELIVERY, 50)

    assert rank_group(group, others).terms[0] == "fee"
    assert rank_group(group, others, previous_terms=["refund"]).terms[0] == "refund"


def test_frequent_terms_rise_until_most_documents_have_a_top_term():
    # Ten terms occur often, but together in a third of the documents. "trouble" is in all the others.
    group = [BILLING[:10] * 2] * 20 + [["trouble"]] * 40
    others = [["trouble", *DELIVERY]] * 40 + [DELIVERY] * 40

    assert "trouble" not in rank_group(group, others).terms[:10]
    assert "trouble" in rank_group(group, others, extends_reach=True).terms[:10]
