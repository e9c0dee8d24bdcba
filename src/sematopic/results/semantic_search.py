"""Search topics and documents by embedding similarity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from sematopic.errors import InputError
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.results.view import ResultView
from sematopic.utils.array_types import FloatArray


@dataclass(frozen=True, eq=False)
class SearchResults:
    """The nearest topics and documents, by descending `score`, the cosine similarity to the query.

    Attributes
    ----------
    topics : DataFrame
        Columns `topic, label, score, size, terms`.
    documents : DataFrame
        Columns `id, topic, label, score`, and `text` if texts are available. The index is the input row.
    """

    topics: pd.DataFrame
    documents: pd.DataFrame

    def __repr__(self) -> str:
        tables = self.topics.drop(columns="terms"), self.documents
        return "\n\n".join(table.round(2).to_string(index=False, max_colwidth=50) for table in tables)


def search_by_embedding(
    model: FittedAttributes,
    embed: Callable[[list[str]], FloatArray],
    query: str,
    count: int = 10,
    texts: Sequence[str] | None = None,
) -> SearchResults:
    """Return the `count` topics and documents nearest to `query`, excluding hidden topics.

    `embed` maps texts to unit vectors in the model's embedding space. `texts` are the fitted texts, row for
    row, which a loaded model does not hold.
    """
    if not isinstance(query, str) or not query.strip():
        raise InputError("The query is empty or is not a string. Pass a few words or a sentence.")
    if count < 1:
        raise InputError(f"Cannot return {count} results. Pass a count of 1 or more.")
    view = ResultView(model, None if texts is None else pd.DataFrame({"text": list(texts)}, dtype=object))
    [query_vector] = embed([query])
    topics = view.topics.assign(score=model.topic_vectors_[view.topics.index] @ query_vector)
    documents = view.all_documents.assign(
        label=view.all_documents["topic"].map(view.labels), score=model.embeddings_ @ query_vector
    )
    documents = documents.dropna(subset="label").nlargest(count, "score")[["id", "topic", "label", "score"]]
    if view.texts is not None:
        documents = documents.assign(text=[view.texts[row_index] for row_index in documents.index])
    topics = topics.nlargest(count, "score")[["topic", "label", "score", "size", "terms"]]
    return SearchResults(topics.reset_index(drop=True), documents)
