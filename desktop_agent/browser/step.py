"""A step on a page, as a model writes it."""

from dataclasses import dataclass
from typing import Literal

Verb = Literal[
    "click", "type", "select", "press", "double_click", "right_click", "hover", "drag",
    "scroll", "find", "read", "screenshot", "wait", "back", "tab", "close_tab",
    "accept", "dismiss", "download", "upload", "hand_over",
]  # fmt: skip
MOST_STEPS = 60


@dataclass(frozen=True)
class Step:
    action: Verb
    ref: str = ""
    text: str = ""
