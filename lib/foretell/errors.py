"""Failures that a user can act on. Each ends the job with its message, its exit code and no trace."""


class Failure(Exception):
    exit_code = 1


class UsageError(Failure):
    """The command or the settings are wrong, or leave something open that the data cannot settle."""

    exit_code = 2


class InputError(Failure):
    """An input is missing or unreadable."""

    exit_code = 3


class DataError(Failure):
    """Data failed validation."""

    exit_code = 4


class ModelError(Failure):
    """The model is clearly worse than its baseline."""

    exit_code = 5


def briefly(error: Exception) -> str:
    """A library's reason, for a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
