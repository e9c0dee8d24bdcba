"""The tables of a fit result that users see."""

from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from sematopic.metrics.topic_similarity import TOP_TERMS, compute_jaccard
from sematopic.schema.cluster_model import TermRanking
from sematopic.schema.fit_result import FitResult, count_labels
from sematopic.schema.hierarchy import TopicAssignments
from sematopic.schema.lineage import TopicChange
from sematopic.utils.array_types import FloatArray, IntArray


def build_clusters_table(result: FitResult) -> pd.DataFrame:
    """Return one row per cluster, sorted by id."""
    hierarchy = result.corpus.hierarchy
    models, topic_clusters = [cluster.model for cluster in hierarchy.clusters], hierarchy.topic_clusters[:-1]
    labels = list(result.cluster_labels)
    for topic, cluster_index in zip(result.id_map.topics.tolist(), topic_clusters, strict=True):
        if len(models[cluster_index].rankings) == 1:
            labels[cluster_index] = result.edits.rename.get(topic, labels[cluster_index])
    rankings = [model.cluster_terms for model in models]
    columns = {
        "cluster": result.id_map.clusters,
        "label": labels,
        "size": np.bincount(topic_clusters, result.corpus.sizes).astype(np.int64),
        **_build_term_columns(rankings),
        "k": [len(model.rankings) for model in models],
        "alpha": [model.alpha for model in models],
        "beta": [model.beta for model in models],
        "c_v": result.scores.cluster_c_v,
        "description": _get_descriptions(result, "cluster", rankings),
    }
    return pd.DataFrame(columns).sort_values("cluster", ignore_index=True)


def build_topics_table(result: FitResult) -> pd.DataFrame:
    """Return one row per topic, sorted by id."""
    corpus, hierarchy, topic_ids = result.corpus, result.corpus.hierarchy, result.id_map.topics
    topic_clusters, stability = hierarchy.topic_clusters[:-1], _compute_topic_stability(result)
    is_seeded = np.array([cluster.seed_name is not None for cluster in hierarchy.clusters])[topic_clusters]
    is_named = np.isin(topic_ids, list(result.edits.rename)) | is_seeded
    columns = {
        "topic": topic_ids,
        "cluster": result.id_map.clusters[topic_clusters],
        "label": list(result.get_topic_labels().values()),
        "label_source": np.where(is_named, "user", "model" if result.settings.labels.model else "terms"),
        "size": corpus.sizes,
        **_build_term_columns(hierarchy.rankings),
        "c_v": result.scores.c_v,
        "npmi": result.scores.npmi,
        "semantic_cv": result.scores.semantic_cv,
        "stability": stability,
        "fragile": stability < result.settings.topics.fragile_below,
        "hidden": np.isin(topic_ids, result.edits.hide),
        "outliers": count_labels(corpus.input_topics[corpus.input_outliers], len(topic_ids)),
        "description": _get_descriptions(result, "topic", hierarchy.rankings),
    }
    return pd.DataFrame(columns).sort_values("topic", ignore_index=True)


def build_subtopics_table(result: FitResult) -> pd.DataFrame:
    """Return one row per subtopic, sorted by id."""
    hierarchy = result.corpus.hierarchy
    parent_topics, rankings = hierarchy.subtopics.parent_topics, list(hierarchy.subtopics.rankings)
    topic_ids = result.id_map.topics[parent_topics]
    columns = {
        "subtopic": result.id_map.subtopics,
        "topic": topic_ids,
        "cluster": result.id_map.clusters[hierarchy.topic_clusters[parent_topics]],
        "label": list(result.get_subtopic_labels().values()),
        "description": _get_descriptions(result, "subtopic", rankings),
        "size": result.corpus.subtopic_sizes,
        **_build_term_columns(rankings),
        "stability": _compute_topic_stability(result)[parent_topics] * hierarchy.subtopics.reproducibility,
        "hidden": np.isin(topic_ids, result.edits.hide)
        | np.isin(result.id_map.subtopics, result.edits.subtopics.hide),
    }
    return pd.DataFrame(columns).sort_values("subtopic", ignore_index=True)


