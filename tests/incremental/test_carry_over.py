"""An update of a large corpus assigns only its new texts, until its sample or its topics change."""

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic
from sematopic.config.text import TextSettings
from sematopic.training import assignment
from sematopic.training.preprocessing import clean_corpus

SETTINGS = {"clustering.sample_size": 200}
COLUMNS = ["cluster", "topic", "subtopic", "probability", "outlier", "typicality"]


@pytest.fixture(scope="module")
def table(make_corpus):
    return make_corpus(size=200)


@pytest.fixture(scope="module")
def parent(table):
    return SemaTopic(preset="fast", settings=SETTINGS).fit(table.text, ids=table.id)


@pytest.fixture
def assigned_counts(monkeypatch):
    counts, assign_shard = [], assignment.assign_shard

    def count_and_assign(model, embeddings, *arguments):
        counts.append(len(embeddings))
        return assign_shard(model, embeddings, *arguments)

    monkeypatch.setattr(assignment, "assign_shard", count_and_assign)
    return counts


def update_model(model, *tables, **options):
    table = pd.concat(tables, ignore_index=True)
    return model.update(table.text, ids=table.id, **options), table


def get_sample_rows(model):
    corpus = model.result_.corpus
    return np.isin(corpus.inverse_indices, corpus.hierarchy.sample_indices)


def test_small_change_assigns_only_new_texts_as_predict_would(parent, table, make_corpus, assigned_counts):
    batch, removed = make_corpus(size=4, seed=1), table.index[~get_sample_rows(parent)][:10]
    model, current = update_model(parent, batch, table.drop(index=removed))

    assert sum(assigned_counts) == len(batch)
    pd.testing.assert_frame_equal(model.documents_[COLUMNS], model.assign(current.text)[COLUMNS])
    assert model.topics_["label"].tolist() == parent.topics_["label"].tolist()
    assert (model.topics_["size"] + model.topics_["outliers"]).sum() == len(current)
    assert model.trials_["carried"].all() and model.subtopic_trials_["carried"].all()


def test_small_batches_add_up_to_a_refit(parent, table, make_corpus, assigned_counts):
    model, current = parent, table
    for seed in range(1, 7):
        model, current = update_model(model, current, make_corpus(size=4, seed=seed))
    assert assigned_counts[0] == 16
    assert max(assigned_counts) > len(table)


def test_removing_a_sampled_text_refits(parent, table, assigned_counts):
    update_model(parent, table.drop(index=table.index[get_sample_rows(parent)][0]))
    assert sum(assigned_counts) == len(table) - 1


def test_new_subject_becomes_a_topic(parent, table, make_corpus):
    batch = make_corpus(subjects=("medicine",), size=36)
    model, _ = update_model(parent, table, batch)
    assert not model.documents_["topic"][len(table) :].isin(parent.topics_["topic"]).all()


def test_changed_embeddings_are_assigned_again(parent, table):
    vectors = parent.embeddings_.copy()
    model = SemaTopic(preset="fast", settings=SETTINGS).fit(table.text, ids=table.id, embeddings=vectors)
    first, last = np.flatnonzero(~get_sample_rows(model))[[0, -1]]
    vectors[first] = vectors[last]
    updated, _ = update_model(model, table, embeddings=vectors)
    expected = updated.assign(table.text, embeddings=vectors)
    pd.testing.assert_frame_equal(updated.documents_[COLUMNS], expected[COLUMNS])
    assert updated.documents_["typicality"][first] != model.documents_["typicality"][first]


@pytest.mark.parametrize(("labelled_count", "is_adopted"), [(2, False), (20, True)])
def test_rare_new_label_leaves_the_rules_of_a_sharded_corpus(make_corpus, labelled_count, is_adopted):
    old_texts, new_texts = (make_corpus(size=150, seed=seed).text.tolist() for seed in (0, 1))
    new_texts[:labelled_count] = [f"Comments: {text}" for text in new_texts[:labelled_count]]
    rules, is_new = clean_corpus(old_texts, TextSettings(), None).rules, np.arange(1200) >= 600
    assert (clean_corpus(old_texts, TextSettings(), rules, is_new, new_texts).rules != rules) == is_adopted
