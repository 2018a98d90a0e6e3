"""Assembles each request, and keeps it within the model's window.

The prompt only grows: a request starts with the whole of the one before, which is what servers
cache. What has changed is appended as news, and stored with the reply as its `Briefing`. The prompt
starts afresh only when it is full, or when the person has asked for something that it cannot keep.
"""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from desktop_agent.core.compaction import compact
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Overflow, Problem
from desktop_agent.core.events import Working
from desktop_agent.core.history import ModelHistory, alternating
from desktop_agent.core.messages import Attachment, Briefing, Message, Opening
from desktop_agent.core.model import Effort, Model, ModelInfo, Request, ToolSpec
from desktop_agent.core.news import News, changed_facts, further_tools, untold
from desktop_agent.core.protocols import Progress, TokenCounter
from desktop_agent.core.token_counts import TokenCounts
from desktop_agent.core.toolbox import USE_TOOL, Toolbox

REPLY = 16_000  # most tokens kept free for the reply


@dataclass(frozen=True)
class PromptSources:
    """Where the parts of a request come from, besides the conversation."""

    system: Callable[[ModelInfo, Mapping[str, str]], str]  # given the facts to state
    facts: Callable[[], dict[str, str]]
    # Given the question and the most tokens that they may take.
    attachments: Callable[[ModelInfo, str, int, TokenCounts], Awaitable[list[Attachment]]]
    toolbox: Toolbox
    counter: TokenCounter
    history: int | None = None  # most messages to send, in whole turns
    schema: dict[str, Any] | None = None
    effort: Callable[[], Effort | None] = lambda: None


@dataclass(frozen=True)
class _Draft:
    """A request that may be too large."""

    request: Request
    briefing: Briefing
    history: list[Message]  # without news
    attachments: list[Attachment]  # whole, as they are now
    opening: Opening
    size: int  # tokens, or an upper bound if that fits


