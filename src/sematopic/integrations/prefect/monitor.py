"""Counts and times the tasks of a flow run by stage, and prints its progress."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import cast

from prefect.runtime import flow_run, task_run
from prefect.utilities.annotations import quote

from sematopic.integrations.redacted_errors import redact_errors
from sematopic.utils.console import print_stderr


class TaskMonitor:
    """Thread-safe statistics of one flow run. `seconds` is the time during which any task of a stage ran."""

    def __init__(self) -> None:
        self.flow_run_id: str | None = None
        self.task_counts: Counter[str] = Counter()
        self.cache_hit_counts: Counter[str] = Counter()
        self.seconds: dict[str, float] = {}
        self._running_counts: Counter[str] = Counter()
        self._start_times: dict[str, float] = {}
        self._lock = Lock()

    @contextmanager
    def time_task(self, stage: str) -> Iterator[None]:
        """Record one task of `stage`. The first task of a stage prints the stage's name."""
        with self._lock:
            self.flow_run_id = self.flow_run_id or flow_run.id
            if not self.task_counts[stage]:
                print_stderr(f"{stage[0].upper()}{stage[1:]} ...")
            self.task_counts[stage] += 1
            self._running_counts[stage] += 1
            if self._running_counts[stage] == 1:
                self._start_times[stage] = time.perf_counter()
        try:
            yield
        finally:
            with self._lock:
                self._running_counts[stage] -= 1
                if not self._running_counts[stage]:
                    elapsed = time.perf_counter() - self._start_times[stage]
                    self.seconds[stage] = self.seconds.get(stage, 0) + elapsed

    def record_cache_hit(self, stage: str) -> None:
        with self._lock:
            self.cache_hit_counts[stage] += 1

    def count_finished_tasks(self) -> int:
        with self._lock:
            return self.task_counts.total() - self._running_counts.total()


_active_monitor: ContextVar[TaskMonitor | None] = ContextVar("active_monitor", default=None)


@contextmanager
def monitor_tasks() -> Iterator[TaskMonitor]:
    """Yield the monitor of the enclosing block, or a new one that nested blocks and tasks then share."""
    monitor = _active_monitor.get() or TaskMonitor()
    with _active_monitor.set(monitor):
        yield monitor


@contextmanager
def track_task() -> Iterator[None]:
    """Wrap the body of a task: time it under the task's name, and redact its errors."""
    with monitor_tasks() as monitor, monitor.time_task(task_run.task_name or "task"), redact_errors():
        yield


def skip_traversal[T](argument: T) -> T:
    """Mark a task's argument so that Prefect does not search it for futures, which is slow if it is large."""
    return cast(T, quote(argument))
