"""Where shipped data lives."""

from functools import cache
from pathlib import Path

import desktop_agent_resources


def resource(name: str) -> Path:
    return Path(desktop_agent_resources.__file__).parent / name


@cache
def prompt(name: str) -> str:
    return resource(f"prompts/{name}.md").read_text("utf-8").strip()
