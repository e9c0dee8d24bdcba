"""The embedding stage: encoder selection, validation of user-supplied embeddings and reuse of stored ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sematopic.config.model import Settings
from sematopic.embedding import damping
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.selection import choose_encoder, describe_encoder_object, get_model_name
from sematopic.embedding.student import (
    EmbedFunction,
    embed_documents,
    has_many_long_texts,
    select_training_texts,
    train_student,
)
from sematopic.errors import InputError, UnavailableError
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.schema.documents import Documents, UniqueTexts, find_sorted_indices
from sematopic.schema.encoder_spec import EncoderSpec, is_same_encoder
from sematopic.schema.fit_result import FitResult
from sematopic.schema.lazy_texts import select_texts
from sematopic.schema.preprocessing import CleaningRules
from sematopic.schema.protocols import Encoder
from sematopic.training.corpus_stream import TextShard
from sematopic.training.preprocessing import CleanedCorpus
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.vectors import compute_paired_cosines, convert_to_float32, quantize_vectors

# Texts are collected up to this count for one call of a transformer, which Dask divides among its workers.
_BATCH_SIZE = 65_536
# Supplied embeddings are from an encoder if their median cosine to its own, on a sample, reaches this.
_MIN_COSINE = 0.85
_SAMPLE_SIZE = 9
_PREFIX_LENGTH = 4000  # characters; other libraries embed only the start of a long text


def embed_corpus(
    documents: Documents,
    distinct: UniqueTexts,
    cleaned: CleanedCorpus,
    parent: FitResult | None,
    settings: Settings,
    embed: EmbedFunction,
    *,
    fresh: bool = False,
    encoder_object: Encoder | None = None,
    shards: Iterable[TextShard] | None = None,
) -> tuple[EncoderSpec | None, IntArray]:
    """Return a revision's encoder and the quantized embeddings, (n_distinct_texts, n_dimensions).

    The encoder is None if the documents carry their own embeddings and no encoder is named. `shards`
    supplies the texts of `cleaned` as they are cleaned.
    """
    encoder = select_encoder(documents, cleaned.rules, parent, fresh, settings, encoder_object)
    if documents.embeddings is None:
        if encoder and encoder.backend == "static":
            if fresh or parent is None or parent.encoder != encoder:
                encoder = _add_damped_axes(encoder, cleaned.texts[: damping.SAMPLE_SIZE])
        elif encoder and settings.embedding.distill:
            # A student is trained only when every text must be embedded anyway.
            if parent and parent.encoder and replace(parent.encoder, student=None) == encoder:
                encoder = replace(encoder, student=parent.encoder.student)
            elif encoder.student is None and has_many_long_texts(documents.texts):
                encoder, embed = _distill_encoder(encoder, cleaned.texts, embed)
        return encoder, compute_embeddings(distinct, cleaned, encoder, parent, embed, shards)
    keeps_encoder = parent and not fresh and is_same_encoder(parent.encoder, encoder)
    width = parent.embedding_dimension if parent and keeps_encoder else None
    embeddings = quantize_given_embeddings(documents.embeddings, distinct, width)
    if encoder:
        embeddings = _convert_to_encoder_space(embeddings, distinct, cleaned, encoder)
    return encoder, embeddings


def embed_for_inference(
    result: FitResult, distinct: UniqueTexts, cleaned: CleanedCorpus, given: FloatArray | None
) -> IntArray:
    """Return quantized embeddings of the distinct texts in the space of `result`, from `given` if passed."""
    if given is None:
        return compute_embeddings(distinct, cleaned, result.encoder, result, embed_texts)
    embeddings = quantize_given_embeddings(given, distinct, result.embedding_dimension)
    if result.encoder and len(embeddings):
        # Supplied embeddings also serve a machine that cannot load the encoder.
        with suppress(UnavailableError):
            return _convert_to_encoder_space(embeddings, distinct, cleaned, result.encoder)
    indices = find_sorted_indices(distinct.digests, result.corpus.digests)
    if (rows := np.flatnonzero(indices >= 0)[:1000]).size:
        cosines = compute_paired_cosines(embeddings[rows], result.corpus.quantized_embeddings[indices[rows]])
        if (median := np.median(cosines)) < _MIN_COSINE:
            raise InputError(
                f"These embeddings are from another encoder than the model's: for {len(rows)} texts that it "
                f"was fitted on, the median cosine is {median:.2f}. Pass embeddings from the same encoder."
            )
    return embeddings


def select_encoder(
    documents: Documents,
    cleaning: CleaningRules,
    parent: FitResult | None,
    fresh: bool,
    settings: Settings,
    encoder_object: Encoder | None = None,
) -> EncoderSpec | None:
    """Return the parent's encoder while it applies, so stored embeddings stay valid, or a new one."""
    current = settings.embedding
    previous = parent.settings.embedding.model_copy(update={"device": current.device}) if parent else None
    if encoder_object is not None or current.endpoint:
        # These have no revision, so only a probe shows whether they have changed.
        spec = (
            choose_encoder(current, cleaning.languages)
            if encoder_object is None
            else describe_encoder_object(encoder_object, current)
        )
        if parent and parent.encoder and previous == current and is_same_encoder(parent.encoder, spec):
            return replace(parent.encoder, instance=encoder_object)
        return spec
    if parent and previous == current:
        if parent.encoder is None or parent.encoder.backend == "object":
            return parent.encoder
        suits_languages = current.model or parent.encoder.model == get_model_name(current, cleaning.languages)
        # A new language does not change the encoder of supplied embeddings.
        if not fresh and (suits_languages or documents.embeddings is not None):
            return replace(parent.encoder, device="cpu" if current.backend == "onnx" else current.device)
    if documents.embeddings is not None and current.model is None:
        return None
    spec = choose_encoder(current, cleaning.languages)
    earlier = parent.encoder if parent else None
    if earlier and (earlier.model, earlier.backend) == (spec.model, spec.backend):
        return replace(spec, merge_layer=earlier.merge_layer)  # The stored embeddings stay valid.
    return spec


