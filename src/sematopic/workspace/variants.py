"""Perturbed variants of a corpus as Parquet files. A file lists only the differences from the corpus."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from sematopic.config.stability import StabilitySettings, Variant
from sematopic.corpus.read import read_corpus
from sematopic.errors import InputError
from sematopic.evolution.perturbation import Perturber
from sematopic.utils.atomic_write import write_atomically
from sematopic.workspace.workspace import Workspace


def get_variant_path(directory: Path, variant_name: str) -> Path:
    return directory / "variants" / f"{variant_name}.parquet"


def read_additions(workspace: Workspace, settings: StabilitySettings) -> pd.DataFrame | None:
    """Return the corpus table that `settings.additions` names, or None if it is unset."""
    return read_corpus(workspace.resolve_path(settings.additions)).table if settings.additions else None


def write_variants(
    variants: Iterable[Variant],
    table: pd.DataFrame,
    additions: pd.DataFrame | None,
    settings: StabilitySettings,
    directory: Path,
) -> None:
    """Write a file per variant with the columns `id`, `change` and `text`.

    It has a row for each document that is held out, removed or added. `text` is set only for rows of
    `additions`.
    """
    addition_texts = None if additions is None else additions["text"].tolist()
    perturber = Perturber(table["text"].tolist(), addition_texts, settings)
    documents = table[["id"]].assign(text=pd.Series(dtype="str"))
    if additions is not None:
        documents = pd.concat([documents, additions[["id", "text"]]])
    for variant in variants:
        perturbation = perturber.draw_perturbation(variant)
        absent_rows = np.setdiff1d(np.arange(len(table)), perturbation.rows)
        rows_by_change = {
            "held out": np.setdiff1d(absent_rows, perturbation.removed),
            "removed": perturbation.removed,
            "added": perturbation.added,
        }
        changes = pd.concat(
            [documents.iloc[rows].assign(change=change) for change, rows in rows_by_change.items()]
        )
        changes.attrs = {}  # They would be written to the file, whose hash must depend only on its rows.
        with write_atomically(get_variant_path(directory, variant.name)) as file:
            changes[["id", "change", "text"]].to_parquet(file, index=False)


def perturb_outputs(workspace: Workspace, variant: Variant) -> Path:
    """Write `variant` of the corpus in the workspace's output directory, and return the file's path."""
    settings, output_directory = workspace.load_settings().stability, workspace.output_directory
    documents_path = output_directory / "documents.parquet"
    if not documents_path.exists():
        raise InputError(f"{documents_path} does not exist. Create it with `sematopic run`.")
    table = pd.read_parquet(documents_path, columns=["id", "text"])
    write_variants([variant], table, read_additions(workspace, settings), settings, output_directory)
    return get_variant_path(output_directory, variant.name)
