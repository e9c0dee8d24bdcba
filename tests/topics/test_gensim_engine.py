import sys

import numpy as np
import pytest
from gensim.models import CoherenceModel, LdaModel
from sklearn.metrics import adjusted_rand_score

from sematopic.errors import UnavailableError


def test_gensim_engine_runs_every_trial_on_gensim(fit_nested, nested_corpus, monkeypatch):
    calls, score = [], CoherenceModel.get_coherence_per_topic
    monkeypatch.setattr(
        CoherenceModel, "get_coherence_per_topic", lambda self: calls.append(1) or score(self)
    )

    model = fit_nested(
        **{"search.engine": "gensim", "search.k_max": 2, "search.alphas": [0.1], "search.betas": [0.1]}
    )

    assert len(calls) == len(model.trials_) + len(model.subtopic_trials_)
    assert adjusted_rand_score(nested_corpus.cases, model.documents_.subtopic) > 0.9


def test_exported_model_has_the_topics_of_its_cluster(nested_model):
    cluster = int(nested_model.clusters_.set_index("cluster").k.idxmax())
    is_member = (nested_model.topics_.cluster == cluster).to_numpy()

    lda = nested_model.to_gensim(cluster)

    assert isinstance(lda, LdaModel)
    assert lda.num_topics == is_member.sum() > 1
    # pyLDAvis reads these three.
    columns = [list(nested_model.vocabulary_).index(term) for term in lda.id2word.token2id]
    topics = lda.state.get_lambda() / lda.state.get_lambda().sum(axis=1, keepdims=True)
    gamma, _ = lda.inference(
        [lda.id2word.doc2bow(terms[:3]) for terms in nested_model.topics_.terms[is_member]]
    )
    expected = nested_model.components_[is_member][:, columns]
    assert topics[gamma.argmax(axis=1)] == pytest.approx(expected, abs=1e-6)
    assert np.isfinite(gamma).all()


def test_missing_gensim_names_the_extra(nested_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)

    with pytest.raises(UnavailableError, match=r"needs gensim.*install\.md"):
        nested_model.to_gensim(0)
