"""Convert an input table to the corpus layout: id, text, date, then the other columns."""

from collections import Counter
from functools import reduce

import pandas as pd

from sematopic.corpus import column_names as names
from sematopic.corpus.appending import ID_CONFLICT_REMEDY, find_placeholders, match_versions
from sematopic.corpus.column_detection import ColumnRoles
from sematopic.corpus.context import CHUNK_ROWS, ReadContext, format_count, format_list, format_quoted_list
from sematopic.corpus.date_parsing import DATE_DTYPE, parse_date_column
from sematopic.corpus.document_ids import allocate_id, assign_ids, normalize_ids
from sematopic.corpus.model_inputs import parse_embedding_column
from sematopic.corpus.table import RENAME_PREFIX, RESERVED_COLUMNS, TableMetadata
from sematopic.corpus.type_conversion import deduplicate_names, format_column
from sematopic.errors import InputError
from sematopic.utils.text_identity import normalize_text

_MISSING_ABSTRACT = "[No abstract available]"  # as Scopus writes it


def standardize_table(
    frame: pd.DataFrame, roles: ColumnRoles, id_counts: Counter[str], context: ReadContext
) -> pd.DataFrame:
    """Return `frame` in the corpus layout. `id_counts` counts the ids of earlier batches, and is updated."""
    texts = _join_text_columns(frame, roles, context)
    # A title stays as a column of its own, and so does a date column with cells that were not parsed.
    consumed = [
        name for name in roles.texts if len(roles.texts) == 1 or names.compact_name(name) not in names.TITLES
    ]
    consumed += [roles.id] if roles.id else []
    consumed += [
        name for name in frame.columns if name.casefold() in RESERVED_COLUMNS and frame[name].isna().all()
    ]
    dates, date_columns = pd.Series(pd.NaT, frame.index, DATE_DTYPE), []
    for name in roles.dates:
        if (parsed := parse_date_column(frame[name], context)) is not None:
            dates = dates.fillna(parsed)
            date_columns.append(name)
            consumed += [name] if parsed.count() == frame[name].count() else []
    others = frame.drop(columns=consumed)
    for name in filter(context.is_embedding_column, others.columns):
        others[name] = parse_embedding_column(others[name])
    new_names = _rename_reserved_columns(list(others.columns), context)
    table = pd.concat([texts.rename("text"), dates.rename("date"), others.rename(columns=new_names)], axis=1)

    ids = frame[roles.id] if roles.id else None
    if ids is not None and context.file_column:
        ids = _merge_overlapping_files(
            table.assign(id=normalize_ids(ids)), frame[context.file_column], context
        )
        table, ids = table.loc[ids.index], ids.rename(roles.id)
    table = pd.concat([assign_ids(table, ids, id_counts, context).rename("id"), table], axis=1)

    text_source = " + ".join(f'"{name}"' for name in roles.texts)
    id_source = f'"{roles.id}"' if roles.id else "made from the text"
    context.add_note(
        f"Text: {text_source}. Id: {id_source}. Date: {format_quoted_list(date_columns) or 'none'}."
    )
    date_column = roles.dates[0] if roles.dates else None
    is_ambiguous = context.has_ambiguous_dates and date_column is not None and not date_columns
    ambiguous_column = new_names.get(str(date_column), date_column) if is_ambiguous else None
    metadata = TableMetadata(roles.texts, roles.id, date_column, context.day_first, ambiguous_column)
    return metadata.attach_to(table.reset_index(drop=True))


def _join_text_columns(frame: pd.DataFrame, roles: ColumnRoles, context: ReadContext) -> pd.Series:
    for file, columns in context.columns_by_file.items():
        if columns.isdisjoint(roles.texts):
            raise InputError(
                f"{file} has no column {format_quoted_list(roles.texts)}. Leave the file out with a glob, "
                "or give --text-column once for each name of the text column."
            )

    def join_paragraphs(first: pd.Series, second: pd.Series) -> pd.Series:
        return (first + "\n\n" + second).where((first != "") & (second != ""), first + second)

    texts = reduce(join_paragraphs, (_normalize_text_column(frame[name]) for name in roles.texts))
    lengths = texts.str.len()
    context.check_document_length(lengths.max(), f"The document in row {lengths.argmax() + 1:,}")
    return texts


