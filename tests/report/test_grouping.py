import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic.results.anonymization import group_shared_values
from sematopic.results.sampling import order_stratified
from sematopic.utils.grouping import group_by_period, group_by_value, is_category


def count_groups(grouping):
    sizes = np.bincount(grouping.codes, minlength=len(grouping.names))
    return dict(zip(grouping.names, sizes.tolist(), strict=True))


def parse_dates(*values):
    return pd.Series(pd.to_datetime(values, format="ISO8601"))


def test_periods_include_empty_periods_and_missing_dates():
    grouping = group_by_period(parse_dates("2023-12-31 23:59", "2024-02-29", "2024-03-01", None), "month")

    assert count_groups(grouping) == {"2023-12": 1, "2024-01": 0, "2024-02": 1, "2024-03": 1, "No date": 1}


@pytest.mark.parametrize(
    ("first", "last", "expected_names"),
    [
        ("2024-05-05", "2024-05-05", ["2024-05-05", "2024-05-05"]),
        ("2024-01-03", "2024-06-02", ["2024-01-01", "2024-05-27"]),
        ("2019-01-01", "2024-12-31", ["2019Q1", "2024Q4"]),
        ("1790-01-08", "2026-02-24", ["1790s", "2020s"]),
        ("1066-10-14", "2026-02-24", ["1000s", "2000s"]),
    ],
)
def test_default_period_depends_on_the_date_range(first, last, expected_names):
    grouping = group_by_period(parse_dates(first, last))

    assert [grouping.names[0], grouping.names[-1]] == expected_names
    assert [grouping.names[code] for code in grouping.codes] == expected_names


def test_values_are_grouped_by_type():
    assert count_groups(group_by_value(pd.Series([10, 2, None, 2]))) == {"2": 2, "10": 1, "Blank": 1}
    letters = group_by_value(pd.Series([*"aaab", " "]), min_count=2)
    assert count_groups(letters) == {"a": 3, "Other values": 1, "Blank": 1}
    assert count_groups(group_by_value(pd.Series(range(100))))["89 to 99"] == 11


def test_unique_strings_are_not_a_category():
    remarks = pd.Series([f"Remark {number}" for number in range(60)])

    assert not is_category(remarks)
    assert is_category(remarks.repeat(3))
    assert group_shared_values(remarks.repeat(5)) is None


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(["", "a", "a", "a", "b", "b", "c", "d"]), min_size=1, max_size=60))
def test_shared_values_never_name_a_rare_cell(cells):
    grouping = group_shared_values(pd.Series(cells))

    named_cells = set(grouping.names if grouping else ()) & set(cells)
    assert all(cells.count(cell) >= 5 for cell in named_cells)


def test_stratified_order_is_proportional_and_independent_of_row_order():
    ids, strata = pd.Series(range(400)), np.repeat([0, 1, 2], [300, 99, 1])

    order = order_stratified(ids, strata)

    assert np.bincount(strata[order[:41]]).tolist() == [30, 10, 1]
    assert ids[::-1].iloc[order_stratified(ids[::-1], strata[::-1])].tolist() == order.tolist()