class PromptBuilder:
    """Builds the requests of one agent."""

    def __init__(self, conversation: Conversation, sources: PromptSources) -> None:
        self.sizes = TokenCounts(sources.counter)
        self.sent: tuple[Message, ...] = ()  # what the model knows from the last request
        self.briefing = Briefing()  # of the last request, for its reply to keep
        self._conversation = conversation
        self._sources = sources
        self._windows: dict[str, int] = {}  # learnt from overflows
        self._news = News()
        self._history = ModelHistory()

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
            fixed = Message("user", request.system + _as_json(request.tools))
            window = min(
                window, sum(await self.sizes.messages([fixed, *request.messages])) * 3 // 2
            )
        self._windows[model.name] = max(window * 2 // 3, 2048)

    async def build(self, model: Model) -> Request:
        """The next request. If it is too large it loses outdated news, and then older messages."""
        draft = await self._draft(model.info)
        room, limit = self.room(model.info), self._limit(model.info)
        if draft.size > limit:
            fresh = draft if draft.briefing.opening else await self._draft(model.info, afresh=True)
            asked = next(m for m in reversed(fresh.history) if m.role == "user")
            question, *all = await self.sizes.messages([asked, *fresh.history])
            # Starting afresh forfeits the cache, so it has to last.
            if fresh.size > room or (
                fresh.size > limit * 7 // 8 and sum(all) - question > limit // 4
            ):
                left = max(fresh.opening.room - (room - limit), question + limit // 4)
                await self._summarise(model, fresh.history, min(left, fresh.opening.room))
                draft = await self._draft(model.info)
            elif fresh.size <= limit or draft.size > room:
                draft = fresh
        self.briefing = draft.briefing
        self.sent = (
            *draft.request.messages,
            *(Message("user", a.text, "") for a in draft.attachments),
        )
        return draft.request

    async def compact(self, model: Model) -> None:
        """Summarise now, keeping the last step."""
        draft = await self._draft(model.info, afresh=True)
        if sum(message.role == "assistant" for message in draft.history) < 2:
            raise Problem("There is nothing to summarise yet.")
        await self._summarise(model, draft.history, draft.opening.room, keep=False)

    async def peek(self, model: ModelInfo) -> Request:
        """The next request as things stand, with nothing summarised."""
        return (await self._draft(model)).request

    async def warm(self) -> None:
        """Count a long history ahead of the next send."""
        await self.sizes.messages(self._history.of(self._conversation.messages), 50_000)

    def _limit(self, model: ModelInfo) -> int:
        """The tokens that a request should stay within, since more may cost more for each."""
        room = self.room(model)
        return min(room, int(model.dearer_above / 1.2)) if model.dearer_above else room

    async def _summarise(
        self, model: Model, history: Sequence[Message], room: int, keep: bool = True
    ) -> None:
        conversation = self._conversation
        said = [m for m in conversation.messages if m.role == "user" and not self._sources.history]
        conversation.emit(Working(Progress("Summarising earlier messages")))
        try:
            conversation.add(await compact(model, history, said, self.sizes, room, keep))
        finally:
            conversation.emit(Working(None))

    async def _draft(self, model: ModelInfo, afresh: bool = False) -> _Draft:
        sources, messages = self._sources, self._conversation.messages
        history = _last_turns(self._history.of(messages), sources.history)
        summary = next((m.id for m in reversed(messages) if m.role == "summary"), "")
        basis = f"{model.name} {self.window(model)} {summary}"
        tools, facts = sources.toolbox.offered(model), sources.facts()
        start, opening = (0, None) if afresh else _last_opening(history)
        told = [each for m in history[start:] if m.briefing for each in m.briefing.news]
        if not (opening and opening.basis == basis and _can_call(opening, tools)):
            opening, start, told = None, len(history), []
        system = sources.system(model, opening.facts if opening else facts)
        listed = opening.tools if opening else _as_json(tools)
        room = 0 if opening else await self._room_beside(self.room(model), [system, listed])
        budget = opening.budget if opening else room // 2
        question = next((m.text for m in reversed(messages) if m.role == "user"), "")
        now = untold(await sources.attachments(model, question, budget, self.sizes), messages)
        self._learn_sizes([*told, *now])
        if fresh := not opening:
            room = await self._room_beside(room, [each.text for each in now])
        opening = opening or Opening(basis, facts, listed, budget, room)
        request = Request(system, (), _from_json(listed), sources.schema, effort=sources.effort())
        further = (*changed_facts(opening.facts, facts), *further_tools(request.tools, tools))
        news = await self._news.since(told, [*further, *now])
        # What the person has had forgotten must go. A weak model would answer from an old version.
        replaced = {a.key for a in news if a.gone} & {a.key for a in told if a.sources}
        if _sources(told) - _sources(now) or (model.weak and replaced):
            return await self._draft(model, afresh=True)
        briefing = Briefing(news, opening if fresh else None)
        history = await self._shortened(history, opening.room)
        placed = _place(history, start, news)
        texts = (system + listed, *(each.text for told in placed.values() for each in told))
        parts = [*history, *(Message("user", text, "") for text in texts)]
        size = sum(await self.sizes.messages(parts, self._limit(model)))
        request = replace(request, messages=_with_news(history, placed))
        return _Draft(request, briefing, history, now, opening, size)

    def _learn_sizes(self, attachments: Sequence[Attachment]) -> None:
        self.sizes.known.update((a.text, a.tokens) for a in attachments if a.tokens is not None)

    async def _room_beside(self, room: int, texts: Sequence[str]) -> int:
        return room - sum(await self.sizes.each(texts, room // 8))

    async def _shortened(self, history: Sequence[Message], room: int) -> list[Message]:
        """With results shortened, so that those of one reply take at most half the room."""
        messages, share = list(history), room
        for at, message in enumerate(messages):
            if message.calls:
                share = max(room // 2 // len(message.calls), 32)
            elif message.role == "tool" and len(message.text) * 4 > share:
                messages[at] = replace(message, text=await self.sizes.shorten(message.text, share))
        return messages


def _as_json(tools: Sequence[ToolSpec]) -> str:
    return json.dumps([(tool.name, tool.description, tool.parameters) for tool in tools])


def _from_json(tools: str) -> tuple[ToolSpec, ...]:
    return tuple(ToolSpec(*tool) for tool in json.loads(tools))


def _can_call(opening: Opening, tools: Sequence[ToolSpec]) -> bool:
    """Whether a prompt's list of tools leads to all of these, and to none that was taken away."""
    listed = _from_json(opening.tools)
    if USE_TOOL not in listed:
        return listed == tuple(tools)
    return {tool.name for tool in listed} <= {tool.name for tool in tools}


def _sources(attachments: Sequence[Attachment]) -> set[str]:
    return {source for attachment in attachments for source in attachment.sources}


def _last_turns(history: list[Message], most: int | None) -> list[Message]:
    if most is None:
        return history
    turns = [at for at, message in enumerate(history) if message.role == "user"] or [0]
    return history[next((at for at in turns if len(history) - at <= most), turns[-1]) :]


def _last_opening(history: Sequence[Message]) -> tuple[int, Opening | None]:
    """Where the prompt last started afresh."""
    for at in reversed(range(len(history))):
        if (briefing := history[at].briefing) and briefing.opening:
            return at, briefing.opening
    return 0, None


def _place(
    history: Sequence[Message], start: int, news: Sequence[Attachment]
) -> dict[int, list[Attachment]]:
    """The news that goes with each message. Of that before `start`, only events are left."""
    placed = {
        at: [each for each in message.briefing.news if at >= start or each.event]
        for at, message in enumerate(history)
        if message.briefing and message.briefing.news
    }
    awaited = not history or history[-1].role == "assistant"  # only when peeking
    placed.setdefault(len(history) - (not awaited), []).extend(news)
    return placed


def _with_news(
    history: Sequence[Message], placed: Mapping[int, Sequence[Attachment]]
) -> tuple[Message, ...]:
    messages = [*history, Message("user", id="")] if len(history) in placed else list(history)
    for at, news in placed.items():
        own, texts = messages[at].text, [each.text for each in news]
        parts = (*texts, own) if messages[at].role == "user" else (own, *texts)
        messages[at] = replace(messages[at], text="\n\n".join(parts))
    return alternating(messages)
