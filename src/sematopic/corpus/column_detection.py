"""Choose the text, id and date columns of an input table."""

import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sematopic.corpus import column_names as names
from sematopic.corpus.context import ReadContext, format_list, format_quoted_list
from sematopic.corpus.date_parsing import parse_dates
from sematopic.corpus.table import TableMetadata, resolve_column
from sematopic.corpus.type_conversion import format_cell, to_string_series
from sematopic.errors import InputError

_MIN_VOLUME_RATIO = 4  # A column is the text if it has this many times the words of any other.
_MAX_SAMPLED_CELLS = 50_000
_MAX_DATE_CANDIDATES = 12
_DATE_COVERAGE_TOLERANCE = 0.02
# A run of letters after a space, which excludes addresses and codes; in unspaced scripts, two characters.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|(?:^|\s)\pL[\pL\pM'’-]*"
_FULL_DATE = re.compile(
    r"\d{4}[/.-]\d\d?[/.-]\d|(?:\w{3},? )?(?:\d\d?[/. -]\w{1,9}[/. -]|[A-Za-z]{3,9} \d\d?,? )\d{4}\b"
)
_UNIX_TIME = re.compile(r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?")
_TIME_WORDS = frozenset(["time", "timestamp", "ts", "epoch", "unix", "utc", "at", "created", "sent"])
_BODIES_BESIDE_TITLE = names.rank_names("text", names.ABSTRACTS, names.BODIES, "summary")
_BODIES_WITHOUT_TITLE = names.rank_names("text", names.ABSTRACTS)


@dataclass(frozen=True)
class ColumnRoles:
    """The input columns that supply each document's text, id and date."""

    texts: tuple[str, ...]
    id: str | None
    dates: tuple[str, ...]  # several if the files of a collection name their date differently


class _WordStatistics(NamedTuple):
    words_per_cell: float  # mean over the distinct cells
    distinct_share: float  # of the filled cells
    volume: float  # words in distinct cells, per row of the table

    @property
    def is_categorical(self) -> bool:
        return (self.distinct_share < 0.5 and self.words_per_cell < 2) or (
            self.distinct_share < 0.03 and self.words_per_cell < 8
        )

    @property
    def is_heading(self) -> bool:
        """False for a subject that is one of a few categories, and for a title such as "Dr"."""
        return self.words_per_cell >= 4 or (self.words_per_cell >= 1.5 and self.distinct_share > 0.3)


def choose_columns(frame: pd.DataFrame, context: ReadContext, earlier: TableMetadata) -> ColumnRoles:
    """Return each role's column: from the settings, else as in the `earlier` rows, else detected."""
    settings = context.settings
    reserved_names = {
        name.casefold() for name in (settings.embedding_column, settings.category_column) if name
    }
    reserved = [name for name in frame.columns if name.casefold() in reserved_names]
    candidates = frame.drop(columns=reserved)

    texts = tuple(resolve_column(frame, name, "--text-column") for name in settings.text_columns)
    if not texts and set(earlier.text_columns) <= set(frame.columns):
        texts = earlier.text_columns
    named_roles = {name.casefold() for name in (settings.id_column, settings.date_column) if name}
    unassigned = [name for name in candidates.columns if name.casefold() not in named_roles]
    texts = texts or _detect_text_columns(candidates[unassigned], context)
    is_bibliography = names.is_bibliography(list(frame.columns))
    candidates = candidates.drop(columns=list(texts), errors="ignore")

    if settings.id_column is not None:
        id_column = _resolve_optional_column(frame, settings.id_column, "--id-column")
    else:
        id_column = (
            earlier.id_column if earlier.id_column in frame else _detect_id_column(candidates, context)
        )
    if settings.date_column is not None:
        date_column = _resolve_optional_column(frame, settings.date_column, "--date-column")
    elif earlier.date_column in frame:
        date_column = earlier.date_column
    else:
        date_column = _detect_date_column(candidates, is_bibliography, context)
    dates = _add_per_file_dates(candidates, date_column, is_bibliography, context) if date_column else ()
    return ColumnRoles(texts, id_column, dates)


def _resolve_optional_column(frame: pd.DataFrame, name: str, option: str) -> str | None:
    return None if name.lower() in ("", "none") and name not in frame else resolve_column(frame, name, option)


def _sample_cells(column: pd.Series, count: int) -> list[str]:
    """Return up to about `count` filled cells, evenly spaced through `column`."""
    indices = np.flatnonzero(pd.notna(column.array))
    step = max(1, len(indices) // count)
    # `take` would first concatenate the chunks of a long Arrow column.
    values = (
        [column.array[index] for index in indices[::step]]
        if step > 100
        else column.array.take(indices[::step]).tolist()
    )
    return [cell for value in values if (cell := format_cell(value)[:2000].strip())]


def _compute_word_statistics(frame: pd.DataFrame) -> dict[str, _WordStatistics]:
    """Return the statistics of each column that has words, in decreasing order of volume."""
    columns = {str(name): column for name, column in frame.items() if column.dtype == "str"}
    sample_size = min(1000, max(50, _MAX_SAMPLED_CELLS // max(len(columns), 1)))
    samples = [_sample_cells(column, sample_size) for column in columns.values()]
    distinct_samples = [set(sample) for sample in samples]
    # One call for all columns, since compiling the pattern costs more than matching a sample.
    cells = to_string_series(cell for sample in distinct_samples for cell in sample)
    word_counts = cells.str.count(_WORD).mask(cells.str.match(r'\[?\{"'), 0).to_numpy()
    counts_by_column = np.split(word_counts, np.cumsum(list(map(len, distinct_samples)), dtype=int))
    statistics = {
        name: _WordStatistics(
            counts.mean(), len(counts) / len(sample), counts.sum() / len(sample) * column.count() / len(frame)
        )
        for (name, column), sample, counts in zip(columns.items(), samples, counts_by_column, strict=False)
        if counts.any()
    }
    return dict(sorted(statistics.items(), key=lambda item: -item[1].volume))


def _detect_text_columns(frame: pd.DataFrame, context: ReadContext) -> tuple[str, ...]:
    columns = [name for name in frame.columns if name != context.file_column]
    if len(columns) == 1:
        return (columns[0],)
    # A date that is written out has words too.
    dates = [
        name
        for name in names.select_by_name(columns, names.DATES)
        if any(map(_FULL_DATE.match, _sample_cells(frame[name], 5)))
    ]
    statistics = _compute_word_statistics(frame[columns].drop(columns=dates))
    titles = names.select_by_name([name for name in statistics if statistics[name].is_heading], names.TITLES)
    bodies = {
        name: statistics[name]
        for name in statistics
        if name not in titles or (name != titles[0] and statistics[name].words_per_cell >= 12)
    }
    body = _find_body_by_name(bodies, bool(titles))
    if not body and titles and names.is_bibliography(columns):
        # Without an abstract, the longest field is a list of authors, a venue or a note.
        bodies = {name: bodies[name] for name in bodies if _has_textual_name(name)}
    # If the text column is blank or absent, a column of single words, such as a site, does not replace it.
    has_blank_text = any(name not in statistics for name in names.select_by_name(columns, names.TEXTS))
    bodies = {
        name: values
        for name, values in bodies.items()
        if values.words_per_cell >= 1.5
        or _has_textual_name(name)
        or (values.distinct_share > 0.9 and not has_blank_text)
    }
    if body := body or _find_body_by_volume(bodies, bool(titles), context):
        return (*titles[:1], body)
    if fallbacks := titles or names.select_by_name(columns, names.TEXTUAL):
        return (fallbacks[0],)
    raise InputError(
        f"No column holds text. Give --text-column one of {format_quoted_list(columns, 40)}.",
        public_message="No column holds text. Name one with --text-column.",
    )


def _find_body_by_name(statistics: dict[str, _WordStatistics], has_title: bool) -> str | None:
    """Prefer a known name, since references or a comment thread can be longer than the document itself."""
    ranks = _BODIES_BESIDE_TITLE if has_title else _BODIES_WITHOUT_TITLE
    for name in names.select_by_name(list(statistics), ranks):
        if statistics[name].words_per_cell >= 3 or name == next(iter(statistics)):
            return name
    return None


def _find_body_by_volume(
    statistics: dict[str, _WordStatistics], has_title: bool, context: ReadContext
) -> str | None:
    candidates = {
        name: values
        for name, values in statistics.items()
        if not (values.is_categorical or names.is_metadata_name(name))
        and (not has_title or values.words_per_cell >= 6 or _has_textual_name(name))
    }
    if not candidates:
        return next(
            (name for name in statistics if statistics[name].words_per_cell >= 8 and not has_title), None
        )
    candidates = {
        name: values for name, values in candidates.items() if values.words_per_cell >= 3
    } or candidates
    max_volume = max(values.volume for values in candidates.values())
    top_candidates = [name for name in candidates if candidates[name].volume * _MIN_VOLUME_RATIO > max_volume]
    # The options of a closed question are sentences too, but few and often repeated.
    max_distinct_share = max(candidates[name].distinct_share for name in top_candidates)
    top_candidates = [
        name for name in top_candidates if candidates[name].distinct_share * 2 > max_distinct_share
    ]
    body = max(top_candidates, key=lambda name: candidates[name].words_per_cell)
    if len(top_candidates) > 1 and list(filter(_has_textual_name, top_candidates)) != [body]:
        options = " ".join(f"--text-column {shlex.quote(name)}" for name in top_candidates[:5])
        raise InputError(
            f"More than one column could be the text: {format_quoted_list(top_candidates)}. "
            f"Choose one with --text-column, or join them with {options}",
            public_message="More than one column could be the text. Choose with --text-column.",
        )
    del candidates[body]
    if others := [
        name
        for name, values in candidates.items()
        if values.words_per_cell >= 5 and values.distinct_share > 0.5
    ]:
        context.add_note(
            f"There is also text in {format_quoted_list(others)}. To join it, repeat --text-column."
        )
    return body


def _has_textual_name(name: str) -> bool:
    words = names.normalize_name(name).split()
    return any(word in names.TEXTS or word in names.BODIES or word in names.ABSTRACTS for word in words)


def _detect_id_column(frame: pd.DataFrame, context: ReadContext) -> str | None:
    # A nested id, such as user.id, identifies something else.
    for name in names.select_by_name([name for name in frame.columns if "." not in name], names.IDS):
        # Files may overlap, so an id has to be unique only within its file.
        keys = frame[[name, *filter(None, [context.file_column])]].dropna(subset=name)
        if keys.empty:
            continue
        if names.normalize_name(name) == "id" or len(keys.drop_duplicates()) >= 0.9 * len(frame):
            return name
        context.add_note(
            f'"{name}" is often repeated or blank, so it is not the id. Name the id with --id-column.'
        )
    return None


def _detect_date_column(frame: pd.DataFrame, is_bibliography: bool, context: ReadContext) -> str | None:
    """Return the column that dates the most rows. Among near ties, the one with the preferred name wins."""
    ranks = names.PUBLICATION_DATES if is_bibliography else names.DATES
    samples = {
        str(name): sample
        for name, column in frame.items()
        if (column.dtype.kind not in "bif" or _has_temporal_name(str(name), ranks))
        and (sample := _sample_cells(column, 50))
    }
    known = names.select_by_name(list(samples), ranks)
    unranked = [name for name in samples if _is_date_candidate(name, samples[name])]
    coverage = {}
    for name in list(dict.fromkeys(known + unranked))[:_MAX_DATE_CANDIDATES]:
        if (valid_share := parse_dates(to_string_series(samples[name]), True).notna().mean()) > 0.5:
            # A few invalid cells in a sample are weak evidence, so they do not count against a column.
            coverage[name] = (1 if valid_share > 0.9 else valid_share) * frame[name].count() / len(frame)
    eligible = [name for name in coverage if not names.is_unrelated_date_name(name, is_bibliography)]
    if is_bibliography:
        eligible = [name for name in eligible if name in known] or eligible
    min_coverage = max((coverage[name] for name in eligible), default=0) - _DATE_COVERAGE_TOLERANCE
    chosen = next((name for name in eligible if coverage[name] >= min_coverage), None)
    # A column named as a date is chosen even if invalid, so that parsing it reports the cause.
    chosen = chosen or next((name for name in known if "date" in names.normalize_name(name)), None)
    chosen = chosen or next((name for name in known if _FULL_DATE.match(samples[name][0])), None)
    if unused := [
        name for name in coverage if name != chosen and not _is_in_other_files(name, chosen, context)
    ]:
        context.add_note(
            f"There are also dates in {format_quoted_list(unused)}. To use one, give --date-column."
        )
    return chosen


def _has_temporal_name(name: str, ranks: names.NameRanks) -> bool:
    words = names.normalize_name(name).split()
    return names.compact_name(name) in ranks or "date" in words or not _TIME_WORDS.isdisjoint(words)


def _is_date_candidate(name: str, sample: list[str]) -> bool:
    """A bare number could be anything, so a column without a date's name needs full dates."""
    words = names.normalize_name(name).split()
    pattern_matches = map(_UNIX_TIME.fullmatch, sample) if _TIME_WORDS.intersection(words) else ()
    match_count = max(sum(map(bool, pattern_matches)), sum(map(bool, map(_FULL_DATE.match, sample))))
    return "date" in words or 2 * match_count > len(sample)


def _is_in_other_files(name: str, chosen: str | None, context: ReadContext) -> bool:
    """Return whether some file has the column `name` and lacks the column `chosen`."""
    files = context.columns_by_file.values()
    return chosen is not None and any(name in columns and chosen not in columns for columns in files)


def _add_per_file_dates(
    frame: pd.DataFrame, date_column: str, is_bibliography: bool, context: ReadContext
) -> tuple[str, ...]:
    """Return `date_column`, then the date columns of the files that lack it."""
    date_columns = [date_column]
    while context.file_column and (
        files := [
            file for file, columns in context.columns_by_file.items() if columns.isdisjoint(date_columns)
        ]
    ):
        rows = frame[frame[context.file_column].isin(files)].drop(columns=context.file_column)
        if not (name := _detect_date_column(rows, is_bibliography, context)):
            context.add_note(f'There is no "{date_column}" in {format_list(files)}, whose rows are undated.')
            break
        files = [file for file in files if name in context.columns_by_file[file]]
        context.add_note(
            f'There is no "{date_column}" in {format_list(files)}, so "{name}" is the date there.'
        )
        date_columns.append(name)
    return tuple(date_columns)
