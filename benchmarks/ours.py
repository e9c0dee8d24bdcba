"""sematopic's side of the timings. Each function runs in a subprocess, as the peers' functions do."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.worker import read_texts, time_call, time_predictions
from sematopic import SemaTopic
from sematopic.config.base import merge_settings
from sematopic.config.model import Settings
from sematopic.embedding.encoder import embed_texts
from sematopic.schema.documents import validate_documents
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.training.executor import StageExecutor, StageFuture, create_thread_executor
from sematopic.training.fit import fit_revision

LEVELS = ("cluster", "topic", "subtopic")


class ProfilingExecutor:
    """Wraps an executor, and records the seconds of each stage and the arguments of `recorded_stage`."""

    def __init__(self, executor: StageExecutor, recorded_stage: str) -> None:
        self._executor, self._recorded_stage = executor, recorded_stage
        self.sharding = executor.sharding
        self.stage_seconds: dict[str, float] = defaultdict(float)
        self.calls: list[tuple[Any, ...]] = []

    def submit(self, name: str, stage: Callable[..., Any], /, *args: Any, **kwargs: Any) -> StageFuture[Any]:
        stage_name = name.partition(":")[0]
        if stage_name == self._recorded_stage:
            self.calls.append(args)

        def run_stage() -> Any:
            result, seconds = time_call(partial(stage, *args, **kwargs))
            self.stage_seconds[stage_name] += seconds
            return result

        return self._executor.submit(name, run_stage)

    def embed(self, encoder: EncoderSpec, texts: Sequence[str]) -> StageFuture[Any]:
        return self.submit("embed", embed_texts, encoder, texts)


def profile_fit(
    texts: Any, vectors: Any, settings: dict[str, Any], recorded_stage: str = ""
) -> tuple[SemaTopic, ProfilingExecutor]:
    """Fit as `SemaTopic.fit` does, and return the model with the executor that profiled it."""
    documents = validate_documents(texts, embeddings=vectors)
    with create_thread_executor() as executor:
        profiler = ProfilingExecutor(executor, recorded_stage)
        result = fit_revision(documents, Settings.parse(merge_settings({}, settings)), profiler)
    return SemaTopic.from_result(result), profiler


def fit_model(
    corpus: str, vectors: str | None, settings: dict[str, Any], model_directory: str | None = None
) -> dict[str, Any]:
    """Fit, build the tables of all levels, and save the model if `model_directory` is given.

    Returns `levels`, each document's group at each level, and `stage_seconds`. Stages overlap, so their
    sum exceeds the duration of the fit.
    """
    embeddings = np.load(vectors, mmap_mode="r") if vectors else None
    model, profiler = profile_fit(read_texts(corpus), embeddings, settings)
    _, table_seconds = time_call(partial(_build_tables, model))
    save_seconds = time_call(partial(model.save, model_directory))[1] if model_directory else 0
    return {
        "levels": [{"groups": model.documents_[level].tolist()} for level in LEVELS],
        "stage_seconds": profiler.stage_seconds | {"tables": table_seconds, "save": save_seconds},
    }


def update_model(model_directory: str, corpus: str) -> None:
    """Load a model, update it to the whole `corpus`, and build its tables."""
    table = _read_table(corpus)
    model = SemaTopic.load(model_directory).update(table["text"], ids=table["id"], dates=table.get("date"))
    _build_tables(model, "changes_")


def time_inference(model_directory: str, corpus: str) -> dict[str, float]:
    return time_predictions(SemaTopic.load(model_directory).predict, read_texts(corpus))


def write_report(model_directory: str, corpus: str, output_file: str) -> None:
    SemaTopic.load(model_directory).report(output_file, _read_table(corpus))


def count_mentions(model_directory: str, corpus: str) -> int:
    return len(SemaTopic.load(model_directory).find_mentions(read_texts(corpus)))


def time_reader(path: str) -> float:
    """Return the seconds that `read_corpus` takes on `path`, without its import."""
    from sematopic.corpus.read import read_corpus

    return time_call(partial(read_corpus, path))[1]


def count_mlflow_predictions(tracking_uri: str, corpus: str) -> int:
    """Load the registered champion through MLflow, and predict `corpus`."""
    import mlflow

    mlflow.set_tracking_uri(tracking_uri)
    return len(mlflow.pyfunc.load_model("models:/sematopic@champion").predict(read_texts(corpus)))


def _read_table(corpus: str) -> pd.DataFrame:
    return pd.read_json(corpus, lines=True, dtype=False)


def _build_tables(model: SemaTopic, *extra_names: str) -> list[pd.DataFrame]:
    """Evaluate the lazily built tables, so that their cost is part of the measurement."""
    return [
        getattr(model, name) for name in ("clusters_", "topics_", "subtopics_", "documents_", *extra_names)
    ]
