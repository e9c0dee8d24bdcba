"""A disk cache for data that is slow to obtain from a library."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from platformdirs import user_cache_path

from sematopic.errors import UnavailableError
from sematopic.utils.atomic_write import write_atomically


def load_cached_json[T](name: str, compute: Callable[[], T]) -> T:
    """Return the value in the user's cache file `name`, or call `compute` and store its result there."""
    path = user_cache_path("sematopic") / f"{name}.json"
    with suppress(OSError, ValueError):
        return cast(T, json.loads(path.read_bytes()))
    value = compute()
    # With a full or read-only cache directory, the next process computes the value again.
    with suppress(UnavailableError), write_atomically(path) as file:
        file.write(json.dumps(value).encode())
    return value
