"""What a person can learn about a plan before approving it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from desktop_agent.app.services import Services
from desktop_agent.core.actions import Command
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.workspace import Preview
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.preview import preview


class Review:
    def __init__(self, conversation: Conversation, services: Services) -> None:
        self._conversation = conversation
        self._services = services
        self._latest: tuple[Sequence[str], Preview] = ((), Preview())

    async def explain(self, texts: Sequence[str], folder: Path) -> list[Command]:
        """Explain a plan that starts in `folder`, as after the person has edited it."""
        workspace = self._conversation.workspace
        commands: list[Command] = []
        for text in texts:
            commands.append(await asyncio.to_thread(describe, text, folder, workspace))
            folder = commands[-1].then
        return commands

    async def preview(self, commands: Sequence[Command]) -> Preview:
        """A trial run. Cancel it when the person has decided."""
        texts = [command.text for command in commands]
        found = await preview(
            self._services.sandbox,
            self._conversation.workspace,
            texts,
            commands[0].folder,
            explanations=[command.explanation for command in commands],
        )
        self._latest = texts, found
        return found

    def touched(self, commands: Sequence[str]) -> tuple[Path, ...]:
        """The folders outside the workspace that the latest preview of these commands changed."""
        texts, found = self._latest
        return found.folders if set(commands) <= set(texts) else ()

    async def gaps(self, commands: Sequence[Command]) -> list[str]:
        """Sentences on what Undo could not take back. Cancel it when the person has decided."""
        facts = [command.explanation for command in commands]
        # Asked in any case, since it does the checkpoint's copying while the person reads.
        uncovered = await self._services.checkpoints.gaps(self._conversation.workspace)
        if all(fact.read_only for fact in facts):
            return []
        outside = [p for f in facts for p in f.outside if p in (*f.writes, *f.deletes)]
        gaps = (
            [f"Undo does not cover {', '.join(outside)}, outside the workspace."] if outside else []
        )
        if any(fact.network or fact.privilege for fact in facts):
            gaps.append("Undo cannot take back what is sent, or changed outside the workspace.")
        return [*gaps, *uncovered]
