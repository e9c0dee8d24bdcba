"""The figure of a cluster's trials: coherence and objective against K, α and β."""

from itertools import product

import numpy as np
import pandas as pd

from sematopic.corpus.context import format_count
from sematopic.errors import InputError
from sematopic.report.figures.style import ACCENT_COLOR, MUTED_COLOR, PALETTE, Chart, PlotlySpec, round_values
from sematopic.results.view import ResultView
from sematopic.schema.edits import LevelEdits

# Column of trials_ -> (axis title, axis domain as fractions of the figure).
PARAMETERS = {
    "k": ("K, the number of topics", [0, 0.4]),
    "alpha": ("α", [0.45, 0.7]),
    "beta": ("β", [0.75, 1]),
}
SCORES = {"c_v": ("Coherence (c_v)", [0.48, 1]), "objective": ("Objective", [0, 0.4])}
_NO_TRIALS = pd.DataFrame(columns=[*PARAMETERS, *SCORES, "selected"])

_HOVER = {
    "hovertemplate": "%{y} at K %{customdata[0]}, α %{customdata[1]}, β %{customdata[2]}<extra></extra>"
}
ALL_TRIALS_STYLE: PlotlySpec = {
    "mode": "markers",
    "marker": {"color": MUTED_COLOR, "size": 6},
    "hoverinfo": "skip",
}
BEST_TRIALS_STYLE: PlotlySpec = {
    "name": "Best",
    "mode": "lines+markers",
    "line": {"color": ACCENT_COLOR, "width": 1.5},
    **_HOVER,
}
SELECTED_TRIAL_STYLE: PlotlySpec = {
    "name": "Selected",
    "marker": {"color": PALETTE[6], "size": 15, "symbol": "star"},
    **_HOVER,
}


def plot_trials(
    view: ResultView, cluster: int | None = None, dots: int = 1000, topic: int | None = None
) -> Chart:
    """Plot the trials that split `cluster` (by default the largest) into topics, or `topic` into subtopics.

    Beyond `dots` trials, an even sample is drawn.
    """
    edits = view.model.result_.edits
    if topic is not None:
        view.get_topic_index(topic)
        subtopics = view.model.subtopics_
        part_ids = subtopics.loc[subtopics["topic"] == topic, "subtopic"].tolist()
        trials, group = view.subtopic_trials.get(topic, _NO_TRIALS), view.topic_records[topic]
        caption = _describe_trials(trials, part_ids, edits.subtopics, "subtopic", None)
    else:
        cluster = next(iter(view.clusters)) if cluster is None else cluster
        if cluster not in view.clusters:
            raise InputError(f"There is no cluster {cluster!r} to plot. Pass an id from clusters_.")
        topics = view.model.topics_
        part_ids = topics.loc[topics["cluster"] == cluster, "topic"].tolist()
        trials, group = view.trials.get(cluster, _NO_TRIALS), view.clusters[cluster]
        caption = _describe_trials(trials, part_ids, edits, "topic", group["c_v"])
    return Chart(
        f"Coherence of the trials for “{group['label']}”", caption, *_build_trial_panels(trials, dots)
    )


def _build_trial_panels(trials: pd.DataFrame, dots: int) -> tuple[list[PlotlySpec], PlotlySpec]:
    """Return the traces and layout of a grid with a row per score and a column per parameter."""
    values = np.column_stack([trials[name].to_numpy(dtype=float) for name in (*PARAMETERS, *SCORES)])
    selected, values = (
        values[trials["selected"].to_numpy(dtype=bool)],
        values[np.isfinite(values).all(axis=1)],
    )
    # The panels of α and β are omitted if all trials have the same priors.
    priors_varied = len(np.unique(values[:, 1:3], axis=0)) > 1
    panels = list(PARAMETERS.values()) if priors_varied else [(PARAMETERS["k"][0], [0, 1])]
    traces: list[PlotlySpec] = []
    layout: PlotlySpec = {"height": 440}
    for (row, (score, heights)), (column, (parameter, widths)) in product(
        enumerate(SCORES.values()), enumerate(panels)
    ):
        ranked = values[np.argsort(-values[:, 3 + row], kind="stable")]
        distinct_values, best_indices = np.unique(ranked[:, column], return_index=True)
        x, y = str(column + 1 if column else ""), str(row + 1 if row else "")
        sample = ranked[:: -(-len(ranked) // dots) or 1]
        for rows, style in (
            (sample, ALL_TRIALS_STYLE),
            (ranked[best_indices], BEST_TRIALS_STYLE),
            (selected, SELECTED_TRIAL_STYLE),
        ):
            coordinates = {
                "x": round_values(rows[:, column], 5),
                "y": round_values(rows[:, 3 + row]),
                "xaxis": f"x{x}",
                "yaxis": f"y{y}",
            }
            traces.append(
                coordinates
                | style
                | ({} if style is ALL_TRIALS_STYLE else {"customdata": round_values(rows[:, :3], 5)})
            )
        ticks = (
            {"tickvals": distinct_values.tolist()} if len(distinct_values) <= (2 if column else 12) else {}
        )
        layout[f"xaxis{x}"] = {"domain": widths, "title": {"text": parameter}, "anchor": "y2"} | ticks
        layout[f"yaxis{y}"] = {"domain": heights, "title": {"text": score}}
    return traces, layout


def _describe_trials(
    trials: pd.DataFrame, part_ids: list[int], edits: LevelEdits, level: str, current_c_v: float | None
) -> str:
    """Return the caption: when the trials ran, why one was selected, and whether its scores are current.

    `part_ids` are the ids of the groups at `level` that the searched group has now.
    """
    sentences = [f"{format_count(len(trials), 'trial')}. The line follows the best trial at each value."]
    if not set(part_ids).isdisjoint(edits.restructured_ids):
        sentences.append(f"A user's merge or split set the number of {level}s, not the objective.")
    for position in np.flatnonzero(trials["selected"])[:1]:
        trial = trials.iloc[position]
        selection = (
            f"K = {trial['k']:g}, α = {trial['alpha']:g}, β = {trial['beta']:g}, c_v = {trial['c_v']:.2f}"
        )
        if trial["carried"] or trial["k"] != len(part_ids):
            revision = trial["revision"]
            when = "an earlier revision" if pd.isna(revision) else f"revision {revision:.0f}"
            score = "" if current_c_v is None else f" and c_v = {current_c_v:.2f}"
            sentences += [
                f"The trials ran in {when}, and their scores are from then. The star marks {selection}.",
                f"The group now has {format_count(len(part_ids), level)}{score}.",
            ]
        else:
            sentences.append(f"The trials ran in this revision. The star marks {selection}.")
            sentences.append(trial["reason"])
    return " ".join(sentences).rstrip()