def _normalize_text_column(column: pd.Series) -> pd.Series:
    """Work in slices, and keep those that do not change, so that a large column is not copied."""
    texts = format_column(column)
    starts = range(0, max(len(texts), 1), CHUNK_ROWS)
    parts: list[pd.Series] = [_normalize_texts(texts.iloc[start : start + CHUNK_ROWS]) for start in starts]
    normalized: pd.Series = pd.concat(parts)
    return normalized


def _normalize_texts(texts: pd.Series) -> pd.Series:
    candidates = texts[~texts.str.isascii() | texts.str.contains("\r", regex=False)]
    if len(candidates) and not (normalized := candidates.map(normalize_text)).equals(candidates):
        texts = texts.mask(texts.index.isin(candidates.index), normalized)
    is_blank = texts.str.isspace() | (texts == _MISSING_ABSTRACT)
    return texts.mask(is_blank, "") if is_blank.any() else texts


def _rename_reserved_columns(columns: list[str], context: ReadContext) -> dict[str, str]:
    """Return a new name for each of `columns` that is named like a column of the results."""
    reserved = [name for name in columns if name.casefold() in RESERVED_COLUMNS]
    prefixed = deduplicate_names([*columns, *(RENAME_PREFIX + name for name in reserved)])[len(columns) :]
    new_names = dict(zip(reserved, prefixed, strict=True))
    for name, new_name in new_names.items():
        context.add_note(f'The column "{name}" is kept as "{new_name}".')
    return new_names


def _merge_overlapping_files(table: pd.DataFrame, files: pd.Series, context: ReadContext) -> pd.Series:
    """Return the ids of the rows to keep where files share ids: a later file's version replaces an earlier.

    An id that a later file gives to an unrelated document is handled by `corpus.on_id_conflict`.
    """
    ids, policy = table["id"], context.settings.on_id_conflict
    # An id that repeats within its file is reported when the ids are assigned.
    is_candidate = (ids != "") & ~pd.DataFrame({"id": ids, "file": files}).duplicated(keep=False)
    shared = table[is_candidate & ids.where(is_candidate).duplicated(keep=False)]
    if shared.empty:
        return ids
    updates = shared[shared["id"].duplicated()]
    is_blank = find_placeholders(updates["text"])
    conflicts = updates[~is_blank & ~match_versions(shared, updates) & (policy != "replace")]
    if len(conflicts) and policy == "error":
        file_names = files[shared.index[shared["id"] == conflicts["id"].iloc[0]]]
        cause = f"{format_list(file_names)} give the same id to unrelated documents"
        raise InputError(
            f"{cause}: {format_quoted_list(conflicts['id'].unique())}. {ID_CONFLICT_REMEDY}",
            public_message=f"{cause}. {ID_CONFLICT_REMEDY}",
        )
    if len(conflicts):
        id_counts = Counter(ids.drop(index=conflicts.index).unique().tolist())
        ids = ids.copy()
        ids[conflicts.index] = [allocate_id(value, id_counts) for value in conflicts["id"].tolist()]
        context.add_note(f"{format_count(len(conflicts), 'reused id')} got a suffix such as #2.")
    versions = shared.drop(index=conflicts.index.union(updates.index[is_blank]))
    dropped = versions.index[versions["id"].duplicated(keep="last")].union(updates.index[is_blank])
    if len(dropped):
        context.add_note(
            f"Skipped {format_count(len(dropped), 'row')} of {format_list(files[dropped].unique())}: "
            "another file has the same id, and the last version with a text is kept."
        )
    return ids.drop(index=dropped)
