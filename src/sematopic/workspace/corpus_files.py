"""A revision's corpus on disk: a Parquet file, or a directory of parts that revisions share.

`pandas.read_parquet` reads both.
"""

import hashlib
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.dataset import dataset

from sematopic.utils.atomic_write import compute_checksum, link_or_copy_file, write_atomically
from sematopic.utils.chunking import split_by_content
from sematopic.workspace.files import copy_file

MAX_FILE_ROWS = 50_000
_MAX_PART_ROWS = 20_000


def is_large_corpus(table: pd.DataFrame) -> bool:
    """Return whether `table` has too many rows for each revision to store a copy."""
    return len(table) > MAX_FILE_ROWS


def write_corpus_table(table: pd.DataFrame, path: Path, parent_path: Path | None) -> None:
    """Write `table` to `path`. A part that the table at `parent_path` also has is a hard link to it."""
    if not is_large_corpus(table):
        table.to_parquet(path, index=False, compression="zstd")
        return
    parent_parts = {compute_checksum(part): part for part in parent_path.glob("*")} if parent_path else {}
    schema = pa.Schema.from_pandas(table, preserve_index=False)
    id_hashes = pd.util.hash_pandas_object(table["id"], index=False, categorize=False).to_numpy()
    path.mkdir()
    for number, rows in enumerate(split_by_content(id_hashes, lambda _: _MAX_PART_ROWS)):
        part_path = path / f"part-{number:06}.parquet"
        content = table.iloc[rows].to_parquet(index=False, compression="zstd", schema=schema)
        if source := parent_parts.get(hashlib.sha256(content).hexdigest()):
            link_or_copy_file(source, part_path)
        else:
            part_path.write_bytes(content)


def export_corpus_table(path: Path, target: Path) -> None:
    """Write the table at `path` to `target` as one file."""
    if path.is_file():
        copy_file(path, target)
        return
    with write_atomically(target) as file:
        pd.read_parquet(path).to_parquet(file, index=False, compression="zstd")


def is_export_of(path: Path, parts_directory: Path) -> bool:
    """Return whether the file at `path` holds exactly the table in `parts_directory`."""
    try:
        if pq.read_metadata(path).num_rows != dataset(parts_directory).count_rows():
            return False
        return pd.read_parquet(path).equals(pd.read_parquet(parts_directory))
    except OSError, pa.ArrowException:
        return False
