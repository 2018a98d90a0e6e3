"""What a person can learn about a plan before approving it."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.outcome import Outcome, has_preview, outcome
from desktop_agent.app.approvals.undo_note import UndoCheck, joined
from desktop_agent.app.services import Services
from desktop_agent.core.actions import Action, Approval, Command, UndoNote
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.events import ApprovalNeeded, Done, Event
from desktop_agent.core.text import clip
from desktop_agent.core.undo import ScanScope
from desktop_agent.core.workspace import Preview
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.preview import Tried, preview
from desktop_agent.workspace.preview.basis import Basis
from desktop_agent.workspace.preview.declared import net_changes, with_declared
from desktop_agent.workspace.undo.method import uses_journal
from desktop_agent.workspace.undo.scan.scope import scan_scope
from desktop_agent.workspace.variables import for_preview

Steps = Sequence[Command | Action]  # a plan's commands and edits

_RECHECK_SECONDS = 0.5
_REMEMBERED = 8  # previews; several tasks can be waiting for an answer at once


@dataclass(frozen=True, slots=True)
class Finding:
    """What is known of an approval at one moment."""

    outcome: Outcome
    undo: UndoNote | None = None  # None until that is known
    remade: bool = False  # it replaces an earlier one, since files have changed


class Review:
    def __init__(self, conversation: Conversation, services: Services) -> None:
        self._conversation = conversation
        self._services = services
        self._recent: deque[tuple[Sequence[Hashable], Tried]] = deque(maxlen=_REMEMBERED)
        self._shown: dict[Hashable, Tried] = {}  # for the pending approval, by steps
        conversation.subscribe(self._on_event)

    @property
    def _root(self) -> Path:
        return self._conversation.workspace.root

    async def explain(self, texts: Sequence[str], folder: Path) -> list[Command]:
        """Explain a plan that starts in `folder`, as after the person has edited it."""
        workspace = self._conversation.workspace
        commands: list[Command] = []
        for text in texts:
            commands.append(await asyncio.to_thread(describe, text, folder, workspace))
            folder = commands[-1].then
        return commands

    async def preview(self, steps: Steps) -> Preview:
        """What the steps would change in all. Cancel it when the person has decided."""
        return await self._compared((await self._try(steps)).preview)

    async def previews(self, steps: Steps) -> AsyncIterator[Preview]:
        """The preview, and a new one whenever the last has gone stale. Runs until cancelled."""
        while True:
            tried = await self._try(steps)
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
        shown = self._shown.get(_identity(approval.steps))
        if not shown or not await asyncio.to_thread(shown.basis.has_changed):
            return False
        return _at_stake((await self._trial(approval.steps)).preview) != _at_stake(shown.preview)

    @property
    def shows_code(self) -> bool:
        """Whether the person left the code of their last approval unfolded."""
        return self._services.settings.now.show_code

    def remember_fold(self, *, shown: bool) -> None:
        self._services.settings.change(show_code=shown)

    def first_look(self, approval: Approval) -> Finding:
        """What can be said of an approval at once."""
        return Finding(outcome(approval, None, self._root))

    async def findings(self, approval: Approval) -> AsyncIterator[Finding]:
        """What more is found out, as it comes, and again when files change. Cancel it at the end.

        The changes come before the comparison of documents and the note on Undo, which take longer.
        """
        if not has_preview(approval):
            yield replace(self.first_look(approval), undo=await self.undo_note(approval))
            return
        last = None
        async for found in self.previews(approval.steps):
            if last is None and any(change.versions for change in found.changes):
                yield Finding(await asyncio.to_thread(outcome, approval, found, self._root))
            compared = await self._compared(found)
            now = Finding(await asyncio.to_thread(outcome, approval, compared, self._root))
            if last is None or now.outcome != last.outcome:
                yield (last := replace(now, remade=last is not None))
            yield replace(last, undo=await self.undo_note(approval, found))

    async def lines(self, approval: Approval) -> AsyncIterator[list[str]]:
        """Each whole finding that differs from the last, as plain text with no diffs."""
        last, known = list[str](), self.first_look(approval).outcome.alerts
        async for found in self.findings(approval):
            if found.undo is None:
                continue
            lines = found.outcome.lines() if has_preview(approval) else []
            lines += (alert.text for alert in found.outcome.alerts if alert not in known)
            lines += filter(None, [found.undo.text])
            if lines != last:
                yield [*([wording.PREVIEWED_AGAIN] if last else []), *lines]
                last = lines

    async def _compared(self, found: Preview) -> Preview:
        return replace(found, changes=await self._services.compared(found.changes))

    async def _try(self, steps: Steps) -> Tried:
        tried = self._shown[_identity(steps)] = await self._trial(steps)
        self._recent.appendleft((_identity(steps), tried))
        return tried

    async def _trial(self, steps: Steps) -> Tried:
        """Edits alone say what they change. With a command, all of the plan is tried."""
        commands = [step for step in steps if isinstance(step, Command)]
        edits = [step for step in steps if isinstance(step, Action)]
        found, basis = Preview(), Basis()
        if tries := any(not (edits and command.explanation.read_only) for command in commands):
            texts = iter(for_preview(commands))
            found, basis = await preview(
                self._services.sandbox,
                self._conversation.workspace,
                [next(texts) if isinstance(step, Command) else step.operations for step in steps],
                commands[0].folder,
                explanations=[command.explanation for command in commands],
            )
        untold = (e for e in edits if not (e.operations or (e.changes and not tries)))
        if not found.incomplete and (edit := next(untold, None)):
            found = replace(found, incomplete=f"“{clip(edit.title, 100)}” cannot be tried first.")
        if found.incomplete or not tries:
            declared = await asyncio.to_thread(net_changes, (edit.changes for edit in edits))
            found = with_declared(found, declared)
        if found.incomplete and tries:
            found = await asyncio.to_thread(self._predicted, found, steps, basis)
        return Tried(found, basis)

    def _predicted(self, tried: Preview, steps: Steps, basis: Basis) -> Preview:
        from desktop_agent.workspace.prediction import with_prediction

        return with_prediction(tried, steps, self._conversation.workspace, basis)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ApprovalNeeded) and not event.approval.repeated:
            self._shown.clear()
        elif isinstance(event, Done):  # a preview may hold both versions of large documents
            self._shown.clear()
            self._recent.clear()

    async def undo_note(self, approval: Approval, preview: Preview | None = None) -> UndoNote:
        """What Undo could take back of any approval. For a plan, give its preview too.

        Where there is no journal it does the scan's copying: cancel it when the person has decided.
        """
        if own := approval.actions[0].undo_note:
            return UndoNote(own)
        if approval.actions[0].is_question:
            return UndoNote()
        check = UndoCheck(self._conversation.workspace, self._services.home)
        if not approval.explained:
            return UndoNote()
        others = (action for action in approval.running if not action.command)
        notes = await asyncio.to_thread(list, map(check.action, others))
        commands, scan_gaps = approval.commands, None
        if all(command.explanation.read_only for command in commands):
            return joined(notes)
        if not await asyncio.to_thread(all, map(uses_journal, commands)):
            scope = await self.scan_scope(commands)
            scan_gaps = await self._services.changes.prepare_scan(scope, self._conversation.id)
        tried = preview or Preview(incomplete="It was not tried.")
        return joined([await asyncio.to_thread(check.plan, commands, tried, scan_gaps), *notes])


def _identity(steps: Steps) -> tuple[Hashable, ...]:
    return tuple(step.text if isinstance(step, Command) else step.run for step in steps)


def _at_stake(preview: Preview) -> set[tuple[str, str]]:
    """The existing files that a trial touched. New names do not count: they may hold the time."""
    touched = (c for c in preview.changes if c.kind != "created" and c.group != "temporary")
    return {(change.kind, change.moved_from or change.path) for change in touched}
