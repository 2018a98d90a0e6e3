"""Reasoning that a model writes into its text, between <think> tags."""

from typing import Literal

from desktop_agent.core.model import Part, Reasoning, Text, WasReasoning

_OPEN, _CLOSE = "<think>", "</think>"


class Thinking:
    """Sorts streamed text into reasoning and answer, wherever the chunks are split.

    Some templates open the tag themselves, so that only its end arrives. A tag that an answer
    merely mentions, in backticks or after its opening one, stays text.
    """

    def __init__(self) -> None:
        self._state: Literal["start", "inside", "unsure", "after", "answer"] = "start"
        self._held = ""
        self._said: list[str] = []

    def reasoned_apart(self) -> None:
        """The server separates reasoning itself, so text is the answer."""
        if self._state == "start":
            self._state = "after"

    def feed(self, text: str) -> list[Part]:
        text, self._held = self._held + text, ""
        if self._state == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self._state, text = "inside", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start):
                self._held = text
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
                text, self._held = text[:at], text[at:]
            return self._part(text)
        parts = self._part(before)
        if self._state == "unsure":
            said = "".join(self._said)
            if _OPEN in said or said.count("`") % 2:
                self._state = "answer"
                return parts + self.feed(closed + after)
            parts.append(WasReasoning())
        self._state = "after"
        return parts + self.feed(after)

    def end(self) -> list[Part]:
        return self._part(self._held)

    def _part(self, text: str) -> list[Part]:
        if not text:
            return []
        if self._state == "unsure":
            self._said.append(text)
        return [Reasoning(text) if self._state == "inside" else Text(text)]
