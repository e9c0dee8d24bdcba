"""The identity of an encoder, as a model stores it."""

from dataclasses import dataclass, field
from math import dist

from sematopic.schema.protocols import Encoder
from sematopic.utils.array_types import FloatArray, IntArray

# Fingerprints are unit vectors of this length. A relative distance of 0.15 is a cosine of 0.99.
FINGERPRINT_SCALE = 10_000
_MAX_FINGERPRINT_DISTANCE = 0.15 * FINGERPRINT_SCALE

DampedAxes = tuple[tuple[int, ...], ...]  # (n_axes, n_dimensions)


@dataclass(frozen=True)
class StudentEncoder:
    """A linear approximation of an encoder on one corpus; see `sematopic.embedding.student`."""

    checksum: str  # of the arrays
    fidelity: float  # the mean cosine to the encoder on held-out texts, both centered
    training_size: int
    document_frequency: IntArray = field(compare=False, repr=False)  # (n_tokens,), in the training texts
    weights: FloatArray = field(compare=False, repr=False)  # (n_tokens, n_dimensions)
    intercept: FloatArray = field(compare=False, repr=False)  # (n_dimensions,)


@dataclass(frozen=True)
class EncoderSpec:
    """Everything that a text's embedding depends on. Equal specs give interchangeable embeddings."""

    model: str
    revision: str  # the Hub's commit or the directory's checksum; empty for an endpoint or an object
    backend: str  # "onnx", "torch" or "static" on a CPU; "endpoint"; "object"
    precision: str  # on a CPU: "int8" or "float32"
    max_tokens: int
    prompt: str = ""
    endpoint: str | None = None
    # The embeddings of fixed probe texts. They identify an endpoint or an object, which have no revision.
    fingerprint: tuple[int, ...] = field(default=(), repr=False)
    # Embeds documents in place of the model. Terms, labels and queries always go to the model.
    student: StudentEncoder | None = None
    # The number of layers after which the "onnx" backend merges the repeated tokens of a long passage.
    merge_layer: int | None = None
    # Applied to every embedding; see `sematopic.embedding.damping`.
    damped_axes: DampedAxes = field(default=(), repr=False)
    # Resolved by each process against its own hardware; see `EmbeddingSettings.device`.
    device: str = field(default="cpu", compare=False)
    # The user's encoder if `backend` is "object". It is never serialized.
    instance: Encoder | None = field(default=None, compare=False, repr=False, metadata={"transient": True})


def is_same_fingerprint(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Return whether two fingerprints are equal up to the rounding noise of one encoder."""
    return len(first) == len(second) and dist(first, second) <= _MAX_FINGERPRINT_DISTANCE


def is_same_encoder(first: EncoderSpec | None, second: EncoderSpec | None) -> bool:
    """Return whether two encoders share an embedding space. None stands for user-supplied embeddings."""
    if first is None or second is None:
        return first is second
    if first.fingerprint or second.fingerprint:
        return is_same_fingerprint(first.fingerprint, second.fingerprint)
    is_damped_alike = bool(first.damped_axes) == bool(second.damped_axes)
    return is_damped_alike and (first.model, first.prompt) == (second.model, second.prompt)
