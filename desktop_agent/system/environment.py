"""The environment that child processes get."""

import os
import re

_SECRET = re.compile(r"API_?KEY|_KEY$|TOKEN$|_TOKEN_|SECRET|PASSWORD|PASSWD|CREDENTIALS", re.I)


def own_environment() -> dict[str, str]:
    """For our own helper processes: this process's variables, less any that hold a key."""
    return {name: value for name, value in os.environ.items() if not _SECRET.search(name)}
