"""Give every row of a corpus a unique id."""

from collections import Counter

import pandas as pd

from sematopic.corpus.column_names import normalize_name
from sematopic.corpus.context import ReadContext, format_count, format_quoted_list
from sematopic.corpus.type_conversion import format_column, to_string_series
from sematopic.errors import InputError
from sematopic.utils.text_identity import compute_content_id

CONTENT_ID_PATTERN = r"doc-[0-9a-f]{16}(?:#\d+)?"


def normalize_ids(column: pd.Series) -> pd.Series:
    """Return an id column as strings, "" where blank.

    pandas writes the integer 1 as 1.0 if its column has a missing value, so the suffix ".0" is removed.
    """
    return format_column(column).str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def assign_ids(
    table: pd.DataFrame, id_column: pd.Series | None, id_counts: Counter[str], context: ReadContext
) -> pd.Series:
    """Return a unique id for each row of `table`: from `id_column`, or from the text where that is blank.

    `id_counts` counts the ids of earlier batches, and is updated.
    """
    ids = pd.Series("", table.index, "str") if id_column is None else normalize_ids(id_column)
    is_blank = ids == ""
    content_ids = to_string_series(map(compute_content_id, table["text"][is_blank].tolist()))
    ids = ids.mask(is_blank, content_ids.set_axis(ids.index[is_blank]))
    is_duplicate = ids.duplicated(keep=False)
    if id_counts:
        is_duplicate |= pd.Series([value in id_counts for value in ids.tolist()], ids.index, bool)
    if id_column is not None:
        _report_invalid_ids(str(id_column.name), int(is_blank.sum()), ids[is_duplicate & ~is_blank], context)
    id_counts.update(ids[~is_duplicate].tolist())
    if not is_duplicate.any():
        return ids
    # Suffixes follow the date and then the other cells, so that they do not depend on the row order.
    duplicates = table[is_duplicate]
    sort_keys = pd.DataFrame({"date": duplicates["date"], "digest": compute_row_digests(duplicates)})
    order = sort_keys.sort_values(["date", "digest"]).index
    suffixed_ids = [allocate_id(value, id_counts) for value in ids[order].tolist()]
    return ids.mask(is_duplicate, to_string_series(suffixed_ids).set_axis(order))


def allocate_id(base_id: str, id_counts: Counter[str]) -> str:
    """Return the first of `base_id`, `base_id#2`, `base_id#3`, ... not in `id_counts`, and record it."""
    id_counts[base_id] += 1
    if id_counts[base_id] == 1:
        return base_id
    while (suffixed_id := f"{base_id}#{id_counts[base_id]}") in id_counts:
        id_counts[base_id] += 1
    id_counts[suffixed_id] = 1
    return suffixed_id


def compute_row_digests(table: pd.DataFrame) -> pd.Series:
    """Return a 64-bit hash of each row's cells that ignores the order and the dtypes of the columns."""
    names = [name for name in sorted(table.columns, key=str.casefold) if table[name].dtype != object]
    return pd.util.hash_pandas_object(
        pd.DataFrame({name: format_column(table[name]) for name in names}), index=False
    )


def _report_invalid_ids(name: str, blank_count: int, duplicate_ids: pd.Series, context: ReadContext) -> None:
    if blank_count:
        context.add_note(
            f'"{name}" is blank in {format_count(blank_count, "row")}, whose ids are derived from the text.'
        )
    if duplicate_ids.empty:
        return
    cause = f'The id column "{name}" has repeated ids'
    examples = format_quoted_list(duplicate_ids.unique())
    remedy = "name another column with --id-column, or derive ids from the text with --id-column none."
    if context.settings.id_column or normalize_name(name) == "id":
        raise InputError(
            f"{cause}: {examples}. Remove the duplicates, {remedy}",
            public_message=f"{cause}. Remove the duplicates, {remedy}",
        )
    context.add_note(
        f"{cause}: {examples}. Every row is kept, with #2, #3 and so on added. To avoid that, {remedy}"
    )
