"""Serialization of records as a JSON tree and a list of arrays, without pickle.

A record is a dataclass, a settings section, an enum member, an array, a JSON scalar, or a tuple, list or
str-keyed dict of records. Deserialization follows the type that the caller expects, never the data, so
a file cannot select code to run. A dataclass field with `metadata={"transient": True}` is not stored.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import IO, Any, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

ARRAY_KEY = "$array"
_SCALAR_TYPES = (str, int, float, bool, NoneType)
_get_field_types = cache(get_type_hints)


def serialize_record(record: object, arrays: list[NDArray[Any]]) -> Any:
    """Return the JSON tree of `record`. Its arrays are appended to `arrays` and referenced by index."""
    if type(record) in _SCALAR_TYPES:
        return record
    if isinstance(record, np.ndarray):
        arrays.append(record)
        return {ARRAY_KEY: len(arrays) - 1}
    if isinstance(record, np.generic):
        return record.item()
    if isinstance(record, Enum):
        return record.value
    if isinstance(record, BaseModel):
        return record.model_dump(mode="json")
    if is_dataclass(record):
        names = [field.name for field in fields(record) if not field.metadata.get("transient")]
        return {name: serialize_record(getattr(record, name), arrays) for name in names}
    if isinstance(record, Mapping):
        return {key: serialize_record(value, arrays) for key, value in record.items()}
    if isinstance(record, Sequence) and not isinstance(record, str | bytes):
        return [item if type(item) in _SCALAR_TYPES else serialize_record(item, arrays) for item in record]
    raise TypeError(f"{type(record).__name__} is not a serializable record")


def deserialize_record(record_type: Any, tree: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """Rebuild a record of type `record_type` from the output of `serialize_record`."""
    origin, arguments = get_origin(record_type), get_args(record_type)
    if tree is None or record_type in _SCALAR_TYPES:
        return tree
    if origin is UnionType:
        return deserialize_record(
            next(member for member in arguments if member is not NoneType), tree, arrays
        )
    if origin is dict:
        return {key: deserialize_record(arguments[1], value, arrays) for key, value in tree.items()}
    if isinstance(tree, dict) and ARRAY_KEY in tree:
        return arrays[tree[ARRAY_KEY]]
    if origin is tuple and arguments[-1] is not ...:
        return tuple(deserialize_record(*pair, arrays) for pair in zip(arguments, tree, strict=True))
    if origin in (tuple, list, Sequence):
        origin = tuple if origin is Sequence else origin
        if arguments[0] in (*_SCALAR_TYPES, Any):
            return origin(tree)
        return origin(deserialize_record(arguments[0], item, arrays) for item in tree)
    if not isinstance(record_type, type):
        return tree
    if issubclass(record_type, Enum):
        return record_type(tree)
    if issubclass(record_type, BaseModel):
        return record_type.model_validate(tree)
    if is_dataclass(record_type):
        field_types = _get_field_types(record_type)
        return record_type(
            **{name: deserialize_record(field_types[name], value, arrays) for name, value in tree.items()}
        )
    return tree


def compute_digest(record: object) -> str:
    """Return the SHA-256 of the record's content."""
    arrays: list[NDArray[Any]] = []
    hasher = hashlib.sha256(json.dumps(serialize_record(record, arrays)).encode())
    for array in arrays:
        hasher.update(f"{array.dtype.str}{array.shape}".encode())
        hasher.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def write_record(record: object, file: IO[bytes], *, compress: bool = False) -> None:
    """Write `record` as one `.npz` archive, whose first array is the JSON tree."""
    arrays: list[NDArray[Any]] = []
    tree = json.dumps(serialize_record(record, arrays)).encode()
    save = np.savez_compressed if compress else np.savez
    save(file, np.frombuffer(tree, np.uint8), *arrays, allow_pickle=False)


def read_archive(file: IO[bytes]) -> tuple[Any, list[NDArray[Any]]]:
    """Return the JSON tree and the arrays of an archive. A damaged file fails its CRC check."""
    with np.load(file, allow_pickle=False) as archive:
        tree, *arrays = (archive[f"arr_{index}"] for index in range(len(archive.files)))
    return json.loads(tree.tobytes()), arrays


def read_record[T](record_type: type[T], file: IO[bytes]) -> T:
    """Read a record that `write_record` wrote."""
    return cast(T, deserialize_record(record_type, *read_archive(file)))