def build_assignments_table(
    result: FitResult, assignments: TopicAssignments, indices: IntArray
) -> pd.DataFrame:
    """Return one row per entry of `indices`: an index into `assignments`, or -1 for an unusable text."""
    topics = np.append(assignments.topics, -1)[indices]
    columns = {
        "cluster": np.append(result.id_map.clusters, -1)[result.corpus.hierarchy.topic_clusters[topics]],
        "topic": np.append(result.id_map.topics, -1)[topics],
        "subtopic": np.append(result.id_map.subtopics, -1)[np.append(assignments.subtopics, -1)[indices]],
        "probability": np.append(assignments.probabilities, 0)[indices],
        "outlier": np.append(assignments.outliers, False)[indices],
        "typicality": np.append(assignments.typicality, 0)[indices],
    }
    return pd.DataFrame(columns)


def build_documents_table(result: FitResult) -> pd.DataFrame:
    """Return one row per input, in input order."""
    table = build_assignments_table(result, result.corpus.assignments, result.corpus.inverse_indices)
    table.insert(0, "id", list(result.corpus.ids))
    return table if result.dates is None else table.assign(date=result.dates)


def build_trials_table(result: FitResult) -> pd.DataFrame:
    """Return one row per LDA trial that divides a cluster into topics."""
    clusters, frames = result.corpus.hierarchy.clusters, []
    for index in np.argsort(result.id_map.clusters):
        columns = {"cluster": result.id_map.clusters[index], **clusters[index].model.trials.build_columns()}
        frames.append(pd.DataFrame(columns).assign(carried=clusters[index].carried))
    return pd.concat(frames, ignore_index=True).astype({"revision": "Int64"})


def build_subtopic_trials_table(result: FitResult) -> pd.DataFrame:
    """Return one row per LDA trial that divides a topic into subtopics."""
    hierarchy, id_map = result.corpus.hierarchy, result.id_map
    if not hierarchy.subtopics.models:
        table = build_trials_table(result).head(0)
        table.insert(1, "topic", table["cluster"])
        return table
    frames = []
    for index in np.argsort(id_map.topics):
        trials = hierarchy.subtopics.models[index].trials
        ids = {"cluster": id_map.clusters[hierarchy.topic_clusters[index]], "topic": id_map.topics[index]}
        frames.append(
            pd.DataFrame(ids | trials.build_columns()).assign(carried=trials.revision != result.revision)
        )
    return pd.concat(frames, ignore_index=True).astype({"revision": "Int64"})


def build_changes_table(changes: tuple[TopicChange, ...], labels: dict[int, str]) -> pd.DataFrame:
    """Return one row per entry of `changes`, with its label from `labels`."""
    column_names = [field.name for field in fields(TopicChange)]
    table = pd.DataFrame([asdict(change) for change in changes], columns=column_names)
    for name in ("related", "terms_gained", "terms_lost", "examples"):
        table[name] = table[name].map(list)
    table.insert(3, "label", table["topic"].map(labels))
    table.insert(6, "size_change", table["size"] - table["size_before"])
    # An empty table has no rows to infer its dtypes from.
    integer_dtypes = dict.fromkeys(("topic", "size_before", "size", "size_change"), "int64")
    return table.astype(
        integer_dtypes | {"event": "str", "label": "str", "size_significant": "bool", "shift": "float64"}
    )


def build_latest_changes_table(result: FitResult) -> pd.DataFrame:
    """Return the changes of the topics since the parent revision; no rows for a first revision."""
    revision = result.history[-1]
    labels = {change.topic: label for change, label in zip(revision.changes, revision.labels, strict=True)}
    changes = revision.changes if result.revision > 1 else ()
    return build_changes_table(changes, labels | result.get_topic_labels())


