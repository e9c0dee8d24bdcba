"""Merge a batch of documents into a corpus without overwriting unrelated ones."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from sematopic.config.corpus import IdConflictPolicy
from sematopic.corpus.column_names import AMBIGUOUS_IDS, compact_name
from sematopic.corpus.context import format_count, format_quoted_list
from sematopic.corpus.date_parsing import parse_dates
from sematopic.corpus.document_ids import CONTENT_ID_PATTERN, allocate_id, compute_row_digests, normalize_ids
from sematopic.corpus.table import TableMetadata
from sematopic.corpus.type_conversion import concatenate_frames, format_column
from sematopic.errors import InputError
from sematopic.schema.usable_text import is_usable

_MIN_DISTINCTIVE_LENGTH = 60  # Two people seldom write the same text of this many characters.
_MIN_EDIT_OVERLAP = 0.6
_MIN_CONFLICT_COUNT = 3
_ERASURE_PATTERN = re.compile("deleted|removed|redacted", re.IGNORECASE)
ID_CONFLICT_REMEDY = (
    "If the ids restart, keep both with --set corpus.on_id_conflict=add. "
    "If these are corrections, use --set corpus.on_id_conflict=replace."
)


def append_batch(
    table: pd.DataFrame, batch: pd.DataFrame, on_id_conflict: IdConflictPolicy = "error"
) -> pd.DataFrame:
    """Add a batch to a corpus. A row whose id is already there replaces that row, at the same position.

    A row with a blank text or a placeholder such as "n/a" replaces nothing. Nor does a row whose id was
    derived from its text: it is skipped if the corpus already has it, and otherwise added under the next
    free suffix.

    Parameters
    ----------
    table, batch : pandas.DataFrame
        Tables from `read_corpus` or from this function. Neither is modified.
    on_id_conflict : {"error", "add", "replace"}, default "error"
        What to do if the batch reuses the ids of unrelated documents, as when ids restart in each export.
        "add" keeps both documents, and gives the new one a suffix such as `#2`.

    Returns
    -------
    pandas.DataFrame of shape (n_documents, n_columns)
        The rows of `table`, then the new rows of `batch`, with the columns of both.

    Raises
    ------
    InputError
        If ids conflict and `on_id_conflict` is "error".

    Examples
    --------
    >>> table = append_batch(read_corpus("january.csv").table, read_corpus("february.csv").table)
    """
    metadata = TableMetadata.from_table(table)
    if metadata.day_first is None:
        metadata = replace(metadata, day_first=TableMetadata.from_table(batch).day_first)
    table, batch = (_parse_ambiguous_dates(part, metadata.day_first) for part in (table, batch))
    if metadata.day_first is not None:
        metadata = replace(metadata, ambiguous_date_column=None)
    spellings = {name.casefold(): name for name in table.columns}
    batch = batch.rename(columns=lambda name: spellings.get(name.casefold(), name))
    rows = concatenate_frames([table, batch])
    rows["id"] = format_column(rows["id"])
    old, new = rows[: len(table)], rows[len(table) :]

    # A stored id keeps its spelling, also if that is "1.0".
    old_keys, new_keys = normalize_ids(old["id"]), normalize_ids(new["id"])
    is_in_batch = old_keys.isin(new_keys)
    stored_ids = dict(zip(old_keys[is_in_batch].tolist(), old["id"][is_in_batch].tolist(), strict=True))
    new = new.assign(id=[stored_ids.get(value, value) for value in new_keys.tolist()])
    has_content_id = new["id"].str.fullmatch(CONTENT_ID_PATTERN)
    is_update = new["id"].isin(stored_ids.values()) & ~has_content_id
    is_skipped = is_update & find_placeholders(new["text"].where(is_update))
    updates = new[is_update & ~is_skipped]
    if on_id_conflict != "error":
        conflicts = updates[~match_versions(old, updates) & (on_id_conflict == "add")]
    elif len(conflicts := _find_id_conflicts(old, updates, new, TableMetadata.from_table(batch).id_column)):
        cause = f"The batch would overwrite {format_count(len(conflicts), 'unrelated document')} by id"
        raise InputError(
            f"{cause}: {format_quoted_list(conflicts['id'])}. {ID_CONFLICT_REMEDY}",
            public_message=f"{cause}. {ID_CONFLICT_REMEDY}",
        )

    unidentified = new[has_content_id]
    repeated = unidentified.index[_find_repeated_rows(unidentified, old)]
    repeated = repeated.union(conflicts.index[_find_suffixed_copies(conflicts, old)])
    suffixed = unidentified.index.union(conflicts.index).difference(repeated)
    old_ids = old["id"].tolist() if len(suffixed) else []
    id_counts = Counter([*old_ids, *new["id"][~has_content_id & ~is_update].tolist()])
    base_ids = new["id"].where(~has_content_id, _remove_suffixes(new["id"]))
    order = new["id"][suffixed].sort_values().index
    new.loc[order, "id"] = [allocate_id(value, id_counts) for value in base_ids[order].tolist()]

    rows = pd.concat([old, new[~is_skipped].drop(index=repeated)])
    if rows["id"].is_unique:  # Selecting rows would copy the corpus twice.
        return metadata.attach_to(rows[["id", *rows.columns.drop("id")]].reset_index(drop=True))
    latest = rows.drop_duplicates("id", keep="last").set_index("id")
    return metadata.attach_to(latest.loc[rows["id"].drop_duplicates()].reset_index())


def find_placeholders(texts: pd.Series) -> pd.Series:
    """Return a mask of the unusable `texts`, except those that ask for erasure, such as "[deleted]"."""
    return (
        texts.fillna("").map(lambda text: not (is_usable(text) or _ERASURE_PATTERN.search(text))).astype(bool)
    )


def _find_id_conflicts(
    old: pd.DataFrame, updates: pd.DataFrame, batch: pd.DataFrame, id_column: str | None
) -> pd.DataFrame:
    """Return the `updates` (rows of `batch` with an id in `old`) that are other documents, not corrections.

    A text can be rewritten completely, so one or two unrelated texts are accepted as corrections. They are
    conflicts if there are more, if `id_column` may identify something else, or if the batch restarts: it
    begins with the corpus's first id, and every id that it can share with the corpus has an unrelated text.
    """
    if updates.empty:
        return updates
    unrelated = updates[~match_versions(old, updates)]
    is_restart = (
        len(unrelated) == min(len(batch), len(old))
        and batch["id"].iloc[0] in ("0", "1", old["id"].iloc[0])
        and (len(batch) > 1 or batch["date"].notna().all())
    )
    if is_restart or len(unrelated) >= _MIN_CONFLICT_COUNT or compact_name(id_column or "") in AMBIGUOUS_IDS:
        return unrelated
    return updates[:0]


def match_versions(old: pd.DataFrame, updates: pd.DataFrame) -> pd.Series:
    """Return a mask of the `updates` that are evidently versions of the row in `old` with the same id.

    That holds if the texts overlap, or if the dates are equal and say something: they have a time of day,
    or vary in `old` and match for every update, or there are too few updates to be a restarted export.
    If the ids count up from 0 or 1, equal days say nothing: another export may cover the same days.
    """
    originals = old.drop_duplicates("id").set_index("id").loc[updates["id"]].set_axis(updates.index)
    has_same_date = originals["date"] == updates["date"]
    row_numbers = [list(map(str, range(start, start + len(updates)))) for start in (0, 1)]
    is_renumbered = len(updates) > 1 and updates["id"].tolist() in row_numbers
    are_dates_informative = not is_renumbered and (
        len(updates) < _MIN_CONFLICT_COUNT or (has_same_date.all() and old["date"].nunique() > 1)
    )
    is_version = has_same_date & (_has_time_of_day(updates["date"]) | bool(are_dates_informative))
    text_pairs = zip(originals["text"].fillna("").tolist(), updates["text"].tolist(), strict=True)
    overlaps = pd.Series([_compute_overlap(*pair) for pair in text_pairs], updates.index, float)
    is_version |= overlaps >= _MIN_EDIT_OVERLAP
    # Short texts on one subject overlap by chance. Among mostly unrelated rows, only equality is evidence.
    return is_version if is_version.mean() >= 0.5 else is_version & (has_same_date | (overlaps == 1))


def _compute_overlap(first: str, second: str) -> float:
    """Return the share of the shorter text's character 4-grams that the other text has too."""
    if first == second or not first:
        return 1.0
    shorter, longer = sorted(map(_extract_shingles, (first, second)), key=len)
    return len(shorter & longer) / len(shorter)


