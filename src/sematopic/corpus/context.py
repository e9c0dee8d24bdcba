"""State shared by the readers during one pass over a corpus: settings, notes and size limits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import pyarrow as pa

from sematopic.config.corpus import CorpusSettings
from sematopic.errors import InputError, SemaTopicError, UnavailableError
from sematopic.utils.redaction import redact_urls, remove_secrets

Chunks = Iterator[pa.Table]
MB = 1_000_000
CHUNK_ROWS = 10_000
CHUNK_SIZE = 32 * MB
MAX_COLUMNS = 5_000
_MIN_RATIO_CHECK_SIZE = 200 * MB


class LimitError(InputError):
    """The input exceeds a size limit."""


@dataclass
class ReadContext:
    """The settings of one pass over a corpus, and what the pass has found so far."""

    settings: CorpusSettings
    day_first: bool | None = None  # from the settings, else from the dates, else from earlier rows
    has_ambiguous_dates: bool = False
    file_column: str | None = None  # in a collection of tables, the column that names each row's file
    columns_by_file: dict[str, set[str]] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set

    def __post_init__(self) -> None:
        if self.settings.day_first is not None:
            self.day_first = self.settings.day_first

    @property
    def max_document_length(self) -> int:
        return int(self.settings.max_document_mb * MB)

    def is_embedding_column(self, name: str) -> bool:
        return name.casefold() == (self.settings.embedding_column or "").casefold()

    def add_note(self, note: str) -> None:
        self.notes[redact_urls(note)] = None

    def check_document_count(self, count: int) -> None:
        if count > self.settings.max_documents:
            raise self._build_error("max_documents", "The corpus", "has more than {} documents", "Sample it")

    def check_document_length(self, length: int, subject: str) -> None:
        if length > self.max_document_length:
            cause = "has more than {} million characters"
            raise self._build_error("max_document_mb", subject, cause, "Split it or leave it out")

    def check_corpus_size(self, size: int) -> None:
        if size > self.settings.max_corpus_mb * MB:
            raise self._build_error("max_corpus_mb", "The corpus", "is larger than {} MB", "Sample it")

    def check_compression_ratio(self, size: int, compressed_size: int, name: str) -> None:
        if size > max(_MIN_RATIO_CHECK_SIZE, compressed_size * self.settings.max_unpack_ratio):
            cause = "unpacks to more than {} times its size"
            raise self._build_error("max_unpack_ratio", name, cause, "Check that it is the intended file")

    def _build_error(self, key: str, subject: str, cause: str, remedy: str) -> LimitError:
        cause = cause.format(f"{getattr(self.settings, key):,.10g}")
        return LimitError(f"{subject} {cause}. {remedy}, or raise the limit with --set corpus.{key}=NUMBER.")


def check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise LimitError(f"The table has more than {MAX_COLUMNS:,} columns. Export only those that you need.")


@contextmanager
def translate_read_errors(
    name: str, remedy: str = "Check that it is complete and in the format that its name indicates."
) -> Iterator[None]:
    """Convert any exception raised while reading `name` to a SemaTopicError without credentials.

    A library's message may quote the input, so the public message leaves it out.
    """
    try:
        yield
    except SemaTopicError as error:
        public_message = error.public_message and redact_urls(error.public_message)
        raise type(error)(redact_urls(str(error)), public_message=public_message) from None
    except MemoryError:
        raise LimitError(redact_urls(f"{name} does not fit in memory. Take a sample of it.")) from None
    except Exception as error:  # Parsers and database drivers have no common base class.
        failure = f"{redact_urls(name)} cannot be read"
        if isinstance(error, UnicodeError):
            remedy = "Save it as UTF-8, or name its encoding with --set corpus.encoding=NAME."
        # fsspec reports every HTTP error as FileNotFoundError, with the real error as its cause.
        reason = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
        detail = remove_secrets(str(reason).strip() or type(reason).__name__, name)
        raise InputError(
            f"{failure}: {detail.splitlines()[0][:300].rstrip('. ')}. {remedy}",
            public_message=f"{failure} ({type(reason).__name__}). {remedy}",
        ) from None


def import_optional(module: str, package: str, purpose: str) -> Any:
    """Import `module`, or raise UnavailableError with the command that installs `package`."""
    try:
        return import_module(module)
    except ImportError:
        raise UnavailableError(f"Reading {purpose} needs another package: pip install {package}") from None


def format_list(items: Iterable[object], max_count: int = 5) -> str:
    """Format `items` as "a, b, c and 4 more"."""
    strings = [str(item) for item in items]
    remainder = f" and {len(strings) - max_count:,} more" if len(strings) > max_count else ""
    return ", ".join(strings[:max_count]) + remainder


def format_quoted_list(items: Iterable[object], max_count: int = 5) -> str:
    return format_list((f'"{str(item)[:80]}"' for item in items), max_count)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
