"""Errors that a user can correct. Each message gives the cause, then the remedy."""


class SemaTopicError(Exception):
    """Base class of the errors that a user can correct.

    Parameters
    ----------
    message : str
        The cause and the remedy. It may quote the user's data.
    public_message : str, optional
        The same without any value from the corpus. Only this may be sent outside the workspace.
    """

    def __init__(self, message: str = "", *, public_message: str | None = None) -> None:
        super().__init__(message)
        self.public_message = public_message


class InputError(SemaTopicError, ValueError):
    """The corpus, the embeddings or a saved model cannot be used as given."""


class SettingsError(SemaTopicError, ValueError):
    """A setting is unknown, out of range or in conflict with another."""


class UnavailableError(SemaTopicError):
    """A model, a server, disk space or an optional package is unavailable."""
