"""The settings with which a user controls the topics, and the paper's preset."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from sematopic import SemaTopic, SemaTopicError
from sematopic.config.method import PRIORS
from sematopic.config.model import Settings

BERT = "distilbert/distilbert-base-uncased"


@pytest.mark.parametrize("count", [1, 2, 4, 9])
def test_the_number_of_topics_is_as_asked(count, corpus, fitted, assert_sound):
    model = SemaTopic(n_topics=count).fit(corpus.text, embeddings=fitted.embeddings_)

    assert_sound(model, corpus.text)
    assert len(model.topics_) == count


def test_more_topics_than_documents_gives_as_many_as_there_can_be(corpus, assert_sound):
    texts = corpus.text[::40]
    model = SemaTopic(n_topics=20).fit(texts)

    assert_sound(model, texts)
    assert 1 < len(model.topics_) <= len(texts)


def test_granularity_orders_the_number_of_topics(tickets):
    vectors = SemaTopic().fit(tickets).embeddings_
    coarse, default, fine = (
        len(SemaTopic(granularity=granularity).fit(tickets, embeddings=vectors).topics_)
        for granularity in (0.3, 1, 3)
    )

    assert coarse < default < fine


def test_stop_words_and_phrases_shape_the_terms(corpus):
    texts = [*corpus.text, "The Sea of Tranquillity has rockets."]
    model = SemaTopic(stop_words=["Rocket", "oven"], phrases=["sea of tranquillity"]).fit(texts)

    assert not {"rocket", "oven"} & set(model.topics_.terms.sum())
    assert model.tokenize(texts[-1:]) == [["sea of tranquillity"]]


def test_seeds_name_their_topics(corpus, assert_sound):
    seeds = {"Spaceflight": ["rocket", "astronaut"], "Food": [corpus.text[60], corpus.text[61]]}
    model = SemaTopic(seeds=seeds).fit(corpus.text)
    labels = model.documents_.topic.map(model.topics_.set_index("topic").label)

    assert_sound(model, corpus.text)
    assert set(labels[corpus.label == "space"]) == {"Spaceflight"}
    assert set(labels[corpus.label == "cooking"]) == {"Food"}
    assert labels.nunique() == 4


def test_a_seed_that_the_corpus_lacks_takes_no_subject(corpus, assert_sound):
    model = SemaTopic(seeds={"Religion": ["bishop", "prayer", "church"]}).fit(corpus.text)

    assert_sound(model, corpus.text)
    assert "Religion" not in set(model.topics_.label)


def test_each_objective_scores_the_trials_in_its_own_way(corpus, fitted, assert_sound):
    objectives = {tuple(fitted.trials_.objective)}
    for objective in ("npmi", "semantic_cv"):
        model = SemaTopic(objective=objective).fit(corpus.text)
        assert_sound(model, corpus.text)
        assert model.documents_.topic.groupby(corpus.label).nunique().tolist() == [1] * 4
        objectives.add(tuple(model.trials_.objective))

    assert len(objectives) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_topics": 0}, r"topics\.count"),
        ({"granularity": -1}, r"clustering\.granularity"),
        ({"objective": "umass"}, r"search\.objective"),
        ({"stop_words": "rocket"}, r"text\.stop_words"),
        ({"language": "klingon"}, "two-letter code"),
        ({"preset": "quick"}, "preset"),
        ({"random_state": -1}, "seed"),
        ({"settings": {"search.kmax": 3}}, r"Did you mean search\.k_max"),
        ({"settings": {"search": {"k_min": 5, "k_max": 2}}}, "above k_max"),
        ({"settings": "search.k_max=3"}, "as a dict"),
        ({"objective": "semantic_cv"}, "needs an encoder"),
        ({"seeds": {"Space": ["rocket"]}}, "needs an encoder"),
    ],
)
def test_bad_settings_are_explained(arguments, message):
    with pytest.raises(SemaTopicError, match=message):
        SemaTopic(**arguments).fit(["rocket", "garlic"], embeddings=np.eye(2, 16))


def test_a_preset_keeps_an_explicit_setting_that_equals_the_default():
    explicit = {"preset": "paper", "search": {"k_min": 1, "strategy": "guided"}}

    resolved = Settings.parse(explicit).resolve_method_settings()

    assert (resolved.search.k_min, resolved.search.strategy, resolved.search.window) == (1, "guided", 20)
    assert resolved.get_overrides() == explicit


def test_the_fast_preset_finds_planted_subjects(corpus, assert_sound):
    model = SemaTopic(preset="fast").fit(corpus.text)

    assert_sound(model, corpus.text)
    assert model.result_.encoder.backend == "static"
    assert sorted(pd.crosstab(corpus.label, model.documents_.topic).max()) == [60] * 4


def test_a_reducer_and_a_clusterer_replace_the_default_stages(corpus, fitted, assert_sound):
    model = SemaTopic(reducer=PCA(3), clusterer=KMeans(2, random_state=0))

    model.fit(corpus.text, embeddings=fitted.embeddings_)

    assert_sound(model, corpus.text)
    assert len(model.clusters_) == 2
    with pytest.raises(SemaTopicError, match="fit_predict"):
        SemaTopic(clusterer=PCA(3)).fit(corpus.text)


def assert_follows_the_paper(model, grid):
    for _, trials in model.trials_.groupby("cluster"):
        assert sorted(zip(trials.k, trials.alpha, trials.beta, strict=True)) == sorted(product(*grid))
        assert trials.c_v[trials.selected].tolist() == [trials.c_v.max()]
    assert model.clusters_.k.min() >= 2
    assert model.settings_.search.window == 20


def test_the_papers_preset_tries_the_whole_grid_with_a_plain_bert(make_corpus, tmp_path):
    corpus = make_corpus(("space", "cooking"), size=30)
    small_grid = {"k_max": 3, "alphas": [0.01, 0.91], "betas": [0.11, 0.51]}
    model = SemaTopic(preset="paper", embedding_model=BERT, settings={"search": small_grid}).fit(corpus.text)
    model.save(tmp_path)

    assert_follows_the_paper(model, ([2, 3], small_grid["alphas"], small_grid["betas"]))
    assert model.embeddings_.shape == (60, 768)
    assert (pd.crosstab(model.documents_.cluster, corpus.label) > 0).to_numpy().sum() == 2
    assert SemaTopic.load(tmp_path).predict(corpus.text).tolist() == model.documents_.topic.tolist()


@pytest.mark.slow
def test_the_papers_preset_runs_9900_trials_a_cluster(make_corpus):
    model = SemaTopic(preset="paper", embedding_model=BERT).fit(make_corpus(("space", "cooking"), 30).text)

    assert set(model.trials_.cluster.value_counts()) == {9900}
    assert_follows_the_paper(model, (range(2, 101), PRIORS, PRIORS))
