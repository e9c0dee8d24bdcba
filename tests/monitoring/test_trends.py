"""Trends and effects of segments, on tables with planted shares."""

import numpy as np
import pandas as pd
import pytest

from sematopic.errors import InputError
from sematopic.monitoring.segment_effects import compute_segment_effects, compute_segment_series
from sematopic.monitoring.trends import compute_trends

SITE_SHARES = {"north": [0.6, 0.1, 0.1, 0.1, 0.1], "south": [0.1, 0.3, 0.3, 0.2, 0.1]}


def make_tables(*, north_last_day=200, rising_topic=None, seed=0):
    """Return `documents_` and a table for 200 days of 10 documents per site and day."""
    random, rows = np.random.default_rng(seed), []
    for day in range(200):
        for site, shares in SITE_SHARES.items():
            weights = np.array(shares)
            if rising_topic is not None:
                weights[rising_topic] *= 1 + day / 100
            if site == "south" or day < north_last_day:
                date = pd.Timestamp("2025-01-01") + pd.Timedelta(days=day)
                rows += [(topic, date, site) for topic in random.choice(5, 10, p=weights / weights.sum())]
    table = pd.DataFrame(rows, columns=["topic", "date", "site"]).rename_axis("id").reset_index()
    return table[["id", "topic", "date"]].assign(outlier=False), table[["id", "site"]]


def get_directions(trends):
    changed = trends[trends.direction != "stable"]
    return dict(zip(changed.topic, changed.direction, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_constant_shares_have_no_trend(seed):
    assert get_directions(compute_trends(*make_tables(seed=seed))) == {}


def test_source_that_stops_explains_every_apparent_trend():
    documents, table = make_tables(north_last_day=120)
    assert get_directions(compute_trends(documents))[0] == "falling"

    trends = compute_trends(documents, table.sample(frac=1, random_state=0))

    assert get_directions(trends) == {}
    assert trends.adjusted_for[0] == "site"
    assert "north went from" in trends.explanation[0]
    assert trends.share_after[0] < trends.share_before[0] / 2


def test_real_trend_is_kept_beside_a_source_that_stops():
    trends = compute_trends(*make_tables(north_last_day=150, rising_topic=3))
    assert get_directions(trends)[3] == "rising"
    assert trends.adjusted_for[3] is None


def test_column_that_restates_the_topic_or_the_date_explains_nothing():
    documents, table = make_tables(rising_topic=4)
    table = table.assign(
        category=documents.topic.map("category {}".format),
        month=documents.date.dt.strftime("%b"),
        row_number=range(len(table)),
    )
    assert get_directions(compute_trends(documents, table))[4] == "rising"


def test_outliers_make_no_trend():
    documents, _ = make_tables()
    outliers = documents.tail(600).assign(topic=4, outlier=True, id=lambda rows: -rows.id)
    assert get_directions(compute_trends(pd.concat([documents, outliers]))) == {}


def test_single_date_has_no_trend():
    documents, table = make_tables()
    assert get_directions(compute_trends(documents.assign(date=documents.date[0]), table)) == {}


def test_effects_recover_planted_shares_with_intervals():
    effects = compute_segment_effects(*make_tables(), "site").set_index(["value", "topic"]).sort_index()
    planted = np.concatenate(list(SITE_SHARES.values()))

    assert ((effects.lower <= planted) & (planted <= effects.upper)).sum() >= 8
    assert (effects.upper - effects.lower).max() < 0.05
    assert effects.lift["north", 0] == pytest.approx(0.6 / 0.35, rel=0.05)
    assert effects.p_value["north", 0] < 1e-10 < 0.01 < effects.p_value["north", 4]


def test_effects_list_every_value_of_a_column_with_many():
    documents, table = make_tables()
    table = table.assign(product=[f"product {index % 40}" for index in range(len(table))])
    assert compute_segment_effects(documents, table, "product").value.nunique() == 40


def test_series_shares_sum_to_one_in_each_value_and_period():
    documents, table = make_tables(north_last_day=59)
    series = compute_segment_series(documents, table, "site", "month")

    assert series.documents.sum() == len(documents)
    assert series.groupby(["value", "period"]).share.sum().tolist() == pytest.approx([1] * 9)
    assert set(series.period[series.value == "north"]) == {"2025-01", "2025-02"}


def test_bad_input_names_the_cause():
    documents, table = make_tables()
    with pytest.raises(InputError, match="no dates"):
        compute_trends(documents.drop(columns="date"), table)
    with pytest.raises(InputError, match="no column 'region'"):
        compute_segment_effects(documents, table, "region")
    with pytest.raises(InputError, match="No id in the table"):
        compute_segment_effects(documents, table.assign(id=table.id + 10**6), "site")
