"""Embedding of texts and spans with the encoder that an `EncoderSpec` describes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from threading import RLock

import numpy as np

from sematopic.embedding.backend import EncoderBackend
from sematopic.embedding.damping import damp_embeddings
from sematopic.embedding.device import FallbackModel, resolve_device
from sematopic.embedding.external_backends import EndpointModel, ObjectModel, compute_fingerprint
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.onnx_backend import Int8Model
from sematopic.embedding.spans import Span, extract_context
from sematopic.embedding.static_backend import StaticModel
from sematopic.embedding.torch_backend import TorchModel
from sematopic.errors import InputError
from sematopic.schema.encoder_spec import EncoderSpec, is_same_fingerprint
from sematopic.utils.array_types import FloatArray
from sematopic.utils.progress import ProgressBar

_TEXT_OVERHEAD = 10  # the fixed cost of a text, in characters
_load_lock = RLock()


def embed_texts(spec: EncoderSpec, texts: Sequence[str]) -> FloatArray:
    """Return float32 unit vectors of shape (n_texts, n_dimensions): the mean direction of a text's passages.

    A row is zero if the encoder returns zeros, as a bag-of-words encoder does for unknown words.

    Raises
    ------
    InputError
        If the encoder returns NaN or infinity.
    """
    model = load_model(spec)

    def embed_batch(batch: Sequence[str]) -> FloatArray:
        passages = [model.split_text(text, spec.max_tokens) for text in batch]
        vectors = model.embed_passages([spec.prompt + passage for group in passages for passage in group])
        vectors = _normalize_embeddings(spec, vectors)
        if len(vectors) == len(batch):
            return vectors
        return np.add.reduceat(vectors, np.cumsum([0, *map(len, passages[:-1])]))

    if not len(texts):
        return embed_batch(["text"])[:0]
    return _map_batches(spec, model, embed_batch, texts, [min(len(text), 4 * model.window) for text in texts])


def embed_spans(spec: EncoderSpec, spans: Sequence[Span]) -> FloatArray:
    """Return a unit vector per (text, start, end): the mean token state of text[start:end] in context."""
    if not spans:
        return embed_texts(spec, [])
    model = load_model(spec)
    contexts = [extract_context(span, radius=min(model.window // 2, 100)) for span in spans]
    return _map_batches(spec, model, model.embed_spans, contexts, [len(text) for text, _, _ in contexts])


def load_model(spec: EncoderSpec) -> EncoderBackend:
    """Return the spec's backend. A model is loaded once per process, however many threads ask."""
    if spec.backend == "object":
        return ObjectModel(spec)
    with _load_lock:
        # A model that was fitted on a GPU in format 1 records that as its precision.
        device = "auto" if spec.precision == "float16" else spec.device
        return _load_cached(replace(spec, student=None, damped_axes=()), device)


@lru_cache(maxsize=3)
def _load_cached(spec: EncoderSpec, requested_device: str) -> EncoderBackend:
    if spec.backend == "endpoint":
        model = EndpointModel(spec)
        if not is_same_fingerprint(spec.fingerprint, compute_fingerprint(model, spec.prompt)):
            raise InputError(
                f"The model {spec.model} at {spec.endpoint} returns other embeddings than it did when these "
                "topics were fitted. Serve the earlier model, or update the topics with the whole corpus."
            )
        return model
    files = fetch_model(spec.model, spec.revision, is_encoder=True)
    if spec.backend == "static":
        return StaticModel(files, spec.max_tokens)
    load_torch = partial(TorchModel, files, spec.max_tokens, use_default_prompt=not spec.prompt)
    load_onnx = partial(Int8Model, files, spec.max_tokens, merge_layer=spec.merge_layer)
    load_cpu = load_onnx if spec.backend == "onnx" else load_torch
    device = resolve_device(requested_device)
    return FallbackModel(device, partial(load_torch, device=device), load_cpu) if device else load_cpu()


def _map_batches[T](
    spec: EncoderSpec,
    model: EncoderBackend,
    embed_batch: Callable[[Sequence[T]], FloatArray],
    items: Sequence[T],
    sizes: Sequence[int],
) -> FloatArray:
    """Apply `embed_batch` to consecutive batches of `items` on threads, and normalize the rows."""
    from joblib import cpu_count

    def compute_unit_vectors(batch: Sequence[T]) -> FloatArray:
        return _normalize_embeddings(spec, damp_embeddings(embed_batch(batch), spec.damped_axes))

    batch_ids = np.cumsum(np.add(sizes, _TEXT_OVERHEAD)) // model.batch_characters
    bounds = list(pairwise([0, *(np.flatnonzero(np.diff(batch_ids)) + 1).tolist(), len(items)]))
    if len(bounds) == 1:
        return compute_unit_vectors(items)

    worker_count = model.concurrency or cpu_count()
    embeddings = np.empty((0, 0), np.float32)
    progress = ProgressBar(desc="Embedding", total=len(items), unit="text")
    with progress, ThreadPoolExecutor(worker_count) as pool:
        # The bounded buffer limits memory, and lets an interrupt or interpreter exit end the work promptly.
        batches = (items[start:end] for start, end in bounds)
        results = pool.map(compute_unit_vectors, batches, buffersize=2 * worker_count)
        for (start, end), vectors in zip(bounds, results, strict=True):
            if start == 0:
                embeddings = np.empty((len(items), vectors.shape[1]), np.float32)
            if vectors.shape[1] != embeddings.shape[1]:
                raise InputError(
                    f"The encoder {spec.model} returned embeddings of width {embeddings.shape[1]}, then of "
                    f"width {vectors.shape[1]}. Use an encoder whose output does not depend on the batch."
                )
            embeddings[start:end] = vectors
            progress.update(end - start)
    return embeddings


def _normalize_embeddings(spec: EncoderSpec, vectors: FloatArray) -> FloatArray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not np.isfinite(norms).all():
        raise InputError(
            f"The encoder {spec.model} returned NaN or infinity for {np.sum(~np.isfinite(norms))} of a batch "
            f"of {len(vectors)} texts. Run it in float32 instead of float16, or use another encoder."
        )
    return np.asarray(vectors / np.maximum(norms, 1e-12))