def quantize_given_embeddings(
    embeddings: FloatArray, distinct: UniqueTexts, width: int | None = None
) -> IntArray:
    """Validate user-supplied embeddings, one per document, and return one quantized row per distinct text."""
    if embeddings.shape[1] <= 2 and width != embeddings.shape[1]:
        raise InputError(
            f"Got embeddings of width {embeddings.shape[1]}, which look like plot coordinates from UMAP or "
            "t-SNE. Pass the encoder's full vectors; they are compared by cosine and reduced by the fit."
        )
    if width not in (None, embeddings.shape[1]):
        raise InputError(
            f"Got embeddings of width {embeddings.shape[1]}, but the model's have width {width}. "
            "Pass embeddings from the same encoder, or update with fresh=True."
        )
    with np.errstate(invalid="ignore"):
        quantized = quantize_vectors(embeddings)
    text_indices = distinct.inverse_indices
    invalid = (text_indices >= 0) & (
        ~np.isfinite(embeddings.sum(axis=1, dtype=float)) | ~quantized.any(axis=1)
    )
    if invalid.any():
        raise InputError(
            f"{invalid.sum()} of {len(quantized)} embeddings contain NaN, infinity or only zeros, first at "
            f"row {invalid.argmax()}. Embed those texts again, or leave them out."
        )
    # Of the embeddings of duplicate texts, take the bytewise smallest, so that row order has no effect.
    selected = quantized[distinct.first_indices]
    for row in np.flatnonzero(np.bincount(text_indices + 1)[text_indices + 1] > 1):
        if (index := text_indices[row]) >= 0 and quantized[row].tobytes() < selected[index].tobytes():
            selected[index] = quantized[row]
    return selected


def compute_embeddings(
    distinct: UniqueTexts,
    cleaned: CleanedCorpus,
    encoder: EncoderSpec | None,
    parent: FitResult | None,
    embed: EmbedFunction,
    shards: Iterable[TextShard] | None = None,
) -> IntArray:
    """Return quantized embeddings of the distinct texts, reusing the parent's where they are still valid."""
    count = len(distinct.texts)
    parent_rows, embeddings = np.full(count, -1), None
    if parent and parent.encoder == encoder:
        parent_rows = find_sorted_indices(distinct.digests, parent.corpus.digests)
        embeddings = parent.corpus.quantized_embeddings.take(parent_rows, axis=0)
    if encoder is None:
        if embeddings is None or (parent_rows < 0).any():
            raise InputError(
                f"The model was fitted on your own vectors, and has none for {(parent_rows < 0).sum()} of "
                "these texts. Pass embeddings=, or fit with embedding_model= set to their encoder."
            )
        return embeddings
    if shards is None:
        starts = range(0, count, _BATCH_SIZE)
        row_ranges = (np.arange(start, min(start + _BATCH_SIZE, count)) for start in starts)
        shards = ((rows, select_texts(cleaned.texts, rows)) for rows in row_ranges)
    earlier_rules = parent.cleaning_rules if parent and parent.cleaning_rules != cleaned.rules else None
    missing = (_select_missing_texts(shard, distinct, parent_rows >= 0, earlier_rules) for shard in shards)
    for rows, texts in _join_shards(missing, 1 if encoder.backend == "static" else _BATCH_SIZE):
        shard = quantize_vectors(embed_documents(encoder, texts, embed))
        if (is_zero := ~shard.any(axis=1)).any():
            raise InputError(
                f"The encoder {encoder.model} returned a zero vector for {is_zero.sum()} of {len(rows)} "
                f"texts, first at row {distinct.first_indices[rows[is_zero]].min()}. It has no direction; "
                "use an encoder that covers these texts, or leave them out."
            )
        if embeddings is None:
            embeddings = np.empty((count, shard.shape[1]), shard.dtype)
        embeddings[rows] = shard
    assert embeddings is not None, "a first fit has at least one text"
    return embeddings


