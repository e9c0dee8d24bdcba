"""The tables and plotly figures of the report's Model view."""

from dataclasses import dataclass, field
from typing import Any

from sematopic.report.figures import stability, terms
from sematopic.report.figures.lineage import plot_lineage
from sematopic.report.figures.style import Chart, build_theme
from sematopic.report.figures.trials import plot_trials
from sematopic.results.view import ResultView

# These limits bound the size of the figures, whatever the corpus.
MAX_TOPICS_WITH_FIGURES = 300
MAX_TRIAL_FIGURES = 150
MAX_TRIAL_MARKERS = 3000
MAX_SUBTOPIC_TRIAL_MARKERS = 30
MAX_COMPARISONS = 12
MAX_LISTED_REVISIONS = 8


@dataclass
class Diagnostics:
    """Figures by key, and the choices that select them."""

    figures: dict[str, Chart] = field(default_factory=dict)
    comparisons: list[str] = field(default_factory=list)  # keys "jaccard:NAME" and "cosine:NAME"
    trial_clusters: dict[int, str] = field(default_factory=dict)  # id -> label; keys "trials:ID"
    revisions: list[dict[str, Any]] = field(default_factory=list)  # the lineage as text, latest first

    def serialize_figures(self) -> dict[str, Any]:
        """Return the `figures` block."""
        return {
            "themes": {"light": build_theme(False), "dark": build_theme(True)},
            "figures": {key: vars(chart) for key, chart in self.figures.items()},
        }


def build_diagnostics(view: ResultView) -> Diagnostics:
    """Build the figures of the Model view and of each topic's details."""
    diagnostics = Diagnostics()
    if not view.labels:
        return diagnostics
    figures = diagnostics.figures
    figures["graph"] = terms.plot_term_graph(view)
    figures["rank_overlap"] = stability.plot_rank_overlap(view)
    # The model's own resample keeps the clusters, so its match ratio is close to 1 for any topics.
    if len(view.comparisons) > 1:
        figures["match_ratio"] = stability.plot_match_ratio(view)
    if view.history["revision"].nunique() > 1:
        figures["lineage"] = plot_lineage(view)
        diagnostics.revisions = _list_revisions(view)

    diagnostics.comparisons = list(view.comparisons)[:MAX_COMPARISONS]
    for name in diagnostics.comparisons:
        for measure in stability.MEASURES:
            figures[f"{measure}:{name}"] = stability.plot_heat_map(measure, view, name)

    clusters = [cluster for cluster in view.clusters if cluster in view.trials]
    clusters = sorted(clusters, key=lambda cluster: view.clusters[cluster]["k"] == 1)[:MAX_TRIAL_FIGURES]
    for cluster in clusters:
        diagnostics.trial_clusters[cluster] = view.clusters[cluster]["label"]
        figures[f"trials:{cluster}"] = plot_trials(
            view, cluster, min(MAX_TRIAL_MARKERS // len(clusters), 300)
        )

    compared_topics = set(view.model.stability_.topics.tolist())
    for topic in list(view.labels)[:MAX_TOPICS_WITH_FIGURES]:
        if len(view.labels) > 1:
            figures[f"graph:{topic}"] = terms.plot_term_graph(view, topic)
        if len(view.subtopic_trials.get(topic, ())) > 1:
            figures[f"subtopic_trials:{topic}"] = plot_trials(
                view, dots=MAX_SUBTOPIC_TRIAL_MARKERS, topic=topic
            )
        if topic in compared_topics:
            figures[f"term_shift:{topic}"] = stability.plot_term_shift(view, topic)
    return diagnostics


def _list_revisions(view: ResultView) -> list[dict[str, Any]]:
    revisions = [
        {
            "number": rows["revision"].iloc[0],
            "topic_count": int((rows["size"] > 0).sum()),
            "events": rows[(rows["event"] != "stable") & (rows["revision"] > 1)].to_dict("records"),
        }
        for _, rows in view.history.groupby("revision")
    ]
    return revisions[::-1][:MAX_LISTED_REVISIONS]
