"""The estimator's constructor, and its methods that fit, edit, save and load."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from sematopic.config.base import merge_settings
from sematopic.config.model import Settings
from sematopic.embedding.selection import attach_encoder
from sematopic.errors import InputError, SettingsError
from sematopic.estimator.exploration import ExplorationMethods
from sematopic.estimator.prediction import OutputContainerMixin, get_input_index, restore_raw_texts
from sematopic.persistence.model_store import load_result, save_result
from sematopic.schema.documents import Documents, validate_documents
from sematopic.schema.edits import Edits
from sematopic.schema.fit_mode import FitMode
from sematopic.schema.fit_result import FitResult
from sematopic.schema.protocols import Clusterer, CustomStages, Encoder, Reducer
from sematopic.training.executor import create_thread_executor
from sematopic.training.fit import fit_revision
from sematopic.training.moves import apply_moves, validate_moved_ids
from sematopic.utils.array_types import IntArray

# The setting that each constructor parameter stands for.
_SETTING_KEYS = {
    "random_state": "seed",
    "embedding_model": "embedding.model",
    "n_topics": "topics.count",
    "granularity": "clustering.granularity",
    "language": "text.language",
    "stop_words": "text.stop_words",
    "phrases": "text.phrases",
    "seeds": "topics.seeds",
    "objective": "search.objective",
    "preset": "preset",
}


class SemaTopic(ExplorationMethods, OutputContainerMixin, BaseEstimator):  # type: ignore[misc]
    """A topic model whose clusters, topics and subtopics keep their ids as the corpus changes.

    A parameter that is None leaves its setting at the default.

    Parameters
    ----------
    random_state : int, default=0
        The seed of every random choice (`seed`).
    embedding_model : str, path-like or Encoder, optional
        A model's name or directory (`embedding.model`), or any object with `encode(texts)`.
    reducer : Reducer, optional
        An object with `fit_transform`, in place of UMAP.
    clusterer : Clusterer, optional
        An object with `fit_predict`, in place of HDBSCAN and the consensus.
    n_topics : int, optional
        The number of topics (`topics.count`).
    granularity : float, optional
        Above 1 gives more and smaller groups (`clustering.granularity`).
    language : str, optional
        A two-letter code for the whole corpus (`text.language`).
    stop_words, phrases : sequence of str, optional
        Words to leave out, and phrases to keep whole (`text.stop_words`, `text.phrases`).
    seeds : mapping of str to sequence of str, optional
        Expected topics: each name with words or example documents (`topics.seeds`).
    objective : {"c_v", "npmi", "semantic_cv"}, optional
        The coherence measure of the LDA search (`search.objective`).
    preset : {"default", "fast", "paper"}, optional
        Other defaults for the settings that are not given (`preset`).
    settings : mapping, optional
        Any setting of the method, nested or dotted, as in `{"search.k_max": 20}`.

    Examples
    --------
    >>> model = SemaTopic().fit(texts)
    >>> model.topics_[["topic", "size", "label"]]
    """

    def __init__(
        self,
        random_state: int | None = 0,
        *,
        embedding_model: str | PathLike[str] | Encoder | None = None,
        reducer: Reducer | None = None,
        clusterer: Clusterer | None = None,
        n_topics: int | None = None,
        granularity: float | None = None,
        language: str | None = None,
        stop_words: Sequence[str] | None = None,
        phrases: Sequence[str] | None = None,
        seeds: Mapping[str, Sequence[str]] | None = None,
        objective: str | None = None,
        preset: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.random_state = random_state
        self.embedding_model = embedding_model
        self.reducer = reducer
        self.clusterer = clusterer
        self.n_topics = n_topics
        self.granularity = granularity
        self.language = language
        self.stop_words = stop_words
        self.phrases = phrases
        self.seeds = seeds
        self.objective = objective
        self.preset = preset
        self.settings = settings

    def fit(
        self,
        texts: Any,
        y: Any = None,
        *,
        ids: Any = None,
        dates: Any = None,
        embeddings: Any = None,
        categories: Any = None,
        segments: Any = None,
    ) -> Self:
        """Find the clusters, topics and subtopics of a corpus.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
            A list, Series, array or Arrow column. `documents_` keeps the index of a Series.
        y : None
            Ignored; present for scikit-learn's pipelines.
        ids : sequence of str or int of shape (n_texts,), optional
            Unique document ids. The default is a hash of each text.
        dates : sequence of datetime or ISO str of shape (n_texts,), optional
        embeddings : array-like of shape (n_texts, n_dimensions), optional
            Precomputed vectors.
        categories : sequence of str of shape (n_texts,), optional
            Your own category for some or all texts; None where it is unknown.
        segments : DataFrame or mapping of columns of shape (n_texts,), optional
            Columns such as product or site. Alerts are also tested within each of their values.

        Returns
        -------
        SemaTopic
            This estimator.

        Examples
        --------
        >>> model = SemaTopic().fit(tickets["text"], ids=tickets["id"], dates=tickets["date"])
        """
        _reject_positional_embeddings(y)
        documents = validate_documents(texts, ids, dates, embeddings, categories, segments)
        return self._fit_documents(documents, texts, None, Edits(), FitMode.FULL_REFIT)

    def fit_predict(self, texts: Any, y: Any = None, **fit_arguments: Any) -> IntArray:
        """Fit the texts, and return their topic ids.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
        y : None
            Ignored; present for scikit-learn's pipelines.
        **fit_arguments
            The keyword arguments of `fit`.

        Returns
        -------
        ndarray of shape (n_texts,)

        Examples
        --------
        >>> tickets["topic"] = SemaTopic().fit_predict(tickets["text"])
        """
        return self.fit(texts, y, **fit_arguments).documents_["topic"].to_numpy()

    def update(
        self,
        texts: Any,
        ids: Any = None,
        dates: Any = None,
        embeddings: Any = None,
        *,
        categories: Any = None,
        segments: Any = None,
        fresh: bool = False,
    ) -> Self:
        """Return the next revision as a new model. This model is not changed.

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
            The whole corpus as it is now.
        ids, dates, embeddings, categories, segments : optional
            As for `fit`. Without `categories`, documents keep those that they were given before.
        fresh : bool, default=False
            Refit everything. Continuing topics still keep their ids.

        Returns
        -------
        SemaTopic

        Examples
        --------
        >>> model.update(tickets["text"], ids=tickets["id"]).changes_
        """
        documents = validate_documents(texts, ids, dates, embeddings, categories, segments)
        mode = FitMode.FULL_REFIT if fresh else FitMode.UPDATE
        return self._fit_child(documents, texts, self._result.edits, mode)

    def reextract(self, texts: Any, ids: Any = None, embeddings: Any = None) -> Self:
        """Return a new model for a changed corpus with the clusters, K, α and β kept.

        This is the paper's re-extraction (section 3.3).

        Parameters
        ----------
        texts : sequence of str of shape (n_texts,)
            The whole corpus as it is now.
        ids, embeddings : optional
            As for `fit`.

        Returns
        -------
        SemaTopic

        Examples
        --------
        >>> model.reextract(texts[:-50]).topics_
        """
        documents = validate_documents(texts, ids, None, embeddings)
        return self._fit_child(documents, texts, self._result.edits, FitMode.REEXTRACT)

    def edit(
        self,
        *,
        rename: Mapping[int, str] | None = None,
        merge: Sequence[Sequence[int]] = (),
        split: Mapping[int, int] | None = None,
        hide: Sequence[int] = (),
        move: Mapping[Any, int] | None = None,
        level: str = "topic",
        texts: Any = None,
    ) -> Self:
        """Return a new model with edits that persist through later revisions.

        Parameters
        ----------
        rename : mapping of int to str, optional
            New names by id.
        merge : sequence of sequence of int, optional
            Groups of ids to merge. The first of each keeps its id.
        split : mapping of int to int, optional
            The number of parts by id. The largest part keeps the id.
        hide : sequence of int, optional
            Ids to leave out of reports and exports.
        move : mapping of document id to int, optional
            The correct topic of some documents. Similar documents follow them.
        level : {"topic", "subtopic"}, default="topic"
            The level that the ids of `rename`, `merge`, `split` and `hide` refer to.
        texts : sequence of str of shape (n_inputs,), optional
            The fitted texts. A loaded model needs them to merge or split.

        Returns
        -------
        SemaTopic

        Examples
        --------
        >>> model = model.edit(rename={0: "Password resets"}, merge=[[1, 2]])
        """
        result = self._result
        new_edits = Edits.create(level, rename=rename, merge=merge, split=split, hide=hide, move=move)
        subtopic_parents = dict(
            zip(self.subtopics_["subtopic"].tolist(), self.subtopics_["topic"].tolist(), strict=True)
        )
        new_edits.validate_topic_ids(result.id_map.topics.tolist(), subtopic_parents)
        validate_moved_ids(new_edits, result.corpus)
        edits = result.edits + new_edits
        fitted_texts = self.texts_ if texts is None else validate_documents(texts, result.corpus.ids).texts
        input_index = self._input_index if texts is None else get_input_index(texts)
        if not new_edits.changes_structure:
            edited = apply_moves(result, edits, fitted_texts) if move else replace(result, edits=edits)
            return copy(self)._set_result(edited, fitted_texts, input_index)
        if fitted_texts is None:
            raise InputError(
                "A saved model holds no text. To merge or split, pass the texts that it was fitted on."
            )
        documents = replace(validate_documents(fitted_texts, result.corpus.ids), dates=result.dates)
        return self._fit_child(
            documents, pd.Series(list(fitted_texts), input_index, object), edits, FitMode.UPDATE
        )

    def save(self, folder: str | PathLike[str]) -> None:
        """Save the model as plain data, without any document's text.

        Parameters
        ----------
        folder : path-like
            The directory to write. An earlier model in it is replaced atomically.

        Examples
        --------
        >>> model.save("model")
        """
        save_result(self._result, Path(folder))

    @classmethod
    def load(
        cls, folder: str | PathLike[str], embedding_model: str | PathLike[str] | Encoder | None = None
    ) -> Self:
        """Load a model that this or any earlier release saved.

        Parameters
        ----------
        folder : path-like
            The directory that `save` or `sematopic run` wrote.
        embedding_model : Encoder, str or path-like, optional
            Required if the model was fitted with an encoder object: that object. A directory gives the
            new location of a local model.

        Returns
        -------
        SemaTopic

        Examples
        --------
        >>> model = SemaTopic.load("out/model")
        """
        result = load_result(Path(folder))
        return cls.from_result(replace(result, encoder=attach_encoder(result.encoder, embedding_model)))

    @classmethod
    def from_result(cls, result: FitResult, texts: Sequence[str] | None = None) -> Self:
        """Wrap the result of `fit_revision`, with the fitted `texts` if they are available."""
        overrides = result.settings.get_overrides()
        overrides.pop("seed", None)
        encoder_object = result.encoder.instance if result.encoder else None
        return cls(
            result.settings.seed, embedding_model=encoder_object, settings=overrides or None
        )._set_result(result, texts)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        constructor_call: str = super().__repr__(N_CHAR_MAX)
        if not hasattr(self, "result_"):
            return constructor_call
        largest = self.topics_[~self.topics_["hidden"]].nlargest(10, "size")
        lines = [f"{row.topic:>6}  {row.size:>7,}  {row.label}" for row in largest.itertuples()]
        summary = (
            f"revision {self.result_.revision}: {len(self.documents_):,} documents, "
            f"{len(self.clusters_)} clusters, {len(self.topics_)} topics, {len(self.subtopics_)} subtopics"
        )
        return "\n".join([f"{constructor_call}, {summary}", " topic     size  label", *lines])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        # scikit-learn's diagram would hide the topics in a notebook.
        return {"text/plain": repr(self)}

    _repr_html_ = None

    def _build_settings(self) -> Settings:
        if not isinstance(self.settings, Mapping | None):
            raise SettingsError('Pass settings as a dict, such as {"search.k_max": 20}.')
        given = {
            key: value for name, key in _SETTING_KEYS.items() if (value := getattr(self, name)) is not None
        }
        if self.random_state == 0:
            del given["seed"]
        if isinstance(self.embedding_model, PathLike):
            given["embedding.model"] = str(self.embedding_model)
        elif not isinstance(self.embedding_model, str | None):
            del given["embedding.model"]
        return Settings.parse(merge_settings(merge_settings({}, self.settings or {}), given))

    def get_custom_stages(self) -> CustomStages:
        """Return the validated encoder, reducer and clusterer objects."""
        encoder = None if isinstance(self.embedding_model, str | PathLike) else self.embedding_model
        for name, stage, method in (
            ("embedding_model", encoder, "encode"),
            ("reducer", self.reducer, "fit_transform"),
            ("clusterer", self.clusterer, "fit_predict"),
        ):
            if stage is not None and (isinstance(stage, type) or not callable(getattr(stage, method, None))):
                raise SettingsError(f"Got {stage!r:.80} as {name}. Pass an instance with a method {method}.")
        return CustomStages(encoder, self.reducer, self.clusterer)

    def _fit_child(self, documents: Documents, texts: Any, edits: Edits, mode: FitMode) -> Self:
        # A shallow copy, because scikit-learn's `clone` would duplicate an encoder object's weights.
        return copy(self)._fit_documents(documents, texts, self._result, edits, mode)

    def _fit_documents(
        self,
        documents: Documents,
        texts: Any,
        parent: FitResult | None,
        edits: Edits,
        mode: FitMode,
    ) -> Self:
        settings, stages = self._build_settings(), self.get_custom_stages()
        with create_thread_executor() as executor:
            result = fit_revision(
                documents, settings, executor, parent, edits=edits, mode=mode, stages=stages
            )
        return self._set_result(result, restore_raw_texts(texts, documents.texts), get_input_index(texts))


def _reject_positional_embeddings(y: Any) -> None:
    """Raise for BERTopic's call `fit(docs, embeddings)`, whose vectors would be ignored as `y`."""
    first_row = y[0] if isinstance(y, list | tuple) and y else None
    shape = (len(y), *np.shape(first_row)) if first_row is not None else tuple(getattr(y, "shape", ()))
    if len(shape) == 2 and shape[1] > 1:
        raise InputError(
            f"The second argument, y, has shape {shape} and would be ignored. "
            "Pass vectors by keyword: fit(texts, embeddings=vectors)."
        )