def build_subtopic_changes_table(result: FitResult) -> pd.DataFrame:
    """Return the changes of the subtopics since the parent revision; no rows for a first revision."""
    revision = result.history[-1]
    labels = dict(
        zip((change.topic for change in revision.subtopic_changes), revision.subtopic_labels, strict=True)
    )
    changes = revision.subtopic_changes if result.revision > 1 else ()
    table = build_changes_table(changes, labels | result.get_subtopic_labels())
    return table.rename(columns={"topic": "subtopic"})


def build_history_table(result: FitResult) -> pd.DataFrame:
    """Return one row per topic and revision."""
    rows = [
        (number, change.topic, label, change.size, change.event, list(change.related))
        for number, revision in enumerate(result.history, 1)
        for change, label in zip(revision.changes, revision.labels, strict=True)
    ]
    return pd.DataFrame(rows, columns=["revision", "topic", "label", "size", "event", "related"])


def build_flows_table(result: FitResult) -> pd.DataFrame:
    """Return one row per pair of topics of consecutive revisions that share documents."""
    links = [
        np.insert(revision.flows, 0, number, axis=1) for number, revision in enumerate(result.history, 1)
    ]
    return pd.DataFrame(np.vstack(links), columns=["revision", "source", "target", "documents"])


def compute_metrics(result: FitResult) -> dict[str, float]:
    """Return the counts and mean scores of `metrics_`."""
    topics, corpus = build_topics_table(result), result.corpus
    top_terms = [term for terms in topics["terms"] for term in terms[:TOP_TERMS]]
    continuing = topics[
        topics["topic"].isin([change.topic for change in result.history[-1].changes if change.size_before])
    ]

    def average_by_size(column: str, table: pd.DataFrame) -> float:
        return float(np.average(table[column], weights=table["size"] if table["size"].any() else None))

    return {
        "documents": len(corpus.inverse_indices),
        "clusters": len(corpus.hierarchy.clusters),
        "topics": len(topics),
        "subtopics": len(result.id_map.subtopics),
        "trials": sum(len(cluster.model.trials.k) for cluster in corpus.hierarchy.clusters),
        "subtopic_trials": sum(len(model.trials.k) for model in corpus.hierarchy.subtopics.models),
        "c_v": float(topics["c_v"].mean()),
        "c_v_by_size": average_by_size("c_v", topics),
        "npmi_by_size": average_by_size("npmi", topics),
        "diversity": len(set(top_terms)) / max(len(top_terms), 1),
        "outlier_share": float(corpus.input_outliers[corpus.inverse_indices >= 0].mean()),
        "stability": average_by_size("stability", topics),
        "stability_continuing": average_by_size(
            "stability", continuing if continuing["size"].any() else topics
        ),
    }


def _build_term_columns(rankings: list[TermRanking]) -> dict[str, list[list[str]] | list[list[float]]]:
    return {
        "terms": [list(ranking.terms) for ranking in rankings],
        "weights": [ranking.weights.tolist() for ranking in rankings],
    }


def _get_descriptions(result: FitResult, level: str, rankings: list[TermRanking]) -> list[str]:
    """Return the stored descriptions of a level. A model of format 1 has none, and gets its top terms."""
    if level in result.descriptions:
        return list(result.descriptions[level])
    return [f"Documents that mention {', '.join(ranking.terms[:4])}." for ranking in rankings]


def _compute_topic_stability(result: FitResult) -> FloatArray:
    """Return sqrt(cluster reproducibility * Jaccard of resampled top terms) * topic reproducibility."""
    scores = []
    for cluster in result.corpus.hierarchy.clusters:
        model = cluster.model
        for ranking, reproducibility in zip(model.rankings, model.reproducibility, strict=True):
            jaccard = max(compute_jaccard(ranking.terms, other.terms) for other in model.resampled_rankings)
            scores.append(np.sqrt(cluster.reproducibility * jaccard) * reproducibility)
    return np.array(scores)
