"""Revisions of corpora with planted subjects. The embeddings are synthetic."""

import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sematopic import SemaTopic
from sematopic.errors import SettingsError
from sematopic.evolution.robustness import analyse_stability
from sematopic.results.comparison import compare_results

INITIAL_SUBJECTS = ("space", "cooking", "football", "finance")
OTHER_SUBJECTS = ("medicine", "music", "gardening", "computing")


def make_random_vector(name):
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(48)


def make_embeddings(table):
    return np.array(
        [make_random_vector(row.label) + 0.9 * make_random_vector(row.id) for row in table.itertuples()]
    )


def fit_model(table, **options):
    model = SemaTopic(settings={"text.entities": None}, **options)
    return model.fit(table.text, ids=table.id, embeddings=make_embeddings(table))


def update_model(model, table, **options):
    return model.update(table.text, ids=table.id, embeddings=make_embeddings(table), **options)


def get_majority_topics(model, table):
    """Return the most frequent topic of each planted subject."""
    return (
        model.documents_.topic.groupby(table.label.to_numpy()).agg(lambda topics: topics.mode()[0]).to_dict()
    )


def get_events(model):
    changed = model.changes_[model.changes_.event != "stable"]
    return dict(zip(changed.topic, changed.event, strict=True))


@pytest.fixture(scope="module")
def initial_model(corpus):
    return fit_model(corpus)


@pytest.mark.parametrize("fresh", [False, True])
def test_subsampling_produces_no_event(initial_model, corpus, fresh):
    subsample = corpus.sample(frac=0.95, random_state=0)
    updated = update_model(initial_model, subsample, fresh=fresh)
    assert get_events(updated) == {}
    assert get_majority_topics(updated, subsample) == get_majority_topics(initial_model, corpus)


def test_unchanged_corpus_keeps_tables_and_does_not_mutate_parent(initial_model, corpus):
    before = initial_model.topics_.copy()
    updated = update_model(initial_model, corpus)
    pd.testing.assert_frame_equal(updated.topics_, before)
    pd.testing.assert_frame_equal(updated.documents_, initial_model.documents_)
    assert updated.trials_.carried.all()
    assert (initial_model.result_.revision, updated.result_.revision) == (1, 2)


@pytest.mark.parametrize("fresh", [False, True])
def test_added_subject_is_new_and_removed_subject_is_gone(initial_model, corpus, make_corpus, fresh):
    current_corpus = pd.concat([corpus[corpus.label != "cooking"], make_corpus(["music"], 25)])
    updated = update_model(initial_model, current_corpus, fresh=fresh)
    old, new = get_majority_topics(initial_model, corpus), get_majority_topics(updated, current_corpus)
    assert get_events(updated) == {old["cooking"]: "gone", new["music"]: "new"}
    assert new["music"] > max(old.values())
    assert all(new[name] == old[name] for name in ("space", "football", "finance"))
    new_topic = updated.changes_.set_index("topic").loc[new["music"]]
    assert "guitar" in new_topic.terms_gained
    assert new_topic.examples
    assert all(id_.startswith("music") for id_ in new_topic.examples)


def test_growth_creates_no_topic(initial_model, corpus, make_corpus):
    current_corpus = pd.concat([corpus, make_corpus(["space"], 150, seed=1)])
    updated = update_model(initial_model, current_corpus)
    grown = updated.changes_.set_index("topic").loc[get_majority_topics(initial_model, corpus)["space"]]
    assert get_events(updated) == {}
    assert grown.size_change == 150
    assert grown.size_significant


def test_disjoint_window_keeps_ids_of_continuing_topics(initial_model, corpus, make_corpus):
    current_corpus = make_corpus(["space", "cooking", "football", "medicine"], seed=1)
    updated = update_model(initial_model, current_corpus)
    old, new = get_majority_topics(initial_model, corpus), get_majority_topics(updated, current_corpus)
    assert get_events(updated) == {old["finance"]: "gone", new["medicine"]: "new"}


def test_unrelated_corpus_gives_same_topics_as_first_fit(initial_model, make_corpus):
    current_corpus = make_corpus(OTHER_SUBJECTS)
    updated = update_model(initial_model, current_corpus)
    assert sorted(get_events(updated).values()) == ["gone"] * 4 + ["new"] * 4
    assert sorted(updated.topics_.terms) == sorted(fit_model(current_corpus).topics_.terms)


