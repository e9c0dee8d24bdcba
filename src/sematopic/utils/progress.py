"""Progress bars that leave no thread, process or semaphore behind."""

from threading import RLock
from typing import Any

from tqdm.auto import tqdm

DELAY_SECONDS = 5


class ProgressBar(tqdm):  # type: ignore[misc]
    """A tqdm bar that appears after `DELAY_SECONDS`, on a terminal or in a notebook."""

    monitor_interval = 0  # tqdm's monitor thread would outlive the bar
    _lock = RLock()  # the default lock is a named semaphore, which starts a resource tracker process

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"delay": DELAY_SECONDS, "disable": None, "leave": False} | options)


class DisabledProgressBar(ProgressBar):
    """A bar that never appears, for a library that takes a tqdm class."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})
