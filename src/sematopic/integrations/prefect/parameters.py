"""Keeps secrets and documents out of flow parameters, which Prefect stores and displays."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sematopic.utils.redaction import redact_urls

# The process of a deployment's flow run inherits this variable from the process that serves it.
PRIVATE_OVERRIDES_VARIABLE = "SEMATOPIC_PRIVATE_OVERRIDES"
CORPUS_PATH_KEY = "corpus.path"
# These settings can hold example documents, values of cells or a secret URL.
_PRIVATE_KEY_PREFIXES = ("corpus.filter", "corpus.query", "notify.webhook", "topics.seeds")
# Flows reach this only through functions: Dask pickles a flow with the globals that it names.
_prepared_plan: ContextVar[object] = ContextVar("prepared_plan", default=None)


@contextmanager
def use_prepared_plan(plan: object) -> Iterator[None]:
    """Hand `plan` to the flow that is called in the block, so that it neither locks nor reads again."""
    with _prepared_plan.set(plan):
        yield


def get_prepared_plan[T](plan_type: type[T]) -> T | None:
    """Return the plan of the enclosing `use_prepared_plan` block if it is a `plan_type`, or else None."""
    plan = _prepared_plan.get()
    return plan if isinstance(plan, plan_type) else None


def split_overrides(overrides: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the overrides that may be flow parameters, and those that may not."""
    public = {key: value for key, value in overrides.items() if _is_public(key, value)}
    return public, {key: value for key, value in overrides.items() if key not in public}


def merge_overrides(overrides: Mapping[str, Any] | None, corpus: str | None = None) -> dict[str, Any]:
    """Return a flow's parameters as overrides, on top of the private overrides in the environment."""
    private: dict[str, Any] = json.loads(os.environ.get(PRIVATE_OVERRIDES_VARIABLE, "{}"))
    return private | dict(overrides or {}) | ({CORPUS_PATH_KEY: corpus} if corpus else {})


def _is_public(key: str, value: object) -> bool:
    if key == CORPUS_PATH_KEY:
        return redact_urls(str(value)) == str(value)
    return not (key.startswith(_PRIVATE_KEY_PREFIXES) or isinstance(value, Mapping) or "://" in str(value))
