"""The body of the approval dialog for edits and commands: their changes, above their steps."""

import asyncio
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.outcome import has_preview
from desktop_agent.app.approvals.review import Finding
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval
from desktop_agent.ui.approval.details import detail_widgets
from desktop_agent.ui.approval.preview import PreviewPanel
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.approval.step import StepCard
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import Debounce, column
from desktop_agent.ui.widgets.dialog_parts import Button, Text, panel, stretch_row
from desktop_agent.ui.widgets.icons import icon

STEPS_PER_BATCH = 6  # steps, which fill the view; the rest are added while the dialog already shows
SLOW_PREVIEW_MS = 2_000  # after which the code is shown, since there is nothing else to judge by
_FOLDED_HEIGHT = 180  # the most that steps take from the preview while their code is folded


class PlanView(QWidget):
    """A lone edit has no steps to choose among, so only its own words stand under its changes."""

    added = Signal(QWidget)
    resized = Signal()  # it wants another height

    def __init__(self, approval: Approval, chat: Chat) -> None:
        super().__init__()
        first, *more = approval.actions
        self._approval = approval
        self._chat = chat
        self._total = len(approval.actions) if first.command or more else 0
        self._unfolded = chat.review.shows_code
        self._chosen = False  # the person has folded or unfolded it here
        self._slow = Debounce(self, SLOW_PREVIEW_MS, self._unfold)
        self.steps = [self._card(at) for at in range(min(self._total, STEPS_PER_BATCH))]
        self.preview = PreviewPanel()
        parts = self.steps or detail_widgets(
            wording.with_tilde(first.detail), prose=wording.is_prose(first)
        )
        self.review_area = ReviewArea(parts)
        self._fold = Button("", self._toggle_fold, "quiet")
        heading = panel(
            stretch_row(None, Text(wording.steps_heading(approval), "muted"), self._fold)
        )
        self._layout = column(self.preview, heading, self.review_area, spacing=6)
        self.setLayout(self._layout)
        heading.setVisible(bool(self.steps))
        self.review_area.setVisible(bool(parts))
        self.first_focus: QWidget = self.review_area if self.steps else self.preview
        self._show_code(self._unfolded)
        spawn(self, self._add_remaining_steps())

    def show_approval(self, approval: Approval) -> None:
        self._approval = approval
        for at, step in enumerate(self.steps):
            self._show_step(step, at)

    def show_finding(self, finding: Finding) -> None:
        self.preview.show_outcome(finding.outcome, remade=finding.remade)
        self.preview.setVisible(has_preview(self._approval) and self.preview.has_news)
        if finding.outcome.known or self._chosen or not self.steps:
            self._slow.stop()
        else:
            self._slow.ensure_started()
        self._show_code(self._unfolded or (finding.outcome.needs_code and not self._chosen))

    def height_at(self, width: int) -> int:
        """The height that would show everything."""
        steps = 0 if self.review_area.isHidden() else self.review_area.height_at(width) + 2
        if not (self._unfolded and self.steps):
            steps = min(steps, _FOLDED_HEIGHT)
        folded = not (self._unfolded and self.steps) and not self.preview.isHidden()
        self.review_area.setMaximumHeight(steps if folded else 100_000)
        self.review_area.setMinimumHeight(min(steps, 84))
        preview = 0 if self.preview.isHidden() else self.preview.wanted_height()
        return preview + steps + 42 * bool(self.steps)

    def _toggle_fold(self) -> None:
        self._chosen = True
        self._slow.stop()
        self._chat.review.remember_fold(shown=not self._unfolded)
        self._unfold(not self._unfolded)

    def _unfold(self, shown: bool = True) -> None:
        self._show_code(shown)
        self.resized.emit()

    def _show_code(self, shown: bool) -> None:
        self._unfolded = shown
        self._fold.setText(f" {wording.FOLD[shown]}")
        self._fold.setIcon(icon("chevron-up" if shown else "chevron-down", "muted"))
        for step in self.steps:
            step.show_code(shown)
        self._layout.setStretchFactor(self.preview, 2)
        self._layout.setStretchFactor(self.review_area, 3)

    def _card(self, at: int) -> StepCard:
        approval, actions = self._approval, self._approval.actions
        proposed = approval.proposed[at] if actions[at].command else ""
        step = StepCard(actions[at], proposed, (at + 1) * (self._total > 1))
        self._show_step(step, at)
        edit = partial(self._chat.edit_command, approval.id, at)
        step.edited.connect(lambda text: edit(text=text))
        step.skip_toggled.connect(lambda skipped: edit(skipped=skipped))
        step.unfold_wanted.connect(self._unfold)
        return step

    def _show_step(self, step: StepCard, at: int) -> None:
        approval = self._approval
        step.show_step(approval.actions[at], skipped=at in approval.skipped | approval.unfit)

    async def _add_remaining_steps(self) -> None:
        while len(self.steps) < self._total:
            if len(self.steps) % STEPS_PER_BATCH == 0:
                await asyncio.sleep(0.001)  # long enough for Qt to draw and take keys
            self.steps.append(step := self._card(len(self.steps)))
            self.review_area.append(step)
            step.show_code(self._unfolded)
            for before, after in pairwise((self.steps[-2].stops[-1], *step.stops)):
                self.setTabOrder(before, after)
            self.added.emit(step)
