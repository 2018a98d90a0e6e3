"""What stands in a document's text for each of its pictures and scans."""

import io
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from desktop_agent.core.errors import Problem
from desktop_agent.documents.notation import unread
from desktop_agent.documents.pictures import open_picture

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SCANS = 300
MAX_FIGURE_SECONDS = 30
LEAST_PIXELS = 16  # a smaller picture is a rule or a bullet


class PictureText:
    """Recognises the pictures of one document, within its limits.

    A scan is a picture in place of text, and a figure is one beside it. Figures are only named
    unless `figures` is set, since they would make a folder a hundred times slower to read.
    """

    def __init__(self, figures: bool = True) -> None:
        self.figures = figures
        self.passed_over = False  # some picture may be read at another try
        self._scans = 0
        self._seconds = 0.0
        self._known: dict[int, str] = {}

    def scan(self, draw: "Callable[[], Image]") -> str:
        """The text of a scan. Raises `Problem` with the cause if it cannot be had."""
        self._scans += 1
        if self._scans > MAX_SCANS:
            raise Problem(f"Only {MAX_SCANS} scans a file are recognised.")
        return self._recognise(draw())

    def figure(self, draw: "Callable[[], Image]", description: str = "") -> str:
        """The mark for a figure, with its text. `description` is its alternative text."""
        description = " ".join(description.split())
        name = f"picture “{description}”" if description else "picture"
        if not self.figures:
            self.passed_over = True
            return unread(f"{name}; its text is recognised when this file is read by itself")
        if self._seconds > MAX_FIGURE_SECONDS:
            return unread(f"{name}; there are too many to recognise")
        start = time.monotonic()
        try:
            picture = draw()
            text = self._recognise(picture) if min(picture.size) >= LEAST_PIXELS else ""
        except Problem as problem:
            return unread(f"{name}. {problem}")
        finally:
            self._seconds += time.monotonic() - start
        return f"[{name}, with this text:\n{text}]" if text else unread(f"{name} with no text")

    def embedded(self, data: bytes, description: str = "") -> str:
        """The mark for a figure, given the bytes of its file."""
        if (key := hash((data, description))) not in self._known:
            self._known[key] = self.figure(lambda: open_picture(io.BytesIO(data)), description)
        return self._known[key]

    def _recognise(self, picture: "Image") -> str:
        from desktop_agent.documents.ocr import recognise

        try:
            return recognise(picture)
        except Problem:
            self.passed_over = True
            raise
