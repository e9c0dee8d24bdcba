"""A child process that logs to MLflow. It imports MLflow on another core while its parent fits.

It receives one pickled call on standard input, and replies with the call's exception or None. It exits as
soon as its standard input closes, so it never outlives the parent that holds the workspace's lock.
"""

import gc
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread

from sematopic.errors import UnavailableError
from sematopic.integrations.mlflow.backend import TrackingBackend
from sematopic.utils.process_state import override_log_level


class TrackingWorker:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    def call[**P](self, function: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
        """Run a module-level `function` in the worker, and raise its exception. A worker takes one call."""
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(pickle.dumps(pickle.dumps((function, args, kwargs))))
            self._process.stdin.flush()
            error = pickle.load(self._process.stdout)
        except BrokenPipeError, EOFError:
            message = "The process that logs to MLflow died. The results are safe; the next run logs them."
            raise UnavailableError(message, public_message=message) from None
        if error:
            raise error


@contextmanager
def start_tracking_worker(root: Path) -> Iterator[TrackingWorker]:
    """Start a worker for the workspace at `root`, and stop it on exit."""
    command = [sys.executable, "-P", "-m", __name__, str(root)]
    # In its own session, the worker does not receive the terminal's Ctrl-C.
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    try:
        yield TrackingWorker(process)
    finally:
        process.communicate()


def _serve_call(root: Path) -> None:
    requests: SimpleQueue[bytes] = SimpleQueue()

    def read_until_closed() -> None:
        # The call is pickled twice, so that this thread imports none of the modules that it refers to.
        with suppress(EOFError, pickle.UnpicklingError):
            requests.put(pickle.load(sys.stdin.buffer))
        sys.stdin.buffer.read()
        os._exit(0)

    reader = Thread(target=read_until_closed)
    reader.start()
    reply: Exception | None = None
    with redirect_stdout(sys.stderr):
        _preload_mlflow(root)
        try:
            function, args, kwargs = pickle.loads(requests.get())
            function(*args, **kwargs)
        except Exception as error:
            error.add_note(f"In the MLflow worker:\n{''.join(traceback.format_tb(error.__traceback__))}")
            reply = error
    sys.stdout.buffer.write(pickle.dumps(reply))
    sys.stdout.buffer.flush()
    reader.join()


def _preload_mlflow(root: Path) -> None:
    """Import MLflow and open the workspace's database. The call repeats what fails, and reports it."""
    gc.disable()  # Garbage collection would take a third of the import time.
    with suppress(Exception):
        from sematopic.integrations.mlflow.registry import save_pyfunc_model

        import_module("sematopic.integrations.mlflow.sync")
        import_module("sematopic.integrations.mlflow.revision_logging")
        with override_log_level("mlflow", "ERROR"):
            if not (backend := TrackingBackend(root)).is_remote:
                client = backend.create_client()
                client.search_experiments(max_results=1)
                client.search_registered_models(max_results=1)
            # The first save in a process reads the metadata of every installed package.
            with TemporaryDirectory() as directory:
                save_pyfunc_model(directory, {})
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    _serve_call(Path(sys.argv[1]))
