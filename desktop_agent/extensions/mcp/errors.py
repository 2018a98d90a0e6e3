"""The refusals after which a request can safely be sent again."""

from typing import Any

from desktop_agent.core.errors import Problem


class SessionExpired(Problem):
    """The server refused a call without running it, as it no longer knows the session."""


class SignInNeeded(Problem):
    """The server refused a request without running it, until the person signs in."""

    def __init__(self, sentence: str, challenge: Any) -> None:
        super().__init__(sentence)
        self.challenge = challenge  # the SDK's, which names the permissions that are wanted
