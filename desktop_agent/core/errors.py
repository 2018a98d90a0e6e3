"""The error that people get to read."""

from enum import StrEnum


class Fix(StrEnum):
    """The next step that a front end offers beside an error."""

    RETRY = "retry"
    CONTINUE = "continue"
    SETTINGS = "settings"
    MODEL = "model"


class Problem(Exception):
    """A failure told as a plain sentence with its cause.

    `retry_after` marks a passing failure: the least seconds to wait before another try.
    """

    def __init__(
        self, sentence: str, *, fix: Fix | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(sentence)
        self.fix = fix
        self.retry_after = retry_after


class Steered(Problem):
    """Work gives way to a message of the person's, which the model must hear first."""

    def __init__(self) -> None:
        super().__init__("Not done: the user sent a message first.")


class Overflow(Problem):
    """A request did not fit the model's window, with the counts if the server gave them."""

    def __init__(self, window: int | None = None, used: int | None = None) -> None:
        super().__init__("The conversation is too long for this model.", fix=Fix.MODEL)
        self.window = window
        self.used = used


def as_problem(error: BaseException) -> Problem:
    """Word any exception for a person."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, OSError) and error.strerror:
        return Problem(f"{error.strerror}{f': {error.filename}' if error.filename else ''}.")
    return Problem(f"Something went wrong ({type(error).__name__}: {error}).", fix=Fix.RETRY)
