"""A saved model: the manifest `model.json`, which names one archive of plain data."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sematopic.errors import InputError
from sematopic.persistence.embedding_shards import (
    SHARD_NAME_PATTERN,
    EmbeddingShard,
    link_reusable_shards,
    read_shards,
    write_shards,
)
from sematopic.persistence.migrations import MODEL_FORMAT, migrate_model
from sematopic.persistence.serialization import compute_digest, deserialize_record, read_archive, write_record
from sematopic.schema.fit_result import FitResult
from sematopic.utils.atomic_write import compute_checksum, write_atomically

_MANIFEST_KIND = "sematopic model"
_MANIFEST_NAME = "model.json"
_MAX_COMPRESSED_BYTES = 8_000_000  # Deflating larger embeddings would take longer than an update.
_ARCHIVE_NAME_PATTERN = re.compile(r"result-[0-9a-f]{16}\.npz")


def save_result(
    result: FitResult,
    directory: Path,
    *,
    shard_embeddings: bool = False,
    parent_directory: Path | None = None,
) -> None:
    """Write the model. An earlier model in `directory` stays intact until the new one is complete.

    With `shard_embeddings`, the embeddings are separate files, and those that the model saved in
    `parent_directory` already has are hard links to its files.
    """
    manifest_path = directory / _MANIFEST_NAME
    try:
        previous_names = _list_files(_read_manifest(directory)) if manifest_path.exists() else set()
    except InputError as error:
        raise InputError(
            f"{manifest_path} would be overwritten. Save to another directory. ({error})"
        ) from None
    name = f"result-{compute_digest(result)[:16]}.npz"
    manifest: dict[str, Any] = {"kind": _MANIFEST_KIND, "format": MODEL_FORMAT, "archive": name}
    compress = result.corpus.quantized_embeddings.nbytes < _MAX_COMPRESSED_BYTES
    if shard_embeddings:
        rows = EmbeddingShard(result.corpus.digests, result.corpus.quantized_embeddings)
        result = _replace_embeddings(result, EmbeddingShard(rows.digests[:0], rows.embeddings[:0]))
        linked_shards: dict[str, str] = {}
        is_linked = np.zeros(len(rows.digests), bool)
        if parent_directory:
            parent_shards = _read_manifest(parent_directory).get("shards", {})
            linked_shards, is_linked = link_reusable_shards(rows, parent_directory, parent_shards, directory)
        # In input order, the texts that a rolling window drops together are in one shard.
        first_inputs = np.full(len(rows.digests) + 1, len(result.corpus.ids))
        np.minimum.at(first_inputs, result.corpus.inverse_indices, np.arange(len(result.corpus.ids)))
        order = np.argsort(first_inputs[:-1], kind="stable")
        manifest["shards"] = linked_shards | write_shards(rows, order[~is_linked[order]], directory, compress)
    with write_atomically(directory / name) as file:
        write_record(result, file, compress=compress or shard_embeddings)
    manifest["sha256"] = compute_checksum(directory / name)
    with write_atomically(manifest_path) as file:
        file.write(json.dumps(manifest, indent=2).encode())
    for previous_name in previous_names - _list_files(manifest):
        (directory / previous_name).unlink(missing_ok=True)


def load_result(directory: Path) -> FitResult:
    """Read a model of any released format. The files are not changed."""
    manifest = _read_manifest(directory)
    archive_path = directory / manifest["archive"]
    try:
        if compute_checksum(archive_path) != manifest["sha256"]:
            raise ValueError(f"{archive_path.name} does not match its checksum")
        with archive_path.open("rb") as file:
            tree, arrays = read_archive(file)
        if tree is None:
            raise ValueError(f"{archive_path.name} is empty")
        migrate_model(tree, arrays, manifest["format"])
        result: FitResult = deserialize_record(FitResult, tree, arrays)
        if "shards" in manifest:
            result = _replace_embeddings(result, read_shards(directory, manifest["shards"]))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
        raise _create_damage_error(directory, error) from None
    return result


def _replace_embeddings(result: FitResult, rows: EmbeddingShard) -> FitResult:
    return replace(
        result, corpus=replace(result.corpus, digests=rows.digests, quantized_embeddings=rows.embeddings)
    )


def _list_files(manifest: dict[str, Any]) -> set[str]:
    return {manifest["archive"], *manifest.get("shards", ())}


def _read_manifest(directory: Path) -> dict[str, Any]:
    if not (directory / _MANIFEST_NAME).is_file():
        raise InputError(
            f"{directory} has no {_MANIFEST_NAME}. Give the directory that `save` or `sematopic run` wrote."
        )
    try:
        manifest: dict[str, Any] = json.loads((directory / _MANIFEST_NAME).read_bytes())
        is_newer = manifest["format"] > MODEL_FORMAT
        if not is_newer and not (
            manifest["kind"] == _MANIFEST_KIND
            and _ARCHIVE_NAME_PATTERN.fullmatch(manifest["archive"])
            and all(map(SHARD_NAME_PATTERN.fullmatch, manifest.get("shards", ())))
        ):
            raise ValueError(f"{_MANIFEST_NAME} does not describe a model")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _create_damage_error(directory, error) from None
    if is_newer:
        raise InputError(
            f"The model in {directory} has format {manifest['format']}, which is newer than this release "
            f"reads (up to {MODEL_FORMAT}). Upgrade sematopic."
        )
    return manifest


def _create_damage_error(directory: Path, error: Exception) -> InputError:
    return InputError(
        f"The model in {directory} is damaged ({error}). Restore it from a copy, or fit it again."
    )
