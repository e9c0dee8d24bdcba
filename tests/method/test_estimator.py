"""The estimator's public contract."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sematopic import SemaTopic, SemaTopicError

COLUMNS = {
    "clusters_": "cluster label size terms weights k alpha beta c_v description",
    "topics_": "topic cluster label size terms weights c_v npmi semantic_cv description outliers",
    "subtopics_": "subtopic topic cluster label description size terms weights stability",
    "documents_": "id cluster topic subtopic probability outlier",
    "trials_": "cluster k alpha beta c_v objective selected",
    "changes_": "topic event related",
}


@pytest.mark.parametrize("name", COLUMNS)
def test_tables_have_their_columns_and_fit_in_parquet(name, fitted, tmp_path):
    table = getattr(fitted, name)
    table.to_parquet(tmp_path / "table.parquet")

    assert set(COLUMNS[name].split()) <= set(pd.read_parquet(tmp_path / "table.parquet"))
    assert all(table[column].dtype == np.int64 for column in {"cluster", "topic"} & set(table))


def test_planted_subjects_are_found(corpus, fitted, assert_sound):
    assert_sound(fitted, corpus.text)
    assert fitted.documents_.id.tolist() == corpus.id.tolist()
    assert sorted(pd.crosstab(corpus.label, fitted.documents_.topic).max()) == [60] * 4


def test_the_tables_agree_with_each_other(fitted):
    clusters, topics, trials = fitted.clusters_.set_index("cluster"), fitted.topics_, fitted.trials_
    selected = trials[trials.selected].set_index("cluster")

    assert clusters.k.to_dict() == topics.cluster.value_counts().to_dict()
    assert clusters["size"].to_dict() == fitted.documents_.cluster.value_counts().to_dict()
    pd.testing.assert_frame_equal(selected[["k", "alpha", "beta"]], clusters[["k", "alpha", "beta"]])
    assert selected.objective.to_dict() == trials.groupby("cluster").objective.max().to_dict()


def test_terms_are_spelled_as_tokenize_gives_them_best_first(corpus, fitted):
    extracted_terms = {term for terms in fitted.tokenize(corpus.text) for term in terms}

    for row in pd.concat([fitted.topics_, fitted.clusters_]).itertuples():
        assert set(row.terms) <= extracted_terms
        assert len(set(row.terms)) == len(row.weights) >= 19  # a subject has 20 words
        assert row.weights == sorted(row.weights, reverse=True)
    assert fitted.tokenize(["The Rockets were in orbit."]) == [["rocket", "orbit"]]


def test_transform_gives_probabilities_in_the_order_of_the_topics(make_corpus, corpus, fitted):
    new = make_corpus(size=3, seed=5)
    probabilities = fitted.transform(new.text)
    topic_by_label = fitted.documents_.topic.groupby(corpus.label).first()

    assert fitted.predict(new.text).tolist() == topic_by_label[new.label].tolist()
    assert fitted.topics_.topic[probabilities.argmax(axis=1)].tolist() == topic_by_label[new.label].tolist()
    assert fitted.transform(corpus.text).max(axis=1) == pytest.approx(fitted.documents_.probability)
    assert fitted.components_.shape == (len(fitted.topics_), len(fitted.vocabulary_))
    assert fitted.components_.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_no_texts_give_empty_results(fitted):
    assert fitted.predict([]).shape == (0,)
    assert fitted.transform([]).shape == (0, len(fitted.topics_))
    assert fitted.tokenize([]) == []


def test_a_far_document_gets_the_nearest_topic_and_a_flag(fitted):
    [assignment] = fitted.assign(["The bishop excommunicated the medieval heretics."]).itertuples()

    assert assignment.outlier
    assert assignment.topic in set(fitted.topics_.topic)


@pytest.mark.parametrize(
    "convert", [list, tuple, iter, np.array, pd.DataFrame, lambda texts: texts[::-1][::-1]]
)
def test_texts_come_in_any_column(convert, corpus, fitted):
    texts = corpus.text[58:62]

    assert fitted.predict(convert(texts)).tolist() == fitted.documents_.topic[58:62].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "one text"}, "Got one str"),
        ({"texts": [b"rocket", "moon"]}, "Got a bytes"),
        ({"texts": [["rocket", "moon"]]}, "Got a list"),
        ({"ids": [1]}, "2 texts but 1 ids"),
        ({"ids": [1, 1]}, "repeated"),
        ({"ids": ["a", None]}, "missing, first at row 1"),
        ({"dates": ["2024-01-02", "03/04/2024"]}, "'03/04/2024' at row 1"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(SemaTopicError, match=message):
        SemaTopic().fit(**{"texts": ["rocket", "moon"]} | arguments)


def test_results_for_a_series_keep_its_index(corpus, fitted):
    table = corpus.iloc[::-2].copy()
    model = SemaTopic().fit(table.text, embeddings=fitted.embeddings_[::-2])

    table["topic"] = model.documents_["topic"]
    table["assigned"] = model.assign(table.text)["topic"]

    assert table.topic.tolist() == table.assigned.tolist() == model.predict(table.text).tolist()
    assert model.edit(rename={0: "Renamed"}).documents_.index.equals(table.index)


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_embeddings_as_the_second_argument_are_refused(convert, corpus, fitted):
    for method in ("fit", "fit_predict", "fit_transform"):
        with pytest.raises(SemaTopicError, match="embeddings="):
            getattr(SemaTopic(), method)(corpus.text, convert(fitted.embeddings_))


def test_transform_takes_texts_by_keyword(corpus, fitted):
    assert fitted.transform(texts=corpus.text[:3]).shape == (3, len(fitted.topics_))


def test_assign_returns_labels(corpus, fitted):
    assigned = fitted.assign([corpus.text[0], ""])

    assert assigned.label[0] == fitted.topics_.set_index("topic").label[assigned.topic[0]]
    assert assigned.subtopic.tolist() == [fitted.documents_.subtopic[0], -1]
    assert pd.isna(assigned.label[1])


def test_outliers_are_not_counted_in_a_topic(corpus, fitted):
    outlier_texts = ["The bishop excommunicated the medieval heretics."] * 100
    model = fitted.update([*corpus.text, *outlier_texts])

    sizes = model.topics_.set_index("topic")["size"]
    assert sizes[fitted.topics_.topic].tolist() == fitted.topics_["size"].tolist()
    assert set(model.documents_.topic[len(corpus) :]) == set(model.predict(outlier_texts[:1])) == {-1}


def test_an_unfitted_model_raises():
    with pytest.raises(NotFittedError, match="Call fit first") as error_info:
        SemaTopic().predict(["rocket"])

    assert isinstance(error_info.value, SemaTopicError)
    assert not hasattr(SemaTopic(), "topics_")


def test_own_vectors_need_no_encoder(corpus, fitted, assert_sound):
    model = SemaTopic().fit(corpus.text, embeddings=fitted.embeddings_.tolist())

    assert_sound(model, corpus.text)
    assert model.topics_.semantic_cv.isna().all()
    assert fitted.topics_.semantic_cv.between(0, 1).all()
    assert model.predict(["rocket"], fitted.embeddings_[:1]) == model.documents_.topic[0]
    with pytest.raises(SemaTopicError, match="Pass embeddings="):
        model.predict(["rocket"])


def test_own_vectors_with_a_named_encoder_take_new_texts(corpus, fitted):
    model = SemaTopic(embedding_model="all-MiniLM-L6-v2").fit(corpus.text, embeddings=fitted.embeddings_)

    assert model.predict(["rocket to the moon"]) == model.documents_.topic[0]
    assert model.topics_.semantic_cv.notna().all()


def test_parameters_survive_clone_and_fit(make_corpus):
    model = SemaTopic(3, n_topics=2, stop_words=["moon"], settings={"search.k_max": 4})
    arguments = clone(model).get_params()
    copy = clone(model.fit(make_corpus(size=10).text))

    assert copy.get_params() == model.get_params() == arguments
    assert not hasattr(copy, "topics_")
    assert copy.set_params(n_topics=3).n_topics == 3
    assert (model.settings_.seed, model.settings_.search.k_max) == (3, 4)


def test_it_works_in_a_pipeline(corpus, make_corpus):
    pipeline = make_pipeline(SemaTopic(), LogisticRegression()).fit(corpus.text, corpus.label)
    new = make_corpus(size=5, seed=1)

    assert pipeline.score(new.text, new.label) == 1
    assert pipeline[0].set_output(transform="pandas").transform(new.text).shape == (20, 4)


def test_a_second_fit_replaces_the_first():
    model = SemaTopic().fit(["rocket orbit"])
    assert model.topics_.terms[0] == ["orbit", "rocket"]

    assert model.fit(["garlic"]).topics_.terms[0] == ["garlic"]


def test_an_update_leaves_the_model_as_it_was(corpus, make_corpus, fitted):
    before = pickle.dumps(fitted.result_)
    larger_corpus = pd.concat([corpus, make_corpus(size=3, seed=2)])

    assert len(fitted.update(larger_corpus.text, ids=larger_corpus.id).documents_) == len(larger_corpus)
    assert pickle.dumps(fitted.result_) == before


def test_it_can_be_sent_to_another_process(corpus, fitted):
    assert (
        pickle.loads(pickle.dumps(fitted)).predict(corpus.text).tolist() == fitted.documents_.topic.tolist()
    )


def test_the_repr_shows_the_topics(fitted):
    assert "240 documents" in repr(fitted)
    assert all(label in repr(fitted) for label in fitted.topics_.label)


def test_using_a_saved_model_is_quiet_and_imports_nothing_heavy(corpus, fitted, make_corpus, tmp_path):
    fitted.save(tmp_path / "model")
    pd.concat([corpus, make_corpus(size=2, seed=3)]).to_parquet(tmp_path / "corpus.parquet")
    script = """
import sys, sematopic
assert "numpy" not in sys.modules
import pandas
model = sematopic.SemaTopic.load("model")
model.predict(["O'Brien's GPT-4's rocket can't orbit."])
model.update(pandas.read_parquet("corpus.parquet").text).changes_
heavy = {"torch", "spacy", "umap", "hdbscan", "gensim", "prefect", "mlflow", "dvc", "plotly"}
print(*heavy & set(sys.modules))
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)

    assert (process.stdout.strip(), process.stderr) == ("", "")


def test_reextraction_keeps_the_clusters_and_their_priors(corpus, fitted, make_corpus):
    changed = pd.concat([corpus[::2], make_corpus(("music",), 20)])
    reextracted = fitted.reextract(changed.text, ids=changed.id)
    kept = ["cluster", "k", "alpha", "beta"]

    pd.testing.assert_frame_equal(reextracted.clusters_[kept], fitted.clusters_[kept])
    assert "guitar" in reextracted.vocabulary_
