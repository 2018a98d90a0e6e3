"""The body of the approval dialog for commands: the steps, beside their effects."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop_agent.app.approvals.review import Review
from desktop_agent.core.actions import Action, Command
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Explanation, Preview
from desktop_agent.ui.approval.preview import Effects
from desktop_agent.ui.approval.review_area import Reading
from desktop_agent.ui.approval.step import Step
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import row

SETTLE = 0.3  # seconds after the last change before the plan is looked at again
AT_ONCE = 6  # steps, which fill the view; the rest are added while the dialog already shows
COVERED = "You can undo what it changes in the workspace."


class Plan(QWidget):
    changed = Signal()
    added = Signal(QWidget)
    widened = Signal()  # an edit has made a plan that only read into one with effects
    covered = Signal(str, str)  # what there is to say about Undo, and in which tone

    def __init__(self, actions: Sequence[Action], review: Review) -> None:
        super().__init__()
        self.total = len(actions)
        self._later = list(actions[AT_ONCE:])
        self.steps = [Step(a, n * (self.total > 1)) for n, a in enumerate(actions[:AT_ONCE], 1)]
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
    def whole(self) -> bool:
        return not self._later

    @property
    def explanations(self) -> list[Explanation]:
        """Of all that would run."""
        later = (action.command for action in self._later if action.command)
        return [c.explanation for c in (*(step.command for step in self.kept), *later)]

    @property
    def read_only(self) -> bool:
        return all(explanation.read_only for explanation in self.explanations)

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

    async def _add_the_rest(self) -> None:
        while self._later:
            if len(self.steps) % AT_ONCE == 0:
                await asyncio.sleep(0.001)  # long enough for Qt to draw and take keys
            self.steps.append(step := Step(self._later.pop(0), len(self.steps) + 1))
            step.changed.connect(self._altered)
            self.reading.append(step)
            for before, after in pairwise((self.steps[-2].stops[-1], *step.stops)):
                self.setTabOrder(before, after)
            self.added.emit(step)
            if self.whole:
                self.changed.emit()

    async def _look(self, again: bool) -> None:
        await self._add_the_rest()
        steps = self.kept
        if again:
            await asyncio.sleep(SETTLE)
            explained = await self._review.explain([step.text or "" for step in steps], self._start)
            for step, command in zip(steps, explained, strict=True):
                step.explain(command)
            self.changed.emit()
        commands = [step.command for step in steps]
        if self.read_only:
            self.effects.rest("It only reads." if steps else "Nothing is left to run.")
            await self._review.gaps(commands)  # so that the checkpoint is ready by the click
            return
        if self.effects.isHidden():
            self.effects.show()
            self.widened.emit()
        await asyncio.gather(self._preview(commands), self._gaps(commands))

    async def _preview(self, commands: list[Command]) -> None:
        self.effects.show_preview(await self._review.preview(commands))

    def _failed(self, problem: Problem) -> None:
        self.effects.show()
        self.effects.show_preview(Preview(incomplete=str(problem)))

    async def _gaps(self, commands: list[Command]) -> None:
        gaps = await self._review.gaps(commands)
        self.covered.emit(" ".join(gaps) or COVERED, "warning" if gaps else "success")
