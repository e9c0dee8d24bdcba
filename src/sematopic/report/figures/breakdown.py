"""Figures of topics by calendar period and by a column of the corpus."""

from collections import Counter

import numpy as np

from sematopic.corpus.context import format_count
from sematopic.errors import InputError
from sematopic.report.figures.style import (
    MUTED_COLOR,
    Chart,
    PlotlySpec,
    build_named_axis,
    build_row_layout,
    escape_text,
    get_topic_color,
    wrap_text,
)
from sematopic.results.anonymization import group_shared_values
from sematopic.results.view import ResultView
from sematopic.utils.array_types import IntArray
from sematopic.utils.grouping import Grouping, group_by_period, group_by_value

MAX_STACKED_TOPICS = 10
MAX_HEAT_MAP_TOPICS = 40
# Groups with fewer documents do not set a heat map's color scale.
MIN_GROUP_SIZE = 20
PATTERNS = ("", "/", ".", "\\")
PERIOD_AXIS = {
    "type": "category",
    "showgrid": False,
    "nticks": 13,
    "autotickangles": [0, 45, 90],
    "fixedrange": True,
}


def plot_period_counts(view: ResultView, period: str | None = None, topic: int | None = None) -> Chart:
    """Plot document counts per `period`, stacked by topic or for `topic` alone."""
    grouping = _get_periods(view, period)
    counts, title = view.count_documents(grouping), f"Documents by {grouping.kind}"
    layout: PlotlySpec = {"xaxis": PERIOD_AXIS, "yaxis": {"title": {"text": "Documents"}}, "bargap": 0.12}
    if topic is not None:
        row = counts[view.get_topic_index(topic)]
        bar = _build_bar_trace(grouping, view.labels[topic], row, {"color": get_topic_color(topic)})
        return Chart(title, "", [bar], layout | {"height": 230})
    bars = []
    color_counts: Counter[str] = Counter()
    for (topic_id, label), row in zip(view.labels.items(), counts[:MAX_STACKED_TOPICS], strict=False):
        # Colors depend on ids and can repeat. A fill pattern distinguishes those topics.
        color = get_topic_color(topic_id)
        pattern = {"shape": PATTERNS[color_counts[color] % len(PATTERNS)], "fillmode": "overlay", "size": 5}
        color_counts[color] += 1
        bars.append(_build_bar_trace(grouping, label, row, {"color": color, "pattern": pattern}))
    if len(counts) > MAX_STACKED_TOPICS:
        remainder = counts[MAX_STACKED_TOPICS:].sum(axis=0)
        bars.append(_build_bar_trace(grouping, "Other topics", remainder, {"color": MUTED_COLOR}))
    layout |= {"height": 420, "barmode": "stack", "showlegend": True}
    caption = "Each document counts once, in its main topic. The first and last periods may be incomplete."
    return Chart(title, caption, bars, layout)


def plot_period_shares(view: ResultView, period: str | None = None) -> Chart:
    """Plot each topic's share of each `period`, with topics sorted by their mean period."""
    grouping = _get_periods(view, period)
    counts = view.count_documents(grouping)
    shares = (counts / np.maximum(counts.sum(axis=0), 1))[:MAX_HEAT_MAP_TOPICS, : grouping.value_count]
    mean_periods = shares @ np.arange(grouping.value_count) / np.maximum(shares.sum(axis=1), 1e-9)
    cells, layout = _build_share_heat_map(view, counts, np.argsort(mean_periods, kind="stable"))
    cells["x"], layout["xaxis"] = grouping.names, PERIOD_AXIS
    caption = f"The share of each {grouping.kind}'s documents, with earlier topics on top."
    if grouping.has_missing:
        caption += f" The last column is {format_count(int(counts[:, -1].sum()), 'document')} without a date."
    caption += view.describe_limit(MAX_HEAT_MAP_TOPICS)
    return Chart(f"Topics by {grouping.kind}", caption, [cells], layout)


def plot_column_shares(view: ResultView, column: str) -> Chart:
    """Plot each topic's share of each value of `column`, with topics grouped by their peak value."""
    if column not in view.table:
        column_names = ", ".join(map(str, view.table.columns)) or "none"
        raise InputError(
            f"There is no column {column!r}. Pass the corpus as table=. Columns: {column_names}."
        )
    values = view.table[column].iloc[view.row_indices]
    grouping = group_by_value(values) if view.include_text else group_shared_values(values)
    if grouping is None:
        raise InputError(f"The column {column!r} could hold free text. Pass texts=True, or another column.")
    counts = view.count_documents(grouping)
    peaks = (counts / np.maximum(counts.sum(axis=0), 1))[:MAX_HEAT_MAP_TOPICS].argmax(axis=1)
    cells, layout = _build_share_heat_map(view, counts, np.argsort(peaks, kind="stable"))
    names = [
        wrap_text(f"{name} ({size:,})", 28)
        for name, size in zip(grouping.names, counts.sum(axis=0), strict=True)
    ]
    layout["xaxis"] = build_named_axis(names, side="top", autotickangles=[0, -45, -90], ticktext=names)
    layout["height"] += 70 * (len(names) > 4)
    caption = "The share of each value's documents; their number is in brackets."
    return Chart(f"Topics by {column}", caption + view.describe_limit(MAX_HEAT_MAP_TOPICS), [cells], layout)


def _get_periods(view: ResultView, period: str | None) -> Grouping:
    if view.dates is None or view.periods is None:
        raise InputError("The documents have no dates. Fit with dates=, or name the corpus's date column.")
    return group_by_period(view.dates[view.row_indices], period) if period else view.periods


def _build_bar_trace(grouping: Grouping, name: str, counts: IntArray, marker: PlotlySpec) -> PlotlySpec:
    return {
        "type": "bar",
        "name": escape_text(name, 36),
        "x": grouping.names,
        "y": counts.tolist(),
        "marker": marker,
        "hovertemplate": escape_text(name) + "<br>%{x}: %{y:,}<extra></extra>",
    }


def _build_share_heat_map(
    view: ResultView, counts: IntArray, order: IntArray
) -> tuple[PlotlySpec, PlotlySpec]:
    """Return a heat map trace and layout of `counts[order]` divided by the column totals of `counts`."""
    labels, totals = list(view.labels.values()), counts.sum(axis=0)
    shares = counts[order] / np.maximum(totals, 1)
    cells = {
        "type": "heatmap",
        "z": shares.tolist(),
        "customdata": counts[order].tolist(),
        "zmin": 0,
        "zmax": float(shares[:, totals >= min(MIN_GROUP_SIZE, int(totals.max()))].max()),
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"tickformat": ".0%"},
        "hovertemplate": "%{y}<br>%{x}: %{z:.1%}, %{customdata:,} documents<extra></extra>",
    }
    if len(totals) <= 8:
        cells["texttemplate"] = "%{z:.0%}"
    return cells, build_row_layout([labels[index] for index in order], 18 if len(order) > 15 else 26, 90)
