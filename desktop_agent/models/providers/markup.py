"""Sorts a model's streamed text into reasoning, answer and calls, where its server has not."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from desktop_agent.core.messages import ToolCall
from desktop_agent.core.model import Part, Reasoning, Text, ToolSpec, WasReasoning
from desktop_agent.models.providers import written_calls

# How each family opens its reasoning, and how it closes it.
_REASONING = {
    "<think>": "</think>",  # DeepSeek, Qwen, GLM, Granite, SmolLM3
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",  # EXAONE
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|channel|>analysis<|message|>": "<|end|>",  # gpt-oss
    "<|channel>thought": "<channel|>",  # Gemma
}
# Some templates open the reasoning themselves, so that only one of these arrives.
_LONE_ENDS = ("</think>", "</seed:think>")
# What some families put around the answer that follows their reasoning.
_ANSWER = {
    "<response>": "</response>",  # Granite
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
    "<|start|>assistant<|channel|>final<|message|>": "<|return|>",
}
_ENOUGH_TO_TELL = 80  # characters that show whether a reply is nothing but a call


class MarkupSplitter:
    """Gives the same parts wherever the chunks are split. After `end`, `calls` has the calls.

    Markup that an answer merely quotes, in backticks, stays text. With no `tools`, all calls do.
    """

    def __init__(self, tools: Sequence[ToolSpec] = ()) -> None:
        self.calls: list[ToolCall] = []
        self._tools = tools
        self._reasoning = _ReasoningSplitter()
        self._said: list[str] = []  # the answer that has been passed on
        self._pending = ""  # may turn out to start a call
        self._held: list[str] = []  # from the first call on

    def expect_no_reasoning(self) -> None:
        """Note that the server sends reasoning separately, so all text is the answer."""
        self._reasoning.expect_none()

    def feed(self, text: str) -> list[Part]:
        return self._without_calls(self._reasoning.feed(text))

    def end(self) -> list[Part]:
        parts = self._without_calls(self._reasoning.end())
        rest = self._take()
        if self._tools:
            self.calls, rest = written_calls.read("".join(self._said), rest, self._tools)
        return [*parts, Text(rest)] if rest else parts

    def _without_calls(self, parts: list[Part]) -> list[Part]:
        if not self._tools:
            return parts
        passed: list[Part] = []
        for part in parts:
            if isinstance(part, Text):
                passed += [Text(text)] if (text := self._before_calls(part.text)) else []
            elif isinstance(part, WasReasoning):  # a call that it only thought of is not made
                passed += [Text(self._take()), part]
                self._said.clear()
            else:
                passed.append(part)
        return passed

    def _before_calls(self, text: str) -> str:
        """Return what is surely answer, and hold the rest back."""
        if self._held:
            self._held.append(text)
            return ""
        text, self._pending = self._pending + text, ""
        if not self._said and text.lstrip()[:1] in "[{":
            if len(text.lstrip()) < _ENOUGH_TO_TELL:
                self._pending = text
                return ""
            if written_calls.may_be_bare(text):
                self._held.append(text)
                return ""
        if (at := written_calls.find_opening(self._said, text)) is not None:
            self._held.append(text[at:])
        else:
            at = _partial_at(text, written_calls.OPENINGS)
            self._pending = text[at:]
        self._said += filter(None, [text[:at]])
        return text[:at]

    def _take(self) -> str:
        text, self._pending, self._held = "".join(self._held) + self._pending, "", []
        return text


class _ReasoningSplitter:
    """Tells reasoning from the rest. A tag that an answer merely mentions stays text."""

    def __init__(self) -> None:
        self._state: Literal["start", "inside", "unsure", "after", "answer"] = "start"
        self._ends: Sequence[str] = ()  # the tags that would end this state
        self._pending = ""
        self._unsure: list[str] = []

    def expect_none(self) -> None:
        if self._state == "start":
            self._state = "after"

    def feed(self, text: str) -> list[Part]:
        text, self._pending = self._pending + text, ""
        if self._state in ("start", "after"):
            first = self._state == "start"
            tags, start = _REASONING if first else _ANSWER, text.lstrip()
            if opening := next((tag for tag in tags if start.startswith(tag)), None):
                self._state, self._ends = "inside" if first else "answer", [tags[opening]]
                text = start.removeprefix(opening)
            elif any(tag.startswith(start) for tag in tags):
                self._pending = text if first else start
                return []
            elif first:
                self._state, self._ends = "unsure", _LONE_ENDS
            else:
                self._state, self._ends, text = "answer", (), start
        if not (found := self._ends and re.search("|".join(map(re.escape, self._ends)), text)):
            at = _partial_at(text, self._ends)
            self._pending = text[at:]
            return self._part(text[:at])
        parts, after = self._part(text[: found.start()]), text[found.end() :]
        self._ends = ()
        if self._state == "unsure":
            said = "".join(self._unsure)
            if found[0].replace("/", "") in said or written_calls.in_code(said):
                self._state = "answer"
                return parts + self.feed(found[0] + after)
            parts.append(WasReasoning())
        if self._state != "answer":
            self._state = "after"
        return parts + self.feed(after)

    def end(self) -> list[Part]:
        return self._part(self._pending)

    def _part(self, text: str) -> list[Part]:
        if not text:
            return []
        if self._state == "unsure":
            self._unsure.append(text)
        return [Reasoning(text) if self._state == "inside" else Text(text)]


def _partial_at(text: str, tags: Iterable[str]) -> int:
    """Where the text ends in the beginning of one of the tags, or else its length."""
    for start in re.finditer("[<[◁]", text[-_ENOUGH_TO_TELL:]):
        tail = start.string[start.start() :]
        if any(tag.startswith(tail) for tag in tags):
            return len(text) - len(tail)
    return len(text)
