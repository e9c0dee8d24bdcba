import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from sematopic.config.embedding import EmbeddingSettings
from sematopic.embedding.backend import EncoderBackend
from sematopic.embedding.device import FallbackModel
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.selection import ENGLISH_MODEL, choose_encoder
from sematopic.embedding.torch_backend import TorchModel, suppress_transformers_output


class ConstantModel(EncoderBackend):
    """Returns `value` in every component, or raises it."""

    window = 8

    def __init__(self, value):
        self.value, self.call_count = value, 0

    def embed_passages(self, texts):
        self.call_count += 1
        if isinstance(self.value, Exception):
            raise self.value
        return np.full((len(texts), 4), self.value)


@pytest.mark.parametrize("failure", [np.nan, RuntimeError("no kernel image is available")])
def test_failed_device_is_replaced_by_the_cpu(failure):
    accelerated = ConstantModel(failure)
    model = FallbackModel("cuda", lambda: accelerated, lambda: ConstantModel(2.0))
    with pytest.warns(RuntimeWarning, match="continues on the CPU"):
        assert (model.embed_passages(["first"]) == 2).all()
    assert (model.embed_spans([("second", 0, 3)]) == 2).all()
    assert accelerated.call_count == 1


def test_two_models_never_use_the_device_concurrently():
    active, counts = [], []

    class SlowModel(ConstantModel):
        def embed_passages(self, texts):
            active.append(self)
            time.sleep(0.005)
            counts.append(len(active))
            active.pop()
            return super().embed_passages(texts)

    models = [FallbackModel("cuda", lambda: SlowModel(1.0), None) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda model: model.embed_passages(["text"]), models * 4))
    assert counts == [1] * 8


def test_absent_device_gives_the_cpu_embeddings():
    spec = choose_encoder(EmbeddingSettings(device="cuda:99"), ["en"])
    with pytest.warns(RuntimeWarning, match="cuda:99"):
        vectors = embed_texts(spec, ["The printer jams."])
    assert np.array_equal(vectors, embed_texts(replace(spec, device="cpu"), ["The printer jams."]))


def test_batch_size_shrinks_until_memory_suffices(monkeypatch):
    from torch import OutOfMemoryError

    model, batch_sizes = TorchModel(fetch_model(ENGLISH_MODEL), 256), []

    def encode(texts, batch_size, **_):
        batch_sizes.append(batch_size)
        if batch_size > 10:
            raise OutOfMemoryError
        return np.ones((len(texts), 4))

    model._batch_size = 128
    monkeypatch.setattr(model._model, "encode", encode)
    assert model.embed_passages(["text"]).shape == (1, 4)
    assert batch_sizes == [128, 32, 8]


def test_output_suppression_restores_the_settings_of_both_libraries():
    from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    with disable_progress_bars():
        with suppress_transformers_output():
            assert logging.get_verbosity() == logging.ERROR
        assert are_progress_bars_disabled()
    assert logging.get_verbosity() == verbosity
