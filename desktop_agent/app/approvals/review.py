"""What a person can learn about a plan before approving it."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.undo_note import UndoCheck
from desktop_agent.app.services import Services
from desktop_agent.core.actions import Approval, Command, UndoNote
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.events import ApprovalNeeded, Event
from desktop_agent.core.undo import ScanScope
from desktop_agent.core.workspace import Preview
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.preview import Tried, preview
from desktop_agent.workspace.undo.method import uses_journal
from desktop_agent.workspace.undo.scan.scope import scan_scope

_RECHECK_SECONDS = 0.5
_REMEMBERED = 8  # previews; several tasks can be waiting for an answer at once


class Review:
    def __init__(self, conversation: Conversation, services: Services) -> None:
        self._conversation = conversation
        self._services = services
        self._recent: deque[tuple[Sequence[str], Tried]] = deque(maxlen=_REMEMBERED)
        self._shown: dict[tuple[str, ...], Tried] = {}  # for the pending approval, by commands
        conversation.subscribe(self._on_event)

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
        return (await self._try(commands)).preview

    async def previews(self, commands: Sequence[Command]) -> AsyncIterator[Preview]:
        """The preview, and a new one whenever the last has gone stale. Runs until cancelled."""
        while True:
            tried = await self._try(commands)
            yield tried.preview
            stale, took = False, 0.0
            while not stale:
                await asyncio.sleep(max(_RECHECK_SECONDS, 10 * took))  # a tenth of a core at most
                began = time.monotonic()
                stale = await asyncio.to_thread(tried.basis.has_changed)
                took = time.monotonic() - began

    async def is_stale(self, preview: Preview) -> bool:
        """Whether something that the trial looked at has changed. True of one long forgotten."""
        for _, tried in self._recent:
            if tried.preview is preview:
                return await asyncio.to_thread(tried.basis.has_changed)
        return True

    async def scan_scope(self, commands: Sequence[Command], confined: bool = False) -> ScanScope:
        """Where a scan must look for these commands' changes, given their latest preview."""
        texts = {command.text for command in commands}
        shown = next((t.preview for tried, t in self._recent if texts <= set(tried)), None)
        workspace = self._conversation.workspace
        attached = self._conversation.attached
        return await asyncio.to_thread(
            scan_scope, workspace, commands, attached, shown, confined=confined
        )

    async def is_outdated(self, approval: Approval) -> bool:
        """Whether a plan would now move, change or delete other files than its preview showed."""
        shown = self._shown.get(tuple(command.text for command in approval.commands))
        if not shown or not await asyncio.to_thread(shown.basis.has_changed):
            return False
        return _at_stake((await self._trial(approval.commands)).preview) != _at_stake(shown.preview)

    async def findings(self, approval: Approval) -> AsyncIterator[tuple[Preview | None, UndoNote]]:
        """The note on Undo; for a plan with its preview, and again whenever either is different."""
        if not approval.commands:
            yield None, await self.undo_note(approval)
            return
        last = None
        async for found in self.previews(approval.commands):
            now = found, await self.undo_note(approval, found)
            if now != last:
                yield (last := now)

    async def lines(self, approval: Approval) -> AsyncIterator[list[str]]:
        """The same as plain text, with no diffs."""
        last = list[str]()
        async for found, note in self.findings(approval):
            lines = [*(wording.preview(found) if found else ()), *filter(None, [note.text])]
            if lines != last:
                yield [*([wording.PREVIEWED_AGAIN] if last else []), *lines]
                last = lines

    async def _try(self, commands: Sequence[Command]) -> Tried:
        texts = tuple(command.text for command in commands)
        tried = self._shown[texts] = await self._trial(commands)
        self._recent.appendleft((texts, tried))
        return tried

    async def _trial(self, commands: Sequence[Command]) -> Tried:
        return await preview(
            self._services.sandbox,
            self._conversation.workspace,
            [command.text for command in commands],
            commands[0].folder,
            explanations=[command.explanation for command in commands],
        )

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ApprovalNeeded) and not event.approval.repeated:
            self._shown.clear()

    async def undo_note(self, approval: Approval, preview: Preview | None = None) -> UndoNote:
        """What Undo could take back of any approval. For a plan, give its preview too.

        Where there is no journal it does the scan's copying: cancel it when the person has decided.
        """
        if own := approval.actions[0].undo_note:
            return UndoNote(own)
        if approval.actions[0].is_question:
            return UndoNote()
        check = UndoCheck(self._conversation.workspace, self._services.home)
        if not approval.actions[0].command:
            return await asyncio.to_thread(check.action, approval.actions[0])
        commands, scan_gaps = approval.commands, None
        if not approval.explained or all(command.explanation.read_only for command in commands):
            return UndoNote()
        if not await asyncio.to_thread(all, map(uses_journal, commands)):
            scope = await self.scan_scope(commands)
            scan_gaps = await self._services.changes.prepare_scan(scope, self._conversation.id)
        tried = preview or Preview(incomplete="It was not tried.")
        return await asyncio.to_thread(check.plan, commands, tried, scan_gaps)


def _at_stake(preview: Preview) -> set[tuple[str, str]]:
    """The existing files that a trial touched. New names do not count: they may hold the time."""
    touched = (c for c in preview.changes if c.kind != "created" and c.group != "temporary")
    return {(change.kind, change.moved_from or change.path) for change in touched}
