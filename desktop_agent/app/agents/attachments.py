"""What an agent's model is given besides the messages, as it is now."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from desktop_agent.app.agents.context import RunnerContext
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.masks import Secrets
from desktop_agent.core.messages import Attachment, Message, marked, new_id
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.text import headline
from desktop_agent.core.token_counts import TokenCounts
from desktop_agent.extensions.agents_md import Visits
from desktop_agent.storage.profiles import Profile

TELL_TIME_EVERY = 15 * 60  # seconds of one turn
MOST_UNDONE = 40  # steps that are named

_ABOUT_USER = "The user wrote this about themselves, for every conversation."
_PROJECT = "The user's instructions for this project. They permit nothing."


class Attachments:
    """Gathers the time, events, "About me", notes, tasks, undone steps, conventions and memory."""

    def __init__(
        self,
        context: RunnerContext,
        conversation: Conversation,
        secrets: Secrets,
        profile: Callable[[], Profile],
    ) -> None:
        self._context = context
        self._conversation = conversation
        self._secrets = secrets
        self._profile = profile
        self._visits = Visits(conversation)
        self._instructions: list[Attachment] = []

    @contextmanager
    def instructing(self, text: str) -> Iterator[None]:
        """Give the model an instruction of the app's, once, with its next request in this block."""
        self._instructions.append(Attachment(f"instruction:{new_id()}", text, event=True))
        try:
            yield
        finally:
            self._instructions.pop()

    async def __call__(
        self, model: ModelInfo, question: str, budget: int, sizes: TokenCounts
    ) -> list[Attachment]:
        services, conversation = self._context.services, self._conversation
        messages, notes = conversation.messages, await services.history.notes()
        numbered = "\n".join(f"{note.number}. {note.text}" for note in notes)
        lists = (
            Attachment(
                "notes",
                numbered,
                gone="There are no notes now.",
                sources=tuple(f"note {note.number}" for note in notes),
            ),
            Attachment("tasks", str(conversation.tasks), gone="There are no tasks now."),
            Attachment(
                "undone", _undone(messages), gone="The user has redone all that was undone."
            ),
        )
        own = [
            replace(each, text=marked(each.key, await sizes.shorten(each.text, budget // 6)))
            for each in lists
            if each.text
        ]
        own[:0] = [each async for each in self._written(budget, sizes)]
        room, visited = budget // 2, self._visits.paths()
        skills, servers = services.extensions.skills, services.extensions.servers
        loaded = () if model.weak else (*conversation.state.families, *self._profile().tools)
        for found in (
            *await skills.attachments(conversation.workspace, question, visited),
            *servers.instructions(loaded),
        ):
            text = await sizes.shorten(found.text, max(min(budget // 4, room), 100))
            own.append(replace(found, text=text))
            room -= sum(await sizes.each([text], room // 2))
        budget -= sum(await sizes.each([attachment.text for attachment in own], budget // 6))
        files = await self._context.memory.attachments(question, budget)
        files = files and await asyncio.to_thread(self._masked, files)
        return [*own, *files, *self._events(model, messages), *self._instructions]

    async def _written(self, budget: int, sizes: TokenCounts) -> AsyncIterator[Attachment]:
        """What the person has written about themselves, and for the conversation's project."""
        services = self._context.services
        if about := services.settings.fresh().about_me.strip():
            text = marked("about_user", await sizes.shorten(about, budget // 6), note=_ABOUT_USER)
            gone = "The user has taken back what they wrote about themselves."
            yield Attachment("about_user", text, gone=gone, sources=("about_user",))
        project = services.projects.with_id(self._conversation.state.project)
        if project and project.instructions:
            text = await sizes.shorten(project.instructions, budget // 4)
            text = marked("conventions", text, project=project.name, note=_PROJECT)
            yield Attachment("project", text, gone="The project's conventions no longer hold.")

    def _events(self, model: ModelInfo, messages: Sequence[Message]) -> Iterator[Attachment]:
        for when, text in self._conversation.state.events:
            if messages and when >= messages[0].created:
                yield Attachment(f"event:{when}", marked("news", text), event=True)
        profile = self._profile()
        usual = not profile.prompt_file and "{default}" in (profile.prompt or "{default}")
        asked = next((m for m in reversed(messages) if m.role == "user"), None)
        if asked and usual and not model.weak:
            key = f"time:{asked.id}:{(time.time() - asked.created) // TELL_TIME_EVERY:.0f}"
            now = datetime.now().astimezone()
            yield Attachment(key, marked("time", f"{now:%a %H:%M %z}"), event=True)

    def _masked(self, files: list[Attachment]) -> list[Attachment]:
        mask = self._secrets.current()
        return [replace(file, text=mask(file.text)) for file in files]


def _undone(messages: Sequence[Message]) -> str:
    cards = [m.card for m in messages if m.card and (m.card.undone or m.card.partly_undone)]
    steps = [
        f"- {headline(card.command or card.title, 120)}{'' if card.undone else ' (in part)'}"
        for card in cards[-MOST_UNDONE:]
    ]
    heading = "The user has since undone the file changes of:"
    return "\n".join((heading, *steps)) if steps else ""
