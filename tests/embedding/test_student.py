import numpy as np
import pytest

from sematopic import SemaTopic
from sematopic.embedding import student
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.student import embed_documents, train_student

SHORT_TEXT = "The rocket is in orbit."
NOVEL_TEXT = (
    "Volcanic eruptions buried several medieval monasteries, whose illuminated manuscripts archaeologists "
    "recovered centuries later from beneath thick layers of basalt."
)


@pytest.fixture(scope="module", autouse=True)
def lower_thresholds():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"MIN_CORPUS_SIZE": 200, "TRAINING_SIZE": 130, "VALIDATION_SIZE": 20}.items():
            patch.setattr(student, name, value)
        patch.setattr(student, "MIN_TEXT_LENGTH", 100)
        patch.setattr(student, "resolve_device", lambda device: None)
        yield


@pytest.fixture(scope="module")
def model(corpus):
    return SemaTopic().fit(corpus.text, ids=corpus.id)


def test_student_recovers_the_planted_subjects(model, corpus):
    assert model.result_.encoder.student.fidelity > 0.8
    subjects = corpus.label.groupby(model.documents_["topic"].to_numpy())
    assert subjects.agg(lambda labels: labels.value_counts().max()).sum() > 0.97 * len(corpus)


def test_only_short_and_novel_texts_go_to_the_teacher(model, make_corpus):
    spec, received = model.result_.encoder, []

    def embed(teacher, texts):
        received.extend(texts)
        return embed_texts(teacher, texts)

    texts = [SHORT_TEXT, *make_corpus(size=2, seed=3).text, NOVEL_TEXT]
    vectors = embed_documents(spec, texts, embed)
    assert received == [SHORT_TEXT, NOVEL_TEXT]
    assert (vectors * embed_texts(spec, texts)).sum(axis=1).min() > 0.85
    assert np.array_equal(vectors, np.vstack([embed_documents(spec, [text], embed) for text in texts]))


def test_student_survives_saving_and_updating(model, corpus, make_corpus, tmp_path):
    model.save(tmp_path)
    loaded, texts = SemaTopic.load(tmp_path), make_corpus(size=3, seed=4).text
    assert np.array_equal(loaded.transform(texts), model.transform(texts))
    assert loaded.update([*corpus.text, *texts]).result_.encoder == model.result_.encoder


def test_student_that_cannot_predict_the_teacher_is_discarded(model, corpus):
    targets = np.random.default_rng(0).normal(size=(150, 384)).astype(np.float32)
    assert train_student(model.result_.encoder, corpus.text.tolist()[:150], targets) is None


def test_a_fresh_fit_keeps_the_student_and_its_vectors(model, corpus):
    refit = model.update(corpus.text[:-20], ids=corpus.id[:-20], fresh=True)

    assert refit.result_.encoder.student is model.result_.encoder.student
    assert np.array_equal(refit.embeddings_, model.embeddings_[:-20])