def _add_damped_axes(encoder: EncoderSpec, sample: Sequence[str]) -> EncoderSpec:
    if not damping.needs_damping(sample):
        return encoder
    return replace(encoder, damped_axes=damping.learn_damped_axes(embed_texts(encoder, sample)))


def _distill_encoder(
    teacher: EncoderSpec, texts: Sequence[str], embed: EmbedFunction
) -> tuple[EncoderSpec, EmbedFunction]:
    """Return `teacher` with a student if one qualifies, and an `embed` that reuses the sample's vectors."""
    if not (sample := select_training_texts(teacher, texts)):
        return teacher, embed
    targets = embed(teacher, sample)
    known = dict(zip(sample, targets, strict=True))

    def embed_remaining(spec: EncoderSpec, batch: Sequence[str]) -> FloatArray:
        computed = iter(embed(spec, [text for text in batch if text not in known]))
        return np.array([known[text] if text in known else next(computed) for text in batch])

    return replace(teacher, student=train_student(teacher, sample, targets)), embed_remaining


def _select_missing_texts(
    shard: TextShard, distinct: UniqueTexts, is_stored: BoolArray, earlier_rules: CleaningRules | None
) -> TextShard:
    """Return the part of `shard` that has no stored embedding, or that `earlier_rules` cleaned otherwise."""
    rows, texts = shard
    is_missing = ~is_stored[rows]
    if earlier_rules:
        positions = np.flatnonzero(~is_missing)
        previous = clean_texts(select_texts(distinct.texts, rows[positions]), earlier_rules)
        is_missing[positions] = list(map(str.__ne__, previous, select_texts(texts, positions), strict=True))
    return rows[is_missing], select_texts(texts, np.flatnonzero(is_missing))


def _join_shards(shards: Iterable[TextShard], min_size: int) -> Iterator[TextShard]:
    """Yield non-empty runs of `shards`, each but the last with at least `min_size` texts."""
    row_arrays: list[IntArray] = []
    texts: list[str] = []
    for rows, shard_texts in shards:
        row_arrays.append(rows)
        texts += shard_texts
        if len(texts) >= min_size:
            yield np.concatenate(row_arrays), texts
            row_arrays, texts = [], []
    if texts:
        yield np.concatenate(row_arrays), texts


def _convert_to_encoder_space(
    embeddings: IntArray, distinct: UniqueTexts, cleaned: CleanedCorpus, encoder: EncoderSpec
) -> IntArray:
    """Return the user-supplied `embeddings`, damped if `encoder`'s are and these are not yet.

    Raises `InputError` unless `encoder` reproduces a sample of them.
    """
    # Distinct texts are sorted by digest, so the first are a random sample. The user may have embedded
    # either the raw or the cleaned text.
    sample = embeddings[:_SAMPLE_SIZE]
    raw_texts = [text[:_PREFIX_LENGTH] for text in distinct.texts[:_SAMPLE_SIZE]]
    expected = quantize_vectors(embed_texts(encoder, [*raw_texts, *cleaned.texts[:_SAMPLE_SIZE]]))

    def compute_median_cosine(vectors: IntArray) -> float:
        cosines = compute_paired_cosines(np.vstack([vectors, vectors]), expected)
        return float(np.median(cosines.reshape(2, -1).max(axis=0)))

    def damp_vectors(vectors: IntArray) -> IntArray:
        return quantize_vectors(damping.damp_embeddings(convert_to_float32(vectors), encoder.damped_axes))

    if expected.shape[1] != sample.shape[1]:
        difference = f"they have width {sample.shape[1]}, and its embeddings have width {expected.shape[1]}"
    else:
        median = compute_median_cosine(sample)
        if encoder.damped_axes and compute_median_cosine(damp_vectors(sample)) > max(median, _MIN_COSINE):
            return damp_vectors(embeddings)
        if median >= _MIN_COSINE:
            return embeddings
        difference = f"their median cosine to its embeddings of {len(sample)} of the texts is {median:.2f}"
    raise InputError(
        f"These embeddings are not from the encoder {encoder.model}: {difference}. Pass embeddings from that "
        "encoder, in the order of the texts and with the same embedding.prompt. To change encoder, set "
        "embedding_model to the one that made them, or leave it unset and fit anew (fresh=True)."
    )
