"""Trends in the topics' shares, checked against changes in the mix of the corpus's other columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from sematopic.clustering.knn_graph import compute_contingency
from sematopic.monitoring.document_table import DocumentTable
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.grouping import Grouping, is_category

# The latest half and the latest fifth of the documents are each compared with all earlier ones.
_RECENT_SHARES = (0.5, 0.2)
_SIGNIFICANCE = 0.01
_MIN_LOG_ODDS_RATIO = float(np.log(1.25))
_DISPERSION_BLOCKS = 20
# A column is adjusted for only if it accounts for this share of a trend's log odds ratio.
_MIN_EXPLAINED_SHARE = 0.25
# A value's volume is estimated from its documents outside the topic. A value with fewer of them than
# this count or share restates the topic, and is no evidence of a change in the mix.
_MIN_OUTSIDE_COUNT = 10
_MIN_OUTSIDE_SHARE = 0.2
# A column that explains more of the variance of the date ranks than this restates the date.
_MAX_DATE_VARIANCE_SHARE = 0.9
_MAX_NUMERIC_DATE_VARIANCE_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class _Contrast:
    """Recent against earlier documents. The arrays have shape (n_groups,)."""

    log_odds_ratios: FloatArray
    p_values: FloatArray


def compute_trends(
    documents: pd.DataFrame, table: pd.DataFrame | None = None, level: str = "topic"
) -> pd.DataFrame:
    """Test whether each topic's share of the documents is rising or falling.

    The latest half and the latest fifth of the documents are each compared with those before, allowing
    for overdispersion. A significant change is then tested again within the values of each column of
    `table`. If it disappears there, the mix of that column changed, and the topic is `stable`.

    Parameters
    ----------
    documents : DataFrame
        A model's `documents_`, with dates. Outliers and undated documents are left out.
    table : DataFrame, optional
        An `id` column and the corpus's other columns.
    level : {"topic", "subtopic", "cluster"}
        The groups to test, and the name of the first column.

    Returns
    -------
    DataFrame of shape (n_topics, 8)
        `topic`, `direction`, `share_before`, `share_after`, `p_value` (Benjamini-Hochberg adjusted),
        `adjusted_for` (the column that explains an apparent trend, or None), `explanation`, and
        `recent_from` (the first date that counts towards `share_after`).
    """
    joined = DocumentTable.from_frames(documents, table, level)
    is_dated = joined.require_dates().notna().to_numpy()
    dates = joined.require_dates()[is_dated].reset_index(drop=True)
    labels, group_count = joined.labels[is_dated], len(joined.group_ids)
    # Documents of one date share a rank, so that no split or block depends on the order of the rows.
    ranks = (dates.rank(method="average").to_numpy() - 0.5) / len(dates)
    splits = [_select_recent(ranks, share) for share in _RECENT_SHARES]
    dispersion = _estimate_dispersion(labels, ranks, group_count)

    def contrast_periods(is_recent: BoolArray, strata: IntArray) -> _Contrast:
        before, after = _count_periods(labels, strata, is_recent, group_count)
        return _contrast_counts(before, after, dispersion)

    contrasts = [contrast_periods(is_recent, np.zeros_like(labels)) for is_recent in splits]
    raw_p_values = np.array([contrast.p_values for contrast in contrasts])
    p_values = stats.false_discovery_control(np.minimum(len(splits) * raw_p_values.min(axis=0), 1))
    groupings = _list_adjustment_columns(joined, is_dated, ranks)
    adjusted = [
        {name: contrast_periods(is_recent, grouping.codes) for name, grouping in groupings.items()}
        for is_recent in splits
    ]

    rows = []
    for group, split in enumerate(raw_p_values.argmin(axis=0)):
        is_recent, is_member = splits[split], labels == group
        effect, p_value = contrasts[split].log_odds_ratios[group], float(p_values[group])
        # A change that the latest documents have already reversed is no trend.
        is_trend = (
            p_value < _SIGNIFICANCE
            and abs(effect) > _MIN_LOG_ODDS_RATIO
            and effect * contrasts[-1].log_odds_ratios[group] > 0
        )
        column = _find_explaining_column(adjusted[split], group, effect) if is_trend else None
        explanation = ""
        if column is not None:
            p_value = max(p_value, float(adjusted[split][column].p_values[group]))
            explanation = _describe_mix_change(column, groupings[column], is_member, is_recent)
        rows.append(
            {
                level: joined.group_ids[group],
                "direction": ("rising" if effect > 0 else "falling")
                if is_trend and column is None
                else "stable",
                "share_before": (is_member[~is_recent] if is_recent.any() else is_member).mean(),
                "share_after": (is_member[is_recent] if is_recent.any() else is_member).mean(),
                "p_value": p_value,
                "adjusted_for": column,
                "explanation": explanation,
                "recent_from": dates[is_recent].min(),
            }
        )
    return pd.DataFrame(rows).assign(
        adjusted_for=pd.Series([row["adjusted_for"] for row in rows], dtype=object)
    )


def _select_recent(ranks: FloatArray, share: float) -> BoolArray:
    """Return a mask of about the latest `share` of the documents; none if all have one date."""
    distinct_ranks = np.unique(ranks)
    if len(distinct_ranks) < 2:
        return np.zeros(len(ranks), bool)
    return np.asarray(ranks >= np.clip(1 - share, distinct_ranks[1], distinct_ranks[-1]))


def _count_periods(
    labels: IntArray, strata: IntArray, is_recent: BoolArray, group_count: int
) -> tuple[IntArray, IntArray]:
    """Return the earlier and the recent counts, each of shape (n_groups, n_strata)."""
    shape = (group_count, int(strata.max()) + 1)
    return (
        compute_contingency(labels[~is_recent], strata[~is_recent], shape),
        compute_contingency(labels[is_recent], strata[is_recent], shape),
    )


def _contrast_counts(before: IntArray, after: IntArray, dispersion: FloatArray) -> _Contrast:
    """Apply a stratified score test to each group.

    Under the null hypothesis a group's document is recent with the probability that the documents
    outside the group have in its stratum.
    """
    sizes = before + after
    outside_sizes, outside_recent = sizes.sum(axis=0) - sizes, after.sum(axis=0) - after
    total_outside = outside_sizes.sum(axis=1, keepdims=True)
    overall = (outside_recent.sum(axis=1, keepdims=True) + 0.5) / (total_outside + 1)
    is_informative = outside_sizes >= np.maximum(_MIN_OUTSIDE_COUNT, _MIN_OUTSIDE_SHARE * sizes.sum(axis=0))
    probabilities = np.where(is_informative, (outside_recent + overall) / (outside_sizes + 1), overall)
    reference_sizes = np.where(is_informative, outside_sizes, total_outside) + 1
    variance = (sizes * probabilities * (1 - probabilities) * (1 + sizes / reference_sizes)).sum(axis=1)
    observed, expected, totals = after.sum(axis=1), (sizes * probabilities).sum(axis=1), sizes.sum(axis=1)
    z_scores = np.maximum(np.abs(observed - expected) - 0.5, 0) / np.sqrt(variance * dispersion + 1e-12)
    return _Contrast(
        special.logit((observed + 0.5) / (totals + 1)) - special.logit((expected + 0.5) / (totals + 1)),
        2 * special.ndtr(-z_scores),
    )


def _estimate_dispersion(labels: IntArray, ranks: FloatArray, group_count: int) -> FloatArray:
    """Return each group's variance over the binomial variance, at least 1.

    It is estimated from the differences between successive blocks of time, without the largest, so
    that neither a gradual trend nor a single step counts as noise.
    """
    blocks = np.unique((ranks * _DISPERSION_BLOCKS).astype(np.int64), return_inverse=True)[1]
    counts = compute_contingency(labels, blocks, (group_count, int(blocks.max()) + 1))
    if counts.shape[1] < 5:
        return np.ones(group_count)
    totals, overall = counts.sum(axis=0), counts.sum(axis=1, keepdims=True) / counts.sum()
    variances = overall * (1 - overall) * (1 / totals[1:] + 1 / totals[:-1]) + 1e-12
    squared_differences = np.sort(np.diff(counts / totals) ** 2 / variances)
    return np.asarray(np.maximum(squared_differences[:, :-1].mean(axis=1), 1))


def _list_adjustment_columns(
    joined: DocumentTable, is_dated: BoolArray, ranks: FloatArray
) -> dict[str, Grouping]:
    """Return the categorical columns that do not merely restate the date, for the dated documents."""
    groupings = {}
    for name, column in joined.columns.items():
        if pd.api.types.is_datetime64_any_dtype(column) or not is_category(column):
            continue
        grouping = joined.group_column(name)  # type: ignore[arg-type]
        codes = grouping.codes[is_dated]
        mean_ranks = np.bincount(codes, ranks) / np.maximum(np.bincount(codes), 1)
        is_numeric = pd.api.types.is_numeric_dtype(column)
        limit = _MAX_NUMERIC_DATE_VARIANCE_SHARE if is_numeric else _MAX_DATE_VARIANCE_SHARE
        if mean_ranks[codes].var() <= limit * ranks.var():
            groupings[str(name)] = Grouping(grouping.kind, grouping.names, codes, grouping.has_missing)
    return groupings


def _find_explaining_column(adjusted: dict[str, _Contrast], group: int, effect: float) -> str | None:
    """Return the column that leaves least of `effect`, among those within which there is no trend."""
    remaining_shares = {}
    for name, contrast in adjusted.items():
        remaining = contrast.log_odds_ratios[group] * np.sign(effect)
        has_trend = remaining > _MIN_LOG_ODDS_RATIO and contrast.p_values[group] < _SIGNIFICANCE
        if not has_trend and remaining <= (1 - _MIN_EXPLAINED_SHARE) * abs(effect):
            remaining_shares[name] = abs(remaining)
    return min(remaining_shares, key=remaining_shares.__getitem__, default=None)


def _describe_mix_change(column: str, grouping: Grouping, is_member: BoolArray, is_recent: BoolArray) -> str:
    """Name the value whose change in share contributes most to the group's apparent trend."""
    value_count = len(grouping.names)
    before, after, members = (
        np.bincount(grouping.codes[mask], minlength=value_count)
        for mask in (~is_recent, is_recent, is_member)
    )
    shares_before, shares_after = before / before.sum(), after / after.sum()
    contributions = (shares_after - shares_before) * (
        members / np.maximum(before + after, 1) - is_member.mean()
    )
    value = int(np.abs(contributions).argmax())
    return (
        f"The mix of {column} changed: {grouping.names[value]} went from {shares_before[value]:.0%} to "
        f"{shares_after[value]:.0%} of the documents."
    )
