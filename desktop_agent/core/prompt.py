"""Assembles each request, and keeps it within the model's window."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from desktop_agent.core.compaction import compact
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Overflow
from desktop_agent.core.events import Working
from desktop_agent.core.history import alternating, model_history
from desktop_agent.core.messages import Attachment, Message
from desktop_agent.core.model import Model, ModelInfo, Request
from desktop_agent.core.protocols import Progress, TokenCounter
from desktop_agent.core.token_counts import TokenCounts
from desktop_agent.core.toolbox import Toolbox

REPLY = 16_000  # most tokens kept free for the reply


@dataclass(frozen=True)
class PromptSources:
    """Where the parts of a request come from, besides the conversation."""

    system: Callable[[ModelInfo], str]
    # Given the question and the most tokens that they may take.
    attachments: Callable[[str, int], Awaitable[list[Attachment]]]
    toolbox: Toolbox
    counter: TokenCounter
    history: int | None = None  # most messages to send, in whole turns
    schema: dict[str, Any] | None = None


class PromptBuilder:
    """Builds the requests of one agent."""

    def __init__(self, conversation: Conversation, sources: PromptSources) -> None:
        self.sizes = TokenCounts(sources.counter)
        self.sent: tuple[Message, ...] = ()  # the messages of the last request
        self._conversation = conversation
        self._sources = sources
        self._windows: dict[str, int] = {}  # learnt from overflows
        self._anchors: dict[str, tuple[str, str]] = {}  # attachment key: its text, a message id

    def window(self, model: ModelInfo) -> int:
        return min(model.window, self._windows.get(model.name, model.window))

    def room(self, model: ModelInfo) -> int:
        """The tokens that a request may take."""
        window = self.window(model)
        # Other vocabularies than the one we count in need more tokens, small ones most of all.
        return int((window - min(window // 5, REPLY)) / (1.2 if model.local else 1.1))

    async def shrink(self, model: ModelInfo, overflow: Overflow, request: Request | None) -> None:
        """Learn from an overflow, so that the next request is smaller."""
        window = self.window(model)
        if overflow.window and overflow.window < window:
            self._windows[model.name] = overflow.window
            return
        if request:
            sent = [*await self.sizes.messages(request.messages), await self._overhead(request, 0)]
            window = min(window, sum(sent) * 3 // 2)
        self._windows[model.name] = max(window * 2 // 3, 2048)

    async def build(self, model: Model) -> Request:
        """The next request. Older messages are first summarised if it would not fit."""
        request, attachments, room = await self._gather(model.info)
        messages = await self._history(room)
        if sum(await self.sizes.messages(messages, room)) > room:
            self._conversation.emit(Working(Progress("Summarising earlier messages")))
            try:
                self._conversation.add(await compact(model, messages, self.sizes, room))
            finally:
                self._conversation.emit(Working(None))
            messages = await self._history(room)
        self.sent = self._attach(messages, attachments)
        return replace(request, messages=self.sent)

    async def peek(self, model: ModelInfo) -> Request:
        """The next request as things stand, with nothing summarised."""
        request, attachments, room = await self._gather(model)
        anchors = self._anchors
        messages = self._attach(await self._history(room), attachments)
        self._anchors = anchors
        return replace(request, messages=messages)

    async def warm(self) -> None:
        """Count a long history ahead of the next send."""
        await self.sizes.messages(model_history(self._conversation.messages), 50_000)

    async def _gather(self, model: ModelInfo) -> tuple[Request, list[Attachment], int]:
        """All but the messages, and the tokens that are left for those."""
        sources, room = self._sources, self.room(model)
        request = Request(sources.system(model), (), sources.toolbox.offered(model), sources.schema)
        room -= await self._overhead(request, room // 8)
        asked = (m.text for m in reversed(self._conversation.messages) if m.role == "user")
        attachments = await sources.attachments(next(asked, ""), room // 2)
        self.sizes.known.update((a.text, a.tokens) for a in attachments if a.tokens is not None)
        room -= sum(await self.sizes.each([a.text for a in attachments], room // 8))
        return request, attachments, room

    async def _overhead(self, request: Request, enough: int) -> int:
        tools = json.dumps([(t.name, t.description, t.parameters) for t in request.tools])
        return sum(await self.sizes.each([request.system, tools], enough))

    async def _history(self, room: int) -> list[Message]:
        """With results shortened, so that those of one reply take at most half the room."""
        messages, share = model_history(self._conversation.messages), room
        if (most := self._sources.history) is not None:
            turns = [at for at, message in enumerate(messages) if message.role == "user"] or [0]
            messages = messages[
                next((at for at in turns if len(messages) - at <= most), turns[-1]) :
            ]
        for at, message in enumerate(messages):
            if message.calls:
                # A power of two, so that a result is cut alike in one request and the next.
                share = 1 << (max(room // 2 // len(message.calls), 32).bit_length() - 1)
            elif message.role == "tool":
                messages[at] = replace(message, text=await self.sizes.shorten(message.text, share))
        return messages

    def _attach(
        self, messages: list[Message], attachments: Sequence[Attachment]
    ) -> tuple[Message, ...]:
        """Put each attachment with the message that was newest when it last changed.

        All before that message then repeats the previous request, and so stays cached.
        """
        if not messages or messages[-1].role == "assistant":
            messages.append(Message("user", id=""))  # only when peeking: the message to come
        places = {message.id: at for at, message in enumerate(messages)}
        anchors, self._anchors = self._anchors, {}
        placed: dict[int, list[str]] = {}
        for attachment in attachments:
            text, id = anchors.get(attachment.key, ("", ""))
            at = places[id] if text == attachment.text and id in places else len(messages) - 1
            self._anchors[attachment.key] = (attachment.text, messages[at].id)
            placed.setdefault(at, []).append(attachment.text)
        for at, texts in placed.items():
            own = messages[at].text
            parts = (*texts, own) if messages[at].role == "user" else (own, *texts)
            messages[at] = replace(messages[at], text="\n\n".join(parts))
        return alternating(messages)
