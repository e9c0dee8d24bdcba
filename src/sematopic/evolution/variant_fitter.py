"""Fits of subsets of a corpus that share one set of embeddings."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from inspect import signature
from typing import Any, cast

import numpy as np

from sematopic.config.alerts import AlertSettings
from sematopic.config.labels import LabelSettings
from sematopic.errors import InputError
from sematopic.estimator import SemaTopic
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.schema.documents import validate_documents, validate_embeddings
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.schema.fit_mode import FitMode
from sematopic.topics.scoring import score_topics
from sematopic.training.executor import Sharding, StageExecutor, StageFuture
from sematopic.training.fit import fit_revision
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import QUANTIZATION_SCALE

ExecutorFactory = Callable[[str], AbstractContextManager[StageExecutor]]  # takes the name of a fit
EmbeddingMemo = dict[EncoderSpec | None, dict[str, FloatArray]]  # by encoder, then by cleaned text


class VariantFitter:
    """Fits selected rows of a model's corpus followed by `additions`. No text is embedded twice."""

    def __init__(
        self,
        model: SemaTopic,
        texts: Sequence[str],
        additions: Sequence[str],
        addition_embeddings: Any,
        create_executor: ExecutorFactory,
    ) -> None:
        self._texts, self._create_executor = np.array([*texts, *additions], object), create_executor
        self._given_embeddings: FloatArray | None = None
        self._memo: EmbeddingMemo = {}
        result, self._stages = model.result_, model.get_custom_stages()
        if result.encoder:
            indices, first_rows = np.unique(result.corpus.inverse_indices, return_index=True)
            cleaned_texts = clean_texts(
                [texts[row] for row in first_rows[indices >= 0]], result.cleaning_rules
            )
            embeddings = result.corpus.quantized_embeddings[indices[indices >= 0]] / np.float32(
                QUANTIZATION_SCALE
            )
            self._memo[result.encoder] = dict(zip(cleaned_texts, embeddings, strict=True))
        elif not additions:
            self._given_embeddings = model.embeddings_
        else:
            added = validate_embeddings(addition_embeddings, len(additions))
            if added is None or added.shape[1] != result.embedding_dimension:
                raise InputError(
                    "The model was fitted on your own vectors. Pass addition_embeddings of the same width, "
                    f"{result.embedding_dimension}, for the additions."
                )
            self._given_embeddings = np.vstack([model.embeddings_, added])

    def fit_variant(
        self, name: str, parent: SemaTopic, rows: IntArray, *, seed_offset: int = 0, reextract: bool = False
    ) -> SemaTopic:
        """Re-extract or fully refit `rows` as a child of `parent`, so that topics keep its ids."""
        parent_result = parent.result_
        embeddings = None if self._given_embeddings is None else self._given_embeddings[rows]
        documents = validate_documents(self._texts[rows], rows, None, embeddings)
        # No measure reads a label or an alert, so the default labeler replaces any language model.
        overrides = {
            "seed": (parent_result.settings.seed + seed_offset) % 2**31,
            "labels": LabelSettings(),
            "alerts": AlertSettings(enabled=False),
        }
        settings = parent_result.settings.model_copy(update=overrides)
        with self._create_executor(name) as executor:
            result = fit_revision(
                documents,
                settings,
                CachingExecutor(executor, self._memo),
                parent=parent_result,
                edits=parent_result.edits,
                mode=FitMode.REEXTRACT if reextract else FitMode.FULL_REFIT,
                stages=self._stages,
            )
        return SemaTopic.from_result(result)


@dataclass(frozen=True)
class CachingExecutor:
    """An executor that embeds only the texts that are not in `memo`, adds them to it, and embeds no term."""

    executor: StageExecutor
    memo: EmbeddingMemo

    @property
    def sharding(self) -> Sharding:
        return self.executor.sharding

    def submit[**P, T](
        self, name: str, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> StageFuture[T]:
        if stage is score_topics:
            # Embedding the terms for `semantic_cv` is a third of a fit, and no measure of stability reads it.
            arguments = signature(stage).bind(*args, **kwargs).arguments | {"encoder": None}
            return self.executor.submit(name, cast(Callable[..., T], stage), **arguments)
        return self.executor.submit(name, stage, *args, **kwargs)

    def embed(self, encoder: EncoderSpec, texts: Sequence[str]) -> StageFuture[FloatArray]:
        if encoder.damped_axes and encoder not in self.memo:  # No other refit learns the same axes.
            return self.executor.embed(encoder, texts)
        cached = self.memo.setdefault(encoder, {})
        if missing := list(dict.fromkeys(text for text in texts if text not in cached)):
            cached.update(zip(missing, self.executor.embed(encoder, missing).result(), strict=True))
        return _CompletedFuture(np.stack([cached[text] for text in texts]))


@dataclass(frozen=True, eq=False)
class _CompletedFuture:
    embeddings: FloatArray

    def result(self) -> FloatArray:
        return self.embeddings
