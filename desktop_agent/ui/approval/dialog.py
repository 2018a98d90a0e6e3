"""The dialog in which the person approves or rejects what the agent wants to do."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.app.approvals.choices import FINISH, approving, choices, yes
from desktop_agent.app.approvals.details import detail_text
from desktop_agent.app.approvals.emblem import emblem
from desktop_agent.app.approvals.outcome import has_preview
from desktop_agent.app.approvals.review import Finding
from desktop_agent.app.approvals.wording import COMMENT, is_prose, with_tilde
from desktop_agent.app.change_wording import gravest_first
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Action, Approval, Decision, UndoNote
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import ApprovalChanged, Event
from desktop_agent.core.text import counted, headline
from desktop_agent.ui.approval.agent_prompt import AgentPrompt
from desktop_agent.ui.approval.choice_boxes import ChoiceBoxes
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.approval.details import detail_widgets
from desktop_agent.ui.approval.diff_pages import DiffPages
from desktop_agent.ui.approval.picture import ApprovalPicture
from desktop_agent.ui.approval.plan import PlanView
from desktop_agent.ui.approval.preview import PreviewPanel
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.approval.typing_guard import TypingGuard
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import column, row, set_style_property
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    fit_dialog,
    line_edit,
    panel,
    replace_widgets,
    stretch_row,
)
from desktop_agent.ui.widgets.page_picture import PagePicture
from desktop_agent.ui.widgets.theme import color

MORE_STEPS = 10
DEBOUNCE_SECONDS = 0.3  # after the last change, before the plan is previewed again
_MARGIN = 20


class ApprovalDialog(AgentPrompt):
    """Shows an approval, and sends the decision to the chat."""

    def __init__(self, chat: Chat, approval: Approval, parent: QWidget | None = None) -> None:
        super().__init__(chat, approval.id, parent)
        self.approval = approval
        first = approval.actions[0]
        is_plan = len(approval.actions) > 1 or first.command or has_preview(approval)
        self.plan = PlanView(approval, chat) if is_plan else None
        self._outcome = chat.review.first_look(approval).outcome
        self._reviewing: asyncio.Task[None] | None = None
        self._emblem = IconTile("eye")
        self._title = Text(role="title")
        self._subtitle = Text(role="muted")
        self._alerts = column(spacing=6)
        self.note = Banner(approval.note, "info")
        self.undo = Banner()
        self.comment = line_edit("Comment", COMMENT)
        self.comment.setText(approval.comment)
        self.comment.textChanged.connect(lambda text: chat.set_comment(approval.id, text))
        self.comment.returnPressed.connect(self._send_comment)
        self.choices = ChoiceBoxes(approval)
        self.more_steps = Button(f"Approve {MORE_STEPS} more steps", self._grant)
        self.stop_button = Button("Stop", self._stop, "quiet", "circle-stop")
        self.stop_button.setToolTip("Do none of this, and end the agent's turn")
        self.reject_button = _KeyButton(first.answers[1], "Esc", self.reject)
        self.approve_button = _KeyButton(yes(approval), "Ctrl+Enter", self.accept, "primary")
        finish = next((choice.label for choice in choices(approval) if choice.key == FINISH), "")
        self.finish_button = Button(finish, partial(self._approve, FINISH))
        self._body = self.plan or _body(first, chat)
        self._lay_out()
        guard = TypingGuard(self)
        guard.approved.connect(self.approve_button.click)

        what = counted(len(approval.actions), "step") if approval.actions[1:] else first.title
        self.setWindowTitle(f"Approve: {headline(with_tilde(what)) or 'a command'}")
        if self.plan:
            self.plan.added.connect(guard.watch)
            self.plan.resized.connect(self._size)
        self._review(pause=0)
        (self.plan.first_focus if self.plan else self._body).setFocus()

    def accept(self) -> None:
        self._approve()

    def reject(self) -> None:
        self._decide(Decision(False))

    def done(self, result: int) -> None:
        if self._reviewing:
            self._reviewing.cancel()
        super().done(result)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ApprovalChanged) and event.approval.id == self.approval.id:
            before, now = self.approval, event.approval
            self.approval = now
            if self.comment.text() != now.comment:
                self.comment.setText(now.comment)
            if self.plan and replace(before, comment=now.comment) != now:
                self.plan.show_approval(now)
                self._review(pause=DEBOUNCE_SECONDS)
        super()._on_event(event)

    def _review(self, pause: float) -> None:
        """Show what is known of the approval as it now stands, and find out the rest."""

        async def find_out() -> None:
            await asyncio.sleep(pause)
            async for finding in self._chat.review.findings(self.approval):
                self._show(finding)

        if self._reviewing:
            self._reviewing.cancel()
        self._show(self._chat.review.first_look(self.approval))
        if self.approval.explained:  # or else it starts again once it is
            self._reviewing = spawn(self, find_out(), self._failed)

    def _failed(self, problem: Problem) -> None:
        self._show(Finding(replace(self._outcome, doubt=str(problem), needs_code=True, known=True)))

    def _show(self, finding: Finding) -> None:
        outcome = self._outcome = finding.outcome
        approval, undo = self.approval, finding.undo or UndoNote()
        self._title.show_text(outcome.title)
        self._subtitle.show_text(outcome.subtitle)
        self._emblem.change(emblem(approval, outcome), outcome.tone or "accent")
        for widget in (self._title, self.approve_button):
            set_style_property(widget, "tone", "danger" * (outcome.tone == "danger"))
        banners = [Banner(*alert) for alert in outcome.alerts]
        replace_widgets(self._alerts, *banners)
        for banner in banners:  # Qt would show them later, and so leave them out of the height
            banner.show()
        self.undo.show_text(undo.text, outcome.undo_tone(undo))
        self.approve_button.setText(yes(approval))
        self.approve_button.setEnabled(bool(approval.running))
        self.finish_button.setEnabled(approval.can_finish)
        self.more_steps.setEnabled(not approval.altered)  # steps do not release such a plan
        self.choices.show_approval(approval, outcome.folder)
        if self.plan:
            self.plan.show_finding(finding)
        self._size()

    def _approve(self, *keys: str) -> None:
        self._decide(approving(self.approval, (*keys, *self.choices.ticked)))

    def _decide(self, decision: Decision) -> None:
        self._chat.decide(self.approval.id, decision)
        self.done(int(decision.approved))

    def _send_comment(self) -> None:
        if self.comment.text().strip():
            self.reject()

    def _stop(self) -> None:
        self._chat.stop()
        self.done(QDialog.DialogCode.Rejected)

    def _grant(self) -> None:
        self._chat.budget.grant(MORE_STEPS)
        self.more_steps.hide()
        self.note.show_text(
            f"{MORE_STEPS} more steps are approved, but this one still asks.", "info"
        )

    def _lay_out(self) -> None:
        self.note.line.addWidget(self.more_steps)
        self.more_steps.setVisible(self._chat.budget.used_up)
        if self._chat.budget.used_up:
            self.note.line.setAlignment(self.note.glyph, Qt.AlignmentFlag(0))
        words = stretch_row(self._emblem, column(self._title, self._subtitle, spacing=1))
        self._head = column(words, self.note, self._alerts, spacing=10, margins=(0, 0, 0, 2))
        top = column(self._head, self._body, self.undo, spacing=10)
        top.setContentsMargins(_MARGIN, 18, _MARGIN, 14)
        top.setStretchFactor(self._body, 1)
        answers: list[QWidget] = [self.stop_button, self.comment, self.reject_button]
        answers += [self.finish_button] * bool(self.approval.job_folders)
        buttons = row(*answers, self.approve_button, spacing=8)
        self._foot = column(self.choices, buttons, spacing=10, margins=(_MARGIN, 12, _MARGIN, 14))
        whole = column(top, panel(self._foot, "footer"), spacing=0)
        whole.setStretch(0, 1)
        self.setLayout(whole)

    def _size(self) -> None:
        """Make the dialog tall enough to show everything, where there is room.

        It never shrinks, and grows upwards: a button that is about to be pressed stays put.
        """
        height = self.height() * self.isVisible()
        if not height:
            fit_dialog(self, 880 if self.approval.job_folders else 760, 100)
        self.ensurePolished()
        width = self.width() - 2 * _MARGIN
        if isinstance(self._body, PlanView | ReviewArea):
            body = self._body.height_at(width)
        else:
            diff = self.approval.actions[0].diff
            body = 16 * diff.count("\n") + 60 if diff else 460
        foot = max(self._foot.totalHeightForWidth(self.width()), self._foot.minimumSize().height())
        around = self._head.totalHeightForWidth(width) + foot + 42
        around += (
            max(self.undo.heightForWidth(width), 34) + 10
            if self.plan or self.undo.text.text()
            else 0
        )
        fit_dialog(self, self.width(), max(height, min(around + body + 4, 820)))
        if height and self.height() > height and (behind := self.parentWidget()):
            self.move(self.x(), max(self.y() + height - self.height(), behind.window().y() + 16))


class _KeyButton(Button):
    """A button that shows its shortcut beside its text."""

    def __init__(self, text: str, key: str, clicked: Callable[[], None], kind: str = "") -> None:
        super().__init__(text, clicked, kind)
        self._key = QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
        self._color = "on_accent" if kind else "muted"
        self.setAccessibleDescription(self._key)
        width = QFontMetrics(theme.ui_font(11)).horizontalAdvance(self._key)
        self.setStyleSheet(f"QPushButton {{ padding-right: {width + 22}px; }}")

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setFont(theme.ui_font(11))
            painter.setPen(color(self._color if self.isEnabled() else "faint"))
            painter.setOpacity(0.85)
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(self.rect().adjusted(0, 1, -13, 0), right, self._key)


def _body(action: Action, chat: Chat) -> QWidget:
    """What is to be read of an action that is no plan."""
    parts = detail_widgets(detail_text(action), prose=is_prose(action))
    if len(action.title) > 200:
        parts.insert(0, CommandText(action.title, "Title"))
    if action.picture:
        parts.insert(0, ApprovalPicture(action.picture))
    if action.on_page:
        parts.append(panel(row(None, PagePicture(chat, 280), None)))
    if action.diff:
        body = panel(column(*parts, view := DiffPages(action.diff), spacing=10))
        body.setFocusProxy(view)
        return body
    if not action.changes:
        return ReviewArea(parts)
    root = str(chat.conversation.workspace.root)
    (files := PreviewPanel()).show_changes(gravest_first(action.changes), root)
    return panel(column(ReviewArea(parts), files, spacing=10))
