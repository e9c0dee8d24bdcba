"""BERTopic's zero-shot topics as the baseline for seeds in `benchmarks.categories`."""

from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

from benchmarks import peers
from benchmarks.corpora import Corpus
from benchmarks.harness import run_function
from sematopic.utils.array_types import FloatArray

_DEFAULT_THRESHOLD = 0.7
_THRESHOLDS = (0.4, 0.5, 0.6, _DEFAULT_THRESHOLD, 0.8)


def measure_zero_shot(
    peer_python: Path, table: pd.DataFrame, vectors: FloatArray, examples: dict[str, list[str]]
) -> dict[str, float]:
    """Return BERTopic's macro F1 at its default similarity threshold, and at the best one in hindsight.

    `table` has the columns `id`, `text` and `label`, and `vectors` are its embeddings by `peers.ENCODER`.
    `examples` holds texts by category. The mean is over those of its categories that occur in `table`.
    """
    corpus = Corpus("zero-shot", table, vectors)
    predictions = run_function(
        peer_python.absolute(),
        peers.predict_zero_shot,
        corpus=corpus.file,
        vectors=corpus.vector_file,
        examples=examples,
        thresholds=_THRESHOLDS,
    ).result
    categories = sorted(examples.keys() & set(table["label"]))
    scores = [f1_score(table["label"], names, labels=categories, average="macro") for names in predictions]
    return {
        "BERTopic zero-shot: macro F1": scores[_THRESHOLDS.index(_DEFAULT_THRESHOLD)],
        "BERTopic zero-shot, best threshold: macro F1": max(scores),
    }
