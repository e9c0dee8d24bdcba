"""Seeds, given categories, corrections and calibration."""

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic, SemaTopicError
from sematopic.categories.corrections import estimate_label_reliability
from sematopic.categories.diffusion import NeighborGraph
from sematopic.categories.learning import CategoryInput, learn_categories
from sematopic.categories.seeds import SeedEvidence, confirm_members
from sematopic.clustering.nearest_neighbors import find_nearest_neighbors
from sematopic.utils.vectors import compute_cosines, quantize_vectors

ENCODER = "all-MiniLM-L6-v2"


def get_document_labels(model):
    return model.documents_.topic.map(model.topics_.set_index("topic").label)


def test_a_missing_seed_is_reported_empty_and_fills_in_a_later_revision(corpus, make_corpus, assert_sound):
    model = SemaTopic(seeds={"Music": ["guitar", "orchestra"], "Parking": []}).fit(corpus.text)
    larger_corpus = pd.concat([corpus, make_corpus(("music",), 30)], ignore_index=True)

    updated = model.update(larger_corpus.text)

    assert model.categories_["size"].tolist() == [0, 0]
    assert ["“Music” is empty" in note for note in model.notes_] == [True, False]
    assert_sound(updated, larger_corpus.text)
    assert (get_document_labels(updated) == "Music").tolist() == (larger_corpus.label == "music").tolist()
    assert set(model.topics_.topic) < set(updated.topics_.topic)
    assert updated.categories_.topic[1] == -1


@pytest.mark.parametrize("items", [[], ["The staff on the ward were rude to us today."]])
def test_a_critical_seed_takes_no_praise(corpus, items):
    praise = [
        f"The {staff} were {quality} {when}."
        for staff in ("staff", "ward staff", "reception staff")
        for quality in ("friendly", "kind", "polite", "caring")
        for when in ("today", "throughout", "on arrival")
    ]
    complaints = [
        "The staff were rude to me.",
        "Very rude staff at the desk.",
        "Staff on the ward were rude.",
    ]

    model = SemaTopic(seeds={"Rude staff": items}).fit([*corpus.text, *praise, *complaints])

    assert np.flatnonzero(get_document_labels(model) == "Rude staff").tolist() == [276, 277, 278]


def test_a_passing_use_of_a_keyword_does_not_take_the_subject_around_it(corpus):
    passing = "The striker and the goalkeeper were with a coach by the parking at the stadium."

    model = SemaTopic(seeds={"Parking": []}).fit([*corpus.text, passing])

    assert (get_document_labels(model)[:-1] != "Parking").all()


def test_an_example_of_a_missing_subject_keeps_no_members(planted):
    embeddings = planted[2].result_.corpus.quantized_embeddings
    graph = NeighborGraph(embeddings, find_nearest_neighbors(embeddings, embeddings, 15))
    members = np.flatnonzero(embeddings[:, 3] > embeddings[:, 3].max() / 2)
    examples = quantize_vectors(np.eye(64)[3] + [[0.3], [3]] * np.eye(64)[40])
    texts, nothing = [""] * len(embeddings), np.zeros(len(embeddings), bool)

    near, far = (
        confirm_members(
            SeedEvidence(nothing, nothing, nothing, cosines[None], np.ones(1, bool), []),
            members,
            texts,
            graph,
        )
        for cosines in compute_cosines(examples, embeddings)
    )

    assert (len(near), len(far)) == (100, 0)


def test_categories_of_some_rows_label_the_rest(corpus, fitted, make_corpus, assert_sound, tmp_path):
    given = corpus.label.where(corpus.index % 4 == 0)
    given[4], given[8] = "cooking", " SPACE "

    model = SemaTopic(embedding_model=ENCODER).fit(
        corpus.text, ids=corpus.id, embeddings=fitted.embeddings_, categories=given
    )
    model.save(tmp_path)
    larger_corpus = pd.concat([corpus, make_corpus(size=3, seed=1)], ignore_index=True)
    updated = SemaTopic.load(tmp_path).update(larger_corpus.text, ids=larger_corpus.id)

    assert_sound(model, corpus.text)
    assert np.flatnonzero(get_document_labels(model) != corpus.label).tolist() == [4]
    assert model.suspect_categories_[["id", "suggested_category"]].to_numpy().tolist() == [
        [corpus.id[4], "space"]
    ]
    assert np.flatnonzero(get_document_labels(updated) != larger_corpus.label).tolist() == [4]
    assert (
        updated.topics_.set_index("label").topic.to_dict() == model.topics_.set_index("label").topic.to_dict()
    )


def test_subjects_without_a_given_category_are_discovered(corpus, fitted, assert_sound):
    given = [
        {"space": "Space"}.get(label) if index % 10 == 0 else None for index, label in enumerate(corpus.label)
    ]

    model = SemaTopic().fit(corpus.text, embeddings=fitted.embeddings_, categories=given)

    assert_sound(model, corpus.text)
    assert (get_document_labels(model) == "Space").tolist() == (corpus.label == "space").tolist()
    assert len(model.topics_) == 4


@pytest.mark.parametrize("is_partial", [False, True])
def test_a_classifier_labels_everything_only_if_the_labelled_rows_are_a_random_sample(is_partial):
    random = np.random.default_rng(0)
    subjects = np.arange(900) % 6
    embeddings = quantize_vectors(np.eye(32)[subjects] + random.normal(0, 0.3, (900, 32)))  # They overlap.
    is_given = (random.random(900) < 0.4) & (subjects < (2 if is_partial else 6))
    labels = np.where(is_given, subjects, -1)
    neighbors = find_nearest_neighbors(embeddings, embeddings, 15)

    data = CategoryInput(tuple("abcdef"), {}, labels, embeddings, neighbors, (), (), None)
    model = learn_categories(data, labels, np.arange(900))

    assert (model.classifier is None) == is_partial
    assert ((model.sample_labels >= 0).mean() < 0.6) == is_partial


