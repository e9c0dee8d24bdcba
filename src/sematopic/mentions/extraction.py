"""The mentions table: each passage of each text with its topic, character span and sentiment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from sematopic.errors import SettingsError
from sematopic.mentions.clauses import Clause, ClauseExtractor, ClauseFeatures, FeatureExtractor
from sematopic.mentions.grouping import MIN_MENTION_AFFINITY, TopicAffinity, select_clause_topics
from sematopic.mentions.sentiment import compute_sentiments, get_polarities
from sematopic.preprocessing.batches import iterate_batches
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.preprocessing.evaluative_words import GENERAL_LABEL, get_label_polarity, strip_evaluative_words
from sematopic.preprocessing.tokenizer import tokenize_texts
from sematopic.schema.fit_result import FitResult
from sematopic.schema.hierarchy import TopicAssignments
from sematopic.schema.preprocessing import Tokens
from sematopic.schema.usable_text import is_usable
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import quantize_vectors

type Assigner = Callable[[IntArray, Tokens], TopicAssignments]

_BATCH_CHARACTERS = 1_000_000
_CLAUSE_WEIGHTS = np.array([0.1, 0.7, 1.0])  # for a clause with no term, one, and more
_MAX_SHORT_TEXT_CLAUSES = 5


@dataclass(frozen=True)
class _Passage:
    """Adjacent clauses of one text that share a subject."""

    text_index: int
    text: str  # what is assigned to a topic
    embedding: IntArray | None  # None if `text` is still to be embedded
    parts: list[tuple[int, int, float]]  # (start, end, sentiment), divided where praise turns to complaint
    is_whole_text: bool = False


def find_mentions(
    texts: Sequence[str],
    ids: Sequence[Any],
    result: FitResult,
    extract_features: FeatureExtractor,
    assign_documents: Assigner,
    sentiment_model: str | None = None,
) -> pd.DataFrame:
    """Return one row per passage on one topic, in the order of `texts` and of the passages in each.

    Parameters
    ----------
    texts : sequence of str of shape (n_texts,)
        The texts exactly as the caller holds them; `start` and `end` index into these strings.
    ids : sequence of shape (n_texts,)
    result : FitResult
    extract_features, assign_documents : callable
        The model's feature extraction and assignment rule.
    sentiment_model : str, optional
        The setting `mentions.sentiment_model`.

    Returns
    -------
    DataFrame
        The columns `id`, `topic`, `subtopic`, `label`, `start`, `end`, `probability` and `sentiment`.
    """
    finder = _MentionFinder(result, extract_features, assign_documents, sentiment_model)
    tables, offset = [], 0
    for batch in iterate_batches(texts, _BATCH_CHARACTERS):
        table = finder.process_batch(batch)
        tables.append(table.assign(id=table["id"] + offset))
        offset += len(batch)
    mentions = pd.concat(tables, ignore_index=True)
    mentions["id"] = pd.Series(list(ids)).take(mentions["id"].to_numpy()).reset_index(drop=True)
    mentions.insert(3, "label", _select_labels(mentions, result))
    return mentions


class _MentionFinder:
    def __init__(
        self,
        result: FitResult,
        extract_features: FeatureExtractor,
        assign_documents: Assigner,
        sentiment_model: str | None,
    ) -> None:
        if result.encoder is None:
            raise SettingsError(
                "find_mentions embeds passages, and the model has no encoder. "
                "Fit with embedding_model= set to the encoder that made your vectors."
            )
        self._result, self._encoder, self._sentiment_model = result, result.encoder, sentiment_model
        self._extract_features, self._assign_documents = extract_features, assign_documents
        self._affinity = TopicAffinity(result.corpus)
        self._clause_extractor = ClauseExtractor(result, extract_features, self._affinity)

    def process_batch(self, texts: Sequence[str]) -> pd.DataFrame:
        """Return the mentions of `texts`, with each text's index in the `id` column and no labels."""
        passages = list(self._find_passages(texts))
        embeddings = self._embed_passages(passages)
        cleaned_texts = clean_texts([passage.text for passage in passages], self._result.cleaning_rules)
        assignments = self._assign_documents(embeddings, tokenize_texts(cleaned_texts, self._result.lexicon))
        affinities = self._affinity.compute_affinities(embeddings)[
            np.arange(len(passages)), assignments.topics
        ]
        # A part is less typical than a whole text, so the outlier threshold does not apply to it.
        is_whole_text = np.array([passage.is_whole_text for passage in passages], bool)
        is_kept = np.where(is_whole_text, ~assignments.outliers, affinities >= MIN_MENTION_AFFINITY)
        records = [
            (passages[row].text_index, row, *part)
            for row in np.flatnonzero(is_kept & (assignments.topics >= 0)).tolist()
            for part in passages[row].parts
        ]
        columns = np.array(records, np.float64).reshape(-1, 5).T
        text_indices, rows, starts, ends = columns[:4].astype(np.int64)
        id_map = self._result.id_map
        return pd.DataFrame(
            {
                "id": text_indices,
                "topic": id_map.topics[assignments.topics[rows]],
                "subtopic": np.append(id_map.subtopics, -1)[assignments.subtopics[rows]],
                "start": starts,
                "end": ends,
                "probability": assignments.probabilities[rows],
                "sentiment": columns[4],
            }
        )

    def _find_passages(self, texts: Sequence[str]) -> Iterator[_Passage]:
        clause_lists, features = self._clause_extractor.extract_clauses(texts)
        sentiments = compute_sentiments(
            features.texts, features.embeddings, self._encoder, self._sentiment_model
        )
        weights = _CLAUSE_WEIGHTS.take(features.term_counts, mode="clip")
        text_embeddings = self._embed_short_texts(texts, clause_lists, features)
        for text_index, (text, clauses) in enumerate(zip(texts, clause_lists, strict=True)):
            rows, embedding = [clause.row for clause in clauses], text_embeddings.get(text_index)
            topics = [0] * len(rows)
            if len(rows) > 1:
                text_fit = (
                    0.0 if embedding is None else self._affinity.compute_affinities(embedding[None]).max()
                )
                topics = select_clause_topics(
                    features.affinities[rows], weights[rows], float(text_fit)
                ).tolist()
            for _, group in groupby(range(len(topics)), topics.__getitem__):
                indices = list(group)
                run = slice(indices[0], indices[-1] + 1)
                parts = list(_split_by_polarity(clauses[run], sentiments[rows[run]]))
                if len(indices) == len(topics):
                    yield _Passage(text_index, text, embedding, parts, is_whole_text=True)
                    continue
                joined = "\n\n".join(clause.text for clause in clauses[run])
                # A long text's passages take the mean of their clauses' vectors, which avoids a second pass.
                mean = None
                if len(indices) == 1:
                    mean = features.embeddings[rows[indices[0]]]
                elif embedding is None or not is_usable(joined):
                    lengths = np.array([[len(clause.text) for clause in clauses[run]]], np.float64)
                    (mean,) = quantize_vectors(lengths @ features.embeddings[rows[run]])
                yield _Passage(text_index, joined, mean, parts)

    def _embed_short_texts(
        self, texts: Sequence[str], clause_lists: Sequence[Sequence[Clause]], features: ClauseFeatures
    ) -> dict[int, IntArray]:
        """Return the embedding of each text that has few clauses, by the text's index."""
        embeddings, missing = {}, []
        for index, (text, clauses) in enumerate(zip(texts, clause_lists, strict=True)):
            if len(clauses) == 1 and clauses[0].text == text.strip():
                embeddings[index] = features.embeddings[clauses[0].row]
            elif 1 <= len(clauses) <= _MAX_SHORT_TEXT_CLAUSES:
                missing.append(index)
        rows, vectors, _ = self._extract_features([texts[index] for index in missing])
        return embeddings | dict(zip(missing, vectors[rows], strict=True))

    def _embed_passages(self, passages: Sequence[_Passage]) -> IntArray:
        texts = [passage.text for passage in passages if passage.embedding is None]
        rows, text_embeddings, _ = self._extract_features(texts)
        remaining = iter(text_embeddings[rows])
        vectors = [
            next(remaining) if passage.embedding is None else passage.embedding for passage in passages
        ]
        return np.array(vectors, np.int16).reshape(len(passages), self._result.embedding_dimension)


