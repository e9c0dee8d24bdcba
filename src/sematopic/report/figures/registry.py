"""The report's figures as plotly Figures, for notebooks."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from sematopic.errors import InputError
from sematopic.metrics.topic_similarity import Comparison
from sematopic.report.figures import breakdown, stability, terms
from sematopic.report.figures.document_map import plot_document_map
from sematopic.report.figures.lineage import plot_lineage
from sematopic.report.figures.style import Chart, build_theme, escape_text, wrap_text
from sematopic.report.figures.trials import plot_trials
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.results.view import ResultView

FIGURES: dict[str, Callable[..., Chart]] = {
    "map": plot_document_map,
    "terms": terms.plot_term_weights,
    "graph": terms.plot_term_graph,
    "coherence": plot_trials,
    "jaccard": partial(stability.plot_heat_map, "jaccard"),
    "cosine": partial(stability.plot_heat_map, "cosine"),
    "match_ratio": stability.plot_match_ratio,
    "rank_overlap": stability.plot_rank_overlap,
    "term_shift": stability.plot_term_shift,
    "lineage": plot_lineage,
    "periods": breakdown.plot_period_counts,
    "trends": breakdown.plot_period_shares,
    "column": breakdown.plot_column_shares,
}


def build_figure(
    model: FittedAttributes,
    name: str,
    *,
    table: pd.DataFrame | None = None,
    texts: bool = True,
    fragile: bool = True,
    comparisons: Mapping[str, Comparison] = {},
    dark: bool = False,
    **options: Any,
) -> go.Figure:
    """Return the figure `name` of FIGURES. `table` is the corpus; `options` go to the figure's function."""
    if name not in FIGURES:
        raise InputError(f"There is no figure {name!r}. Choose from {', '.join(FIGURES)}.")
    view = ResultView(model, table, include_text=texts, include_fragile=fragile, comparisons=comparisons)
    if not view.labels:
        raise InputError(
            "Cannot plot: every topic is hidden or fragile. Unhide a topic or pass fragile=True."
        )
    figure_signature = signature(FIGURES[name])
    try:
        figure_signature.bind(view, **options)
    except TypeError as error:
        option_names = ", ".join(list(figure_signature.parameters)[1:]) or "none"
        raise InputError(f"Cannot plot {name!r}: {error}. Its options are: {option_names}.") from None
    chart = FIGURES[name](view, **options)
    caption = wrap_text(chart.caption, 120)
    title_height = 70 + 16 * caption.count("<br>")
    title = {
        "text": escape_text(chart.title, 100),
        "subtitle": {"text": caption},
        "x": 0.01,
        "y": 1,
        "yanchor": "top",
    }
    common_layout = {
        "title": title | {"pad": {"t": 16}},
        "template": build_theme(dark),
        "height": chart.layout["height"] + title_height,
    }
    return go.Figure(chart.data, chart.layout | common_layout | {"margin": {"t": title_height + 24}})
