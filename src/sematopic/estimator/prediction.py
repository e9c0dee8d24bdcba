"""The estimator's methods that apply a fitted model to texts."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin

from sematopic.embedding.encoder import embed_texts
from sematopic.errors import InputError, SettingsError
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.preprocessing.tokenizer import tokenize_texts
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.results.tables import build_assignments_table
from sematopic.schema.documents import UniqueTexts, validate_documents, validate_embeddings, validate_texts
from sematopic.schema.lazy_texts import get_arrow_chunks, wrap_arrow_chunks
from sematopic.schema.preprocessing import Tokens
from sematopic.training.embeddings import embed_for_inference
from sematopic.training.preprocessing import CleanedCorpus
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.progress import ProgressBar

_BATCH_SIZE = 32_768  # texts


def get_input_index(texts: Any) -> pd.Index | None:
    """Return the index of a pandas Series or DataFrame, and None for any other sequence."""
    return texts.index if isinstance(texts, pd.Series | pd.DataFrame) else None


def restore_raw_texts(given: Any, normalized: Sequence[str]) -> Sequence[str]:
    """Return the caller's own strings where there are any, so that character offsets refer to them."""
    if (chunks := get_arrow_chunks(given)) is not None:
        return wrap_arrow_chunks(chunks)
    values = given.to_pylist() if hasattr(given, "to_pylist") else given
    if not isinstance(values, Collection) or isinstance(values, pd.DataFrame):
        return normalized
    return tuple(
        str(value) if isinstance(value, str) else text for value, text in zip(values, normalized, strict=True)
    )


class OutputContainerMixin(TransformerMixin):  # type: ignore[misc]
    """Applies scikit-learn's `set_output` to a computed array.

    scikit-learn wraps each `transform` that a transformer class defines, and renames its first parameter
    to `X`. The public method is defined in a plain mixin, so that it keeps the parameter `texts`.
    """

    def transform(self, X: Any, probabilities: FloatArray) -> Any:
        return probabilities


