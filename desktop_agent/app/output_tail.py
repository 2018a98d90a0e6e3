"""The end of a command's output, fit to show."""

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]?"  # colours and cursor moves
    r"|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles and links
    r"|[ -/]*[0-~]?)|\x07"
)

TAIL_CHARACTERS = 64_000
TAIL_LINES = 1_000
LINE_CHARACTERS = 1_000

OutputLine = tuple[str, bool]  # its text, and whether it came from stderr


def clipped(line: str, limit: int = LINE_CHARACTERS) -> str:
    return (
        line if len(line) <= limit else f"{line[:limit]}… ({len(line) - limit:,} more characters)"
    )


class OutputTail:
    """The end of a program's output, as a terminal would show it."""

    def __init__(self, text: str = "") -> None:
        self._parts: list[OutputLine] = []  # stretches of one stream, still raw
        self._size = 0
        self._cut = False
        self.add(text, stderr=False)

    def add(self, text: str, *, stderr: bool) -> None:
        self._size += len(text)
        if self._parts and self._parts[-1][1] == stderr:
            text = self._parts.pop()[0] + text
        self._parts.append((text, stderr))
        while self._size > TAIL_CHARACTERS or len(self._parts) > TAIL_LINES:
            self._cut = True
            oldest, stream = self._parts.pop(0)
            excess = self._size - TAIL_CHARACTERS
            kept = oldest[excess:] if excess > 0 else ""
            self._size -= len(oldest) - len(kept)
            if kept:
                self._parts.insert(0, (kept, stream))

    def lines(self) -> list[OutputLine]:
        lines: list[OutputLine] = []
        for raw, stderr in self._parts:
            if text := _ESCAPE.sub("", raw):
                last = text.removesuffix("\n").rsplit("\n", TAIL_LINES + 1)[-TAIL_LINES - 1 :]
                lines += [(_overwritten(line), stderr) for line in last]
        if self._cut or len(lines) > TAIL_LINES:
            return [("… earlier output is not shown", False), *lines[-TAIL_LINES:]]
        return lines

    def is_prompting(self) -> bool:
        """Whether the output stops in the middle of a line, the way a question does."""
        ending = _ESCAPE.sub("", self._parts[-1][0][-200:])
        return ending.rstrip(" ").endswith((":", "?", ">", "]", ")")) and "\r" not in ending[-80:]


def _overwritten(line: str) -> str:
    """The last state of a line that a progress bar redraws with carriage returns."""
    return clipped(line.rstrip("\r").rpartition("\r")[2])
