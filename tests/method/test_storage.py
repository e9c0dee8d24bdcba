"""Saved models."""

import hashlib
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic, SemaTopicError

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "model-format-1"


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def get_archive_path(directory):
    [path] = directory.glob("*.npz")
    return path


def set_manifest(directory, **changes):
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rewrite_archive(directory, transform):
    """Change the archive's arrays, and update its checksum."""
    with np.load(get_archive_path(directory)) as stored:
        arrays = transform(list(stored.values()))
    np.savez(get_archive_path(directory), *arrays)
    set_manifest(directory, sha256=hashlib.sha256(get_archive_path(directory).read_bytes()).hexdigest())


def flip_bit(directory):
    data = bytearray(get_archive_path(directory).read_bytes())
    data[len(data) // 2] ^= 1
    get_archive_path(directory).write_bytes(data)


def test_a_loaded_model_answers_and_updates_as_the_original(saved, fitted, make_corpus, assert_same):
    loaded, larger_corpus = SemaTopic.load(str(saved)), make_corpus(size=64)

    assert_same(loaded, fitted)
    assert np.array_equal(loaded.transform(larger_corpus.text), fitted.transform(larger_corpus.text))
    assert loaded.tokenize(larger_corpus.text) == fitted.tokenize(larger_corpus.text)
    assert_same(*(model.update(larger_corpus.text, ids=larger_corpus.id) for model in (loaded, fitted)))


def test_a_loaded_model_keeps_its_settings_and_can_change_them(corpus, tmp_path):
    SemaTopic(5, n_topics=2, stop_words=["moon"]).fit(corpus.text).save(tmp_path)
    loaded = SemaTopic.load(tmp_path)

    assert loaded.update(corpus.text[1:]).settings_ == loaded.settings_
    assert len(loaded.set_params(n_topics=4).update(corpus.text).topics_) == 4


def test_a_model_is_plain_data_without_the_documents_text(saved, corpus):
    with np.load(get_archive_path(saved), allow_pickle=False) as stored:
        tree, *arrays = stored.values()

    assert sorted(path.suffix for path in saved.iterdir()) == [".json", ".npz"]
    assert json.loads(tree.tobytes())["corpus"]["ids"] == corpus.id.tolist()
    assert all(array.dtype.kind in "biufMS" for array in arrays)
    assert not any(text[:30].encode() in get_archive_path(saved).read_bytes() for text in corpus.text)


def test_a_pickle_in_a_model_is_not_run(saved, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    rewrite_archive(saved, lambda arrays: [arrays[0], np.array([Payload()]), *arrays[2:]])

    with pytest.raises(SemaTopicError, match="damaged"):
        SemaTopic.load(saved)
    assert not (tmp_path / "ran").exists()
    pickle.load(io.BytesIO(pickle.dumps(Payload())))
    assert (tmp_path / "ran").exists()


DAMAGE = {
    "flipped bit": flip_bit,
    "truncated archive": lambda directory: get_archive_path(directory).write_bytes(
        get_archive_path(directory).read_bytes()[:999]
    ),
    "no archive": lambda directory: get_archive_path(directory).unlink(),
    "arrays missing": lambda directory: rewrite_archive(directory, lambda arrays: arrays[:5]),
    "no arrays": lambda directory: rewrite_archive(directory, lambda arrays: []),
    "null tree": lambda directory: rewrite_archive(
        directory, lambda arrays: [np.frombuffer(b"null", np.uint8)]
    ),
    "empty manifest": lambda directory: (directory / "model.json").write_text(""),
    "other manifest": lambda directory: (directory / "model.json").write_text("[1]"),
    "binary manifest": lambda directory: (directory / "model.json").write_bytes(b"\xff\xfe\xfd"),
    "archive elsewhere": lambda directory: set_manifest(directory, archive="../other.npz"),
    "format in words": lambda directory: set_manifest(directory, format="one"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_is_refused(damage, saved):
    DAMAGE[damage](saved)

    with pytest.raises(SemaTopicError, match=r"damaged .* Restore it"):
        SemaTopic.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    set_manifest(saved, format=99, archive=["laid", "out", "otherwise"])

    with pytest.raises(SemaTopicError, match=r"format 99.*Upgrade"):
        SemaTopic.load(saved)


def test_a_directory_without_a_model_is_refused(tmp_path):
    with pytest.raises(SemaTopicError, match=r"no model\.json"):
        SemaTopic.load(tmp_path / "nowhere")


def test_saving_again_replaces_the_model_and_nothing_else(saved, fitted):
    user_files = [saved / "notes.txt", saved / f"result-{'0' * 16}.npz"]
    for path in user_files:
        path.write_text("mine")
    fitted.edit(rename={0: "Renamed"}).save(saved)

    assert SemaTopic.load(saved).topics_.label[0] == "Renamed"
    assert [path.read_text() for path in user_files] == ["mine", "mine"]
    assert len(list(saved.iterdir())) == 4


def test_saving_does_not_overwrite_other_files(fitted, tmp_path):
    other = tmp_path / "model.json"
    other.write_text('{"layers": 3}')

    with pytest.raises(SemaTopicError, match="would be overwritten"):
        fitted.save(tmp_path)
    with pytest.raises(SemaTopicError, match="cannot be written"):
        fitted.save(other)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"layers": 3}']


def test_a_model_of_format_1_still_works(make_corpus, tmp_path):
    """It was fitted on `make_corpus(size=12)`, then updated with 12 documents on music."""
    model = SemaTopic.load(shutil.copytree(FORMAT_1, tmp_path / "moved"))
    subjects = ("space", "cooking", "football", "finance", "music")
    corpus, new = make_corpus(subjects, 12), make_corpus(subjects, 2, seed=1)
    topic_of = model.documents_.topic.groupby(corpus.label).first()

    assert sorted(model.changes_.event) == ["new", *["stable"] * 4]
    assert model.predict(corpus.text).tolist() == model.documents_.topic.tolist()
    assert model.predict(new.text).tolist() == topic_of[new.label].tolist()
    assert set(model.update(pd.concat([corpus, new]).text).topics_.topic) == set(topic_of)


def test_a_model_of_format_1_predicts_what_it_did():
    """The expected values are those of the release that wrote the model."""
    texts = [
        "The rocket had butter and garlic on the moon.",
        "idk",
        "Message: the striker took a loan\n--\nguitar and piano concert",
        "The bishop excommunicated the heretics.",
        "IT is not working: error 0x80070005 at the bank",
        "The referee sang the chorus.",
    ]
    model = SemaTopic.load(FORMAT_1)

    assigned = model.assign(texts)

    assert assigned.topic.tolist() == assigned.subtopic.tolist() == [3, 1, 1, 1, 0, 1]
    assert assigned.probability.tolist() == pytest.approx([1, 1, 1, 0.931, 1, 0.974], abs=0.03)
    assert assigned.typicality.tolist() == pytest.approx([0.565, 0.16, 0.5, 0.13, 0.313, 0.426], abs=0.01)
    assert model.subtopics_["size"].tolist() == model.topics_["size"].tolist()
    assert model.topics_.description.str.len().min() > 0


def test_a_migrated_model_is_saved_in_the_current_format(assert_same, tmp_path):
    model = SemaTopic.load(FORMAT_1)

    model.save(tmp_path)

    assert json.loads((tmp_path / "model.json").read_text())["format"] == 2
    assert_same(SemaTopic.load(tmp_path), model)
    pd.testing.assert_frame_equal(SemaTopic.load(tmp_path).history_, model.history_)