def test_changed_terms_and_centroid_give_drifted_event(initial_model, corpus, make_corpus):
    reworded = make_corpus(["music"]).assign(label="space")
    current_corpus = pd.concat([corpus[corpus.label != "space"], reworded])
    moved = make_embeddings(current_corpus) + 0.3 * np.outer(
        current_corpus.label == "space", make_random_vector("elsewhere")
    )
    updated = initial_model.update(current_corpus.text, ids=current_corpus.id, embeddings=moved)
    assert get_events(updated) == {get_majority_topics(initial_model, corpus)["space"]: "drifted"}


def test_edits_persist_and_inactive_edit_is_reported(initial_model, corpus, make_corpus):
    old = get_majority_topics(initial_model, corpus)
    edited = initial_model.edit(
        rename={old["space"]: "Rockets", old["cooking"]: "Food"},
        merge=[[old["football"], old["finance"]]],
        hide=[old["space"]],
    )
    assert get_events(edited) == {old["football"]: "merged", old["finance"]: "merged"}
    current_corpus = pd.concat([corpus[corpus.label != "cooking"], make_corpus(["finance"], 20, seed=1)])
    for fresh in (False, True):
        updated = update_model(edited, current_corpus, fresh=fresh)
        topics, new = updated.topics_.set_index("topic"), get_majority_topics(updated, current_corpus)
        assert (topics.label[old["space"]], topics.hidden[old["space"]]) == ("Rockets", True)
        assert new["football"] == new["finance"] == old["football"]
        assert [str(old["cooking"]) in note for note in updated.notes_] == [True]


def test_split_keeps_id_on_one_part_and_relates_the_other(corpus):
    coarse_model = fit_model(corpus, n_topics=3)
    largest_topic = coarse_model.topics_.nlargest(1, "size").topic.item()
    split = coarse_model.edit(split={largest_topic: 2})
    assert get_events(split) == {largest_topic: "split", 3: "split"}
    assert split.changes_.set_index("topic").related[3] == [largest_topic]
    assert len(set(get_majority_topics(split, corpus).values())) == 4


def test_new_topic_does_not_reuse_existing_label(initial_model, corpus, make_corpus):
    space = get_majority_topics(initial_model, corpus)["space"]
    current_corpus = pd.concat([corpus, make_corpus(["music"])])
    generated_label = update_model(initial_model, current_corpus).topics_.label.iloc[-1]
    updated = update_model(initial_model.edit(rename={space: generated_label}), current_corpus)
    assert updated.topics_.label.is_unique


@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from(INITIAL_SUBJECTS + OTHER_SUBJECTS), min_size=1),
            st.integers(3, 50),
            st.integers(0, 1),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_lineage_invariants_hold_for_any_history(initial_model, make_corpus, revisions):
    model, used_ids = initial_model, set(initial_model.topics_.topic)
    for subjects, size, seed in revisions:
        updated = update_model(model, make_corpus(sorted(subjects), size, seed))
        old, new, changes = set(model.topics_.topic), set(updated.topics_.topic), updated.changes_
        assert list(changes.topic) == sorted(old | new)
        assert not (new - old) & used_ids
        assert set(changes.topic[changes.event == "new"]) <= new - old
        assert set(changes.topic[changes.event == "gone"]) <= old - new
        assert set(changes.topic[changes.event.isin(["stable", "drifted"])]) <= old & new
        assert changes["size"].sum() == updated.topics_["size"].sum()
        related = dict(zip(changes.topic, changes.related, strict=True))
        assert all(topic in related[other] for topic, others in related.items() for other in others)
        assert list(compare_results(model.result_, updated.result_).event) == list(changes.event)
        model, used_ids = updated, used_ids | new


def test_growing_corpus_splits_initial_cluster(make_corpus):
    small, grown = make_corpus(size=4), make_corpus(size=60)
    models = [fit_model(small)]
    for size in (6, 8, 11, 14, 18, 24, 32, 44, 60):
        models.append(update_model(models[-1], make_corpus(size=size)))
    assert len(models[0].clusters_) == 1
    assert len(set(get_majority_topics(models[-1], grown).values())) == len(models[-1].topics_) == 4


def test_second_split_divides_the_remainder_again(corpus):
    coarse_model = fit_model(corpus, n_topics=1)
    once = coarse_model.edit(split={0: 2})
    twice = once.edit(split={0: 2})
    assert [len(model.topics_) for model in (coarse_model, once, twice)] == [1, 2, 3]
    assert get_events(twice) == {0: "split", 2: "split"}
    assert len(update_model(twice, corpus).topics_) == 3
    assert twice.notes_ == ()


