"""Alerts of successive updates, on a corpus with synthetic embeddings."""

import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sematopic import SemaTopic
from sematopic.errors import InputError
from sematopic.evolution.backtest import backtest_alerts
from sematopic.monitoring.alerts import merge_adjacent_surges
from sematopic.monitoring.finding import Finding
from sematopic.monitoring.neighbor_graph import NeighborGraph
from sematopic.monitoring.windows import Window

SUBJECTS = ("space", "cooking", "football", "finance")
SETTINGS = {"text.entities": None, "clustering.min_cluster_size": 20}


def make_random_vector(name):
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(48)


def get_arguments(table):
    """Return the arguments of a fit. A label such as `finance+music` lies between both subjects."""
    embeddings = [
        sum(map(make_random_vector, row.label.split("+"))) + 0.9 * make_random_vector(row.id)
        for row in table.itertuples()
    ]
    return {"texts": table.text.tolist(), "ids": table.id.tolist(), "embeddings": np.array(embeddings)}


def update_model(model, *tables):
    return model.update(**get_arguments(pd.concat(tables)))


@pytest.fixture(scope="module")
def history(make_corpus):
    dates = pd.date_range("2024-01-01", "2024-12-29", periods=100).normalize()
    return make_corpus(SUBJECTS, 100).assign(date=np.tile(dates, len(SUBJECTS)))


@pytest.fixture(scope="module")
def make_batch(make_corpus):
    def make(seed, subject=None, count=0):
        usual = make_corpus(SUBJECTS, 10, seed)
        return pd.concat([usual, make_corpus([subject], count, seed + 100)]) if subject else usual

    return make


@pytest.fixture(scope="module")
def initial_model(history):
    return SemaTopic(settings=SETTINGS).fit(**get_arguments(history))


@pytest.fixture(scope="module")
def incident(initial_model, history, make_batch):
    """The corpus and the model after a batch with 8 documents on an unseen subject."""
    table = pd.concat([history, make_batch(1, "music", 8)])
    return table, update_model(initial_model, table)


def test_usual_batch_raises_nothing(initial_model, history, make_batch):
    alerts = update_model(initial_model, history, make_batch(1)).alerts_
    assert alerts.empty
    assert initial_model.alerts_.empty
    assert {"alert_id", "kind", "label", "observed", "expected", "document_ids"} <= set(alerts)


def test_unseen_subject_too_small_for_a_topic_is_emerging(incident, initial_model):
    table, model = incident
    (alert,) = model.alerts_.itertuples()

    assert len(model.topics_) == len(initial_model.topics_)
    assert (alert.kind, alert.status, alert.notify, alert.is_topic) == ("emerging", "new", True, False)
    assert set(alert.document_ids) >= set(table.id[table.label == "music"])
    assert 8 <= alert.observed <= 9
    assert alert.expected < 1
    assert alert.p_value < 0.05
    assert alert.terms[0] in alert.label.lower()
    assert all(sum(term in text for text in table.text[table.label == "music"]) >= 3 for term in alert.terms)


def test_incident_keeps_its_id_is_resent_on_growth_and_becomes_a_topic(incident, make_batch, tmp_path):
    table, model = incident
    alert_id, states = model.alerts_.alert_id.item(), []
    model.save(tmp_path)
    model = SemaTopic.load(tmp_path)
    for seed, count in ((2, 3), (3, 6), (4, 6), (5, 0)):
        table = pd.concat([table, make_batch(seed, "music" if count else None, count)])
        model = update_model(model, table)
        states.append([(row.alert_id, row.status, row.is_topic) for row in model.alerts_.itertuples()])
        if seed == 4:
            assert "has become topic" in model.alerts_.message.item()

    assert states == [
        [(alert_id, "ongoing", False)],
        [(alert_id, "grown", False)],
        [(alert_id, "ongoing", True)],
        [],
    ]


def test_evidence_adds_up_over_small_batches(initial_model, history, make_batch):
    model, table, kinds = initial_model, history, []
    for seed in range(1, 5):
        table = pd.concat([table, make_batch(seed, "music", 3)])
        model = update_model(model, table)
        kinds.append(model.alerts_.kind.tolist())
    assert (kinds[0], kinds[-1]) == ([], ["emerging"])


def test_subject_emerges_inside_a_known_topic(initial_model, history, make_batch, make_corpus):
    variant = make_corpus(["finance"], 9, 7).assign(label="finance+finance+merchant")
    variant["text"] += " Billed by Zorblax."
    (alert,) = update_model(initial_model, history, make_batch(1), variant).alerts_.itertuples()
    assert alert.kind == "emerging"
    assert any("zorblax" in term for term in alert.terms)


