"""BERTopic's side of `benchmarks.alerts`. This runs in the peers' environment, which has no sematopic."""

from typing import Any

import numpy as np

from benchmarks.worker import read_texts


def merge_batches(
    corpus: str, vectors: str, baseline: list[int], trials: list[list[list[int]]]
) -> list[list[list[list[int]]]]:
    """Fit the rows `baseline`, then fit each batch of each trial and apply `merge_models`.

    Returns, by trial and batch, the rows of each topic that the merge added.
    """
    from bertopic import BERTopic
    from umap import UMAP

    texts, embeddings = read_texts(corpus), np.load(vectors)

    def fit_rows(rows: list[int]) -> Any:
        reducer = UMAP(n_components=5, min_dist=0.0, metric="cosine", random_state=0)
        return BERTopic(umap_model=reducer).fit([texts[row] for row in rows], embeddings[rows])

    initial_model, results = fit_rows(baseline), []
    for batches in trials:
        model, added_topics = initial_model, []
        for rows in batches:
            merged = BERTopic.merge_models([model, fit_rows(rows)])
            labels = np.array(merged.topics_[-len(rows) :])
            new_labels = set(labels.tolist()) - {-1, *model.topics_}
            added_topics.append([np.array(rows)[labels == label].tolist() for label in new_labels])
            model = merged
        results.append(added_topics)
    return results
