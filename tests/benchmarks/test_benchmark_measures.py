"""The benchmarks' own measures, on inputs whose answers are known."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import peers
from benchmarks.corpora import Corpus
from benchmarks.harness import run_command, run_function
from benchmarks.label_fidelity import LabelScorer
from benchmarks.quality import find_corresponding_level
from benchmarks.scores import Grouping, compute_agreement, compute_purity, compute_rare_term_share
from benchmarks.worker import read_texts
from benchmarks.workspace import measure_disk_usage


def create_corpus(row_count):
    table = pd.DataFrame({"id": range(row_count), "text": [f"ticket {row}" for row in range(row_count)]})
    return Corpus("tickets", table, np.arange(row_count, dtype=np.float32)[:, None])


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([5, 5, 5, 2], 1.0),
        ([0, 0, 0, 0], 3 / 4 * 6 / 7 + 1 / 4 * 2 / 5),
        ([0, 0, -1, -1], 3 / 4 * 4 / 5),
        ([-1, -1, -1, -1], 0.0),
    ],
)
def test_purity_is_the_size_weighted_best_f1(groups, expected):
    assert compute_purity(pd.Series(["a", "a", "a", "b"]), np.array(groups)) == pytest.approx(expected)


def test_agreement_aligns_documents_by_id_and_lemmatizes_terms():
    before = Grouping({0: ["cards", "fee"], 1: ["login"]}, pd.Series([0, 0, 1, 1], list("abcd")))
    after = Grouping({7: ["card", "fees"], 8: ["password"]}, pd.Series([8, 7, 8, 7, 7], list("dacbe")))
    assert compute_agreement(before, after) == {"jaccard": 0.5, "jaccard_matched": 0.5, "ari": 1.0}


def test_a_term_is_rare_unless_three_documents_of_its_own_group_contain_it():
    grouping = Grouping({0: ["card", "fee"]}, pd.Series([0, 0, 0, 1]))
    documents = [["card", "fee", "fee"], ["card", "fee"], ["card"], ["fee"]]
    assert compute_rare_term_share(grouping, documents) == 0.5


def test_a_refit_is_compared_at_the_level_with_the_nearest_group_count():
    fine, coarse, target = (
        Grouping({group: [] for group in range(count)}, pd.Series()) for count in (90, 8, 40)
    )
    assert find_corresponding_level(target, [coarse, fine]) is fine


def test_fidelity_reads_five_words_and_skips_unassigned_documents():
    def encode(texts):
        return np.array([[text.count("card"), text.count("login")] for text in texts], np.float32)

    table = pd.DataFrame({"id": list("abcd"), "text": ["card", "login", "card", "login"]})
    labels = {4: "card a b c d login login", 9: "login"}
    fidelity = LabelScorer(table, encode).compute_fidelity(labels, pd.Series([4, 9, 9, -1], list("abcd")))
    assert fidelity == pytest.approx(2 / 3)


def test_noise_joins_the_nearest_centroid():
    vectors = np.array([[1, 0], [0, 1], [0.6, 0.8], [0.8, 0.6]])
    assert peers.assign_noise(np.array([3, 5, -1, -1]), vectors).tolist() == [3, 5, 5, 3]


def test_class_tf_idf_ranks_a_distinctive_term_above_a_shared_one():
    texts = ["bank card", "bank card", "bank login", "bank login"]
    (result,) = peers.rank_terms(texts, [[2, 2, 6, 6]])
    assert result["terms"] == {2: ["card", "bank"], 6: ["login", "bank"]}


def test_dropping_rows_keeps_vectors_aligned_and_commutes_with_sampling():
    corpus = create_corpus(200)
    reduced = corpus.sample(100).drop_fraction(0.3)
    assert reduced.vectors[:, 0].tolist() == reduced.table["id"].tolist()
    assert set(reduced.table["id"]) == set(corpus.sample(100).table["id"]) & set(
        corpus.drop_fraction(0.3).table["id"]
    )
    assert 50 < len(reduced) < 90


def test_disk_usage_counts_hard_links_once(tmp_path: Path):
    (tmp_path / "original").write_bytes(bytes(1000))
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "link").hardlink_to(tmp_path / "original")
    (tmp_path / "cache" / "copy").write_bytes(bytes(1000))
    assert measure_disk_usage(tmp_path) == 2000


def test_a_subprocess_returns_its_result():
    assert run_function(sys.executable, read_texts, corpus=create_corpus(2).file).result == [
        "ticket 0",
        "ticket 1",
    ]


def test_a_failed_subprocess_stops_the_benchmark_with_its_output():
    with pytest.raises(SystemExit, match=r"42\s+Exit status 3"):
        run_command([sys.executable, "-c", "print(6 * 7); raise SystemExit(3)"])
