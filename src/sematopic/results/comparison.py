"""The changes between any two revisions of a model."""

import pandas as pd

from sematopic.incremental.lineage import RevisionGroups, detect_changes
from sematopic.incremental.topic_matching import is_same_embedding_space
from sematopic.incremental.transitions import count_transitions
from sematopic.results.tables import build_changes_table
from sematopic.schema.edits import Level
from sematopic.schema.encoder_spec import is_same_encoder
from sematopic.schema.fit_result import FitResult


def compare_results(before: FitResult, after: FitResult, level: Level = "topic") -> pd.DataFrame:
    """Return a table like `changes_` for two revisions of one lineage, which need not be consecutive."""
    comparable = is_same_encoder(before.encoder, after.encoder) and is_same_embedding_space(
        before.corpus, after.corpus.digests, after.corpus.quantized_embeddings
    )
    changes = detect_changes(
        RevisionGroups(before.corpus, before.id_map, level),
        RevisionGroups(after.corpus, after.id_map, level),
        count_transitions(before.corpus, after.corpus, comparable, after.settings)[level],
        comparable,
    )
    if level == "topic":
        return build_changes_table(changes, before.get_topic_labels() | after.get_topic_labels())
    table = build_changes_table(changes, before.get_subtopic_labels() | after.get_subtopic_labels())
    return table.rename(columns={"topic": "subtopic"})
