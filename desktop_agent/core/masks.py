"""Masks, which stand for secrets in what a model is told."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import clip

CONTEXT = 8000  # characters beside a cut that can belong to the same secret, or give it away
NOTE = "[Each masked:NAME stands for a secret. The real value is still in place.]"

_MASK = re.compile(r"\[masked:[\w.-]{1,60}\]")


class Mask(Protocol):
    def __call__(self, text: str, before: str = "", after: str = "") -> str:
        """The text with its secrets masked. `before` and `after` are what was cut from its ends."""


class Secrets(Protocol):
    """The secrets that one agent could come across."""

    @property
    def known(self) -> Mask:
        """Masks those found so far, without going to the disk."""

    def current(self, shown: Sequence[Path] = (), *, wait: bool = True) -> Mask:
        """Look for new ones, and mask all but those in the `shown` files. Blocking.

        Without `wait`, a large folder that is still being walked is left out. That is only for
        what cannot show a file's content.
        """


def mask_for(name: str) -> str:
    label = re.sub(r"[^\w.-]+", "_", name)[:60]
    return f"[masked:{label or 'secret'}]"


def holds_mask(text: str) -> bool:
    return bool(_MASK.search(text))


def unmasked(text: str, before: str = "", after: str = "") -> str:
    """The `Mask` that hides nothing."""
    return text


def mask_part(mask: Mask, text: str, start: int, end: int) -> str:
    """`text[start:end]`, masked also where a secret lies across one of its ends."""
    return mask(text[start:end], text[max(start - CONTEXT, 0) : start], text[end : end + CONTEXT])


def mask_and_clip(mask: Mask, text: str, most: int) -> str:
    """`clip`, with the parts that are kept masked. What is left out costs nothing."""
    if len(text) <= most:
        return mask(text)
    half, end = max(most // 2, 1), len(text)
    gap = clip(text, most)[half:-half]
    return mask_part(mask, text, 0, half) + gap + mask_part(mask, text, end - half, end)


def refuse_masks(arguments: str) -> None:
    """Raise if a call could put a mask where the real value belongs."""
    if found := _MASK.search(arguments):
        raise Problem(
            f"Nothing was done: {found[0]} only stands for a secret, and would replace the real "
            "value. Edit around it with edit_file, quoting only the text beside it; in a command, "
            "let the program read the secret from its file."
        )
