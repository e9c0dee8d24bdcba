"""The tables about the user's categories and corrections."""

import numpy as np
import pandas as pd

from sematopic.categories.review import select_review_documents
from sematopic.results.tables import build_documents_table
from sematopic.schema.fit_result import FitResult, count_labels
from sematopic.schema.supervision import CategoryModel, Supervision

_MIN_SUSPECT_PROBABILITY = 0.6
_NO_CATEGORIES = CategoryModel((), np.zeros(0, np.int64), np.zeros(0, np.int64))


def build_categories_table(result: FitResult) -> pd.DataFrame:
    """Return one row per seed or given category. An empty one has topic -1 and size 0."""
    supervision = result.supervision or Supervision()
    model, sizes = supervision.categories or _NO_CATEGORIES, result.corpus.sizes
    topics = (
        np.zeros((0, len(sizes)), bool)
        if supervision.category_topics is None
        else supervision.category_topics
    )
    largest = result.id_map.topics[np.where(topics, sizes, -1).argmax(axis=1)]
    columns = {
        "category": pd.Series(model.names, dtype="str"),
        "topic": np.where(topics.any(axis=1), largest, -1),
        "size": topics @ sizes,
        "labelled": count_labels(model.given_labels, len(model.names)),
    }
    return pd.DataFrame(columns)


def build_suspect_categories_table(result: FitResult) -> pd.DataFrame:
    """Return the inputs whose category differs from a confident held-out prediction, by probability."""
    model, corpus = (result.supervision or Supervision()).categories or _NO_CATEGORIES, result.corpus
    predictions, probabilities = np.full(len(corpus.digests) + 1, -1), np.zeros(len(corpus.digests) + 1)
    predictions[model.labelled_indices] = model.held_out_labels
    probabilities[model.labelled_indices] = model.held_out_probabilities
    rows = np.flatnonzero(model.given_labels >= 0)
    given, unique_indices = model.given_labels[rows], corpus.inverse_indices[rows]
    suggested, probability = predictions[unique_indices], probabilities[unique_indices]
    names = np.array(model.names, object)
    is_suspect = (suggested >= 0) & (suggested != given) & (probability >= _MIN_SUSPECT_PROBABILITY)
    columns = {
        "id": [corpus.ids[row] for row in rows[is_suspect]],
        "category": pd.array(names[given[is_suspect]], "str"),
        "suggested_category": pd.array(names[suggested[is_suspect]], "str"),
        "probability": probability[is_suspect],
    }
    return pd.DataFrame(columns).sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def build_review_table(result: FitResult, count: int) -> pd.DataFrame:
    """Return the documents whose correction would fix the most errors. The index is the input's position."""
    indices, gains = select_review_documents(result.corpus, result.supervision or Supervision(), count)
    documents = build_documents_table(result)
    first_rows = pd.Series(documents.index).groupby(result.corpus.inverse_indices).first()
    table = documents.loc[first_rows[indices], ["id", "topic", "probability"]]
    table.insert(2, "label", table["topic"].map(result.get_topic_labels()))
    return table.assign(expected_gain=gains)
