"""The part of an error that may leave the workspace. The full message can quote a cell of the corpus."""

from collections.abc import Iterator
from contextlib import contextmanager

from sematopic.errors import SemaTopicError


class RedactedError(SemaTopicError):
    """Stands for `original_error` wherever an error is recorded: in Prefect's states, logs and results."""

    original_error: BaseException | None = None


def get_public_message(error: BaseException) -> str:
    """Return the error's `public_message` if it has one, and otherwise only the name of its class."""
    if isinstance(error, SemaTopicError) and error.public_message:
        return error.public_message
    return f"{type(error).__name__}. The run's own output has the full message."


def get_original_error(error: BaseException) -> BaseException:
    """Return the error that `error` stands for, or `error` itself if it is not redacted."""
    return (error.original_error if isinstance(error, RedactedError) else None) or error


@contextmanager
def redact_errors() -> Iterator[None]:
    """Replace an exception by a `RedactedError` whose message and traceback hold only its public message."""
    try:
        yield
    except RedactedError:
        raise
    except Exception as error:
        message = get_public_message(error)
        redacted = RedactedError(message, public_message=message)
        redacted.original_error = error
        raise redacted from None


@contextmanager
def restore_errors() -> Iterator[None]:
    """Replace a `RedactedError` by the error that it stands for."""
    try:
        yield
    except RedactedError as error:
        original_error = get_original_error(error)
        raise original_error from original_error.__cause__
