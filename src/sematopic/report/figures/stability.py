"""The paper's stability figures: agreement between this fit's topics and those of other fits."""

import numpy as np
import pandas as pd

from sematopic.corpus.context import format_count
from sematopic.errors import InputError
from sematopic.metrics.topic_similarity import TAU, Comparison
from sematopic.report.figures.style import (
    ACCENT_COLOR,
    MUTED_COLOR,
    Chart,
    build_row_layout,
    escape_text,
    get_topic_color,
    round_values,
)
from sematopic.results.view import ResultView

MAX_HEAT_MAP_TOPICS = 60
MEASURES = {
    "jaccard": ("Jaccard similarity", "the top ten terms"),
    "cosine": ("Cosine similarity", "the whole term distributions"),
}


def plot_heat_map(measure: str, view: ResultView, comparison: str | None = None) -> Chart:
    """Plot `measure` between both fits' topics, with columns ordered to put best matches on the diagonal."""
    selected = _get_comparison(view, comparison)
    row_by_topic = {topic: row for row, topic in enumerate(selected.topics.tolist())}
    topics = [topic for topic in view.order_by_cluster(MAX_HEAT_MAP_TOPICS) if topic in row_by_topic]
    matrix = getattr(selected, measure)[[row_by_topic[topic] for topic in topics]]
    columns = list(dict.fromkeys(matrix.argmax(axis=1).tolist()))
    if len(topics) == len(row_by_topic):
        columns += [column for column in range(matrix.shape[1]) if column not in columns][
            :MAX_HEAT_MAP_TOPICS
        ]
    cells = {
        "type": "heatmap",
        "z": round_values(matrix[:, columns], 2),
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "hovertemplate": "%{y}<br>%{z}<extra></extra>",
    }
    layout = build_row_layout([view.labels[topic] for topic in topics], 15 if len(topics) > 20 else 24, 110)
    layout["xaxis"] = {
        "title": {"text": "Topics of the other fit"},
        "showticklabels": False,
        "showgrid": False,
    }
    title, subject = MEASURES[measure]
    caption = f"Compares {subject}. One strong cell in a row, on the diagonal, is a topic that came back."
    return Chart(title, caption + view.describe_limit(MAX_HEAT_MAP_TOPICS), [cells], layout)


def plot_match_ratio(view: ResultView) -> Chart:
    ratios = _concatenate_agreement(view).groupby("cluster")["matched"].mean()
    clusters = sorted(
        (cluster for cluster in view.clusters if cluster in ratios.index), key=ratios.__getitem__
    )
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": round_values(ratios[clusters]),
        "marker": {"color": ACCENT_COLOR},
        "texttemplate": "%{x:.0%}",
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "x+y",
    }
    layout = build_row_layout([view.clusters[cluster]["label"] for cluster in clusters], 20, 50)
    layout["xaxis"] = {"range": [0, 1.3], "visible": False, "fixedrange": True}
    caption = (
        f"The share of a cluster's topics found again (Jaccard or cosine ≥ {TAU}){_describe_averaging(view)}."
    )
    return Chart("Topic match ratio", caption, [bars], layout)


def plot_rank_overlap(view: ResultView) -> Chart:
    agreement = _concatenate_agreement(view).groupby("topic")
    mean = agreement[["rbo", "probability_difference"]].mean()
    topics = mean.index.tolist()
    scatter = {
        "type": "scatter",
        "mode": "markers",
        "meta": {"topics": topics},
        "x": round_values(mean["rbo"]),
        "y": round_values(mean["probability_difference"], 6),
        "error_x": {
            "array": round_values(agreement["rbo"].max() - mean["rbo"]),
            "arrayminus": round_values(mean["rbo"] - agreement["rbo"].min()),
            "color": MUTED_COLOR,
            "width": 0,
        },
        "text": [escape_text(view.labels[topic]) for topic in topics],
        "marker": {"color": list(map(get_topic_color, topics)), "size": 9, "opacity": 0.85},
        "hovertemplate": "<b>%{text}</b><br>overlap %{x}<br>difference %{y}<extra></extra>",
    }
    layout = {
        "height": 400,
        "xaxis": {"title": {"text": "Rank-biased overlap of the top terms"}, "range": [-0.03, 1.03]},
        "yaxis": {
            "title": {"text": "Mean difference in term probability"},
            "rangemode": "tozero",
            "tickformat": "~f",
        },
    }
    caption = f"Each topic against its best match{_describe_averaging(view)}. Bottom right changed least."
    return Chart("Rank-biased overlap and term probabilities", caption, [scatter], layout)


def plot_term_shift(view: ResultView, topic: int, comparison: str | None = None) -> Chart:
    view.get_topic_index(topic)
    selected = _get_comparison(view, comparison)
    rows = np.flatnonzero(selected.topics == topic)
    if not len(rows):
        raise InputError(f"Topic {topic} is not in this comparison. Recompute it for the current model.")
    terms = selected.terms[rows[0]]
    bars = [
        {"type": "bar", "orientation": "h", "name": name, "marker": {"color": color}}
        | {"x": round_values(values[rows[0], : len(terms)], 5)}
        for name, values, color in (
            ("This fit", selected.before, get_topic_color(topic)),
            ("The other", selected.after, MUTED_COLOR),
        )
    ]
    layout = build_row_layout(terms, 24) | {
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    return Chart("Term probabilities in another fit", "Beside those of the topic's best match.", bars, layout)


def _get_comparison(view: ResultView, name: str | None) -> Comparison:
    if name is not None and name not in view.comparisons:
        raise InputError(f"There is no comparison {name!r}. Choose from {', '.join(view.comparisons)}.")
    return view.comparisons[name or next(iter(view.comparisons))]


def _select_averaged_comparisons(view: ResultView) -> list[Comparison]:
    """Return the given comparisons or, without any, the model's own resample, which is a weaker test."""
    comparisons = list(view.comparisons.values())
    return comparisons[1:] or comparisons


def _concatenate_agreement(view: ResultView) -> pd.DataFrame:
    rows = pd.concat(comparison.build_topic_table() for comparison in _select_averaged_comparisons(view))
    return rows[rows["topic"].isin(view.labels)]


def _describe_averaging(view: ResultView) -> str:
    fit_count = len(_select_averaged_comparisons(view))
    return f", averaged over {format_count(fit_count, 'fit')}" if fit_count > 1 else ""