def _extract_shingles(text: str) -> set[str]:
    letters = re.sub(r"\W+", " ", text[:2000].casefold()).strip()
    return {letters[start : start + 4] for start in range(max(len(letters) - 3, 1))}


def _has_time_of_day(dates: pd.Series) -> pd.Series:
    return dates.gt(dates.dt.normalize())


def _remove_suffixes(ids: pd.Series) -> pd.Series:
    return ids.str.replace(r"#\d+$", "", regex=True)


def _parse_ambiguous_dates(table: pd.DataFrame, day_first: bool | None) -> pd.DataFrame:
    """Fill in the dates that were left unparsed because `table` alone did not show their day/month order."""
    name = TableMetadata.from_table(table).ambiguous_date_column
    if day_first is None or name is None or name not in table:
        return table
    dates = parse_dates(format_column(table[name]).str.strip(), day_first)
    table = table.assign(date=table["date"].fillna(dates))
    return table.drop(columns=name) if dates.count() == table[name].count() else table


def _find_suffixed_copies(conflicts: pd.DataFrame, old: pd.DataFrame) -> list[bool]:
    """Return a mask of the `conflicts` that an earlier append already added under a suffixed id."""
    if conflicts.empty:
        return []
    candidates = old[old["text"].isin(conflicts["text"])]
    keys = set(zip(_remove_suffixes(candidates["id"]), candidates["text"], candidates["date"], strict=True))
    return [key in keys for key in zip(conflicts["id"], conflicts["text"], conflicts["date"], strict=True)]


def _find_repeated_rows(new: pd.DataFrame, old: pd.DataFrame) -> list[bool]:
    """Return a mask of the `new` rows with content ids that `old` already has.

    Such a row equals an old one in every column, and chance cannot explain it: all rows of its file do, or
    it has a time of day or a long text.
    """
    if new.empty:
        return []
    old = old[old["id"].str.fullmatch(CONTENT_ID_PATTERN) & old["text"].isin(new["text"])]
    new_digests, old_digests = (
        compute_row_digests(rows.drop(columns=["id", "file"], errors="ignore")) for rows in (new, old)
    )
    files = new["file"].fillna("") if "file" in new else pd.Series("", new.index)
    # Among equal rows, those of a file that the corpus already has are matched first.
    order = (~files.isin(old.get("file", []))).sort_values(kind="stable").index
    ranks = new_digests[order].groupby(new_digests).cumcount()
    is_matched = ranks[new.index] < new_digests.map(old_digests.value_counts()).fillna(0)
    is_distinctive = _has_time_of_day(new["date"]) | (new["text"].str.len() >= _MIN_DISTINCTIVE_LENGTH)
    return list(is_matched.groupby(files).transform("all") | (is_matched & is_distinctive))
