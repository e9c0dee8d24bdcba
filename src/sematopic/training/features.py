"""The first stages of a fit: cleaning, terms, embeddings and the sample."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from sematopic.clustering.consensus_clusterer import import_libraries
from sematopic.clustering.nearest_neighbors import KnownNeighbors
from sematopic.clustering.sampling import Sample, select_sample
from sematopic.config.model import Settings
from sematopic.errors import InputError, SettingsError
from sematopic.incremental.topic_matching import is_same_embedding_space
from sematopic.metrics.reference_corpus import ReferenceCorpus, index_corpus
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.schema.documents import Documents, UniqueTexts, find_sorted_indices
from sematopic.schema.edits import Edits
from sematopic.schema.encoder_spec import EncoderSpec, is_same_encoder
from sematopic.schema.fit_mode import FitMode
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.preprocessing import CleaningSummary, Lexicon, Tokens
from sematopic.schema.protocols import CustomStages
from sematopic.training.corpus_stream import CorpusStream
from sematopic.training.embeddings import embed_corpus
from sematopic.training.executor import StageExecutor
from sematopic.training.mentions import add_passages
from sematopic.training.preprocessing import CleanedCorpus, can_reuse_preprocessing, find_new_texts
from sematopic.utils.array_types import IntArray

_BATCH_SIZE = 65_536
_MIN_CONCURRENT_IMPORT_SIZE = 3000  # texts; a smaller neighbor search ends long before the import


@dataclass(frozen=True, eq=False)
class FitRequest:
    """The arguments of `fit_revision`."""

    documents: Documents
    settings: Settings
    executor: StageExecutor
    parent: FitResult | None
    edits: Edits
    mode: FitMode
    stages: CustomStages


@dataclass(frozen=True, eq=False)
class Features:
    """The representations of the unique texts."""

    unique: UniqueTexts
    cleaned: CleanedCorpus
    lexicon: Lexicon
    tokens: Tokens
    encoder: EncoderSpec | None
    embeddings: IntArray  # (n_unique, n_dimensions), quantized
    has_parent_terms: bool  # The parent's texts have the terms that they had in the parent.
    has_parent_space: bool  # The embeddings are comparable with the parent's.
    cleaning_summary: CleaningSummary

    def require_encoder(self, purpose: str) -> EncoderSpec:
        """Return the encoder, or raise `SettingsError` that names the setting `purpose`."""
        if self.encoder is None:
            raise SettingsError(
                f"{purpose} needs an encoder. Set embedding.model to the one that made your vectors."
            )
        return self.encoder

    def find_unchanged_rows(self, previous: CorpusAssignments, rows: IntArray) -> IntArray:
        """Return the index here of each of `previous`'s `rows`; -1 if its text or embedding differs."""
        indices = find_sorted_indices(previous.digests[rows], self.unique.digests)
        for start in range(0, len(rows), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            differences = self.embeddings[indices[batch]] != previous.quantized_embeddings[rows[batch]]
            indices[batch][differences.any(axis=1)] = -1
        return indices

    @property
    def stop_words(self) -> tuple[str, ...]:
        """The stop words of all languages of the corpus, and the user's."""
        return (*chain.from_iterable(self.lexicon.stop_words.values()), *self.lexicon.custom_stop_words)


@dataclass(frozen=True, eq=False)
class SampleFeatures:
    """The documents that are clustered, with their term counts and the coherence reference."""

    sample: Sample
    counts: DocumentTermMatrix
    reference: ReferenceCorpus


def extract_features(request: FitRequest) -> Features:
    """Clean the unique texts by shard, and find the terms of each shard while it is embedded."""
    documents, settings, parent = request.documents, request.settings, request.parent
    unique = UniqueTexts.from_texts(documents.texts)
    if not unique.texts:
        message = (
            f"None of the {len(documents.texts)} documents has usable text; the minimum is 1. "
            "Check that the right column is read as text."
        )
        raise InputError(message, public_message=message)
    is_refit = request.mode is FitMode.FULL_REFIT
    reusable_parent = None
    if parent and (
        request.mode is FitMode.REEXTRACT
        or (not is_refit and can_reuse_preprocessing(parent, unique, settings))
    ):
        reusable_parent = parent
    is_new = None
    if reusable_parent and request.mode is not FitMode.REEXTRACT:
        is_new = find_new_texts(reusable_parent, unique)
    lengths = np.fromiter(map(len, documents.texts), np.int64, len(documents.texts))[unique.first_indices]
    stream = CorpusStream(
        request.executor, unique, lengths, settings.text, parent=reusable_parent, is_new=is_new
    )
    cleaned, terms = stream.cleaned, None
    if settings.mentions.enabled:
        lexicon, tokens, summary = stream.collect_terms()
        unique, cleaned, tokens = add_passages(unique, cleaned, lexicon, tokens, documents)
        terms = lexicon, tokens, summary
    encoder, embeddings = embed_corpus(
        documents,
        unique,
        cleaned,
        parent,
        settings,
        lambda *arguments: request.executor.embed(*arguments).result(),
        fresh=is_refit,
        encoder_object=request.stages.encoder,
        shards=None if terms else stream.shards,
    )
    has_parent_space = bool(
        parent
        and is_same_encoder(parent.encoder, encoder)
        and is_same_embedding_space(parent.corpus, unique.digests, embeddings)
    )
    lexicon, tokens, summary = terms or stream.collect_terms()
    return Features(
        unique,
        cleaned,
        lexicon,
        tokens,
        encoder,
        embeddings,
        has_parent_terms=stream.has_parent_terms,
        has_parent_space=has_parent_space,
        cleaning_summary=summary,
    )


def sample_documents(request: FitRequest, features: Features, mode: FitMode) -> SampleFeatures:
    """Select the documents to cluster, with their neighbours, term counts and coherence reference."""
    submit, tokens = request.executor.submit, features.tokens
    is_refit = mode is FitMode.FULL_REFIT
    settings = request.settings.clustering
    # A refit needs more neighbors than a model stores.
    known = None if is_refit else _get_known_neighbors(request.parent, features)
    future = submit("find neighbours", select_sample, features.embeddings, tokens, settings, is_refit, known)
    if is_refit and len(features.embeddings) >= _MIN_CONCURRENT_IMPORT_SIZE:
        import_libraries(settings)
    sample = future.result()
    reference, counts = submit(
        "index windows", index_corpus, tokens, sample.indices, request.settings
    ).result()
    return SampleFeatures(sample, counts, reference)


def _get_known_neighbors(parent: FitResult | None, features: Features) -> KnownNeighbors | None:
    if not (parent and features.has_parent_space) or parent.corpus.hierarchy.sample_neighbors is None:
        return None
    hierarchy = parent.corpus.hierarchy
    rows = features.find_unchanged_rows(parent.corpus, hierarchy.sample_indices)
    return KnownNeighbors(rows, parent.corpus.hierarchy.sample_neighbors)
