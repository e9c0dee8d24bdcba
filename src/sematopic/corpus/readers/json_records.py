"""Read JSON and JSON Lines. Nested objects become columns with dotted names."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched
from typing import IO, Any

import pyarrow as pa

from sematopic.corpus.column_names import TEXTUAL, compact_name, is_known_name
from sematopic.corpus.context import (
    CHUNK_ROWS,
    CHUNK_SIZE,
    MB,
    Chunks,
    LimitError,
    ReadContext,
    check_column_count,
)
from sematopic.corpus.sources import iterate_lines, open_text
from sematopic.corpus.type_conversion import convert_values, deduplicate_names
from sematopic.errors import InputError

_MAX_DEPTH = 100
_MAX_VALUE_SIZE = 1000 * MB
_DEPTH_MESSAGE = (
    f"The JSON is nested more than {_MAX_DEPTH} levels deep. Export it as a flat list of records."
)


def read_json(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    """Read JSON or JSON Lines. The content decides which, since each often has the other's suffix."""
    size = stream.seek(0, io.SEEK_END)
    with open_text(stream, context) as text:
        is_json_lines = _is_json_lines(text, context)
        text.seek(0)
        if is_json_lines:
            yield from _read_json_lines(iterate_lines(text, name, context), name, context)
            return
        if size > _MAX_VALUE_SIZE:
            raise LimitError(
                f"{name} is over {_MAX_VALUE_SIZE // MB:,} MB, too large for JSON. Use JSON Lines."
            )
        key, records = _find_records(_parse_json(text.read().rstrip() or "[]", name, 1))
    if key:
        context.add_note(f'The documents of {name} are the list "{key}".')
    yield from convert_records(records, context)


def convert_records(records: Iterable[Any], context: ReadContext) -> Chunks:
    """Yield tables with a row per record and a column per key. A record that is a bare value is a text."""
    for chunk in batched(records, CHUNK_ROWS, strict=False):
        rows = [
            dict(_flatten_record(record if isinstance(record, dict) else {"text": record}))
            for record in chunk
        ]
        keys = dict.fromkeys(key for row in rows for key in row)
        check_column_count(len(keys))
        arrays = [_convert_field([row.get(key) for row in rows], key, context) for key in keys]
        yield pa.table(arrays, deduplicate_names(keys))


def _convert_field(values: list[Any], key: str, context: ReadContext) -> pa.Array:
    if context.is_embedding_column(key):
        with suppress(pa.ArrowException):  # Anything else is reported when the embeddings are parsed.
            return pa.array(values, pa.list_(pa.float32()))
    return convert_values(values)


def _is_json_lines(text: IO[str], context: ReadContext) -> bool:
    """Return whether there are several non-empty lines, of which the first is a complete value."""
    lines = filter(str.strip, iter(lambda: text.readline(context.max_document_length + 1), ""))
    first_line, second_line = next(lines, ""), next(lines, "")
    try:
        json.loads(second_line and first_line)
    except ValueError, RecursionError:
        return False
    return True


def _read_json_lines(lines: Iterable[str], name: str, context: ReadContext) -> Chunks:
    records, size = [], 0
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            records.append(_parse_json(line, name, number))
        if len(records) == CHUNK_ROWS or (size := size + len(line)) > CHUNK_SIZE:
            yield from convert_records(records, context)
            records, size = [], 0
    yield from convert_records(records, context)


def _parse_json(text: str, name: str, line_number: int) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise LimitError(_DEPTH_MESSAGE) from None
    except json.JSONDecodeError as error:
        line_number += text.rstrip().count("\n", 0, error.pos)
        raise InputError(
            f"Line {line_number} of {name} is not valid JSON: {error.msg}. Correct it, or export again."
        ) from None


def _find_records(value: Any) -> tuple[str, list[Any]]:
    """Return the dotted key under which a JSON value has its records ("" at the top), and the records."""
    if isinstance(value, list) and value and all(isinstance(item, list) for item in value):
        if all(isinstance(record, dict) for page in value for record in page):
            return "", [record for page in value for record in page]
        return "", [dict(zip(map(str, value[0]), row, strict=True)) for row in value[1:]]
    if not isinstance(value, dict):
        return "", value if isinstance(value, list) else [value]
    if (records := _convert_object_layout(value)) is not None:
        return "", records
    lists = {key: item for key, item in _flatten_record(value) if isinstance(item, list) and item}
    is_record = any(compact_name(key) in TEXTUAL for key, item in value.items() if isinstance(item, str))
    if is_record and "text" not in value:  # An envelope may have a title or a message of its own.
        is_record = not any(isinstance(items[0], dict) for items in lists.values())
    if is_record or not lists:
        is_empty_envelope = not is_record and (not value or [] in value.values())
        return "", [] if is_empty_envelope else [value]
    key = max(lists, key=lambda key: (isinstance(lists[key][0], dict), len(lists[key])))
    return key, lists[key]


def _convert_object_layout(value: dict[str, Any]) -> list[Any] | None:
    """Return the records of an object that is a whole table, keyed by column or by id; otherwise None."""
    if isinstance(value.get("columns"), list) and all(
        isinstance(row, list) for row in value.get("data", [0])
    ):
        return [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
    items = list(value.values())
    types, has_known_key = set(map(type, items)), any(map(is_known_name, list(value)[:100]))
    containers = [item for item in items if isinstance(item, list | dict)]
    first_cells = (next(iter(_get_children(container)), None) for container in containers)
    is_flat = not any(isinstance(cell, list | dict) for cell in first_cells)
    if types == {list} and len(set(map(len, items))) == 1 and is_flat:  # {column: [values]}
        return [dict(zip(value, row, strict=True)) for row in zip(*items, strict=True)]
    if (
        types == {dict}
        and has_known_key
        and is_flat
        and all(item.keys() == items[0].keys() for item in items)
    ):
        return [
            {name: item[row] for name, item in value.items()} for row in items[0]
        ]  # {column: {row: value}}
    if len(items) > 1 and not has_known_key and types <= {str, type(None)}:  # {id: text}
        return [{"id": key, "text": item} for key, item in value.items()]
    if len(items) > 1 and types == {dict} and all(any(map(is_known_name, item)) for item in items[:20]):
        return [{"id": key, **item} for key, item in value.items()]  # {id: record}
    return None


def _get_children(container: list[Any] | dict[str, Any]) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container


def _flatten_record(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each leaf. A list is a leaf."""
    for key, value in record.items():
        if isinstance(value, dict):
            if depth >= _MAX_DEPTH:
                raise LimitError(_DEPTH_MESSAGE)
            yield from _flatten_record(value, f"{prefix}{key}.", depth + 1)
        else:
            if isinstance(value, list):
                _check_depth(value, depth)
            yield f"{prefix}{key}", value


def _check_depth(items: list[Any], depth: int) -> None:
    while containers := [item for item in items if isinstance(item, (list, dict))]:
        if (depth := depth + 1) >= _MAX_DEPTH:
            raise LimitError(_DEPTH_MESSAGE)
        items = [child for container in containers for child in _get_children(container)]
