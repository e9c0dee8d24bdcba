"""Logs a cluster: a run with every trial of its searches, and child runs for the best trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from sematopic.integrations.markdown import escape_markdown, render_table
from sematopic.integrations.mlflow.experiment import Experiment, MetricRow
from sematopic.integrations.mlflow.tags import DESCRIPTION_TAG, ROOT_RUN_TAG
from sematopic.workspace.history import RevisionMetadata

_HYPERPARAMETERS = ("k", "alpha", "beta")
_SCORES = ("c_v", "objective", "coherence", "separation", "incumbent_bonus", "moved_share")
_ALL_METRICS = (*_HYPERPARAMETERS, *_SCORES, "selected")
# Revisions of format 1 lack these columns.
_TRIAL_DEFAULTS = {"revision": None, "reason": ""}


@dataclass(frozen=True)
class ClusterLogger:
    """Logs the clusters of the last revision of `ancestry` as children of the run `root_id`."""

    experiment: Experiment
    root_id: str
    ancestry: Sequence[RevisionMetadata]
    tables: Mapping[str, pd.DataFrame]
    trial_run_count: int | Literal["all"]

    def log_clusters(self) -> None:
        trials = self.tables["trials"]
        trials = trials.assign(
            **{name: value for name, value in _TRIAL_DEFAULTS.items() if name not in trials}
        )
        subtopic_trials = self.tables.get("subtopic_trials", trials.head(0))
        for cluster in self.tables["clusters"].to_dict("records"):
            self._log_cluster(
                cluster,
                trials[trials["cluster"] == cluster["cluster"]],
                subtopic_trials[subtopic_trials["cluster"] == cluster["cluster"]],
            )

    def _log_cluster(
        self, cluster: Mapping[Any, Any], trials: pd.DataFrame, subtopic_trials: pd.DataFrame
    ) -> None:
        tags = {
            ROOT_RUN_TAG: self.root_id,
            "revision": self.ancestry[-1].number,
            "cluster": cluster["cluster"],
        }
        description = self._describe_cluster(
            cluster, [*_list_selected(trials), *_list_selected(subtopic_trials)]
        )
        own_tags = {"kind": "cluster", "label": cluster["label"], DESCRIPTION_TAG: description}
        # The revision that ran a trial has logged all its columns, so later ones log less.
        new_trials, new_subtopic_trials = (
            trials[~trials["carried"]],
            subtopic_trials[~subtopic_trials["carried"]],
        )
        trial_columns = _ALL_METRICS if len(new_trials) else (*_HYPERPARAMETERS, "c_v")
        metrics = [
            *((name, cluster[name], 0) for name in ("size", "c_v")),
            *_build_stepped_metrics("trial", trials, trial_columns),
            *_build_stepped_metrics("subtopic_trial", new_subtopic_trials, ("topic", *_ALL_METRICS)),
        ]
        with self.experiment.start_run(
            f"cluster {cluster['cluster']}", tags | own_tags, self.root_id
        ) as run_id:
            self.experiment.log_values(
                run_id, {name: cluster[name] for name in ("cluster", *_HYPERPARAMETERS)}, metrics
            )
            if len(new_trials):
                self.experiment.log_tables(run_id, {"trials": trials})
            if self.trial_run_count == "all":
                trials_with_runs = [*trials.to_dict("records"), *subtopic_trials.to_dict("records")]
            else:
                ranked = new_trials.sort_values(["selected", "objective"], ascending=False, kind="stable")
                trials_with_runs = ranked.head(self.trial_run_count).to_dict("records")
            for trial in trials_with_runs:
                self._log_trial(trial, tags, run_id)

    def _log_trial(self, trial: Mapping[Any, Any], tags: Mapping[str, object], parent_run_id: str) -> None:
        name, kind = _format_hyperparameters(trial), "trial"
        if "topic" in trial:
            name, kind = f"topic {trial['topic']}: {name}", "subtopic_trial"
        own_tags = {"kind": kind, "selected": trial["selected"], "searched_in": self._describe_origin(trial)}
        if trial["reason"]:
            own_tags[DESCRIPTION_TAG] = escape_markdown(trial["reason"])
        with self.experiment.start_run(name, {**tags, **own_tags}, parent_run_id) as run_id:
            params = {key: trial[key] for key in ("cluster", "topic", *_HYPERPARAMETERS) if key in trial}
            metrics = [(key, trial[key], 0) for key in _SCORES if pd.notna(trial.get(key))]
            self.experiment.log_values(run_id, params, metrics)

    def _describe_cluster(
        self, cluster: Mapping[Any, Any], selected_trials: Sequence[Mapping[Any, Any]]
    ) -> str:
        """Return Markdown: why each search chose its trial and when it ran, then the topics and subtopics."""
        searches = [
            (
                f"Subtopics of topic {trial['topic']}" if "topic" in trial else "Topics",
                _format_hyperparameters(trial),
                self._describe_origin(trial),
                trial["reason"],
            )
            for trial in selected_trials
        ]
        groups = [
            (f"{level} {row[level]}", row["label"], row["size"], row.get("description", ""))
            for level in ("topic", "subtopic")
            if (table := self.tables.get(f"{level}s")) is not None
            for row in table[table["cluster"] == cluster["cluster"]].to_dict("records")
        ]
        sections = [
            f"**{escape_markdown(cluster['label'])}**",
            render_table(["Search", "Selected trial", "Ran in", "Why"], searches),
            render_table(["Group", "Label", "Size", "Description"], groups),
        ]
        return "\n\n".join(sections)

    def _describe_origin(self, trial: Mapping[Any, Any]) -> str:
        """Name the revision that ran `trial`. A model counts only its ancestors, not all revisions."""
        if not trial["carried"]:
            revision = self.ancestry[-1]
        elif pd.notna(trial["revision"]) and trial["revision"] <= len(self.ancestry):
            revision = self.ancestry[int(trial["revision"]) - 1]
        else:
            return "an earlier revision"
        return f"revision {revision.number}, {revision.created:%Y-%m-%d}"


def _list_selected(trials: pd.DataFrame) -> Sequence[Mapping[Any, Any]]:
    return trials[trials["selected"]].to_dict("records")


def _format_hyperparameters(trial: Mapping[Any, Any]) -> str:
    return f"K={trial['k']} α={trial['alpha']:g} β={trial['beta']:g}"


def _build_stepped_metrics(prefix: str, trials: pd.DataFrame, columns: Sequence[str]) -> list[MetricRow]:
    """Return the metric `<prefix>_<column>` with a step per trial, for each of `columns` that has values."""
    return [
        (f"{prefix}_{column}", value, step)
        for column in columns
        if column in trials and trials[column].notna().any()
        for step, value in enumerate(trials[column])
    ]
