"""Embeddings stored in shard files, so that consecutive revisions share the unchanged ones on disk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sematopic.persistence.serialization import compute_digest, read_record, write_record
from sematopic.schema.documents import Digests, find_sorted_indices
from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.atomic_write import compute_checksum, link_or_copy_file, write_atomically

SHARD_NAME_PATTERN = re.compile(r"embeddings-[0-9a-f]{16}\.npz")
MAX_SHARD_SIZE = 32_768  # rows; bounds the memory of a read, and what the removal of one text rewrites
# At this count of shards below half the maximum size, the smaller half of them is merged into the new rows.
_MAX_SMALL_SHARD_COUNT = 32


@dataclass(frozen=True, eq=False)
class EmbeddingShard:
    digests: Digests  # (n_texts,), sorted
    embeddings: IntArray  # (n_texts, n_dimensions)


def write_shards(corpus: EmbeddingShard, rows: IntArray, directory: Path, compress: bool) -> dict[str, str]:
    """Write consecutive runs of the `rows` of `corpus` as shards, and return their checksums by name."""
    checksums = {}
    for start in range(0, len(rows), MAX_SHARD_SIZE):
        shard_rows = np.sort(rows[start : start + MAX_SHARD_SIZE])
        shard = EmbeddingShard(corpus.digests[shard_rows], corpus.embeddings[shard_rows])
        path = directory / f"embeddings-{compute_digest(shard)[:16]}.npz"
        with write_atomically(path) as file:
            write_record(shard, file, compress=compress)
        checksums[path.name] = compute_checksum(path)
    return checksums


def link_reusable_shards(
    corpus: EmbeddingShard, parent_directory: Path, parent_shards: Mapping[str, str], directory: Path
) -> tuple[dict[str, str], BoolArray]:
    """Link the parent's shards whose rows are all in `corpus` into `directory`.

    A shard with a removed text is not reused, so that no deleted document's embedding is kept.
    Returns the checksums of the linked shards by name, and a mask of the rows of `corpus` that they hold.
    """
    sizes = {name: (parent_directory / name).stat().st_size for name in parent_shards}
    names = sorted(sizes, key=sizes.__getitem__)
    small_count = sum(size < MAX_SHARD_SIZE * corpus.embeddings[:1].nbytes / 2 for size in sizes.values())
    linked_shards, is_linked = {}, np.zeros(len(corpus.digests), bool)
    directory.mkdir(parents=True, exist_ok=True)
    for name in names if small_count < _MAX_SMALL_SHARD_COUNT else names[small_count // 2 :]:
        shard = _read_shard(parent_directory / name, parent_shards[name])
        indices = find_sorted_indices(shard.digests, corpus.digests)
        if (indices >= 0).all() and np.array_equal(corpus.embeddings[indices], shard.embeddings):
            link_or_copy_file(parent_directory / name, directory / name)
            linked_shards[name], is_linked[indices] = parent_shards[name], True
    return linked_shards, is_linked


def read_shards(directory: Path, checksums: Mapping[str, str]) -> EmbeddingShard:
    """Return the rows of all shards, sorted by digest."""
    shards = [_read_shard(directory / name, checksum) for name, checksum in checksums.items()]
    digests = np.sort(np.concatenate([shard.digests for shard in shards]))
    embeddings = np.empty((len(digests), shards[0].embeddings.shape[1]), shards[0].embeddings.dtype)
    for shard in shards:
        embeddings[np.searchsorted(digests, shard.digests)] = shard.embeddings
    return EmbeddingShard(digests, embeddings)


def _read_shard(path: Path, checksum: str) -> EmbeddingShard:
    if compute_checksum(path) != checksum:
        raise ValueError(f"{path.name} does not match its checksum")
    with path.open("rb") as file:
        return read_record(EmbeddingShard, file)
