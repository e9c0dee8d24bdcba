"""The command line. Commands import their dependencies lazily, so that `--help` is fast."""

import errno
import gc
import os
import signal
import sys
import traceback
from typing import NoReturn

from sematopic.errors import InputError, SemaTopicError, SettingsError

EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_REJECTED, EXIT_INTERRUPTED = 1, 2, 3, 130
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main() -> None:
    """Run the command in `sys.argv`, and map errors to exit statuses."""
    # At the default threshold, garbage collection takes a third of the import time.
    gc.set_threshold(200_000, 20, 20)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from sematopic.cli.app import app

    try:
        app(prog_name="sematopic")
    except SystemExit as exit_request:
        if exit_request.code == EXIT_INTERRUPTED:
            _exit_with_error("Interrupted. The next run resumes from the finished stages.", EXIT_INTERRUPTED)
        gc.freeze()  # Skips the collection at interpreter shutdown, which takes a second.
        raise
    except SemaTopicError as error:
        _exit_with_error(
            error, EXIT_BAD_INPUT if isinstance(error, InputError | SettingsError) else EXIT_FAILURE
        )
    except Exception as error:
        _exit_with_error(_format_unexpected_error(error), EXIT_FAILURE)


def _format_unexpected_error(error: Exception) -> str:
    if getattr(error, "errno", None) in _DISK_FULL_ERRNOS or "disk is full" in str(error):
        return "The disk is full. Committed revisions are unaffected. Free some space, and run again."
    if isinstance(error, PermissionError):
        return f"{error}. Committed revisions are unaffected. Correct the permissions, and run again."
    return "".join(traceback.format_exception(error))


def _exit_with_error(message: object, status: int) -> NoReturn:
    from sematopic.utils.console import print_stderr

    print_stderr(message)
    sys.stdout.flush()
    os._exit(status)  # Running stages would delay a normal exit, and have no state to save.
