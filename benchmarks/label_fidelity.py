"""Label fidelity: the share of documents whose nearest label, by a judge encoder, is their own group's."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
import pandas as pd

from sematopic.utils.array_types import FloatArray

JUDGE_MODEL = "sentence-transformers/all-mpnet-base-v2"
_SAMPLE_SIZE, _MAX_TOKEN_COUNT, _MAX_LABEL_WORD_COUNT = 600, 96, 5

type TextEncoder = Callable[[list[str]], FloatArray]


@cache
def load_judge(model_name: str) -> TextEncoder:
    """Return a function that embeds texts as unit vectors. No scored model should use `model_name`."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(model_name)
    model.max_seq_length = _MAX_TOKEN_COUNT
    return partial(model.encode, normalize_embeddings=True)


class LabelScorer:
    """Scores labels on a sample of `table`, which has the columns `id` and `text`."""

    def __init__(self, table: pd.DataFrame, encode: TextEncoder) -> None:
        sample = table.sample(min(_SAMPLE_SIZE, len(table)), random_state=0)
        self._encode, self._ids, self._vectors = encode, sample["id"], encode(sample["text"].tolist())

    def compute_fidelity(self, labels: Mapping[int, str], groups: pd.Series) -> float:
        """Score the first five words of `labels` against `groups`, by document id. Group -1 is left out."""
        truncated = [" ".join(label.split()[:_MAX_LABEL_WORD_COUNT]) for label in labels.values()]
        predicted = np.array(list(labels))[(self._vectors @ self._encode(truncated).T).argmax(axis=1)]
        expected = groups[self._ids].to_numpy()
        return float((predicted == expected)[expected >= 0].mean())
