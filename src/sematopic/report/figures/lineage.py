"""Topics through the revisions, as a flow diagram with one row per topic."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sematopic.corpus.context import format_count
from sematopic.report.figures.style import (
    Chart,
    PlotlySpec,
    build_named_axis,
    escape_text,
    get_topic_color,
    round_values,
)
from sematopic.results.view import ResultView

MAX_TOPIC_COUNT = 40
MAX_REVISION_COUNT = 8
# In pixels.
MAX_BAR_HEIGHT, MIN_ROW_HEIGHT = 40, 20
# A flow between two topics is drawn if it is at least this share of the smaller topic.
MIN_FLOW_SHARE = 0.2
BAR_HALF_WIDTH = 0.015  # in revisions
_CURVE_STEPS = np.linspace(0, 1, 13)
_SMOOTHSTEP = _CURVE_STEPS**2 * (3 - 2 * _CURVE_STEPS)

Node = Mapping[Any, Any]  # a row of history_, with the `top` and `height` of its bar


def plot_lineage(view: ResultView) -> Chart:
    history = view.history[view.history["revision"] > view.history["revision"].max() - MAX_REVISION_COUNT]
    revisions, max_sizes = sorted(set(history["revision"])), history.groupby("topic")["size"].max()
    events = history[(history["event"] != "stable") & (history["revision"] > 1)]
    topic_ids = _order_topics(max_sizes, events)
    labels = dict(zip(history["topic"], "Former: " + history["label"], strict=True)) | view.labels
    scale = MAX_BAR_HEIGHT / max(max_sizes[topic_ids].max(), 1)
    row_heights = np.maximum(max_sizes[topic_ids].to_numpy() * scale + 6, MIN_ROW_HEIGHT)
    row_centers = dict(zip(topic_ids, round_values(np.cumsum(row_heights) - row_heights / 2, 1), strict=True))

    visible = history[history["topic"].isin(topic_ids) & (history["size"] > 0)]
    heights = np.maximum(visible["size"] * scale, 2)
    visible = visible.assign(
        top=visible["topic"].map(row_centers) - heights / 2, label=visible["topic"].map(labels)
    )
    nodes = visible.assign(height=heights).to_dict("records")
    bars = {
        "type": "bar",
        "meta": {"topics": visible["topic"].tolist()},
        "x": visible["revision"].tolist(),
        "y": round_values(heights, 1),
        "base": round_values(visible["top"], 1),
        "width": 2 * BAR_HALF_WIDTH,
        "marker": {"color": [get_topic_color(node["topic"]) for node in nodes], "line": {"width": 0}},
        "hovertext": [
            f"{escape_text(node['label'])}<br>{format_count(node['size'], 'document')}" for node in nodes
        ],
        "hoverinfo": "text",
    }
    annotations = [
        {
            "x": row["revision"] + BAR_HALF_WIDTH,
            "y": row_centers[row["topic"]],
            "text": row["event"],
            "xanchor": "left",
        }
        for row in events[events["topic"].isin(topic_ids)].to_dict("records")
    ]
    names, x_range = [f"Revision {key}" for key in revisions], [revisions[0] - 0.03, revisions[-1] + 0.3]
    layout = {
        "height": int(row_heights.sum()) + 60,
        "barmode": "overlay",
        "xaxis": build_named_axis(names, tickvals=revisions, side="top", range=x_range),
        "yaxis": build_named_axis(
            [labels[key] for key in topic_ids],
            tickvals=[*row_centers.values()],
            range=[int(row_heights.sum()), 0],
        ),
        "annotations": annotations,
    }
    caption = "A bar is a topic's size, a band the documents that it kept or passed on. Changes are on top."
    if len(max_sizes) > len(topic_ids):
        caption += f" {len(topic_ids)} of {len(max_sizes):,} topics are shown."
    return Chart("Lineage", caption, [*_build_flow_traces(view.model.flows_, nodes), bars], layout)


def _order_topics(max_sizes: pd.Series, events: pd.DataFrame) -> list[int]:
    """Return the ids of changed topics, each followed by its related topics, then the others by size."""
    related_topics = events.groupby("topic")["related"].sum().to_dict()
    ranked = sorted(max_sizes.index, key=lambda topic: (topic not in related_topics, -max_sizes[topic]))
    grouped_topics = (relative for topic in ranked for relative in (topic, *related_topics.get(topic, ())))
    return [topic for topic in dict.fromkeys(grouped_topics) if topic in max_sizes.index][:MAX_TOPIC_COUNT]


def _build_flow_traces(flows: pd.DataFrame, nodes: Sequence[Node]) -> Iterator[PlotlySpec]:
    # Outflow includes new documents and can exceed the source's size, so each end has its own scale.
    outflow = flows.groupby(["revision", "source"])["documents"].transform("sum")
    node_by_key = {(node["revision"], node["topic"]): node for node in nodes}
    links = [
        (node_by_key[start], node_by_key[end], flow["documents"], flow["outflow"])
        for flow in flows.assign(outflow=outflow).to_dict("records")
        if (start := (flow["revision"] - 1, flow["source"])) in node_by_key
        and (end := (flow["revision"], flow["target"])) in node_by_key
    ]
    outflow_offsets = {id(node): node["top"] for node in nodes}
    inflow_offsets = dict(outflow_offsets)
    for source, target, documents, total in sorted(links, key=lambda link: (link[0]["top"], link[1]["top"])):
        if documents < MIN_FLOW_SHARE * min(source["size"], target["size"]):
            continue
        tops = np.array([outflow_offsets[id(source)], inflow_offsets[id(target)]])
        bottoms = tops + documents * np.array([source["height"] / total, target["height"] / target["size"]])
        outflow_offsets[id(source)], inflow_offsets[id(target)] = bottoms
        x = source["revision"] + BAR_HALF_WIDTH + _CURVE_STEPS * (1 - 2 * BAR_HALF_WIDTH)
        upper, lower = (start + (end - start) * _SMOOTHSTEP for start, end in (tops, bottoms))
        route = " → ".join(dict.fromkeys((escape_text(source["label"]), escape_text(target["label"]))))
        yield {
            "type": "scatter",
            "mode": "none",
            "x": round_values([*x, *x[::-1]]),
            "y": round_values([*upper, *lower[::-1]], 1),
            "fill": "toself",
            "fillcolor": get_topic_color(source["topic"]),
            "opacity": 0.4,
            "hoveron": "fills",
            "hoverinfo": "text",
            "text": f"{route}<br>{format_count(documents, 'document')}",
        }
