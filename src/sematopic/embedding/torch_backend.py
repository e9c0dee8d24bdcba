"""The sentence-transformers backend, for a GPU and for models that the ONNX backend cannot run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock, RLock
from typing import Any

import numpy as np

from sematopic.embedding.backend import EncoderBackend
from sematopic.embedding.hub import ModelFiles
from sematopic.embedding.spans import Span, compute_span_mask
from sematopic.utils.array_types import FloatArray

_ACCELERATOR_BATCH_SIZE = 128
_ACCELERATOR_BATCH_CHARACTERS = 1_000_000
_output_lock = RLock()


@contextmanager
def suppress_transformers_output() -> Iterator[None]:
    """Suppress the progress bars and warnings of transformers, and restore both settings on exit."""
    from transformers.utils import logging

    def create_disabled_bar(factory: Any, args: Any, options: Any) -> Any:
        return factory(*args, **options | {"disable": True})

    # Both settings are global, so overlapping uses on two threads would restore each other's values.
    with _output_lock:
        logger = logging.get_logger()
        level, hook = logger.level, logging.set_tqdm_hook(create_disabled_bar)
        logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            logger.setLevel(level)
            logging.set_tqdm_hook(hook)


class TorchModel(EncoderBackend):
    """A sentence-transformers model in float32.

    float16 overflows in some models, and its rounding makes an embedding depend on the padding of its batch.
    """

    def __init__(
        self, files: ModelFiles, max_tokens: int, device: str = "cpu", use_default_prompt: bool = True
    ) -> None:
        from sentence_transformers import SentenceTransformer

        with files.translate_load_errors(), suppress_transformers_output():
            self._model = SentenceTransformer(
                str(files.directory), device=device, local_files_only=True, trust_remote_code=False
            ).float()
        model_window = self._model.max_seq_length
        self.window = int(min(max_tokens, model_window or max_tokens))
        if self.window < (model_window or 0) < np.inf:
            self._model.max_seq_length = self.window
        self._prompt = None if use_default_prompt else ""
        # Padding changes the last bits of an embedding, so a CPU takes one text at a time.
        self._batch_size = 1
        if device != "cpu":
            self._batch_size, self.batch_characters = _ACCELERATOR_BATCH_SIZE, _ACCELERATOR_BATCH_CHARACTERS
        self._lock = Lock()

    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        with self._lock:
            return np.asarray(self._encode_texts(texts, prompt=self._prompt), np.float32)

    def embed_spans(self, spans: Sequence[Span]) -> FloatArray:
        if not getattr(self._model.tokenizer, "is_fast", False):  # character offsets need a fast tokenizer
            return super().embed_spans(spans)
        texts = [text for text, _, _ in spans]
        with self._lock:
            token_states = self._encode_texts(texts, prompt="", output_value="token_embeddings")
            tokens = self._model.tokenizer(
                texts, return_offsets_mapping=True, truncation=True, max_length=self.window
            )
        vectors = []
        for states, offsets, (_, start, end) in zip(
            token_states, tokens["offset_mapping"], spans, strict=True
        ):
            mask = compute_span_mask(offsets[: len(states)], start, end)
            vectors.append(mask @ states[: len(mask)].float().cpu().numpy())
        return np.array(vectors)

    def _encode_texts(self, texts: Sequence[str], **options: Any) -> Any:
        """Call the model. The batch size is reduced permanently whenever the device runs out of memory."""
        from torch import OutOfMemoryError

        while True:
            try:
                return self._model.encode(
                    list(texts), batch_size=self._batch_size, show_progress_bar=False, **options
                )
            except OutOfMemoryError:
                if self._batch_size == 1:
                    raise
                self._batch_size = max(self._batch_size // 4, 1)
