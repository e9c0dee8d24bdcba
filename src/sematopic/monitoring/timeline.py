"""The documents that alerts are tested on, with the batch and the day in which each arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sematopic.schema.documents import Digests, find_sorted_indices
from sematopic.schema.fit_result import FitResult
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray

# If a corpus keeps less than this share of its parent's documents, the removed ones join the baseline.
_MIN_RETAINED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Segment:
    """A column of the corpus with few values."""

    name: str
    values: tuple[str, ...]  # sorted
    codes: IntArray  # (n_documents,) indices into `values`; -1 where unknown


@dataclass(frozen=True, eq=False)
class Timeline:
    """One row per usable input, followed by any removed inputs of the parent that serve as a baseline."""

    input_indices: IntArray  # (n_documents,); -1 for a removed input
    text_indices: IntArray  # (n_documents,) indices into `digests` and `embeddings`
    topics: IntArray  # (n_documents,) topic indices; -1 for none
    subtopics: IntArray  # (n_documents,)
    outliers: BoolArray  # (n_documents,)
    batches: IntArray  # (n_documents,)
    days: FloatArray  # (n_documents,) whole days since 1970-01-01; NaN where unknown
    is_new: BoolArray  # (n_documents,) added by this revision
    segments: tuple[Segment, ...]
    digests: Digests  # (n_texts,) the corpus's unique texts, then the removed ones
    embeddings: IntArray  # (n_texts, n_dimensions); without the removed texts if they are not comparable

    def __len__(self) -> int:
        return len(self.batches)


def get_batches(result: FitResult) -> IntArray:
    """Return the batch of each input of `result`; 0 if it recorded none."""
    batches, input_count = result.monitoring.batches, len(result.corpus.ids)
    return batches if len(batches) == input_count else np.zeros(input_count, np.int32)


def match_inputs(result: FitResult, parent: FitResult | None) -> IntArray:
    """Return the index of each input among `parent`'s inputs, or -1 if it is new.

    Inputs are paired by id and text, and the remaining ones by text alone, because ids that are row
    numbers shift when rows are inserted.
    """
    matches = np.full(len(result.corpus.ids), -1)
    if parent is None:
        return matches
    corpus, previous = result.corpus, parent.corpus
    # Each input's text as an index into the parent's texts; -1 for unusable, -2 for absent from the parent.
    parent_texts = find_sorted_indices(corpus.digests, previous.digests)
    texts = np.append(np.where(parent_texts < 0, -2, parent_texts), -1)[corpus.inverse_indices]
    by_id = pd.Index(previous.ids, dtype=object).get_indexer(pd.Index(corpus.ids, dtype=object))
    matches = np.where((by_id >= 0) & (previous.inverse_indices[by_id] == texts), by_id, -1)
    unmatched = np.flatnonzero((matches < 0) & (texts >= 0))
    unused = np.setdiff1d(np.arange(len(previous.ids)), matches)
    if len(unmatched) and len(unused):
        positions = _number_copies(previous.inverse_indices[unused]).get_indexer(
            _number_copies(texts[unmatched])
        )
        matches[unmatched] = np.append(unused, -1)[positions]
    return matches


def _number_copies(texts: IntArray) -> pd.MultiIndex:
    """Return (text, number of earlier copies of it) for each entry."""
    return pd.MultiIndex.from_arrays([texts, pd.Series(texts).groupby(texts).cumcount()])


def assign_batches(parent: FitResult | None, matches: IntArray) -> IntArray:
    """Give matched inputs their previous batch, and the others the next batch."""
    if parent is None:
        return np.zeros(len(matches), np.int32)
    previous = get_batches(parent)
    return np.append(previous, previous.max() + 1).astype(np.int32)[matches]


def build_timeline(
    result: FitResult,
    parent: FitResult | None,
    matches: IntArray,
    segments: Mapping[str, Sequence[str | None]],
    comparable: bool,
) -> Timeline:
    """Collect the usable inputs of `result`. `matches` comes from `match_inputs`."""
    corpus = result.corpus
    inputs = np.flatnonzero(corpus.inverse_indices >= 0)
    factorized = {
        name: pd.factorize(np.array(values, object), sort=True) for name, values in segments.items()
    }
    timeline = Timeline(
        input_indices=inputs,
        text_indices=corpus.inverse_indices[inputs],
        topics=corpus.input_topics[inputs],
        subtopics=corpus.input_subtopics[inputs],
        outliers=corpus.input_outliers[inputs],
        batches=assign_batches(parent, matches)[inputs],
        days=_get_days(result)[inputs],
        is_new=matches[inputs] < 0,
        segments=tuple(
            Segment(name, tuple(values), codes[inputs]) for name, (codes, values) in factorized.items()
        ),
        digests=corpus.digests,
        embeddings=corpus.quantized_embeddings,
    )
    if parent is None or (matches >= 0).sum() >= _MIN_RETAINED_SHARE * len(parent.corpus.ids):
        return timeline
    removed = np.setdiff1d(np.flatnonzero(parent.corpus.inverse_indices >= 0), matches)
    return _append_removed_inputs(timeline, result, parent, removed, comparable)


def _append_removed_inputs(
    timeline: Timeline, result: FitResult, parent: FitResult, removed: IntArray, comparable: bool
) -> Timeline:
    """Append `parent`'s inputs `removed`. A group that was split or merged passes to its main successor."""
    previous, changes = parent.corpus, result.history[-1]
    topics = _map_groups(parent.id_map.topics, result.id_map.topics, changes.flows)
    subtopics = _map_groups(parent.id_map.subtopics, result.id_map.subtopics, changes.subtopic_flows)
    texts, text_indices = np.unique(previous.inverse_indices[removed], return_inverse=True)
    unknown = np.full(len(removed), -1)
    embeddings = timeline.embeddings
    return Timeline(
        input_indices=np.append(timeline.input_indices, unknown),
        text_indices=np.append(timeline.text_indices, text_indices + len(timeline.digests)),
        topics=np.append(timeline.topics, topics[previous.input_topics[removed]]),
        subtopics=np.append(timeline.subtopics, subtopics[previous.input_subtopics[removed]]),
        outliers=np.append(timeline.outliers, previous.input_outliers[removed]),
        batches=np.append(timeline.batches, get_batches(parent)[removed]),
        days=np.append(timeline.days, _get_days(parent)[removed]),
        is_new=np.append(timeline.is_new, np.zeros(len(removed), bool)),
        segments=tuple(
            replace(segment, codes=np.append(segment.codes, unknown)) for segment in timeline.segments
        ),
        digests=np.append(timeline.digests, previous.digests[texts]),
        embeddings=np.vstack([embeddings, previous.quantized_embeddings[texts]])
        if comparable
        else embeddings,
    )


def _map_groups(previous_ids: IntArray, ids: IntArray, flows: IntArray) -> IntArray:
    """Return the current index of each previous group, or -1; a last entry maps -1 to -1."""
    successors = {
        source: target for source, target, _ in flows[np.argsort(flows[:, 2], kind="stable")].tolist()
    }
    index_by_id = {group_id: index for index, group_id in enumerate(ids.tolist())}
    indices = [
        index_by_id.get(group_id, index_by_id.get(successors.get(group_id), -1))
        for group_id in previous_ids.tolist()
    ]
    return np.array([*indices, -1])


def _get_days(result: FitResult) -> FloatArray:
    if result.dates is None:
        return np.full(len(result.corpus.ids), np.nan)
    return np.where(np.isnat(result.dates), np.nan, result.dates.astype("datetime64[D]").astype(np.int64))
