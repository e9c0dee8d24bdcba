"""The association between topics and the values of a column, such as a product, site or rating."""

import numpy as np
import pandas as pd
from scipy import special, stats

from sematopic.clustering.knn_graph import compute_contingency
from sematopic.monitoring.document_table import DocumentTable
from sematopic.utils.grouping import group_by_period

_Z_95 = float(special.ndtri(0.975))


def compute_segment_effects(
    documents: pd.DataFrame, table: pd.DataFrame, column: str, level: str = "topic"
) -> pd.DataFrame:
    """Estimate each topic's share of the documents with each value of `column`.

    Parameters
    ----------
    documents : DataFrame
        A model's `documents_`. Outliers are left out.
    table : DataFrame
        An `id` column and the corpus's other columns.
    column : str
        A column of `table`. Dates are grouped into periods, and many distinct numbers into deciles.
    level : {"topic", "subtopic", "cluster"}
        The groups to describe, and the name of the first column.

    Returns
    -------
    DataFrame of shape (n_topics * n_values, 8)
        `topic`, `value`, `documents`, `share` with its 95% Wilson interval `lower` to `upper`, `lift`
        (the share over the topic's share of all documents) and `p_value` (Fisher's exact test against
        the other values, doubled for two sides and Benjamini-Hochberg adjusted over the table).
    """
    joined = DocumentTable.from_frames(documents, table, level)
    grouping = joined.group_column(column)
    counts = compute_contingency(joined.labels, grouping.codes, (len(joined.group_ids), len(grouping.names)))
    is_present = counts.any(axis=0)
    counts, values = counts[:, is_present], np.array(grouping.names, object)[is_present]
    group_sizes, value_sizes, total = counts.sum(axis=1, keepdims=True), counts.sum(axis=0), counts.sum()
    shares = counts / value_sizes
    denominator = value_sizes + _Z_95**2
    centers = (counts + _Z_95**2 / 2) / denominator
    margins = _Z_95 * np.sqrt(counts * (1 - shares) + _Z_95**2 / 4) / denominator
    null = stats.hypergeom(total, group_sizes, value_sizes)
    p_values = np.minimum(2 * np.minimum(null.cdf(counts), null.sf(counts - 1)), 1)
    return pd.DataFrame(
        {
            level: np.repeat(joined.group_ids, len(values)),
            "value": pd.array(np.tile(values, len(joined.group_ids)), "str"),
            "documents": counts.ravel(),
            "share": shares.ravel(),
            "lower": np.clip(centers - margins, 0, shares).ravel(),
            "upper": np.clip(centers + margins, shares, 1).ravel(),
            "lift": (shares * total / np.maximum(group_sizes, 1)).ravel(),
            "p_value": stats.false_discovery_control(p_values.ravel()),
        }
    )


def compute_segment_series(
    documents: pd.DataFrame, table: pd.DataFrame, column: str, period: str | None = None, level: str = "topic"
) -> pd.DataFrame:
    """Count the dated documents by topic, value of `column` and calendar period.

    The parameters are those of `compute_segment_effects`. `period` is `day`, `week`, `month`,
    `quarter` or `year`, and by default suits the span of the dates. The result has a row for each
    non-empty cell: `topic`, `value`, `period`, `documents`, and `share` within the value and period.
    """
    joined = DocumentTable.from_frames(documents, table, level)
    periods, grouping = group_by_period(joined.require_dates(), period), joined.group_column(column)
    cells = pd.DataFrame(
        {level: joined.group_ids[joined.labels], "value": grouping.codes, "period": periods.codes}
    )
    series = (
        cells[cells["period"] < periods.value_count].value_counts().sort_index().reset_index(name="documents")
    )
    series["share"] = series["documents"] / series.groupby(["value", "period"])["documents"].transform("sum")
    return series.assign(
        value=np.array(grouping.names)[series["value"]], period=np.array(periods.names)[series["period"]]
    )
