"""Migrations of a saved model's JSON tree from each released format to the next.

They work on plain data and spell out every stored key, so they do not depend on the current classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sematopic.persistence.serialization import serialize_record

type Tree = dict[str, Any]
type Arrays = list[NDArray[Any]]


def _rename_keys(node: Tree, **new_names: str) -> None:
    for old_name, new_name in new_names.items():
        node[new_name] = node.pop(old_name)


def _migrate_from_format_1(tree: Tree, arrays: Arrays) -> None:
    """Rename fields, and add the subtopic level with one subtopic per topic under the topic's id."""
    _rename_keys(
        tree, cleaning="cleaning_rules", findings="corpus", identity="id_map", applied="applied_edits"
    )
    _rename_keys(tree["cleaning_rules"], repeats="boilerplate_hashes")
    _rename_keys(
        tree["lexicon"], unwanted="custom_stop_words", names="proper_names", spellings="surface_forms"
    )
    corpus = tree["corpus"]
    _rename_keys(
        corpus,
        rows="inverse_indices",
        points="quantized_embeddings",
        structure="hierarchy",
        placement="assignments",
    )
    hierarchy = corpus["hierarchy"]
    _rename_keys(
        hierarchy, anchors="sample_indices", anchor_topics="sample_topics", heads="duplicate_representatives"
    )
    for cluster in hierarchy["clusters"]:
        _rename_keys(cluster, seed="seed_name")
        _rename_keys(
            cluster["model"], words="vocabulary", whole="cluster_terms", resampled="resampled_rankings"
        )

    rankings = [ranking for cluster in hierarchy["clusters"] for ranking in cluster["model"]["rankings"]]
    hierarchy["subtopics"] = {
        "parent_topics": serialize_record(np.arange(len(rankings)), arrays),
        "sample_labels": hierarchy["sample_topics"],
        "rankings": rankings,
        "reproducibility": serialize_record(np.ones(len(rankings)), arrays),
    }
    corpus["assignments"]["subtopics"] = corpus["assignments"]["topics"]
    tree["id_map"] |= {"subtopics": tree["id_map"]["topics"], "next_subtopic": tree["id_map"]["next_topic"]}
    tree["subtopic_labels"] = tree["topic_labels"]


_MIGRATIONS: dict[int, Callable[[Tree, Arrays], None]] = {1: _migrate_from_format_1}
MODEL_FORMAT = max(_MIGRATIONS) + 1


def migrate_model(tree: Tree, arrays: Arrays, stored_format: int) -> None:
    """Convert `tree` and `arrays` in place from `stored_format` to `MODEL_FORMAT`."""
    for source_format in range(stored_format, MODEL_FORMAT):
        _MIGRATIONS[source_format](tree, arrays)
