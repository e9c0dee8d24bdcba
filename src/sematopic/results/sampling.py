"""Deterministic samples of documents, which depend on ids and not on row order."""

import numpy as np
import pandas as pd

from sematopic.results.view import ResultView
from sematopic.utils.array_types import IntArray

# Documents whose first characters hold the same letters count as duplicates.
_DUPLICATE_PREFIX_LENGTH = 120
_MAX_CANDIDATE_COUNT = 500
_BATCH_SIZE = 100_000  # ids; hashing copies each to a Python string


def order_stratified(ids: pd.Series, strata: IntArray) -> IntArray:
    """Return a permutation of which every prefix samples each stratum in proportion to its size.

    `ids` and `strata` have shape (n,). The first document of every stratum precedes all second ones.
    """
    batches = (ids.iloc[start : start + _BATCH_SIZE] for start in range(0, len(ids) or 1, _BATCH_SIZE))
    hashes = [pd.util.hash_array(batch.astype("str").to_numpy(object), categorize=False) for batch in batches]
    order = np.argsort(np.concatenate(hashes), kind="stable")
    by_stratum = pd.Series(strata[order]).groupby(strata[order])
    quantiles = by_stratum.cumcount().to_numpy() / by_stratum.transform("size").to_numpy()
    return order[np.argsort(quantiles, kind="stable")]


def select_typical_rows(view: ResultView, level: str, count: int) -> dict[int, list[int]]:
    """Return, per id at `level` ("topic" or "subtopic"), the input rows of its most typical documents.

    At most `count` rows are returned per id, without near-duplicate texts. Without texts, there are none.
    """
    if view.texts is None:
        return {}
    ranked = view.documents.sort_values("typicality", ascending=False, kind="stable")
    selected: dict[int, list[int]] = {}
    for group_id, positions in ranked.groupby(level).indices.items():
        row_by_prefix: dict[str, int] = {}
        for row_index in ranked.index[positions[:_MAX_CANDIDATE_COUNT]]:
            prefix = view.texts[row_index][:_DUPLICATE_PREFIX_LENGTH].lower()
            row_by_prefix.setdefault("".join(filter(str.isalpha, prefix)), row_index)
            if len(row_by_prefix) == count:
                break
        selected[int(str(group_id))] = list(row_by_prefix.values())
    return selected
