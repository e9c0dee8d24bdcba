"""Context managers that change process-wide state and restore it on exit."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set the environment variables in `variables`, and restore their previous values on exit."""
    previous_values = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def override_log_level(target: str | logging.Logger | logging.Handler, level: int | str) -> Iterator[None]:
    """Set the level of a logger (or its name) or a handler, and restore the previous level on exit."""
    resolved = logging.getLogger(target) if isinstance(target, str) else target
    previous_level = resolved.level
    resolved.setLevel(level)
    try:
        yield
    finally:
        resolved.setLevel(previous_level)
