"""Output directories. A manifest lists the files that sematopic wrote, and no other file is changed."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from sematopic.errors import InputError
from sematopic.report.plotly_bundle import insert_plotly
from sematopic.workspace.files import copy_file, create_private_directory, get_checksum, write_text
from sematopic.workspace.layout import CORPUS_FILE, OUTPUT_FILES, REPORT_FILE
from sematopic.workspace.workspace import Workspace

__all__ = ["REPORT_FILE", "join_corpus_columns", "resolve_output_directory", "sync_directory"]

HELD_DIRECTORY = "held"
_MANIFEST_FILE = ".sematopic-files.json"
_ALL_OUTPUT_FILES = (*OUTPUT_FILES, *(f"{HELD_DIRECTORY}/{name}" for name in OUTPUT_FILES))


def join_corpus_columns(assignments: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return `assignments` followed by the columns of `table`. A name in both gets the prefix `corpus_`."""
    corpus_columns = table.drop(columns="id").reset_index(drop=True)
    for name in corpus_columns.columns.intersection(assignments.columns):
        new_name = f"corpus_{name}"
        while new_name in corpus_columns:
            new_name = f"corpus_{new_name}"
        corpus_columns = corpus_columns.rename(columns={name: new_name})
    return pd.concat([assignments.reset_index(drop=True), corpus_columns], axis=1)


def resolve_output_directory(
    workspace: Workspace, directory: Path | None, names: Iterable[str] = _ALL_OUTPUT_FILES
) -> Path:
    """Return the absolute output directory (default: out/ in `workspace`).

    Raises `InputError` if writing the files `names` there would overwrite one that sematopic did not write.
    """
    directory = directory.resolve() if directory else workspace.output_directory
    reserved = [workspace.root / name for name in ("data", ".dvc", "mlruns")] + [workspace.state_directory]
    if any(map(directory.is_relative_to, reserved)):
        raise InputError(f"{directory} is reserved for the workspace's own files. Name another --out.")
    # git and DVC restore files in out/ without the manifest.
    is_managed = directory == workspace.output_directory and bool(workspace.load_history().revisions)
    written_names = _read_manifest(directory)
    for name in names:
        path = directory / name
        if blocking_file := next(filter(Path.is_file, path.parents), None):
            raise InputError(f"{blocking_file} is a file, so {path} cannot be written. Name another --out.")
        if path.is_dir() or (os.path.lexists(path) and not is_managed and name not in written_names):
            raise create_overwrite_error(path)
    return directory


def validate_export_path(workspace: Workspace, path: Path, input_source: str | None = None) -> None:
    """Raise `InputError` if `path` is, or would become, part of a corpus.

    The corpora are the workspace's, its revisions' batches, and the command's `input_source`.
    """
    sources = {revision.source for revision in workspace.load_history(demo=False).revisions}
    target = path.resolve()
    for source in (input_source, workspace.load_settings().corpus.path, *sources):
        if source and "://" not in source:
            pattern = Path(workspace.resolve_path(source)).resolve()
            if target.is_relative_to(pattern) or target.full_match(pattern):
                raise InputError(f"{path} belongs to the corpus {source}. Name a file outside it.")


def create_overwrite_error(path: Path) -> InputError:
    problem = "was not written by sematopic. Move it, or name another --out."
    return InputError(f"{path} {problem}", public_message=f"{path.name} in the output directory {problem}")


def sync_directory(files: Mapping[str, Path], directory: Path) -> None:
    """Copy `files` (name -> source) into `directory`, and delete the other files in its manifest."""
    create_private_directory(directory)
    previous_names = _read_manifest(directory)
    _write_manifest(directory, {*previous_names, *files})
    # model.json names the model's archive, so it is copied last and the model is loadable at every moment.
    for name in sorted(files, key=lambda name: name.endswith(".json")):
        if Path(name).name == REPORT_FILE:
            _export_report(files[name], directory / name)
        elif get_checksum(directory / name) != get_checksum(files[name]):
            copy_file(files[name], directory / name)
    for name in sorted(set(previous_names) - set(files)):
        (directory / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # The directory is not empty.
                (directory / parent).rmdir()
    _write_manifest(directory, files)


def _export_report(source: Path, target: Path) -> None:
    page = insert_plotly(source.read_bytes().decode())
    if not target.is_file() or target.read_bytes() != page.encode():
        write_text(target, page)


def _read_manifest(directory: Path) -> list[str]:
    try:
        names = json.loads((directory / _MANIFEST_FILE).read_bytes())
    except OSError, ValueError:
        return []
    # A restored corpus belongs to the user, although a manifest of format 1 lists it.
    return [
        name
        for name in names
        if name != CORPUS_FILE and (directory / name).resolve().is_relative_to(directory.resolve())
    ]


def _write_manifest(directory: Path, names: Iterable[str]) -> None:
    if sorted(names) != _read_manifest(directory):
        write_text(directory / _MANIFEST_FILE, json.dumps(sorted(names)))