def _split_by_polarity(clauses: Sequence[Clause], sentiments: FloatArray) -> Iterator[tuple[int, int, float]]:
    """Yield (start, end, sentiment) for each run of clauses that does not mix praise and complaint.

    The sentiment is the mean of the clauses' own, weighted by their length and magnitude.
    """
    if len(clauses) == 1:
        yield clauses[0].start, clauses[0].end, float(sentiments[0])
        return
    polarities = get_polarities(sentiments)
    polar_indices = np.flatnonzero(polarities)
    turns = polar_indices[1:][np.diff(polarities[polar_indices]) != 0].tolist()
    weights = (np.abs(sentiments) + 0.01) * [clause.end - clause.start for clause in clauses]
    for first, last in pairwise([0, *turns, len(clauses)]):
        sentiment = sentiments[first:last] @ weights[first:last] / weights[first:last].sum()
        yield clauses[first].start, clauses[last - 1].end, float(sentiment)


def _select_labels(mentions: pd.DataFrame, result: FitResult) -> pd.Series:
    """Return each mention's topic label, without the label's evaluation unless the mention shares it."""
    labels = mentions["topic"].map(result.get_topic_labels()).astype("str")
    distinct_labels = labels.unique().tolist()
    label_polarities = labels.map({label: get_label_polarity(label) for label in distinct_labels}).to_numpy()
    neutral_labels = {label: strip_evaluative_words(label) or GENERAL_LABEL for label in distinct_labels}
    is_accurate = (label_polarities == 0) | (
        label_polarities == get_polarities(mentions["sentiment"].to_numpy())
    )
    return labels.where(is_accurate, labels.map(neutral_labels).astype("str"))
