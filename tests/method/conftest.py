import numpy as np
import pandas as pd
import pytest

from sematopic.corpus.read import demo_corpus


@pytest.fixture(scope="session")
def assert_sound():
    """Assert the invariants of a fitted model."""

    def check(model, texts, embeddings=None):
        topics, documents = model.topics_, model.documents_
        assert len(documents) == len(texts)
        assert set(documents.topic) - {-1} <= set(topics.topic)
        assert topics["size"].tolist() == [
            ((documents.topic == topic) & ~documents.outlier).sum() for topic in topics.topic
        ]
        assert topics["size"].min() > 0
        assert topics.terms.map(len).min() > 0
        assert topics.label.is_unique
        subtopics, assigned = model.subtopics_.set_index("subtopic"), documents[documents.topic >= 0]
        assert subtopics.topic[assigned.subtopic].tolist() == assigned.topic.tolist()
        assert subtopics.groupby("topic")["size"].sum().tolist() == topics["size"].tolist()
        assert np.isfinite(topics[["c_v", "npmi", "stability"]]).all(axis=None)
        assert np.isfinite(np.concatenate(topics.weights.tolist())).all()
        assert np.isfinite(list(model.metrics_.values())).all()
        assert documents.probability.between(0, 1).all()
        assert model.predict(texts, embeddings).tolist() == documents.topic.tolist()
        totals = model.transform(texts, embeddings).sum(axis=1)
        assert totals == pytest.approx((documents.topic >= 0).to_numpy(float))

    return check


@pytest.fixture(scope="session")
def assert_same():
    """Assert that two models have equal tables, whatever the order of their inputs."""

    def check(one, other):
        for name in ("clusters_", "topics_", "subtopics_", "trials_"):
            pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
        first, second = (model.documents_.sort_values("id", ignore_index=True) for model in (one, other))
        pd.testing.assert_frame_equal(first, second, check_exact=True)

    return check


@pytest.fixture(scope="session")
def tickets():
    """The texts of the demo corpus."""
    return demo_corpus().table["text"].tolist()
