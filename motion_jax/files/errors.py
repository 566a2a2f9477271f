"""How the package tells a user that their input is wrong."""

import warnings


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cure.

    `reason` is the same fault in a few words, for counting skipped files.
    """

    def __init__(self, message: str, reason: str = "unreadable") -> None:
        super().__init__(message)
        self.reason = reason


class InputWarning(UserWarning):
    """Input that was usable only after an assumption, which the message states."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)