def test_a_text_that_fits_nothing_has_a_low_probability(fitted):
    assigned = fitted.assign(["There was nowhere to park and the ticket machine was broken."])

    assert assigned.probability[0] < 0.4
    assert fitted.documents_.probability.median() > 0.95


def test_a_moved_document_stays_moved_and_similar_ones_follow(corpus, assert_sound, tmp_path):
    mixed = [
        f"The stadium was bought with a {kind} from the bank." for kind in ("loan", "big loan", "new loan")
    ]
    texts = [*corpus.text, *mixed]
    model = SemaTopic().fit(texts, ids=range(len(texts)))
    before = model.documents_.topic
    [target] = {before[120], before[180]} - {before[240]}
    model.save(tmp_path)

    moved = SemaTopic.load(tmp_path).edit(move={240: target})

    expected = [*before[:240], *[target] * 3]
    assert moved.documents_.topic.tolist() == expected
    assert_sound(moved, texts)
    for fresh in (False, True):
        assert (
            moved.update(texts[1:], ids=range(1, len(texts)), fresh=fresh).documents_.topic.tolist()
            == expected[1:]
        )


@pytest.mark.parametrize(
    ("move", "message"), [({"nobody": 0}, "no document"), ({"space-0-1": 99}, "no topic 99")]
)
def test_an_invalid_move_is_refused(move, message, fitted):
    with pytest.raises(SemaTopicError, match=message):
        fitted.edit(move=move)


GROUP_SIZE = 12


@pytest.fixture(scope="module")
def planted(make_corpus):
    """Return texts, vectors and a model whose last documents are a dense group between two topics.

    The group is nearer to the first topic, and takes its words, so the fit puts it there.
    """
    random = np.random.default_rng(0)
    texts = [*make_corpus(size=100).text, *make_corpus(("space",), GROUP_SIZE, seed=1).text]
    centers = np.eye(64)[np.repeat(range(4), 100)]
    group = np.tile(np.append([0.75, 0.6], np.zeros(62)), (GROUP_SIZE, 1))
    vectors = np.vstack(
        [centers + random.normal(0, 0.07, centers.shape), group + random.normal(0, 0.04, group.shape)]
    )
    model = SemaTopic(n_topics=4).fit(texts, ids=range(len(texts)), embeddings=vectors)
    assert set(model.documents_.topic[400:]) == {model.documents_.topic[0]}
    return texts, vectors, model


def test_review_lists_one_document_of_a_doubtful_group_first(planted):
    table = planted[2].review(5)

    assert len(table) == 5
    assert table.id.iloc[0] >= 400
    assert table.expected_gain.is_monotonic_decreasing
    assert table.expected_gain.iloc[0] > 2 * table.expected_gain.iloc[1]


def test_one_move_carries_its_group_and_nothing_else(planted):
    _, _, model = planted
    before = model.documents_

    moved = model.edit(move={model.review(1).id.iloc[0]: before.topic[100]})

    assert moved.documents_.topic.tolist() == [*before.topic[:400], *[before.topic[100]] * GROUP_SIZE]
    assert not moved.documents_.outlier[400:].any()
    pd.testing.assert_frame_equal(moved.documents_[200:400], before[200:400], check_exact=True)
    assert moved.review(1).expected_gain.iloc[0] < model.review(1).expected_gain.iloc[0] / 2


def test_moving_an_ordinary_document_leaves_its_topic_in_place(planted):
    _, _, model = planted
    before = model.documents_.topic

    moved = model.edit(move={0: before[300]})

    assert np.flatnonzero(moved.documents_.topic != before).tolist() == [0]


@pytest.mark.parametrize("has_categories", [False, True])
def test_reassignment_near_moves_equals_a_whole_assignment(planted, has_categories):
    texts, vectors, model = planted
    ids = range(len(texts))
    if has_categories:
        given = [f"Subject {index // 100}" if index % 4 == 1 and index < 400 else None for index in ids]
        model = SemaTopic().fit(texts, ids=ids, embeddings=vectors, categories=given)
    topics = model.documents_.topic

    moved = model.edit(move={400: topics[100]}).edit(move={2: topics[300]})
    updated = moved.update(texts, ids=ids, embeddings=vectors)

    for revision in (moved, updated):
        assigned = revision.assign(texts, vectors)
        columns = ["topic", "subtopic", "probability", "outlier"]
        pd.testing.assert_frame_equal(revision.documents_[columns], assigned[columns], check_exact=True)
        assert assigned.topic[[2, 400]].tolist() == [topics[300], topics[100]]
    assert (moved.result_.supervision.corrected_classifier is not None) == has_categories


def test_an_outlier_has_a_low_probability_in_a_broad_topic(planted):
    texts, vectors, _ = planted
    random = np.random.default_rng(1)
    model = SemaTopic(n_topics=4).fit(texts, embeddings=vectors + random.normal(0, 0.25, vectors.shape))
    weights = np.linspace(0.05, 0.6, 30)
    queries = weights[:, None] * np.eye(64)[0] + np.eye(64)[40]

    assigned = model.assign([f"Unrelated wording {weight}" for weight in weights], queries)

    assert 0 < assigned.outlier.sum() < len(weights)
    assert (assigned.probability[assigned.outlier] < 0.5).all()


@pytest.mark.parametrize(("correct_count", "expected"), [(5, 0), (9, 1)])
def test_moves_train_the_classifier_only_if_it_predicts_held_out_categories(correct_count, expected):
    predictions = (np.arange(10) >= correct_count).astype(int)

    assert estimate_label_reliability(predictions, np.zeros(10, int)) == expected
