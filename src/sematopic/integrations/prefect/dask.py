"""Runs Prefect tasks on a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sematopic.errors import UnavailableError
from sematopic.utils.redaction import redact_urls

# A worker logs an error if its heartbeat coincides with the scheduler's shutdown. Task failures are raised.
_LOCAL_CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}


@contextmanager
def open_dask_runner(address: str | None) -> Iterator[Any]:
    """Yield a connected `DaskTaskRunner` for `address` (`local` starts a cluster), or None without one."""
    if not address:
        yield None
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        message = "execution.dask requires the `dask` extra: pip install prefect-dask"
        raise UnavailableError(message, public_message=message) from None
    options = {"cluster_kwargs": _LOCAL_CLUSTER_OPTIONS} if address == "local" else {"address": address}
    with DaskTaskRunner(**options) as runner:
        try:
            runner.client  # noqa: B018  The first access connects, and is not thread-safe.
        except (OSError, ValueError) as error:
            remedy = "Start it, or set execution.dask to null."
            raise UnavailableError(
                redact_urls(f"Cannot reach a Dask scheduler at {address} ({error}). {remedy}"),
                public_message=f"Cannot reach the Dask scheduler. {remedy}",
            ) from None
        yield runner


def run_on_dask(runner: Any, task: Any, parameters: dict[str, Any]) -> Any:
    """Run `task` and return its final state. `PrefectFuture.wait` would hide that Dask gave the task up."""
    future = runner.submit(task, parameters).wrapped_future
    try:
        return future.result()
    except Exception as error:
        remedy = (
            "Check that the scheduler is running, and that its workers have this version of sematopic, "
            "enough memory and a route to the Prefect API."
        )
        raise UnavailableError(
            f"Dask could not finish a task ({type(error).__name__}: {error}). {remedy}",
            public_message=f"Dask could not finish a task ({type(error).__name__}). {remedy}",
        ) from error
