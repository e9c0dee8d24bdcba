"""Settings that locate, parse and subset the corpus."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from sematopic.config.base import SettingsSection

IdConflictPolicy = Literal["error", "add", "replace"]


class CorpusSettings(SettingsSection):
    """Where the corpus is and how to read it. A null setting is detected from the input."""

    path: str | None = None
    """A file, directory, glob or URL. Null selects the demo."""
    text_columns: tuple[str, ...] = ()
    """The columns that hold the text, joined in this order."""
    id_column: str | None = None
    """The column that identifies a document, or `none` to derive ids from the text."""
    date_column: str | None = None
    """The column that holds a document's date, or `none`."""
    category_column: str | None = None
    """A column of known categories, blank where unknown. Null uses none."""
    embedding_column: str | None = None
    """A column that holds each document's embedding as a list of numbers. Null runs the encoder."""
    filter: str | None = None
    """A condition that selects rows, such as `rating <= 2 and site == "North"`."""
    window: str | None = Field(default=None, pattern=r"^[1-9]\d{0,3} ?(d|w|y|(day|week|month|year)s?)$")
    """A rolling span that ends at the corpus's latest date, such as `90 days` or `6 months`."""
    on_id_conflict: IdConflictPolicy = "error"
    """What happens when an appended batch, or a later file, reuses the ids of unrelated documents."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February (true) or January (false)."""
    query: str | None = None
    """A SQL query. The path is then a SQLAlchemy URL."""
    sheet: str | None = None
    """The name of a workbook's sheet."""
    format: Literal["csv", "xlsx", "json", "jsonl", "parquet", "txt", "ris", "bib", "mbox", "chat"] | None = (
        None
    )
    """The format, where the file name does not indicate it. `txt` is one document per line."""
    encoding: str | None = None
    """The encoding of text files, such as `cp1252`."""
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    """The character between the cells of a CSV file."""
    header_row: int | None = Field(default=None, ge=0, le=1000)
    """The row that names the columns, from 1. 0 means that there is none."""
    max_documents: PositiveInt = 5_000_000
    """The maximum number of documents in a corpus."""
    max_document_mb: PositiveFloat = 50
    """The maximum length of one document, in millions of characters."""
    max_corpus_mb: PositiveFloat = 4000
    """The maximum uncompressed size of a corpus, in megabytes."""
    max_unpack_ratio: PositiveFloat = 100
    """The maximum compression ratio of a file that decompresses to more than 200 MB."""

    @field_validator("text_columns", mode="before")
    @classmethod
    def _wrap_single_column(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value or ()

    @field_validator(
        "sheet", "id_column", "date_column", "category_column", "embedding_column", mode="before"
    )
    @classmethod
    def _convert_numeric_name(cls, value: object) -> object:
        return str(value) if type(value) is int else value

    @field_validator("window", mode="before")
    @classmethod
    def _normalize_window(cls, value: object) -> object:
        return f"{value} days" if type(value) is int else value

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str | None) -> str | None:
        try:
            "".encode(value or "utf-8")
        except LookupError:
            raise ValueError(f"{value} is not an encoding: try utf-8, utf-16 or cp1252") from None
        return value
