"""The library's steps in `benchmarks.scale`. Each function runs in a subprocess."""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import ours
from sematopic import SemaTopic


def fit_model(corpus: str, settings: dict[str, Any], model_directory: str) -> dict[str, float]:
    """Fit, save, and write the table of documents. Returns the seconds of each stage."""
    model, profiler = ours.profile_fit(pd.read_parquet(corpus)["text"], None, settings)
    _save_outputs(model, model_directory)
    return profiler.stage_seconds


def update_model(corpus: str, batch: str, model_directory: str) -> dict[str, float]:
    """Load the model, update it with `batch` added to `corpus`, and save it. No stage is timed."""
    texts = pd.concat([pd.read_parquet(path)["text"] for path in (corpus, batch)], ignore_index=True)
    _save_outputs(SemaTopic.load(model_directory).update(texts), model_directory)
    return {}


def _save_outputs(model: SemaTopic, model_directory: str) -> None:
    model.save(model_directory)
    model.documents_.to_parquet(Path(model_directory, "documents.parquet"))