class PredictionMethods(FittedAttributes):
    """Methods that apply a fitted model to texts."""

    def predict(self, texts: Any, embeddings: Any = None) -> IntArray:
        """Return the topic id of each text.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
            A list, Series, array or Arrow column.
        embeddings : array-like of shape (n_texts, n_dimensions), optional
            Vectors from the model's encoder. Required if the model has no encoder.

        Returns
        -------
        ndarray of shape (n_texts,)
            Topic ids; -1 for a text without usable content.

        Examples
        --------
        >>> model.predict(["I was charged twice."])
        """
        return self.assign(texts, embeddings)["topic"].to_numpy(copy=True)

    def assign(self, texts: Any, embeddings: Any = None) -> pd.DataFrame:
        """Return the cluster, topic and subtopic of each text.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
            The result keeps the index of a Series.
        embeddings : array-like of shape (n_texts, n_dimensions), optional
            Vectors from the model's encoder. Required if the model has no encoder.

        Returns
        -------
        DataFrame
            One row per text, with the columns `cluster`, `topic`, `subtopic`, `probability`, `outlier`,
            `typicality`, `label` and `subtopic_label`.

        Examples
        --------
        >>> tickets["label"] = model.assign(tickets["text"])["label"]
        """
        result = self._result
        parts = [
            build_assignments_table(result, self._assigner.assign_documents(vectors, tokens), inverse_indices)
            for inverse_indices, vectors, tokens in self._iterate_features(texts, embeddings)
        ]
        table = pd.concat(parts, ignore_index=True)
        table["label"] = table["topic"].map(result.get_topic_labels()).astype("str")
        table["subtopic_label"] = table["subtopic"].map(result.get_subtopic_labels()).astype("str")
        index = get_input_index(texts)
        return table if index is None else table.set_axis(index)

    def transform(self, texts: Any, embeddings: Any = None) -> FloatArray:
        """Return the probability of each topic for each text.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
        embeddings : array-like of shape (n_texts, n_dimensions), optional
            Vectors from the model's encoder. Required if the model has no encoder.

        Returns
        -------
        ndarray of shape (n_texts, n_topics)
            Columns follow `topics_`. A row sums to 1, or to 0 for a text without usable content.

        Examples
        --------
        >>> model.transform(["The parcel is late, and I was charged twice."]).round(2)
        """
        parts = []
        for inverse_indices, vectors, tokens in self._iterate_features(texts, embeddings):
            probabilities = self._assigner.compute_probabilities(vectors, tokens)[:, self._topic_order]
            parts.append(np.vstack([probabilities, np.zeros(len(self._topic_order))])[inverse_indices])
        by_input = np.vstack(parts)
        wrapped: FloatArray = OutputContainerMixin.transform(self, texts, by_input)  # type: ignore[arg-type]
        return wrapped

    def fit_transform(self, texts: Any, y: Any = None, **fit_arguments: Any) -> FloatArray:
        """Fit the texts, and return their topic probabilities.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
        y : None
            Ignored; present for scikit-learn's pipelines.
        **fit_arguments
            The keyword arguments of `fit`.

        Returns
        -------
        ndarray of shape (n_texts, n_topics)
            As `transform` returns.

        Examples
        --------
        >>> probabilities = SemaTopic().fit_transform(texts)
        """
        self.fit(texts, y, **fit_arguments)  # type: ignore[attr-defined]
        index = self._input_index
        return self.transform(self.texts_ if index is None else pd.Series(list(self.texts_ or ()), index))

    def find_mentions(self, texts: Any = None, ids: Any = None) -> pd.DataFrame:
        """Split texts into passages, and return the topic and sentiment of each.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,), optional
            The default is the fitted texts.
        ids : sequence of str or int of shape (n_texts,), optional
            The default is as for `fit`.

        Returns
        -------
        DataFrame
            One row per passage on one topic, with the columns `id`, `topic`, `subtopic`, `label`, `start`,
            `end`, `probability` and `sentiment` (-1 to 1). `start` and `end` index into the text.

        Examples
        --------
        >>> model.find_mentions(["The driver was late and the milk had gone off."])
        """
        from sematopic.mentions.extraction import find_mentions

        result = self._result
        if texts is not None:
            raw_texts = list(texts) if isinstance(texts, Iterator) else texts
            documents = validate_documents(raw_texts, ids)
            strings, document_ids = restore_raw_texts(raw_texts, documents.texts), documents.ids
        elif self.texts_ is not None:
            strings, document_ids = self.texts_, result.corpus.ids
        else:
            raise InputError("A saved model holds no text. Pass the texts: find_mentions(texts, ids).")
        return find_mentions(
            strings,
            document_ids,
            result,
            lambda passages: self._extract_features(passages, None),
            self._assigner.assign_documents,
            result.settings.mentions.sentiment_model,
        )

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the columns of `transform`.

        Parameters
        ----------
        input_features : None
            Ignored; present for scikit-learn's pipelines.

        Returns
        -------
        ndarray of str of shape (n_topics,)

        Examples
        --------
        >>> pd.DataFrame(model.transform(texts), columns=model.get_feature_names_out())
        """
        return np.array([f"topic_{topic}" for topic in self.topics_["topic"]], object)

    def tokenize(self, texts: Any) -> list[list[str]]:
        """Return the terms that the model extracts from each text.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)

        Returns
        -------
        list of list of str
            The terms of each text, in reading order.

        Examples
        --------
        >>> model.tokenize(["My invoices are missing."])
        """
        unique = UniqueTexts.from_texts(validate_texts(texts), self._result.cleaning_rules.version)
        cleaned_texts = clean_texts(unique.texts, self._result.cleaning_rules)
        terms = tokenize_texts(cleaned_texts, self._result.lexicon).to_lists()
        return [list(terms[index]) if index >= 0 else [] for index in unique.inverse_indices]

    def embed(self, texts: Any) -> FloatArray:
        """Return unit vectors from the model's encoder.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)

        Returns
        -------
        ndarray of shape (n_texts, n_dimensions)

        Examples
        --------
        >>> similarities = model.embed(["refund"]) @ model.topic_vectors_.T
        """
        result = self._result
        if result.encoder is None:
            raise SettingsError(
                "The model has no encoder. Fit with embedding_model= set to your vectors' encoder."
            )
        return embed_texts(result.encoder, clean_texts(validate_texts(texts), result.cleaning_rules))

    def _iterate_features(self, texts: Any, embeddings: Any) -> Iterator[tuple[IntArray, IntArray, Tokens]]:
        """Yield `_extract_features` of consecutive batches of `texts`, at least one, and show progress."""
        strings = validate_texts(texts)
        given = validate_embeddings(embeddings, len(strings))
        # Supplied embeddings are one batch, because duplicate texts share one and errors give row numbers.
        size = _BATCH_SIZE if given is None else max(len(strings), 1)
        with ProgressBar(desc="Assigning", total=len(strings), unit="text") as progress:
            for start in range(0, max(len(strings), 1), size):
                yield self._extract_features(batch := strings[start : start + size], given)
                progress.update(len(batch))

    def _extract_features(self, texts: Any, embeddings: Any) -> tuple[IntArray, IntArray, Tokens]:
        """Return each text's index among the unique texts, and their quantized embeddings and terms."""
        result, strings = self._result, validate_texts(texts)
        unique, given = (
            UniqueTexts.from_texts(strings, result.cleaning_rules.version),
            validate_embeddings(embeddings, len(strings)),
        )
        cleaned = CleanedCorpus(result.cleaning_rules, clean_texts(unique.texts, result.cleaning_rules))
        vectors = embed_for_inference(result, unique, cleaned, given)
        return unique.inverse_indices, vectors, tokenize_texts(cleaned.texts, result.lexicon)
