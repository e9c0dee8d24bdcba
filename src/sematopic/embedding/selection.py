"""Resolution of settings, or of a user's encoder object, to an `EncoderSpec`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sematopic.config.embedding import EmbeddingSettings
from sematopic.embedding.external_backends import EndpointModel, ObjectModel, compute_fingerprint
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.onnx_backend import get_pooling_mode, is_bert
from sematopic.embedding.static_backend import is_static
from sematopic.errors import InputError, SettingsError
from sematopic.schema.encoder_spec import EncoderSpec, is_same_encoder
from sematopic.schema.protocols import Encoder

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_STATIC_MODEL = "minishlab/potion-base-8M"
MULTILINGUAL_STATIC_MODEL = "minishlab/potion-multilingual-128M"
# `EncoderSpec.merge_layer` of the models for which its effect on the embeddings has been measured.
_MERGE_LAYERS = {ENGLISH_MODEL: 3}


def get_model_name(settings: EmbeddingSettings, languages: Sequence[str]) -> str:
    """Return `settings.model`, or else the default model for a corpus in `languages`."""
    if settings.model:
        return settings.model
    if tuple(languages) == ("en",):
        return ENGLISH_STATIC_MODEL if settings.static else ENGLISH_MODEL
    return MULTILINGUAL_STATIC_MODEL if settings.static else MULTILINGUAL_MODEL


def choose_encoder(settings: EmbeddingSettings, languages: Sequence[str]) -> EncoderSpec:
    """Return the spec for a corpus in `languages`. Downloads the model, or probes the endpoint."""
    name = get_model_name(settings, languages)
    spec = EncoderSpec(
        name, "", "endpoint", "float32", settings.max_tokens, settings.prompt, settings.endpoint
    )
    if settings.endpoint:
        return replace(spec, fingerprint=compute_fingerprint(EndpointModel(spec), spec.prompt))

    files = fetch_model(name, is_encoder=True)
    spec = replace(spec, model=files.name, revision=files.revision)
    if is_static(files):
        return replace(spec, backend="static")
    supports_onnx = is_bert(files) and get_pooling_mode(files) is not None
    if settings.backend == "onnx" and not supports_onnx:
        raise SettingsError(
            f"{files.name} cannot run on ONNX Runtime, which requires a BERT or DistilBERT model with "
            "safetensors, a tokenizer.json and mean or CLS pooling. Set embedding.backend to auto."
        )
    device = "cpu" if settings.backend == "onnx" else settings.device
    if supports_onnx and settings.backend != "torch":
        merge_layer = _MERGE_LAYERS.get(files.name)
        return replace(spec, backend="onnx", precision="int8", device=device, merge_layer=merge_layer)
    return replace(spec, backend="torch", device=device)


def describe_encoder_object(instance: Encoder, settings: EmbeddingSettings) -> EncoderSpec:
    """Return the spec of a user's encoder object, which is identified by its embeddings of probe texts."""
    name = type(instance).__qualname__
    if not callable(getattr(instance, "encode", None)) or isinstance(instance, str):
        raise SettingsError(
            f"embedding_model is of type {name}, which has no encode method. Pass a model name, a directory, "
            "or an object whose encode(texts) returns one vector per text."
        )
    if settings.model:
        raise SettingsError(
            f"Got both an encoder object ({name}) and embedding.model={settings.model!r}. Pass only one."
        )
    spec = EncoderSpec(name, "", "object", "float32", settings.max_tokens, settings.prompt, instance=instance)
    return replace(spec, fingerprint=compute_fingerprint(ObjectModel(spec), spec.prompt))


def attach_encoder(
    spec: EncoderSpec | None, embedding_model: Encoder | str | os.PathLike[str] | None
) -> EncoderSpec | None:
    """Return a loaded model's spec with `embedding_model` attached, after checking that it is the same.

    An encoder object is required if the model was fitted with one. A directory relocates a local model.
    """
    if spec is not None and spec.backend == "object":
        if embedding_model is None or isinstance(embedding_model, str | os.PathLike):
            raise InputError(
                f"This model was fitted with an encoder object ({spec.model}), which is not saved with it. "
                "Pass that object again: SemaTopic.load(directory, embedding_model=encoder)."
            )
        settings = EmbeddingSettings(max_tokens=spec.max_tokens, prompt=spec.prompt)
        if not is_same_encoder(spec, describe_encoder_object(embedding_model, settings)):
            raise InputError(
                f"embedding_model returns other embeddings than the encoder ({spec.model}) that this model "
                "was fitted with. Pass the same encoder, with the same weights."
            )
        return replace(spec, instance=embedding_model)
    if embedding_model is None:
        return spec
    if spec is not None and isinstance(embedding_model, str | os.PathLike):
        name = os.fspath(embedding_model)
        if spec.model in (name, f"sentence-transformers/{name}"):
            return spec
        if Path(spec.model).is_absolute() and Path(name).is_dir():
            return replace(spec, model=fetch_model(name, spec.revision).name)
    source = f"the encoder {spec.model}" if spec else "user-supplied embeddings"
    raise InputError(
        f"This model was fitted with {source}, which embedding_model cannot replace. "
        "Load it without embedding_model, or fit a new model with that encoder."
    )
