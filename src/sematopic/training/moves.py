"""Application of the user's moves to a corpus that is already assigned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sematopic.categories.adjustment import SupervisedAssigner
from sematopic.categories.classifier import fit_classifier
from sematopic.categories.corrections import estimate_label_reliability, find_classified_topics
from sematopic.config.model import Settings
from sematopic.errors import SettingsError
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.preprocessing.tokenizer import tokenize_texts
from sematopic.schema.document_term_matrix import select_tokens
from sematopic.schema.edits import Edits
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.lazy_texts import select_texts
from sematopic.schema.lineage import TopicIdMap
from sematopic.schema.preprocessing import Tokens
from sematopic.schema.supervision import PinnedDocuments, Supervision
from sematopic.training.assignment import reassign_rows, replace_assignments
from sematopic.training.executor import StageExecutor
from sematopic.training.supervision import select_unique_labels


def validate_moved_ids(edits: Edits, corpus: CorpusAssignments) -> None:
    """Raise `SettingsError` if a move names a document that is missing or has no usable text."""
    if not edits.move:
        return
    movable = {
        str(document_id)
        for document_id, index in zip(corpus.ids, corpus.inverse_indices, strict=True)
        if index >= 0
    }
    if unknown := sorted(set(edits.move) - movable):
        raise SettingsError(
            f"There is no document with usable text and the id {unknown[0]!r}. "
            "Use an id from the table of documents."
        )


def _locate_moves(edits: Edits, corpus: CorpusAssignments, id_map: TopicIdMap) -> PinnedDocuments:
    """Return the moves whose document and topic exist. A move to a merged topic follows the merge."""
    topic_indices = {topic: index for index, topic in enumerate(id_map.topics.tolist())}
    for target_topic, *merged in reversed(edits.merge):
        if target_topic in topic_indices:
            topic_indices = dict.fromkeys(merged, topic_indices[target_topic]) | topic_indices
    unique_indices = dict(zip(map(str, corpus.ids), corpus.inverse_indices.tolist(), strict=True))
    moves = {
        unique_indices[document_id]: topic_indices[topic]
        for document_id, topic in edits.move.items()
        if unique_indices.get(document_id, -1) >= 0 and topic in topic_indices
    }
    indices = sorted(moves)
    return PinnedDocuments(
        np.array(indices, np.int64), np.array([moves[index] for index in indices], np.int64)
    )


def add_moves(
    supervision: Supervision, edits: Edits, corpus: CorpusAssignments, id_map: TopicIdMap
) -> Supervision:
    """Return `supervision` with the moves of `edits`. A move into a category also trains the classifier."""
    moved, model = _locate_moves(edits, corpus, id_map), supervision.categories
    categories = find_classified_topics(supervision, len(id_map.topics))[moved.topics]
    classifier, reliability = None, 0.0
    if model is not None and (categories >= 0).any():
        labels = select_unique_labels(model.given_labels, corpus.inverse_indices, len(corpus.digests))
        reliability = estimate_label_reliability(model.held_out_labels, labels[model.labelled_indices])
        labels[moved.indices] = categories
        rows = np.union1d(model.labelled_indices, moved.indices)
        classifier = fit_classifier(corpus.quantized_embeddings[rows], labels[rows], len(model.names))
    return replace(supervision, moved=moved, corrected_classifier=classifier, label_reliability=reliability)


def reassign_near_moves(
    executor: StageExecutor,
    corpus: CorpusAssignments,
    supervision: Supervision,
    tokens: Tokens,
    settings: Settings,
) -> CorpusAssignments:
    """Return `corpus`, which was assigned without moves, as `supervision` would assign all of it."""
    embeddings = corpus.quantized_embeddings
    rows = SupervisedAssigner(corpus.hierarchy, embeddings, settings, supervision).find_rows_near_moves(
        embeddings
    )
    return reassign_rows(executor, corpus, rows, supervision, tokens, settings=settings)


def apply_moves(result: FitResult, edits: Edits, texts: Sequence[str] | None) -> FitResult:
    """Return `result` under `edits`, with the documents near a move assigned again.

    `texts` are the fitted texts. A document without its text is assigned by its embedding alone, which can
    differ from its stored assignment, so it is changed only if the moves change its topic.
    """
    corpus, embeddings = result.corpus, result.corpus.quantized_embeddings
    previous = result.supervision or Supervision()
    supervision = add_moves(previous, edits, corpus, result.id_map)
    before, after = (
        SupervisedAssigner(corpus.hierarchy, embeddings, result.settings, version)
        for version in (previous, supervision)
    )
    rows = np.union1d(before.find_rows_near_moves(embeddings), after.find_rows_near_moves(embeddings))
    positions = np.full(len(embeddings) + 1, -1)  # The last entry absorbs the inputs without usable text.
    if texts is not None:
        positions[corpus.inverse_indices] = np.arange(len(texts))
    has_text, row_texts = positions[rows] >= 0, np.full(len(rows), "", object)
    row_texts[has_text] = select_texts(texts or (), positions[rows[has_text]])
    tokens = tokenize_texts(clean_texts(row_texts.tolist(), result.cleaning_rules), result.lexicon)
    updated = after.assign_documents(embeddings[rows], tokens)

    is_updated = has_text | np.isin(rows, supervision.moved.indices)
    if len(textless := np.flatnonzero(~is_updated)):
        unmoved = before.assign_documents(embeddings[rows[textless]], select_tokens(tokens, textless))
        is_updated[textless] = unmoved.topics != updated.topics[textless]
    corpus = replace_assignments(corpus, rows[is_updated], updated, np.flatnonzero(is_updated))
    return replace(result, corpus=corpus, supervision=supervision, edits=edits)