def test_finer_granularity_reports_splits_and_flags_a_name_on_a_fragment(corpus):
    coarse_model = fit_model(corpus, n_topics=2)
    named = coarse_model.edit(rename={0: "Everything else"})
    refined = update_model(named.set_params(n_topics=None, granularity=1.5), corpus)
    assert len(refined.topics_) >= 4
    assert set(get_events(refined).values()) == {"split"}
    assert ["'Everything else' stays on topic 0" in note for note in refined.notes_].count(True) == 1


def test_topic_drawn_thinly_from_unchanged_documents_is_not_new(corpus, make_corpus):
    table = pd.concat([corpus, make_corpus(["music"], 40)], ignore_index=True)
    scattered = table.assign(label=table.label.mask(table.label == "music", pd.Series(INITIAL_SUBJECTS * 70)))
    updated = update_model(fit_model(scattered), table, fresh=True)
    change = updated.changes_.set_index("topic").loc[get_majority_topics(updated, table)["music"]]
    assert change.event == "split"
    assert len(change.related) > 1


def test_other_embedding_space_keeps_ids_and_merges(initial_model, corpus, make_corpus):
    old = get_majority_topics(initial_model, corpus)
    edited = initial_model.edit(merge=[[old["football"], old["finance"]]])
    table = pd.concat([corpus, make_corpus(["space", "music"], 25, seed=1)])
    updated = edited.update(table.text, ids=table.id, embeddings=make_embeddings(table)[:, ::-1])
    new = get_majority_topics(updated, table)
    assert new == old | {"finance": old["football"], "music": new["music"]}
    assert get_events(updated) == {new["music"]: "new"}
    assert updated.notes_ == ()


def test_footer_of_a_new_batch_makes_no_topic_and_keeps_ids(fitted, corpus, make_corpus):
    batch = make_corpus(size=25, seed=1)
    batch["text"] += (
        "\n\nThis message is confidential and meant for its addressee alone. If it reached you by "
        "mistake, notify the sender immediately and delete every copy from your system."
    )
    table = pd.concat([corpus, batch])
    updated = fitted.update(table.text.tolist(), ids=table.id.tolist())
    assert get_events(updated) == {}
    assert get_majority_topics(updated, table) == get_majority_topics(fitted, corpus)
    assert updated.documents_.topic.groupby(table.label.to_numpy()).nunique().max() == 1


def test_subtopic_edits_last_and_have_lineage(corpus, make_corpus):
    model = fit_model(corpus, n_topics=1)
    subtopics = model.documents_.subtopic.groupby(corpus.label.to_numpy()).first().to_dict()
    space, cooking, football, finance = (subtopics[subject] for subject in INITIAL_SUBJECTS)
    assert len(model.subtopics_) == 4

    edited = model.edit(
        level="subtopic",
        merge=[[finance, football]],
        split={space: 2},
        rename={cooking: "Food"},
        hide=[space],
    )
    events = edited.subtopic_changes_.set_index("subtopic").event.to_dict()
    assert events == {space: "split", 4: "split", finance: "merged", football: "merged", cooking: "stable"}
    assert get_events(edited) == {}
    table = pd.concat([corpus, make_corpus(size=10, seed=1)])
    for fresh in (False, True):
        updated = update_model(edited, table, fresh=fresh)
        rows = updated.subtopics_.set_index("subtopic")
        assert set(rows.index) == {space, cooking, finance, 4}
        assert (rows.label[cooking], rows.hidden[space], updated.notes_) == ("Food", True, ())


def test_subtopics_of_different_topics_cannot_be_merged(initial_model):
    first_subtopics = initial_model.subtopics_.groupby("topic").subtopic.first().tolist()
    with pytest.raises(SettingsError, match="Merge those topics first"):
        initial_model.edit(level="subtopic", merge=[first_subtopics[:2]])
    with pytest.raises(SettingsError, match="no subtopic 999"):
        initial_model.edit(level="subtopic", hide=[999])


def test_stability_analysis_covers_subtopics(corpus):
    model = fit_model(corpus, n_topics=1)
    stability = analyse_stability(model, kinds=["removal"], seeds=[1], readings=["reextract"])
    assert stability.subtopics.subtopic.tolist() == model.subtopics_.subtopic.tolist()
    assert stability.subtopics.match.tolist() == model.subtopics_.subtopic.tolist()
    assert stability.metrics["reextract_subtopic_match_ratio"] == 1
