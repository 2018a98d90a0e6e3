"""Reasoning that a model writes into its text, between <think> tags."""

from typing import Literal

from desktop_agent.core.model import Part, Reasoning, Text, WasReasoning

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTagSplitter:
    """Sorts streamed text into reasoning and answer, wherever the chunks are split.

    Some templates open the tag themselves, so that only its end arrives. A tag that an answer
    merely mentions, in backticks or after its opening one, stays text.
    """

    def __init__(self) -> None:
        self._state: Literal["start", "inside", "unsure", "after", "answer"] = "start"
        self._pending = ""
        self._text_so_far: list[str] = []

    def expect_no_tags(self) -> None:
        """Note that the server sends reasoning separately, so all text is the answer."""
        if self._state == "start":
            self._state = "after"

    def feed(self, text: str) -> list[Part]:
        text, self._pending = self._pending + text, ""
        if self._state == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self._state, text = "inside", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start):
                self._pending = text
                return []
            else:
                self._state = "unsure"
        if self._state == "after" and (text := text.lstrip()):
            self._state = "answer"
        if self._state in ("after", "answer"):
            return self._part(text)

        before, closed, after = text.partition(_CLOSE)
        if not closed:
            at = text.rfind("<")
            if at >= 0 and _CLOSE.startswith(text[at:]):
                text, self._pending = text[:at], text[at:]
            return self._part(text)
        parts = self._part(before)
        if self._state == "unsure":
            said = "".join(self._text_so_far)
            if _OPEN in said or said.count("`") % 2:
                self._state = "answer"
                return parts + self.feed(closed + after)
            parts.append(WasReasoning())
        self._state = "after"
        return parts + self.feed(after)

    def end(self) -> list[Part]:
        return self._part(self._pending)

    def _part(self, text: str) -> list[Part]:
        if not text:
            return []
        if self._state == "unsure":
            self._text_so_far.append(text)
        return [Reasoning(text) if self._state == "inside" else Text(text)]
