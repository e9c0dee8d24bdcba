"""Selection of an accelerator, and the fallback to the CPU when it fails."""

import shutil
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from threading import RLock

import numpy as np

from sematopic.embedding.backend import EncoderBackend
from sematopic.embedding.spans import Span
from sematopic.errors import UnavailableError
from sematopic.utils.array_types import FloatArray

# Held during every use of an accelerator. Concurrent calls add up their memory, and can crash MPS.
DEVICE_LOCK = RLock()


@cache
def detect_gpu() -> str | None:
    """Return "cuda" if this machine has a CUDA or ROCm GPU that torch can use. MPS is never detected."""
    # Importing torch takes seconds, so check for a driver first.
    if not shutil.which("nvidia-smi") and not any(
        Path(node).exists() for node in ("/dev/nvidiactl", "/dev/kfd")
    ):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else None


def resolve_device(device: str) -> str | None:
    """Return the torch device for a value of `embedding.device` on this machine, or None for the CPU."""
    if device == "auto":
        return detect_gpu()
    return None if device == "cpu" else device


class FallbackModel(EncoderBackend):
    """Runs a model on an accelerator, and on the CPU from the accelerator's first failure onwards.

    A failure is an error while loading or running (no such device, no kernel for it, out of memory), or a
    non-finite result.
    """

    def __init__(
        self,
        device: str,
        load_accelerated: Callable[[], EncoderBackend],
        load_cpu: Callable[[], EncoderBackend],
    ) -> None:
        self._device, self._load_cpu = device, load_cpu
        self.is_accelerated = True
        with DEVICE_LOCK:
            try:
                self._set_model(load_accelerated())
                return
            except UnavailableError as error:
                cause = repr(error.__cause__ or error)
            self._switch_to_cpu(cause)

    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        return self._embed_with_fallback(lambda model: model.embed_passages(texts))

    def embed_spans(self, spans: Sequence[Span]) -> FloatArray:
        return self._embed_with_fallback(lambda model: model.embed_spans(spans))

    def _embed_with_fallback(self, embed: Callable[[EncoderBackend], FloatArray]) -> FloatArray:
        with DEVICE_LOCK:
            if self.is_accelerated:
                try:
                    vectors = embed(self._model)
                    if np.isfinite(vectors).all():
                        return vectors
                    cause = "the embeddings contain NaN or infinity"
                except RuntimeError as error:  # the base class of torch's device and out-of-memory errors
                    cause = repr(error)
                self._switch_to_cpu(cause)
        return embed(self._model)

    def _switch_to_cpu(self, cause: str) -> None:
        self._set_model(self._load_cpu())
        self.is_accelerated = False
        warnings.warn(
            f"The encoder failed on device {self._device} ({cause[:200]}) and continues on the CPU. "
            "Set embedding.device to cpu to skip the device.",
            RuntimeWarning,
            stacklevel=2,
        )

    def _set_model(self, model: EncoderBackend) -> None:
        self._model, self.window = model, model.window
        self.batch_characters, self.concurrency = model.batch_characters, model.concurrency