def test_two_large_incidents_stay_apart_despite_documents_between_them(
    initial_model, history, make_batch, make_corpus
):
    between = make_corpus(["music"], 4, 9).assign(label="music+medicine")
    model = update_model(
        initial_model, history, make_batch(1), make_corpus(["music", "medicine"], 40), between
    )
    subjects = [{document_id.split("-")[0] for document_id in ids[:30]} for ids in model.alerts_.document_ids]
    assert sorted(map(sorted, subjects)) == [["medicine"], ["music"]]


def test_exact_copies_of_a_new_complaint_are_emerging(initial_model, history, make_batch, make_corpus):
    arguments = get_arguments(pd.concat([history, make_batch(1), *[make_corpus(["music"], 1)] * 12]))
    model = initial_model.update(**arguments | {"ids": range(len(arguments["texts"]))})
    assert model.alerts_.kind.tolist() == ["emerging"]
    assert model.alerts_.observed.item() == 12


def test_surge_names_its_topic_and_follows_a_rename(initial_model, history, make_batch):
    model = update_model(initial_model, history, make_batch(1), make_batch(2, "space", 60))
    (alert,) = model.alerts_.itertuples()
    assert (alert.kind, alert.topic) == ("surge", model.documents_.topic[0])
    assert (alert.alert_id, alert.expected) == (f"surge-topic-{alert.topic}", pytest.approx(35, abs=3))
    assert model.edit(rename={alert.topic: "Launches"}).alerts_.label.item() == "Launches"
    assert model.edit(hide=[alert.topic]).alerts_.empty


def test_batch_that_replaces_the_corpus_is_compared_with_the_parent(initial_model, make_corpus):
    model = update_model(initial_model, make_corpus(SUBJECTS, 25, 1), make_corpus(["space"], 75, 2))
    assert model.alerts_.kind.tolist() == ["surge"]


def test_unchanged_corpus_repeats_no_alert_in_any_order(incident):
    table, model = incident
    assert update_model(model, table[::-1]).alerts_.empty


def test_muted_alert_is_left_out(incident, make_batch):
    table, model = incident
    muted = SemaTopic.from_result(model.result_)
    muted.set_params(settings=SETTINGS | {"alerts.muted": model.alerts_.alert_id.tolist()})
    assert update_model(muted, table, make_batch(2, "music", 10)).alerts_.empty


def test_first_fit_finds_a_subject_of_the_latest_days(history, make_corpus):
    table = pd.concat([history, make_corpus(["music"], 9).assign(date=pd.Timestamp("2024-12-29"))])
    alerts = SemaTopic(settings=SETTINGS).fit(**get_arguments(table), dates=table.date).alerts_
    assert alerts.kind.tolist() == ["emerging"]
    assert alerts.start.item() <= pd.Timestamp("2024-12-29") <= alerts.end.item()


def test_backtest_dates_each_alert_and_sends_it_once(history, make_corpus):
    dates = pd.to_datetime(["2024-11-10"] * 8 + ["2024-12-10"] * 3)
    table = pd.concat([history, make_corpus(["music"], 11).assign(date=dates)])
    backtest = backtest_alerts(
        **get_arguments(table),
        dates=table.date,
        model=SemaTopic(settings=SETTINGS),
        period="month",
        start="2024-10-01",
        window="10 months",
    )
    assert backtest.runs.alerts.tolist() == [0, 1, 0]
    assert backtest.alerts.date.tolist() == [pd.Timestamp("2024-11-30")]
    assert backtest.model.documents_.date.min() > pd.Timestamp("2024-02-20")


def test_backtest_rejects_dates_that_leave_nothing_to_replay(history):
    with pytest.raises(InputError, match="needs dates"):
        backtest_alerts(history.text, None)
    with pytest.raises(InputError, match="shorter period"):
        backtest_alerts(history.text, history.date, period="year")


@pytest.mark.parametrize(
    ("surge_topic", "link_share", "is_merged"), [(0, 0, True), (1, 0.3, True), (1, 0, False)]
)
def test_surge_in_or_beside_an_emerging_subject_joins_it(surge_topic, link_share, is_merged):
    indices = np.arange(100)
    window = Window(indices >= 60, indices < 60, 1.0, indices // 60, np.zeros(100, int))
    subject = Finding("emerging", indices >= 80, window, 0.0, 1e-6, topic=0)
    surge = Finding("surge", (indices >= 57) & (indices < 75), window, 2.0, 1e-3, topic=surge_topic)
    # Each document has edges of total weight 1: `link_share` to the last one, and the rest to the first.
    weights = np.zeros((100, 100))
    weights[:, [0, -1]] = 1 - link_share, link_share

    (merged,), remaining = merge_adjacent_surges(
        [subject], [surge], NeighborGraph(indices, sparse.csr_array(weights))
    )

    assert (merged.members.sum(), merged.expected, remaining) == (
        (35, pytest.approx(2), []) if is_merged else (20, 0, [surge])
    )
