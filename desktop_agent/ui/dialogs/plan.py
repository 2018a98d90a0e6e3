"""The body of the approval dialog for commands: the steps, beside their effects."""

import asyncio
from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop_agent.app.review import Review
from desktop_agent.core.actions import Action, Command
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Preview
from desktop_agent.ui.dialogs.effects import Effects
from desktop_agent.ui.dialogs.reading import Reading
from desktop_agent.ui.dialogs.step import Step
from desktop_agent.ui.tasks import spawn
from desktop_agent.ui.widgets import row

SETTLE = 0.3  # seconds after the last change before the plan is looked at again
COVERED = "You can undo what it changes in the workspace."


class Plan(QWidget):
    changed = Signal()
    widened = Signal()  # an edit has made a plan that only read into one with effects
    covered = Signal(str, str)  # what there is to say about Undo, and in which tone

    def __init__(self, actions: Sequence[Action], review: Review) -> None:
        super().__init__()
        self.steps = [Step(a, n if len(actions) > 1 else 0) for n, a in enumerate(actions, 1)]
        self.effects = Effects()
        self.reading = Reading(self.steps)
        self._review = review
        self._start = self.steps[0].command.folder
        self._looking: asyncio.Task[None] | None = None
        layout = row(self.reading, self.effects, spacing=12)
        layout.setStretch(0, 4)
        layout.setStretch(1, 3)
        self.setLayout(layout)
        self.effects.setVisible(not self.read_only)
        for step in self.steps:
            step.changed.connect(self._altered)

    @property
    def kept(self) -> list[Step]:
        return [step for step in self.steps if step.text is not None]

    @property
    def read_only(self) -> bool:
        return all(step.command.explanation.read_only for step in self.kept)

    def look(self, *, again: bool = False) -> None:
        """Fill in the preview and the word on Undo."""
        self.cancel()
        self.effects.wait()
        self.covered.emit("", "info")
        self._looking = spawn(self, self._look(again), self._failed)

    def cancel(self) -> None:
        if self._looking:
            self._looking.cancel()

    def _altered(self) -> None:
        self.look(again=True)
        self.changed.emit()

    async def _look(self, again: bool) -> None:
        steps = self.kept
        if again:
            await asyncio.sleep(SETTLE)
            explained = await self._review.explain([step.text or "" for step in steps], self._start)
            for step, command in zip(steps, explained, strict=True):
                step.explain(command)
            self.changed.emit()
        if self.read_only:
            self.effects.rest("It only reads." if steps else "Nothing is left to run.")
            return
        if self.effects.isHidden():
            self.effects.show()
            self.widened.emit()
        commands = [step.command for step in steps]
        await asyncio.gather(self._preview(commands), self._gaps(commands))

    async def _preview(self, commands: list[Command]) -> None:
        self.effects.show_preview(await self._review.preview(commands))

    def _failed(self, problem: Problem) -> None:
        self.effects.show()
        self.effects.show_preview(Preview(incomplete=str(problem)))

    async def _gaps(self, commands: list[Command]) -> None:
        gaps = await self._review.gaps(commands)
        self.covered.emit(" ".join(gaps) or COVERED, "warning" if gaps else "success")
