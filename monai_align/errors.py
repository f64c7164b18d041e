"""The error that stands for a user's mistake."""

from __future__ import annotations


class InputError(ValueError):
    """A file, folder or option can't be used. The message is one line that names it and gives the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


def user_error(error: BaseException | None) -> InputError | OSError | None:
    """The mistake or file system failure behind `error`, which MONAI wraps in errors of its own; None for a bug."""
    while error is not None:
        if isinstance(error, InputError | OSError):
            return error
        error = error.__cause__
    return None


def describe(error: BaseException) -> str:
    """One line for `error`, with the file first where the system names one."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).split()) or type(error).__name__
