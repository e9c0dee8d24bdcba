"""One pass over the unique texts that cleans them and finds their terms, a shard at a time."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sematopic.config.text import TextSettings
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.preprocessing.passage_index import MAX_SAMPLE_SIZE
from sematopic.preprocessing.term_occurrences import OccurrenceMerger, TermOccurrences, complete_lexicon
from sematopic.preprocessing.tokenizer import extract_terms, learn_lexicon, learn_terms
from sematopic.schema.documents import UniqueTexts
from sematopic.schema.fit_result import FitResult
from sematopic.schema.lazy_texts import LazyTexts, select_texts
from sematopic.schema.preprocessing import CleaningSummary, Lexicon, Tokens
from sematopic.training.executor import StageExecutor, StageFuture, format_shard_name, map_shards
from sematopic.training.preprocessing import CleanedCorpus, CleaningAudit, clean_corpus, clean_shard
from sematopic.training.shards import count_learnable_texts, count_sample_texts, split_shards
from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.memory import release_free_memory

type TextShard = tuple[IntArray, Sequence[str]]  # indices of unique texts, and their cleaned texts


class CorpusStream:
    """Learns cleaning rules and a lexicon from a sample, and applies them to the other texts by shard.

    Only the sample's cleaned texts are kept. A small corpus is its own sample, and has no other shard.

    Parameters
    ----------
    executor : StageExecutor
    unique : UniqueTexts
    lengths : array of shape (n_unique,)
        The length of each text.
    settings : TextSettings
    parent : FitResult or None
        The revision whose rules and lexicon to start from.
    is_new : array of shape (n_unique,) or None
        The texts to extend the parent's rules to. None applies the rules as they are.

    Attributes
    ----------
    cleaned : CleanedCorpus
        All unique texts. One outside the sample is cleaned again when it is read.
    has_parent_terms : bool
        Whether the parent's texts have the terms that they had in the parent.
    shards : iterator of TextShard
        Advances the pass, and yields each shard once.
    """

    def __init__(
        self,
        executor: StageExecutor,
        unique: UniqueTexts,
        lengths: IntArray,
        settings: TextSettings,
        *,
        parent: FitResult | None,
        is_new: BoolArray | None,
    ) -> None:
        self._executor, self._unique, self._audit = executor, unique, CleaningAudit(lengths)
        sample_size = count_sample_texts(unique, lengths, settings.sample_size)
        self._shard_indices = split_shards(unique, lengths, sample_size, executor.sharding.max_size)
        self._sample = sample = executor.submit(
            "clean text",
            clean_corpus,
            unique.texts[:sample_size],
            settings,
            parent.cleaning_rules if parent else None,
            is_new,
            [] if is_new is None else _sample_other_new_texts(unique, lengths, is_new, sample_size),
        ).result()
        self.has_parent_terms = parent is not None and sample.rules == parent.cleaning_rules
        arguments = (
            sample.texts,
            sample.rules,
            settings,
            parent.lexicon if parent and self.has_parent_terms else None,
        )
        if self._shard_indices:
            fetch = partial(_fetch_cleaned_texts, unique.texts, sample)
            self.cleaned = CleanedCorpus(sample.rules, LazyTexts(len(unique.texts), fetch))
            self._sample_terms = executor.submit("find terms", learn_lexicon, *arguments)
        else:
            self.cleaned = sample
            self._terms = executor.submit("find terms", learn_terms, *arguments)
        self._merger = OccurrenceMerger()
        self.shards = self._iterate_shards()

    def collect_terms(self) -> tuple[Lexicon, Tokens, CleaningSummary]:
        """Process the remaining shards, and return the results for the whole corpus."""
        deque(self.shards, maxlen=0)
        summary = self._audit.build_summary(self._unique.inverse_indices)
        if not self._shard_indices:
            return *self._terms.result(), summary
        lexicon, sample_terms = self._sample_terms.result()
        self._merger.add_shard(np.arange(len(self._sample.texts)), sample_terms)
        release_free_memory()
        occurrences = self._merger.merge_shards()
        release_free_memory()
        return *complete_lexicon(lexicon, occurrences), summary

    def _iterate_shards(self) -> Iterator[TextShard]:
        executor, sample, shard_indices = self._executor, self._sample, self._shard_indices
        self._audit.record_shard(np.arange(len(sample.texts)), sample)
        yield np.arange(len(sample.texts)), sample.texts
        cleaned_shards = map_shards(
            executor,
            "clean text",
            clean_shard,
            shard_indices,
            lambda indices: (select_texts(self._unique.texts, indices), sample.rules),
        )
        lexicon = None
        pending: deque[tuple[IntArray, StageFuture[TermOccurrences]]] = deque()
        for number, (indices, cleaned) in enumerate(zip(shard_indices, cleaned_shards, strict=True), 1):
            # Surface forms change in most revisions, and would invalidate the cached shards.
            lexicon = lexicon or replace(self._sample_terms.result()[0], surface_forms={})
            name = format_shard_name("find terms", number, len(shard_indices))
            pending.append((indices, executor.submit(name, extract_shard_terms, cleaned, lexicon)))
            self._audit.record_shard(indices, cleaned)
            yield indices, cleaned.texts
            while len(pending) >= (executor.sharding.max_pending if number < len(shard_indices) else 1):
                finished_indices, future = pending.popleft()
                self._merger.add_shard(finished_indices, future.result())


def extract_shard_terms(cleaned: CleanedCorpus, lexicon: Lexicon) -> TermOccurrences:
    """Return the terms of a shard. It takes the cleaning stage's own record, which workers already have."""
    return extract_terms(cleaned.texts, lexicon)


def _sample_other_new_texts(
    unique: UniqueTexts, lengths: IntArray, is_new: BoolArray, sample_size: int
) -> list[str]:
    """Return as many of the new texts outside the sample as cleaning rules can be learned from."""
    indices = np.flatnonzero(is_new)[:MAX_SAMPLE_SIZE]
    indices = indices[: count_learnable_texts(lengths[indices])]
    return select_texts(unique.texts, indices[indices >= sample_size])


def _fetch_cleaned_texts(texts: Sequence[str], sample: CleanedCorpus, indices: IntArray) -> list[str]:
    sample_size = len(sample.texts)
    other_indices = indices[indices >= sample_size]
    others = iter(clean_texts(select_texts(texts, other_indices), sample.rules) if len(other_indices) else ())
    return [sample.texts[index] if index < sample_size else next(others) for index in indices.tolist()]
