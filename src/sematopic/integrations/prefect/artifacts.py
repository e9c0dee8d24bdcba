"""Markdown summaries of flow runs, which Prefect's UI displays as artifacts."""

import pandas as pd
from prefect.artifacts import create_markdown_artifact

from sematopic.integrations.markdown import escape_markdown, render_table
from sematopic.integrations.prefect.monitor import TaskMonitor
from sematopic.workspace.history import RevisionMetadata

_MAX_TOPIC_COUNT = 50
_MAX_TERM_COUNT = 6


def create_revision_summary(revision: RevisionMetadata, topics: pd.DataFrame, monitor: TaskMonitor) -> None:
    """Create the artifact `sematopic-summary`: the gate's verdict, the largest topics, the time by stage."""
    reasons = revision.rejection_reasons
    verdict = " ".join(["Held back.", *reasons]) if reasons else "Passed the gate."
    largest_topics = topics[~topics["hidden"]].nlargest(_MAX_TOPIC_COUNT, "size").to_dict("records")
    rows = [
        (
            row["topic"],
            row["label"],
            row["size"],
            f"{row['c_v']:.2f}",
            ", ".join(row["terms"][:_MAX_TERM_COUNT]),
        )
        for row in largest_topics
    ]
    coherence = revision.metrics["c_v_by_size"]
    sections = [
        f"# Revision {revision.number}",
        escape_markdown(verdict),
        f"{revision.row_count:,} rows, {len(topics)} topics, coherence {coherence:.3f}.",
        render_table(["Topic", "Label", "Size", "Cv", "Terms"], rows),
    ]
    _create_summary("sematopic-summary", revision, sections, monitor)


def create_stability_summary(
    revision: RevisionMetadata, variants: pd.DataFrame, monitor: TaskMonitor
) -> None:
    """Create the artifact `sematopic-stability`: each variant's measures and the time by stage."""
    measures = variants[["variant", "reading", "jaccard", "cosine", "rbo", "match_ratio"]].round(3)
    headers = ["Variant", "Reading", "Jaccard", "Cosine", "Rank overlap", "Match ratio"]
    sections = [
        f"# Stability of revision {revision.number}",
        render_table(headers, measures.itertuples(index=False)),
    ]
    _create_summary("sematopic-stability", revision, sections, monitor)


def _create_summary(key: str, revision: RevisionMetadata, sections: list[str], monitor: TaskMonitor) -> None:
    stages = [
        (stage, count, monitor.cache_hit_counts[stage], f"{monitor.seconds.get(stage, 0):.1f}")
        for stage, count in monitor.task_counts.items()
    ]
    markdown = "\n\n".join([*sections, render_table(["Stage", "Tasks", "From the cache", "Seconds"], stages)])
    # `sematopic gc` finds a revision's artifacts by the uid in their description.
    create_markdown_artifact(markdown, key=key, description=f"Revision {revision.number}, uid {revision.uid}")
