"""The body of the approval dialog for commands: the steps, beside their preview."""

import asyncio
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, UndoNote
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Preview
from desktop_agent.ui.approval.preview import PreviewPanel
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.approval.step import StepCard
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import row

DEBOUNCE_SECONDS = 0.3  # seconds after the last change before the plan is previewed again
STEPS_PER_BATCH = 6  # steps, which fill the view; the rest are added while the dialog already shows


class PlanView(QWidget):
    changed = Signal()
    added = Signal(QWidget)
    widened = Signal()  # an edit has given a read-only plan something to preview
    undo_described = Signal(UndoNote)

    def __init__(self, approval: Approval, chat: Chat) -> None:
        super().__init__()
        self.total = len(approval.actions)
        self._approval = approval
        self._chat = chat
        self.steps = [self._card(at) for at in range(min(self.total, STEPS_PER_BATCH))]
        self.preview = PreviewPanel(str(chat.conversation.workspace.root))
        self.review_area = ReviewArea(self.steps)
        self._review = chat.review
        self._reviewing: asyncio.Task[None] | None = None
        layout = row(self.review_area, self.preview, spacing=12)
        layout.setStretch(0, 4)
        layout.setStretch(1, 3)
        self.setLayout(layout)
        self.preview.setVisible(not self.read_only)

    @property
    def complete(self) -> bool:
        return len(self.steps) == self.total

    @property
    def read_only(self) -> bool:
        return all(command.explanation.read_only for command in self._approval.commands)

    def show_approval(self, approval: Approval) -> None:
        """Show the plan as it now stands, and preview it again if it has changed."""
        before, self._approval = self._approval, approval
        for at, step in enumerate(self.steps):
            self._show_step(step, at)
        if (before.commands, before.explained) != (approval.commands, approval.explained):
            self.start_preview(again=True)

    def start_preview(self, *, again: bool = False) -> None:
        """Fill in the preview, and the note on what Undo covers, in the background."""
        self.cancel()
        self.preview.show_loading()
        self.undo_described.emit(UndoNote())
        self._reviewing = spawn(self, self._review_steps(again), self._failed)

    def cancel(self) -> None:
        if self._reviewing:
            self._reviewing.cancel()

    def _card(self, at: int) -> StepCard:
        approval = self._approval
        step = StepCard(approval.actions[at], approval.proposed[at], (at + 1) * (self.total > 1))
        self._show_step(step, at)
        edit = partial(self._chat.edit_command, approval.id, at)
        step.edited.connect(lambda text: edit(text=text))
        step.skip_toggled.connect(lambda skipped: edit(skipped=skipped))
        return step

    def _show_step(self, step: StepCard, at: int) -> None:
        command = self._approval.actions[at].command
        assert command
        step.show_command(command, skipped=at in self._approval.skipped)

    async def _add_remaining_steps(self) -> None:
        while not self.complete:
            if len(self.steps) % STEPS_PER_BATCH == 0:
                await asyncio.sleep(0.001)  # long enough for Qt to draw and take keys
            self.steps.append(step := self._card(len(self.steps)))
            self.review_area.append(step)
            for before, after in pairwise((self.steps[-2].stops[-1], *step.stops)):
                self.setTabOrder(before, after)
            self.added.emit(step)
            if self.complete:
                self.changed.emit()

    async def _review_steps(self, again: bool) -> None:
        await self._add_remaining_steps()
        if not self._approval.explained:
            return  # it starts again once it is
        if again:
            await asyncio.sleep(DEBOUNCE_SECONDS)
        commands = self._approval.commands
        if self.read_only:
            self.preview.show_message("It only reads." if commands else "Nothing is left to run.")
            return
        if self.preview.isHidden():
            self.preview.show()
            self.widened.emit()
        remade = False
        async for preview in self._review.previews(commands):
            self.undo_described.emit(UndoNote())  # the last one was about other files
            self.preview.show_preview(preview, remade=remade)
            self.undo_described.emit(await self._review.undo_note(self._approval, preview))
            remade = True

    def _failed(self, problem: Problem) -> None:
        self.undo_described.emit(UndoNote())
        self.preview.show()
        self.preview.show_preview(Preview(incomplete=str(problem)))
