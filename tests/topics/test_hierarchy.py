from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from sematopic import SemaTopic
from sematopic.schema.cluster_model import InferenceParameters
from sematopic.topics.outliers import OutlierDetector
from sematopic.utils.vectors import compute_centroids, quantize_vectors

FAST_SETTINGS = {"clustering.microclusters": "voronoi", "text.boilerplate": False}


def test_topics_recover_the_planted_cases_and_levels_nest(nested_model, nested_corpus):
    documents = nested_model.documents_

    assert adjusted_rand_score(nested_corpus.cases, documents.topic) > 0.85
    assert documents.groupby("subtopic").topic.nunique().max() == 1
    assert documents.groupby("topic").cluster.nunique().max() == 1
    assert len(nested_model.clusters_) < len(nested_model.subtopics_)
    assigned = nested_model.assign(nested_corpus.texts[::7], embeddings=nested_corpus.embeddings[::7])
    assert assigned.subtopic.tolist() == documents.subtopic[::7].tolist()


def test_a_topic_that_may_not_be_divided_has_subtopics_which_an_update_keeps(fit_nested, nested_corpus):
    model = fit_nested(**{"search.k_max": 1})
    before = model.documents_.subtopic

    assert len(model.topics_) < len(model.subtopics_) == 12
    assert adjusted_rand_score(nested_corpus.cases, before) > 0.95
    model = model.update(nested_corpus.texts[5:], embeddings=nested_corpus.embeddings[5:])
    assert model.documents_.subtopic.tolist() == before[5:].tolist()
    assert model.subtopic_trials_.revision.median() == 1


def test_each_search_explains_its_selected_trial(nested_model):
    for trials, key in ((nested_model.trials_, "cluster"), (nested_model.subtopic_trials_, "topic")):
        selected = trials[trials.selected]
        assert selected.objective.tolist() == trials.groupby(key, sort=False).objective.max().tolist()
        assert all(row.reason.startswith(f"K={row.k} ") for row in selected.itertuples())
        components = trials.coherence + trials.separation + trials.incumbent_bonus
        assert trials.objective.to_numpy() == pytest.approx(components.to_numpy())


@pytest.mark.parametrize(("term_weight", "is_separated"), [(0.04, True), (0, False)])
def test_terms_separate_two_products_that_embeddings_mix(term_weight, is_separated):
    rng, areas, products = np.random.default_rng(0), np.arange(400) // 200, np.arange(400) % 2
    names = np.array([["zorpress", "quindal"], ["garlic", "garlic"]])[areas, products]
    details = [["theme", "plugin", "menu", "widget", "page"], ["oven", "soup", "dough", "roast", "pan"]]
    texts = [
        f"{name} with the {' and the '.join(rng.choice(details[area], 2))} {index}"
        for index, (name, area) in enumerate(zip(names, areas, strict=True))
    ]
    embeddings = rng.normal(size=(2, 96))[areas] + 0.8 * rng.normal(size=(400, 96))

    model = SemaTopic(settings=FAST_SETTINGS | {"clustering.term_weight": term_weight})
    topics = model.fit(texts, embeddings=embeddings).documents_.topic

    assert (adjusted_rand_score(products[:200], topics[:200]) > 0.95) == is_separated


@pytest.mark.parametrize(("count", "has_message"), [(12, False), (150, True)])
def test_an_unsupported_topic_count_gets_a_message(count, has_message, fit_nested):
    notes = fit_nested(**{"topics.count": count}).notes_

    assert any(f"topics.count={count} asks for more topics" in note for note in notes) == has_message


def test_documents_keep_the_clusters_of_a_custom_clusterer(nested_corpus):
    clusterer = KMeans(5, random_state=0)
    model = SemaTopic(reducer=PCA(4, random_state=0), clusterer=clusterer, settings=FAST_SETTINGS)

    model.fit(nested_corpus.texts, embeddings=nested_corpus.embeddings)

    assert sorted(model.documents_.cluster.value_counts()) == sorted(np.bincount(clusterer.labels_))


@pytest.mark.parametrize("distinct_count", [1, 4, 90])
def test_many_similar_unrelated_texts_inflate_no_topic(distinct_count, nested_corpus):
    rng, variants = np.random.default_rng(1), np.arange(90) % distinct_count
    vectors = rng.normal(size=96) + 0.4 * rng.normal(size=(distinct_count, 96))
    texts = pd.concat(
        [nested_corpus.texts, pd.Series([f"penguin colony {v}" for v in variants])], ignore_index=True
    )
    embeddings = np.vstack([nested_corpus.embeddings, vectors[variants]])

    documents = SemaTopic(settings=FAST_SETTINGS).fit(texts, embeddings=embeddings).documents_

    counted = documents[600:][~documents.outlier[600:]]
    assert not set(counted.topic) & set(documents.topic[:600])
    assert documents.outlier[:600].mean() < 0.02


def test_outliers_are_found_in_a_narrow_cone_and_when_they_are_a_fifth_of_a_topic():
    rng, topics = np.random.default_rng(0), np.repeat([0, 1, 2, 0], [32, 40, 40, 8])
    centers = rng.normal(size=(4, 200))[np.repeat(np.arange(4), [32, 40, 40, 8])]
    spreads = np.r_[rng.uniform(0.4, 1.3, 112), np.full(8, 0.6)][:, None]
    embeddings = quantize_vectors(3 * rng.normal(size=200) + centers + spreads * rng.normal(size=(120, 200)))
    centroids, has_topic_term = compute_centroids(embeddings, topics, 3), np.arange(120) < 112
    current = replace(InferenceParameters(), outlier_trim_share=0.25, outlier_share_without_terms=0.55)

    flags = [
        OutlierDetector(embeddings, topics, centroids, parameters).detect_outliers(
            embeddings, topics, has_topic_term
        )
        for parameters in (InferenceParameters(), current)
    ]

    assert not flags[0][112:].all()
    assert flags[1].tolist() == (~has_topic_term).tolist()
