"""Messages about requests that the corpus does not support."""

import numpy as np

from sematopic.config.model import Settings
from sematopic.schema.hierarchy import ClusterHierarchy

_MIN_REPRODUCIBILITY = 0.5


def describe_unsupported_topics(hierarchy: ClusterHierarchy, settings: Settings) -> tuple[str, ...]:
    """Return a message if `topics.count` asks for more topics than the corpus supports.

    That is the case if fewer topics were found, or if the count exceeds the number of subtopics that the
    corpus could hold and resamples reproduce: a topic needs 4 documents and a mean Jaccard index of 0.5.
    """
    requested, found = settings.topics.count, len(hierarchy.rankings)
    if requested is None:
        return ()
    document_count = len(hierarchy.sample_indices)
    sizes = np.bincount(hierarchy.sample_topics + 1, minlength=found + 1)[1:]
    reproducibility = np.concatenate([cluster.model.reproducibility for cluster in hierarchy.clusters])
    weak_count = np.count_nonzero((sizes < 4) | (reproducibility < _MIN_REPRODUCIBILITY))
    if found >= requested and weak_count <= found // 4:
        return ()
    findings = [f"only {found} were found"] if found < requested else []
    if weak_count:
        findings.append(f"{weak_count} of the {found} have under 4 documents or do not recur in resamples")
    return (
        f"topics.count={requested} asks for more topics than {document_count} distinct documents support: "
        f"{', and '.join(findings)}. Lower topics.count, or unset it and use the subtopics for finer groups.",
    )
