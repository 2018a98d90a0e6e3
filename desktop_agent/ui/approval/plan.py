"""The body of the approval dialog for commands: the steps, beside their preview."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.review import Review
from desktop_agent.core.actions import Action, Command
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Explanation, Preview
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
    undo_described = Signal(str, str)  # a sentence on what Undo covers, and its tone

    def __init__(self, actions: Sequence[Action], review: Review) -> None:
        super().__init__()
        self.total = len(actions)
        self._later = list(actions[STEPS_PER_BATCH:])
        self.steps = [
            StepCard(a, n * (self.total > 1)) for n, a in enumerate(actions[:STEPS_PER_BATCH], 1)
        ]
        self.preview = PreviewPanel()
        self.review_area = ReviewArea(self.steps)
        self._review = review
        self._start = self.steps[0].command.folder
        self._reviewing: asyncio.Task[None] | None = None
        layout = row(self.review_area, self.preview, spacing=12)
        layout.setStretch(0, 4)
        layout.setStretch(1, 3)
        self.setLayout(layout)
        self.preview.setVisible(not self.read_only)
        for step in self.steps:
            step.changed.connect(self._altered)

    @property
    def kept(self) -> list[StepCard]:
        return [step for step in self.steps if step.text is not None]

    @property
    def complete(self) -> bool:
        return not self._later

    @property
    def explanations(self) -> list[Explanation]:
        """The explanation of each command that would run."""
        later = (action.command for action in self._later if action.command)
        return [c.explanation for c in (*(step.command for step in self.kept), *later)]

    @property
    def read_only(self) -> bool:
        return all(explanation.read_only for explanation in self.explanations)

    def start_preview(self, *, again: bool = False) -> None:
        """Fill in the preview, and the note on what Undo covers, in the background."""
        self.cancel()
        self.preview.show_loading()
        self.undo_described.emit("", "info")
        self._reviewing = spawn(self, self._review_steps(again), self._failed)

    def cancel(self) -> None:
        if self._reviewing:
            self._reviewing.cancel()

    def _altered(self) -> None:
        self.start_preview(again=True)
        self.changed.emit()

    async def _add_remaining_steps(self) -> None:
        while self._later:
            if len(self.steps) % STEPS_PER_BATCH == 0:
                await asyncio.sleep(0.001)  # long enough for Qt to draw and take keys
            self.steps.append(step := StepCard(self._later.pop(0), len(self.steps) + 1))
            step.changed.connect(self._altered)
            self.review_area.append(step)
            for before, after in pairwise((self.steps[-2].stops[-1], *step.stops)):
                self.setTabOrder(before, after)
            self.added.emit(step)
            if self.complete:
                self.changed.emit()

    async def _review_steps(self, again: bool) -> None:
        await self._add_remaining_steps()
        steps = self.kept
        if again:
            await asyncio.sleep(DEBOUNCE_SECONDS)
            explained = await self._review.explain([step.text or "" for step in steps], self._start)
            for step, command in zip(steps, explained, strict=True):
                step.explain(command)
            self.changed.emit()
        commands = [step.command for step in steps]
        if self.read_only:
            self.preview.show_message("It only reads." if steps else "Nothing is left to run.")
            await self._review.gaps(commands)  # so that the checkpoint is ready by the click
            return
        if self.preview.isHidden():
            self.preview.show()
            self.widened.emit()
        await asyncio.gather(self._preview(commands), self._gaps(commands))

    async def _preview(self, commands: list[Command]) -> None:
        self.preview.show_preview(await self._review.preview(commands))

    def _failed(self, problem: Problem) -> None:
        self.preview.show()
        self.preview.show_preview(Preview(incomplete=str(problem)))

    async def _gaps(self, commands: list[Command]) -> None:
        gaps = await self._review.gaps(commands)
        self.undo_described.emit(
            " ".join(gaps) or wording.UNDOABLE, "warning" if gaps else "success"
        )
