"""A workspace's corpus: the base corpus that the user last named whole, plus the batches appended since."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.document_ids import normalize_ids
from sematopic.corpus.read import append_batch
from sematopic.corpus.type_conversion import concatenate_frames, format_column
from sematopic.workspace.corpus_files import write_corpus_table
from sematopic.workspace.history_schema import RowChanges
from sematopic.workspace.layout import APPENDED_ROWS_FILE, CORPUS_FILE, UNFILTERED_CORPUS_FILE

_DIGEST_CHUNK_ROWS = 10_000
_NO_BASE_ROW = 0


@dataclass(frozen=True, eq=False)
class AssembledCorpus:
    """All rows of a corpus, and which of them were appended.

    `appended` maps the id of each appended row to the hash of the base corpus's row with that id, or to 0 if
    the base corpus has none. The hash tells whether a later version of the base corpus changed that row.
    """

    table: pd.DataFrame
    appended: dict[str, int] = field(default_factory=dict)

    @classmethod
    def read(cls, directory: Path, has_appended_rows: bool) -> AssembledCorpus:
        """Read the corpus of the revision in `directory`."""
        unfiltered_path = directory / UNFILTERED_CORPUS_FILE
        table = pd.read_parquet(unfiltered_path if unfiltered_path.exists() else directory / CORPUS_FILE)
        if not has_appended_rows:
            return cls(table)
        rows = pd.read_parquet(directory / APPENDED_ROWS_FILE)
        return cls(table, dict(zip(rows["id"].tolist(), rows["base_hash"].tolist(), strict=True)))

    def write_files(
        self, directory: Path, selected_table: pd.DataFrame, parent_directory: Path | None = None
    ) -> None:
        """Write `selected_table`, the rows that were fitted, and whatever else `read` needs.

        Parts that the revision in `parent_directory` has too are shared with it.
        """
        tables = {CORPUS_FILE: selected_table}
        if len(selected_table) != len(self.table):
            tables[UNFILTERED_CORPUS_FILE] = self.table
        for name, table in tables.items():
            write_corpus_table(table, directory / name, parent_directory / name if parent_directory else None)
        if self.appended:
            hashes = np.array(list(self.appended.values()), np.uint64)
            rows = pd.DataFrame({"id": list(self.appended), "base_hash": hashes})
            rows.to_parquet(directory / APPENDED_ROWS_FILE, index=False)

    def append(self, batch: pd.DataFrame, settings: CorpusSettings) -> AssembledCorpus:
        """Return this corpus with `batch` added, or replacing rows by id."""
        table = append_batch(self.table, batch, settings.on_id_conflict)
        is_added = np.arange(len(table)) >= len(self.table)
        is_in_batch = normalize_ids(table["id"]).isin(normalize_ids(batch["id"]))
        batch_ids = table["id"][is_in_batch | is_added].tolist()
        base_hashes = _hash_rows_by_id(self.table[self.table["id"].isin(batch_ids)])
        appended = {row_id: base_hashes.get(row_id, _NO_BASE_ROW) for row_id in batch_ids}
        return AssembledCorpus(table, appended | self.appended)

    def mark_all_appended(self) -> AssembledCorpus:
        """Return this corpus with every row kept until the user names a new whole corpus."""
        return AssembledCorpus(self.table, dict.fromkeys(self.table["id"].tolist(), _NO_BASE_ROW))

    def mark_differences_appended(self, base: pd.DataFrame) -> AssembledCorpus:
        """Return this corpus with the rows that `base` lacks, or holds in another version, as appended."""
        base_hashes = _hash_rows_by_id(base)
        appended = {
            row_id: base_hashes.get(row_id, _NO_BASE_ROW)
            for row_id, row_hash in _hash_rows_by_id(self.table).items()
            if base_hashes.get(row_id) != row_hash
        }
        return AssembledCorpus(self.table, appended)

    def replace_base(self, base: pd.DataFrame, settings: CorpusSettings) -> AssembledCorpus:
        """Return `base`, a new version of the base corpus, with the appended rows applied to it.

        If both have an id, the row that changed last wins: the base corpus's if it changed since the append.
        """
        if not self.appended:
            return AssembledCorpus(base)
        appended_rows = self.table[self.table["id"].isin(list(self.appended))].reset_index(drop=True)
        shared_rows = base[base["id"].isin(appended_rows["id"])]
        base_hashes, appended_hashes = _hash_rows_by_id(shared_rows), _hash_rows_by_id(appended_rows)
        changed_ids = [
            row_id
            for row_id, row_hash in base_hashes.items()
            if row_hash not in (self.appended[row_id], appended_hashes[row_id])
        ]
        if changed_ids:
            changed_rows = shared_rows[shared_rows["id"].isin(changed_ids)].reset_index(drop=True)
            appended_rows = append_batch(appended_rows, changed_rows, settings.on_id_conflict)
        appended = {row_id: base_hashes.get(row_id, _NO_BASE_ROW) for row_id in appended_rows["id"].tolist()}
        rows = concatenate_frames([base, appended_rows])
        table = (
            rows.drop_duplicates("id", keep="last")
            .set_index("id")
            .loc[rows["id"].drop_duplicates()]
            .reset_index()
        )
        table.attrs = self.table.attrs | base.attrs
        # The stored table is kept if no row differs, so that its digest does not depend on order or dtypes.
        is_unchanged = count_row_changes(self.table, table) == RowChanges()
        return AssembledCorpus(self.table if is_unchanged else table, appended)


def count_row_changes(before: pd.DataFrame | None, after: pd.DataFrame) -> RowChanges:
    """Compare two corpus tables by id. A row is replaced if any of its cells differs."""
    if before is None:
        return RowChanges(added=len(after))
    if after[: len(before)].equals(before):
        return RowChanges(added=len(after) - len(before))
    positions = pd.Index(before["id"]).get_indexer(pd.Index(after["id"]))
    is_shared = positions >= 0
    is_replaced = _hash_rows(before)[positions[is_shared]] != _hash_rows(after)[is_shared]
    shared_count = int(is_shared.sum())
    return RowChanges(
        added=len(after) - shared_count, replaced=int(is_replaced.sum()), removed=len(before) - shared_count
    )


def compute_corpus_digest(table: pd.DataFrame) -> str:
    """Return the SHA-256 of the column names and cells, independent of file format and dtypes."""
    hasher = hashlib.sha256(repr(list(table.columns)).encode())
    table = table.assign(
        **{name: _format_cells(table[name]) for name in table.columns if _is_vector_column(table[name])}
    )
    for start in range(0, len(table), _DIGEST_CHUNK_ROWS):
        chunk = table.iloc[start : start + _DIGEST_CHUNK_ROWS]
        hasher.update(
            chunk.to_json(
                orient="values", date_format="iso", date_unit="us", double_precision=15, default_handler=repr
            ).encode()
        )
    return hasher.hexdigest()


def _hash_rows_by_id(table: pd.DataFrame) -> dict[str, int]:
    return dict(zip(table["id"].tolist(), _hash_rows(table).tolist(), strict=True))


def _hash_rows(table: pd.DataFrame) -> NDArray[np.uint64]:
    """Return a hash per row that ignores the order, case and dtype of columns, and blank cells."""
    if len(table) > _DIGEST_CHUNK_ROWS:  # Hashing copies every cell to a Python string.
        starts = range(0, len(table), _DIGEST_CHUNK_ROWS)
        return np.concatenate(
            [_hash_rows(table.iloc[start : start + _DIGEST_CHUNK_ROWS]) for start in starts]
        )
    hashes = np.zeros(len(table), np.uint64)
    for name in table.columns.drop("id"):
        cells = _format_cells(table[name])
        hash_key = hashlib.blake2b(name.casefold().encode(), digest_size=8).hexdigest()
        cell_hashes = pd.util.hash_pandas_object(
            cells, index=False, hash_key=hash_key, categorize=False
        ).to_numpy()
        hashes += np.where((cells != "").to_numpy(), cell_hashes, np.uint64(0))
    return hashes


def _is_vector_column(column: pd.Series) -> bool:
    return column.dtype == object and isinstance(next(iter(column.dropna()), None), np.ndarray)


def _format_cells(column: pd.Series) -> pd.Series:
    if not _is_vector_column(column):
        return format_column(column)
    return column.map(
        lambda cell: (
            hashlib.blake2b(cell.tobytes(), digest_size=16).hexdigest()
            if isinstance(cell, np.ndarray)
            else ""
        )
    )
