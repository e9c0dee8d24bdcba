"""The validated input of a fit, and its unique texts in a canonical order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sematopic.errors import InputError
from sematopic.schema.lazy_texts import create_view, get_arrow_chunks, wrap_arrow_chunks
from sematopic.schema.preprocessing import RULES_VERSION
from sematopic.schema.usable_text import is_usable
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.text_identity import compute_content_id, normalize_text

Digests = NDArray[np.bytes_]
NominalValues = tuple[str | None, ...]
_CHUNK_SIZE = 2**15  # texts


@dataclass(frozen=True, eq=False)
class Documents:
    """The input of a fit. Every field has one entry per document, in input order."""

    ids: Sequence[Any]  # all str, or all int
    texts: Sequence[str]
    dates: NDArray[np.datetime64] | None  # naive UTC; NaT where unknown
    embeddings: FloatArray | None  # (n_documents, n_dimensions)
    categories: NominalValues | None = None  # None where unknown
    segments: dict[str, NominalValues] | None = None  # column name -> values; None where unknown


@dataclass(frozen=True, eq=False)
class UniqueTexts:
    """The unique usable texts, sorted by digest so that no result depends on the input order."""

    digests: Digests  # (n_unique,)
    texts: Sequence[str]
    inverse_indices: IntArray  # (n_documents,) index into `texts`; -1 for a document without usable text
    first_indices: IntArray  # (n_unique,) index of the first document with each text

    @classmethod
    def from_texts(cls, texts: Sequence[str], rules_version: int = RULES_VERSION) -> UniqueTexts:
        """Deduplicate `texts`, leaving out those that are not usable under `rules_version`."""
        is_kept, digest_bytes = np.zeros(len(texts), bool), bytearray()
        for index, text in enumerate(texts):
            if is_usable(text, rules_version):
                is_kept[index] = True
                digest_bytes += blake2b(text.encode(), digest_size=16).digest()
        usable_indices, all_digests = np.flatnonzero(is_kept), np.frombuffer(digest_bytes, "S16")
        digests, first, inverse = np.unique(all_digests, return_index=True, return_inverse=True)
        inverse_indices = np.full(len(texts), -1, np.int64)
        inverse_indices[usable_indices] = inverse
        first_indices = usable_indices[first]
        return cls(digests, create_view(texts, first_indices), inverse_indices, first_indices)


def find_sorted_indices(values: NDArray[Any], sorted_values: NDArray[Any]) -> IntArray:
    """Return the index of each of `values` in the non-empty array `sorted_values`, or -1 if it is absent."""
    indices = np.minimum(np.searchsorted(sorted_values, values), len(sorted_values) - 1)
    return np.where(sorted_values[indices] == values, indices, -1)


def validate_documents(
    texts: Any,
    ids: Any = None,
    dates: Any = None,
    embeddings: Any = None,
    categories: Any = None,
    segments: Any = None,
) -> Documents:
    """Validate row-aligned columns: lists, NumPy arrays, or pandas, pyarrow or polars columns.

    `embeddings` has shape (n_documents, n_dimensions) and may be a tensor. `segments` is a mapping or a
    pandas DataFrame of further columns. Without `ids`, each id is derived from its text.
    """
    strings = validate_texts(texts)
    count = len(strings)
    return Documents(
        _generate_content_ids(strings) if ids is None else _validate_ids(ids, count),
        strings,
        None if dates is None else _validate_dates(_convert_to_list(dates, "dates", count)),
        validate_embeddings(embeddings, count),
        None if categories is None else _validate_nominal_values(categories, "categories", count),
        None
        if segments is None
        else {
            str(name): _validate_nominal_values(values, "segment values", count)
            for name, values in segments.items()
        },
    )


def validate_texts(texts: Any) -> Sequence[str]:
    """Return a column of texts as normalized strings. A missing value becomes "".

    A column of Arrow strings, as pandas uses, is not copied to Python strings.
    """
    if (chunks := get_arrow_chunks(texts)) is not None:
        return wrap_arrow_chunks(
            [
                _normalize_strings(chunk[start : start + _CHUNK_SIZE])
                for chunk in chunks
                for start in range(0, len(chunk), _CHUNK_SIZE)
            ]
        )
    return tuple(map(_validate_text, _convert_to_list(texts, "texts")))


def _normalize_strings(strings: pa.Array) -> pa.Array:
    candidates = strings.filter(
        pc.or_(pc.invert(pc.string_is_ascii(strings)), pc.match_substring(strings, "\r"))
    )
    if all(normalize_text(text) == text for text in candidates.to_pylist()):
        return strings
    return pa.array(list(map(normalize_text, strings.to_pylist())), strings.type)


def validate_embeddings(embeddings: Any, count: int) -> FloatArray | None:
    """Return `embeddings` as a floating-point array of shape (count, n_dimensions)."""
    if embeddings is None:
        return None
    if isinstance(embeddings, list | tuple):  # `encode(convert_to_numpy=False)` returns a tensor per text.
        embeddings = [_detach_tensor(row) for row in embeddings]
    try:
        vectors = np.asarray(_detach_tensor(embeddings))
        vectors = vectors if vectors.dtype.kind == "f" else np.array(vectors.tolist(), np.float64)
    except (TypeError, ValueError) as error:
        message = "Pass the embeddings as rows of numbers, all of one width"
        raise InputError(f"{message} ({error}).", public_message=f"{message}.") from None
    if vectors.ndim != 2 or len(vectors) != count or vectors.shape[1] < 2:
        raise InputError(
            f"Got {count} texts but embeddings of shape {vectors.shape}. "
            "Pass one row of two or more numbers for each text, blank ones included."
        )
    return vectors


def _detach_tensor(value: Any) -> Any:
    """Convert a PyTorch tensor, on any device, to NumPy. NumPy has no bfloat16, so that becomes float32."""
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def _convert_to_list(values: Any, name: str, count: int | None = None) -> list[Any]:
    """Return a column as Python values. `name` describes it in errors; `count` is its required length."""
    type_name = type(values).__name__
    values = _detach_tensor(values)
    shape = getattr(values, "shape", None) or (None,)
    if shape[1:] == (1,):
        values = np.asarray(values)[:, 0]
    elif len(shape) != 1 or isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(
            f"Got one {type_name} as {name}. Pass a list, a Series or an array, "
            "with one entry for each document."
        )
    items: list[Any]
    if hasattr(values, "to_pylist"):  # Iterating over a pyarrow array yields pyarrow scalars.
        items = values.to_pylist()
    elif isinstance(values, np.ndarray) and values.dtype.kind != "M":
        items = np.atleast_1d(values).tolist()
    else:
        items = list(values)
    if count is not None and len(items) != count:
        raise InputError(f"Got {count} texts but {len(items)} {name}. Pass one for each text.")
    return items


def _validate_text(value: Any) -> str:
    if isinstance(value, str):
        # A lone surrogate, as in a truncated JSON string, cannot be hashed or tokenized.
        text = normalize_text(value if value.isascii() else value.encode(errors="replace").decode())
        return value if text == value and type(value) is str else text  # An equal copy would waste memory.
    if isinstance(value, bytes) or not pd.api.types.is_scalar(value):
        raise InputError(f"Got a {type(value).__name__} among the texts. Pass each document as one str.")
    return "" if pd.isna(value) else str(value)


def _is_integral(value: Any) -> bool:
    return isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())


def _validate_nominal_values(column: Any, name: str, count: int) -> NominalValues:
    """Return a column as strings, with None for a missing or blank value. 1 and 1.0 both become "1"."""
    values = pd.Series(_convert_to_list(column, name, count), dtype=object)
    try:
        codes, unique_values = pd.factorize(values)
    except TypeError:
        raise InputError(f"Got a list among the {name}. Pass one value, or None, for each text.") from None
    labels = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value).strip() or None
        for value in unique_values
    ]
    labels.append(None)  # The code of a missing value is -1.
    return tuple(labels[code] for code in codes.tolist())


def _validate_ids(column: Any, count: int) -> Sequence[Any]:
    if chunks := get_arrow_chunks(column):
        strings = pa.chunked_array(chunks)
        # A missing id is "" here. The code below reports it, and any other fault.
        if len(strings) == count == pc.count_distinct(strings).as_py() and pc.index(strings, "").as_py() < 0:
            return wrap_arrow_chunks(chunks)
    values = _convert_to_list(column, "ids", count)
    if (missing := np.flatnonzero(pd.isna(pd.Series(values, dtype=object)))).size:
        raise InputError(
            f"{missing.size} ids are missing, first at row {missing[0]}. Fill them, or pass no ids."
        )
    ids = tuple(map(int, values)) if all(map(_is_integral, values)) else tuple(map(str, values))
    if len(set(ids)) < len(ids):
        duplicates = [value for value, count in Counter(ids).items() if count > 1]
        cause, remedy = f"{len(duplicates)} ids are repeated", "Give each text its own, or pass no ids."
        raise InputError(f"{cause}, such as {duplicates[:3]}. {remedy}", public_message=f"{cause}. {remedy}")
    return ids


def _generate_content_ids(texts: Sequence[str]) -> tuple[str, ...]:
    counts: Counter[str] = Counter()
    ids = []
    for content_id in map(compute_content_id, texts):
        counts[content_id] += 1
        ids.append(content_id if counts[content_id] == 1 else f"{content_id}#{counts[content_id]}")
    return tuple(ids)


def _validate_dates(values: list[Any]) -> NDArray[np.datetime64]:
    # pandas would take the year 2024 for nanoseconds since the epoch.
    cells = pd.Series(values, dtype=object).map(lambda value: str(value) if isinstance(value, int) else value)
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    invalid = cells[dates.isna() & cells.notna() & (cells != "")]
    if len(invalid):
        cause = f"{len(invalid)} dates are not year-month-day"
        remedy = "Pass ISO dates, or datetimes from pandas.to_datetime(dates, dayfirst=...)."
        raise InputError(
            f"{cause}, such as {invalid.iloc[0]!r} at row {invalid.index[0]}. {remedy}",
            public_message=f"{cause}. {remedy}",
        )
    return dates.dt.tz_localize(None).to_numpy("datetime64[us]")
